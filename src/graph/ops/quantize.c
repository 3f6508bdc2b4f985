/* Building quantize and dequantize out of maps. */
#include "base/checked.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/rules.h"

/* The operands of a quantize or dequantize step, each blocked axis split into [blocks, block]. */
typedef struct operands {
    pt_value *x, *scale, *zero;
} operands;

/* Notes the axes that `parameter` cuts into blocks. The others keep their count of 0. */
static void find_blocks(pt_graph *g, const pt_shape *x, const pt_shape *parameter, int64_t *blocks)
{
    for (int axis = 0; axis < parameter->rank; axis++) {
        pt_int count = parameter->dim[axis];
        pt_int extent = x->dim[axis];
        if (count == extent || pt_int_is(count, 1))
            continue;
        if (!pt_is_static(count) || !pt_is_static(extent))
            pt_require_equal(g, count, extent, "the count of quantization parameters on an axis");
        else if (count->offset == 0 || extent->offset % count->offset != 0)
            pt_invalid(g,
                       "axis %d has %" PRId64 " quantization parameters, wanted a count that "
                       "divides its extent of %" PRId64,
                       axis, count->offset, extent->offset);
        else if (blocks[axis])
            pt_check_between(g, count->offset, blocks[axis], blocks[axis],
                             "the count of zero points on an axis");
        else
            blocks[axis] = count->offset;
    }
}

static pt_value *split_blocks(pt_graph *g, pt_value *x, const int64_t *blocks)
{
    pt_shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        pt_int extent = x->shape.dim[axis];
        if (blocks[axis]) {
            pt_int count = pt_int_is(extent, 1) ? extent : pt_int_of(g, blocks[axis]);
            pt_shape_push(g, &shape, count);
            extent = pt_int_floor_div(g, extent, count);
        }
        pt_shape_push(g, &shape, extent);
    }
    return pt_reshape(g, x, &shape);
}

static operands align(pt_graph *g, pt_value *x, pt_value *scale, pt_value *zero)
{
    scale = pt_to_rank(g, scale, x->shape.rank);
    zero = pt_to_rank(g, zero ? zero : pt_real(g, PTERON_FLOAT32, 0), x->shape.rank);
    int64_t blocks[PT_MAX_RANK] = {0};
    find_blocks(g, &x->shape, &scale->shape, blocks);
    find_blocks(g, &x->shape, &zero->shape, blocks);

    operands aligned;
    aligned.x = split_blocks(g, x, blocks);
    aligned.scale = pt_cast(g, split_blocks(g, scale, blocks), PTERON_FLOAT32);
    aligned.zero = pt_cast(g, split_blocks(g, zero, blocks), PTERON_FLOAT32);
    return aligned;
}

pt_value *pt_dequantize(pt_graph *g, pt_value *q, pt_value *scale, pt_value *zero)
{
    if (!pt_check_given(g, q, "the operand of dequantize") ||
        !pt_check_given(g, scale, "the scale of dequantize"))
        return g->stand_in;
    operands in = align(g, q, scale, zero);
    return pt_reshape(g, pt_ternary(g, PT_FN_DEQUANTIZE, in.x, in.scale, in.zero), &q->shape);
}

/* A scale that was chosen at run time has its inverse beside it. */
static pt_value *inverse_of(pt_graph *g, pt_value *scale)
{
    pt_value *chosen = pt_root(scale);
    if (chosen->node->op == PT_OP_CHOOSE_QPARAMS && pt_is_dense(scale) && scale->layout &&
        pt_int_is(scale->layout->offset, 0) && pt_count(g, scale) == pt_dim(g, chosen, 1))
        return pt_reshape(g, pt_select(g, chosen, 0, pt_int_of(g, PT_QPARAM_INVERSE)),
                          &scale->shape);
    return pt_div(g, pt_real(g, PTERON_FLOAT32, 1), scale);
}

pt_value *pt_quantize(pt_graph *g, pt_value *x, pt_value *scale, pt_value *zero, pteron_dtype dtype,
                      int64_t low, int64_t high)
{
    low = pt_max(low, pt_dtype_min(dtype));
    high = pt_min(high, pt_dtype_max(dtype));
    if (!pt_check_given(g, x, "the operand of quantize") ||
        !pt_check_given(g, scale, "the scale of quantize") ||
        !pt_check_class(g, dtype, PT_CLASS_QUANTIZED, "the result of quantize") ||
        !pt_check_between(g, low, pt_dtype_min(dtype), high, "the lowest quantized value"))
        return g->stand_in;

    operands in = align(g, x, scale, zero);
    pt_value *args[] = {in.x, inverse_of(g, in.scale), in.zero};
    pteron_dtype held = pt_compute_dtype(dtype);
    pt_value *q = pt_map_one_step(g, PT_FN_QUANTIZE, args, PT_COUNT(args), held);
    if (low > pt_dtype_min(held) || high < pt_dtype_max(held)) {
        pt_value *lowest = pt_integer(g, held, low);
        q = pt_ternary(g, PT_FN_CLAMP, q, lowest, pt_integer(g, held, high));
    }
    return pt_reshape(g, q, &x->shape);
}
