/* MediaPipe's operators, for its segmentation and face-mesh models. */
#include "base/checked.h"
#include "format/grid.h"
#include "format/tflite/operator.h"

#include <math.h>

/* ---- Segmentation. The options are a C struct of int32. ---- */

enum { PADDING, STRIDE_X, STRIDE_Y, SIZE_X, SIZE_Y, ACTIVATION };
enum { PADDING_SAME = 1, MAX_SIZE = 32 };

static int32_t struct_field(const pt_tfl_op *op, int field)
{
    return (int32_t)pt_bytes_uint(pt_tfl_custom_options(op), 4 * (uint64_t)field, 4);
}

/* `field` holds it for x, and the next one for y, which is spatial axis 0. */
static int32_t spatial_field(pt_graph *g, const pt_tfl_op *op, int field, int axis)
{
    int32_t value = struct_field(op, field + 1 - axis);
    pt_require_range(g, pt_int_of(g, value), g->one, pt_int_of(g, MAX_SIZE),
                     "a window's size or stride");
    return pt_graph_ok(g) ? value : 1;
}

static pt_value *transposed_conv(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_require_rank(g, pt_tfl_real(op, 0), 4), *w = pt_tfl_real(op, 1);
    pt_conv_attrs attrs = {.transposed = true};
    for (int axis = 0; axis < 2; axis++) {
        attrs.window.stride[axis] = spatial_field(g, op, STRIDE_X, axis);
        if (struct_field(op, PADDING) != PADDING_SAME)
            continue;
        /* It is the padding that a convolution of the input, not of the result, would take. */
        pt_int rest = pt_int_mod(g, pt_int_sub(g, x->shape.dim[axis + 1], g->one),
                                 pt_int_of(g, attrs.window.stride[axis]));
        int64_t total = pt_require_static(g, pt_int_sub(g, w->shape.dim[axis + 1], rest), "a pad");
        total = pt_min(pt_max(total - 1, 0), INT32_MAX);
        attrs.window.before[axis] = (int32_t)(total / 2);
        attrs.window.after[axis] = (int32_t)(total - total / 2);
    }
    return pt_conv(g, x, w, pt_tfl_real(op, 2), &attrs);
}

/* The input element at one place in every window, with minus infinity in the padding. */
static pt_value *window_tap(pt_graph *g, pt_value *x, const pt_value *pooled,
                            const pt_window *window, const int32_t *tap)
{
    for (int axis = 0; axis < 2; axis++) {
        pt_int zero = pt_int_of(g, 0), count = pooled->shape.dim[axis + 1];
        int64_t stride = window->stride[axis];
        pt_int covered = pt_int_affine(g, count, stride, window->size[axis] - stride);
        pt_int total = pt_int_max(g, pt_int_sub(g, covered, x->shape.dim[axis + 1]), zero);
        pt_int before = pt_int_floor_div(g, total, pt_int_of(g, 2));
        x = pt_pad_axis(g, x, axis + 1, before, pt_int_sub(g, total, before),
                        pt_real(g, x->dtype, -INFINITY));
        x = pt_slice(g, x, axis + 1, pt_int_of(g, tap[axis]), count, stride);
    }
    return x;
}

/* The second output is the maximum's place in its window, in row-major order, plus 0.1. Of equal
 * maxima the first in column-major order wins, as in the XNNPACK kernel that LiteRT runs it on. */
static pt_value *max_pool_with_argmax(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_require_rank(g, pt_tfl_real(op, 0), 4);
    pt_pool_attrs attrs = {.combine = PT_COMBINE_MAX};
    if (struct_field(op, PADDING) == PADDING_SAME)
        attrs.window.padding = PT_PADDING_SAME_AFTER;
    for (int axis = 0; axis < 2; axis++) {
        attrs.window.size[axis] = spatial_field(g, op, SIZE_X, axis);
        attrs.window.stride[axis] = spatial_field(g, op, STRIDE_X, axis);
    }
    pt_value *pooled = pt_pool(g, x, &attrs, NULL).values;

    int32_t height = attrs.window.size[0], width = attrs.window.size[1], last = height * width - 1;
    pt_value *places = pt_filled(g, x->dtype, (float)last + 0.1F, pooled->shape);
    for (int32_t i = last; i--;) {
        int32_t tap[] = {i % height, i / height};
        pt_value *is_maximum =
            pt_binary(g, PT_FN_EQ, window_tap(g, x, pooled, &attrs.window, tap), pooled);
        places = pt_where(g, is_maximum,
                          pt_real(g, x->dtype, (float)(tap[0] * width + tap[1]) + 0.1F), places);
    }
    pt_tfl_yield(op, 1, places);
    return pt_tfl_activate(g, pooled, (uint8_t)struct_field(op, ACTIVATION));
}

