/* Depthwise convolution, a vector of channels by eight pixels at a time. The usual kernel widths
 * have variants that load each input pixel once for all the results that it feeds. */
#include "cpu/loops/simd.h"

enum { PIXELS = 8, WIDEST = 7 };

#define EACH_PIXEL(p)                                                                              \
    UNROLLED                                                                                       \
    for (int p = 0; p < PIXELS; p++) /* NOLINT: a declaration. */

/* Where eight results, or fewer at the end of a line, find their inputs. */
typedef struct strip {
    int64_t first;   /* The input pixel under the first tap. */
    int64_t count;   /* Of the results. */
    uint32_t inside; /* Bit i is set if pixel first + i exists. */
} strip;

INLINE void add_line(const float *line, int64_t at, int64_t step, const float *w, uint32_t inside,
                     int size, int stride, int64_t lanes, vf *sums)
{
    vf weights[WIDEST];
    UNROLLED
    for (int k = 0; k < size; k++)
        weights[k] = v_load(w + k * LANES);
    UNROLLED
    for (int i = 0; i < (PIXELS - 1) * stride + size; i++, at += step) {
        if (__builtin_expect(!(inside >> i & 1), 0))
            continue;
        vf pixel = lanes < LANES ? v_load_some(line + at, lanes) : v_load(line + at);
        UNROLLED
        for (int k = i % stride; k < size; k += stride)
            if (k <= i && (i - k) / stride < PIXELS)
                sums[(i - k) / stride] = v_fma(pixel, weights[k], sums[(i - k) / stride]);
    }
}

INLINE void add_any_line(const pt_depthwise *call, const float *line, int64_t first, const float *w,
                         int64_t lanes, vf *sums)
{
    for (int64_t k = 0; k < call->size; k++, first += call->dilation) {
        vf weight = v_load(w + k * LANES);
        EACH_PIXEL(p) {
            int64_t pixel = first + p * call->stride;
            if ((uint64_t)pixel < (uint64_t)call->width)
                sums[p] =
                    v_fma(v_load_upto(line + pixel * call->pixel_stride, lanes), weight, sums[p]);
        }
    }
}

/* A size of 0 stands for any size, stride and dilation. */
INLINE void convolve(const pt_depthwise *call, const strip *s, int64_t channel, const float *w,
                     float *out, int size, int stride, int64_t lanes)
{
    vf sums[PIXELS];
    EACH_PIXEL(p)
        sums[p] = v_load(w);
    w += LANES;
    for (int64_t row = 0; row < call->line_count; row++, w += call->size * LANES) {
        const float *line = call->lines[row];
        if (line && size)
            add_line(line + channel, s->first * call->pixel_stride, call->pixel_stride, w,
                     s->inside, size, stride, lanes, sums);
        else if (line)
            add_any_line(call, line + channel, s->first, w, lanes, sums);
    }
    if (call->clamps)
        EACH_PIXEL(p)
            sums[p] = v_clamp(sums[p], v_splat(call->low), v_splat(call->high));
    EACH_PIXEL(p)
        if (p < s->count)
            v_store_upto(out + p * call->out_stride + channel, sums[p], lanes);
}

static uint32_t bits_below(int64_t count)
{
    return (1U << pt_min(pt_max(count, 0), 31)) - 1;
}

INLINE void convolve_line(const pt_depthwise *shared, int size, int stride)
{
    const pt_depthwise call = *shared; /* A copy, which the stores cannot alias. */
    int64_t vector_floats = (1 + call.line_count * call.size) * LANES;
    for (int64_t pixel = 0; pixel < call.pixels; pixel += PIXELS) {
        strip s = {call.first + pixel * call.stride, call.pixels - pixel, 0};
        s.inside = bits_below(call.width - s.first) & ~bits_below(-s.first);
        float *out = call.out + pixel * call.out_stride;
        const float *w = call.w;
        int64_t channel = 0;
        for (; channel + LANES <= call.channels; channel += LANES, w += vector_floats)
            convolve(&call, &s, channel, w, out, size, stride, LANES);
        if (channel < call.channels)
            convolve(&call, &s, channel, w, out, size, stride,
                     (call.channels - channel) & (LANES - 1));
    }
}

#define VARIANT(size, stride)                                                                      \
    static void line_##size##_by_##stride(const pt_depthwise *call)                                \
    {                                                                                              \
        convolve_line(call, size, stride);                                                         \
    }

VARIANT(3, 1)
VARIANT(3, 2)
VARIANT(5, 1)
VARIANT(5, 2)
VARIANT(7, 1)

static void line(const pt_depthwise *call)
{
    static void (*const variants[WIDEST + 1][3])(const pt_depthwise *) = {
        [3] = {NULL, line_3_by_1, line_3_by_2},
        [5] = {NULL, line_5_by_1, line_5_by_2},
        [7] = {NULL, line_7_by_1},
    };
    bool is_listed = call->dilation == 1 && call->size <= WIDEST && call->stride <= 2;
    if (is_listed && variants[call->size][call->stride])
        variants[call->size][call->stride](call);
    else
        convolve_line(call, 0, 0);
}

const pt_depthwise_loops PT_FOR_ISA(pt_depthwise_loops) = {line};
