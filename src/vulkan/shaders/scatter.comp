#version 450
/* Combines a window of the updates, x [outer, picks, inner], into the result.
 *
 * The thread of the first update that names an element applies every update to it, in order, so
 * duplicates need no atomics and give the same bits on each run. Once check.comp has met a bad
 * index nothing is written, which keeps state as it was. */
#include "common.glsl"
#include "pick.glsl"
#include "real.glsl"

#include "number.glsl"

OPERAND(FAULT, PICK_FAULT);
OPTION(COMBINE, PICK_OPTION_COMBINE, 0);

shared int targets[SCATTER_WINDOW];

number load_result(int position)
{
    int width = width_of(DTYPE(RESULT));
    if (width == 6)
        return number(words0[2 * position], words0[2 * position + 1]);
    uint word = words0[position >> (5 - width)];
    return wrap(DTYPE(RESULT), number(word >> (position << width & 31), 0));
}

void main()
{
    int first = args[PICK_ARG_FIRST], taken = args[PICK_ARG_TAKEN], inner = args[PICK_ARG_INNER];
    int outer = min(global_index(), args[ARG_COUNT] - 1);
    int within = peel(outer, inner), own = peel(outer, taken);
    int updates = (outer * args[PICK_ARG_PICKS] + first) * inner + within;
    number fault = load(FAULT, FAULT_LAUNCH), update = load(X, updates + own * inner);
    for (int i = local_index(); i < taken; i += GROUP_SIZE)
        targets[i] = pick(first + i).position;
    barrier();
    if (global_index() >= args[ARG_COUNT] || fault.x != 0)
        return;

    int target = targets[own], position = outer * args[PICK_ARG_OUTER_STEP] + target + within;
    number value = combine(DTYPE(RESULT), COMBINE, load_result(position), update);
    for (int i = 0; i < taken; i++) {
        if (targets[i] != target || i == own)
            continue;
        if (i < own)
            return;
        value = combine(DTYPE(RESULT), COMBINE, value, load(X, updates + i * inner));
    }
    store(position, value);
}
