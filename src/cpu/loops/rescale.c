/* Into and out of integer sums: zero points, scales, and the tail of a quantized layer. */
#include "cpu/loops/simd.h"

typedef struct quantizer {
    vf multiplier, low, high;
} quantizer;

INLINE quantizer splat_quantizer(const pt_quantizer *q)
{
    return (quantizer){v_splat(q->multiplier), v_splat(q->low), v_splat(q->high)};
}

INLINE vf scale_into_range(vf a, const quantizer *q)
{
    return v_min(v_max(a * q->multiplier, q->low), q->high);
}

/* What is the same down a vector of columns. */
typedef struct column_terms {
    vf scale, bias;
    vf w_sum; /* Holds integers if the sums do. */
    vu w_zero;
} column_terms;

/* `is_uniform` says that all rows have one scale and zero, and that w has none. The loop is then
 * small enough to run at the speed of its arithmetic. */
INLINE vf real_value(const pt_rescale *call, const column_terms *terms, vf sum, int64_t row,
                     bool are_floats, bool is_uniform)
{
    int64_t at = is_uniform ? 0 : row * call->x_step;
    if (are_floats && is_uniform) {
        sum -= terms->w_sum;
    } else if (are_floats) {
        sum -= terms->w_sum * call->x_zeros[at];
    } else if (is_uniform) {
        sum = v_to_float((vi)((vu)sum - (vu)terms->w_sum));
    } else {
        vu exact = (vu)sum - (vu)terms->w_sum * (uint32_t)(int32_t)call->x_zeros[at];
        if (call->w_zeros)
            exact -= terms->w_zero * (uint32_t)call->x_sums[row];
        sum = v_to_float((vi)exact);
    }
    return v_fma(sum, is_uniform ? terms->scale : terms->scale * call->x_scales[at], terms->bias);
}

INLINE column_terms load_terms(const pt_rescale *call, int64_t column, bool are_floats,
                               bool is_uniform)
{
    column_terms terms = {.scale = call->w_scales ? v_load(call->w_scales + column) : v_splat(1),
                          .bias = v_load(call->bias + column)};
    if (call->w_sums)
        terms.w_sum = v_load((const float *)call->w_sums + column);
    if (call->w_zeros)
        terms.w_zero = (vu)v_round_int(v_load(call->w_zeros + column));
    if (is_uniform) {
        float zero = call->x_zeros[0];
        terms.scale *= call->x_scales[0];
        terms.w_sum =
            are_floats ? terms.w_sum * zero : (vf)((vu)terms.w_sum * (uint32_t)(int32_t)zero);
    }
    return terms;
}

INLINE vf load_addend(const pt_rescale *call, const pt_tail *tail, int64_t at, int64_t count)
{
    if (tail->addend_dtype == PTERON_FLOAT32)
        return v_load_upto((const float *)call->addend + at, count);
    vi bytes = v_load_bytes_upto((const uint8_t *)call->addend + at,
                                 tail->addend_dtype == PTERON_INT8, count);
    return (v_to_float(bytes) - tail->addend_zero) * tail->addend_scale;
}

/* `is_plain` says that the tail only quantizes. */
INLINE void rescale_columns(const pt_rescale *call, const pt_tail *tail, int64_t column,
                            int64_t count, bool are_floats, bool is_uniform, bool is_plain)
{
    const column_terms terms = load_terms(call, column, are_floats, is_uniform);
    const quantizer rounding = splat_quantizer(&tail->rounding);
    const quantizer last = splat_quantizer(&tail->quantizer);
    for (int64_t row = 0; row < call->rows; row++) {
        vf sum = v_load((const float *)call->sums + row * call->sums_stride + column);
        vf value = real_value(call, &terms, sum, row, are_floats, is_uniform);
        int64_t at = row * call->out_stride + column;
        if (!is_plain && tail->rounds)
            value = v_round(scale_into_range(value, &rounding)) * tail->rounded_scale;
        if (!is_plain && tail->addend)
            value += load_addend(call, tail, row * call->addend_stride + column, count);
        if (is_plain || tail->quantizes) {
            vi whole = v_round_int(scale_into_range(value, &last)) + tail->quantizer.zero;
            v_store_bytes_upto((uint8_t *)call->out + at, whole, count);
        } else {
            value = v_clamp(value, v_splat(tail->low), v_splat(tail->high));
            v_store_upto((float *)call->out + at, value, count);
        }
    }
}

static void rescale(const pt_rescale *shared)
{
    /* Copies, which the stores cannot alias. */
    const pt_rescale call = *shared;
    const pt_tail tail = *call.tail;
    bool is_uniform = !call.x_step && !call.w_zeros;
    bool is_plain = tail.quantizes && !tail.rounds && !tail.addend;
    for (int64_t column = 0; column < call.columns; column += LANES) {
        int64_t count = call.columns - column;
        if (count < LANES || !is_uniform)
            rescale_columns(&call, &tail, column, count, call.are_floats, is_uniform, false);
        else if (!is_plain)
            rescale_columns(&call, &tail, column, LANES, call.are_floats, true, false);
        else if (call.are_floats)
            rescale_columns(&call, &tail, column, LANES, true, true, true);
        else
            rescale_columns(&call, &tail, column, LANES, false, true, true);
    }
}

INLINE void center_as(const uint8_t *x, bool is_signed, float zero, int64_t pixels,
                      int64_t channels, int64_t x_stride, float *out, int64_t out_stride)
{
    int64_t c = 0;
    for (; c + LANES <= channels; c += LANES)
        for (int64_t p = 0; p < pixels; p++)
            v_store(out + p * out_stride + c,
                    v_to_float(v_load_bytes_upto(x + p * x_stride + c, is_signed, LANES)) - zero);
    for (int64_t p = 0; c < channels && p < pixels; p++)
        v_store(out + p * out_stride + c,
                v_to_float(v_load_bytes_upto(x + p * x_stride + c, is_signed, channels - c)) -
                    zero);
}

static void center(const void *x, bool is_signed, float zero, int64_t pixels, int64_t channels,
                   int64_t x_stride, float *out, int64_t out_stride)
{
    if (is_signed)
        center_as(x, true, zero, pixels, channels, x_stride, out, out_stride);
    else
        center_as(x, false, zero, pixels, channels, x_stride, out, out_stride);
}

const pt_rescale_loops PT_FOR_ISA(pt_rescale_loops) = {rescale, center};
