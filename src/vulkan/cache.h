/* The driver's compiled pipelines, kept in a file from one process to the next.
 *
 * Drivers have crashed on damaged data, so none reaches one before it has been checked. A file that
 * is missing, damaged, foreign or cannot be written is never an error: the pipelines are compiled.
 */
#ifndef PT_VULKAN_CACHE_H
#define PT_VULKAN_CACHE_H

#include "vulkan/device.h"

/* Zeroed, it keeps nothing. */
typedef struct pt_vk_cache {
    VkPipelineCache handle;
    char *folder;
    pt_mutex mutex;    /* Held while saving. */
    size_t saved_size; /* Of the driver's data, which only grows, when the file last had it all. */
} pt_vk_cache;

/* Close it even if opening fails. */
pteron_status pt_vk_cache_open(pt_vk_device *device, pt_vk_cache *cache, const char *folder,
                               pteron_error *err);
void pt_vk_cache_close(pt_vk_device *device, pt_vk_cache *cache);

/* Adds the driver's new pipelines, if there are any, to those that the file has by now. Threads may
 * call it at once. */
void pt_vk_cache_save(pt_vk_device *device, pt_vk_cache *cache);

#endif
