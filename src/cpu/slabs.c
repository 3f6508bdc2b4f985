#include "cpu/slabs.h"

#include "base/checked.h"

#include <stdatomic.h>

enum { LARGEST_SLAB = 128 << 20 };

/* What comes before each piece. */
typedef struct pt_slab {
    struct pt_slab *first; /* That of the first piece in its block, */
    atomic_size_t users;   /* which alone counts the pieces, and whoever may carve more. */
} pt_slab;

static void drop(const pteron_allocator *allocator, pt_slab *first)
{
    if (first && atomic_fetch_sub(&first->users, 1) == 1)
        pt_release(allocator, first);
}

void *pt_slabs_take(pt_slabs *slabs, size_t bytes)
{
    if (bytes > PTRDIFF_MAX)
        return NULL;
    bytes = PT_ALIGNMENT + pt_round_up(bytes, PT_ALIGNMENT);
    if (bytes > slabs->size - slabs->taken) {
        pt_slabs_finish(slabs);
        size_t size = slabs->expected < LARGEST_SLAB ? slabs->expected : LARGEST_SLAB;
        size = size < bytes || size < PT_HUGE_PAGE ? bytes : pt_round_up(size, PT_HUGE_PAGE);
        slabs->slab = pt_allocate(slabs->allocator, size);
        if (!slabs->slab)
            return NULL;
        slabs->size = size;
        atomic_init(&slabs->slab->users, 1);
    }
    pt_slab *header = (pt_slab *)((char *)slabs->slab + slabs->taken);
    header->first = slabs->slab;
    atomic_fetch_add(&slabs->slab->users, 1);
    slabs->taken += bytes;
    slabs->expected -= bytes < slabs->expected ? bytes : slabs->expected;
    return (char *)header + PT_ALIGNMENT;
}

void pt_slabs_finish(pt_slabs *slabs)
{
    drop(slabs->allocator, slabs->slab);
    *slabs = (pt_slabs){slabs->allocator, slabs->expected};
}

void pt_slabs_release(const pteron_allocator *allocator, void *piece)
{
    drop(allocator, ((pt_slab *)((char *)piece - PT_ALIGNMENT))->first);
}
