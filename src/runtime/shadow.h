/* Checking one step: the reference computes it again, from the very inputs that the device had. So
 * no error of an earlier step counts against it, and the first that fails is the one at fault. */
#ifndef PT_RUNTIME_SHADOW_H
#define PT_RUNTIME_SHADOW_H

#include "runtime/excerpt.h"

typedef struct pt_verdict {
    const pt_launch *wrong; /* The excerpt's first launch with a wrong result, or NULL. */
    pt_text how;
} pt_verdict;

/* Runs the excerpt, and judges the results that later steps can read. */
pteron_status pt_shadow(const pt_excerpt *excerpt, pt_arena *arena, pt_verdict *verdict,
                        pteron_error *err);

#endif
