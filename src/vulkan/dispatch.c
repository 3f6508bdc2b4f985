#include "vulkan/dispatch.h"

#include "base/checked.h"
#include "vulkan/weights.h"

enum {
    THREADS_A_CORE = 1024, /* Enough to keep one busy. */
    NEIGHBOURS = 8,        /* Threads that read side by side to use a whole cache line. */
    LONGEST_SHARE = 4096,  /* Of one thread, if more threads can take some of it. */
};

/* ---- Operands ---- */

static pt_vk_view view_of(const pt_vk_recorder *r, const pt_tensor *tensor, const pt_place *place)
{
    pt_vk_view view = {*tensor};
    if (!r->plan || place->pool != PT_IN_BUFFER)
        return view;
    pt_vk_range range = pt_vk_locate(r->ports, place);
    view.buffer = range.buffer;
    view.base = range.offset;
    return view;
}

static pt_vk_view input_of(const pt_vk_recorder *r, int member, uint32_t input)
{
    const pt_vk_constant *constant = &r->step[member].constants[input];
    const pt_operand *operand = &r->launch[member].in[input];
    pt_vk_view view = view_of(r, &operand->tensor, &operand->place);
    if (!constant->weights)
        return view;
    view.buffer = constant->weights->range.buffer;
    view.base = constant->weights->range.offset + constant->offset;
    if (constant->recipe.layout != PT_VK_VERBATIM) {
        int64_t count = (int64_t)constant->size * 8 / pteron_dtype_bits(constant->recipe.dtype);
        view.tensor = pt_tensor_dense(NULL, constant->recipe.dtype, 1, &count);
    }
    return view;
}

pt_vk_view pt_vk_input(const pt_vk_recorder *r, uint32_t input)
{
    return input_of(r, 0, input);
}

pt_vk_view pt_vk_result(const pt_vk_recorder *r, uint32_t result)
{
    return view_of(r, &r->launch->out[result].tensor, &r->launch->out[result].place);
}

pt_vk_view pt_vk_scratch(pt_vk_recorder *r, pteron_dtype dtype, int rank, const int64_t *shape)
{
    pt_tensor tensor = pt_tensor_dense(NULL, dtype, rank, shape);
    pt_vk_view view = view_of(r, &tensor, &r->scratch);
    int64_t size = pt_ceil_div(pt_tensor_count(&tensor) * pteron_dtype_bits(dtype), 8);
    view.base += r->scratch_size;
    r->scratch_size += pt_round_up((size_t)size, r->device->backend.alignment);
    return view;
}

pt_vk_view pt_vk_fault(const pt_vk_recorder *r)
{
    return (pt_vk_view){pt_tensor_dense(NULL, PTERON_UINT32, 1, (int64_t[]){FAULT_WORDS}),
                        r->plan ? r->ports->fault : NULL};
}

void pt_vk_require(pt_vk_recorder *r, const char *subject, int64_t found, int64_t limit)
{
    if (r->status == PTERON_OK && found > limit)
        r->status = pt_fail(r->err, PTERON_UNSUPPORTED,
                            "%s is %" PRId64 ", and this device takes at most %" PRId64, subject,
                            found, limit);
}

/* ---- The table ---- */

pt_vk_dispatch pt_vk_begin(const pt_vk_recorder *r, size_t pass)
{
    pt_vk_dispatch d = {&r->step->passes[pass], {pt_vk_result(r, 0)}};
    for (int i = OPERAND_X; i < OPERANDS; i++) {
        if (d.pass->inputs[i])
            d.operands[i] = input_of(r, d.pass->members[i], d.pass->inputs[i] - 1);
    }
    pt_vk_write_immediates(d.pass, &d.table);
    return d;
}

void pt_vk_set_extents(pt_vk_dispatch *d, int rank, const int64_t *shape)
{
    d->args[ARG_RANK] = rank;
    for (int axis = 0; axis < rank; axis++)
        d->table.cells[axis][EXTENT_COLUMN] = (int32_t)shape[axis];
}

void pt_vk_set_strides(pt_vk_dispatch *d, int operand, int rank)
{
    for (int axis = 0; axis < rank; axis++)
        d->table.cells[axis][operand] = (int32_t)d->operands[operand].tensor.stride[axis];
}

