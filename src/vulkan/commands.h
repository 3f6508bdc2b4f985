/* Command buffers: barriers, submitting and waiting. */
#ifndef PT_VULKAN_COMMANDS_H
#define PT_VULKAN_COMMANDS_H

#include "vulkan/device.h"

/* A command buffer that can be run many times, by one thread at a time. It starts zeroed. */
typedef struct pt_vk_commands {
    VkCommandPool pool;
    VkCommandBuffer buffer;
    VkFence fence;
    bool is_pending;   /* Submitted, and not yet waited for. */
    int64_t last_wait; /* In nanoseconds. */
} pt_vk_commands;

/* The kinds of access that a barrier stands between, a bit for each. */
typedef enum pt_vk_kind { PT_VK_COMPUTE = 1, PT_VK_TRANSFER = 2, PT_VK_HOST = 4 } pt_vk_kind;

/* The commands, which must not be pending, see all that earlier ones on the queue computed or
 * copied. The host sees all that they write. */
pteron_status pt_vk_commands_begin(pt_vk_device *device, pt_vk_commands *commands,
                                   pteron_error *err);
pteron_status pt_vk_commands_end(pt_vk_device *device, pt_vk_commands *commands, pteron_error *err);
void pt_vk_barrier(pt_vk_device *device, pt_vk_commands *commands, unsigned before, unsigned after);

typedef enum pt_vk_semaphore_use { PT_VK_WAIT, PT_VK_SIGNAL } pt_vk_semaphore_use;

/* Threads may call these two at once. */
pteron_status pt_vk_commands_submit(pt_vk_device *device, pt_vk_commands *commands,
                                    pteron_error *err);
pteron_status pt_vk_submit_semaphore(pt_vk_device *device, pt_vk_semaphore_use use,
                                     VkSemaphore semaphore, uint64_t value, pteron_error *err);

/* Both return once the device has finished the commands. The first sleeps, if they are pending. The
 * second is for pending ones, and spins when their end is near, to return sooner. */
pteron_status pt_vk_commands_wait(pt_vk_device *device, pt_vk_commands *commands,
                                  pteron_error *err);
pteron_status pt_vk_commands_watch(pt_vk_device *device, pt_vk_commands *commands,
                                   pteron_error *err);

/* Waits for them first, and leaves them zeroed. */
void pt_vk_commands_free(pt_vk_device *device, pt_vk_commands *commands);

#endif
