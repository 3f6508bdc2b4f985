/* Quantization: PyTorch's quantized_decomposed operators, and torchao's affine ones. */
#include "format/aten/operator.h"

#include <float.h>

/* How an operator lays its scale and zero point over a tensor. */
typedef enum layout { PER_TENSOR, PER_CHANNEL, PER_TOKEN } layout;

/* A number or a tensor. Tensors keep their dtype, so that packing reads them from the file. */
static pt_value *parameter(const pt_aten_call *call, size_t i, pteron_dtype of_number)
{
    if (pt_arg(call, i)->kind == PT_ATEN_TENSOR || !pt_arg_given(call, i))
        return pt_arg_optional(call, i);
    return pt_arg_as(call, i, of_number);
}

static pt_qparams shaped_qparams(const pt_aten_call *call, size_t first, const pt_shape *shape)
{
    pt_graph *g = call->g;
    pt_value *scale = parameter(call, first, PTERON_FLOAT32);
    pt_value *zero = parameter(call, first + 1, PTERON_INT32);
    if (!scale)
        scale = pt_invalid(g, "argument %zu is None, wanted a scale", first);
    return (pt_qparams){pt_reshape(g, scale, shape), zero ? pt_reshape(g, zero, shape) : NULL};
}

/* The scale is argument `first`; the zero point and then any axis follow it. */
static pt_qparams read_qparams(const pt_aten_call *call, size_t first, const pt_value *x,
                               layout how)
{
    pt_graph *g = call->g;
    int channel = how == PER_CHANNEL ? pt_arg_axis(call, first + 2, x, 0) : -1;
    pt_shape shape = pt_shape_of(g, 0, NULL);
    for (int axis = 0; axis < x->shape.rank && how != PER_TENSOR; axis++) {
        bool varies = how == PER_TOKEN ? axis + 1 < x->shape.rank : axis == channel;
        pt_shape_push(g, &shape, varies ? x->shape.dim[axis] : pt_int_of(g, 1));
    }
    return shaped_qparams(call, first, &shape);
}

/* To the result's dtype, within the bounds at arguments `low` and `low` + 1. */
static pt_value *quantize_within(const pt_aten_call *call, pt_value *x, pt_qparams q, size_t low)
{
    pteron_dtype dtype = pt_result_dtype(call);
    if (!pt_is_integer(dtype))
        return pt_unsupported(call->g, "the result is %s, wanted an integer type",
                              pteron_dtype_name(dtype));
    return pt_quantize(call->g, pt_cast(call->g, x, PTERON_FLOAT32), q.scale, q.zero, dtype,
                       pt_arg_static(call, low, pt_dtype_min(dtype)),
                       pt_arg_static(call, low + 1, pt_dtype_max(dtype)));
}

static pt_value *dequantize_from(const pt_aten_call *call, size_t i, layout how)
{
    pt_value *x = pt_arg_tensor(call, i);
    pt_qparams q = read_qparams(call, i + 1, x, how);
    return pt_dequantize(call->g, x, q.scale, q.zero);
}

/* ---- The variant is the layout ---- */

static pt_value *quantize(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    return quantize_within(call, x, read_qparams(call, 1, x, call->variant),
                           call->variant == PER_CHANNEL ? 4 : 3);
}

static pt_value *dequantize(pt_aten_call *call)
{
    return dequantize_from(call, 0, call->variant);
}

static pt_value *both_qparams(pt_aten_call *call, pt_qparams q)
{
    pt_result_set(call, 1, q.zero);
    return q.scale;
}

static pt_value *choose_for_tensor(pt_aten_call *call)
{
    pt_value *x = pt_aten_flat(call->g, pt_arg_as(call, 0, PTERON_FLOAT32));
    return both_qparams(call, pt_choose_qparams(call->g, x, 1, pt_arg_static(call, 1, 0),
                                                pt_arg_static(call, 2, 0),
                                                pt_arg_real(call, 3, FLT_EPSILON), false));
}

static pt_value *choose_for_tokens(pt_aten_call *call)
{
    pt_value *x = pt_arg_as(call, 0, PTERON_FLOAT32);
    uint32_t last = 1U << pt_axis(call->g, -1, x->shape.rank);
    return both_qparams(
        call, pt_choose_qparams(call->g, x, last, INT8_MIN, INT8_MAX, FLT_EPSILON, false));
}

static pt_value *add(pt_aten_call *call)
{
    enum { SECOND = 5, RESULT_SCALE = 10, RESULT_LOW = 12 };
    pt_value *sum = pt_add(call->g, dequantize_from(call, 0, PER_TENSOR),
                           dequantize_from(call, SECOND, PER_TENSOR));
    return quantize_within(call, sum, read_qparams(call, RESULT_SCALE, sum, PER_TENSOR),
                           RESULT_LOW);
}

/* ---- Weights [rows, columns], with scales that are [rows] or [rows, groups] ---- */

