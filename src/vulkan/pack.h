/* Laying constants out as the shaders read them. */
#ifndef PT_VULKAN_PACK_H
#define PT_VULKAN_PACK_H

#include "vulkan/step.h"

/* `source` is a dense tensor for a verbatim recipe, and otherwise has any strides. */
size_t pt_vk_packed_size(const pt_tensor *source, const pt_vk_recipe *recipe);
void pt_vk_pack(const pt_tensor *source, const pt_vk_recipe *recipe, uint8_t *to);

#endif
