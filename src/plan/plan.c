#include "plan/plan.h"

#include "base/checked.h"
#include "graph/constant.h"
#include "plan/offsets.h"

#define GPU_RESTING_BYTES ((size_t)16 << 20)

typedef struct planner {
    const pt_stage *stage;
    pt_env *env;
    pt_arena *arena;
    pt_plan *plan;
    pt_place *places; /* For each storage. */
    pt_offsets offsets;
    pteron_error *err;
} planner;

static pteron_status fail_memory(planner *p)
{
    return pt_fail(p->err, PTERON_NO_MEMORY, "out of memory while planning the run");
}

static pt_place *place_of(const planner *p, const pt_storage *storage)
{
    return &p->places[storage->home->index];
}

/* ---- Sizes and strides ---- */

static pt_tensor tensor_in(const planner *p, const pt_value *value, const pt_storage *storage)
{
    pt_tensor t = pt_value_tensor(value, p->env);
    t.dtype = storage && storage->in_halves ? PTERON_FLOAT16 : t.dtype;
    return t;
}

static pteron_status measure(planner *p, const pt_storage *storage)
{
    const pt_backend *backend = p->stage->backend;
    const char *origin = storage->value->node->origin;
    pt_tensor t = tensor_in(p, storage->value, storage);
    size_t *size = &p->places[storage->index].size;
    if (p->env->fault || !pt_dense_bytes(t.dtype, t.rank, t.shape, size) ||
        (uint64_t)*size > PT_MAX_TENSOR_BYTES)
        return pt_fail(p->err, PTERON_BAD_INPUT,
                       "%s: with these inputs a tensor is larger than the limit of %" PRId64
                       " bytes",
                       origin, PT_MAX_TENSOR_BYTES);
    if (storage->is_unstored)
        p->places[storage->index] = (pt_place){PT_UNSTORED, storage->index, 0, *size};
    else if (pt_round_up(*size, backend->alignment) > backend->max_buffer_size)
        return pt_fail(p->err, PTERON_UNSUPPORTED,
                       "%s: %s takes %zu bytes, and the device's buffers hold at most %zu", origin,
                       pt_type_text(t.dtype, t.rank, t.shape).text, *size,
                       backend->max_buffer_size);
    return PTERON_OK;
}

static pt_operand lay_out(planner *p, const pt_input_ref *ref)
{
    if (!ref->value)
        return (pt_operand){0};
    pt_operand operand = {tensor_in(p, ref->value, ref->storage)};
    if (ref->storage && ref->storage->is_unstored)
        operand.place.pool = PT_UNSTORED;
    if (!ref->storage && !ref->is_packed) {
        const pt_value *root = pt_root(ref->value);
        operand.tensor.data = (void *)root->node->data;
        operand.place = (pt_place){PT_IN_CONSTANT, .size = pt_static_bytes(root)};
    }
    return operand;
}

static pteron_status add_launch(planner *p, const pt_task *task, const pt_step *step,
                                pt_launch **launch)
{
    const pt_node *node = step->node;
    pt_operand *operands = PT_NEW(p->arena, pt_operand, node->input_count + node->output_count);
    if (!operands)
        return fail_memory(p);
    pt_launch *l = *launch = &p->plan->launches[p->plan->launch_count++];
    *l = (pt_launch){step, operands, operands + node->input_count};
    for (uint32_t i = 0; i < node->input_count; i++)
        l->in[i] = lay_out(p, &task->in[i]);
    for (uint32_t i = 0; i < node->output_count; i++) {
        l->out[i].tensor = tensor_in(p, &node->out[i], task->out[i]);
        l->out[i].place.pool = task->out[i]->is_unstored ? PT_UNSTORED : PT_ABSENT;
    }
    if (p->env->fault)
        return pt_fail(p->err, PTERON_BAD_INPUT, "%s: with these inputs an extent overflows",
                       node->origin);
    return PTERON_OK;
}

static bool has_results(const pt_launch *launch)
{
    for (uint32_t i = 0; i < launch->step->node->output_count; i++)
        if (launch->out[i].place.pool != PT_UNSTORED && pt_tensor_count(&launch->out[i].tensor))
            return true;
    return false;
}

/* Gives a launch to each task from `first` on that the step joins, unless they have nothing to
 * compute. Sets *end to the task after them. */
static pteron_status add_launches(planner *p, const pt_step *step, size_t first, size_t *end,
                                  pt_launch **launches)
{
    const pt_stage *stage = p->stage;
    bool is_needed = false;
    *end = first;
    for (uint32_t added = 0; added < step->joins; ++*end) {
        if (stage->tasks.at[*end].role == PT_TASK_DROPPED)
            continue;
        PT_TRY(add_launch(p, &stage->tasks.at[*end], &step[added++], &launches[*end]));
        is_needed |= has_results(launches[*end]);
    }
    if (is_needed) {
        launches[first]->scratch.size =
            stage->backend->ops->scratch(stage->backend, launches[first]);
        return launches[first]->scratch.size == SIZE_MAX ? fail_memory(p) : PTERON_OK;
    }
    p->plan->launch_count -= step->joins;
    for (size_t now = first; now < *end; now++)
        launches[now] = NULL;
    return PTERON_OK;
}

/* ---- Offsets ---- */

static bool take(planner *p, const pt_storage *storage)
{
    pt_place *place = place_of(p, storage);
    return place->pool != PT_ABSENT || storage->home->state || pt_offsets_take(&p->offsets, place);
}

/* An output keeps its place to the end of the run. */
static bool return_if_done(planner *p, const pt_storage *storage, size_t end, bool *returned)
{
    const pt_storage *home = storage ? storage->home : NULL;
    if (!home || home->last >= end || place_of(p, home)->pool != PT_IN_BUFFER ||
        (home->slot != PT_NO_SLOT && !home->is_input) || returned[home->index])
        return true;
    returned[home->index] = true;
    return pt_offsets_return(&p->offsets, place_of(p, home));
}

