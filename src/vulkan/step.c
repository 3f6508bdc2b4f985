/* Describing a pass's operands, and fitting them into four bindings. */
#include "vulkan/step.h"

static const uint8_t with_subgroups[PT_VK_SHADERS] = {
    [PT_VK_ATTENTION_ROW] = PT_VK_ATTENTION_ROW_SUBGROUPS,
    [PT_VK_EXCITE] = PT_VK_EXCITE_SUBGROUPS,
    [PT_VK_MATVEC] = PT_VK_MATVEC_SUBGROUPS,
    [PT_VK_NORM] = PT_VK_NORM_SUBGROUPS,
    [PT_VK_REDUCE] = PT_VK_REDUCE_SUBGROUPS,
    [PT_VK_SOFTMAX] = PT_VK_SOFTMAX_SUBGROUPS,
    [PT_VK_SQUEEZE] = PT_VK_SQUEEZE_SUBGROUPS,
};

pt_vk_pass *pt_vk_add_pass(pt_vk_step *step, size_t number, pt_vk_shader shader,
                           pteron_dtype result)
{
    pt_vk_pass *pass = &step->passes[number];
    bool shuffles = step->device->abilities.shuffles && with_subgroups[shader];
    pass->key.shader = shuffles ? with_subgroups[shader] : shader;
    pt_vk_declare(pass, OPERAND_RESULT, result);
    return pass;
}

void pt_vk_declare(pt_vk_pass *pass, int operand, pteron_dtype dtype)
{
    pass->key.constants[operand] = (uint32_t)operand | (uint32_t)dtype << FORMAT_DTYPE;
}

void pt_vk_declare_result(const pt_vk_step *step, pt_vk_pass *pass)
{
    pt_vk_declare(pass, OPERAND_RESULT, step->node->out->dtype);
    pt_vk_mark_halves(pass, OPERAND_RESULT, step->planned->result_in_halves);
}

void pt_vk_declare_input(const pt_vk_step *step, pt_vk_pass *pass, int operand, uint32_t input)
{
    if (input >= step->node->input_count || !step->node->in[input])
        return;
    const pt_vk_recipe *recipe = &step->constants[input].recipe;
    pt_vk_declare(pass, operand, recipe->layout ? recipe->dtype : step->node->in[input]->dtype);
    pt_vk_mark_halves(pass, operand, pt_step_reads_halves(step->planned, input));
    pass->inputs[operand] = input + 1;
}

void pt_vk_declare_joined(const pt_vk_step *step, pt_vk_pass *pass, int operand,
                          const pt_vk_step *member, uint32_t input)
{
    pt_vk_declare_input(member, pass, operand, input);
    pass->members[operand] = (int8_t)(member - step);
}

void pt_vk_undeclare(pt_vk_pass *pass, int operand)
{
    pass->key.constants[operand] = pass->inputs[operand] = 0;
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
    if (!pass->inputs[operand])
        return;
    pt_vk_declare(pass, operand, pt_vk_moved_dtype(step->node->in[input]->dtype));
    pt_vk_mark_halves(pass, operand, pt_step_reads_halves(step->planned, input));
}

bool pt_vk_is_wide(pt_int extent, int64_t parts)
{
    bool is_wide = pt_is_static(extent) || extent->kind == PT_SCALAR_SUM;
    for (uint32_t i = 0; is_wide && i < extent->term_count; i++)
        is_wide = extent->terms[i].weight % (4 * parts) == 0;
    return is_wide && extent->offset % (4 * parts) == 0;
}

typedef enum source { ELSEWHERE, MEMBERS_BUNDLE, OWN_BUNDLE, SOURCES } source;

static source source_of(const pt_vk_step *step, const pt_vk_pass *pass, int operand)
{
    const pt_vk_step *owner = step + pass->members[operand];
    if (!pass->inputs[operand] || !owner->constants[pass->inputs[operand] - 1].is_bundled)
        return ELSEWHERE;
    return owner == step ? OWN_BUNDLE : MEMBERS_BUNDLE;
}

/* The step's bundle takes the last slot, and those of other members of its join the last but one.
 * The other operands get one each, in order, and when those run out the rest share one. What shares
 * a slot is mostly in one chunk; dispatch.c sees to it if not. */
void pt_vk_assign_slots(const pt_vk_step *step, pt_vk_pass *pass)
{
    bool has[SOURCES] = {false};
    for (int i = OPERAND_X; i < OPERANDS; i++)
        has[source_of(step, pass, i)] = true;
    uint32_t slots[SOURCES] = {1, SLOTS - 1 - has[OWN_BUNDLE], SLOTS - 1};
    uint32_t last_free = slots[MEMBERS_BUNDLE] - has[MEMBERS_BUNDLE];
    for (int i = OPERAND_X; i < OPERANDS; i++) {
        if (!pt_vk_has_operand(pass, i))
            continue;
        source from = source_of(step, pass, i);
        pass->key.constants[i] |= slots[from] << FORMAT_SLOT;
        slots[from] += from == ELSEWHERE && slots[from] < last_free;
    }
}
