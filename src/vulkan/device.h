/* An open Vulkan device. */
#ifndef PT_VULKAN_DEVICE_H
#define PT_VULKAN_DEVICE_H

#include "plan/backend.h"
#include "plan/weights.h"
#include "vulkan/features.h"

#include <stdatomic.h>

/* What kernels and dispatches are fitted to. */
typedef struct pt_vk_limits {
    int64_t cores;      /* Multiprocessors or compute units; a guess if the driver does not say. */
    int64_t max_groups; /* On one axis of a dispatch. */
    int64_t max_turns;  /* Of all the loops of one thread. Lavapipe cuts more short, silently. */
    int64_t max_work;   /* Multiplications in one submit, which a watchdog must have time for. */
} pt_vk_limits;

typedef struct pt_vk_device {
    pt_backend backend;
    pt_vk_api vk;
    VkDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    pt_vk_limits limits;
    pt_vk_abilities abilities;

    bool is_unified;         /* Shaders lose nothing by working in memory that the host can read. */
    bool maps_device_memory; /* The host may write to it, where a memory type allows that. */
    atomic_size_t held_bytes;

    VkQueue queue;
    uint32_t queue_family;
    uint32_t timestamp_bits;
    pt_mutex queue_mutex;
    atomic_bool is_lost;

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

#endif
