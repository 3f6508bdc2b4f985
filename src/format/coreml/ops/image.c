/* Resizing and resampling images, and choosing among boxes. */
#include "format/coreml/call.h"
#include "format/grid.h"
#include "format/operators.h"
#include "format/suppression.h"

#include <float.h>
#include <math.h>

enum { MOST_RESIZED = 3 };

typedef enum sampling { DEFAULT, NOT_ALIGNED, STRICTLY_ALIGNED, ALIGNED, OFFSET } sampling;

static sampling read_sampling(const pt_mil_call *c)
{
    static const char *const names[] = {"DEFAULT",       "UNALIGN_CORNERS", "STRICT_ALIGN_CORNERS",
                                        "ALIGN_CORNERS", "OFFSET_CORNERS",  NULL};
    return (sampling)pt_mil_choice(c, "sampling_mode", names);
}

static pt_value *plus(pt_graph *g, pt_value *x, double number)
{
    return pt_binary_real(g, PT_FN_ADD, x, number);
}

/* Where `count` samples fall, along a new last axis, between 0 and the last pixel at `span`. */
static pt_value *sample_places(pt_graph *g, sampling mode, pt_value *span, pt_int count)
{
    pt_value *index = pt_cast(g, pt_iota(g, count), PTERON_FLOAT32),
             *total = pt_int_as(g, count, PTERON_FLOAT32);
    pt_value *centres = pt_div(g, plus(g, index, 0.5), total);
    span = pt_unsqueeze(g, span, -1);
    if (mode == DEFAULT)
        return pt_div(g, pt_mul(g, index, plus(g, span, 1)), total);
    if (mode == NOT_ALIGNED)
        return plus(g, pt_mul(g, centres, plus(g, span, 1)), -0.5);
    if (mode == OFFSET)
        return pt_mul(g, centres, pt_clamp(g, span, 1, INFINITY));
    pt_value *gaps = pt_clamp(g, plus(g, total, -1), 1, INFINITY);
    pt_value *share = pt_div(g, index, gaps);
    if (mode == ALIGNED)
        share = pt_where(g, pt_binary_real(g, PT_FN_EQ, total, 1), centres, share);
    return pt_mul(g, share, span);
}

/* ---- Resizing the last axes ---- */

typedef struct target {
    int count;
    pt_int extents[MOST_RESIZED];
    pt_interpolation interpolation;
    sampling mode;
    float ratios[MOST_RESIZED]; /* As in pt_resize_attrs. */
} target;

/* For the samplings that the resize primitive lacks. x is channels-last. */
static pt_value *resize_by_sampling(pt_graph *g, pt_value *x, const target *t)
{
    pt_value *places[MOST_RESIZED];
    for (int i = 0; i < t->count; i++) {
        pt_value *span = plus(g, pt_int_as(g, x->shape.dim[1 + i], PTERON_FLOAT32), -1);
        pt_value *place = sample_places(g, t->mode, span, t->extents[i]);
        if (t->interpolation != PT_LINEAR)
            place = pt_unary(g, PT_FN_ROUND_AWAY, place);
        places[i] = pt_along(g, place, 1 + i, 1 + t->count);
    }
    pt_value *images = pt_positions(g, x->shape.dim[0], 0, 1 + t->count);
    return pt_grid_sample(g, x, images, places,
                          t->interpolation == PT_LINEAR ? PT_GRID_LINEAR : PT_GRID_NEAREST,
                          PT_PAD_EDGE);
}

static bool suits_primitive(const target *t)
{
    for (int i = 0; i < t->count; i++)
        if (t->mode == ALIGNED && t->extents[i]->low <= 1)
            return false;
    return t->mode != OFFSET;
}