static pt_int blocked_extent(pt_graph *g, pt_int extent)
{
    return pt_int_of(g, pt_require_static(g, extent, "an extent that is cut into groups"));
}

/* They follow the weight, which is the argument before `first`. */
static pt_qparams row_qparams(const pt_aten_call *call, size_t first)
{
    pt_graph *g = call->g;
    pt_shape shape = pt_arg_ranked(call, first, 1, 2)->shape;
    if (shape.rank == 1)
        pt_shape_push(g, &shape, pt_int_of(g, 1));
    shape.dim[1] = blocked_extent(g, shape.dim[1]);
    blocked_extent(g, pt_dim(g, pt_arg_tensor(call, first - 1), 1));
    return shaped_qparams(call, first, &shape);
}

pt_value *pt_aten_fields(pt_graph *g, pt_value *bytes, int bits)
{
    pt_shape shape = bytes->shape;
    pt_shape_push(g, &shape, pt_int_of(g, 8 / bits));
    pt_tensor stored;
    if (bytes->node->op == PT_OP_CONSTANT && pt_constant_tensor(bytes, &stored) &&
        bytes->dtype == PTERON_UINT8) {
        pt_bytes data = {stored.data, (size_t)pt_tensor_count(&stored)};
        pteron_dtype dtype = bits == 4 ? PTERON_UINT4 : PTERON_UINT2;
        return (bytes->node->in_file ? pt_constant_in_file : pt_constant_kept)(g, dtype, &shape,
                                                                               data);
    }
    pt_value *shifts = pt_binary_real(
        g, PT_FN_MUL, pt_cast(g, pt_iota(g, pt_int_of(g, 8 / bits)), bytes->dtype), bits);
    pt_value *shifted = pt_binary(g, PT_FN_SHR, pt_unsqueeze(g, bytes, -1), shifts);
    return pt_binary_real(g, PT_FN_AND, shifted, (1 << bits) - 1);
}

/* The variant is the width of an element. Packed ones are stored with half their range added, and
 * 4-bit ones have the even column in the high bits. Only the rows asked for are unpacked. */
static pt_value *embedding(pt_aten_call *call)
{
    enum { INDICES = 5 };
    pt_graph *g = call->g;
    int bits = call->variant;
    pt_value *table = pt_arg_ranked(call, 0, 2, 2);
    pt_value *indices = pt_arg_tensor(call, INDICES);
    pt_qparams q = row_qparams(call, 1);
    pt_value *rows =
        pt_gather(g, bits < 8 ? pt_aten_fields(g, table, bits) : table, 0, &indices, 1, false);
    pt_value *zero = q.zero
                         ? pt_cast(g, pt_gather(g, q.zero, 0, &indices, 1, false), PTERON_FLOAT32)
                         : pt_real(g, PTERON_FLOAT32, 0);
    if (bits < 8) {
        rows = pt_flatten(g, bits == 4 ? pt_flip(g, rows, -1) : rows, -2, -1);
        zero = pt_binary_real(g, PT_FN_ADD, zero, 1 << (bits - 1));
    }
    return pt_dequantize(g, rows, pt_gather(g, q.scale, 0, &indices, 1, false), zero);
}

static pt_value *dequantize_rows(pt_aten_call *call)
{
    pt_qparams q = row_qparams(call, 1);
    return pt_dequantize(call->g, pt_arg_ranked(call, 0, 2, 2), q.scale, q.zero);
}

/* The variant says whether the weight's rows are the outputs, or the inputs. */
static pt_value *mixed_product(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_qparams q = row_qparams(call, 2);
    pt_value *x = pt_arg_as(call, 0, PTERON_FLOAT32);
    pt_value *w = pt_dequantize(g, pt_arg_ranked(call, 1, 2, 2), q.scale, q.zero);
    return call->variant ? pt_linear(g, x, w, NULL) : pt_matmul(g, x, w);
}

/* ---- Blocks of any shape ---- */

/* How many blocks each axis of x has, given their shape at argument i. */
static pt_shape block_counts(const pt_aten_call *call, size_t i, const pt_value *x)
{
    pt_graph *g = call->g;
    pt_shape block = pt_arg_shape(call, i);
    pt_shape counts = x->shape;
    if (block.rank != counts.rank)
        pt_invalid(g, "a block has rank %d, wanted %d", block.rank, counts.rank);
    for (int axis = 0; axis < counts.rank; axis++) {
        pt_int *count = &counts.dim[axis];
        if (*count == block.dim[axis])
            *count = pt_int_of(g, 1);
        else if (!pt_int_is(block.dim[axis], 1))
            *count = pt_int_floor_div(g, blocked_extent(g, *count), block.dim[axis]);
    }
    return counts;
}

static pt_value *quantize_affine(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    pt_shape counts = block_counts(call, 1, x);
    return quantize_within(call, x, shaped_qparams(call, 2, &counts), 5);
}

