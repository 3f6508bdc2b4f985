/* Arithmetic, comparisons and activations. */
#include "format/coreml/call.h"

#include <float.h>
#include <math.h>

static pt_value *as_float(pt_graph *g, pt_value *x)
{
    return pt_is_float(x->dtype) ? x : pt_cast(g, x, PTERON_FLOAT32);
}

static pt_value *float_x(const pt_mil_call *c)
{
    return as_float(c->g, pt_mil_tensor(c, "x"));
}

static const pt_mil_call *made_by(const pt_mil_call *c, const char *name, const char *type)
{
    const pt_mil_call *source = pt_mil_operand(c, name).source;
    return source && pt_bytes_equal(source->operation->type, type) ? source : NULL;
}

/* A cast is this too, since every result is converted to its declared type. */
static pt_value *identity(pt_mil_call *c)
{
    return pt_mil_stored(c, "x");
}

static pt_value *unary(pt_mil_call *c)
{
    return pt_unary(c->g, c->variant, pt_mil_tensor(c, "x"));
}

static pt_value *float_unary(pt_mil_call *c)
{
    return pt_unary(c->g, c->variant, float_x(c));
}

static pt_value *rounding(pt_mil_call *c)
{
    pt_value *x = pt_mil_tensor(c, "x");
    return pt_is_float(x->dtype) ? pt_unary(c->g, c->variant, x) : x;
}

/* A subnormal epsilon, such as log's default, is nothing to a processor that flushes those, so
 * leaving it out gives every device the same answer. A norm has an epsilon of its own before
 * rsqrt's, and is recognised only if the two become one. */
static pt_value *x_plus_epsilon(const pt_mil_call *c, double fallback)
{
    double epsilon = pt_mil_real(c, "epsilon", fallback), earlier;
    pt_value *x = float_x(c);
    if (fabs(epsilon) < FLT_MIN)
        return x;
    const pt_mil_call *sum = made_by(c, "x", "add");
    if (sum && pt_shape_same(&float_x(sum)->shape, &x->shape) &&
        pt_is_uniform(pt_mil_tensor(sum, "y"), &earlier) && fabs(earlier) < 1)
        return pt_binary_real(c->g, PT_FN_ADD, float_x(sum), earlier + epsilon);
    return pt_binary_real(c->g, PT_FN_ADD, x, epsilon);
}

static pt_value *logarithm(pt_mil_call *c)
{
    return pt_unary(c->g, PT_FN_LOG, x_plus_epsilon(c, 0));
}

static pt_value *inverse_root(pt_mil_call *c)
{
    return pt_unary(c->g, PT_FN_RSQRT, x_plus_epsilon(c, 1e-12));
}

static pt_value *inverse(pt_mil_call *c)
{
    pt_value *x = x_plus_epsilon(c, 1e-4);
    return pt_div(c->g, pt_real(c->g, x->dtype, 1), x);
}

static pt_value *power_of_two(pt_mil_call *c)
{
    pt_value *x = pt_mil_tensor(c, "x");
    return pt_binary(c->g, PT_FN_POW, pt_integer(c->g, x->dtype, 2), x);
}

static pt_value *square(pt_mil_call *c)
{
    pt_value *x = pt_mil_tensor(c, "x");
    return pt_mul(c->g, x, x);
}

static pt_value *binary(pt_mil_call *c)
{
    return pt_binary(c->g, c->variant, pt_mil_tensor(c, "x"), pt_mil_tensor(c, "y"));
}

static pt_value *swapped(pt_mil_call *c)
{
    return pt_binary(c->g, c->variant, pt_mil_tensor(c, "y"), pt_mil_tensor(c, "x"));
}

/* MIL has no hardswish. Its converter writes t * sigmoid_hard(t, 1/6, 1/2), where t is
 * thresholded_relu(x, -3), and may round the sixth to a half. */