static pt_value *resize_to(pt_graph *g, pt_value *x, const target *t)
{
    pt_shape shape = x->shape;
    int first = shape.rank - t->count;
    if (first < 0)
        return pt_invalid(g, "%s has fewer than %d axes to resize", pt_value_text(x).text,
                          t->count);
    for (int i = 0; i < t->count; i++)
        shape.dim[first + i] = t->extents[i];
    x = first > 2 ? pt_flatten(g, x, 0, first - 2) : pt_to_rank(g, x, t->count + 2);
    x = pt_move_axis(g, x, 1, -1);
    pt_resize_attrs attrs = {t->interpolation, t->mode == DEFAULT       ? PT_SAMPLING_ORIGIN
                                               : t->mode == NOT_ALIGNED ? PT_SAMPLING_CENTERS
                                                                        : PT_SAMPLING_CORNERS};
    memcpy(attrs.ratio, t->ratios, sizeof attrs.ratio);
    x = suits_primitive(t) ? pt_resize(g, x, &attrs, t->extents) : resize_by_sampling(g, x, t);
    return pt_reshape(g, pt_move_axis(g, x, -1, 1), &shape);
}

/* The variant is the interpolation. */
static pt_value *resize_to_size(pt_mil_call *c)
{
    pt_graph *g = c->g;
    target t = {2,
                {pt_int_of(g, pt_mil_int(c, "target_size_height", 1)),
                 pt_int_of(g, pt_mil_int(c, "target_size_width", 1))},
                c->variant,
                c->variant == PT_LINEAR ? read_sampling(c) : NOT_ALIGNED};
    return resize_to(g, pt_mil_tensor(c, "x"), &t);
}

/* floor(extent * factor), allowing for the factor having been rounded down to a float32. */
static pt_int scaled_extent(const pt_mil_call *c, const pt_value *x, int axis, const char *name)
{
    enum { UNIT = 1 << 28, LARGEST_FACTOR = 1 << 16 };
    pt_graph *g = c->g;
    pt_int declared = pt_mil_declared_extent(c, axis + x->shape.rank), extent = pt_dim(g, x, axis);
    double factor = pt_mil_real(c, name, 1);
    if (!(factor > 0 && factor < LARGEST_FACTOR))
        pt_invalid(g, "%s is %g, wanted more than 0 and less than %d", name, factor,
                   LARGEST_FACTOR);
    if (declared || !pt_graph_ok(g))
        return declared ? declared : extent;
    if (factor == floor(factor))
        return pt_int_affine(g, extent, (int64_t)factor, 0);
    int64_t units = (int64_t)ceil(factor * (1 + 0x1p-24) * UNIT);
    return pt_int_floor_div(g, pt_int_affine(g, extent, units, 0), pt_int_of(g, UNIT));
}

/* MIL does not say where nearest neighbours lie when a factor leaves a fraction of a pixel, so they
 * lie where PyTorch has them. The converters spell a size as a factor that is just over it. */
static float nearest_ratio(pt_int from, pt_int to, double factor)
{
    const double nudge = 1e-3;
    bool spells_a_size = pt_is_static(from) && pt_is_static(to) &&
                         (double)from->offset * factor - (double)to->offset < nudge;
    return spells_a_size || from == to ? 0 : (float)(1 / factor);
}

static pt_value *upsample(pt_mil_call *c)
{
    static const char *const factors[] = {"scale_factor_height", "scale_factor_width"};
    pt_value *x = pt_mil_tensor(c, "x");
    target t = {2, .interpolation = c->variant};
    for (int i = 0; i < t.count; i++) {
        t.extents[i] = scaled_extent(c, x, i - t.count, factors[i]);
        if (c->variant != PT_LINEAR)
            t.ratios[i] = nearest_ratio(pt_dim(c->g, x, i - t.count), t.extents[i],
                                        pt_mil_real(c, factors[i], 1));
    }
    if (c->variant == PT_LINEAR && pt_mil_int(c, "align_corners", true))
        t.mode = STRICTLY_ALIGNED;
    else if (c->variant == PT_LINEAR && pt_mil_int(c, "half_pixel_centers", true))
        t.mode = NOT_ALIGNED;
    return resize_to(c->g, x, &t);
}

