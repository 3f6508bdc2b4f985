/* Into and out of integer sums: zero points, scales, and the tail of a quantized layer. */
#include "cpu/loops/simd.h"

/* Columns go four vectors at a time, whose bytes fill one, and then singly. */
enum { GROUP = 4 };

#define EACH_VECTOR(v)                                                                             \
    UNROLLED                                                                                       \
    for (int v = 0; v < part.vectors; v++) /* NOLINT: a declaration. */

/* Some columns, and the form of the loop that does them. */
typedef struct columns {
    int64_t first, count; /* The count is that of each vector. */
    int vectors;
    bool are_floats;
    bool is_uniform; /* All rows have one scale and zero, and w has no zero. */
} columns;

/* What is the same down a vector of columns. Where it is uniform, x's part is in already. */
typedef struct column_terms {
    vf scale, bias;
    vf w_sum; /* Holds integers if the sums do. */
    vu w_zero;
} column_terms;

INLINE vf times_zero(vf w_sum, float x_zero, bool are_floats)
{
    return are_floats ? w_sum * x_zero : (vf)((vu)w_sum * (uint32_t)(int32_t)x_zero);
}

INLINE column_terms load_terms(const pt_rescale *call, columns part, int64_t column)
{
    column_terms terms = {call->w_scales ? v_load(call->w_scales + column) : v_splat(1),
                          v_load(call->bias + column),
                          call->w_sums ? v_load((const float *)call->w_sums + column) : v_splat(0),
                          (vu)v_splat_int(0)};
    if (part.is_uniform) {
        terms.scale *= call->x_scales[0];
        terms.w_sum = times_zero(terms.w_sum, call->x_zeros[0], part.are_floats);
    } else if (call->w_zeros) {
        terms.w_zero = (vu)v_round_int(v_load(call->w_zeros + column));
    }
    return terms;
}

INLINE vf real_value(const pt_rescale *call, columns part, column_terms terms, vf sum, int64_t row)
{
    if (!part.is_uniform) {
        terms.scale *= call->x_scales[row * call->x_step];
        terms.w_sum = times_zero(terms.w_sum, call->x_zeros[row * call->x_step], part.are_floats);
        if (call->w_zeros)
            sum = (vf)((vu)sum - terms.w_zero * (uint32_t)call->x_sums[row]);
    }
    sum = part.are_floats ? sum - terms.w_sum : v_to_float((vi)((vu)sum - (vu)terms.w_sum));
    return v_fma(sum, terms.scale, terms.bias);
}

INLINE vf scale_into_range(vf a, const pt_quantizer *q)
{
    return v_min(v_max(a * q->multiplier, v_splat(q->low)), v_splat(q->high));
}

INLINE void add_addend(const pt_rescale *call, const pt_tail *tail, columns part, int64_t row,
                       vf *values)
{
    int64_t at = row * call->addend_stride + part.first;
    if (tail->addend_dtype == PTERON_FLOAT32) {
        EACH_VECTOR(v)
            values[v] += v_load_upto((const float *)call->addend + at + v * LANES, part.count);
        return;
    }
    EACH_VECTOR(v) {
        vi levels = v_load_bytes_upto((const uint8_t *)call->addend + at + v * LANES,
                                      tail->addend_dtype == PTERON_INT8, part.count);
        values[v] += (v_to_float(levels) - tail->addend_zero) * tail->addend_scale;
    }
}

INLINE void store_values(const pt_rescale *call, const pt_tail *tail, columns part, int64_t row,
                         const vf *values)
{
    int64_t at = row * call->out_stride + part.first;
    if (!tail->quantizes) {
        EACH_VECTOR(v)
            v_store_upto((float *)call->out + at + v * LANES,
                         v_clamp(values[v], v_splat(tail->low), v_splat(tail->high)), part.count);
        return;
    }
    vi steps[GROUP];
    EACH_VECTOR(v)
        steps[v] = v_round_int(scale_into_range(values[v], &tail->quantizer));
    uint8_t *out = (uint8_t *)call->out + at;
    if (part.vectors == GROUP)
        v_store(out, (vf)v_levels(steps, pt_level_range_of(&tail->quantizer)));
    else
        v_store_bytes_upto(out, steps[0] + tail->quantizer.zero, part.count);
}

INLINE void rescale_columns(const pt_rescale *call, const pt_tail *tail, columns part)
{
    column_terms terms[GROUP];
    EACH_VECTOR(v)
        terms[v] = load_terms(call, part, part.first + v * LANES);
    const float *sums = (const float *)call->sums + part.first;
    for (int64_t row = 0; row < call->rows; row++, sums += call->sums_stride) {
        vf values[GROUP];
        EACH_VECTOR(v)
            values[v] = real_value(call, part, terms[v], v_load(sums + v * LANES), row);
        if (tail->rounds)
            EACH_VECTOR(v)
                values[v] =
                    v_round(scale_into_range(values[v], &tail->rounding)) * tail->rounded_scale;
        if (tail->addend)
            add_addend(call, tail, part, row, values);
        store_values(call, tail, part, row, values);
    }
}

INLINE void rescale_as(const pt_rescale *shared, bool are_floats, bool is_uniform)
{
    /* Copies, which the stores cannot alias. */
    const pt_rescale call = *shared;
    const pt_tail tail = *call.tail;
    int64_t at = 0;
    for (; at + GROUP * LANES <= call.columns; at += GROUP * LANES)
        rescale_columns(&call, &tail, (columns){at, LANES, GROUP, are_floats, is_uniform});
    for (; at + LANES <= call.columns; at += LANES)
        rescale_columns(&call, &tail, (columns){at, LANES, 1, are_floats, is_uniform});
    if (at < call.columns)
        rescale_columns(&call, &tail, (columns){at, call.columns - at, 1, are_floats, is_uniform});
}

static void rescale(const pt_rescale *call)
{
    if (call->x_step || call->w_zeros)
        rescale_as(call, call->are_floats, false);
    else if (call->are_floats)
        rescale_as(call, true, true);
    else
        rescale_as(call, false, true);
}

INLINE void center_as(const uint8_t *x, bool is_signed, float zero, int64_t pixels,
                      int64_t channels, int64_t x_stride, float *out, int64_t out_stride)
{
    for (int64_t p = 0; p < pixels; p++, x += x_stride, out += out_stride) {
        int64_t c = 0;
        for (; c + LANES <= channels; c += LANES)
            v_store(out + c, v_to_float(v_load_bytes_upto(x + c, is_signed, LANES)) - zero);
        if (c < channels)
            v_store(out + c, v_to_float(v_load_bytes_upto(x + c, is_signed, channels - c)) - zero);
    }
}

static void center(const void *x, bool is_signed, float zero, int64_t pixels, int64_t channels,
                   int64_t x_stride, float *out, int64_t out_stride)
{
    if (channels == x_stride && channels == out_stride) {
        channels *= pixels;
        pixels = 1;
    }
    if (is_signed)
        center_as(x, true, zero, pixels, channels, x_stride, out, out_stride);
    else
        center_as(x, false, zero, pixels, channels, x_stride, out, out_stride);
}

const pt_rescale_loops PT_FOR_ISA(pt_rescale_loops) = {rescale, center};
