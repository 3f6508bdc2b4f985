#version 450
/* Attention for a tile of queries, on the matrix units.
 *
 * Which thread has which element of a fragment is the driver's secret, so the scores and the
 * weighted values pass through shared memory. There a team of neighbouring lanes has each query,
 * and keeps its peak, its total and its sums. The next keys and values are loaded meanwhile. */
#extension GL_KHR_shader_subgroup_shuffle : require
#include "matrices.glsl"
#include "real.glsl"

#include "attention.glsl"
#include "fragments.glsl"

OPTION(FEATURES, MATRIX_OPTION_FEATURES, 64); /* Of q and k, and rounded up as the width is. */
OPTION(SUBGROUP_COUNT, FRAGMENT_OPTION_ACROSS, 1);

const int LANES = THREADS / TILE_ROWS, OWN_SCORES = TURN / 4 / LANES;
const int OWN_QUADS = (TILE_COLUMNS / 4 + LANES - 1) / LANES;
const int WIDER = FEATURES > TILE_COLUMNS ? FEATURES : TILE_COLUMNS;
const int OCTETS = WIDER / 8, PITCH = OCTETS + 1, LOADS = (TURN * OCTETS + THREADS - 1) / THREADS;
const int WEIGHT_PITCH = TURN / 8 + 1;
const int SUM_PITCH = (TURN > TILE_COLUMNS ? TURN : TILE_COLUMNS) / 4 + 1;

/* Shared memory has q, then the keys or their values, the weights, and either product. */
const int KEYS_START = TILE_ROWS * PITCH, WEIGHTS_START = KEYS_START + TURN * PITCH;
const int SUMS_START = WEIGHTS_START + TILE_ROWS * WEIGHT_PITCH;

/* Loads `count` rows from `first` on, with zeros from row `end` and from column `length` on. */
void fetch(out Octet octets[LOADS], uint operand, int start, int first, int count, int end,
           int length)
{
    [[unroll]] for (int i = 0; i < LOADS; i++) {
        int row = local_index() + i * THREADS, column = 8 * peel(row, OCTETS);
        octets[i] = load_octet(operand, start + (first + row) * stride(operand, 2) + column,
                               row < count && first + row < end && column < length);
    }
}

void deposit(Octet octets[LOADS], uint operand, int start, int count)
{
    [[unroll]] for (int i = 0; i < LOADS; i++) {
        int row = local_index() + i * THREADS, octet = peel(row, OCTETS);
        if (row < count)
            staged[start + row * PITCH + octet] =
                mix(uvec4(0), halves_of(octets[i], IN_HALVES(operand)), bvec4(octets[i].is_there));
    }
}

/* Multiplies the tile's rows at `start` by the keys or by their values. */
void multiply(int start, int pitch, int depth, int columns, bool by_keys)
{
    int count = TILE_ROWS / FRAGMENT_ROWS * (columns / FRAGMENT_COLUMNS);
    [[unroll]] for (int first = 0; first < count; first += SUBGROUP_COUNT) {
        int index = first + int(gl_SubgroupID);
        if (first + SUBGROUP_COUNT > count && index >= count)
            continue;
        int column = peel(index, columns / FRAGMENT_COLUMNS) * FRAGMENT_COLUMNS;
        int row = index * FRAGMENT_ROWS;
        Sums sums = Sums(0);
        [[unroll]] for (int k = 0; k < depth; k += FRAGMENT_DEPTH) {
            Left left;
            Right right;
            coopMatLoad(left, staged, start + row * pitch + k / 8, pitch, BY_ROWS);
            if (by_keys)
                coopMatLoad(right, staged, KEYS_START + column * PITCH + k / 8, PITCH, BY_COLUMNS);
            else
                coopMatLoad(right, staged, KEYS_START + k * PITCH + (column >> 3), PITCH, BY_ROWS);
            sums = coopMatMulAdd(left, right, sums);
        }
        int at = SUMS_START + row * SUM_PITCH + (column >> 2);
        coopMatStore(sums, staged, at, SUM_PITCH, BY_ROWS);
    }
}

