/* Copies between the host and the device that go through staging memory and the queue. */
#ifndef PT_VULKAN_TRANSFER_H
#define PT_VULKAN_TRANSFER_H

#include "vulkan/buffer.h"

/* The staging memory and the commands for any number of them. Set `device` and zero the rest. */
typedef struct pt_vk_transfer {
    pt_vk_device *device;
    size_t expected; /* The bytes of all the uploads to come, where that is known. */
    pt_vk_buffer staging;
    size_t used; /* By uploads that are not sent. */
    pt_vk_commands commands;
} pt_vk_transfer;

/* Gives the memory in which to put the contents of a range that is not empty. Uploads reach the
 * device in batches, and the last when it is sent. */
pteron_status pt_vk_upload(pt_vk_transfer *transfer, pt_vk_range to, uint8_t **contents,
                           pteron_error *err);
pteron_status pt_vk_transfer_send(pt_vk_transfer *transfer, pteron_error *err);
pteron_status pt_vk_transfer_wait(pt_vk_transfer *transfer, pteron_error *err);

/* Uploads and sends, without waiting. */
pteron_status pt_vk_transfer_write(pt_vk_transfer *transfer, pt_vk_range to, const void *data,
                                   pteron_error *err);
pteron_status pt_vk_transfer_read(pt_vk_transfer *transfer, pt_vk_range from, void *data,
                                  pteron_error *err);

/* Waits for what was sent, and frees the staging memory. The transfer can be used again. */
void pt_vk_transfer_free(pt_vk_transfer *transfer);

#endif
