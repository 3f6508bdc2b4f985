#include "runtime/session.h"

#include "runtime/options.h"
#include "runtime/steps.h"

/* The first things in the scratch pool are its own records, and then the session. */
static pteron_status open_pools(pteron_model *model, pteron_session_options options,
                                size_t session_size, pt_pools **out, pteron_error *err)
{
    pteron_pools blocks;
    PT_TRY(pt_options_read(&blocks, sizeof blocks, options.pools, err));
    PT_TRY(pt_pools_check(&blocks, options.device, err));
    pteron_pools least = {.scratch.size = pt_heap_least(sizeof **out, session_size)};
    if (!blocks.scratch.memory || blocks.scratch.size >= least.scratch.size)
        return pt_pools_create(&blocks, options.device, out, err);
    const pteron_method_info *method = NULL;
    pteron_model_find_method(model, NULL, &method, NULL);
    options.size = sizeof options;
    options.pools = &blocks;
    return pt_explain_blocks(model, method, &options, NULL, least, err);
}

/* The options are whole, and have a device. */
static pteron_status create(pteron_model *model, const pteron_session_options *options,
                            pteron_session **out, pteron_error *err)
{
    size_t size = sizeof **out + model->file.methods.count * sizeof(pt_executable *);
    pt_pools *pools = NULL;
    if (options->pools)
        PT_TRY(open_pools(model, *options, size, &pools, err));
    pteron_allocator allocator =
        pools ? pt_heap_allocator(&pools->heaps[PT_POOL_SCRATCH]) : options->device->allocator;
    pteron_session *session = pt_allocate_zeroed(&allocator, 1, size);
    if (!session) {
        pt_pools_free(pools);
        return pt_fail_memory(err, size);
    }
    atomic_flag_clear(&session->is_busy);
    atomic_fetch_add(&model->holders, 1);
    session->model = model;
    pt_context_init(&session->context, options, pools);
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
    if ((unsigned)o.precision > PTERON_PRECISION_BF16)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the precision is %d, wanted a pteron_precision",
                       (int)o.precision);
    if (o.device)
        return create(model, &o, out, err);
    pteron_device_options cpu = {sizeof cpu, &model->file.arena.allocator};
    PT_TRY(pteron_device_open(&cpu, &o.device, err));
    pteron_status status = create(model, &o, out, err);
    pteron_device_free(o.device);
    return status;
}

void pteron_session_free(pteron_session *session)
{
    if (!session)
        return;
    pteron_session_free(session->successor);
    pteron_allocator allocator = session->context.options.allocator;
    pt_pools *pools = session->context.pools;
    for (size_t i = 0; i < session->model->file.methods.count; i++)
        pt_executable_free(session->methods[i]);
    pt_context_free(&session->context);
    pteron_model_free(session->model);
    pt_release(&allocator, session);
    pt_pools_free(pools);
}

/* ---- Methods ---- */

static size_t index_of(const pteron_session *session, const pteron_method_info *method)
{
    return (size_t)(method - session->model->methods);
}

pteron_status pt_session_prepare(pteron_session *session, const pteron_method_info *method,
                                 const pteron_tensor *inputs, pteron_error *err)
{
    pt_executable **executable = &session->methods[index_of(session, method)];
    pt_graph *g;
    if (*executable)
        return PTERON_OK;
    pteron_status status =
        pt_model_import(session->model, method, &session->context.options.allocator, &g, err);
    if (status == PTERON_OK)
        status = pt_executable_create(&session->context, g, executable, err);
    return pt_session_explain_memory(session, method, inputs, status, err);
}

pteron_status pteron_session_prepare(pteron_session *session, const char *method, pteron_error *err)
{
    const pteron_method_info *info;
    PT_REQUIRE(session, err);
    PT_TRY(pteron_model_find_method(session->model, method, &info, err));
    pteron_status status =
        PT_EXCLUSIVELY(session, err, pt_session_prepare(session, info, NULL, err));
    if (pt_session_moves(session, status, err))
        return pteron_session_prepare(session, method, err);
    return status;
}

