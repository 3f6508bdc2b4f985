#version 450
/* A product of few rows. A team of threads shares the depth of four columns, whose weights lie
 * together, so that each weight is read once and straight from memory. */
#include "common.glsl"
#include "real_product.glsl"

#define Partial vec4
#include "lanes.glsl"

vec4 merge(vec4 a, vec4 b)
{
    return a + b;
}

void main()
{
    int lanes = args[PRODUCT_ARG_LANES], index = global_index(), lane = peel(index, lanes);
    bool is_spare = index >= args[ARG_COUNT];
    index = min(index, args[ARG_COUNT] - 1);
    int row = peel(index, ROWS), quad = peel(index, QUADS);
    Matrix m = matrix_of(index);
    Row from = row_of(m, row);
    Ending ending = load_ending(m, row, quad);

    vec4 sums = vec4(0);
    for (int k = 4 * lane; k < DEPTH; k += 4 * lanes) {
        mat4 w;
        [[unroll]] for (int i = 0; i < 4; i++)
            w[i] = WIDE_X != 0 || k + i < DEPTH ? load_w(m, k + i, quad) : vec4(0);
        sums += w * load_x(from, k, DEPTH);
    }
    sums = merge_lanes(sums, lane, lanes, 1);
    if (lane == 0 && !is_spare)
        finish(ending, sums);
}
