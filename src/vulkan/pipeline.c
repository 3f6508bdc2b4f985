#include "vulkan/pipeline.h"

#include "base/checked.h"

#include <stdatomic.h>

enum { MAX_COMPILERS = 8 };

_Static_assert(sizeof(pt_vk_push) == 128, "the push constants that every device has");
_Static_assert(CONSTANT_FIRST_OPTION - CONSTANT_FIRST_STEP == PT_MAP_STEPS, "a constant a step");
_Static_assert(OPERAND_MAP + PT_MAP_OPERANDS == OPERANDS, "a map's operands are the last");
_Static_assert(CONSTANTS - CONSTANT_FIRST_CELL == 3 * WINDOW_STEP, "a constant a cell");
_Static_assert(TABLE_ROWS == PT_MAX_RANK, "a row for each axis");

/* ---- The layout ---- */

static pteron_status create_layout(pt_vk_device *device, pteron_error *err)
{
    const char *action = "make a pipeline layout";
    VkDescriptorSetLayoutBinding bindings[SLOTS + 1];
    for (uint32_t i = 0; i <= SLOTS; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, pt_vk_binding_type(i), 1,
                                                     VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayoutCreateInfo set_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = PT_COUNT(bindings),
        .pBindings = bindings,
    };
    VkDescriptorSetLayout set;
    PT_TRY(pt_vk_check(device->vk.CreateDescriptorSetLayout(device->handle, &set_info, NULL, &set),
                       action, err));
    device->pipelines->set_layout = set;

    VkPushConstantRange push = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(pt_vk_push)};
    VkPipelineLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &set,
        .pushConstantRangeCount = 1,
        .pPushConstantRanges = &push,
    };
    VkPipelineLayout layout;
    PT_TRY(pt_vk_check(device->vk.CreatePipelineLayout(device->handle, &info, NULL, &layout),
                       action, err));
    device->pipelines->layout = layout;
    return PTERON_OK;
}

pteron_status pt_vk_pipelines_open(pt_vk_device *device, const char *cache_dir, pteron_error *err)
{
    const pteron_allocator *allocator = &device->backend.allocator;
    device->pipelines = pt_allocate(allocator, sizeof *device->pipelines);
    if (!device->pipelines)
        return pt_fail_memory(err, sizeof *device->pipelines);
    *device->pipelines = (pt_vk_pipelines){.arena = {*allocator}};
    device->pipelines->mutex = PT_MUTEX_INIT;
    PT_TRY(create_layout(device, err));
    return pt_vk_cache_open(device, &device->pipelines->cache, cache_dir, err);
}

void pt_vk_pipelines_close(pt_vk_device *device)
{
    const pt_vk_api *vk = &device->vk;
    pt_vk_pipelines *all = device->pipelines;
    if (!all)
        return;
    for (pt_vk_pipeline *pipeline = all->first; pipeline; pipeline = pipeline->next) {
        vk->DestroyPipeline(device->handle, pipeline->handle, NULL);
        pt_mutex_destroy(&pipeline->mutex);
    }
    for (size_t i = 0; i < PT_VK_SHADERS; i++)
        vk->DestroyShaderModule(device->handle, all->modules[i], NULL);
    pt_vk_cache_close(device, &all->cache);
    vk->DestroyPipelineLayout(device->handle, all->layout, NULL);
    vk->DestroyDescriptorSetLayout(device->handle, all->set_layout, NULL);
    pt_mutex_destroy(&all->mutex);
    pt_arena_free(&all->arena);
    pt_release(&device->backend.allocator, all);
}

/* ---- Finding ---- */

static pteron_status load_module(pt_vk_device *device, pt_vk_shader shader, pteron_error *err)
{
    if (device->pipelines->modules[shader])
        return PTERON_OK;
    size_t room = pt_vk_modules[shader].size * sizeof(uint32_t);
    uint32_t *words = pt_allocate(&device->backend.allocator, room);
    if (!words)
        return pt_fail_memory(err, room);
    VkShaderModuleCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = pt_vk_expand_module(&pt_vk_modules[shader], words) * sizeof *words,
        .pCode = words,
    };
    VkShaderModule module;
    VkResult result = device->vk.CreateShaderModule(device->handle, &info, NULL, &module);
    pt_release(&device->backend.allocator, words);
    PT_TRY(pt_vk_check(result, "load a shader", err));
    device->pipelines->modules[shader] = module;
    return PTERON_OK;
}

static bool has_key(const void *pipeline, const void *key)
{
    return memcmp(&((const pt_vk_pipeline *)pipeline)->key, key, sizeof(pt_vk_key)) == 0;
}

static pteron_status find_or_add(pt_vk_device *device, const pt_vk_key *key, pt_vk_pipeline **out,
                                 pteron_error *err)
{
    pt_vk_pipelines *all = device->pipelines;
    uint64_t hash = pt_hash(0, key, sizeof *key);
    PT_TRY(load_module(device, key->shader, err));
    *out = pt_table_find(&all->by_key, hash, has_key, key);
    if (*out)
        return PTERON_OK;
    pt_vk_pipeline *pipeline = PT_NEW(&all->arena, pt_vk_pipeline, 1);
    if (!pipeline || !pt_table_add(&all->by_key, &all->arena, hash, pipeline))
        return pt_fail_memory(err, sizeof *pipeline);
    pipeline->key = *key;
    pipeline->mutex = PT_MUTEX_INIT;
    pipeline->next = all->first;
    *out = all->first = pipeline;
    return PTERON_OK;
}

