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

pt_value *pt_tfl_reshape(pt_graph *g, pt_value *x, pt_shape shape)
{
    return pt_reshape(g, x, &shape);
}

pt_value *pt_tfl_pair(pt_graph *g, float first, float second)
{
    float pair[] = {first, second};
    pt_shape shape = PT_SHAPE(g, pt_int_of(g, 2));
    return pt_constant_copy(g, PTERON_FLOAT32, &shape, (pt_bytes){(uint8_t *)pair, sizeof pair});
}

pt_value *pt_tfl_trailing(pt_graph *g, pt_value *x, int rank)
{
    pt_shape shape = x->shape;
    while (shape.rank < rank && pt_graph_ok(g))
        pt_shape_push(g, &shape, g->one);
    return pt_reshape(g, x, &shape);
}

pt_value *pt_tfl_real_fft(pt_graph *g, pt_value *x, pt_int length)
{
    pt_int zero = pt_int_of(g, 0);
    x = pt_pad_axis(g, x, -1, zero, pt_int_sub(g, length, pt_dim(g, x, -1)), NULL);
    x = pt_fft(g, pt_pad_axis(g, pt_unsqueeze(g, x, -1), -1, zero, g->one, NULL), -1, false);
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
