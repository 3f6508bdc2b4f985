/* A session's state: named tensors on its device, shared by its methods. */
#ifndef PT_RUNTIME_STATE_H
#define PT_RUNTIME_STATE_H

#include "plan/buffer.h"

typedef struct pt_state_entry {
    pteron_tensor_info info;
    size_t size;
    void *initial;     /* NULL for zeros. */
    pt_buffer *buffer; /* NULL until something needs it. */
} pt_state_entry;

/* Set the source and the arena's allocator, and zero the rest. */
typedef struct pt_state_store {
    pt_buffer_source source;
    pt_arena arena;
    pt_table names;
    PT_LIST(pt_state_entry *) entries;
} pt_state_store;

/* Makes an entry for each of the graph's states that has none. */
pteron_status pt_state_store_add(pt_state_store *store, const pt_graph *g, pteron_error *err);
pt_state_entry *pt_state_store_find(const pt_state_store *store, const char *name);
void pt_state_store_free(pt_state_store *store);

/* Gives the entry a buffer with its initial value, unless it has one. */
pteron_status pt_state_realize(pt_state_store *store, pt_state_entry *entry, pteron_error *err);
pteron_status pt_state_reset(pt_state_store *store, pt_state_entry *entry, pteron_error *err);

#endif
