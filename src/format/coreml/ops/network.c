/* Convolutions, products, pools, norms and attention. MIL has the channels before the space. */
#include "format/coreml/call.h"

#include "base/checked.h"
#include "format/operators.h"

#include <math.h>

enum { MOST_SPATIAL_AXES = 3 };

static pt_value *spatial_input(const pt_mil_call *c, const char *name)
{
    return pt_mil_ranked(c, name, 3, 2 + MOST_SPATIAL_AXES);
}

static pt_value *channels_last(pt_graph *g, pt_value *x)
{
    return pt_move_axis(g, x, 1, -1);
}

static pt_value *channels_first(pt_graph *g, pt_value *x)
{
    return pt_move_axis(g, x, -1, 1);
}

static pt_window read_window(const pt_mil_call *c, const pt_value *x)
{
    enum { VALID, CUSTOM };
    static const char *const names[] = {"valid", "custom", "same", "same_lower", NULL};
    static const pt_padding paddings[] = {PT_PADDING_EXPLICIT, PT_PADDING_EXPLICIT,
                                          PT_PADDING_SAME_AFTER, PT_PADDING_SAME_BEFORE};
    int axes = x->shape.rank - 2, type = pt_mil_choice(c, "pad_type", names);
    pt_window window = {.padding = paddings[type]};
    pt_mil_read_ints(c, "kernel_sizes", axes, 0, window.size);
    pt_mil_read_ints(c, "strides", axes, 1, window.stride);
    pt_mil_read_ints(c, "dilations", axes, 1, window.dilation);
    int32_t pads[2 * MOST_SPATIAL_AXES] = {0};
    if (type == CUSTOM)
        pt_mil_read_ints(c, "pad", 2 * axes, 0, pads);
    for (int i = 0; i < MOST_SPATIAL_AXES; i++) {
        window.before[i] = pads[2 * i];
        window.after[i] = pads[2 * i + 1];
    }
    return window;
}

/* ---- Convolutions ---- */

static pt_conv_attrs read_conv(const pt_mil_call *c, const pt_value *x)
{
    return (pt_conv_attrs){read_window(c, x), (int32_t)pt_mil_int(c, "groups", 1)};
}

static pt_value *convolve(const pt_mil_call *c, pt_value *x, pt_value *w,
                          const pt_conv_attrs *attrs)
{
    pt_graph *g = c->g;
    return channels_first(g, pt_conv(g, channels_last(g, x), w, pt_mil_optional(c, "bias"), attrs));
}

static pt_value *conv(pt_mil_call *c)
{
    pt_value *x = spatial_input(c, "x");
    pt_conv_attrs attrs = read_conv(c, x);
    return convolve(c, x, channels_last(c->g, spatial_input(c, "weight")), &attrs);
}

static pt_value *conv_quantized(pt_mil_call *c)
{
    static const char *const types[] = {"linear", NULL}; /* MIL has no place for a table. */
    pt_graph *g = c->g;
    pt_value *x = spatial_input(c, "x"), *w = channels_last(g, spatial_input(c, "weight"));
    pt_mil_choice(c, "quantization_type", types);
    w = pt_cast(g, w, x->dtype);
    w = pt_mul(g, w, pt_along(g, pt_mil_tensor(c, "quant_scale"), 0, w->shape.rank));
    w = pt_add(g, w, pt_along(g, pt_mil_tensor(c, "quant_bias"), 0, w->shape.rank));
    pt_conv_attrs attrs = read_conv(c, x);
    return convolve(c, x, w, &attrs);
}

/* Several sizes of result convolve to the same input. This pads for the one that is asked for. */
static void fit_output_shape(const pt_mil_call *c, const pt_value *x, const pt_value *w,
                             pt_window *window)
{
    pt_graph *g = c->g;
    pt_mil_items wanted = pt_mil_read_exactly(c, "output_shape", x->shape.rank);
    for (int i = 0; i < x->shape.rank - 2; i++) {
        pt_int reach = pt_int_affine(g, w->shape.dim[2 + i], window->dilation[i],
                                     1 - (int64_t)window->dilation[i] - window->stride[i]);
        pt_int full =
            pt_int_add(g, pt_int_affine(g, x->shape.dim[2 + i], window->stride[i], 0), reach);
        pt_int excess = pt_int_sub(g, full, wanted.at[2 + i]);
        pt_require_range(g, excess, pt_int_of(g, -INT16_MAX), pt_int_of(g, INT32_MAX),
                         "the padding that output_shape implies");
        int64_t total = pt_require_static(g, excess, "the padding that output_shape implies");
        if (window->padding != PT_PADDING_EXPLICIT)
            window->before[i] =
                (int32_t)((pt_max(total, 0) + (window->padding == PT_PADDING_SAME_BEFORE)) / 2);
        window->after[i] = (int32_t)(total - window->before[i]);
    }
    window->padding = PT_PADDING_EXPLICIT;
}

