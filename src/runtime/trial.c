#include "runtime/trial.h"

static pteron_status fail_memory(pteron_error *err)
{
    return pt_fail(err, PTERON_NO_MEMORY, "out of memory for the results of a check");
}

static int parent_stops(void *parent)
{
    return pt_stop_check(&((pteron_session *)parent)->context.stop, NULL) != PTERON_OK;
}

static pteron_status read_state(const pt_state_store *store, const pt_state_entry *entry,
                                pt_arena *arena, void **data, pteron_error *err)
{
    *data = pt_arena_allocate(arena, 1, entry->size);
    if (!*data)
        return fail_memory(err);
    return pt_buffer_read(store->source.backend, (pt_buffer_part){entry->buffer, 0, entry->size},
                          *data, err);
}

static pteron_status inherit_state(pt_state_store *store, const pt_state_store *parent,
                                   pt_arena *arena, pteron_error *err)
{
    for (size_t i = 0; i < store->entries.count; i++) {
        pt_state_entry *entry = store->entries.at[i];
        const pt_state_entry *source = pt_state_store_find(parent, entry->info.name);
        void *data;
        PT_TRY(pt_state_realize(store, entry, err));
        if (!source || !source->buffer)
            continue;
        PT_TRY(read_state(parent, source, arena, &data, err));
        PT_TRY(pt_buffer_fill(store->source.backend,
                              (pt_buffer_part){entry->buffer, 0, entry->size}, data, err));
    }
    return PTERON_OK;
}

/* Its data must be in the arena already. */
static pteron_status keep(pt_outcomes *out, pt_outcome outcome, const pteron_tensor *t,
                          pteron_error *err)
{
    bool is_complex = pt_is_complex(t->dtype);
    int64_t shape[PT_MAX_RANK + 1];
    memcpy(shape, t->shape, sizeof t->shape);
    shape[t->rank] = 2;
    outcome.tensor = pt_tensor_dense(t->data, is_complex ? pt_compute_dtype(t->dtype) : t->dtype,
                                     t->rank + is_complex, shape);
    outcome.name = pt_arena_format(&out->arena, "%s", outcome.name);
    outcome.origin = pt_arena_format(&out->arena, "%s", outcome.origin);
    bool ok =
        t->data && outcome.name && outcome.origin && PT_PUSH(&out->arena, &out->list, outcome);
    return ok ? PTERON_OK : fail_memory(err);
}

static pteron_status keep_state(const pt_state_store *store, pt_outcomes *out, pteron_error *err)
{
    for (size_t i = 0; i < store->entries.count; i++) {
        const pteron_tensor_info *info = &store->entries.at[i]->info;
        pteron_tensor t = {NULL, info->dtype, info->rank};
        memcpy(t.shape, info->shape, sizeof t.shape);
        PT_TRY(read_state(store, store->entries.at[i], &out->arena, &t.data, err));
        PT_TRY(keep(out, (pt_outcome){.role = "state", info->name, ""}, &t, err));
    }
    return PTERON_OK;
}

static pteron_status run(const pt_trial *trial, pteron_session *session, pt_outcomes *out,
                         pteron_error *err)
{
    const pteron_method_info *method = trial->method;
    pt_state_store *states = &session->context.states;
    pteron_tensor *outputs = PT_NEW(&out->arena, pteron_tensor, method->output_count);
    if (!outputs)
        return fail_memory(err);
    pt_executable **executable = &session->methods[method - session->model->methods];
    pt_graph *g;
    PT_TRY(pt_model_import_as(session->model, method, trial->declared,
                              &session->context.options.allocator, &g, err));
    PT_TRY(pt_executable_create(&session->context, g, executable, err));
    PT_TRY(inherit_state(states, &trial->parent->context.states, &out->arena, err));
    PT_TRY(pteron_session_run(session, method->name, trial->inputs, trial->input_count, outputs,
                              method->output_count, err));
    const pt_block *body = (*executable)->graph->body;
    for (size_t i = 0; i < method->output_count; i++) {
        const pteron_tensor_info *info = method->outputs[i];
        const char *origin = pt_root(body->results.at[i])->node->origin;
        outputs[i].data =
            pt_arena_copy(&out->arena, outputs[i].data, pteron_tensor_bytes(&outputs[i]));
        PT_TRY(keep(out, (pt_outcome){.role = "output", info->name, origin, info->scale != 0},
                    &outputs[i], err));
    }
    return keep_state(states, out, err);
}

pteron_status pt_trial_run(const pt_trial *trial, pt_outcomes *out, pteron_error *err)
{
    pteron_session *parent = trial->parent, *session;
    pteron_session_options options = {
        .size = sizeof options,
        .device = trial->device,
        .precision = parent->context.options.precision,
        .should_cancel = parent_stops,
        .context = parent,
    };
    PT_TRY(pt_stop_check(&parent->context.stop, err));
    PT_TRY(pteron_session_create(parent->model, &options, &session, err));
    session->context.inspector = trial->inspector;
    session->has_changed_state = true; /* It takes its parent's, and so stays on its device. */
    pteron_status status = run(trial, session, out, err);
    pteron_session_free(session);
    return status;
}
