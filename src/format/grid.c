#include "format/grid.h"
#include "format/pieces.h"

#include <math.h>

enum { MOST_AXES = 3, MOST_TAPS = 4 };

/* The pixels that each point reads along one axis, and their weights. */
typedef struct taps {
    pt_value *index[MOST_TAPS], *weight[MOST_TAPS];
} taps;

static const int tap_counts[] = {[PT_GRID_LINEAR] = 2, [PT_GRID_NEAREST] = 1, [PT_GRID_CUBIC] = 4};

static pt_value *between(pt_graph *g, pt_value *x, int64_t low, pt_int high)
{
    return pt_ternary(g, PT_FN_CLAMP, x, pt_integer(g, x->dtype, low),
                      pt_int_as(g, high, x->dtype));
}

pt_value *pt_tent_weight(pt_graph *g, pt_value *offset)
{
    return pt_clamp(g, pt_multiply_add(g, pt_unary(g, PT_FN_ABS, offset), -1, 1), 0, INFINITY);
}

/* As (d - 1) times a quadratic on either side of d = 1. */
pt_value *pt_cubic_weight(pt_graph *g, pt_value *offset, double a)
{
    pt_value *d = pt_clamp(g, pt_unary(g, PT_FN_ABS, offset), 0, 2);
    pt_value *near =
        pt_binary_real(g, PT_FN_SUB, pt_mul(g, pt_multiply_add(g, d, a + 2, -1), d), 1);
    pt_value *to_end = pt_binary_real(g, PT_FN_SUB, d, 2);
    pt_value *far = pt_binary_real(g, PT_FN_MUL, pt_mul(g, to_end, to_end), a);
    return pt_mul(g, pt_binary_real(g, PT_FN_SUB, d, 1),
                  pt_where(g, pt_binary_real(g, PT_FN_LE, d, 1), near, far));
}

pt_value *pt_grid_place(pt_graph *g, pt_value *coordinate, pt_int extent, bool aligns_corners)
{
    pt_value *span =
        pt_int_as(g, pt_int_affine(g, extent, 1, -(int64_t)aligns_corners), coordinate->dtype);
    pt_value *place = pt_mul(g, pt_multiply_add(g, coordinate, 0.5, 0.5), span);
    return aligns_corners ? place : pt_binary_real(g, PT_FN_SUB, place, 0.5);
}

static pt_value *bring_inside(pt_graph *g, pt_value *place, pt_int extent, pt_pad_mode outside)
{
    pt_int last = pt_int_affine(g, extent, 1, -1);
    if (outside == PT_PAD_REFLECT || outside == PT_PAD_SYMMETRIC) {
        double edge = outside == PT_PAD_REFLECT ? 0 : -0.5;
        pt_int length = pt_int_max(g, outside == PT_PAD_REFLECT ? last : extent, pt_int_of(g, 1));
        pt_value *span = pt_int_as(g, length, place->dtype);
        place = pt_binary(g, PT_FN_MOD, pt_binary_real(g, PT_FN_SUB, place, edge),
                          pt_add(g, span, span));
        place = pt_sub(g, span, pt_unary(g, PT_FN_ABS, pt_sub(g, place, span)));
        place = pt_binary_real(g, PT_FN_ADD, place, edge);
    }
    return outside == PT_PAD_CONSTANT ? place : between(g, place, 0, last);
}

/* Indices are into the image with a frame of zeros, where whatever lies outside ends up. */
static taps taps_at(pt_graph *g, pt_value *place, pt_int extent, pt_grid_filter filter,
                    pt_pad_mode outside)
{
    bool is_cubic = filter == PT_GRID_CUBIC;
    if (!is_cubic)
        place = bring_inside(g, place, extent, outside);
    pt_value *base = pt_unary(g, filter == PT_GRID_NEAREST ? PT_FN_ROUND : PT_FN_FLOOR, place);
    taps t = {0};
    for (int i = 0; i < tap_counts[filter]; i++) {
        pt_value *pixel = pt_binary_real(g, PT_FN_ADD, base, i - is_cubic);
        pt_value *offset = pt_unsqueeze(g, pt_sub(g, pixel, place), -1);
        t.weight[i] =
            is_cubic ? pt_cubic_weight(g, offset, PT_CUBIC_PLAIN) : pt_tent_weight(g, offset);
        pixel = between(g, is_cubic ? bring_inside(g, pixel, extent, outside) : pixel, -1, extent);
        t.index[i] = pt_cast(g, pt_binary_real(g, PT_FN_ADD, pixel, 1), PTERON_INT32);
    }
    return t;
}

pt_value *pt_grid_sample(pt_graph *g, pt_value *x, pt_value *images, pt_value *const *places,
                         pt_grid_filter filter, pt_pad_mode outside)
{
    int spatial = x->shape.rank - 2;
    if (spatial < 1 || spatial > MOST_AXES)
        return pt_invalid(g, "the image is %s, wanted 1 to %d spatial axes", pt_value_text(x).text,
                          MOST_AXES);
    pt_int frame[PT_MAX_RANK];
    for (int axis = 0; axis < PT_MAX_RANK; axis++)
        frame[axis] = pt_int_of(g, axis >= 1 && axis <= spatial);
    pt_value *framed = pt_pad(g, x, frame, frame, PT_PAD_CONSTANT, NULL);
    taps along[MOST_AXES];
    int64_t counts[MOST_AXES], tap[MOST_AXES] = {0};
    for (int axis = 0; axis < spatial; axis++) {
        along[axis] = taps_at(g, places[axis], x->shape.dim[1 + axis], filter, outside);
        counts[axis] = tap_counts[filter];
    }

    pt_value *indices[1 + MOST_AXES] = {pt_cast(g, images, PTERON_INT32)}, *sum = NULL;
    do {
        pt_value *weight = along[0].weight[tap[0]];
        for (int axis = 0; axis < spatial; axis++) {
            indices[1 + axis] = along[axis].index[tap[axis]];
            weight = axis ? pt_mul(g, weight, along[axis].weight[tap[axis]]) : weight;
        }
        pt_value *term = pt_gather(g, framed, 0, indices, (size_t)spatial + 1, false);
        term = filter == PT_GRID_NEAREST ? term : pt_mul(g, term, weight);
        sum = sum ? pt_add(g, sum, term) : term;
    } while (pt_index_next(tap, counts, spatial));
    return sum;
}
