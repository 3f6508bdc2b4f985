/* Depthwise convolution, a vector of channels by a strip of pixels at a time. The usual kernel
 * widths have variants that load each input pixel once for all the results that it feeds. */
#include "cpu/loops/simd.h"

enum { LONGEST_STRIP = 8, WIDEST_KERNEL = 7 };

#define EACH_PIXEL(p)                                                                              \
    UNROLLED                                                                                       \
    for (int p = 0; p < shape.pixels; p++) /* NOLINT: a declaration. */

/* What a variant is compiled for. A size of 0 stands for any size, stride and dilation. */
typedef struct variant {
    int size, stride, pixels;
} variant;

/* Only the pixels that the strip's first and last windows begin and end with can be padding. Bit i
 * of `inside` is set if the i-th exists. `at` and `step` count bytes. */
INLINE void add_line(variant shape, const char *line, int64_t at, int64_t step, int64_t inside,
                     const float *w, int64_t lanes, vf *sums)
{
    const int last = (shape.pixels - 1) * shape.stride;
    vf weights[WIDEST_KERNEL];
    UNROLLED
    for (int k = 0; k < shape.size; k++)
        weights[k] = v_load(w + k * LANES);
    UNROLLED
    for (int i = 0; i < last + shape.size; i++, at = opaque(at + step)) {
        if ((i < shape.size - 1 || i > last) && __builtin_expect(!(inside & 1 << i), 0))
            continue;
        vf pixel = lanes < LANES ? v_load_some(line + at, lanes) : v_load(line + at);
        UNROLLED
        for (int k = i % shape.stride; k < shape.size; k += shape.stride) {
            int p = (i - k) / shape.stride;
            if (k <= i && p < shape.pixels)
                sums[p] = v_fma(pixel, weights[k], sums[p]);
        }
    }
}

INLINE void add_any_line(variant shape, const pt_depthwise *call, const float *line, int64_t first,
                         const float *w, int64_t lanes, vf *sums)
{
    for (int64_t k = 0; k < call->size; k++, first += call->dilation) {
        vf weight = v_load(w + k * LANES);
        if (first >= 0 && first + (shape.pixels - 1) * call->stride < call->width) {
            int64_t at = first * call->pixel_stride, step = call->stride * call->pixel_stride;
            EACH_PIXEL(p) {
                sums[p] = v_fma(v_load_upto(line + at, lanes), weight, sums[p]);
                at = opaque(at + step);
            }
            continue;
        }
        EACH_PIXEL(p) {
            int64_t pixel = first + p * call->stride;
            if ((uint64_t)pixel < (uint64_t)call->width)
                sums[p] =
                    v_fma(v_load_upto(line + pixel * call->pixel_stride, lanes), weight, sums[p]);
        }
    }
}

/* One vector of the strip that starts at result `pixel`, whose first tap is over input `first`. */
INLINE void convolve(variant shape, const pt_depthwise *call, int64_t pixel, int64_t first,
                     int64_t inside, int64_t channel, const float *w, int64_t lanes)
{
    vf sums[LONGEST_STRIP];
    EACH_PIXEL(p)
        sums[p] = v_load(w);
    w += LANES;
    int64_t step = call->pixel_stride * 4, at = first * step + channel * 4;
    for (int64_t row = 0; row < call->line_count; row++) {
        const float *line = call->lines[row];
        if (line && shape.size)
            add_line(shape, (const char *)line, at, step, opaque(inside), w, lanes, sums);
        else if (line)
            add_any_line(shape, call, line + channel, first, w, lanes, sums);
        w += (shape.size ? shape.size : call->size) * LANES;
    }
    if (call->clamps)
        EACH_PIXEL(p)
            sums[p] = v_clamp(sums[p], v_splat(call->low), v_splat(call->high));
    at = pixel * call->out_stride + channel;
    EACH_PIXEL(p) {
        if (shape.size || pixel + p < call->pixels)
            v_store_upto(call->out + at, sums[p], lanes);
        at = opaque(at + call->out_stride);
    }
}

