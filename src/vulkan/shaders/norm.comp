#version 450
/* Layer or RMS norm with its epilogue, with a team of threads for each row. The variance is taken
 * about the mean, in a second pass, so that a large mean does not cancel it. */
#include "common.glsl"
#include "real.glsl"

#include "epilogue.glsl"

OPTION(RMS, NORM_OPTION_RMS, 0);

#define Partial float
#include "lanes.glsl"

float merge(float a, float b)
{
    return a + b;
}

/* Four columns less the mean, with zeros past the row's end. */
vec4 centred(int row, int column, float mean)
{
    int length = args[ROW_ARG_LENGTH];
    vec4 values = load_some(X, WIDE_RESULT != 0, row * length + column, length - column) - mean;
    if (WIDE_RESULT != 0)
        return values;
    return mix(vec4(0), values, lessThan(ivec4(0, 1, 2, 3), ivec4(length - column)));
}

void main()
{
    int lanes = args[ROW_ARG_LANES], row = global_index(), lane = peel(row, lanes);
    int length = args[ROW_ARG_LENGTH], end = row < args[ARG_COUNT] ? length : 0;

    float mean = 0, sum = 0, squares = 0;
    if (RMS == 0) {
        for (int column = 4 * lane; column < end; column += 4 * lanes)
            sum += dot(centred(row, column, 0), vec4(1));
        mean = divide(merge_lanes(sum, lane, lanes, 1), length);
    }
    for (int column = 4 * lane; column < end; column += 4 * lanes) {
        vec4 values = centred(row, column, mean);
        squares += dot(values, values);
    }
    float variance = merge_lanes(squares, lane, lanes, 1) / length;
    float scale = inversesqrt(variance + intBitsToFloat(args[ROW_ARG_EPSILON]));
    for (int column = 4 * lane; column < end; column += 4 * lanes)
        store_through_epilogue(open_outlet(row, column, length, length - column),
                               centred(row, column, mean) * scale);
}
