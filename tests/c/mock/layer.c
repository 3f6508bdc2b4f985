/* A Vulkan layer that makes any device look like another kind, or fail. It goes below the
 * validation layer, which then holds Pteron to what this one claims.
 *
 * MOCK_DEVICE  minimum  The least limits that Vulkan 1.1 allows.
 *              phone    Those, the portability subset, and unified memory that needs flushing.
 *              card     A discrete GPU, whose own memory the host can write but not cache.
 * MOCK_FAULT   absent, refused, full or lost. It is read at each call, so a test can change it. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#define INSTANCE_FUNCTIONS(F)                                                                      \
    F(EnumerateDeviceExtensionProperties)                                                          \
    F(EnumeratePhysicalDevices)                                                                    \
    F(GetPhysicalDeviceMemoryProperties)                                                           \
    F(GetPhysicalDeviceProperties)                                                                 \
    F(GetPhysicalDeviceProperties2)

#define DEVICE_FUNCTIONS(F)                                                                        \
    F(AllocateMemory)                                                                              \
    F(FlushMappedMemoryRanges)                                                                     \
    F(FreeMemory)                                                                                  \
    F(GetBufferMemoryRequirements)                                                                 \
    F(InvalidateMappedMemoryRanges)                                                                \
    F(MapMemory)                                                                                   \
    F(QueueSubmit)

/* Every instance and device of a test has the same layers below this one. */
static struct {
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    PFN_vkGetDeviceProcAddr GetDeviceProcAddr;
#define MEMBER(name) PFN_vk##name name;
    INSTANCE_FUNCTIONS(MEMBER)
    DEVICE_FUNCTIONS(MEMBER)
} next;

static bool is(const char *variable, const char *value)
{
    const char *found = getenv(variable);
    return found && strcmp(found, value) == 0;
}

/* ---- Properties ---- */

static bool has_least_limits(void)
{
    return is("MOCK_DEVICE", "minimum") || is("MOCK_DEVICE", "phone");
}