static const variant any_shape = {0, 0, LONGEST_STRIP};

/* The last channels, where they do not fill a vector. */
static __attribute__((noinline)) void convolve_rest(const pt_depthwise *call, int64_t channel,
                                                    const float *w)
{
    for (int64_t pixel = 0; pixel < call->pixels; pixel += LONGEST_STRIP)
        convolve(any_shape, call, pixel, call->first + pixel * call->stride, 0, channel, w,
                 (call->channels - channel) & (LANES - 1));
}

static int64_t bits_below(int64_t count)
{
    return (1 << pt_min(pt_max(count, 0), 30)) - 1;
}

/* A variant's strips are all whole: the last one overlaps the one before it. */
INLINE void convolve_line(variant shape, const pt_depthwise *shared)
{
    const pt_depthwise call = *shared;               /* A copy, which the stores cannot alias. */
    const bool tunes_rest = LANES > 8 && shape.size; /* Networks have channels in eights. */
    int64_t vector_floats = (1 + call.line_count * call.size) * LANES;
    for (int64_t next = 0; next < call.pixels; next += shape.pixels) {
        int64_t pixel = shape.size ? pt_min(next, call.pixels - shape.pixels) : next;
        int64_t first = call.first + pixel * call.stride, channel = 0;
        int64_t inside = bits_below(call.width - first) & ~bits_below(-first);
        const float *w = call.w;
        for (; channel + LANES <= call.channels; channel += LANES, w += vector_floats)
            convolve(shape, &call, pixel, first, inside, channel, w, LANES);
        if (tunes_rest && channel < call.channels)
            convolve(shape, &call, pixel, first, inside, channel, w,
                     (call.channels - channel) & (LANES - 1));
    }
    if (!tunes_rest && call.channels % LANES)
        convolve_rest(shared, call.channels / LANES * LANES,
                      call.w + call.channels / LANES * vector_floats);
}

#define EACH_KERNEL(F, pixels)                                                                     \
    F(3, 1, pixels) F(3, 2, pixels) F(5, 1, pixels) F(5, 2, pixels) F(7, 1, pixels)
#define EACH_VARIANT(F) EACH_KERNEL(F, 8) EACH_KERNEL(F, 7) EACH_KERNEL(F, 4)
#define LIST(size, stride, pixels) {{size, stride, pixels}, line_##size##_##stride##_##pixels},
#define DEFINE(size, stride, pixels)                                                               \
    static void line_##size##_##stride##_##pixels(const pt_depthwise *call)                        \
    {                                                                                              \
        convolve_line((variant){size, stride, pixels}, call);                                      \
    }

EACH_VARIANT(DEFINE)

static const struct {
    variant shape;
    void (*run)(const pt_depthwise *call);
} variants[] = {EACH_VARIANT(LIST)};

static void any_line(const pt_depthwise *call)
{
    convolve_line(any_shape, call);
}

/* The variant that does least work twice, counting a strip's own cost as that of two pixels. */
static pt_depthwise_line choose(const pt_depthwise *call)
{
    pt_depthwise_line best = any_line;
    if (call->dilation != 1 || call->first + call->size <= 0 ||
        call->first + (call->pixels - 1) * call->stride >= call->width)
        return best;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < PT_COUNT(variants); i++) {
        variant shape = variants[i].shape;
        if (shape.size != call->size || shape.stride != call->stride || shape.pixels > call->pixels)
            continue;
        int64_t cost = pt_ceil_div(call->pixels, shape.pixels) * (shape.pixels + 2);
        best = cost < least ? variants[i].run : best;
        least = pt_min(least, cost);
    }
    return best;
}

const pt_depthwise_loops PT_FOR_ISA(pt_depthwise_loops) = {choose};
