#include "runtime/workspace.h"

#include "plan/plan.h"

static void discard_recording(pt_workspace *w, pt_recorded_plan *plan)
{
    if (plan->recording)
        w->source.backend->ops->discard(w->source.backend, plan->recording);
    plan->recording = NULL;
}

static void free_plan(pt_workspace *w, pt_recorded_plan *plan)
{
    if (!plan)
        return;
    discard_recording(w, plan);
    *plan->link = plan->next;
    if (plan->next)
        plan->next->link = plan->link;
    pt_arena_free(&plan->arena);
}

static pteron_status make_plan(pt_workspace *w, const pt_stage *stage, pt_env *env,
                               pt_recorded_plan **out, pteron_error *err)
{
    pt_arena arena = {w->arena.allocator};
    pt_recorded_plan *plan = PT_NEW(&arena, pt_recorded_plan, 1);
    int64_t *key = PT_NEW(&arena, int64_t, stage->keys.count);
    pteron_status status =
        plan && key ? pt_plan_build(stage, env, &arena, &plan->plan, &plan->chunk_sizes, err)
                    : pt_fail_memory(err, sizeof *plan);
    if (status != PTERON_OK) {
        pt_arena_free(&arena);
        return status;
    }
    for (size_t i = 0; i < stage->keys.count; i++)
        key[i] = pt_env_value(env, stage->keys.at[i]);
    plan->arena = arena;
    plan->key = key;
    plan->next = w->plans;
    plan->link = &w->plans;
    if (w->plans)
        w->plans->link = &plan->next;
    *out = w->plans = plan;
    return PTERON_OK;
}

static void free_chunk(pt_workspace *w, pt_chunk *chunk)
{
    pt_buffer_free(&w->source, chunk->buffer, chunk->size);
    *chunk = (pt_chunk){0};
}

static pteron_status reserve_chunk(pt_workspace *w, size_t index, size_t size, pteron_error *err)
{
    if (index == w->chunks.count && !PT_PUSH(&w->arena, &w->chunks, (pt_chunk){0}))
        return pt_fail_memory(err, sizeof(pt_chunk));
    pt_chunk *chunk = &w->chunks.at[index];
    if (size <= chunk->size)
        return PTERON_OK;
    for (pt_recorded_plan *plan = w->plans; plan && chunk->buffer; plan = plan->next)
        discard_recording(w, plan);
    free_chunk(w, chunk);
    pt_buffer *buffer;
    PT_TRY(pt_buffer_create(&w->source, size, &buffer, err));
    *chunk = (pt_chunk){buffer, size};
    return PTERON_OK;
}

static pteron_status record(pt_workspace *w, const pt_stage *stage, pt_recorded_plan *recorded,
                            pteron_error *err)
{
    pt_plan *plan = &recorded->plan;
    size_t chunk_count = plan->buffer_count - stage->states.count;
    for (size_t i = 0; i < chunk_count; i++) {
        PT_TRY(reserve_chunk(w, i, recorded->chunk_sizes[i], err));
        plan->buffers[i] = w->chunks.at[i].buffer;
    }
    for (size_t i = 0; i < stage->states.count; i++) {
        pt_state_entry *entry = pt_state_store_find(w->states, stage->states.at[i]->state->name);
        PT_TRY(pt_state_realize(w->states, entry, err));
        plan->buffers[chunk_count + i] = entry->buffer;
    }
    pt_recording *recording;
    PT_TRY(w->source.backend->ops->record(w->source.backend, plan, &recording, err));
    recorded->recording = recording;
    return PTERON_OK;
}

static bool suits(const pt_recorded_plan *plan, const pt_stage *stage, pt_env *env)
{
    for (size_t i = 0; i < stage->keys.count; i++)
        if (plan->key[i] != pt_env_value(env, stage->keys.at[i]))
            return false;
    return !env->fault;
}

pteron_status pt_workspace_plan(pt_workspace *w, const pt_stage *stage, pt_plan_cache *cache,
                                pt_env *env, const pt_recorded_plan **out, pteron_error *err)
{
    size_t at = 0, kept = w->plans_per_stage;
    while (at < kept && cache->plans[at] && !suits(cache->plans[at], stage, env))
        at++;
    pt_recorded_plan *plan = at < kept ? cache->plans[at] : NULL;
    if (!plan) {
        at = kept - 1;
        free_plan(w, cache->plans[at]);
        cache->plans[at] = NULL;
        PT_TRY(make_plan(w, stage, env, &plan, err));
    }
    for (; at > 0; at--)
        cache->plans[at] = cache->plans[at - 1];
    *out = cache->plans[0] = plan;
    return plan->recording ? PTERON_OK : record(w, stage, plan, err);
}

void pt_workspace_forget(pt_workspace *w, pt_plan_cache *cache)
{
    for (size_t i = 0; i < PT_PLANS_PER_STAGE; i++)
        free_plan(w, cache->plans[i]);
    *cache = (pt_plan_cache){0};
}

void pt_workspace_empty(pt_workspace *w)
{
    for (pt_recorded_plan *plan = w->plans; plan; plan = plan->next)
        discard_recording(w, plan);
    for (size_t i = 0; i < w->chunks.count; i++)
        free_chunk(w, &w->chunks.at[i]);
    pt_arena_free(&w->arena);
    memset(&w->chunks, 0, sizeof w->chunks);
}

size_t pt_workspace_bytes(const pt_workspace *w)
{
    size_t bytes = 0;
    for (size_t i = 0; i < w->chunks.count; i++)
        bytes += w->chunks.at[i].size;
    return bytes;
}
