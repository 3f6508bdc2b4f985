/* Running a schedule: the host's actions, and the stages between them. */
#include "runtime/executable.h"

#include "runtime/arrival.h"

#include <stdio.h>

static pteron_status run_sequence(pt_executable *e, const pt_sequence *sequence, pteron_error *err);

static pteron_status blame(const pt_node *node, pteron_status status, pteron_error *err)
{
    if (status != PTERON_OK && *node->origin)
        pt_error_prefix(err, "%s", node->origin);
    return status;
}

static pteron_status check_arithmetic(const pt_executable *e, pteron_error *err)
{
    if (e->env.fault)
        return pt_fail(err, PTERON_BAD_INPUT,
                       "with these inputs, integer arithmetic overflows or divides by zero");
    return PTERON_OK;
}

/* ---- Slots ---- */

static pteron_status reserve(pt_executable *e, uint32_t index, size_t size, pteron_error *err)
{
    const pteron_allocator *allocator = &e->context->device->allocator;
    pt_slot *slot = &e->slots[index];
    if (!slot->memory || size > slot->capacity) {
        pt_release(allocator, slot->memory);
        *slot = (pt_slot){.memory = pt_allocate(allocator, size), .capacity = size};
    }
    slot->data = slot->memory;
    return slot->memory ? PTERON_OK : pt_fail_memory(err, size);
}

static pt_tensor locate(pt_executable *e, const pt_host_ref *ref)
{
    pt_tensor t = pt_value_tensor(ref->value, &e->env);
    t.data = ref->slot == PT_NO_SLOT ? (void *)pt_root(ref->value)->node->data
                                     : e->slots[ref->slot].data;
    return t;
}

static pteron_tensor public_form(const pt_tensor *t, void *data)
{
    pteron_tensor tensor = {data, t->dtype, t->rank};
    memcpy(tensor.shape, t->shape, sizeof tensor.shape);
    return tensor;
}

static pteron_status copy_to_slot(pt_executable *e, const pt_tensor *from, uint32_t slot,
                                  pteron_tensor *copy, pteron_error *err)
{
    *copy = public_form(from, NULL);
    PT_TRY(check_arithmetic(e, err));
    PT_TRY(reserve(e, slot, pteron_tensor_bytes(copy), err));
    copy->data = e->slots[slot].data;
    pt_tensor_copy(from, copy->data);
    return PTERON_OK;
}

/* The value as a dense tensor: where it lies, if it may stay there, or else in its spare slot. */
static pteron_status expose(pt_executable *e, const pt_host_ref *ref, bool must_own,
                            pteron_tensor *out, pteron_error *err)
{
    pt_tensor t = locate(e, ref);
    if (!pt_tensor_is_dense(&t) || pt_is_packed(t.dtype) || (must_own && ref->is_borrowed))
        return copy_to_slot(e, &t, ref->spare_slot, out, err);
    *out = public_form(&t, pt_tensor_start(&t));
    return check_arithmetic(e, err);
}

static pteron_status read_integer(pt_executable *e, const pt_host_ref *ref, int64_t element,
                                  int64_t *out, pteron_error *err)
{
    pt_tensor t = locate(e, ref);
    int64_t index[PT_MAX_RANK] = {0};
    PT_TRY(check_arithmetic(e, err));
    for (int axis = t.rank - 1; axis >= 0; axis--) {
        index[axis] = element % t.shape[axis];
        element /= t.shape[axis];
    }
    *out = pt_tensor_load(&t, pt_tensor_position(&t, index)).i;
    return PTERON_OK;
}

/* ---- Actions ---- */

static pteron_status run_stage(pt_executable *e, const pt_stage *stage, pteron_error *err)
{
    pt_stage_run *run = &e->stages[stage->index];
    const pt_recorded_plan *recorded;
    PT_TRY(
        pt_workspace_plan(pt_workspace_of(e, stage), stage, &run->plans, &e->env, &recorded, err));
    for (size_t i = 0; i < stage->ports.count; i++) {
        uint32_t slot = stage->ports.at[i]->slot;
        if (i >= stage->input_count)
            PT_TRY(reserve(e, slot, recorded->plan.ports[i].size, err));
        e->ports[i] = e->slots[slot].data;
    }
    run->last_run = e->runs;
    return stage->backend->ops->run(stage->backend, recorded->recording, e->ports, err);
}

