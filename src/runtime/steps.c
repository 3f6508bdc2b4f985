#include "runtime/steps.h"

#include "plan/cost.h"
#include "runtime/slots.h"

pteron_status pt_steps_describe(pt_executable *e, const pt_stage *stage, pteron_error *err)
{
    pt_stage_run *run = &e->stages[stage->index];
    pt_arena *arena = &e->schedule.arena;
    size_t timed = stage->options->profiles ? stage->step_count : 0;
    run->infos = PT_NEW(arena, pteron_step_info, stage->step_count);
    run->info_of_step = PT_NEW(arena, uint32_t, timed);
    run->timings = PT_NEW(arena, pt_timing, timed);
    if (!run->infos || !run->info_of_step || !run->timings)
        return pt_fail_memory(err, stage->step_count * sizeof *run->infos);
    for (size_t i = 0; i < stage->step_count; i++) {
        const pt_step *step = &stage->steps[i];
        if (step->joins)
            run->infos[run->info_count++] =
                (pteron_step_info){pt_op_row(step->node->op)->name, stage->backend->kind,
                                   step->claim.kernel, step->node->origin};
        if (timed)
            run->info_of_step[i] = (uint32_t)run->info_count - 1;
    }
    return PTERON_OK;
}

void pt_steps_add_timings(pt_executable *e, const pt_stage *stage, const pt_plan *plan,
                          int64_t began_ns)
{
    pt_stage_run *run = &e->stages[stage->index];
    bool is_first_turn = run->last_run != e->runs;
    for (pteron_step_info *info = run->infos; is_first_turn && info < run->infos + run->info_count;
         info++)
        *info = (pteron_step_info){info->op, info->device, info->kernel, info->source};
    for (size_t i = 0; i < plan->launch_count; i++) {
        const pt_launch *launch = &plan->launches[i];
        pteron_step_info *info = &run->infos[run->info_of_step[launch->step - stage->steps]];
        if (is_first_turn && launch->step->joins)
            info->start_ns = began_ns - e->began_ns + run->timings[i].start;
        info->duration_ns += run->timings[i].end - run->timings[i].start;
        info->operations += pt_launch_operations(launch);
        info->bytes += pt_launch_bytes(launch);
        info->result = pt_public_tensor(&launch->out->tensor, NULL);
        run->timings[i] = (pt_timing){0};
    }
}

const pteron_step_info *pt_executable_step(const pt_executable *e, size_t index)
{
    for (size_t i = 0; i < e->schedule.stages.count; i++) {
        size_t count = e->stages[i].last_run == e->runs ? e->stages[i].info_count : 0;
        if (index < count)
            return &e->stages[i].infos[index];
        index -= count;
    }
    return NULL;
}
