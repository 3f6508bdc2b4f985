/* Operators that read, make or change a shape. They move stored values as they are. */
#include "format/blocks.h"
#include "format/operators.h"
#include "format/tflite/operator.h"

/* ---- Shapes as tensors ---- */

static pt_value *extents_tensor(pt_graph *g, const pt_tfl_op *op, const pt_shape *shape)
{
    return pt_cast(g, pt_extents_tensor(g, shape), pt_tfl_result(op, 0)->dtype);
}

static pt_value *shape_of(pt_graph *g, const pt_tfl_op *op)
{
    return extents_tensor(g, op, &pt_tfl_input(op, 0)->shape);
}

static pt_value *rank_of(pt_graph *g, const pt_tfl_op *op)
{
    return pt_integer(g, PTERON_INT32, pt_tfl_input(op, 0)->shape.rank);
}

static pt_value *broadcast_args(pt_graph *g, const pt_tfl_op *op)
{
    pt_shape a = pt_tfl_extents(op, 0), b = pt_tfl_extents(op, 1);
    pt_shape *longer = a.rank >= b.rank ? &a : &b, *shorter = a.rank >= b.rank ? &b : &a;
    for (int axis = 0; axis < shorter->rank; axis++) {
        pt_int *extent = &longer->dim[longer->rank - shorter->rank + axis];
        pt_int other = shorter->dim[axis];
        *extent = pt_int_select(g, pt_int_equal(g, *extent, g->one), other, *extent);
        pt_require_equal(g, pt_int_select(g, pt_int_equal(g, other, g->one), *extent, other),
                         *extent, "an extent to broadcast");
    }
    return extents_tensor(g, op, longer);
}

/* ---- Tensors from shapes ---- */

static pt_value *fill(pt_graph *g, const pt_tfl_op *op)
{
    pt_shape shape = pt_tfl_extents(op, 0);
    return pt_broadcast(g, pt_to_rank(g, pt_tfl_input(op, 1), 0), &shape);
}

static pt_value *zeros_like(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    return pt_filled(g, x->dtype, 0, x->shape);
}

static pt_value *range(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *start = pt_to_rank(g, pt_tfl_input(op, 0), 0);
    pt_value *delta = pt_to_rank(g, pt_tfl_input(op, 2), 0);
    pt_value *steps = pt_iota(g, pt_range_count(g, start, pt_tfl_input(op, 1), delta));
    return pt_add(g, pt_mul(g, pt_cast(g, steps, start->dtype), delta), start);
}

/* ---- Changing a shape ---- */

/* Any extent that comes from a tensor's contents may turn out to be the -1. */
static void resolve_rest(pt_graph *g, pt_shape *shape, pt_int count)
{
    pt_int zero = pt_int_of(g, 0), known = g->one;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (pt_int_is(shape->dim[axis], -1)) {
            shape->dim[axis] = NULL;
            return;
        }
    }
    for (int axis = 0; axis < shape->rank; axis++)
        known = pt_int_mul(g, known, pt_int_max(g, shape->dim[axis], g->one));
    for (int axis = 0; axis < shape->rank; axis++) {
        pt_int extent = shape->dim[axis];
        if (extent->from_data && extent->low < 0)
            shape->dim[axis] = pt_int_select(g, pt_int_less(g, extent, zero),
                                             pt_int_floor_div(g, count, known), extent);
    }
}

static pt_shape shape_option(pt_graph *g, const pt_tfl_op *op)
{
    enum { NEW_SHAPE };
    pt_fb_vector extents = pt_fb_list(op->options, NEW_SHAPE, 4);
    pt_shape shape = pt_shape_of(g, 0, NULL);
    if (extents.count == 1 && pt_fb_int_at(extents, 0) == 0) /* How old files spell a scalar. */
        return shape;
    for (size_t axis = 0; axis < extents.count && pt_graph_ok(g); axis++)
        pt_shape_push(g, &shape, pt_int_of(g, pt_fb_int_at(extents, axis)));
    return shape;
}

static pt_value *reshape(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    bool is_input = pt_tfl_has(op, 1) && pt_tfl_input(op, 1)->shape.rank == 1;
    pt_shape shape = is_input ? pt_tfl_extents(op, 1) : shape_option(g, op);
    resolve_rest(g, &shape, pt_count(g, x));
    return pt_reshape(g, x, &shape);
}

static pt_value *expand_dims(pt_graph *g, const pt_tfl_op *op)
{
    return pt_unsqueeze(g, pt_tfl_input(op, 0), pt_tfl_static_item(op, 1, 0));
}

