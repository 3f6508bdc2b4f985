/* Shapes, and requirements on extents. */
#include "base/checked.h"
#include "graph/build.h"

void pt_shape_push(pt_graph *g, pt_shape *shape, pt_int extent)
{
    if (shape->rank < PT_MAX_RANK)
        shape->dim[shape->rank++] = extent;
    else
        pt_unsupported(g, "a tensor has more than the limit of %d axes", PT_MAX_RANK);
}

pt_shape pt_shape_of(pt_graph *g, size_t rank, const int64_t *extents)
{
    pt_shape shape = {0};
    if (rank > PT_MAX_RANK)
        pt_unsupported(g, "a tensor has %zu axes, and the limit is %d", rank, PT_MAX_RANK);
    else
        shape.rank = (int)rank;
    for (int axis = 0; axis < PT_MAX_RANK; axis++)
        shape.dim[axis] = axis < shape.rank ? pt_int_of(g, extents[axis]) : g->one;
    return shape;
}

bool pt_shape_same(const pt_shape *a, const pt_shape *b)
{
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->dim[axis] == b->dim[axis];
    return same;
}

pt_int pt_shape_product(pt_graph *g, const pt_shape *shape, int first, int end)
{
    pt_int product = g->one;
    for (int axis = (int)pt_max(first, 0); axis < end && axis < shape->rank; axis++)
        product = pt_int_mul(g, product, shape->dim[axis]);
    return product;
}

pt_int pt_count(pt_graph *g, const pt_value *x)
{
    return x ? pt_shape_product(g, &x->shape, 0, x->shape.rank) : g->one;
}

pt_shape pt_shape_broadcast(pt_graph *g, const pt_shape *a, const pt_shape *b)
{
    pt_shape result = a->rank >= b->rank ? *a : *b;
    for (int back = 1; back <= a->rank && back <= b->rank; back++) {
        pt_int x = a->dim[a->rank - back], y = b->dim[b->rank - back];
        if (pt_int_is(x, 1) || pt_int_is(y, 1))
            x = pt_int_is(x, 1) ? y : x;
        else
            x = pt_require_equal(g, y, x, "the extent of an operand that does not broadcast");
        result.dim[result.rank - back] = x;
    }
    return result;
}

int pt_axis(pt_graph *g, int64_t axis, int rank)
{
    int count = rank > 0 ? rank : 1;
    if (axis >= -count && axis < count)
        return (int)(axis < 0 ? axis + count : axis);
    pt_invalid(g, "the axis is %" PRId64 ", wanted %d to %d", axis, -count, count - 1);
    return 0;
}

pt_int pt_dim(pt_graph *g, const pt_value *x, int64_t axis)
{
    return x ? x->shape.dim[pt_axis(g, axis, x->shape.rank)] : g->one;
}

/* ---- Requirements ---- */

static void learn(pt_graph *g, pt_input_extent *extent, pt_int value)
{
    if (!extent->learned)
        extent->learned = value;
    g->has_learned = true;
}

/* What a branch requires need not hold of runs that do not take it. */
static void learn_from_equality(pt_graph *g, pt_int a, pt_int b)
{
    if (!g->may_learn || g->block != g->body || a->from_data || b->from_data)
        return;
    pt_solution solution = pt_int_solve(g, a, b);
    pt_int symbol = solution.symbol, value = solution.value;
    if (!symbol || !symbol->input)
        return;
    if (pt_is_static(value) ? value->offset >= symbol->low && value->offset <= symbol->high
                            : value->input && value->id < symbol->id)
        learn(g, symbol->input, value);
}

void pt_require_range(pt_graph *g, pt_int found, pt_int low, pt_int high, const char *subject)
{
    if (pt_int_surely_le(low, found) && pt_int_surely_le(found, high))
        return;
    pt_int scalars[] = {found, low, high};
    pt_emit(g, &(pt_node){
                   .op = PT_OP_GUARD, .scalar_count = 3, .scalars = scalars, .subject = subject});
}

void pt_require_at_least(pt_graph *g, pt_int found, int64_t low, const char *subject)
{
    if (found->low < low)
        pt_require_range(g, found, pt_int_of(g, low), pt_int_of(g, INT64_MAX), subject);
}

pt_int pt_require_equal(pt_graph *g, pt_int found, pt_int wanted, const char *subject)
{
    if (found == wanted)
        return found;
    if (!pt_is_static(found) || !pt_is_static(wanted))
        learn_from_equality(g, found, wanted);
    pt_require_range(g, found, wanted, wanted, subject);
    if (pt_is_static(found) || pt_is_static(wanted))
        return pt_is_static(wanted) ? wanted : found;
    return found->id < wanted->id ? found : wanted;
}

int64_t pt_require_static(pt_graph *g, pt_int a, const char *subject)
{
    if (pt_is_static(a))
        return a->offset;
    if (a->from_data || !g->may_learn) {
        pt_unsupported(g, "%s is known only at run time, wanted a constant", subject);
        return 1;
    }
    pt_env env = {PT_SCRATCH(g, int64_t, g->scalar_count), PT_SCRATCH(g, uint64_t, g->scalar_count),
                  1};
    if (!pt_graph_ok(g))
        return 1;
    for (size_t i = 0; i < g->input_extents.count; i++)
        pt_env_bind(&env, g->input_extents.at[i]->symbol, g->input_extents.at[i]->declared);
    int64_t value = pt_env_value(&env, a);
    for (size_t i = 0; i < g->input_extents.count; i++) {
        pt_input_extent *extent = g->input_extents.at[i];
        if (env.stamps[extent->symbol->id] == env.epoch) /* The evaluation went through it. */
            learn(g, extent, pt_int_of(g, extent->declared));
    }
    return value;
}

/* What the last round of the import learned of an extent, in this round's scalars. */
static pt_int recall(pt_graph *g, size_t index)
{
    if (!g->earlier || index >= g->earlier->input_extents.count)
        return NULL;
    pt_int learned = g->earlier->input_extents.at[index]->learned;
    if (!learned || pt_is_static(learned))
        return learned ? pt_int_of(g, learned->offset) : NULL;
    const pt_input_extent *twin = g->input_extents.at[learned->input->index];
    return twin->learned ? twin->learned : twin->symbol;
}

pt_int pt_open_extent(pt_graph *g, int64_t low, int64_t high, int64_t declared)
{
    if (low < 0 || low > high)
        pt_invalid(g, "an input's extent is bounded by %" PRId64 " and %" PRId64, low, high);
    if (low >= high)
        return pt_int_of(g, high);
    pt_input_extent *extent = PT_KEEP(g, pt_input_extent, 1);
    pt_scalar *symbol = (pt_scalar *)pt_int_symbol(g, low, high, false);
    if (!pt_graph_ok(g))
        return g->one;
    size_t index = g->input_extents.count;
    *extent =
        (pt_input_extent){symbol, pt_min(pt_max(declared, low), high), index, recall(g, index)};
    symbol->input = extent;
    pt_graph_check_memory(g, PT_PUSH(&g->keep, &g->input_extents, extent));
    return extent->learned ? extent->learned : symbol;
}
