/* Views: each works out its layout in its root, and a chain that changes nothing collapses. */
#include "graph/ops/rules.h"

/* ---- Layouts ---- */

static void dense_strides(pt_graph *g, const pt_shape *shape, pt_int *strides)
{
    pt_int stride = g->one;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = pt_int_is(shape->dim[axis], 1) ? pt_int_of(g, 0) : stride;
        if (axis)
            stride = pt_int_mul(g, stride, shape->dim[axis]);
    }
}

pt_layout pt_layout_of(pt_graph *g, const pt_value *v)
{
    if (v->layout)
        return *v->layout;
    pt_layout layout = {.root = pt_root(v), .offset = pt_int_of(g, 0)};
    layout.is_dense = layout.is_whole = true;
    dense_strides(g, &v->shape, layout.stride);
    return layout;
}

static void set_result(pt_graph *g, pt_node *node, const pt_shape *shape, const pt_layout *layout)
{
    pt_value *out = node->out;
    out->dtype = node->in[0]->dtype;
    out->shape = *shape;
    pt_layout *kept = layout ? PT_SCRATCH(g, pt_layout, 1) : NULL;
    if (!kept)
        return;
    *kept = *layout;
    pt_int dense[PT_MAX_RANK];
    dense_strides(g, shape, dense);
    kept->is_dense = true;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (pt_int_is(shape->dim[axis], 1))
            kept->stride[axis] = dense[axis];
        kept->is_dense &= kept->stride[axis] == dense[axis];
    }
    bool keeps_all = node->op == PT_OP_RESHAPE && pt_is_whole(node->in[0]);
    kept->is_whole = keeps_all || (kept->is_dense && pt_int_is(kept->offset, 0) &&
                                   pt_count(g, out) == pt_count(g, kept->root));
    out->layout = kept;
}

/* Any view that comes to all of its root, in order, is at most a reshape of it. */
static pt_value *simplify_view(pt_graph *g, const pt_node *node)
{
    const pt_value *out = node->out;
    pt_value *x = node->in[0];
    bool is_reshape = node->op == PT_OP_RESHAPE;
    if (out->layout && out->layout->is_whole && (!is_reshape || x->layout))
        return pt_reshape(g, out->layout->root, &out->shape);
    if ((is_reshape || node->op == PT_OP_BROADCAST) && pt_shape_same(&x->shape, &out->shape))
        return x;
    return is_reshape && x->node->op == PT_OP_RESHAPE ? pt_reshape(g, x->node->in[0], &out->shape)
                                                      : NULL;
}

static pt_value *present(pt_graph *g, pt_value *x)
{
    return pt_check_given(g, x, "the operand of a view") ? x : g->stand_in;
}

/* ---- Reshape ---- */

/* Each run of x's axes that is contiguous must be cut into whole axes of `shape`. */
static bool restride(pt_graph *g, const pt_value *x, const pt_shape *shape, pt_layout *layout)
{
    const pt_layout old = *layout;
    int to = shape->rank - 1;
    for (int from = x->shape.rank - 1; from >= 0;) {
        pt_int run = x->shape.dim[from], base = old.stride[from];
        for (from--; from >= 0 && !pt_int_is(run, 1); from--) {
            pt_int extent = x->shape.dim[from];
            if (!pt_int_is(extent, 1) && old.stride[from] != pt_int_mul(g, base, run))
                break;
            run = pt_int_mul(g, run, extent);
        }
        for (pt_int taken = g->one; taken != run; to--) {
            if (to < 0)
                return false;
            layout->stride[to] = pt_int_mul(g, base, taken);
            taken = pt_int_mul(g, taken, shape->dim[to]);
        }
    }
    for (; to >= 0; to--)
        if (!pt_int_is(shape->dim[to], 1))
            return false;
    return true;
}

static void infer_reshape(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    pt_int have = pt_count(g, x), want = pt_shape_product(g, &node->shape, 0, node->shape.rank);
    if (pt_is_static(have) && pt_is_static(want) && have != want)
        pt_invalid(g, "%s cannot be reshaped to %s", pt_value_text(x).text,
                   pt_value_text(&(pt_value){.dtype = x->dtype, .shape = node->shape}).text);
    pt_require_equal(g, have, want, "the element count of a reshaped tensor");

    pt_layout layout = pt_layout_of(g, x);
    bool is_view = layout.is_dense || pt_int_is(want, 0);
    if (is_view)
        dense_strides(g, &node->shape, layout.stride);
    else
        is_view = restride(g, x, &node->shape, &layout);
    set_result(g, node, &node->shape, is_view ? &layout : NULL);
}

