#include "vulkan/buffer.h"

#include "base/checked.h"

enum { BATCH_BYTES = 16 << 20 };

static const struct residence {
    VkBufferUsageFlags usage;
    VkMemoryPropertyFlags required, preferred;
} residences[] = {
    [PT_VK_ON_DEVICE] = {VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, 0,
                         VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT},
    [PT_VK_STAGING] = {0, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT, VK_MEMORY_PROPERTY_HOST_CACHED_BIT},
};

/* A driver lists types that have fewer properties, or are faster, first. */
static int find_memory_type(const pt_vk_device *device, uint32_t allowed,
                            VkMemoryPropertyFlags wanted)
{
    for (uint32_t i = 0; i < device->memory.memoryTypeCount; i++) {
        if ((allowed >> i & 1) && (device->memory.memoryTypes[i].propertyFlags & wanted) == wanted)
            return (int)i;
    }
    return -1;
}

static pteron_status attach_memory(pt_vk_device *device, const struct residence *residence,
                                   pt_vk_buffer *buffer, const char *action, pteron_error *err)
{
    const pt_vk_api *vk = &device->vk;
    VkMemoryRequirements needs;
    vk->GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);
    int type =
        find_memory_type(device, needs.memoryTypeBits, residence->required | residence->preferred);
    if (type < 0)
        type = find_memory_type(device, needs.memoryTypeBits, residence->required);
    if (type < 0 ||
        needs.size > device->memory.memoryHeaps[device->memory.memoryTypes[type].heapIndex].size)
        return pt_vk_check(VK_ERROR_OUT_OF_DEVICE_MEMORY, action, err);
    buffer->is_coherent =
        device->memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

    VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .allocationSize = needs.size,
        .memoryTypeIndex = (uint32_t)type,
    };
    VkDeviceMemory memory;
    PT_TRY(pt_vk_check(vk->AllocateMemory(device->handle, &info, NULL, &memory), action, err));
    buffer->memory = memory;
    return pt_vk_check(vk->BindBufferMemory(device->handle, buffer->handle, memory, 0), action,
                       err);
}

