#include "runtime/binding.h"

#include "runtime/options.h"

static pteron_status locate(const pteron_binding *given, const pteron_device *device,
                            pt_binding *out, pteron_error *err)
{
    pteron_buffer *buffer = given->buffer;
    *out = (pt_binding){true, given->tensor, given->capacity, buffer};
    if (!buffer)
        return PTERON_OK;
    if (given->tensor.data)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "it has both host memory and a buffer");
    bool is_host = buffer->device->main->uses_host_memory;
    if (!is_host && buffer->device != device)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the buffer belongs to a device (%s) that is not the session's (%s)",
                       buffer->device->info.name, device->info.name);
    out->tensor.data = buffer->info.host;
    out->capacity = buffer->info.size;
    out->on_device = is_host ? NULL : buffer->memory;
    return PTERON_OK;
}

static pteron_status check_room(const pt_binding *binding, const pteron_tensor *tensor,
                                pteron_error *err)
{
    size_t size = pteron_tensor_bytes(tensor);
    if (size > binding->capacity)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "%s takes %zu bytes, and there is room for %zu",
                       pt_type_text(tensor->dtype, tensor->rank, tensor->shape).text, size,
                       binding->capacity);
    if (binding->capacity && !binding->buffer && !binding->tensor.data)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "it has neither host memory nor a buffer");
    return PTERON_OK;
}

static pteron_status check_input(pt_binding *binding, const pteron_tensor_info *info,
                                 pteron_error *err)
{
    const pteron_tensor *t = &binding->tensor;
    if (t->dtype != info->dtype || t->rank != info->rank || pteron_tensor_bytes(t) == SIZE_MAX)
        return pt_fail(err, PTERON_BAD_INPUT, "it is %s, wanted %s",
                       pt_type_text(t->dtype, t->rank, t->shape).text,
                       pt_type_text(info->dtype, info->rank, info->shape).text);
    if (!binding->buffer)
        binding->capacity = pteron_tensor_bytes(t);
    return check_room(binding, t, err);
}

static pteron_status check_output(const pt_binding *binding, const pteron_tensor_info *info,
                                  pteron_error *err)
{
    pteron_tensor least = {NULL, info->dtype, info->rank};
    for (int axis = 0; axis < info->rank; axis++)
        least.shape[axis] = info->dynamic_axes >> axis & 1 ? 0 : info->shape[axis];
    return check_room(binding, &least, err);
}

pteron_status pt_binding_set(pt_binding *binding, const pteron_binding *given,
                             const pteron_device *device, const pteron_tensor_info *info,
                             bool is_input, pteron_error *err)
{
    pt_binding next = {0};
    if (given) {
        pteron_binding whole;
        PT_TRY(pt_options_read(&whole, sizeof whole, given, err));
        PT_TRY(locate(&whole, device, &next, err));
        PT_TRY(is_input ? check_input(&next, info, err) : check_output(&next, info, err));
    }
    if (next.buffer)
        atomic_fetch_add(&next.buffer->holders, 1);
    pteron_buffer_free(binding->buffer);
    *binding = next;
    return PTERON_OK;
}

bool pt_bindings_overlap(const pt_binding *a, const pt_binding *b)
{
    if (a->on_device && a->on_device == b->on_device)
        return true;
    return a->tensor.data && b->tensor.data &&
           pt_overlap(a->tensor.data, a->capacity, b->tensor.data, b->capacity);
}
