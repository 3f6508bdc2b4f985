#include "vulkan/cache.h"

#include "base/file.h"
#include "base/store.h"
#include "vulkan/shaders.h"

#include <limits.h>

/* A file that has grown past the first is not read, so the next one starts afresh. */
enum { MOST_READ = 32 << 20, MOST_WRITTEN = 2 * MOST_READ };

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

static VkResult create(pt_vk_device *device, pt_vk_cache *cache, pt_bytes data)
{
    VkPipelineCacheCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
        .initialDataSize = data.size,
        .pInitialData = data.data,
    };
    VkPipelineCache handle;
    VkResult result = device->vk.CreatePipelineCache(device->handle, &info, NULL, &handle);
    if (result == VK_SUCCESS)
        cache->handle = handle;
    return result;
}

static void load(pt_vk_device *device, pt_vk_cache *cache, pt_bytes file)
{
    pt_bytes data;
    if (file.size > MOST_READ ||
        !pt_bytes_part(file, sizeof(header), file.size - sizeof(header), &data))
        return;
    header wanted = header_for(device, data);
    if (memcmp(file.data, &wanted, sizeof wanted) == 0 && is_this_drivers(device, data) &&
        create(device, cache, data) == VK_SUCCESS)
        cache->saved_hash = wanted.data_hash;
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

    char path[PATH_MAX] = "";
    pt_bytes file;
    pt_append(path, sizeof path, "%s/%s", folder, file_name(device).text);
    if (pt_file_map(path, &file, NULL) == PTERON_OK)
        load(device, cache, file);
    pt_file_unmap(file);
    if (cache->handle)
        return PTERON_OK;
    return pt_vk_check(create(device, cache, (pt_bytes){0}), "make a pipeline cache", err);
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
static void save(pt_vk_device *device, pt_vk_cache *cache)
{
    const pt_vk_api *vk = &device->vk;
    size_t size = 0;
    if (vk->GetPipelineCacheData(device->handle, cache->handle, &size, NULL) != VK_SUCCESS ||
        size > MOST_WRITTEN)
        return;
    uint8_t *file = pt_allocate(&device->backend.allocator, sizeof(header) + size);
    if (!file)
        return;
    uint8_t *data = file + sizeof(header);
    if (vk->GetPipelineCacheData(device->handle, cache->handle, &size, data) == VK_SUCCESS) {
        header h = header_for(device, (pt_bytes){data, size});
        memcpy(file, &h, sizeof h);
        if (h.data_hash != cache->saved_hash &&
            pt_store_replace(cache->folder, file_name(device).text,
                             (pt_bytes){file, sizeof h + size}))
            cache->saved_hash = h.data_hash;
    }
    pt_release(&device->backend.allocator, file);
}

void pt_vk_cache_save(pt_vk_device *device, pt_vk_cache *cache)
{
    if (!cache->folder)
        return;
    pt_mutex_lock(&cache->mutex);
    save(device, cache);
    pt_mutex_unlock(&cache->mutex);
}
