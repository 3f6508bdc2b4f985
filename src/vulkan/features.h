/* The optional features that the tiers need: which to ask a device for, and what a device that was
 * made with some of them can do. */
#ifndef PT_VULKAN_FEATURES_H
#define PT_VULKAN_FEATURES_H

#include "vulkan/api.h"
#include "vulkan/shaders.h"

/* What to make a device with. `chain` points into the struct, which therefore must not move. */
typedef struct pt_vk_request {
    void *chain; /* For the pNext of a VkDeviceCreateInfo. NULL for the plain tier. */
    const char *extensions[3];
    uint32_t extension_count;

    VkPhysicalDeviceVulkan11Features core11;
    VkPhysicalDeviceVulkan12Features core12;
    VkPhysicalDeviceVulkan13Features core13;
#ifdef VK_KHR_cooperative_matrix
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR khr;
#endif
#ifdef VK_NV_cooperative_matrix2
    VkPhysicalDeviceCooperativeMatrix2FeaturesNV nv2;
#endif
} pt_vk_request;

/* The extents of one multiplication of halves into float32 sums. */
typedef struct pt_vk_fragment {
    int rows, columns, depth;
} pt_vk_fragment;

typedef struct pt_vk_abilities {
    pt_vk_tier tier;
    int subgroup_size;
    bool shuffles;                  /* The threads of a subgroup can exchange values. */
    int shared_bytes, most_threads; /* Of a workgroup. */
    pt_vk_fragment fragment;        /* Of a subgroup, from the KHR tier on. */

    /* On the NV2 tier: what the extents of a workgroup's matrices must be multiples of, with 128
     * threads and with 256. */
    pt_vk_fragment granules[2];
    bool has_direct_fragment; /* The extents that direct_multiply.glsl uses, among its others. */
} pt_vk_abilities;

/* Asks for the features of the highest tier that the device and the build have, and that the
 * environment's PTERON_VULKAN_TIER allows. It also asks for the portability subset, as it must
 * where a device has that. `offered` are the device's extensions. */
pteron_status pt_vk_request_make(const pt_vk_api *vk, VkPhysicalDevice physical,
                                 const VkExtensionProperties *offered, uint32_t offered_count,
                                 pt_vk_request *request, pteron_error *err);

/* Reads only the chain and the extensions of `made`, which may be an application's. */
pteron_status pt_vk_abilities_read(const pt_vk_api *vk, VkPhysicalDevice physical,
                                   const VkDeviceCreateInfo *made, pt_vk_abilities *abilities,
                                   pteron_error *err);

/* Such as "khr tier (built without nv2)". */
pt_text pt_vk_tier_text(pt_vk_tier tier);

#endif
