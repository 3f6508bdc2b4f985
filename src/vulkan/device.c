/* Finding, ranking and opening devices. */
#include "vulkan/device.h"

#include "base/checked.h"
#include "vulkan/vulkan.h"

#include <stdlib.h>

enum {
    MAX_DEVICES = 32,
    MAX_QUEUE_FAMILIES = 16,
    MAX_BINDING = 1 << 30, /* Shaders count positions in an int. */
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
    int rank;
} candidate;

typedef struct candidates {
    candidate at[MAX_DEVICES];
    int count;
} candidates;

/* It has no flags if there is no such family. */
static VkQueueFamilyProperties family_of(const pt_vk_api *vk, const candidate *c)
{
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    uint32_t count = MAX_QUEUE_FAMILIES;
    vk->GetPhysicalDeviceQueueFamilyProperties(c->physical, &count, families);
    return c->queue_family < count ? families[c->queue_family] : (VkQueueFamilyProperties){0};
}

static bool find_queue_family(const pt_vk_api *vk, candidate *c)
{
    for (c->queue_family = 0; c->queue_family < MAX_QUEUE_FAMILIES; c->queue_family++) {
        if (family_of(vk, c).queueFlags & VK_QUEUE_COMPUTE_BIT)
            return true;
    }
    return false;
}

