/* Which products may round their factors to halves, in a session that allows it. */
#ifndef PT_VULKAN_KERNELS_HALVES_H
#define PT_VULKAN_KERNELS_HALVES_H

#include "graph/graph.h"

/* Whether the scale of a product's weights changes along its depth. */
static inline bool pt_vk_is_blocked(const pt_node *node)
{
    const pt_value *scale = node->in[PT_PRODUCT_W_SCALE];
    return scale && !pt_int_is(scale->shape.dim[0], 1);
}

/* As a claim's `rounds`: x and w, or neither. */
uint32_t pt_vk_product_rounds(const pt_node *node);

#endif
