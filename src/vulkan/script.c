#include "vulkan/script.h"

#include "base/checked.h"
#include "vulkan/transfer.h"

typedef struct encoder {
    pt_vk_device *device;
    const pt_vk_schedule *schedule;
    pt_arena *arena;
    pt_vk_script *script;
    uint8_t *tables; /* As they will be uploaded. */
    size_t table_pitch, dispatched, marked;
    int64_t work; /* Of the last part. */
} encoder;

static pt_vk_commands *last_part(const encoder *e)
{
    return &e->script->parts.at[e->script->parts.count - 1];
}

/* ---- Commands ---- */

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
    e->script->descriptors = pool;
    return PTERON_OK;
}

static pteron_status describe_bindings(encoder *e, const pt_vk_command *command,
                                       VkDescriptorSet *set, pteron_error *err)
{
    pt_vk_device *device = e->device;
    VkDescriptorSetAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = e->script->descriptors,
        .descriptorSetCount = 1,
        .pSetLayouts = &device->pipelines->set_layout,
    };
    PT_TRY(pt_vk_check(device->vk.AllocateDescriptorSets(device->handle, &info, set),
                       "make a descriptor set", err));
    pt_vk_range table = {&e->script->tables, e->dispatched++ * e->table_pitch, sizeof(pt_vk_table)};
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
        pt_vk_copy(e->device, last_part(e), command->bound[1], command->bound[0]);
        return PTERON_OK;
    }
    const pt_vk_api *vk = &e->device->vk;
    VkCommandBuffer buffer = last_part(e)->buffer;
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

/* ---- Marks ---- */

static pteron_status create_queries(encoder *e, pteron_error *err)
{
    pt_vk_script *script = e->script;
    if (e->device->timestamp_bits == 0)
        return pt_fail(err, PTERON_UNSUPPORTED, "this device has no clock to profile a run with");
    script->mark_count = e->schedule->marks.count;
    script->ticks = PT_NEW(e->arena, uint64_t, script->mark_count);
    if (!script->ticks)
        return pt_fail_memory(err, script->mark_count * sizeof *script->ticks);
    VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
        .queryType = VK_QUERY_TYPE_TIMESTAMP,
        .queryCount = (uint32_t)script->mark_count,
    };
    VkQueryPool pool;
    PT_TRY(pt_vk_check(e->device->vk.CreateQueryPool(e->device->handle, &info, NULL, &pool),
                       "make a query pool", err));
    script->queries = pool;
    e->device->vk.CmdResetQueryPool(last_part(e)->buffer, pool, 0, info.queryCount);
    return PTERON_OK;
}

static void encode_marks(encoder *e, size_t wave)
{
    for (; e->marked < e->script->mark_count && e->schedule->marks.at[e->marked] == wave;
         e->marked++)
        e->device->vk.CmdWriteTimestamp(last_part(e)->buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                        e->script->queries, (uint32_t)e->marked);
}

