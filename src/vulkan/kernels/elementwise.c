/* Map, and the kernels that only move elements: copy, iota, pad and concat. */
#include "vulkan/kernels/kernels.h"

/* ---- Map and copy ---- */

static void describe_map(pt_vk_step *step)
{
    pt_vk_add_map(step, 0, PTERON_NO_DTYPE);
}

static void record_walk(pt_vk_recorder *r)
{
    pt_vk_dispatch d = pt_vk_begin(r, 0);
    pt_vk_set_walk(&d, &r->launch->out->tensor);
    pt_vk_emit_dense(r, &d);
}

const pt_vk_kernel pt_vk_map_kernel = {
    .claim = {"map", .strided = PT_VK_EVERY_INPUT, .overwrites = PT_VK_EVERY_INPUT,
              PT_VK_TAKES_HALVES},
    .describe = describe_map,
    .record = record_walk,
};

pt_vk_view pt_vk_before_epilogue(pt_vk_recorder *r, size_t pass)
{
    const pt_tensor *result = &r->launch->out->tensor;
    return pt_vk_has_pass(r, pass) ? pt_vk_scratch(r, PTERON_FLOAT32, result->rank, result->shape)
                                   : pt_vk_result(r, 0);
}

void pt_vk_emit_epilogue(pt_vk_recorder *r, size_t pass, const pt_vk_view *computed)
{
    if (!pt_vk_has_pass(r, pass))
        return;
    pt_vk_dispatch d = pt_vk_begin(r, pass);
    d.operands[OPERAND_MAP] = *computed;
    pt_vk_set_walk(&d, &computed->tensor);
    pt_vk_emit_dense(r, &d);
}

static pt_vk_pass *add_mover(pt_vk_step *step, size_t number, pt_vk_shader shader)
{
    pt_vk_pass *pass =
        pt_vk_add_pass(step, number, shader, pt_vk_moved_dtype(step->node->out->dtype));
    pt_vk_mark_halves(pass, OPERAND_RESULT, step->planned->result_in_halves);
    return pass;
}

static void describe_copy(pt_vk_step *step)
{
    pt_vk_declare_moved(step, add_mover(step, 0, PT_VK_COPY), OPERAND_X, 0);
}

const pt_vk_kernel pt_vk_copy_kernel = {
    .claim = {"copy", .strided = PT_VK_EVERY_INPUT, PT_VK_TAKES_HALVES, .picks = true},
    .only_moves = true,
    .describe = describe_copy,
    .record = record_walk,
};

/* ---- Iota ---- */

static void describe_iota(pt_vk_step *step)
{
    add_mover(step, 0, PT_VK_IOTA);
}

const pt_vk_kernel pt_vk_iota_kernel = {
    .claim = {"iota"},
    .describe = describe_iota,
    .record = record_walk,
};

/* ---- Pad ---- */

static void describe_pad(pt_vk_step *step)
{
    pt_vk_pass *pass = add_mover(step, 0, PT_VK_PAD);
    pt_vk_declare_moved(step, pass, OPERAND_X, 0);
    pt_vk_declare_moved(step, pass, PAD_FILL, 1);
    pt_vk_set_option(pass, PAD_OPTION_MODE, step->node->attrs.pad.mode);
}

void pt_vk_emit_pad(pt_vk_recorder *r, pt_vk_dispatch *d, const int32_t *before)
{
    const pt_tensor *result = &d->operands[OPERAND_RESULT].tensor;
    pt_vk_set_extents(d, result->rank, result->shape);
    pt_vk_set_strides(d, OPERAND_X, result->rank);
    for (int axis = 0; axis < result->rank; axis++) {
        d->table.cells[axis][PAD_COLUMN_BEFORE] = before[axis];
        d->table.cells[axis][PAD_COLUMN_INPUT] = (int32_t)d->operands[OPERAND_X].tensor.shape[axis];
    }
    pt_vk_emit_dense(r, d);
}

static void record_pad(pt_vk_recorder *r)
{
    pt_vk_dispatch d = pt_vk_begin(r, 0);
    pt_vk_emit_pad(r, &d, r->step->node->attrs.pad.before);
}

const pt_vk_kernel pt_vk_pad_kernel = {
    .claim = {"pad", .strided = PT_VK_EVERY_INPUT, PT_VK_TAKES_HALVES, .picks = true},
    .only_moves = true,
    .describe = describe_pad,
    .record = record_pad,
};

/* ---- Concat ---- */

static void describe_concat(pt_vk_step *step)
{
    for (uint32_t i = 0; i < step->node->input_count; i++)
        pt_vk_declare_moved(step, add_mover(step, i / CONCAT_PARTS, PT_VK_CONCAT),
                            OPERAND_X + (int)(i % CONCAT_PARTS), i);
}

static void record_concat(pt_vk_recorder *r)
{
    int axis = r->step->node->attrs.along.axis;
    int64_t done = 0;
    for (size_t pass = 0; pass * CONCAT_PARTS < r->step->node->input_count; pass++) {
        pt_vk_dispatch d = pt_vk_begin(r, pass);
        pt_tensor *target = &d.operands[OPERAND_RESULT].tensor;
        target->offset = done * target->stride[axis];
        target->shape[axis] = 0;
        for (int i = 0; i < CONCAT_PARTS; i++) {
            target->shape[axis] += d.operands[OPERAND_X + i].tensor.shape[axis];
            d.args[CONCAT_ARG_ENDS + i] = (int32_t)target->shape[axis];
            pt_vk_set_strides(&d, OPERAND_X + i, target->rank);
        }
        done += target->shape[axis];
        d.args[CONCAT_ARG_AXIS] = axis;
        pt_vk_set_extents(&d, target->rank, target->shape);
        pt_vk_set_strides(&d, OPERAND_RESULT, target->rank);
        pt_vk_emit_teams(r, &d, pt_tensor_count(target), 1);
    }
}

const pt_vk_kernel pt_vk_concat_kernel = {
    .claim = {"concat", .strided = PT_VK_EVERY_INPUT, PT_VK_TAKES_HALVES, .picks = true},
    .only_moves = true,
    .never_bundles = true,
    .describe = describe_concat,
    .record = record_concat,
};
