#include "format/tflite/operator.h"

#include <math.h>

#define LEAST_SCALE 1e-30 /* Any scale suits a row of zeros, if its reciprocal is finite. */

static pt_graph *graph_of(const pt_tfl_op *op)
{
    return op->scope->importer->g;
}

/* ---- Operands ---- */

bool pt_tfl_has(const pt_tfl_op *op, size_t input)
{
    return input < op->inputs.count && pt_fb_int_at(op->inputs, input) != -1;
}

static pt_tfl_tensor *listed(const pt_tfl_op *op, pt_fb_vector list, size_t i, const char *role)
{
    int64_t index = i < list.count ? pt_fb_int_at(list, i) : -1;
    if (index == -1)
        pt_invalid(graph_of(op), "%s %zu is absent, and is needed", role, i);
    pt_tfl_tensor *t = pt_tfl_tensor_at(op->scope, index);
    if (pt_is_complex(t->dtype) && op->row->parts == PT_TFL_NO_COMPLEX) {
        pt_unsupported(graph_of(op), "%s %zu is complex, wanted real numbers", role, i);
        return pt_tfl_tensor_at(op->scope, index);
    }
    return t;
}

pt_tfl_tensor *pt_tfl_operand(const pt_tfl_op *op, size_t input)
{
    return listed(op, op->inputs, input, "input");
}

pt_tfl_tensor *pt_tfl_result(const pt_tfl_op *op, size_t output)
{
    return listed(op, op->outputs, output, "output");
}

pt_value *pt_tfl_input(const pt_tfl_op *op, size_t input)
{
    pt_tfl_tensor *t = pt_tfl_operand(op, input);
    pt_value *x = pt_tfl_stored(t);
    return op->is_imaginary && t->imaginary ? t->imaginary : x;
}

/* LiteRT computes on int32 and int64 as they are, whatever scale they carry. */
pt_value *pt_tfl_real(const pt_tfl_op *op, size_t input)
{
    pt_tfl_tensor *t = pt_tfl_operand(op, input);
    pt_value *x = pt_tfl_narrow(t);
    return pteron_dtype_bits(t->dtype) <= 16 ? pt_tfl_dequantize(t, x) : x;
}

void pt_tfl_yield(const pt_tfl_op *op, size_t output, pt_value *x)
{
    pt_tfl_tensor *t = pt_tfl_result(op, output);
    if (op->is_imaginary)
        t->imaginary = x;
    else
        pt_tfl_store(t, x);
}

size_t pt_tfl_length(const pt_tfl_op *op, size_t input)
{
    pt_graph *g = graph_of(op);
    const char *subject = "the length of a list of extents or axes";
    int64_t length = pt_require_static(g, pt_count(g, pt_tfl_input(op, input)), subject);
    pt_require_range(g, pt_int_of(g, length), pt_int_of(g, 0),
                     pt_int_of(g, 2 * (int64_t)PT_MAX_RANK), subject);
    return pt_graph_ok(g) ? (size_t)length : 0;
}

pt_int pt_tfl_item(const pt_tfl_op *op, size_t input, size_t element)
{
    return pt_item(graph_of(op), pt_tfl_input(op, input), (int64_t)element);
}

int64_t pt_tfl_static_item(const pt_tfl_op *op, size_t input, size_t element)
{
    return pt_require_static(graph_of(op), pt_tfl_item(op, input, element),
                             "an axis, a step or a block size");
}

pt_shape pt_tfl_extents(const pt_tfl_op *op, size_t input)
{
    pt_graph *g = graph_of(op);
    pt_shape shape = pt_shape_of(g, 0, NULL);
    size_t rank = pt_tfl_length(op, input);
    for (size_t axis = 0; axis < rank; axis++)
        pt_shape_push(g, &shape, pt_tfl_item(op, input, axis));
    return shape;
}

/* ---- Options ---- */

pt_value *pt_tfl_activate(pt_graph *g, pt_value *x, uint8_t activation)
{
    switch (activation) {
    case ACTIVATION_NONE: return x;
    case ACTIVATION_RELU: return pt_clamp(g, x, 0, INFINITY);
    case ACTIVATION_RELU_N1_TO_1: return pt_clamp(g, x, -1, 1);
    case ACTIVATION_RELU6: return pt_clamp(g, x, 0, 6);
    case ACTIVATION_TANH: return pt_unary(g, PT_FN_TANH, x);
    case ACTIVATION_SIGN_BIT: return pt_cast(g, pt_binary_real(g, PT_FN_LT, x, 0), x->dtype);
    default:
        return pt_invalid(g, "the activation is %d, wanted 0 to %d", activation,
                          ACTIVATION_SIGN_BIT);
    }
}

