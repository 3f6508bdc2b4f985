/* Finding out how much memory each of a session's pools needs. */
#include "runtime/options.h"
#include "runtime/session.h"

static pteron_pools needs_of(const pt_context *context)
{
    pteron_pools needs = {sizeof needs};
    for (pt_pool_name pool = 0; pool < PT_POOLS; pool++)
        pt_block_of(&needs, pool)->size = context->pools->heaps[pool].peak;
    if (context->device->main->uses_host_memory)
        return needs;
    needs.weights.size = context->pools->weights.bytes;
    needs.activations.size += pt_workspace_bytes(&context->main);
    for (size_t i = 0; i < context->states.entries.count; i++)
        needs.state.size +=
            context->states.entries.at[i]->buffer ? context->states.entries.at[i]->size : 0;
    return needs;
}

static pteron_status report(const pteron_session *session, pteron_pools *out, pteron_error *err)
{
    if (!session->context.pools)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the session counts no memory: give its options pools, which may be empty");
    pteron_pools needs = needs_of(&session->context);
    return pt_options_write(out, &needs, sizeof needs, err);
}

pteron_status pteron_session_measure(pteron_session *session, pteron_pools *out, pteron_error *err)
{
    PT_REQUIRE(session, err);
    PT_REQUIRE(out, err);
    return PT_EXCLUSIVELY(session, err, report(session, out, err));
}

/* ---- A trial ---- */

pteron_status pteron_model_measure(pteron_model *model, const char *method,
                                   const pteron_session_options *options,
                                   const pteron_tensor *inputs, size_t input_count,
                                   pteron_pools *out, pteron_error *err)
{
    const pteron_method_info *info;
    pteron_session_options o;
    pteron_session *session;
    PT_REQUIRE(model, err);
    PT_REQUIRE(out, err);
    PT_TRY(pteron_model_find_method(model, method, &info, err));
    PT_TRY(pt_options_read(&o, sizeof o, options, err));
    o.size = sizeof o;
    o.pools = &(pteron_pools){sizeof(pteron_pools)};
    PT_TRY(pteron_session_create(model, &o, &session, err));
    pteron_status status = pt_session_rehearse(session, info, inputs, input_count, err);
    if (status == PTERON_OK)
        status = report(session, out, err);
    pteron_session_free(session);
    return status;
}

/* ---- A block that is too small ---- */

/* The failed request gives only a lower bound. A trial gives the size, if the allocator allows one
 * and it was not the session's other methods that took the room. */
pteron_status pt_explain_blocks(pteron_model *model, const pteron_method_info *method,
                                const pteron_session_options *options, const pteron_tensor *inputs,
                                pteron_pools least, pteron_error *err)
{
    pteron_pools given = *options->pools, exact = {sizeof exact};
    bool is_exact = err && method &&
                    pteron_model_measure(model, method->name, options, inputs, method->input_count,
                                         &exact, NULL) == PTERON_OK;
    for (pt_pool_name pool = 0; pool < PT_POOLS; pool++)
        is_exact &= pt_block_of(&exact, pool)->size >= pt_block_of(&least, pool)->size;

    char text[sizeof err->message] = "";
    for (pt_pool_name pool = 0; pool < PT_POOLS; pool++) {
        const pteron_block *block = pt_block_of(&given, pool);
        size_t size = pt_block_of(is_exact ? &exact : &least, pool)->size;
        if (block->memory && block->size < size)
            pt_append(text, sizeof text, "%sthe %s block has %zu bytes, wanted %s%zu",
                      *text ? "; " : "", pt_pool_names[pool], block->size,
                      is_exact ? "" : "at least ", size);
    }
    return pt_fail(err, PTERON_NO_MEMORY, "%s", text);
}

pteron_status pt_session_explain_memory(pteron_session *session, const pteron_method_info *method,
                                        const pteron_tensor *inputs, pteron_status status,
                                        pteron_error *err)
{
    const pt_context *context = &session->context;
    if (status != PTERON_NO_MEMORY || !context->pools || !pt_pools_overflowed(context->pools))
        return status;
    pteron_pools given = {sizeof given};
    for (pt_pool_name pool = 0; pool < PT_POOLS; pool++)
        *pt_block_of(&given, pool) = context->pools->heaps[pool].block;
    pteron_session_options options = {
        sizeof options, context->device,    context->options.precision, context->options.profiles,
        &given,         context->stop.poll, context->stop.context};
    return pt_explain_blocks(session->model, method, &options, inputs, needs_of(context), err);
}
