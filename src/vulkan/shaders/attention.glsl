/* What the attention shaders share. All go through the keys a tile at a time, and keep only
 * the greatest score so far, the sum of the weights and the weighted values. A workgroup has up to
 * ATTENTION_TILE_WIDTH columns of the result. Needs real.glsl. */

OPERAND(V, ATTENTION_V);
OPERAND(Q, ATTENTION_Q);
OPERAND(MASK, ATTENTION_MASK);
OPERAND(POSITION, ATTENTION_POSITION);
OPTION(SAFE, ATTENTION_OPTION_SAFE, 0);
OPTION(WIDE, ATTENTION_OPTION_WIDE, 0); /* The rows of q, k and v are whole, aligned vectors. */

#define K X
#define QUERIES ARG(ATTENTION_ARG_QUERIES)
#define DEPTH ARG(ATTENTION_ARG_DEPTH)
#define WIDTH ARG(ATTENTION_ARG_WIDTH)
#define SCALE intBitsToFloat(ARG(ATTENTION_ARG_SCALE))

/* Where a head's operands start. */
struct Head {
    int q, k, v, mask, result;
};

Head head_of(int batch)
{
    int heads = ARG(ATTENTION_ARG_HEADS), head = peel(batch, heads);
    int shared_head = head / ARG(ATTENTION_ARG_SHARING);
    return Head(batch * stride(Q, 0) + head * stride(Q, 1),
                batch * stride(K, 0) + shared_head * stride(K, 1),
                batch * stride(V, 0) + shared_head * stride(V, 1),
                batch * table(0, ATTENTION_MASK) + head * table(1, ATTENTION_MASK),
                (batch * QUERIES * heads + head) * WIDTH);
}

int keys_seen(int query)
{
    int keys = ARG(ATTENTION_ARG_KEYS);
    if (POSITION == 0)
        return keys;
    number given = load(POSITION, 0);
    if (given != from_int(int(given.x)))
        return int(given.y) < 0 ? 0 : keys;
    return clamp(min(int(given.x), keys) + query + 1, 0, keys);
}

/* Four elements of a row, which is not empty, with zeros from `length` on. */
vec4 load_four(uint operand, int row, int first, int length)
{
    vec4 values;
    if (WIDE != 0) {
        values = load_reals(operand, row + min(first, length - 4));
    } else {
        [[unroll]] for (int i = 0; i < 4; i++)
            values[i] = load_float(operand, row + min(first + i, length - 1));
    }
    return mix(vec4(0), values, lessThan(first + ivec4(0, 1, 2, 3) * (1 - WIDE), ivec4(length)));
}

/* Of the keys from `keys` on, which may hold anything, it gives zeros. */
vec4 load_values(Head head, int key, int keys, int column)
{
    vec4 values = load_four(V, head.v + min(key, keys - 1) * stride(V, 2), column, WIDTH);
    return mix(vec4(0), values, bvec4(key < keys));
}

float load_mask(Head head, int query, int key)
{
    return MASK != 0 ? load_float(MASK, head.mask + query * stride(MASK, 2) + key * stride(MASK, 3))
                     : 0;
}

/* The result where no key has any weight. */
float blank_of(int query)
{
    return SAFE != 0 || keys_seen(query) == 0 ? 0 : NAN;
}

void store_attention(Head head, int query, int column, float sum, float total)
{
    store_float(head.result + query * ARG(ATTENTION_ARG_HEADS) * WIDTH + column,
                magnitude_bits(total) == 0 ? blank_of(query) : sum / total);
}

vec4 weighted_mean(int query, vec4 sums, float total)
{
    return magnitude_bits(total) == 0 ? vec4(blank_of(query)) : sums / total;
}

/* Four columns, of which the first is there. A result in halves has wide rows. */
void store_four(Head head, int query, int column, vec4 sums, float total)
{
    int position = head.result + query * ARG(ATTENTION_ARG_HEADS) * WIDTH + column;
    vec4 means = weighted_mean(query, sums, total);
    if (WIDE != 0)
        store_floats(position, means);
    [[unroll]] for (int i = 0; i < 4; i++)
        if (WIDE == 0 && column + i < WIDTH)
            store_float(position + i, means[i]);
}
