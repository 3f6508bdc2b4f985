#version 450
/* 0, 1, 2, ... */
#include "common.glsl"
#include "dense.glsl"

number element(int index)
{
    return from_int(index);
}
