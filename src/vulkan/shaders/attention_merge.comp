#version 450
/* The result of an attention from its parts, which are x, with a thread for four columns. */
#include "common.glsl"
#include "real.glsl"

#include "attention_parts.glsl"

void main()
{
    int width = args[ATTENTION_ARG_WIDTH], row = global_index();
    int column = peel_tile(row, width, 4);
    if (row >= args[ATTENTION_ARG_ROWS])
        return;
    vec4 values = merge_parts(X, row, column, width, args[ATTENTION_ARG_PARTS]);
    [[unroll]] for (int i = 0; i < 4; i++)
        if (column + i < width)
            store_float(row * width + column + i, values[i]);
}
