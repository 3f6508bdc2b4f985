/* What the two shaders of a pool share: the taps of a window. Needs window.glsl. */

OPTION(COMBINE, POOL_OPTION_COMBINE, 0);
OPTION(ADAPTIVE, POOL_OPTION_ADAPTIVE, 0);
OPTION(COUNTS_PADDING, POOL_OPTION_COUNTS_PADDING, 0);

/* The taps that lie inside the input, and how many lie inside it and its pads. */
struct Taps {
    ivec3 first, count, step, padded;
};

Taps taps_of(ivec3 at)
{
    ivec3 extents = WINDOW(WINDOW_INPUT);
    if (ADAPTIVE != 0) {
        ivec3 outputs = WINDOW(WINDOW_OUTPUT), first = at * extents / outputs;
        ivec3 count = ((at + 1) * extents + outputs - 1) / outputs - first;
        return Taps(first, count, ivec3(1), count);
    }
    ivec3 step = WINDOW(WINDOW_DILATION), size = WINDOW(WINDOW_SIZE);
    ivec3 corner = at * WINDOW(WINDOW_STRIDE) - WINDOW(WINDOW_BEFORE);
    ivec3 skipped = (max(-corner, 0) + step - 1) / step;
    ivec3 reached = min((max(extents - corner, 0) + step - 1) / step, size);
    ivec3 padded = min((max(extents + WINDOW(WINDOW_AFTER) - corner, 0) + step - 1) / step, size);
    return Taps(corner + skipped * step, max(reached - skipped, 0), step, padded);
}

/* In row-major order. */
ivec3 next_tap(Taps taps, ivec3 tap)
{
    if (tap.z + 1 < taps.count.z)
        return ivec3(tap.xy, tap.z + 1);
    return tap.y + 1 < taps.count.y ? ivec3(tap.x, tap.y + 1, 0) : ivec3(tap.x + 1, 0, 0);
}

float divisor_of(Taps taps)
{
    ivec3 counted = COUNTS_PADDING != 0 ? taps.padded : taps.count;
    return args[POOL_ARG_DIVISOR] != 0 ? args[POOL_ARG_DIVISOR]
                                       : float(counted.x) * counted.y * counted.z;
}
