#version 450
/* A convolution whose outputs each read one channel. It counts as one group whose depth is the
 * taps, and a thread has four outputs of a pixel. */
#include "common.glsl"
#include "known.glsl"
#include "real_product.glsl"

OPTION(TURN, PRODUCT_OPTION_TILE, 1); /* The taps that are loaded together. It divides them. */

const int TAPS = SIZE_0 * SIZE_1 * SIZE_2;

vec4 load_channels(int position, int quad)
{
    if (WIDE_X != 0)
        return load_reals(X, position + 4 * quad);
    ivec4 channels = min(4 * quad + ivec4(0, 1, 2, 3), COLUMNS - 1) / ARG(PRODUCT_ARG_MULTIPLIER);
    vec4 values;
    [[unroll]] for (int i = 0; i < 4; i++)
        values[i] = load_real(X, position + channels[i]);
    return values;
}

void main()
{
    int row = global_index();
    if (row >= ARG(ARG_COUNT))
        return;
    int quad = peel(row, QUADS);
    Matrix m = matrix_of(0);
    Row from = row_of(m, row);
    Ending ending = load_ending(m, row, quad);

    /* Padding is loaded from somewhere harmless, since a branch would hold up later loads. */
    vec4 sums = vec4(0);
    for (int first = 0; first < TAPS; first += TURN) {
        [[unroll]] for (int i = 0; i < TURN; i++) {
            int position = tap_position(from, first + i);
            vec4 x = load_channels(max(position, 0), quad) - from.zero;
            sums = fma(mix(x, vec4(0), bvec4(position < 0)), load_w(m, first + i, quad), sums);
        }
    }
    finish(ending, sums);
}
