/* Loops along rows of floats and across windows: reductions, softmax, norms and their kin. */
#include "cpu/loops/functions.h"

/* Independent sums, to hide the latency of each. */
enum { CHAINS = 4, CHAINED = CHAINS * LANES };

/* A cache of keys or values has left the processor's caches by the time that it is read again. */
enum { ROWS_AHEAD = 12 };

#define EACH_CHAIN(i)                                                                              \
    UNROLLED                                                                                       \
    for (int i = 0; i < chains; i++) /* NOLINT: a declaration. */

INLINE float identity(pt_combine combine)
{
    if (combine == PT_COMBINE_MIN || combine == PT_COMBINE_MAX)
        return combine == PT_COMBINE_MIN ? INFINITY : -INFINITY;
    return combine == PT_COMBINE_PRODUCT ? 1 : 0;
}

/* A NaN on either side stays. */
INLINE vf join(pt_combine combine, vf so_far, vf next)
{
    if (combine == PT_COMBINE_SUM || combine == PT_COMBINE_PRODUCT)
        return combine == PT_COMBINE_SUM ? so_far + next : so_far * next;
    vf extreme = combine == PT_COMBINE_MIN ? v_min(next, so_far) : v_max(next, so_far);
    return (vf)((vi)extreme | v_is_nan(next));
}

INLINE float join_lanes(pt_combine combine, vf all)
{
    if (combine == PT_COMBINE_SUM)
        return v_sum(all);
    float lanes[2 * LANES];
    UNROLLED
    for (int half = LANES / 2; half; half /= 2) {
        v_store(lanes, all);
        v_store(lanes + LANES, all);
        all = join(combine, all, v_load(lanes + half));
    }
    return all[0];
}

/* With `squares` it takes the square of each element's distance from `center`. */
INLINE float join_row(const float *x, int64_t count, pt_combine combine, bool squares, float center)
{
    const int chains = CHAINS;
    vf parts[CHAINS];
    EACH_CHAIN(i)
        parts[i] = v_splat(identity(combine));
    int64_t at = 0;
    for (; at + CHAINED <= count; at += CHAINED)
        EACH_CHAIN(i) {
            vf next = v_load(x + at + i * LANES), away = next - center;
            parts[i] = squares ? v_fma(away, away, parts[i]) : join(combine, parts[i], next);
        }
    vf all = join(combine, join(combine, parts[0], parts[1]), join(combine, parts[2], parts[3]));
    for (; at < count; at += LANES) {
        vf next = v_load_padded(x + at, count - at, squares ? center : identity(combine));
        all = squares ? v_fma(next - center, next - center, all) : join(combine, all, next);
    }
    return join_lanes(combine, all);
}

/* Long rows are summed in pieces, which keeps the rounding error that of a short one. */
INLINE double sum_row(const float *x, int64_t count, bool squares, float center)
{
    enum { PIECE = 4096 };
    double sum = 0;
    for (int64_t at = 0; at < count; at += PIECE)
        sum += join_row(x + at, pt_min(PIECE, count - at), PT_COMBINE_SUM, squares, center);
    return sum;
}

static float reduce(const float *x, int64_t count, pt_combine combine)
{
    switch (combine) {
    case PT_COMBINE_PRODUCT: return join_row(x, count, PT_COMBINE_PRODUCT, false, 0);
    case PT_COMBINE_MIN: return join_row(x, count, PT_COMBINE_MIN, false, 0);
    case PT_COMBINE_MAX: return join_row(x, count, PT_COMBINE_MAX, false, 0);
    default: return (float)sum_row(x, count, false, 0);
    }
}

/* out = (x - shift) * scale - drop */
static void adjust(const float *x, int64_t count, float shift, float scale, float drop, float *out)
{
    for (int64_t at = 0; at < count; at += LANES) {
        vf moved = v_load_upto(x + at, count - at) - shift;
        v_store_upto(out + at, v_fma(moved, v_splat(scale), v_splat(-drop)), count - at);
    }
}

static void softmax(const float *x, int64_t count, pt_softmax_attrs attrs, float *out)
{
    float peak = reduce(x, count, PT_COMBINE_MAX);
    if (attrs.safe && peak == -INFINITY) {
        memset(out, 0, (size_t)count * sizeof *out);
        return;
    }
    enum { PIECE = 1024 };
    double total = 0;
    for (int64_t start = 0; start < count; start += PIECE) {
        vf sums = v_splat(0);
        for (int64_t at = start, end = pt_min(start + PIECE, count); at < end; at += LANES) {
            vf weights = v_exp_normal(v_load_padded(x + at, count - at, -INFINITY) - peak);
            sums += weights;
            if (!attrs.log)
                v_store_upto(out + at, weights, count - at);
        }
        total += v_sum(sums);
    }
    if (attrs.log)
        adjust(x, count, peak, 1, (float)log(total), out);
    else
        adjust(out, count, 0, (float)(1 / total), 0, out);
}