pteron_status pt_vk_pipeline_find(pt_vk_device *device, const pt_vk_key *key, pt_vk_pipeline **out,
                                  pteron_error *err)
{
    pt_mutex_lock(&device->pipelines->mutex);
    pteron_status status = find_or_add(device, key, out, err);
    if (status == PTERON_OK)
        ++(*out)->users;
    pt_mutex_unlock(&device->pipelines->mutex);
    return status;
}

/* ---- Letting go ---- */

void pt_vk_pipelines_drop(pt_vk_device *device, pt_vk_pipeline *const *used, size_t count)
{
    pt_mutex_lock(&device->pipelines->mutex);
    for (size_t i = 0; i < count; i++) {
        if (used[i])
            used[i]->users--;
    }
    pt_mutex_unlock(&device->pipelines->mutex);
}

void pt_vk_pipelines_purge(pt_vk_device *device)
{
    pt_vk_pipelines *all = device->pipelines;
    bool is_used[PT_VK_SHADERS] = {false};
    pt_mutex_lock(&all->mutex);
    for (pt_vk_pipeline *pipeline = all->first; pipeline; pipeline = pipeline->next) {
        is_used[pipeline->key.shader] |= pipeline->users > 0;
        if (pipeline->users > 0)
            continue;
        device->vk.DestroyPipeline(device->handle, pipeline->handle, NULL);
        pipeline->handle = VK_NULL_HANDLE;
    }
    for (size_t i = 0; i < PT_VK_SHADERS; i++) {
        if (is_used[i])
            continue;
        device->vk.DestroyShaderModule(device->handle, all->modules[i], NULL);
        all->modules[i] = VK_NULL_HANDLE;
    }
    pt_mutex_unlock(&all->mutex);
}

/* ---- Compiling ---- */

/* The caller holds the pipeline's mutex. */
static VkResult compile(pt_vk_device *device, pt_vk_pipeline *pipeline)
{
    if (pipeline->handle)
        return VK_SUCCESS;
    VkSpecializationMapEntry entries[CONSTANTS];
    for (uint32_t i = 0; i < CONSTANTS; i++)
        entries[i] = (VkSpecializationMapEntry){i, i * sizeof(uint32_t), sizeof(uint32_t)};
    VkSpecializationInfo constants = {CONSTANTS, entries, sizeof pipeline->key.constants,
                                      pipeline->key.constants};
    bool has_matrices = pt_vk_modules[pipeline->key.shader].tier >= PT_VK_TIER_KHR;
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .flags =
                      has_matrices ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = device->pipelines->modules[pipeline->key.shader],
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = device->pipelines->layout,
    };
    return device->vk.CreateComputePipelines(device->handle, device->pipelines->cache.handle, 1,
                                             &info, NULL, &pipeline->handle);
}

typedef struct job {
    pt_vk_device *device;
    pt_vk_pipeline *const *wanted;
    size_t count;
    atomic_size_t next;
} job;

/* Passes over what another thread is compiling, and over failures: the last sweep meets both. */
static void *compile_some(void *context)
{
    job *work = context;
    for (size_t i; (i = atomic_fetch_add(&work->next, 1)) < work->count;) {
        if (!pt_mutex_try_lock(&work->wanted[i]->mutex))
            continue;
        compile(work->device, work->wanted[i]);
        pt_mutex_unlock(&work->wanted[i]->mutex);
    }
    return NULL;
}

static size_t count_missing(pt_vk_pipeline *const *wanted, size_t count)
{
    size_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        if (!pt_mutex_try_lock(&wanted[i]->mutex))
            continue;
        missing += !wanted[i]->handle;
        pt_mutex_unlock(&wanted[i]->mutex);
    }
    return missing;
}

static void compile_side_by_side(job *work, size_t missing)
{
    pt_thread helpers[MAX_COMPILERS - 1];
    int64_t compilers = pt_min(pt_min((int64_t)missing, MAX_COMPILERS), pt_processor_count());
    int64_t started = 0;
    while (started < compilers - 1 && pt_thread_start(&helpers[started], compile_some, work))
        started++;
    compile_some(work);
    while (started--)
        pt_thread_join(helpers[started]);
}

pteron_status pt_vk_pipelines_compile(pt_vk_device *device, pt_vk_pipeline *const *wanted,
                                      size_t count, pteron_error *err)
{
    size_t missing = count_missing(wanted, count);
    if (missing > 1)
        compile_side_by_side(&(job){device, wanted, count}, missing);
    for (size_t i = 0; i < count; i++) {
        pt_mutex_lock(&wanted[i]->mutex);
        VkResult result = compile(device, wanted[i]);
        pt_mutex_unlock(&wanted[i]->mutex);
        PT_TRY(pt_vk_check(result, "compile a pipeline", err));
    }
    if (missing)
        pt_vk_cache_save(device, &device->pipelines->cache);
    return PTERON_OK;
}
