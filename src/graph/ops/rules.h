/* What the kernel primitives' shape rules and builder functions share.
 *
 * Each check fails the graph with a sentence about `subject`, and is true only if the graph has not
 * failed, for this or any earlier reason. */
#ifndef PT_GRAPH_OPS_RULES_H
#define PT_GRAPH_OPS_RULES_H

#include "graph/build.h"
#include "graph/op.h"

typedef enum pt_dtype_class {
    PT_CLASS_ANY,      /* Packed ones too, but never a complex one. */
    PT_CLASS_STORED,   /* Any but the packed ones. */
    PT_CLASS_COMPUTED, /* Bool, integers and floats. */
    PT_CLASS_NUMBER,
    PT_CLASS_FLOAT,
    PT_CLASS_INTEGER,
    PT_CLASS_BITS,      /* Integers and bool. */
    PT_CLASS_QUANTIZED, /* Integers, packed ones too. */
    PT_CLASS_INDEX,
    PT_CLASS_BYTE,
    PT_CLASS_LOW_BIT, /* Integers of at most 8 bits. */
    PT_CLASS_WEIGHT,  /* Those, halves and float32. */
} pt_dtype_class;

static inline bool pt_check_given(pt_graph *g, const void *operand, const char *subject)
{
    if (!operand)
        pt_invalid(g, "%s is missing", subject);
    return operand && pt_graph_ok(g);
}

bool pt_check_all_given(pt_graph *g, pt_value *const *operands, size_t count, const char *subject);
bool pt_check_class(pt_graph *g, pteron_dtype found, pt_dtype_class wanted, const char *subject);
bool pt_check_dtype(pt_graph *g, pteron_dtype found, pteron_dtype wanted, const char *subject);
bool pt_check_between(pt_graph *g, int64_t found, int64_t low, int64_t high, const char *subject);
bool pt_check_rank(pt_graph *g, const pt_value *x, int low, int high, const char *subject);
bool pt_check_shape(pt_graph *g, const pt_value *x, const pt_shape *wanted, const char *subject);

/* x has the rank of `shape`, and its extent or 1 on each axis. */
bool pt_check_broadcasts(pt_graph *g, const pt_value *x, const pt_shape *shape,
                         const char *subject);

/* `combine` lies from `first` to `last`, and applies to `dtype`. */
bool pt_check_combine(pt_graph *g, pt_combine combine, pt_combine first, pt_combine last,
                      pteron_dtype dtype);

/* Emits `spec` with x as its one input. */
pt_value *pt_emit_on(pt_graph *g, pt_node spec, pt_value *x);

/* An operation on broadcast operands is done on their sources, and its result is then stretched on
 * the axes where it has extent 1 and `shape` does not. */
pt_value *pt_broadcast_source(pt_value *x);
pt_value *pt_stretch(pt_graph *g, pt_value *x, const pt_shape *shape);

/* Rank 0 becomes rank 1, as pt_axis takes it. */
pt_value *pt_with_an_axis(pt_graph *g, pt_value *x);

/* The places that a slice takes, as int64 of rank 1. */
pt_value *pt_slice_indices(pt_graph *g, pt_int start, pt_int count, int64_t step);

/* Fills in the order that moves `axes`, a bit for each, behind the others, and returns how many
 * others there are. */
int pt_order_axes_last(int rank, uint32_t axes, int32_t *order);

#endif
