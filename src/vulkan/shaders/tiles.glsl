/* A product in tiles, each a workgroup's, which go through shared memory a few steps of the depth
 * at a time. The next turn's loads are issued before this turn's arithmetic, which hides them.
 *
 * Shared memory holds x as vectors along the depth and w as vectors along the columns, with one
 * spare vector in each row against bank conflicts. A thread's rows, and its fours of columns, are
 * interleaved with its neighbours'.
 *
 * The includer defines the type `Vector`, the DEPTH_STEPS in one of its four elements, and
 * the functions that are declared here. Needs real_product.glsl. */

OPTION(TILE, PRODUCT_OPTION_TILE, 0x100102);
OPTION(SHARED_X, PRODUCT_OPTION_SHARED_X, 1);
OPTION(SHARED_W, PRODUCT_OPTION_SHARED_W, 1);

const int OWN_ROWS = TILE & 255, OWN_QUADS = TILE >> 8 & 255, TURN = TILE >> 16;
const int TILE_ROWS = OWN_ROWS * TILE_THREADS_DOWN, TILE_QUADS = OWN_QUADS * TILE_THREADS_ACROSS;
const int TURN_VECTORS = TURN / 4, X_PITCH = TURN_VECTORS + 1, W_PITCH = TILE_QUADS + 1;
const int X_LOADS = (TILE_ROWS * TURN_VECTORS + GROUP_SIZE - 1) / GROUP_SIZE;
const int W_LOADS = TILE_QUADS * TURN / GROUP_SIZE;
const int MOST_ROWS = 8, MOST_QUADS = 2, MOST_LOADS = 4;

/* Both give zeros from the tile's end on. */
Vector fetch_x(Row row, int k);
Vector fetch_w(int k, int quad);

/* Adds element i of a thread's row r of x, times its four columns q of w, to their sums. */
void multiply(int r, int q, Vector x, int i, Vector w);
void end_turn(int depth_done);

/* The bits of those sums, which are at that row and those columns of the product. */
uvec4 sums_of(int r, int q, int row, int quad);

shared Vector shared_x[SHARED_X];
shared Vector shared_w[SHARED_W];

Tile tile;
Ending endings[MOST_ROWS][MOST_QUADS];

/* A small tile has the registers to load these before it begins. */
const bool ENDS_EARLY = OWN_ROWS * OWN_QUADS <= 4;

/* Of a thread's sums in the product. Past the last row or column they repeat that one. */
ivec2 place_of(int r, int q)
{
    ivec2 own = grid_place(TILE_THREADS_ACROSS).yx +
                ivec2(r * TILE_THREADS_DOWN, q * TILE_THREADS_ACROSS);
    return min(own + ivec2(tile.row, tile.quad), ivec2(ROWS, QUADS) - 1);
}

void load_endings()
{
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++)
        [[unroll]] for (int q = 0; q < OWN_QUADS; q++)
            endings[r][q] = load_ending(tile.matrix, place_of(r, q).x, place_of(r, q).y);
}

void multiply_turn(int down, int across)
{
    [[unroll]] for (int v = 0; v < TURN_VECTORS; v++) {
        Vector x[MOST_ROWS];
        [[unroll]] for (int r = 0; r < OWN_ROWS; r++)
            x[r] = shared_x[(down + r * TILE_THREADS_DOWN) * X_PITCH + v];
        [[unroll]] for (int i = 0; i < 4; i++) {
            [[unroll]] for (int q = 0; q < OWN_QUADS; q++) {
                Vector w = shared_w[(4 * v + i) * W_PITCH + across + q * TILE_THREADS_ACROSS];
                [[unroll]] for (int r = 0; r < OWN_ROWS; r++)
                    multiply(r, q, x[r], i, w);
            }
        }
    }
}

void compute_tile()
{
    tile = tile_of(TILE_ROWS, TILE_QUADS);

    /* What a thread loads. Past the last row or column it loads that one again. */
    const int X_GAP = GROUP_SIZE / TURN_VECTORS, W_GAP = GROUP_SIZE / TURN;
    int x_row = local_index(), x_vector = peel(x_row, TURN_VECTORS);
    int w_quad = local_index(), w_step = peel(w_quad, TURN);
    int across = grid_place(TILE_THREADS_ACROSS).x, down = grid_place(TILE_THREADS_ACROSS).y;
    Row rows[MOST_LOADS];
    [[unroll]] for (int i = 0; i < X_LOADS; i++)
        rows[i] = row_of(tile.matrix, min(tile.row + x_row + i * X_GAP, ROWS - 1));
    if (ENDS_EARLY)
        load_endings();

    for (int k = tile.begin; k < tile.end + DEPTH_STEPS * TURN; k += DEPTH_STEPS * TURN) {
        Vector x[MOST_LOADS], w[MOST_LOADS];
        [[unroll]] for (int i = 0; i < X_LOADS; i++)
            x[i] = fetch_x(rows[i], k + DEPTH_STEPS * 4 * x_vector);
        [[unroll]] for (int i = 0; i < W_LOADS; i++)
            w[i] =
                fetch_w(k + DEPTH_STEPS * w_step, min(tile.quad + w_quad + i * W_GAP, QUADS - 1));
        if (k > tile.begin)
            multiply_turn(down, across);
        end_turn(k - tile.begin);
        barrier();
        [[unroll]] for (int i = 0; i < X_LOADS; i++)
            if ((i + 1) * X_GAP <= TILE_ROWS || x_row + i * X_GAP < TILE_ROWS)
                shared_x[(x_row + i * X_GAP) * X_PITCH + x_vector] = x[i];
        [[unroll]] for (int i = 0; i < W_LOADS; i++)
            shared_w[w_step * W_PITCH + w_quad + i * W_GAP] = w[i];
        barrier();
    }

    if (!ENDS_EARLY)
        load_endings();
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++)
        [[unroll]] for (int q = 0; q < OWN_QUADS; q++)
            finish_in_tile(tile, down + r * TILE_THREADS_DOWN, across + q * TILE_THREADS_ACROSS,
                           endings[r][q], sums_of(r, q, place_of(r, q).x, place_of(r, q).y));
}
