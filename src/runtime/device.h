/* A device: a back end, and the CPU for whatever that declines. */
#ifndef PT_RUNTIME_DEVICE_H
#define PT_RUNTIME_DEVICE_H

#include "plan/backend.h"

#include <stdatomic.h>

struct pteron_device {
    atomic_size_t holders; /* Its handle, each session and each buffer. */
    pteron_allocator allocator;
    pt_backend *main;
    pt_backend *host; /* The same, unless the main one is a GPU. */
    bool optimizes;   /* The reference device runs graphs as they were imported. */
    pteron_device_info info;
};

struct pteron_vulkan_options;

/* As pteron_device_open, on an application's Vulkan device if `theirs` is not NULL. */
pteron_status pt_device_open(const pteron_device_options *options,
                             const struct pteron_vulkan_options *theirs, pteron_device **out,
                             pteron_error *err);

#endif
