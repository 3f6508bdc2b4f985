/* The public allocator that keeps to one block: a heap behind a lock, at the block's start. */
#include "base/heap.h"
#include "base/thread.h"
#include "runtime/options.h"

typedef struct locked_heap {
    pt_mutex mutex;
    pt_heap heap;
    size_t skipped; /* The bytes before it, to align it. */
} locked_heap;

static void *allocate(void *context, size_t size, size_t alignment)
{
    locked_heap *h = context;
    pt_mutex_lock(&h->mutex);
    void *memory = pt_heap_allocator(&h->heap).allocate(&h->heap, size, alignment);
    pt_mutex_unlock(&h->mutex);
    return memory;
}

static void release(void *context, void *memory)
{
    locked_heap *h = context;
    pteron_allocator heap = pt_heap_allocator(&h->heap);
    pt_mutex_lock(&h->mutex);
    pt_release(&heap, memory);
    pt_mutex_unlock(&h->mutex);
}

pteron_status pteron_block_allocator(pteron_block block, pteron_allocator *out, pteron_error *err)
{
    PT_REQUIRE(out, err);
    PT_REQUIRE(block.memory, err);
    size_t skipped = -(uintptr_t)block.memory % PT_ALIGNMENT;
    if (block.size < skipped + sizeof(locked_heap))
        return pt_fail(err, PTERON_NO_MEMORY, "the block has %zu bytes, wanted at least %zu",
                       block.size, skipped + sizeof(locked_heap));
    locked_heap *h = (locked_heap *)((char *)block.memory + skipped);
    h->mutex = PT_MUTEX_INIT;
    h->skipped = skipped;
    pt_heap_init(&h->heap, (pteron_block){h, block.size - skipped}, sizeof *h,
                 &(pteron_allocator){0});
    *out = (pteron_allocator){allocate, release, h};
    return PTERON_OK;
}

size_t pteron_block_allocator_peak(const pteron_allocator *allocator)
{
    if (!allocator || allocator->allocate != allocate)
        return 0;
    locked_heap *h = allocator->context;
    pt_mutex_lock(&h->mutex);
    size_t peak = h->skipped + h->heap.peak;
    pt_mutex_unlock(&h->mutex);
    return peak;
}
