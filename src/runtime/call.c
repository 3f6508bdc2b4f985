/* A call of a method: taking the app's inputs in, and handing its outputs back. */
#include "base/thread.h"
#include "runtime/arrival.h"
#include "runtime/slots.h"

typedef struct call {
    pt_executable *e;
    const pteron_method_info *method;
    const pt_sequence *body;
    size_t input_count, output_count;
    pteron_error *err;
} call;

/* ---- Inputs ---- */

/* Leaves the input in e->inputs, and its type as the graph sees it in e->tensors. */
static pteron_status check_input(const call *c, size_t i, const pteron_tensor *given)
{
    pt_executable *e = c->e;
    const pteron_tensor_info *info = c->method ? c->method->inputs[i] : NULL;
    const char *name = info ? info->name : "";
    pt_binding *input = &e->inputs[i];
    if (e->bound_inputs[i].is_set && (!given || given->dtype == PTERON_NO_DTYPE))
        *input = e->bound_inputs[i];
    else if (given)
        *input = (pt_binding){true, *given};
    else
        return pt_fail(c->err, PTERON_BAD_INPUT, "input %zu ('%s') is missing, and is not bound", i,
                       name);
    PT_TRY(pt_arrive_input(&e->env, c->body->block->parameters.at[i]->node->types, &input->tensor,
                           i, info, &e->tensors[i], c->err));
    input->capacity = pteron_tensor_bytes(&input->tensor);
    if (input->capacity && !input->tensor.data && !input->on_device)
        return pt_fail(c->err, PTERON_BAD_INPUT, "input %zu ('%s') has no data", i, name);
    return PTERON_OK;
}

/* An output of the last run, handed back as an input, is about to be written over. */
static bool is_own_memory(const pt_executable *e, const void *data)
{
    for (const pt_slot *slot = e->slots; slot < e->slots + e->schedule.slot_count; slot++)
        if (slot->memory && (uintptr_t)data - (uintptr_t)slot->memory < slot->capacity)
            return true;
    return false;
}

static bool is_aligned(const void *data, pteron_dtype dtype)
{
    return data && (uintptr_t)data % pt_dtype_size(dtype) == 0;
}

static pteron_status take_input(const call *c, size_t i)
{
    pt_executable *e = c->e;
    const pt_binding *input = &e->inputs[i];
    void *data = input->tensor.data;
    uint32_t index = c->body->first_slot + (uint32_t)i;
    pt_slot *slot = &e->slots[index];
    slot->on_device = input->on_device;
    slot->size = input->capacity;
    slot->data = input->on_device ? NULL : data;
    if (input->on_device || (is_aligned(data, e->tensors[i].dtype) && !is_own_memory(e, data)))
        return PTERON_OK;
    PT_TRY(pt_slot_reserve(e, index, input->capacity, c->err));
    if (data)
        memcpy(slot->data, data, input->capacity);
    return PTERON_OK;
}

/* In pools, new extents start afresh, so that a run needs the same memory whatever came before. */
static void forget_other_extents(const call *c)
{
    pt_executable *e = c->e;
    uint64_t extents = 0;
    for (size_t i = 0; i < c->input_count; i++) {
        const pteron_tensor *t = &e->tensors[i];
        if (c->body->block->parameters.at[i]->node->types->open_axes)
            extents = pt_hash(extents, t->shape, (size_t)t->rank * sizeof *t->shape);
    }
    if (extents == e->extents)
        return;
    e->extents = extents;
    for (uint32_t i = 0; i < e->schedule.slot_count; i++)
        if (i - c->body->first_slot >= c->input_count || e->slots[i].data != e->slots[i].memory)
            pt_slot_release(e, i);
    for (size_t i = 0; i < e->schedule.stages.count; i++)
        pt_workspace_forget(pt_workspace_of(e->context, e->schedule.stages.at[i]),
                            &e->stages[i].plans);
    pt_workspace_empty(&e->context->main);
}

/* ---- Outputs ---- */

static bool is_all_of_a_slot(const pt_host_ref *result)
{
    return !result->is_borrowed && pt_is_whole(result->value);
}

static bool can_compute_in_place(const call *c, size_t output)
{
    const pt_executable *e = c->e;
    const pt_binding *binding = &e->bound_outputs[output];
    const pt_host_ref *result = &c->body->results[output];
    bool can = binding->is_set && is_all_of_a_slot(result) &&
               (binding->on_device || is_aligned(binding->tensor.data, result->value->dtype));
    for (size_t i = 0; can && i < c->input_count; i++)
        can = !pt_bindings_overlap(binding, &e->inputs[i]);
    for (size_t i = 0; can && i < c->output_count; i++)
        can = i == output || !pt_bindings_overlap(binding, &e->bound_outputs[i]);
    return can;
}

