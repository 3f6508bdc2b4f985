#include "vulkan/transfer.h"

#include "base/checked.h"

enum { BATCH_BYTES = 16 << 20 };

pteron_status pt_vk_transfer_send(pt_vk_transfer *transfer, pteron_error *err)
{
    if (transfer->used == 0)
        return PTERON_OK;
    transfer->used = 0;
    PT_TRY(pt_vk_commands_end(transfer->device, &transfer->commands, err));
    PT_TRY(pt_vk_buffer_flush(transfer->device, &transfer->staging, err));
    return pt_vk_commands_submit(transfer->device, &transfer->commands, err);
}

pteron_status pt_vk_transfer_wait(pt_vk_transfer *transfer, pteron_error *err)
{
    return pt_vk_commands_wait(transfer->device, &transfer->commands, err);
}

static pteron_status begin_batch(pt_vk_transfer *transfer, size_t size, pteron_error *err)
{
    pt_vk_device *device = transfer->device;
    PT_TRY(pt_vk_transfer_send(transfer, err));
    PT_TRY(pt_vk_transfer_wait(transfer, err));
    if (size > transfer->staging.size) {
        size = pt_max((int64_t)size, pt_min((int64_t)transfer->expected, BATCH_BYTES));
        pt_vk_buffer_destroy(device, &transfer->staging);
        PT_TRY(pt_vk_buffer_create(device, size, PT_VK_FOR_READING, &transfer->staging, err));
    }
    return pt_vk_commands_begin(device, &transfer->commands, err);
}

pteron_status pt_vk_upload(pt_vk_transfer *transfer, pt_vk_range to, uint8_t **contents,
                           pteron_error *err)
{
    pt_vk_device *device = transfer->device;
    if (transfer->used == 0 || to.size > transfer->staging.size - transfer->used)
        PT_TRY(begin_batch(transfer, to.size, err));
    pt_vk_copy(device, &transfer->commands, (pt_vk_range){&transfer->staging, transfer->used}, to);
    *contents = transfer->staging.mapped + transfer->used;
    transfer->used += pt_round_up(to.size, device->backend.alignment);
    return PTERON_OK;
}

static pt_vk_range batch_of(pt_vk_range all, size_t done)
{
    size_t size = pt_min((int64_t)(all.size - done), BATCH_BYTES);
    return (pt_vk_range){all.buffer, all.offset + done, size};
}

pteron_status pt_vk_transfer_write(pt_vk_transfer *transfer, pt_vk_range to, const void *data,
                                   pteron_error *err)
{
    for (size_t done = 0; done < to.size; done += BATCH_BYTES) {
        pt_vk_range batch = batch_of(to, done);
        uint8_t *contents;
        PT_TRY(pt_vk_upload(transfer, batch, &contents, err));
        memcpy(contents, (const uint8_t *)data + done, batch.size);
    }
    return pt_vk_transfer_send(transfer, err);
}

pteron_status pt_vk_transfer_read(pt_vk_transfer *transfer, pt_vk_range from, void *data,
                                  pteron_error *err)
{
    pt_vk_device *device = transfer->device;
    pt_vk_commands *commands = &transfer->commands;
    for (size_t done = 0; done < from.size; done += BATCH_BYTES) {
        pt_vk_range batch = batch_of(from, done);
        PT_TRY(begin_batch(transfer, batch.size, err));
        pt_vk_copy(device, commands, batch, (pt_vk_range){&transfer->staging, 0, batch.size});
        PT_TRY(pt_vk_commands_end(device, commands, err));
        PT_TRY(pt_vk_commands_submit(device, commands, err));
        PT_TRY(pt_vk_commands_watch(device, commands, err));
        PT_TRY(pt_vk_buffer_refresh(device, &transfer->staging, err));
        memcpy((uint8_t *)data + done, transfer->staging.mapped, batch.size);
    }
    return PTERON_OK;
}

void pt_vk_transfer_free(pt_vk_transfer *transfer)
{
    pt_vk_commands_free(transfer->device, &transfer->commands);
    pt_vk_buffer_destroy(transfer->device, &transfer->staging);
    transfer->used = 0;
}
