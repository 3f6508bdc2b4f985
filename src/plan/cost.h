/* What a launch costs by its definition, whichever way a kernel computes it. */
#ifndef PT_PLAN_COST_H
#define PT_PLAN_COST_H

#include "plan/backend.h"

/* The terms of one sum: a conv's weights for an output, a matmul's k or an attention's keys. 0 for
 * anything else. */
int64_t pt_launch_depth(const pt_launch *launch);

/* Two for each multiplication of a conv, a matmul or an attention; 0 for anything else. */
double pt_launch_operations(const pt_launch *launch);

/* Of its operands that are in memory, each counted once. */
double pt_launch_bytes(const pt_launch *launch);

#endif
