/* The transforms of Winograd's F(4x4, 3x3), over vectors of channels.
 *
 * The points are 0, +-A, +-B and infinity. With these two, which are exact in binary, the rounding
 * error is several times smaller than with the usual 1 and 2, at no more cost. */
#include "cpu/loops/simd.h"

#define A 0.625F
#define B 1.5F

enum { TAPS = 3, SIDE = PT_WINOGRAD_SIDE, RESULTS = PT_WINOGRAD_RESULTS };

#define EACH_BELOW(i, count)                                                                       \
    UNROLLED                                                                                       \
    for (int i = 0; i < (count); i++) /* NOLINT: declares. */

INLINE vf add_times(vf sum, float factor, vf a)
{
    return v_fma(v_splat(factor), a, sum);
}

/* Each of these three is one axis of its transform. */

INLINE void spread_taps(const vf *g, vf *out)
{
    const float over_a = 1 / (2 * A * A * (A * A - B * B)),
                over_b = 1 / (2 * B * B * (B * B - A * A));
    vf even_a = add_times(g[0], A * A, g[2]), even_b = add_times(g[0], B * B, g[2]);
    out[0] = g[0] * (1 / (A * A * B * B));
    out[1] = add_times(even_a, A, g[1]) * over_a;
    out[2] = add_times(even_a, -A, g[1]) * over_a;
    out[3] = add_times(even_b, B, g[1]) * over_b;
    out[4] = add_times(even_b, -B, g[1]) * over_b;
    out[5] = g[2];
}

INLINE void spread_pixels(const vf *d, vf *out)
{
    vf even_a = add_times(d[4], -B * B, d[2]), odd_a = add_times(d[3], -B * B, d[1]);
    vf even_b = add_times(d[4], -A * A, d[2]), odd_b = add_times(d[3], -A * A, d[1]);
    out[0] = add_times(add_times(d[4], -(A * A + B * B), d[2]), A * A * B * B, d[0]);
    out[1] = add_times(even_a, A, odd_a);
    out[2] = add_times(even_a, -A, odd_a);
    out[3] = add_times(even_b, B, odd_b);
    out[4] = add_times(even_b, -B, odd_b);
    out[5] = add_times(add_times(d[5], -(A * A + B * B), d[3]), A * A * B * B, d[1]);
}

INLINE void collect_sums(const vf *m, vf *out)
{
    vf even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
    out[0] = m[0] + even_a + even_b;
    out[1] = add_times(odd_a * A, B, odd_b);
    out[2] = add_times(even_a * (A * A), B * B, even_b);
    out[3] = add_times(add_times(m[5], A * A * A, odd_a), B * B * B, odd_b);
}

/* In all three, the first axis is done into `half`, transposed, and the second from there. */

static void transform_weights(float *taps, int64_t count)
{
    for (float *end = taps + count; taps < end; taps += LANES) {
        vf half[SIDE][TAPS], in[TAPS], out[SIDE];
        EACH_BELOW(x, TAPS) {
            EACH_BELOW(y, TAPS)
                in[y] = v_load(taps + (y * TAPS + x) * count);
            spread_taps(in, out);
            EACH_BELOW(y, SIDE)
                half[y][x] = out[y];
        }
        for (int y = 0; y < SIDE; y++) {
            spread_taps(half[y], out);
            EACH_BELOW(x, SIDE)
                v_store(taps + (y * SIDE + x) * count, out[x]);
        }
    }
}

INLINE void transform_vector(const float *const *pixels, int64_t channel, int64_t count, float *to,
                             int64_t stride)
{
    vf half[SIDE][SIDE], in[SIDE], out[SIDE];
    for (int x = 0; x < SIDE; x++) {
        EACH_BELOW(y, SIDE)
            in[y] = v_load_upto(pixels[y * SIDE + x] + channel, count);
        spread_pixels(in, out);
        EACH_BELOW(y, SIDE)
            half[y][x] = out[y];
    }
    for (int y = 0; y < SIDE; y++) {
        spread_pixels(half[y], out);
        EACH_BELOW(x, SIDE)
            v_store(to + (y * SIDE + x) * stride + channel, out[x]);
    }
}

static void transform_input(const float *const *pixels, int64_t channels, float *out,
                            int64_t stride)
{
    int64_t channel = 0;
    for (; channel + LANES <= channels; channel += LANES)
        transform_vector(pixels, channel, LANES, out, stride);
    if (channel < channels)
        transform_vector(pixels, channel, channels - channel, out, stride);
}

INLINE void collect_vector(const pt_winograd_tile *tile, int64_t channel, int64_t count)
{
    vf half[RESULTS][SIDE], in[SIDE], out[RESULTS];
    for (int x = 0; x < SIDE; x++) {
        EACH_BELOW(y, SIDE)
            in[y] = v_load(tile->sums + (y * SIDE + x) * tile->sums_stride + channel);
        collect_sums(in, out);
        EACH_BELOW(y, RESULTS)
            half[y][x] = out[y];
    }
    vf bias = v_load(tile->bias + channel);
    for (int64_t y = 0; y < tile->height; y++) {
        collect_sums(half[y], out);
        EACH_BELOW(x, RESULTS) {
            int64_t pixel = y * tile->line_pixels + x;
            if (x >= tile->width)
                break;
            vf value = out[x] + bias;
            if (tile->addend)
                value += v_load_upto(tile->addend + pixel * tile->addend_stride + channel, count);
            v_store_upto(tile->out + pixel * tile->out_stride + channel,
                         v_clamp(value, v_splat(tile->low), v_splat(tile->high)), count);
        }
    }
}

static void transform_output(const pt_winograd_tile *shared)
{
    const pt_winograd_tile tile = *shared; /* A copy, which the stores cannot alias. */
    int64_t channel = 0;
    for (; channel + LANES <= tile.channels; channel += LANES)
        collect_vector(&tile, channel, LANES);
    if (channel < tile.channels)
        collect_vector(&tile, channel, tile.channels - channel);
}

const pt_winograd_loops PT_FOR_ISA(pt_winograd_loops) = {transform_weights, transform_input,
                                                         transform_output};