static pt_value *multiply(pt_mil_call *c)
{
    const pt_mil_call *cut = made_by(c, "x", "thresholded_relu");
    const pt_mil_call *gate = made_by(c, "y", "sigmoid_hard");
    if (cut && gate && made_by(gate, "x", "thresholded_relu") == cut &&
        pt_mil_real(cut, "alpha", 0) == -3 && pt_mil_real(gate, "beta", 0) == 0.5 &&
        pt_f32_to_f16((float)pt_mil_real(gate, "alpha", 0)) == pt_f32_to_f16(1.0F / 6))
        return pt_unary(c->g, PT_FN_HARDSWISH, float_x(cut));
    return binary(c);
}

static pt_value *choose(pt_mil_call *c)
{
    pt_value *truth = pt_cast(c->g, pt_mil_tensor(c, "cond"), PTERON_BOOL);
    return pt_where(c->g, truth, pt_mil_tensor(c, "a"), pt_mil_tensor(c, "b"));
}

/* ---- Activations ---- */

/* One number, or one for each channel. */
static pt_value *parameter(const pt_mil_call *c, const char *name, const pt_value *x)
{
    pt_value *value = pt_cast(c->g, pt_mil_tensor(c, name), x->dtype);
    bool is_per_channel = value->shape.rank && x->shape.rank > 1;
    return is_per_channel ? pt_along(c->g, value, 1, x->shape.rank) : value;
}

static pt_value *clip(pt_mil_call *c)
{
    pt_value *x = pt_mil_tensor(c, "x");
    return pt_ternary(c->g, PT_FN_CLAMP, x, parameter(c, "alpha", x), parameter(c, "beta", x));
}

static pt_value *threshold(pt_mil_call *c)
{
    pt_value *x = pt_mil_tensor(c, "x");
    return pt_binary(c->g, PT_FN_MAX, x, parameter(c, "alpha", x));
}

static pt_value *relu(pt_mil_call *c)
{
    return pt_clamp(c->g, pt_mil_tensor(c, "x"), 0, c->variant ? (double)c->variant : INFINITY);
}

static pt_value *leaky_relu(pt_mil_call *c)
{
    pt_value *x = float_x(c);
    return pt_where_negative(c->g, x, pt_mul(c->g, x, parameter(c, "alpha", x)));
}

static pt_value *clamped_relu(pt_mil_call *c)
{
    pt_value *y = leaky_relu(c);
    return pt_binary(c->g, PT_FN_MIN, y, parameter(c, "beta", y));
}

static pt_value *elu(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = float_x(c);
    return pt_where_negative(g, x,
                             pt_mul(g, pt_unary(g, PT_FN_EXPM1, x), parameter(c, "alpha", x)));
}

static pt_value *thresholded_relu(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = float_x(c);
    return pt_where(g, pt_binary(g, PT_FN_LT, x, parameter(c, "alpha", x)),
                    pt_integer(g, x->dtype, 0), x);
}

static pt_value *gelu(pt_mil_call *c)
{
    enum { EXACT, TANH, SIGMOID };
    static const char *const modes[] = {"EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION", 0};
    pt_graph *g = c->g;
    pt_value *x = float_x(c);
    int mode = pt_mil_choice(c, "mode", modes);
    if (mode == SIGMOID)
        return pt_mul(g, x, pt_unary(g, PT_FN_SIGMOID, pt_binary_real(g, PT_FN_MUL, x, 1.702)));
    return pt_unary(g, mode == TANH ? PT_FN_GELU_TANH : PT_FN_GELU, x);
}

static pt_value *linear_activation(pt_mil_call *c)
{
    pt_value *x = float_x(c);
    return pt_add(c->g, pt_mul(c->g, x, parameter(c, "alpha", x)), parameter(c, "beta", x));
}

static pt_value *sigmoid_hard(pt_mil_call *c)
{
    return pt_clamp(c->g, linear_activation(c), 0, 1);
}

static pt_value *scaled_tanh(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = float_x(c);
    pt_value *y = pt_unary(g, PT_FN_TANH, pt_mul(g, x, parameter(c, "beta", x)));
    return pt_mul(g, y, parameter(c, "alpha", x));
}