const pt_op_info pt_op_reshape = {
    .name = "reshape",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_VIEW,
    .infer = infer_reshape,
    .simplify = simplify_view,
};

pt_value *pt_reshape(pt_graph *g, pt_value *x, const pt_shape *shape)
{
    x = present(g, x);
    if (!x->layout && pt_shape_same(&x->shape, shape))
        return x;
    pt_shape full = *shape;
    pt_int known = g->one, *rest = NULL;
    for (int axis = 0; axis < full.rank; axis++) {
        if (full.dim[axis])
            known = pt_int_mul(g, known, full.dim[axis]);
        else if (rest)
            return pt_invalid(g, "a reshape leaves more than one extent to be inferred");
        else
            rest = &full.dim[axis];
    }
    if (rest && pt_int_is(known, 0))
        return pt_invalid(g, "a reshape cannot infer an extent beside one of 0");
    if (rest)
        *rest = pt_int_floor_div(g, pt_count(g, x), known);
    return pt_emit_on(g, (pt_node){.op = PT_OP_RESHAPE, .shape = full}, x);
}

/* Puts `count` copies of `extent` in place of the axes first .. end - 1. */
static pt_value *replace_axes(pt_graph *g, pt_value *x, int first, int end, pt_int extent,
                              int count)
{
    pt_shape shape = {0};
    for (int axis = 0; axis < first; axis++)
        pt_shape_push(g, &shape, x->shape.dim[axis]);
    for (int i = 0; i < count && pt_graph_ok(g); i++)
        pt_shape_push(g, &shape, extent);
    for (int axis = end; axis < x->shape.rank; axis++)
        pt_shape_push(g, &shape, x->shape.dim[axis]);
    return pt_reshape(g, x, &shape);
}

pt_value *pt_flatten(pt_graph *g, pt_value *x, int64_t first, int64_t last)
{
    x = present(g, x);
    int from = pt_axis(g, first, x->shape.rank), end = pt_axis(g, last, x->shape.rank) + 1;
    if (from >= end)
        return pt_invalid(g, "the first axis to flatten is %d, after the last, %d", from, end - 1);
    return replace_axes(g, x, from, end, pt_shape_product(g, &x->shape, from, end), 1);
}

pt_value *pt_unsqueeze(pt_graph *g, pt_value *x, int64_t axis)
{
    x = present(g, x);
    int at = pt_axis(g, axis, x->shape.rank + 1);
    return replace_axes(g, x, at, at, g->one, 1);
}

static pt_value *drop_axes(pt_graph *g, pt_value *x, int first, int end)
{
    for (int axis = first; axis < end; axis++)
        pt_require_equal(g, x->shape.dim[axis], g->one, "the extent of a dropped axis");
    return replace_axes(g, x, first, end, NULL, 0);
}

pt_value *pt_squeeze(pt_graph *g, pt_value *x, int64_t axis)
{
    x = present(g, x);
    int at = pt_axis(g, axis, x->shape.rank);
    return drop_axes(g, x, at, at + 1);
}

pt_value *pt_to_rank(pt_graph *g, pt_value *x, int rank)
{
    x = present(g, x);
    if (rank < 0)
        return pt_invalid(g, "the rank is %d, wanted 0 or more", rank);
    if (rank < x->shape.rank)
        return drop_axes(g, x, 0, x->shape.rank - rank);
    return rank == x->shape.rank ? x : replace_axes(g, x, 0, 0, g->one, rank - x->shape.rank);
}

/* ---- Transpose ---- */

static void infer_transpose(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    pt_layout old = pt_layout_of(g, x), layout = old;
    pt_shape shape = x->shape;
    uint32_t seen = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        int32_t from = node->attrs.order[axis];
        if (seen >> from & 1) {
            pt_invalid(g, "a transpose names axis %d twice, wanted each once", from);
            return;
        }
        seen |= 1U << from;
        shape.dim[axis] = x->shape.dim[from];
        layout.stride[axis] = old.stride[from];
    }
    set_result(g, node, &shape, &layout);
}

static pt_value *simplify_transpose(pt_graph *g, const pt_node *node)
{
    pt_value *x = node->in[0];
    int32_t both[PT_MAX_RANK] = {0}, last = -1;
    bool keeps_order = true;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int32_t from = node->attrs.order[axis];
        both[axis] = x->node->attrs.order[from];
        if (!pt_int_is(x->shape.dim[from], 1)) {
            keeps_order &= from > last;
            last = from;
        }
    }
    if (x->node->op == PT_OP_TRANSPOSE)
        return pt_transpose(g, x->node->in[0], both);
    return keeps_order ? pt_reshape(g, x, &node->out->shape) : simplify_view(g, node);
}

