#include "vulkan/features.h"

#include "base/checked.h"

#include <stdlib.h>

enum { MOST_FRAGMENTS = 128 };

#define EXTENSION_FUNCTION(vk, name) ((PFN_vk##name)(vk)->find((vk)->instance, "vk" #name))

static const char portability_subset[] = "VK_KHR_portability_subset";

static const struct {
    const char *name;
    const char *extension; /* That it adds. */
} tiers[PT_VK_TIERS] = {
    {"plain"}, {"dot"}, {"khr", "VK_KHR_cooperative_matrix"}, {"nv2", "VK_NV_cooperative_matrix2"}};

/* ---- The table of features ---- */

typedef struct field {
    VkStructureType type;
    size_t offset;
} field;

#define FIELD(type, name, member)                                                                  \
    {                                                                                              \
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, offsetof(VkPhysicalDevice##name, member)         \
    }
#define CORE(minor, member) FIELD(VULKAN_1_##minor##_FEATURES, Vulkan1##minor##Features, member)
#define NV2(member)                                                                                \
    FIELD(COOPERATIVE_MATRIX_2_FEATURES_NV, CooperativeMatrix2FeaturesNV, cooperativeMatrix##member)

/* A feature that began in an extension can also be turned on in that extension's struct. */
static const struct feature {
    pt_vk_tier tier;
    field own, older;
} features[] = {
    {PT_VK_TIER_DOT, CORE(3, shaderIntegerDotProduct),
     FIELD(SHADER_INTEGER_DOT_PRODUCT_FEATURES, ShaderIntegerDotProductFeatures,
           shaderIntegerDotProduct)},
#ifdef VK_KHR_cooperative_matrix
    {PT_VK_TIER_KHR, CORE(2, shaderFloat16),
     FIELD(SHADER_FLOAT16_INT8_FEATURES, ShaderFloat16Int8Features, shaderFloat16)},
    {PT_VK_TIER_KHR, CORE(2, vulkanMemoryModel),
     FIELD(VULKAN_MEMORY_MODEL_FEATURES, VulkanMemoryModelFeatures, vulkanMemoryModel)},
    {PT_VK_TIER_KHR, CORE(2, vulkanMemoryModelDeviceScope), /* Or no shader may use atomics. */
     FIELD(VULKAN_MEMORY_MODEL_FEATURES, VulkanMemoryModelFeatures, vulkanMemoryModelDeviceScope)},
    {PT_VK_TIER_KHR, CORE(3, computeFullSubgroups),
     FIELD(SUBGROUP_SIZE_CONTROL_FEATURES, SubgroupSizeControlFeatures, computeFullSubgroups)},
    {PT_VK_TIER_KHR,
     FIELD(COOPERATIVE_MATRIX_FEATURES_KHR, CooperativeMatrixFeaturesKHR, cooperativeMatrix)},
#endif
#ifdef VK_NV_cooperative_matrix2
    {PT_VK_TIER_NV2, CORE(1, storageBuffer16BitAccess),
     FIELD(16BIT_STORAGE_FEATURES, 16BitStorageFeatures, storageBuffer16BitAccess)},
    {PT_VK_TIER_NV2, CORE(3, maintenance4),
     FIELD(MAINTENANCE_4_FEATURES, Maintenance4Features, maintenance4)},
    {PT_VK_TIER_NV2, NV2(WorkgroupScope)},
    {PT_VK_TIER_NV2, NV2(FlexibleDimensions)},
    {PT_VK_TIER_NV2, NV2(Reductions)},
    {PT_VK_TIER_NV2, NV2(Conversions)},
    {PT_VK_TIER_NV2, NV2(PerElementOperations)},
    {PT_VK_TIER_NV2, NV2(TensorAddressing)},
#endif
};

static VkBool32 *find_field(const void *chain, field wanted)
{
    for (const VkBaseInStructure *link = chain; link && wanted.offset; link = link->pNext) {
        if (link->sType == wanted.type)
            return (VkBool32 *)((const char *)link + wanted.offset);
    }
    return NULL;
}

static bool is_on(const void *chain, field wanted)
{
    const VkBool32 *flag = find_field(chain, wanted);
    return flag && *flag;
}

/* The highest tier up to `limit` that has all its features on. */
static pt_vk_tier tier_of_chain(const void *chain, pt_vk_tier limit)
{
    for (const struct feature *f = features; f < features + PT_COUNT(features); f++) {
        if (f->tier <= limit && !is_on(chain, f->own) && !is_on(chain, f->older))
            limit = f->tier - 1;
    }
    return limit;
}

/* What the build, the environment and the versions of the instance and the device allow. */
static pteron_status find_limit(const pt_vk_api *vk, VkPhysicalDevice physical, pt_vk_tier *limit,
                                pteron_error *err)
{
    VkPhysicalDeviceProperties properties;
    vk->GetPhysicalDeviceProperties(physical, &properties);
    bool is_recent = pt_min(vk->version, properties.apiVersion) >= VK_API_VERSION_1_3;
    *limit = is_recent ? pt_vk_highest_built_tier : PT_VK_TIER_PLAIN;
    const char *cap = getenv("PTERON_VULKAN_TIER");
    if (!cap || !*cap)
        return PTERON_OK;
    for (pt_vk_tier tier = PT_VK_TIER_PLAIN; tier < PT_VK_TIERS; tier++) {
        if (strcmp(cap, tiers[tier].name) == 0) {
            *limit = tier < *limit ? tier : *limit;
            return PTERON_OK;
        }
    }
    return pt_fail(err, PTERON_BAD_ARGUMENT,
                   "PTERON_VULKAN_TIER is '%s', wanted one of plain, dot, khr, nv2", cap);
}

/* ---- Asking ---- */

static void add_link(pt_vk_request *request, void *link, VkStructureType type)
{
    memcpy(link, &(VkBaseOutStructure){type, request->chain}, sizeof(VkBaseOutStructure));
    request->chain = link;
}

/* Makes the request that of a tier, with every feature off. */
static void lay_out(pt_vk_request *request, pt_vk_tier tier)
{
    *request = (pt_vk_request){0};
    if (tier == PT_VK_TIER_PLAIN)
        return;
    add_link(request, &request->core11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
    add_link(request, &request->core12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    add_link(request, &request->core13, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
#ifdef VK_KHR_cooperative_matrix
    if (tier >= PT_VK_TIER_KHR)
        add_link(request, &request->khr,
                 VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR);
#endif
#ifdef VK_NV_cooperative_matrix2
    if (tier >= PT_VK_TIER_NV2)
        add_link(request, &request->nv2,
                 VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV);
#endif
    for (pt_vk_tier added = PT_VK_TIER_KHR; added <= tier; added++)
        request->extensions[request->extension_count++] = tiers[added].extension;
}

pteron_status pt_vk_request_make(const pt_vk_api *vk, VkPhysicalDevice physical,
                                 const VkExtensionProperties *offered, uint32_t offered_count,
                                 pt_vk_request *request, pteron_error *err)
{
    pt_vk_tier tier;
    PT_TRY(find_limit(vk, physical, &tier, err));
    while (tiers[tier].extension &&
           !pt_vk_has_extension(offered, offered_count, tiers[tier].extension))
        tier--;
    lay_out(request, tier);
    VkPhysicalDeviceFeatures2 present = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                         request->chain};
    vk->GetPhysicalDeviceFeatures2(physical, &present);
    tier = tier_of_chain(request->chain, tier);

    lay_out(request, tier);
    for (const struct feature *f = features; f < features + PT_COUNT(features); f++) {
        VkBool32 *flag = find_field(request->chain, f->own);
        if (flag)
            *flag = f->tier <= tier;
    }
    if (pt_vk_has_extension(offered, offered_count, portability_subset))
        request->extensions[request->extension_count++] = portability_subset;
    return PTERON_OK;
}

/* ---- What a device can do ---- */

/* For both kinds of struct that describe a multiplication. */
#define SUMS_HALVES(kind, wanted_scope)                                                            \
    ((kind).AType == VK_COMPONENT_TYPE_FLOAT16_KHR && (kind).BType == (kind).AType &&              \
     (kind).CType == VK_COMPONENT_TYPE_FLOAT32_KHR && (kind).ResultType == (kind).CType &&         \
     (kind).scope == (wanted_scope))

#ifdef VK_KHR_cooperative_matrix
/* Finds the largest that the shaders take: each extent is 8 or 16. */
static bool find_fragment(const pt_vk_api *vk, VkPhysicalDevice physical, pt_vk_abilities *found)
{
    VkCooperativeMatrixPropertiesKHR kinds[MOST_FRAGMENTS];
    uint32_t count = MOST_FRAGMENTS;
    for (size_t i = 0; i < count; i++)
        kinds[i] =
            (VkCooperativeMatrixPropertiesKHR){VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    if (EXTENSION_FUNCTION(vk, GetPhysicalDeviceCooperativeMatrixPropertiesKHR)(physical, &count,
                                                                                kinds) < VK_SUCCESS)
        return false;
    int most = 0;
    for (size_t i = 0; i < count; i++) {
        pt_vk_fragment f = {(int)kinds[i].MSize, (int)kinds[i].NSize, (int)kinds[i].KSize};
        bool is_usual = (f.rows == 8 || f.rows == 16) && (f.columns == 8 || f.columns == 16) &&
                        (f.depth == 8 || f.depth == 16);
        if (!is_usual || !SUMS_HALVES(kinds[i], VK_SCOPE_SUBGROUP_KHR))
            continue;
        found->has_direct_fragment |= f.rows == 16 && f.columns == 8 && f.depth == 16;
        if (f.rows * f.columns * f.depth > most) {
            most = f.rows * f.columns * f.depth;
            found->fragment = f;
        }
    }
    return most > 0;
}
#endif

#ifdef VK_NV_cooperative_matrix2
static bool find_granules(const pt_vk_api *vk, VkPhysicalDevice physical, pt_vk_abilities *found)
{
    VkCooperativeMatrixFlexibleDimensionsPropertiesNV kinds[MOST_FRAGMENTS];
    uint32_t count = MOST_FRAGMENTS;
    for (size_t i = 0; i < count; i++)
        kinds[i] = (VkCooperativeMatrixFlexibleDimensionsPropertiesNV){
            VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_FLEXIBLE_DIMENSIONS_PROPERTIES_NV};
    if (EXTENSION_FUNCTION(vk, GetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV)(
            physical, &count, kinds) < VK_SUCCESS)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t threads = kinds[i].workgroupInvocations;
        if (SUMS_HALVES(kinds[i], VK_SCOPE_WORKGROUP_KHR) && (threads == 128 || threads == 256))
            found->granules[threads == 256] = (pt_vk_fragment){
                (int)kinds[i].MGranularity, (int)kinds[i].NGranularity, (int)kinds[i].KGranularity};
    }
    return found->granules[0].rows && found->granules[1].rows;
}
#endif

static bool is_enabled(const VkDeviceCreateInfo *made, const char *extension)
{
    for (uint32_t i = 0; i < made->enabledExtensionCount; i++) {
        if (strcmp(made->ppEnabledExtensionNames[i], extension) == 0)
            return true;
    }
    return false;
}

pteron_status pt_vk_abilities_read(const pt_vk_api *vk, VkPhysicalDevice physical,
                                   const VkDeviceCreateInfo *made, pt_vk_abilities *abilities,
                                   pteron_error *err)
{
    pt_vk_tier tier;
    PT_TRY(find_limit(vk, physical, &tier, err));
    tier = tier_of_chain(made->pNext, tier);
    while (tiers[tier].extension && !is_enabled(made, tiers[tier].extension))
        tier--;

    VkPhysicalDeviceSubgroupProperties subgroups = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
    vk->GetPhysicalDeviceProperties2(physical, &all);
    const VkPhysicalDeviceLimits *limits = &all.properties.limits;
    *abilities = (pt_vk_abilities){
        .subgroup_size = (int)subgroups.subgroupSize,
        .shuffles = (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
                    (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT),
        .shared_bytes = (int)limits->maxComputeSharedMemorySize,
        .most_threads =
            (int)pt_min(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]),
    };
#ifdef VK_NV_cooperative_matrix2
    if (tier == PT_VK_TIER_NV2 && !find_granules(vk, physical, abilities))
        tier = PT_VK_TIER_KHR;
#endif
#ifdef VK_KHR_cooperative_matrix
    if (tier >= PT_VK_TIER_KHR && !find_fragment(vk, physical, abilities))
        tier = PT_VK_TIER_DOT;
#endif
    abilities->tier = tier;
    return PTERON_OK;
}

pt_text pt_vk_tier_text(pt_vk_tier tier)
{
    pt_text text = {0};
    pt_append(text.text, sizeof text.text, "%s tier", tiers[tier].name);
    for (pt_vk_tier lacked = pt_vk_highest_built_tier + 1; lacked < PT_VK_TIERS; lacked++)
        pt_append(text.text, sizeof text.text, "%s%s%s",
                  lacked == pt_vk_highest_built_tier + 1 ? " (built without " : ", ",
                  tiers[lacked].name, lacked + 1 == PT_VK_TIERS ? ")" : "");
    return text;
}
