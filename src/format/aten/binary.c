/* Elementwise operators of several operands, any of which may be a number. */
#include "format/aten/operator.h"

enum { BOTH = PT_ARG(0) | PT_ARG(1) };

/* Bools are added and multiplied as bytes, and become bools again as the result. */
static pteron_dtype arithmetic_dtype(const pt_aten_call *call)
{
    pteron_dtype dtype = pt_arg_promoted(call, BOTH);
    return dtype == PTERON_BOOL ? PTERON_UINT8 : dtype;
}

static pt_value *apply(const pt_aten_call *call, pt_fn fn, pteron_dtype dtype)
{
    return pt_binary(call->g, fn, pt_arg_as(call, 0, dtype), pt_arg_as(call, 1, dtype));
}

/* For functions with steps in them, where rounding a number to a half decides the answer. */
static pt_value *apply_rounded(const pt_aten_call *call, pt_fn fn, size_t first, size_t second)
{
    pteron_dtype dtype = pt_arg_promoted(call, BOTH);
    return pt_binary(call->g, fn, pt_arg_cast(call, first, dtype),
                     pt_arg_cast(call, second, dtype));
}

/* ---- The variant is the function ---- */

static pt_value *arithmetic(pt_aten_call *call)
{
    return apply(call, call->variant, arithmetic_dtype(call));
}

static pt_value *of_floats(pt_aten_call *call)
{
    return apply(call, call->variant, pt_aten_floating(pt_arg_promoted(call, BOTH)));
}

static pt_value *logical(pt_aten_call *call)
{
    return apply(call, call->variant, PTERON_BOOL);
}

static pt_value *exact(pt_aten_call *call)
{
    return apply_rounded(call, call->variant, 0, 1);
}

static pt_value *exact_swapped(pt_aten_call *call)
{
    return apply_rounded(call, call->variant, 1, 0);
}

static pt_value *with_alpha(pt_aten_call *call)
{
    pteron_dtype dtype = arithmetic_dtype(call);
    return pt_binary(call->g, call->variant, pt_arg_as(call, 0, dtype),
                     pt_arg_scale(call, 2, pt_arg_as(call, 1, dtype)));
}

/* ---- The rest ---- */

static pt_value *subtract_from(pt_aten_call *call)
{
    pteron_dtype dtype = arithmetic_dtype(call);
    return pt_sub(call->g, pt_arg_as(call, 1, dtype),
                  pt_arg_scale(call, 2, pt_arg_as(call, 0, dtype)));
}

static pt_value *divide(pt_aten_call *call)
{
    static const char *const modes[] = {"trunc", "floor", NULL};
    pteron_dtype dtype = arithmetic_dtype(call);
    if (!pt_arg_given(call, 2))
        return apply(call, PT_FN_DIV, pt_aten_floating(dtype));
    if (pt_arg_choice(call, 2, modes))
        return apply(call, PT_FN_FLOOR_DIV, dtype);
    pt_value *quotient = apply(call, PT_FN_DIV, dtype);
    if (pt_is_half(dtype))
        quotient = pt_widen(call->g, pt_cast(call->g, quotient, dtype));
    return pt_is_float(dtype) ? pt_unary(call->g, PT_FN_TRUNC, quotient) : quotient;
}

/* As in PyTorch, the common exponents do without the general function. NULL for the others. */
static pt_value *common_power(pt_graph *g, pt_value *x, double exponent)
{
    if (exponent == 3)
        return pt_mul(g, pt_mul(g, x, x), x);
    if (!pt_is_float(x->dtype))
        return NULL;
    if (exponent == 0.5 || exponent == -0.5)
        return pt_unary(g, exponent > 0 ? PT_FN_SQRT : PT_FN_RSQRT, x);
    if (exponent == -1 || exponent == -2)
        return pt_div(g, pt_real(g, x->dtype, 1), exponent == -1 ? x : pt_mul(g, x, x));
    return NULL;
}

