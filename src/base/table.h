/* Hashing, and a hash table of pointers that grows in an arena. */
#ifndef PT_BASE_TABLE_H
#define PT_BASE_TABLE_H

#include "base/memory.h"

/* Chain calls through `seed` to hash several pieces. */
uint64_t pt_hash(uint64_t seed, const void *data, size_t size);

/* Zeroed, it is empty. Items are never NULL, and are never removed. */
typedef struct pt_table {
    struct pt_table_slot *slots;
    size_t count, capacity;
} pt_table;

/* An item that was added under `hash` and for which matches(item, key) holds, or NULL. */
void *pt_table_find(const pt_table *table, uint64_t hash,
                    bool (*matches)(const void *item, const void *key), const void *key);
bool pt_table_add(pt_table *table, pt_arena *arena, uint64_t hash, void *item);

/* The same table, keyed by borrowed names. Putting a name again replaces its item. */
void *pt_names_get(const pt_table *table, pt_bytes name);
bool pt_names_put(pt_table *table, pt_arena *arena, pt_bytes name, void *item);

#endif
