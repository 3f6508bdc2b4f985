/* Which of a stage's float32 values are kept in halves.
 *
 * Only those that a reader would round to halves anyway are. So masks, positions and a residual
 * stream that only norms read, which need not fit a half, stay as they are. */
#include "plan/schedule.h"

/* A reader that rounds a part of a value says nothing about the rest. */
static void note_reads(const pt_task *task)
{
    const pt_claim *claim = &task->step.claim;
    for (uint32_t i = 0; i < task->step.node->input_count; i++) {
        pt_storage *storage = task->in[i].storage;
        if (!storage)
            continue;
        bool rounds = pt_has_input(claim->rounds, i) || (claim->picks && task->out[0]->in_halves);
        storage->needs_floats |=
            task->role != PT_TASK_COMPUTE || !pt_has_input(claim->reads_halves, i);
        storage->is_rounded_whole |= rounds && pt_is_whole(task->in[i].value);
        storage->is_read_unrounded |= !rounds;
    }
}

static bool suits_halves(const pt_task *task, size_t now)
{
    const pt_storage *result = task->out[0];
    return task->role == PT_TASK_COMPUTE && task->step.claim.writes_halves &&
           task->step.node->out->dtype == PTERON_FLOAT32 && result->slot == PT_NO_SLOT &&
           result->last > now && !result->needs_floats &&
           (result->is_rounded_whole || !result->is_read_unrounded);
}

void pt_stage_choose_halves(pt_stage *stage)
{
    for (size_t now = stage->tasks.count; now-- > 0;) {
        pt_task *task = &stage->tasks.at[now];
        task->step.result_in_halves = task->out[0]->in_halves = suits_halves(task, now);
        note_reads(task);
    }
    for (pt_task *task = stage->tasks.at; task < stage->tasks.at + stage->tasks.count; task++)
        for (uint32_t i = 0; i < task->step.node->input_count; i++)
            if (task->in[i].storage && task->in[i].storage->in_halves)
                task->step.inputs_in_halves |= 1U << i;
}
