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

#endif