static void disguise(VkPhysicalDeviceProperties *properties)
{
    if (is("MOCK_DEVICE", "card"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (is("MOCK_DEVICE", "phone"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (!has_least_limits())
        return;
    VkPhysicalDeviceLimits *limits = &properties->limits;
    properties->apiVersion = VK_API_VERSION_1_1;
    limits->maxStorageBufferRange = 1 << 27;
    limits->maxUniformBufferRange = limits->maxComputeSharedMemorySize = 16384;
    limits->maxPushConstantsSize = limits->maxComputeWorkGroupInvocations = 128;
    limits->maxPerStageDescriptorStorageBuffers = limits->maxBoundDescriptorSets = 4;
    limits->maxMemoryAllocationCount = 4096;
    limits->minStorageBufferOffsetAlignment = limits->minUniformBufferOffsetAlignment = 256;
    for (int axis = 0; axis < 3; axis++) {
        limits->maxComputeWorkGroupCount[axis] = 65535;
        limits->maxComputeWorkGroupSize[axis] = axis < 2 ? 128 : 64;
    }
}

static void VKAPI_CALL GetPhysicalDeviceProperties(VkPhysicalDevice physical,
                                                   VkPhysicalDeviceProperties *properties)
{
    next.GetPhysicalDeviceProperties(physical, properties);
    disguise(properties);
}

static void VKAPI_CALL GetPhysicalDeviceProperties2(VkPhysicalDevice physical,
                                                    VkPhysicalDeviceProperties2 *all)
{
    next.GetPhysicalDeviceProperties2(physical, all);
    disguise(&all->properties);
    for (VkBaseOutStructure *link = all->pNext; link && has_least_limits(); link = link->pNext) {
        if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)
            ((VkPhysicalDeviceSubgroupProperties *)link)->supportedOperations =
                VK_SUBGROUP_FEATURE_BASIC_BIT;
    }
}

static VkResult VKAPI_CALL EnumerateDeviceExtensionProperties(VkPhysicalDevice physical,
                                                              const char *layer, uint32_t *count,
                                                              VkExtensionProperties *extensions)
{
    if (layer || !is("MOCK_DEVICE", "phone"))
        return next.EnumerateDeviceExtensionProperties(physical, layer, count, extensions);
    if (extensions && *count)
        extensions[0] = (VkExtensionProperties){"VK_KHR_portability_subset", 1};
    *count = 1;
    return VK_SUCCESS;
}

static VkResult VKAPI_CALL EnumeratePhysicalDevices(VkInstance instance, uint32_t *count,
                                                    VkPhysicalDevice *devices)
{
    if (!is("MOCK_FAULT", "absent"))
        return next.EnumeratePhysicalDevices(instance, count, devices);
    *count = 0;
    return VK_ERROR_INITIALIZATION_FAILED; /* As the loader says it. */
}

/* ---- Memory. Every type that is made up is really one that the host can see. ---- */

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    HEAP_BYTES = 1 << 30,
    MOST_SHADOWS = 256,
};

static const VkPhysicalDeviceMemoryProperties phone_memory = {
    3,
    {{LOCAL}, {LOCAL | COHERENT}, {LOCAL | CACHED}},
    1,
    {{HEAP_BYTES, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};

static const VkPhysicalDeviceMemoryProperties card_memory = {
    4,
    {{LOCAL}, {COHERENT, 1}, {COHERENT | CACHED, 1}, {LOCAL | COHERENT}},
    2,
    {{HEAP_BYTES, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {HEAP_BYTES}}};

static const VkPhysicalDeviceMemoryProperties *made_up_memory(void)
{
    if (is("MOCK_DEVICE", "phone"))
        return &phone_memory;
    return is("MOCK_DEVICE", "card") ? &card_memory : NULL;
}

static uint32_t visible_type;

/* The host maps a copy of memory that is not coherent, so a missing flush gives wrong results. */
static struct shadow {
    VkDeviceMemory memory;
    size_t size;
    void *real, *copy;
} shadows[MOST_SHADOWS];
static pthread_mutex_t shadows_mutex = PTHREAD_MUTEX_INITIALIZER;

/* Finds the shadow of `memory`, which may be none, and makes it that of `successor`. */
static struct shadow *pass_shadow(VkDeviceMemory memory, VkDeviceMemory successor)
{
    pthread_mutex_lock(&shadows_mutex);
    struct shadow *found = NULL;
    for (size_t i = 0; i < MOST_SHADOWS && !found; i++)
        found = shadows[i].memory == memory ? &shadows[i] : NULL;
    if (found)
        found->memory = successor;
    pthread_mutex_unlock(&shadows_mutex);
    return found;
}

static void VKAPI_CALL GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical,
                                                         VkPhysicalDeviceMemoryProperties *memory)
{
    next.GetPhysicalDeviceMemoryProperties(physical, memory);
    uint32_t type = 0;
    while ((memory->memoryTypes[type].propertyFlags & COHERENT) != COHERENT)
        type++;
    visible_type = type;
    const VkPhysicalDeviceMemoryProperties *made_up = made_up_memory();
    if (made_up)
        *memory = *made_up;
}

static void VKAPI_CALL GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer,
                                                   VkMemoryRequirements *needs)
{
    next.GetBufferMemoryRequirements(device, buffer, needs);
    const VkPhysicalDeviceMemoryProperties *made_up = made_up_memory();
    if (made_up)
        needs->memoryTypeBits = (1U << made_up->memoryTypeCount) - 1;
}

static VkResult VKAPI_CALL AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                                          const VkAllocationCallbacks *callbacks,
                                          VkDeviceMemory *memory)
{
    const VkPhysicalDeviceMemoryProperties *made_up = made_up_memory();
    if (is("MOCK_FAULT", "full"))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (!made_up)
        return next.AllocateMemory(device, info, callbacks, memory);
    VkMemoryAllocateInfo real = *info;
    real.memoryTypeIndex = visible_type;
    VkResult result = next.AllocateMemory(device, &real, callbacks, memory);
    if (result != VK_SUCCESS ||
        made_up->memoryTypes[info->memoryTypeIndex].propertyFlags != (LOCAL | CACHED))
        return result;
    struct shadow *shadow = pass_shadow(VK_NULL_HANDLE, *memory);
    if (!shadow)
        return VK_ERROR_TOO_MANY_OBJECTS;
    shadow->size = info->allocationSize;
    shadow->copy = calloc(1, shadow->size);
    return VK_SUCCESS;
}

static void VKAPI_CALL FreeMemory(VkDevice device, VkDeviceMemory memory,
                                  const VkAllocationCallbacks *callbacks)
{
    const struct shadow *shadow = memory ? pass_shadow(memory, memory) : NULL;
    if (shadow) {
        free(shadow->copy);
        pass_shadow(memory, VK_NULL_HANDLE);
    }
    next.FreeMemory(device, memory, callbacks);
}

/* These three serve only whole allocations. */
static VkResult VKAPI_CALL MapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                                     VkDeviceSize size, VkMemoryMapFlags flags, void **data)
{
    VkResult result = next.MapMemory(device, memory, offset, size, flags, data);
    struct shadow *shadow = pass_shadow(memory, memory);
    if (shadow) {
        shadow->real = *data;
        *data = shadow->copy;
    }
    return result;
}

static VkResult VKAPI_CALL FlushMappedMemoryRanges(VkDevice device, uint32_t count,
                                                   const VkMappedMemoryRange *ranges)
{
    const struct shadow *shadow = pass_shadow(ranges->memory, ranges->memory);
    if (shadow)
        memcpy(shadow->real, shadow->copy, shadow->size);
    return next.FlushMappedMemoryRanges(device, count, ranges);
}

static VkResult VKAPI_CALL InvalidateMappedMemoryRanges(VkDevice device, uint32_t count,
                                                        const VkMappedMemoryRange *ranges)
{
    const struct shadow *shadow = pass_shadow(ranges->memory, ranges->memory);
    if (shadow)
        memcpy(shadow->copy, shadow->real, shadow->size);
    return next.InvalidateMappedMemoryRanges(device, count, ranges);
}

static VkResult VKAPI_CALL QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits,
                                       VkFence fence)
{
    VkResult result = next.QueueSubmit(queue, count, submits, fence);
    return is("MOCK_FAULT", "lost") ? VK_ERROR_DEVICE_LOST : result;
}

