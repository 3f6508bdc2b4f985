/* Views and copies of one tensor, and the operators that write through a slice. */
#include "format/aten/operator.h"
#include "format/blocks.h"
#include "format/operators.h"

/* ---- Copies. A value has no layout and no identity, so most are the tensor itself. ---- */

static pt_value *same(pt_aten_call *call)
{
    return pt_arg_tensor(call, 0);
}

static pt_value *convert(pt_aten_call *call)
{
    return pt_arg_cast(call, 0, pt_result_dtype(call));
}

/* Argument 1, with the dtype and shape of argument 0. */
static pt_value *overwrite(pt_aten_call *call)
{
    const pt_shape *shape = &pt_arg_tensor(call, 0)->shape;
    pt_value *source = pt_arg_cast(call, 1, pt_arg(call, 0)->dtype);
    return pt_broadcast(call->g, pt_to_rank(call->g, source, shape->rank), shape);
}

/* ---- Shapes ---- */

/* The same bits as another dtype, which must be as wide. */
static pt_value *reinterpret(pt_aten_call *call)
{
    pt_value *stored = pt_cast(call->g, pt_arg_tensor(call, 0), pt_arg(call, 0)->dtype);
    return pt_bitcast(call->g, stored, pt_result_dtype(call));
}

static pt_value *view(pt_aten_call *call)
{
    if (pt_overload_has(call, "dtype"))
        return reinterpret(call);
    pt_shape shape = pt_arg_shape(call, 1);
    for (int axis = 0; axis < shape.rank; axis++)
        if (pt_int_is(shape.dim[axis], -1))
            shape.dim[axis] = NULL;
    return pt_reshape(call->g, pt_arg_tensor(call, 0), &shape);
}

static pt_value *resize(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_aten_flat(g, pt_arg_tensor(call, 0));
    pt_shape shape = pt_arg_shape(call, 1);
    pt_int before = pt_int_of(g, 0);
    pt_int after = pt_int_sub(g, pt_shape_product(g, &shape, 0, shape.rank), pt_count(g, x));
    return pt_reshape(g, pt_pad(g, x, &before, &after, PT_PAD_CONSTANT, NULL), &shape);
}

static pt_value *unsqueeze(pt_aten_call *call)
{
    return pt_unsqueeze(call->g, pt_arg_tensor(call, 0), pt_arg_static(call, 1, 0));
}

/* Only axes of extent 1 go. Where an extent is open, the declared rank or its bound tells. */
static pt_value *squeeze(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    uint32_t axes = pt_arg_given(call, 1) ? pt_arg_axes(call, 1, x) : pt_aten_all_axes(x);
    bool all_go =
        call->result_count && call->declared[0].rank + __builtin_popcount(axes) == x->shape.rank;
    for (int axis = x->shape.rank - 1; axis >= 0; axis--)
        if (axes >> axis & 1 && (all_go || pt_dim(call->g, x, axis)->high == 1))
            x = pt_squeeze(call->g, x, axis);
    return x;
}

static pt_value *expand(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    pt_shape shape = pt_arg_shape(call, 1);
    for (int axis = 0; axis < shape.rank; axis++)
        if (pt_int_is(shape.dim[axis], -1))
            shape.dim[axis] = pt_dim(call->g, x, axis - shape.rank);
    return pt_broadcast(call->g, x, &shape);
}

/* ---- Orders ---- */

static pt_value *permute(pt_aten_call *call)
{
    pt_aten_call list = pt_arg_list(call, 1);
    pt_value *x = pt_arg_tensor(call, 0);
    if (list.arg_count != (size_t)x->shape.rank)
        return pt_invalid(call->g, "the order has %zu axes, wanted %d", list.arg_count,
                          x->shape.rank);
    int32_t order[PT_MAX_RANK] = {0};
    for (size_t axis = 0; axis < list.arg_count; axis++)
        order[axis] = pt_arg_axis(&list, axis, x, 0);
    return pt_transpose(call->g, x, order);
}

/* With no axes given, this is aten::t. */
static pt_value *transpose(pt_aten_call *call)
{
    return pt_swap_axes(call->g, pt_arg_vector(call, 0), pt_arg_static(call, 1, 0),
                        pt_arg_static(call, 2, -1));
}

static pt_value *flip(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    uint32_t axes = pt_arg_axes(call, 1, x);
    for (int axis = 0; axes >> axis; axis++)
        if (axes >> axis & 1)
            x = pt_flip(call->g, x, axis);
    return x;
}

