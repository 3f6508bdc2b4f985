#include "vulkan/kernels/joins.h"

static const pt_vk_join *const joins[] = {&pt_vk_row_join, &pt_vk_cache_join, &pt_vk_gate_join,
                                          &pt_vk_expand_join, &pt_vk_sibling_join};

size_t pt_vk_join_steps(pt_backend *backend, pt_step *steps, size_t count,
                        const pt_stage_options *options)
{
    (void)options;
    for (size_t i = 0; i < PT_COUNT(joins); i++) {
        size_t joined = joins[i]->match(pt_vk_device_of(backend), steps, count);
        if (joined == 0)
            continue;
        steps->claim.kernel = joins[i]->name;
        steps->claim.stores_inner = true;
        return joined;
    }
    return 1;
}

const pt_vk_join *pt_vk_join_of(const pt_step *first)
{
    for (size_t i = 0; i < PT_COUNT(joins) && first->joins > 1; i++) {
        if (first->claim.kernel == joins[i]->name)
            return joins[i];
    }
    return NULL;
}

void pt_vk_enter_member(pt_vk_recorder *r, const pt_launch *first, size_t member)
{
    r->launch = first + member;
    r->step = r->launch->step->prepared;
}

void pt_vk_record_member(pt_vk_recorder *r, const pt_launch *first, size_t member)
{
    pt_vk_enter_member(r, first, member);
    if (pt_tensor_count(&r->launch->out->tensor) > 0)
        r->step->kernel->record(r);
}

bool pt_vk_has_fixed_wide_rows(const pt_value *v)
{
    if (v->shape.rank == 0 || v->dtype != PTERON_FLOAT32)
        return false;
    pt_int length = pt_vk_last_extent(v);
    return pt_is_static(length) && length->offset > 0 && pt_vk_is_wide(length, 1);
}

bool pt_vk_is_plain_layer(const pt_node *node)
{
    pt_tensor w;
    return (node->op == PT_OP_CONV || node->op == PT_OP_MATMUL) &&
           node->in[PT_PRODUCT_X]->dtype == PTERON_FLOAT32 && !node->in[PT_PRODUCT_W_SCALE] &&
           pt_constant_tensor(node->in[PT_PRODUCT_W], &w) && pt_is_float(w.dtype) &&
           pt_tensor_count(&w) > 0 && (node->op == PT_OP_CONV || w.rank == 2);
}

void pt_vk_pack_layer(pt_vk_step *step)
{
    const pt_node *node = step->node;
    step->constants[PT_PRODUCT_W].recipe =
        (pt_vk_recipe){PT_VK_PANELS, node->in[PT_PRODUCT_W]->dtype, node->op == PT_OP_MATMUL, 1};
    if (node->in[PT_PRODUCT_BIAS])
        step->constants[PT_PRODUCT_BIAS].recipe = (pt_vk_recipe){PT_VK_ROWS, PTERON_FLOAT32, 0, 1};
}
