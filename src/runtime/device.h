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

    bool is_auto;          /* Its sessions may leave the GPU for the CPU. */
    pteron_device *parent; /* If not NULL, this is only that one's CPU, and holds it. */
    pteron_error reason;   /* The info's. */
};

struct pteron_vulkan_options;

/* As pteron_device_open, on an application's Vulkan device if `theirs` is not NULL. */
pteron_status pt_device_open(const pteron_device_options *options,
                             const struct pteron_vulkan_options *theirs, pteron_device **out,
                             pteron_error *err);

/* A device that is the CPU of one that has a GPU. NULL if memory ran out. */
pteron_device *pt_device_cpu_of(pteron_device *parent, const char *reason);

#endif
