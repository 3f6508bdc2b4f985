#include "vulkan/executor.h"

#include "base/checked.h"
#include "vulkan/kernels/kernels.h"

enum { FAULT_BYTES = FAULT_WORDS * sizeof(uint32_t), STAGED_ALIGNMENT = 256 };

/* Staging holds the error record, which the host clears and reads, and then each port. */
typedef struct replay {
    const pt_plan *plan;
    pt_vk_commands commands;
    VkDescriptorPool descriptors;
    pt_vk_buffer staging, tables, fault, spill;
} replay;

static size_t next_staged(size_t offset, size_t size)
{
    return offset + pt_round_up(size, STAGED_ALIGNMENT);
}

/* ---- From launches to a schedule ---- */

static void record_launch(pt_vk_recorder *r, const pt_launch *launch)
{
    r->launch = launch;
    r->step = launch->step->prepared;
    r->scratch_size = 0;
    r->step->kernel->record(r);
}

size_t pt_vk_measure_scratch(pt_backend *backend, const pt_launch *launch)
{
    pt_vk_recorder r = {pt_vk_device_of(backend)};
    record_launch(&r, launch);
    return r.scratch_size;
}

/* Copies the ports from `first` to before `end` between staging and their places. */
static pteron_status schedule_ports(pt_vk_recorder *r, const replay *p, size_t first, size_t end,
                                    size_t *staged)
{
    for (size_t i = first; i < end; i++) {
        const pt_place *port = &p->plan->ports[i];
        if (port->size == 0)
            continue;
        pt_vk_range host = {&p->staging, *staged, port->size};
        pt_vk_range place = {(pt_vk_buffer *)p->plan->buffers[port->index], port->offset,
                             port->size};
        bool enters = i < p->plan->input_count;
        PT_TRY(
            pt_vk_schedule_copy(r->schedule, enters ? host : place, enters ? place : host, r->err));
        *staged = next_staged(*staged, port->size);
    }
    return PTERON_OK;
}

static bool may_fault(const pt_plan *plan)
{
    for (size_t i = 0; i < plan->launch_count; i++) {
        const pt_vk_step *step = plan->launches[i].step->prepared;
        if (step->kernel->explain)
            return true;
    }
    return false;
}

/* The copies in and out get waves of their own, since a device may have to drain its work to switch
 * between copying and computing. */
static pteron_status schedule_plan(pt_vk_recorder *r, replay *p)
{
    const pt_plan *plan = p->plan;
    pt_vk_range host_fault = {&p->staging, 0, may_fault(plan) ? FAULT_BYTES : 0};
    pt_vk_range fault = {&p->fault, 0, host_fault.size};
    size_t staged = next_staged(0, FAULT_BYTES);
    PT_TRY(pt_vk_schedule_copy(r->schedule, host_fault, fault, r->err));
    PT_TRY(schedule_ports(r, p, 0, plan->input_count, &staged));
    pt_vk_schedule_seal(r->schedule);
    for (size_t i = 0; i < plan->launch_count; i++) {
        record_launch(r, &plan->launches[i]);
        if (r->status != PTERON_OK) {
            pt_error_prefix(r->err, "%s", r->step->node->origin);
            return r->status;
        }
    }
    pt_vk_schedule_seal(r->schedule);
    PT_TRY(
        schedule_ports(r, p, plan->input_count, plan->input_count + plan->output_count, &staged));
    PT_TRY(pt_vk_schedule_copy(r->schedule, fault, host_fault, r->err));

    if (fault.size)
        PT_TRY(pt_vk_buffer_create(r->device, fault.size, PT_VK_ON_DEVICE, &p->fault, r->err));
    if (r->spill_size)
        PT_TRY(pt_vk_buffer_create(r->device, r->spill_size, PT_VK_ON_DEVICE, &p->spill, r->err));
    return pt_vk_buffer_create(r->device, staged, PT_VK_FOR_READING, &p->staging, r->err);
}

/* ---- From a schedule to a command buffer ---- */

typedef struct encoder {
    pt_vk_device *device;
    replay *replay;
    uint8_t *tables; /* As they will be uploaded. */
    size_t table_pitch, dispatched;
} encoder;

