#include "vulkan/executor.h"

#include "base/checked.h"
#include "plan/cost.h"
#include "vulkan/kernels/joins.h"
#include "vulkan/script.h"

enum {
    WORK_OF_A_MOVE = 8, /* An element takes as long to load or store as so many multiplications. */
    MOST_REVISIONS = 2, /* Of which ports are in place. The spills that remain only cost time. */
    MOST_REPLAYS = 8,
};

/* A plan's commands, for one way of binding its ports. */
typedef struct replay {
    pt_arena arena;
    const pt_plan *plan;
    pt_vk_ports ports;
    pt_vk_buffer spill;
    pt_vk_script script;
} replay;

/* It begins with the replay that has no port bound, and a run makes any other that it needs. They
 * are in the order of their last use, the latest first. */
typedef struct recording {
    const pt_plan *plan;
    replay *replays[MOST_REPLAYS];
} recording;

/* ---- From launches to a schedule ---- */

/* The first launch of a join stands for all of them. */
static void record_launch(pt_vk_recorder *r, const pt_launch *launch)
{
    if (launch->step->joins == 0)
        return;
    const pt_vk_join *join = pt_vk_join_of(launch->step);
    pt_vk_enter_member(r, launch, 0);
    r->scratch = launch->scratch;
    r->scratch_size = 0;
    (join ? join->record : r->step->kernel->record)(r);
}

size_t pt_vk_measure_scratch(pt_backend *backend, const pt_launch *launch)
{
    pt_vk_recorder r = {pt_vk_device_of(backend)};
    record_launch(&r, launch);
    return r.scratch_size;
}

/* An estimate, in multiplications. It counts more than pt_launch_operations for a transposed conv,
 * whose shader visits every tap of every result. An attention is two products. */
static int64_t work_of(const pt_launch *launch)
{
    int64_t results = pt_min(pt_tensor_count(&launch->out->tensor), INT32_MAX), moves = results;
    for (uint32_t i = 0; i < launch->step->node->input_count; i++)
        moves += pt_min(pt_tensor_count(&launch->in[i].tensor), INT32_MAX);
    int64_t products = launch->step->node->op == PT_OP_ATTENTION ? 2 : 1;
    return moves * WORK_OF_A_MOVE +
           results * pt_min(products * pt_launch_depth(launch), INT32_MAX / 2);
}

static bool may_fault(const pt_plan *plan)
{
    for (size_t i = 0; i < plan->launch_count; i++) {
        const pt_vk_step *step = plan->launches[i].step->prepared;
        if (step->kernel->explain)
            return true;
    }
    return false;
}

/* To be timed, launch i runs alone between marks i and i + 1. */
static pteron_status schedule_launches(pt_vk_recorder *r)
{
    const pt_plan *plan = r->plan;
    for (size_t i = 0; i < plan->launch_count; i++) {
        if (plan->options->profiles)
            PT_TRY(pt_vk_schedule_mark(r->schedule, r->err));
        r->schedule->next_work += work_of(&plan->launches[i]);
        record_launch(r, &plan->launches[i]);
        if (r->status != PTERON_OK) {
            pt_error_prefix(r->err, "%s", r->step->node->origin);
            return r->status;
        }
    }
    return plan->options->profiles ? pt_vk_schedule_mark(r->schedule, r->err) : PTERON_OK;
}

static pteron_status write_replay(pt_vk_device *device, replay *p, pt_buffer *const *bound,
                                  pt_vk_schedule *schedule, pteron_error *err)
{
    PT_TRY(
        pt_vk_ports_create(device, p->plan, bound, may_fault(p->plan), &p->arena, &p->ports, err));
    pt_vk_recorder r;
    int revisions = 0;
    do {
        pt_arena_free(&schedule->arena);
        *schedule = (pt_vk_schedule){.arena = schedule->arena};
        r = (pt_vk_recorder){
            device,    p->plan, .ports = &p->ports, .spill = &p->spill, .schedule = schedule,
            .err = err};
        PT_TRY(pt_vk_ports_schedule_entry(&p->ports, schedule, err));
        PT_TRY(schedule_launches(&r));
        PT_TRY(pt_vk_ports_schedule_exit(&p->ports, schedule, err));
    } while (revisions++ < MOST_REVISIONS &&
             pt_vk_ports_avoid_spills(&p->ports, schedule, &p->spill));
    if (r.spill_size)
        PT_TRY(pt_vk_buffer_create(device, r.spill_size, PT_VK_ON_DEVICE, &p->spill, err));
    return pt_vk_script_write(device, schedule, &p->arena, &p->script, err);
}

/* ---- A recording's replays ---- */

