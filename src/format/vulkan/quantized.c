/* The Vulkan delegate's quantized operators, each as dequantize, a float operator, and quantize.
 *
 * Weights, scales and biases may be padded along their last axis, so the true extents come from the
 * input and the weight's rows. The sums of weights that some carry are for upstream's shaders. */
#include "format/vulkan/payload.h"

#include "format/aten/window.h"

#include <math.h>

enum { NIBBLE_ZERO = 8 }; /* A 4-bit weight is stored with this added. */

static pt_value *trimmed(const pt_aten_call *call, size_t i, pt_int count)
{
    return pt_aten_head(call->g, pt_arg_tensor(call, i), -1, count);
}

static pt_value *bias_at(const pt_aten_call *call, size_t i, pt_int outputs)
{
    if (!pt_arg_optional(call, i))
        return NULL;
    return pt_cast(call->g, trimmed(call, i, outputs), PTERON_FLOAT32);
}

/* ---- Activations ---- */

static pt_qparams qparams_at(const pt_aten_call *call, size_t first)
{
    return (pt_qparams){pt_arg_as(call, first, PTERON_FLOAT32),
                        pt_arg_as(call, first + 1, PTERON_FLOAT32)};
}

static pt_value *to_int8(pt_graph *g, pt_value *x, pt_qparams q)
{
    return pt_quantize(g, x, q.scale, q.zero, PTERON_INT8, INT8_MIN, INT8_MAX);
}

/* Some operators are given floats, and quantize those themselves. */
static pt_value *real_input(const pt_aten_call *call, size_t i, pt_qparams q)
{
    pt_value *x = pt_arg_tensor(call, i);
    if (pt_is_float(x->dtype))
        x = to_int8(call->g, pt_arg_as(call, i, PTERON_FLOAT32), q);
    return pt_dequantize(call->g, x, q.scale, q.zero);
}

/* Argument 0, with its scale and zero point after it. */
static pt_value *first_input(const pt_aten_call *call)
{
    return real_input(call, 0, qparams_at(call, 1));
}

static pt_value *activated(const pt_aten_call *call, size_t i, pt_value *x)
{
    static const char *const activations[] = {"none", "relu", NULL};
    return pt_arg_choice(call, i, activations) ? pt_clamp(call->g, x, 0, INFINITY) : x;
}

static pt_value *add(pt_aten_call *call)
{
    enum { FIRST = 2, SECOND = 4, RESULT = 6, ALPHA = 8 };
    pt_value *a = real_input(call, 0, qparams_at(call, FIRST));
    pt_value *b = pt_arg_scale(call, ALPHA, real_input(call, 1, qparams_at(call, SECOND)));
    return to_int8(call->g, pt_add(call->g, a, b), qparams_at(call, RESULT));
}

static pt_value *relu(pt_aten_call *call)
{
    return to_int8(call->g, pt_clamp(call->g, first_input(call), 0, INFINITY), qparams_at(call, 3));
}

static pt_value *pixel_shuffle(pt_aten_call *call)
{
    enum { INVERSE_SCALE = 3, FACTOR = 5 };
    pt_aten_value args[] = {pt_aten_of_tensor(first_input(call)), *pt_arg(call, FACTOR)};
    pt_qparams q = qparams_at(call, INVERSE_SCALE);
    q.scale = pt_div(call->g, pt_real(call->g, PTERON_FLOAT32, 1), q.scale);
    return to_int8(call->g, pt_aten_apply(call, "aten::pixel_shuffle", args, PT_COUNT(args)), q);
}

/* ---- 8-bit weights, with a scale for each output ---- */

/* A result that is quantized has its scale and zero point before the bias. */
enum { WEIGHT = 3, WEIGHT_SCALES = 5, RESULT_QPARAMS, FLOAT_BIAS = 6, QUANTIZED_BIAS = 8 };

static pt_value *real_weight(pt_graph *g, pt_value *levels, pt_value *scales)
{
    return pt_dequantize(g, levels, pt_aten_along(g, scales, 0, levels->shape.rank), NULL);
}

static pt_value *int8_linear(const pt_aten_call *call, size_t bias)
{
    pt_graph *g = call->g;
    pt_value *x = first_input(call), *levels = trimmed(call, WEIGHT, pt_dim(g, x, -1));
    pt_int outputs = pt_dim(g, levels, 0);
    pt_value *w = real_weight(g, levels, trimmed(call, WEIGHT_SCALES, outputs));
    return pt_linear(g, x, w, bias_at(call, bias, outputs));
}

static pt_value *linear_to_float(pt_aten_call *call)
{
    return int8_linear(call, FLOAT_BIAS);
}

static pt_value *linear_to_int8(pt_aten_call *call)
{
    pt_value *y = activated(call, QUANTIZED_BIAS + 1, int8_linear(call, QUANTIZED_BIAS));
    return to_int8(call->g, y, qparams_at(call, RESULT_QPARAMS));
}

/* A filter is [outputs, height * width * inputs], or if it is depthwise [height, width, outputs].
 */
