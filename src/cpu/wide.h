/* The passes of maps that involve 64-bit lanes, and the one that can do anything. */
#ifndef PT_CPU_WIDE_H
#define PT_CPU_WIDE_H

#include "cpu/loops.h"

/* The dtype whose lanes hold values of `dtype`. */
static inline pteron_dtype pt_lanes_of(pteron_dtype dtype)
{
    if (pt_is_float(dtype))
        return dtype == PTERON_FLOAT64 ? PTERON_FLOAT64 : PTERON_FLOAT32;
    bool is_wide = dtype == PTERON_UINT32 || dtype == PTERON_INT64 || dtype == PTERON_UINT64;
    return is_wide ? PTERON_INT64 : PTERON_INT32;
}

/* For each of the four kinds of lanes. Integers are taken to be signed. */
const pt_lane_passes *pt_wide_passes(pteron_dtype lanes);

/* Calls pt_fn_evaluate on each element: for the functions whose cost is that of libm anyway. */
void pt_evaluate_pass(const pt_pass *pass);

#endif
