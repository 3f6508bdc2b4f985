/* Gather, scatter and nonzero: the primitives whose elements' places are data. */
#include "base/checked.h"
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

/* ---- What gather and scatter share ---- */

/* The shape of what `indices` pick from x. */
static pt_shape picked_shape(pt_graph *g, const pt_value *x, int axis, pt_value *const *indices,
                             uint32_t count)
{
    pt_shape shape = {0};
    if (!pt_check_all_given(g, indices, count, "an index") ||
        !pt_check_between(g, axis, 0, x->shape.rank - 1, "the first indexed axis") ||
        !pt_check_between(g, count, 1, x->shape.rank - axis, "the count of indices"))
        return shape;
    pt_shape picks = indices[0]->shape;
    for (uint32_t i = 0; i < count; i++) {
        if (pt_check_class(g, indices[i]->dtype, PT_CLASS_INDEX, "an index") &&
            pt_check_rank(g, indices[i], picks.rank, picks.rank, "an index"))
            picks = pt_shape_broadcast(g, &picks, &indices[i]->shape);
    }
    for (int i = 0; i < axis; i++)
        pt_shape_push(g, &shape, x->shape.dim[i]);
    for (int i = 0; i < picks.rank; i++)
        pt_shape_push(g, &shape, picks.dim[i]);
    for (int i = axis + (int)count; i < x->shape.rank; i++)
        pt_shape_push(g, &shape, x->shape.dim[i]);
    return shape;
}

typedef struct picker {
    const pt_tensor *x, *indices;
    int axis, count;
    bool wraps;
} picker;

static picker picker_of(const pt_node *node, const pt_tensor *in, int first_index)
{
    return (picker){in, in + first_index, node->attrs.along.axis,
                    (int)node->input_count - first_index, node->attrs.along.wraps};
}

/* All are checked before any is used, so that a refused scatter leaves state as it was. */
static pteron_status check_indices(const picker *p, pteron_error *err)
{
    for (int i = 0; i < p->count; i++) {
        const pt_tensor *indices = &p->indices[i];
        int64_t extent = p->x->shape[p->axis + i];
        int64_t lowest = p->wraps ? -extent : 0;
        int64_t at[PT_MAX_RANK] = {0};
        do {
            int64_t found = pt_load_at(indices, at).i;
            if (found < lowest || found >= extent)
                return pt_fail(err, PTERON_BAD_INPUT,
                               "an index on axis %d is %" PRId64 ", wanted %" PRId64 " to %" PRId64,
                               p->axis + i, found, lowest, extent - 1);
        } while (pt_index_next(at, indices->shape, indices->rank));
    }
    return PTERON_OK;
}

/* Turns an index of what is picked into one of x. */
static void locate(const picker *p, const int64_t *picked, int64_t *index)
{
    for (int axis = 0; axis < p->axis; axis++)
        index[axis] = picked[axis];
    for (int i = 0; i < p->count; i++) {
        int64_t found = pt_load_at(&p->indices[i], picked + p->axis).i;
        index[p->axis + i] = found < 0 ? found + p->x->shape[p->axis + i] : found;
    }
    for (int axis = p->axis + p->count; axis < p->x->rank; axis++)
        index[axis] = picked[axis - p->count + p->indices->rank];
}

/* Writes the indices to `in` as a node takes them. False if the graph has failed. */
static bool prepare_indices(pt_graph *g, pt_value *const *indices, size_t count, pt_value **in)
{
    if (!pt_check_between(g, (int64_t)count, 1, PT_MAX_RANK, "the count of indices") ||
        !pt_check_all_given(g, indices, count, "an index"))
        return false;
    int64_t rank = 0;
    for (size_t i = 0; i < count; i++)
        rank = pt_max(rank, indices[i]->shape.rank);
    for (size_t i = 0; i < count; i++) {
        pteron_dtype dtype = indices[i]->dtype;
        pt_check_class(g, dtype, PT_CLASS_QUANTIZED, "an index");
        in[i] = pt_cast(g, indices[i], dtype == PTERON_INT32 ? dtype : PTERON_INT64);
        in[i] = pt_to_rank(g, in[i], (int)rank);
    }
    return pt_graph_ok(g);
}

/* An index for every axis of x: `index` on `axis`, and each element's own place on the others. */
static size_t indices_along(pt_graph *g, pt_value *x, int64_t axis, pt_value *index,
                            pt_value **indices)
{
    int rank = (int)pt_max(x->shape.rank, 1);
    int picked = pt_axis(g, axis, rank);
    index = pt_with_an_axis(g, index);
    if (!pt_check_rank(g, index, rank, rank, "the index"))
        return 0;
    for (int i = 0; i < rank; i++) {
        indices[i] = index;
        if (i == picked)
            continue;
        pt_int extent = index->shape.dim[i];
        pt_require_range(g, extent, pt_int_of(g, 0), x->shape.dim[i], "an extent of the index");
        pt_shape line = {0};
        for (int j = 0; j < rank; j++)
            pt_shape_push(g, &line, j == i ? extent : pt_int_of(g, 1));
        indices[i] = pt_reshape(g, pt_iota(g, extent), &line);
    }
    return (size_t)rank;
}