static pteron_status create_descriptor_pool(encoder *e, uint32_t sets, pteron_error *err)
{
    VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, SLOTS * sets},
                                    {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, sets}};
    VkDescriptorPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = sets,
        .poolSizeCount = PT_COUNT(sizes),
        .pPoolSizes = sizes,
    };
    VkDescriptorPool pool;
    PT_TRY(pt_vk_check(e->device->vk.CreateDescriptorPool(e->device->handle, &info, NULL, &pool),
                       "make a descriptor pool", err));
    e->replay->descriptors = pool;
    return PTERON_OK;
}

static pteron_status describe_bindings(encoder *e, const pt_vk_command *command,
                                       VkDescriptorSet *set, pteron_error *err)
{
    pt_vk_device *device = e->device;
    VkDescriptorSetAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = e->replay->descriptors,
        .descriptorSetCount = 1,
        .pSetLayouts = &device->pipelines->set_layout,
    };
    PT_TRY(pt_vk_check(device->vk.AllocateDescriptorSets(device->handle, &info, set),
                       "make a descriptor set", err));
    pt_vk_range table = {&e->replay->tables, e->dispatched++ * e->table_pitch, sizeof(pt_vk_table)};
    memcpy(e->tables + table.offset, &command->table, table.size);

    VkDescriptorBufferInfo ranges[SLOTS + 1];
    VkWriteDescriptorSet writes[SLOTS + 1];
    for (uint32_t i = 0; i <= SLOTS; i++) {
        pt_vk_range range = i < SLOTS ? command->bound[i] : table;
        ranges[i] = (VkDescriptorBufferInfo){range.buffer->handle, range.offset, range.size};
        writes[i] = (VkWriteDescriptorSet){
            .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            .dstSet = *set,
            .dstBinding = i,
            .descriptorCount = 1,
            .descriptorType = pt_vk_binding_type(i),
            .pBufferInfo = &ranges[i],
        };
    }
    device->vk.UpdateDescriptorSets(device->handle, PT_COUNT(writes), writes, 0, NULL);
    return PTERON_OK;
}

static pteron_status encode_command(encoder *e, const pt_vk_command *command, pteron_error *err)
{
    if (!command->pipeline) {
        pt_vk_copy(e->device, &e->replay->commands, command->bound[1], command->bound[0]);
        return PTERON_OK;
    }
    const pt_vk_api *vk = &e->device->vk;
    VkCommandBuffer buffer = e->replay->commands.buffer;
    VkPipelineLayout layout = e->device->pipelines->layout;
    VkDescriptorSet set;
    PT_TRY(describe_bindings(e, command, &set, err));
    vk->CmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, command->pipeline);
    vk->CmdBindDescriptorSets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    vk->CmdPushConstants(buffer, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof command->push,
                         &command->push);
    int64_t down = pt_ceil_div(command->push.group_count, e->device->limits.max_groups);
    vk->CmdDispatch(buffer, (uint32_t)pt_ceil_div(command->push.group_count, down), (uint32_t)down,
                    1);
    return PTERON_OK;
}

static pteron_status encode_waves(encoder *e, const pt_vk_schedule *schedule, pteron_error *err)
{
    pt_vk_commands *commands = &e->replay->commands;
    PT_TRY(pt_vk_commands_begin(e->device, commands, err));
    for (size_t i = 0; i < schedule->waves.count; i++) {
        const pt_vk_wave *wave = &schedule->waves.at[i];
        if (i > 0)
            pt_vk_barrier(e->device, commands, wave[-1].kinds, wave->kinds);
        for (const pt_vk_command *command = wave->first; command; command = command->next)
            PT_TRY(encode_command(e, command, err));
    }
    return pt_vk_commands_end(e->device, commands, err);
}