/* The variant says whether channels become space, or the reverse. */
static pt_value *shuffle_pixels(pt_aten_call *call)
{
    pt_value *x = pt_arg_ranked(call, 0, 3, PT_MAX_RANK);
    pt_int factor = pt_arg_int(call, 1, 1);
    pt_blocks blocks = {.first = x->shape.rank - 2,
                        .count = 2,
                        .size = {factor, factor},
                        .axis = x->shape.rank - 3,
                        .are_inner = true};
    return (call->variant ? pt_blocks_to_space : pt_space_to_blocks)(call->g, x, &blocks);
}

/* ---- Slices ---- */

static pt_int clamped(pt_graph *g, pt_int position, pt_int extent)
{
    if (position->low >= PT_MAX_TENSOR_BYTES)
        return extent;
    if (position->high <= -PT_MAX_TENSOR_BYTES)
        return pt_int_of(g, 0);
    return pt_int_min(g, pt_int_max(g, pt_wrap_index(g, position, extent), pt_int_of(g, 0)),
                      extent);
}

typedef struct range {
    int axis;
    pt_int start, count;
    int64_t step;
} range;

/* Reads the axis, start, end and step that begin at argument `first`. */
static range read_range(const pt_aten_call *call, size_t first, const pt_value *x)
{
    pt_graph *g = call->g;
    range r = {.axis = pt_arg_axis(call, first, x, 0), .step = pt_arg_static(call, first + 3, 1)};
    pt_int extent = pt_dim(g, x, r.axis);
    pt_int step = pt_int_of(g, r.step);
    pt_require_at_least(g, step, 1, "the step");
    r.start = pt_arg_int(call, first + 1, 0);
    pt_int end = pt_arg_int(call, first + 2, INT64_MAX);

    /* A window that data only moves, as over a cache, is checked and not clamped: the exporter has
     * asserted its range, and clamping would make every position a new extent. */
    if (!r.start->from_data || !end->from_data || pt_int_sub(g, end, r.start)->from_data) {
        r.start = clamped(g, r.start, extent);
        end = clamped(g, end, extent);
    }
    r.count = pt_int_ceil_div(g, pt_int_max(g, pt_int_sub(g, end, r.start), pt_int_of(g, 0)), step);
    return r;
}

static pt_value *slice(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    range r = read_range(call, 1, x);
    return pt_slice(call->g, x, r.axis, r.start, r.count, r.step);
}

static pt_value *slice_scatter(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    range r = read_range(call, 2, x);
    pt_shape shape = x->shape;
    shape.dim[r.axis] = r.count;
    pt_value *part = pt_broadcast(g, pt_arg_cast(call, 1, pt_arg(call, 0)->dtype), &shape);
    return pt_update_slice(g, x, r.axis, r.start, r.step, part);
}

static pt_value *narrow(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    int axis = pt_arg_axis(call, 1, x, 0);
    pt_int start = pt_wrap_index(g, pt_arg_int(call, 2, 0), pt_dim(g, x, axis));
    return pt_slice(g, x, axis, start, pt_arg_int(call, 3, 0), 1);
}

static pt_int read_index(const pt_aten_call *call, size_t i, pt_int extent)
{
    pt_graph *g = call->g;
    pt_int index = pt_arg_int(call, i, 0);
    pt_require_range(g, index, pt_int_affine(g, extent, -1, 0), pt_int_affine(g, extent, 1, -1),
                     "the index");
    return pt_wrap_index(g, index, extent);
}

static pt_value *select_one(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    int axis = pt_arg_axis(call, 1, x, 0);
    return pt_select(call->g, x, axis, read_index(call, 2, pt_dim(call->g, x, axis)));
}

static pt_value *select_scatter(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    int axis = pt_arg_axis(call, 2, x, 0);
    pt_value *part = pt_unsqueeze(g, pt_arg_cast(call, 1, pt_arg(call, 0)->dtype), axis);
    return pt_update_slice(g, x, axis, read_index(call, 3, pt_dim(g, x, axis)), 1, part);
}

/* ---- Strides ---- */

static pt_int stride_of(pt_graph *g, const pt_value *x, int axis)
{
    return pt_shape_product(g, &x->shape, axis + 1, x->shape.rank);
}

static pt_value *as_strided(pt_aten_call *call)
{
    pt_shape shape = pt_arg_shape(call, 1);
    pt_shape strides = pt_arg_shape(call, 2);
    if (strides.rank != shape.rank)
        return pt_invalid(call->g, "there are %d strides, wanted %d", strides.rank, shape.rank);
    return pt_strided(call->g, pt_arg_tensor(call, 0), &shape, strides.dim, pt_arg_int(call, 3, 0));
}