/* An extent of 0 keeps x's own. */
static pt_value *resize(pt_mil_call *c)
{
    static const char *const interpolations[] = {"LINEAR", "NEAREST_NEIGHBOR", NULL};
    pt_graph *g = c->g;
    pt_value *x = pt_mil_tensor(c, "x");
    pt_mil_items shape = pt_mil_read_items(c, "shape");
    target t = {(int)pt_mil_int(c, "resized_dims", 0), .mode = read_sampling(c)};
    t.interpolation =
        pt_mil_choice(c, "interpolation_mode", interpolations) ? PT_NEAREST_ROUND : PT_LINEAR;
    if (t.count < 1 || t.count > shape.count || t.count > MOST_RESIZED)
        return pt_unsupported(g, "resized_dims is %d for a shape of %d, wanted 1 to %d", t.count,
                              shape.count, MOST_RESIZED);
    for (int i = 0; i < t.count; i++) {
        pt_int wanted = shape.at[shape.count - t.count + i];
        pt_int keeps = pt_int_equal(g, wanted, pt_int_of(g, 0));
        t.extents[i] = pt_int_select(g, keeps, pt_dim(g, x, i - t.count), wanted);
    }
    return resize_to(g, x, &t);
}

/* ---- Resampling [n, channels, height, width] ---- */

enum { ROWS, COLUMNS };

static pt_value *read_image(const pt_mil_call *c)
{
    return pt_move_axis(c->g, pt_mil_ranked(c, "x", 4, 4), 1, -1);
}

/* `points` is [n, height, width, 2], where each has its column before its row. */
static pt_value *sample_at(const pt_mil_call *c, pt_value *points)
{
    enum { SIGNED_UNITS, UNITS, PIXELS };
    static const char *const scales[] = {"normalized_minus_one_to_one", "normalized_zero_to_one",
                                         "unnormalized", NULL};
    static const char *const filters[] = {[PT_GRID_LINEAR] = "bilinear", "nearest", NULL};
    static const char *const outsides[] = {
        [PT_PAD_CONSTANT] = "constant", "reflection", "symmetric", "border", NULL};
    pt_graph *g = c->g;
    pt_value *x = read_image(c), *places[2];
    int scale = pt_mil_choice(c, "coordinates_mode", scales);
    if (scale == UNITS)
        points = plus(g, pt_add(g, points, points), -1);
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        places[axis] = pt_element(g, points, -1, COLUMNS - axis);
        if (scale != PIXELS)
            places[axis] = pt_grid_place(g, places[axis], x->shape.dim[1 + axis],
                                         pt_mil_flag(c, "align_corners"));
    }
    pt_pad_mode outside = pt_mil_choice(c, "padding_mode", outsides);
    pt_grid_filter filter = pt_mil_choice(c, "sampling_mode", filters);
    pt_value *images = pt_positions(g, x->shape.dim[0], 0, 3);
    pt_value *y = pt_grid_sample(g, x, images, places, filter, outside);
    double fill = pt_mil_real(c, "padding_value", 0);
    if (outside == PT_PAD_CONSTANT && fill != 0) {
        pt_shape plane = x->shape;
        plane.dim[3] = pt_int_of(g, 1);
        pt_value *filled = pt_broadcast(g, pt_real(g, x->dtype, fill), &plane);
        pt_value *inside = pt_grid_sample(g, filled, images, places, filter, outside);
        y = pt_sub(g, y, plus(g, inside, -fill));
    }
    return pt_move_axis(g, y, -1, 1);
}

static pt_value *resample(pt_mil_call *c)
{
    return sample_at(c, pt_cast(c->g, pt_mil_ranked(c, "coordinates", 4, 4), PTERON_FLOAT32));
}

static pt_value *affine(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *matrix = pt_mil_ranked(c, "transform_matrix", 2, 2);
    pt_shape shape = pt_shape_of(g, 5, (int64_t[]){1, 1, 1, 2, 3});
    shape.dim[0] = matrix->shape.dim[0];
    matrix = pt_reshape(g, matrix, &shape);
    pt_value *points = pt_element(g, matrix, -1, 2);
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        int64_t count = pt_mil_int(c, axis == ROWS ? "output_height" : "output_width", 0);
        pt_value *units = sample_places(g, pt_mil_flag(c, "align_corners") ? ALIGNED : OFFSET,
                                        pt_real(g, PTERON_FLOAT32, 2), pt_int_of(g, count));
        units = pt_along(g, plus(g, units, -1), 1 + axis, 4);
        points = pt_add(g, points, pt_mul(g, units, pt_element(g, matrix, -1, COLUMNS - axis)));
    }
    return sample_at(c, points);
}

