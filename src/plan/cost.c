#include "plan/cost.h"

#include "plan/forms.h"

static double count_of(const pt_operand *operand)
{
    return (double)pt_tensor_count(&operand->tensor);
}

static int64_t last_extent(const pt_operand *operand)
{
    return operand->tensor.shape[operand->tensor.rank - 1];
}

int64_t pt_launch_depth(const pt_launch *launch)
{
    const pt_operand *in = launch->in;
    switch (launch->step->node->op) {
    case PT_OP_CONV: return pt_extent_of(&in[PT_PRODUCT_W].tensor, 1, in[PT_PRODUCT_W].tensor.rank);
    case PT_OP_MATMUL: return last_extent(&in[PT_PRODUCT_X]);
    case PT_OP_ATTENTION: return in[PT_ATTENTION_K].tensor.shape[PT_TOKENS];
    default: return 0;
    }
}

/* A transposed conv uses each weight once for each pixel of x, and not of its result. In an
 * attention, each element of q meets every key too. */
double pt_launch_operations(const pt_launch *launch)
{
    const pt_node *node = launch->step->node;
    double sums = count_of(launch->out);
    if (node->op == PT_OP_CONV && node->attrs.conv.transposed)
        sums = (double)pt_extent_of(&launch->in->tensor, 0, launch->in->tensor.rank - 1) *
               (double)last_extent(launch->out);
    if (node->op == PT_OP_ATTENTION)
        sums += count_of(launch->in);
    return 2 * sums * (double)pt_launch_depth(launch);
}

/* A broadcast operand is no larger than the memory that it views. */
static double bytes_of(const pt_operand *operand)
{
    double bytes = count_of(operand) * pteron_dtype_bits(operand->tensor.dtype) / 8;
    double place = (double)operand->place.size;
    if (operand->place.pool == PT_UNSTORED)
        return 0;
    return operand->place.pool == PT_ABSENT || bytes < place ? bytes : place;
}

double pt_launch_bytes(const pt_launch *launch)
{
    double bytes = 0;
    for (uint32_t i = 0; i < launch->step->node->input_count; i++)
        bytes += bytes_of(&launch->in[i]);
    for (uint32_t i = 0; i < launch->step->node->output_count; i++)
        bytes += bytes_of(&launch->out[i]);
    return bytes;
}
