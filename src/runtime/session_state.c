/* The public functions on a session's state. */
#include "runtime/options.h"
#include "runtime/session.h"

/* Only importing tells what state a method has. One that cannot be imported cannot use any. */
static pteron_status discover_state(pteron_session *session, pteron_error *err)
{
    const pt_model_file *file = &session->model->file;
    for (size_t i = 0; i < file->methods.count && !session->knows_all_state; i++) {
        if (session->methods[i])
            continue;
        pt_graph *g;
        pteron_status status = pt_model_import(session->model, &session->model->methods[i],
                                               &session->context.options.allocator, &g, err);
        if (status == PTERON_OK)
            status = pt_state_store_add(&session->context.states, g, err);
        pt_graph_free(g);
        if (status == PTERON_NO_MEMORY || status == PTERON_IO_ERROR)
            return pt_session_explain_memory(session, NULL, NULL, status, err);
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
    return PT_EXCLUSIVELY(session, err, describe_state(session, index, out, err));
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
    pt_backend *backend = session->context.device->main;
    pt_state_entry *entry;
    PT_TRY(find_state(session, name, &entry, err));
    if (size != entry->size)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the state '%s' is %s: got %zu bytes, wanted %zu",
                       name,
                       pt_type_text(entry->info.dtype, entry->info.rank, entry->info.shape).text,
                       size, entry->size);
    if (size == 0)
        return PTERON_OK;
    pteron_status status = pt_state_realize(&session->context.states, entry, err);
    PT_TRY(pt_session_explain_memory(session, NULL, NULL, status, err));
    session->has_changed_state |= !to;
    pt_buffer_part all = {entry->buffer, 0, size};
    return to ? pt_buffer_read(backend, all, to, err) : pt_buffer_fill(backend, all, from, err);
}

pteron_status pteron_session_read_state(pteron_session *session, const char *name, void *data,
                                        size_t size, pteron_error *err)
{
    PT_REQUIRE(session, err);
    PT_REQUIRE(name, err);
    if (size)
        PT_REQUIRE(data, err);
    return PT_EXCLUSIVELY(session, err, transfer_state(session, name, data, NULL, size, err));
}

pteron_status pteron_session_write_state(pteron_session *session, const char *name,
                                         const void *data, size_t size, pteron_error *err)
{
    PT_REQUIRE(session, err);
    PT_REQUIRE(name, err);
    if (size)
        PT_REQUIRE(data, err);
    return PT_EXCLUSIVELY(session, err, transfer_state(session, name, NULL, data, size, err));
}

pteron_status pt_session_reset(pteron_session *session, const char *name, pteron_error *err)
{
    pt_state_store *store = &session->context.states;
    if (name) {
        pt_state_entry *entry;
        PT_TRY(find_state(session, name, &entry, err));
        return pt_state_reset(store, entry, err);
    }
    session->has_changed_state = false;
    for (size_t i = 0; i < store->entries.count; i++)
        PT_TRY(pt_state_reset(store, store->entries.at[i], err));
    return PTERON_OK;
}

pteron_status pteron_session_reset(pteron_session *session, const char *name, pteron_error *err)
{
    PT_REQUIRE(session, err);
    pteron_status status = PT_EXCLUSIVELY(session, err, pt_session_reset(session, name, err));
    if (pt_session_moves(session, status, err))
        return pteron_session_reset(session, name, err);
    return status;
}
