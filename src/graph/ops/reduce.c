/* Reduce, arg-reduce and scan: the primitives that combine elements along axes. */
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

/* The shape of x with `count` axes from the node's own left with extent 1. */
static pt_shape reduced_shape(pt_graph *g, const pt_node *node, int count)
{
    pt_shape shape = node->in[0]->shape;
    int first = node->attrs.along.axis;
    if (!pt_check_between(g, first, 0, shape.rank - 1, "the axis") ||
        !pt_check_between(g, count, 1, shape.rank - first, "the count of reduced axes"))
        return shape;
    for (int axis = first; axis < first + count; axis++)
        shape.dim[axis] = pt_int_of(g, 1);
    return shape;
}

/* Gives the result of reducing `axes` of a tensor of shape `from` its final shape. */
static pt_value *finish(pt_graph *g, pt_value *result, const pt_shape *from, uint32_t axes,
                        bool keep_axes)
{
    pt_shape shape = {0};
    for (int axis = 0; axis < from->rank; axis++) {
        if (!(axes >> axis & 1))
            pt_shape_push(g, &shape, from->dim[axis]);
        else if (keep_axes)
            pt_shape_push(g, &shape, pt_int_of(g, 1));
    }
    return pt_reshape(g, result, &shape);
}

/* ---- Reduce ---- */

static void reduce_infer(pt_graph *g, pt_node *node)
{
    const pt_axis_attrs *along = &node->attrs.along;
    pt_check_combine(g, along->combine, PT_COMBINE_SUM, PT_COMBINE_MEAN, node->in[0]->dtype);
    node->out->dtype = node->in[0]->dtype;
    node->out->shape = reduced_shape(g, node, along->count);
}

static pteron_status reduce_reference(const pt_node *node, const pt_tensor *in,
                                      const pt_tensor *out, pteron_error *err)
{
    (void)err;
    const pt_axis_attrs *along = &node->attrs.along;
    int64_t count = pt_tensor_count(in) / pt_tensor_count(out);
    int64_t index[PT_MAX_RANK] = {0};
    do {
        pt_number total = pt_combine_identity(along->combine, in->dtype);
        for (int64_t i = 0; i < count; i++) {
            total = pt_combine_numbers(along->combine, in->dtype, total, pt_load_at(in, index));
            pt_index_next(index + along->axis, in->shape + along->axis, along->count);
        }
        if (along->combine == PT_COMBINE_MEAN)
            total.f /= (double)count;
        pt_store_at(out, index, total);
    } while (pt_index_next(index, out->shape, out->rank));
    return PTERON_OK;
}

const pt_op_info pt_op_reduce = {
    .name = "reduce",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_axis_attrs),
    .infer = reduce_infer,
    .reference = reduce_reference,
};

static pt_value *reduce_run(pt_graph *g, pt_value *x, pt_combine combine, int first, int end)
{
    pt_axis_attrs along = {.axis = first, .count = end - first, .combine = combine};
    return pt_emit_on(g, (pt_node){.op = PT_OP_REDUCE, .attrs.along = along}, x);
}

/* The result has the right elements in the right order, and any shape. */
static pt_value *reduce_axes(pt_graph *g, pt_value *x, pt_combine combine, uint32_t axes)
{
    int rank = x->shape.rank;
    uint32_t long_axes = 0;
    for (int axis = 0; axis < rank; axis++)
        long_axes |= (uint32_t)!pt_int_is(x->shape.dim[axis], 1) << axis;
    uint32_t reduced = axes & long_axes;
    if (!reduced)
        return x;

    int first = __builtin_ctz(reduced);
    int end = 32 - __builtin_clz(reduced);
    uint32_t run = (1U << end) - (1U << first);
    if ((run & long_axes) == reduced)
        return reduce_run(g, x, combine, first, end);
    int32_t order[PT_MAX_RANK] = {0};
    first = pt_order_axes_last(rank, reduced, order);
    return reduce_run(g, pt_transpose(g, x, order), combine, first, rank);
}

pt_value *pt_reduce(pt_graph *g, pt_value *x, pt_combine combine, uint32_t axes, bool keep_axes)
{
    if (!pt_check_given(g, x, "the operand of a reduction") ||
        !pt_check_combine(g, combine, PT_COMBINE_SUM, PT_COMBINE_MEAN, x->dtype))
        return g->stand_in;
    return finish(g, reduce_axes(g, x, combine, axes), &x->shape, axes, keep_axes);
}

