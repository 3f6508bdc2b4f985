/* Arithmetic, comparisons and activations. */
#include "format/tflite/operator.h"

static pt_value *unary(pt_graph *g, const pt_tfl_op *op)
{
    return pt_unary(g, (pt_fn)op->row->variant, pt_tfl_real(op, 0));
}

static pt_value *binary(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *a = pt_tfl_real(op, 0);
    return pt_binary(g, (pt_fn)op->row->variant, a, pt_tfl_real(op, 1));
}

static pt_value *reversed(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *a = pt_tfl_real(op, 0);
    return pt_binary(g, (pt_fn)op->row->variant, pt_tfl_real(op, 1), a);
}

static pt_value *activated(pt_graph *g, const pt_tfl_op *op)
{
    enum { ACTIVATION };
    return pt_tfl_fused(op, ACTIVATION, binary(g, op));
}

/* Its operands and its result are quantized alike, so it needs no real values. */
static pt_value *extreme(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *a = pt_tfl_input(op, 0);
    return pt_binary(g, (pt_fn)op->row->variant, a, pt_tfl_input(op, 1));
}

static pt_value *multiply(pt_graph *g, const pt_tfl_op *op)
{
    pt_tfl_tensor *a = pt_tfl_operand(op, 0), *b = pt_tfl_operand(op, 1);
    if (!pt_is_complex(a->dtype) || !pt_is_complex(b->dtype))
        return activated(g, op);
    pt_value *a_real = pt_tfl_stored(a), *b_real = pt_tfl_stored(b);
    pt_tfl_yield(op, 0,
                 pt_sub(g, pt_mul(g, a_real, b_real), pt_mul(g, a->imaginary, b->imaginary)));
    pt_tfl_result(op, 0)->imaginary =
        pt_add(g, pt_mul(g, a_real, b->imaginary), pt_mul(g, a->imaginary, b_real));
    return NULL;
}

static pt_value *add_n(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *sum = pt_tfl_real(op, 0);
    for (size_t i = 1; i < op->inputs.count; i++)
        sum = pt_add(g, sum, pt_tfl_real(op, i));
    return sum;
}

static pt_value *square(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_real(op, 0);
    return pt_mul(g, x, x);
}

static pt_value *squared_difference(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *difference = binary(g, op);
    return pt_mul(g, difference, difference);
}

static pt_value *right_shift(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    pt_value *count = pt_clamp(g, pt_tfl_input(op, 1), 0, pteron_dtype_bits(x->dtype) - 1);
    return pt_binary(g, PT_FN_SHR, x, count);
}

static pt_value *select_v2(pt_graph *g, const pt_tfl_op *op)
{
    return pt_where(g, pt_tfl_input(op, 0), pt_tfl_input(op, 1), pt_tfl_input(op, 2));
}

/* A condition of rank 1 picks whole rows. */
static pt_value *select_v1(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *yes = pt_tfl_input(op, 1);
    pt_value *truth = pt_tfl_trailing(g, pt_tfl_input(op, 0), yes->shape.rank);
    return pt_where(g, truth, yes, pt_tfl_input(op, 2));
}

static pt_value *activation(pt_graph *g, const pt_tfl_op *op)
{
    return pt_tfl_activate(g, pt_tfl_real(op, 0), (uint8_t)op->row->variant);
}

static pt_value *relu_0_to_1(pt_graph *g, const pt_tfl_op *op)
{
    return pt_clamp(g, pt_tfl_real(op, 0), 0, 1);
}

static pt_value *leaky_relu(pt_graph *g, const pt_tfl_op *op)
{
    enum { ALPHA };
    pt_value *x = pt_tfl_real(op, 0);
    return pt_where_negative(g, x, pt_binary_real(g, PT_FN_MUL, x, pt_fb_f32(op->options, ALPHA)));
}

static pt_value *prelu(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_real(op, 0);
    return pt_where_negative(g, x, pt_mul(g, x, pt_tfl_real(op, 1)));
}

