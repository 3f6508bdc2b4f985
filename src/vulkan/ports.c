#include "vulkan/ports.h"

#include "base/checked.h"
#include "vulkan/region.h"

enum {
    FAULT_BYTES = FAULT_WORDS * sizeof(uint32_t),

    /* A shader sends a result of this size across the bus sooner than a copy would start. */
    SMALL_OUTPUT_BYTES = 16 << 10,
};

static size_t count_of(const pt_vk_ports *ports)
{
    return ports->plan->input_count + ports->plan->output_count;
}

static bool is_input(const pt_vk_ports *ports, size_t i)
{
    return i < ports->plan->input_count;
}

static const pt_vk_region *region_at(pt_buffer *const *bound, size_t i)
{
    return bound ? pt_vk_region_of(bound[i]) : NULL;
}

bool pt_vk_ports_are_bound_to(const pt_vk_ports *ports, pt_buffer *const *bound)
{
    for (size_t i = 0; i < count_of(ports); i++) {
        const pt_vk_region *region = region_at(bound, i);
        if (ports->at[i].serial != (region ? region->serial : 0))
            return false;
    }
    return true;
}

/* ---- Where each one lies ---- */

static pteron_status lay_out(pt_vk_device *device, pt_vk_ports *ports, pt_buffer *const *bound,
                             pteron_error *err)
{
    const pt_plan *plan = ports->plan;
    size_t alignment = pt_round_up(PT_ALIGNMENT, device->backend.alignment);
    size_t input_bytes = pt_round_up(FAULT_BYTES, alignment), output_bytes = 0;
    for (size_t i = 0; i < count_of(ports); i++) {
        const pt_vk_region *region = region_at(bound, i);
        size_t size = plan->ports[i].size;
        size_t *used = is_input(ports, i) ? &input_bytes : &output_bytes;
        if (region) {
            ports->at[i] = (pt_vk_port){{&region->buffer, region->offset, size}, region->serial};
            continue;
        }
        ports->at[i].outside =
            (pt_vk_range){is_input(ports, i) ? &ports->inputs : &ports->outputs, *used, size};
        *used += pt_round_up(size, alignment);
    }
    if (output_bytes)
        PT_TRY(pt_vk_buffer_create(device, output_bytes, PT_VK_FOR_READING, &ports->outputs, err));
    return pt_vk_buffer_create(device, input_bytes, PT_VK_FOR_WRITING, &ports->inputs, err);
}

/* Two regions may wrap one buffer, so this compares handles. */
static bool overlaps_another(const pt_vk_ports *ports, size_t i)
{
    pt_vk_range a = ports->at[i].outside;
    for (size_t other = 0; other < count_of(ports); other++) {
        pt_vk_range b = ports->at[other].outside;
        if (other != i && b.size && a.buffer->handle == b.buffer->handle &&
            a.offset < b.offset + b.size && b.offset < a.offset + a.size)
            return true;
    }
    return false;
}

/* A shader may touch the whole of a tensor's last vector. An output must leave the bytes after it
 * as they are, unless they are only a region's padding. */
static bool can_use_bound(const pt_vk_device *device, const pt_vk_ports *ports, size_t i,
                          const pt_vk_region *region)
{
    size_t size = ports->at[i].outside.size, touched = pt_round_up(size, PT_VK_VECTOR_BYTES);
    if (region->offset % device->backend.alignment ||
        touched > region->buffer.size - region->offset)
        return false;
    return is_input(ports, i) ||
           ((touched == size || size == region->size) && !overlaps_another(ports, i));
}

static bool can_use_mapped(const pt_vk_device *device, const pt_vk_ports *ports, size_t i)
{
    pt_vk_range range = ports->at[i].outside;
    if (is_input(ports, i))
        return pt_vk_suits_shaders(device, range.buffer);
    return device->is_unified || (device->maps_device_memory && range.size <= SMALL_OUTPUT_BYTES);
}

/* A shader that read them there would cross the bus for every load. */
static void keep_read_outputs_near(const pt_vk_device *device, pt_vk_ports *ports)
{
    const pt_plan *plan = ports->plan;
    for (const pt_launch *l = plan->launches; l < plan->launches + plan->launch_count; l++) {
        for (uint32_t i = 0; i < l->step->node->input_count; i++) {
            pt_vk_port *port = l->in[i].place.port ? &ports->at[l->in[i].place.port - 1] : NULL;
            if (port && port->outside.buffer == &ports->outputs && !device->is_unified)
                port->is_in_place = false;
        }
    }
}

pteron_status pt_vk_ports_create(pt_vk_device *device, const pt_plan *plan, pt_buffer *const *bound,
                                 bool may_fault, pt_arena *arena, pt_vk_ports *ports,
                                 pteron_error *err)
{
    ports->plan = plan;
    ports->at = PT_NEW(arena, pt_vk_port, count_of(ports));
    if (!ports->at)
        return pt_fail_memory(err, count_of(ports) * sizeof *ports->at);
    PT_TRY(lay_out(device, ports, bound, err));
    for (size_t i = 0; i < count_of(ports); i++) {
        const pt_vk_region *region = region_at(bound, i);
        ports->at[i].is_in_place =
            plan->ports[i].size &&
            (region ? can_use_bound(device, ports, i, region) : can_use_mapped(device, ports, i));
    }
    keep_read_outputs_near(device, ports);
    if (!may_fault)
        return PTERON_OK;
    ports->fault =
        pt_vk_suits_shaders(device, &ports->inputs) ? &ports->inputs : &ports->fault_copy;
    if (ports->fault == &ports->inputs)
        return PTERON_OK;
    return pt_vk_buffer_create(device, FAULT_BYTES, PT_VK_ON_DEVICE, &ports->fault_copy, err);
}