static pteron_status read_marks(pt_vk_device *device, pt_vk_script *script, pteron_error *err)
{
    VkResult result = device->vk.GetQueryPoolResults(
        device->handle, script->queries, 0, (uint32_t)script->mark_count,
        script->mark_count * sizeof *script->ticks, script->ticks, sizeof *script->ticks,
        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    return pt_vk_check(result, "read its clock", err);
}

int64_t pt_vk_script_time_left(const pt_vk_device *device, const pt_vk_script *script, size_t mark)
{
    uint64_t valid = UINT64_MAX >> (64 - device->timestamp_bits);
    uint64_t ticks = (script->ticks[script->mark_count - 1] - script->ticks[mark]) & valid;
    return (int64_t)((double)ticks * device->properties.limits.timestampPeriod);
}

/* ---- Parts ---- */

static pteron_status begin_part(encoder *e, pteron_error *err)
{
    if (e->script->parts.count)
        PT_TRY(pt_vk_commands_end(e->device, last_part(e), err));
    if (!PT_PUSH(e->arena, &e->script->parts, (pt_vk_commands){0}))
        return pt_fail_memory(err, sizeof(pt_vk_commands));
    e->work = 0;
    return pt_vk_commands_begin(e->device, last_part(e), err);
}

static pteron_status encode_waves(encoder *e, pteron_error *err)
{
    for (size_t i = 0; i < e->schedule->waves.count; i++) {
        const pt_vk_wave *wave = &e->schedule->waves.at[i];
        encode_marks(e, i);
        if (i > 0)
            pt_vk_barrier(e->device, last_part(e), wave[-1].kinds, wave->kinds);
        for (const pt_vk_command *command = wave->first; command; command = command->next) {
            if (e->work && command->work && e->work + command->work > e->device->limits.max_work)
                PT_TRY(begin_part(e, err));
            e->work += command->work;
            PT_TRY(encode_command(e, command, err));
        }
    }
    encode_marks(e, e->schedule->waves.count);
    return pt_vk_commands_end(e->device, last_part(e), err);
}

/* ---- The tables ---- */

/* Where the host can write them in place, that spares the first run a submit. */
static pteron_status create_tables(pt_vk_device *device, size_t size, pt_vk_buffer *tables,
                                   pteron_error *err)
{
    PT_TRY(pt_vk_buffer_create(device, size, PT_VK_FOR_WRITING, tables, err));
    if (pt_vk_suits_shaders(device, tables))
        return PTERON_OK;
    pt_vk_buffer_destroy(device, tables);
    return pt_vk_buffer_create(device, size, PT_VK_ON_DEVICE, tables, err);
}

static pteron_status upload_tables(const encoder *e, size_t size, pteron_error *err)
{
    const pt_vk_buffer *tables = &e->script->tables;
    if (tables->mapped) {
        memcpy(tables->mapped, e->tables, size);
        return pt_vk_buffer_flush(e->device, tables, err);
    }
    pt_vk_transfer transfer = {e->device};
    pteron_status status =
        pt_vk_transfer_write(&transfer, (pt_vk_range){tables, 0, size}, e->tables, err);
    pt_vk_transfer_free(&transfer);
    return status;
}

pteron_status pt_vk_script_write(pt_vk_device *device, pt_vk_schedule *schedule, pt_arena *arena,
                                 pt_vk_script *script, pteron_error *err)
{
    size_t alignment = device->properties.limits.minUniformBufferOffsetAlignment;
    encoder e = {device, schedule, arena, script,
                 .table_pitch = pt_round_up(sizeof(pt_vk_table), alignment)};
    size_t size = schedule->dispatch_count * e.table_pitch;
    e.tables = PT_NEW(&schedule->arena, uint8_t, size);
    if (!e.tables)
        return pt_fail_memory(err, size);
    if (size) {
        PT_TRY(create_tables(device, size, &script->tables, err));
        PT_TRY(create_descriptor_pool(&e, (uint32_t)schedule->dispatch_count, err));
    }
    PT_TRY(begin_part(&e, err));
    if (schedule->marks.count)
        PT_TRY(create_queries(&e, err));
    PT_TRY(encode_waves(&e, err));
    return upload_tables(&e, size, err);
}

void pt_vk_script_free(pt_vk_device *device, pt_vk_script *script)
{
    for (size_t i = 0; i < script->parts.count; i++)
        pt_vk_commands_free(device, &script->parts.at[i]);
    device->vk.DestroyQueryPool(device->handle, script->queries, NULL);
    device->vk.DestroyDescriptorPool(device->handle, script->descriptors, NULL);
    pt_vk_buffer_destroy(device, &script->tables);
}

/* ---- Playing ---- */

/* One part is always queued behind the one that runs, so the device never waits for the host. */
static pteron_status play_parts(pt_vk_device *device, pt_vk_script *script, pt_stop *stop,
                                pteron_error *err)
{
    pt_vk_commands *parts = script->parts.at;
    size_t last = script->parts.count - 1;
    for (size_t i = 0; i <= last; i++) {
        PT_TRY(pt_stop_check(stop, err));
        PT_TRY(pt_vk_commands_submit(device, &parts[i], err));
        if (i > 0)
            PT_TRY(pt_vk_commands_wait(device, &parts[i - 1], err));
    }
    return pt_vk_commands_watch(device, &parts[last], err);
}

pteron_status pt_vk_script_play(pt_vk_device *device, pt_vk_script *script, pt_stop *stop,
                                pteron_error *err)
{
    pteron_status status = play_parts(device, script, stop, err);
    if (status == PTERON_OK)
        return script->queries ? read_marks(device, script, err) : PTERON_OK;
    for (size_t i = 0; i < script->parts.count; i++)
        pt_vk_commands_wait(device, &script->parts.at[i], NULL);
    return status;
}
