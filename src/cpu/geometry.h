/* A channels-last input and result, always with three spatial axes, and the window between them. */
#ifndef PT_CPU_GEOMETRY_H
#define PT_CPU_GEOMETRY_H

#include "base/checked.h"
#include "graph/primitives.h"

enum { PT_DEPTH, PT_HEIGHT, PT_WIDTH, PT_SPATIAL };

typedef struct pt_axis_geometry {
    int64_t inputs, outputs;
    int64_t step; /* x's stride along it. */
    int64_t size, stride, dilation, before, after;
} pt_axis_geometry;

typedef struct pt_geometry {
    int64_t images, image_step, channels;
    pt_axis_geometry axes[PT_SPATIAL];
} pt_geometry;

/* `window` has explicit pads, or is NULL. */
static inline pt_geometry pt_geometry_of(const pt_window *window, const pt_tensor *x,
                                         const pt_tensor *out)
{
    pt_geometry g = {x->shape[0], x->stride[0], x->shape[x->rank - 1], {{1, 1, 0, 1, 1, 1}}};
    for (int i = 0; i < x->rank - 2; i++) {
        pt_axis_geometry *axis = &g.axes[i + PT_SPATIAL + 2 - x->rank];
        *axis = (pt_axis_geometry){x->shape[i + 1], out->shape[i + 1], x->stride[i + 1], 1, 1, 1};
        if (!window)
            continue;
        axis->size = window->size[i];
        axis->stride = window->stride[i];
        axis->dilation = window->dilation[i];
        axis->before = window->before[i];
        axis->after = window->after[i];
    }
    /* Loops run along the width, so one that is only there for the rank's sake trades places. */
    const pt_axis_geometry across = g.axes[PT_WIDTH];
    if (window && across.inputs == 1 && across.outputs == 1 && across.size == 1 && !across.before) {
        g.axes[PT_WIDTH] = g.axes[PT_HEIGHT];
        g.axes[PT_HEIGHT] = across;
    }
    return g;
}

static inline pt_geometry pt_conv_geometry(const pt_conv_attrs *attrs, const pt_tensor *x,
                                           const pt_tensor *out)
{
    pt_window window = pt_window_resolve(&attrs->window, attrs->transposed, x, out);
    return pt_geometry_of(&window, x, out);
}

/* A line of the result: its pixels along the width. */
typedef struct pt_line {
    int64_t image, at[2]; /* By PT_DEPTH and PT_HEIGHT. */
} pt_line;

static inline int64_t pt_line_count(const pt_geometry *g)
{
    return g->images * g->axes[PT_DEPTH].outputs * g->axes[PT_HEIGHT].outputs;
}

static inline pt_line pt_line_at(const pt_geometry *g, int64_t line)
{
    int64_t height = g->axes[PT_HEIGHT].outputs, depth = g->axes[PT_DEPTH].outputs;
    return (pt_line){line / height / depth, {line / height % depth, line % height}};
}

/* The input under a tap of an output, which may be outside. */
static inline int64_t pt_input_at(const pt_axis_geometry *axis, int64_t output, int64_t tap)
{
    return output * axis->stride - axis->before + tap * axis->dilation;
}

/* The inputs, padding included, from the first that so many outputs read to the last. */
static inline int64_t pt_reach_of(const pt_axis_geometry *axis, int64_t outputs)
{
    return (outputs - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

static inline bool pt_is_inside(const pt_axis_geometry *axis, int64_t input)
{
    return (uint64_t)input < (uint64_t)axis->inputs;
}

#endif