static pteron_status check_counts(const pt_executable *e, const pteron_method_info *method,
                                  size_t input_count, size_t output_count, pteron_error *err)
{
    size_t inputs = input_count, outputs = output_count;
    while (input_count == 0 && inputs < method->input_count && e->bound_inputs[inputs].is_set)
        inputs++;
    while (output_count == 0 && outputs < method->output_count && e->bound_outputs[outputs].is_set)
        outputs++;
    if (outputs != method->output_count)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "there is room for %zu outputs, and '%s' has %zu",
                       output_count, method->name, method->output_count);
    if (inputs < method->input_count)
        return pt_fail(err, PTERON_BAD_INPUT, "'%s' got %zu inputs, wanted %zu: '%s' is missing",
                       method->name, input_count, method->input_count,
                       method->inputs[inputs]->name);
    if (inputs > method->input_count)
        return pt_fail(err, PTERON_BAD_INPUT, "'%s' got %zu inputs, wanted %zu", method->name,
                       input_count, method->input_count);
    return PTERON_OK;
}

pteron_status pt_session_run(pteron_session *session, const pteron_method_info *method,
                             const pteron_tensor *inputs, size_t input_count,
                             pteron_tensor *outputs, size_t output_count, pteron_error *err)
{
    const pteron_tensor *given = input_count == method->input_count ? inputs : NULL;
    pt_stop_begin(&session->context.stop);
    PT_TRY(pt_session_prepare(session, method, given, err));
    pt_executable *e = session->methods[index_of(session, method)];
    PT_TRY(check_counts(e, method, input_count, output_count, err));
    pteron_status status = pt_executable_run(e, method, given, output_count ? outputs : NULL, err);
    session->has_changed_state |= e->graph->states.count > 0 && !pt_is_device_fault(status);
    return pt_session_explain_memory(session, method, given, status, err);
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
    pteron_status status = PT_EXCLUSIVELY(
        session, err,
        pt_session_run(session, info, inputs, input_count, outputs, output_count, err));
    if (pt_session_moves(session, status, err))
        return pteron_session_run(session, method, inputs, input_count, outputs, output_count, err);
    return status;
}

void pteron_session_cancel(pteron_session *session)
{
    if (session)
        atomic_store(&pt_session_current(session)->context.stop.is_requested, true);
}

const pteron_step_info *pteron_session_step(const pteron_session *session, const char *method,
                                            size_t index)
{
    const pteron_method_info *info;
    if (!session || pteron_model_find_method(session->model, method, &info, NULL) != PTERON_OK)
        return NULL;
    const pt_executable *executable = pt_session_current(session)->methods[index_of(session, info)];
    return executable ? pt_executable_step(executable, index) : NULL;
}

/* ---- Bindings ---- */

static pteron_status bind_to(pteron_session *session, const pteron_method_info *method,
                             bool is_input, size_t index, const pteron_binding *binding,
                             pteron_error *err)
{
    const char *side = is_input ? "input" : "output";
    size_t count = is_input ? method->input_count : method->output_count;
    if (index >= count)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "cannot bind %s %zu: '%s' has %zu", side, index,
                       method->name, count);
    PT_TRY(pt_session_prepare(session, method, NULL, err));
    pt_executable *e = session->methods[index_of(session, method)];
    const pteron_tensor_info *info = (is_input ? method->inputs : method->outputs)[index];
    pteron_status status = pt_binding_set(&(is_input ? e->bound_inputs : e->bound_outputs)[index],
                                          binding, session->context.device, info, is_input, err);
    if (status != PTERON_OK)
        pt_error_prefix(err, "cannot bind %s %zu ('%s')", side, index, info->name);
    return status;
}

pteron_status pteron_session_bind_input(pteron_session *session, const char *method, size_t index,
                                        const pteron_binding *binding, pteron_error *err)
{
    const pteron_method_info *info;
    PT_REQUIRE(session, err);
    PT_TRY(pteron_model_find_method(session->model, method, &info, err));
    pteron_status status =
        PT_EXCLUSIVELY(session, err, bind_to(session, info, true, index, binding, err));
    if (pt_session_moves(session, status, err))
        return pteron_session_bind_input(session, method, index, binding, err);
    return status;
}

pteron_status pteron_session_bind_output(pteron_session *session, const char *method, size_t index,
                                         const pteron_binding *binding, pteron_error *err)
{
    const pteron_method_info *info;
    PT_REQUIRE(session, err);
    PT_TRY(pteron_model_find_method(session->model, method, &info, err));
    pteron_status status =
        PT_EXCLUSIVELY(session, err, bind_to(session, info, false, index, binding, err));
    if (pt_session_moves(session, status, err))
        return pteron_session_bind_output(session, method, index, binding, err);
    return status;
}
