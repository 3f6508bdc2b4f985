/* Telling a wrong result from one that rounding explains.
 *
 * Most results are simply close to the reference's. But rounding decides a tie, a quantization step
 * or a sum that cancels, and a network can magnify it. So where a result is not close, the
 * reference runs again on numbers that are shaken a little, and the result may be a few times as
 * far off as those runs are. */
#ifndef PT_RUNTIME_ROUNDING_H
#define PT_RUNTIME_ROUNDING_H

#include "graph/graph.h"

/* They come in pairs that move each number opposite ways, so one of the two crosses any edge. */
#define PT_SHAKES 8

/* Where a series of calls of pt_shake has got to. Set the first two, and zero the last. */
typedef struct pt_shaker {
    pteron_precision precision;
    int turn; /* Below PT_SHAKES. */
    uint64_t count;
} pt_shaker;

/* Moves each number of a float32 or float64 array by somewhat more than its rounding. */
void pt_shake(pt_shaker *shaker, pteron_dtype dtype, void *data, size_t bytes);

/* If the node is a top-k, which may give any of equal elements, this changes its indices to the
 * first or the last of those. */
void pt_shake_ties(const pt_shaker *shaker, const pt_node *node, const pt_tensor *in,
                   const pt_tensor *out);

/* Tensors here are dense. */
typedef struct pt_comparison {
    pt_tensor got, want;
    pteron_precision precision;
    bool is_quantized; /* An integer may then be one step off. */

    /* How far shaking moved the reference: each element, if that is kept, and the most. */
    double *spreads, spread;
} pt_comparison;

/* Widens the spread to take in a shaken run's result. */
void pt_comparison_admit(pt_comparison *c, const pt_tensor *shaken);

/* True if they differ by more than rounding, and then says how. */
bool pt_comparison_fails(const pt_comparison *c, pt_text *how);

/* The L2 norm of the difference over that of `want`. It is infinite if the shapes differ, or if
 * only one of two elements is finite. */
double pt_relative_error(const pt_tensor *got, const pt_tensor *want);

#endif
