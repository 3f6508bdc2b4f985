#include "vulkan/cache.h"

#include "base/file.h"
#include "base/store.h"
#include "vulkan/shaders.h"

#include <limits.h>

enum { MOST_BYTES = 32 << 20 }; /* Of a file. */

/* It precedes the driver's data, has no padding, and is compared as bytes. */
typedef struct header {
    char magic[8];
    uint32_t pointer_size, vendor, model, driver_version;
    uint8_t uuid[VK_UUID_SIZE];
    uint64_t shaders_hash, data_size, data_hash;
} header;

static header header_for(const pt_vk_device *device, pt_bytes data)
{
    const VkPhysicalDeviceProperties *properties = &device->properties;
    header h = {"PTVKPC1",
                sizeof(void *),
                properties->vendorID,
                properties->deviceID,
                properties->driverVersion,
                .data_size = data.size,
                .data_hash = pt_hash(0, data.data, data.size)};
    memcpy(h.uuid, properties->pipelineCacheUUID, sizeof h.uuid);
    for (size_t i = PT_VK_NO_SHADER + 1; i < PT_VK_SHADERS; i++)
        h.shaders_hash = pt_hash(h.shaders_hash, pt_vk_modules[i].bytes, pt_vk_modules[i].size);
    return h;
}

static pt_text file_name(const pt_vk_device *device)
{
    pt_text name = {0};
    pt_append(name.text, sizeof name.text, "vulkan-%04x-%04x.pipelines",
              device->properties.vendorID, device->properties.deviceID);
    return name;
}

/* Vulkan's own header says again whose the data is. */
static bool is_this_drivers(const pt_vk_device *device, pt_bytes data)
{
    VkPipelineCacheHeaderVersionOne wanted = {sizeof wanted, VK_PIPELINE_CACHE_HEADER_VERSION_ONE,
                                              device->properties.vendorID,
                                              device->properties.deviceID};
    memcpy(wanted.pipelineCacheUUID, device->properties.pipelineCacheUUID, VK_UUID_SIZE);
    return data.size >= sizeof wanted && memcmp(data.data, &wanted, sizeof wanted) == 0;
}

static VkResult create(pt_vk_device *device, pt_bytes data, VkPipelineCache *out)
{
    VkPipelineCacheCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
        .initialDataSize = data.size,
        .pInitialData = data.data,
    };
    VkResult result = device->vk.CreatePipelineCache(device->handle, &info, NULL, out);
    if (result != VK_SUCCESS)
        *out = VK_NULL_HANDLE;
    return result;
}

static bool is_sound(const pt_vk_device *device, pt_bytes file, pt_bytes *data)
{
    if (file.size > MOST_BYTES ||
        !pt_bytes_part(file, sizeof(header), file.size - sizeof(header), data))
        return false;
    header wanted = header_for(device, *data);
    return memcmp(file.data, &wanted, sizeof wanted) == 0 && is_this_drivers(device, *data);
}

/* The file's pipelines, or no handle. */
static VkPipelineCache load(pt_vk_device *device, const char *folder)
{
    char path[PATH_MAX] = "";
    pt_bytes file, data;
    VkPipelineCache handle = VK_NULL_HANDLE;
    pt_append(path, sizeof path, "%s/%s", folder, file_name(device).text);
    if (pt_file_map(path, &file, NULL) == PTERON_OK && is_sound(device, file, &data))
        create(device, data, &handle);
    pt_file_unmap(file);
    return handle;
}

/* 0 if the driver does not say. */
static size_t size_of(pt_vk_device *device, VkPipelineCache handle)
{
    size_t size = 0;
    VkResult result = device->vk.GetPipelineCacheData(device->handle, handle, &size, NULL);
    return result == VK_SUCCESS ? size : 0;
}

pteron_status pt_vk_cache_open(pt_vk_device *device, pt_vk_cache *cache, const char *folder,
                               pteron_error *err)
{
    if (!folder || !*folder)
        return PTERON_OK;
    size_t size = strlen(folder) + 1;
    cache->folder = pt_allocate(&device->backend.allocator, size);
    if (!cache->folder)
        return pt_fail_memory(err, size);
    memcpy(cache->folder, folder, size);
    cache->mutex = PT_MUTEX_INIT;

    cache->handle = load(device, folder);
    if (!cache->handle)
        return pt_vk_check(create(device, (pt_bytes){0}, &cache->handle), "make a pipeline cache",
                           err);
    cache->saved_size = size_of(device, cache->handle);
    return PTERON_OK;
}

void pt_vk_cache_close(pt_vk_device *device, pt_vk_cache *cache)
{
    if (!cache->folder)
        return;
    device->vk.DestroyPipelineCache(device->handle, cache->handle, NULL);
    pt_mutex_destroy(&cache->mutex);
    pt_release(&device->backend.allocator, cache->folder);
}

/* If another thread adds a pipeline between the two queries, the second is incomplete and this
 * writes nothing. That thread saves next. */
static bool write_file(pt_vk_device *device, pt_store store, VkPipelineCache handle)
{
    size_t size = size_of(device, handle);
    bool fits = size && size <= MOST_BYTES - sizeof(header);
    uint8_t *file = fits ? pt_allocate(&device->backend.allocator, sizeof(header) + size) : NULL;
    if (!file)
        return false;
    uint8_t *data = file + sizeof(header);
    bool is_written =
        device->vk.GetPipelineCacheData(device->handle, handle, &size, data) == VK_SUCCESS;
    if (is_written) {
        header h = header_for(device, (pt_bytes){data, size});
        memcpy(file, &h, sizeof h);
        is_written =
            pt_store_replace(store, file_name(device).text, (pt_bytes){file, sizeof h + size});
    }
    pt_release(&device->backend.allocator, file);
    return is_written;
}

/* Another process may have saved other pipelines since this one read the file. Where not all fit,
 * theirs go, and then ours: an empty file lets later processes keep what they use. */
static bool save(pt_vk_device *device, const pt_vk_cache *cache, pt_store store, size_t size)
{
    if (size > MOST_BYTES - sizeof(header))
        return pt_store_replace(store, file_name(device).text, (pt_bytes){0});
    VkPipelineCache all = load(device, cache->folder);
    bool is_saved =
        all &&
        device->vk.MergePipelineCaches(device->handle, all, 1, &cache->handle) == VK_SUCCESS &&
        write_file(device, store, all);
    device->vk.DestroyPipelineCache(device->handle, all, NULL);
    return is_saved || write_file(device, store, cache->handle);
}

void pt_vk_cache_save(pt_vk_device *device, pt_vk_cache *cache)
{
    if (!cache->folder)
        return;
    pt_mutex_lock(&cache->mutex);
    size_t size = size_of(device, cache->handle);
    pt_store store;
    if (size != cache->saved_size && pt_store_lock(cache->folder, &store)) {
        if (save(device, cache, store, size))
            cache->saved_size = size;
        pt_store_unlock(store);
    }
    pt_mutex_unlock(&cache->mutex);
}