static void norm(const float *x, int64_t count, pt_norm_attrs attrs, float *out)
{
    float mean = attrs.rms ? 0 : (float)(sum_row(x, count, false, 0) / (double)count);
    double variance = sum_row(x, count, true, mean) / (double)count;
    adjust(x, count, mean, (float)(1 / sqrt(variance + attrs.epsilon)), 0, out);
}

INLINE vf load_channels(const void *x, pteron_dtype dtype, int64_t at, int64_t count)
{
    if (dtype == PTERON_FLOAT32)
        return v_load_upto((const float *)x + at, count);
    return v_to_float(v_load_bytes_upto((const uint8_t *)x + at, dtype == PTERON_INT8, count));
}

INLINE void fold_vectors(const pt_fold *call, pteron_dtype dtype, pt_combine combine,
                         int64_t channel, int chains, int64_t count)
{
    bool is_float = dtype == PTERON_FLOAT32;
    vf parts[CHAINS];
    EACH_CHAIN(i)
        parts[i] = v_splat(is_float ? identity(combine) : dtype == PTERON_INT8 ? INT8_MIN : 0);
    for (int64_t z = 0; z < call->counts[0]; z++)
        for (int64_t y = 0; y < call->counts[1]; y++) {
            int64_t at = channel + z * call->strides[0] + y * call->strides[1];
            for (int64_t x = 0; x < call->counts[2]; x++, at += call->strides[2])
                EACH_CHAIN(i) {
                    vf next = load_channels(call->x, dtype, at + i * LANES, count);
                    parts[i] = is_float ? join(combine, parts[i], next) : v_max(parts[i], next);
                }
        }
    EACH_CHAIN(i) {
        int64_t at = channel + i * LANES;
        if (is_float)
            v_store_upto((float *)call->out + at, parts[i] * call->scale, count);
        else
            v_store_bytes_upto((uint8_t *)call->out + at, v_round_int(parts[i]), count);
    }
}

INLINE void fold_as(const pt_fold *call, pteron_dtype dtype, pt_combine combine)
{
    int64_t channel = 0;
    for (; channel + CHAINED <= call->channels; channel += CHAINED)
        fold_vectors(call, dtype, combine, channel, CHAINS, LANES);
    for (; channel < call->channels; channel += LANES)
        fold_vectors(call, dtype, combine, channel, 1, call->channels - channel);
}

static void fold(const pt_fold *call)
{
    if (call->dtype == PTERON_INT8)
        fold_as(call, PTERON_INT8, PT_COMBINE_MAX);
    else if (call->dtype == PTERON_UINT8)
        fold_as(call, PTERON_UINT8, PT_COMBINE_MAX);
    else if (call->combine == PT_COMBINE_MAX)
        fold_as(call, PTERON_FLOAT32, PT_COMBINE_MAX);
    else if (call->combine == PT_COMBINE_MIN)
        fold_as(call, PTERON_FLOAT32, PT_COMBINE_MIN);
    else if (call->combine == PT_COMBINE_PRODUCT)
        fold_as(call, PTERON_FLOAT32, PT_COMBINE_PRODUCT);
    else
        fold_as(call, PTERON_FLOAT32, PT_COMBINE_SUM);
}

static void hide_later_keys(const pt_weigh *call, int64_t column)
{
    for (int64_t key = pt_max(call->visible + column + 1, 0); key < call->keys; key++) {
        float *scores = call->scores + key * call->width + column;
        vi is_hidden = v_lane_numbers() < (int32_t)pt_min(key - call->visible - column, LANES);
        v_store(scores, v_select(is_hidden, v_splat(-INFINITY), v_load(scores)));
    }
}

