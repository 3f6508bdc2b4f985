#include "vulkan/weights.h"

#include "base/checked.h"
#include "vulkan/pack.h"
#include "vulkan/transfer.h"

#include <stdatomic.h>

/* A buffer that is exactly as large as the weights that one stage put in it. */
typedef struct pt_vk_chunk {
    pt_vk_buffer buffer;
    atomic_size_t users;
} pt_vk_chunk;

typedef struct part {
    pt_value *value;
    pt_tensor source;
    const pt_vk_constant *constant;
} part;

typedef struct pt_vk_holding {
    pt_weight_key key;
    pt_vk_weights *weights;
    bool is_shared; /* They are in the device's cache, and so have been uploaded. */
    part *parts;
    size_t part_count;
} pt_vk_holding;

/* ---- Finding ---- */

static bool has_key(const void *holding, const void *key)
{
    return memcmp(&((const pt_vk_holding *)holding)->key, key, sizeof(pt_weight_key)) == 0;
}

static pteron_status add_holding(pt_vk_holdings *holdings, const pt_vk_holding *wanted, size_t size,
                                 pt_vk_holding **out, pteron_error *err)
{
    pt_vk_device *device = holdings->device;
    pt_arena *arena = holdings->arena;
    pt_vk_holding *holding = *out = pt_arena_copy(arena, wanted, sizeof *wanted);
    if (!holding || !PT_PUSH(arena, &holdings->all, holding) ||
        !pt_table_add(&holdings->by_key, arena, wanted->key.half[0], holding))
        return pt_fail_memory(err, sizeof *holding);
    holding->weights = (pt_vk_weights *)pt_weights_find(holdings->cache, wanted->key);
    holding->is_shared = holding->weights != NULL;
    if (holding->is_shared)
        return PTERON_OK;
    holding->parts = pt_arena_copy(arena, wanted->parts, wanted->part_count * sizeof(part));
    holding->weights = pt_allocate_zeroed(&device->backend.allocator, 1, sizeof(pt_vk_weights));
    if (!holding->parts || !holding->weights)
        return pt_fail_memory(err, sizeof(pt_vk_weights));
    holding->weights->range.size = size;
    return PTERON_OK;
}

/* Makes one set of weights of the inputs that are listed. */
static pteron_status hold_together(pt_vk_holdings *holdings, pt_vk_step *step,
                                   const uint32_t *inputs, uint32_t count, pteron_error *err)
{
    pt_value *values[OPERANDS];
    pt_vk_recipe recipes[OPERANDS];
    part parts[OPERANDS];
    size_t size = 0;
    for (uint32_t i = 0; i < count; i++) {
        pt_vk_constant *constant = &step->constants[inputs[i]];
        pt_value *input = step->node->in[inputs[i]];
        values[i] = constant->recipe.layout == PT_VK_VERBATIM ? pt_root(input)->node->out : input;
        recipes[i] = constant->recipe;
        parts[i] = (part){values[i], .constant = constant};
        pt_constant_tensor(values[i], &parts[i].source);
        constant->offset = size;
        constant->size = pt_vk_packed_size(&parts[i].source, &recipes[i]);
        size += pt_round_up(constant->size, holdings->device->backend.alignment);
    }
    if (size == 0)
        return PTERON_OK;

    pt_node reader = {.in = values, .input_count = count};
    pt_vk_holding wanted = {
        .key = pt_weight_key_of(&reader, UINT32_MAX, recipes, count * sizeof *recipes),
        .parts = parts,
        .part_count = count,
    };
    pt_vk_holding *holding =
        pt_table_find(&holdings->by_key, wanted.key.half[0], has_key, &wanted.key);
    if (!holding)
        PT_TRY(add_holding(holdings, &wanted, size, &holding, err));
    for (uint32_t i = 0; i < count; i++)
        step->constants[inputs[i]].weights = holding->weights;
    return PTERON_OK;
}

