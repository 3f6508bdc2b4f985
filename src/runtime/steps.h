/* What a session tells of its steps, and their profile. */
#ifndef PT_RUNTIME_STEPS_H
#define PT_RUNTIME_STEPS_H

#include "runtime/executable.h"

/* Describes the steps of a stage that the back end has prepared. */
pteron_status pt_steps_describe(pt_executable *e, const pt_stage *stage, pteron_error *err);

/* Adds a run of the stage, which began at that time and has filled its timings, to the profile. */
void pt_steps_add_timings(pt_executable *e, const pt_stage *stage, const pt_plan *plan,
                          int64_t began_ns);

/* As pteron_session_step. */
const pteron_step_info *pt_executable_step(const pt_executable *e, size_t index);

#endif
