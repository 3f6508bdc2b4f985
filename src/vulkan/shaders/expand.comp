#version 450
/* A pointwise convolution and the depthwise one that follows it. A workgroup has a tile of the
 * result and a few fours of its channels. Each thread expands one pixel that the tile's windows
 * cover into shared memory, and then the windows are summed from there. */
#include "common.glsl"
#include "known.glsl"
#include "real.glsl"
#include "window.glsl"

#include "activation.glsl"
#include "epilogue.glsl"

OPERAND(W, EXPAND_W);
OPERAND(BIAS, EXPAND_BIAS);
OPERAND(TAPS_W, EXPAND_TAPS_W);
OPERAND(TAPS_BIAS, EXPAND_TAPS_BIAS);
OPTION(DEPTH, EXPAND_OPTION_DEPTH, 4);
OPTION(TURN, EXPAND_OPTION_TURN, 1);
OPTION(QUADS, EXPAND_OPTION_QUADS, 1);
OPTION(SIZE, EXPAND_OPTION_SIZE, 1);
OPTION(STRIDE, EXPAND_OPTION_STRIDE, 1);
OPTION(TILE, EXPAND_OPTION_TILE, 1);
OPTION(SHARED_PIXELS, EXPAND_OPTION_SHARED_PIXELS, 1);
OPTION(SHARED_WEIGHTS, EXPAND_OPTION_SHARED_WEIGHTS, 1);
ACTIVATION(expanded, ACTIVATION_OPTION_FIRST)

#define CHANNELS ARG(EXPAND_ARG_CHANNELS)

const int SPAN = (TILE - 1) * STRIDE + SIZE; /* Of the pixels that a tile covers. */
const int PITCH = QUADS | 1;                 /* Odd, against bank conflicts. */

/* For each four channels, the pointwise weights and bias, and the depthwise ones. */
const int AT_BIAS = DEPTH, AT_TAPS = AT_BIAS + 1, AT_TAPS_BIAS = AT_TAPS + SIZE * SIZE;
const int WEIGHT_PITCH = AT_TAPS_BIAS + 1;

shared vec4 expanded[SHARED_PIXELS];
shared vec4 weights[SHARED_WEIGHTS];

int first_channel;

int channel_of(int quad)
{
    return min(first_channel + 4 * quad, CHANNELS - 4);
}

/* All the loads come before all the stores, so that they are in flight together. */
void stage_weights()
{
    const int LOADS = (QUADS * DEPTH + GROUP_SIZE - 1) / GROUP_SIZE;
    const int TAP_LOADS = (QUADS * SIZE * SIZE + GROUP_SIZE - 1) / GROUP_SIZE;
    vec4 points[EXPAND_MOST_LOADS], taps[EXPAND_MOST_LOADS];
    int self = local_index(), own = min(self, QUADS - 1);
    vec4 bias = BIAS != 0 ? load_reals(BIAS, channel_of(own)) : vec4(0);
    vec4 taps_bias = TAPS_BIAS != 0 ? load_reals(TAPS_BIAS, channel_of(own)) : vec4(0);
    [[unroll]] for (int i = 0; i < LOADS; i++) {
        int quad = self + i * GROUP_SIZE, k = peel(quad, DEPTH);
        points[i] = load_reals(W, channel_of(quad) * DEPTH + 4 * k);
    }
    [[unroll]] for (int i = 0; i < TAP_LOADS; i++) {
        int quad = self + i * GROUP_SIZE, tap = peel(quad, SIZE * SIZE);
        taps[i] = load_reals(TAPS_W, channel_of(quad) * SIZE * SIZE + 4 * tap);
    }
    [[unroll]] for (int i = 0; i < LOADS; i++) {
        int quad = self + i * GROUP_SIZE, k = peel(quad, DEPTH);
        if (quad < QUADS)
            weights[quad * WEIGHT_PITCH + k] = points[i];
    }
    [[unroll]] for (int i = 0; i < TAP_LOADS; i++) {
        int quad = self + i * GROUP_SIZE, tap = peel(quad, SIZE * SIZE);
        if (quad < QUADS)
            weights[quad * WEIGHT_PITCH + AT_TAPS + tap] = taps[i];
    }
    if (self < QUADS) {
        weights[self * WEIGHT_PITCH + AT_BIAS] = bias;
        weights[self * WEIGHT_PITCH + AT_TAPS_BIAS] = taps_bias;
    }
}

vec4 next[EXPAND_MOST_LOADS], sums[EXPAND_MOST_QUADS];

void load_turn(int position)
{
    [[unroll]] for (int i = 0; i < TURN; i++)
        next[i] = load_reals(X, position + 4 * i);
}

void multiply_pixel(int start)
{
    [[unroll]] for (int quad = 0; quad < QUADS; quad++)
        sums[quad] = weights[quad * WEIGHT_PITCH + AT_BIAS];
    [[dont_unroll]] for (int k = 0; k < DEPTH; k += 4 * TURN) {
        vec4 x[EXPAND_MOST_LOADS] = next;
        if (k + 4 * TURN < DEPTH)
            load_turn(start + k + 4 * TURN);
        [[unroll]] for (int i = 0; i < 4 * TURN; i++) {
            [[unroll]] for (int quad = 0; quad < QUADS; quad++)
                sums[quad] =
                    fma(vec4(x[i / 4][i & 3]), weights[quad * WEIGHT_PITCH + k + i], sums[quad]);
        }
    }
}

vec4 sum_window(ivec2 at, int quad)
{
    vec4 sum = weights[quad * WEIGHT_PITCH + AT_TAPS_BIAS];
    int corner = (at.x * SPAN + at.y) * STRIDE;
    [[unroll]] for (int tap = 0; tap < SIZE * SIZE; tap++)
        sum = fma(expanded[(corner + tap / SIZE * SPAN + tap % SIZE) * PITCH + quad],
                  weights[quad * WEIGHT_PITCH + AT_TAPS + tap], sum);
    return sum;
}

void main()
{
    int image = group_index(), self = local_index();
    if (image >= group_count)
        return;
    ivec2 extents = WINDOW(WINDOW_OUTPUT).yz, origin;
    first_channel = peel_tile(image, CHANNELS, 4 * QUADS);
    origin.y = peel_tile(image, extents.y, TILE);
    origin.x = peel_tile(image, extents.x, TILE);

    ivec3 own = ivec3(0, origin * STRIDE + ivec2(self / SPAN, self % SPAN)) - WINDOW(WINDOW_BEFORE);
    bool has_pixel = self < SPAN * SPAN && all(lessThan(uvec3(own), uvec3(WINDOW(WINDOW_INPUT))));
    int start = has_pixel ? input_pixel(image, own) * DEPTH : 0;
    load_turn(start);
    stage_weights();
    barrier();

    if (has_pixel)
        multiply_pixel(start);
    [[unroll]] for (int quad = 0; quad < QUADS; quad++) {
        if (self < SPAN * SPAN)
            expanded[self * PITCH + quad] = has_pixel ? activate_expanded(sums[quad]) : vec4(0);
    }
    barrier();

    for (int item = self; item < TILE * TILE * QUADS; item += GROUP_SIZE) {
        int pixel = item, quad = peel(pixel, QUADS), channel = first_channel + 4 * quad;
        ivec2 at = ivec2(pixel / TILE, pixel % TILE), place = origin + at;
        if (any(greaterThanEqual(place, extents)) || channel >= CHANNELS)
            continue;
        int row = (image * extents.x + place.x) * extents.y + place.y;
        store_through_epilogue(open_outlet(row, channel, CHANNELS, 4), sum_window(at, quad));
    }
}
