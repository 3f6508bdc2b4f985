/* The Vulkan back end. */
#ifndef PT_VULKAN_VULKAN_H
#define PT_VULKAN_VULKAN_H

#include "plan/backend.h"

enum {
    PT_VULKAN_BEST = -1,          /* A software device only if there is no other. */
    PT_VULKAN_BEST_HARDWARE = -2, /* Never a software device. */
};

struct pteron_vulkan_options;

/* `choice` is one of those, or an index in pt_vulkan_list's order. It is ignored if there is an
 * application's device in `theirs`. `cache_dir` may be NULL. Without a loader or such a device, it
 * fails with PTERON_NO_DEVICE. */
pteron_status pt_vulkan_open(const pteron_allocator *allocator, int choice,
                             const struct pteron_vulkan_options *theirs, const char *cache_dir,
                             pt_backend **out, pteron_error *err);

void pt_vulkan_purge(pt_backend *backend); /* As pteron_device_purge. */

/* Having no loader or no device is not an error. */
pteron_status pt_vulkan_list(void (*visit)(void *context, const pteron_device_info *info),
                             void *context, pteron_error *err);

#endif