static pt_value *power(pt_aten_call *call)
{
    pteron_dtype dtype = arithmetic_dtype(call);
    pt_value *x = pt_arg_as(call, 0, dtype);
    pt_value *exponent = pt_arg_as(call, 1, dtype);
    double number = 0;
    bool is_number = pt_arg(call, 1)->kind != PT_ATEN_TENSOR && pt_is_uniform(exponent, &number);
    pt_value *common = is_number ? common_power(call->g, x, number) : NULL;
    return common ? common : pt_binary(call->g, PT_FN_POW, x, exponent);
}

static pt_value *clamp(pt_aten_call *call)
{
    enum { LOW = 1, HIGH };
    pt_graph *g = call->g;
    pteron_dtype dtype = pt_arg_promoted(call, PT_ARG(0) | PT_ARG(LOW) | PT_ARG(HIGH));
    pt_value *x = pt_arg_as(call, 0, dtype);
    if (!pt_arg_given(call, LOW))
        return pt_binary(g, PT_FN_MIN, x, pt_arg_cast(call, HIGH, dtype));
    if (!pt_arg_given(call, HIGH))
        return pt_binary(g, PT_FN_MAX, x, pt_arg_cast(call, LOW, dtype));
    return pt_ternary(g, PT_FN_CLAMP, x, pt_arg_cast(call, LOW, dtype),
                      pt_arg_cast(call, HIGH, dtype));
}

static pt_value *where(pt_aten_call *call)
{
    pteron_dtype dtype = pt_arg_promoted(call, PT_ARG(1) | PT_ARG(2));
    return pt_where(call->g, pt_arg_as(call, 0, PTERON_BOOL), pt_arg_as(call, 1, dtype),
                    pt_arg_as(call, 2, dtype));
}

static pt_value *masked_fill(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    return pt_where(call->g, pt_arg_as(call, 1, PTERON_BOOL),
                    pt_arg_cast(call, 2, pt_arg(call, 0)->dtype), x);
}

const pt_aten_op pt_aten_binary_ops[] = {
    {"aten::add", with_alpha, PT_FN_ADD, .linear = BOTH},
    {"aten::atan2", of_floats, PT_FN_ATAN2},
    {"aten::bitwise_and", exact, PT_FN_AND},
    {"aten::bitwise_left_shift", exact, PT_FN_SHL},
    {"aten::bitwise_or", exact, PT_FN_OR},
    {"aten::bitwise_right_shift", exact, PT_FN_SHR},
    {"aten::bitwise_xor", exact, PT_FN_XOR},
    {"aten::clamp", clamp},
    {"aten::div", divide},
    {"aten::eq", exact, PT_FN_EQ},
    {"aten::floor_divide", arithmetic, PT_FN_FLOOR_DIV},
    {"aten::fmod", exact, PT_FN_REM},
    {"aten::ge", exact_swapped, PT_FN_LE},
    {"aten::gt", exact_swapped, PT_FN_LT},
    {"aten::le", exact, PT_FN_LE},
    {"aten::logical_and", logical, PT_FN_AND},
    {"aten::logical_or", logical, PT_FN_OR},
    {"aten::logical_xor", logical, PT_FN_XOR},
    {"aten::lt", exact, PT_FN_LT},
    {"aten::masked_fill", masked_fill, .linear = PT_ARG(0) | PT_ARG(2)},
    {"aten::maximum", exact, PT_FN_MAX},
    {"aten::minimum", exact, PT_FN_MIN},
    {"aten::mul", arithmetic, PT_FN_MUL},
    {"aten::ne", exact, PT_FN_NE},
    {"aten::pow", power},
    {"aten::remainder", exact, PT_FN_MOD},
    {"aten::rsub", subtract_from, .linear = BOTH},
    {"aten::sub", with_alpha, PT_FN_SUB, .linear = BOTH},
    {"aten::where", where, .linear = PT_ARG(1) | PT_ARG(2)},
    {NULL},
};