static pt_value *conv_transpose(pt_mil_call *c)
{
    pt_value *x = spatial_input(c, "x"), *w = spatial_input(c, "weight");
    pt_conv_attrs attrs = read_conv(c, x);
    attrs.transposed = true;
    if (pt_mil_has(c, "output_shape"))
        fit_output_shape(c, x, w, &attrs.window);
    return convolve(c, x, channels_last(c->g, pt_swap_within_groups(c->g, w, attrs.groups)),
                    &attrs);
}

/* ---- Products ---- */

static pt_value *linear(pt_mil_call *c)
{
    return pt_linear(c->g, pt_mil_tensor(c, "x"), pt_mil_tensor(c, "weight"),
                     pt_mil_optional(c, "bias"));
}

static pt_value *matmul_operand(const pt_mil_call *c, const char *name, const char *transposes)
{
    pt_value *x = pt_mil_tensor(c, name);
    return pt_mil_flag(c, transposes) && x->shape.rank > 1 ? pt_swap_axes(c->g, x, -1, -2) : x;
}

static pt_value *matmul(pt_mil_call *c)
{
    pt_value *x = matmul_operand(c, "x", "transpose_x"), *y = matmul_operand(c, "y", "transpose_y");
    if (x->dtype != y->dtype) { /* From iOS 17 on, a constant may be of another type. */
        x = pt_cast(c->g, x, PTERON_FLOAT32);
        y = pt_cast(c->g, y, PTERON_FLOAT32);
    }
    return pt_matmul(c->g, x, y);
}

/* MIL has one equation, with or without n: "nchw,nwhu->nchu". */
static pt_value *einsum(pt_mil_call *c)
{
    pt_graph *g = c->g;
    size_t count;
    const pt_mil_value *values = pt_mil_operands(c, "values", &count);
    if (count != 2)
        return pt_invalid(g, "there are %zu values, wanted 2", count);
    pt_value *x = pt_swap_axes(g, pt_mil_widen(g, &values[0]), -3, -2);
    pt_value *y = pt_swap_axes(g, pt_mil_widen(g, &values[1]), -3, -2);
    return pt_swap_axes(g, pt_matmul(g, x, y), -3, -2);
}

/* Gives x one batch axis and one of heads, once it is stretched over the batch axes of `query`. */
static pt_value *to_heads(pt_graph *g, pt_value *x, const pt_value *query)
{
    int rank = query->shape.rank;
    if (rank <= 4)
        return pt_to_rank(g, x, 4);
    x = pt_to_rank(g, x, rank);
    pt_shape shape = x->shape;
    for (int axis = 0; axis < rank - 3; axis++)
        shape.dim[axis] = query->shape.dim[axis];
    return pt_flatten(g, pt_broadcast(g, x, &shape), 0, rank - 4);
}

static pt_value *attention(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *q = pt_mil_ranked(c, "query", 2, PT_MAX_RANK), *v = pt_mil_tensor(c, "value");
    pt_value *mask = pt_mil_optional(c, "attn_mask");
    int64_t depth = pt_require_static(g, pt_dim(g, q, -1), "the size of a head");
    pt_attention_attrs attrs = {.scale = (float)(1 / sqrt((double)depth)), .safe = true};
    pt_value *y = pt_attention(g, to_heads(g, q, q), to_heads(g, pt_mil_tensor(c, "key"), q),
                               to_heads(g, v, q), mask ? to_heads(g, mask, q) : NULL, NULL, attrs);
    pt_shape shape = q->shape;
    shape.dim[pt_axis(g, -1, shape.rank)] = pt_dim(g, v, -1);
    return pt_reshape(g, y, &shape);
}

/* ---- Pools ---- */

static pt_value *pool_of(const pt_mil_call *c, pt_value *x, pt_pool_attrs attrs)
{
    pt_graph *g = c->g;
    attrs.window = read_window(c, x);
    attrs.ceil_mode = pt_mil_flag(c, "ceil_mode");
    return channels_first(g, pt_pool(g, channels_last(g, x), &attrs, NULL).values);
}

static pt_value *max_pool(pt_mil_call *c)
{
    return pool_of(c, spatial_input(c, "x"), (pt_pool_attrs){.combine = PT_COMBINE_MAX});
}

static pt_value *avg_pool(pt_mil_call *c)
{
    pt_pool_attrs attrs = {.combine = PT_COMBINE_MEAN,
                           .counts_padding = !pt_mil_flag(c, "exclude_padding_from_average")};
    return pool_of(c, spatial_input(c, "x"), attrs);
}

static pt_value *l2_pool(pt_mil_call *c)
{
    pt_value *x = spatial_input(c, "x");
    pt_pool_attrs sum = {.combine = PT_COMBINE_MEAN, .divisor = 1};
    return pt_unary(c->g, PT_FN_SQRT, pool_of(c, pt_mul(c->g, x, x), sum));
}

