/* A session's activations on one back end, and the recorded plans that use them.
 *
 * Nothing stays in activations from one stage to the next, so all stages of all methods share them.
 * When they must grow, every recording goes, and is made again when it is next needed. */
#ifndef PT_RUNTIME_WORKSPACE_H
#define PT_RUNTIME_WORKSPACE_H

#include "plan/schedule.h"
#include "runtime/state.h"

#define PT_PLANS_PER_STAGE 16

typedef struct pt_recorded_plan {
    pt_arena arena; /* Holds this too. */
    int64_t *key;   /* The values of the stage's keys. */
    pt_plan plan;
    const size_t *chunk_sizes;
    pt_recording *recording;               /* NULL until it is needed. */
    struct pt_recorded_plan *next, **link; /* In the workspace's list. */
} pt_recorded_plan;

/* A stage's plans, the most recently used first. Zeroed, it is empty. */
typedef struct pt_plan_cache {
    pt_recorded_plan *plans[PT_PLANS_PER_STAGE];
} pt_plan_cache;

typedef struct pt_chunk {
    pt_buffer *buffer;
    size_t size;
} pt_chunk;

/* Set the first three fields and the arena's allocator, and zero the rest. */
typedef struct pt_workspace {
    pt_buffer_source source;
    pt_state_store *states;
    size_t plans_per_stage; /* From 1 to PT_PLANS_PER_STAGE. */
    pt_arena arena;
    PT_LIST(pt_chunk) chunks;
    pt_recorded_plan *plans;
} pt_workspace;

/* The stage's plan for the extents in `env`, ready to run. */
pteron_status pt_workspace_plan(pt_workspace *workspace, const pt_stage *stage,
                                pt_plan_cache *cache, pt_env *env, const pt_recorded_plan **out,
                                pteron_error *err);

void pt_workspace_forget(pt_workspace *workspace, pt_plan_cache *cache);

/* Frees the activations and every recording. The plans stay. */
void pt_workspace_empty(pt_workspace *workspace);
size_t pt_workspace_bytes(const pt_workspace *workspace);

#endif
