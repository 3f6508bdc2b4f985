#version 450
/* Attention for few queries, with a workgroup for each. A thread scores one key of a tile, and then
 * weighs four columns of some of the tile's values. */
#include "common.glsl"
#include "real.glsl"

#include "attention.glsl"

#define Partial vec4
#include "lanes.glsl"

const int ACROSS = ATTENTION_TILE_WIDTH / 4, DOWN = GROUP_SIZE / ACROSS; /* The grid of threads. */

shared float weights[GROUP_SIZE];

bool merges_peaks;

vec4 merge(vec4 a, vec4 b)
{
    return merges_peaks ? max(a, b) : a + b;
}

float score_key(Head head, int query, int key)
{
    int q = head.q + query * stride(Q, 2), k = head.k + key * stride(K, 2);
    float mask = load_mask(head, query, key);
    vec4 products = vec4(0);
    for (int first = 0; first < DEPTH; first += 4 * LOADS_IN_FLIGHT) {
        [[unroll]] for (int i = 0; i < 4 * LOADS_IN_FLIGHT; i += 4)
            products += load_four(Q, q, first + i, DEPTH) * load_four(K, k, first + i, DEPTH);
    }
    return SCALE * dot(products, vec4(1)) + mask;
}

void main()
{
    int index = group_index(), self = local_index();
    if (index >= group_count)
        return;
    int down = self, column = 4 * peel(down, ACROSS);
    column += peel_tile(index, WIDTH, ATTENTION_TILE_WIDTH);
    int query = peel(index, QUERIES), keys = keys_seen(query);
    Head head = head_of(index);

    float peak = -INFINITY, total = 0;
    vec4 sums = vec4(0);
    merges_peaks = true;
    for (int first = 0; first < keys; first += GROUP_SIZE) {
        float score = score_key(head, query, min(first + self, keys - 1));
        score = first + self < keys ? score : -INFINITY;
        float higher = max(peak, merge_lanes(vec4(score), self, GROUP_SIZE, 1).x);
        float kept = weight_of(peak, higher), weight = weight_of(score, higher);
        peak = higher;
        total = total * kept + weight;
        sums *= kept;
        weights[self] = weight;
        barrier();
        for (int key = down; key < min(keys - first, GROUP_SIZE); key += DOWN * LOADS_IN_FLIGHT) {
            [[unroll]] for (int i = 0; i < DOWN * LOADS_IN_FLIGHT; i += DOWN)
                sums += weights[key + i] * load_values(head, first + key + i, keys, column);
        }
    }

    merges_peaks = false;
    total = merge_lanes(vec4(total), self, GROUP_SIZE, 1).x;
    sums = merge_lanes(sums, down, DOWN, ACROSS);
    if (down < 4 && column + down < WIDTH)
        store_attention(head, query, column + down, sums[down], total);
}
