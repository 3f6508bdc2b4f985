/* State: tensors that outlive a run. */
#include "base/names.h"
#include "graph/build.h"
#include "graph/constant.h"
#include "graph/op.h"

static void infer_read(pt_graph *g, pt_node *node)
{
    const pt_tensor *initial = &node->state->initial;
    node->out->dtype = node->state->dtype;
    node->out->shape = pt_shape_of(g, (size_t)initial->rank, initial->shape);
}

const pt_op_info pt_op_state_read = {
    .name = "state_read",
    .traits = PT_TRAIT_UNIQUE,
    .infer = infer_read,
};

static void infer_write(pt_graph *g, pt_node *node)
{
    const pt_state *state = node->state;
    const pt_value *x = node->in[0];
    node->output_count = 0;
    if (x->dtype != state->dtype || x->shape.rank != state->initial.rank)
        pt_invalid(g, "the state '%s' is given %s, wanted %s", state->name, pt_value_text(x).text,
                   pt_type_text(state->dtype, state->initial.rank, state->initial.shape).text);
    for (int axis = 0; axis < x->shape.rank; axis++)
        pt_require_equal(g, x->shape.dim[axis], pt_int_of(g, state->initial.shape[axis]),
                         "an extent of a new value for state");
}

const pt_op_info pt_op_state_write = {
    .name = "state_write",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_EFFECT | PT_TRAIT_UNIQUE,
    .infer = infer_write,
};

/* An initial value stays in its own dtype and layout until a session asks for it. */
static void set_initial(pt_graph *g, pt_state *state, pt_value *initial, const pt_shape *shape)
{
    const pt_node *node = initial->node;
    if (node->op == PT_OP_MAP && node->map->steps[0].fn == PT_FN_CAST &&
        initial->dtype == pt_compute_dtype(node->in[0]->dtype))
        initial = node->in[0];
    initial = pt_broadcast(g, initial, shape);
    if (!pt_constant_tensor(initial, &state->initial)) {
        pt_unsupported(g, "the initial value of the state '%s' is not a constant", state->name);
        return;
    }
    const pt_value *root = pt_root(initial);
    if (root->node->blob) { /* No node needs it, so a sweep would free it. */
        state->initial.data = pt_arena_copy(&g->keep, root->node->data, pt_static_bytes(root));
        pt_graph_check_memory(g, state->initial.data != NULL);
    }
}

const pt_state *pt_state_declare(pt_graph *g, const char *name, pteron_dtype dtype,
                                 const pt_shape *shape, pt_value *initial)
{
    int64_t extents[PT_MAX_RANK];
    size_t size;
    for (int axis = 0; axis < shape->rank; axis++)
        extents[axis] = pt_require_static(g, shape->dim[axis], "an extent of state");
    if (!pt_dtype_size(dtype) || !pt_dense_bytes(dtype, shape->rank, extents, &size) ||
        (uint64_t)size > PT_MAX_TENSOR_BYTES)
        pt_invalid(g, "the state '%s' has the impossible type %s", name,
                   pt_type_text(dtype, shape->rank, extents).text);
    if (!pt_graph_ok(g))
        return NULL;

    pt_bytes key = pt_name_of(name);
    pt_tensor zeros = pt_tensor_dense(NULL, dtype, shape->rank, extents);
    pt_state *state = pt_names_get(&g->state_names, key);
    if (state && !pt_state_has_type(state, dtype, shape->rank, extents))
        pt_invalid(g, "the state '%s' is declared with two types, %s and %s", name,
                   pt_type_text(state->dtype, state->initial.rank, state->initial.shape).text,
                   pt_type_text(dtype, shape->rank, extents).text);
    if (state)
        return pt_graph_ok(g) ? state : NULL;

    state = PT_KEEP(g, pt_state, 1);
    const char *kept = pt_arena_string(&g->keep, key);
    key.data = (const uint8_t *)kept;
    if (!state || !pt_graph_check_memory(g, kept != NULL))
        return NULL;
    *state = (pt_state){kept, dtype, zeros, (uint32_t)g->states.count};
    pt_graph_check_memory(g, PT_PUSH(&g->keep, &g->states, state) &&
                                 pt_names_put(&g->state_names, &g->keep, key, state));
    if (initial)
        set_initial(g, state, initial, shape);
    return pt_graph_ok(g) ? state : NULL;
}

bool pt_state_has_type(const pt_state *state, pteron_dtype dtype, int rank, const int64_t *shape)
{
    return state->dtype == dtype && state->initial.rank == rank &&
           memcmp(state->initial.shape, shape, (size_t)rank * sizeof *shape) == 0;
}

static pt_value *remember(pt_graph *g, const pt_state *state, pt_value *current)
{
    g->states.at[state->index]->current = current;
    g->states.at[state->index]->current_in = g->block_changes;
    return current;
}

pt_value *pt_state_read(pt_graph *g, const pt_state *state)
{
    if (!state)
        return pt_invalid(g, "undeclared state is read");
    if (state->current && state->current_in == g->block_changes)
        return state->current;
    return remember(g, state, pt_emit(g, &(pt_node){.op = PT_OP_STATE_READ, .state = state}));
}

void pt_input_to_state(pt_graph *g, pt_value *input, const pt_state *state)
{
    if (!state || !pt_graph_ok(g))
        return;
    input->node->op = PT_OP_STATE_READ;
    input->node->types = NULL;
    input->node->state = state;
}

void pt_state_write(pt_graph *g, const pt_state *state, pt_value *x)
{
    if (!state) {
        pt_invalid(g, "undeclared state is written");
        return;
    }
    if (x && state->current == x && state->current_in == g->block_changes)
        return;
    pt_emit(g, &(pt_node){.op = PT_OP_STATE_WRITE, .input_count = 1, .in = &x, .state = state});
    remember(g, state, x);
}