static bool continues_row(const pt_vk_dispatch *d, int row, int axis, int64_t extent)
{
    for (int i = OPERAND_X; i < OPERANDS; i++) {
        if (d->table.cells[row][i] != d->operands[i].tensor.stride[axis] * extent)
            return false;
    }
    return true;
}

void pt_vk_set_walk(pt_vk_dispatch *d, const pt_tensor *shape)
{
    int rank = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t extent = shape->shape[axis];
        if (extent == 1)
            continue;
        if (rank && continues_row(d, rank - 1, axis, extent))
            extent *= d->table.cells[--rank][EXTENT_COLUMN];
        d->table.cells[rank][EXTENT_COLUMN] = (int32_t)extent;
        for (int i = OPERAND_X; i < OPERANDS; i++)
            d->table.cells[rank][i] = (int32_t)d->operands[i].tensor.stride[axis];
        rank++;
    }
    d->args[ARG_RANK] = rank;
}

void pt_vk_set_float(int32_t *cell, float value)
{
    memcpy(cell, &value, sizeof value);
}

int32_t pt_vk_lanes(const pt_vk_device *device, int64_t count, int64_t length)
{
    int32_t lanes = 1;
    while (lanes < GROUP_SIZE && 2 * lanes <= length &&
           (lanes < NEIGHBOURS || count * lanes < device->limits.cores * THREADS_A_CORE ||
            length / lanes > LONGEST_SHARE))
        lanes *= 2;
    return lanes;
}

/* ---- Binding ---- */

/* The bytes that a view reaches. There is no buffer if it is absent or empty. */
static pt_vk_range reach_of(const pt_vk_view *view)
{
    const pt_tensor *t = &view->tensor;
    if (!view->buffer || pt_tensor_count(t) == 0)
        return (pt_vk_range){0};
    int64_t low = t->offset;
    int64_t high = t->offset;
    for (int axis = 0; axis < t->rank; axis++)
        *(t->stride[axis] < 0 ? &low : &high) += t->stride[axis] * (t->shape[axis] - 1);
    int bits = pteron_dtype_bits(t->dtype);
    int64_t first = low * bits / 8;
    return (pt_vk_range){view->buffer, view->base + (size_t)first,
                         (size_t)(pt_ceil_div((high + 1) * bits, 8) - first)};
}

/* Where a view's first element is, in elements, if what it reaches begins at byte `at`. */
static int32_t start_of(const pt_vk_view *view, size_t at)
{
    int64_t skipped = (int64_t)(reach_of(view).offset - view->base);
    return (int32_t)(view->tensor.offset +
                     ((int64_t)at - skipped) * 8 / pteron_dtype_bits(view->tensor.dtype));
}

static bool uses_slot(const pt_vk_dispatch *d, int operand, uint32_t slot)
{
    return pt_vk_has_operand(d->pass, operand) && pt_vk_slot(d->pass, operand) == slot &&
           reach_of(&d->operands[operand]).buffer;
}

/* Binds the one range that holds a slot's operands. False if there is no such range. */
static bool bind_in_place(const pt_vk_recorder *r, const pt_vk_dispatch *d, uint32_t slot,
                          pt_vk_command *command)
{
    const pt_backend *backend = &r->device->backend;
    const pt_vk_buffer *buffer = NULL;
    size_t begin = SIZE_MAX;
    size_t end = 0;
    for (int i = 0; i < OPERANDS; i++) {
        if (!uses_slot(d, i, slot))
            continue;
        pt_vk_range reach = reach_of(&d->operands[i]);
        bool is_misaligned = (d->pass->aligned >> i & 1) && d->operands[i].tensor.offset % 4;
        if (is_misaligned || (buffer && buffer != reach.buffer))
            return false;
        buffer = reach.buffer;
        begin = reach.offset < begin ? reach.offset : begin;
        end = reach.offset + reach.size > end ? reach.offset + reach.size : end;
    }
    if (!buffer) {
        command->bound[slot] = command->bound[0];
        return true;
    }
    begin -= begin % backend->alignment;
    command->bound[slot] =
        (pt_vk_range){buffer, begin, pt_round_up(end - begin, PT_VK_VECTOR_BYTES)};
    for (int i = 0; i < OPERANDS; i++) {
        if (uses_slot(d, i, slot))
            command->push.starts[i] =
                start_of(&d->operands[i], reach_of(&d->operands[i]).offset - begin);
    }
    return command->bound[slot].size <= backend->max_buffer_size;
}

