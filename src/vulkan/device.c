/* Finding, ranking and opening devices. */
#include "vulkan/device.h"

#include "base/checked.h"
#include "vulkan/vulkan.h"

#include <stdlib.h>

enum {
    MAX_DEVICES = 32,
    MAX_QUEUE_FAMILIES = 16,
    MAX_BINDING = 1 << 30, /* Shaders count positions in an int. */
    VECTOR_BYTES = 16,
    LAVAPIPE_TURNS = 65535,
    WORK_OF_A_CORE = 1 << 28, /* In one submit: a phone takes some 50 ms, and an H200 one. */
};

static const struct kind {
    int rank;
    int cores;
} kinds[] = {
    [VK_PHYSICAL_DEVICE_TYPE_CPU] = {0, 1},
    [VK_PHYSICAL_DEVICE_TYPE_OTHER] = {1, 8},
    [VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU] = {2, 8},
    [VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU] = {3, 8},
    [VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU] = {4, 32},
};

static const struct kind *kind_of(const VkPhysicalDeviceProperties *properties)
{
    size_t type = properties->deviceType;
    return &kinds[type < PT_COUNT(kinds) ? type : VK_PHYSICAL_DEVICE_TYPE_OTHER];
}

/* ---- The devices that can compute with Vulkan 1.1 ---- */

typedef struct candidate {
    VkPhysicalDevice physical;
    uint32_t queue_family;
    uint32_t timestamp_bits;
    int rank;
} candidate;

typedef struct candidates {
    candidate at[MAX_DEVICES];
    int count;
} candidates;