/* ---- Gather ---- */

static void gather_infer(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    pt_check_class(g, x->dtype, PT_CLASS_ANY, "the operand of gather");
    node->out->dtype = pt_is_packed(x->dtype) ? pt_compute_dtype(x->dtype) : x->dtype;
    node->out->shape =
        picked_shape(g, x, node->attrs.along.axis, node->in + 1, node->input_count - 1);
}

static pteron_status gather_reference(const pt_node *node, const pt_tensor *in,
                                      const pt_tensor *out, pteron_error *err)
{
    picker p = picker_of(node, in, 1);
    PT_TRY(check_indices(&p, err));
    int64_t picked[PT_MAX_RANK] = {0};
    int64_t index[PT_MAX_RANK] = {0};
    do {
        locate(&p, picked, index);
        pt_move_element(in, index, out, picked);
    } while (pt_index_next(picked, out->shape, out->rank));
    return PTERON_OK;
}

const pt_op_info pt_op_gather = {
    .name = "gather",
    .min_inputs = 2,
    .max_inputs = 1 + PT_MAX_RANK,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_axis_attrs),
    .infer = gather_infer,
    .reference = gather_reference,
};

pt_value *pt_gather(pt_graph *g, pt_value *x, int64_t axis, pt_value *const *indices, size_t count,
                    bool wraps)
{
    pt_value *in[1 + PT_MAX_RANK];
    if (!pt_check_given(g, x, "the operand of gather") ||
        !prepare_indices(g, indices, count, in + 1))
        return g->stand_in;
    in[0] = pt_with_an_axis(g, x);
    pt_node spec = {.op = PT_OP_GATHER, .input_count = 1 + (uint32_t)count, .in = in};
    spec.attrs.along = (pt_axis_attrs){.axis = pt_axis(g, axis, x->shape.rank), .wraps = wraps};
    return pt_emit(g, &spec);
}

pt_value *pt_gather_along(pt_graph *g, pt_value *x, int64_t axis, pt_value *index, bool wraps)
{
    if (!pt_check_given(g, x, "the operand of gather") || !pt_check_given(g, index, "the index"))
        return g->stand_in;
    pt_value *indices[PT_MAX_RANK];
    size_t count = indices_along(g, x, axis, index, indices);
    return pt_to_rank(g, pt_gather(g, x, 0, indices, count, wraps), index->shape.rank);
}

/* ---- Scatter ---- */

static void scatter_infer(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    const pt_axis_attrs *along = &node->attrs.along;
    pt_check_combine(g, along->combine, PT_COMBINE_SET, PT_COMBINE_MAX, x->dtype);
    pt_check_dtype(g, node->in[1]->dtype, x->dtype, "the update");
    pt_shape picked = picked_shape(g, x, along->axis, node->in + 2, node->input_count - 2);
    pt_check_shape(g, node->in[1], &picked, "the update");
    node->out->dtype = x->dtype;
    node->out->shape = x->shape;
}

static pteron_status scatter_reference(const pt_node *node, const pt_tensor *in,
                                       const pt_tensor *out, pteron_error *err)
{
    const pt_tensor *updates = &in[1];
    picker p = picker_of(node, in, 2);
    if (pt_tensor_start(in) != pt_tensor_start(out))
        pt_tensor_copy(in, pt_tensor_start(out));
    if (pt_tensor_count(updates) == 0)
        return PTERON_OK;
    PT_TRY(check_indices(&p, err));
    int64_t picked[PT_MAX_RANK] = {0};
    int64_t index[PT_MAX_RANK] = {0};
    do {
        locate(&p, picked, index);
        pt_store_at(out, index,
                    pt_combine_numbers(node->attrs.along.combine, out->dtype,
                                       pt_load_at(out, index), pt_load_at(updates, picked)));
    } while (pt_index_next(picked, updates->shape, updates->rank));
    return PTERON_OK;
}

const pt_op_info pt_op_scatter = {
    .name = "scatter",
    .min_inputs = 3,
    .max_inputs = 2 + PT_MAX_RANK,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_axis_attrs),
    .infer = scatter_infer,
    .reference = scatter_reference,
};

pt_value *pt_scatter(pt_graph *g, pt_value *x, int64_t axis, pt_value *const *indices, size_t count,
                     bool wraps, pt_value *updates, pt_combine combine)
{
    pt_value *in[2 + PT_MAX_RANK];
    if (!pt_check_given(g, x, "the operand of scatter") ||
        !pt_check_given(g, updates, "the update") || !prepare_indices(g, indices, count, in + 2))
        return g->stand_in;
    pt_node spec = {.op = PT_OP_SCATTER, .input_count = 2 + (uint32_t)count, .in = in};
    int first = pt_axis(g, axis, x->shape.rank);
    spec.attrs.along = (pt_axis_attrs){.axis = first, .combine = combine, .wraps = wraps};
    in[0] = pt_with_an_axis(g, x);
    pt_shape picked = picked_shape(g, in[0], first, in + 2, (uint32_t)count);
    in[1] = pt_broadcast(g, pt_to_rank(g, updates, picked.rank), &picked);
    return pt_to_rank(g, pt_emit(g, &spec), x->shape.rank);
}

