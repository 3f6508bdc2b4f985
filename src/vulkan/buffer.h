/* Buffers in the device's memory and in the host's, and copies between them. */
#ifndef PT_VULKAN_BUFFER_H
#define PT_VULKAN_BUFFER_H

#include "vulkan/device.h"

typedef enum pt_vk_residence {
    PT_VK_ON_DEVICE,
    PT_VK_STAGING, /* Mapped, and cached if it can be: reading uncached memory is very slow. */
} pt_vk_residence;

typedef struct pt_vk_buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    size_t size;
    uint8_t *mapped;
    bool is_coherent;
} pt_vk_buffer;

typedef struct pt_vk_range {
    const pt_vk_buffer *buffer; /* NULL for none. */
    size_t offset, size;
} pt_vk_range;

/* The buffer starts zeroed. Destroy it even if this fails; that leaves it zeroed again. */
pteron_status pt_vk_buffer_create(pt_vk_device *device, size_t size, pt_vk_residence residence,
                                  pt_vk_buffer *buffer, pteron_error *err);
void pt_vk_buffer_destroy(pt_vk_device *device, pt_vk_buffer *buffer);

void pt_vk_copy(pt_vk_device *device, pt_vk_commands *commands, pt_vk_range from, pt_vk_range to);

/* Runs commands that read what the host wrote to `staging`, or write what it will read there. */
pteron_status pt_vk_run_staged(pt_vk_device *device, pt_vk_commands *commands,
                               const pt_vk_buffer *staging, pteron_error *err);

/* Writes that reach the device in batches. To make one, set the first two fields. */
typedef struct pt_vk_upload {
    pt_vk_device *device;
    size_t expected; /* Bytes in all. */
    pt_vk_buffer staging;
    size_t used;
    pt_vk_commands commands;
} pt_vk_upload;

/* Gives the memory in which to put the contents of a range that is not empty. */
pteron_status pt_vk_upload_add(pt_vk_upload *upload, pt_vk_range to, uint8_t **contents,
                               pteron_error *err);

/* Sends what is left unless `status` is a failure, and frees the upload either way. */
pteron_status pt_vk_upload_finish(pt_vk_upload *upload, pteron_status status, pteron_error *err);

/* Both start at the buffer's first byte. */
pteron_status pt_vk_buffer_write(pt_vk_device *device, const pt_vk_buffer *buffer, const void *data,
                                 size_t size, pteron_error *err);
pteron_status pt_vk_buffer_read(pt_vk_device *device, const pt_vk_buffer *buffer, void *data,
                                size_t size, pteron_error *err);

#endif
