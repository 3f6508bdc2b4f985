/* MPS's convolutions and pools, whose windows are not spelled as ATen's are. */
#include "format/mps/payload.h"

#include "format/aten/window.h"

static int32_t number_at(const pt_aten_call *call, size_t i)
{
    return (int32_t)pt_arg_static(call, i, 0);
}

/* Left, right, top and bottom, from argument `first` on. */
static void read_pads(const pt_aten_call *call, size_t first, pt_window *window)
{
    for (size_t axis = 0; axis < 2; axis++) {
        window->before[axis] = number_at(call, first + 2 * (1 - axis));
        window->after[axis] = number_at(call, first + 2 * (1 - axis) + 1);
    }
}

/* ---- Pools ---- */

enum { SIZES = 1, STRIDES = 3, PADS = 5, DILATIONS = 9, CEIL_MODE = 11, COUNTS_PADDING, DIVISOR };

static pt_pool_attrs read_pool(const pt_aten_call *call, pt_combine combine)
{
    pt_pool_attrs attrs = {.combine = combine, .ceil_mode = pt_arg_flag(call, CEIL_MODE, false)};
    pt_window *window = &attrs.window;
    read_pads(call, PADS, window);
    for (size_t axis = 0; axis < 2; axis++) {
        window->size[axis] = number_at(call, SIZES + axis);
        window->stride[axis] = number_at(call, STRIDES + axis);
        window->dilation[axis] = number_at(call, DILATIONS + axis);

        /* In ceil mode this is how the exporter writes a pad that is the same at both ends. */
        if (attrs.ceil_mode &&
            window->after[axis] == (int64_t)window->before[axis] * window->stride[axis])
            window->after[axis] = window->before[axis];
    }
    return attrs;
}

pt_value *pt_mps_max_pool(pt_aten_call *call)
{
    return pt_aten_pool(call, 2, read_pool(call, PT_COMBINE_MAX), NULL);
}

pt_value *pt_mps_average_pool(pt_aten_call *call)
{
    pt_pool_attrs attrs = read_pool(call, PT_COMBINE_MEAN);
    attrs.counts_padding = pt_arg_flag(call, COUNTS_PADDING, true);
    attrs.divisor = number_at(call, DIVISOR);
    return pt_aten_pool(call, 2, attrs, NULL);
}

/* ---- Convolutions ---- */

static void copy_axis(pt_window *window, int to, int from)
{
    window->stride[to] = window->stride[from];
    window->dilation[to] = window->dilation[from];
    window->before[to] = window->before[from];
    window->after[to] = window->after[from];
}

/* The node has room for two axes. One alone is the second, and a third is taken to be like it. */
static pt_conv_attrs read_convolution(const pt_aten_call *call, int spatial)
{
    enum { STRIDE_X = 3, STRIDE_Y, DILATION_X, DILATION_Y, GROUPS, CONVOLUTION_PADS };
    pt_conv_attrs attrs = {
        .window = {.stride = {number_at(call, STRIDE_Y), number_at(call, STRIDE_X)},
                   .dilation = {number_at(call, DILATION_Y), number_at(call, DILATION_X)}},
        .groups = number_at(call, GROUPS),
    };
    read_pads(call, CONVOLUTION_PADS, &attrs.window);
    if (spatial != 2)
        copy_axis(&attrs.window, spatial - 1, 1);
    return attrs;
}

/* An axis's upper bound is what the payload declares. No real one is beyond an int32. */
static int64_t bound_of(pt_graph *g, const pt_value *x, int axis)
{
    int64_t bound = pt_dim(g, x, axis)->high;
    return bound < INT32_MAX ? bound : INT32_MAX;
}

/* The node does not say that it is transposed, or with what output padding. It is, if only that
 * gives the declared result. x is channels-last, and w and the result are channels-first. */
static void find_transposition(pt_graph *g, const pt_value *x, const pt_value *w,
                               const pt_aten_declared *result, pt_conv_attrs *attrs)
{
    int spatial = w->shape.rank - 2, channel_axis = result->rank - spatial - 1;
    if (channel_axis < 0)
        return;
    const int64_t *extents = &result->shape[channel_axis];
    int64_t rows = bound_of(g, w, 0), columns = bound_of(g, w, 1) * attrs->groups;
    bool fits_plain = rows == extents[0] && columns == bound_of(g, x, -1);
    bool fits_transposed = columns == extents[0] && rows == bound_of(g, x, -1);
    pt_window window = attrs->window;
    for (int axis = 0; axis < spatial; axis++) {
        int64_t stride = window.stride[axis], dilation = window.dilation[axis];
        if (stride < 1 || dilation < 1 || window.before[axis] < 0 || window.after[axis] < 0)
            return;
        int64_t input = bound_of(g, x, 1 + axis), output = extents[1 + axis];
        int64_t reach = (bound_of(g, w, 2 + axis) - 1) * dilation + 1 - window.before[axis] -
                        window.after[axis];
        int64_t extra = output - reach - (input - 1) * stride;
        fits_plain &= input >= reach && (input - reach) / stride + 1 == output;
        fits_transposed &= extra >= 0 && (extra < stride || extra < dilation);
        window.after[axis] -= fits_transposed ? (int32_t)extra : 0;
    }
    if (fits_transposed && !fits_plain)
        *attrs = (pt_conv_attrs){window, attrs->groups, .transposed = true};
}

pt_value *pt_mps_convolution(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *w = pt_arg_ranked(call, 1, 3, 5);
    if (!pt_graph_ok(g))
        return w;
    int spatial = w->shape.rank - 2;
    pt_value *x = pt_arg_image(call, 0, spatial);
    pt_conv_attrs attrs = read_convolution(call, spatial);
    find_transposition(g, x, w, call->declared, &attrs);
    return pt_aten_channels_first(g, pt_aten_conv(g, x, w, pt_arg_optional(call, 2), &attrs));
}
