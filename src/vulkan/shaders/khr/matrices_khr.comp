#version 450
/* A product in tiles, on the matrix units.
 *
 * A tile's subgroups form a grid over its rows, its columns and the depth of a turn. Threads keep
 * several turns of loads in flight, since a small product's time is mostly their latency. At the
 * end the sums go through shared memory, where those of the subgroups along the depth are added up
 * and each thread gets four columns of a row to finish. */
#include "matrices.glsl"
#include "real_product.glsl"

#include "fragments.glsl"

OPTION(DOWN, FRAGMENT_OPTION_DOWN, 1);
OPTION(ACROSS, FRAGMENT_OPTION_ACROSS, 1);
OPTION(DEEP, FRAGMENT_OPTION_DEEP, 1);
OPTION(AHEAD, MATRIX_OPTION_AHEAD, 1);
OPTION(EDGES, MATRIX_OPTION_EDGES, 1);
OPTION(BUFFERS, FRAGMENT_OPTION_BUFFERS, 1);
OPTION(ROUNDS, FRAGMENT_OPTION_ROUNDS, 1); /* That the sums take to get through shared memory. */
OPTION(X_IN_OCTETS, FRAGMENT_OPTION_X_OCTETS, 0);
OPTION(W_IN_OCTETS, FRAGMENT_OPTION_W_OCTETS, 0);

const int OWN_ROWS = TILE_ROWS / DOWN / FRAGMENT_ROWS;
const int OWN_COLUMNS = TILE_COLUMNS / ACROSS / FRAGMENT_COLUMNS;

const int X_OCTETS = TURN / 8, X_PITCH = X_OCTETS + 1, X_GAP = THREADS / X_OCTETS;
const int W_OCTETS = TILE_COLUMNS / 8, W_PITCH = W_OCTETS + 1;
const int X_LOADS = (TILE_ROWS + X_GAP - 1) / X_GAP;
const int W_LOADS = (TURN * W_OCTETS + THREADS - 1) / THREADS;
const int W_START = TILE_ROWS * X_PITCH, BUFFER_VECTORS = W_START + TURN * W_PITCH;

const int ROUND_ROWS = TILE_ROWS / ROUNDS, TILE_QUADS = TILE_COLUMNS / 4;
const int SUM_PITCH = TILE_QUADS + 2;
const int ENDINGS = (ROUND_ROWS * TILE_QUADS + THREADS - 1) / THREADS; /* A thread's, in a round. */
const int BATCHES = (ENDINGS + 3) / 4, BATCH = (ENDINGS + BATCHES - 1) / BATCHES;

const int MOST_LOADS = 8, MOST_AHEAD = 4, MOST_FRAGMENTS = 8;

Tile tile;
int down, across, deep; /* The subgroup's place. */
Row rows[MOST_LOADS];
Octet x[MOST_AHEAD][MOST_LOADS], w[MOST_AHEAD][MOST_LOADS];
Sums sums[MOST_FRAGMENTS][MOST_FRAGMENTS];
Ending endings[4];

/* ---- From memory to shared memory ---- */

/* The row and the octet of a thread's load. */
ivec2 x_place(int load)
{
    int row = local_index(), octet = peel(row, X_OCTETS);
    return ivec2(row + load * X_GAP, octet);
}

/* Neighbours go along a row of octets, or else down a panel. */
ivec2 w_place(int load)
{
    int slow = local_index() + load * THREADS;
    int fast = peel(slow, W_IN_OCTETS != 0 ? W_OCTETS : TURN);
    return W_IN_OCTETS != 0 ? ivec2(slow, fast) : ivec2(fast, slow);
}

bool has_x(int load)
{
    return (load + 1) * X_GAP <= TILE_ROWS || x_place(load).x < TILE_ROWS;
}

bool has_w(int load)
{
    return (load + 1) * THREADS <= TURN * W_OCTETS ||
           local_index() + load * THREADS < TURN * W_OCTETS;
}

Octet fetch_x(Row row, int k, int end)
{
    if (X_IN_OCTETS == 0) {
        vec4 quads[2];
        [[unroll]] for (int i = 0; i < 2; i++)
            quads[i] = load_x(row, k + 4 * i, end);
        return octet_of(quads[0], quads[1]);
    }
    int position = x_position(row, k);
    return load_octet(X, position, k < end && (AXES == 0 || position >= 0));
}

/* Past the last column it loads the last ones again, and so do octets past the last row: they are
 * constants that fit a half, and x is 0 there. */
Octet fetch_w(int k, int quad, int end)
{
    if (W_IN_OCTETS != 0) {
        int position = w_position(tile.matrix, min(k, tile.end - 1), min(quad, QUADS - 2));
        return load_octet(W, position, true);
    }
    vec4 quads[2];
    [[unroll]] for (int i = 0; i < 2; i++)
        quads[i] = k < end ? load_w(tile.matrix, k, min(quad + i, QUADS - 1)) : vec4(0);
    return octet_of(quads[0], quads[1]);
}

void fetch(int slot, int k)
{
    [[unroll]] for (int i = 0; i < W_LOADS; i++)
        w[slot][i] = fetch_w(k + w_place(i).x, tile.quad + 2 * w_place(i).y,
                                        has_w(i) ? tile.end : 0);
    [[unroll]] for (int i = 0; i < X_LOADS; i++)
        x[slot][i] = fetch_x(rows[i], k + 8 * x_place(i).y, has_x(i) ? tile.end : 0);
}

