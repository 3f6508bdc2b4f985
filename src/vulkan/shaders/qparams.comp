#version 450
/* The quantization parameters of each row, with a team of threads for each. */
#include "common.glsl"
#include "real.glsl"

#include "qparams.glsl"

OPTION(SYMMETRIC, QPARAMS_OPTION_SYMMETRIC, 0);

#define Partial vec2 /* A minimum and a maximum. */
#include "lanes.glsl"

vec2 merge(vec2 a, vec2 b)
{
    return vec2(minimum(a.x, b.x), maximum(a.y, b.y));
}

void main()
{
    int lanes = args[ROW_ARG_LANES], row = global_index(), lane = peel(row, lanes);
    int rows = args[ARG_COUNT], first = row * args[ROW_ARG_LENGTH] + lane;
    int end = row < rows ? (row + 1) * args[ROW_ARG_LENGTH] : first;

    vec2 range = vec2(0);
    for (int at = first; at < end; at += lanes)
        range = merge(range, vec2(load_float(X, at)));
    range = merge_lanes(range, lane, lanes, 1);
    if (lane != 0 || row >= rows)
        return;

    Qparams chosen = choose_qparams(range, intBitsToFloat(args[QPARAMS_ARG_LOW]),
                                    intBitsToFloat(args[QPARAMS_ARG_HIGH]),
                                    intBitsToFloat(args[ROW_ARG_EPSILON]), SYMMETRIC != 0);
    store_float(PT_QPARAM_SCALE * rows + row, chosen.scale);
    store_float(PT_QPARAM_ZERO * rows + row, chosen.zero);
    store_float(PT_QPARAM_INVERSE * rows + row, chosen.inverse);
}