static pteron_status find_candidates(const pt_vk_api *vk, candidates *found, pteron_error *err)
{
    VkPhysicalDevice all[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    found->count = 0;
    VkResult result = vk->EnumeratePhysicalDevices(vk->instance, &count, all);
    if (result == VK_ERROR_INITIALIZATION_FAILED) /* The loader's answer if no driver has any. */
        return PTERON_OK;
    PT_TRY(pt_vk_check(result, "list its devices", err));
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

/* The caller releases them. */
static pteron_status list_extensions(const pt_vk_api *vk, VkPhysicalDevice physical,
                                     const pteron_allocator *allocator, extensions *offered,
                                     pteron_error *err)
{
    *offered = (extensions){0};
    vk->EnumerateDeviceExtensionProperties(physical, NULL, &offered->count, NULL);
    offered->at = pt_allocate_zeroed(allocator, offered->count, sizeof *offered->at);
    if (!offered->at)
        return pt_fail_memory(err, offered->count * sizeof *offered->at);
    vk->EnumerateDeviceExtensionProperties(physical, NULL, &offered->count, offered->at);
    return PTERON_OK;
}

static pteron_status make_request(const pt_vk_api *vk, VkPhysicalDevice physical,
                                  const pteron_allocator *allocator, pt_vk_request *request,
                                  pteron_error *err)
{
    extensions offered;
    PT_TRY(list_extensions(vk, physical, allocator, &offered, err));
    pteron_status status =
        pt_vk_request_make(vk, physical, offered.at, offered.count, request, err);
    pt_release(allocator, offered.at);
    return status;
}

/* How a device would be made, and what it could then do. It must not move. */
typedef struct proposal {
    pt_vk_request request;
    VkDeviceCreateInfo info; /* Without queues. */
    pt_vk_abilities abilities;
} proposal;

static pteron_status propose(const pt_vk_api *vk, VkPhysicalDevice physical,
                             const pteron_allocator *allocator, proposal *p, pteron_error *err)
{
    PT_TRY(make_request(vk, physical, allocator, &p->request, err));
    p->info = (VkDeviceCreateInfo){
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = p->request.chain,
        .enabledExtensionCount = p->request.extension_count,
        .ppEnabledExtensionNames = p->request.extensions,
    };
    return pt_vk_abilities_read(vk, physical, &p->info, &p->abilities, err);
}

static pteron_device_info describe(const pt_vk_api *vk,
                                   const VkPhysicalDeviceProperties *properties, pt_vk_tier tier,
                                   int index, pt_text *name, pt_text *description)
{
    *name = *description = (pt_text){0};
    pt_append(name->text, sizeof name->text, "vulkan:%d", index);
    pt_append(description->text, sizeof description->text, "%.120s, Vulkan %u.%u, %s",
              properties->deviceName, VK_API_VERSION_MAJOR(properties->apiVersion),
              VK_API_VERSION_MINOR(properties->apiVersion), pt_vk_tier_text(tier).text);
    if (vk->is_minimal)
        pt_append(description->text, sizeof description->text, ", minimum limits");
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
        proposal p;
        status = propose(&vk, found.at[i].physical, &allocator, &p, &failure);
        if (status != PTERON_OK)
            break;
        VkPhysicalDeviceProperties properties;
        pt_text name;
        pt_text description;
        vk.GetPhysicalDeviceProperties(found.at[i].physical, &properties);
        pteron_device_info info =
            describe(&vk, &properties, p.abilities.tier, i, &name, &description);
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

/* All that Pteron reads of a device and that Vulkan 1.1 leaves open. */
static void hold_to_minimum(pt_vk_device *device)
{
    VkPhysicalDeviceLimits *limits = &device->properties.limits;
    limits->maxStorageBufferRange = 1 << 27;
    limits->maxComputeWorkGroupCount[0] = 65535;
    limits->minStorageBufferOffsetAlignment = limits->minUniformBufferOffsetAlignment = 256;
    device->abilities = (pt_vk_abilities){
        .subgroup_size = device->abilities.subgroup_size,
        .shared_bytes = 16384,
        .most_threads = 128,
    };
}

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
    if (device->vk.is_minimal)
        hold_to_minimum(device);

    const VkPhysicalDeviceLimits *limits = &device->properties.limits;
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
    device->backend.alignment = pt_max(limits->minStorageBufferOffsetAlignment, PT_VK_VECTOR_BYTES);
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

/* Fits the back end to a device that is, or will be, made with `made`. */
static pteron_status fit(pt_vk_device *device, const candidate *chosen, int index,
                         const VkDeviceCreateInfo *made, pteron_error *err)
{
    const pt_vk_api *vk = &device->vk;
    extensions offered;
    PT_TRY(pt_vk_abilities_read(vk, chosen->physical, made, &device->abilities, err));
    PT_TRY(list_extensions(vk, chosen->physical, &device->backend.allocator, &offered, err));
    read_limits(device, chosen->physical, offered);
    pt_release(&device->backend.allocator, offered.at);
    device->queue_family = chosen->queue_family;
    device->timestamp_bits = family_of(vk, chosen).timestampValidBits;
    device->backend.info = describe(vk, &device->properties, device->abilities.tier, index,
                                    &device->name, &device->description);
    return choose_memory(device, err);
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
    PT_TRY(pt_vk_api_load_device(&device->vk, handle, err));
    device->vk.GetDeviceQueue(handle, chosen->queue_family, 0, &device->queue);
    return PTERON_OK;
}

static void begin_opening(pt_vk_device *device)
{
    device->queue_mutex = device->probe_mutex = device->weights.mutex = PT_MUTEX_INIT;
    device->process = pt_process_id();
}

pteron_status pt_vk_device_open(pt_vk_device *device, int choice, pteron_error *err)
{
    const pteron_allocator *allocator = &device->backend.allocator;
    pt_vk_api *vk = &device->vk;
    candidates found;
    proposal p;
    begin_opening(device);
    PT_TRY(pt_vk_api_open(vk, allocator, err));
    PT_TRY(find_candidates(vk, &found, err));
    PT_TRY(choose(&found, &choice, err));
    PT_TRY(propose(vk, found.at[choice].physical, allocator, &p, err));
    PT_TRY(fit(device, &found.at[choice], choice, &p.info, err));
    return create_device(device, &found.at[choice], p.info, err);
}

void pt_vk_device_close(pt_vk_device *device)
{
    if (device->handle && device->vk.DestroyDevice && !pt_vk_is_borrowed(device))
        device->vk.DestroyDevice(device->handle, NULL);
    pt_vk_api_close(&device->vk);
    pt_mutex_destroy(&device->queue_mutex);
    pt_mutex_destroy(&device->probe_mutex);
    pt_mutex_destroy(&device->weights.mutex);
}

pteron_status pt_vk_device_check(const pt_vk_device *device, pteron_error *err)
{
    if (pt_vk_is_inherited(device))
        return pt_fail(err, PTERON_DEVICE_ERROR,
                       "%s was opened before this process was forked: open a device of its own",
                       device->name.text);
    return pt_vk_check(device->is_lost ? VK_ERROR_DEVICE_LOST : VK_SUCCESS, "go on", err);
}

/* ---- An application's ---- */

/* Finds its physical device's place among the candidates. */
static pteron_status borrow_instance(pt_vk_api *vk, const pteron_vulkan_options *theirs, int *index,
                                     pteron_error *err)
{
    candidates found;
    PT_TRY(pt_vk_api_borrow(vk, theirs, err));
    PT_TRY(find_candidates(vk, &found, err));
    for (*index = 0; *index < found.count; ++*index) {
        if (found.at[*index].physical == theirs->physical_device)
            return PTERON_OK;
    }
    return pt_fail(err, PTERON_NO_DEVICE,
                   "the physical device is not one of the instance's that compute with Vulkan 1.1");
}

pteron_status pt_vk_device_ask(const pteron_vulkan_options *theirs,
                               const pteron_allocator *allocator, pt_vk_request *request,
                               pteron_error *err)
{
    pt_vk_api vk;
    int index;
    PT_TRY(borrow_instance(&vk, theirs, &index, err));
    return make_request(&vk, theirs->physical_device, allocator, request, err);
}

pteron_status pt_vk_device_borrow(pt_vk_device *device, const pteron_vulkan_options *theirs,
                                  pteron_error *err)
{
    const VkDeviceCreateInfo plain = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
    const candidate chosen = {theirs->physical_device, theirs->queue_family};
    int index;
    begin_opening(device);
    PT_TRY(borrow_instance(&device->vk, theirs, &index, err));
    if (!(family_of(&device->vk, &chosen).queueFlags & VK_QUEUE_COMPUTE_BIT))
        return pt_fail(err, PTERON_BAD_ARGUMENT, "queue family %u does not compute",
                       theirs->queue_family);
    PT_TRY(fit(device, &chosen, index, theirs->made_with ? theirs->made_with : &plain, err));
    device->handle = theirs->device;
    device->queue = theirs->queue;
    device->app_lock.lock = theirs->lock_queue;
    device->app_lock.unlock = theirs->unlock_queue;
    device->app_lock.context = theirs->context;
    return pt_vk_api_load_device(&device->vk, device->handle, err);
}
