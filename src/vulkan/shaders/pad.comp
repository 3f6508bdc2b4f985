#version 450
/* Pads x, which has any strides. With no fill, a constant pad is 0. */
#include "common.glsl"
#include "dense.glsl"

OPERAND(FILL, PAD_FILL);
OPTION(MODE, PAD_OPTION_MODE, 0);

/* Both mirrored modes repeat, and a symmetric one repeats the element at each end too. */
int bring_inside(int at, int extent)
{
    if (MODE == PT_PAD_CONSTANT || MODE == PT_PAD_EDGE)
        return clamp(at, 0, extent - 1);
    int repeated = MODE == PT_PAD_SYMMETRIC ? 1 : 0, period = max(2 * (extent - 1 + repeated), 1);
    int phase = (at < 0 ? -at - repeated : at) % period;
    return phase < extent ? phase : period - phase - repeated;
}

number element(int index)
{
    int position = 0;
    bool inside = true;
    for (int axis = args[ARG_RANK] - 1; axis >= 0; axis--) {
        int at = peel(index, table(axis, EXTENT_COLUMN)) - table(axis, PAD_COLUMN_BEFORE);
        int extent = table(axis, PAD_COLUMN_INPUT);
        inside = inside && uint(at) < extent;
        position += bring_inside(at, extent) * stride(X, axis);
    }
    if (inside || MODE != PT_PAD_CONSTANT)
        return load(X, position);
    return FILL != 0 ? load(FILL, 0) : number(0);
}