static pt_value *filter_levels(const pt_aten_call *call, pt_int channels,
                               const pt_conv_attrs *attrs)
{
    pt_graph *g = call->g;
    pt_value *stored = pt_arg_ranked(call, WEIGHT, 2, 3);
    if (stored->shape.rank == 3)
        return pt_unsqueeze(g, pt_move_axis(g, stored, -1, 0), -1);
    pt_shape shape = {4,
                      {pt_dim(g, stored, 0), pt_int_of(g, attrs->window.size[0]),
                       pt_int_of(g, attrs->window.size[1]),
                       pt_int_floor_div(g, channels, pt_int_of(g, attrs->groups))}};
    return pt_reshape(g, trimmed(call, WEIGHT, pt_shape_product(g, &shape, 1, 4)), &shape);
}

/* A transposed filter was quantized along an axis that its groups share. */
static pt_value *filter_scales(const pt_aten_call *call, pt_int outputs, const pt_conv_attrs *attrs)
{
    pt_graph *g = call->g;
    pt_int copies = pt_int_of(g, attrs->transposed ? attrs->groups : 1);
    pt_shape shape = {2, {copies, pt_int_floor_div(g, outputs, copies)}};
    return pt_aten_flat(g, pt_broadcast(g, trimmed(call, WEIGHT_SCALES, shape.dim[1]), &shape));
}

/* After the bias come the kernel's size, the stride, the padding, the output padding if it is
 * transposed, the dilation, the groups, and from release 1.2 the activation. */
static pt_value *int8_convolution(const pt_aten_call *call, size_t bias, bool is_transposed)
{
    enum {
        SIZE = 1,
        STRIDE,
        PADDING,
        OUTPUT_PADDING,
        DILATION = OUTPUT_PADDING,
        GROUPS,
        ACTIVATION
    };
    pt_graph *g = call->g;
    size_t later = bias + is_transposed;
    pt_aten_value geometry[] = {
        *pt_arg(call, bias + STRIDE),         *pt_arg(call, bias + PADDING),
        *pt_arg(call, later + DILATION),      pt_aten_of_int(g, is_transposed),
        *pt_arg(call, bias + OUTPUT_PADDING), *pt_arg(call, later + GROUPS),
    };
    pt_aten_call as_aten = {.g = g, .args = geometry, .arg_count = PT_COUNT(geometry)};
    pt_conv_attrs attrs = pt_arg_conv(&as_aten, 0, 2);
    pt_arg_spatial(call, bias + SIZE, 2, attrs.window.size);

    pt_value *x = pt_move_axis(g, pt_to_rank(g, first_input(call), 4), 1, -1);
    pt_value *levels = filter_levels(call, pt_dim(g, x, -1), &attrs);
    pt_int outputs = pt_dim(g, levels, 0);
    pt_value *w = real_weight(g, levels, filter_scales(call, outputs, &attrs));
    pt_value *y = pt_conv(g, x, w, bias_at(call, bias, outputs), &attrs);
    return pt_aten_channels_first(g, activated(call, later + ACTIVATION, y));
}

static pt_value *convolution_to_float(pt_aten_call *call)
{
    return int8_convolution(call, FLOAT_BIAS, false);
}

/* The variant says whether it is transposed. */
static pt_value *convolution_to_int8(pt_aten_call *call)
{
    pt_value *y = int8_convolution(call, QUANTIZED_BIAS, call->variant);
    return to_int8(call->g, y, qparams_at(call, RESULT_QPARAMS));
}

/* ---- 4-bit weights, two to a byte ---- */

/* A matrix of bytes as twice as many columns, with the low nibbles first. */
static pt_value *nibbles_at(const pt_aten_call *call, size_t i)
{
    return pt_flatten(call->g, pt_aten_fields(call->g, pt_arg_ranked(call, i, 2, 2), 4), 1, 2);
}

/* The scales are [groups, outputs]. */
static pt_value *int4_linear(pt_graph *g, pt_value *x, pt_value *nibbles, pt_value *scales,
                             pt_value *bias)
{
    pt_value *levels = pt_aten_head(g, nibbles, 1, pt_dim(g, x, -1));
    scales = pt_swap_axes(g, pt_aten_head(g, scales, -1, pt_dim(g, levels, 0)), 0, 1);
    pt_value *w = pt_dequantize(g, levels, scales, pt_real(g, PTERON_FLOAT32, NIBBLE_ZERO));
    return pt_linear(g, x, w, bias);
}

/* The group size and then the bias follow the scales. */
static pt_value *grouped_linear(const pt_aten_call *call, pt_value *x, size_t weight, size_t scales)
{
    pt_value *nibbles = nibbles_at(call, weight);
    return int4_linear(call->g, x, nibbles, pt_arg_ranked(call, scales, 2, 2),
                       bias_at(call, scales + 2, pt_dim(call->g, nibbles, 0)));
}

static pt_value *grouped_linear_of_floats(pt_aten_call *call)
{
    return grouped_linear(call, pt_arg_as(call, 0, PTERON_FLOAT32), 1, 2);
}

