#include "vulkan/commands.h"

/* Waking from a fence costs some 30 us, so a thread spins when the end is near, but only so long.
 */
enum { SPIN_NANOSECONDS = 3 * 1000 * 1000 };

static const struct scope {
    VkPipelineStageFlags stage;
    VkAccessFlags reads, writes;
} scopes[] = {
    {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT, VK_ACCESS_SHADER_WRITE_BIT},
    {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT, VK_ACCESS_TRANSFER_WRITE_BIT},
    {VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, 0},
};

static struct scope scope_of(unsigned kinds)
{
    struct scope all = {0};
    for (size_t i = 0; i < PT_COUNT(scopes); i++) {
        if (kinds >> i & 1)
            all = (struct scope){all.stage | scopes[i].stage, all.reads | scopes[i].reads,
                                 all.writes | scopes[i].writes};
    }
    return all;
}

static void barrier(pt_vk_device *device, pt_vk_commands *commands, struct scope before,
                    struct scope after)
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
    barrier(device, commands, scope_of(before), scope_of(after));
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
    if (!commands->buffer) {
        pt_vk_commands_free(device, commands);
        PT_TRY(create(device, commands, err));
    }
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    PT_TRY(pt_vk_check(device->vk.BeginCommandBuffer(commands->buffer, &info), "record commands",
                       err));
    struct scope before = scope_of(PT_VK_COMPUTE | PT_VK_TRANSFER);
    struct scope after = before;
    after.reads |= VK_ACCESS_UNIFORM_READ_BIT;
    barrier(device, commands, before, after);
    return PTERON_OK;
}

pteron_status pt_vk_commands_end(pt_vk_device *device, pt_vk_commands *commands, pteron_error *err)
{
    pt_vk_barrier(device, commands, PT_VK_COMPUTE | PT_VK_TRANSFER, PT_VK_HOST);
    return pt_vk_check(device->vk.EndCommandBuffer(commands->buffer), "record commands", err);
}

/* A driver need not report the loss again, and may even call unfinished work done. */
static VkResult note_loss(pt_vk_device *device, VkResult result)
{
    if (result == VK_ERROR_DEVICE_LOST)
        device->is_lost = true;
    return device->is_lost ? VK_ERROR_DEVICE_LOST : result;
}

static VkResult submit(pt_vk_device *device, const VkSubmitInfo *info, VkFence fence)
{
    pt_mutex_lock(&device->queue_mutex);
    if (device->app_lock.lock)
        device->app_lock.lock(device->app_lock.context);
    VkResult result = device->vk.QueueSubmit(device->queue, 1, info, fence);
    if (device->app_lock.unlock)
        device->app_lock.unlock(device->app_lock.context);
    pt_mutex_unlock(&device->queue_mutex);
    return result;
}

pteron_status pt_vk_commands_submit(pt_vk_device *device, pt_vk_commands *commands,
                                    pteron_error *err)
{
    VkSubmitInfo info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .commandBufferCount = 1,
        .pCommandBuffers = &commands->buffer,
    };
    PT_TRY(pt_vk_commands_wait(device, commands, err));
    PT_TRY(pt_vk_check(device->vk.ResetFences(device->handle, 1, &commands->fence),
                       "submit commands", err));
    PT_TRY(pt_vk_device_check(device, err));
    VkResult result = submit(device, &info, commands->fence);
    /* Commands that met a loss count as pending too, and the wait for them is sure to end. */
    commands->is_pending = result == VK_SUCCESS || result == VK_ERROR_DEVICE_LOST;
    return pt_vk_check(note_loss(device, result), "submit commands", err);
}

/* A submit's wait holds back later submits too, and its signal follows earlier ones. */
pteron_status pt_vk_submit_semaphore(pt_vk_device *device, pt_vk_semaphore_use use,
                                     VkSemaphore semaphore, uint64_t value, pteron_error *err)
{
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkTimelineSemaphoreSubmitInfo timeline = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = use == PT_VK_WAIT,
        .pWaitSemaphoreValues = &value,
        .signalSemaphoreValueCount = use == PT_VK_SIGNAL,
        .pSignalSemaphoreValues = &value,
    };
    VkSubmitInfo info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .pNext = value ? &timeline : NULL,
        .waitSemaphoreCount = use == PT_VK_WAIT,
        .pWaitSemaphores = &semaphore,
        .pWaitDstStageMask = &stages,
        .signalSemaphoreCount = use == PT_VK_SIGNAL,
        .pSignalSemaphores = &semaphore,
    };
    return pt_vk_check(note_loss(device, submit(device, &info, VK_NULL_HANDLE)),
                       "submit a semaphore", err);
}

static VkResult sleep_on(pt_vk_device *device, const pt_vk_commands *commands, uint64_t nanoseconds)
{
    return device->vk.WaitForFences(device->handle, 1, &commands->fence, VK_TRUE, nanoseconds);
}

pteron_status pt_vk_commands_wait(pt_vk_device *device, pt_vk_commands *commands, pteron_error *err)
{
    if (!commands->is_pending)
        return PTERON_OK;
    VkResult result = note_loss(device, sleep_on(device, commands, UINT64_MAX));
    commands->is_pending = result != VK_SUCCESS && result != VK_ERROR_DEVICE_LOST;
    return pt_vk_check(result, "finish its commands", err);
}

/* The commands will take about as long as they did the last time. */
static VkResult watch(pt_vk_device *device, const pt_vk_commands *commands)
{
    if (commands->last_wait > SPIN_NANOSECONDS)
        sleep_on(device, commands, commands->last_wait - SPIN_NANOSECONDS / 2);
    VkResult result = VK_NOT_READY;
    for (int64_t end = pt_monotonic_ns() + SPIN_NANOSECONDS;
         result == VK_NOT_READY && pt_monotonic_ns() < end; pt_thread_pause())
        result = device->vk.GetFenceStatus(device->handle, commands->fence);
    return note_loss(device, result);
}

pteron_status pt_vk_commands_watch(pt_vk_device *device, pt_vk_commands *commands,
                                   pteron_error *err)
{
    /* A software device needs the processor that spinning would take. */
    int64_t start = pt_monotonic_ns();
    if (!device->backend.info.is_software && watch(device, commands) == VK_SUCCESS)
        commands->is_pending = false;
    PT_TRY(pt_vk_commands_wait(device, commands, err));
    commands->last_wait = pt_monotonic_ns() - start;
    return PTERON_OK;
}

void pt_vk_commands_free(pt_vk_device *device, pt_vk_commands *commands)
{
    pt_vk_commands_wait(device, commands, NULL);
    device->vk.DestroyFence(device->handle, commands->fence, NULL);
    device->vk.DestroyCommandPool(device->handle, commands->pool, NULL);
    *commands = (pt_vk_commands){0};
}
