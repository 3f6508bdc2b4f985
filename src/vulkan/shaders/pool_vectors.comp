#version 450
/* The maximum or the mean of a window of floats, with a thread for four channels. */
#include "common.glsl"
#include "known.glsl"
#include "real.glsl"
#include "window.glsl"

#include "pool.glsl"

OPTION(TURN, POOL_OPTION_TURN, 1); /* The taps that are loaded together. */

void main()
{
    int image = global_index(), channels = ARG(SPATIAL_ARG_CHANNELS);
    if (image >= ARG(ARG_COUNT))
        return;
    int channel = peel_tile(image, channels, 4);
    Taps taps = taps_of(peel_output(image));
    int count = taps.count.x * taps.count.y * taps.count.z;
    bool is_mean = COMBINE == PT_COMBINE_MEAN;
    vec4 best = vec4(is_mean ? 0 : -INFINITY);
    ivec3 tap = ivec3(0);
    for (int first = 0; first < count; first += TURN) {
        [[unroll]] for (int i = 0; i < TURN; i++) {
            int pixel = input_pixel(image, taps.first + tap * taps.step);
            vec4 values = load_reals(X, pixel * channels + channel);
            [[unroll]] for (int n = 0; n < 4; n++)
                best[n] = is_mean ? best[n] + (first + i < count ? values[n] : 0)
                                  : maximum(best[n], values[n]);
            tap = first + i + 1 < count ? next_tap(taps, tap) : tap;
        }
    }
    [[unroll]] for (int n = 0; n < 4; n++)
        best[n] = is_mean && count > 0 ? divide(best[n], divisor_of(taps)) : best[n];
    store_floats(4 * global_index(), best);
}
