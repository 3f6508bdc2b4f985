/* Branches, loops and calls: the nodes that the host carries out, between stages. */
#include "graph/build.h"
#include "graph/op.h"

/* ---- Blocks ---- */

void pt_block_begin(pt_graph *g)
{
    if (g->block->depth == PT_MAX_NESTING)
        pt_unsupported(g, "branches and loops nest deeper than the limit of %d", PT_MAX_NESTING);
    pt_block *block = pt_graph_ok(g) ? PT_SCRATCH(g, pt_block, 1) : NULL;
    if (!block)
        return;
    *block = (pt_block){.parent = g->block, .depth = g->block->depth + 1, .is_open = true};
    g->block = block;
    g->block_changes++;
}

pt_block *pt_block_end(pt_graph *g, pt_value *const *results, size_t count)
{
    pt_block *block = g->block;
    for (size_t i = 0; i < count && pt_graph_ok(g); i++)
        pt_output(g, results[i]);
    if (!pt_graph_ok(g) || !block->parent)
        return block;
    block->is_open = false;
    g->block = block->parent;
    g->block_changes++;
    return block;
}

/* Extents that are not static are compared when the value arrives. */
static void check_arrival(pt_graph *g, const pt_value *v, const pt_type *type, const char *role)
{
    bool fits = v->dtype == type->dtype && v->shape.rank == type->shape.rank;
    for (int axis = 0; fits && axis < v->shape.rank; axis++) {
        pt_int found = v->shape.dim[axis], wanted = type->shape.dim[axis];
        fits = found == wanted || !pt_is_static(found) || !pt_is_static(wanted);
    }
    if (!fits)
        pt_invalid(g, "%s is %s, wanted %s", role, pt_value_text(v).text,
                   pt_value_text(&(pt_value){.dtype = type->dtype, .shape = type->shape}).text);
}

static bool check_results(pt_graph *g, const pt_block *block, size_t wanted)
{
    if (block->results.count != wanted)
        pt_invalid(g, "a block has %zu results, wanted %zu", block->results.count, wanted);
    return pt_graph_ok(g);
}

static void open_axis(pt_graph *g, pt_type *type, int axis, int64_t bound)
{
    type->open_axes |= 1U << axis;
    type->shape.dim[axis] = pt_int_symbol(g, 0, bound, true);
}

static void emit_results(pt_graph *g, pt_node *spec, pt_value **results, size_t count)
{
    spec->output_count = (uint32_t)count;
    pt_value *first = pt_emit(g, spec);
    for (size_t i = 0; i < count; i++)
        results[i] = pt_graph_ok(g) ? first + i : g->stand_in;
    g->block_changes++; /* What was known of state before the node's blocks ran is stale. */
}

/* ---- If ---- */

static void infer_if(pt_graph *g, pt_node *node)
{
    for (int side = 0; side < 2 && check_results(g, node->blocks[side], node->output_count); side++)
        for (uint32_t i = 0; i < node->output_count; i++)
            check_arrival(g, node->blocks[side]->results.at[i], &node->types[i],
                          "a branch's result");
}

const pt_op_info pt_op_if = {
    .name = "if",
    .traits = PT_TRAIT_EFFECT | PT_TRAIT_UNIQUE,
    .infer = infer_if,
};

void pt_if(pt_graph *g, pt_int truth, pt_block *yes, pt_block *no, pt_value **results, size_t count)
{
    pt_type *types = PT_SCRATCH(g, pt_type, count);
    for (size_t i = 0; i < count && check_results(g, yes, count) && check_results(g, no, count);
         i++) {
        const pt_value *a = yes->results.at[i], *b = no->results.at[i];
        types[i] = (pt_type){.dtype = a->dtype, .shape = a->shape};
        for (int axis = 0; axis < a->shape.rank; axis++)
            if (a->shape.dim[axis] != b->shape.dim[axis])
                open_axis(g, &types[i], axis, INT64_MAX);
    }
    pt_node spec = {.op = PT_OP_IF, .scalar_count = 1, .scalars = &truth, .types = types};
    spec.blocks[0] = yes;
    spec.blocks[1] = no;
    emit_results(g, &spec, results, count);
}