/* Each element becomes a window of zeros that holds it at its place. */
static pt_value *max_unpool(pt_graph *g, const pt_tfl_op *op)
{
    pt_int size[2];
    for (int axis = 0; axis < 2; axis++)
        size[axis] = pt_require_equal(g, pt_int_of(g, spatial_field(g, op, STRIDE_X, axis)),
                                      pt_int_of(g, spatial_field(g, op, SIZE_X, axis)), "a stride");
    pt_value *x = pt_tfl_require_rank(g, pt_tfl_real(op, 0), 4);
    const pt_int *dim = x->shape.dim;
    pt_shape spread = PT_SHAPE(g, dim[0], dim[1], g->one, dim[2], g->one, dim[3]);
    pt_value *places = pt_unary(g, PT_FN_TRUNC, pt_reshape(g, pt_tfl_real(op, 1), &spread));
    pt_value *window = pt_cast(g, pt_iota(g, pt_int_mul(g, size[0], size[1])), places->dtype);
    window = pt_tfl_reshape(g, window, PT_SHAPE(g, size[0], g->one, size[1], g->one));
    pt_value *y = pt_where(g, pt_binary(g, PT_FN_EQ, places, window), pt_reshape(g, x, &spread),
                           pt_real(g, x->dtype, 0));
    return pt_flatten(g, pt_flatten(g, y, 3, 4), 1, 2);
}

/* ---- Face mesh. Points are rows (x, y), and a transform is a 4 by 4 matrix. ---- */

enum { FACE_MESH_VERSION = 2, MAX_EXTENT = 1 << 16 };

static pt_value *versioned_input(pt_graph *g, const pt_tfl_op *op, int rank)
{
    pt_require_equal(g, pt_int_of(g, op->version), pt_int_of(g, FACE_MESH_VERSION),
                     "the operator's version");
    pt_value *x = pt_tfl_require_rank(g, pt_tfl_real(op, 0), rank);
    return pt_squeeze(g, x, 0);
}

static pt_value *first_two(pt_graph *g, pt_value *x, int64_t axis)
{
    return pt_slice(g, x, axis, pt_int_of(g, 0), pt_int_of(g, 2), 1);
}

/* Sums of two products stay elementwise, and so keep float32 at any precision. */
static pt_value *apply_linear(pt_graph *g, pt_value *matrix, pt_value *points)
{
    pt_value *terms[2];
    for (int i = 0; i < 2; i++)
        terms[i] = pt_mul(g, pt_slice(g, points, -1, pt_int_of(g, i), g->one, 1),
                          pt_element(g, matrix, 1, i));
    return pt_add(g, terms[0], terms[1]);
}

static pt_value *apply_transform(pt_graph *g, const pt_tfl_op *op, pt_value *points)
{
    pt_int four = pt_int_of(g, 4);
    pt_value *rows =
        first_two(g, pt_tfl_reshape(g, pt_tfl_real(op, 1), PT_SHAPE(g, four, four)), 0);
    return pt_add(g, apply_linear(g, rows, points), pt_element(g, rows, 1, 3));
}

static pt_value *transform_landmarks(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *points = versioned_input(g, op, 3), *moved = apply_transform(g, op, points);
    if (pt_int_is(pt_dim(g, points, -1), 3))
        moved = pt_concat_two(g, moved, pt_slice(g, points, -1, pt_int_of(g, 2), g->one, 1), -1);
    return pt_unsqueeze(g, moved, 0);
}

static pt_value *subset_option(pt_graph *g, const pt_tfl_op *op)
{
    pt_flex listed = pt_tfl_custom_option(op, "subset_idxs");
    size_t count = pt_flex_count(listed);
    if (!count || count > MAX_EXTENT)
        return pt_invalid(g, "subset_idxs has %zu entries, wanted 1 to %d", count, MAX_EXTENT);
    int32_t *indices = PT_SCRATCH(g, int32_t, count);
    if (!indices)
        return g->stand_in;
    for (size_t i = 0; i < count; i++)
        indices[i] = (int32_t)pt_flex_int(pt_flex_at(listed, i), -1);
    pt_shape shape = PT_SHAPE(g, pt_int_of(g, (int64_t)count));
    return pt_constant_copy(g, PTERON_INT32, &shape,
                            (pt_bytes){(uint8_t *)indices, count * sizeof *indices});
}

/* The rotation that gives the line between two landmarks the target angle. */
static pt_value *levelling_rotation(pt_graph *g, const pt_tfl_op *op, pt_value *points)
{
    pt_value *line = pt_sub(
        g, pt_element(g, points, 0, pt_tfl_custom_int(op, "right_rotation_idx", 0, INT32_MAX)),
        pt_element(g, points, 0, pt_tfl_custom_int(op, "left_rotation_idx", 0, INT32_MAX)));
    double target = pt_flex_real(pt_tfl_custom_option(op, "target_rotation_radians"), 0);
    pt_value *angle =
        pt_binary(g, PT_FN_ATAN2, pt_element(g, line, 0, 1), pt_element(g, line, 0, 0));
    angle = pt_to_rank(g, pt_sub(g, pt_real(g, PTERON_FLOAT32, target), angle), 2);
    pt_value *cosine = pt_unary(g, PT_FN_COS, angle), *sine = pt_unary(g, PT_FN_SIN, angle);
    return pt_concat_two(g, pt_concat_two(g, cosine, pt_unary(g, PT_FN_NEG, sine), 1),
                         pt_concat_two(g, sine, cosine, 1), 0);
}

