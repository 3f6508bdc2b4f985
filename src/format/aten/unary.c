/* Elementwise operators of one tensor, activations among them. */
#include "format/aten/operator.h"

#include <float.h>
#include <math.h>

static pt_value *float_input(const pt_aten_call *call)
{
    return pt_arg_as(call, 0, pt_aten_floating(pt_arg(call, 0)->dtype));
}

static pt_value *is_positive(pt_graph *g, pt_value *x)
{
    return pt_binary(g, PT_FN_LT, pt_real(g, x->dtype, 0), x);
}

/* ---- The variant is the function ---- */

static pt_value *of_float(pt_aten_call *call)
{
    return pt_unary(call->g, call->variant, float_input(call));
}

static pt_value *of_any(pt_aten_call *call)
{
    return pt_unary(call->g, call->variant, pt_arg_tensor(call, 0));
}

static pt_value *to_whole(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    return pt_is_float(x->dtype) ? of_any(call) : x;
}

static pt_value *round_to_decimals(pt_aten_call *call)
{
    pt_graph *g = call->g;
    double decimals = pt_arg_real(call, 1, 0);
    if (decimals == 0)
        return to_whole(call);
    double unit = pow(10, fabs(decimals));
    pt_value *x = pt_binary_real(g, decimals > 0 ? PT_FN_MUL : PT_FN_DIV, float_input(call), unit);
    return pt_binary_real(g, decimals > 0 ? PT_FN_DIV : PT_FN_MUL, pt_unary(g, PT_FN_ROUND, x),
                          unit);
}

/* ---- Composites ---- */

/* The variant is the base. Models take the floor of this, so a result that is within rounding of a
 * whole number is made that number. */
static pt_value *logarithm(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *natural = pt_unary(g, PT_FN_LOG, float_input(call));
    pt_value *y = pt_binary_real(g, PT_FN_MUL, natural, 1 / log(call->variant));
    pt_value *whole = pt_unary(g, PT_FN_ROUND, y);
    double epsilon = y->dtype == PTERON_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    pt_value *slack = pt_binary_real(g, PT_FN_MUL, pt_unary(g, PT_FN_ABS, y), 2 * epsilon);
    pt_value *distance = pt_unary(g, PT_FN_ABS, pt_sub(g, y, whole));
    return pt_where(g, pt_binary(g, PT_FN_LE, distance, slack), whole, y);
}

/* The sign of NaN is 0. */
static pt_value *sign(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    if (pt_is_float(x->dtype))
        x = pt_where(g, pt_binary(g, PT_FN_EQ, x, x), x, pt_real(g, x->dtype, 0));
    return x->dtype == PTERON_BOOL ? x : pt_unary(g, PT_FN_SIGN, x);
}

static pt_value *reciprocal(pt_aten_call *call)
{
    pt_value *x = float_input(call);
    return pt_div(call->g, pt_real(call->g, x->dtype, 1), x);
}

static pt_value *logit(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = float_input(call);
    double epsilon = pt_arg_real(call, 1, -1);
    if (epsilon >= 0) {
        /* Not a clamp: where the bounds cross, what is below both gets the lower. */
        pt_value *low = pt_real(g, x->dtype, epsilon);
        x = pt_where(g, pt_binary(g, PT_FN_LT, x, low), low,
                     pt_binary_real(g, PT_FN_MIN, x, 1 - epsilon));
    }
    return pt_unary(g, PT_FN_LOG, pt_div(g, x, pt_sub(g, pt_real(g, x->dtype, 1), x)));
}

static pt_value *is_infinite(pt_aten_call *call)
{
    pt_value *magnitude = pt_unary(call->g, PT_FN_ABS, float_input(call));
    return pt_binary_real(call->g, PT_FN_EQ, magnitude, INFINITY);
}

static pt_value *is_nan(pt_aten_call *call)
{
    pt_value *x = float_input(call);
    return pt_binary(call->g, PT_FN_NE, x, x);
}

static pt_value *logical_not(pt_aten_call *call)
{
    return pt_unary(call->g, PT_FN_NOT, pt_arg_as(call, 0, PTERON_BOOL));
}

/* ---- Activations ---- */

static pt_value *relu(pt_aten_call *call)
{
    return pt_clamp(call->g, pt_arg_tensor(call, 0), 0, INFINITY);
}

static pt_value *hardtanh(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    return pt_ternary(call->g, PT_FN_CLAMP, x, pt_arg_or(call, 1, x->dtype, -1),
                      pt_arg_or(call, 2, x->dtype, 1));
}

static pt_value *hardsigmoid(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *shifted = pt_binary_real(g, PT_FN_ADD, float_input(call), 3);
    return pt_binary_real(g, PT_FN_DIV, pt_clamp(g, shifted, 0, 6), 6);
}

