#version 450
/* Gathers from x, which has any strides. A bad index reads nothing; check.comp reports it. */
#include "common.glsl"
#include "dense.glsl"
#include "pick.glsl"

number element(int index)
{
    Pick found = pick(index);
    return found.culprit < 0 ? load(X, found.position) : number(0);
}
