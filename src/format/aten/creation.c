/* Tensors made from nothing: constants, ranges and random numbers. Their dtype is as declared. */
#include "format/aten/operator.h"
#include "format/random.h"

/* The variant is the number. An "empty" tensor is zeros, so that runs repeat. */
static pt_value *constant(pt_aten_call *call)
{
    pt_shape shape = pt_arg_shape(call, 0);
    return pt_filled(call->g, pt_compute_dtype(pt_result_dtype(call)), call->variant, shape);
}

static pt_value *full(pt_aten_call *call)
{
    pt_shape shape = pt_arg_shape(call, 0);
    return pt_broadcast(call->g, pt_arg_cast(call, 1, pt_result_dtype(call)), &shape);
}

static pt_value *full_like(pt_aten_call *call)
{
    return pt_broadcast(call->g, pt_arg_cast(call, 1, pt_result_dtype(call)),
                        &pt_arg_tensor(call, 0)->shape);
}

static pt_value *scalar_tensor(pt_aten_call *call)
{
    return pt_arg_cast(call, 0, pt_result_dtype(call));
}

/* ---- Ranges ---- */

enum { START, END, STEP, BOUNDS };

static pt_int range_count(const pt_aten_call *bounds)
{
    pt_graph *g = bounds->g;
    if (!pt_is_float(pt_arg_promoted(bounds, PT_ARG(BOUNDS) - 1))) {
        pt_int length = pt_int_sub(g, pt_arg_int(bounds, END, 0), pt_arg_int(bounds, START, 0));
        return pt_int_ceil_div(g, length, pt_arg_int(bounds, STEP, 1));
    }
    pt_value *length = pt_sub(g, pt_arg_as(bounds, END, PTERON_FLOAT64),
                              pt_arg_or(bounds, START, PTERON_FLOAT64, 0));
    pt_value *steps = pt_div(g, length, pt_arg_or(bounds, STEP, PTERON_FLOAT64, 1));
    return pt_item(g, pt_cast(g, pt_unary(g, PT_FN_CEIL, steps), PTERON_INT64), 0);
}

static pt_value *arange(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_aten_value given[BOUNDS] = {[END] = *pt_arg(call, 0)};
    if (pt_overload_has(call, "start")) {
        given[START] = *pt_arg(call, 0);
        given[END] = *pt_arg(call, 1);
    }
    if (pt_overload_has(call, "start_"))
        given[STEP] = *pt_arg(call, 2);
    pt_aten_call bounds = {.g = g, .args = given, .arg_count = BOUNDS};

    /* Whole numbers are counted exactly, whatever they become. */
    bool is_real = pt_is_float(pt_result_dtype(call)) &&
                   pt_is_float(pt_arg_promoted(&bounds, PT_ARG(START) | PT_ARG(STEP)));
    pteron_dtype dtype = is_real ? pt_compute_dtype(pt_result_dtype(call)) : PTERON_INT64;
    pt_value *steps =
        pt_cast(g, pt_iota(g, pt_int_max(g, range_count(&bounds), pt_int_of(g, 0))), dtype);
    return pt_add(g, pt_arg_scale(&bounds, STEP, steps), pt_arg_or(&bounds, START, dtype, 0));
}

/* ---- Random numbers ---- */

static pt_value *uniform(pt_aten_call *call)
{
    pt_shape shape = pt_arg_shape(call, 0);
    return pt_random_fractions(call->g, &shape, pt_result_dtype(call));
}

static pt_value *normal(pt_aten_call *call)
{
    pt_shape shape = pt_arg_shape(call, 0);
    return pt_random_normal(call->g, &shape);
}

static pt_value *permutation(pt_aten_call *call)
{
    pt_shape shape = pt_arg_shape(call, 0);
    pt_value *keys = pt_random_bits(call->g, &shape);
    return pt_sort(call->g, keys, 0, pt_count(call->g, keys), false).indices;
}

static pt_value *dropout(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    double rate = pt_arg_flag(call, 2, true) ? pt_arg_real(call, 1, 0) : 0;
    if (rate == 0) {
        pt_result_set(call, 1, pt_filled(g, PTERON_BOOL, true, x->shape));
        return x;
    }
    pt_value *kept = pt_binary(g, PT_FN_LE, pt_real(g, PTERON_FLOAT32, rate),
                               pt_random_fractions(g, &x->shape, PTERON_FLOAT32));
    pt_result_set(call, 1, kept);
    return pt_binary_real(g, PT_FN_MUL, pt_mul(g, x, pt_cast(g, kept, x->dtype)),
                          rate < 1 ? 1 / (1 - rate) : 0);
}

const pt_aten_op pt_aten_creation_ops[] = {
    {"aten::arange", arange},
    {"aten::empty", constant, 0},
    {"aten::empty_strided", constant, 0},
    {"aten::full", full, .linear = PT_ARG(1)},
    {"aten::full_like", full_like, .linear = PT_ARG(0) | PT_ARG(1)},
    {"aten::native_dropout", dropout},
    {"aten::ones", constant, 1},
    {"aten::rand", uniform},
    {"aten::randn", normal},
    {"aten::randperm", permutation},
    {"aten::scalar_tensor", scalar_tensor, .linear = PT_ARG(0)},
    {"aten::zeros", constant, 0},
    {"dim_order_ops::_empty_dim_order", constant, 0},
    {NULL},
};
