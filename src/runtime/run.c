/* Running a schedule: the host's actions, and the stages between them. */
#include "base/thread.h"
#include "runtime/arrival.h"
#include "runtime/excerpt.h"
#include "runtime/slots.h"
#include "runtime/steps.h"

#include <stdio.h>

static pteron_status run_sequence(pt_executable *e, const pt_sequence *sequence, pteron_error *err);

static pteron_status blame(const pt_node *node, pteron_status status, pteron_error *err)
{
    if (status != PTERON_OK && *node->origin)
        pt_error_prefix(err, "%s", node->origin);
    return status;
}

static pteron_status read_integer(pt_executable *e, const pt_host_ref *ref, int64_t element,
                                  int64_t *out, pteron_error *err)
{
    pt_tensor t;
    int64_t index[PT_MAX_RANK] = {0};
    PT_TRY(pt_slot_locate(e, ref, &t, err));
    pt_index_of(index, t.shape, t.rank, element);
    *out = pt_tensor_load(&t, pt_tensor_position(&t, index)).i;
    return PTERON_OK;
}

/* ---- Stages ---- */

/* Puts a result in the memory that the app has bound to it, if the stage can write it there. */
static pteron_status place_result(pt_executable *e, const pt_stage *stage, uint32_t index,
                                  size_t size, pteron_error *err)
{
    pt_slot *slot = &e->slots[index];
    const pt_binding *to = slot->destination;
    if (!to || size > to->capacity || (to->on_device && stage->backend->uses_host_memory))
        return pt_slot_reserve(e, index, size, err);
    slot->data = to->on_device ? NULL : to->tensor.data;
    slot->on_device = to->on_device;
    slot->size = size;
    return PTERON_OK;
}

static pteron_status connect_ports(pt_executable *e, const pt_stage *stage, const pt_plan *plan,
                                   pteron_error *err)
{
    for (size_t i = 0; i < stage->ports.count; i++) {
        uint32_t slot = stage->ports.at[i]->slot;
        if (i >= stage->input_count)
            PT_TRY(place_result(e, stage, slot, plan->ports[i].size, err));
        else if (stage->backend->uses_host_memory)
            PT_TRY(pt_slot_fetch(e, slot, err));
        e->ports[i] = e->slots[slot].data;
        e->port_buffers[i] = e->slots[slot].on_device;
    }
    return PTERON_OK;
}

static pteron_status run_stage(pt_executable *e, const pt_stage *stage, pteron_error *err)
{
    pt_stage_run *run = &e->stages[stage->index];
    const pt_recorded_plan *recorded;
    PT_TRY(pt_workspace_plan(pt_workspace_of(e->context, stage), stage, &run->plans, &e->env,
                             &recorded, err));
    PT_TRY(connect_ports(e, stage, &recorded->plan, err));
    bool profiles = stage->options->profiles;
    pt_request request = {e->ports, e->port_buffers, &e->context->stop,
                          profiles ? run->timings : NULL, e->context->device->host};
    int64_t began_ns = profiles ? pt_monotonic_ns() : 0;
    pteron_status status =
        e->context->inspector
            ? pt_run_in_excerpts(e->context->inspector, stage->backend, &recorded->plan, &request,
                                 err)
            : stage->backend->ops->run(stage->backend, recorded->recording, &request, err);
    if (profiles)
        pt_steps_add_timings(e, stage, &recorded->plan, began_ns);
    run->last_run = e->runs;
    return status;
}

/* ---- The host's actions ---- */

static pteron_status run_guard(pt_executable *e, const pt_node *guard, pteron_error *err)
{
    int64_t values[3];
    char texts[3][24];
    for (int i = 0; i < 3; i++)
        values[i] = pt_env_value(&e->env, guard->scalars[i]);
    if (e->env.fault || (values[0] >= values[1] && values[0] <= values[2]))
        return blame(guard, pt_check_arithmetic(e, err), err);
    for (int i = 0; i < 3; i++)
        (void)snprintf(texts[i], sizeof texts[i], "%" PRId64, values[i]);
    pt_guard_explain(guard, texts[0], texts[1], texts[2], PTERON_BAD_INPUT, err);
    return blame(guard, PTERON_BAD_INPUT, err);
}

static pteron_status run_scalar(pt_executable *e, const pt_action *action, pteron_error *err)
{
    int64_t value = pt_env_value(&e->env, action->node->scalars[0]);
    pt_tensor t = {.data = &value, .dtype = PTERON_INT64};
    PT_TRY(blame(action->node, pt_check_arithmetic(e, err), err));
    return pt_slot_copy(e, &t, action->first_slot, e->tensors, err);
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
        pt_tensor t;
        PT_TRY(pt_slot_locate(e, &refs[i], &t, err));
        PT_TRY(pt_slot_copy(e, &t, action->first_slot + i, &e->tensors[i], err));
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
    PT_TRY(pt_check_arithmetic(e, err));
    PT_TRY(run_sequence(e, taken, err));
    PT_TRY(collect(e, action, taken->results, err));
    return arrive_results(e, action->node, e->tensors, err);
}

static void swap_values(pt_slot *a, pt_slot *b)
{
    pt_slot was_a = *a, was_b = *b;
    *a = was_b;
    *b = was_a;
    a->destination = was_a.destination;
    b->destination = was_b.destination;
}

/* A turn's results may be views of its parameters, so they are copied out before the two swap. */
static pteron_status run_while(pt_executable *e, const pt_action *action, pteron_error *err)
{
    const pt_sequence *body = action->blocks[0];
    for (const pt_host_ref *refs = action->in;; refs = body->results) {
        int64_t go;
        PT_TRY(pt_stop_check(&e->context->stop, err));
        PT_TRY(read_integer(e, refs, 0, &go, err));
        PT_TRY(collect(e, action, refs + 1, err));
        if (!go)
            return arrive_results(e, action->node, e->tensors, err);
        for (uint32_t i = 0; i < action->node->output_count; i++) {
            swap_values(&e->slots[action->first_slot + i], &e->slots[body->first_slot + i]);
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
    *out = pt_public_tensor(&t, NULL);
    PT_TRY(pt_check_arithmetic(e, err));
    PT_TRY(pt_slot_reserve(e, slot, pteron_tensor_bytes(out), err));
    out->data = e->slots[slot].data;
    return PTERON_OK;
}

static pteron_status run_call(pt_executable *e, const pt_action *action, pteron_error *err)
{
    const pt_node *node = action->node;
    const pt_callee *callee = node->callee;
    pteron_tensor *in = e->tensors, *out = in + node->input_count;
    for (uint32_t i = 0; i < node->input_count; i++)
        PT_TRY(pt_slot_expose(e, &action->in[i], false, &in[i], err));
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
    PT_TRY(pt_stop_check(&e->context->stop, err));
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

pteron_status pt_run_body(pt_executable *e, pteron_error *err)
{
    for (size_t i = 0; i < e->schedule.entry_guards.count; i++)
        PT_TRY(run_guard(e, e->schedule.entry_guards.at[i], err));
    e->runs++;
    return run_sequence(e, e->schedule.body, err);
}
