/* What the methods of a session share: its device, its memory, its state and its activations. */
#ifndef PT_RUNTIME_CONTEXT_H
#define PT_RUNTIME_CONTEXT_H

#include "runtime/device.h"
#include "runtime/pools.h"
#include "runtime/workspace.h"

/* It must not move. */
typedef struct pt_context {
    pteron_device *device;
    pt_pools *pools; /* NULL unless the session was given some. */
    pt_stage_options options;
    pt_stop stop;
    pt_state_store states;
    pt_workspace main, host;
    struct pt_inspector *inspector; /* Not NULL in a check: it is handed each step to run. */
} pt_context;

/* The options are whole and have a device, which the context then holds. */
void pt_context_init(pt_context *context, const pteron_session_options *options, pt_pools *pools);
void pt_context_free(pt_context *context); /* After its executables. */

static inline pt_workspace *pt_workspace_of(pt_context *context, const pt_stage *stage)
{
    return stage->backend == context->main.source.backend ? &context->main : &context->host;
}

#endif
