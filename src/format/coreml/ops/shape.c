/* Operations that make tensors from shapes, and that rearrange, repeat and join them. */
#include "format/coreml/call.h"

#include "base/checked.h"
#include "format/operators.h"

/* ---- Making ---- */

static pt_value *shape_of(pt_mil_call *c)
{
    return pt_extents_tensor(c->g, &pt_mil_stored(c, "x")->shape);
}

static pt_value *fill(pt_mil_call *c)
{
    pt_shape shape = pt_mil_has(c, "ref_tensor") ? pt_mil_stored(c, "ref_tensor")->shape
                                                 : pt_mil_read_shape(c, "shape");
    pt_value *value = pt_mil_optional(c, "value");
    return pt_broadcast(c->g, value ? pt_to_rank(c->g, value, 0) : pt_real(c->g, PTERON_FLOAT32, 0),
                        &shape);
}

static pt_value *range(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *start = pt_mil_tensor(c, "start"), *step = pt_mil_tensor(c, "step");
    pt_int length = pt_mil_declared_extent(c, 0);
    if (!length)
        length =
            pt_int_max(g, pt_range_count(g, start, pt_mil_tensor(c, "end"), step), pt_int_of(g, 0));
    return pt_add(g, pt_mul(g, pt_cast(g, pt_iota(g, length), start->dtype), step), start);
}

/* ---- Reshaping ---- */

/* For a shape that is data, where only a run can tell which entries are 0 and -1. */
static void resolve_at_run_time(pt_graph *g, pt_shape *shape, const pt_int *inherited, pt_int count)
{
    pt_int zero = pt_int_of(g, 0), known = g->one;
    for (int i = 0; i < shape->rank; i++) {
        pt_int is_zero = pt_int_equal(g, shape->dim[i], zero);
        shape->dim[i] = pt_int_add(g, shape->dim[i], pt_int_mul(g, is_zero, inherited[i]));
        known = pt_int_mul(g, known, pt_int_max(g, shape->dim[i], g->one));
    }

    /* A maximum stays one term in the products that follow, where a selection would expand. */
    pt_int rest = pt_int_floor_div(g, count, known);
    for (int i = 0; i < shape->rank; i++)
        shape->dim[i] =
            pt_int_max(g, shape->dim[i], pt_int_mul(g, pt_int_less(g, shape->dim[i], zero), rest));
}

/* A 0 stands for x's extent at the same place from the end. */
static pt_value *reshape(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_stored(c, "x");
    pt_shape shape = pt_mil_read_shape(c, "shape");
    pt_int inherited[PT_MAX_RANK];
    bool is_data = false;
    for (int i = 0; i < shape.rank; i++) {
        int axis = i + x->shape.rank - shape.rank;
        pt_int declared = pt_mil_declared_extent(c, i);
        inherited[i] = axis < 0 ? pt_int_of(g, 1) : x->shape.dim[axis];
        if (declared || pt_int_is(shape.dim[i], 0))
            shape.dim[i] = declared ? declared : inherited[i];
        is_data |= shape.dim[i]->from_data && shape.dim[i]->low < 0;
    }
    if (is_data)
        resolve_at_run_time(g, &shape, inherited, pt_count(g, x));
    for (int i = 0; i < shape.rank; i++)
        if (pt_int_is(shape.dim[i], -1))
            shape.dim[i] = NULL;
    return pt_reshape(g, x, &shape);
}

/* As Python bounds a slice. */
static int bound_axis(int64_t axis, int rank)
{
    return (int)pt_min(pt_max(axis < 0 ? axis + rank : axis, 0), rank);
}

static int64_t static_item(pt_graph *g, const pt_mil_value *value)
{
    return pt_require_static(g, pt_item(g, pt_mil_widen(g, value), 0), "a bound of reshape_like");
}

static pt_value *reshape_like(pt_mil_call *c)
{
    pt_graph *g = c->g;
    size_t count, begin_count, end_count, mask_count;
    const pt_mil_value *references = pt_mil_operands(c, "ref_tensors", &count);
    const pt_mil_value *begins = pt_mil_operands(c, "begins", &begin_count);
    const pt_mil_value *ends = pt_mil_operands(c, "ends", &end_count);
    const pt_mil_value *masks = pt_mil_operands(c, "end_masks", &mask_count);
    if (begin_count != count || end_count != count || mask_count != count)
        return pt_invalid(g, "each of the %zu tensors needs a begin, an end and a mask", count);
    pt_shape shape = pt_shape_of(g, 0, NULL);
    for (size_t i = 0; i < count; i++) {
        const pt_shape *from = &pt_mil_widen(g, &references[i])->shape;
        int64_t end = static_item(g, &masks[i]) ? from->rank : static_item(g, &ends[i]);
        for (int axis = bound_axis(static_item(g, &begins[i]), from->rank);
             axis < bound_axis(end, from->rank); axis++)
            pt_shape_push(g, &shape, from->dim[axis]);
    }
    return pt_reshape(g, pt_mil_stored(c, "x"), &shape);
}

