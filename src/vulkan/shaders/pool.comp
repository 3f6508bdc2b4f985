#version 450
/* The maximum of a window, its position, or the mean. */
#include "common.glsl"
#include "dense.glsl"
#include "real.glsl"
#include "window.glsl"

#include "number.glsl"
#include "pool.glsl"

OPTION(FINDS_INDEX, POOL_OPTION_INDEX, 0);

number element(int image)
{
    int channels = args[SPATIAL_ARG_CHANNELS], channel = peel(image, channels);
    Taps taps = taps_of(peel_output(image));
    int count = taps.count.x * taps.count.y * taps.count.z, base = input_pixel(image, ivec3(0));
    int chosen = 0;
    number best = identity(DTYPE(X), COMBINE);
    ivec3 tap = ivec3(0);
    for (int i = 0; i < count; i++) {
        int pixel = input_pixel(0, taps.first + tap * taps.step);
        number value = load(X, (base + pixel) * channels + channel);
        if (i == 0 || is_missing(DTYPE(X), value) || is_less(DTYPE(X), best, value))
            chosen = pixel;
        best = combine(DTYPE(X), COMBINE, best, value);
        tap = next_tap(taps, tap);
    }
    if (COMBINE != PT_COMBINE_MEAN || count == 0)
        return FINDS_INDEX != 0 ? from_int(chosen) : best;
    return from_float(divide(as_float(best), divisor_of(taps)));
}