/* Where each of the boxes, [count, 4], is sampled on one axis: [count, samples]. */
static pt_value *box_places(const pt_mil_call *c, pt_value *boxes, int axis, pt_value *last)
{
    enum { WIDTH_FIRST = 1, CENTERED = 2 };
    static const char *const forms[] = {"CORNERS_HEIGHT_FIRST", "CORNERS_WIDTH_FIRST",
                                        "CENTER_SIZE_HEIGHT_FIRST", "CENTER_SIZE_WIDTH_FIRST",
                                        NULL};
    pt_graph *g = c->g;
    int form = pt_mil_choice(c, "box_coordinate_mode", forms), at = axis ^ (form & WIDTH_FIRST);
    boxes = pt_binary_real(g, PT_FN_MUL, boxes, pt_mil_real(c, "spatial_scale", 1));
    boxes = pt_mil_flag(c, "normalized_coordinates") ? pt_mul(g, boxes, last) : boxes;
    pt_value *start = pt_element(g, boxes, -1, at), *span = pt_element(g, boxes, -1, 2 + at);
    if (form & CENTERED)
        start = pt_sub(g, start, pt_binary_real(g, PT_FN_MUL, span, 0.5));
    else
        span = pt_sub(g, span, start);
    int64_t count = pt_mil_int(c, axis == ROWS ? "target_height" : "target_width", 1);
    return pt_add(g, pt_unsqueeze(g, start, -1),
                  sample_places(g, read_sampling(c), span, pt_int_of(g, count)));
}

/* `images` is [boxes or 1, crops of each], and the result [boxes, crops, channels, space...]. */
static pt_value *crop_boxes(const pt_mil_call *c, pt_value *x, pt_value *boxes, pt_value *images)
{
    /* Rounding must not push a sample on the image's edge outside it. */
    const double slack = 1e-3;
    pt_graph *g = c->g;
    pt_value *places[2], *is_inside = pt_integer(g, PTERON_BOOL, true);
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        pt_value *last = plus(g, pt_int_as(g, x->shape.dim[1 + axis], PTERON_FLOAT32), -1);
        pt_value *place = pt_unsqueeze(g, box_places(c, boxes, axis, last), 1);
        place = places[axis] = pt_unsqueeze(g, place, axis == ROWS ? 3 : 2);
        pt_value *nearest = pt_ternary(g, PT_FN_CLAMP, place, pt_real(g, PTERON_FLOAT32, -slack),
                                       plus(g, last, slack));
        is_inside = pt_binary(g, PT_FN_AND, is_inside, pt_binary(g, PT_FN_EQ, place, nearest));
    }
    images = pt_unsqueeze(g, pt_unsqueeze(g, images, -1), -1);
    pt_value *y = pt_grid_sample(g, x, images, places, PT_GRID_LINEAR, PT_PAD_EDGE);
    pt_value *fill = pt_real(g, y->dtype, pt_mil_real(c, "pad_value", 0));
    return pt_move_axis(g, pt_where(g, pt_unsqueeze(g, is_inside, -1), y, fill), -1, 2);
}

static pt_value *crop_resize(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = read_image(c);
    if (!pt_mil_has(c, "roi")) {
        pt_value *boxes = pt_cast(g, pt_mil_ranked(c, "boxes", 2, 2), PTERON_FLOAT32);
        pt_value *images = pt_mil_optional(c, "box_indices");
        images = pt_unsqueeze(g, images ? images : pt_iota(g, boxes->shape.dim[0]), -1);
        return pt_squeeze(g, crop_boxes(c, x, boxes, images), 1);
    }

    /* Before iOS 17, a box is cut from every image, unless it begins with the index of one. */
    pt_value *regions = pt_flatten(g, pt_mil_ranked(c, "roi", 5, 5), 1, -1);
    pt_int zero = pt_int_of(g, 0), one = pt_int_of(g, 1), four = pt_int_of(g, 4);
    if (regions->shape.dim[1] == four)
        return crop_boxes(c, x, regions, pt_unsqueeze(g, pt_iota(g, x->shape.dim[0]), 0));
    return crop_boxes(c, x, pt_slice(g, regions, 1, one, four, 1),
                      pt_slice(g, regions, 1, zero, one, 1));
}

