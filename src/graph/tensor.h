/* Strided tensors with known extents, as the scalar reference and the back ends see them. */
#ifndef PT_GRAPH_TENSOR_H
#define PT_GRAPH_TENSOR_H

#include "base/dtype.h"

#define PT_MAX_RANK PTERON_MAX_RANK

/* Element [i, j, ...] is number offset + i * stride[0] + j * stride[1] + ... from `data`: its
 * position. A stride may be negative. An axis of extent 1 has stride 0, so an operand that
 * broadcasts can be indexed as if it had the result's shape. An absent operand has no dtype. */
typedef struct pt_tensor {
    void *data;
    pteron_dtype dtype;
    int rank;
    int64_t offset;
    int64_t shape[PT_MAX_RANK];
    int64_t stride[PT_MAX_RANK];
} pt_tensor;

/* One element: `f` for a float type, `i` for the rest, which holds a uint64's bits. */
typedef union pt_number {
    double f;
    int64_t i;
} pt_number;

pt_tensor pt_tensor_dense(void *data, pteron_dtype dtype, int rank, const int64_t *shape);
int64_t pt_tensor_count(const pt_tensor *t);
bool pt_tensor_is_dense(const pt_tensor *t); /* Row-major with no gaps, at any offset. */

/* The address of the first element. Not for packed types. */
static inline void *pt_tensor_start(const pt_tensor *t)
{
    return t->data ? (char *)t->data + t->offset * (int64_t)pt_dtype_size(t->dtype) : NULL;
}

static inline int64_t pt_tensor_position(const pt_tensor *t, const int64_t *index)
{
    int64_t position = t->offset;
    for (int axis = 0; axis < t->rank; axis++)
        position += index[axis] * t->stride[axis];
    return position;
}

/* Steps `index` through `shape` in row-major order. False, and all zeros again, after the last. */
static inline bool pt_index_next(int64_t *index, const int64_t *shape, int rank)
{
    while (rank--) {
        if (++index[rank] < shape[rank])
            return true;
        index[rank] = 0;
    }
    return false;
}

/* Sets `index` to that of element number `element` in row-major order, which must be inside. */
static inline void pt_index_of(int64_t *index, const int64_t *shape, int rank, int64_t element)
{
    while (rank--) {
        index[rank] = element % shape[rank];
        element /= shape[rank];
    }
}

/* Storing wraps an integer and rounds a float. */
pt_number pt_tensor_load(const pt_tensor *t, int64_t position);
double pt_tensor_load_real(const pt_tensor *t, int64_t position); /* Whatever its dtype. */
void pt_tensor_store(const pt_tensor *t, int64_t position, pt_number value);

/* Copies the elements into dense memory of the same dtype. */
void pt_tensor_copy(const pt_tensor *from, void *to);

#endif
