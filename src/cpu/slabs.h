/* Memory for packed weights. Those of one stage are carved from a few large blocks, which the
 * system can back with huge pages: a run streams all of them, and would otherwise miss the TLB
 * every 4 KiB. */
#ifndef PT_CPU_SLABS_H
#define PT_CPU_SLABS_H

#include "base/memory.h"

/* For one thread. To make one, set the first two fields and zero the rest. */
typedef struct pt_slabs {
    const pteron_allocator *allocator;
    size_t expected; /* Roughly the bytes that are still to be taken. With 0, none are pooled. */
    struct pt_slab *slab;
    size_t taken, size;
} pt_slabs;

/* NULL if memory ran out. */
void *pt_slabs_take(pt_slabs *slabs, size_t bytes);
void pt_slabs_finish(pt_slabs *slabs);

/* Any thread may call it. A block is freed with the last of its pieces. */
void pt_slabs_release(const pteron_allocator *allocator, void *piece);

#endif