static pt_value *diagonal(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_ranked(call, 0, 2, PT_MAX_RANK);
    int rows = pt_arg_axis(call, 2, x, 0);
    int columns = pt_arg_axis(call, 3, x, 1);
    if (rows == columns)
        return pt_invalid(g, "both axes are %d, wanted two different ones", rows);
    pt_shape shape = pt_shape_of(g, 0, NULL);
    pt_shape strides = shape;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (axis != rows && axis != columns) {
            pt_shape_push(g, &shape, x->shape.dim[axis]);
            pt_shape_push(g, &strides, stride_of(g, x, axis));
        }
    }
    pt_int zero = pt_int_of(g, 0);
    pt_int offset = pt_arg_int(call, 1, 0);
    pt_int row = pt_int_max(g, pt_int_sub(g, zero, offset), zero);
    pt_int column = pt_int_max(g, offset, zero);
    pt_int length = pt_int_min(g, pt_int_sub(g, pt_dim(g, x, rows), row),
                               pt_int_sub(g, pt_dim(g, x, columns), column));
    pt_shape_push(g, &shape, pt_int_max(g, length, zero));
    pt_shape_push(g, &strides, pt_int_add(g, stride_of(g, x, rows), stride_of(g, x, columns)));
    pt_int start = pt_int_add(g, pt_int_mul(g, row, stride_of(g, x, rows)),
                              pt_int_mul(g, column, stride_of(g, x, columns)));
    return pt_strided(g, x, &shape, strides.dim, start);
}

static pt_value *unfold(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_vector(call, 0);
    int along = pt_arg_axis(call, 1, x, 0);
    pt_int size = pt_arg_int(call, 2, 1);
    pt_int step = pt_arg_int(call, 3, 1);
    pt_require_range(g, size, pt_int_of(g, 0), pt_dim(g, x, along), "the window");
    pt_require_at_least(g, step, 1, "the step");
    pt_shape shape = x->shape;
    pt_shape strides = shape;
    for (int axis = 0; axis < shape.rank; axis++)
        strides.dim[axis] = stride_of(g, x, axis);
    pt_shape_push(g, &shape, size);
    pt_shape_push(g, &strides, strides.dim[along]);
    pt_int later = pt_int_floor_div(g, pt_int_sub(g, shape.dim[along], size), step);
    shape.dim[along] = pt_int_affine(g, later, 1, 1);
    strides.dim[along] = pt_int_mul(g, strides.dim[along], step);
    if (pt_arg_tensor(call, 0)->shape.rank == 0)
        return pt_aten_head(g, x, 0, size);
    return pt_strided(g, x, &shape, strides.dim, pt_int_of(g, 0));
}

enum { FIRST = PT_ARG(0), BOTH = PT_ARG(0) | PT_ARG(1) };

const pt_aten_op pt_aten_view_ops[] = {
    {"aten::_conj_physical", same},
    {"aten::_to_copy", convert, .linear = FIRST},
    {"aten::alias_copy", same, .linear = FIRST},
    {"aten::as_strided_copy", as_strided, .linear = FIRST},
    {"aten::clone", same, .linear = FIRST},
    {"aten::copy", overwrite, .linear = BOTH},
    {"aten::copy_", overwrite, .mutates = FIRST, .linear = BOTH},
    {"aten::detach_copy", same, .linear = FIRST},
    {"aten::diagonal_copy", diagonal, .linear = FIRST},
    {"aten::expand_copy", expand, .linear = FIRST},
    {"aten::fill", overwrite, .linear = BOTH},
    {"aten::flip", flip, .linear = FIRST},
    {"aten::lift_fresh_copy", same, .linear = FIRST},
    {"aten::narrow_copy", narrow, .linear = FIRST},
    {"aten::permute_copy", permute, .linear = FIRST},
    {"aten::pixel_shuffle", shuffle_pixels, true, .linear = FIRST},
    {"aten::pixel_unshuffle", shuffle_pixels, false, .linear = FIRST},
    {"aten::resize", resize, .linear = FIRST},
    {"aten::select_copy", select_one, .linear = FIRST},
    {"aten::select_scatter", select_scatter, .linear = BOTH},
    {"aten::slice_copy", slice, .linear = FIRST},
    {"aten::slice_scatter", slice_scatter, .linear = BOTH},
    {"aten::squeeze_copy", squeeze, .linear = FIRST},
    {"aten::t_copy", transpose, .linear = FIRST},
    {"aten::transpose_copy", transpose, .linear = FIRST},
    {"aten::unfold_copy", unfold, .linear = FIRST},
    {"aten::unsqueeze_copy", unsqueeze, .linear = FIRST},
    {"aten::view_copy", view, .linear = FIRST},
    {"dim_order_ops::_clone_dim_order", same, .linear = FIRST},
    {"dim_order_ops::_to_dim_order_copy", convert, .linear = FIRST},
    {"et_copy::_d2h_copy", same, .linear = FIRST},
    {"et_copy::_h2d_copy", same, .linear = FIRST},
    {"llama::fallback", same},
    {NULL},
};
