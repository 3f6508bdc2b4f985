#include "runtime/context.h"

static pteron_allocator allocator_for(const pt_context *context, pt_pool_name pool)
{
    return context->pools ? pt_heap_allocator(&context->pools->heaps[pool])
                          : context->device->allocator;
}

/* In pools, what a run needs must not depend on the runs before it, so only one plan is kept. */
static pt_workspace workspace_on(pt_context *context, pt_backend *backend)
{
    return (pt_workspace){
        .source = {backend, allocator_for(context, PT_POOL_ACTIVATIONS)},
        .states = &context->states,
        .plans_per_stage = context->pools ? 1 : PT_PLANS_PER_STAGE,
        .arena = {context->options.allocator},
    };
}

void pt_context_init(pt_context *context, const pteron_session_options *options, pt_pools *pools)
{
    pteron_device *device = options->device;
    atomic_fetch_add(&device->holders, 1);
    *context = (pt_context){device, pools};
    context->options = (pt_stage_options){
        .precision = options->precision,
        .profiles = options->profile != 0,
        .allocator = allocator_for(context, PT_POOL_SCRATCH),
        .own_weights = pools ? &pools->weights : NULL,
    };
    context->stop.poll = options->should_cancel;
    context->stop.context = options->context;
    context->states.source =
        (pt_buffer_source){device->main, allocator_for(context, PT_POOL_STATE)};
    context->states.arena.allocator = context->options.allocator;
    context->main = workspace_on(context, device->main);
    context->host = workspace_on(context, device->host);
}

void pt_context_free(pt_context *context)
{
    pt_workspace_empty(&context->main);
    pt_workspace_empty(&context->host);
    pt_state_store_free(&context->states);
    pteron_device_free(context->device);
}
