/* The gradients that Core ATen has operators for. Argument 0 is the gradient of the result.
 *
 * Where there are three results, a mask says which are wanted. All are built, and the rest go
 * unused. */
#include "format/aten/window.h"

/* The exporter declares an unwanted result as anything at all. */
static pt_value *give_wanted(pt_aten_call *call, size_t mask, pt_value *const *gradients)
{
    pt_aten_call wanted = pt_arg_list(call, mask);
    for (size_t i = 0; i < 3; i++)
        pt_result_set(call, i,
                      pt_arg_flag(&wanted, i, true) ? gradients[i] : pt_result_blank(call, i));
    return NULL;
}

static pt_value *sum_over(pt_graph *g, pt_value *x, uint32_t axes)
{
    return pt_reduce(g, x, PT_COMBINE_SUM, axes, false);
}

static pt_value *embedding(pt_aten_call *call)
{
    enum { INDICES = 1, ROWS, PADDING_INDEX, BY_FREQUENCY };
    pt_graph *g = call->g;
    pt_value *gradient = pt_arg_tensor(call, 0);
    pt_value *indices = pt_arg_as(call, INDICES, PTERON_INT64);
    pt_value *is_padding =
        pt_binary(g, PT_FN_EQ, indices, pt_arg_or(call, PADDING_INDEX, PTERON_INT64, -1));
    gradient =
        pt_where(g, pt_unsqueeze(g, is_padding, -1), pt_real(g, gradient->dtype, 0), gradient);
    pt_shape shape = pt_arg_shape(call, ROWS);
    pt_shape_push(g, &shape, pt_dim(g, gradient, -1));
    pt_value *zeros = pt_filled(g, gradient->dtype, 0, shape);
    pt_value *sum = pt_scatter(g, zeros, 0, &indices, 1, false, gradient, PT_COMBINE_SUM);
    if (!pt_arg_flag(call, BY_FREQUENCY, false))
        return sum;
    pt_value *uses = pt_scatter(g, pt_aten_head(g, zeros, 1, pt_int_of(g, 1)), 0, &indices, 1,
                                false, pt_real(g, sum->dtype, 1), PT_COMBINE_SUM);
    return pt_div(g, sum, pt_binary_real(g, PT_FN_MAX, uses, 1));
}

/* ---- Pools: (gradient, self, ...) ---- */

static pt_value *max_pool(pt_aten_call *call)
{
    enum { INDICES = 7 };
    pt_graph *g = call->g;
    pt_value *x = pt_arg_ranked(call, 1, 3, 4);
    pt_value *zeros = pt_flatten(g, pt_filled(g, x->dtype, 0, x->shape), -2, -1);
    pt_value *sum =
        pt_scatter_along(g, zeros, -1, pt_flatten(g, pt_arg_tensor(call, INDICES), -2, -1), false,
                         pt_flatten(g, pt_arg_tensor(call, 0), -2, -1), PT_COMBINE_SUM);
    return pt_reshape(g, sum, &x->shape);
}

/* An average is a product with a matrix on each axis: the average of the identity matrix. The
 * variant says whether the pool is adaptive. */
static pt_value *average_pool(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *gradient = pt_arg_ranked(call, 0, 3, 4);
    pt_pool_attrs both = {.combine = PT_COMBINE_MEAN, .adaptive = true};
    if (!call->variant)
        both = pt_arg_average_pool(call, 2, 2);
    for (int axis = 1; axis >= 0; axis--) {
        pt_pool_attrs one = both;
        one.window = (pt_window){.size = {both.window.size[axis]},
                                 .stride = {both.window.stride[axis]},
                                 .before = {both.window.before[axis]},
                                 .after = {both.window.after[axis]}};
        one.divisor = axis ? both.divisor : both.divisor != 0;
        pt_value *places = pt_iota(g, pt_dim(g, pt_arg_tensor(call, 1), axis - 2));
        pt_value *identity = pt_binary(g, PT_FN_EQ, places, pt_aten_along(g, places, 0, 2));
        pt_int outputs = pt_dim(g, gradient, -1);
        pt_value *matrix =
            pt_pool(g, pt_to_rank(g, pt_cast(g, identity, gradient->dtype), 3), &one, &outputs)
                .values;
        gradient = pt_swap_axes(g, pt_matmul(g, gradient, pt_to_rank(g, matrix, 2)), -1, -2);
    }
    return gradient;
}