static pt_value *elu(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_real(op, 0);
    return pt_where_negative(g, x, pt_unary(g, PT_FN_EXPM1, x));
}

static pt_value *gelu(pt_graph *g, const pt_tfl_op *op)
{
    enum { APPROXIMATE };
    return pt_unary(g, pt_fb_bool(op->options, APPROXIMATE) ? PT_FN_GELU_TANH : PT_FN_GELU,
                    pt_tfl_real(op, 0));
}

const pt_tfl_row pt_tfl_elementwise[] = {
    {"ABS", unary, PT_FN_ABS},
    {"CEIL", unary, PT_FN_CEIL},
    {"COS", unary, PT_FN_COS},
    {"EXP", unary, PT_FN_EXP},
    {"FLOOR", unary, PT_FN_FLOOR},
    {"HARD_SWISH", unary, PT_FN_HARDSWISH},
    {"LOG", unary, PT_FN_LOG},
    {"LOGICAL_NOT", unary, PT_FN_NOT},
    {"LOGISTIC", unary, PT_FN_SIGMOID},
    {"NEG", unary, PT_FN_NEG},
    {"ROUND", unary, PT_FN_ROUND},
    {"RSQRT", unary, PT_FN_RSQRT},
    {"SIGN", unary, PT_FN_SIGN},
    {"SIN", unary, PT_FN_SIN},
    {"SQRT", unary, PT_FN_SQRT},
    {"TANH", unary, PT_FN_TANH},
    {"SQUARE", square},

    {"ADD", activated, PT_FN_ADD},
    {"SUB", activated, PT_FN_SUB},
    {"MUL", multiply, PT_FN_MUL, PT_TFL_OWN_COMPLEX},
    {"DIV", activated, PT_FN_DIV},
    {"ADD_N", add_n},
    {"ATAN2", binary, PT_FN_ATAN2},
    {"BITWISE_XOR", binary, PT_FN_XOR},
    {"FLOOR_DIV", binary, PT_FN_FLOOR_DIV},
    {"FLOOR_MOD", binary, PT_FN_MOD},
    {"LOGICAL_AND", binary, PT_FN_AND},
    {"LOGICAL_OR", binary, PT_FN_OR},
    {"MAXIMUM", extreme, PT_FN_MAX},
    {"MINIMUM", extreme, PT_FN_MIN},
    {"POW", binary, PT_FN_POW},
    {"RIGHT_SHIFT", right_shift},
    {"SQUARED_DIFFERENCE", squared_difference, PT_FN_SUB},
    {"STABLEHLO_ADD", binary, PT_FN_ADD},
    {"STABLEHLO_AND", binary, PT_FN_AND},
    {"STABLEHLO_MAXIMUM", binary, PT_FN_MAX},
    {"STABLEHLO_MINIMUM", binary, PT_FN_MIN},
    {"STABLEHLO_MULTIPLY", binary, PT_FN_MUL},
    {"STABLEHLO_SHIFT_LEFT", binary, PT_FN_SHL},

    {"EQUAL", binary, PT_FN_EQ},
    {"NOT_EQUAL", binary, PT_FN_NE},
    {"LESS", binary, PT_FN_LT},
    {"LESS_EQUAL", binary, PT_FN_LE},
    {"GREATER", reversed, PT_FN_LT},
    {"GREATER_EQUAL", reversed, PT_FN_LE},
    {"SELECT", select_v1, .parts = PT_TFL_BY_PARTS},
    {"SELECT_V2", select_v2, .parts = PT_TFL_BY_PARTS},

    {"RELU", activation, ACTIVATION_RELU},
    {"RELU6", activation, ACTIVATION_RELU6},
    {"RELU_N1_TO_1", activation, ACTIVATION_RELU_N1_TO_1},
    {"RELU_0_TO_1", relu_0_to_1},
    {"LEAKY_RELU", leaky_relu},
    {"PRELU", prelu},
    {"ELU", elu},
    {"GELU", gelu},
    {0},
};
