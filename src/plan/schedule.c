/* Cutting a graph into stages and host actions. */
#include "plan/schedule.h"

#include "graph/build.h"

/* Where a value's elements can be had. */
typedef struct whereabouts {
    pt_storage *producer; /* For a root that a stage computes. */
    pt_storage *latest;   /* For a root: its storage in the last stage that touched it. */
    pt_storage *dense;    /* For a view: its dense copy there. */
    uint32_t slot;
    bool has_slot, is_borrowed;
} whereabouts;

typedef struct scheduler {
    pt_schedule *schedule;
    pt_arena *arena;
    pt_backend *device, *fallback;
    const pt_stage_options *options;
    whereabouts *values;
    pt_storage **states; /* Each one's memory in the last stage that touched it. */
    pt_sequence *sequence;
    pt_stage *stage; /* The open one, if any. */
    pteron_error *err;
} scheduler;

static pteron_status fail_memory(scheduler *s)
{
    return pt_fail(s->err, PTERON_NO_MEMORY, "out of memory while scheduling the graph");
}

/* ---- Stages ---- */

static pteron_status add_action(scheduler *s, pt_action action)
{
    return PT_PUSH(s->arena, &s->sequence->actions, action) ? PTERON_OK : fail_memory(s);
}

/* A stage joins the sequence when it closes, so host actions met while it is open come before it.
 */
static pteron_status close_stage(scheduler *s)
{
    pt_stage *stage = s->stage;
    s->stage = NULL;
    return stage ? add_action(s, (pt_action){.stage = stage}) : PTERON_OK;
}

static pteron_status open_stage(scheduler *s, pt_backend *backend)
{
    if (s->stage && s->stage->backend == backend)
        return PTERON_OK;
    PT_TRY(close_stage(s));
    s->stage = PT_NEW(s->arena, pt_stage, 1);
    if (!s->stage)
        return fail_memory(s);
    *s->stage = (pt_stage){backend, s->options, (uint32_t)s->schedule->stages.count};
    return PT_PUSH(s->arena, &s->schedule->stages, s->stage) ? PTERON_OK : fail_memory(s);
}

static pteron_status add_storage(scheduler *s, const pt_value *value, pt_storage **out)
{
    pt_storage *storage = *out = PT_NEW(s->arena, pt_storage, 1);
    if (!storage)
        return fail_memory(s);
    *storage = (pt_storage){value, s->stage, (uint32_t)s->stage->storages.count, PT_NO_SLOT};
    storage->home = storage;
    storage->first = storage->last = s->stage->tasks.count;
    return PT_PUSH(s->arena, &s->stage->storages, storage) ? PTERON_OK : fail_memory(s);
}

static pteron_status add_result(scheduler *s, const pt_value *value, pt_storage **out)
{
    PT_TRY(add_storage(s, value, out));
    s->values[value->id].producer = s->values[value->id].latest = *out;
    return PTERON_OK;
}

static pteron_status add_task(scheduler *s, pt_task task)
{
    size_t now = s->stage->tasks.count;
    for (uint32_t i = 0; i < task.step.node->input_count; i++)
        if (task.in[i].storage)
            task.in[i].storage->last = now;
    for (uint32_t i = 0; i < task.step.node->output_count; i++)
        task.out[i]->last = now;
    return PT_PUSH(s->arena, &s->stage->tasks, task) ? PTERON_OK : fail_memory(s);
}

/* ---- Operands ---- */

static uint32_t slot_of(scheduler *s, const pt_value *root)
{
    whereabouts *at = &s->values[root->id];
    if (!at->has_slot)
        at->slot = at->producer->slot = s->schedule->slot_count++;
    at->has_slot = true;
    return at->slot;
}

static uint32_t give_slot(scheduler *s, const pt_value *root)
{
    s->values[root->id] = (whereabouts){.slot = s->schedule->slot_count++, .has_slot = true};
    return s->values[root->id].slot;
}

static bool is_here(const scheduler *s, const pt_storage *storage)
{
    return storage && storage->stage == s->stage;
}

static pteron_status refer(scheduler *s, const pt_value *value, pt_input_ref *ref)
{
    const pt_value *root = pt_root(value);
    whereabouts *at = &s->values[root->id];
    if (root->node->op != PT_OP_CONSTANT && !is_here(s, at->latest)) {
        PT_TRY(add_storage(s, root, &at->latest));
        at->latest->slot = slot_of(s, root);
        at->latest->is_input = true;
    }
    *ref = (pt_input_ref){value, at->latest};
    return PTERON_OK;
}

/* A node that is not in the graph, for a copy that only the schedule needs. */
typedef struct copy_node {
    pt_node node;
    pt_value *input;
    pt_value result;
    pt_input_ref ref;
} copy_node;