pt_value *pt_tfl_fused(const pt_tfl_op *op, int field, pt_value *x)
{
    return pt_tfl_activate(graph_of(op), x, pt_fb_u8(op->options, field));
}

pt_value *pt_tfl_fused_stored(const pt_tfl_op *op, int field, pt_value *x)
{
    if (pt_fb_u8(op->options, field) == ACTIVATION_NONE)
        return x;
    return pt_tfl_fused(op, field, pt_tfl_dequantize(pt_tfl_result(op, 0), x));
}

pt_bytes pt_tfl_custom_options(const pt_tfl_op *op)
{
    return pt_tfl_payload(op->table, OPERATOR_CUSTOM_OPTIONS, OPERATOR_CUSTOM_OFFSET,
                          OPERATOR_CUSTOM_SIZE);
}

pt_flex pt_tfl_custom_option(const pt_tfl_op *op, const char *key)
{
    return pt_flex_get(pt_flex_root(pt_tfl_custom_options(op)), key);
}

int64_t pt_tfl_custom_int(const pt_tfl_op *op, const char *key, int64_t low, int64_t high)
{
    int64_t value = pt_flex_int(pt_tfl_custom_option(op, key), INT64_MIN);
    if (value >= low && value <= high)
        return value;
    if (value == INT64_MIN)
        pt_invalid(graph_of(op), "the option %s is absent, and is needed", key);
    pt_invalid(graph_of(op), "the option %s is %" PRId64 ", wanted %" PRId64 " to %" PRId64, key,
               value, low, high);
    return low;
}

/* ---- Products ---- */

pt_tfl_hybrid pt_tfl_hybrid_option(const pt_tfl_op *op, int field)
{
    return pt_fb_bool(op->options, field) ? PT_TFL_ASYMMETRIC : PT_TFL_SYMMETRIC;
}

/* Early converters called symmetric int8 weights uint8. */
pt_value *pt_tfl_dequantize_hybrid(pt_graph *g, pt_value *w, pt_qparams q)
{
    if (w->dtype == PTERON_UINT8)
        return pt_dequantize(g, pt_bitcast(g, w, PTERON_INT8), q.scale, NULL);
    return pt_dequantize(g, w, q.scale, q.zero);
}

pt_tfl_factors pt_tfl_factors_of(pt_value *x, bool x_is_float, pt_tfl_tensor *weights,
                                 uint32_t axes, pt_tfl_hybrid hybrid)
{
    pt_graph *g = weights->scope->importer->g;
    pt_value *w = pt_tfl_narrow(weights);
    pt_qparams of_w = pt_tfl_qparams(weights);
    if (!x_is_float || !of_w.scale)
        return (pt_tfl_factors){x, pt_tfl_dequantize(weights, w)};

    bool is_symmetric = hybrid == PT_TFL_SYMMETRIC;
    int64_t low = is_symmetric ? -INT8_MAX : INT8_MIN;
    pt_qparams q = pt_choose_qparams(g, x, axes, low, INT8_MAX, LEAST_SCALE, is_symmetric);
    x = pt_quantize(g, x, q.scale, q.zero, PTERON_INT8, low, INT8_MAX);
    return (pt_tfl_factors){pt_dequantize(g, x, q.scale, q.zero),
                            pt_tfl_dequantize_hybrid(g, w, of_w)};
}

pt_value *pt_tfl_bias(const pt_tfl_op *op, size_t input, const pt_tfl_tensor *x,
                      const pt_tfl_tensor *w)
{
    if (!pt_tfl_has(op, input))
        return NULL;
    pt_graph *g = graph_of(op);
    pt_value *bias = pt_tfl_reshape(g, pt_tfl_input(op, input), PT_SHAPE(g, NULL));
    pt_value *w_scale = pt_tfl_qparams(w).scale;
    if (!pt_is_integer(bias->dtype) || !w_scale)
        return bias;
    w_scale = pt_tfl_reshape(g, w_scale, PT_SHAPE(g, NULL));
    return pt_dequantize(g, bias, pt_binary_real(g, PT_FN_MUL, w_scale, x->coding.scale), NULL);
}
