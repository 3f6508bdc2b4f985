/* Operations along axes: reductions, running sums, sorting and softmax. */
#include "format/coreml/call.h"
#include "format/operators.h"

#include <math.h>

static pt_value *reduce_as_asked(const pt_mil_call *c, pt_value *x, pt_combine combine)
{
    return pt_reduce(c->g, x, combine, pt_mil_axes(c, x->shape.rank), pt_mil_flag(c, "keep_dims"));
}

static pt_value *float_x(const pt_mil_call *c)
{
    return pt_cast(c->g, pt_mil_tensor(c, "x"), PTERON_FLOAT32);
}

static pt_value *reduce(pt_mil_call *c)
{
    pt_value *x = c->variant == PT_COMBINE_MEAN ? float_x(c) : pt_mil_tensor(c, "x");
    return reduce_as_asked(c, x, c->variant);
}

static pt_value *l1_norm(pt_mil_call *c)
{
    return reduce_as_asked(c, pt_unary(c->g, PT_FN_ABS, pt_mil_tensor(c, "x")), PT_COMBINE_SUM);
}

static pt_value *sum_square(pt_mil_call *c)
{
    pt_value *x = pt_mil_tensor(c, "x");
    return reduce_as_asked(c, pt_mul(c->g, x, x), PT_COMBINE_SUM);
}

static pt_value *l2_norm(pt_mil_call *c)
{
    return pt_unary(c->g, PT_FN_SQRT, pt_cast(c->g, sum_square(c), PTERON_FLOAT32));
}

static pt_value *log_sum(pt_mil_call *c)
{
    return pt_unary(c->g, PT_FN_LOG, reduce_as_asked(c, float_x(c), PT_COMBINE_SUM));
}

static pt_value *log_sum_exp(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = float_x(c);
    pt_value *top = pt_reduce(g, x, PT_COMBINE_MAX, pt_mil_axes(c, x->shape.rank), true);
    pt_value *is_infinite = pt_binary_real(g, PT_FN_EQ, pt_unary(g, PT_FN_ABS, top), INFINITY);
    pt_value *shift = pt_where(g, is_infinite, pt_real(g, x->dtype, 0), top);
    pt_value *sum = reduce_as_asked(c, pt_unary(g, PT_FN_EXP, pt_sub(g, x, shift)), PT_COMBINE_SUM);
    return pt_add(g, pt_unary(g, PT_FN_LOG, sum), pt_reshape(g, shift, &sum->shape));
}

static pt_value *arg_reduce(pt_mil_call *c)
{
    return pt_arg_reduce(c->g, pt_mil_tensor(c, "x"), c->variant, pt_mil_int(c, "axis", -1),
                         pt_mil_flag(c, "keep_dims"));
}

static pt_value *cumsum(pt_mil_call *c)
{
    return pt_running_sum(c->g, pt_mil_tensor(c, "x"), pt_mil_int(c, "axis", 0),
                          pt_mil_flag(c, "exclusive"), pt_mil_flag(c, "reverse"));
}

/* All of them for a count of -1. */
static pt_indexed first_sorted(const pt_mil_call *c, pt_int count)
{
    pt_value *x = pt_mil_tensor(c, "x");
    int64_t axis = pt_mil_int(c, "axis", -1);
    return pt_sort(c->g, x, axis, pt_int_is(count, -1) ? pt_dim(c->g, x, axis) : count,
                   !pt_mil_flag(c, "ascending"));
}

static pt_value *argsort(pt_mil_call *c)
{
    return first_sorted(c, pt_int_of(c->g, -1)).indices;
}

static pt_value *topk(pt_mil_call *c)
{
    pt_int k = pt_mil_has(c, "k") ? pt_mil_read_exactly(c, "k", 1).at[0] : pt_int_of(c->g, 1);
    pt_indexed top = first_sorted(c, k);
    pt_mil_yield(c, 1, top.indices);
    return top.values;
}

static pt_value *softmax(pt_mil_call *c)
{
    return pt_softmax(c->g, float_x(c), pt_mil_int(c, "axis", -1), (pt_softmax_attrs){0});
}

const pt_mil_op pt_mil_reduction_ops[] = {
    {"reduce_sum", reduce, PT_COMBINE_SUM},
    {"reduce_prod", reduce, PT_COMBINE_PRODUCT},
    {"reduce_min", reduce, PT_COMBINE_MIN},
    {"reduce_max", reduce, PT_COMBINE_MAX},
    {"reduce_mean", reduce, PT_COMBINE_MEAN},
    {"reduce_l1_norm", l1_norm},
    {"reduce_l2_norm", l2_norm},
    {"reduce_sum_square", sum_square},
    {"reduce_log_sum", log_sum},
    {"reduce_log_sum_exp", log_sum_exp},
    {"reduce_argmin", arg_reduce, PT_COMBINE_MIN},
    {"reduce_argmax", arg_reduce, PT_COMBINE_MAX},
    {"cumsum", cumsum},
    {"argsort", argsort},
    {"topk", topk},
    {"softmax", softmax},
    {0},
};
