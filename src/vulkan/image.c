#include "vulkan/image.h"

#include "base/checked.h"

/* Vulkan numbers its plain colour formats in runs of one size. Each row is the last of a run. */
static const struct run {
    VkFormat last;
    size_t texel_bytes;
} runs[] = {
    {VK_FORMAT_UNDEFINED, 0},
    {VK_FORMAT_R4G4_UNORM_PACK8, 1},
    {VK_FORMAT_A1R5G5B5_UNORM_PACK16, 2},
    {VK_FORMAT_R8_SRGB, 1},
    {VK_FORMAT_R8G8_SRGB, 2},
    {VK_FORMAT_B8G8R8_SRGB, 3},
    {VK_FORMAT_A2B10G10R10_SINT_PACK32, 4},
    {VK_FORMAT_R16_SFLOAT, 2},
    {VK_FORMAT_R16G16_SFLOAT, 4},
    {VK_FORMAT_R16G16B16_SFLOAT, 6},
    {VK_FORMAT_R16G16B16A16_SFLOAT, 8},
    {VK_FORMAT_R32_SFLOAT, 4},
    {VK_FORMAT_R32G32_SFLOAT, 8},
    {VK_FORMAT_R32G32B32_SFLOAT, 12},
    {VK_FORMAT_R32G32B32A32_SFLOAT, 16},
    {VK_FORMAT_R64_SFLOAT, 8},
    {VK_FORMAT_R64G64_SFLOAT, 16},
    {VK_FORMAT_R64G64B64_SFLOAT, 24},
    {VK_FORMAT_R64G64B64A64_SFLOAT, 32},
    {VK_FORMAT_E5B9G9R9_UFLOAT_PACK32, 4},
};

/* 0 for any other format. */
static size_t texel_bytes(VkFormat format)
{
    for (size_t i = 0; i < PT_COUNT(runs); i++) {
        if (format <= runs[i].last)
            return runs[i].texel_bytes;
    }
    return 0;
}

static pteron_status check(const pteron_vulkan_image *image, const pt_vk_region *to, size_t offset,
                           pteron_error *err)
{
    VkExtent2D extent = image->area.extent;
    size_t texel = texel_bytes(image->format), size;
    if (texel == 0)
        return pt_fail(
            err, PTERON_UNSUPPORTED,
            "the image's format is %d, wanted an uncompressed colour format of Vulkan 1.0",
            (int)image->format);
    if (image->layout == VK_IMAGE_LAYOUT_UNDEFINED)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the image's layout is undefined, wanted one that keeps its contents");
    if (image->layout == VK_IMAGE_LAYOUT_PREINITIALIZED && !image->final_layout)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the image is preinitialized, which it cannot stay: wanted a final layout");
    if (!extent.width || !extent.height || image->area.offset.x < 0 || image->area.offset.y < 0)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the area is %u by %u at (%d, %d), wanted some texels of the image",
                       extent.width, extent.height, image->area.offset.x, image->area.offset.y);
    if (!pt_checked_mul(texel, extent.width, &size) ||
        !pt_checked_mul(size, extent.height, &size) || offset > to->size ||
        size > to->size - offset)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "cannot copy %u by %u texels of %zu bytes to offset %zu: the buffer has %zu",
                       extent.width, extent.height, texel, offset, to->size);
    if ((to->offset + offset) % 4 || (to->offset + offset) % texel)
        return pt_fail(
            err, PTERON_BAD_ARGUMENT,
            "the copy starts at byte %zu of the VkBuffer, wanted a multiple of 4 and of %zu",
            to->offset + offset, texel);
    return PTERON_OK;
}

/* Any stage may have written the image, and any may use it next. */
static void record_copy(const pt_vk_device *device, VkCommandBuffer commands,
                        const pteron_vulkan_image *image, VkBuffer buffer, size_t offset)
{
    const VkImageLayout source = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    uint32_t theirs = image->external_family ? image->external_family : VK_QUEUE_FAMILY_IGNORED;
    uint32_t ours = image->external_family ? device->queue_family : VK_QUEUE_FAMILY_IGNORED;
    VkImageMemoryBarrier take = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT,
        .oldLayout = image->layout,
        .newLayout = source,
        .srcQueueFamilyIndex = theirs,
        .dstQueueFamilyIndex = ours,
        .image = image->image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, image->mip_level, 1, image->array_layer, 1},
    };
    VkImageMemoryBarrier give = take;
    give.srcAccessMask = 0;
    give.dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    give.oldLayout = source;
    give.newLayout = image->final_layout ? image->final_layout : image->layout;
    give.srcQueueFamilyIndex = ours;
    give.dstQueueFamilyIndex = theirs;
    VkBufferImageCopy copy = {
        .bufferOffset = offset,
        .imageSubresource = {image->plane ? image->plane : VK_IMAGE_ASPECT_COLOR_BIT,
                             image->mip_level, image->array_layer, 1},
        .imageOffset = {image->area.offset.x, image->area.offset.y, 0},
        .imageExtent = {image->area.extent.width, image->area.extent.height, 1},
    };
    const pt_vk_api *vk = &device->vk;
    vk->CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                           VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &take);
    vk->CmdCopyImageToBuffer(commands, image->image, source, buffer, 1, &copy);
    vk->CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                           VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &give);
}

static pteron_status queue_copy(const pteron_vulkan_image *image, pt_vk_region *to, size_t offset,
                                pteron_error *err)
{
    pt_vk_device *device = to->transfer.device;
    pt_vk_commands *commands = &to->transfer.commands;
    PT_TRY(pt_vk_commands_wait(device, commands, err));
    PT_TRY(pt_vk_commands_begin(device, commands, err));
    record_copy(device, commands->buffer, image, to->buffer.handle, to->offset + offset);
    PT_TRY(pt_vk_commands_end(device, commands, err));
    return pt_vk_commands_submit(device, commands, err);
}

pteron_status pt_vk_copy_image(const pteron_vulkan_image *image, pt_vk_region *to, size_t offset,
                               pteron_error *err)
{
    PT_TRY(check(image, to, offset, err));
    pt_mutex_lock(&to->mutex);
    pteron_status status = queue_copy(image, to, offset, err);
    pt_mutex_unlock(&to->mutex);
    return status;
}
