#include "vulkan/probe.h"

#include "vulkan/script.h"

enum { MATES = 4, LANES = 32 }; /* As in direct_multiply.glsl. */

typedef struct probe {
    pt_vk_pipeline *pipeline;
    pt_vk_buffer verdicts; /* A word for each lane. */
    pt_vk_schedule schedule;
    pt_vk_script script;
} probe;

static pteron_status run(pt_vk_device *device, probe *p, bool *passes, pteron_error *err)
{
    size_t lanes = (size_t)device->abilities.subgroup_size;
    pt_vk_key key = {PT_VK_DIRECT_PROBE};
    key.constants[CONSTANT_FIRST_OPTION + MATRIX_OPTION_THREADS] = (uint32_t)lanes;
    for (int option = DIRECT_OPTION_DOWN; option <= DIRECT_OPTION_SHARED; option++)
        key.constants[CONSTANT_FIRST_OPTION + option] = 1;
    PT_TRY(pt_vk_pipeline_find(device, &key, &p->pipeline, err));
    PT_TRY(pt_vk_pipelines_compile(device, &p->pipeline, 1, err));
    PT_TRY(pt_vk_buffer_create(device, lanes * sizeof(uint32_t), PT_VK_SHARED, &p->verdicts, err));
    memset(p->verdicts.mapped, 0, p->verdicts.size);

    pt_vk_command command = {p->pipeline->handle, .push.group_count = 1};
    for (size_t slot = 0; slot < SLOTS; slot++)
        command.bound[slot] = (pt_vk_range){&p->verdicts, 0, p->verdicts.size};
    PT_TRY(pt_vk_schedule_add(&p->schedule, &command, err));
    PT_TRY(pt_vk_script_write(device, &p->schedule, &p->schedule.arena, &p->script, err));
    PT_TRY(pt_vk_script_play(device, &p->script, &(pt_stop){0}, err));

    *passes = true;
    for (size_t lane = 0; lane < lanes; lane++)
        *passes &= ((const uint32_t *)p->verdicts.mapped)[lane] == 1;
    return PTERON_OK;
}

pteron_status pt_vk_passes_probe(pt_vk_device *device, bool *passes, pteron_error *err)
{
    probe p = {.schedule.arena = {device->backend.allocator}};
    pteron_status status = run(device, &p, passes, err);
    pt_vk_script_free(device, &p.script);
    pt_arena_free(&p.schedule.arena);
    pt_vk_buffer_destroy(device, &p.verdicts);
    pt_vk_pipelines_drop(device, &p.pipeline, 1);
    return status;
}

pteron_status pt_vk_probe(pt_vk_device *device, pteron_error *err)
{
    const pt_vk_abilities *can = &device->abilities;
    if (can->tier < PT_VK_TIER_NV2 || !can->has_direct_fragment || !can->shuffles ||
        can->subgroup_size != LANES)
        return PTERON_OK;
    pteron_status status = PTERON_OK;
    pt_mutex_lock(&device->probe_mutex);
    if (!device->is_probed) {
        bool passes = false;
        status = pt_vk_passes_probe(device, &passes, err);
        device->mates = passes ? MATES : 0;
        device->is_probed = status == PTERON_OK;
    }
    pt_mutex_unlock(&device->probe_mutex);
    return status;
}
