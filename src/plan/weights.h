/* Packed weights, shared by the sessions of a device and freed with the last step that uses them.
 */
#ifndef PT_PLAN_WEIGHTS_H
#define PT_PLAN_WEIGHTS_H

#include "base/thread.h"
#include "graph/graph.h"

typedef struct pt_weight_key {
    uint64_t half[2];
} pt_weight_key;

/* Identifies the constants among a node's inputs, a bit for each, together with `recipe`: bytes
 * that tell how they are packed. A constant in the file counts by its address, any other by
 * contents. */
pt_weight_key pt_weight_key_of(const pt_node *node, uint32_t inputs, const void *recipe,
                               size_t recipe_size);

/* Gives back the file's pages under those inputs, which a back end now has its own copy of. */
void pt_weights_evict(const pt_node *node, uint32_t inputs);

/* A back end's own record of one packing begins with this. */
typedef struct pt_weights {
    pt_weight_key key;
    size_t users, bytes;
    struct pt_weights *below[2];
} pt_weights;

/* Threads may share it. Zero it, then set `mutex` to PT_MUTEX_INIT and give it an allocator. */
typedef struct pt_weight_cache {
    pt_mutex mutex;
    pteron_allocator allocator; /* For packings that lie in host memory. */
    size_t bytes;
    pt_weights *root; /* Of a tree in which each bit of a key chooses the next branch. */
} pt_weight_cache;

/* The packing with that key, which now has one more user, or NULL. */
pt_weights *pt_weights_find(pt_weight_cache *cache, pt_weight_key key);

/* Offers a finished packing, which has its `bytes`, to others. The caller is its first user. */
void pt_weights_add(pt_weight_cache *cache, pt_weight_key key, pt_weights *weights);

/* True if the caller was the last user, and must now free it. */
bool pt_weights_drop(pt_weight_cache *cache, pt_weights *weights);

#endif
