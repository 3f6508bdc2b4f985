/* Handing out offsets in buffers that do not exist yet, so that they can be as small as possible.
 */
#ifndef PT_PLAN_OFFSETS_H
#define PT_PLAN_OFFSETS_H

#include "plan/backend.h"

/* Set the first four fields and zero the rest. */
typedef struct pt_offsets {
    pt_arena *arena;
    size_t alignment, chunk_limit;

    /* Returned places rest, the latest few of them, as long as they come to no more bytes than
     * this. On a GPU, reusing one at once would put a barrier between steps that are independent.
     */
    size_t resting_limit;
    pt_place resting[8]; /* The oldest first. */
    size_t resting_count, resting_bytes;

    PT_LIST(size_t) chunk_sizes;
    PT_LIST(pt_place) gaps; /* In order, with none touching. */
} pt_offsets;

/* Sets the place's pool, chunk index and offset from its size, which rounds up to at most the
 * limit. Both are false if memory ran out. */
bool pt_offsets_take(pt_offsets *offsets, pt_place *place);
bool pt_offsets_return(pt_offsets *offsets, const pt_place *place);

#endif
