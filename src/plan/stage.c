/* Finishing a stage: which values can share memory, and so which copies can go.
 *
 * A stage reads each piece of state at most once, before any write. So state's own storage begins
 * with that read, if there is one, and ends with the last write. */
#include "plan/schedule.h"

#include "graph/build.h"

static bool is_private(const pt_storage *storage)
{
    return storage && storage->slot == PT_NO_SLOT;
}

/* Whether an input is all of some private memory, which nothing reads after this task. */
static bool is_last_read(const pt_input_ref *ref, size_t now)
{
    return is_private(ref->storage) && pt_is_whole(ref->value) && ref->storage->last == now;
}

static void take_over(pt_storage *storage, pt_storage *home)
{
    storage->home = home;
    if (!home->state && storage->last > home->last)
        home->last = storage->last;
}

/* Whether a written value is the state that was read, changed only by scatters. */
static bool is_updated_in_place(const pt_stage *stage, const pt_task *write)
{
    const pt_input_ref *ref = write->in;
    if (!is_private(ref->storage) || !pt_is_whole(ref->value))
        return false;
    for (;;) {
        size_t first = ref->storage->first;
        const pt_task *producer = &stage->tasks.at[first];
        if (producer->role == PT_TASK_READ_STATE)
            return producer->in->storage == write->out[0];
        if (producer->role != PT_TASK_START_SCATTER || !is_last_read(producer->in, first))
            return false;
        ref = producer->in;
    }
}

static void drop_write(pt_stage *stage, pt_task *write, size_t now)
{
    pt_storage *memory = write->out[0];
    if (memory->last != now) { /* A later write replaces it. */
        write->role = PT_TASK_DROPPED;
        return;
    }
    if (!is_updated_in_place(stage, write))
        return;
    for (pt_task *task = write; task;) {
        pt_storage *source = task->in->storage;
        task->role = PT_TASK_DROPPED;
        source->home = memory;
        task = source == memory ? NULL : &stage->tasks.at[source->first];
    }
}

static void drop_read(pt_task *read)
{
    pt_storage *memory = read->in->storage, *copy = read->out[0];
    bool is_written = memory->last != copy->first;
    if (is_private(copy) && (!is_written || copy->last < memory->last)) {
        read->role = PT_TASK_DROPPED;
        take_over(copy, memory);
    }
}

static bool can_overwrite(const pt_task *task, uint32_t input, size_t now)
{
    const pt_input_ref *ref = &task->in[input];
    const pt_value *result = task->step.node->out;
    if (!is_last_read(ref, now) || ref->storage->home->state || !is_private(task->out[0]) ||
        pt_dtype_size(ref->value->dtype) != pt_dtype_size(result->dtype) ||
        ref->storage->in_halves != task->out[0]->in_halves ||
        !pt_shape_same(&ref->value->shape, &result->shape))
        return false;
    for (uint32_t i = 0; i < task->step.node->input_count; i++)
        if (i != input && task->in[i].storage == ref->storage)
            return false;
    return true;
}

static void work_in_place(pt_task *task, size_t now)
{
    bool is_copy = task->role == PT_TASK_START_SCATTER;
    uint32_t allowed = is_copy                         ? 1
                       : task->role == PT_TASK_COMPUTE ? task->step.claim.overwrites
                                                       : 0;
    for (uint32_t i = 0; i < task->step.node->input_count; i++) {
        if (pt_has_input(allowed, i) && task->out[0]->first == now && can_overwrite(task, i, now)) {
            take_over(task->out[0], task->in[i].storage->home);
            task->role = is_copy ? PT_TASK_DROPPED : task->role;
            return;
        }
    }
}

static void drop_state_copies(pt_stage *stage)
{
    pt_task *tasks = stage->tasks.at;
    for (size_t now = 0; now < stage->tasks.count; now++)
        if (tasks[now].role == PT_TASK_WRITE_STATE)
            drop_write(stage, &tasks[now], now);
    for (size_t now = 0; now < stage->tasks.count; now++)
        if (tasks[now].role == PT_TASK_READ_STATE)
            drop_read(&tasks[now]);
}

/* ---- What a stage depends on ---- */

static bool add_key(pt_stage *stage, pt_arena *arena, uint32_t *marks, pt_int key)
{
    if (pt_is_static(key) || marks[key->id] == stage->index + 1)
        return true;
    marks[key->id] = stage->index + 1;
    return PT_PUSH(arena, &stage->keys, key);
}

static bool add_keys(pt_stage *stage, pt_arena *arena, uint32_t *marks, const pt_value *v)
{
    bool ok = !v->layout || add_key(stage, arena, marks, v->layout->offset);
    for (int axis = 0; ok && axis < v->shape.rank; axis++)
        ok = add_key(stage, arena, marks, v->shape.dim[axis]) &&
             (!v->layout || add_key(stage, arena, marks, v->layout->stride[axis]));
    return ok;
}

static bool list_dependencies(pt_stage *stage, pt_arena *arena, uint32_t *marks)
{
    bool ok = true;
    for (size_t i = 0; ok && i < stage->storages.count; i++) {
        pt_storage *storage = stage->storages.at[i];
        ok = add_keys(stage, arena, marks, storage->value) &&
             (!storage->state || PT_PUSH(arena, &stage->states, storage)) &&
             (!storage->is_input || PT_PUSH(arena, &stage->ports, storage));
    }
    stage->input_count = stage->ports.count;
    for (size_t i = 0; ok && i < stage->storages.count; i++) {
        pt_storage *storage = stage->storages.at[i];
        ok = is_private(storage) || storage->is_input || PT_PUSH(arena, &stage->ports, storage);
    }
    for (const pt_task *task = stage->tasks.at; task < stage->tasks.at + stage->tasks.count; task++)
        for (uint32_t i = 0; ok && i < task->step.node->input_count; i++)
            ok = !task->in[i].value || add_keys(stage, arena, marks, task->in[i].value);
    return ok;
}

bool pt_stage_finish(pt_stage *stage, pt_arena *arena, uint32_t *marks)
{
    drop_state_copies(stage);
    stage->steps = PT_NEW(arena, pt_step, stage->tasks.count);
    if (!stage->steps || !pt_stage_join(stage, &arena->allocator))
        return false;
    pt_stage_choose_halves(stage);
    for (size_t now = 0; now < stage->tasks.count; now++)
        work_in_place(&stage->tasks.at[now], now);
    if (!list_dependencies(stage, arena, marks))
        return false;
    for (size_t i = 0; i < stage->tasks.count; i++)
        if (stage->tasks.at[i].role != PT_TASK_DROPPED)
            stage->steps[stage->step_count++] = stage->tasks.at[i].step;
    return true;
}