/* The transform from a crop's pixels to the levelled, enlarged box around some landmarks. */
static pt_value *landmarks_to_transform(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *points = first_two(g, versioned_input(g, op, 3), 1), *subset = subset_option(g, op);
    pt_value *rotation = levelling_rotation(g, op, points), *back = pt_swap_axes(g, rotation, 0, 1);
    pt_value *level = apply_linear(g, rotation, pt_gather(g, points, 0, &subset, 1, false));
    pt_value *low = pt_reduce(g, level, PT_COMBINE_MIN, 1, false);
    pt_value *high = pt_reduce(g, level, PT_COMBINE_MAX, 1, false);

    pt_value *crop = pt_tfl_pair(g, (float)pt_tfl_custom_int(op, "output_width", 1, MAX_EXTENT),
                                 (float)pt_tfl_custom_int(op, "output_height", 1, MAX_EXTENT));
    pt_value *margin = pt_tfl_pair(g, (float)pt_flex_real(pt_tfl_custom_option(op, "scale_x"), 1),
                                   (float)pt_flex_real(pt_tfl_custom_option(op, "scale_y"), 1));
    pt_value *size = pt_mul(g, pt_sub(g, high, low), margin);
    pt_value *corner = pt_binary_real(g, PT_FN_MUL, pt_sub(g, pt_add(g, low, high), size), 0.5);

    pt_int zero = pt_int_of(g, 0), two = pt_int_of(g, 2);
    pt_value *linear =
        pt_pad_axis(g, pt_mul(g, back, pt_div(g, size, crop)), 1, zero, g->one, NULL);
    pt_value *upper =
        pt_concat_two(g, linear, pt_unsqueeze(g, apply_linear(g, back, corner), 1), 1);
    static const float identity_rows[] = {0, 0, 1, 0, 0, 0, 0, 1};
    pt_shape shape = PT_SHAPE(g, two, pt_int_of(g, 4));
    pt_value *lower =
        pt_constant_copy(g, PTERON_FLOAT32, &shape,
                         (pt_bytes){(const uint8_t *)identity_rows, sizeof identity_rows});
    return pt_unsqueeze(g, pt_concat_two(g, upper, lower, 0), 0);
}

/* Samples the picture at each transformed pixel's centre, and gives 0 outside it. */
static pt_value *transform_tensor(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = versioned_input(g, op, 4), *pixels[2];
    pt_shape grid =
        PT_SHAPE(g, pt_int_of(g, pt_tfl_custom_int(op, "output_height", 1, MAX_EXTENT)),
                 pt_int_of(g, pt_tfl_custom_int(op, "output_width", 1, MAX_EXTENT)), g->one);
    for (int axis = 0; axis < 2; axis++)
        pixels[axis] = pt_broadcast(g, pt_positions(g, grid.dim[axis], axis, 3), &grid);
    pt_value *at = pt_cast(g, pt_concat_two(g, pixels[1], pixels[0], -1), PTERON_FLOAT32);
    at = apply_transform(g, op, pt_binary_real(g, PT_FN_ADD, at, 0.5));
    at = pt_binary_real(g, PT_FN_SUB, at, 0.5);

    pt_value *places[2], *zero = pt_real(g, PTERON_FLOAT32, 0);
    pt_value *is_inside = pt_integer(g, PTERON_BOOL, true);
    for (int axis = 0; axis < 2; axis++) {
        pt_value *last = pt_int_tensor(g, pt_int_sub(g, pt_dim(g, x, axis), g->one));
        places[axis] = pt_element(g, at, -1, 1 - axis);
        pt_value *kept =
            pt_ternary(g, PT_FN_CLAMP, places[axis], zero, pt_cast(g, last, zero->dtype));
        is_inside = pt_binary(g, PT_FN_AND, is_inside, pt_binary(g, PT_FN_EQ, kept, places[axis]));
    }
    pt_value *y =
        pt_grid_sample(g, pt_unsqueeze(g, x, 0), zero, places, PT_GRID_LINEAR, PT_PAD_CONSTANT);
    return pt_unsqueeze(g, pt_where(g, pt_unsqueeze(g, is_inside, -1), y, zero), 0);
}

const pt_tfl_row pt_tfl_mediapipe[] = {
    {"Convolution2DTransposeBias", transposed_conv},
    {"MaxPoolingWithArgmax2D", max_pool_with_argmax},
    {"MaxUnpooling2D", max_unpool},
    {"Landmarks2TransformMatrix", landmarks_to_transform},
    {"TransformLandmarks", transform_landmarks},
    {"TransformTensorBilinear", transform_tensor},
    {0},
};
