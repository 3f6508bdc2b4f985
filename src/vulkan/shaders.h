/* The SPIR-V that the build embeds: a module for each .comp file under shaders/, which has an
 * enumerator of its name here. */
#ifndef PT_VULKAN_SHADERS_H
#define PT_VULKAN_SHADERS_H

#include <stddef.h>
#include <stdint.h>

typedef enum pt_vk_shader {
    PT_VK_NO_SHADER,
    PT_VK_ATTENTION_MERGE,
    PT_VK_ATTENTION_ROW,
    PT_VK_ATTENTION_ROW_SUBGROUPS,
    PT_VK_ATTENTION_TILES,
    PT_VK_CHECK,
    PT_VK_CONCAT,
    PT_VK_COPY,
    PT_VK_DEPTHWISE,
    PT_VK_EXACT,
    PT_VK_EXCITE,
    PT_VK_EXCITE_SUBGROUPS,
    PT_VK_EXPAND,
    PT_VK_FFT,
    PT_VK_GATHER,
    PT_VK_IOTA,
    PT_VK_JOIN,
    PT_VK_MAP,
    PT_VK_MATVEC,
    PT_VK_MATVEC_SUBGROUPS,
    PT_VK_NONZERO,
    PT_VK_NORM,
    PT_VK_NORM_SUBGROUPS,
    PT_VK_PAD,
    PT_VK_POOL,
    PT_VK_POOL_VECTORS,
    PT_VK_QPARAMS,
    PT_VK_REDUCE,
    PT_VK_REDUCE_SUBGROUPS,
    PT_VK_RESIZE,
    PT_VK_ROPE,
    PT_VK_ROPE_SCATTER,
    PT_VK_SCAN,
    PT_VK_SCATTER,
    PT_VK_SOFTMAX,
    PT_VK_SOFTMAX_SUBGROUPS,
    PT_VK_SORT,
    PT_VK_SQUEEZE,
    PT_VK_SQUEEZE_SUBGROUPS,
    PT_VK_TIES,
    PT_VK_TILES,
    PT_VK_BYTE_TILES, /* From here on they are of the higher tiers. */
    PT_VK_ATTENTION_KHR,
    PT_VK_MATRICES_KHR,
    PT_VK_ATTENTION_NV2,
    PT_VK_DIRECT_ATTENTION,
    PT_VK_DIRECT_PROBE,
    PT_VK_DIRECT_PRODUCT,
    PT_VK_SHADERS
} pt_vk_shader;

/* What a device must have, each tier with all that those before it have. */
typedef enum pt_vk_tier {
    PT_VK_TIER_PLAIN, /* Vulkan 1.1, with no optional feature. */
    PT_VK_TIER_DOT,   /* Vulkan 1.3's integer dot products. */
    PT_VK_TIER_KHR,   /* Cooperative matrices, of a subgroup. */
    PT_VK_TIER_NV2,   /* NVIDIA's second kind: of a workgroup, and loaded from tensors. */
    PT_VK_TIERS
} pt_vk_tier;

/* One of a tier that the build left out is empty. */
typedef struct pt_vk_module {
    const uint8_t *bytes;
    size_t size;
    pt_vk_tier tier;
} pt_vk_module;

extern const pt_vk_module pt_vk_modules[PT_VK_SHADERS];
extern const pt_vk_tier pt_vk_highest_built_tier;

/* Writes the module's words, which are no more than its bytes, and returns their count. */
size_t pt_vk_expand_module(const pt_vk_module *module, uint32_t *words);

#endif
