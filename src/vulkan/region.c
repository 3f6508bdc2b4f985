#include "vulkan/region.h"

static pt_vk_region *new_region(pt_vk_device *device, size_t size)
{
    pt_vk_region *region = pt_allocate(&device->backend.allocator, sizeof *region);
    if (!region)
        return NULL;
    *region = (pt_vk_region){.size = size, .serial = ++device->regions_made, .transfer = {device}};
    region->mutex = PT_MUTEX_INIT;
    return region;
}

pteron_status pt_vk_region_create(pt_backend *backend, size_t size, pt_buffer_use use,
                                  pt_buffer **out, pteron_error *err)
{
    pt_vk_device *device = pt_vk_device_of(backend);
    *out = NULL;
    PT_TRY(pt_vk_device_check(device, err));
    pt_vk_region *region = new_region(device, size);
    if (!region)
        return pt_fail_memory(err, sizeof *region);
    region->use = use;
    bool is_shared = use == PT_FOR_THE_APP && device->is_unified;
    pteron_status status = pt_vk_buffer_create(
        device, size, is_shared ? PT_VK_SHARED : PT_VK_ON_DEVICE, &region->buffer, err);
    if (status == PTERON_OK)
        *out = (pt_buffer *)region;
    else
        pt_vk_region_free(backend, (pt_buffer *)region);
    return status;
}

pteron_status pt_vk_region_wrap(pt_vk_device *device, VkBuffer handle, VkDeviceSize offset,
                                size_t size, pt_buffer **out, pteron_error *err)
{
    /* Vulkan tells only how much memory a buffer takes, which is at least its size. */
    VkMemoryRequirements needs;
    device->vk.GetBufferMemoryRequirements(device->handle, handle, &needs);
    uint64_t most = needs.size < SIZE_MAX ? needs.size : SIZE_MAX;
    *out = NULL;
    if (offset > most || size > most - offset)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "cannot wrap %zu bytes at offset %" PRIu64
                       ": the VkBuffer has at most %" PRIu64,
                       size, offset, most);
    pt_vk_region *region = new_region(device, size);
    if (!region)
        return pt_fail_memory(err, sizeof *region);
    *out = (pt_buffer *)region;
    region->buffer = (pt_vk_buffer){handle, offset + size};
    region->offset = offset;
    region->use = PT_FOR_THE_APP;
    return PTERON_OK;
}

void pt_vk_region_free(pt_backend *backend, pt_buffer *buffer)
{
    pt_vk_device *device = pt_vk_device_of(backend);
    pt_vk_region *region = pt_vk_region_of(buffer);
    if (pt_vk_is_inherited(device))
        return;
    pt_vk_transfer_free(&region->transfer);
    if (region->buffer.memory)
        pt_vk_buffer_destroy(device, &region->buffer);
    pt_mutex_destroy(&region->mutex);
    pt_release(&backend->allocator, region);
}

void *pt_vk_region_host(pt_backend *backend, pt_buffer *buffer)
{
    (void)backend;
    return pt_vk_region_of(buffer)->buffer.mapped;
}

static pt_vk_range range_of(pt_buffer_part part)
{
    const pt_vk_region *region = pt_vk_region_of(part.buffer);
    return (pt_vk_range){&region->buffer, region->offset + part.offset, part.size};
}

/* Making staging memory takes longer than most copies, so an app's buffer keeps it from its second
 * copy on. The first only gives it its initial contents. */
static void end_transfer(pt_vk_region *region)
{
    if (region->use != PT_FOR_THE_APP || !region->was_transferred)
        pt_vk_transfer_free(&region->transfer);
    region->was_transferred = true;
}

static pteron_status write_range(pt_vk_region *region, pt_vk_range to, const void *data,
                                 pteron_write_mode mode, pteron_error *err)
{
    if (region->buffer.mapped) {
        PT_TRY(pt_vk_transfer_wait(&region->transfer, err));
        memmove(region->buffer.mapped + to.offset, data, to.size);
        return PTERON_OK;
    }
    PT_TRY(pt_vk_transfer_write(&region->transfer, to, data, err));
    if (mode == PTERON_WRITE_QUEUED)
        return PTERON_OK;
    PT_TRY(pt_vk_commands_watch(region->transfer.device, &region->transfer.commands, err));
    end_transfer(region);
    return PTERON_OK;
}

static pteron_status read_range(pt_vk_region *region, pt_vk_range from, void *data,
                                pteron_error *err)
{
    if (region->buffer.mapped) {
        PT_TRY(pt_vk_transfer_wait(&region->transfer, err));
        memmove(data, region->buffer.mapped + from.offset, from.size);
        return PTERON_OK;
    }
    PT_TRY(pt_vk_transfer_read(&region->transfer, from, data, err));
    end_transfer(region);
    return PTERON_OK;
}

pteron_status pt_vk_region_write(pt_backend *backend, pt_buffer_part to, const void *data,
                                 pteron_write_mode mode, pteron_error *err)
{
    pt_vk_region *region = pt_vk_region_of(to.buffer);
    PT_TRY(pt_vk_device_check(pt_vk_device_of(backend), err));
    pt_mutex_lock(&region->mutex);
    pteron_status status = write_range(region, range_of(to), data, mode, err);
    pt_mutex_unlock(&region->mutex);
    return status;
}

pteron_status pt_vk_region_read(pt_backend *backend, pt_buffer_part from, void *data,
                                pteron_error *err)
{
    pt_vk_region *region = pt_vk_region_of(from.buffer);
    PT_TRY(pt_vk_device_check(pt_vk_device_of(backend), err));
    pt_mutex_lock(&region->mutex);
    pteron_status status = read_range(region, range_of(from), data, err);
    pt_mutex_unlock(&region->mutex);
    return status;
}
