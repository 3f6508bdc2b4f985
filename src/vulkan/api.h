/* A Vulkan instance and a table of its functions. The loader is opened at run time, so the library
 * loads on a machine without one and shares nothing with an application that uses Vulkan itself. */
#ifndef PT_VULKAN_API_H
#define PT_VULKAN_API_H

#include "base/library.h"
#include "base/memory.h"

#define VK_NO_PROTOTYPES
#include "pteron_vulkan.h"

#define PT_VK_INSTANCE_FUNCTIONS(F)                                                                \
    F(CreateDevice)                                                                                \
    F(DestroyInstance)                                                                             \
    F(EnumerateDeviceExtensionProperties)                                                          \
    F(EnumeratePhysicalDevices)                                                                    \
    F(GetDeviceProcAddr)                                                                           \
    F(GetPhysicalDeviceFeatures2)                                                                  \
    F(GetPhysicalDeviceMemoryProperties)                                                           \
    F(GetPhysicalDeviceProperties)                                                                 \
    F(GetPhysicalDeviceProperties2)                                                                \
    F(GetPhysicalDeviceQueueFamilyProperties)

#define PT_VK_DEVICE_FUNCTIONS(F)                                                                  \
    F(AllocateCommandBuffers)                                                                      \
    F(AllocateDescriptorSets)                                                                      \
    F(AllocateMemory)                                                                              \
    F(BeginCommandBuffer)                                                                          \
    F(BindBufferMemory)                                                                            \
    F(CmdBindDescriptorSets)                                                                       \
    F(CmdBindPipeline)                                                                             \
    F(CmdCopyBuffer)                                                                               \
    F(CmdCopyImageToBuffer)                                                                        \
    F(CmdDispatch)                                                                                 \
    F(CmdPipelineBarrier)                                                                          \
    F(CmdPushConstants)                                                                            \
    F(CmdResetQueryPool)                                                                           \
    F(CmdWriteTimestamp)                                                                           \
    F(CreateBuffer)                                                                                \
    F(CreateCommandPool)                                                                           \
    F(CreateComputePipelines)                                                                      \
    F(CreateDescriptorPool)                                                                        \
    F(CreateDescriptorSetLayout)                                                                   \
    F(CreateFence)                                                                                 \
    F(CreatePipelineCache)                                                                         \
    F(CreatePipelineLayout)                                                                        \
    F(CreateQueryPool)                                                                             \
    F(CreateShaderModule)                                                                          \
    F(DestroyBuffer)                                                                               \
    F(DestroyCommandPool)                                                                          \
    F(DestroyDescriptorPool)                                                                       \
    F(DestroyDescriptorSetLayout)                                                                  \
    F(DestroyDevice)                                                                               \
    F(DestroyFence)                                                                                \
    F(DestroyPipeline)                                                                             \
    F(DestroyPipelineCache)                                                                        \
    F(DestroyPipelineLayout)                                                                       \
    F(DestroyQueryPool)                                                                            \
    F(DestroyShaderModule)                                                                         \
    F(EndCommandBuffer)                                                                            \
    F(FlushMappedMemoryRanges)                                                                     \
    F(FreeMemory)                                                                                  \
    F(GetBufferMemoryRequirements)                                                                 \
    F(GetDeviceQueue)                                                                              \
    F(GetFenceStatus)                                                                              \
    F(GetPipelineCacheData)                                                                        \
    F(GetQueryPoolResults)                                                                         \
    F(InvalidateMappedMemoryRanges)                                                                \
    F(MapMemory)                                                                                   \
    F(MergePipelineCaches)                                                                         \
    F(QueueSubmit)                                                                                 \
    F(ResetFences)                                                                                 \
    F(UpdateDescriptorSets)                                                                        \
    F(WaitForFences)

typedef struct pt_vk_api {
    pt_library *loader; /* NULL if the instance is an application's. */
    PFN_vkGetInstanceProcAddr find;
    VkInstance instance;
    uint32_t version; /* That the instance was made for. */
    bool is_minimal;  /* PTERON_VULKAN_LIMITS holds its devices to what Vulkan 1.1 promises. */
#define PT_VK_MEMBER(name) PFN_vk##name name;
    PT_VK_INSTANCE_FUNCTIONS(PT_VK_MEMBER)
    PT_VK_DEVICE_FUNCTIONS(PT_VK_MEMBER)
#undef PT_VK_MEMBER
} pt_vk_api;

/* Fails with PTERON_NO_DEVICE where there is no loader or no driver. Close it even then. */
pteron_status pt_vk_api_open(pt_vk_api *vk, const pteron_allocator *allocator, pteron_error *err);
pteron_status pt_vk_api_borrow(pt_vk_api *vk, const pteron_vulkan_options *theirs,
                               pteron_error *err);
void pt_vk_api_close(pt_vk_api *vk);

pteron_status pt_vk_api_load_device(pt_vk_api *vk, VkDevice device, pteron_error *err);

bool pt_vk_has_extension(const VkExtensionProperties *extensions, uint32_t count, const char *name);

/* Turns a failure into an error. `action` completes "Vulkan could not". */
pteron_status pt_vk_check(VkResult result, const char *action, pteron_error *err);

#endif
