/* Merges the parts of an attention whose keys were split. For each query and head, each part has a
 * vector of its greatest score, the sum of its weights and the result where nothing has weight, and
 * then its weighted values in whole vectors. Needs real.glsl. */

/* Four columns of that query and head, all from one round of loads. */
vec4 merge_parts(uint operand, int row, int column, int width, int parts)
{
    int pitch = (width + 7) & ~3;
    vec4 facts[ATTENTION_MOST_PARTS], values[ATTENTION_MOST_PARTS], sums = vec4(0);
    float peak = -INFINITY, total = 0;
    [[unroll]] for (int i = 0; i < ATTENTION_MOST_PARTS; i++) {
        int first = (row * parts + min(i, parts - 1)) * pitch;
        facts[i] = load_reals(operand, first);
        values[i] = load_reals(operand, first + 4 + column);
        peak = max(peak, facts[i].x);
    }
    [[unroll]] for (int i = 0; i < ATTENTION_MOST_PARTS; i++) {
        float weight = i < parts ? weight_of(facts[i].x, peak) : 0;
        total += weight * facts[i].y;
        sums += mix(vec4(0), weight * values[i], bvec4(i < parts));
    }
    return magnitude_bits(total) == 0 ? facts[0].zzzz : sums / total;
}
