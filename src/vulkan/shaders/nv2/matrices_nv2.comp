#version 450
/* A matmul of halves, or a pointwise conv, with a workgroup's matrices. x has the first slot and w
 * the last, and the rows of both are whole octets. */
#include "matrices.glsl"
#include "real_product.glsl"
#include "tensors.glsl"

OPTION(AHEAD, MATRIX_OPTION_AHEAD, 1); /* The driver overlaps the turns that are unrolled. */
OPTION(EDGES, MATRIX_OPTION_EDGES, 1);

#define Results Sums(TILE_ROWS, TILE_COLUMNS)

Tile tile;

/* Elements past the edges repeat the last ones. */
float bias_at(const uint row, const uint column, const float unset)
{
    return load_float(BIAS, min(4 * tile.quad + int(column), COLUMNS - 1));
}

float finish_at(const uint row, const uint column, const float sum)
{
    return run_epilogue_at(min(tile.row + int(row), ROWS - 1),
                           min(4 * tile.quad + int(column), COLUMNS - 1), COLUMNS, sum);
}

void main()
{
    if (group_index() >= group_count)
        return;
    tile = tile_of(TILE_ROWS, TILE_COLUMNS / 4);
    if (EDGES == 0)
        tile.row = min(tile.row, ROWS - TILE_ROWS);
    uint column = aligned(4 * tile.quad);
    tensorLayoutNV<2, EDGES> x = PLANE(EDGES, ROWS, tile.end, DEPTH);
    tensorLayoutNV<2, EDGES> w = PLANE(EDGES, tile.end, COLUMNS, COLUMNS);
    Results sums = Results(0);
    if (BIAS != 0)
        coopMatPerElementNV(sums, sums, bias_at);

    [[dont_unroll]] for (int first = tile.begin; first < tile.end; first += AHEAD * TURN) {
        [[unroll]] for (int i = 0; i < AHEAD; i++) {
            uint k = aligned(first) + i * TURN;
            Left(TILE_ROWS, TURN) left;
            Right(TURN, TILE_COLUMNS) right;
            coopMatLoadTensorNV(left, halves1, aligned(starts[OPERAND_X]),
                                sliceTensorLayoutNV(x, tile.row, TILE_ROWS, k, TURN));
            coopMatLoadTensorNV(right, halves3, aligned(starts[W & 15]),
                                sliceTensorLayoutNV(w, k, TURN, column, TILE_COLUMNS));
            sums = coopMatMulAdd(left, right, sums);
        }
    }

    if (STEP_COUNT != 0)
        coopMatPerElementNV(sums, sums, finish_at);
    Plane result = PLANE(CLAMPED, ROWS, COLUMNS, COLUMNS);
    STORE_TILE(sums, tile.layer * ROWS * COLUMNS,
               sliceTensorLayoutNV(result, tile.row, TILE_ROWS, column, TILE_COLUMNS));
}