/* ---- The loader's protocol ---- */

static VkInstance latest_instance;

static VkResult VKAPI_CALL CreateInstance(const VkInstanceCreateInfo *info,
                                          const VkAllocationCallbacks *callbacks,
                                          VkInstance *instance)
{
    VkLayerInstanceCreateInfo *link = (VkLayerInstanceCreateInfo *)info->pNext;
    while (link->sType != VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO ||
           link->function != VK_LAYER_LINK_INFO)
        link = (VkLayerInstanceCreateInfo *)link->pNext;
    next.GetInstanceProcAddr = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)next.GetInstanceProcAddr(NULL, "vkCreateInstance"))(
        info, callbacks, instance);
    if (result != VK_SUCCESS)
        return result;
    latest_instance = *instance;
#define LOAD(name) next.name = (PFN_vk##name)next.GetInstanceProcAddr(*instance, "vk" #name);
    INSTANCE_FUNCTIONS(LOAD)
#undef LOAD
    return VK_SUCCESS;
}

static VkResult VKAPI_CALL CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                        const VkAllocationCallbacks *callbacks, VkDevice *device)
{
    if (is("MOCK_FAULT", "refused"))
        return VK_ERROR_INITIALIZATION_FAILED;
    VkLayerDeviceCreateInfo *link = (VkLayerDeviceCreateInfo *)info->pNext;
    while (link->sType != VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO ||
           link->function != VK_LAYER_LINK_INFO)
        link = (VkLayerDeviceCreateInfo *)link->pNext;
    next.GetDeviceProcAddr = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateDevice)next.GetInstanceProcAddr(
        latest_instance, "vkCreateDevice"))(physical, info, callbacks, device);
    if (result != VK_SUCCESS)
        return result;
#define LOAD(name) next.name = (PFN_vk##name)next.GetDeviceProcAddr(*device, "vk" #name);
    DEVICE_FUNCTIONS(LOAD)
#undef LOAD
    return VK_SUCCESS;
}

#define EXPORTED __attribute__((visibility("default")))
EXPORTED PFN_vkVoidFunction VKAPI_CALL mock_device_function(VkDevice device, const char *wanted);
EXPORTED PFN_vkVoidFunction VKAPI_CALL mock_instance_function(VkInstance instance,
                                                              const char *wanted);

typedef struct entry {
    const char *name;
    PFN_vkVoidFunction function;
} entry;

static PFN_vkVoidFunction find(const entry *entries, const char *wanted)
{
    while (entries->name && strcmp(entries->name, wanted) != 0)
        entries++;
    return entries->function;
}

#define ENTRY(name) {"vk" #name, (PFN_vkVoidFunction)(name)},

PFN_vkVoidFunction VKAPI_CALL mock_device_function(VkDevice device, const char *wanted)
{
    static const entry entries[] = {
        {"vkGetDeviceProcAddr", (PFN_vkVoidFunction)mock_device_function},
        DEVICE_FUNCTIONS(ENTRY){0}};
    PFN_vkVoidFunction own = find(entries, wanted);
    return own ? own : next.GetDeviceProcAddr(device, wanted);
}

PFN_vkVoidFunction VKAPI_CALL mock_instance_function(VkInstance instance, const char *wanted)
{
    static const entry entries[] = {
        {"vkGetInstanceProcAddr", (PFN_vkVoidFunction)mock_instance_function},
        ENTRY(CreateInstance) ENTRY(CreateDevice) INSTANCE_FUNCTIONS(ENTRY){0}};
    PFN_vkVoidFunction own = find(entries, wanted);
    return own || !next.GetInstanceProcAddr ? own : next.GetInstanceProcAddr(instance, wanted);
}