pteron_status pt_vk_weights_hold(pt_vk_holdings *holdings, pt_vk_step *step, pteron_error *err)
{
    uint32_t bundle[OPERANDS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < step->node->input_count; i++) {
        if (step->constants[i].is_bundled)
            bundle[count++] = i;
        else if (step->constants[i].recipe.layout)
            PT_TRY(hold_together(holdings, step, &i, 1, err));
    }
    return hold_together(holdings, step, bundle, count, err);
}

/* ---- Uploading ---- */

/* Gives a chunk to the new weights from `*next` on, as many as fit in one. */
static pteron_status fill_chunk(pt_vk_holdings *holdings, size_t *next, pteron_error *err)
{
    pt_vk_device *device = holdings->device;
    pt_vk_chunk *chunk = pt_allocate_zeroed(&device->backend.allocator, 1, sizeof *chunk);
    if (!chunk)
        return pt_fail_memory(err, sizeof *chunk);
    size_t size = 0;
    for (; *next < holdings->all.count; ++*next) {
        pt_vk_weights *weights = holdings->all.at[*next]->weights;
        if (holdings->all.at[*next]->is_shared)
            continue;
        if (size && size + weights->range.size > device->backend.max_buffer_size)
            break;
        weights->chunk = chunk;
        weights->range = (pt_vk_range){&chunk->buffer, size, weights->range.size};
        size += weights->range.size;
        chunk->users++;
    }
    return pt_vk_buffer_create(device, size, PT_VK_ON_DEVICE, &chunk->buffer, err);
}

static pteron_status send_all(pt_vk_holdings *holdings, pt_vk_transfer *transfer, pteron_error *err)
{
    for (size_t i = 0; i < holdings->all.count; i++) {
        const pt_vk_holding *holding = holdings->all.at[i];
        uint8_t *contents;
        if (holding->is_shared)
            continue;
        PT_TRY(pt_vk_upload(transfer, holding->weights->range, &contents, err));
        for (part *p = holding->parts; p < holding->parts + holding->part_count; p++) {
            pt_vk_pack(&p->source, &p->constant->recipe, contents + p->constant->offset);
            pt_weights_evict(&(pt_node){.in = &p->value, .input_count = 1}, 1);
        }
    }
    PT_TRY(pt_vk_transfer_send(transfer, err));
    return pt_vk_transfer_wait(transfer, err);
}

pteron_status pt_vk_weights_upload(pt_vk_holdings *holdings, pteron_error *err)
{
    pt_vk_transfer transfer = {holdings->device};
    for (size_t i = 0; i < holdings->all.count;) {
        if (holdings->all.at[i]->is_shared) {
            i++;
            continue;
        }
        const pt_vk_weights *first = holdings->all.at[i]->weights;
        PT_TRY(fill_chunk(holdings, &i, err));
        transfer.expected += first->chunk->buffer.size;
    }
    pteron_status status = send_all(holdings, &transfer, err);
    pt_vk_transfer_free(&transfer);
    PT_TRY(status);
    for (size_t i = 0; i < holdings->all.count; i++) {
        pt_vk_holding *holding = holdings->all.at[i];
        if (holding->is_shared)
            continue;
        holding->weights->shared.bytes = holding->weights->range.size;
        pt_weights_add(holdings->cache, holding->key, &holding->weights->shared);
        holding->is_shared = true;
    }
    return PTERON_OK;
}

void pt_vk_weights_release(pt_vk_holdings *holdings)
{
    pt_vk_device *device = holdings->device;
    for (size_t i = 0; i < holdings->all.count; i++) {
        pt_vk_weights *weights = holdings->all.at[i]->weights;
        if (!weights ||
            (holdings->all.at[i]->is_shared && !pt_weights_drop(holdings->cache, &weights->shared)))
            continue;
        if (weights->chunk && atomic_fetch_sub(&weights->chunk->users, 1) == 1) {
            pt_vk_buffer_destroy(device, &weights->chunk->buffer);
            pt_release(&device->backend.allocator, weights->chunk);
        }
        pt_release(&device->backend.allocator, weights);
    }
}