static pt_value *hardshrink(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = float_input(call);
    pt_value *limit = pt_arg_or(call, 1, x->dtype, 0.5);
    pt_value *is_small = pt_binary(g, PT_FN_LE, pt_unary(g, PT_FN_ABS, x), limit);
    return pt_where(g, is_small, pt_real(g, x->dtype, 0), x);
}

static pt_value *leaky_relu(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = float_input(call);
    return pt_where(g, is_positive(g, x), x, pt_mul(g, x, pt_arg_or(call, 1, x->dtype, 0.01)));
}

static pt_value *elu(pt_aten_call *call)
{
    enum { ALPHA = 1, SCALE, INPUT_SCALE };
    pt_graph *g = call->g;
    pt_value *x = float_input(call);
    pt_value *curve = pt_unary(g, PT_FN_EXPM1, pt_arg_scale(call, INPUT_SCALE, x));
    return pt_arg_scale(call, SCALE,
                        pt_where(g, is_positive(g, x), x, pt_arg_scale(call, ALPHA, curve)));
}

static pt_value *gelu(pt_aten_call *call)
{
    static const char *const forms[] = {"none", "tanh", NULL};
    pt_fn fn = pt_arg_choice(call, 1, forms) ? PT_FN_GELU_TANH : PT_FN_GELU;
    return pt_unary(call->g, fn, float_input(call));
}

static pt_value *glu(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = float_input(call);
    int axis = pt_arg_axis(call, 1, x, -1);
    pt_int half = pt_int_floor_div(g, pt_dim(g, x, axis), pt_int_of(g, 2));
    pt_require_equal(g, pt_dim(g, x, axis), pt_int_add(g, half, half), "the halved extent");
    pt_value *gate = pt_unary(g, PT_FN_SIGMOID, pt_slice(g, x, axis, half, half, 1));
    return pt_mul(g, pt_aten_head(g, x, axis, half), gate);
}

const pt_aten_op pt_aten_unary_ops[] = {
    {"aten::abs", of_any, PT_FN_ABS},
    {"aten::acos", of_float, PT_FN_ACOS},
    {"aten::acosh", of_float, PT_FN_ACOSH},
    {"aten::asin", of_float, PT_FN_ASIN},
    {"aten::asinh", of_float, PT_FN_ASINH},
    {"aten::atan", of_float, PT_FN_ATAN},
    {"aten::atanh", of_float, PT_FN_ATANH},
    {"aten::bitwise_not", of_any, PT_FN_NOT},
    {"aten::ceil", to_whole, PT_FN_CEIL},
    {"aten::cos", of_float, PT_FN_COS},
    {"aten::cosh", of_float, PT_FN_COSH},
    {"aten::elu", elu},
    {"aten::erf", of_float, PT_FN_ERF},
    {"aten::exp", of_float, PT_FN_EXP},
    {"aten::expm1", of_float, PT_FN_EXPM1},
    {"aten::floor", to_whole, PT_FN_FLOOR},
    {"aten::gelu", gelu},
    {"aten::glu", glu},
    {"aten::hardshrink", hardshrink},
    {"aten::hardsigmoid", hardsigmoid},
    {"aten::hardswish", of_float, PT_FN_HARDSWISH},
    {"aten::hardtanh", hardtanh},
    {"aten::isinf", is_infinite},
    {"aten::isnan", is_nan},
    {"aten::leaky_relu", leaky_relu},
    {"aten::log", of_float, PT_FN_LOG},
    {"aten::log10", logarithm, 10},
    {"aten::log1p", of_float, PT_FN_LOG1P},
    {"aten::log2", logarithm, 2},
    {"aten::logical_not", logical_not},
    {"aten::logit", logit},
    {"aten::neg", of_any, PT_FN_NEG, .linear = PT_ARG(0)},
    {"aten::reciprocal", reciprocal},
    {"aten::relu", relu},
    {"aten::round", round_to_decimals, PT_FN_ROUND},
    {"aten::rsqrt", of_float, PT_FN_RSQRT},
    {"aten::sigmoid", of_float, PT_FN_SIGMOID},
    {"aten::sign", sign},
    {"aten::silu", of_float, PT_FN_SILU},
    {"aten::sin", of_float, PT_FN_SIN},
    {"aten::sinh", of_float, PT_FN_SINH},
    {"aten::sqrt", of_float, PT_FN_SQRT},
    {"aten::tan", of_float, PT_FN_TAN},
    {"aten::tanh", of_float, PT_FN_TANH},
    {"aten::trunc", to_whole, PT_FN_TRUNC},
    {NULL},
};
