#version 450
/* RoPE of [outer, inner], written to one place of a cache [outer, places, inner]. check.comp has
 * seen the index, and once that has met a bad one nothing is written. */
#include "common.glsl"
#include "rope.glsl"

#define FAULT X
OPERAND(INDEX, ROPE_INDEX);

void main()
{
    int outer = global_index(), places = args[ROPE_ARG_PLACES], inner = args[ROPE_ARG_INNER];
    if (outer >= args[ARG_COUNT])
        return;
    int place = int(load(INDEX, 0).x);
    uint fault = load(FAULT, FAULT_LAUNCH).x;
    number value = element(outer);
    int within = peel(outer, inner);
    if (fault == 0)
        store((outer * places + (place < 0 ? place + places : place)) * inner + within, value);
}
