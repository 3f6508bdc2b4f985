/* Branches, loops, lists, state, and the operation that ends a classifier. */
#include "format/coreml/call.h"

/* ---- Branches and loops ---- */

/* The values that leave a block, beside their tensors. */
typedef struct bundle {
    size_t count;
    pt_mil_value *values;
    pt_value **tensors; /* Has a place before its first, for a loop's condition. */
} bundle;

static bool make_bundle(pt_graph *g, size_t count, bundle *out)
{
    pt_value **tensors = PT_SCRATCH(g, pt_value *, count + 1);
    *out = (bundle){count, PT_SCRATCH(g, pt_mil_value, count), tensors ? tensors + 1 : NULL};
    return out->values && out->tensors;
}

static void take_tensors(pt_graph *g, bundle *b)
{
    for (size_t i = 0; i < b->count; i++)
        b->tensors[i] = pt_mil_widen(g, &b->values[i]);
}

static void yield_bundle(pt_mil_call *c, const bundle *b)
{
    for (size_t i = 0; i < b->count; i++)
        c->results[i] = (pt_mil_value){b->tensors[i], .grows = b->values[i].grows};
}

static pt_block *lower_branch(const pt_mil_call *c, size_t index, bundle *results)
{
    pt_block_begin(c->g);
    pt_mil_lower_block(c, index, NULL, 0, results->values, results->count);
    take_tensors(c->g, results);
    return pt_block_end(c->g, results->tensors, results->count);
}

static pt_value *cond(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_int truth = pt_mil_read_exactly(c, "pred", 1).at[0];
    bundle results;
    if (pt_is_static(truth)) {
        pt_mil_lower_block(c, pt_int_is(truth, 0), NULL, 0, c->results,
                           c->operation->results.count);
    } else if (make_bundle(g, c->operation->results.count, &results)) {
        pt_block *yes = lower_branch(c, 0, &results), *no = lower_branch(c, 1, &results);
        pt_if(g, truth, yes, no, results.tensors, results.count);
        yield_bundle(c, &results);
    }
    return NULL;
}

/* Those that the file leaves open, and the length of a list if it can grow. */
static uint32_t varying_axes(const pt_mil_type *type, bool grows)
{
    uint32_t axes = grows;
    for (int axis = type->kind == PT_MIL_LIST; axis < type->rank; axis++)
        axes |= (uint32_t)(type->shape[axis] == PT_MIL_UNKNOWN) << axis;
    return axes;
}

static pt_value *lower_condition(const pt_mil_call *c, const bundle *carried)
{
    pt_mil_value go = {0};
    pt_mil_lower_block(c, 0, carried->values, carried->count, &go, 1);
    return pt_mil_widen(c->g, &go);
}

static pt_value *while_loop(pt_mil_call *c)
{
    pt_graph *g = c->g;
    size_t count;
    const pt_mil_value *initial = pt_mil_operands(c, "loop_vars", &count);
    bundle carried, next;
    if (count != c->operation->results.count)
        return pt_invalid(g, "it carries %zu values, and declares %zu results", count,
                          c->operation->results.count);
    if (!initial || !make_bundle(g, count, &carried) || !make_bundle(g, count, &next))
        return NULL;
    memcpy(carried.values, initial, count * sizeof *initial);
    take_tensors(g, &carried);
    pt_value *go = lower_condition(c, &carried);

    pt_block_begin(g);
    for (size_t i = 0; i < count; i++) {
        uint32_t varying = varying_axes(&c->operation->results.at[i]->type, initial[i].grows);
        carried.values[i] = (pt_mil_value){pt_block_parameter(g, carried.tensors[i], varying),
                                           .grows = initial[i].grows};
    }
    pt_mil_lower_block(c, 1, carried.values, count, next.values, count);
    take_tensors(g, &next);
    next.tensors[-1] = lower_condition(c, &next);
    pt_while(g, go, pt_block_end(g, next.tensors - 1, count + 1), carried.tensors, count);
    yield_bundle(c, &carried);
    return NULL;
}

/* ---- Lists. An extent of the items that is not known yet is 0 until one is written. ---- */

static pt_value *yield_list(pt_mil_call *c, pt_value *stacked, bool grows)
{
    if (c->operation->results.count)
        c->results[0].grows = grows;
    return stacked;
}

static pt_value *make_list(pt_mil_call *c)
{
    pt_graph *g = c->g;
    const pt_mil_type *type = pt_mil_declared(c);
    if (type->kind != PT_MIL_LIST || !type->element || !type->element->dtype || type->rank < 1)
        return pt_unsupported(g, "the items of a list must be tensors of a known type and rank");
    pt_shape shape = pt_shape_of(g, 0, NULL);
    pt_shape_push(g, &shape,
                  pt_mil_has(c, "init_length") ? pt_mil_read_exactly(c, "init_length", 1).at[0]
                                               : pt_int_of(g, 1));
    for (int axis = 1; axis < type->rank; axis++) {
        pt_int extent = pt_mil_declared_extent(c, axis);
        pt_shape_push(g, &shape, extent ? extent : pt_int_of(g, 0));
    }
    pt_value *zero = pt_integer(g, pt_compute_dtype(type->element->dtype), 0);
    return yield_list(c, pt_broadcast(g, zero, &shape), pt_mil_int(c, "dynamic_length", true));
}

