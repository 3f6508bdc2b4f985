#version 450
/* Attention for a tile of queries, as two products through shared memory: q with the keys, and the
 * weights with v. A thread has four queries, and of those four keys and then four columns. */
#include "common.glsl"
#include "real.glsl"

#include "attention.glsl"

const int ACROSS = 16, DOWN = GROUP_SIZE / ACROSS; /* The grid of threads. */
const int TURN = 32, PITCH = TURN / 4 + 1;         /* Of the depth, and of the keys. */
const int WEIGHT_PITCH = ATTENTION_TILE_KEYS / 2 + 1;

/* Rows of q, or weights with a vector for each key of a thread's queries. */
shared vec4 near[ATTENTION_TILE_QUERIES * PITCH];

/* Rows of k or of v, or a vector from each thread. */
shared vec4 far[ATTENTION_TILE_KEYS * PITCH];

int down, across;

/* Column j holds the products of the thread's queries with its key j. */
mat4 multiply_keys(Head head, int first_query, int first_key, int keys)
{
    const int GAP = GROUP_SIZE / (TURN / 4);
    int row = local_index(), vector = peel(row, TURN / 4);
    mat4 products = mat4(0);
    for (int turn = 0; turn < DEPTH; turn += TURN) {
        vec4 q[ATTENTION_TILE_QUERIES / GAP], k[ATTENTION_TILE_KEYS / GAP];
        [[unroll]] for (int i = 0; i < q.length(); i++) {
            int query = min(first_query + row + i * GAP, QUERIES - 1);
            q[i] = load_four(Q, head.q + query * stride(Q, 2), turn + 4 * vector, DEPTH);
        }
        [[unroll]] for (int i = 0; i < k.length(); i++) {
            int key = min(first_key + row + i * GAP, keys - 1);
            k[i] = load_four(K, head.k + key * stride(K, 2), turn + 4 * vector, DEPTH);
        }
        barrier();
        [[unroll]] for (int i = 0; i < q.length(); i++)
            near[(row + i * GAP) * PITCH + vector] = q[i];
        [[unroll]] for (int i = 0; i < k.length(); i++)
            far[(row + i * GAP) * PITCH + vector] = k[i];
        barrier();
        for (int v = 0; v < TURN / 4; v++) {
            mat4 queries;
            [[unroll]] for (int i = 0; i < 4; i++)
                queries[i] = near[(down + i * DOWN) * PITCH + v];
            [[unroll]] for (int j = 0; j < 4; j++) {
                vec4 key = far[(across + j * ACROSS) * PITCH + v];
                [[unroll]] for (int i = 0; i < 4; i++)
                    products[j] = fma(transpose(queries)[i], vec4(key[i]), products[j]);
            }
        }
    }
    return products;
}

/* The maximum or the sum over the threads that have the same queries. */
vec4 merge_across(vec4 value, bool adds)
{
    barrier();
    far[down * ACROSS + across] = value;
    barrier();
    value = far[down * ACROSS];
    for (int i = 1; i < ACROSS; i++)
        value = adds ? value + far[down * ACROSS + i] : max(value, far[down * ACROSS + i]);
    return value;
}

/* `v` has the thread's columns of every DOWN-th key, and column j of `sums` is its column j. */
void weigh_values(mat4 weights, vec4 v[ATTENTION_TILE_KEYS / DOWN], inout mat4 sums)
{
    [[unroll]] for (int turn = 0; turn < ATTENTION_TILE_KEYS / TURN; turn++) {
        barrier();
        [[unroll]] for (int i = 0; i < TURN / DOWN; i++)
            far[(down + i * DOWN) * ACROSS + across] = v[turn * TURN / DOWN + i];
        [[unroll]] for (int j = 0; j < TURN / ACROSS; j++)
            near[down * WEIGHT_PITCH + across + j * ACROSS] = weights[turn * TURN / ACROSS + j];
        barrier();
        for (int key = 0; key < TURN; key++) {
            vec4 weight = near[down * WEIGHT_PITCH + key], value = far[key * ACROSS + across];
            [[unroll]] for (int j = 0; j < 4; j++)
                sums[j] = fma(weight, vec4(value[j]), sums[j]);
        }
    }
}

void main()
{
    int index = group_index();
    if (index >= group_count)
        return;
    across = grid_place(ACROSS).x;
    down = grid_place(ACROSS).y;
    int column = peel_tile(index, WIDTH, ATTENTION_TILE_WIDTH) + 4 * across;
    int first_query = peel_tile(index, QUERIES, ATTENTION_TILE_QUERIES);
    Head head = head_of(index);
    int keys = keys_seen(min(first_query + ATTENTION_TILE_QUERIES, QUERIES) - 1);
    ivec4 own = first_query + down + DOWN * ivec4(0, 1, 2, 3), queries = min(own, QUERIES - 1);
    ivec4 seen;
    [[unroll]] for (int i = 0; i < 4; i++)
        seen[i] = keys_seen(queries[i]);

    vec4 peaks = vec4(-INFINITY), totals = vec4(0);
    mat4 sums = mat4(0);
    for (int first_key = 0; first_key < keys; first_key += ATTENTION_TILE_KEYS) {
        mat4 scores;
        vec4 v[ATTENTION_TILE_KEYS / DOWN];
        [[unroll]] for (int j = 0; j < 4; j++) {
            int key = min(first_key + across + j * ACROSS, keys - 1);
            [[unroll]] for (int i = 0; i < 4; i++)
                scores[j][i] = load_mask(head, queries[i], key);
        }
        [[unroll]] for (int i = 0; i < v.length(); i++)
            v[i] = load_values(head, first_key + down + i * DOWN, keys, column);
        scores += SCALE * multiply_keys(head, first_query, first_key, keys);

        vec4 higher = peaks, kept;
        [[unroll]] for (int j = 0; j < 4; j++) {
            bvec4 is_seen = lessThan(ivec4(first_key + across + j * ACROSS), seen);
            scores[j] = mix(vec4(-INFINITY), scores[j], is_seen);
            higher = max(higher, scores[j]);
        }
        higher = merge_across(higher, false);
        [[unroll]] for (int i = 0; i < 4; i++) {
            kept[i] = weight_of(peaks[i], higher[i]);
            [[unroll]] for (int j = 0; j < 4; j++)
                scores[j][i] = weight_of(scores[j][i], higher[i]);
        }
        peaks = higher;
        totals = totals * kept + scores[0] + scores[1] + scores[2] + scores[3];
        [[unroll]] for (int j = 0; j < 4; j++)
            sums[j] *= kept;
        weigh_values(scores, v, sums);
    }

    totals = merge_across(totals, true);
    [[unroll]] for (int i = 0; i < 4; i++)
        if (own[i] < QUERIES && column < WIDTH)
            store_four(head, own[i], column, transpose(sums)[i], totals[i]);
}
