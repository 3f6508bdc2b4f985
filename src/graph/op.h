/* The table of primitives. What is true of one on every device sits in its row. */
#ifndef PT_GRAPH_OP_H
#define PT_GRAPH_OP_H

#include "graph/graph.h"

typedef enum pt_trait {
    PT_TRAIT_VIEW = 1 << 0,     /* Rearranges its input without computing. */
    PT_TRAIT_KERNEL = 1 << 1,   /* A back end computes it. */
    PT_TRAIT_EFFECT = 1 << 2,   /* Stays, and stays in order, even if its results are unused. */
    PT_TRAIT_UNIQUE = 1 << 3,   /* Two that look alike are not the same. */
    PT_TRAIT_EPILOGUE = 1 << 4, /* May carry one, whose operands follow its max_inputs inputs. */
} pt_trait;

#define PT_MANY UINT32_MAX
#define PT_MAX_KERNEL_RESULTS 2

typedef struct pt_op_info {
    const char *name;
    uint32_t min_inputs; /* These are never NULL. */
    uint32_t max_inputs; /* A node with the epilogue trait always has this many of its own. */
    uint32_t traits;
    size_t attrs_size; /* Of its member of pt_attrs. */

    /* Checks the node, and sets the dtype and shape of each result and their count, which is 1 on
     * entry. It leaves an epilogue to its caller. Every extent that a kernel relies on is compared
     * with pt_require_equal or bounded with pt_require_range. */
    void (*infer)(pt_graph *g, pt_node *node);

    /* Optional. Called with the results inferred; builds something simpler, or returns NULL. */
    pt_value *(*simplify)(pt_graph *g, const pt_node *node);

    /* A kernel's definition, epilogue included: it folds constants and is the oracle for every back
     * end. Inputs have any strides. Results are dense, and not all empty. Scatter's may be the
     * memory of its x. It allocates nothing, and leaves the origin out of an error. */
    pteron_status (*reference)(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                               pteron_error *err);
} pt_op_info;

const pt_op_info *pt_op_row(pt_op op);

static inline bool pt_has_trait(const pt_node *node, pt_trait trait)
{
    return (pt_op_row(node->op)->traits & trait) != 0;
}

/* The rows, each defined in the file of its family under ops/. */
extern const pt_op_info pt_op_parameter, pt_op_constant;
extern const pt_op_info pt_op_reshape, pt_op_transpose, pt_op_slice, pt_op_broadcast, pt_op_strided;
extern const pt_op_info pt_op_scalar, pt_op_item, pt_op_guard, pt_op_state_read, pt_op_state_write;
extern const pt_op_info pt_op_if, pt_op_while, pt_op_call;
extern const pt_op_info pt_op_copy, pt_op_map, pt_op_iota, pt_op_concat, pt_op_pad;
extern const pt_op_info pt_op_gather, pt_op_scatter, pt_op_nonzero;
extern const pt_op_info pt_op_reduce, pt_op_arg_reduce, pt_op_scan, pt_op_sort, pt_op_fft;
extern const pt_op_info pt_op_softmax, pt_op_norm, pt_op_attention, pt_op_rope,
    pt_op_choose_qparams;
extern const pt_op_info pt_op_conv, pt_op_matmul, pt_op_pool, pt_op_resize;

/* Checks the operands of the node's epilogue against its inferred result, and gives that result the
 * epilogue's dtype. */
void pt_epilogue_infer(pt_graph *g, pt_node *node);

/* Words the failure of a guard, given the text of its three scalars. */
void pt_guard_explain(const pt_node *guard, const char *found, const char *low, const char *high,
                      pteron_status status, pteron_error *err);

bool pt_state_has_type(const pt_state *state, pteron_dtype dtype, int rank, const int64_t *shape);

#endif
