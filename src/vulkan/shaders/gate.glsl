/* What squeeze.glsl and excite.glsl share. x is [images, pixels, channels], and a workgroup has one
 * slice of the channels and one part of an image's pixels.
 *
 * The threads form a grid. One across has four channels, and one down has some of the pixels and,
 * in each turn, four hidden units. So each product is a merge along one side of the grid. */
#include "common.glsl"
#include "known.glsl"
#include "real.glsl"

OPERAND(W, GATE_W);
OPERAND(BIAS, GATE_BIAS);
OPTION(TURNS, GATE_OPTION_TURNS, 1);

#define PIXELS ARG(GATE_ARG_PIXELS)
#define CHANNELS ARG(GATE_ARG_CHANNELS)
#define HIDDEN ARG(GATE_ARG_HIDDEN)
#define HIDDEN_QUADS ((HIDDEN + 3) >> 2)
#define SHARES ARG(GATE_ARG_SHARES)

#define Partial vec4
#include "lanes.glsl"

vec4 merge(vec4 a, vec4 b)
{
    return a + b;
}

int across, down, image;
int channel, first_pixel, end_pixel;
bool has_channels; /* If not, `channel` is the last four again. */

void find_place()
{
    down = local_index();
    across = peel(down, GATE_ACROSS);
    image = group_index();
    int own = 4 * across + peel_tile(image, CHANNELS, 4 * GATE_ACROSS);
    first_pixel = peel_tile(image, PIXELS, ARG(GATE_ARG_PART_LENGTH));
    end_pixel = min(first_pixel + ARG(GATE_ARG_PART_LENGTH), PIXELS);
    channel = min(own, CHANNELS - 4);
    has_channels = own == channel;
}

vec4 load_pixel(int pixel)
{
    return load_reals(X, (image * PIXELS + min(pixel, end_pixel - 1)) * CHANNELS + channel);
}

/* Four rows from `row` of the panel for four columns, where w has so many rows. */
mat4 load_block(int column, int row, int rows)
{
    mat4 block;
    [[unroll]] for (int i = 0; i < 4; i++)
        block[i] = load_reals(W, column * rows + 4 * min(row + i, rows - 1));
    return block;
}

int hidden_of(int turn)
{
    return 4 * (turn * GATE_DOWN + down);
}

int nearest_hidden(int turn)
{
    return min(hidden_of(turn), 4 * HIDDEN_QUADS - 4);
}
