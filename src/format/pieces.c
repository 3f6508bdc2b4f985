#include "format/pieces.h"

/* ---- Making ---- */

pt_shape pt_shape_from(pt_graph *g, size_t rank, const pt_int *extents)
{
    pt_shape shape = pt_shape_of(g, 0, NULL);
    for (size_t axis = 0; axis < rank; axis++)
        pt_shape_push(g, &shape, extents[axis]);
    return shape;
}

pt_value *pt_int_as(pt_graph *g, pt_int a, pteron_dtype dtype)
{
    return pt_cast(g, pt_int_tensor(g, a), dtype);
}

pt_value *pt_filled(pt_graph *g, pteron_dtype dtype, double value, pt_shape shape)
{
    return pt_broadcast(g, pt_real(g, dtype, value), &shape);
}

pt_value *pt_positions(pt_graph *g, pt_int count, int64_t axis, int rank)
{
    return pt_along(g, pt_iota(g, count), axis, rank);
}

/* ---- Arranging ---- */

uint32_t pt_last_axis(const pt_value *x)
{
    return 1U << x->shape.rank >> 1;
}

pt_value *pt_along(pt_graph *g, pt_value *vector, int64_t axis, int rank)
{
    pt_shape shape = pt_shape_of(g, 0, NULL);
    int along = pt_axis(g, axis, rank);
    for (int i = 0; i < rank; i++)
        pt_shape_push(g, &shape, i == along ? pt_count(g, vector) : pt_int_of(g, 1));
    return pt_reshape(g, vector, &shape);
}

pt_value *pt_element(pt_graph *g, pt_value *x, int64_t axis, int64_t index)
{
    return pt_select(g, x, axis, pt_int_of(g, index));
}

pt_value *pt_concat_two(pt_graph *g, pt_value *a, pt_value *b, int64_t axis)
{
    return pt_concat(g, (pt_value *[]){a, b}, 2, axis);
}

pt_value *pt_join_complex(pt_graph *g, pt_value *real, pt_value *imaginary)
{
    return pt_concat_two(g, pt_unsqueeze(g, real, -1), pt_unsqueeze(g, imaginary, -1), -1);
}

pt_value *pt_pad_axis(pt_graph *g, pt_value *x, int64_t axis, pt_int before, pt_int after,
                      pt_value *fill)
{
    pt_int befores[PT_MAX_RANK], afters[PT_MAX_RANK];
    int padded = pt_axis(g, axis, x->shape.rank);
    for (int i = 0; i < PT_MAX_RANK; i++) {
        befores[i] = i == padded ? before : pt_int_of(g, 0);
        afters[i] = i == padded ? after : pt_int_of(g, 0);
    }
    return pt_pad(g, x, befores, afters, PT_PAD_CONSTANT, fill);
}

/* ---- Arithmetic ---- */

pt_value *pt_multiply_add(pt_graph *g, pt_value *x, double times, double plus)
{
    return pt_binary_real(g, PT_FN_ADD, pt_binary_real(g, PT_FN_MUL, x, times), plus);
}

pt_value *pt_where_negative(pt_graph *g, pt_value *x, pt_value *instead)
{
    return pt_where(g, pt_binary_real(g, PT_FN_LT, x, 0), instead, x);
}
