#include "runtime/buffer.h"

#include "base/dtype.h"
#include "plan/buffer.h"
#include "runtime/options.h"

static pt_buffer_source source_of(const pteron_device *device)
{
    return (pt_buffer_source){device->main, device->allocator, PT_FOR_THE_APP};
}

pteron_status pt_buffer_adopt(pteron_device *device, pt_buffer *memory, size_t size,
                              pteron_buffer **out, pteron_error *err)
{
    pteron_buffer *buffer = *out = pt_allocate(&device->allocator, sizeof *buffer);
    if (!buffer) {
        pt_buffer_source source = source_of(device);
        pt_buffer_free(&source, memory, size);
        return pt_fail_memory(err, sizeof *buffer);
    }
    atomic_fetch_add(&device->holders, 1);
    *buffer = (pteron_buffer){1, device, memory, {size, pt_buffer_host(device->main, memory)}};
    return PTERON_OK;
}

pteron_status pteron_buffer_create(pteron_device *device, size_t size, const void *data,
                                   pteron_buffer **out, pteron_error *err)
{
    PT_REQUIRE(out, err);
    *out = NULL;
    PT_REQUIRE(device, err);
    pt_buffer_source source = source_of(device);
    pt_buffer *memory;
    PT_TRY(pt_buffer_create(&source, size, &memory, err));
    pteron_status status =
        pt_buffer_fill(device->main, (pt_buffer_part){memory, 0, size}, data, err);
    if (status == PTERON_OK)
        return pt_buffer_adopt(device, memory, size, out, err);
    pt_buffer_free(&source, memory, size);
    return status;
}

void pteron_buffer_free(pteron_buffer *buffer)
{
    if (!buffer || atomic_fetch_sub(&buffer->holders, 1) != 1)
        return;
    pteron_device *device = buffer->device;
    pt_buffer_source source = source_of(device);
    pt_buffer_free(&source, buffer->memory, buffer->info.size);
    pt_release(&device->allocator, buffer);
    pteron_device_free(device);
}

const pteron_buffer_info *pteron_buffer_describe(const pteron_buffer *buffer)
{
    return buffer ? &buffer->info : NULL;
}

static pteron_status check_range(const pteron_buffer *buffer, const char *action, size_t offset,
                                 size_t size, pteron_error *err)
{
    if (offset > buffer->info.size || size > buffer->info.size - offset)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "cannot %s %zu bytes at offset %zu: the buffer has %zu", action, size,
                       offset, buffer->info.size);
    return PTERON_OK;
}

pteron_status pteron_buffer_write(pteron_buffer *buffer, size_t offset, const void *data,
                                  size_t size, pteron_write_mode mode, pteron_error *err)
{
    PT_REQUIRE(buffer, err);
    if (size)
        PT_REQUIRE(data, err);
    PT_TRY(check_range(buffer, "write", offset, size, err));
    if ((unsigned)mode > PTERON_WRITE_DIRECT)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the mode is %d, wanted a pteron_write_mode",
                       (int)mode);
    if (mode == PTERON_WRITE_DIRECT && !buffer->info.host)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "a buffer of %s has no host pointer: write to it through the queue",
                       buffer->device->info.name);
    return pt_buffer_write(buffer->device->main, (pt_buffer_part){buffer->memory, offset, size},
                           data, mode, err);
}

pteron_status pteron_buffer_read(pteron_buffer *buffer, size_t offset, void *data, size_t size,
                                 pteron_dtype dtype, pteron_error *err)
{
    PT_REQUIRE(buffer, err);
    if (size)
        PT_REQUIRE(data, err);
    PT_TRY(check_range(buffer, "read", offset, size, err));
    size_t width = ((size_t)pteron_dtype_bits(dtype) + 7) / 8;
    if (width == 0)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the dtype is %d, wanted a pteron_dtype",
                       (int)dtype);
    if (size % width || offset % width)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "cannot read %zu bytes at offset %zu as %s: wanted multiples of %zu", size,
                       offset, pteron_dtype_name(dtype), width);
    return pt_buffer_read(buffer->device->main, (pt_buffer_part){buffer->memory, offset, size},
                          data, err);
}
