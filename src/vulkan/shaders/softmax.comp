#version 450
/* Softmax, or its logarithm, with a team of threads for each row. */
#include "common.glsl"
#include "real.glsl"

#include "transcendental.glsl"

OPTION(LOG, SOFTMAX_OPTION_LOG, 0);
OPTION(SAFE, SOFTMAX_OPTION_SAFE, 0);

#define Partial vec2 /* A maximum, and a sum. */
#include "lanes.glsl"

vec2 merge(vec2 a, vec2 b)
{
    return vec2(maximum(a.x, b.x), a.y + b.y);
}

void main()
{
    int lanes = args[ROW_ARG_LANES], row = global_index(), lane = peel(row, lanes);
    int first = row * args[ROW_ARG_LENGTH] + lane;
    int end = row < args[ARG_COUNT] ? (row + 1) * args[ROW_ARG_LENGTH] : first;

    float peak = -INFINITY, sum = 0;
    for (int at = first; at < end; at += lanes)
        peak = maximum(peak, load_float(X, at));
    peak = merge_lanes(vec2(peak, 0), lane, lanes, 1).x;
    for (int at = first; at < end; at += lanes)
        sum += decay(load_float(X, at) - peak);
    sum = merge_lanes(vec2(0, sum), lane, lanes, 1).y;

    bool is_blank = SAFE != 0 && is_minus_infinity(peak);
    float total = LOG != 0 ? logarithm(sum) : sum;
    for (int at = first; at < end; at += lanes) {
        precise float below = load_float(X, at) - peak;
        precise float share = LOG != 0 ? below - total : exponential(below) / total;
        store_float(at, is_blank ? 0 : share);
    }
}
