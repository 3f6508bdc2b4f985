#version 450
/* Writes an index that is outside its axis to the error record, unless that holds one already. */
#include "common.glsl"
#include "pick.glsl"

void main()
{
    if (global_index() >= args[ARG_COUNT])
        return;
    Pick found = pick(global_index());
    if (found.culprit < 0 || atomicCompSwap(words0[FAULT_LAUNCH], 0, args[PICK_ARG_LAUNCH]) != 0)
        return;
    words0[FAULT_CULPRIT] = found.culprit;
    words0[FAULT_INDEX_LOW] = found.index.x;
    words0[FAULT_INDEX_HIGH] = found.index.y;
}
