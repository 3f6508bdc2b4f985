/* What the kernel of products does for join_siblings.c. */
#ifndef PT_VULKAN_KERNELS_SIBLINGS_H
#define PT_VULKAN_KERNELS_SIBLINGS_H

#include "vulkan/dispatch.h"

enum { PT_VK_MOST_SIBLINGS = TABLE_ROWS };

/* A view that reaches an operand of every sibling, and the element at which each one's starts. That
 * is -1 for one that lacks it. */
typedef struct pt_vk_spanned {
    pt_vk_view view;
    int32_t starts[PT_VK_MOST_SIBLINGS];
} pt_vk_spanned;

typedef struct pt_vk_siblings {
    size_t count;
    pt_vk_spanned w, bias, result;
} pt_vk_siblings;

/* Gives each its recipes, and the first the passes for all. */
void pt_vk_describe_siblings(pt_vk_step *members, size_t count);

/* The recorder is at the first of those that were described. These may be any of them. */
void pt_vk_record_siblings(pt_vk_recorder *r, const pt_vk_siblings *siblings);

#endif
