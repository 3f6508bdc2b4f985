/* The constants of a stage: found among the device's, or packed and uploaded in batches. */
#ifndef PT_VULKAN_WEIGHTS_H
#define PT_VULKAN_WEIGHTS_H

#include "vulkan/step.h"

/* One or more constants that lie together in a chunk. */
typedef struct pt_vk_weights {
    pt_weights shared;
    struct pt_vk_chunk *chunk;
    pt_vk_range range;
} pt_vk_weights;

/* The weights that a stage holds. To make one, set the first three fields. */
typedef struct pt_vk_holdings {
    pt_vk_device *device;
    pt_arena *arena;
    pt_weight_cache *cache;
    pt_table by_key;
    PT_LIST(struct pt_vk_holding *) all;
} pt_vk_holdings;

/* Gives each of the step's constants, which have their recipes, a place in some weights. */
pteron_status pt_vk_weights_hold(pt_vk_holdings *holdings, pt_vk_step *step, pteron_error *err);

/* Packs and uploads those that the device lacks, which gives them their ranges. */
pteron_status pt_vk_weights_upload(pt_vk_holdings *holdings, pteron_error *err);

void pt_vk_weights_release(pt_vk_holdings *holdings);

#endif
