#include "vulkan/buffer.h"

#include "base/checked.h"

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VISIBLE,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT | VISIBLE,
    MOST_CHOICES = 4,
};

/* The best first. Vulkan promises every buffer a local type and a coherent one. */
static const VkMemoryPropertyFlags choices[][MOST_CHOICES] = {
    [PT_VK_ON_DEVICE] = {LOCAL},
    [PT_VK_FOR_WRITING] = {LOCAL | COHERENT, CACHED, COHERENT},
    [PT_VK_FOR_READING] = {LOCAL | CACHED, CACHED, COHERENT},
    [PT_VK_SHARED] = {LOCAL | CACHED | COHERENT, CACHED | COHERENT, LOCAL | COHERENT, COHERENT},
};

/* A driver lists types that have fewer properties, or are faster, first. */
static VkResult allocate(pt_vk_device *device, const VkMemoryRequirements *needs,
                         VkMemoryPropertyFlags wanted, pt_vk_buffer *buffer)
{
    for (uint32_t i = 0; i < device->memory.memoryTypeCount; i++) {
        const VkMemoryType *type = &device->memory.memoryTypes[i];
        if (!(needs->memoryTypeBits >> i & 1) || (type->propertyFlags & wanted) != wanted ||
            needs->size > device->memory.memoryHeaps[type->heapIndex].size)
            continue;
        VkMemoryAllocateInfo info = {
            .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
            .allocationSize = needs->size,
            .memoryTypeIndex = i,
        };
        VkDeviceMemory memory;
        VkResult result = device->vk.AllocateMemory(device->handle, &info, NULL, &memory);
        if (result != VK_SUCCESS)
            return result;
        buffer->memory = memory;
        buffer->memory_size = needs->size;
        buffer->properties = type->propertyFlags;
        device->backend.held_bytes += needs->size;
        return VK_SUCCESS;
    }
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static VkResult attach_memory(pt_vk_device *device, pt_vk_residence residence, pt_vk_buffer *buffer)
{
    const pt_vk_api *vk = &device->vk;
    VkMemoryRequirements needs;
    vk->GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    for (size_t i = 0; i < MOST_CHOICES && choices[residence][i] && result != VK_SUCCESS; i++)
        result = allocate(device, &needs, choices[residence][i], buffer);
    if (result == VK_SUCCESS)
        result = vk->BindBufferMemory(device->handle, buffer->handle, buffer->memory, 0);
    if (result != VK_SUCCESS || residence == PT_VK_ON_DEVICE)
        return result;
    void *mapped = NULL;
    result = vk->MapMemory(device->handle, buffer->memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    buffer->mapped = mapped;
    return result;
}

static VkResult create(pt_vk_device *device, size_t size, pt_vk_residence residence,
                       pt_vk_buffer *buffer)
{
    VkDeviceSize largest_heap = 0;
    for (uint32_t i = 0; i < device->memory.memoryHeapCount; i++) {
        if (device->memory.memoryHeaps[i].size > largest_heap)
            largest_heap = device->memory.memoryHeaps[i].size;
    }
    if (size > largest_heap || size > SIZE_MAX / 2)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = pt_round_up(size ? size : 1, device->backend.alignment),
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    VkBuffer handle;
    VkResult result = device->vk.CreateBuffer(device->handle, &info, NULL, &handle);
    if (result != VK_SUCCESS)
        return result;
    buffer->handle = handle;
    buffer->size = info.size;
    return attach_memory(device, residence, buffer);
}

pteron_status pt_vk_buffer_create(pt_vk_device *device, size_t size, pt_vk_residence residence,
                                  pt_vk_buffer *buffer, pteron_error *err)
{
    if (residence == PT_VK_FOR_WRITING && !device->maps_device_memory)
        residence = PT_VK_FOR_READING;
    VkResult result = create(device, size, residence, buffer);
    if (result == VK_SUCCESS)
        return PTERON_OK;
    pt_vk_buffer_destroy(device, buffer);
    pt_text action = {0};
    pt_append(action.text, sizeof action.text, "allocate %zu bytes", size);
    return pt_vk_check(result, action.text, err);
}

void pt_vk_buffer_destroy(pt_vk_device *device, pt_vk_buffer *buffer)
{
    device->vk.DestroyBuffer(device->handle, buffer->handle, NULL);
    device->vk.FreeMemory(device->handle, buffer->memory, NULL);
    device->backend.held_bytes -= buffer->memory_size;
    *buffer = (pt_vk_buffer){0};
}

bool pt_vk_suits_shaders(const pt_vk_device *device, const pt_vk_buffer *buffer)
{
    return device->is_unified || (device->maps_device_memory && (buffer->properties & LOCAL));
}

static VkResult synchronize(pt_vk_device *device, const pt_vk_buffer *buffer,
                            PFN_vkFlushMappedMemoryRanges call)
{
    if (!buffer->mapped || (buffer->properties & COHERENT) == COHERENT)
        return VK_SUCCESS;
    VkMappedMemoryRange all = {
        .sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
        .memory = buffer->memory,
        .size = VK_WHOLE_SIZE,
    };
    return call(device->handle, 1, &all);
}

pteron_status pt_vk_buffer_flush(pt_vk_device *device, const pt_vk_buffer *buffer,
                                 pteron_error *err)
{
    return pt_vk_check(synchronize(device, buffer, device->vk.FlushMappedMemoryRanges),
                       "flush the host's writes", err);
}

pteron_status pt_vk_buffer_refresh(pt_vk_device *device, const pt_vk_buffer *buffer,
                                   pteron_error *err)
{
    return pt_vk_check(synchronize(device, buffer, device->vk.InvalidateMappedMemoryRanges),
                       "show the host its results", err);
}

void pt_vk_copy(pt_vk_device *device, pt_vk_commands *commands, pt_vk_range from, pt_vk_range to)
{
    VkBufferCopy region = {from.offset, to.offset, to.size};
    device->vk.CmdCopyBuffer(commands->buffer, from.buffer->handle, to.buffer->handle, 1, &region);
}
