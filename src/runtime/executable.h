/* A graph made ready to run on a device. */
#ifndef PT_RUNTIME_EXECUTABLE_H
#define PT_RUNTIME_EXECUTABLE_H

#include "runtime/device.h"
#include "runtime/workspace.h"

/* What the methods of a session share. It must not move. */
typedef struct pt_context {
    pteron_device *device;
    pt_stage_options options;
    pt_state_store states;
    pt_workspace main, host;
} pt_context;

void pt_context_init(pt_context *context, pteron_device *device, pteron_precision precision);
void pt_context_free(pt_context *context); /* After its executables. */

typedef struct pt_slot {
    void *data;   /* Where the value is: `memory`, or the caller's input. */
    void *memory; /* The session's, kept from run to run. */
    size_t capacity;
} pt_slot;

typedef struct pt_stage_run {
    pt_plan_cache plans;
    pteron_step_info *steps;
    bool is_prepared; /* The back end has had it, and must release it. */
    uint64_t last_run;
} pt_stage_run;

typedef struct pt_executable {
    pt_context *context;
    pt_graph *graph;
    pt_schedule schedule; /* Its arena holds the arrays below. */
    pt_stage_run *stages;
    pt_slot *slots;
    void **ports;           /* Room for those of any stage. */
    pteron_tensor *tensors; /* Room for the inputs and results of any host action. */
    pt_env env;
    uint64_t runs;
} pt_executable;

/* Optimizes, schedules and prepares the graph, which it takes over even if it fails. */
pteron_status pt_executable_create(pt_context *context, pt_graph *g, pt_executable **out,
                                   pteron_error *err);
void pt_executable_free(pt_executable *e);

/* As pteron_session_step. */
const pteron_step_info *pt_executable_step(const pt_executable *e, size_t index);

pt_workspace *pt_workspace_of(const pt_executable *e, const pt_stage *stage);

/* As pteron_session_run, with a tensor for each of the graph's parameters and results. `method`,
 * which may be NULL, gives their names, and says which are complex. */
pteron_status pt_executable_run(pt_executable *e, const pteron_method_info *method,
                                const pteron_tensor *inputs, pteron_tensor *outputs,
                                pteron_error *err);

#endif
