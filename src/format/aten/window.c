/* Convolution and pooling. The variant is the number of spatial axes. */
#include "format/aten/window.h"
#include "format/operators.h"

#include <string.h>

pt_value *pt_arg_image(const pt_aten_call *call, size_t i, int spatial)
{
    pt_value *x = pt_arg_ranked(call, i, spatial + 1, spatial + 2);
    return pt_move_axis(call->g, pt_to_rank(call->g, x, spatial + 2), 1, -1);
}

/* ---- Convolution ---- */

pt_conv_attrs pt_arg_conv(const pt_aten_call *call, size_t first, int spatial)
{
    enum { STRIDE, PADDING, DILATION, TRANSPOSED, OUTPUT_PADDING, GROUPS };
    pt_conv_attrs attrs = {.groups = 1, .transposed = pt_arg_flag(call, first + TRANSPOSED, false)};
    int32_t extra[3] = {0};
    pt_arg_spatial(call, first + STRIDE, spatial, attrs.window.stride);
    pt_arg_spatial(call, first + PADDING, spatial, attrs.window.before);
    pt_arg_spatial(call, first + DILATION, spatial, attrs.window.dilation);
    pt_arg_spatial(call, first + GROUPS, 1, &attrs.groups);
    if (attrs.transposed)
        pt_arg_spatial(call, first + OUTPUT_PADDING, spatial, extra);
    for (int axis = 0; axis < spatial; axis++)
        attrs.window.after[axis] = attrs.window.before[axis] - extra[axis];
    return attrs;
}

pt_value *pt_aten_conv(pt_graph *g, pt_value *x, pt_value *w, pt_value *bias,
                       const pt_conv_attrs *attrs)
{
    if (attrs->transposed)
        w = pt_swap_within_groups(g, w, attrs->groups);
    return pt_conv(g, x, pt_move_axis(g, w, 1, -1), bias, attrs);
}

static pt_value *convolution(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *w = pt_arg_ranked(call, 1, 3, 5);
    if (!pt_graph_ok(g))
        return w;
    int spatial = w->shape.rank - 2;
    pt_value *x = pt_arg_image(call, 0, spatial);
    pt_value *bias = pt_arg_optional(call, 2) ? pt_arg_as(call, 2, x->dtype) : NULL;
    pt_conv_attrs attrs = pt_arg_conv(call, 3, spatial);
    return pt_aten_channels_first(g, pt_aten_conv(g, x, pt_cast(g, w, x->dtype), bias, &attrs));
}

/* ---- Pooling ---- */

/* The size, the stride, which is the size unless it is given, and the padding. */
static pt_window read_window(const pt_aten_call *call, size_t first, int spatial)
{
    pt_window window = {0};
    pt_arg_spatial(call, first, spatial, window.size);
    memcpy(window.stride, window.size, sizeof window.stride);
    pt_arg_spatial(call, first + 1, spatial, window.stride);
    pt_arg_spatial(call, first + 2, spatial, window.before);
    memcpy(window.after, window.before, sizeof window.after);
    return window;
}

pt_pool_attrs pt_arg_average_pool(const pt_aten_call *call, size_t first, int spatial)
{
    enum { CEIL_MODE = 3, COUNTS_PADDING, DIVISOR };
    pt_int divisor = pt_arg_int(call, first + DIVISOR, 0);
    pt_require_range(call->g, divisor, pt_int_of(call->g, INT32_MIN), pt_int_of(call->g, INT32_MAX),
                     "the divisor");
    return (pt_pool_attrs){
        .window = read_window(call, first, spatial),
        .combine = PT_COMBINE_MEAN,
        .ceil_mode = pt_arg_flag(call, first + CEIL_MODE, false),
        .counts_padding = pt_arg_flag(call, first + COUNTS_PADDING, true),
        .divisor = (int32_t)pt_require_static(call->g, divisor, "the divisor"),
    };
}

/* The indices come from a pool of their own, so that the usual one need not find them. */
pt_value *pt_aten_pool(pt_aten_call *call, int spatial, pt_pool_attrs attrs, const pt_int *extents)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_image(call, 0, spatial);
    if (attrs.combine == PT_COMBINE_MEAN && !pt_is_float(x->dtype))
        x = pt_cast(g, x, PTERON_FLOAT64);
    pt_value *values = pt_pool(g, x, &attrs, extents).values;
    if (attrs.combine == PT_COMBINE_MAX && call->result_count > 1) {
        attrs.indices = true;
        pt_result_set(call, 1, pt_aten_channels_first(g, pt_pool(g, x, &attrs, extents).indices));
    }
    return pt_aten_channels_first(g, values);
}

static pt_value *average_pool(pt_aten_call *call)
{
    return pt_aten_pool(call, call->variant, pt_arg_average_pool(call, 1, call->variant), NULL);
}