static pt_value *list_length(pt_mil_call *c)
{
    return pt_int_tensor(c->g, pt_dim(c->g, pt_mil_tensor(c, "ls"), 0));
}

enum { ONE_ITEM, MANY_ITEMS };

static pt_value *list_index(const pt_mil_call *c)
{
    pt_value *index = pt_mil_tensor(c, c->variant == ONE_ITEM ? "index" : "indices");
    return pt_to_rank(c->g, index, c->variant == ONE_ITEM ? 0 : 1);
}

static pt_value *list_read(pt_mil_call *c)
{
    pt_value *index = list_index(c);
    return pt_gather(c->g, pt_mil_tensor(c, "ls"), 0, &index, 1, false);
}

static pt_value *list_write(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *list = pt_mil_ranked(c, "ls", 1, PT_MAX_RANK), *index = list_index(c);
    pt_value *items = pt_to_rank(g, pt_mil_tensor(c, "value"), list->shape.rank);
    bool grows = pt_mil_operand(c, "ls").grows;

    pt_int zero = pt_int_of(g, 0), before[PT_MAX_RANK], after[PT_MAX_RANK];
    pt_shape needed = items->shape;
    index = pt_to_rank(g, index, 1);
    needed.dim[0] = zero;
    if (grows) {
        pt_value *last =
            c->variant == ONE_ITEM ? index : pt_reduce(g, index, PT_COMBINE_MAX, 1, true);
        needed.dim[0] = pt_int_affine(g, pt_item(g, last, 0), 1, 1);
    }
    for (int axis = 0; axis < PT_MAX_RANK; axis++) {
        pt_int lacking = pt_int_sub(g, needed.dim[axis], list->shape.dim[axis]);
        before[axis] = zero;
        after[axis] = axis ? lacking : pt_int_max(g, lacking, zero);
    }
    list = pt_pad(g, list, before, after, PT_PAD_CONSTANT, NULL);
    return yield_list(c, pt_scatter(g, list, 0, &index, 1, false, items, PT_COMBINE_SET), grows);
}

/* ---- State ---- */

static const pt_state *state_of(const pt_mil_call *c)
{
    const pt_state *state = pt_mil_operand(c, "input").state;
    if (!state)
        pt_invalid(c->g, "the argument 'input' is not state");
    return state;
}

static pt_value *read_state(pt_mil_call *c)
{
    return pt_state_read(c->g, state_of(c));
}

static pt_value *write_state(pt_mil_call *c)
{
    pt_state_write(c->g, state_of(c), pt_mil_tensor(c, "data"));
    return NULL;
}

/* ---- Classifiers ---- */

/* The bytes of one of several strings. */
static pt_value *pick_string(pt_graph *g, const pt_mil_literal *strings, pt_value *index)
{
    int64_t count = (int64_t)strings->count, size = 0;
    int64_t *bounds = PT_KEEP(g, int64_t, 2 * strings->count);
    for (int64_t i = 0; bounds && i < count; i++) {
        bounds[2 * i] = size;
        bounds[2 * i + 1] = (int64_t)strings->strings[i].size;
        size += bounds[2 * i + 1];
    }
    uint8_t *text = PT_KEEP(g, uint8_t, (size_t)size);
    if (!bounds || !text)
        return index;
    for (int64_t i = 0; i < count; i++)
        if (strings->strings[i].size)
            memcpy(text + bounds[2 * i], strings->strings[i].data, strings->strings[i].size);

    pt_shape pairs = pt_shape_of(g, 2, (int64_t[]){count, 2}), flat = pt_shape_of(g, 1, &size);
    pt_value *table =
        pt_constant_kept(g, PTERON_INT64, &pairs,
                         (pt_bytes){(uint8_t *)bounds, 2 * strings->count * sizeof *bounds});
    pt_value *picked = pt_gather(g, table, 0, &index, 1, false);
    return pt_slice(g, pt_constant_kept(g, PTERON_UINT8, &flat, (pt_bytes){text, (size_t)size}), 0,
                    pt_item(g, picked, 0), pt_item(g, picked, 1), 1);
}

/* The likeliest class, and in place of a dictionary, the probabilities in the classes' order. */
static pt_value *classify(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_mil_value classes = pt_mil_operand(c, "classes");
    if (!classes.literal || (!classes.tensor && !classes.literal->strings))
        return pt_invalid(g, "the classes are not a constant list");
    pt_shape shape = pt_shape_of(g, 1, &(int64_t){(int64_t)classes.literal->count});
    pt_value *probabilities = pt_reshape(g, pt_mil_tensor(c, "probabilities"), &shape);
    pt_value *best = pt_arg_reduce(g, probabilities, PT_COMBINE_MAX, 0, false);
    pt_mil_yield(c, 1, probabilities);
    return classes.tensor ? pt_gather(g, classes.tensor, 0, &best, 1, false)
                          : pick_string(g, classes.literal, best);
}

const pt_mil_op pt_mil_control_ops[] = {
    {"cond", cond},
    {"while_loop", while_loop},
    {"make_list", make_list},
    {"list_length", list_length},
    {"list_read", list_read, ONE_ITEM},
    {"list_gather", list_read, MANY_ITEMS},
    {"list_write", list_write, ONE_ITEM},
    {"list_scatter", list_write, MANY_ITEMS},
    {"read_state", read_state},
    {"write_state", write_state},
    {"classify", classify},
    {0},
};