static bool find_queue_family(const pt_vk_api *vk, candidate *c)
{
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    uint32_t count = MAX_QUEUE_FAMILIES;
    vk->GetPhysicalDeviceQueueFamilyProperties(c->physical, &count, families);
    for (c->queue_family = 0; c->queue_family < count; c->queue_family++) {
        c->timestamp_bits = families[c->queue_family].timestampValidBits;
        if (families[c->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT)
            return true;
    }
    return false;
}

static pteron_status find_candidates(const pt_vk_api *vk, candidates *found, pteron_error *err)
{
    VkPhysicalDevice all[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    found->count = 0;
    PT_TRY(pt_vk_check(vk->EnumeratePhysicalDevices(vk->instance, &count, all), "list its devices",
                       err));
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        vk->GetPhysicalDeviceProperties(all[i], &properties);
        candidate c = {all[i], .rank = kind_of(&properties)->rank};
        if (properties.apiVersion >= VK_API_VERSION_1_1 && find_queue_family(vk, &c))
            found->at[found->count++] = c;
    }
    return PTERON_OK;
}

typedef struct extensions {
    VkExtensionProperties *at;
    uint32_t count;
} extensions;

/* How a device would be made, and what it could then do. It starts zeroed, and must not move. */
typedef struct proposal {
    extensions offered; /* The caller releases them. */
    pt_vk_request request;
    VkDeviceCreateInfo info; /* Without queues. */
    pt_vk_abilities abilities;
} proposal;

static pteron_status propose(const pt_vk_api *vk, VkPhysicalDevice physical,
                             const pteron_allocator *allocator, proposal *p, pteron_error *err)
{
    extensions *offered = &p->offered;
    vk->EnumerateDeviceExtensionProperties(physical, NULL, &offered->count, NULL);
    offered->at = pt_allocate_zeroed(allocator, offered->count, sizeof *offered->at);
    if (!offered->at)
        return pt_fail_memory(err, offered->count * sizeof *offered->at);
    vk->EnumerateDeviceExtensionProperties(physical, NULL, &offered->count, offered->at);
    PT_TRY(pt_vk_request_make(vk, physical, offered->at, offered->count, &p->request, err));
    p->info = (VkDeviceCreateInfo){
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = p->request.chain,
        .enabledExtensionCount = p->request.extension_count,
        .ppEnabledExtensionNames = p->request.extensions,
    };
    return pt_vk_abilities_read(vk, physical, &p->info, &p->abilities, err);
}

static pteron_device_info describe(const VkPhysicalDeviceProperties *properties, pt_vk_tier tier,
                                   int index, pt_text *name, pt_text *description)
{
    *name = *description = (pt_text){0};
    pt_append(name->text, sizeof name->text, "vulkan:%d", index);
    pt_append(description->text, sizeof description->text, "%.120s, Vulkan %u.%u, %s",
              properties->deviceName, VK_API_VERSION_MAJOR(properties->apiVersion),
              VK_API_VERSION_MINOR(properties->apiVersion), pt_vk_tier_text(tier).text);
    return (pteron_device_info){
        .name = name->text,
        .description = description->text,
        .is_software = properties->deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
    };
}

pteron_status pt_vulkan_list(void (*visit)(void *context, const pteron_device_info *info),
                             void *context, pteron_error *err)
{
    pteron_allocator allocator = pt_allocator_or_default(NULL);
    pteron_error failure;
    pt_vk_api vk;
    candidates found = {0};
    pteron_status status = pt_vk_api_open(&vk, &allocator, &failure);
    if (status == PTERON_OK)
        status = find_candidates(&vk, &found, &failure);
    for (int i = 0; i < found.count; i++) {
        proposal p = {0};
        status = propose(&vk, found.at[i].physical, &allocator, &p, &failure);
        pt_release(&allocator, p.offered.at);
        if (status != PTERON_OK)
            break;
        VkPhysicalDeviceProperties properties;
        pt_text name;
        pt_text description;
        vk.GetPhysicalDeviceProperties(found.at[i].physical, &properties);
        pteron_device_info info = describe(&properties, p.abilities.tier, i, &name, &description);
        visit(context, &info);
    }
    pt_vk_api_close(&vk);
    if (status == PTERON_OK || status == PTERON_NO_DEVICE)
        return PTERON_OK;
    return pt_fail(err, status, "%s", failure.message);
}

static pteron_status choose(const candidates *found, int *choice, pteron_error *err)
{
    if (found->count == 0)
        return pt_fail(err, PTERON_NO_DEVICE, "this machine has no device with Vulkan 1.1");
    if (*choice >= found->count)
        return pt_fail(err, PTERON_NO_DEVICE, "there is no device vulkan:%d; the last is vulkan:%d",
                       *choice, found->count - 1);
    if (*choice >= 0)
        return PTERON_OK;
    int best = 0;
    for (int i = 1; i < found->count; i++)
        best = found->at[i].rank > found->at[best].rank ? i : best;
    if (*choice == PT_VULKAN_BEST_HARDWARE &&
        found->at[best].rank == kinds[VK_PHYSICAL_DEVICE_TYPE_CPU].rank)
        return pt_fail(err, PTERON_NO_DEVICE, "this machine's only Vulkan devices are software");
    *choice = best;
    return PTERON_OK;
}

/* ---- Opening one ---- */

static void read_limits(pt_vk_device *device, VkPhysicalDevice physical, extensions offered)
{
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
    VkPhysicalDeviceShaderCorePropertiesAMD amd = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    if (pt_vk_has_extension(offered.at, offered.count, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME))
        all.pNext = &nvidia;
    if (pt_vk_has_extension(offered.at, offered.count,
                            VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME))
        all.pNext = &amd;
    device->vk.GetPhysicalDeviceProperties2(physical, &all);
    device->vk.GetPhysicalDeviceMemoryProperties(physical, &device->memory);
    device->properties = all.properties;

    const VkPhysicalDeviceLimits *limits = &all.properties.limits;
    int64_t cores = nvidia.shaderSMCount + amd.shaderEngineCount * amd.shaderArraysPerEngineCount *
                                               amd.computeUnitsPerShaderArray;
    bool is_lavapipe = all.properties.vendorID == VK_VENDOR_ID_MESA &&
                       all.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    cores = cores ? cores : kind_of(&all.properties)->cores;
    device->limits = (pt_vk_limits){
        .cores = cores,
        .max_groups = limits->maxComputeWorkGroupCount[0],
        .max_turns = is_lavapipe ? LAVAPIPE_TURNS : INT64_MAX,
        .max_work = cores * WORK_OF_A_CORE,
    };
    device->backend.alignment = pt_max(limits->minStorageBufferOffsetAlignment, VECTOR_BYTES);
    device->backend.max_buffer_size = pt_min(limits->maxStorageBufferRange, MAX_BINDING);
}

/* A discrete card lets the host see its memory too, but only across the bus, and so uncached. */
static bool has_unified_memory(const pt_vk_device *device)
{
    VkMemoryPropertyFlags wanted =
        VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    if (device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
        wanted |= VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    for (uint32_t i = 0; i < device->memory.memoryTypeCount; i++) {
        if ((device->memory.memoryTypes[i].propertyFlags & wanted) == wanted)
            return true;
    }
    return false;
}

static pteron_status choose_memory(pt_vk_device *device, pteron_error *err)
{
    const char *forced = getenv("PTERON_VULKAN_MEMORY");
    device->is_unified = has_unified_memory(device);
    device->maps_device_memory = true;
    if (!forced || !*forced)
        return PTERON_OK;
    device->is_unified = device->maps_device_memory = strcmp(forced, "shared") == 0;
    if (device->is_unified || strcmp(forced, "staged") == 0)
        return PTERON_OK;
    return pt_fail(err, PTERON_BAD_ARGUMENT,
                   "PTERON_VULKAN_MEMORY is '%s', wanted shared or staged", forced);
}

static pteron_status create_device(pt_vk_device *device, const candidate *chosen,
                                   VkDeviceCreateInfo info, pteron_error *err)
{
    const float priority = 0.5F;
    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = chosen->queue_family,
        .queueCount = 1,
        .pQueuePriorities = &priority,
    };
    info.queueCreateInfoCount = 1;
    info.pQueueCreateInfos = &queue;
    VkDevice handle;
    PT_TRY(pt_vk_check(device->vk.CreateDevice(chosen->physical, &info, NULL, &handle),
                       "open the device", err));
    device->handle = handle;
    device->queue_family = chosen->queue_family;
    device->timestamp_bits = chosen->timestamp_bits;
    pt_vk_api_load_device(&device->vk, handle);
    device->vk.GetDeviceQueue(handle, chosen->queue_family, 0, &device->queue);
    return PTERON_OK;
}

pteron_status pt_vk_device_open(pt_vk_device *device, int choice, pteron_error *err)
{
    const pteron_allocator *allocator = &device->backend.allocator;
    pt_vk_api *vk = &device->vk;
    candidates found;
    device->queue_mutex = device->weights.mutex = PT_MUTEX_INIT;
    PT_TRY(pt_vk_api_open(vk, allocator, err));
    PT_TRY(find_candidates(vk, &found, err));
    PT_TRY(choose(&found, &choice, err));

    const candidate *chosen = &found.at[choice];
    proposal p = {0};
    pteron_status status = propose(vk, chosen->physical, allocator, &p, err);
    if (status == PTERON_OK) {
        read_limits(device, chosen->physical, p.offered);
        device->abilities = p.abilities;
        device->backend.info = describe(&device->properties, p.abilities.tier, choice,
                                        &device->name, &device->description);
        status = create_device(device, chosen, p.info, err);
    }
    pt_release(allocator, p.offered.at);
    PT_TRY(status);
    return choose_memory(device, err);
}

void pt_vk_device_close(pt_vk_device *device)
{
    if (device->handle)
        device->vk.DestroyDevice(device->handle, NULL);
    pt_vk_api_close(&device->vk);
    pt_mutex_destroy(&device->queue_mutex);
    pt_mutex_destroy(&device->weights.mutex);
}
