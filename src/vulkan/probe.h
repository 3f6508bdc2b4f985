/* Finding out whether the direct shaders suit a device. Vulkan leaves it to the driver which lane
 * holds which element of a matrix, and has no way to ask, so the device is given a test. */
#ifndef PT_VULKAN_PROBE_H
#define PT_VULKAN_PROBE_H

#include "vulkan/device.h"

/* Sets the device's `mates`. Only the first call that succeeds does any work. */
pteron_status pt_vk_probe(pt_vk_device *device, pteron_error *err);

/* The test itself. */
pteron_status pt_vk_passes_probe(pt_vk_device *device, bool *passes, pteron_error *err);

#endif
