#version 450
/* Attention for few queries, with a workgroup for each. A thread scores one key of a tile, and then
 * weighs one column over every other key. */
#include "common.glsl"
#include "real.glsl"

#include "attention.glsl"

#define Partial vec2 /* A maximum, and a sum. */
#include "lanes.glsl"

const int HALVES = GROUP_SIZE / ATTENTION_TILE_WIDTH;

shared float weights[GROUP_SIZE];

vec2 merge(vec2 a, vec2 b)
{
    return vec2(max(a.x, b.x), a.y + b.y);
}

float score_key(Head head, int query, int key)
{
    int q = head.q + query * stride(Q, 2), k = head.k + key * stride(K, 2);
    float product = 0;
    for (int i = 0; i < DEPTH; i++)
        product = fma(load_float(Q, q + i), load_float(K, k + i), product);
    return score_of(head, query, key, product);
}

void main()
{
    int index = group_index(), self = local_index();
    if (index >= group_count)
        return;
    int side = self, column = peel(side, ATTENTION_TILE_WIDTH);
    column += peel(index, ceil_div(WIDTH, ATTENTION_TILE_WIDTH)) * ATTENTION_TILE_WIDTH;
    int query = peel(index, QUERIES), keys = keys_seen(query);
    Head head = head_of(index);
    int values = head.v + min(column, WIDTH - 1);

    float peak = -INFINITY, total = 0, sum = 0;
    for (int first = 0; first < keys; first += GROUP_SIZE) {
        float score = first + self < keys ? score_key(head, query, first + self) : -INFINITY;
        float higher = max(peak, merge_lanes(vec2(score, 0), self, GROUP_SIZE, 1).x);
        float kept = weight_of(peak, higher), weight = weight_of(score, higher);
        peak = higher;
        total = total * kept + weight;
        sum *= kept;
        weights[self] = weight;
        barrier();
        for (int i = side; i < min(keys - first, GROUP_SIZE); i += HALVES)
            sum = fma(weights[i], load_float(V, values + (first + i) * stride(V, 2)), sum);
    }
    total = merge_lanes(vec2(0, total), self, GROUP_SIZE, 1).y;
    sum = merge_lanes(vec2(0, sum), side, HALVES, ATTENTION_TILE_WIDTH).y;
    if (side == 0 && column < WIDTH)
        store_attention(head, query, column, sum, total);
}
