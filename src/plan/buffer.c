#include "plan/buffer.h"

#include "base/checked.h"

static size_t room_for(const pt_backend *backend, size_t size)
{
    return pt_round_up(size ? size : 1, backend->alignment);
}

pteron_status pt_buffer_create(const pt_buffer_source *source, size_t size, pt_buffer **out,
                               pteron_error *err)
{
    pt_backend *backend = source->backend;
    *out = NULL;
    if (size > PTRDIFF_MAX)
        return pt_fail_memory(err, size);
    if (!backend->uses_host_memory)
        return backend->ops->buffers.create(backend, size, source->use, out, err);
    size_t room = room_for(backend, size);
    *out = pt_allocate(&source->allocator, room);
    if (!*out)
        return pt_fail_memory(err, room);
    atomic_fetch_add(&backend->held_bytes, room);
    return PTERON_OK;
}

void pt_buffer_free(const pt_buffer_source *source, pt_buffer *buffer, size_t size)
{
    pt_backend *backend = source->backend;
    if (!buffer)
        return;
    if (!backend->uses_host_memory) {
        backend->ops->buffers.free(backend, buffer);
        return;
    }
    atomic_fetch_sub(&backend->held_bytes, room_for(backend, size));
    pt_release(&source->allocator, buffer);
}

void *pt_buffer_host(pt_backend *backend, pt_buffer *buffer)
{
    return backend->uses_host_memory ? buffer : backend->ops->buffers.host(backend, buffer);
}

pteron_status pt_buffer_write(pt_backend *backend, pt_buffer_part to, const void *data,
                              pteron_write_mode mode, pteron_error *err)
{
    if (to.size == 0)
        return PTERON_OK;
    if (!backend->uses_host_memory)
        return backend->ops->buffers.write(backend, to, data, mode, err);
    memmove((char *)to.buffer + to.offset, data, to.size);
    return PTERON_OK;
}

pteron_status pt_buffer_read(pt_backend *backend, pt_buffer_part from, void *data,
                             pteron_error *err)
{
    if (from.size == 0)
        return PTERON_OK;
    if (!backend->uses_host_memory)
        return backend->ops->buffers.read(backend, from, data, err);
    memmove(data, (char *)from.buffer + from.offset, from.size);
    return PTERON_OK;
}

pteron_status pt_buffer_fill(pt_backend *backend, pt_buffer_part to, const void *data,
                             pteron_error *err)
{
    if (to.size == 0)
        return PTERON_OK;
    if (data)
        return pt_buffer_write(backend, to, data, PTERON_WRITE_AND_WAIT, err);
    if (backend->uses_host_memory) {
        memset((char *)to.buffer + to.offset, 0, to.size);
        return PTERON_OK;
    }
    void *zeros = pt_allocate_zeroed(&backend->allocator, 1, to.size);
    if (!zeros)
        return pt_fail_memory(err, to.size);
    pteron_status status = pt_buffer_write(backend, to, zeros, PTERON_WRITE_AND_WAIT, err);
    pt_release(&backend->allocator, zeros);
    return status;
}
