/* Describing a pass's operands, and fitting them into four bindings. */
#include "vulkan/step.h"

pt_vk_pass *pt_vk_add_pass(pt_vk_step *step, size_t number, pt_vk_shader shader,
                           pteron_dtype result)
{
    pt_vk_pass *pass = &step->passes[number];
    pass->key.shader = shader;
    pt_vk_declare(pass, OPERAND_RESULT, result);
    return pass;
}

void pt_vk_declare(pt_vk_pass *pass, int operand, pteron_dtype dtype)
{
    pass->key.constants[operand] = (uint32_t)operand | (uint32_t)dtype << FORMAT_DTYPE;
}

void pt_vk_declare_input(const pt_vk_step *step, pt_vk_pass *pass, int operand, uint32_t input)
{
    if (input >= step->node->input_count || !step->node->in[input])
        return;
    const pt_vk_recipe *recipe = &step->constants[input].recipe;
    pt_vk_declare(pass, operand, recipe->layout ? recipe->dtype : step->node->in[input]->dtype);
    pass->inputs[operand] = input + 1;
}

pteron_dtype pt_vk_moved_dtype(pteron_dtype dtype)
{
    static const pteron_dtype by_size[] = {
        [1] = PTERON_UINT8, [2] = PTERON_UINT16, [4] = PTERON_UINT32, [8] = PTERON_UINT64};
    return pt_is_packed(dtype) ? dtype : by_size[pt_dtype_size(dtype)];
}

void pt_vk_declare_moved(const pt_vk_step *step, pt_vk_pass *pass, int operand, uint32_t input)
{
    pt_vk_declare_input(step, pass, operand, input);
    if (pass->inputs[operand])
        pt_vk_declare(pass, operand, pt_vk_moved_dtype(step->node->in[input]->dtype));
}

bool pt_vk_is_wide(pt_int extent, int64_t parts)
{
    bool is_wide = pt_is_static(extent) || extent->kind == PT_SCALAR_SUM;
    for (uint32_t i = 0; is_wide && i < extent->term_count; i++)
        is_wide = extent->terms[i].weight % (4 * parts) == 0;
    return is_wide && extent->offset % (4 * parts) == 0;
}

static bool is_bundled(const pt_vk_step *step, const pt_vk_pass *pass, int operand)
{
    return pass->inputs[operand] && step->constants[pass->inputs[operand] - 1].is_bundled;
}

/* The bundle takes the last slot. The other operands get one each, in order, and when those run out
 * the rest share one. They are mostly activations in one chunk; dispatch.c sees to it if not. */
void pt_vk_assign_slots(const pt_vk_step *step, pt_vk_pass *pass)
{
    uint32_t last_free = SLOTS - 1;
    for (int i = OPERAND_X; i < OPERANDS; i++) {
        if (is_bundled(step, pass, i))
            last_free = SLOTS - 2;
    }
    uint32_t next = 1;
    for (int i = OPERAND_X; i < OPERANDS; i++) {
        if (!pt_vk_has_operand(pass, i))
            continue;
        bool in_bundle = is_bundled(step, pass, i);
        pass->key.constants[i] |= (in_bundle ? SLOTS - 1 : next) << FORMAT_SLOT;
        next += !in_bundle && next < last_free;
    }
}
