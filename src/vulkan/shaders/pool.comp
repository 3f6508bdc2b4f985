#version 450
/* The maximum of a window, its position, or the mean. */
#include "common.glsl"
#include "dense.glsl"
#include "real.glsl"
#include "window.glsl"

#include "number.glsl"

OPTION(COMBINE, POOL_OPTION_COMBINE, 0);
OPTION(FINDS_INDEX, POOL_OPTION_INDEX, 0);
OPTION(ADAPTIVE, POOL_OPTION_ADAPTIVE, 0);
OPTION(COUNTS_PADDING, POOL_OPTION_COUNTS_PADDING, 0);

/* The taps that lie inside the input, and how many lie inside it and its pads. */
struct Taps {
    ivec3 first, count, step, padded;
};

Taps taps_of(ivec3 at)
{
    ivec3 extents = window(WINDOW_INPUT);
    if (ADAPTIVE != 0) {
        ivec3 outputs = window(WINDOW_OUTPUT), first = at * extents / outputs;
        ivec3 count = ((at + 1) * extents + outputs - 1) / outputs - first;
        return Taps(first, count, ivec3(1), count);
    }
    ivec3 step = window(WINDOW_DILATION), size = window(WINDOW_SIZE);
    ivec3 corner = at * window(WINDOW_STRIDE) - window(WINDOW_BEFORE);
    ivec3 skipped = (max(-corner, 0) + step - 1) / step;
    ivec3 reached = min((max(extents - corner, 0) + step - 1) / step, size);
    ivec3 padded = min((max(extents + window(WINDOW_AFTER) - corner, 0) + step - 1) / step, size);
    return Taps(corner + skipped * step, max(reached - skipped, 0), step, padded);
}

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
        if (++tap.z == taps.count.z)
            tap = tap.y + 1 < taps.count.y ? ivec3(tap.x, tap.y + 1, 0) : ivec3(tap.x + 1, 0, 0);
    }
    if (COMBINE != PT_COMBINE_MEAN || count == 0)
        return FINDS_INDEX != 0 ? from_int(chosen) : best;
    float divisor = args[POOL_ARG_DIVISOR] != 0 ? args[POOL_ARG_DIVISOR]
                    : COUNTS_PADDING != 0 ? float(taps.padded.x) * taps.padded.y * taps.padded.z
                                          : count;
    return from_float(divide(as_float(best), divisor));
}