static pteron_status add_copy(scheduler *s, pt_task_role role, pt_input_ref from, pt_storage *to,
                              const char *origin)
{
    copy_node *copy = PT_NEW(s->arena, copy_node, 1);
    if (!copy)
        return fail_memory(s);
    copy->ref = from;
    copy->input = (pt_value *)from.value;
    copy->result = (pt_value){&copy->node, from.value->dtype, .shape = from.value->shape};
    copy->node = (pt_node){PT_OP_COPY, 1, 1, .in = &copy->input, .out = &copy->result};
    copy->node.origin = origin;
    to->value = to->value ? to->value : &copy->result;

    pt_task task = {role, {&copy->node}, &copy->ref, {to}};
    pt_backend *backend = s->stage->backend;
    if (pt_is_packed(from.value->dtype) ||
        !backend->ops->claim(backend, &copy->node, s->options, &task.step.claim))
        return pt_fail(s->err, PTERON_UNSUPPORTED, "%s: %s cannot be rearranged on the %s", origin,
                       pt_value_text(from.value).text, backend->kind);
    return add_task(s, task);
}

static pteron_status refer_densely(scheduler *s, const pt_value *value, const char *origin,
                                   pt_input_ref *ref)
{
    pt_storage **dense = &s->values[value->id].dense;
    if (!is_here(s, *dense)) {
        PT_TRY(refer(s, value, ref));
        PT_TRY(add_storage(s, NULL, dense));
        PT_TRY(add_copy(s, PT_TASK_COMPUTE, *ref, *dense, origin));
    }
    *ref = (pt_input_ref){(*dense)->value, *dense};
    return PTERON_OK;
}

bool pt_step_reads_in_place(const pt_step *step, uint32_t input)
{
    const pt_value *v = step->node->in[input];
    uint32_t bit = step->node->op == PT_OP_CONCAT ? 0 : input;
    if (pt_is_dense(v) || pt_has_input(step->claim.strided, bit))
        return true;
    int last = v->shape.rank - 1;
    return pt_has_input(step->claim.strided_rows, bit) &&
           (pt_int_is(v->layout->stride[last], 1) || pt_int_is(v->shape.dim[last], 1));
}

/* ---- Kernels ---- */

static pteron_status claim_kernel(scheduler *s, pt_step *step)
{
    pt_backend *backends[] = {s->device, s->fallback};
    for (size_t i = 0; i < PT_COUNT(backends); i++) {
        step->claim = (pt_claim){0};
        if (backends[i]->ops->claim(backends[i], step->node, s->options, &step->claim))
            return open_stage(s, backends[i]);
    }
    return pt_fail(s->err, PTERON_UNSUPPORTED, "%s: no back end computes this %s",
                   step->node->origin, pt_op_row(step->node->op)->name);
}

static pteron_status schedule_kernel(scheduler *s, const pt_node *node)
{
    pt_task task = {.step = {node}, .in = PT_NEW(s->arena, pt_input_ref, node->input_count)};
    if (!task.in)
        return fail_memory(s);
    PT_TRY(claim_kernel(s, &task.step));
    bool is_scatter = node->op == PT_OP_SCATTER;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!node->in[i] || pt_has_input(task.step.claim.packed, i))
            task.in[i] = (pt_input_ref){node->in[i], NULL, true};
        else if (pt_step_reads_in_place(&task.step, i) || (is_scatter && i == 0))
            PT_TRY(refer(s, node->in[i], &task.in[i]));
        else
            PT_TRY(refer_densely(s, node->in[i], node->origin, &task.in[i]));
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        PT_TRY(add_result(s, &node->out[i], &task.out[i]));
    if (is_scatter) {
        PT_TRY(add_copy(s, PT_TASK_START_SCATTER, task.in[0], task.out[0], node->origin));
        task.in[0] = (pt_input_ref){node->out, task.out[0]};
    }
    return add_task(s, task);
}

static pteron_status schedule_reshape(scheduler *s, const pt_node *node)
{
    pt_input_ref from;
    pt_storage *to;
    PT_TRY(open_stage(s, s->stage ? s->stage->backend : s->device));
    PT_TRY(refer(s, node->in[0], &from));
    PT_TRY(add_result(s, node->out, &to));
    return add_copy(s, PT_TASK_COMPUTE, from, to, node->origin);
}

/* State lives on the session's device. A stage reads it only as it was when the stage began. */
static pteron_status schedule_state(scheduler *s, const pt_node *node)
{
    bool is_read = node->op == PT_OP_STATE_READ;
    pt_storage **memory = &s->states[node->state->index], *result;
    if (is_read && is_here(s, *memory))
        PT_TRY(close_stage(s));
    PT_TRY(open_stage(s, s->device));
    if (!is_here(s, *memory)) {
        PT_TRY(add_storage(s, is_read ? node->out : NULL, memory));
        (*memory)->state = node->state;
    }
    pt_input_ref from = {node->out, *memory};
    if (is_read) {
        PT_TRY(add_result(s, node->out, &result));
        return add_copy(s, PT_TASK_READ_STATE, from, result, node->origin);
    }
    PT_TRY(refer(s, node->in[0], &from));
    return add_copy(s, PT_TASK_WRITE_STATE, from, *memory, node->origin);
}

/* ---- The host's part ---- */

