/* Resampling images: resizing them, and reading them at the points of a grid. */
#include "format/aten/window.h"
#include "format/grid.h"

#include <math.h>

/* ---- Resizing ---- */

/* What a resize of two spatial axes is asked for. */
typedef struct target {
    pt_value *x; /* Channels-last. */
    bool aligns_corners;
    pt_int extents[2];
    double factors[2]; /* 0 if only the extent is given. */
} target;

/* floor(extent * factor) in doubles, as PyTorch has it. A short binary fraction is exact. */
static pt_int scaled_extent(pt_graph *g, pt_int extent, double factor)
{
    enum { UNIT = 1 << 10 };
    double units = factor * UNIT;
    if (units == floor(units) && fabs(units) < INT32_MAX)
        return pt_int_floor_div(g, pt_int_affine(g, extent, (int64_t)units, 0), pt_int_of(g, UNIT));
    pt_value *product = pt_binary_real(g, PT_FN_MUL, pt_int_as(g, extent, PTERON_FLOAT64), factor);
    return pt_item(g, pt_cast(g, product, PTERON_INT64), 0);
}

/* The factors are one list in the "vec" overloads, and an argument each in the others. */
static target read_target(const pt_aten_call *call, bool may_align)
{
    pt_graph *g = call->g;
    target t = {.x = pt_arg_image(call, 0, 2),
                .aligns_corners = may_align && pt_arg_flag(call, 2, false)};
    size_t first = may_align ? 3 : 2;
    pt_aten_call sizes = pt_arg_list(call, 1);
    pt_aten_call factors = pt_arg_list(call, first);
    for (size_t axis = 0; axis < 2; axis++) {
        t.factors[axis] = pt_overload_has(call, "vec") ? pt_arg_real(&factors, axis, 0)
                                                       : pt_arg_real(call, first + axis, 0);
        t.extents[axis] = sizes.arg_count
                              ? pt_arg_int(&sizes, axis, 0)
                              : scaled_extent(g, t.x->shape.dim[1 + axis], t.factors[axis]);
    }
    return t;
}

/* Pictures of bytes are blended as floats, and rounded after each axis, from the last. */
static pt_value *blendable(pt_graph *g, pt_value *x)
{
    return pt_cast(g, x, pt_aten_floating(x->dtype));
}

static pt_value *blended(pt_graph *g, const target *t, pt_value *y)
{
    return pt_is_float(t->x->dtype) ? y
                                    : pt_unary(g, PT_FN_ROUND_AWAY, pt_clamp(g, y, 0, UINT8_MAX));
}

/* y is the image, perhaps with its width resized already. */
static pt_value *resize(pt_graph *g, const target *t, pt_value *y, pt_resize_attrs attrs,
                        pt_int height)
{
    pt_int extents[] = {height, t->extents[1]};
    for (int axis = 0; axis < 2; axis++)
        if (t->factors[axis] > 0 && !t->aligns_corners && extents[axis] != y->shape.dim[1 + axis])
            attrs.ratio[axis] = (float)(1 / t->factors[axis]);
    return pt_resize(g, y, &attrs, extents);
}

/* The variant says whether it samples the centres of pixels. */
static pt_value *nearest(pt_aten_call *call)
{
    target t = read_target(call, false);
    pt_resize_attrs attrs = {PT_NEAREST_FLOOR, PT_SAMPLING_ORIGIN};
    if (call->variant)
        attrs = (pt_resize_attrs){PT_NEAREST_ROUND, PT_SAMPLING_CENTERS};
    return pt_aten_channels_first(call->g, resize(call->g, &t, t.x, attrs, t.extents[0]));
}

static pt_value *bilinear(pt_aten_call *call)
{
    pt_graph *g = call->g;
    target t = read_target(call, true);
    pt_sampling sampling = t.aligns_corners ? PT_SAMPLING_CORNERS : PT_SAMPLING_CENTERS;
    pt_resize_attrs attrs = {PT_LINEAR, sampling};
    pt_value *y = blendable(g, t.x);
    if (!pt_is_float(t.x->dtype))
        y = blended(g, &t, resize(g, &t, y, attrs, pt_dim(g, y, 1)));
    return pt_aten_channels_first(g, blended(g, &t, resize(g, &t, y, attrs, t.extents[0])));
}

/* How many input pixels an output pixel spans. */
static pt_value *ratio_of(pt_graph *g, const target *t, int axis, pteron_dtype dtype)
{
    pt_int from = t->x->shape.dim[1 + axis];
    pt_int to = t->extents[axis];
    if (t->aligns_corners) {
        to = pt_int_affine(g, to, 1, -1);
        from = pt_int_mul(g, pt_int_affine(g, from, 1, -1), pt_int_less(g, pt_int_of(g, 0), to));
        to = pt_int_max(g, to, pt_int_of(g, 1));
    } else if (t->factors[axis] > 0) {
        return pt_real(g, dtype, 1 / t->factors[axis]);
    }
    return pt_div(g, pt_int_as(g, from, dtype), pt_int_as(g, to, dtype));
}

static pt_value *centres(pt_graph *g, pt_int count, pteron_dtype dtype)
{
    return pt_binary_real(g, PT_FN_ADD, pt_cast(g, pt_iota(g, count), dtype), 0.5);
}

#define CUBIC_ANTIALIASED (-0.5)

/* Each axis is a product with a matrix of filter weights, whose filter widens as the image shrinks.
 * The variant says whether the filter is cubic. */