static pt_value *dequantize_affine(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    pt_shape counts = block_counts(call, 1, x);
    pt_qparams q = shaped_qparams(call, 2, &counts);
    return pt_dequantize(call->g, x, q.scale, q.zero);
}

/* The scale at which neither end of a symmetric range clips. */
static pt_value *unclipped_scale(pt_graph *g, pt_value *x, uint32_t axes, int64_t low, int64_t high)
{
    pt_value *below =
        pt_binary_real(g, PT_FN_DIV, pt_reduce(g, x, PT_COMBINE_MIN, axes, true), (double)low);
    pt_value *above =
        pt_binary_real(g, PT_FN_DIV, pt_reduce(g, x, PT_COMBINE_MAX, axes, true), (double)high);
    return pt_binary(g, PT_FN_MAX, below, above);
}

static pt_value *choose_affine(pt_aten_call *call)
{
    enum { MAPPING = 1, BLOCK, DTYPE, LOW, HIGH, EPSILON };
    enum { ASYMMETRIC, SYMMETRIC, UNCLIPPED };
    static const char *const mappings[] = {"ASYMMETRIC", "SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR",
                                           NULL};
    pt_graph *g = call->g;
    pt_value *x = pt_arg_as(call, 0, PTERON_FLOAT32);
    pt_shape block = pt_arg_shape(call, BLOCK);
    pt_shape counts = block_counts(call, BLOCK, x);

    /* An axis that has several blocks of several elements becomes two. */
    pt_shape split = pt_shape_of(g, 0, NULL);
    pt_shape kept = split;
    uint32_t axes = 0;
    for (int axis = 0; axis < counts.rank; axis++) {
        bool is_reduced = !pt_int_is(block.dim[axis], 1);
        if (!is_reduced || !pt_int_is(counts.dim[axis], 1)) {
            pt_shape_push(g, &split, counts.dim[axis]);
            pt_shape_push(g, &kept, counts.dim[axis]);
        }
        if (is_reduced) {
            axes |= 1U << split.rank;
            pt_shape_push(g, &split, block.dim[axis]);
        }
    }
    x = pt_reshape(g, x, &split);

    pteron_dtype dtype =
        pt_arg_given(call, DTYPE) ? pt_aten_dtype(pt_arg_static(call, DTYPE, 0)) : PTERON_INT8;
    if (!pt_is_integer(dtype))
        return pt_unsupported(g, "the quantized type is %s, wanted an integer type",
                              pteron_dtype_name(dtype));
    int64_t low = pt_arg_static(call, LOW, pt_dtype_min(dtype));
    int64_t high = pt_arg_static(call, HIGH, pt_dtype_max(dtype));
    double least = pt_arg_real(call, EPSILON, FLT_MIN);
    int mapping = pt_arg_choice(call, MAPPING, mappings);
    pt_qparams q = pt_choose_qparams(g, x, axes, low, high, least, mapping != ASYMMETRIC);
    if (mapping == UNCLIPPED)
        q.scale = pt_binary_real(g, PT_FN_MAX, unclipped_scale(g, x, axes, low, high), least);

    const pt_shape *shape =
        call->result_count && call->declared[0].rank == counts.rank ? &counts : &kept;
    return both_qparams(call,
                        (pt_qparams){pt_reshape(g, q.scale, shape), pt_reshape(g, q.zero, shape)});
}

const pt_aten_op pt_aten_quantized_ops[] = {
    {"aten::_weight_int8pack_mm", mixed_product, true},
    {"quantized_decomposed::add", add},
    {"quantized_decomposed::choose_qparams", choose_for_tensor},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric", choose_for_tokens},
    {"quantized_decomposed::dequantize_per_channel", dequantize, PER_CHANNEL},
    {"quantized_decomposed::dequantize_per_channel_group", dequantize_rows},
    {"quantized_decomposed::dequantize_per_tensor", dequantize, PER_TENSOR},
    {"quantized_decomposed::dequantize_per_token", dequantize, PER_TOKEN},
    {"quantized_decomposed::embedding_2bit", embedding, 2},
    {"quantized_decomposed::embedding_4bit", embedding, 4},
    {"quantized_decomposed::embedding_byte", embedding, 8},
    {"quantized_decomposed::mixed_linear", mixed_product, true},
    {"quantized_decomposed::mixed_mm", mixed_product, false},
    {"quantized_decomposed::quantize_per_channel", quantize, PER_CHANNEL},
    {"quantized_decomposed::quantize_per_tensor", quantize, PER_TENSOR},
    {"quantized_decomposed::quantize_per_token", quantize, PER_TOKEN},
    {"torchao::choose_qparams_affine", choose_affine},
    {"torchao::dequantize_affine", dequantize_affine},
    {"torchao::quantize_affine", quantize_affine},
    {NULL},
};
