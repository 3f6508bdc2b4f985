#version 450
/* Makes a view dense, widening or narrowing its integers if the result's dtype differs. */
#include "common.glsl"
#include "dense.glsl"

number element(int index)
{
    int position = 0;
    for (int axis = args[ARG_RANK] - 1; axis > 0; axis--)
        position += peel(index, table(axis, EXTENT_COLUMN)) * stride(X, axis);
    return load(X, position + index * stride(X, 0));
}
