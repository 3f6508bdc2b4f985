/* What the back ends that compute in host memory share. */
#ifndef PT_PLAN_HOST_H
#define PT_PLAN_HOST_H

#include "plan/backend.h"

/* Where a place is during a run. A port is aligned only to its element, and has no slack after it.
 */
static inline void *pt_host_address(const pt_plan *plan, void *const *ports, const pt_place *place)
{
    if (place->pool == PT_IN_BUFFER)
        return (char *)plan->buffers[place->index] + place->offset;
    return place->pool == PT_IN_PORT ? ports[place->index] : NULL;
}

static inline pt_tensor pt_host_tensor(const pt_plan *plan, void *const *ports,
                                       const pt_operand *operand)
{
    pt_tensor t = operand->tensor;
    if (operand->place.pool != PT_IN_CONSTANT)
        t.data = pt_host_address(plan, ports, &operand->place);
    return t;
}

/* A back end that runs each primitive's scalar reference. */
pteron_status pt_reference_open(const pteron_allocator *allocator, pt_backend **out,
                                pteron_error *err);

#endif