/* ---- Norms ---- */

static pt_norm_attrs read_norm(const pt_mil_call *c)
{
    return (pt_norm_attrs){.epsilon = (float)pt_mil_real(c, "epsilon", 1e-5)};
}

/* Gamma and beta hold one element for each index on `axes`. */
static pt_value *scale_and_shift(const pt_mil_call *c, pt_value *x, uint32_t axes)
{
    pt_graph *g = c->g;
    pt_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (!(axes >> axis & 1))
            shape.dim[axis] = pt_int_of(g, 1);
    pt_value *gamma = pt_mil_optional(c, "gamma"), *beta = pt_mil_optional(c, "beta");
    x = gamma ? pt_mul(g, x, pt_reshape(g, gamma, &shape)) : x;
    return beta ? pt_add(g, x, pt_reshape(g, beta, &shape)) : x;
}

static pt_value *layer_norm(pt_mil_call *c)
{
    pt_value *x = pt_mil_tensor(c, "x");
    uint32_t axes = pt_mil_axes(c, x->shape.rank);
    return scale_and_shift(c, pt_norm(c->g, x, axes, read_norm(c)), axes);
}

static pt_value *instance_norm(pt_mil_call *c)
{
    enum { BATCH = 1 << 0, CHANNELS = 1 << 1 };
    pt_value *x = spatial_input(c, "x");
    uint32_t space = ((1U << x->shape.rank) - 1) & ~(uint32_t)(BATCH | CHANNELS);
    return scale_and_shift(c, pt_norm(c->g, x, space, read_norm(c)), CHANNELS);
}

static pt_value *batch_norm(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_ranked(c, "x", 2, PT_MAX_RANK);
    pt_value *gamma = pt_mil_optional(c, "gamma"), *beta = pt_mil_optional(c, "beta");
    pt_value *variance =
        pt_binary_real(g, PT_FN_ADD, pt_mil_tensor(c, "variance"), read_norm(c).epsilon);
    pt_value *scale = pt_unary(g, PT_FN_RSQRT, variance);
    scale = gamma ? pt_mul(g, scale, gamma) : scale;
    pt_value *centre = pt_mul(g, pt_mil_tensor(c, "mean"), scale);
    pt_value *shift = beta ? pt_sub(g, beta, centre) : pt_unary(g, PT_FN_NEG, centre);
    return pt_add(g, pt_mul(g, x, pt_along(g, scale, 1, x->shape.rank)),
                  pt_along(g, shift, 1, x->shape.rank));
}

/* Over the last three axes. */
static pt_value *l2_norm(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_ranked(c, "x", 3, PT_MAX_RANK);
    uint32_t axes = 7U << x->shape.rank >> 3;
    pt_value *sum = pt_reduce(g, pt_mul(g, x, x), PT_COMBINE_SUM, axes, true);
    sum = pt_binary_real(g, PT_FN_ADD, sum, pt_mil_real(c, "epsilon", 1e-6));
    return pt_mul(g, x, pt_unary(g, PT_FN_RSQRT, sum));
}

/* The mean square over neighbouring channels is a pool that takes the channels for its space. */
static pt_value *local_response_norm(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = spatial_input(c, "x");
    int32_t size = (int32_t)pt_max(pt_mil_int(c, "size", 0), 0);
    pt_pool_attrs attrs = {.window = {{size}, .before = {size / 2}, .after = {(size - 1) / 2}},
                           .combine = PT_COMBINE_MEAN,
                           .counts_padding = true};
    pt_value *mean = pt_pool(g, pt_flatten(g, pt_mul(g, x, x), 2, -1), &attrs, NULL).values;
    pt_value *base = pt_binary_real(g, PT_FN_MUL, mean, pt_mil_real(c, "alpha", 1e-4));
    base = pt_binary_real(g, PT_FN_ADD, base, pt_mil_real(c, "k", 1));
    pt_value *divisor = pt_binary_real(g, PT_FN_POW, base, pt_mil_real(c, "beta", 0.75));
    return pt_div(g, x, pt_reshape(g, divisor, &x->shape));
}

const pt_mil_op pt_mil_network_ops[] = {
    {"conv", conv},
    {"conv_quantized", conv_quantized},
    {"conv_transpose", conv_transpose},
    {"linear", linear},
    {"matmul", matmul},
    {"einsum", einsum},
    {"scaled_dot_product_attention", attention},
    {"max_pool", max_pool},
    {"avg_pool", avg_pool},
    {"l2_pool", l2_pool},
    {"layer_norm", layer_norm},
    {"instance_norm", instance_norm},
    {"batch_norm", batch_norm},
    {"l2_norm", l2_norm},
    {"local_response_norm", local_response_norm},
    {0},
};
