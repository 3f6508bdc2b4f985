/* Doing each map, concat, pad, gather and reduction in the order that its operands already have in
 * memory.
 *
 * The transposes that importers put around channels-last operators then sink until they meet their
 * inverse, and the builder cancels the two. */
#include "base/checked.h"
#include "passes/match.h"

typedef struct order {
    int32_t axes[PT_MAX_RANK];
} order;

static const order identity = {{0, 1, 2, 3, 4, 5, 6, 7}};

static bool same_order(const order *a, const order *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static int64_t magnitude(pt_int stride)
{
    return pt_max(stride->high, -pt_max(stride->low, -INT64_MAX));
}

/* The axes from the outermost in memory to the innermost. Those that the result has only one
 * position on stay where they are. False for an operand that does not span the result. */
static bool memory_order(const pt_value *v, const pt_shape *result, order *o)
{
    *o = identity;
    int places[PT_MAX_RANK], count = 0;
    for (int axis = 0; axis < result->rank; axis++) {
        if (pt_int_is(result->dim[axis], 1))
            continue;
        if (pt_int_is(v->shape.dim[axis], 1) ||
            (v->layout && pt_int_is(v->layout->stride[axis], 0)))
            return false;
        int at = count;
        places[count++] = axis;
        for (; v->layout && at > 0; at--) {
            int32_t before = o->axes[places[at - 1]];
            if (magnitude(v->layout->stride[before]) >= magnitude(v->layout->stride[axis]))
                break;
            o->axes[places[at]] = before;
        }
        o->axes[places[at]] = axis;
    }
    return !v->is_fixed;
}

/* The first transposed operand's order, unless more of the operands are in plain order. */
static bool choose_order(const pt_node *node, uint32_t count, const pt_shape *shape, order *chosen)
{
    int64_t votes = 0;
    *chosen = identity;
    for (uint32_t i = 0; i < count; i++) {
        order o;
        if (!memory_order(node->in[i], shape, &o))
            continue;
        if (same_order(chosen, &identity))
            *chosen = o;
        votes += same_order(&o, &identity) ? -1 : same_order(&o, chosen);
    }
    return votes >= 0 && !same_order(chosen, &identity);
}

static order inverse_of(const order *o)
{
    order inverse;
    for (int32_t axis = 0; axis < PT_MAX_RANK; axis++)
        inverse.axes[o->axes[axis]] = axis;
    return inverse;
}

/* False if the reduced axes would no longer be one run. */
static bool permute_reduction(pt_node *node, const order *inverse)
{
    pt_axis_attrs *along = &node->attrs.along;
    int64_t first = PT_MAX_RANK, last = 0;
    for (int axis = along->axis; axis < along->axis + along->count; axis++) {
        first = pt_min(first, inverse->axes[axis]);
        last = pt_max(last, inverse->axes[axis]);
    }
    along->axis = (int32_t)first;
    return last - first + 1 == along->count;
}

static bool permute_attributes(pt_node *node, const order *o, const order *inverse)
{
    const pt_node old = *node;
    if (node->op == PT_OP_CONCAT || node->op == PT_OP_GATHER)
        node->attrs.along.axis = inverse->axes[old.attrs.along.axis];
    for (int axis = 0; node->op == PT_OP_PAD && axis < node->shape.rank; axis++) {
        node->shape.dim[axis] = old.shape.dim[o->axes[axis]];
        node->attrs.pad.before[axis] = old.attrs.pad.before[o->axes[axis]];
    }
    return node->op != PT_OP_REDUCE || permute_reduction(node, inverse);
}

static bool follow_layout(pt_rewriter *r, const pt_node *node, pt_value **results)
{
    pt_graph *g = r->g;
    bool takes_all = node->op == PT_OP_MAP || node->op == PT_OP_CONCAT;
    bool picks_along_axis =
        node->op == PT_OP_GATHER && node->input_count == 2 && node->in[1]->shape.rank == 1;
    if (!takes_all && !picks_along_axis && node->op != PT_OP_PAD && node->op != PT_OP_REDUCE)
        return false;
    uint32_t count = takes_all ? node->input_count : 1;
    order o;
    if (!choose_order(node, count, takes_all ? &node->out->shape : &node->in[0]->shape, &o))
        return false;
    order inverse = inverse_of(&o);
    pt_node permuted = *node;
    permuted.in = PT_SCRATCH(g, pt_value *, node->input_count);
    if (!permuted.in || !permute_attributes(&permuted, &o, &inverse))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        permuted.in[i] = i < count ? pt_transpose(g, node->in[i], o.axes) : node->in[i];
    *results = pt_transpose(g, pt_emit(g, &permuted), inverse.axes);
    return true;
}

void pt_follow_layouts(pt_graph *g)
{
    pt_rewrite(g, follow_layout, NULL);
}
