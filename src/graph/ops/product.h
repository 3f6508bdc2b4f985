/* What conv and matmul share: the forms of a product, its bias and its arithmetic. */
#ifndef PT_GRAPH_OPS_PRODUCT_H
#define PT_GRAPH_OPS_PRODUCT_H

#include "graph/ops/reference.h"

/* Checks the dtypes and the optional inputs, and sets the result's dtype. The result's shape is set
 * already. A sum runs over `depth` terms that may be cut into blocks; a conv passes 1. */
void pt_product_infer(pt_graph *g, pt_node *node, pt_int depth);

/* Emits `spec` on x and w. A bias of one number for each of the `outputs` that is known before any
 * run goes in the node, and *bias is then cleared. Any other is left for the caller to add. */
pt_value *pt_product_emit(pt_graph *g, pt_node spec, pt_value *x, pt_value *w, pt_int outputs,
                          pt_value **bias);
pt_value *pt_product_add_bias(pt_graph *g, pt_value *result, pt_value *bias);

/* One element of a product's result, while it is summed. */
typedef struct pt_sum {
    const pt_node *node;
    const pt_tensor *in, *out;
    const int64_t *index; /* In the result. */
    pt_number total;
} pt_sum;

void pt_sum_add(pt_sum *sum, pt_row x, pt_row w);
void pt_sum_store(const pt_sum *sum); /* With the bias, and through the epilogue. */

#endif