static pt_value *max_pool(pt_aten_call *call)
{
    enum { DILATION = 4, CEIL_MODE };
    pt_pool_attrs attrs = {
        .window = read_window(call, 1, call->variant),
        .combine = PT_COMBINE_MAX,
        .ceil_mode = pt_arg_flag(call, CEIL_MODE, false),
    };
    pt_arg_spatial(call, DILATION, call->variant, attrs.window.dilation);
    return pt_aten_pool(call, call->variant, attrs, NULL);
}

static pt_value *adaptive_pool(pt_aten_call *call, pt_combine combine)
{
    pt_shape extents = pt_arg_shape(call, 1);
    if (extents.rank != call->variant)
        return pt_invalid(call->g, "the output size has %d extents, wanted %d", extents.rank,
                          call->variant);
    return pt_aten_pool(call, call->variant, (pt_pool_attrs){.combine = combine, .adaptive = true},
                        extents.dim);
}

static pt_value *adaptive_average_pool(pt_aten_call *call)
{
    return adaptive_pool(call, PT_COMBINE_MEAN);
}

static pt_value *adaptive_max_pool(pt_aten_call *call)
{
    return adaptive_pool(call, PT_COMBINE_MAX);
}

/* ---- Columns ---- */

/* `count` places, `step` apart, along one axis of [kernel rows and columns, window rows and
 * columns]. */
static pt_value *spaced(pt_graph *g, pt_int count, int32_t step, int axis)
{
    return pt_aten_along(g, pt_binary_real(g, PT_FN_MUL, pt_iota(g, count), step), axis, 4);
}

/* Adds [batch, channels * kernel, windows] into a padded channels-last image, and crops that. */
static pt_value *columns_to_image(pt_aten_call *call)
{
    enum { OUTPUT = 1, KERNEL, DILATION, PADDING, STRIDE };
    pt_graph *g = call->g;
    pt_value *x = pt_to_rank(g, pt_arg_ranked(call, 0, 2, 3), 3);
    pt_shape output = pt_arg_shape(call, OUTPUT);
    pt_window window = {0};
    pt_arg_spatial(call, KERNEL, 2, window.size);
    pt_arg_spatial(call, DILATION, 2, window.dilation);
    pt_arg_spatial(call, PADDING, 2, window.before);
    pt_arg_spatial(call, STRIDE, 2, window.stride);
    pt_int taps = pt_int_of(g, (int64_t)window.size[0] * window.size[1]);
    pt_int split[6] = {pt_dim(g, x, 0), pt_int_floor_div(g, pt_dim(g, x, 1), taps)};
    pt_shape padded = {4, {split[0], NULL, NULL, split[1]}};
    pt_value *places[2];
    for (int axis = 0; axis < 2; axis++) {
        padded.dim[1 + axis] =
            pt_int_affine(g, output.dim[axis], 1, 2 * (int64_t)window.before[axis]);
        int64_t reach = ((int64_t)window.size[axis] - 1) * window.dilation[axis];
        pt_int starts = pt_int_affine(g, padded.dim[1 + axis], 1, -reach);
        split[2 + axis] = pt_int_of(g, window.size[axis]);
        split[4 + axis] = pt_int_ceil_div(g, starts, pt_int_of(g, window.stride[axis]));
        places[axis] = pt_add(g, spaced(g, split[2 + axis], window.dilation[axis], axis),
                              spaced(g, split[4 + axis], window.stride[axis], 2 + axis));
    }
    pt_value *columns = pt_move_axis(g, pt_aten_resized(g, x, 6, split), 1, -1);
    pt_value *image = pt_scatter(g, pt_filled(g, x->dtype, 0, padded), 1, places, 2, false, columns,
                                 x->dtype == PTERON_BOOL ? PT_COMBINE_MAX : PT_COMBINE_SUM);
    for (int axis = 0; axis < 2; axis++)
        image =
            pt_slice(g, image, 1 + axis, pt_int_of(g, window.before[axis]), output.dim[axis], 1);
    return pt_aten_channels_first(g, image);
}

const pt_aten_op pt_aten_window_ops[] = {
    {"aten::_adaptive_avg_pool2d", adaptive_average_pool, 2},
    {"aten::_adaptive_avg_pool3d", adaptive_average_pool, 3},
    {"aten::adaptive_avg_pool1d", adaptive_average_pool, 1},
    {"aten::adaptive_max_pool2d", adaptive_max_pool, 2},
    {"aten::adaptive_max_pool3d", adaptive_max_pool, 3},
    {"aten::avg_pool1d", average_pool, 1},
    {"aten::avg_pool2d", average_pool, 2},
    {"aten::avg_pool3d", average_pool, 3},
    {"aten::col2im", columns_to_image, .linear = PT_ARG(0)},
    {"aten::convolution", convolution},
    {"aten::max_pool2d", max_pool, 2},
    {"aten::max_pool2d_with_indices", max_pool, 2},
    {"aten::max_pool3d_with_indices", max_pool, 3},
    {NULL},
};
