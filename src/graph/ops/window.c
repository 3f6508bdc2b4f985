/* Sliding windows: their canonical form, the extents that they give, and the taps that they read.
 */
#include "graph/ops/window.h"

#include "base/checked.h"
#include "graph/ops/rules.h"

enum { ONE_SPATIAL_RANK = 3 };

pt_value *pt_spatial_lift(pt_graph *g, pt_value *x)
{
    return x->shape.rank == ONE_SPATIAL_RANK ? pt_unsqueeze(g, x, 1) : x;
}

pt_value *pt_spatial_restore(pt_graph *g, pt_value *result, const pt_value *like)
{
    return like->shape.rank == ONE_SPATIAL_RANK ? pt_squeeze(g, result, 1) : result;
}

pt_shape pt_spatial_shape(pt_graph *g, const pt_value *x, const pt_int *extents)
{
    pt_shape shape = {0};
    pt_shape_push(g, &shape, x->shape.dim[0]);
    if (x->shape.rank == ONE_SPATIAL_RANK)
        pt_shape_push(g, &shape, pt_int_of(g, 1));
    for (int axis = 0; axis < x->shape.rank - 2; axis++) {
        pt_int extent = extents ? extents[axis] : NULL;
        if (pt_check_given(g, extent, "an extent of the result"))
            pt_shape_push(g, &shape, extent);
    }
    pt_shape_push(g, &shape, pt_dim(g, x, -1));
    return shape;
}

pt_shape pt_spatial_infer(pt_graph *g, const pt_node *node)
{
    pt_shape shape = node->in[0]->shape;
    if (!pt_check_between(g, node->shape.rank, shape.rank, shape.rank, "the rank of the result"))
        return shape;
    for (int axis = 1; axis < shape.rank - 1; axis++) {
        shape.dim[axis] = node->shape.dim[axis];
        pt_require_at_least(g, shape.dim[axis], 0, "an extent of the result");
    }
    return shape;
}

pt_window pt_window_canonical(const pt_window *window, int spatial)
{
    pt_window canonical = {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, .padding = window->padding};
    for (int from = 0, to = spatial == 1; from < spatial; from++, to++) {
        canonical.size[to] = window->size[from];
        canonical.stride[to] = window->stride[from] ? window->stride[from] : 1;
        canonical.dilation[to] = window->dilation[from] ? window->dilation[from] : 1;
        if (window->padding == PT_PADDING_EXPLICIT) {
            canonical.before[to] = window->before[from];
            canonical.after[to] = window->after[from];
        }
    }
    return canonical;
}

/* From a window's first tap to its last, both included. */
static int64_t span_of(const pt_window *window, int axis)
{
    return ((int64_t)window->size[axis] - 1) * window->dilation[axis] + 1;
}

static bool check_axis(pt_graph *g, const pt_window *window, pt_window_walk walk, int axis)
{
    int64_t least_after = walk == PT_WALK_TRANSPOSED ? -INT32_MAX : 0;
    return pt_check_between(g, window->size[axis], 1, INT32_MAX, "the size of a window") &&
           pt_check_between(g, window->stride[axis], 1, INT32_MAX, "the stride of a window") &&
           pt_check_between(g, window->dilation[axis], 1, INT32_MAX, "the dilation of a window") &&
           pt_check_between(g, span_of(window, axis), 1, INT32_MAX, "the span of a window") &&
           pt_check_between(g, window->before[axis], 0, INT32_MAX, "the padding before an axis") &&
           pt_check_between(g, window->after[axis], least_after, INT32_MAX,
                            "the padding after an axis");
}

/* How many windows start within the first `extent` + `more` positions. */
static pt_int count_starts(pt_graph *g, pt_int extent, int64_t more, int64_t stride)
{
    pt_int positions = pt_int_affine(g, extent, 1, more);
    return pt_int_ceil_div(g, positions, pt_int_of(g, stride));
}

