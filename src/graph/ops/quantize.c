/* Building quantize, dequantize and the choice of their parameters out of maps and reductions. */
#include "base/checked.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/rules.h"

#include <float.h>
#include <math.h>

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
    pt_value *args[] = {in.x, pt_div(g, pt_real(g, PTERON_FLOAT32, 1), in.scale), in.zero};
    pteron_dtype held = pt_compute_dtype(dtype);
    pt_value *q = pt_map_one_step(g, PT_FN_QUANTIZE, args, PT_COUNT(args), held);
    if (low > pt_dtype_min(held) || high < pt_dtype_max(held)) {
        pt_value *lowest = pt_integer(g, held, low);
        q = pt_ternary(g, PT_FN_CLAMP, q, lowest, pt_integer(g, held, high));
    }
    return pt_reshape(g, q, &x->shape);
}

/* The end of x's range that `combine` finds, or 0 if that is further out. */
static pt_value *range_end(pt_graph *g, pt_value *x, pt_combine combine, uint32_t axes)
{
    pt_fn fn = combine == PT_COMBINE_MIN ? PT_FN_MIN : PT_FN_MAX;
    return pt_binary_real(g, fn, pt_reduce(g, x, combine, axes, true), 0);
}

pt_qparams pt_choose_qparams(pt_graph *g, pt_value *x, uint32_t axes, int64_t low, int64_t high,
                             double least_scale, bool symmetric)
{
    if (low >= high)
        pt_invalid(g,
                   "the quantized range is %" PRId64 " to %" PRId64 ", wanted two values or more",
                   low, high);
    if (!pt_check_given(g, x, "the tensor to choose a scale for") ||
        !pt_check_dtype(g, x->dtype, PTERON_FLOAT32, "the tensor to choose a scale for"))
        return (pt_qparams){g->stand_in, g->stand_in};

    pt_value *least = range_end(g, x, PT_COMBINE_MIN, axes);
    pt_value *most = range_end(g, x, PT_COMBINE_MAX, axes);
    pt_value *span = symmetric ? pt_binary(g, PT_FN_MAX, pt_unary(g, PT_FN_NEG, least), most)
                               : pt_sub(g, most, least);
    double steps = (double)high - (double)low;
    pt_value *scale = pt_binary_real(g, PT_FN_DIV, span, symmetric ? steps / 2 : steps);
    scale = pt_binary_real(g, PT_FN_MAX, scale, fmax(least_scale, FLT_MIN));
    if (symmetric) {
        pt_value *middle = pt_real(g, PTERON_FLOAT32, (double)low + ceil(steps / 2));
        return (pt_qparams){scale, pt_broadcast(g, middle, &scale->shape)};
    }
    pt_value *below = pt_unary(g, PT_FN_ROUND, pt_div(g, least, scale));
    pt_value *zero = pt_sub(g, pt_real(g, PTERON_FLOAT32, (double)low), below);
    return (pt_qparams){scale, pt_clamp(g, zero, (double)low, (double)high)};
}
