/* Running a plan one step at a time, so that something can look at each. */
#ifndef PT_RUNTIME_EXCERPT_H
#define PT_RUNTIME_EXCERPT_H

#include "plan/backend.h"

/* A step, with those that are joined to it. Its plan has the memory of the whole one. */
typedef struct pt_excerpt {
    pt_backend *backend;
    pt_plan plan;
    const pt_request *request;
} pt_excerpt;

/* A struct of the inspector's own begins with this. */
typedef struct pt_inspector {
    /* Must call pt_excerpt_run. What it takes from the arena is freed when it returns. */
    pteron_status (*inspect)(struct pt_inspector *self, const pt_excerpt *excerpt, pt_arena *arena,
                             pteron_error *err);
} pt_inspector;

/* Does what the back end's `run` would with a recording of the plan. No port is in a buffer. */
pteron_status pt_run_in_excerpts(pt_inspector *inspector, pt_backend *backend, const pt_plan *plan,
                                 const pt_request *request, pteron_error *err);

pteron_status pt_excerpt_run(const pt_excerpt *excerpt, pteron_error *err);

/* Copies what a place in a buffer or a port holds now. */
pteron_status pt_excerpt_read(const pt_excerpt *excerpt, const pt_place *place, void *to,
                              pteron_error *err);

#endif
