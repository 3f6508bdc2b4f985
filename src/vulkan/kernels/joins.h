/* Joins: runs of steps that take fewer dispatches together than apart.
 *
 * Each member keeps its node, its constants and the memory of its result. A join's passes belong to
 * members, and may read the inputs of other members. So wherever a join does not suit a plan's
 * extents, it records its members as they are. */
#ifndef PT_VULKAN_KERNELS_JOINS_H
#define PT_VULKAN_KERNELS_JOINS_H

#include "vulkan/kernels/kernels.h"

typedef struct pt_vk_join {
    const char *name;
    bool replaces; /* It suits every plan, so its members do not describe themselves. */

    /* How many of the first steps it joins: 0, or at least 2. */
    size_t (*match)(const pt_vk_device *device, const pt_step *steps, size_t count);

    /* `members` are the prepared steps, side by side. */
    void (*describe)(const pt_step *steps, pt_vk_step *members);

    /* The recorder is at the first member. */
    void (*record)(pt_vk_recorder *r);
} pt_vk_join;

extern const pt_vk_join pt_vk_row_join, pt_vk_cache_join, pt_vk_gate_join, pt_vk_expand_join;
extern const pt_vk_join pt_vk_sibling_join;

/* The back end's `join`, and the join that it chose for a step, if any. */
size_t pt_vk_join_steps(pt_backend *backend, pt_step *steps, size_t count,
                        const pt_stage_options *options);
const pt_vk_join *pt_vk_join_of(const pt_step *first);

/* The recorder moves to a member of the join that begins with `first`. */
void pt_vk_enter_member(pt_vk_recorder *r, const pt_launch *first, size_t member);
void pt_vk_record_member(pt_vk_recorder *r, const pt_launch *first, size_t member);

/* Checks the indices of the gather or scatter that the recorder is at. */
void pt_vk_emit_check(pt_vk_recorder *r);

/* Whether a value is all of a node's first result, in the same order. */
static inline bool pt_vk_is_result(const pt_value *v, const pt_node *node)
{
    return v && pt_root(v) == node->out && pt_is_whole(v);
}

/* Whether a value is of float32, and its last extent a constant multiple of four. */
bool pt_vk_has_fixed_wide_rows(const pt_value *v);

/* Whether a node is a product of floats by constant floats, with no scales. A join that replaces
 * its kernel reads the weights as PT_VK_PANELS, and the bias as a row. */
bool pt_vk_is_plain_layer(const pt_node *node);
void pt_vk_pack_layer(pt_vk_step *step);

#endif
