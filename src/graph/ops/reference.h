/* What the kernel primitives' scalar references share. */
#ifndef PT_GRAPH_OPS_REFERENCE_H
#define PT_GRAPH_OPS_REFERENCE_H

#include "graph/op.h"

/* The elements of a tensor along one axis. */
typedef struct pt_row {
    const pt_tensor *tensor;
    int64_t start, stride, length;
} pt_row;

/* The row that starts at `index`, whose entry for `axis` is 0. */
static inline pt_row pt_row_at(const pt_tensor *t, int axis, const int64_t *index)
{
    return (pt_row){t, pt_tensor_position(t, index), t->stride[axis], t->shape[axis]};
}

/* Steps `index` to the start of the next row. False after the last. */
bool pt_row_next(const pt_tensor *t, int axis, int64_t *index);

static inline pt_row pt_row_part(pt_row row, int64_t first, int64_t length)
{
    return (pt_row){row.tensor, row.start + first * row.stride, row.stride, length};
}

static inline pt_number pt_row_load(pt_row row, int64_t i)
{
    return pt_tensor_load(row.tensor, row.start + i * row.stride);
}

static inline void pt_row_store(pt_row row, int64_t i, pt_number value)
{
    pt_tensor_store(row.tensor, row.start + i * row.stride, value);
}

static inline pt_number pt_load_at(const pt_tensor *t, const int64_t *index)
{
    return pt_tensor_load(t, pt_tensor_position(t, index));
}

static inline void pt_store_at(const pt_tensor *t, const int64_t *index, pt_number value)
{
    pt_tensor_store(t, pt_tensor_position(t, index), value);
}

/* Keeps every bit, those of a NaN too. A packed element is widened. */
void pt_move_element(const pt_tensor *from, const int64_t *from_index, const pt_tensor *to,
                     const int64_t *to_index);

/* Stores an element of a node's result, through its epilogue if it has one. */
void pt_store_result(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                     const int64_t *index, pt_number value);

/* Floats are combined in double, and a mean is combined as a sum. */
pt_number pt_combine_identity(pt_combine combine, pteron_dtype dtype);
pt_number pt_combine_numbers(pt_combine combine, pteron_dtype dtype, pt_number a, pt_number b);

bool pt_number_is_nan(pteron_dtype dtype, pt_number a);
bool pt_number_less(pteron_dtype dtype, pt_number a, pt_number b);

/* The sum of the products of two rows of floats that have one length, in double. */
double pt_row_dot(pt_row a, pt_row b);

#endif