const pt_op_info pt_op_transpose = {
    .name = "transpose",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_VIEW,
    .attrs_size = sizeof(int32_t[PT_MAX_RANK]),
    .infer = infer_transpose,
    .simplify = simplify_transpose,
};

pt_value *pt_transpose(pt_graph *g, pt_value *x, const int32_t *order)
{
    x = present(g, x);
    pt_node spec = {.op = PT_OP_TRANSPOSE};
    for (int axis = 0; axis < x->shape.rank; axis++)
        spec.attrs.order[axis] = pt_axis(g, order[axis], x->shape.rank);
    return pt_emit_on(g, spec, x);
}

pt_value *pt_swap_axes(pt_graph *g, pt_value *x, int64_t a, int64_t b)
{
    x = present(g, x);
    int32_t order[PT_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    int first = pt_axis(g, a, x->shape.rank), second = pt_axis(g, b, x->shape.rank);
    order[first] = second;
    order[second] = first;
    return pt_transpose(g, x, order);
}

pt_value *pt_move_axis(pt_graph *g, pt_value *x, int64_t from, int64_t to)
{
    x = present(g, x);
    int32_t order[PT_MAX_RANK] = {0}, next = 0;
    int source = pt_axis(g, from, x->shape.rank), target = pt_axis(g, to, x->shape.rank);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        next += axis != target && next == source;
        order[axis] = axis == target ? source : next++;
    }
    return pt_transpose(g, x, order);
}

/* ---- Slice ---- */

static void require_inside(pt_graph *g, pt_int extent, pt_int start, pt_int count, int64_t step)
{
    pt_require_at_least(g, count, 0, "a slice's length");
    if (pt_int_is(count, 0))
        return;
    /* Written so that a count that turns out to be 0 may start just outside. */
    pt_int zero = pt_int_of(g, 0), last = pt_int_affine(g, extent, 1, -1);
    pt_int span = pt_int_affine(g, pt_int_affine(g, count, 1, -1), step, 0);
    if (step > 0)
        pt_require_range(g, start, zero, pt_int_sub(g, last, span), "a slice's start");
    else
        pt_require_range(g, start, pt_int_sub(g, zero, span), last, "a slice's start");
}

static void infer_slice(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    int axis = (int)node->attrs.slice.axis;
    pt_shape shape = x->shape;
    shape.dim[axis] = node->shape.dim[axis];
    require_inside(g, x->shape.dim[axis], node->scalars[0], shape.dim[axis],
                   node->attrs.slice.step);

    pt_layout layout = pt_layout_of(g, x);
    pt_int skipped = pt_int_mul(g, node->scalars[0], layout.stride[axis]);
    layout.offset = pt_int_add(g, layout.offset, skipped);
    layout.stride[axis] = pt_int_affine(g, layout.stride[axis], node->attrs.slice.step, 0);
    set_result(g, node, &shape, &layout);
}

static pt_value *simplify_slice(pt_graph *g, const pt_node *node)
{
    bool takes_all = node->attrs.slice.step == 1 && pt_int_is(node->scalars[0], 0) &&
                     pt_shape_same(&node->in[0]->shape, &node->out->shape);
    return takes_all ? node->in[0] : simplify_view(g, node);
}

const pt_op_info pt_op_slice = {
    .name = "slice",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_VIEW,
    .attrs_size = sizeof(pt_slice_attrs),
    .infer = infer_slice,
    .simplify = simplify_slice,
};

pt_value *pt_slice(pt_graph *g, pt_value *x, int64_t axis, pt_int start, pt_int count, int64_t step)
{
    x = present(g, x);
    int at = pt_axis(g, axis, x->shape.rank);
    if (x->shape.rank == 0 || step == 0)
        return pt_invalid(g, "%s cannot be sliced with step %" PRId64, pt_value_text(x).text, step);
    if (pt_int_is(count, 0) || pt_int_is(count, 1))
        step = 1;
    if (pt_int_is(count, 0))
        start = count;

    /* A view's offset is part of a plan. One that changes with every run is an index instead. */
    if (start->from_data && !pt_is_packed(x->dtype)) {
        require_inside(g, x->shape.dim[at], start, count, step);
        pt_value *index = pt_slice_indices(g, start, count, step);
        return pt_gather(g, x, at, &index, 1, false);
    }
    pt_node spec = {.op = PT_OP_SLICE, .scalar_count = 1, .scalars = &start, .shape = x->shape};
    spec.shape.dim[at] = count;
    spec.attrs.slice = (pt_slice_attrs){at, step};
    return pt_emit_on(g, spec, x);
}

