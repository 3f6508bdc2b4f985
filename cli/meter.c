#include "meter.h"

#include <stdlib.h>
#include <string.h>

/* Lies just before the memory that is handed out. */
typedef struct record {
    void *block;
    size_t size;
} record;

static void *allocate_metered(void *context, size_t size, size_t alignment)
{
    meter *m = context;
    size_t margin = alignment + sizeof(record);
    record r = {size <= SIZE_MAX - margin ? malloc(margin + size) : NULL, size};
    if (!r.block)
        return NULL;
    size_t now = atomic_fetch_add(&m->bytes, size) + size, peak = atomic_load(&m->peak_bytes);
    while (peak < now && !atomic_compare_exchange_weak(&m->peak_bytes, &peak, now)) {
    }
    char *memory = (char *)r.block + margin - ((uintptr_t)r.block + margin) % alignment;
    memcpy(memory - sizeof r, &r, sizeof r);
    return memory;
}

static void release_metered(void *context, void *memory)
{
    meter *m = context;
    record r;
    memcpy(&r, (char *)memory - sizeof r, sizeof r);
    atomic_fetch_sub(&m->bytes, r.size);
    free(r.block);
}

pteron_allocator metered_allocator(meter *m)
{
    return (pteron_allocator){allocate_metered, release_metered, m};
}
