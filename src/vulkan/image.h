/* Copying from an application's image. */
#ifndef PT_VULKAN_IMAGE_H
#define PT_VULKAN_IMAGE_H

#include "vulkan/region.h"

/* As pteron_vulkan_copy_image. */
pteron_status pt_vk_copy_image(const pteron_vulkan_image *image, pt_vk_region *to, size_t offset,
                               pteron_error *err);

#endif
