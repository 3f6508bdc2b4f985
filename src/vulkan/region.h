/* The back end's pt_buffer: a buffer of its own, or a part of one of the application's. */
#ifndef PT_VULKAN_REGION_H
#define PT_VULKAN_REGION_H

#include "vulkan/transfer.h"

typedef struct pt_vk_region {
    pt_vk_buffer buffer;
    size_t offset, size;
    pt_buffer_use use;
    uint64_t serial; /* Not 0, and no other region of the device ever has it. */

    pt_mutex mutex;          /* For the transfer, */
    pt_vk_transfer transfer; /* whose commands are pending while a queued write may be. */
    bool was_transferred;
} pt_vk_region;

static inline pt_vk_region *pt_vk_region_of(pt_buffer *buffer)
{
    return (pt_vk_region *)buffer;
}

pteron_status pt_vk_region_wrap(pt_vk_device *device, VkBuffer handle, VkDeviceSize offset,
                                size_t size, pt_buffer **out, pteron_error *err);

/* These are pt_buffer_ops. */
pteron_status pt_vk_region_create(pt_backend *backend, size_t size, pt_buffer_use use,
                                  pt_buffer **out, pteron_error *err);
void pt_vk_region_free(pt_backend *backend, pt_buffer *buffer);
void *pt_vk_region_host(pt_backend *backend, pt_buffer *buffer);
pteron_status pt_vk_region_write(pt_backend *backend, pt_buffer_part to, const void *data,
                                 pteron_write_mode mode, pteron_error *err);
pteron_status pt_vk_region_read(pt_backend *backend, pt_buffer_part from, void *data,
                                pteron_error *err);

#endif
