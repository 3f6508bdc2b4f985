/* Joining, splitting, repeating and padding. */
#include "format/aten/operator.h"

/* ---- Joining ---- */

/* The variant says whether the parts are stacked on a new axis. */
static pt_value *join(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_aten_call list = pt_arg_list(call, 0);
    int64_t axis = pt_arg_static(call, 1, 0);
    pt_value **parts = PT_SCRATCH(g, pt_value *, list.arg_count);
    size_t count = 0;
    for (size_t i = 0; i < list.arg_count && parts; i++) {
        pt_value *part = pt_arg_as(&list, i, pt_result_dtype(call));

        /* PyTorch lets an empty vector join tensors of any shape. */
        if (call->variant)
            parts[count++] = pt_unsqueeze(g, part, axis);
        else if (part->shape.rank != 1 || !pt_int_is(part->shape.dim[0], 0))
            parts[count++] = part;
    }
    return count ? pt_concat(g, parts, count, axis) : pt_arg_tensor(&list, 0);
}

static pt_value *roll_axis(pt_graph *g, pt_value *x, int axis, pt_int shift)
{
    pt_int extent = pt_dim(g, x, axis);
    pt_int moved = pt_int_mod(g, shift, pt_int_max(g, extent, pt_int_of(g, 1)));
    pt_int kept = pt_int_sub(g, extent, moved);
    pt_value *parts[] = {pt_slice(g, x, axis, kept, moved, 1), pt_aten_head(g, x, axis, kept)};
    return pt_concat(g, parts, 2, axis);
}

static pt_value *roll(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_vector(call, 0);
    pt_aten_call shifts = pt_arg_list(call, 1);
    pt_aten_call axes = pt_arg_list(call, 2);
    if (!axes.arg_count)
        return pt_reshape(g, roll_axis(g, pt_aten_flat(g, x), 0, pt_arg_int(&shifts, 0, 0)),
                          &x->shape);
    if (shifts.arg_count != axes.arg_count)
        return pt_invalid(g, "there are %zu shifts, wanted %zu", shifts.arg_count, axes.arg_count);
    for (size_t i = 0; i < axes.arg_count; i++)
        x = roll_axis(g, x, pt_arg_axis(&axes, i, x, 0), pt_arg_int(&shifts, i, 0));
    return x;
}

static pt_value *repeat(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_shape times = pt_arg_shape(call, 1);
    pt_value *x = pt_to_rank(g, pt_arg_ranked(call, 0, 0, times.rank), times.rank);
    for (int axis = times.rank - 1; axis >= 0 && pt_graph_ok(g); axis--) {
        if (pt_int_is(times.dim[axis], 1))
            continue;
        pt_shape shape = x->shape;
        pt_int outer = pt_shape_product(g, &shape, 0, axis);
        pt_int inner = pt_shape_product(g, &shape, axis, shape.rank);
        pt_value *once = pt_aten_resized(g, x, 3, (pt_int[]){outer, pt_int_of(g, 1), inner});
        pt_shape copies = once->shape;
        copies.dim[1] = times.dim[axis];
        shape.dim[axis] = pt_int_mul(g, shape.dim[axis], times.dim[axis]);
        x = pt_reshape(g, pt_broadcast(g, once, &copies), &shape);
    }
    return x;
}

/* ---- Splitting ---- */

/* The sizes are a list, or one number that the last part may fall short of. */
static pt_value *split(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    int axis = pt_arg_axis(call, 2, x, 0);
    pt_aten_call sizes = pt_arg_list(call, 1);
    bool is_list = pt_arg(call, 1)->kind == PT_ATEN_LIST;
    if (is_list && sizes.arg_count != call->result_count)
        return pt_invalid(g, "there are %zu results, wanted %zu", call->result_count,
                          sizes.arg_count);
    pt_int extent = pt_dim(g, x, axis);
    pt_int start = pt_int_of(g, 0);
    for (size_t i = 0; i < call->result_count; i++) {
        pt_int size = pt_arg_int(&sizes, is_list ? i : 0, 0);
        if (!is_list && i + 1 == call->result_count)
            size = pt_int_min(g, size, pt_int_sub(g, extent, start));
        pt_result_set(call, i, pt_slice(g, x, axis, start, size, 1));
        start = pt_int_add(g, start, size);
    }
    pt_require_equal(g, extent, start, "the extent that is split");
    return NULL;
}