void deposit(int slot, int start)
{
    const bool X_HAS_HALVES = X_IN_OCTETS != 0 && IN_HALVES(X);
    [[unroll]] for (int i = 0; i < X_LOADS; i++)
        if (has_x(i))
            staged[start + x_place(i).x * X_PITCH + x_place(i).y] =
                halves_of(x[slot][i], X_HAS_HALVES);
    [[unroll]] for (int i = 0; i < W_LOADS; i++)
        if (has_w(i))
            staged[start + W_START + w_place(i).x * W_PITCH + w_place(i).y] =
                halves_of(w[slot][i], W_IN_OCTETS != 0);

    /* Choosing zeros before the store would let a compiler wait for the load a turn too early. */
    [[unroll]] for (int i = 0; i < X_LOADS; i++)
        if (EDGES != 0 && has_x(i) && !x[slot][i].is_there)
            staged[start + x_place(i).x * X_PITCH + x_place(i).y] = uvec4(0);
}

/* ---- Multiplying. A subgroup's fragments are interleaved with its neighbours'. ---- */

void multiply(int start)
{
    [[unroll]] for (int step = 0; step < TURN / DEEP; step += FRAGMENT_DEPTH) {
        int k = deep * (TURN / DEEP) + step;
        Right right[MOST_FRAGMENTS];
        [[unroll]] for (int c = 0; c < OWN_COLUMNS; c++) {
            int octet = (across + c * ACROSS) * (FRAGMENT_COLUMNS / 8);
            coopMatLoad(right[c], staged, start + W_START + k * W_PITCH + octet, W_PITCH, BY_ROWS);
        }
        [[unroll]] for (int r = 0; r < OWN_ROWS; r++) {
            Left left;
            int row = (down + r * DOWN) * FRAGMENT_ROWS;
            coopMatLoad(left, staged, start + row * X_PITCH + (k >> 3), X_PITCH, BY_ROWS);
            [[unroll]] for (int c = 0; c < OWN_COLUMNS; c++)
                sums[r][c] = coopMatMulAdd(left, right[c], sums[r][c]);
        }
    }
}

/* ---- Finishing ---- */

/* The row within a round, and the four columns, that a thread finishes. */
ivec2 sum_place(int ending)
{
    int row = local_index() + ending * THREADS, quad = peel(row, TILE_QUADS);
    return ivec2(row, quad);
}

void load_endings(int round, int first)
{
    [[unroll]] for (int i = 0; i < BATCH; i++) {
        ivec2 at = sum_place(first + i) + ivec2(tile.row + round * ROUND_ROWS, tile.quad);
        endings[i] = load_ending(tile.matrix, min(at.x, ROWS - 1), min(at.y, QUADS - 1));
    }
}

/* The round never indexes the sums, which would move them from registers to memory. */
void stage_sums(int round)
{
    const int SHARE = OWN_ROWS / ROUNDS;
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++) {
        [[unroll]] for (int c = 0; c < OWN_COLUMNS; c++) {
            int row = deep * ROUND_ROWS + (down + r % SHARE * DOWN) * FRAGMENT_ROWS;
            int quad = (across + c * ACROSS) * (FRAGMENT_COLUMNS / 4);
            if (r / SHARE == round)
                coopMatStore(sums[r][c], staged, row * SUM_PITCH + quad, SUM_PITCH, BY_ROWS);
        }
    }
}

void finish_batch(int round, int first)
{
    [[unroll]] for (int i = 0; i < BATCH; i++) {
        ivec2 at = sum_place(first + i);
        if (BATCHES * BATCH * THREADS != ROUND_ROWS * TILE_QUADS && at.x >= ROUND_ROWS)
            continue;
        vec4 sum = uintBitsToFloat(staged[at.x * SUM_PITCH + at.y]);
        [[unroll]] for (int part = 1; part < DEEP; part++)
            sum += uintBitsToFloat(staged[(part * ROUND_ROWS + at.x) * SUM_PITCH + at.y]);
        finish_in_tile(tile, at.x + round * ROUND_ROWS, at.y, endings[i], floatBitsToUint(sum));
    }
}

void main()
{
    if (group_index() >= group_count)
        return;
    tile = tile_of(TILE_ROWS, TILE_QUADS);
    deep = int(gl_SubgroupID);
    across = peel(deep, ACROSS);
    down = peel(deep, DOWN);
    [[unroll]] for (int i = 0; i < X_LOADS; i++)
        rows[i] = row_of(tile.matrix, min(tile.row + x_place(i).x, ROWS - 1));
    [[unroll]] for (int slot = 0; slot < AHEAD; slot++)
        fetch(slot, tile.begin + slot * TURN);
    [[unroll]] for (int r = 0; r < OWN_ROWS; r++)
        [[unroll]] for (int c = 0; c < OWN_COLUMNS; c++)
            sums[r][c] = Sums(0);
    const bool ENDS_EARLY = ROUNDS * BATCHES == 1;
    if (ENDS_EARLY)
        load_endings(0, 0);

    int start = 0;
    [[dont_unroll]] for (int first = tile.begin; first < tile.end; first += AHEAD * TURN) {
        [[unroll]] for (int slot = 0; slot < AHEAD; slot++) {
            int k = first + slot * TURN;
            deposit(slot, start);
            fetch(slot, k + AHEAD * TURN);
            barrier();
            multiply(start);
            if (BUFFERS == 1)
                barrier();
            else
                start = BUFFER_VECTORS - start;
        }
    }

    [[dont_unroll]] for (int i = 0; i < ROUNDS * BATCHES; i++) {
        int round = i, first = peel(round, BATCHES) * BATCH;
        if (!ENDS_EARLY)
            load_endings(round, first);
        if (first == 0) {
            barrier();
            stage_sums(round);
            barrier();
        }
        finish_batch(round, first);
    }
}
