/* Attention for few queries. A workgroup has one query and one part of the keys that it sees.
 *
 * A team of threads lies along the features, so that it reads whole rows. It takes several keys at
 * a time with their values, all in one round of loads, and keeps a softmax of its own until the
 * end. With several parts the result is what attention_parts.glsl describes. */
#include "common.glsl"
#include "real.glsl"

#include "attention.glsl"

#define Partial vec4
#include "lanes.glsl"

OPTION(QUARTETS, ATTENTION_OPTION_QUARTETS, 1); /* Of keys, in a team's turn. */
OPTION(IS_SPLIT, ATTENTION_OPTION_SPLIT, 0);

const int ACROSS = ATTENTION_TILE_WIDTH / 4, DOWN = GROUP_SIZE / ACROSS; /* The grid of threads. */

bool merges_peaks = false;

vec4 merge(vec4 a, vec4 b)
{
    return merges_peaks ? max(a, b) : a + b;
}

Head head;
int query, across, column, end;
float peak, total;
vec4 sums;

vec4 scores[ATTENTION_MOST_QUARTETS];

/* A team's keys lie DOWN apart, so that all the teams have some of a short part. */
void score_keys(int first, int feature)
{
    vec4 q = load_four(Q, head.q + query * stride(Q, 2), feature, DEPTH);
    [[unroll]] for (int i = 0; i < 4 * QUARTETS; i++) {
        int k = head.k + min(first + i * DOWN, end - 1) * stride(K, 2);
        scores[i / 4][i & 3] += dot(q, load_four(K, k, feature, DEPTH));
    }
}

void weigh_keys(int first)
{
    vec4 values[4 * ATTENTION_MOST_QUARTETS], masks[ATTENTION_MOST_QUARTETS];
    [[unroll]] for (int i = 0; i < 4 * QUARTETS; i++) {
        values[i] = load_values(head, first + i * DOWN, end, column);
        masks[i / 4][i & 3] = load_mask(head, query, min(first + i * DOWN, end - 1));
        scores[i / 4][i & 3] = 0;
    }
    for (int feature = 4 * across; feature < DEPTH; feature += 4 * ACROSS)
        score_keys(first, feature);

    float higher = peak;
    [[unroll]] for (int i = 0; i < QUARTETS; i++) {
        ivec4 keys = first + (4 * i + ivec4(0, 1, 2, 3)) * DOWN;
        vec4 own = SCALE * merge_lanes(scores[i], across, ACROSS, 1) + masks[i];
        own = scores[i] = mix(vec4(-INFINITY), own, lessThan(keys, ivec4(end)));
        higher = max(higher, max(max(own.x, own.y), max(own.z, own.w)));
    }
    float kept = weight_of(peak, higher);
    peak = higher;
    total *= kept;
    sums *= kept;
    [[unroll]] for (int i = 0; i < 4 * QUARTETS; i++) {
        float weight = weight_of(scores[i / 4][i & 3], peak);
        total += weight;
        sums += weight * values[i];
    }
}

void merge_teams(int down)
{
    merges_peaks = true;
    float highest = merge_lanes(vec4(peak), down, DOWN, ACROSS).x, kept = weight_of(peak, highest);
    merges_peaks = false;
    peak = highest;
    total = merge_lanes(vec4(total * kept), down, DOWN, ACROSS).x;
    sums = merge_lanes(sums * kept, down, DOWN, ACROSS);
}

void store_part(int part)
{
    int vectors = (WIDTH + 3) / 4 + 1;
    int row = head.result / WIDTH + query * args[ATTENTION_ARG_HEADS];
    int first = (row * args[ATTENTION_ARG_PARTS] + part) * vectors;
    vectors0[first + 1 + column / 4] = floatBitsToUint(sums);
    if (column == 0)
        vectors0[first] = floatBitsToUint(vec4(peak, total, blank_of(query), 0));
}

void main()
{
    int index = group_index(), down = local_index();
    if (index >= group_count)
        return;
    across = peel(down, ACROSS);
    column = 4 * across + peel_tile(index, WIDTH, ATTENTION_TILE_WIDTH);
    int parts = args[ATTENTION_ARG_PARTS], part = peel(index, parts);
    query = peel(index, QUERIES);
    head = head_of(index);
    int keys = keys_seen(query), length = (keys + parts - 1) / parts;
    end = min((part + 1) * length, keys);

    peak = -INFINITY;
    total = 0;
    sums = vec4(0);
    for (int first = part * length; first < end; first += 4 * QUARTETS * DOWN)
        weigh_keys(first + down);
    merge_teams(down);
    if (IS_SPLIT != 0 && down == 0 && column < WIDTH)
        store_part(part);
    if (IS_SPLIT == 0 && down < 4 && column + down < WIDTH)
        store_attention(head, query, column + down, sums[down], total);
}
