/* Command buffers: barriers, submitting and waiting. */
#include "vulkan/device.h"

/* Waking from a fence costs some 30 us, which matters only to a run that is shorter than this. */
enum { SPIN_NANOSECONDS = 3 * 1000 * 1000 };

static const struct work {
    VkPipelineStageFlags stage;
    VkAccessFlags reads, writes;
} works[] = {
    {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT, VK_ACCESS_SHADER_WRITE_BIT},
    {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT, VK_ACCESS_TRANSFER_WRITE_BIT},
    {VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, 0},
};

static struct work work_of(unsigned kinds)
{
    struct work all = {0};
    for (size_t i = 0; i < PT_COUNT(works); i++) {
        if (kinds >> i & 1)
            all = (struct work){all.stage | works[i].stage, all.reads | works[i].reads,
                                all.writes | works[i].writes};
    }
    return all;
}

static void barrier(pt_vk_device *device, pt_vk_commands *commands, struct work before,
                    struct work after)
{
    VkMemoryBarrier memory = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = before.writes,
        .dstAccessMask = after.reads | after.writes,
    };
    device->vk.CmdPipelineBarrier(commands->buffer, before.stage, after.stage, 0, 1, &memory, 0,
                                  NULL, 0, NULL);
}

void pt_vk_barrier(pt_vk_device *device, pt_vk_commands *commands, unsigned before, unsigned after)
{
    barrier(device, commands, work_of(before), work_of(after));
}

static pteron_status create(pt_vk_device *device, pt_vk_commands *commands, pteron_error *err)
{
    const pt_vk_api *vk = &device->vk;
    const char *action = "make a command buffer";
    VkCommandPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
        .queueFamilyIndex = device->queue_family,
    };
    VkCommandPool pool;
    PT_TRY(
        pt_vk_check(vk->CreateCommandPool(device->handle, &pool_info, NULL, &pool), action, err));
    commands->pool = pool;

    VkFenceCreateInfo fence_info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    PT_TRY(pt_vk_check(vk->CreateFence(device->handle, &fence_info, NULL, &fence), action, err));
    commands->fence = fence;

    VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = pool,
        .commandBufferCount = 1,
    };
    return pt_vk_check(vk->AllocateCommandBuffers(device->handle, &info, &commands->buffer), action,
                       err);
}

pteron_status pt_vk_commands_begin(pt_vk_device *device, pt_vk_commands *commands,
                                   pteron_error *err)
{
    if (!commands->pool)
        PT_TRY(create(device, commands, err));
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    PT_TRY(pt_vk_check(device->vk.BeginCommandBuffer(commands->buffer, &info), "record commands",
                       err));
    struct work before = work_of(PT_VK_COMPUTE | PT_VK_TRANSFER);
    struct work after = before;
    after.reads |= VK_ACCESS_UNIFORM_READ_BIT;
    barrier(device, commands, before, after);
    return PTERON_OK;
}

pteron_status pt_vk_commands_end(pt_vk_device *device, pt_vk_commands *commands, pteron_error *err)
{
    pt_vk_barrier(device, commands, PT_VK_TRANSFER, PT_VK_HOST);
    return pt_vk_check(device->vk.EndCommandBuffer(commands->buffer), "record commands", err);
}

/* A software device needs the processor that spinning would take. */
static VkResult wait_for(pt_vk_device *device, VkFence fence)
{
    int64_t end = pt_monotonic_ns() + (device->backend.info.is_software ? 0 : SPIN_NANOSECONDS);
    while (pt_monotonic_ns() < end) {
        VkResult result = device->vk.GetFenceStatus(device->handle, fence);
        if (result != VK_NOT_READY)
            return result;
        pt_thread_pause();
    }
    return device->vk.WaitForFences(device->handle, 1, &fence, VK_TRUE, UINT64_MAX);
}

pteron_status pt_vk_commands_run(pt_vk_device *device, pt_vk_commands *commands, pteron_error *err)
{
    VkSubmitInfo info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .commandBufferCount = 1,
        .pCommandBuffers = &commands->buffer,
    };
    PT_TRY(pt_vk_check(device->vk.ResetFences(device->handle, 1, &commands->fence),
                       "submit commands", err));
    pt_mutex_lock(&device->queue_mutex);
    VkResult result = device->vk.QueueSubmit(device->queue, 1, &info, commands->fence);
    pt_mutex_unlock(&device->queue_mutex);
    PT_TRY(pt_vk_check(result, "submit commands", err));
    return pt_vk_check(wait_for(device, commands->fence), "finish its commands", err);
}

void pt_vk_commands_free(pt_vk_device *device, pt_vk_commands *commands)
{
    device->vk.DestroyFence(device->handle, commands->fence, NULL);
    device->vk.DestroyCommandPool(device->handle, commands->pool, NULL);
}
