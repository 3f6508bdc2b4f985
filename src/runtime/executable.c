/* Preparing a graph: the passes, the schedule, the back ends' weights and the first plans. */
#include "runtime/executable.h"

#include "base/checked.h"
#include "passes/passes.h"
#include "runtime/slots.h"
#include "runtime/steps.h"

static int64_t most_tensors(const pt_sequence *sequence)
{
    const pt_block *block = sequence->block;
    int64_t most = pt_max((int64_t)block->parameters.count, (int64_t)block->results.count);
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
    size_t input_count = e->graph->body->parameters.count;
    e->inputs = PT_NEW(arena, pt_binding, input_count);
    e->stages = PT_NEW(arena, pt_stage_run, schedule->stages.count);
    e->slots = PT_NEW(arena, pt_slot, schedule->slot_count);
    e->ports = PT_NEW(arena, void *, (size_t)most_ports);
    e->port_buffers = PT_NEW(arena, pt_buffer *, (size_t)most_ports);
    e->tensors = PT_NEW(arena, pteron_tensor, (size_t)most_tensors(schedule->body));
    e->env = (pt_env){PT_NEW(arena, int64_t, e->graph->scalar_count),
                      PT_NEW(arena, uint64_t, e->graph->scalar_count), 1};
    e->bound_inputs = PT_NEW(arena, pt_binding, input_count + e->graph->body->results.count);
    if (!e->inputs || !e->stages || !e->slots || !e->ports || !e->port_buffers || !e->tensors ||
        !e->env.values || !e->env.stamps || !e->bound_inputs)
        return pt_fail(err, PTERON_NO_MEMORY, "out of memory while preparing the method");
    e->bound_outputs = e->bound_inputs + input_count;
    return PTERON_OK;
}

static pteron_status prepare_stage(pt_executable *e, pt_stage *stage, pteron_error *err)
{
    pt_backend *backend = stage->backend;
    pt_stage_run *run = &e->stages[stage->index];
    run->is_prepared = true;
    PT_TRY(backend->ops->prepare(backend, stage->steps, stage->step_count, &e->context->options,
                                 &stage->prepared, err));
    PT_TRY(pt_steps_describe(e, stage, err));
    if (stage->keys.count)
        return PTERON_OK;
    const pt_recorded_plan *plan;
    return pt_workspace_plan(pt_workspace_of(e->context, stage), stage, &run->plans, &e->env, &plan,
                             err);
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
    const pteron_allocator *allocator = &context->options.allocator;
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
    const pteron_allocator *allocator = &e->context->options.allocator;
    for (size_t i = 0; e->stages && i < e->schedule.stages.count; i++) {
        pt_stage *stage = e->schedule.stages.at[i];
        pt_workspace_forget(pt_workspace_of(e->context, stage), &e->stages[i].plans);
        if (e->stages[i].is_prepared)
            stage->backend->ops->release(stage->backend, stage->steps, stage->step_count,
                                         stage->prepared);
    }
    for (uint32_t i = 0; e->slots && i < e->schedule.slot_count; i++)
        pt_slot_release(e, i);
    const pt_block *body = e->graph->body;
    for (size_t i = 0; e->bound_inputs && i < body->parameters.count + body->results.count; i++)
        pteron_buffer_free(e->bound_inputs[i].buffer);
    pt_arena_free(&e->schedule.arena);
    pt_graph_free(e->graph);
    pt_release(allocator, e);
}