static pt_int result_extent(pt_graph *g, const pt_window *window, pt_window_walk walk, int axis,
                            pt_int extent)
{
    int64_t stride = window->stride[axis];
    if (window->padding != PT_PADDING_EXPLICIT)
        return walk == PT_WALK_TRANSPOSED ? pt_int_affine(g, extent, stride, 0)
                                          : count_starts(g, extent, 0, stride);

    int64_t slack = (int64_t)window->before[axis] + window->after[axis] - span_of(window, axis);
    pt_int count = walk == PT_WALK_TRANSPOSED ? pt_int_affine(g, extent, stride, -stride - slack)
                                              : count_starts(g, extent, slack + 1, stride);
    if (walk == PT_WALK_PARTIAL) {
        pt_int with_partial = count_starts(g, extent, slack + stride, stride);
        pt_int before_the_pad = count_starts(g, extent, window->before[axis], stride);
        count = pt_int_max(g, count, pt_int_min(g, with_partial, before_the_pad));
    }
    pt_require_at_least(g, count, 1, "the count of a window's positions on an axis");
    return count;
}

pt_shape pt_window_infer(pt_graph *g, const pt_window *window, pt_window_walk walk,
                         const pt_shape *x)
{
    pt_shape shape = *x;
    pt_check_between(g, window->padding, PT_PADDING_EXPLICIT, PT_PADDING_SAME_BEFORE,
                     "the kind of padding");
    for (int axis = 0; axis < x->rank - 2 && check_axis(g, window, walk, axis); axis++)
        shape.dim[axis + 1] = result_extent(g, window, walk, axis, x->dim[axis + 1]);
    return shape;
}

pt_window pt_window_resolve(const pt_window *window, bool transposed, const pt_tensor *x,
                            const pt_tensor *result)
{
    pt_window resolved = *window;
    if (window->padding == PT_PADDING_EXPLICIT)
        return resolved;
    resolved.padding = PT_PADDING_EXPLICIT;
    for (int axis = 0; axis < x->rank - 2; axis++) {
        int64_t windows = (transposed ? x : result)->shape[axis + 1];
        int64_t covered = (transposed ? result : x)->shape[axis + 1];
        int64_t excess = (windows - 1) * window->stride[axis] + span_of(window, axis) - covered;
        int64_t total = pt_max(excess, 0);
        int64_t before = (total + (window->padding == PT_PADDING_SAME_BEFORE)) / 2;
        resolved.before[axis] = (int32_t)before;
        resolved.after[axis] = (int32_t)((transposed ? excess : total) - before);
    }
    return resolved;
}

pt_taps pt_window_taps(const pt_window *window, int axis, int64_t output, int64_t extent)
{
    int64_t dilation = window->dilation[axis];
    int64_t start = output * window->stride[axis] - window->before[axis];
    int64_t first = pt_ceil_div(pt_max(-start, 0), dilation);
    int64_t end = pt_min(pt_ceil_div(pt_max(extent - start, 0), dilation), window->size[axis]);
    return (pt_taps){pt_max(end - first, 0), first, 1, start + first * dilation, dilation};
}

pt_taps pt_window_taps_transposed(const pt_window *window, int axis, int64_t output, int64_t extent)
{
    pt_taps taps = {0};
    for (int64_t tap = 0; tap < window->size[axis]; tap++) {
        int64_t start = output + window->before[axis] - tap * window->dilation[axis];
        int64_t input = start / window->stride[axis];
        if (start < 0 || start % window->stride[axis] != 0 || input >= extent)
            continue;
        if (taps.count == 0)
            taps = (pt_taps){.tap = tap, .input = input};
        if (++taps.count == 2) {
            taps.tap_step = tap - taps.tap;
            taps.input_step = input - taps.input;
        }
    }
    return taps;
}

int64_t pt_patch_count(const pt_patch *patch)
{
    int64_t count = 1;
    for (int axis = 0; axis < patch->spatial; axis++)
        count *= patch->axes[axis].count;
    return count;
}

void pt_patch_locate(const pt_patch *patch, int64_t n, int64_t *input, int64_t *tap)
{
    for (int axis = patch->spatial - 1; axis >= 0; axis--) {
        const pt_taps *taps = &patch->axes[axis];
        int64_t i = n % taps->count;
        n /= taps->count;
        input[axis + 1] = taps->input + i * taps->input_step;
        tap[axis + 1] = taps->tap + i * taps->tap_step;
    }
}