static void weigh(const pt_weigh *shared)
{
    const pt_weigh call = *shared;
    for (int64_t key = 0; call.mask && key < call.keys; key++) {
        float *scores = call.scores + key * call.width, addend = call.mask[key];
        for (int64_t column = 0; addend != 0 && column < call.width; column += LANES)
            v_store(scores + column, v_load(scores + column) + addend);
    }
    for (int64_t column = 0; column < call.width; column += LANES) {
        hide_later_keys(shared, column);
        float *scores = call.scores + column, *sums = call.sums + column;
        vf before = v_load(call.maxima + column), peak = before, total = v_splat(0);
        for (int64_t key = 0; key < call.keys; key++)
            peak = v_max(v_load(scores + key * call.width), peak);
        v_store(call.maxima + column, peak);

        /* While a query has seen only minus infinity, its weights are to be 0 and not NaN. */
        peak = (vf)((vi)peak & (peak > -INFINITY));
        for (int64_t key = 0; key < call.keys; key++) {
            vf weight = v_exp2_negative((v_load(scores + key * call.width) - peak) * LOG2_E);
            v_store(scores + key * call.width, weight);
            total += weight;
        }
        vf decay = v_exp2_negative((before - peak) * LOG2_E);
        v_store(call.totals + column, v_fma(v_load(call.totals + column), decay, total));
        if (v_any(decay != 1))
            for (int64_t row = 0; row < call.values; row++)
                v_store(sums + row * call.width, v_load(sums + row * call.width) * decay);
    }
}

static float exponentiate(float *x, int64_t count)
{
    const int chains = CHAINS;
    vf peaks[CHAINS];
    EACH_CHAIN(i)
        peaks[i] = v_splat(-INFINITY);
    int64_t at = 0;
    for (; at + CHAINED <= count; at += CHAINED)
        EACH_CHAIN(i)
            peaks[i] = v_max(v_load(x + at + i * LANES), peaks[i]);
    for (; at < count; at += LANES)
        peaks[0] = v_max(v_load_padded(x + at, count - at, -INFINITY), peaks[0]);
    float peak =
        join_lanes(PT_COMBINE_MAX, v_max(v_max(peaks[0], peaks[1]), v_max(peaks[2], peaks[3])));
    peak = peak > -INFINITY ? peak : 0;

    vf total = v_splat(0);
    for (at = 0; at + LANES <= count; at += LANES) {
        vf weight = v_exp2_negative((v_load(x + at) - peak) * LOG2_E);
        v_store(x + at, weight);
        total += weight;
    }
    if (at == count)
        return v_sum(total);
    vf weight = v_exp2_negative((v_load_padded(x + at, count - at, -INFINITY) - peak) * LOG2_E);
    v_store_some(x + at, weight, count - at);
    return v_sum(total + weight);
}

INLINE void score_rows(const float *x, const float *rows, int64_t stride, int chains, int64_t depth,
                       float scale, float *out)
{
    vf sums[CHAINS] = {0};
    for (int64_t at = 0; at < depth; at += LANES) {
        vf part = v_load_upto(x + at, depth - at);
        EACH_CHAIN(i) {
            __builtin_prefetch(rows + (i + ROWS_AHEAD) * stride + at);
            sums[i] = v_fma(part, v_load_upto(rows + i * stride + at, depth - at), sums[i]);
        }
    }
    EACH_CHAIN(i)
        out[i] = v_sum(sums[i]) * scale;
}

static void score(const float *x, const float *rows, int64_t stride, int64_t count, int64_t depth,
                  float scale, float *out)
{
    int64_t row = 0;
    for (; row + CHAINS <= count; row += CHAINS)
        score_rows(x, rows + row * stride, stride, CHAINS, depth, scale, out + row);
    for (; row < count; row++)
        score_rows(x, rows + row * stride, stride, 1, depth, scale, out + row);
}

INLINE void blend_vectors(const float *weights, const float *rows, const int64_t *offsets,
                          int64_t stride, int64_t count, int chains, int64_t columns, float *out)
{
    vf sums[CHAINS] = {0};
    for (int64_t r = 0; r < count; r++) {
        const float *row = rows + (offsets ? offsets[r] : r * stride);
        EACH_CHAIN(i) {
            __builtin_prefetch(row + ROWS_AHEAD * stride + i * LANES);
            sums[i] = v_fma(v_splat(weights[r]), v_load_upto(row + i * LANES, columns), sums[i]);
        }
    }
    EACH_CHAIN(i)
        v_store_upto(out + i * LANES, sums[i], columns);
}

static void blend(const float *weights, const float *rows, const int64_t *offsets, int64_t stride,
                  int64_t count, int64_t columns, float *out)
{
    int64_t at = 0;
    for (; at + CHAINED <= columns; at += CHAINED)
        blend_vectors(weights, rows + at, offsets, stride, count, CHAINS, LANES, out + at);
    for (; at < columns; at += LANES)
        blend_vectors(weights, rows + at, offsets, stride, count, 1, columns - at, out + at);
}

const pt_row_loops PT_FOR_ISA(pt_row_loops) = {softmax, norm,         reduce, fold,
                                               weigh,   exponentiate, score,  blend};
