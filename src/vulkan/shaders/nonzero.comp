#version 450
/* The coordinates of true elements, found by searching x, the running count of them. */
#include "common.glsl"
#include "dense.glsl"

number element(int index)
{
    int wanted_axis = peel(index, args[ARG_RANK]), low = 0, high = args[NONZERO_ARG_TOTAL] - 1;
    while (low < high) {
        int middle = (low + high) >> 1;
        if (load(X, middle).x > index)
            high = middle;
        else
            low = middle + 1;
    }
    int coordinate = 0;
    for (int axis = args[ARG_RANK] - 1; axis >= wanted_axis; axis--)
        coordinate = peel(low, table(axis, EXTENT_COLUMN));
    return from_int(coordinate);
}