/* ---- Convolution ---- */

/* The opposite convolution, with the padding that gives x's extents back. */
static pt_value *conv_input(pt_graph *g, pt_value *gradient, pt_value *x, pt_value *w,
                            pt_conv_attrs attrs)
{
    int spatial = w->shape.rank - 2;
    attrs.transposed = !attrs.transposed;
    for (int axis = 0; axis < spatial; axis++)
        attrs.window.after[axis] =
            attrs.transposed ? -attrs.window.stride[axis] : attrs.window.before[axis];
    pt_value *result = pt_aten_conv(g, gradient, w, NULL, &attrs);
    for (int axis = 1; axis <= spatial; axis++)
        result = pt_aten_head(g, result, axis, pt_dim(g, x, axis));
    return pt_aten_channels_first(g, result);
}

/* A convolution of the wide side with the narrow side as its kernel, which sums over the batch.
 * Stride and dilation change places. */
static pt_value *conv_weight(pt_graph *g, pt_value *wide, pt_value *narrow, const pt_value *w,
                             const pt_conv_attrs *forward)
{
    int spatial = w->shape.rank - 2;
    pt_conv_attrs attrs = {.groups = forward->groups};
    for (int axis = 0; axis < spatial; axis++) {
        attrs.window.stride[axis] = forward->window.dilation[axis];
        attrs.window.dilation[axis] = forward->window.stride[axis];
        attrs.window.before[axis] = attrs.window.after[axis] = forward->window.before[axis];
    }
    pt_shape grouped = wide->shape;
    grouped.dim[pt_axis(g, -1, grouped.rank)] = pt_int_of(g, forward->groups);
    pt_shape_push(g, &grouped, pt_dim(g, w, 1));
    wide = pt_flatten(g, pt_swap_axes(g, pt_reshape(g, wide, &grouped), 0, -1), -2, -1);
    pt_value *result = pt_conv(g, wide, pt_swap_axes(g, narrow, 0, -1), NULL, &attrs);
    result = pt_move_axis(g, result, -1, 0);
    for (int axis = 2; axis < spatial + 2; axis++)
        result = pt_aten_head(g, result, axis, pt_dim(g, w, axis));
    return result;
}

static pt_value *convolution(pt_aten_call *call)
{
    enum { INPUT = 1, WEIGHT, STRIDE = 4, MASK = 10 };
    pt_graph *g = call->g;
    pt_value *w = pt_arg_ranked(call, WEIGHT, 3, 5);
    if (!pt_graph_ok(g))
        return w;
    int spatial = w->shape.rank - 2;
    pt_value *gradient = pt_arg_image(call, 0, spatial);
    pt_value *x = pt_arg_image(call, INPUT, spatial);
    pt_conv_attrs attrs = pt_arg_conv(call, STRIDE, spatial);
    pt_value *gradients[] = {
        conv_input(g, gradient, x, w, attrs),
        attrs.transposed ? conv_weight(g, gradient, x, w, &attrs)
                         : conv_weight(g, x, gradient, w, &attrs),
        sum_over(g, gradient, pt_aten_all_axes(gradient) >> 1),
    };
    return give_wanted(call, MASK, gradients);
}

/* ---- Norms ---- */

/* A norm over `axes`, whose mean and inverse deviation broadcast against x. */
typedef struct norm {
    pt_value *gradient, *x, *mean, *inverse_deviation;
    pt_value *weight; /* Or NULL. */
    uint32_t axes;
    uint32_t shared_axes; /* Those that the weight and the bias do not vary along. */
} norm;

