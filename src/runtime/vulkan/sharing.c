/* The functions of pteron_vulkan.h. */
#include "runtime/buffer.h"
#include "runtime/options.h"
#include "vulkan/image.h"
#include "vulkan/vulkan.h"

/* ---- The application's device ---- */

static pteron_status read_options(pteron_vulkan_options *vulkan, const pteron_vulkan_options *given,
                                  pteron_error *err)
{
    PT_TRY(pt_options_read(vulkan, sizeof *vulkan, given, err));
    if (!vulkan->get_instance_proc_addr || !vulkan->instance || !vulkan->physical_device)
        return pt_fail(
            err, PTERON_BAD_ARGUMENT,
            "the Vulkan options lack get_instance_proc_addr, instance or physical_device");
    return PTERON_OK;
}

typedef struct answer {
    pteron_vulkan_wants wants;
    pt_vk_request request;
    pteron_allocator allocator;
} answer;

pteron_status pteron_vulkan_ask(const pteron_vulkan_options *vulkan,
                                const pteron_allocator *allocator, pteron_vulkan_wants **out,
                                pteron_error *err)
{
    pteron_vulkan_options theirs;
    PT_REQUIRE(out, err);
    *out = NULL;
    PT_TRY(read_options(&theirs, vulkan, err));
    PT_TRY(pt_allocator_check(allocator, err));
    pteron_allocator chosen = pt_allocator_or_default(allocator);
    answer *a = pt_allocate(&chosen, sizeof *a);
    if (!a)
        return pt_fail_memory(err, sizeof *a);
    a->allocator = chosen;
    pteron_status status = pt_vk_device_ask(&theirs, &chosen, &a->request, err);
    if (status != PTERON_OK) {
        pt_release(&chosen, a);
        return status;
    }
    a->wants =
        (pteron_vulkan_wants){a->request.chain, a->request.extension_count, a->request.extensions};
    *out = &a->wants;
    return PTERON_OK;
}

void pteron_vulkan_wants_free(pteron_vulkan_wants *wants)
{
    if (!wants)
        return;
    pteron_allocator allocator = ((answer *)wants)->allocator;
    pt_release(&allocator, wants);
}

pteron_status pteron_vulkan_device_open(const pteron_vulkan_options *vulkan,
                                        const pteron_device_options *options, pteron_device **out,
                                        pteron_error *err)
{
    pteron_vulkan_options theirs;
    PT_REQUIRE(out, err);
    *out = NULL;
    PT_TRY(read_options(&theirs, vulkan, err));
    if (!theirs.device || !theirs.queue)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the Vulkan options lack device or queue");
    if (!theirs.lock_queue != !theirs.unlock_queue)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the Vulkan options have one of lock_queue and unlock_queue, wanted both");
    return pt_device_open(options, &theirs, out, err);
}

static pteron_status find_shared(const pteron_device *device, pt_vk_device **out, pteron_error *err)
{
    *out = device->main->uses_host_memory ? NULL : pt_vk_device_of(device->main);
    if (!*out || !pt_vk_is_borrowed(*out))
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the device (%s) is Pteron's own, wanted one from pteron_vulkan_device_open",
                       device->info.name);
    return pt_vk_device_check(*out, err);
}

/* ---- Buffers and images ---- */

pteron_status pteron_vulkan_buffer_wrap(pteron_device *device, VkBuffer buffer, VkDeviceSize offset,
                                        size_t size, pteron_buffer **out, pteron_error *err)
{
    pt_vk_device *shared;
    PT_REQUIRE(out, err);
    *out = NULL;
    PT_REQUIRE(device, err);
    PT_REQUIRE(buffer, err);
    PT_TRY(find_shared(device, &shared, err));
    pt_buffer *region;
    PT_TRY(pt_vk_region_wrap(shared, buffer, offset, size, &region, err));
    return pt_buffer_adopt(device, region, size, out, err);
}

pteron_status pteron_vulkan_copy_image(const pteron_vulkan_image *image, pteron_buffer *buffer,
                                       size_t offset, pteron_error *err)
{
    pteron_vulkan_image source;
    pt_vk_device *shared;
    PT_REQUIRE(buffer, err);
    PT_TRY(pt_options_read(&source, sizeof source, image, err));
    if (!source.image)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "%s: there is no VkImage", __func__);
    PT_TRY(find_shared(buffer->device, &shared, err));
    return pt_vk_copy_image(&source, pt_vk_region_of(buffer->memory), offset, err);
}

/* ---- Semaphores ---- */

pteron_status pteron_vulkan_wait(pteron_device *device, VkSemaphore semaphore, uint64_t value,
                                 pteron_error *err)
{
    pt_vk_device *shared;
    PT_REQUIRE(device, err);
    PT_REQUIRE(semaphore, err);
    PT_TRY(find_shared(device, &shared, err));
    return pt_vk_submit_semaphore(shared, PT_VK_WAIT, semaphore, value, err);
}

pteron_status pteron_vulkan_signal(pteron_device *device, VkSemaphore semaphore, uint64_t value,
                                   pteron_error *err)
{
    pt_vk_device *shared;
    PT_REQUIRE(device, err);
    PT_REQUIRE(semaphore, err);
    PT_TRY(find_shared(device, &shared, err));
    return pt_vk_submit_semaphore(shared, PT_VK_SIGNAL, semaphore, value, err);
}
