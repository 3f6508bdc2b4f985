#include "format/operators.h"

#include "format/pieces.h"

/* ---- Shapes and ranges ---- */

pt_value *pt_extents_tensor(pt_graph *g, const pt_shape *shape)
{
    if (!shape->rank)
        return pt_iota(g, pt_int_of(g, 0));
    pt_value *extents[PT_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        extents[axis] = pt_to_rank(g, pt_int_tensor(g, shape->dim[axis]), 1);
    return pt_concat(g, extents, (size_t)shape->rank, 0);
}

pt_int pt_range_count(pt_graph *g, pt_value *start, pt_value *end, pt_value *step)
{
    if (pt_is_float(start->dtype)) {
        pt_value *steps = pt_unary(g, PT_FN_CEIL, pt_div(g, pt_sub(g, end, start), step));
        return pt_item(g, pt_cast(g, steps, PTERON_INT64), 0);
    }
    return pt_int_ceil_div(g, pt_int_sub(g, pt_item(g, end, 0), pt_item(g, start, 0)),
                           pt_item(g, step, 0));
}

/* ---- Python's indices ---- */

pt_int pt_wrap_index(pt_graph *g, pt_int index, pt_int extent)
{
    if (index->low >= 0)
        return index;
    pt_int from_end = pt_int_add(g, index, extent);
    return pt_int_select(g, pt_int_less(g, index, pt_int_of(g, 0)), from_end, index);
}

/* Going backwards, a bound lies from just before the first element to the last. */
static pt_int bound_of(pt_graph *g, pt_int given, bool is_end, int64_t step, pt_int extent)
{
    pt_int low = pt_int_of(g, step > 0 ? 0 : -1), high = pt_int_add(g, extent, low);
    if (!given)
        return is_end == (step > 0) ? high : low;
    return pt_int_min(g, pt_int_max(g, pt_wrap_index(g, given, extent), low), high);
}

pt_int pt_cut_start(pt_graph *g, pt_int begin, int64_t step, pt_int extent)
{
    return bound_of(g, begin, false, step, extent);
}

pt_cut pt_cut_of(pt_graph *g, pt_int begin, pt_int end, int64_t step, pt_int extent)
{
    pt_int zero = pt_int_of(g, 0), start = pt_cut_start(g, begin, step, extent);
    pt_int span = pt_int_sub(g, bound_of(g, end, true, step, extent), start);
    pt_int count = pt_int_ceil_div(g, span, pt_int_of(g, step));
    return (pt_cut){pt_int_max(g, start, zero), pt_int_max(g, count, zero), step};
}

/* ---- Moving elements ---- */

pt_value *pt_tile(pt_graph *g, pt_value *x, const pt_int *times)
{
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (pt_int_is(times[axis], 1))
            continue;
        bool only_stretches = pt_int_is(x->shape.dim[axis], 1);
        pt_value *single = only_stretches ? x : pt_unsqueeze(g, x, axis);
        pt_shape shape = single->shape;
        shape.dim[axis] = times[axis];
        x = pt_broadcast(g, single, &shape);
        x = only_stretches ? x : pt_flatten(g, x, axis, axis + 1);
    }
    return x;
}

pt_value *pt_gather_batched(pt_graph *g, pt_value *x, int axis, pt_value *index, int batch,
                            bool wraps)
{
    if (!batch)
        return pt_gather(g, x, axis, &index, 1, wraps);
    int rank = index->shape.rank;
    pt_value *indices[PT_MAX_RANK];
    for (int i = 0; i < batch; i++)
        indices[i] = pt_positions(g, x->shape.dim[i], i, rank);
    indices[batch] = index;

    /* The indexed axes must be neighbours, so those in between step aside and come back. */
    pt_value *y =
        pt_gather(g, pt_move_axis(g, x, axis, batch), 0, indices, (size_t)batch + 1, wraps);
    for (int i = 0; i < axis - batch; i++)
        y = pt_move_axis(g, y, rank + i, batch + i);
    return y;
}

pt_value *pt_reverse_sequences(pt_graph *g, pt_value *x, int64_t axis, pt_value *lengths,
                               int64_t batch_axis)
{
    lengths = pt_along(g, pt_cast(g, lengths, PTERON_INT64), batch_axis, x->shape.rank);
    pt_value *place = pt_positions(g, pt_dim(g, x, axis), axis, x->shape.rank);
    pt_value *mirrored = pt_binary_real(g, PT_FN_SUB, pt_sub(g, lengths, place), 1);
    pt_value *index = pt_where(g, pt_binary(g, PT_FN_LT, place, lengths), mirrored, place);
    return pt_gather_along(g, x, axis, pt_broadcast(g, index, &x->shape), false);
}

pt_value *pt_swap_within_groups(pt_graph *g, pt_value *w, int32_t groups)
{
    if (groups == 1)
        return pt_swap_axes(g, w, 0, 1);
    pt_shape split = pt_shape_of(g, 1, (int64_t[]){groups});
    pt_shape_push(g, &split, NULL);
    for (int axis = 1; axis < w->shape.rank; axis++)
        pt_shape_push(g, &split, w->shape.dim[axis]);
    return pt_flatten(g, pt_swap_axes(g, pt_reshape(g, w, &split), 1, 2), 0, 1);
}

/* ---- Along an axis ---- */

pt_value *pt_running_sum(pt_graph *g, pt_value *x, int64_t axis, bool is_exclusive,
                         bool is_reversed)
{
    if (is_reversed)
        x = pt_flip(g, x, axis);
    if (is_exclusive)
        x = pt_pad_axis(g, x, axis, g->one, pt_int_of(g, -1), NULL);
    x = pt_scan(g, x, PT_COMBINE_SUM, axis);
    return is_reversed ? pt_flip(g, x, axis) : x;
}
