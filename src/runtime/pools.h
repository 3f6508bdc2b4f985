/* A session's memory by what it is for, in the app's blocks or only counted. */
#ifndef PT_RUNTIME_POOLS_H
#define PT_RUNTIME_POOLS_H

#include "base/heap.h"
#include "plan/weights.h"

/* In the order of pteron_pools. */
typedef enum pt_pool_name {
    PT_POOL_WEIGHTS,
    PT_POOL_ACTIVATIONS,
    PT_POOL_STATE,
    PT_POOL_SCRATCH,
    PT_POOLS
} pt_pool_name;

/* It lies at the start of the scratch pool. */
typedef struct pt_pools {
    pt_heap heaps[PT_POOLS];
    pt_weight_cache weights;
} pt_pools;

extern const char *const pt_pool_names[PT_POOLS];

pteron_block *pt_block_of(pteron_pools *pools, pt_pool_name pool);

pteron_status pt_pools_check(const pteron_pools *given, const pteron_device *device,
                             pteron_error *err);

/* A scratch block must have room for the result. */
pteron_status pt_pools_create(const pteron_pools *given, const pteron_device *device,
                              pt_pools **out, pteron_error *err);
void pt_pools_free(pt_pools *pools); /* Accepts NULL. */

/* Whether some block has been too small. */
bool pt_pools_overflowed(const pt_pools *pools);

#endif
