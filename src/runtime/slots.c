#include "runtime/slots.h"

pteron_tensor pt_public_tensor(const pt_tensor *t, void *data)
{
    pteron_tensor tensor = {data, t->dtype, t->rank};
    memcpy(tensor.shape, t->shape, sizeof tensor.shape);
    return tensor;
}

pteron_status pt_check_arithmetic(const pt_executable *e, pteron_error *err)
{
    if (e->env.fault)
        return pt_fail(err, PTERON_BAD_INPUT,
                       "with these inputs, integer arithmetic overflows or divides by zero");
    return PTERON_OK;
}

void pt_slot_release(pt_executable *e, uint32_t slot)
{
    pt_slot *s = &e->slots[slot];
    pt_buffer_free(&e->context->host.source, s->memory, s->capacity);
    s->memory = NULL;
    s->capacity = 0;
}

pteron_status pt_slot_reserve(pt_executable *e, uint32_t slot, size_t size, pteron_error *err)
{
    pt_slot *s = &e->slots[slot];
    if (!s->memory || size > s->capacity) {
        pt_buffer *memory;
        pt_slot_release(e, slot);
        PT_TRY(pt_buffer_create(&e->context->host.source, size, &memory, err));
        s->memory = memory;
        s->capacity = size;
    }
    s->data = s->memory;
    s->on_device = NULL;
    return PTERON_OK;
}

/* A host pointer would miss the writes that are still in the queue, so the back end reads it. */
pteron_status pt_slot_fetch(pt_executable *e, uint32_t slot, pteron_error *err)
{
    pt_slot *s = &e->slots[slot];
    pt_buffer_part part = {s->on_device, 0, s->size};
    if (s->data || !part.buffer)
        return PTERON_OK;
    PT_TRY(pt_slot_reserve(e, slot, part.size, err));
    s->on_device = part.buffer;
    return pt_buffer_read(e->context->device->main, part, s->data, err);
}

pteron_status pt_slot_locate(pt_executable *e, const pt_host_ref *ref, pt_tensor *out,
                             pteron_error *err)
{
    *out = pt_value_tensor(ref->value, &e->env);
    if (ref->slot == PT_NO_SLOT) {
        out->data = (void *)pt_root(ref->value)->node->data;
    } else {
        PT_TRY(pt_slot_fetch(e, ref->slot, err));
        out->data = e->slots[ref->slot].data;
    }
    return pt_check_arithmetic(e, err);
}

pteron_status pt_slot_copy(pt_executable *e, const pt_tensor *from, uint32_t slot,
                           pteron_tensor *copy, pteron_error *err)
{
    *copy = pt_public_tensor(from, NULL);
    PT_TRY(pt_slot_reserve(e, slot, pteron_tensor_bytes(copy), err));
    copy->data = e->slots[slot].data;
    pt_tensor_copy(from, copy->data);
    return PTERON_OK;
}

pteron_status pt_slot_expose(pt_executable *e, const pt_host_ref *ref, bool must_own,
                             pteron_tensor *out, pteron_error *err)
{
    pt_tensor t;
    PT_TRY(pt_slot_locate(e, ref, &t, err));
    if (!pt_tensor_is_dense(&t) || pt_is_packed(t.dtype) || (must_own && ref->is_borrowed))
        return pt_slot_copy(e, &t, ref->spare_slot, out, err);
    *out = pt_public_tensor(&t, pt_tensor_start(&t));
    return PTERON_OK;
}
