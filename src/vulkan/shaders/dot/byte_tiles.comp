#version 450
/* A product of bytes in tiles, with four steps of the depth in each word and each instruction.
 *
 * Unsigned levels and their zeros are moved down by 128. Padding is x's zero. The zeros are taken
 * off at the end, with the help of the sums of each row of x and each column of w. */
#extension GL_EXT_spirv_intrinsics : require
#include "common.glsl"
#include "real_product.glsl"

#define Vector ivec4
const int DEPTH_STEPS = 4;
#include "tiles.glsl"

OPTION(X_IN_VECTORS, PRODUCT_OPTION_X_IN_VECTORS, 0);
OPTION(HAS_W_ZERO, PRODUCT_OPTION_HAS_W_ZERO, 0); /* Once it is moved. */

/* OpSDot, whose format 0 is four bytes in a word. Older compilers have no name for it. */
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019],
                  id = 4450)
int dot_bytes(int a, int b, spirv_literal int format);

const int ONES = 0x01010101;

ivec4 sums[MOST_ROWS][MOST_QUADS], w_sums[MOST_QUADS];
int x_sums[MOST_ROWS];

int shift_of(uint operand)
{
    return DTYPE(operand) == PTERON_UINT8 ? 128 : 0;
}

int fetch_word(Row row, int k)
{
    uint word = 0, padding = (int(row.zero) & 255) * ONES;
    [[unroll]] for (int i = 0; i < (WIDE_X != 0 ? 1 : 4); i++) {
        int position = x_position(row, k + i), at = starts[OPERAND_X] + position;
        if (k + i >= tile.end)
            continue;
        uint bytes = AXES != 0 && position < 0 ? padding : load_word(X, at >> 2);
        bytes ^= shift_of(X) * ONES;
        word |= WIDE_X != 0 ? bytes : (bytes >> 8 * (at & 3) & 255) << 8 * i;
    }
    return int(word);
}

ivec4 fetch_x(Row row, int k)
{
    ivec4 words = ivec4(0);
    if (X_IN_VECTORS == 0) {
        [[unroll]] for (int i = 0; i < 4; i++)
            words[i] = fetch_word(row, k + 4 * i);
    } else if (k < tile.end) {
        int position = x_position(row, k);
        words = AXES != 0 && position < 0
                    ? ivec4((int(row.zero) & 255) * ONES)
                    : ivec4(load_vector(X, starts[OPERAND_X] + position >> 4));
        words ^= shift_of(X) * ONES;
    }
    return words;
}

/* A word of the panels has four columns of one step, so four of them are transposed. */
ivec4 fetch_w(int k, int quad)
{
    int at = starts[W & 15] + w_position(tile.matrix, k, quad);
    uvec4 steps = uvec4(shift_of(W) * ONES);
    if (WIDE_X != 0 && k < tile.end)
        steps = load_vector(W, at >> 4);
    [[unroll]] for (int i = 0; i < 4; i++)
        if (WIDE_X == 0 && k + i < tile.end)
            steps[i] = load_word(W, (at >> 2) + i);
    steps ^= shift_of(W) * ONES;
    uvec4 halves =
        uvec4(steps.xy & 0xffff | steps.zw << 16, steps.xy >> 16 | steps.zw & 0xffff0000);
    uvec2 even = halves.xz & 0xff00ff | halves.yw << 8 & 0xff00ff00;
    uvec2 odd = halves.xz >> 8 & 0xff00ff | halves.yw & 0xff00ff00;
    return ivec4(even.x, odd.x, even.y, odd.y);
}

void multiply(int r, int q, ivec4 x, int i, ivec4 w)
{
    [[unroll]] for (int j = 0; j < 4; j++) {
        sums[r][q][j] += dot_bytes(x[i], w[j], 0);
        if (r == 0)
            w_sums[q][j] += dot_bytes(ONES, w[j], 0);
    }
    if (HAS_W_ZERO != 0 && q == 0)
        x_sums[r] += dot_bytes(x[i], ONES, 0);
}

void end_turn(int depth_done)
{
}

uvec4 sums_of(int r, int q, int row, int quad)
{
    int x_zero = int(x_zero_of(row)) - shift_of(X);
    ivec4 total = sums[r][q] - x_zero * w_sums[q];
    if (HAS_W_ZERO != 0) {
        ivec4 w_zero = ivec4(w_zero_of(parameter_position(tile.matrix, 0, quad))) - shift_of(W);
        total -= w_zero * (x_sums[r] - x_zero * (tile.end - tile.begin));
    }
    return uvec4(total);
}

void main()
{
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++) {
        x_sums[r] = 0;
        [[unroll]] for (int q = 0; q < OWN_QUADS; q++)
            sums[r][q] = w_sums[q] = ivec4(0);
    }
    if (group_index() < group_count)
        compute_tile();
}
