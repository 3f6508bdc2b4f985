#include "format/tflite/pieces.h"

pt_value *pt_tfl_require_rank(pt_graph *g, pt_value *x, int rank)
{
    if (x->shape.rank != rank)
        return pt_invalid(g, "an operand is %s, wanted rank %d", pt_value_text(x).text, rank);
    return x;
}

pt_value *pt_tfl_require_dtype(pt_graph *g, pt_value *x, pteron_dtype dtype)
{
    if (x->dtype != dtype)
        return pt_invalid(g, "an operand is %s, wanted %s", pt_value_text(x).text,
                          pteron_dtype_name(dtype));
    return x;
}

bool pt_tfl_may_hold_extents(const pt_value *x)
{
    pt_int length = x->shape.dim[0];
    return (x->dtype == PTERON_INT32 || x->dtype == PTERON_INT64) && x->shape.rank <= 1 &&
           pt_is_static(length) && length->offset >= 1 && length->offset <= PT_MAX_RANK;
}

uint32_t pt_tfl_last_axis(const pt_value *x)
{
    return 1U << x->shape.rank >> 1;
}

pt_shape pt_tfl_shape(pt_graph *g, size_t rank, const pt_int *extents)
{
    pt_shape shape = pt_shape_of(g, 0, NULL);
    for (size_t axis = 0; axis < rank; axis++)
        pt_shape_push(g, &shape, extents[axis]);
    return shape;
}

pt_value *pt_tfl_reshape(pt_graph *g, pt_value *x, pt_shape shape)
{
    return pt_reshape(g, x, &shape);
}

pt_value *pt_tfl_filled(pt_graph *g, pteron_dtype dtype, double value, pt_shape shape)
{
    return pt_broadcast(g, pt_real(g, dtype, value), &shape);
}

pt_value *pt_tfl_pair(pt_graph *g, float first, float second)
{
    float pair[] = {first, second};
    pt_shape shape = PT_TFL_SHAPE(g, pt_int_of(g, 2));
    return pt_constant_copy(g, PTERON_FLOAT32, &shape, (pt_bytes){(uint8_t *)pair, sizeof pair});
}

pt_value *pt_tfl_element(pt_graph *g, pt_value *x, int64_t axis, int64_t index)
{
    return pt_select(g, x, axis, pt_int_of(g, index));
}

pt_value *pt_tfl_join(pt_graph *g, pt_value *a, pt_value *b, int64_t axis)
{
    return pt_concat(g, (pt_value *[]){a, b}, 2, axis);
}

pt_value *pt_tfl_trailing(pt_graph *g, pt_value *x, int rank)
{
    pt_shape shape = x->shape;
    while (shape.rank < rank && pt_graph_ok(g))
        pt_shape_push(g, &shape, g->one);
    return pt_reshape(g, x, &shape);
}

pt_value *pt_tfl_positions(pt_graph *g, pt_int count, int axis, int rank)
{
    return pt_tfl_trailing(g, pt_to_rank(g, pt_iota(g, count), axis + 1), rank);
}

pt_value *pt_tfl_pad_axis(pt_graph *g, pt_value *x, int64_t axis, pt_int before, pt_int after,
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

pt_value *pt_tfl_join_complex(pt_graph *g, pt_value *real, pt_value *imaginary)
{
    return pt_tfl_join(g, pt_unsqueeze(g, real, -1), pt_unsqueeze(g, imaginary, -1), -1);
}

pt_value *pt_tfl_real_fft(pt_graph *g, pt_value *x, pt_int length)
{
    pt_int zero = pt_int_of(g, 0);
    x = pt_tfl_pad_axis(g, x, -1, zero, pt_int_sub(g, length, pt_dim(g, x, -1)), NULL);
    x = pt_fft(g, pt_tfl_pad_axis(g, pt_unsqueeze(g, x, -1), -1, zero, g->one, NULL), -1, false);
    pt_int bins = pt_int_add(g, pt_int_floor_div(g, length, pt_int_of(g, 2)), g->one);
    return pt_slice(g, x, -2, zero, bins, 1);
}

pt_value *pt_tfl_call(pt_graph *g, pteron_custom_function function, void *context,
                      pt_value *const *inputs, size_t input_count, pteron_dtype dtype,
                      pt_shape shape)
{
    pt_result_type type = {dtype, shape, false};
    pt_value *result = g->stand_in;
    pt_call(g, &(pt_callee){function, context, 1, &type}, inputs, input_count, &result);
    return result;
}
