/* Buffers, and the choice of their memory. */
#ifndef PT_VULKAN_BUFFER_H
#define PT_VULKAN_BUFFER_H

#include "vulkan/commands.h"

/* All but the first are mapped. */
typedef enum pt_vk_residence {
    PT_VK_ON_DEVICE,
    PT_VK_FOR_WRITING, /* In the device's memory if it can be, where the host reads very slowly. */
    PT_VK_FOR_READING, /* Cached if it can be. */
    PT_VK_SHARED,      /* The same, and never in need of a flush. */
} pt_vk_residence;

typedef struct pt_vk_buffer {
    VkBuffer handle;
    size_t size;
    VkDeviceMemory memory; /* None if the buffer is the application's. */
    size_t memory_size;
    VkMemoryPropertyFlags properties;
    uint8_t *mapped;
} pt_vk_buffer;

typedef struct pt_vk_range {
    const pt_vk_buffer *buffer; /* NULL for none. */
    size_t offset, size;
} pt_vk_range;

static inline bool pt_vk_overlap(pt_vk_range a, pt_vk_range b)
{
    return a.buffer == b.buffer && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

/* The buffer starts zeroed. Failing leaves it so, and so does destroying it. */
pteron_status pt_vk_buffer_create(pt_vk_device *device, size_t size, pt_vk_residence residence,
                                  pt_vk_buffer *buffer, pteron_error *err);
void pt_vk_buffer_destroy(pt_vk_device *device, pt_vk_buffer *buffer);

/* Whether shaders run at full speed on a mapped buffer. */
bool pt_vk_suits_shaders(const pt_vk_device *device, const pt_vk_buffer *buffer);

/* After the host has written to a mapped buffer, and before it reads what the device wrote. */
pteron_status pt_vk_buffer_flush(pt_vk_device *device, const pt_vk_buffer *buffer,
                                 pteron_error *err);
pteron_status pt_vk_buffer_refresh(pt_vk_device *device, const pt_vk_buffer *buffer,
                                   pteron_error *err);

/* Copies to.size bytes. */
void pt_vk_copy(pt_vk_device *device, pt_vk_commands *commands, pt_vk_range from, pt_vk_range to);

#endif
