#include "runtime/excerpt.h"

#include "plan/buffer.h"
#include "plan/host.h"

static pt_buffer_part part_at(const pt_plan *plan, const pt_place *place)
{
    return (pt_buffer_part){plan->buffers[place->index], place->offset, place->size};
}

pteron_status pt_excerpt_read(const pt_excerpt *excerpt, const pt_place *place, void *to,
                              pteron_error *err)
{
    if (!place->size)
        return PTERON_OK;
    if (place->pool == PT_IN_BUFFER)
        return pt_buffer_read(excerpt->backend, part_at(&excerpt->plan, place), to, err);
    memcpy(to, excerpt->request->ports[place->index], place->size);
    return PTERON_OK;
}

pteron_status pt_excerpt_run(const pt_excerpt *excerpt, pteron_error *err)
{
    pt_backend *backend = excerpt->backend;
    pt_recording *recording;
    PT_TRY(backend->ops->record(backend, &excerpt->plan, &recording, err));
    pteron_status status = backend->ops->run(backend, recording, excerpt->request, err);
    backend->ops->discard(backend, recording);
    return status;
}

static pt_operand *without_ports(const pt_operand *operands, size_t count, pt_arena *arena)
{
    pt_operand *copy = pt_arena_copy(arena, operands, count * sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        copy[i].place.port = 0;
    return copy;
}

/* A back end with memory of its own would pass every port with every excerpt. So its excerpts have
 * none, and find those values at their places in its buffers. */
static bool cut(pt_excerpt *excerpt, const pt_launch *first, pt_arena *arena)
{
    pt_plan *plan = &excerpt->plan;
    plan->launch_count = first->step->joins;
    plan->launches = pt_arena_copy(arena, first, plan->launch_count * sizeof *first);
    if (!plan->launches || excerpt->backend->uses_host_memory)
        return plan->launches;
    plan->input_count = plan->output_count = 0;
    for (pt_launch *l = plan->launches; l < plan->launches + plan->launch_count; l++) {
        l->in = without_ports(l->in, l->step->node->input_count, arena);
        l->out = without_ports(l->out, l->step->node->output_count, arena);
        if (!l->in || !l->out)
            return false;
    }
    return true;
}

static pteron_status inspect(pt_inspector *inspector, pt_excerpt excerpt, const pt_launch *first,
                             pteron_error *err)
{
    pt_arena arena = {excerpt.plan.options->allocator};
    pteron_status status =
        cut(&excerpt, first, &arena)
            ? inspector->inspect(inspector, &excerpt, &arena, err)
            : pt_fail(err, PTERON_NO_MEMORY, "out of memory while stepping through the plan");
    pt_arena_free(&arena);
    return status;
}

pteron_status pt_run_in_excerpts(pt_inspector *inspector, pt_backend *backend, const pt_plan *plan,
                                 const pt_request *request, pteron_error *err)
{
    pt_excerpt whole = {backend, *plan, request};
    size_t port_count = backend->uses_host_memory ? 0 : plan->input_count + plan->output_count;
    for (size_t i = 0; i < port_count && i < plan->input_count; i++)
        if (plan->ports[i].size)
            PT_TRY(pt_buffer_fill(backend, part_at(plan, &plan->ports[i]), request->ports[i], err));
    for (size_t at = 0; at < plan->launch_count; at += plan->launches[at].step->joins)
        PT_TRY(inspect(inspector, whole, &plan->launches[at], err));
    for (size_t i = plan->input_count; i < port_count; i++)
        PT_TRY(pt_excerpt_read(&whole, &plan->ports[i], request->ports[i], err));
    return PTERON_OK;
}
