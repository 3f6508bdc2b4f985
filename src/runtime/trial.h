/* A call made in a session of its own, which starts from another's state. */
#ifndef PT_RUNTIME_TRIAL_H
#define PT_RUNTIME_TRIAL_H

#include "runtime/excerpt.h"
#include "runtime/session.h"

typedef struct pt_trial {
    pteron_session *parent; /* Gives the model, the precision, the state and any cancellation. */
    const pteron_method_info *method;
    const pteron_tensor *inputs;
    size_t input_count;

    pteron_device *device;
    pt_inspector *inspector;      /* Or NULL. */
    struct pt_declared *declared; /* Not NULL: round to halves wherever the file allows. */
} pt_trial;

/* An output, or a piece of state after the call. A complex one has a last axis of two. */
typedef struct pt_outcome {
    pt_tensor tensor;
    const char *role, *name;
    const char *origin; /* Of the node that gives an output; "" for state. */
    bool is_quantized;
} pt_outcome;

typedef struct pt_outcomes {
    pt_arena arena; /* Holds all that they point to. The caller sets its allocator, and frees it. */
    PT_LIST(pt_outcome) list;
} pt_outcomes;

pteron_status pt_trial_run(const pt_trial *trial, pt_outcomes *out, pteron_error *err);

#endif
