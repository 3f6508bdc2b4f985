/* A device's pipelines, which all have one layout. Threads may share them. */
#ifndef PT_VULKAN_PIPELINE_H
#define PT_VULKAN_PIPELINE_H

#include "vulkan/cache.h"
#include "vulkan/interface.h"
#include "vulkan/shaders.h"

/* The shaders' push constants and uniform buffer, as common.glsl declares them. */
typedef struct pt_vk_push {
    int32_t group_count;
    int32_t starts[OPERANDS];
    int32_t args[ARGS];
} pt_vk_push;

typedef struct pt_vk_table {
    int32_t cells[TABLE_ROWS][TABLE_COLUMNS];
    uint64_t immediates[PT_MAP_IMMEDIATES];
} pt_vk_table;

/* The slots are followed by the table. */
static inline VkDescriptorType pt_vk_binding_type(uint32_t binding)
{
    return binding < SLOTS ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
}

/* Hashed and compared as bytes. */
typedef struct pt_vk_key {
    uint32_t shader;
    uint32_t constants[CONSTANTS];
} pt_vk_key;

/* It lasts as long as the device, and its handle as long as it has users or is not purged. */
typedef struct pt_vk_pipeline {
    pt_vk_key key;
    size_t users;
    pt_mutex mutex; /* Held while it is compiled. */
    VkPipeline handle;
    struct pt_vk_pipeline *next;
} pt_vk_pipeline;

typedef struct pt_vk_pipelines {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    pt_vk_cache cache;

    pt_mutex mutex; /* For the rest. */
    pt_arena arena;
    pt_table by_key;
    pt_vk_pipeline *first;
    VkShaderModule modules[PT_VK_SHADERS];
} pt_vk_pipelines;

/* `cache_dir` may be NULL. Close them even if opening fails. */
pteron_status pt_vk_pipelines_open(pt_vk_device *device, const char *cache_dir, pteron_error *err);
void pt_vk_pipelines_close(pt_vk_device *device);

/* The one pipeline with that key, which may not be compiled yet. The caller is then a user. */
pteron_status pt_vk_pipeline_find(pt_vk_device *device, const pt_vk_key *key, pt_vk_pipeline **out,
                                  pteron_error *err);

/* Gives up one use for each time that a pipeline is listed. NULL may be listed too. */
void pt_vk_pipelines_drop(pt_vk_device *device, pt_vk_pipeline *const *used, size_t count);

/* Destroys the pipelines and the shader modules that have no user. */
void pt_vk_pipelines_purge(pt_vk_device *device);

/* Compiles those that are not compiled, on several threads, and saves the cache. A pipeline may be
 * listed twice. */
pteron_status pt_vk_pipelines_compile(pt_vk_device *device, pt_vk_pipeline *const *wanted,
                                      size_t count, pteron_error *err);

#endif
