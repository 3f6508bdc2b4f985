/* Operators that combine, rank or count along axes. */
#include "format/operators.h"
#include "format/tflite/operator.h"

static uint32_t listed_axes(pt_graph *g, const pt_tfl_op *op, const pt_value *x)
{
    uint32_t axes = 0;
    for (size_t i = 0, count = pt_tfl_length(op, 1); i < count; i++)
        axes |= 1U << pt_axis(g, pt_tfl_static_item(op, 1, i), x->shape.rank);
    return axes;
}

static bool keeps_axes(const pt_tfl_op *op)
{
    enum { KEEP_AXES };
    return pt_fb_bool(op->options, KEEP_AXES);
}

static pt_value *reduce(pt_graph *g, const pt_tfl_op *op, pt_value *x, pt_combine combine)
{
    return pt_reduce(g, x, combine, listed_axes(g, op, x), keeps_axes(op));
}

static pt_value *sum(pt_graph *g, const pt_tfl_op *op)
{
    return reduce(g, op, pt_tfl_real(op, 0), PT_COMBINE_SUM);
}

/* The result is quantized as the input is. */
static pt_value *extreme(pt_graph *g, const pt_tfl_op *op)
{
    return reduce(g, op, pt_tfl_input(op, 0), (pt_combine)op->row->variant);
}

/* Converters count elements with it. Multiplying keeps the count known to pt_item. */
static pt_value *product(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_real(op, 0);
    if (!pt_tfl_may_hold_extents(x) || !x->shape.rank || !listed_axes(g, op, x))
        return reduce(g, op, x, PT_COMBINE_PRODUCT);
    pt_value *y = pt_element(g, x, 0, 0);
    for (int64_t i = 1; i < x->shape.dim[0]->offset; i++)
        y = pt_mul(g, y, pt_element(g, x, 0, i));
    return pt_to_rank(g, y, keeps_axes(op));
}

static pt_value *mean(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_real(op, 0);
    if (pt_is_float(x->dtype))
        return reduce(g, op, x, PT_COMBINE_MEAN);
    pt_value *total = reduce(g, op, pt_cast(g, x, PTERON_INT64), PT_COMBINE_SUM);
    pt_int count = pt_int_floor_div(g, pt_count(g, x), pt_int_max(g, pt_count(g, total), g->one));
    return pt_cast(g, pt_div(g, total, pt_int_tensor(g, count)), x->dtype);
}

static pt_value *arg_extreme(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *index = pt_arg_reduce(g, pt_tfl_input(op, 0), (pt_combine)op->row->variant,
                                    pt_tfl_static_item(op, 1, 0), false);
    return pt_cast(g, index, pt_tfl_result(op, 0)->dtype);
}

static pt_value *cumsum(pt_graph *g, const pt_tfl_op *op)
{
    enum { EXCLUSIVE, REVERSE };
    pt_value *x = pt_tfl_real(op, 0);
    return pt_running_sum(g, x, pt_tfl_static_item(op, 1, 0), pt_fb_bool(op->options, EXCLUSIVE),
                          pt_fb_bool(op->options, REVERSE));
}

static pt_value *topk(pt_graph *g, const pt_tfl_op *op)
{
    pt_indexed top = pt_sort(g, pt_tfl_input(op, 0), -1, pt_tfl_item(op, 1, 0), true);
    pt_tfl_yield(op, 1, pt_cast(g, top.indices, pt_tfl_result(op, 1)->dtype));
    return top.values;
}

/* A bucket's number is the count of boundaries that the element is not below. */
static pt_value *bucketize(pt_graph *g, const pt_tfl_op *op)
{
    enum { BOUNDARIES };
    pt_fb_vector listed = pt_fb_list(op->options, BOUNDARIES, 4);
    pt_shape shape = PT_SHAPE(g, pt_int_of(g, (int64_t)listed.count));
    pt_value *boundaries = pt_constant_in_file(g, PTERON_FLOAT32, &shape, pt_fb_list_bytes(listed));
    pt_value *x = pt_unsqueeze(g, pt_tfl_real(op, 0), -1);
    pteron_dtype dtype = pt_is_float(x->dtype) ? x->dtype : PTERON_FLOAT32;
    pt_value *below = pt_binary(g, PT_FN_LT, pt_cast(g, x, dtype), pt_cast(g, boundaries, dtype));
    return pt_reduce(g, pt_cast(g, pt_unary(g, PT_FN_NOT, below), PTERON_INT32), PT_COMBINE_SUM,
                     pt_last_axis(x), false);
}

const pt_tfl_row pt_tfl_reductions[] = {
    {"SUM", sum},
    {"MEAN", mean},
    {"REDUCE_PROD", product},
    {"REDUCE_MAX", extreme, PT_COMBINE_MAX},
    {"REDUCE_MIN", extreme, PT_COMBINE_MIN},
    {"REDUCE_ANY", extreme, PT_COMBINE_MAX},
    {"REDUCE_ALL", extreme, PT_COMBINE_MIN},
    {"ARG_MAX", arg_extreme, PT_COMBINE_MAX},
    {"ARG_MIN", arg_extreme, PT_COMBINE_MIN},
    {"CUMSUM", cumsum},
    {"TOPK_V2", topk},
    {"BUCKETIZE", bucketize},
    {0},
};
