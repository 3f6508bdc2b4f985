#include "format/blocks.h"

#include "base/checked.h"

static bool check_blocks(pt_graph *g, const pt_value *x, const pt_blocks *b)
{
    int rank = x->shape.rank;
    if (b->count < 0 || b->count > (int)PT_COUNT(b->size) || b->first < 0 ||
        b->first + b->count > rank || b->axis < 0 || b->axis >= rank ||
        rank + b->count > PT_MAX_RANK)
        pt_invalid(g, "%s cannot be cut into blocks on %d axes", pt_value_text(x).text, b->count);
    for (int i = 0; i < b->count && pt_graph_ok(g); i++)
        pt_require_at_least(g, b->size[i], 1, "the size of a block");
    return pt_graph_ok(g);
}

/* Once each spatial axis is split in two, the order that puts the blocks beside the other axis. */
static void gathering_order(int rank, const pt_blocks *b, int32_t *order)
{
    for (int axis = 0; axis < rank; axis++) {
        int32_t own = axis + (int32_t)pt_min(pt_max(axis - b->first, 0), b->count);
        bool comes_last = axis == b->axis && !b->are_inner;
        if (!comes_last)
            *order++ = own;
        for (int i = 0; i < b->count && axis == b->axis; i++)
            *order++ = b->first + 2 * i + 1;
        if (comes_last)
            *order++ = own;
    }
}

/* `coarse` counts blocks on the spatial axes. */
static pt_shape split_space(pt_graph *g, const pt_shape *coarse, const pt_blocks *b)
{
    pt_shape split = pt_shape_of(g, 0, NULL);
    for (int axis = 0; axis < coarse->rank; axis++) {
        pt_shape_push(g, &split, coarse->dim[axis]);
        if (axis >= b->first && axis < b->first + b->count)
            pt_shape_push(g, &split, b->size[axis - b->first]);
    }
    return split;
}

pt_value *pt_space_to_blocks(pt_graph *g, pt_value *x, const pt_blocks *blocks)
{
    if (!check_blocks(g, x, blocks))
        return x;
    pt_shape coarse = x->shape;
    for (int i = 0; i < blocks->count; i++) {
        pt_int *extent = &coarse.dim[blocks->first + i];
        *extent = pt_int_floor_div(g, *extent, blocks->size[i]);
    }
    pt_shape split = split_space(g, &coarse, blocks);
    int32_t order[PT_MAX_RANK];
    gathering_order(coarse.rank, blocks, order);
    return pt_flatten(g, pt_transpose(g, pt_reshape(g, x, &split), order), blocks->axis,
                      blocks->axis + blocks->count);
}

pt_value *pt_blocks_to_space(pt_graph *g, pt_value *x, const pt_blocks *blocks)
{
    if (!check_blocks(g, x, blocks))
        return x;
    pt_shape coarse = x->shape;
    for (int i = 0; i < blocks->count; i++)
        coarse.dim[blocks->axis] = pt_int_floor_div(g, coarse.dim[blocks->axis], blocks->size[i]);
    pt_shape split = split_space(g, &coarse, blocks), gathered = split, fine = coarse;
    int32_t order[PT_MAX_RANK] = {0}, inverse[PT_MAX_RANK];
    gathering_order(coarse.rank, blocks, order);
    for (int axis = 0; axis < split.rank; axis++) {
        gathered.dim[axis] = split.dim[order[axis]];
        inverse[order[axis]] = axis;
    }
    for (int i = 0; i < blocks->count; i++)
        fine.dim[blocks->first + i] = pt_int_mul(g, fine.dim[blocks->first + i], blocks->size[i]);
    return pt_reshape(g, pt_transpose(g, pt_reshape(g, x, &gathered), inverse), &fine);
}
