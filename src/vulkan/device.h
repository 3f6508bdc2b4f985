/* An open Vulkan device. */
#ifndef PT_VULKAN_DEVICE_H
#define PT_VULKAN_DEVICE_H

#include "plan/backend.h"
#include "plan/weights.h"
#include "vulkan/features.h"

#include <stdatomic.h>

enum { PT_VK_VECTOR_BYTES = 16 }; /* What a shader loads or stores at once. */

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

    /* The lanes in a team of direct.glsl, or 0 if the direct shaders do not suit the device. Only
     * a caller of pt_vk_probe may read it. */
    int mates;
    bool is_probed;
    pt_mutex probe_mutex;

    bool is_unified;         /* Shaders lose nothing by working in memory that the host can read. */
    bool maps_device_memory; /* The host may write to it, where a memory type allows that. */
    atomic_size_t regions_made;

    VkQueue queue;
    uint32_t queue_family;
    uint32_t timestamp_bits;
    pt_mutex queue_mutex;
    struct {
        void (*lock)(void *context);
        void (*unlock)(void *context);
        void *context;
    } app_lock;
    atomic_bool is_lost;
    int64_t process; /* That opened it. */

    struct pt_vk_pipelines *pipelines;
    pt_weight_cache weights;
    pt_text name, description;
} pt_vk_device;

static inline pt_vk_device *pt_vk_device_of(pt_backend *backend)
{
    return (pt_vk_device *)backend;
}

static inline bool pt_vk_is_borrowed(const pt_vk_device *device)
{
    return !device->vk.loader;
}

/* A device with one core is a software one, whose time goes into compiling. Kernels then unroll
 * nothing, split nothing and take the simplest tile. */
static inline bool pt_vk_has_many_cores(const pt_vk_device *device)
{
    return device->limits.cores > 1;
}

/* A forked child has none of the driver's threads, so even freeing could hang. It frees nothing. */
static inline bool pt_vk_is_inherited(const pt_vk_device *device)
{
    return device->process != pt_process_id();
}

/* Fails if the device is inherited or lost. */
pteron_status pt_vk_device_check(const pt_vk_device *device, pteron_error *err);

/* The device starts zeroed but for its allocator. Close it even if opening fails. */
pteron_status pt_vk_device_open(pt_vk_device *device, int choice, pteron_error *err);
pteron_status pt_vk_device_borrow(pt_vk_device *device, const pteron_vulkan_options *theirs,
                                  pteron_error *err);
void pt_vk_device_close(pt_vk_device *device);

/* What Pteron would make a device with. `request` must not move. */
pteron_status pt_vk_device_ask(const pteron_vulkan_options *theirs,
                               const pteron_allocator *allocator, pt_vk_request *request,
                               pteron_error *err);

#endif