void pt_vk_ports_free(pt_vk_device *device, pt_vk_ports *ports)
{
    pt_vk_buffer_destroy(device, &ports->inputs);
    pt_vk_buffer_destroy(device, &ports->outputs);
    pt_vk_buffer_destroy(device, &ports->fault_copy);
}

pt_vk_range pt_vk_locate(const pt_vk_ports *ports, const pt_place *place)
{
    if (place->port && ports->at[place->port - 1].is_in_place)
        return ports->at[place->port - 1].outside;
    const pt_vk_region *region = pt_vk_region_of(ports->plan->buffers[place->index]);
    return (pt_vk_range){&region->buffer, place->offset, place->size};
}

/* ---- The device's copies ---- */

static pteron_status schedule_copy(pt_vk_schedule *schedule, bool enters, pt_vk_range outside,
                                   pt_vk_range inside, pteron_error *err)
{
    return pt_vk_schedule_copy(schedule, enters ? outside : inside, enters ? inside : outside, err);
}

static pteron_status schedule_copies(const pt_vk_ports *ports, bool enters,
                                     pt_vk_schedule *schedule, pteron_error *err)
{
    const pt_plan *plan = ports->plan;
    for (size_t i = 0; i < count_of(ports); i++) {
        const pt_place *place = &plan->ports[i];
        if (is_input(ports, i) != enters || ports->at[i].is_in_place || place->size == 0)
            continue;
        PT_TRY(
            schedule_copy(schedule, enters, ports->at[i].outside, pt_vk_locate(ports, place), err));
    }
    if (ports->fault != &ports->fault_copy)
        return PTERON_OK;
    return schedule_copy(schedule, enters, (pt_vk_range){&ports->inputs, 0, FAULT_BYTES},
                         (pt_vk_range){ports->fault, 0, FAULT_BYTES}, err);
}

/* The copies get waves of their own, since a device may have to drain its work to switch between
 * copying and computing. */
pteron_status pt_vk_ports_schedule_entry(const pt_vk_ports *ports, pt_vk_schedule *schedule,
                                         pteron_error *err)
{
    PT_TRY(schedule_copies(ports, true, schedule, err));
    pt_vk_schedule_seal(schedule);
    return PTERON_OK;
}

pteron_status pt_vk_ports_schedule_exit(const pt_vk_ports *ports, pt_vk_schedule *schedule,
                                        pteron_error *err)
{
    pt_vk_schedule_seal(schedule);
    return schedule_copies(ports, false, schedule, err);
}

static bool take_out_of_place(pt_vk_ports *ports, pt_vk_range spilled)
{
    bool found = false;
    for (pt_vk_port *port = ports->at; port < ports->at + count_of(ports); port++) {
        if (port->is_in_place && pt_vk_overlap(port->outside, spilled)) {
            port->is_in_place = false;
            found = true;
        }
    }
    return found;
}

bool pt_vk_ports_avoid_spills(pt_vk_ports *ports, const pt_vk_schedule *schedule,
                              const pt_vk_buffer *spill)
{
    bool found = false;
    for (size_t i = 0; i < schedule->waves.count; i++) {
        for (const pt_vk_command *c = schedule->waves.at[i].first; c; c = c->next) {
            if (!c->pipeline && c->bound[0].buffer == spill)
                found |= take_out_of_place(ports, c->bound[1]);
        }
    }
    return found;
}

/* ---- The host's copies ---- */

pteron_status pt_vk_ports_write(pt_vk_device *device, const pt_vk_ports *ports,
                                const pt_request *run, pteron_error *err)
{
    if (ports->fault)
        memset(ports->inputs.mapped, 0, FAULT_BYTES);
    for (size_t i = 0; i < ports->plan->input_count; i++) {
        pt_vk_range to = ports->at[i].outside;
        if (to.buffer == &ports->inputs && to.size)
            pt_copy_port(run, to.buffer->mapped + to.offset, run->ports[i], to.size);
    }
    return pt_vk_buffer_flush(device, &ports->inputs, err);
}

pteron_status pt_vk_ports_read(pt_vk_device *device, const pt_vk_ports *ports,
                               const pt_request *run, uint32_t *fault, pteron_error *err)
{
    if (ports->fault) {
        PT_TRY(pt_vk_buffer_refresh(device, &ports->inputs, err));
        memcpy(fault, ports->inputs.mapped, FAULT_BYTES);
    }
    PT_TRY(pt_vk_buffer_refresh(device, &ports->outputs, err));
    for (size_t i = ports->plan->input_count; i < count_of(ports); i++) {
        pt_vk_range from = ports->at[i].outside;
        if (from.buffer == &ports->outputs && from.size)
            pt_copy_port(run, run->ports[i], from.buffer->mapped + from.offset, from.size);
    }
    return PTERON_OK;
}