static pteron_status run_guard(pt_executable *e, const pt_node *guard, pteron_error *err)
{
    int64_t values[3];
    char texts[3][24];
    for (int i = 0; i < 3; i++)
        values[i] = pt_env_value(&e->env, guard->scalars[i]);
    if (e->env.fault || (values[0] >= values[1] && values[0] <= values[2]))
        return blame(guard, check_arithmetic(e, err), err);
    for (int i = 0; i < 3; i++)
        (void)snprintf(texts[i], sizeof texts[i], "%" PRId64, values[i]);
    pt_guard_explain(guard, texts[0], texts[1], texts[2], PTERON_BAD_INPUT, err);
    return blame(guard, PTERON_BAD_INPUT, err);
}

static pteron_status run_scalar(pt_executable *e, const pt_action *action, pteron_error *err)
{
    int64_t value = pt_env_value(&e->env, action->node->scalars[0]);
    pt_tensor t = {.data = &value, .dtype = PTERON_INT64};
    return blame(action->node, copy_to_slot(e, &t, action->first_slot, e->tensors, err), err);
}

static pteron_status run_item(pt_executable *e, const pt_action *action, pteron_error *err)
{
    int64_t value;
    pt_int symbol = action->node->scalars[0];
    PT_TRY(read_integer(e, action->in, action->node->attrs.element, &value, err));
    if (value < symbol->low)
        return blame(action->node, pt_fail(err, PTERON_BAD_INPUT, "an integer overflows int64"),
                     err);
    pt_env_bind(&e->env, symbol, value);
    return PTERON_OK;
}

/* Copies values into the node's result slots, and leaves their types in e->tensors. */
static pteron_status collect(pt_executable *e, const pt_action *action, const pt_host_ref *refs,
                             pteron_error *err)
{
    for (uint32_t i = 0; i < action->node->output_count; i++) {
        pt_tensor t = locate(e, &refs[i]);
        PT_TRY(copy_to_slot(e, &t, action->first_slot + i, &e->tensors[i], err));
    }
    return PTERON_OK;
}

static pteron_status arrive(pt_executable *e, const pt_node *node, const pt_type *type,
                            const pteron_tensor *tensor, pteron_error *err)
{
    if (pt_arrive(&e->env, type, tensor))
        return PTERON_OK;
    pt_error_set(err, PTERON_BAD_INPUT, "a result is %s, wanted %s",
                 pt_type_text(tensor->dtype, tensor->rank, tensor->shape).text,
                 pt_arrival_text(&e->env, type).text);
    return blame(node, PTERON_BAD_INPUT, err);
}

static pteron_status arrive_results(pt_executable *e, const pt_node *node,
                                    const pteron_tensor *tensors, pteron_error *err)
{
    for (uint32_t i = 0; i < node->output_count; i++)
        PT_TRY(arrive(e, node, &node->types[i], &tensors[i], err));
    return PTERON_OK;
}

static pteron_status run_if(pt_executable *e, const pt_action *action, pteron_error *err)
{
    const pt_sequence *taken = action->blocks[pt_env_value(&e->env, action->node->scalars[0]) == 0];
    PT_TRY(check_arithmetic(e, err));
    PT_TRY(run_sequence(e, taken, err));
    PT_TRY(collect(e, action, taken->results, err));
    return arrive_results(e, action->node, e->tensors, err);
}

/* A turn's results may be views of its parameters, so they are copied out before the two swap. */
static pteron_status run_while(pt_executable *e, const pt_action *action, pteron_error *err)
{
    const pt_sequence *body = action->blocks[0];
    for (const pt_host_ref *refs = action->in;; refs = body->results) {
        int64_t go;
        PT_TRY(read_integer(e, refs, 0, &go, err));
        PT_TRY(collect(e, action, refs + 1, err));
        if (!go)
            return arrive_results(e, action->node, e->tensors, err);
        for (uint32_t i = 0; i < action->node->output_count; i++) {
            pt_slot next = e->slots[action->first_slot + i];
            e->slots[action->first_slot + i] = e->slots[body->first_slot + i];
            e->slots[body->first_slot + i] = next;
            const pt_type *type = body->block->parameters.at[i]->node->types;
            PT_TRY(arrive(e, action->node, type, &e->tensors[i], err));
        }
        PT_TRY(run_sequence(e, body, err));
    }
}

static pteron_status make_room(pt_executable *e, const pt_result_type *type, uint32_t slot,
                               pteron_tensor *out, pteron_error *err)
{
    pt_tensor t = pt_value_tensor(&(pt_value){.dtype = type->dtype, .shape = type->shape}, &e->env);
    *out = public_form(&t, NULL);
    PT_TRY(check_arithmetic(e, err));
    PT_TRY(reserve(e, slot, pteron_tensor_bytes(out), err));
    out->data = e->slots[slot].data;
    return PTERON_OK;
}

