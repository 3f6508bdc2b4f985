/* Operators that several formats define alike, and that no one primitive is. */
#ifndef PT_FORMAT_OPERATORS_H
#define PT_FORMAT_OPERATORS_H

#include "graph/build.h"

/* ---- Shapes and ranges ---- */

pt_value *pt_extents_tensor(pt_graph *g, const pt_shape *shape); /* int64 of rank 1. */

/* How many steps lead from `start` to before `end`. It is negative if they lead away. */
pt_int pt_range_count(pt_graph *g, pt_value *start, pt_value *end, pt_value *step);

/* ---- Python's indices ---- */

/* A negative index counts from the end. */
pt_int pt_wrap_index(pt_graph *g, pt_int index, pt_int extent);

typedef struct pt_cut {
    pt_int start, count;
    int64_t step;
} pt_cut;

/* Where begin:end:step starts. A bound of NULL is the end of the axis on that side. */
pt_int pt_cut_start(pt_graph *g, pt_int begin, int64_t step, pt_int extent);
pt_cut pt_cut_of(pt_graph *g, pt_int begin, pt_int end, int64_t step, pt_int extent);

/* ---- Moving elements ---- */

/* `times` has an entry for each axis. */
pt_value *pt_tile(pt_graph *g, pt_value *x, const pt_int *times);

/* Gathers along `axis`, where x and `index` share their first `batch` axes. That is at most `axis`
 * and the rank of `index`. */
pt_value *pt_gather_batched(pt_graph *g, pt_value *x, int axis, pt_value *index, int batch,
                            bool wraps);

/* Reverses the start of each sequence on `axis`. `lengths` has one for each index on `batch_axis`.
 */
pt_value *pt_reverse_sequences(pt_graph *g, pt_value *x, int64_t axis, pt_value *lengths,
                               int64_t batch_axis);

/* A transposed convolution's [inputs, outputs / groups, kernel...] as a plain one's
 * [outputs, inputs / groups, kernel...]. */
pt_value *pt_swap_within_groups(pt_graph *g, pt_value *w, int32_t groups);

/* ---- Along an axis ---- */

/* An exclusive sum leaves out its own element. */
pt_value *pt_running_sum(pt_graph *g, pt_value *x, int64_t axis, bool is_exclusive,
                         bool is_reversed);

#endif
