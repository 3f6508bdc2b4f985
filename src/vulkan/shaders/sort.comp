#version 450
/* A stable merge sort of each row's indices. In one pass every index finds its place among two
 * sorted runs by searching the run beside its own. The last passes write the results. */
#include "common.glsl"
#include "real.glsl"

#include "number.glsl"
#include "order.glsl"

OPTION(PHASE, SORT_OPTION_PHASE, 0);

void merge(int row, int place)
{
    int run = args[SORT_ARG_RUN], index = ordered(row, place);
    int beside = (place & -run) ^ run;
    int low = beside, high = min(beside + run, args[SORT_ARG_LENGTH]);
    number key = load(X, row + index);
    while (low < high) {
        int middle = (low + high) >> 1;
        number other = load(X, row + ordered(row, middle));
        if (beside < place ? !precedes(key, other) : precedes(other, key))
            low = middle + 1;
        else
            high = middle;
    }
    store(row + (place & ~run) + low - beside, from_int(index));
}

void main()
{
    int outer = global_index();
    if (outer >= args[ARG_COUNT])
        return;
    int place = peel(outer, args[SORT_ARG_KEPT]), row = outer * args[SORT_ARG_LENGTH];
    if (PHASE == SORT_MERGE) {
        merge(row, place);
        return;
    }
    int index = ordered(row, place);
    store(global_index(), PHASE == SORT_TAKE_VALUES ? load(X, row + index) : from_int(index));
}