static pt_value *antialiased(pt_aten_call *call)
{
    pt_graph *g = call->g;
    target t = read_target(call, true);
    pt_value *y = blendable(g, t.x);
    for (int axis = 1; axis >= 0; axis--) {
        if (t.extents[axis] == pt_dim(g, y, 1 + axis))
            continue;
        pt_value *ratio = ratio_of(g, &t, axis, y->dtype);
        pt_value *to =
            pt_aten_along(g, pt_mul(g, centres(g, t.extents[axis], y->dtype), ratio), 0, 2);
        pt_value *offset = pt_sub(g, centres(g, pt_dim(g, y, 1 + axis), y->dtype), to);
        offset = pt_div(g, offset, pt_binary_real(g, PT_FN_MAX, ratio, 1));
        pt_value *weights = call->variant ? pt_cubic_weight(g, offset, CUBIC_ANTIALIASED)
                                          : pt_tent_weight(g, offset);
        pt_value *total = pt_reduce(g, weights, PT_COMBINE_SUM, 1U << 1, true);
        weights = pt_where(g, pt_cast(g, total, PTERON_BOOL), pt_div(g, weights, total), weights);
        y = pt_linear(g, pt_move_axis(g, y, 1 + axis, -1), weights, NULL);
        y = pt_move_axis(g, blended(g, &t, y), -1, 1 + axis);
    }
    return pt_aten_channels_first(g, y);
}

static pt_value *bicubic_axis(pt_graph *g, const target *t, pt_value *x, int axis)
{
    pt_value *ratio = ratio_of(g, t, axis, x->dtype);
    double half = t->aligns_corners ? 0 : 0.5;
    pt_value *place =
        pt_binary_real(g, PT_FN_ADD, pt_cast(g, pt_iota(g, t->extents[axis]), x->dtype), half);
    place = pt_binary_real(g, PT_FN_SUB, pt_mul(g, place, ratio), half);
    pt_value *last = pt_int_as(g, pt_int_affine(g, pt_dim(g, x, 1 + axis), 1, -1), x->dtype);
    pt_value *sum = NULL;
    for (int tap = -1; tap <= 2; tap++) {
        pt_value *pixel = pt_binary_real(g, PT_FN_ADD, pt_unary(g, PT_FN_FLOOR, place), tap);
        pt_value *weight = pt_cubic_weight(g, pt_sub(g, pixel, place), PT_CUBIC_PLAIN);
        pixel = pt_ternary(g, PT_FN_CLAMP, pixel, pt_real(g, x->dtype, 0), last);
        pt_value *index = pt_cast(g, pixel, PTERON_INT32);
        pt_value *term = pt_gather(g, x, 1 + axis, &index, 1, false);
        term = pt_mul(g, term, pt_aten_along(g, weight, 1 + axis, 4));
        sum = sum ? pt_add(g, sum, term) : term;
    }
    return blended(g, t, sum);
}

static pt_value *bicubic(pt_aten_call *call)
{
    pt_graph *g = call->g;
    target t = read_target(call, true);
    pt_value *across = bicubic_axis(g, &t, blendable(g, t.x), 1);
    return pt_aten_channels_first(g, bicubic_axis(g, &t, across, 0));
}

/* ---- Grids ---- */

/* The variant is the number of spatial axes. A point's coordinates begin with the last axis. */
static pt_value *grid_sample(pt_aten_call *call)
{
    enum { FILTER = 2, OUTSIDE, ALIGNS_CORNERS, MODES = 3 };
    static const pt_grid_filter filters[MODES] = {PT_GRID_LINEAR, PT_GRID_NEAREST, PT_GRID_CUBIC};
    pt_graph *g = call->g;
    int spatial = call->variant;
    pt_value *x = pt_arg_image(call, 0, spatial);
    pt_value *points = pt_cast(g, pt_arg_ranked(call, 1, spatial + 2, spatial + 2), x->dtype);
    bool aligns = pt_arg_flag(call, ALIGNS_CORNERS, false);
    pt_pad_mode outsides[MODES] = {PT_PAD_CONSTANT, PT_PAD_EDGE,
                                   aligns ? PT_PAD_REFLECT : PT_PAD_SYMMETRIC};
    pt_require_equal(g, pt_dim(g, points, -1), pt_int_of(g, spatial), "the number of coordinates");
    pt_int batch = pt_require_equal(g, pt_dim(g, points, 0), pt_dim(g, x, 0), "the grid's batch");
    pt_value *places[3] = {NULL};
    for (int axis = 0; axis < spatial; axis++) {
        pt_value *coordinate = pt_select(g, points, -1, pt_int_of(g, spatial - 1 - axis));
        places[axis] = pt_grid_place(g, coordinate, pt_dim(g, x, 1 + axis), aligns);
    }
    pt_value *images = pt_aten_along(g, pt_iota(g, batch), 0, spatial + 1);
    return pt_aten_channels_first(g, pt_grid_sample(g, x, images, places,
                                                    filters[pt_arg_mode(call, FILTER, MODES)],
                                                    outsides[pt_arg_mode(call, OUTSIDE, MODES)]));
}

const pt_aten_op pt_aten_sample_ops[] = {
    {"aten::_upsample_bicubic2d_aa", antialiased, true},
    {"aten::_upsample_bilinear2d_aa", antialiased, false},
    {"aten::_upsample_nearest_exact2d", nearest, true},
    {"aten::grid_sampler_2d", grid_sample, 2},
    {"aten::grid_sampler_3d", grid_sample, 3},
    {"aten::upsample_bicubic2d", bicubic},
    {"aten::upsample_bilinear2d", bilinear},
    {"aten::upsample_nearest2d", nearest, false},
    {NULL},
};
