/* Running a method only for what that sets up. */
#include "runtime/options.h"
#include "runtime/session.h"

static pteron_tensor *make_zeros(const pteron_method_info *method, pt_arena *arena)
{
    pteron_tensor *inputs = PT_NEW(arena, pteron_tensor, method->input_count);
    for (size_t i = 0; inputs && i < method->input_count; i++) {
        const pteron_tensor_info *info = method->inputs[i];
        inputs[i] = (pteron_tensor){NULL, info->dtype, info->rank};
        memcpy(inputs[i].shape, info->shape, sizeof info->shape);
        inputs[i].data = pt_arena_allocate(arena, 1, pteron_tensor_bytes(&inputs[i]));
        if (!inputs[i].data)
            return NULL;
    }
    return inputs;
}

pteron_status pt_session_rehearse(pteron_session *session, const pteron_method_info *method,
                                  const pteron_tensor *inputs, size_t input_count,
                                  pteron_error *err)
{
    pt_arena arena = {session->context.device->allocator};
    pteron_tensor *outputs = PT_NEW(&arena, pteron_tensor, method->output_count);
    const pteron_tensor *used = inputs ? inputs : make_zeros(method, &arena);
    pteron_status status =
        outputs && used
            ? pt_session_run(session, method, used, inputs ? input_count : method->input_count,
                             outputs, method->output_count, err)
            : pt_fail(err, PTERON_NO_MEMORY, "out of memory for the inputs of a trial run");
    pt_arena_free(&arena);
    return status;
}

static bool uses_state(const pteron_session *session, const pteron_method_info *method)
{
    return session->methods[method - session->model->methods]->graph->states.count > 0;
}

static pteron_status prewarm(pteron_session *session, const pteron_method_info *method,
                             const pteron_tensor *inputs, size_t input_count, pteron_error *err)
{
    PT_TRY(pt_session_prepare(session, method, NULL, err));
    bool is_stateful = uses_state(session, method);
    if (is_stateful && session->has_changed_state)
        return PTERON_OK;
    pteron_status status = pt_session_rehearse(session, method, inputs, input_count, err);
    if (is_stateful)
        PT_TRY(pt_session_reset(session, NULL, err));
    return status == PTERON_BAD_INPUT && !inputs ? PTERON_OK : status;
}

pteron_status pteron_session_prewarm(pteron_session *session, const char *method,
                                     const pteron_tensor *inputs, size_t input_count,
                                     pteron_error *err)
{
    const pteron_method_info *info;
    PT_REQUIRE(session, err);
    PT_TRY(pteron_model_find_method(session->model, method, &info, err));
    pteron_status status =
        PT_EXCLUSIVELY(session, err, prewarm(session, info, inputs, input_count, err));
    if (pt_session_moves(session, status, err))
        return pteron_session_prewarm(session, method, inputs, input_count, err);
    return status;
}
