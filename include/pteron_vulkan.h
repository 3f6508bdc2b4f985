/* Pteron on an application's own Vulkan device, with its buffers, images and semaphores.
 *
 * What pteron.h says of every function holds here too. A library that was built without Vulkan has
 * none of these functions.
 *
 * Pteron's work on the queue sees what earlier compute and transfer commands on it wrote. Any other
 * writer needs a barrier to those stages, or a semaphore. When a run returns, its work is done. */
#ifndef PTERON_VULKAN_H
#define PTERON_VULKAN_H

#include "pteron.h"

#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The application's device ---- */

/* Its Vulkan objects must outlive the pteron_device, and the sessions and buffers that are made on
 * that. Pteron destroys none of them, and opens no loader of its own. */
typedef struct pteron_vulkan_options {
    size_t size; /* sizeof(pteron_vulkan_options) */
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    VkInstance instance;
    uint32_t api_version; /* The instance's. 0: 1.1, the least. The faster tiers need 1.3. */
    VkPhysicalDevice physical_device;

    /* pteron_vulkan_ask needs none of the rest. */
    VkDevice device;
    const VkDeviceCreateInfo *made_with; /* Pteron uses only what this enabled. NULL: nothing. */
    VkQueue queue;
    uint32_t queue_family; /* It must compute. */

    /* Both or neither. Pteron holds the lock for each vkQueueSubmit, on any thread that calls it.
     * Without one, the application must not use the queue during a call of Pteron's. */
    void (*lock_queue)(void *context);
    void (*unlock_queue)(void *context);
    void *context;
} pteron_vulkan_options;

/* What Pteron would create a device with, all of which the physical device has. It can do without
 * any of it, more slowly, but Vulkan itself requires the portability subset where that is listed.
 */
typedef struct pteron_vulkan_wants {
    /* For VkDeviceCreateInfo's pNext, or NULL. The application may turn more on in its structs. */
    void *features;
    uint32_t extension_count;
    const char *const *extensions;
} pteron_vulkan_wants;

/* `allocator` may be NULL. On failure *out is NULL. */
PTERON_API pteron_status pteron_vulkan_ask(const pteron_vulkan_options *vulkan,
                                           const pteron_allocator *allocator,
                                           pteron_vulkan_wants **out, pteron_error *err);

PTERON_API void pteron_vulkan_wants_free(pteron_vulkan_wants *wants);

/* As pteron_device_open, but `options` has no name. What follows is only for such a device. */
PTERON_API pteron_status pteron_vulkan_device_open(const pteron_vulkan_options *vulkan,
                                                   const pteron_device_options *options,
                                                   pteron_device **out, pteron_error *err);

/* ---- Buffers ---- */

/* Makes a pteron_buffer of the `size` bytes from `offset` on, and never touches the others. It has
 * no host pointer. The VkBuffer stays the application's, and must outlive it and its bindings. Its
 * usage must include STORAGE_BUFFER, TRANSFER_SRC and TRANSFER_DST, and the queue's family must own
 * it. For use in place, make `offset` a multiple of 256 and `size` of 16; shaders may otherwise
 * work on a copy in the device's memory. To have an output replace an input, bind one wrap as both,
 * not two that overlap. On failure *out is NULL. */
PTERON_API pteron_status pteron_vulkan_buffer_wrap(pteron_device *device, VkBuffer buffer,
                                                   VkDeviceSize offset, size_t size,
                                                   pteron_buffer **out, pteron_error *err);

/* ---- Images ---- */

/* A rectangle of a two-dimensional colour image whose usage includes TRANSFER_SRC. */
typedef struct pteron_vulkan_image {
    size_t size; /* sizeof(pteron_vulkan_image) */
    VkImage image;
    VkFormat format; /* Uncompressed. For a plane, the format that is compatible with it. */
    VkImageAspectFlags plane; /* Such as VK_IMAGE_ASPECT_PLANE_0_BIT. 0: it has no planes. */
    uint32_t mip_level, array_layer;
    VkRect2D area;

    VkImageLayout layout;       /* That earlier commands leave it in. */
    VkImageLayout final_layout; /* 0: the same. */

    /* VK_QUEUE_FAMILY_EXTERNAL or _FOREIGN_EXT, to take it from a camera and to give it back. 0:
     * the queue's family owns it. */
    uint32_t external_family;
} pteron_vulkan_image;

/* Queues a copy of the texels, row after row with no gaps, to `offset` in the buffer. That must be
 * a multiple of four bytes and of a texel from the start of the VkBuffer. The copy follows all
 * earlier commands on the queue, and precedes all later ones. So the image is free again once a
 * later run, or a read of the buffer, has returned, or a later semaphore is signalled. */
PTERON_API pteron_status pteron_vulkan_copy_image(const pteron_vulkan_image *image,
                                                  pteron_buffer *buffer, size_t offset,
                                                  pteron_error *err);

/* ---- Semaphores ----
 *
 * `value` is for a timeline semaphore, and 0 for a binary one. Neither call blocks. */

/* Makes all later work on the queue wait for the semaphore. */
PTERON_API pteron_status pteron_vulkan_wait(pteron_device *device, VkSemaphore semaphore,
                                            uint64_t value, pteron_error *err);

/* Signals it once all earlier work on the queue is done. */
PTERON_API pteron_status pteron_vulkan_signal(pteron_device *device, VkSemaphore semaphore,
                                              uint64_t value, pteron_error *err);

#ifdef __cplusplus
}
#endif

#endif
