#include "vulkan/schedule.h"

/* These keep the work for each command bounded. */
enum { WAVES_LOOKED_AT = 32, WAVE_COMMANDS = 64 };

static bool conflicts(const pt_vk_wave *wave, const pt_vk_command *command)
{
    for (const pt_vk_command *other = wave->first; other; other = other->next) {
        for (int slot = 0; slot < SLOTS; slot++) {
            if (pt_vk_overlap(command->bound[0], other->bound[slot]) ||
                pt_vk_overlap(command->bound[slot], other->bound[0]))
                return true;
        }
    }
    return false;
}

/* The count of waves if it needs a new one. */
static size_t earliest_wave(const pt_vk_schedule *schedule, const pt_vk_command *command)
{
    size_t count = schedule->waves.count;
    size_t earliest = count;
    for (size_t i = count; i > schedule->first_open && count - i < WAVES_LOOKED_AT; i--) {
        if (conflicts(&schedule->waves.at[i - 1], command))
            break;
        if (schedule->waves.at[i - 1].count < WAVE_COMMANDS)
            earliest = i - 1;
    }
    return earliest;
}

pteron_status pt_vk_schedule_add(pt_vk_schedule *schedule, const pt_vk_command *command,
                                 pteron_error *err)
{
    size_t index = earliest_wave(schedule, command);
    pt_vk_command *kept = pt_arena_copy(&schedule->arena, command, sizeof *command);
    if (!kept || (index == schedule->waves.count &&
                  !PT_PUSH(&schedule->arena, &schedule->waves, (pt_vk_wave){0})))
        return pt_fail_memory(err, sizeof *command);
    pt_vk_wave *wave = &schedule->waves.at[index];
    *(wave->last ? &wave->last->next : &wave->first) = kept;
    wave->last = kept;
    kept->work = schedule->next_work;
    schedule->next_work = 0;
    wave->count++;
    wave->kinds |= command->pipeline ? PT_VK_COMPUTE : PT_VK_TRANSFER;
    schedule->dispatch_count += command->pipeline != VK_NULL_HANDLE;
    return PTERON_OK;
}

pteron_status pt_vk_schedule_copy(pt_vk_schedule *schedule, pt_vk_range from, pt_vk_range to,
                                  pteron_error *err)
{
    from.size = to.size;
    return to.size ? pt_vk_schedule_add(schedule, &(pt_vk_command){.bound = {to, from}}, err)
                   : PTERON_OK;
}

pteron_status pt_vk_schedule_mark(pt_vk_schedule *schedule, pteron_error *err)
{
    pt_vk_schedule_seal(schedule);
    if (!PT_PUSH(&schedule->arena, &schedule->marks, schedule->waves.count))
        return pt_fail_memory(err, schedule->marks.count * sizeof(size_t));
    return PTERON_OK;
}