/* ---- Non-maximum suppression ---- */

/* A box scores as its best class does. The best of all is kept even if it is under the threshold,
 * and so is a box whose overlap equals the limit. */
static pt_picks choose_boxes(const pt_mil_call *c, pt_value *boxes, pt_value *scores)
{
    pt_graph *g = c->g;
    pt_int two = pt_int_of(g, 2);
    pt_value *centre = pt_slice(g, boxes, 2, pt_int_of(g, 0), two, 1);
    pt_value *size = pt_clamp(g, pt_slice(g, boxes, 2, two, two, 1), 0, INFINITY);
    pt_value *half = pt_binary_real(g, PT_FN_MUL, size, 0.5);
    pt_value *corners = pt_concat_two(g, pt_sub(g, centre, half), pt_add(g, centre, half), 2);
    pt_value *classes = pt_mil_flag(c, "per_class_suppression")
                            ? pt_arg_reduce(g, scores, PT_COMBINE_MAX, 2, false)
                            : NULL;

    pt_value *out = pt_real(g, PTERON_FLOAT32, -INFINITY);
    scores = pt_reduce(g, scores, PT_COMBINE_MAX, 1U << 2, false);
    pt_value *least = pt_clamp(g, pt_reduce(g, scores, PT_COMBINE_MAX, 1U << 1, true), -INFINITY,
                               pt_mil_real(c, "score_threshold", -FLT_MAX));
    scores = pt_where(g, pt_binary(g, PT_FN_LT, scores, least), out, scores);

    float overlap = nextafterf((float)pt_mil_real(c, "iou_threshold", 0), INFINITY);
    pt_box_limits limits = {out, pt_real(g, PTERON_FLOAT32, overlap),
                            pt_real(g, PTERON_FLOAT32, 0)};
    return pt_suppress(g, corners, scores, classes, pt_int_of(g, pt_mil_int(c, "max_boxes", 0)),
                       limits);
}

/* From iOS 17 on there is no threshold for scores, and the boxes are the last axis. */
static pt_value *non_maximum_suppression(pt_mil_call *c)
{
    enum { BOXES, SCORES, INDICES, COUNTS };
    pt_graph *g = c->g;
    int box_axis = pt_mil_has(c, "score_threshold") ? 1 : 2;
    pt_value *given[] = {pt_move_axis(g, pt_mil_ranked(c, "boxes", 3, 3), box_axis, 1),
                         pt_move_axis(g, pt_mil_ranked(c, "scores", 3, 3), box_axis, 1)};
    pt_picks picks = choose_boxes(c, given[BOXES], given[SCORES]);
    pt_value *is_box = pt_is_picked(g, picks);
    for (size_t i = BOXES; i <= SCORES; i++) {
        pt_value *rows = pt_gather_batched(g, given[i], 1, picks.indices, 1, false);
        rows = pt_where(g, pt_unsqueeze(g, is_box, -1), rows, pt_real(g, PTERON_FLOAT32, 0));
        pt_mil_yield(c, i, pt_move_axis(g, rows, 1, box_axis));
    }
    pt_mil_yield(c, INDICES, pt_where(g, is_box, picks.indices, pt_integer(g, PTERON_INT32, -1)));
    pt_mil_yield(c, COUNTS, picks.counts);
    return NULL;
}

const pt_mil_op pt_mil_image_ops[] = {
    {"resize", resize},
    {"resize_bilinear", resize_to_size, PT_LINEAR},
    {"resize_nearest_neighbor", resize_to_size, PT_NEAREST_ROUND},
    {"upsample_bilinear", upsample, PT_LINEAR},
    {"upsample_nearest_neighbor", upsample, PT_NEAREST_FLOOR},
    {"resample", resample},
    {"affine", affine},
    {"crop_resize", crop_resize},
    {"non_maximum_suppression", non_maximum_suppression},
    {0},
};