/* ---- Arg-reduce ---- */

static void arg_reduce_infer(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    const pt_axis_attrs *along = &node->attrs.along;
    node->out->dtype = PTERON_INT64;
    node->out->shape = reduced_shape(g, node, 1);
    if (pt_check_combine(g, along->combine, PT_COMBINE_MIN, PT_COMBINE_MAX, x->dtype))
        pt_require_at_least(g, x->shape.dim[along->axis], 1, "the extent of the searched axis");
}

static int64_t find_extreme(pt_row row, pt_combine combine)
{
    pteron_dtype dtype = row.tensor->dtype;
    int64_t place = 0;
    pt_number best = pt_row_load(row, 0);
    for (int64_t i = 0; i < row.length; i++) {
        pt_number next = pt_row_load(row, i);
        if (pt_number_is_nan(dtype, next))
            return i;
        if (combine == PT_COMBINE_MIN ? pt_number_less(dtype, next, best)
                                      : pt_number_less(dtype, best, next)) {
            best = next;
            place = i;
        }
    }
    return place;
}

static pteron_status arg_reduce_reference(const pt_node *node, const pt_tensor *in,
                                          const pt_tensor *out, pteron_error *err)
{
    (void)err;
    const pt_axis_attrs *along = &node->attrs.along;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        int64_t place = find_extreme(pt_row_at(in, along->axis, index), along->combine);
        pt_store_at(out, index, (pt_number){.i = place});
    } while (pt_row_next(in, along->axis, index));
    return PTERON_OK;
}

const pt_op_info pt_op_arg_reduce = {
    .name = "arg_reduce",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_axis_attrs),
    .infer = arg_reduce_infer,
    .reference = arg_reduce_reference,
};

pt_value *pt_arg_reduce(pt_graph *g, pt_value *x, pt_combine combine, int64_t axis, bool keep_axis)
{
    if (!pt_check_given(g, x, "the operand of a reduction"))
        return g->stand_in;
    pt_axis_attrs along = {.axis = pt_axis(g, axis, x->shape.rank), .count = 1, .combine = combine};
    pt_node spec = {.op = PT_OP_ARG_REDUCE, .attrs.along = along};
    pt_value *places = pt_emit_on(g, spec, pt_with_an_axis(g, x));
    return finish(g, places, &x->shape, 1U << along.axis, keep_axis);
}

/* ---- Scan ---- */

static void scan_infer(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    pt_check_combine(g, node->attrs.along.combine, PT_COMBINE_SUM, PT_COMBINE_MAX, x->dtype);
    pt_check_between(g, node->attrs.along.axis, 0, x->shape.rank - 1, "the axis");
    node->out->dtype = x->dtype;
    node->out->shape = x->shape;
}

static pteron_status scan_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                    pteron_error *err)
{
    (void)err;
    const pt_axis_attrs *along = &node->attrs.along;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        pt_row from = pt_row_at(in, along->axis, index);
        pt_row to = pt_row_at(out, along->axis, index);
        pt_number total = pt_combine_identity(along->combine, in->dtype);
        for (int64_t i = 0; i < from.length; i++) {
            total = pt_combine_numbers(along->combine, in->dtype, total, pt_row_load(from, i));
            pt_row_store(to, i, total);
        }
    } while (pt_row_next(in, along->axis, index));
    return PTERON_OK;
}

const pt_op_info pt_op_scan = {
    .name = "scan",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_axis_attrs),
    .infer = scan_infer,
    .reference = scan_reference,
};

pt_value *pt_scan(pt_graph *g, pt_value *x, pt_combine combine, int64_t axis)
{
    if (!pt_check_given(g, x, "the operand of a scan"))
        return g->stand_in;
    pt_axis_attrs along = {.axis = pt_axis(g, axis, x->shape.rank), .combine = combine};
    pt_node spec = {.op = PT_OP_SCAN, .attrs.along = along};
    return pt_to_rank(g, pt_emit_on(g, spec, pt_with_an_axis(g, x)), x->shape.rank);
}
