#include "vulkan/kernels/joins.h"

static const pt_vk_join *const joins[] = {&pt_vk_row_join, &pt_vk_cache_join};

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

bool pt_vk_reads(const pt_node *node, uint32_t first, const pt_step *step)
{
    for (uint32_t i = first; i < node->input_count; i++) {
        if (node->in[i] && pt_root(node->in[i]) == step->node->out)
            return true;
    }
    return false;
}