/* Has each run copy a slot's operands side by side into the spill buffer, from *used on. */
static pteron_status bind_copies(pt_vk_recorder *r, const pt_vk_dispatch *d, uint32_t slot,
                                 pt_vk_command *command, size_t *used)
{
    pt_vk_range *bound = &command->bound[slot];
    *bound = (pt_vk_range){r->spill, *used};
    for (int i = 0; i < OPERANDS; i++) {
        if (!uses_slot(d, i, slot))
            continue;
        pt_vk_range reach = reach_of(&d->operands[i]);
        pt_vk_range copy = {r->spill, bound->offset + bound->size, reach.size};
        PT_TRY(pt_vk_schedule_copy(r->schedule, reach, copy, r->err));
        command->push.starts[i] = start_of(&d->operands[i], bound->size);
        bound->size += pt_round_up(reach.size, r->device->backend.alignment);
    }
    *used += bound->size;
    r->spill_size = *used > r->spill_size ? *used : r->spill_size;
    return PTERON_OK;
}

static pteron_status emit(pt_vk_recorder *r, const pt_vk_dispatch *d, int64_t groups)
{
    pt_vk_command command = {
        .pipeline = d->pass->pipeline->handle,
        .push.group_count = (int32_t)groups,
        .table = d->table,
    };
    memcpy(command.push.args, d->args, sizeof d->args);
    size_t spilled = 0;
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        if (!bind_in_place(r, d, slot, &command) && slot != 0)
            PT_TRY(bind_copies(r, d, slot, &command, &spilled));
        pt_vk_require(r, "the count of bytes in one binding", (int64_t)command.bound[slot].size,
                      (int64_t)r->device->backend.max_buffer_size);
    }
    PT_TRY(r->status);
    return pt_vk_schedule_add(r->schedule, &command, r->err);
}

/* A kernel works out what a pass knows ahead twice over, and a slip would give wrong results. */
static bool is_as_known(const pt_vk_dispatch *d)
{
    const uint32_t *constants = d->pass->key.constants;
    bool agrees = true;
    for (int arg = 0; arg < ARGS; arg++) {
        if (constants[CONSTANT_KNOWN] >> arg & 1)
            agrees &= d->args[arg] == pt_vk_known_arg(d->pass, arg);
    }
    return agrees;
}

void pt_vk_emit(pt_vk_recorder *r, const pt_vk_dispatch *d, int64_t groups)
{
    pt_vk_require(r, "the count of workgroups", groups, INT32_MAX / GROUP_SIZE);
    pt_vk_require(r, "the count of one thread's turns", d->turns, r->device->limits.max_turns);
    if (!r->plan || r->status != PTERON_OK || groups == 0)
        return;
    r->status = is_as_known(d) ? emit(r, d, groups)
                               : pt_fail(r->err, PTERON_UNSUPPORTED,
                                         "its extents are not those that it was prepared for");
}

void pt_vk_emit_teams(pt_vk_recorder *r, pt_vk_dispatch *d, int64_t count, int64_t lanes)
{
    d->args[ARG_COUNT] = (int32_t)count;
    pt_vk_emit(r, d, pt_ceil_div(count * lanes, GROUP_SIZE));
}

void pt_vk_emit_dense(pt_vk_recorder *r, pt_vk_dispatch *d)
{
    const pt_tensor *result = &d->operands[OPERAND_RESULT].tensor;
    int64_t count = pt_tensor_count(result);
    int64_t per_thread = pt_max(32 / pteron_dtype_bits(result->dtype), 1);
    d->args[ARG_COUNT] = (int32_t)count;
    d->turns *= per_thread;
    pt_vk_emit(r, d, pt_ceil_div(count, per_thread * GROUP_SIZE));
}
