#include "plan/cost.h"

static double count_of(const pt_operand *operand)
{
    return (double)pt_tensor_count(&operand->tensor);
}

static double last_extent(const pt_operand *operand)
{
    return (double)operand->tensor.shape[operand->tensor.rank - 1];
}

static double conv_multiplications(const pt_launch *launch)
{
    const pt_operand *image = launch->step->node->attrs.conv.transposed ? launch->in : launch->out;
    double channels = last_extent(image);
    return channels > 0 ? count_of(image) / channels * count_of(&launch->in[PT_PRODUCT_W]) : 0;
}

double pt_launch_operations(const pt_launch *launch)
{
    const pt_operand *in = launch->in;
    switch (launch->step->node->op) {
    case PT_OP_CONV: return 2 * conv_multiplications(launch);
    case PT_OP_MATMUL: return 2 * count_of(launch->out) * last_extent(in);
    case PT_OP_ATTENTION:
        return 2 * (count_of(in) + count_of(launch->out)) *
               (double)in[PT_ATTENTION_K].tensor.shape[2];
    default: return 0;
    }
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