static pt_value *grouped_linear_by_token(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_shape tokens = pt_arg_vector(call, 0)->shape;
    tokens.dim[pt_axis(g, -1, tokens.rank)] = g->one;
    pt_qparams q = qparams_at(call, 1);
    if (!pt_int_is(pt_count(g, q.scale), 1))
        q = (pt_qparams){pt_reshape(g, q.scale, &tokens), pt_reshape(g, q.zero, &tokens)};
    return grouped_linear(call, real_input(call, 0, q), WEIGHT, WEIGHT_SCALES);
}

/* For weights whose even column is in the high nibble. Swapping the input's neighbours, and not the
 * weight's, lets that be read where it lies. */
static pt_value *swapped_input(const pt_aten_call *call, const pt_value *nibbles)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_as(call, 0, PTERON_FLOAT32);
    int64_t given = pt_require_static(g, pt_dim(g, x, -1), "the input's width");
    x = pt_pad_axis(g, x, -1, pt_int_of(g, 0), pt_int_of(g, given % 2), NULL);
    pt_require_equal(g, pt_dim(g, x, -1), pt_dim(g, nibbles, 1), "the input's width");
    pt_value *pairs = pt_aten_resized(g, x, 2, (pt_int[]){NULL, pt_int_of(g, 2)});
    return pt_reshape(g, pt_flip(g, pairs, 1), &x->shape);
}

static pt_value *channel_linear(pt_aten_call *call)
{
    pt_value *nibbles = nibbles_at(call, 1);
    return int4_linear(call->g, swapped_input(call, nibbles), nibbles,
                       pt_to_rank(call->g, pt_arg_tensor(call, 2), 2), NULL);
}

/* Each group has a scale and then a real number to add, in [groups, outputs, 2]. */
static pt_value *offset_linear(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *nibbles = nibbles_at(call, 1), *table = pt_arg_ranked(call, 3, 3, 3);
    pt_value *x = swapped_input(call, nibbles);
    pt_value *y = int4_linear(g, x, nibbles, pt_select(g, table, -1, pt_int_of(g, 0)), NULL);

    pt_shape grouped = x->shape;
    grouped.dim[pt_axis(g, -1, grouped.rank)] = pt_dim(g, table, 0);
    pt_shape_push(g, &grouped, pt_arg_int(call, 2, 1));
    pt_value *sums =
        pt_reduce(g, pt_reshape(g, x, &grouped), PT_COMBINE_SUM, 1U << x->shape.rank, false);
    return pt_add(g, y, pt_matmul(g, sums, pt_select(g, table, -1, g->one)));
}

/* Unless the table is laid out as a linear's weight, it is that of quantized_decomposed. */
static pt_value *embedding(pt_aten_call *call)
{
    enum { SCALES = 1, INDICES = 3, IS_LINEAR_WEIGHT };
    pt_graph *g = call->g;
    pt_value *indices = pt_arg_tensor(call, INDICES);
    if (!pt_arg_flag(call, IS_LINEAR_WEIGHT, false)) {
        pt_aten_value args[] = {*pt_arg(call, 0),
                                *pt_arg(call, SCALES), [5] = pt_aten_of_tensor(indices)};
        return pt_aten_apply(call, "quantized_decomposed::embedding_4bit", args, PT_COUNT(args));
    }
    pt_value *scales = pt_arg_ranked(call, SCALES, 1, 2);
    if (scales->shape.rank == 1)
        scales = pt_unsqueeze(g, scales, -1);
    return pt_dequantize(g, pt_gather(g, nibbles_at(call, 0), 0, &indices, 1, false),
                         pt_gather(g, scales, 0, &indices, 1, false),
                         pt_real(g, PTERON_FLOAT32, NIBBLE_ZERO));
}

const pt_aten_op pt_etvk_quantized_ops[] = {
    {"et_vk::add_q8ta_q8ta_q8to", add},
    {"et_vk::conv2d_q8ta_q8csw", convolution_to_float},
    {"et_vk::conv2d_q8ta_q8csw_q8to", convolution_to_int8},
    {"et_vk::conv2d_q8ta_q8csw_q8to_dw", convolution_to_int8},
    {"et_vk::embedding_q4gsw", embedding},
    {"et_vk::linear_dq8ca_q4gsw", grouped_linear_by_token},
    {"et_vk::linear_q4gsw", grouped_linear_of_floats},
    {"et_vk::linear_q8ta_q8csw", linear_to_float},
    {"et_vk::linear_qcs4w", channel_linear},
    {"et_vk::linear_weight_int4", offset_linear},
    {"et_vk::q8ta_add", add},
    {"et_vk::q8ta_conv2d", convolution_to_int8},
    {"et_vk::q8ta_conv2d_dw", convolution_to_int8},
    {"et_vk::q8ta_conv2d_pw", convolution_to_int8},
    {"et_vk::q8ta_conv2d_transposed", convolution_to_int8, true},
    {"et_vk::q8ta_linear", linear_to_int8},
    {"et_vk::q8ta_linear_gemv", linear_to_int8},
    {"et_vk::q8ta_pixel_shuffle", pixel_shuffle},
    {"et_vk::q8ta_relu", relu},
    {NULL},
};
