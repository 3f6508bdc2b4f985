/* The back end that runs each primitive's scalar reference. */
#include "base/checked.h"
#include "base/thread.h"
#include "plan/host.h"

struct pt_recording {
    const pt_plan *plan;
    pt_tensor in[]; /* Room for the inputs of any launch. */
};

static void close_reference(pt_backend *backend)
{
    pteron_allocator allocator = backend->allocator;
    pt_release(&allocator, backend);
}

static bool claim(pt_backend *backend, const pt_node *node, const pt_stage_options *options,
                  pt_claim *out)
{
    (void)backend, (void)node, (void)options;
    *out = (pt_claim){.kernel = "reference", .strided = UINT32_MAX};
    return true;
}

static pteron_status prepare(pt_backend *backend, pt_step *steps, size_t count,
                             const pt_stage_options *options, void **prepared, pteron_error *err)
{
    (void)backend, (void)steps, (void)count, (void)options, (void)prepared, (void)err;
    return PTERON_OK;
}

static void release(pt_backend *backend, pt_step *steps, size_t count, void *prepared)
{
    (void)backend, (void)steps, (void)count, (void)prepared;
}

static size_t scratch(pt_backend *backend, const pt_launch *launch)
{
    (void)backend, (void)launch;
    return 0;
}

static pteron_status record(pt_backend *backend, const pt_plan *plan, pt_recording **out,
                            pteron_error *err)
{
    (void)backend;
    int64_t most = 0;
    for (size_t i = 0; i < plan->launch_count; i++)
        most = pt_max(most, plan->launches[i].step->node->input_count);
    size_t size = sizeof(pt_recording) + (size_t)most * sizeof(pt_tensor);
    *out = pt_allocate(&plan->options->allocator, size);
    if (!*out)
        return pt_fail_memory(err, size);
    (*out)->plan = plan;
    return PTERON_OK;
}

static void discard(pt_backend *backend, pt_recording *recording)
{
    (void)backend;
    pt_release(&recording->plan->options->allocator, recording);
}

static pteron_status replay(pt_backend *backend, pt_recording *recording, const pt_request *run,
                            pteron_error *err)
{
    (void)backend;
    const pt_plan *plan = recording->plan;
    int64_t began = run->timings ? pt_monotonic_ns() : 0, last = 0;
    for (const pt_launch *l = plan->launches; l < plan->launches + plan->launch_count; l++) {
        PT_TRY(pt_stop_check(run->stop, err));
        const pt_node *node = l->step->node;
        pt_tensor out[PT_MAX_KERNEL_RESULTS];
        for (uint32_t i = 0; i < node->input_count; i++)
            recording->in[i] = pt_host_tensor(plan, run->ports, &l->in[i]);
        for (uint32_t i = 0; i < node->output_count; i++)
            out[i] = pt_host_tensor(plan, run->ports, &l->out[i]);
        pteron_status status = pt_op_row(node->op)->reference(node, recording->in, out, err);
        if (status != PTERON_OK) {
            pt_error_prefix(err, "%s", node->origin);
            return status;
        }
        if (run->timings) {
            run->timings[l - plan->launches] = (pt_timing){last, pt_monotonic_ns() - began};
            last = run->timings[l - plan->launches].end;
        }
    }
    return PTERON_OK;
}

static const pt_backend_ops reference_ops = {
    .close = close_reference,
    .claim = claim,
    .prepare = prepare,
    .release = release,
    .scratch = scratch,
    .record = record,
    .discard = discard,
    .run = replay,
};

pteron_status pt_reference_open(const pteron_allocator *allocator, pt_backend **out,
                                pteron_error *err)
{
    *out = pt_allocate(allocator, sizeof **out);
    if (!*out)
        return pt_fail_memory(err, sizeof **out);
    **out = (pt_backend){
        .ops = &reference_ops,
        .kind = "cpu",
        .info = {.name = "reference", .description = "The scalar definitions", .threads = 1},
        .allocator = *allocator,
        .uses_host_memory = true,
        .alignment = PT_ALIGNMENT,
        .max_buffer_size = PTRDIFF_MAX,
    };
    return PTERON_OK;
}
