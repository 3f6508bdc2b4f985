/* Letting a back end compute several consecutive steps as one. */
#include "plan/schedule.h"

/* The steps that are not dropped so far, with the task of each. */
typedef struct candidates {
    pt_step *steps;
    pt_task **tasks;
    size_t *before; /* For each task, how many steps come before it. */
    size_t count;
} candidates;

static bool stays_inside(const pt_storage *storage)
{
    return storage->slot == PT_NO_SLOT && !storage->home->state;
}

static uint32_t distance_to_last_reader(const candidates *c, size_t step)
{
    const pt_task *task = c->tasks[step];
    size_t last = step;
    for (uint32_t i = 0; i < task->step.node->output_count; i++) {
        if (!stays_inside(task->out[i]))
            return PT_READ_OUTSIDE;
        if (c->before[task->out[i]->last] > last)
            last = c->before[task->out[i]->last];
    }
    return (uint32_t)(last - step);
}

static void list_candidates(pt_stage *stage, candidates *c)
{
    for (size_t now = 0; now < stage->tasks.count; now++) {
        c->before[now] = c->count;
        if (stage->tasks.at[now].role != PT_TASK_DROPPED)
            c->tasks[c->count++] = &stage->tasks.at[now];
    }
    for (size_t i = 0; i < c->count; i++) {
        c->tasks[i]->step.joins = 1;
        c->tasks[i]->step.last_reader = distance_to_last_reader(c, i);
        c->steps[i] = c->tasks[i]->step;
    }
}

static void keep_until(pt_storage *storage, size_t end)
{
    if (storage && !storage->state && storage->last < end)
        storage->last = end;
}

/* All that the steps touch is in use together, and what only they touch needs no memory. */
static void join(pt_stage *stage, const candidates *c, size_t head, size_t count)
{
    size_t first = (size_t)(c->tasks[head] - stage->tasks.at);
    size_t end = (size_t)(c->tasks[head + count - 1] - stage->tasks.at);
    for (size_t at = head; at < head + count; at++) {
        pt_task *task = c->tasks[at];
        task->step.claim.kernel = c->steps[head].claim.kernel;
        task->step.claim.stores_inner = c->steps[head].claim.stores_inner;
        task->step.claim.overwrites = 0;
        task->step.joins = at == head ? (uint32_t)count : 0;
        for (uint32_t i = 0; i < task->step.node->input_count; i++)
            keep_until(task->in[i].storage, end);
        for (uint32_t i = 0; i < task->step.node->output_count; i++) {
            pt_storage *out = task->out[i];
            out->is_unstored = !c->steps[head].claim.stores_inner && stays_inside(out) &&
                               out->first >= first && out->last <= end;
            keep_until(out, end);
        }
    }
}

bool pt_stage_join(pt_stage *stage, const pteron_allocator *allocator)
{
    pt_backend *backend = stage->backend;
    pt_arena scratch = {*allocator};
    size_t tasks = stage->tasks.count;
    candidates c = {stage->steps, PT_NEW(&scratch, pt_task *, tasks),
                    PT_NEW(&scratch, size_t, tasks)};
    bool ok = c.tasks && c.before;
    if (ok)
        list_candidates(stage, &c);
    for (size_t head = 0, end = 0, count = 0; backend->ops->join && head < c.count; head += count) {
        for (end = end > head ? end : head; end < c.count && c.tasks[end]->role == PT_TASK_COMPUTE;)
            end++;
        count = end - head < 2
                    ? 1
                    : backend->ops->join(backend, &c.steps[head], end - head, stage->options);
        if (count > 1)
            join(stage, &c, head, count);
    }
    pt_arena_free(&scratch);
    return ok;
}
