/* What every back end asks about a node or its operands, to choose a kernel and to cut it up. */
#ifndef PT_PLAN_FORMS_H
#define PT_PLAN_FORMS_H

#include "graph/graph.h"

enum { PT_BATCH, PT_HEADS, PT_TOKENS, PT_FEATURES }; /* The axes of an attention's inputs. */
enum { PT_DEEPEST_INTEGER_SUM = 32768 }; /* Products of bytes less their zeros, within an int32. */

/* The product of the extents from axis `first` to before `end`. */
static inline int64_t pt_extent_of(const pt_tensor *t, int first, int end)
{
    int64_t extent = 1;
    for (int axis = first; axis < end; axis++)
        extent *= t->shape[axis];
    return extent;
}

/* Whether any of a node's inputs from `first` on is `root` or a view of it. */
bool pt_reads_root(const pt_node *node, uint32_t first, const pt_value *root);

/* Whether a product is a matmul, or a conv that is one of its pixels. */
bool pt_is_pointwise(const pt_node *product);

/* The fewest and the most rows that one matrix of a product can have. An empty axis counts as 1,
 * and counting stops at `enough`, which is below 2^31. */
int64_t pt_fewest_rows(const pt_node *product, int64_t enough);
int64_t pt_most_rows(const pt_node *product, int64_t enough);

/* Whether the zero points of an input are levels of its dtype, as far as is known before a run.
 * Integer sums need that. `zeros` may be NULL. */
bool pt_zeros_are_levels(const pt_value *levels, const pt_value *zeros);

#endif