static void free_replay(pt_vk_device *device, replay *p)
{
    if (!p)
        return;
    pt_vk_script_free(device, &p->script);
    pt_vk_ports_free(device, &p->ports);
    pt_vk_buffer_destroy(device, &p->spill);
    pt_arena arena = p->arena;
    pt_arena_free(&arena);
}

static pteron_status make_replay(pt_vk_device *device, const pt_plan *plan, pt_buffer *const *bound,
                                 replay **out, pteron_error *err)
{
    pt_arena arena = {plan->options->allocator};
    replay *p = PT_NEW(&arena, replay, 1);
    if (!p)
        return pt_fail_memory(err, sizeof *p);
    *p = (replay){arena, plan};
    pt_vk_schedule schedule = {.arena = {plan->options->allocator}};
    pteron_status status = write_replay(device, p, bound, &schedule, err);
    pt_arena_free(&schedule.arena);
    if (status == PTERON_OK)
        *out = p;
    else
        free_replay(device, p);
    return status;
}

/* Puts the replay for those bindings first. */
static pteron_status choose_replay(pt_vk_device *device, recording *r, pt_buffer *const *bound,
                                   pteron_error *err)
{
    size_t at = 0;
    while (at < MOST_REPLAYS && r->replays[at] &&
           !pt_vk_ports_are_bound_to(&r->replays[at]->ports, bound))
        at++;
    if (at == MOST_REPLAYS) {
        free_replay(device, r->replays[--at]);
        r->replays[at] = NULL;
    }
    if (!r->replays[at])
        PT_TRY(make_replay(device, r->plan, bound, &r->replays[at], err));
    replay *chosen = r->replays[at];
    for (; at > 0; at--)
        r->replays[at] = r->replays[at - 1];
    r->replays[0] = chosen;
    return PTERON_OK;
}

pteron_status pt_vk_record(pt_backend *backend, const pt_plan *plan, pt_recording **out,
                           pteron_error *err)
{
    *out = NULL;
    PT_TRY(pt_vk_device_check(pt_vk_device_of(backend), err));
    recording *r = pt_allocate(&plan->options->allocator, sizeof *r);
    if (!r)
        return pt_fail_memory(err, sizeof *r);
    *r = (recording){plan};
    pteron_status status = choose_replay(pt_vk_device_of(backend), r, NULL, err);
    if (status == PTERON_OK)
        *out = (pt_recording *)r;
    else
        pt_vk_discard(backend, (pt_recording *)r);
    return status;
}

void pt_vk_discard(pt_backend *backend, pt_recording *handle)
{
    recording *r = (recording *)handle;
    if (!r || pt_vk_is_inherited(pt_vk_device_of(backend)))
        return;
    for (size_t i = 0; i < MOST_REPLAYS; i++)
        free_replay(pt_vk_device_of(backend), r->replays[i]);
    pt_release(&r->plan->options->allocator, r);
}

/* ---- Running ---- */

static pteron_status check_fault(const pt_plan *plan, const uint32_t *fault, pteron_error *err)
{
    if (fault[FAULT_LAUNCH] == 0)
        return PTERON_OK;
    const pt_launch *launch = &plan->launches[fault[FAULT_LAUNCH] - 1];
    const pt_vk_step *step = launch->step->prepared;
    pteron_status status = step->kernel->explain(launch, fault, err);
    pt_error_prefix(err, "%s", step->node->origin);
    return status;
}

/* The device's clock is its own, so the last launch is taken to end when the host saw it end. */
static void fill_timings(const pt_vk_device *device, const replay *p, int64_t end,
                         pt_timing *timings)
{
    end = pt_max(end, pt_vk_script_time_left(device, &p->script, 0));
    for (size_t i = 0; i < p->plan->launch_count; i++)
        timings[i] = (pt_timing){end - pt_vk_script_time_left(device, &p->script, i),
                                 end - pt_vk_script_time_left(device, &p->script, i + 1)};
}

pteron_status pt_vk_run(pt_backend *backend, pt_recording *handle, const pt_request *run,
                        pteron_error *err)
{
    pt_vk_device *device = pt_vk_device_of(backend);
    recording *r = (recording *)handle;
    int64_t start = run->timings ? pt_monotonic_ns() : 0;
    uint32_t fault[FAULT_WORDS] = {0};
    PT_TRY(pt_vk_device_check(device, err));
    PT_TRY(choose_replay(device, r, run->port_buffers, err));
    replay *p = r->replays[0];
    PT_TRY(pt_vk_ports_write(device, &p->ports, run, err));
    PT_TRY(pt_vk_script_play(device, &p->script, run->stop, err));
    if (run->timings)
        fill_timings(device, p, pt_monotonic_ns() - start, run->timings);
    PT_TRY(pt_vk_ports_read(device, &p->ports, run, fault, err));
    return check_fault(p->plan, fault, err);
}
