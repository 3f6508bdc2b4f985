/* A graph made ready to run on a device. */
#ifndef PT_RUNTIME_EXECUTABLE_H
#define PT_RUNTIME_EXECUTABLE_H

#include "runtime/binding.h"
#include "runtime/context.h"

/* Where a value waits between two actions. */
typedef struct pt_slot {
    void *data; /* Where the host finds it: `memory`, or the app's. NULL if it cannot yet. */
    pt_buffer *on_device; /* The app's buffer on a GPU that has it, if any, */
    size_t size;          /* and how much of that. */

    /* Where the stage that computes it should leave it, if it fits. */
    const pt_binding *destination;

    void *memory; /* The session's, kept from run to run. */
    size_t capacity;
} pt_slot;

typedef struct pt_stage_run {
    pt_plan_cache plans;
    pteron_step_info *infos; /* One for each step that is not joined to an earlier one. */
    size_t info_count;
    uint32_t *info_of_step; /* These two only if the session profiles. */
    pt_timing *timings;
    bool is_prepared; /* The back end has had it, and must release it. */
    uint64_t last_run;
} pt_stage_run;

typedef struct pt_executable {
    pt_context *context;
    pt_graph *graph;
    pt_schedule schedule; /* Its arena holds the arrays below. */
    pt_stage_run *stages;
    pt_slot *slots;
    pt_binding *bound_inputs, *bound_outputs;
    pt_binding *inputs; /* Of the run in progress, bound or not. */
    void **ports;       /* These two have room for the ports of any stage. */
    pt_buffer **port_buffers;
    pteron_tensor *tensors; /* Room for the inputs and results of the method or any host action. */
    pt_env env;
    uint64_t runs;
    uint64_t extents; /* A hash of the last run's inputs' extents. */
    int64_t began_ns; /* When it began, if the session profiles. */
} pt_executable;

/* Optimizes, schedules and prepares the graph, which it takes over even if it fails. */
pteron_status pt_executable_create(pt_context *context, pt_graph *g, pt_executable **out,
                                   pteron_error *err);
void pt_executable_free(pt_executable *e);

/* As pteron_session_run, with a tensor for each of the graph's parameters and results. Either array
 * may be NULL if all of them are bound. `method`, which may be NULL, gives their names, and says
 * which are complex. */
pteron_status pt_executable_run(pt_executable *e, const pteron_method_info *method,
                                const pteron_tensor *inputs, pteron_tensor *outputs,
                                pteron_error *err);

/* Carries out the method's actions, once its inputs are in their slots. */
pteron_status pt_run_body(pt_executable *e, pteron_error *err);

#endif