static pt_value *squeeze(pt_graph *g, const pt_tfl_op *op)
{
    enum { AXES };
    pt_value *x = pt_tfl_input(op, 0);
    pt_fb_vector listed = pt_fb_list(op->options, AXES, 4);
    uint32_t axes = 0;
    for (size_t i = 0; i < listed.count && i < PT_MAX_RANK; i++)
        axes |= 1U << pt_axis(g, pt_fb_int_at(listed, i), x->shape.rank);
    for (int axis = 0; axis < x->shape.rank && !listed.count; axis++) {
        pt_int extent = x->shape.dim[axis];
        if (extent->low <= 1 && pt_require_static(g, extent, "an extent that may be squeezed") == 1)
            axes |= 1U << axis;
    }
    for (int axis = x->shape.rank; axis--;)
        if (axes >> axis & 1)
            x = pt_squeeze(g, x, axis);
    return x;
}

static pt_value *transpose(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_require_rank(g, pt_tfl_input(op, 0), (int)pt_tfl_length(op, 1));
    int32_t order[PT_MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        order[axis] = pt_axis(g, pt_tfl_static_item(op, 1, (size_t)axis), x->shape.rank);
    return pt_transpose(g, x, order);
}

static pt_value *broadcast_to(pt_graph *g, const pt_tfl_op *op)
{
    pt_shape shape = pt_tfl_extents(op, 1);
    return pt_broadcast(g, pt_tfl_input(op, 0), &shape);
}

static pt_value *tile(pt_graph *g, const pt_tfl_op *op)
{
    pt_shape times = pt_tfl_extents(op, 1);
    return pt_tile(g, pt_tfl_require_rank(g, pt_tfl_input(op, 0), times.rank), times.dim);
}

/* ---- Between space, depth and batch ---- */

enum { FROM_SPACE, TO_SPACE };

static pt_value *space_and_depth(pt_graph *g, const pt_tfl_op *op)
{
    enum { BLOCK_SIZE };
    pt_int size = pt_int_of(g, pt_fb_i32(op->options, BLOCK_SIZE));
    pt_blocks blocks = {.first = 1, .count = 2, .size = {size, size}, .axis = 3};
    pt_value *x = pt_tfl_require_rank(g, pt_tfl_input(op, 0), 4);
    return op->row->variant == FROM_SPACE ? pt_space_to_blocks(g, x, &blocks)
                                          : pt_blocks_to_space(g, x, &blocks);
}

/* It takes a block's size on each spatial axis, then a pair of pads or crops for each. */
static pt_value *space_and_batch(pt_graph *g, const pt_tfl_op *op)
{
    pt_blocks blocks = {.first = 1, .count = (int)pt_tfl_length(op, 1)};
    pt_int before[PT_MAX_RANK], after[PT_MAX_RANK];
    bool is_from_space = op->row->variant == FROM_SPACE;
    for (int axis = 0; axis < PT_MAX_RANK; axis++)
        before[axis] = after[axis] = pt_int_of(g, 0);
    for (size_t i = 0; i < (size_t)blocks.count && i < PT_COUNT(blocks.size); i++) {
        blocks.size[i] = pt_tfl_item(op, 1, i);
        before[i + 1] = pt_int_affine(g, pt_tfl_item(op, 2, 2 * i), is_from_space ? 1 : -1, 0);
        after[i + 1] = pt_int_affine(g, pt_tfl_item(op, 2, 2 * i + 1), is_from_space ? 1 : -1, 0);
    }
    pt_value *x = pt_tfl_input(op, 0), *fill = pt_tfl_stored_zero(g, pt_tfl_result(op, 0));
    if (is_from_space)
        return pt_space_to_blocks(g, pt_pad(g, x, before, after, PT_PAD_CONSTANT, fill), &blocks);
    return pt_pad(g, pt_blocks_to_space(g, x, &blocks), before, after, PT_PAD_CONSTANT, fill);
}

const pt_tfl_row pt_tfl_shapes[] = {
    {"SHAPE", shape_of, .parts = PT_TFL_OWN_COMPLEX},
    {"RANK", rank_of, .parts = PT_TFL_OWN_COMPLEX},
    {"BROADCAST_ARGS", broadcast_args},
    {"FILL", fill, .parts = PT_TFL_BY_PARTS},
    {"ZEROS_LIKE", zeros_like, .parts = PT_TFL_BY_PARTS},
    {"RANGE", range},
    {"RESHAPE", reshape, .parts = PT_TFL_BY_PARTS},
    {"EXPAND_DIMS", expand_dims, .parts = PT_TFL_BY_PARTS},
    {"SQUEEZE", squeeze, .parts = PT_TFL_BY_PARTS},
    {"TRANSPOSE", transpose, .parts = PT_TFL_BY_PARTS},
    {"BROADCAST_TO", broadcast_to, .parts = PT_TFL_BY_PARTS},
    {"TILE", tile, .parts = PT_TFL_BY_PARTS},
    {"SPACE_TO_DEPTH", space_and_depth, FROM_SPACE},
    {"DEPTH_TO_SPACE", space_and_depth, TO_SPACE},
    {"SPACE_TO_BATCH_ND", space_and_batch, FROM_SPACE},
    {"BATCH_TO_SPACE_ND", space_and_batch, TO_SPACE},
    {0},
};
