#include "runtime/state.h"

#include "base/names.h"

pt_state_entry *pt_state_store_find(const pt_state_store *store, const char *name)
{
    return pt_names_get(&store->names, pt_name_of(name));
}

static pt_state_entry *add_entry(pt_state_store *store, const pt_state *state)
{
    pt_state_entry *entry = PT_NEW(&store->arena, pt_state_entry, 1);
    const char *name = pt_arena_string(&store->arena, pt_name_of(state->name));
    if (!entry || !name || !PT_PUSH(&store->arena, &store->entries, entry))
        return NULL;
    entry->info = (pteron_tensor_info){.name = name, .dtype = state->dtype};
    entry->info.rank = state->initial.rank;
    memcpy(entry->info.shape, state->initial.shape, sizeof entry->info.shape);
    memcpy(entry->info.bound, state->initial.shape, sizeof entry->info.bound);
    pt_dense_bytes(state->dtype, entry->info.rank, entry->info.shape, &entry->size);
    if (pt_names_put(&store->names, &store->arena, pt_name_of(name), entry))
        return entry;
    store->entries.count--;
    return NULL;
}

static bool keep_initial(pt_state_store *store, pt_state_entry *entry, const pt_tensor *from)
{
    pt_tensor to = {pt_arena_allocate(&store->arena, 1, entry->size), entry->info.dtype};
    int64_t index[PT_MAX_RANK] = {0}, count = to.data ? pt_tensor_count(from) : 0;
    for (int64_t i = 0; i < count; i++, pt_index_next(index, from->shape, from->rank)) {
        pt_number args[3] = {pt_tensor_load(from, pt_tensor_position(from, index))};
        pt_tensor_store(&to, i, pt_fn_evaluate(PT_FN_CAST, from->dtype, to.dtype, args));
    }
    entry->initial = to.data;
    return to.data != NULL;
}

pteron_status pt_state_store_add(pt_state_store *store, const pt_graph *g, pteron_error *err)
{
    for (size_t i = 0; i < g->states.count; i++) {
        const pt_state *state = g->states.at[i];
        pt_state_entry *entry = pt_state_store_find(store, state->name);
        entry = entry ? entry : add_entry(store, state);
        if (entry &&
            !pt_state_has_type(state, entry->info.dtype, entry->info.rank, entry->info.shape))
            return pt_fail(
                err, PTERON_BAD_MODEL, "the state '%s' is %s in one method and %s in another",
                state->name,
                pt_type_text(entry->info.dtype, entry->info.rank, entry->info.shape).text,
                pt_type_text(state->dtype, state->initial.rank, state->initial.shape).text);
        bool lacks_initial = entry && !entry->initial && state->initial.data;
        if (!entry || (lacks_initial && !keep_initial(store, entry, &state->initial)))
            return pt_fail(err, PTERON_NO_MEMORY, "out of memory for the state '%s'", state->name);
    }
    return PTERON_OK;
}

void pt_state_store_free(pt_state_store *store)
{
    for (size_t i = 0; i < store->entries.count; i++)
        pt_buffer_free(&store->source, store->entries.at[i]->buffer, store->entries.at[i]->size);
    pt_arena_free(&store->arena);
}

pteron_status pt_state_reset(pt_state_store *store, pt_state_entry *entry, pteron_error *err)
{
    pt_buffer_part all = {entry->buffer, 0, entry->buffer ? entry->size : 0};
    return pt_buffer_fill(store->source.backend, all, entry->initial, err);
}

pteron_status pt_state_realize(pt_state_store *store, pt_state_entry *entry, pteron_error *err)
{
    if (entry->buffer)
        return PTERON_OK;
    PT_TRY(pt_buffer_create(&store->source, entry->size, &entry->buffer, err));
    pteron_status status = pt_state_reset(store, entry, err);
    if (status != PTERON_OK) {
        pt_buffer_free(&store->source, entry->buffer, entry->size);
        entry->buffer = NULL;
    }
    return status;
}
