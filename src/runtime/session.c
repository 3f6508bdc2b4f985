/* Sessions: the public face of executables and state. */
#include "runtime/executable.h"
#include "runtime/model.h"
#include "runtime/options.h"

struct pteron_session {
    atomic_flag is_busy;
    pteron_model *model;
    pt_context context;
    bool knows_all_state;
    pt_executable *methods[]; /* NULL until prepared. */
};

/* Yields `call`, unless another thread, or a custom operator, is inside the session. */
#define EXCLUSIVELY(session, err, call)                                                            \
    (atomic_flag_test_and_set(&(session)->is_busy)                                                 \
         ? pt_fail((err), PTERON_BUSY, "%s: the session is in use by another call", __func__)      \
         : leave((session), (call)))

static pteron_status leave(pteron_session *session, pteron_status status)
{
    atomic_flag_clear(&session->is_busy);
    return status;
}

static pteron_status create(pteron_model *model, pteron_device *device, pteron_precision precision,
                            pteron_session **out, pteron_error *err)
{
    size_t size = sizeof **out + model->file.methods.count * sizeof(pt_executable *);
    pteron_session *session = pt_allocate_zeroed(&device->allocator, 1, size);
    if (!session)
        return pt_fail_memory(err, size);
    atomic_flag_clear(&session->is_busy);
    atomic_fetch_add(&model->holders, 1);
    session->model = model;
    pt_context_init(&session->context, device, precision);
    *out = session;
    return PTERON_OK;
}

pteron_status pteron_session_create(pteron_model *model, const pteron_session_options *options,
                                    pteron_session **out, pteron_error *err)
{
    pteron_session_options o;
    PT_REQUIRE(out, err);
    *out = NULL;
    PT_REQUIRE(model, err);
    PT_TRY(pt_options_read(&o, sizeof o, options, err));
    if (o.precision != PTERON_PRECISION_F32 && o.precision != PTERON_PRECISION_F16)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the precision is %d, wanted a pteron_precision",
                       (int)o.precision);
    pteron_device *own = NULL;
    pteron_device_options cpu = {sizeof cpu, &model->file.arena.allocator};
    if (!o.device)
        PT_TRY(pteron_device_open(&cpu, &own, err));
    pteron_status status = create(model, own ? own : o.device, o.precision, out, err);
    pteron_device_free(own);
    return status;
}

void pteron_session_free(pteron_session *session)
{
    if (!session)
        return;
    pteron_allocator allocator = session->context.device->allocator;
    for (size_t i = 0; i < session->model->file.methods.count; i++)
        pt_executable_free(session->methods[i]);
    pt_context_free(&session->context);
    pteron_model_free(session->model);
    pt_release(&allocator, session);
}

/* ---- Methods ---- */

static size_t index_of(const pteron_session *session, const pteron_method_info *method)
{
    return (size_t)(method - session->model->methods);
}

static pteron_status prepare(pteron_session *session, const pteron_method_info *method,
                             pteron_error *err)
{
    pt_executable **executable = &session->methods[index_of(session, method)];
    pt_graph *g;
    if (*executable)
        return PTERON_OK;
    PT_TRY(pt_model_import(session->model, method, &session->context.device->allocator, &g, err));
    return pt_executable_create(&session->context, g, executable, err);
}

pteron_status pteron_session_prepare(pteron_session *session, const char *method, pteron_error *err)
{
    const pteron_method_info *info;
    PT_REQUIRE(session, err);
    PT_TRY(pteron_model_find_method(session->model, method, &info, err));
    return EXCLUSIVELY(session, err, prepare(session, info, err));
}

static pteron_status run(pteron_session *session, const pteron_method_info *method,
                         const pteron_tensor *inputs, size_t input_count, pteron_tensor *outputs,
                         pteron_error *err)
{
    PT_TRY(prepare(session, method, err));
    if (input_count < method->input_count)
        return pt_fail(err, PTERON_BAD_INPUT, "'%s' got %zu inputs, wanted %zu: '%s' is missing",
                       method->name, input_count, method->input_count,
                       method->inputs[input_count]->name);
    if (input_count > method->input_count)
        return pt_fail(err, PTERON_BAD_INPUT, "'%s' got %zu inputs, wanted %zu", method->name,
                       input_count, method->input_count);
    return pt_executable_run(session->methods[index_of(session, method)], method, inputs, outputs,
                             err);
}

pteron_status pteron_session_run(pteron_session *session, const char *method,
                                 const pteron_tensor *inputs, size_t input_count,
                                 pteron_tensor *outputs, size_t output_count, pteron_error *err)
{
    const pteron_method_info *info;
    PT_REQUIRE(session, err);
    PT_TRY(pteron_model_find_method(session->model, method, &info, err));
    if (input_count)
        PT_REQUIRE(inputs, err);
    if (output_count)
        PT_REQUIRE(outputs, err);
    if (output_count != info->output_count)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "there is room for %zu outputs, and '%s' has %zu",
                       output_count, info->name, info->output_count);
    return EXCLUSIVELY(session, err, run(session, info, inputs, input_count, outputs, err));
}

