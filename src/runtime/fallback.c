/* A session on the device "auto" leaves a GPU that has failed, for a session on the CPU.
 *
 * The old one stays as it is and passes each call on, since the app may still hold its outputs. */
#include "runtime/session.h"

static const pt_binding *binding_at(const pteron_session *session, size_t method, size_t index)
{
    const pteron_method_info *info = &session->model->methods[method];
    const pt_executable *e = session->methods[method];
    if (!e || index >= info->input_count + info->output_count)
        return NULL;
    return index < info->input_count ? &e->bound_inputs[index]
                                     : &e->bound_outputs[index - info->input_count];
}

static bool may_move(const pteron_session *session)
{
    const pteron_device *device = session->context.device;
    if (!device->is_auto || device->main == device->host || session->context.pools ||
        session->has_changed_state)
        return false;
    for (size_t method = 0; method < session->model->file.methods.count; method++) {
        const pt_binding *binding;
        for (size_t i = 0; (binding = binding_at(session, method, i)); i++)
            if (binding->on_device)
                return false;
    }
    return true;
}

static pteron_status copy_bindings(const pteron_session *from, size_t method, pteron_session *to)
{
    const pteron_method_info *info = &from->model->methods[method];
    const pt_binding *binding;
    for (size_t i = 0; (binding = binding_at(from, method, i)); i++) {
        pteron_binding copy = {sizeof copy, binding->tensor, binding->capacity, binding->buffer};
        copy.tensor.data = copy.buffer ? NULL : copy.tensor.data;
        if (binding->is_set && i < info->input_count)
            PT_TRY(pteron_session_bind_input(to, info->name, i, &copy, NULL));
        else if (binding->is_set)
            PT_TRY(pteron_session_bind_output(to, info->name, i - info->input_count, &copy, NULL));
    }
    return PTERON_OK;
}

static pteron_session *make_successor(const pteron_session *session, const char *reason)
{
    const pt_context *context = &session->context;
    pteron_session_options options = {
        .size = sizeof options,
        .device = pt_device_cpu_of(context->device, reason),
        .precision = context->options.precision,
        .profile = context->options.profiles,
        .should_cancel = context->stop.poll,
        .context = context->stop.context,
    };
    pteron_session *successor = NULL;
    if (options.device)
        pteron_session_create(session->model, &options, &successor, NULL);
    pteron_device_free(options.device);
    for (size_t i = 0; successor && i < session->model->file.methods.count; i++) {
        if (copy_bindings(session, i, successor) != PTERON_OK) {
            pteron_session_free(successor);
            return NULL;
        }
    }
    return successor;
}

bool pt_session_moves(pteron_session *session, pteron_status status, const pteron_error *err)
{
    if (!pt_is_device_fault(status) || atomic_flag_test_and_set(&session->is_busy))
        return false;
    const char *reason = status == PTERON_NO_MEMORY ? "memory ran out" : "the GPU failed";
    if (!session->successor && may_move(session))
        session->successor = make_successor(session, err ? err->message : reason);
    atomic_flag_clear(&session->is_busy);
    return session->successor != NULL;
}

pteron_device *pteron_session_device(const pteron_session *session)
{
    return session ? pt_session_current(session)->context.device : NULL;
}
