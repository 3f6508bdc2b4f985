/* What operators are written with: readers of their arguments, and helpers that families share.
 *
 * A reader fails the graph if the argument is of the wrong kind, and then returns something
 * harmless. An argument that is None or left out takes the reader's `otherwise`. */
#ifndef PT_FORMAT_ATEN_OPERATOR_H
#define PT_FORMAT_ATEN_OPERATOR_H

#include "format/aten/aten.h"
#include "format/pieces.h"

#define PT_ARG(i) (1U << (i))

/* A file's rows. Each table ends with a row that has no name. */
extern const pt_aten_op pt_aten_backward_ops[], pt_aten_binary_ops[], pt_aten_complex_ops[],
    pt_aten_creation_ops[], pt_aten_index_ops[], pt_aten_join_ops[], pt_aten_llm_ops[],
    pt_aten_norm_ops[], pt_aten_product_ops[], pt_aten_quantized_ops[], pt_aten_reduce_ops[],
    pt_aten_sample_ops[], pt_aten_scalar_ops[], pt_aten_unary_ops[], pt_aten_view_ops[],
    pt_aten_window_ops[];

/* ---- Arguments ---- */

const pt_aten_value *pt_arg(const pt_aten_call *call, size_t i);
bool pt_arg_given(const pt_aten_call *call, size_t i);
bool pt_overload_has(const pt_aten_call *call, const char *word);

/* The dtype that PyTorch computes in for the arguments in `which`, a bit for each. */
pteron_dtype pt_arg_promoted(const pt_aten_call *call, uint32_t which);

pt_value *pt_arg_tensor(const pt_aten_call *call, size_t i);
pt_value *pt_arg_ranked(const pt_aten_call *call, size_t i, int least_rank, int greatest_rank);
pt_value *pt_arg_vector(const pt_aten_call *call, size_t i);   /* Rank 0 is read as rank 1. */
pt_value *pt_arg_optional(const pt_aten_call *call, size_t i); /* A tensor or NULL. */

/* A tensor or a number, in the type that `dtype` is computed in. Only pt_arg_cast rounds to a half.
 */
pt_value *pt_arg_as(const pt_aten_call *call, size_t i, pteron_dtype dtype);
pt_value *pt_arg_cast(const pt_aten_call *call, size_t i, pteron_dtype dtype);
pt_value *pt_arg_or(const pt_aten_call *call, size_t i, pteron_dtype dtype, double otherwise);

/* x times a number that is 1 unless it is given. */
pt_value *pt_arg_scale(const pt_aten_call *call, size_t i, pt_value *x);

pt_int pt_arg_int(const pt_aten_call *call, size_t i, int64_t otherwise);

/* These must be known when the graph is built. */
int64_t pt_arg_static(const pt_aten_call *call, size_t i, int64_t otherwise);
double pt_arg_real(const pt_aten_call *call, size_t i, double otherwise);
bool pt_arg_flag(const pt_aten_call *call, size_t i, bool otherwise);
int pt_arg_axis(const pt_aten_call *call, size_t i, const pt_value *x, int64_t otherwise);

/* An integer from 0, which None also stands for, to below `count`. */
int pt_arg_mode(const pt_aten_call *call, size_t i, int count);

/* The place of a string among `choices`, which end with NULL; 0 for None. */
int pt_arg_choice(const pt_aten_call *call, size_t i, const char *const *choices);

/* A list as a call of its own, whose arguments are the items. None has no items, and anything else
 * is its own one item. */
pt_aten_call pt_arg_list(const pt_aten_call *call, size_t i);

pt_shape pt_arg_shape(const pt_aten_call *call, size_t i);
uint32_t pt_arg_axes(const pt_aten_call *call, size_t i, const pt_value *x); /* A bit for each. */

/* A list with an entry for each of `count` spatial axes, or one for all. `out` stays as it is if
 * the list is empty. */
void pt_arg_spatial(const pt_aten_call *call, size_t i, int count, int32_t *out);

/* ---- Results ---- */

pteron_dtype pt_result_dtype(const pt_aten_call *call); /* As declared for the first. */
void pt_result_set(pt_aten_call *call, size_t i, pt_value *x);

/* Zeros of the declared type and extents, for a result whose contents PyTorch leaves open. */
pt_value *pt_result_blank(const pt_aten_call *call, size_t i);

/* ---- Shared by the families ---- */

/* What an operator on floats makes of `dtype`: PyTorch's default for anything but a float. */
static inline pteron_dtype pt_aten_floating(pteron_dtype dtype)
{
    return pt_is_float(dtype) ? dtype : PTERON_FLOAT32;
}

static inline uint32_t pt_aten_all_axes(const pt_value *x)
{
    return (1U << x->shape.rank) - 1;
}

pt_value *pt_aten_flat(pt_graph *g, pt_value *x);
pt_value *pt_aten_head(pt_graph *g, pt_value *x, int64_t axis, pt_int count);
pt_value *pt_aten_resized(pt_graph *g, pt_value *x, int rank, const pt_int *extents); /* Reshape. */

/* A vector, with axes of extent 1 after it so that it lies along the `axis` of rank `rank`. */
pt_value *pt_aten_along(pt_graph *g, pt_value *vector, int axis, int rank);

/* The number of elements that a reduction over `axes` combines. */
pt_int pt_aten_reduced_count(pt_graph *g, const pt_value *x, uint32_t axes);

/* For each of 0 to count - 1, how many of `marks` are at most that. No mark is above `count`. */
pt_value *pt_aten_marks_passed(pt_graph *g, pt_value *marks, pt_int count);

/* The fields of each byte as elements [rows, bytes, fields], lowest bits first. A constant is read
 * where it lies. */
pt_value *pt_aten_fields(pt_graph *g, pt_value *bytes, int bits);

/* Lowers an operator that is linear in the arguments op->linear, for complex ones. */
pt_value *pt_aten_by_parts(const pt_aten_op *op, pt_aten_call *call);

#endif
