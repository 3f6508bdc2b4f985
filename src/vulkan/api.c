#include "vulkan/api.h"

#include <stdlib.h>

/* Where there is no loader, MoltenVK serves as its own. */
static const char *const loader_names[] = {
#ifdef __APPLE__
    "libvulkan.1.dylib",
    "libMoltenVK.dylib",
#elif defined(_WIN32)
    "vulkan-1.dll",
#else
    "libvulkan.so.1",
    "libvulkan.so",
#endif
};

static const struct failure {
    VkResult result;
    pteron_status status;
    const char *reason;
} failures[] = {
    {VK_ERROR_OUT_OF_HOST_MEMORY, PTERON_NO_MEMORY, "the host is out of memory"},
    {VK_ERROR_OUT_OF_DEVICE_MEMORY, PTERON_NO_MEMORY, "the device is out of memory"},
    {VK_ERROR_TOO_MANY_OBJECTS, PTERON_NO_MEMORY, "the driver has too many objects"},
    {VK_ERROR_MEMORY_MAP_FAILED, PTERON_NO_MEMORY, "the host is out of address space"},
    {VK_ERROR_DEVICE_LOST, PTERON_DEVICE_ERROR, "the device was lost, and must be opened again"},
    {VK_ERROR_INCOMPATIBLE_DRIVER, PTERON_NO_DEVICE, "no driver for Vulkan 1.1 is installed"},
    {VK_ERROR_INITIALIZATION_FAILED, PTERON_NO_DEVICE,
     "the driver did not start (some never do in a child that was forked after their first use)"},
};

pteron_status pt_vk_check(VkResult result, const char *action, pteron_error *err)
{
    if (result >= VK_SUCCESS)
        return PTERON_OK;
    for (size_t i = 0; i < PT_COUNT(failures); i++) {
        if (failures[i].result == result)
            return pt_fail(err, failures[i].status, "Vulkan could not %s: %s", action,
                           failures[i].reason);
    }
    return pt_fail(err, PTERON_DEVICE_ERROR, "Vulkan could not %s: the driver gave VkResult %d",
                   action, (int)result);
}

bool pt_vk_has_extension(const VkExtensionProperties *extensions, uint32_t count, const char *name)
{
    for (uint32_t i = 0; i < count; i++) {
        if (strcmp(extensions[i].extensionName, name) == 0)
            return true;
    }
    return false;
}

#define FUNCTION(find, owner, name) ((PFN_vk##name)(find)((owner), "vk" #name))

static pteron_status read_switch(pt_vk_api *vk, pteron_error *err)
{
    const char *limits = getenv("PTERON_VULKAN_LIMITS");
    bool is_set = limits && *limits;
    *vk = (pt_vk_api){.is_minimal = is_set};
    if (!is_set || strcmp(limits, "minimum") == 0)
        return PTERON_OK;
    return pt_fail(err, PTERON_BAD_ARGUMENT, "PTERON_VULKAN_LIMITS is '%s', wanted minimum",
                   limits);
}

static uint32_t version_to_use(const pt_vk_api *vk, uint32_t offered)
{
    return offered >= VK_API_VERSION_1_3 && !vk->is_minimal ? VK_API_VERSION_1_3
                                                            : VK_API_VERSION_1_1;
}