static pteron_status run_call(pt_executable *e, const pt_action *action, pteron_error *err)
{
    const pt_node *node = action->node;
    const pt_callee *callee = node->callee;
    pteron_tensor *in = e->tensors, *out = in + node->input_count;
    for (uint32_t i = 0; i < node->input_count; i++)
        PT_TRY(expose(e, &action->in[i], false, &in[i], err));
    for (uint32_t i = 0; i < node->output_count; i++)
        PT_TRY(make_room(e, &callee->results[i], action->first_slot + i, &out[i], err));

    pteron_error why = {PTERON_OK, "the custom operator failed"};
    pteron_status status =
        callee->function(callee->context, in, node->input_count, out, node->output_count, &why);
    for (uint32_t i = 0; i < node->output_count && status == PTERON_OK; i++) {
        const pt_slot *slot = &e->slots[action->first_slot + i];
        if (out[i].data != slot->data || pteron_tensor_bytes(&out[i]) > slot->capacity)
            status = pt_fail(&why, PTERON_CUSTOM_ERROR,
                             "the custom operator moved or enlarged output %u", i);
    }
    if (status == PTERON_OK && arrive_results(e, node, out, err) == PTERON_OK)
        return PTERON_OK;
    if (status == PTERON_OK)
        return pt_fail(err, PTERON_CUSTOM_ERROR, "%s", err ? err->message : "");
    pt_error_set(err, status, "%.*s", (int)sizeof why.message, why.message);
    return blame(node, status, err);
}

static pteron_status run_action(pt_executable *e, const pt_action *action, pteron_error *err)
{
    if (action->stage)
        return run_stage(e, action->stage, err);
    switch (action->node->op) {
    case PT_OP_GUARD: return run_guard(e, action->node, err);
    case PT_OP_SCALAR: return run_scalar(e, action, err);
    case PT_OP_ITEM: return run_item(e, action, err);
    case PT_OP_IF: return run_if(e, action, err);
    case PT_OP_WHILE: return run_while(e, action, err);
    default: return run_call(e, action, err);
    }
}

static pteron_status run_sequence(pt_executable *e, const pt_sequence *sequence, pteron_error *err)
{
    for (size_t i = 0; i < sequence->actions.count; i++)
        PT_TRY(run_action(e, &sequence->actions.at[i], err));
    return PTERON_OK;
}

/* ---- The caller's tensors ---- */

/* An output of the last run, handed back as an input, is about to be written over. */
static bool is_own_memory(const pt_executable *e, const void *data)
{
    for (const pt_slot *slot = e->slots; slot < e->slots + e->schedule.slot_count; slot++)
        if (slot->memory && (uintptr_t)data - (uintptr_t)slot->memory < slot->capacity)
            return true;
    return false;
}

static pteron_status take_input(pt_executable *e, const pteron_tensor *input, uint32_t slot,
                                pteron_error *err)
{
    size_t size = pteron_tensor_bytes(input);
    bool is_aligned = (uintptr_t)input->data % pt_dtype_size(input->dtype) == 0;
    e->slots[slot].data = input->data;
    if (input->data && is_aligned && !is_own_memory(e, input->data))
        return PTERON_OK;
    PT_TRY(reserve(e, slot, size, err));
    if (input->data)
        memcpy(e->slots[slot].data, input->data, size);
    return PTERON_OK;
}

pteron_status pt_executable_run(pt_executable *e, const pteron_method_info *method,
                                const pteron_tensor *inputs, pteron_tensor *outputs,
                                pteron_error *err)
{
    const pt_sequence *body = e->schedule.body;
    const pt_block *block = body->block;
    e->env.fault = false;
    e->env.epoch++;
    for (size_t i = 0; i < block->parameters.count; i++)
        PT_TRY(pt_arrive_input(&e->env, block->parameters.at[i]->node->types, &inputs[i], i,
                               method ? method->inputs[i] : NULL, &e->tensors[i], err));
    for (size_t i = 0; i < e->schedule.entry_guards.count; i++)
        PT_TRY(run_guard(e, e->schedule.entry_guards.at[i], err));
    for (size_t i = 0; i < block->parameters.count; i++)
        PT_TRY(take_input(e, &e->tensors[i], body->first_slot + (uint32_t)i, err));

    e->runs++;
    PT_TRY(run_sequence(e, body, err));
    for (size_t i = 0; i < block->results.count; i++) {
        PT_TRY(expose(e, &body->results[i], true, &outputs[i], err));
        if (method && pt_is_complex(method->outputs[i]->dtype)) {
            outputs[i].dtype = method->outputs[i]->dtype;
            outputs[i].shape[--outputs[i].rank] = 0;
        }
    }
    return PTERON_OK;
}
