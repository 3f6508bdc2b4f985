#version 450
/* A product in tiles of floats. Those hold a sum of a few products of bytes exactly, so integer
 * sums are carried over into integers that often. */
#include "common.glsl"
#include "real_product.glsl"

#define Vector vec4
const int DEPTH_STEPS = 1;
#include "tiles.glsl"

const int EXACT_DEPTH = 256;

vec4 sums[MOST_ROWS][MOST_QUADS];
ivec4 carried[MOST_ROWS][MOST_QUADS];

vec4 fetch_x(Row row, int k)
{
    return load_x(row, k, tile.end);
}

vec4 fetch_w(int k, int quad)
{
    return k < tile.end ? load_w(tile.matrix, k, quad) : vec4(0);
}

void multiply(int r, int q, vec4 x, int i, vec4 w)
{
    sums[r][q] = fma(vec4(x[i]), w, sums[r][q]);
}

void end_turn(int depth_done)
{
    if (INTEGER_SUMS == 0 || depth_done % EXACT_DEPTH != 0)
        return;
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++) {
        [[unroll]] for (int q = 0; q < OWN_QUADS; q++) {
            carried[r][q] += ivec4(sums[r][q]);
            sums[r][q] = vec4(0);
        }
    }
}

uvec4 sums_of(int r, int q, int row, int quad)
{
    return INTEGER_SUMS != 0 ? uvec4(carried[r][q] + ivec4(sums[r][q]))
                             : floatBitsToUint(sums[r][q]);
}

void main()
{
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++) {
        [[unroll]] for (int q = 0; q < OWN_QUADS; q++) {
            sums[r][q] = vec4(0);
            carried[r][q] = ivec4(0);
        }
    }
    if (group_index() < group_count)
        compute_tile();
}