static pt_value *unbind(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    int axis = pt_arg_axis(call, 1, x, 0);
    pt_require_equal(g, pt_dim(g, x, axis), pt_int_of(g, (int64_t)call->result_count),
                     "the extent that is split");
    for (size_t i = 0; i < call->result_count; i++)
        pt_result_set(call, i, pt_select(g, x, axis, pt_int_of(g, (int64_t)i)));
    return NULL;
}

/* ---- Padding and masking ---- */

/* The variant is the mode. The amounts come in pairs, from the last axis on. */
static pt_value *pad(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    pt_aten_call amounts = pt_arg_list(call, 1);
    int rank = x->shape.rank;
    if (amounts.arg_count % 2 || amounts.arg_count > 2 * (size_t)rank)
        return pt_invalid(g, "there are %zu amounts, wanted pairs for at most %d axes",
                          amounts.arg_count, rank);
    pt_int before[PT_MAX_RANK] = {NULL}, after[PT_MAX_RANK] = {NULL};
    for (int i = 0; i < 2 * rank; i++)
        (i % 2 ? after : before)[rank - 1 - i / 2] = pt_arg_int(&amounts, (size_t)i, 0);
    pt_value *fill = pt_arg_given(call, 2) ? pt_arg_cast(call, 2, pt_arg(call, 0)->dtype) : NULL;
    return pt_pad(g, x, before, after, call->variant, fill);
}

/* The variant says whether the upper triangle is kept. */
static pt_value *triangle(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_ranked(call, 0, 2, PT_MAX_RANK);
    pt_value *rows = pt_aten_along(g, pt_iota(g, pt_dim(g, x, -2)), 0, 2);
    pt_value *edge = pt_add(g, rows, pt_arg_or(call, 1, PTERON_INT64, 0));
    pt_value *columns = pt_iota(g, pt_dim(g, x, -1));
    pt_value *kept = call->variant ? pt_binary(g, PT_FN_LE, edge, columns)
                                   : pt_binary(g, PT_FN_LE, columns, edge);
    return pt_where(g, kept, x, pt_real(g, x->dtype, 0));
}

const pt_aten_op pt_aten_join_ops[] = {
    {"aten::cat", join, false, .linear = PT_ARG(0)},
    {"aten::constant_pad_nd", pad, PT_PAD_CONSTANT, .linear = PT_ARG(0) | PT_ARG(2)},
    {"aten::reflection_pad1d", pad, PT_PAD_REFLECT, .linear = PT_ARG(0)},
    {"aten::reflection_pad2d", pad, PT_PAD_REFLECT, .linear = PT_ARG(0)},
    {"aten::reflection_pad3d", pad, PT_PAD_REFLECT, .linear = PT_ARG(0)},
    {"aten::repeat", repeat, .linear = PT_ARG(0)},
    {"aten::replication_pad1d", pad, PT_PAD_EDGE, .linear = PT_ARG(0)},
    {"aten::replication_pad2d", pad, PT_PAD_EDGE, .linear = PT_ARG(0)},
    {"aten::replication_pad3d", pad, PT_PAD_EDGE, .linear = PT_ARG(0)},
    {"aten::roll", roll, .linear = PT_ARG(0)},
    {"aten::split_copy", split, .linear = PT_ARG(0)},
    {"aten::split_with_sizes_copy", split, .linear = PT_ARG(0)},
    {"aten::stack", join, true, .linear = PT_ARG(0)},
    {"aten::tril", triangle, false, .linear = PT_ARG(0)},
    {"aten::triu", triangle, true, .linear = PT_ARG(0)},
    {"aten::unbind_copy", unbind, .linear = PT_ARG(0)},
    {NULL},
};
