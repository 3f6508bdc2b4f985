#include "base/stop.h"

#include "base/thread.h"

enum { POLL_INTERVAL_NS = 50000000 };

void pt_stop_begin(pt_stop *stop)
{
    atomic_store(&stop->is_requested, false);
    if (stop->poll)
        stop->next_poll_ns = pt_monotonic_ns() + POLL_INTERVAL_NS;
}

pteron_status pt_stop_check(pt_stop *stop, pteron_error *err)
{
    if (stop->poll && pt_monotonic_ns() >= stop->next_poll_ns) {
        if (stop->poll(stop->context))
            atomic_store(&stop->is_requested, true);
        stop->next_poll_ns = pt_monotonic_ns() + POLL_INTERVAL_NS;
    }
    if (atomic_load(&stop->is_requested))
        return pt_fail(err, PTERON_CANCELLED, "the run was cancelled");
    return PTERON_OK;
}