/* A back end that has the value at hand makes it dense sooner than the host would. */
static pteron_status refer_from_host(scheduler *s, const pt_value *value, pt_host_ref *ref)
{
    const pt_value *root = pt_root(value);
    *ref = (pt_host_ref){value, PT_NO_SLOT, s->schedule->slot_count++, true};
    if (root->node->op == PT_OP_CONSTANT)
        return PTERON_OK;
    ref->is_borrowed = s->values[root->id].is_borrowed;
    if (pt_is_whole(value) || !is_here(s, s->values[root->id].producer)) {
        ref->slot = slot_of(s, root);
        return PTERON_OK;
    }
    pt_input_ref dense;
    PT_TRY(refer_densely(s, value, value->node->origin, &dense));
    if (dense.storage->slot == PT_NO_SLOT)
        dense.storage->slot = s->schedule->slot_count++;
    ref->value = dense.value;
    ref->slot = dense.storage->slot;
    return PTERON_OK;
}

static pteron_status refer_all_from_host(scheduler *s, pt_value *const *values, size_t count,
                                         pt_host_ref **refs)
{
    *refs = PT_NEW(s->arena, pt_host_ref, count);
    if (!*refs)
        return fail_memory(s);
    for (size_t i = 0; i < count; i++)
        PT_TRY(refer_from_host(s, values[i], &(*refs)[i]));
    return PTERON_OK;
}

static pteron_status schedule_block(scheduler *s, const pt_block *block, pt_sequence **out);

static bool is_entry_guard(const pt_node *node)
{
    bool is_entry = node->op == PT_OP_GUARD && !node->block->parent;
    for (uint32_t i = 0; i < node->scalar_count; i++)
        is_entry &= !node->scalars[i]->from_data;
    return is_entry;
}

static pteron_status schedule_host(scheduler *s, const pt_node *node)
{
    if (is_entry_guard(node))
        return PT_PUSH(s->arena, &s->schedule->entry_guards, node) ? PTERON_OK : fail_memory(s);
    pt_action action = {.node = node};
    bool reads_stage =
        node->op == PT_OP_ITEM && is_here(s, s->values[pt_root(node->in[0])->id].producer);
    PT_TRY(refer_all_from_host(s, node->in, node->input_count, &action.in));
    if (reads_stage || node->types)
        PT_TRY(close_stage(s));
    action.first_slot = s->schedule->slot_count;
    for (uint32_t i = 0; i < node->output_count; i++)
        give_slot(s, &node->out[i]);
    for (size_t i = 0; i < PT_COUNT(node->blocks) && node->blocks[i]; i++)
        PT_TRY(schedule_block(s, node->blocks[i], &action.blocks[i]));
    return add_action(s, action);
}

static pteron_status schedule_node(scheduler *s, const pt_node *node)
{
    if (pt_has_trait(node, PT_TRAIT_KERNEL))
        return schedule_kernel(s, node);
    if (pt_has_trait(node, PT_TRAIT_VIEW))
        return node->out->layout ? PTERON_OK : schedule_reshape(s, node);
    if (node->op == PT_OP_STATE_READ || node->op == PT_OP_STATE_WRITE)
        return schedule_state(s, node);
    bool is_source = node->op == PT_OP_PARAMETER || node->op == PT_OP_CONSTANT;
    return is_source ? PTERON_OK : schedule_host(s, node);
}

static pteron_status schedule_block(scheduler *s, const pt_block *block, pt_sequence **out)
{
    pt_sequence *outer = s->sequence;
    s->sequence = *out = PT_NEW(s->arena, pt_sequence, 1);
    if (!s->sequence)
        return fail_memory(s);
    *s->sequence = (pt_sequence){block, s->schedule->slot_count};
    for (size_t i = 0; i < block->parameters.count; i++) {
        give_slot(s, block->parameters.at[i]);
        s->values[block->parameters.at[i]->id].is_borrowed = !outer;
    }
    PT_EACH_NODE(node, block)
        PT_TRY(schedule_node(s, node));
    PT_TRY(refer_all_from_host(s, block->results.at, block->results.count, &s->sequence->results));
    PT_TRY(close_stage(s));
    s->sequence = outer;
    return PTERON_OK;
}

pteron_status pt_schedule_build(pt_schedule *schedule, const pt_graph *g, pt_backend *device,
                                pt_backend *fallback, const pt_stage_options *options,
                                pteron_error *err)
{
    pt_arena scratch = {schedule->arena.allocator};
    scheduler s = {schedule, &schedule->arena, device, fallback, options, .err = err};
    s.values = PT_NEW(&scratch, whereabouts, g->value_count);
    s.states = PT_NEW(&scratch, pt_storage *, g->states.count);
    uint32_t *marks = PT_NEW(&scratch, uint32_t, g->scalar_count);
    pteron_status status = s.values && s.states && marks
                               ? schedule_block(&s, g->body, &schedule->body)
                               : fail_memory(&s);
    for (size_t i = 0; i < schedule->stages.count && status == PTERON_OK; i++)
        if (!pt_stage_finish(schedule->stages.at[i], s.arena, marks))
            status = fail_memory(&s);
    pt_arena_free(&scratch);
    return status;
}