const pteron_step_info *pteron_session_step(const pteron_session *session, const char *method,
                                            size_t index)
{
    const pteron_method_info *info;
    if (!session || pteron_model_find_method(session->model, method, &info, NULL) != PTERON_OK)
        return NULL;
    const pt_executable *executable = session->methods[index_of(session, info)];
    return executable ? pt_executable_step(executable, index) : NULL;
}

/* ---- State ---- */

/* Only importing tells what state a method has. One that cannot be imported cannot use any. */
static pteron_status discover_state(pteron_session *session, pteron_error *err)
{
    const pt_model_file *file = &session->model->file;
    for (size_t i = 0; i < file->methods.count && !session->knows_all_state; i++) {
        if (session->methods[i])
            continue;
        pt_graph *g;
        pteron_status status = pt_model_import(session->model, &session->model->methods[i],
                                               &session->context.device->allocator, &g, err);
        if (status == PTERON_OK)
            status = pt_state_store_add(&session->context.states, g, err);
        pt_graph_free(g);
        if (status == PTERON_NO_MEMORY)
            return status;
    }
    session->knows_all_state = true;
    return PTERON_OK;
}

static pteron_status describe_state(pteron_session *session, size_t index,
                                    const pteron_tensor_info **out, pteron_error *err)
{
    const pt_state_store *store = &session->context.states;
    PT_TRY(discover_state(session, err));
    *out = index < store->entries.count ? &store->entries.at[index]->info : NULL;
    return PTERON_OK;
}

pteron_status pteron_session_state(pteron_session *session, size_t index,
                                   const pteron_tensor_info **out, pteron_error *err)
{
    PT_REQUIRE(out, err);
    *out = NULL;
    PT_REQUIRE(session, err);
    return EXCLUSIVELY(session, err, describe_state(session, index, out, err));
}

static pteron_status find_state(pteron_session *session, const char *name, pt_state_entry **out,
                                pteron_error *err)
{
    pt_state_store *store = &session->context.states;
    PT_TRY(discover_state(session, err));
    *out = pt_state_store_find(store, name);
    if (*out)
        return PTERON_OK;
    char names[sizeof err->message] = "";
    for (size_t i = 0; i < store->entries.count && i < sizeof names; i++)
        pt_append(names, sizeof names, ", %s'%s'", i ? "" : "only ",
                  store->entries.at[i]->info.name);
    return pt_fail(err, PTERON_BAD_ARGUMENT, "the model has no state '%s'%s", name, names);
}

/* Reads into `to` or writes from `from`, whichever is not NULL. */
static pteron_status transfer_state(pteron_session *session, const char *name, void *to,
                                    const void *from, size_t size, pteron_error *err)
{
    pt_backend *backend = session->context.states.backend;
    pt_state_entry *entry;
    PT_TRY(find_state(session, name, &entry, err));
    if (size != entry->size)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the state '%s' is %s: got %zu bytes, wanted %zu",
                       name,
                       pt_type_text(entry->info.dtype, entry->info.rank, entry->info.shape).text,
                       size, entry->size);
    if (size == 0)
        return PTERON_OK;
    PT_TRY(pt_state_realize(&session->context.states, entry, err));
    return to ? backend->ops->buffer_read(backend, entry->buffer, to, size, err)
              : backend->ops->buffer_write(backend, entry->buffer, from, size, err);
}

pteron_status pteron_session_read_state(pteron_session *session, const char *name, void *data,
                                        size_t size, pteron_error *err)
{
    PT_REQUIRE(session, err);
    PT_REQUIRE(name, err);
    if (size)
        PT_REQUIRE(data, err);
    return EXCLUSIVELY(session, err, transfer_state(session, name, data, NULL, size, err));
}

pteron_status pteron_session_write_state(pteron_session *session, const char *name,
                                         const void *data, size_t size, pteron_error *err)
{
    PT_REQUIRE(session, err);
    PT_REQUIRE(name, err);
    if (size)
        PT_REQUIRE(data, err);
    return EXCLUSIVELY(session, err, transfer_state(session, name, NULL, data, size, err));
}

static pteron_status reset(pteron_session *session, const char *name, pteron_error *err)
{
    pt_state_store *store = &session->context.states;
    if (name) {
        pt_state_entry *entry;
        PT_TRY(find_state(session, name, &entry, err));
        return pt_state_reset(store, entry, err);
    }
    for (size_t i = 0; i < store->entries.count; i++)
        PT_TRY(pt_state_reset(store, store->entries.at[i], err));
    return PTERON_OK;
}

pteron_status pteron_session_reset(pteron_session *session, const char *name, pteron_error *err)
{
    PT_REQUIRE(session, err);
    return EXCLUSIVELY(session, err, reset(session, name, err));
}