static pteron_status encode(pt_vk_device *device, replay *p, pt_vk_schedule *schedule,
                            pteron_error *err)
{
    size_t alignment = device->properties.limits.minUniformBufferOffsetAlignment;
    encoder e = {device, p, .table_pitch = pt_round_up(sizeof(pt_vk_table), alignment)};
    size_t size = schedule->dispatch_count * e.table_pitch;
    e.tables = PT_NEW(&schedule->arena, uint8_t, size);
    if (!e.tables)
        return pt_fail_memory(err, size);
    if (size) {
        PT_TRY(pt_vk_buffer_create(device, size, PT_VK_ON_DEVICE, &p->tables, err));
        PT_TRY(create_descriptor_pool(&e, (uint32_t)schedule->dispatch_count, err));
    }
    PT_TRY(encode_waves(&e, schedule, err));
    return pt_vk_buffer_write(device, &p->tables, e.tables, size, err);
}

pteron_status pt_vk_record(pt_backend *backend, const pt_plan *plan, pt_recording **out,
                           pteron_error *err)
{
    pt_vk_device *device = pt_vk_device_of(backend);
    replay *p = pt_allocate_zeroed(&backend->allocator, 1, sizeof *p);
    *out = NULL;
    if (!p)
        return pt_fail_memory(err, sizeof *p);
    p->plan = plan;
    pt_vk_schedule schedule = {.arena = {backend->allocator}};
    pt_vk_recorder r = {
        device, plan, .fault = &p->fault, .spill = &p->spill, .schedule = &schedule, .err = err};
    pteron_status status = schedule_plan(&r, p);
    if (status == PTERON_OK)
        status = encode(device, p, &schedule, err);
    pt_arena_free(&schedule.arena);
    if (status == PTERON_OK)
        *out = (pt_recording *)p;
    else
        pt_vk_discard(backend, (pt_recording *)p);
    return status;
}

void pt_vk_discard(pt_backend *backend, pt_recording *recording)
{
    pt_vk_device *device = pt_vk_device_of(backend);
    replay *p = (replay *)recording;
    if (!p)
        return;
    pt_vk_commands_free(device, &p->commands);
    device->vk.DestroyDescriptorPool(device->handle, p->descriptors, NULL);
    pt_vk_buffer_destroy(device, &p->staging);
    pt_vk_buffer_destroy(device, &p->tables);
    pt_vk_buffer_destroy(device, &p->fault);
    pt_vk_buffer_destroy(device, &p->spill);
    pt_release(&backend->allocator, p);
}

/* ---- Running ---- */

static pteron_status check_fault(const replay *p, pteron_error *err)
{
    uint32_t words[FAULT_WORDS];
    memcpy(words, p->staging.mapped, sizeof words);
    if (words[FAULT_LAUNCH] == 0)
        return PTERON_OK;
    const pt_launch *launch = &p->plan->launches[words[FAULT_LAUNCH] - 1];
    const pt_vk_step *step = launch->step->prepared;
    pteron_status status = step->kernel->explain(launch, words, err);
    pt_error_prefix(err, "%s", step->node->origin);
    return status;
}

pteron_status pt_vk_run(pt_backend *backend, pt_recording *recording, void *const *ports,
                        pteron_error *err)
{
    replay *p = (replay *)recording;
    const pt_plan *plan = p->plan;
    size_t staged = next_staged(0, FAULT_BYTES);
    size_t i = 0;
    memset(p->staging.mapped, 0, FAULT_BYTES);
    for (; i < plan->input_count; staged = next_staged(staged, plan->ports[i++].size)) {
        if (plan->ports[i].size)
            memcpy(p->staging.mapped + staged, ports[i], plan->ports[i].size);
    }
    pt_vk_device *device = pt_vk_device_of(backend);
    PT_TRY(pt_vk_buffer_flush(device, &p->staging, err));
    PT_TRY(pt_vk_commands_submit(device, &p->commands, err));
    PT_TRY(pt_vk_commands_watch(device, &p->commands, err));
    PT_TRY(pt_vk_buffer_refresh(device, &p->staging, err));
    PT_TRY(check_fault(p, err));
    for (; i < plan->input_count + plan->output_count;
         staged = next_staged(staged, plan->ports[i++].size)) {
        if (plan->ports[i].size)
            memcpy(ports[i], p->staging.mapped + staged, plan->ports[i].size);
    }
    return PTERON_OK;
}
