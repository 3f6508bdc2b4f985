/* The order of a sort, and the indices that earlier passes have put in it. Needs number.glsl. */

OPERAND(ORDER, SORT_ORDER);
layout(constant_id = CONSTANT_FIRST_OPTION + SORT_OPTION_DESCENDING) const bool DESCENDING = false;

/* Runs of one are in order as they stand. */
int ordered(int row, int place)
{
    return args[SORT_ARG_RUN] == 1 ? place : int(load(ORDER, row + place).x);
}

bool precedes(number a, number b)
{
    return beats(DTYPE(X), PT_COMBINE_MAX, DESCENDING ? a : b, DESCENDING ? b : a);
}
