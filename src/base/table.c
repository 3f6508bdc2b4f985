#include "base/table.h"

#include "base/names.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct pt_table_slot {
    uint64_t hash;
    void *item;
} pt_table_slot;

typedef struct named_item {
    pt_bytes name;
    void *item;
} named_item;

uint64_t pt_hash(uint64_t seed, const void *data, size_t size)
{
    return XXH64(data, size, seed);
}

void *pt_table_find(const pt_table *table, uint64_t hash,
                    bool (*matches)(const void *item, const void *key), const void *key)
{
    if (!table->capacity)
        return NULL;
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask; table->slots[i].item; i = (i + 1) & mask)
        if (table->slots[i].hash == hash && matches(table->slots[i].item, key))
            return table->slots[i].item;
    return NULL;
}

static void place(pt_table *table, pt_table_slot slot)
{
    size_t mask = table->capacity - 1, i = slot.hash & mask;
    while (table->slots[i].item)
        i = (i + 1) & mask;
    table->slots[i] = slot;
    table->count++;
}

bool pt_table_add(pt_table *table, pt_arena *arena, uint64_t hash, void *item)
{
    if (2 * table->count >= table->capacity) {
        pt_table larger = {.capacity = table->capacity ? 2 * table->capacity : 16};
        larger.slots = PT_NEW(arena, pt_table_slot, larger.capacity);
        if (!larger.slots)
            return false;
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].item)
                place(&larger, table->slots[i]);
        *table = larger;
    }
    place(table, (pt_table_slot){hash, item});
    return true;
}

static bool has_name(const void *item, const void *key)
{
    return pt_name_same(((const named_item *)item)->name, *(const pt_bytes *)key);
}

void *pt_names_get(const pt_table *table, pt_bytes name)
{
    named_item *entry = pt_table_find(table, pt_hash(0, name.data, name.size), has_name, &name);
    return entry ? entry->item : NULL;
}

bool pt_names_put(pt_table *table, pt_arena *arena, pt_bytes name, void *item)
{
    uint64_t hash = pt_hash(0, name.data, name.size);
    named_item *entry = pt_table_find(table, hash, has_name, &name);
    if (!entry) {
        entry = PT_NEW(arena, named_item, 1);
        if (!entry || !pt_table_add(table, arena, hash, entry))
            return false;
    }
    *entry = (named_item){name, item};
    return true;
}
