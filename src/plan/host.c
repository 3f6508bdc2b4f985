#include "plan/host.h"

pteron_status pt_host_buffer_create(pt_backend *backend, size_t size, pt_buffer **out,
                                    pteron_error *err)
{
    *out = pt_allocate(&backend->allocator, size);
    return *out ? PTERON_OK : pt_fail_memory(err, size);
}

void pt_host_buffer_free(pt_backend *backend, pt_buffer *buffer)
{
    pt_release(&backend->allocator, buffer);
}

pteron_status pt_host_buffer_write(pt_backend *backend, pt_buffer *buffer, const void *data,
                                   size_t size, pteron_error *err)
{
    (void)backend, (void)err;
    memcpy(buffer, data, size);
    return PTERON_OK;
}

pteron_status pt_host_buffer_read(pt_backend *backend, pt_buffer *buffer, void *data, size_t size,
                                  pteron_error *err)
{
    (void)backend, (void)err;
    memcpy(data, buffer, size);
    return PTERON_OK;
}
