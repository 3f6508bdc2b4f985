#version 450
/* A product in tiles, each a workgroup's, which go through shared memory a few steps of the depth
 * at a time. The next turn's loads are issued before this turn's arithmetic, which hides them.
 *
 * Shared memory holds x as vectors along the depth and w as vectors along the columns, with one
 * spare vector in each row against bank conflicts. A thread's rows, and its fours of columns, are
 * interleaved with its neighbours'. */
#include "common.glsl"
#include "real_product.glsl"

OPTION(TILE, PRODUCT_OPTION_TILE, 0x100102);
OPTION(SHARED_X, PRODUCT_OPTION_SHARED_X, 1);
OPTION(SHARED_W, PRODUCT_OPTION_SHARED_W, 1);

const int OWN_ROWS = TILE & 255, OWN_QUADS = TILE >> 8 & 255, TURN = TILE >> 16;
const int TILE_ROWS = OWN_ROWS * TILE_THREADS_DOWN, TILE_QUADS = OWN_QUADS * TILE_THREADS_ACROSS;
const int TURN_VECTORS = TURN / 4, X_PITCH = TURN_VECTORS + 1, W_PITCH = TILE_QUADS + 1;
const int X_LOADS = (TILE_ROWS * TURN_VECTORS + GROUP_SIZE - 1) / GROUP_SIZE;
const int W_LOADS = TILE_QUADS * TURN / GROUP_SIZE;
const int MOST_ROWS = 8, MOST_QUADS = 2, MOST_LOADS = 4;

shared vec4 shared_x[SHARED_X];
shared vec4 shared_w[SHARED_W];

vec4 sums[MOST_ROWS][MOST_QUADS];
Ending endings[MOST_ROWS][MOST_QUADS];

/* A small tile has the registers to load these before it begins. */
const bool ENDS_EARLY = OWN_ROWS * OWN_QUADS <= 4;

void load_endings(Matrix m, int row, int quad)
{
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++)
        [[unroll]] for (int q = 0; q < OWN_QUADS; q++)
            endings[r][q] = load_ending(m, min(row + r * TILE_THREADS_DOWN, ROWS - 1),
                                        min(quad + q * TILE_THREADS_ACROSS, QUADS - 1));
}

void multiply_turn(int down, int across)
{
    [[unroll]] for (int v = 0; v < TURN_VECTORS; v++) {
        vec4 x[MOST_ROWS];
        [[unroll]] for (int r = 0; r < OWN_ROWS; r++)
            x[r] = shared_x[(down + r * TILE_THREADS_DOWN) * X_PITCH + v];
        [[unroll]] for (int i = 0; i < 4; i++) {
            [[unroll]] for (int q = 0; q < OWN_QUADS; q++) {
                vec4 w = shared_w[(4 * v + i) * W_PITCH + across + q * TILE_THREADS_ACROSS];
                [[unroll]] for (int r = 0; r < OWN_ROWS; r++)
                    sums[r][q] = fma(vec4(x[r][i]), w, sums[r][q]);
            }
        }
    }
}

void main()
{
    int index = group_index();
    if (index >= group_count)
        return;
    int first_row = peel_tile(index, ROWS, TILE_ROWS);
    int first_quad = peel_tile(index, QUADS, TILE_QUADS);
    int layer = index; /* Of the partial sums. */
    Matrix m = matrix_of(peel(index, args[PRODUCT_ARG_BATCH]));
    int begin = index * args[PRODUCT_ARG_SPLIT_DEPTH];
    int end = min(begin + args[PRODUCT_ARG_SPLIT_DEPTH], DEPTH);

    /* What a thread loads. Past the last row or column it loads that one again. */
    const int X_GAP = GROUP_SIZE / TURN_VECTORS, W_GAP = GROUP_SIZE / TURN;
    int x_row = local_index(), x_vector = peel(x_row, TURN_VECTORS);
    int w_quad = local_index(), w_step = peel(w_quad, TURN);
    int across = grid_place(TILE_THREADS_ACROSS).x, down = grid_place(TILE_THREADS_ACROSS).y;
    Row rows[MOST_LOADS];
    [[unroll]] for (int i = 0; i < X_LOADS; i++)
        rows[i] = row_of(m, min(first_row + x_row + i * X_GAP, ROWS - 1));
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++)
        [[unroll]] for (int q = 0; q < OWN_QUADS; q++)
            sums[r][q] = vec4(0);
    if (ENDS_EARLY)
        load_endings(m, first_row + down, first_quad + across);

    for (int k = begin; k < end + TURN; k += TURN) {
        vec4 x[MOST_LOADS], w[MOST_LOADS];
        [[unroll]] for (int i = 0; i < X_LOADS; i++)
            x[i] = load_x(rows[i], k + 4 * x_vector, end);
        [[unroll]] for (int i = 0; i < W_LOADS; i++) {
            int quad = min(first_quad + w_quad + i * W_GAP, QUADS - 1);
            w[i] = k + w_step < end ? load_w(m, k + w_step, quad) : vec4(0);
        }
        if (k > begin)
            multiply_turn(down, across);
        barrier();
        [[unroll]] for (int i = 0; i < X_LOADS; i++)
            if ((i + 1) * X_GAP <= TILE_ROWS || x_row + i * X_GAP < TILE_ROWS)
                shared_x[(x_row + i * X_GAP) * X_PITCH + x_vector] = x[i];
        [[unroll]] for (int i = 0; i < W_LOADS; i++)
            shared_w[w_step * W_PITCH + w_quad + i * W_GAP] = w[i];
        barrier();
    }

    if (!ENDS_EARLY)
        load_endings(m, first_row + down, first_quad + across);
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++) {
        [[unroll]] for (int q = 0; q < OWN_QUADS; q++) {
            int row = first_row + down + r * TILE_THREADS_DOWN;
            int quad = first_quad + across + q * TILE_THREADS_ACROSS;
            if (row >= ROWS || quad >= QUADS)
                continue;
            if (SPLIT != 0)
                vectors0[(layer * ROWS + row) * QUADS + quad] = floatBitsToUint(sums[r][q]);
            else
                finish(endings[r][q], sums[r][q]);
        }
    }
}
