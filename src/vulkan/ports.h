/* How a recording's inputs and outputs reach its shaders.
 *
 * Each port lies outside the activations: in a bound buffer, or in mapped memory that the host
 * fills and reads. The shaders use it in place there if that is safe and no slower. Otherwise the
 * run copies between there and its place in the plan. */
#ifndef PT_VULKAN_PORTS_H
#define PT_VULKAN_PORTS_H

#include "vulkan/schedule.h"

typedef struct pt_vk_port {
    pt_vk_range outside;
    uint64_t serial; /* Of its bound region, which may have been freed since, or 0. */
    bool is_in_place;
} pt_vk_port;

/* It starts zeroed, and must not move. */
typedef struct pt_vk_ports {
    const pt_plan *plan;
    pt_vk_port *at;
    pt_vk_buffer inputs; /* They follow the error record, which the host clears and reads. */
    pt_vk_buffer outputs;

    /* The error record as the shaders see it: `inputs` itself or its copy. NULL if none writes. */
    const pt_vk_buffer *fault;
    pt_vk_buffer fault_copy;
} pt_vk_ports;

/* `bound` is as pt_request's port_buffers. Free them even if this fails. */
pteron_status pt_vk_ports_create(pt_vk_device *device, const pt_plan *plan, pt_buffer *const *bound,
                                 bool may_fault, pt_arena *arena, pt_vk_ports *ports,
                                 pteron_error *err);
void pt_vk_ports_free(pt_vk_device *device, pt_vk_ports *ports);

bool pt_vk_ports_are_bound_to(const pt_vk_ports *ports, pt_buffer *const *bound);

/* Where the shaders find a place of the plan, be it a port's or not. */
pt_vk_range pt_vk_locate(const pt_vk_ports *ports, const pt_place *place);

/* The copies that come before the first launch, and after the last. */
pteron_status pt_vk_ports_schedule_entry(const pt_vk_ports *ports, pt_vk_schedule *schedule,
                                         pteron_error *err);
pteron_status pt_vk_ports_schedule_exit(const pt_vk_ports *ports, pt_vk_schedule *schedule,
                                        pteron_error *err);

/* A port that shares a binding with activations is copied to `spill` for each step that reads it.
 * This moves such ports into the activations, and is true if there were any. */
bool pt_vk_ports_avoid_spills(pt_vk_ports *ports, const pt_vk_schedule *schedule,
                              const pt_vk_buffer *spill);

/* The host's side of a run. `fault` gets the FAULT_WORDS of the error record. */
pteron_status pt_vk_ports_write(pt_vk_device *device, const pt_vk_ports *ports,
                                const pt_request *run, pteron_error *err);
pteron_status pt_vk_ports_read(pt_vk_device *device, const pt_vk_ports *ports,
                               const pt_request *run, uint32_t *fault, pteron_error *err);

#endif
