/* The plan of a stage for one set of extents: every operand's strides, and its place in memory. */
#ifndef PT_PLAN_PLAN_H
#define PT_PLAN_PLAN_H

#include "plan/schedule.h"

/* The plan's buffers are left for the caller to fill in: first the chunks of activations, of at
 * least the sizes in *chunk_sizes, then the stage's states. All that it makes is in `arena`. */
pteron_status pt_plan_build(const pt_stage *stage, pt_env *env, pt_arena *arena, pt_plan *plan,
                            const size_t **chunk_sizes, pteron_error *err);

#endif
