/* Nearest and linear resizing. */
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"
#include "graph/ops/window.h"

#include <math.h>

static void resize_infer(pt_graph *g, pt_node *node)
{
    const pt_resize_attrs *resize = &node->attrs.resize;
    const pt_value *x = node->in[0];
    pt_dtype_class takes = resize->interpolation == PT_LINEAR ? PT_CLASS_FLOAT : PT_CLASS_STORED;
    if (!pt_check_rank(g, x, 4, 5, "the input of resize") ||
        !pt_check_class(g, x->dtype, takes, "the input of resize") ||
        !pt_check_between(g, resize->interpolation, PT_NEAREST_FLOOR, PT_LINEAR,
                          "the kind of interpolation") ||
        !pt_check_between(g, resize->sampling, PT_SAMPLING_ORIGIN, PT_SAMPLING_CORNERS,
                          "the kind of sampling"))
        return;
    for (int axis = 0; axis < x->shape.rank - 2; axis++) {
        if (!isfinite(resize->ratio[axis]) || resize->ratio[axis] < 0)
            pt_invalid(g, "a ratio of resize is %g, wanted a positive number", resize->ratio[axis]);
        pt_require_at_least(g, x->shape.dim[axis + 1], 1, "an extent of resize's input");
    }
    node->out->dtype = x->dtype;
    node->out->shape = pt_spatial_infer(g, node);
}

static pt_value *resize_simplify(pt_graph *g, const pt_node *node)
{
    (void)g;
    for (int axis = 0; axis < PT_MAX_SPATIAL; axis++) {
        if (node->attrs.resize.ratio[axis] != 0 && node->attrs.resize.ratio[axis] != 1)
            return NULL;
    }
    return pt_shape_same(&node->out->shape, &node->in[0]->shape) ? node->in[0] : NULL;
}

/* Which element is nearest can hang on the rounding of each step. */
static double rounded_for(pteron_dtype dtype, double value)
{
    return dtype == PTERON_FLOAT64 ? value : (float)value;
}

double pt_resize_position(const pt_resize_attrs *resize, pteron_dtype dtype, double ratio,
                          int64_t input_extent, int64_t output_extent, int64_t output)
{
    double inputs = (double)input_extent, outputs = (double)output_extent, p = (double)output;
    if (resize->sampling == PT_SAMPLING_CORNERS)
        ratio = output ? rounded_for(dtype, (inputs - 1) / (outputs - 1)) : 0;
    else if (ratio == 0)
        ratio = rounded_for(dtype, inputs / outputs);
    double position = resize->sampling == PT_SAMPLING_CENTERS
                          ? rounded_for(dtype, rounded_for(dtype, (p + 0.5) * ratio) - 0.5)
                          : rounded_for(dtype, p * ratio);
    position += resize->interpolation == PT_NEAREST_ROUND ? 0.5 : 0;
    return fmin(fmax(position, 0), inputs - 1);
}

/* The element at or before a sample, and how far the sample is towards the next on each axis. */
typedef struct sample {
    int64_t index[PT_MAX_RANK];
    double fraction[PT_MAX_RANK];
} sample;

static sample sample_at(const pt_resize_attrs *resize, const pt_tensor *x, const pt_tensor *out,
                        const int64_t *index)
{
    sample s = {{index[0]}};
    for (int axis = 1; axis < x->rank - 1; axis++) {
        double position = pt_resize_position(resize, x->dtype, resize->ratio[axis - 1],
                                             x->shape[axis], out->shape[axis], index[axis]);
        s.index[axis] = (int64_t)position;
        s.fraction[axis] = position - floor(position);
    }
    return s;
}

static pt_number interpolate(const pt_tensor *x, const sample *s)
{
    int spatial = x->rank - 2;
    int corners = spatial == 2 ? 4 : 8;
    double sum = 0;
    for (int corner = 0; corner < corners; corner++) {
        int64_t position = pt_tensor_position(x, s->index);
        double weight = 1;
        for (int axis = 1; axis <= spatial; axis++) {
            bool next = corner >> (axis - 1) & 1;
            position += next ? x->stride[axis] : 0;
            weight *= next ? s->fraction[axis] : 1 - s->fraction[axis];
        }
        if (weight != 0) /* Otherwise the corner may be outside. */
            sum += weight * pt_tensor_load(x, position).f;
    }
    return (pt_number){.f = sum};
}

static pteron_status resize_reference(const pt_node *node, const pt_tensor *in,
                                      const pt_tensor *out, pteron_error *err)
{
    (void)err;
    int last = out->rank - 1;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        sample s = sample_at(&node->attrs.resize, in, out, index);
        do {
            s.index[last] = index[last];
            if (node->attrs.resize.interpolation == PT_LINEAR)
                pt_store_at(out, index, interpolate(in, &s));
            else
                pt_move_element(in, s.index, out, index);
        } while (pt_index_next(&index[last], &out->shape[last], 1));
    } while (pt_row_next(out, last, index));
    return PTERON_OK;
}

const pt_op_info pt_op_resize = {
    .name = "resize",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_resize_attrs),
    .infer = resize_infer,
    .simplify = resize_simplify,
    .reference = resize_reference,
};

pt_value *pt_resize(pt_graph *g, pt_value *x, const pt_resize_attrs *attrs, const pt_int *extents)
{
    if (!pt_check_rank(g, x, 3, 5, "the input of resize"))
        return g->stand_in;
    int spatial = x->shape.rank - 2;
    pt_node spec = {.op = PT_OP_RESIZE, .shape = pt_spatial_shape(g, x, extents)};
    spec.attrs.resize = (pt_resize_attrs){attrs->interpolation, attrs->sampling};
    for (int axis = 0; axis < spatial && attrs->sampling != PT_SAMPLING_CORNERS; axis++)
        spec.attrs.resize.ratio[axis + (spatial == 1)] = attrs->ratio[axis];
    return pt_spatial_restore(g, pt_emit_on(g, spec, pt_spatial_lift(g, x)), x);
}
