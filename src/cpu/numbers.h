/* Combining runs of elements of any computed dtype, widened to pt_number. */
#ifndef PT_CPU_NUMBERS_H
#define PT_CPU_NUMBERS_H

#include "graph/primitives.h"

enum { PT_NUMBERS_AT_ONCE = 256 }; /* A run that fits on the stack. */

/* The first of equal extremes stays, and so does a NaN. Integers wrap when they are stored. */
typedef struct pt_combiner {
    pt_number identity;

    /* For each i, so_far[i] with next[i]. */
    void (*each)(pt_number *so_far, const pt_number *next, int64_t count);

    /* `so_far` with all in turn, each of which it replaces with the running result. */
    pt_number (*along)(pt_number so_far, pt_number *next, int64_t count);
} pt_combiner;

/* A mean is taken as a sum. */
pt_combiner pt_combiner_of(pt_combine combine, pteron_dtype dtype);

#endif