/* The tasks from `first` to before `end` run as one. */
static pteron_status place_tasks(planner *p, size_t first, size_t end, pt_launch *launch,
                                 bool *returned)
{
    const pt_task *tasks = p->stage->tasks.at;
    bool ok = true;
    for (const pt_task *task = &tasks[first]; task < &tasks[end]; task++)
        for (uint32_t i = 0; i < task->step.node->output_count; i++)
            ok = ok && take(p, task->out[i]);
    if (launch && launch->scratch.size > p->offsets.chunk_limit)
        return pt_fail(
            p->err, PTERON_UNSUPPORTED,
            "%s: it needs %zu bytes of scratch, and the device's buffers hold at most %zu",
            launch->step->node->origin, launch->scratch.size, p->offsets.chunk_limit);
    if (launch && launch->scratch.size)
        ok = ok && pt_offsets_take(&p->offsets, &launch->scratch) &&
             pt_offsets_return(&p->offsets, &launch->scratch);
    for (const pt_task *task = &tasks[first]; task < &tasks[end]; task++) {
        for (uint32_t i = 0; i < task->step.node->input_count; i++)
            ok = ok && return_if_done(p, task->in[i].storage, end, returned);
        for (uint32_t i = 0; i < task->step.node->output_count; i++)
            ok = ok && return_if_done(p, task->out[i], end, returned);
    }
    return ok ? PTERON_OK : fail_memory(p);
}

static pteron_status place_ports(planner *p)
{
    const pt_stage *stage = p->stage;
    for (size_t i = 0; i < stage->ports.count; i++) {
        pt_place *place = place_of(p, stage->ports.at[i]);
        if (stage->backend->uses_host_memory)
            *place = (pt_place){PT_IN_PORT, (uint32_t)i, 0, place->size};
        else if (i < stage->input_count && !take(p, stage->ports.at[i]))
            return fail_memory(p);
    }
    return PTERON_OK;
}

/* The number of chunks, and so the index of each state, is known only at the end. */
static void hand_out_places(planner *p, pt_launch *const *launches)
{
    const pt_stage *stage = p->stage;
    for (size_t i = 0; i < stage->states.count; i++) {
        pt_place *place = place_of(p, stage->states.at[i]);
        *place =
            (pt_place){PT_IN_BUFFER, (uint32_t)(p->offsets.chunk_sizes.count + i), 0, place->size};
    }
    for (size_t i = 0; i < stage->ports.count; i++) {
        place_of(p, stage->ports.at[i])->port = (uint32_t)i + 1;
        p->plan->ports[i] = *place_of(p, stage->ports.at[i]);
    }
    for (size_t now = 0; now < stage->tasks.count; now++) {
        const pt_task *task = &stage->tasks.at[now];
        for (uint32_t i = 0; launches[now] && i < task->step.node->input_count; i++)
            if (task->in[i].storage)
                launches[now]->in[i].place = *place_of(p, task->in[i].storage);
        for (uint32_t i = 0; launches[now] && i < task->step.node->output_count; i++)
            launches[now]->out[i].place = *place_of(p, task->out[i]);
    }
}

static pteron_status build(planner *p, pt_arena *scratch)
{
    const pt_stage *stage = p->stage;
    pt_launch **launches = PT_NEW(scratch, pt_launch *, stage->tasks.count);
    bool *returned = PT_NEW(scratch, bool, stage->storages.count);
    p->places = PT_NEW(scratch, pt_place, stage->storages.count);
    if (!launches || !returned || !p->places || !p->plan->launches || !p->plan->ports)
        return fail_memory(p);
    for (size_t i = 0; i < stage->storages.count; i++)
        PT_TRY(measure(p, stage->storages.at[i]));
    PT_TRY(place_ports(p));
    const pt_step *step = stage->steps;
    for (size_t now = 0, end = 0; now < stage->tasks.count; now = end) {
        end = now + 1;
        if (stage->tasks.at[now].role != PT_TASK_DROPPED) {
            PT_TRY(add_launches(p, step, now, &end, launches));
            step += step->joins;
        }
        PT_TRY(place_tasks(p, now, end, launches[now], returned));
    }
    hand_out_places(p, launches);
    p->plan->buffer_count = p->offsets.chunk_sizes.count + stage->states.count;
    p->plan->buffers = PT_NEW(p->arena, pt_buffer *, p->plan->buffer_count);
    return p->plan->buffers ? PTERON_OK : fail_memory(p);
}

pteron_status pt_plan_build(const pt_stage *stage, pt_env *env, pt_arena *arena, pt_plan *plan,
                            const size_t **chunk_sizes, pteron_error *err)
{
    const pt_backend *backend = stage->backend;
    *plan = (pt_plan){
        .launches = PT_NEW(arena, pt_launch, stage->step_count),
        .ports = PT_NEW(arena, pt_place, stage->ports.count),
        .input_count = stage->input_count,
        .output_count = stage->ports.count - stage->input_count,
        .prepared = stage->prepared,
        .options = stage->options,
    };
    size_t limit = backend->max_buffer_size / backend->alignment * backend->alignment;
    size_t resting = backend->uses_host_memory ? 0 : GPU_RESTING_BYTES;
    planner p = {
        stage,     env, arena, plan, .offsets = {arena, backend->alignment, limit, resting},
        .err = err};
    pt_arena scratch = {arena->allocator};
    pteron_status status = build(&p, &scratch);
    pt_arena_free(&scratch);
    *chunk_sizes = p.offsets.chunk_sizes.at;
    return status;
}
