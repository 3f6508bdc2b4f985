/* Sorts dispatches and copies into waves, with a barrier between one wave and the next.
 *
 * A command goes into the earliest wave after the last one that it conflicts with, which it does if
 * either writes bytes that the other has bound. So independent steps run side by side, even if
 * other steps stand between them in the plan. */
#ifndef PT_VULKAN_SCHEDULE_H
#define PT_VULKAN_SCHEDULE_H

#include "vulkan/buffer.h"
#include "vulkan/pipeline.h"

typedef struct pt_vk_command {
    VkPipeline pipeline;      /* With none, it copies the second range to the first. */
    pt_vk_range bound[SLOTS]; /* The first is written. */
    pt_vk_push push;
    pt_vk_table table;
    int64_t work; /* In multiplications. A launch's first command stands for all of them. */
    struct pt_vk_command *next; /* In its wave. */
} pt_vk_command;

typedef struct pt_vk_wave {
    pt_vk_command *first, *last;
    size_t count;
    unsigned kinds; /* pt_vk_kind */
} pt_vk_wave;

/* To make one, set the arena's allocator and zero the rest. */
typedef struct pt_vk_schedule {
    pt_arena arena;
    PT_LIST(pt_vk_wave) waves;
    size_t first_open; /* No command joins a wave before this one. */
    size_t dispatch_count;
    PT_LIST(size_t) marks; /* The waves before which the device reads its clock. */
    int64_t next_work;     /* The next command takes it. */
} pt_vk_schedule;

pteron_status pt_vk_schedule_add(pt_vk_schedule *schedule, const pt_vk_command *command,
                                 pteron_error *err);

/* Keeps later commands out of the waves that there are now. */
static inline void pt_vk_schedule_seal(pt_vk_schedule *schedule)
{
    schedule->first_open = schedule->waves.count;
}

/* Seals the waves, and marks the moment at which they are done. */
pteron_status pt_vk_schedule_mark(pt_vk_schedule *schedule, pteron_error *err);

/* A copy of to.size bytes, which may be none. */
pteron_status pt_vk_schedule_copy(pt_vk_schedule *schedule, pt_vk_range from, pt_vk_range to,
                                  pteron_error *err);

#endif
