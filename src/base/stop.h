/* Asking a run to stop: from another thread, or by a function that the run polls. */
#ifndef PT_BASE_STOP_H
#define PT_BASE_STOP_H

#include "base/error.h"

#include <stdatomic.h>

typedef struct pt_stop {
    atomic_bool is_requested;
    int (*poll)(void *context); /* Optional. */
    void *context;
    int64_t next_poll_ns;
} pt_stop;

/* Forgets any request, and starts the wait for the first poll. */
void pt_stop_begin(pt_stop *stop);

/* Fails with PTERON_CANCELLED once a stop has been asked for. It is for the thread that leads the
 * run, and cheap enough to call before every kernel. */
pteron_status pt_stop_check(pt_stop *stop, pteron_error *err);

#endif
