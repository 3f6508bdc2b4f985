/* The first half of squeeze-and-excite. The mean and the first product are both linear, so each
 * workgroup gives its share of every hidden unit's sum: the result is [images, shares, hidden]. */
#include "gate.glsl"

void main()
{
    if (group_index() >= group_count)
        return;
    find_place();
    mat4 weights[GATE_MOST_TURNS];
    vec4 biases[GATE_MOST_TURNS];
    [[unroll]] for (int turn = 0; turn < TURNS; turn++) {
        weights[turn] = load_block(nearest_hidden(turn), channel, CHANNELS);
        biases[turn] = BIAS != 0 ? load_reals(BIAS, nearest_hidden(turn)) : vec4(0);
    }

    vec4 sums = vec4(0);
    for (int first = first_pixel + down; first < end_pixel; first += LOADS_IN_FLIGHT * GATE_DOWN) {
        [[unroll]] for (int i = 0; i < LOADS_IN_FLIGHT * GATE_DOWN; i += GATE_DOWN)
            sums += mix(vec4(0), load_pixel(first + i), bvec4(first + i < end_pixel));
    }
    vec4 means = merge_lanes(sums, down, GATE_DOWN, GATE_ACROSS) / PIXELS;

    bool is_first = group_index() == image * SHARES;
    [[unroll]] for (int turn = 0; turn < TURNS; turn++) {
        vec4 own = mix(vec4(0), weights[turn] * means, bvec4(has_channels));
        vec4 share = merge_lanes(own, across, GATE_ACROSS, 1) + (is_first ? biases[turn] : vec4(0));
        if (across == 0 && hidden_of(turn) < HIDDEN)
            vectors0[group_index() * HIDDEN_QUADS + hidden_of(turn) / 4] = floatBitsToUint(share);
    }
}