pteron_status pt_vk_buffer_create(pt_vk_device *device, size_t size, pt_vk_residence residence,
                                  pt_vk_buffer *buffer, pteron_error *err)
{
    pt_text action = {0};
    pt_append(action.text, sizeof action.text, "allocate %zu bytes", size);
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = pt_round_up(size ? size : 1, device->backend.alignment),
        .usage = residences[residence].usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    VkBuffer handle;
    PT_TRY(pt_vk_check(device->vk.CreateBuffer(device->handle, &info, NULL, &handle), action.text,
                       err));
    buffer->handle = handle;
    buffer->size = info.size;
    PT_TRY(attach_memory(device, &residences[residence], buffer, action.text, err));
    if (residence == PT_VK_ON_DEVICE)
        return PTERON_OK;
    void *mapped = NULL;
    VkResult result =
        device->vk.MapMemory(device->handle, buffer->memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    buffer->mapped = mapped;
    return pt_vk_check(result, action.text, err);
}

void pt_vk_buffer_destroy(pt_vk_device *device, pt_vk_buffer *buffer)
{
    device->vk.DestroyBuffer(device->handle, buffer->handle, NULL);
    device->vk.FreeMemory(device->handle, buffer->memory, NULL);
    *buffer = (pt_vk_buffer){0};
}

void pt_vk_copy(pt_vk_device *device, pt_vk_commands *commands, pt_vk_range from, pt_vk_range to)
{
    VkBufferCopy region = {from.offset, to.offset, to.size};
    device->vk.CmdCopyBuffer(commands->buffer, from.buffer->handle, to.buffer->handle, 1, &region);
}

pteron_status pt_vk_run_staged(pt_vk_device *device, pt_vk_commands *commands,
                               const pt_vk_buffer *staging, pteron_error *err)
{
    if (staging->is_coherent)
        return pt_vk_commands_run(device, commands, err);
    VkMappedMemoryRange all = {
        .sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
        .memory = staging->memory,
        .size = VK_WHOLE_SIZE,
    };
    PT_TRY(pt_vk_check(device->vk.FlushMappedMemoryRanges(device->handle, 1, &all),
                       "flush the host's writes", err));
    PT_TRY(pt_vk_commands_run(device, commands, err));
    return pt_vk_check(device->vk.InvalidateMappedMemoryRanges(device->handle, 1, &all),
                       "show the host its results", err);
}

/* ---- Uploads and downloads ---- */

static pteron_status send_batch(pt_vk_upload *upload, pteron_error *err)
{
    if (upload->used == 0)
        return PTERON_OK;
    upload->used = 0;
    PT_TRY(pt_vk_commands_end(upload->device, &upload->commands, err));
    return pt_vk_run_staged(upload->device, &upload->commands, &upload->staging, err);
}

pteron_status pt_vk_upload_add(pt_vk_upload *upload, pt_vk_range to, uint8_t **contents,
                               pteron_error *err)
{
    pt_vk_device *device = upload->device;
    if (to.size > upload->staging.size - upload->used)
        PT_TRY(send_batch(upload, err));
    if (to.size > upload->staging.size) {
        size_t size = pt_max((int64_t)to.size, pt_min((int64_t)upload->expected, BATCH_BYTES));
        pt_vk_buffer_destroy(device, &upload->staging);
        PT_TRY(pt_vk_buffer_create(device, size, PT_VK_STAGING, &upload->staging, err));
    }
    if (upload->used == 0)
        PT_TRY(pt_vk_commands_begin(device, &upload->commands, err));
    pt_vk_copy(device, &upload->commands, (pt_vk_range){&upload->staging, upload->used}, to);
    *contents = upload->staging.mapped + upload->used;
    upload->used += pt_round_up(to.size, device->backend.alignment);
    return PTERON_OK;
}

pteron_status pt_vk_upload_finish(pt_vk_upload *upload, pteron_status status, pteron_error *err)
{
    if (status == PTERON_OK)
        status = send_batch(upload, err);
    pt_vk_commands_free(upload->device, &upload->commands);
    pt_vk_buffer_destroy(upload->device, &upload->staging);
    return status;
}

pteron_status pt_vk_buffer_write(pt_vk_device *device, const pt_vk_buffer *buffer, const void *data,
                                 size_t size, pteron_error *err)
{
    if (size == 0)
        return PTERON_OK;
    pt_vk_upload upload = {device, size};
    uint8_t *contents;
    pteron_status status =
        pt_vk_upload_add(&upload, (pt_vk_range){buffer, 0, size}, &contents, err);
    if (status == PTERON_OK)
        memcpy(contents, data, size);
    return pt_vk_upload_finish(&upload, status, err);
}

static pteron_status download(pt_vk_device *device, pt_vk_range from, pt_vk_commands *commands,
                              pt_vk_buffer *staging, pteron_error *err)
{
    PT_TRY(pt_vk_buffer_create(device, from.size, PT_VK_STAGING, staging, err));
    PT_TRY(pt_vk_commands_begin(device, commands, err));
    pt_vk_copy(device, commands, from, (pt_vk_range){staging, 0, from.size});
    PT_TRY(pt_vk_commands_end(device, commands, err));
    return pt_vk_run_staged(device, commands, staging, err);
}

pteron_status pt_vk_buffer_read(pt_vk_device *device, const pt_vk_buffer *buffer, void *data,
                                size_t size, pteron_error *err)
{
    if (size == 0)
        return PTERON_OK;
    pt_vk_commands commands = {0};
    pt_vk_buffer staging = {0};
    pteron_status status =
        download(device, (pt_vk_range){buffer, 0, size}, &commands, &staging, err);
    if (status == PTERON_OK)
        memcpy(data, staging.mapped, size);
    pt_vk_commands_free(device, &commands);
    pt_vk_buffer_destroy(device, &staging);
    return status;
}