static void direct_outputs(const call *c)
{
    pt_executable *e = c->e;
    for (size_t i = 0; i < c->output_count; i++)
        if (can_compute_in_place(c, i))
            e->slots[c->body->results[i].slot].destination = &e->bound_outputs[i];
}

static void undirect_outputs(const call *c)
{
    for (size_t i = 0; i < c->output_count; i++)
        if (is_all_of_a_slot(&c->body->results[i]))
            c->e->slots[c->body->results[i].slot].destination = NULL;
}

static bool is_delivered(const call *c, size_t output)
{
    const pt_binding *binding = &c->e->bound_outputs[output];
    const pt_host_ref *result = &c->body->results[output];
    const pt_slot *slot = is_all_of_a_slot(result) ? &c->e->slots[result->slot] : NULL;
    return slot && binding->is_set &&
           (binding->on_device ? slot->on_device == binding->on_device
                               : slot->data == binding->tensor.data);
}

/* An output that is not bound must not be left in the memory of one that is. */
static pteron_status find_output(const call *c, size_t i, pteron_tensor *out)
{
    pt_executable *e = c->e;
    pt_host_ref result = c->body->results[i];
    if (is_delivered(c, i)) {
        pt_tensor t = pt_value_tensor(result.value, &e->env);
        *out = pt_public_tensor(&t, NULL);
        return PTERON_OK;
    }
    const pt_slot *slot = result.slot == PT_NO_SLOT ? NULL : &e->slots[result.slot];
    result.is_borrowed |= slot && slot->data && slot->data != slot->memory;
    return pt_slot_expose(e, &result, true, out, c->err);
}

static pteron_status deliver(const call *c, size_t i, pteron_tensor *output)
{
    const pt_binding *binding = &c->e->bound_outputs[i];
    const void *from = output->data;
    size_t size = pteron_tensor_bytes(output);
    if (size > binding->capacity)
        return pt_fail(
            c->err, PTERON_BAD_ARGUMENT,
            "output %zu ('%s') is %s and takes %zu bytes, but its binding has room for %zu", i,
            c->method ? c->method->outputs[i]->name : "",
            pt_type_text(output->dtype, output->rank, output->shape).text, size, binding->capacity);
    output->data = binding->tensor.data;
    if (is_delivered(c, i) || size == 0)
        return PTERON_OK;
    if (binding->on_device)
        return pt_buffer_write(c->e->context->device->main,
                               (pt_buffer_part){binding->on_device, 0, size}, from,
                               PTERON_WRITE_AND_WAIT, c->err);
    memcpy(output->data, from, size);
    return PTERON_OK;
}

/* Every output is found before any is delivered, which may write over an input. */
static pteron_status hand_back(const call *c, pteron_tensor *outputs)
{
    for (size_t i = 0; i < c->output_count; i++) {
        PT_TRY(find_output(c, i, &outputs[i]));
        if (c->method && pt_is_complex(c->method->outputs[i]->dtype)) {
            outputs[i].dtype = c->method->outputs[i]->dtype;
            outputs[i].shape[--outputs[i].rank] = 0;
        }
    }
    for (size_t i = 0; i < c->output_count; i++)
        if (c->e->bound_outputs[i].is_set)
            PT_TRY(deliver(c, i, &outputs[i]));
    return PTERON_OK;
}

pteron_status pt_executable_run(pt_executable *e, const pteron_method_info *method,
                                const pteron_tensor *inputs, pteron_tensor *outputs,
                                pteron_error *err)
{
    const pt_sequence *body = e->schedule.body;
    call c = {e, method, body, body->block->parameters.count, body->block->results.count, err};
    e->began_ns = e->context->options.profiles ? pt_monotonic_ns() : 0;
    e->env.fault = false;
    e->env.epoch++;
    for (size_t i = 0; i < c.input_count; i++)
        PT_TRY(check_input(&c, i, inputs ? &inputs[i] : NULL));
    for (size_t i = 0; i < c.input_count; i++)
        PT_TRY(take_input(&c, i));
    if (e->context->pools)
        forget_other_extents(&c);

    direct_outputs(&c);
    pteron_status status = pt_run_body(e, err);
    undirect_outputs(&c);
    return status == PTERON_OK ? hand_back(&c, outputs ? outputs : e->tensors) : status;
}
