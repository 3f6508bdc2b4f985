/* Preparing a graph: the passes, the schedule, the back ends' weights, and what plans can be made.
 */
#include "runtime/executable.h"

#include "base/checked.h"
#include "passes/passes.h"

void pt_context_init(pt_context *context, pteron_device *device, pteron_precision precision)
{
    pt_arena arena = {device->allocator};
    atomic_fetch_add(&device->holders, 1);
    *context = (pt_context){
        .device = device,
        .options = {precision},
        .states = {device->main, arena},
        .main = {device->main, &context->states, arena},
        .host = {device->host, &context->states, arena},
    };
}

void pt_context_free(pt_context *context)
{
    pt_workspace_free(&context->main);
    pt_workspace_free(&context->host);
    pt_state_store_free(&context->states);
    pteron_device_free(context->device);
}

pt_workspace *pt_workspace_of(const pt_executable *e, const pt_stage *stage)
{
    return stage->backend == e->context->main.backend ? &e->context->main : &e->context->host;
}

static int64_t most_tensors(const pt_sequence *sequence)
{
    int64_t most = (int64_t)sequence->block->parameters.count;
    for (size_t i = 0; i < sequence->actions.count; i++) {
        const pt_action *action = &sequence->actions.at[i];
        if (action->node)
            most = pt_max(most, (int64_t)action->node->input_count + action->node->output_count);
        for (size_t j = 0; j < PT_COUNT(action->blocks) && action->blocks[j]; j++)
            most = pt_max(most, most_tensors(action->blocks[j]));
    }
    return most;
}

static pteron_status allocate_tables(pt_executable *e, pteron_error *err)
{
    pt_schedule *schedule = &e->schedule;
    pt_arena *arena = &schedule->arena;
    int64_t most_ports = 0;
    for (size_t i = 0; i < schedule->stages.count; i++)
        most_ports = pt_max(most_ports, (int64_t)schedule->stages.at[i]->ports.count);
    e->stages = PT_NEW(arena, pt_stage_run, schedule->stages.count);
    e->slots = PT_NEW(arena, pt_slot, schedule->slot_count);
    e->ports = PT_NEW(arena, void *, (size_t)most_ports);
    e->tensors = PT_NEW(arena, pteron_tensor, (size_t)most_tensors(schedule->body));
    e->env = (pt_env){PT_NEW(arena, int64_t, e->graph->scalar_count),
                      PT_NEW(arena, uint64_t, e->graph->scalar_count), 1};
    if (!e->stages || !e->slots || !e->ports || !e->tensors || !e->env.values || !e->env.stamps)
        return pt_fail(err, PTERON_NO_MEMORY, "out of memory while preparing the method");
    return PTERON_OK;
}

static pteron_status prepare_stage(pt_executable *e, pt_stage *stage, pteron_error *err)
{
    pt_backend *backend = stage->backend;
    pt_stage_run *run = &e->stages[stage->index];
    run->steps = PT_NEW(&e->schedule.arena, pteron_step_info, stage->step_count);
    if (!run->steps)
        return pt_fail_memory(err, stage->step_count * sizeof *run->steps);
    run->is_prepared = true;
    PT_TRY(backend->ops->prepare(backend, stage->steps, stage->step_count, &e->context->options,
                                 &stage->prepared, err));
    for (size_t i = 0; i < stage->step_count; i++) {
        const pt_step *step = &stage->steps[i];
        run->steps[i] = (pteron_step_info){pt_op_row(step->node->op)->name, backend->kind,
                                           step->claim.kernel, step->node->origin};
    }
    if (stage->keys.count)
        return PTERON_OK;
    const pt_recorded_plan *plan;
    return pt_workspace_plan(pt_workspace_of(e, stage), stage, &run->plans, &e->env, &plan, err);
}

static pteron_status prepare(pt_executable *e, pteron_error *err)
{
    pt_context *context = e->context;
    pteron_device *device = context->device;
    PT_TRY(pt_state_store_add(&context->states, e->graph, err));
    PT_TRY(pt_run_passes(e->graph, device->optimizes, err));
    PT_TRY(pt_schedule_build(&e->schedule, e->graph, device->main, device->host, &context->options,
                             err));
    PT_TRY(allocate_tables(e, err));
    for (size_t i = 0; i < e->schedule.stages.count; i++)
        PT_TRY(prepare_stage(e, e->schedule.stages.at[i], err));
    return PTERON_OK;
}

pteron_status pt_executable_create(pt_context *context, pt_graph *g, pt_executable **out,
                                   pteron_error *err)
{
    const pteron_allocator *allocator = &context->device->allocator;
    pt_executable *e = pt_allocate(allocator, sizeof *e);
    *out = NULL;
    if (!e) {
        pt_graph_free(g);
        return pt_fail_memory(err, sizeof *e);
    }
    *e = (pt_executable){context, g, .schedule.arena.allocator = *allocator};
    pteron_status status = prepare(e, err);
    if (status == PTERON_OK)
        *out = e;
    else
        pt_executable_free(e);
    return status;
}

void pt_executable_free(pt_executable *e)
{
    if (!e)
        return;
    const pteron_allocator *allocator = &e->context->device->allocator;
    for (size_t i = 0; e->stages && i < e->schedule.stages.count; i++) {
        pt_stage *stage = e->schedule.stages.at[i];
        pt_workspace_forget(pt_workspace_of(e, stage), &e->stages[i].plans);
        if (e->stages[i].is_prepared)
            stage->backend->ops->release(stage->backend, stage->steps, stage->step_count,
                                         stage->prepared);
    }
    for (size_t i = 0; e->slots && i < e->schedule.slot_count; i++)
        pt_release(allocator, e->slots[i].memory);
    pt_arena_free(&e->schedule.arena);
    pt_graph_free(e->graph);
    pt_release(allocator, e);
}

const pteron_step_info *pt_executable_step(const pt_executable *e, size_t index)
{
    for (size_t i = 0; i < e->schedule.stages.count; i++) {
        size_t count = e->stages[i].last_run == e->runs ? e->schedule.stages.at[i]->step_count : 0;
        if (index < count)
            return &e->stages[i].steps[index];
        index -= count;
    }
    return NULL;
}