pt_value *pt_scatter_along(pt_graph *g, pt_value *x, int64_t axis, pt_value *index, bool wraps,
                           pt_value *updates, pt_combine combine)
{
    if (!pt_check_given(g, x, "the operand of scatter") || !pt_check_given(g, index, "the index") ||
        !pt_check_given(g, updates, "the update"))
        return g->stand_in;
    pt_value *indices[PT_MAX_RANK];
    size_t count = indices_along(g, x, axis, index, indices);

    /* The update may be larger than the index, and the rest of it is ignored. */
    index = pt_with_an_axis(g, index);
    updates = pt_to_rank(g, updates, index->shape.rank);
    for (int i = 0; i < index->shape.rank; i++) {
        if (!pt_int_is(pt_dim(g, updates, i), 1))
            updates = pt_slice(g, updates, i, pt_int_of(g, 0), index->shape.dim[i], 1);
    }
    return pt_scatter(g, x, 0, indices, count, wraps, updates, combine);
}

pt_value *pt_update_slice(pt_graph *g, pt_value *x, int64_t axis, pt_int start, int64_t step,
                          pt_value *part)
{
    if (!pt_check_rank(g, x, 1, PT_MAX_RANK, "the tensor to update") ||
        !pt_check_given(g, start, "the start of the updated slice") ||
        !pt_check_rank(g, part, x->shape.rank, x->shape.rank, "the update") ||
        !pt_check_dtype(g, part->dtype, x->dtype, "the update"))
        return g->stand_in;
    pt_int extent = pt_dim(g, x, axis);
    pt_int count = pt_dim(g, part, axis);
    pt_slice(g, x, axis, start, count, step); /* For its checks, which outlast it. */
    if (pt_int_is(count, 0))
        return x;
    if (count == extent && step == 1)
        return pt_broadcast(g, part, &x->shape);

    pt_value *index = pt_slice_indices(g, start, count, step);
    return pt_scatter(g, x, axis, &index, 1, false, part, PT_COMBINE_SET);
}

/* ---- Nonzero ---- */

static void nonzero_infer(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    if (!pt_check_dtype(g, x->dtype, PTERON_BOOL, "the operand of nonzero") ||
        !pt_check_between(g, node->shape.rank, 2, 2, "the rank of nonzero's result"))
        return;
    pt_require_at_least(g, node->shape.dim[0], 0, "the count of nonzero elements");
    pt_require_equal(g, node->shape.dim[1], pt_int_of(g, x->shape.rank),
                     "the length of nonzero's indices");
    node->out->dtype = PTERON_INT64;
    node->out->shape = node->shape;
}

static pteron_status nonzero_reference(const pt_node *node, const pt_tensor *in,
                                       const pt_tensor *out, pteron_error *err)
{
    (void)node;
    int64_t index[PT_MAX_RANK] = {0};
    int64_t found = 0;
    for (bool more = pt_tensor_count(in) > 0; more && found < out->shape[0];
         more = pt_index_next(index, in->shape, in->rank)) {
        if (!pt_load_at(in, index).i)
            continue;
        for (int axis = 0; axis < in->rank; axis++)
            pt_store_at(out, (int64_t[PT_MAX_RANK]){found, axis}, (pt_number){.i = index[axis]});
        found++;
    }
    if (found < out->shape[0])
        return pt_fail(err, PTERON_BAD_INPUT, "%" PRId64 " elements are not zero, wanted %" PRId64,
                       found, out->shape[0]);
    return PTERON_OK;
}

const pt_op_info pt_op_nonzero = {
    .name = "nonzero",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .infer = nonzero_infer,
    .reference = nonzero_reference,
};

pt_value *pt_nonzero(pt_graph *g, pt_value *x)
{
    if (!pt_check_given(g, x, "the operand of nonzero"))
        return g->stand_in;
    pt_value *truth = pt_cast(g, x, PTERON_BOOL);
    pt_value *ones = pt_cast(g, truth, PTERON_INT64);
    pt_int count = pt_item(g, pt_reduce(g, ones, PT_COMBINE_SUM, UINT32_MAX, false), 0);

    /* This changes no value. It gives the extent bounds, which spare later rules their guards. */
    count = pt_int_min(g, count, pt_count(g, x));
    count = pt_int_max(g, count, pt_int_of(g, 0));

    pt_node spec = {.op = PT_OP_NONZERO};
    pt_shape_push(g, &spec.shape, count);
    pt_shape_push(g, &spec.shape, pt_int_of(g, x->shape.rank));
    return pt_emit_on(g, spec, truth);
}