pt_value *pt_select(pt_graph *g, pt_value *x, int64_t axis, pt_int index)
{
    pt_int last = pt_int_affine(g, pt_dim(g, x, axis), 1, -1);
    pt_require_range(g, index, pt_int_of(g, 0), last, "the index");
    return pt_squeeze(g, pt_slice(g, x, axis, index, g->one, 1), axis);
}

pt_value *pt_flip(pt_graph *g, pt_value *x, int64_t axis)
{
    x = present(g, x);
    pt_int extent = pt_dim(g, x, axis);
    return x->shape.rank ? pt_slice(g, x, axis, pt_int_affine(g, extent, 1, -1), extent, -1) : x;
}

/* ---- Broadcast ---- */

static void infer_broadcast(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    pt_shape shape = node->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (!pt_int_is(x->shape.dim[axis], 1))
            shape.dim[axis] = pt_require_equal(g, x->shape.dim[axis], shape.dim[axis],
                                               "the extent of an axis that does not broadcast");
    pt_layout layout = pt_layout_of(g, x);
    set_result(g, node, &shape, &layout);
}

static pt_value *simplify_broadcast(pt_graph *g, const pt_node *node)
{
    const pt_node *inner = node->in[0]->node;
    if (inner->op == PT_OP_BROADCAST)
        return pt_broadcast(g, inner->in[0], &node->out->shape);
    return simplify_view(g, node);
}

const pt_op_info pt_op_broadcast = {
    .name = "broadcast",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_VIEW,
    .infer = infer_broadcast,
    .simplify = simplify_broadcast,
};

pt_value *pt_broadcast(pt_graph *g, pt_value *x, const pt_shape *shape)
{
    pt_node spec = {.op = PT_OP_BROADCAST, .shape = *shape};
    return pt_emit_on(g, spec, pt_to_rank(g, x, shape->rank));
}

/* ---- Strided ---- */

static void infer_strided(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    int rank = node->shape.rank;
    pt_layout layout = pt_layout_of(g, x);
    pt_int zero = pt_int_of(g, 0), lowest = node->scalars[rank], highest = lowest;
    for (int axis = 0; axis < rank; axis++) {
        layout.stride[axis] = node->scalars[axis];
        pt_int steps = pt_int_affine(g, node->shape.dim[axis], 1, -1);
        pt_int span = pt_int_mul(g, steps, node->scalars[axis]);
        lowest = pt_int_add(g, lowest, pt_int_min(g, span, zero));
        highest = pt_int_add(g, highest, pt_int_max(g, span, zero));
    }
    pt_int has_any = pt_int_less(g, zero, pt_shape_product(g, &node->shape, 0, rank));
    pt_int end = pt_int_select(g, has_any, pt_int_affine(g, highest, 1, 1), zero);
    pt_require_at_least(g, pt_int_mul(g, has_any, lowest), 0, "a strided view's first element");
    pt_require_range(g, end, zero, pt_count(g, x), "the end of a strided view");
    layout.offset = pt_int_add(g, layout.offset, node->scalars[rank]);
    set_result(g, node, &node->shape, &layout);
}

static pt_value *simplify_strided(pt_graph *g, const pt_node *node)
{
    if (pt_is_dense(node->in[0]))
        return simplify_view(g, node);
    pt_value *dense = pt_emit_on(g, (pt_node){.op = PT_OP_COPY}, node->in[0]);
    return pt_strided(g, dense, &node->shape, node->scalars, node->scalars[node->shape.rank]);
}

const pt_op_info pt_op_strided = {
    .name = "strided",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_VIEW,
    .infer = infer_strided,
    .simplify = simplify_strided,
};

pt_value *pt_strided(pt_graph *g, pt_value *x, const pt_shape *shape, const pt_int *strides,
                     pt_int offset)
{
    pt_int scalars[PT_MAX_RANK + 1];
    for (int axis = 0; axis < shape->rank; axis++)
        scalars[axis] = strides[axis];
    scalars[shape->rank] = offset;
    pt_node spec = {.op = PT_OP_STRIDED, .scalars = scalars, .shape = *shape};
    spec.scalar_count = (uint32_t)shape->rank + 1;
    return pt_emit_on(g, spec, present(g, x));
}
