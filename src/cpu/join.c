/* What the joins ask about their steps. */
#include "cpu/join.h"

#include "cpu/product.h"

bool pt_feeds_only_next(const pt_step *step)
{
    const pt_value *result = step->node->out;
    if (step->last_reader != 1)
        return false;
    const pt_node *next = step[1].node;
    return next->in[0] == result && !pt_reads_root(next, 1, result);
}

bool pt_feeds_next(const pt_step *step)
{
    return step->node->out->dtype == PTERON_FLOAT32 && pt_feeds_only_next(step);
}

bool pt_has_empty_member(const pt_recorder *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (pt_tensor_count(members[i].in) == 0 || pt_tensor_count(members[i].out) == 0)
            return true;
    return false;
}

bool pt_is_dense_conv(const pt_node *node)
{
    pt_tensor in[PT_PRODUCT_INPUTS];
    const pt_conv_attrs *attrs = &node->attrs.conv;
    return node->op == PT_OP_CONV && node->out->shape.rank == 4 && attrs->groups == 1 &&
           !attrs->transposed && node->in[PT_PRODUCT_X]->dtype == PTERON_FLOAT32 &&
           node->out->dtype == PTERON_FLOAT32 && pt_product_constants(node, in) &&
           pt_is_float(in[PT_PRODUCT_W].dtype) && pt_kernel_for(node) != &pt_kernel_winograd;
}

bool pt_is_pointwise_conv(const pt_node *node)
{
    return pt_is_dense_conv(node) && pt_is_pointwise(node);
}
