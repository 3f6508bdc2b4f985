/* Convolutions, matrix products, pools, resizing and normalisation. */
#include "base/checked.h"
#include "format/tflite/operator.h"

#include <math.h>

enum { PADDING_SAME = 0 };
enum { ABSENT = -1 };
#define ALL_BUT_BATCH (~1U)

/* Where an operator's options keep its window. Entry i is for spatial axis i. */
typedef struct window_fields {
    int axes, padding, activation;
    int stride[3], dilation[3], size[3];
} window_fields;

static const window_fields conv_2d_fields = {2, 0, 3, {2, 1}, {5, 4}, {ABSENT}};
static const window_fields depthwise_fields = {2, 0, 4, {2, 1}, {6, 5}, {ABSENT}};
static const window_fields transposed_fields = {2, 0, 3, {2, 1}, {ABSENT}, {ABSENT}};
static const window_fields conv_3d_fields = {3, 0, 4, {1, 3, 2}, {5, 7, 6}, {ABSENT}};
static const window_fields pool_fields = {2, 0, 5, {2, 1}, {ABSENT}, {4, 3}};

static int32_t positive_option(pt_graph *g, const pt_tfl_op *op, const int *fields, int axis,
                               int64_t absent)
{
    int64_t value = fields[0] == ABSENT ? 1 : pt_fb_int(op->options, fields[axis], 4, absent);
    pt_require_at_least(g, pt_int_of(g, value), 1, "a window's size, stride or dilation");
    return (int32_t)value;
}

static pt_window read_window(pt_graph *g, const pt_tfl_op *op, const window_fields *fields)
{
    bool is_same = pt_fb_u8(op->options, fields->padding) == PADDING_SAME;
    pt_window window = {.padding = is_same ? PT_PADDING_SAME_AFTER : PT_PADDING_EXPLICIT};
    for (int axis = 0; axis < fields->axes; axis++) {
        window.size[axis] = positive_option(g, op, fields->size, axis, 0);
        window.stride[axis] = positive_option(g, op, fields->stride, axis, 0);
        window.dilation[axis] = positive_option(g, op, fields->dilation, axis, 1);
    }
    return window;
}

static bool is_float(const pt_tfl_tensor *t)
{
    return pt_is_float(t->dtype);
}

/* ---- Convolutions ---- */

static int32_t static_groups(pt_graph *g, pt_int groups)
{
    return (int32_t)pt_min(pt_require_static(g, groups, "the number of groups"), INT32_MAX);
}

static pt_value *convolve(pt_graph *g, const pt_tfl_op *op, const window_fields *fields,
                          pt_value *x, pt_value *w)
{
    x = pt_tfl_require_rank(g, x, fields->axes + 2);
    pt_conv_attrs attrs = {
        .window = read_window(g, op, fields),
        .groups = static_groups(g, pt_int_floor_div(g, pt_dim(g, x, -1), pt_dim(g, w, -1))),
    };
    pt_value *bias = pt_tfl_bias(op, 2, pt_tfl_operand(op, 0), pt_tfl_operand(op, 1));
    return pt_tfl_fused(op, fields->activation, pt_conv(g, x, w, bias, &attrs));
}

static pt_tfl_factors conv_factors(const pt_tfl_op *op, size_t input, pt_tfl_hybrid hybrid)
{
    return pt_tfl_factors_of(pt_tfl_real(op, input), is_float(pt_tfl_operand(op, input)),
                             pt_tfl_operand(op, 1), ALL_BUT_BATCH, hybrid);
}

static pt_value *conv_2d(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *scale = pt_tfl_qparams(pt_tfl_operand(op, 1)).scale;
    bool by_channel = scale && scale->shape.rank > 0;
    pt_tfl_factors f = conv_factors(op, 0, by_channel ? PT_TFL_ASYMMETRIC : PT_TFL_SYMMETRIC);
    return convolve(g, op, &conv_2d_fields, f.x, f.w);
}

/* The weights are [1, height, width, outputs], and the depth multiplier follows from them. */
static pt_value *depthwise_conv_2d(pt_graph *g, const pt_tfl_op *op)
{
    pt_tfl_factors f = conv_factors(op, 0, PT_TFL_ASYMMETRIC);
    return convolve(g, op, &depthwise_fields, f.x, pt_swap_axes(g, f.w, 0, -1));
}

static pt_value *conv_3d(pt_graph *g, const pt_tfl_op *op)
{
    pt_tfl_factors f = conv_factors(op, 0, PT_TFL_ASYMMETRIC);
    return convolve(g, op, &conv_3d_fields, f.x, pt_move_axis(g, f.w, -1, 0));
}

