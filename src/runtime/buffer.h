/* The app's buffers. */
#ifndef PT_RUNTIME_BUFFER_H
#define PT_RUNTIME_BUFFER_H

#include "runtime/device.h"

struct pteron_buffer {
    atomic_size_t holders; /* Its handle, and each binding. */
    pteron_device *device;
    pt_buffer *memory; /* Of the device's main back end. */
    pteron_buffer_info info;
};

/* Makes a handle for a back end's buffer, which it takes over even if it fails. */
pteron_status pt_buffer_adopt(pteron_device *device, pt_buffer *memory, size_t size,
                              pteron_buffer **out, pteron_error *err);

#endif
