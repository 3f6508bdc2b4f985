/* An open Vulkan device, and the command buffers that are run on its queue. */
#ifndef PT_VULKAN_DEVICE_H
#define PT_VULKAN_DEVICE_H

#include "plan/backend.h"
#include "plan/weights.h"
#include "vulkan/api.h"

/* What kernels and dispatches are fitted to. */
typedef struct pt_vk_limits {
    int64_t cores;      /* Multiprocessors or compute units; a guess if the driver does not say. */
    int64_t max_groups; /* On one axis of a dispatch. */
    int64_t max_turns;  /* Of all the loops of one thread. Lavapipe cuts more short, silently. */
} pt_vk_limits;

typedef struct pt_vk_device {
    pt_backend backend;
    pt_vk_api vk;
    VkDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    pt_vk_limits limits;

    VkQueue queue;
    uint32_t queue_family;
    pt_mutex queue_mutex;

    struct pt_vk_pipelines *pipelines;
    pt_weight_cache weights;
    pt_text name, description;
} pt_vk_device;

static inline pt_vk_device *pt_vk_device_of(pt_backend *backend)
{
    return (pt_vk_device *)backend;
}

/* The device starts zeroed but for its allocator. Close it even if opening fails. */
pteron_status pt_vk_device_open(pt_vk_device *device, int choice, pteron_error *err);
void pt_vk_device_close(pt_vk_device *device);

/* A command buffer that can be run many times, by one thread at a time. It starts zeroed. */
typedef struct pt_vk_commands {
    VkCommandPool pool;
    VkCommandBuffer buffer;
    VkFence fence;
} pt_vk_commands;

/* The kinds of work that a barrier stands between, a bit for each. */
typedef enum pt_vk_work { PT_VK_COMPUTE = 1, PT_VK_TRANSFER = 2, PT_VK_HOST = 4 } pt_vk_work;

/* The commands see all that earlier ones on the queue wrote, and the host sees all they write. */
pteron_status pt_vk_commands_begin(pt_vk_device *device, pt_vk_commands *commands,
                                   pteron_error *err);
pteron_status pt_vk_commands_end(pt_vk_device *device, pt_vk_commands *commands, pteron_error *err);
void pt_vk_barrier(pt_vk_device *device, pt_vk_commands *commands, unsigned before, unsigned after);

/* Returns once the device has finished them. */
pteron_status pt_vk_commands_run(pt_vk_device *device, pt_vk_commands *commands, pteron_error *err);
void pt_vk_commands_free(pt_vk_device *device, pt_vk_commands *commands);

#endif