static pteron_status create_instance(pt_vk_api *vk, PFN_vkGetInstanceProcAddr find,
                                     const pteron_allocator *allocator, pteron_error *err)
{
    uint32_t count = 0;
    FUNCTION(find, NULL, EnumerateInstanceExtensionProperties)(NULL, &count, NULL);
    VkExtensionProperties *extensions = pt_allocate_zeroed(allocator, count, sizeof *extensions);
    if (!extensions)
        return pt_fail_memory(err, count * sizeof *extensions);
    FUNCTION(find, NULL, EnumerateInstanceExtensionProperties)(NULL, &count, extensions);

    /* Without this, the loader hides a driver that is layered over another API. */
    const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    bool is_portable = pt_vk_has_extension(extensions, count, portability);
    pt_release(allocator, extensions);

    FUNCTION(find, NULL, EnumerateInstanceVersion)(&vk->version);
    vk->version = version_to_use(vk, vk->version);
    VkApplicationInfo application = {
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
        .pEngineName = "Pteron",
        .apiVersion = vk->version,
    };
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .flags = is_portable ? VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR : 0,
        .pApplicationInfo = &application,
        .enabledExtensionCount = is_portable,
        .ppEnabledExtensionNames = &portability,
    };
    VkInstance instance;
    PT_TRY(pt_vk_check(FUNCTION(find, NULL, CreateInstance)(&info, NULL, &instance), "start", err));
    vk->instance = instance;
    vk->find = find;
    return PTERON_OK;
}

static PFN_vkVoidFunction note(PFN_vkVoidFunction function, const char *name, const char **missing)
{
    if (!function)
        *missing = name;
    return function;
}

static pteron_status check_missing(const char *missing, pteron_error *err)
{
    if (missing)
        return pt_fail(err, PTERON_NO_DEVICE, "Vulkan has no %s, wanted version 1.1", missing);
    return PTERON_OK;
}

static pteron_status load_instance_functions(pt_vk_api *vk, pteron_error *err)
{
    const char *missing = NULL;
#define LOAD(name)                                                                                 \
    vk->name = (PFN_vk##name)note(vk->find(vk->instance, "vk" #name), "vk" #name, &missing);
    PT_VK_INSTANCE_FUNCTIONS(LOAD)
#undef LOAD
    return check_missing(missing, err);
}

pteron_status pt_vk_api_open(pt_vk_api *vk, const pteron_allocator *allocator, pteron_error *err)
{
    PT_TRY(read_switch(vk, err));
    for (size_t i = 0; i < PT_COUNT(loader_names) && !vk->loader; i++)
        vk->loader = pt_library_open(loader_names[i]);
    if (!vk->loader)
        return pt_fail(err, PTERON_NO_DEVICE, "the Vulkan loader, %s, is not installed",
                       loader_names[0]);
    PFN_vkGetInstanceProcAddr find =
        (PFN_vkGetInstanceProcAddr)pt_library_function(vk->loader, "vkGetInstanceProcAddr");
    if (!find || !FUNCTION(find, NULL, EnumerateInstanceVersion))
        return pt_fail(err, PTERON_NO_DEVICE, "the Vulkan loader is too old, wanted version 1.1");
    PT_TRY(create_instance(vk, find, allocator, err));
    return load_instance_functions(vk, err);
}

pteron_status pt_vk_api_borrow(pt_vk_api *vk, const pteron_vulkan_options *theirs,
                               pteron_error *err)
{
    PT_TRY(read_switch(vk, err));
    if (theirs->api_version && theirs->api_version < VK_API_VERSION_1_1)
        return pt_fail(err, PTERON_NO_DEVICE, "the instance is of Vulkan 1.0, wanted 1.1 or later");
    vk->find = theirs->get_instance_proc_addr;
    vk->instance = theirs->instance;
    vk->version = version_to_use(vk, theirs->api_version);
    return load_instance_functions(vk, err);
}

pteron_status pt_vk_api_load_device(pt_vk_api *vk, VkDevice device, pteron_error *err)
{
    const char *missing = NULL;
#define LOAD(name)                                                                                 \
    vk->name = (PFN_vk##name)note(vk->GetDeviceProcAddr(device, "vk" #name), "vk" #name, &missing);
    PT_VK_DEVICE_FUNCTIONS(LOAD)
#undef LOAD
    return check_missing(missing, err);
}

void pt_vk_api_close(pt_vk_api *vk)
{
    if (vk->loader && vk->DestroyInstance)
        vk->DestroyInstance(vk->instance, NULL);
    pt_library_close(vk->loader);
}
