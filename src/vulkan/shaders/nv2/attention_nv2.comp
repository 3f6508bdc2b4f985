#version 450
/* Attention for a tile of queries, with a workgroup's matrices. A query's peak and total are
 * repeated along its row of a matrix. k, v and q are halves, and have a slot each in that order. */
#include "matrices.glsl"
#include "real.glsl"

#include "attention.glsl"
#include "tensors.glsl"

OPTION(FEATURES, MATRIX_OPTION_FEATURES, 64); /* Of q and k, and rounded up as the width is. */

#define Scores Sums(TILE_ROWS, TURN)
#define Results Sums(TILE_ROWS, TILE_COLUMNS)

Head head;
int first_query, first_key;

float greater(const float a, const float b)
{
    return max(a, b);
}

/* Stretches a value that a whole row has to a row of another length. */
float either(const float a, const float b)
{
    return a;
}

float plus(const float a, const float b)
{
    return a + b;
}

float score_at(const uint row, const uint column, const float product)
{
    int query = min(first_query + int(row), QUERIES - 1), key = first_key + int(column);
    float mask = load_mask(head, query, min(key, args[ATTENTION_ARG_KEYS] - 1));
    return key < keys_seen(query) ? SCALE * product + mask : -INFINITY;
}

float greater_at(const uint row, const uint column, const float a, const float b)
{
    return max(a, b);
}

float weight_at(const uint row, const uint column, const float score, const float peak)
{
    return weight_of(score, peak);
}

float result_at(const uint row, const uint column, const float sum, const float total)
{
    return weighted_mean(first_query + int(row), vec4(sum), total).x;
}

/* Loads that need not look for edges are faster, and the mode is part of a layout's type. */
#define LOAD_KEYS(mode, depth, width) \
    coopMatLoadTensorNV(k, halves1, aligned(starts[K & 15] + head.k), \
                        sliceTensorLayoutNV(PLANE(mode, keys, depth, stride(K, 2)), first_key, \
                                            TURN, 0, FEATURES), \
                        createTensorViewNV(2, false, 1, 0)); \
    coopMatLoadTensorNV(v, halves2, aligned(starts[V & 15] + head.v), \
                        sliceTensorLayoutNV(PLANE(mode, keys, width, stride(V, 2)), first_key, \
                                            TURN, 0, TILE_COLUMNS));

void main()
{
    int index = group_index();
    if (index >= group_count)
        return;
    first_query = peel_tile(index, QUERIES, TILE_ROWS);
    head = head_of(index);
    int keys = keys_seen(min(first_query + TILE_ROWS, QUERIES) - 1);

    Left(TILE_ROWS, FEATURES) q;
    Plane slice = PLANE(CLAMPED, QUERIES, DEPTH, stride(Q, 2));
    slice = sliceTensorLayoutNV(slice, first_query, TILE_ROWS, 0, FEATURES);
    coopMatLoadTensorNV(q, halves3, aligned(starts[Q & 15] + head.q), slice);

    Scores peaks = Scores(-INFINITY), totals = Scores(0);
    Results sums = Results(0), spread;
    [[dont_unroll]] for (first_key = 0; first_key < keys; first_key += TURN) {
        Right(FEATURES, TURN) k;
        Right(TURN, TILE_COLUMNS) v;
        if (first_key + TURN <= keys && DEPTH == FEATURES && WIDTH == TILE_COLUMNS) {
            LOAD_KEYS(gl_CooperativeMatrixClampModeUndefinedNV, FEATURES, TILE_COLUMNS)
        } else {
            LOAD_KEYS(CLAMPED, DEPTH, WIDTH)
        }

        Scores scores = coopMatMulAdd(q, k, Scores(0)), higher, kept;
        coopMatPerElementNV(scores, scores, score_at);
        coopMatReduceNV(higher, scores, gl_CooperativeMatrixReduceRowNV, greater);
        coopMatPerElementNV(higher, higher, greater_at, peaks);
        coopMatPerElementNV(kept, peaks, weight_at, higher);
        coopMatPerElementNV(scores, scores, weight_at, higher);
        peaks = higher;
        totals = totals * kept + scores;
        coopMatReduceNV(spread, kept, gl_CooperativeMatrixReduceRowNV, either);
        sums = coopMatMulAdd(Left(TILE_ROWS, TURN)(scores), v, sums * spread);
    }

    coopMatReduceNV(spread, totals, gl_CooperativeMatrixReduceRowNV, plus);
    coopMatPerElementNV(sums, sums, result_at, spread);
    slice = PLANE(CLAMPED, QUERIES, WIDTH, args[ATTENTION_ARG_HEADS] * WIDTH);
    slice = sliceTensorLayoutNV(slice, first_query, TILE_ROWS, 0, TILE_COLUMNS);
    if (IN_HALVES(RESULT))
        coopMatStoreTensorNV(Halves(TILE_ROWS, TILE_COLUMNS)(sums), halves0, aligned(head.result),
                             slice);
    else
        coopMatStoreTensorNV(sums, floats0, aligned(head.result), slice);
}