static pt_value *flatten2d(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_stored(c, "x");
    int axis = bound_axis(pt_mil_int(c, "axis", 1), x->shape.rank);
    pt_shape shape = pt_shape_of(g, 0, NULL);
    pt_shape_push(g, &shape, pt_shape_product(g, &x->shape, 0, axis));
    pt_shape_push(g, &shape, pt_shape_product(g, &x->shape, axis, x->shape.rank));
    return pt_reshape(g, x, &shape);
}

static pt_value *expand_dims(pt_mil_call *c)
{
    pt_value *x = pt_mil_stored(c, "x");
    int rank = x->shape.rank + pt_mil_read_items(c, "axes").count;
    uint32_t axes = pt_mil_axes(c, rank);
    for (int axis = 0; axis < rank; axis++)
        if (axes >> axis & 1)
            x = pt_unsqueeze(c->g, x, axis);
    return x;
}

/* Axes of other extents than 1 stay, even if they are named. */
static pt_value *squeeze(pt_mil_call *c)
{
    pt_value *x = pt_mil_stored(c, "x");
    uint32_t axes = pt_mil_axes(c, x->shape.rank);
    pt_shape shape = pt_shape_of(c->g, 0, NULL);
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!(axes >> axis & 1) || !pt_int_is(x->shape.dim[axis], 1))
            pt_shape_push(c->g, &shape, x->shape.dim[axis]);
    return pt_reshape(c->g, x, &shape);
}

/* ---- Rearranging ---- */

static pt_value *transpose(pt_mil_call *c)
{
    pt_value *x = pt_mil_stored(c, "x");
    int32_t order[PT_MAX_RANK] = {0};
    pt_mil_read_ints(c, "perm", x->shape.rank, 0, order);
    for (int i = 0; i < x->shape.rank; i++)
        order[i] = pt_axis(c->g, order[i], x->shape.rank);
    return pt_transpose(c->g, x, order);
}

static pt_value *reverse(pt_mil_call *c)
{
    pt_value *x = pt_mil_stored(c, "x");
    uint32_t axes = pt_mil_axes(c, x->shape.rank);
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1)
            x = pt_flip(c->g, x, axis);
    return x;
}

static pt_value *tile(pt_mil_call *c)
{
    pt_value *x = pt_mil_tensor(c, "x");
    pt_mil_items repeats = pt_mil_read_items(c, "reps");
    return pt_tile(c->g, pt_to_rank(c->g, x, repeats.count), repeats.at);
}

/* ---- Joining and splitting ---- */

/* With `is_new`, along an axis that each value first gains. */
static pt_value *join(const pt_mil_call *c, int64_t axis, bool is_new)
{
    pt_graph *g = c->g;
    size_t count;
    const pt_mil_value *values = pt_mil_operands(c, "values", &count);
    pt_value **parts = PT_SCRATCH(g, pt_value *, count);
    if (!parts)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        parts[i] = pt_mil_widen(g, &values[i]);
        if (is_new || !parts[i]->shape.rank)
            parts[i] = pt_unsqueeze(g, parts[i], axis);
    }
    return pt_concat(g, parts, count, axis);
}

static pt_value *stack(pt_mil_call *c)
{
    return join(c, pt_mil_int(c, "axis", 0), true);
}

static pt_value *concat(pt_mil_call *c)
{
    int rank = pt_mil_stored(c, "values")->shape.rank;
    int axis = pt_axis(c->g, pt_mil_int(c, "axis", 0), rank);
    if (!rank || !pt_mil_flag(c, "interleave"))
        return join(c, axis, false);
    pt_value *stacked = join(c, axis + 1, true);
    return stacked ? pt_flatten(c->g, stacked, axis, axis + 1) : NULL;
}

static pt_value *split(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_stored(c, "x"), *sizes = pt_mil_optional(c, "split_sizes");
    int64_t axis = pt_mil_int(c, "axis", 0), count = (int64_t)c->operation->results.count;
    pt_int extent = pt_dim(g, x, axis), start = pt_int_of(g, 0);
    for (int64_t i = 0; i < count && pt_graph_ok(g); i++) {
        pt_int size =
            sizes ? pt_item(g, sizes, i) : pt_int_floor_div(g, extent, pt_int_of(g, count));
        pt_mil_yield(c, (size_t)i, pt_slice(g, x, axis, start, size, 1));
        start = pt_int_add(g, start, size);
    }
    pt_require_equal(g, start, extent, "the sum of the parts' extents");
    return NULL;
}

const pt_mil_op pt_mil_shape_ops[] = {
    {"shape", shape_of},      {"fill", fill},
    {"fill_like", fill},      {"range_1d", range},
    {"reshape", reshape},     {"reshape_like", reshape_like},
    {"flatten2d", flatten2d}, {"expand_dims", expand_dims},
    {"squeeze", squeeze},     {"transpose", transpose},
    {"reverse", reverse},     {"tile", tile},
    {"stack", stack},         {"concat", concat},
    {"split", split},         {0},
};
