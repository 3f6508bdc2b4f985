/* A session: a model's methods, prepared in one context. */
#ifndef PT_RUNTIME_SESSION_H
#define PT_RUNTIME_SESSION_H

#include "runtime/executable.h"
#include "runtime/model.h"

struct pteron_session {
    atomic_flag is_busy;
    pteron_model *model;
    pt_context context;
    bool knows_all_state;
    bool has_changed_state;              /* Since the last full reset, perhaps. */
    _Atomic(pteron_session *) successor; /* On the CPU. If there is one, it takes every call. */
    pt_executable *methods[];            /* NULL until prepared. */
};

static inline pteron_session *pt_session_current(const pteron_session *session)
{
    pteron_session *successor = session->successor;
    return successor ? successor : (pteron_session *)session;
}

/* Makes the variable `session` the current one. Then yields `call`, unless another thread, or a
 * custom operator, is inside it. */
#define PT_EXCLUSIVELY(session, err, call)                                                         \
    ((session) = pt_session_current(session),                                                      \
     atomic_flag_test_and_set(&(session)->is_busy)                                                 \
         ? pt_fail((err), PTERON_BUSY, "%s: the session is in use by another call", __func__)      \
         : pt_session_leave((session), (call)))

static inline pteron_status pt_session_leave(pteron_session *session, pteron_status status)
{
    atomic_flag_clear(&session->is_busy);
    return status;
}

static inline bool pt_is_device_fault(pteron_status status)
{
    return status == PTERON_NO_MEMORY || status == PTERON_DEVICE_ERROR;
}

/* Whether a call that has just ended so gave the session a successor, and should be made again. */
bool pt_session_moves(pteron_session *session, pteron_status status, const pteron_error *err);

/* These four are for a caller that has the session to itself. The `inputs` of the first, which may
 * be NULL, are those that the method is about to run on. */
pteron_status pt_session_prepare(pteron_session *session, const pteron_method_info *method,
                                 const pteron_tensor *inputs, pteron_error *err);
pteron_status pt_session_run(pteron_session *session, const pteron_method_info *method,
                             const pteron_tensor *inputs, size_t input_count,
                             pteron_tensor *outputs, size_t output_count, pteron_error *err);
pteron_status pt_session_reset(pteron_session *session, const char *name, pteron_error *err);

/* Runs a method on those inputs, or on zeros if they are NULL, and ignores its outputs. */
pteron_status pt_session_rehearse(pteron_session *session, const pteron_method_info *method,
                                  const pteron_tensor *inputs, size_t input_count,
                                  pteron_error *err);

/* Yields `status`. If that is a lack of memory in one of the session's blocks, it rewrites the
 * error to state the size that the block should have: for `method` on those inputs, if it is not
 * NULL. */
pteron_status pt_session_explain_memory(pteron_session *session, const pteron_method_info *method,
                                        const pteron_tensor *inputs, pteron_status status,
                                        pteron_error *err);

/* The same sentence for blocks that are known to need at least so much. */
pteron_status pt_explain_blocks(pteron_model *model, const pteron_method_info *method,
                                const pteron_session_options *options, const pteron_tensor *inputs,
                                pteron_pools least, pteron_error *err);

#endif