/* The positions that `count` windows cover. */
static pt_int covered(pt_graph *g, pt_int count, pt_int size, const pt_window *window, int axis)
{
    pt_int span =
        pt_int_affine(g, size, window->dilation[axis], 1 - (int64_t)window->dilation[axis]);
    return pt_int_add(
        g, pt_int_affine(g, count, window->stride[axis], -(int64_t)window->stride[axis]), span);
}

/* The first input is the result's shape, and the padding is that of a convolution over the result.
 * Amounts that only a run knows are cut from a result with no padding. */
static pt_value *convolve_transposed(pt_graph *g, const pt_tfl_op *op, const window_fields *fields,
                                     pt_value *x, pt_value *w)
{
    x = pt_tfl_require_rank(g, x, fields->axes + 2);
    pt_conv_attrs attrs = {.window = read_window(g, op, fields), .transposed = true};
    bool is_same = attrs.window.padding != PT_PADDING_EXPLICIT, is_cut = false;
    attrs.window.padding = PT_PADDING_EXPLICIT;
    pt_int zero = pt_int_of(g, 0), before[PT_MAX_RANK], after[PT_MAX_RANK];
    for (int axis = 0; axis < PT_MAX_RANK; axis++)
        before[axis] = after[axis] = zero;

    for (int axis = 0; axis < fields->axes; axis++) {
        pt_int extent = pt_tfl_item(op, 0, (size_t)axis + 1), size = w->shape.dim[axis + 1];
        pt_int windows = pt_int_ceil_div(g, extent, pt_int_of(g, attrs.window.stride[axis]));
        pt_int excess = pt_int_sub(g, covered(g, windows, size, &attrs.window, axis), extent);
        pt_int first =
            is_same ? pt_int_floor_div(g, pt_int_max(g, excess, zero), pt_int_of(g, 2)) : zero;
        pt_int whole = covered(g, x->shape.dim[axis + 1], size, &attrs.window, axis);
        pt_int last = pt_int_sub(g, whole, pt_int_add(g, first, extent));
        if (pt_is_static(first) && pt_is_static(last) && first->offset == (int32_t)first->offset &&
            last->offset == (int32_t)last->offset) {
            attrs.window.before[axis] = (int32_t)first->offset;
            attrs.window.after[axis] = (int32_t)last->offset;
        } else {
            before[axis + 1] = pt_int_sub(g, zero, first);
            after[axis + 1] = pt_int_sub(g, zero, last);
            is_cut = true;
        }
    }

    pt_value *bias = pt_tfl_bias(op, 3, pt_tfl_operand(op, 2), pt_tfl_operand(op, 1));
    pt_value *y = pt_conv(g, x, w, is_cut ? NULL : bias, &attrs);
    if (is_cut)
        y = pt_pad(g, y, before, after, PT_PAD_CONSTANT, NULL);
    return pt_tfl_fused(op, fields->activation, is_cut && bias ? pt_add(g, y, bias) : y);
}

static pt_value *transpose_conv(pt_graph *g, const pt_tfl_op *op)
{
    pt_tfl_factors f = conv_factors(op, 2, PT_TFL_ASYMMETRIC);
    return convolve_transposed(g, op, &transposed_fields, f.x, f.w);
}

static pt_value *conv_3d_transpose(pt_graph *g, const pt_tfl_op *op)
{
    pt_tfl_factors f = conv_factors(op, 2, PT_TFL_ASYMMETRIC);
    return convolve_transposed(g, op, &conv_3d_fields, f.x, pt_move_axis(g, f.w, -2, 0));
}

/* ---- Matrix products ---- */

/* Shuffled weights lie in tiles of 4 by 16, and are int8 in a uint8 tensor. */
static pt_value *unshuffled(pt_graph *g, pt_tfl_tensor *weights)
{
    pt_value *w = pt_tfl_require_rank(g, pt_tfl_narrow(weights), 2);
    pt_int rows = pt_int_of(g, 4), columns = pt_int_of(g, 16);
    pt_shape tiles = PT_SHAPE(g, pt_int_floor_div(g, w->shape.dim[0], rows), NULL, rows, columns);
    pt_value *q = pt_swap_axes(g, pt_reshape(g, pt_bitcast(g, w, PTERON_INT8), &tiles), 1, 2);
    return pt_dequantize(g, pt_reshape(g, q, &w->shape),
                         pt_real(g, PTERON_FLOAT32, weights->coding.scale), NULL);
}