static void norm_gradients(pt_graph *g, const norm *n, pt_value **gradients)
{
    pt_value *y = pt_mul(g, pt_sub(g, n->x, n->mean), n->inverse_deviation);
    pt_value *dy = n->weight ? pt_mul(g, n->gradient, n->weight) : n->gradient;
    pt_value *centred = pt_sub(g, dy, pt_reduce(g, dy, PT_COMBINE_MEAN, n->axes, true));
    pt_value *along_y =
        pt_mul(g, y, pt_reduce(g, pt_mul(g, dy, y), PT_COMBINE_MEAN, n->axes, true));
    gradients[0] = pt_mul(g, pt_sub(g, centred, along_y), n->inverse_deviation);
    gradients[1] = sum_over(g, pt_mul(g, n->gradient, y), n->shared_axes);
    gradients[2] = sum_over(g, n->gradient, n->shared_axes);
}

static pt_value *layer_norm(pt_aten_call *call)
{
    enum { INPUT = 1, SHAPE, MEAN, INVERSE_DEVIATION, WEIGHT, MASK = 7 };
    int normalized = pt_arg_shape(call, SHAPE).rank;
    pt_value *x = pt_arg_ranked(call, INPUT, normalized, PT_MAX_RANK);
    uint32_t leading = pt_aten_all_axes(x) >> normalized;
    norm n = {pt_arg_tensor(call, 0),
              x,
              pt_arg_tensor(call, MEAN),
              pt_arg_tensor(call, INVERSE_DEVIATION),
              pt_arg_optional(call, WEIGHT),
              ~leading,
              leading};
    pt_value *gradients[3];
    norm_gradients(call->g, &n, gradients);
    return give_wanted(call, MASK, gradients);
}

/* Over [batch, groups, channels of a group, places]. */
static pt_value *group_norm(pt_aten_call *call)
{
    enum { INPUT = 1, MEAN, INVERSE_DEVIATION, WEIGHT, GROUPS = 8, MASK };
    pt_graph *g = call->g;
    pt_value *x = pt_arg_ranked(call, INPUT, 2, PT_MAX_RANK);
    pt_int one = pt_int_of(g, 1);
    pt_int groups = pt_arg_int(call, GROUPS, 1);
    pt_int members = pt_int_floor_div(g, pt_dim(g, x, 1), groups);
    pt_int whole[] = {pt_dim(g, x, 0), groups, members, pt_aten_reduced_count(g, x, ~3U)};
    pt_int by_group[] = {whole[0], groups, one, one};
    pt_value *weight = pt_arg_optional(call, WEIGHT);
    norm n = {
        .gradient = pt_aten_resized(g, pt_arg_tensor(call, 0), 4, whole),
        .x = pt_aten_resized(g, x, 4, whole),
        .mean = pt_aten_resized(g, pt_arg_tensor(call, MEAN), 4, by_group),
        .inverse_deviation =
            pt_aten_resized(g, pt_arg_tensor(call, INVERSE_DEVIATION), 4, by_group),
        .weight = weight ? pt_aten_resized(g, weight, 3, (pt_int[]){groups, members, one}) : NULL,
        .axes = 1U << 2 | 1U << 3,
        .shared_axes = 1U << 0 | 1U << 3,
    };
    pt_value *split[3];
    norm_gradients(g, &n, split);
    pt_value *gradients[] = {pt_reshape(g, split[0], &x->shape), pt_aten_flat(g, split[1]),
                             pt_aten_flat(g, split[2])};
    return give_wanted(call, MASK, gradients);
}

const pt_aten_op pt_aten_backward_ops[] = {
    {"aten::_adaptive_avg_pool2d_backward", average_pool, true},
    {"aten::avg_pool2d_backward", average_pool, false},
    {"aten::convolution_backward", convolution},
    {"aten::embedding_dense_backward", embedding},
    {"aten::max_pool2d_with_indices_backward", max_pool},
    {"aten::native_group_norm_backward", group_norm},
    {"aten::native_layer_norm_backward", layer_norm},
    {NULL},
};