/* ---- While ---- */

static void check_condition(pt_graph *g, const pt_value *go)
{
    if (go->dtype != PTERON_BOOL || !pt_int_is(pt_count(g, go), 1))
        pt_invalid(g, "a loop's condition is %s, wanted one bool", pt_value_text(go).text);
}

static void infer_while(pt_graph *g, pt_node *node)
{
    const pt_block *body = node->blocks[0];
    if (!check_results(g, body, node->input_count))
        return;
    check_condition(g, node->in[0]);
    check_condition(g, body->results.at[0]);
    for (uint32_t i = 0; i < node->output_count; i++) {
        const pt_type *type = body->parameters.at[i]->node->types;
        check_arrival(g, node->in[i + 1], type, "a loop's first value");
        check_arrival(g, body->results.at[i + 1], type, "a loop's next value");
    }
}

const pt_op_info pt_op_while = {
    .name = "while",
    .min_inputs = 1,
    .max_inputs = PT_MANY,
    .traits = PT_TRAIT_EFFECT | PT_TRAIT_UNIQUE,
    .infer = infer_while,
};

void pt_while(pt_graph *g, pt_value *go, pt_block *body, pt_value **carried, size_t count)
{
    pt_type *types = PT_SCRATCH(g, pt_type, count);
    pt_value **in = PT_SCRATCH(g, pt_value *, count + 1);
    if (body->parameters.count != count)
        pt_invalid(g, "a loop's body has %zu parameters, wanted %zu", body->parameters.count,
                   count);
    for (size_t i = 0; i <= count && pt_graph_ok(g); i++)
        in[i] = i ? carried[i - 1] : go;
    for (size_t i = 0; i < count && pt_graph_ok(g); i++) {
        types[i] = *body->parameters.at[i]->node->types;
        for (int axis = 0; axis < types[i].shape.rank; axis++)
            if (types[i].open_axes >> axis & 1)
                open_axis(g, &types[i], axis, INT64_MAX);
    }
    pt_node spec = {
        .op = PT_OP_WHILE, .input_count = (uint32_t)count + 1, .in = in, .types = types};
    spec.blocks[0] = body;
    emit_results(g, &spec, carried, count);
}

/* ---- Call ---- */

static void infer_call(pt_graph *g, pt_node *node)
{
    for (uint32_t i = 0; i < node->output_count; i++) {
        const pt_shape *room = &node->callee->results[i].shape;
        for (int axis = 0; axis < room->rank; axis++)
            pt_require_at_least(g, room->dim[axis], 0, "an extent");
    }
}

const pt_op_info pt_op_call = {
    .name = "call",
    .max_inputs = PT_MANY,
    .traits = PT_TRAIT_EFFECT | PT_TRAIT_UNIQUE,
    .infer = infer_call,
};

void pt_call(pt_graph *g, const pt_callee *callee, pt_value *const *inputs, size_t input_count,
             pt_value **results)
{
    size_t count = callee->result_count;
    pt_type *types = PT_SCRATCH(g, pt_type, count);
    pt_callee *kept = PT_KEEP(g, pt_callee, 1);
    pt_result_type *declared = PT_KEEP(g, pt_result_type, count);
    for (size_t i = 0; i < count && pt_graph_ok(g); i++) {
        declared[i] = callee->results[i];
        types[i] = (pt_type){.dtype = declared[i].dtype, .shape = declared[i].shape};
        for (int axis = 0; declared[i].is_bound && axis < types[i].shape.rank; axis++)
            open_axis(g, &types[i], axis, declared[i].shape.dim[axis]->high);
    }
    if (kept)
        *kept = (pt_callee){callee->function, callee->context, count, declared};
    pt_node spec = {.op = PT_OP_CALL, .input_count = (uint32_t)input_count, .types = types};
    spec.in = (pt_value **)inputs;
    spec.callee = kept;
    emit_results(g, &spec, results, count);
}