static pt_value *fully_connected(pt_graph *g, const pt_tfl_op *op)
{
    enum { ACTIVATION, IS_SHUFFLED, KEEP_AXES, IS_ASYMMETRIC, QUANTIZATION_SPEC = 5 };
    if (pt_fb_string(op->options, QUANTIZATION_SPEC).size)
        return pt_unsupported(g, "it has a quant_spec, wanted the schema's own quantization");
    pt_tfl_tensor *input = pt_tfl_operand(op, 0), *weights = pt_tfl_operand(op, 1);
    pt_value *x = pt_tfl_narrow(input);
    if (!pt_fb_bool(op->options, KEEP_AXES))
        x = pt_tfl_reshape(g, x, PT_SHAPE(g, NULL, pt_dim(g, pt_tfl_narrow(weights), -1)));
    pt_tfl_factors f = pt_tfl_factors_of(pt_tfl_dequantize(input, x), is_float(input), weights,
                                         pt_last_axis(x), pt_tfl_hybrid_option(op, IS_ASYMMETRIC));
    if (pt_fb_bool(op->options, IS_SHUFFLED))
        f.w = unshuffled(g, weights);
    pt_value *bias = pt_tfl_bias(op, 2, input, weights);
    return pt_tfl_fused(op, ACTIVATION, pt_linear(g, f.x, f.w, bias));
}

static pt_value *batch_matmul(pt_graph *g, const pt_tfl_op *op)
{
    enum { ADJOINT_X, ADJOINT_Y, IS_ASYMMETRIC };
    pt_value *x = pt_tfl_real(op, 0);
    if (pt_fb_bool(op->options, ADJOINT_X))
        x = pt_swap_axes(g, x, -2, -1);
    pt_tfl_factors f = pt_tfl_factors_of(x, is_float(pt_tfl_operand(op, 0)), pt_tfl_operand(op, 1),
                                         pt_last_axis(x), pt_tfl_hybrid_option(op, IS_ASYMMETRIC));
    return pt_matmul(g, f.x,
                     pt_fb_bool(op->options, ADJOINT_Y) ? pt_swap_axes(g, f.w, -2, -1) : f.w);
}

/* ---- Pools. A quantized one has the same scale on both sides, and works on stored values. ---- */

static pt_value *pool(pt_graph *g, const pt_tfl_op *op, pt_value *x, pt_combine combine)
{
    pt_pool_attrs attrs = {.window = read_window(g, op, &pool_fields), .combine = combine};
    return pt_pool(g, pt_tfl_require_rank(g, x, 4), &attrs, NULL).values;
}

static pt_value *max_pool_2d(pt_graph *g, const pt_tfl_op *op)
{
    return pt_tfl_fused_stored(op, pool_fields.activation,
                               pool(g, op, pt_tfl_input(op, 0), PT_COMBINE_MAX));
}

/* A mean of integers is often an exact tie, which LiteRT rounds away from zero. The nudge keeps
 * float's own rounding from settling it the other way. */
static pt_value *average_pool_2d(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    if (pt_is_float(x->dtype))
        return pt_tfl_fused_stored(op, pool_fields.activation, pool(g, op, x, PT_COMBINE_MEAN));
    pt_value *mean = pool(g, op, pt_cast(g, x, PTERON_FLOAT32), PT_COMBINE_MEAN);
    mean = pt_unary(g, PT_FN_ROUND_AWAY, pt_binary_real(g, PT_FN_MUL, mean, 1 + 0x1p-21));
    return pt_tfl_fused_stored(op, pool_fields.activation, pt_cast(g, mean, x->dtype));
}

static pt_value *l2_pool_2d(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_real(op, 0);
    return pt_tfl_fused(op, pool_fields.activation,
                        pt_unary(g, PT_FN_SQRT, pool(g, op, pt_mul(g, x, x), PT_COMBINE_MEAN)));
}

/* ---- Resizing ---- */

static pt_sampling sampling(pt_graph *g, const pt_tfl_op *op, int corners_field, int centers_field)
{
    bool corners = pt_fb_bool(op->options, corners_field);
    bool centers = pt_fb_bool(op->options, centers_field);
    if (corners && centers)
        pt_invalid(g, "align_corners and half_pixel_centers are both set, wanted at most one");
    if (corners)
        return PT_SAMPLING_CORNERS;
    return centers ? PT_SAMPLING_CENTERS : PT_SAMPLING_ORIGIN;
}

static pt_value *resize(pt_graph *g, const pt_tfl_op *op, pt_value *x, pt_resize_attrs attrs)
{
    pt_int extents[] = {pt_tfl_item(op, 1, 0), pt_tfl_item(op, 1, 1)};
    return pt_resize(g, pt_tfl_require_rank(g, x, 4), &attrs, extents);
}