/* log(1 + e^x), in a form that does not overflow. */
static pt_value *softplus_of(pt_graph *g, pt_value *x)
{
    pt_value *small = pt_unary(g, PT_FN_EXP, pt_unary(g, PT_FN_NEG, pt_unary(g, PT_FN_ABS, x)));
    return pt_add(g, pt_unary(g, PT_FN_LOG1P, small), pt_clamp(g, x, 0, INFINITY));
}

static pt_value *softplus(pt_mil_call *c)
{
    return softplus_of(c->g, float_x(c));
}

static pt_value *softplus_parametric(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = float_x(c);
    pt_value *y = softplus_of(g, pt_mul(g, x, parameter(c, "beta", x)));
    return pt_mul(g, y, parameter(c, "alpha", x));
}

static pt_value *softsign(pt_mil_call *c)
{
    pt_value *x = float_x(c);
    return pt_div(c->g, x, pt_binary_real(c->g, PT_FN_ADD, pt_unary(c->g, PT_FN_ABS, x), 1));
}

const pt_mil_op pt_mil_elementwise_ops[] = {
    {"cast", identity},
    {"identity", identity},
    {"abs", unary, PT_FN_ABS},
    {"sign", unary, PT_FN_SIGN},
    {"logical_not", unary, PT_FN_NOT},
    {"acos", float_unary, PT_FN_ACOS},
    {"asin", float_unary, PT_FN_ASIN},
    {"atan", float_unary, PT_FN_ATAN},
    {"atanh", float_unary, PT_FN_ATANH},
    {"cos", float_unary, PT_FN_COS},
    {"cosh", float_unary, PT_FN_COSH},
    {"erf", float_unary, PT_FN_ERF},
    {"exp", float_unary, PT_FN_EXP},
    {"sigmoid", float_unary, PT_FN_SIGMOID},
    {"silu", float_unary, PT_FN_SILU},
    {"sin", float_unary, PT_FN_SIN},
    {"sinh", float_unary, PT_FN_SINH},
    {"sqrt", float_unary, PT_FN_SQRT},
    {"tan", float_unary, PT_FN_TAN},
    {"tanh", float_unary, PT_FN_TANH},
    {"ceil", rounding, PT_FN_CEIL},
    {"floor", rounding, PT_FN_FLOOR},
    {"round", rounding, PT_FN_ROUND},
    {"log", logarithm},
    {"rsqrt", inverse_root},
    {"inverse", inverse},
    {"exp2", power_of_two},
    {"square", square},

    {"add", binary, PT_FN_ADD},
    {"sub", binary, PT_FN_SUB},
    {"mul", multiply, PT_FN_MUL},
    {"real_div", binary, PT_FN_DIV},
    {"floor_div", binary, PT_FN_FLOOR_DIV},
    {"mod", binary, PT_FN_MOD},
    {"pow", binary, PT_FN_POW},
    {"maximum", binary, PT_FN_MAX},
    {"minimum", binary, PT_FN_MIN},
    {"equal", binary, PT_FN_EQ},
    {"not_equal", binary, PT_FN_NE},
    {"less", binary, PT_FN_LT},
    {"less_equal", binary, PT_FN_LE},
    {"greater", swapped, PT_FN_LT},
    {"greater_equal", swapped, PT_FN_LE},
    {"logical_and", binary, PT_FN_AND},
    {"logical_or", binary, PT_FN_OR},
    {"logical_xor", binary, PT_FN_XOR},
    {"select", choose},

    {"clip", clip},
    {"threshold", threshold},
    {"relu", relu},
    {"relu6", relu, 6},
    {"leaky_relu", leaky_relu},
    {"prelu", leaky_relu},
    {"clamped_relu", clamped_relu},
    {"elu", elu},
    {"thresholded_relu", thresholded_relu},
    {"gelu", gelu},
    {"linear_activation", linear_activation},
    {"sigmoid_hard", sigmoid_hard},
    {"scaled_tanh", scaled_tanh},
    {"softplus", softplus},
    {"softplus_parametric", softplus_parametric},
    {"softsign", softsign},
    {0},
};
