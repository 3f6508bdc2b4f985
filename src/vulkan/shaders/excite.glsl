/* The second half of squeeze-and-excite. Each workgroup adds up the hidden units from their shares,
 * works out the gates of its own channels, and multiplies its pixels by them. */
#include "gate.glsl"

#include "activation.glsl"
#include "epilogue.glsl"

OPERAND(SUMS, GATE_SUMS);
ACTIVATION(hidden, ACTIVATION_OPTION_FIRST)
ACTIVATION(gates, ACTIVATION_OPTION_SECOND)

const int SHARES_A_TURN = 4;

void main()
{
    if (group_index() >= group_count)
        return;
    find_place();
    vec4 pixels[GATE_PIXELS_A_THREAD], hidden[GATE_MOST_TURNS];
    vec4 bias = BIAS != 0 ? load_reals(BIAS, channel) : vec4(0);
    mat4 weights[GATE_MOST_TURNS];
    [[unroll]] for (int i = 0; i < GATE_PIXELS_A_THREAD; i++)
        pixels[i] = load_pixel(first_pixel + down + i * GATE_DOWN);
    [[unroll]] for (int turn = 0; turn < TURNS; turn++) {
        weights[turn] = load_block(channel, hidden_of(turn), HIDDEN);
        hidden[turn] = vec4(0);
    }

    for (int first = across; first < SHARES; first += SHARES_A_TURN * GATE_ACROSS) {
        [[unroll]] for (int i = 0; i < SHARES_A_TURN * GATE_ACROSS; i += GATE_ACROSS) {
            int row = (image * SHARES + min(first + i, SHARES - 1)) * 4 * HIDDEN_QUADS;
            [[unroll]] for (int turn = 0; turn < TURNS; turn++)
                hidden[turn] += mix(vec4(0), load_reals(SUMS, row + nearest_hidden(turn)),
                                    bvec4(first + i < SHARES));
        }
    }

    vec4 sums = vec4(0);
    [[unroll]] for (int turn = 0; turn < TURNS; turn++) {
        vec4 units = activate_hidden(merge_lanes(hidden[turn], across, GATE_ACROSS, 1));
        [[unroll]] for (int i = 0; i < 4; i++)
            sums += mix(vec4(0), weights[turn][i] * units[i], bvec4(hidden_of(turn) + i < HIDDEN));
    }
    vec4 gates = activate_gates(merge_lanes(sums, down, GATE_DOWN, GATE_ACROSS) + bias);
    [[unroll]] for (int i = 0; i < GATE_PIXELS_A_THREAD; i++) {
        int pixel = first_pixel + down + i * GATE_DOWN;
        if (has_channels && pixel < end_pixel)
            store_some((image * PIXELS + pixel) * CHANNELS + channel, 4, pixels[i] * gates);
    }
}