vec4 staged_sums(int row, int quad)
{
    return uintBitsToFloat(staged[SUMS_START + row * SUM_PITCH + quad]);
}

float merge_team(float value, bool adds)
{
    [[unroll]] for (int span = 1; span < LANES; span *= 2) {
        float other = subgroupShuffleXor(value, span);
        value = adds ? value + other : max(value, other);
    }
    return value;
}

/* A lane's fours of keys come in pairs, which make an octet of weights. */
int score_quad(int lane, int i)
{
    return 2 * (lane + i / 2 * LANES) + i % 2;
}

void main()
{
    int index = group_index();
    if (index >= group_count)
        return;
    int first_query = peel_tile(index, QUERIES, TILE_ROWS);
    int row = int(gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID);
    int lane = peel(row, LANES), query = min(first_query + row, QUERIES - 1);
    int keys = keys_seen(min(first_query + TILE_ROWS, QUERIES) - 1), seen = keys_seen(query);
    Head head = head_of(index);

    Octet q[LOADS], k[LOADS], v[LOADS];
    fetch(q, Q, head.q, first_query, TILE_ROWS, QUERIES, DEPTH);
    fetch(k, K, head.k, 0, TURN, keys, DEPTH);
    fetch(v, V, head.v, 0, TURN, keys, WIDTH);
    deposit(q, Q, 0, TILE_ROWS);

    float peak = -INFINITY, total = 0;
    vec4 sums[OWN_QUADS], scores[OWN_SCORES];
    [[unroll]] for (int i = 0; i < OWN_QUADS; i++)
        sums[i] = vec4(0);
    for (int first = 0; first < keys; first += TURN) {
        [[unroll]] for (int i = 0; i < OWN_SCORES; i++)
            [[unroll]] for (int j = 0; j < 4; j++)
                scores[i][j] =
                    load_mask(head, query, min(first + 4 * score_quad(lane, i) + j, keys - 1));
        deposit(k, K, KEYS_START, TURN);
        fetch(k, K, head.k, first + TURN, TURN, keys, DEPTH);
        barrier();
        multiply(0, PITCH, FEATURES, TURN, true);
        barrier();
        deposit(v, V, KEYS_START, TURN);
        fetch(v, V, head.v, first + TURN, TURN, keys, WIDTH);

        vec4 peaks = vec4(peak);
        [[unroll]] for (int i = 0; i < OWN_SCORES; i++) {
            int quad = score_quad(lane, i);
            bvec4 is_seen = lessThan(first + 4 * quad + ivec4(0, 1, 2, 3), ivec4(seen));
            scores[i] = mix(vec4(-INFINITY), scores[i] + SCALE * staged_sums(row, quad), is_seen);
            peaks = max(peaks, scores[i]);
        }
        float higher = merge_team(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)), false);
        float kept = weight_of(peak, higher);
        peak = higher;
        total *= kept;
        [[unroll]] for (int i = 0; i < OWN_SCORES; i++) {
            [[unroll]] for (int j = 0; j < 4; j++)
                scores[i][j] = weight_of(scores[i][j], peak);
            total += dot(scores[i], vec4(1));
        }
        [[unroll]] for (int i = 0; i < OWN_SCORES; i += 2)
            staged[WEIGHTS_START + row * WEIGHT_PITCH + score_quad(lane, i) / 2] =
                halves_of(octet_of(scores[i], scores[i + 1]), false);
        barrier();
        multiply(WEIGHTS_START, WEIGHT_PITCH, TURN, TILE_COLUMNS, false);
        barrier();
        [[unroll]] for (int i = 0; i < OWN_QUADS; i++)
            sums[i] =
                sums[i] * kept + staged_sums(row, min(lane + i * LANES, TILE_COLUMNS / 4 - 1));
    }

    total = merge_team(total, true);
    [[unroll]] for (int i = 0; i < OWN_QUADS; i++)
        if (first_query + row < QUERIES && 4 * (lane + i * LANES) < WIDTH)
            store_four(head, query, 4 * (lane + i * LANES), sums[i], total);
}
