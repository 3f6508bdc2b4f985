/* Fitting matvec.glsl to a product of few rows. */
#ifndef PT_VULKAN_KERNELS_MATVEC_H
#define PT_VULKAN_KERNELS_MATVEC_H

#include "vulkan/dispatch.h"
#include "vulkan/kernels/tiling.h"

enum { PT_VK_FEW_ROWS = 4 };

/* For a pass that has a product's operands and options. */
void pt_vk_fit_matvec(const pt_vk_step *step, pt_vk_pass *pass, pt_vk_sizes typical);
pt_vk_pass *pt_vk_matvec_pass(const pt_vk_step *step); /* Which it must have. */
void pt_vk_emit_matvec(pt_vk_recorder *r, pt_vk_dispatch *d, pt_vk_sizes sizes);

#endif
