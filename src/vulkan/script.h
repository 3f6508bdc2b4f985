/* A schedule as Vulkan's objects: command buffers that can be played any number of times.
 *
 * A system resets a GPU that spends too long on one submit, so a long schedule is cut into parts
 * that are submitted one by one. A run can also stop between two of them. */
#ifndef PT_VULKAN_SCRIPT_H
#define PT_VULKAN_SCRIPT_H

#include "vulkan/schedule.h"

/* It starts zeroed, and must not move. */
typedef struct pt_vk_script {
    PT_LIST(pt_vk_commands) parts;
    VkDescriptorPool descriptors;
    pt_vk_buffer tables;

    VkQueryPool queries;
    uint64_t *ticks; /* One for each of the schedule's marks. */
    size_t mark_count;
} pt_vk_script;

/* Free it even if this fails. */
pteron_status pt_vk_script_write(pt_vk_device *device, pt_vk_schedule *schedule, pt_arena *arena,
                                 pt_vk_script *script, pteron_error *err);
void pt_vk_script_free(pt_vk_device *device, pt_vk_script *script);

/* When this returns the device has finished all that it was given, even after a failure. */
pteron_status pt_vk_script_play(pt_vk_device *device, pt_vk_script *script, pt_stop *stop,
                                pteron_error *err);

/* How many nanoseconds before its last mark the last play passed that one. */
int64_t pt_vk_script_time_left(const pt_vk_device *device, const pt_vk_script *script, size_t mark);

#endif