/* Integers keep their scale. Doubling makes many exact ties, which LiteRT's XNNPACK rounds up. */
static pt_value *resize_bilinear(pt_graph *g, const pt_tfl_op *op)
{
    enum { ALIGN_CORNERS = 2, HALF_PIXEL_CENTERS };
    pt_resize_attrs attrs = {PT_LINEAR, sampling(g, op, ALIGN_CORNERS, HALF_PIXEL_CENTERS)};
    pt_value *x = pt_tfl_input(op, 0);
    if (pt_is_float(x->dtype))
        return resize(g, op, x, attrs);
    pt_value *y = resize(g, op, pt_cast(g, x, PTERON_FLOAT32), attrs);
    return pt_cast(g, pt_unary(g, PT_FN_FLOOR, pt_binary_real(g, PT_FN_ADD, y, 0.5)), x->dtype);
}

static pt_value *resize_nearest(pt_graph *g, const pt_tfl_op *op)
{
    enum { ALIGN_CORNERS, HALF_PIXEL_CENTERS };
    pt_sampling where = sampling(g, op, ALIGN_CORNERS, HALF_PIXEL_CENTERS);
    pt_resize_attrs attrs = {where == PT_SAMPLING_ORIGIN ? PT_NEAREST_FLOOR : PT_NEAREST_ROUND,
                             where};
    return resize(g, op, pt_tfl_input(op, 0), attrs);
}

/* ---- Normalisation, over the last axis ---- */

static pt_value *softmax(pt_graph *g, const pt_tfl_op *op)
{
    enum { BETA };
    float beta = pt_fb_f32(op->options, BETA);
    pt_value *x = pt_tfl_real(op, 0);
    return pt_softmax(g, beta == 1 ? x : pt_binary_real(g, PT_FN_MUL, x, beta), -1,
                      (pt_softmax_attrs){0});
}

static pt_value *log_softmax(pt_graph *g, const pt_tfl_op *op)
{
    return pt_softmax(g, pt_tfl_real(op, 0), -1, (pt_softmax_attrs){.log = true});
}

static pt_value *l2_normalization(pt_graph *g, const pt_tfl_op *op)
{
    enum { ACTIVATION };
    const double least_norm = 1e-6;
    pt_value *x = pt_tfl_real(op, 0);
    pt_value *sum = pt_reduce(g, pt_mul(g, x, x), PT_COMBINE_SUM, pt_last_axis(x), true);
    pt_value *norm = pt_clamp(g, pt_unary(g, PT_FN_SQRT, sum), least_norm, INFINITY);
    return pt_tfl_fused(op, ACTIVATION, pt_div(g, x, norm));
}

static pt_value *local_response_normalization(pt_graph *g, const pt_tfl_op *op)
{
    enum { RADIUS, BIAS, ALPHA, BETA };
    pt_value *x = pt_tfl_real(op, 0);
    pt_int channels = pt_dim(g, x, -1);
    int32_t radius =
        (int32_t)pt_min(pt_min(pt_fb_u32(op->options, RADIUS), channels->high), INT32_MAX / 2);
    pt_pool_attrs sum = {
        .window = {.size = {2 * radius + 1}, .before = {radius}, .after = {radius}},
        .combine = PT_COMBINE_MEAN,
        .divisor = 1};
    pt_value *squares = pt_tfl_reshape(g, pt_mul(g, x, x), PT_SHAPE(g, NULL, channels, g->one));
    pt_value *y = pt_reshape(g, pt_pool(g, squares, &sum, NULL).values, &x->shape);
    y = pt_binary_real(g, PT_FN_MUL, y, pt_fb_f32(op->options, ALPHA));
    y = pt_binary_real(g, PT_FN_ADD, y, pt_fb_f32(op->options, BIAS));
    return pt_mul(g, x, pt_binary_real(g, PT_FN_POW, y, -pt_fb_f32(op->options, BETA)));
}

const pt_tfl_row pt_tfl_layers[] = {
    {"CONV_2D", conv_2d},
    {"DEPTHWISE_CONV_2D", depthwise_conv_2d},
    {"CONV_3D", conv_3d},
    {"TRANSPOSE_CONV", transpose_conv},
    {"CONV_3D_TRANSPOSE", conv_3d_transpose},
    {"FULLY_CONNECTED", fully_connected},
    {"BATCH_MATMUL", batch_matmul},
    {"MAX_POOL_2D", max_pool_2d},
    {"AVERAGE_POOL_2D", average_pool_2d},
    {"L2_POOL_2D", l2_pool_2d},
    {"RESIZE_BILINEAR", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
    {"SOFTMAX", softmax},
    {"LOG_SOFTMAX", log_softmax},
    {"L2_NORMALIZATION", l2_normalization},
    {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization},
    {0},
};
