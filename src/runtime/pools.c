#include "runtime/pools.h"

#include "runtime/device.h"

const char *const pt_pool_names[PT_POOLS] = {"weights", "activations", "state", "scratch"};

pteron_block *pt_block_of(pteron_pools *pools, pt_pool_name pool)
{
    pteron_block *blocks[] = {&pools->weights, &pools->activations, &pools->state, &pools->scratch};
    return blocks[pool];
}

static bool overlap(const pteron_block *a, const pteron_block *b)
{
    return a->memory && b->memory && pt_overlap(a->memory, a->size, b->memory, b->size);
}

static pteron_status check_block(pteron_pools *given, pt_pool_name pool,
                                 const pteron_device *device, pteron_error *err)
{
    const pteron_block *block = pt_block_of(given, pool);
    if (block->memory && !device->main->uses_host_memory)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the %s block is host memory, and %s has its own: to bound the host's, open "
                       "the device with pteron_block_allocator",
                       pt_pool_names[pool], device->info.name);
    if ((uintptr_t)block->memory % PT_ALIGNMENT)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the %s block is at %p, wanted a multiple of %d bytes", pt_pool_names[pool],
                       block->memory, PT_ALIGNMENT);
    for (pt_pool_name other = 0; other < pool; other++)
        if (overlap(block, pt_block_of(given, other)))
            return pt_fail(err, PTERON_BAD_ARGUMENT, "the %s and %s blocks overlap",
                           pt_pool_names[other], pt_pool_names[pool]);
    return PTERON_OK;
}

pteron_status pt_pools_check(const pteron_pools *given, const pteron_device *device,
                             pteron_error *err)
{
    pteron_pools blocks = *given;
    for (pt_pool_name pool = 0; pool < PT_POOLS; pool++)
        PT_TRY(check_block(&blocks, pool, device, err));
    return PTERON_OK;
}

pteron_status pt_pools_create(const pteron_pools *given, const pteron_device *device,
                              pt_pools **out, pteron_error *err)
{
    pteron_pools blocks = *given;
    pt_pools *pools = blocks.scratch.memory ? blocks.scratch.memory
                                            : pt_allocate(&device->allocator, sizeof *pools);
    *out = pools;
    if (!pools)
        return pt_fail_memory(err, sizeof *pools);
    for (pt_pool_name pool = 0; pool < PT_POOLS; pool++)
        pt_heap_init(&pools->heaps[pool], *pt_block_of(&blocks, pool),
                     pool == PT_POOL_SCRATCH ? sizeof *pools : 0, &device->allocator);
    pools->weights =
        (pt_weight_cache){PT_MUTEX_INIT, pt_heap_allocator(&pools->heaps[PT_POOL_WEIGHTS])};
    return PTERON_OK;
}

void pt_pools_free(pt_pools *pools)
{
    if (!pools)
        return;
    pt_mutex_destroy(&pools->weights.mutex);
    pteron_allocator allocator = pools->heaps[PT_POOL_SCRATCH].source;
    if (!pools->heaps[PT_POOL_SCRATCH].block.memory)
        pt_release(&allocator, pools);
}

bool pt_pools_overflowed(const pt_pools *pools)
{
    for (const pt_heap *heap = pools->heaps; heap < pools->heaps + PT_POOLS; heap++)
        if (heap->block.memory && heap->peak > heap->block.size)
            return true;
    return false;
}
