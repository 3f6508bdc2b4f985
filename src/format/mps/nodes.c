/* The kinds of MPS node: the fields of each, and the ATen operator that it is. */
#include "format/mps/payload.h"

/* ---- Nodes that are not quite an ATen call ---- */

/* floor_divide is written with no rounding mode, and only a result of integers shows it. */
static pt_value *divide(pt_aten_call *call)
{
    bool is_floor = !pt_arg_given(call, 2) && !pt_is_float(pt_result_dtype(call));
    return pt_aten_apply(call, is_floor ? "aten::floor_divide" : "aten::div", call->args,
                         call->arg_count);
}

static pt_value *power_of_two(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    return pt_binary(call->g, PT_FN_POW, pt_real(call->g, x->dtype, 2), x);
}

/* The bounds were rounded to float32, so the count is the declared one. */
static pt_value *arange(pt_aten_call *call)
{
    enum { START, STEP };
    pt_graph *g = call->g;
    pteron_dtype dtype = pt_result_dtype(call);
    dtype = pt_is_float(dtype) ? pt_compute_dtype(dtype) : PTERON_INT64;
    pt_value *steps = pt_cast(g, pt_iota(g, pt_int_of(g, call->declared->shape[0])), dtype);
    return pt_add(g, pt_arg_scale(call, STEP, steps), pt_arg_as(call, START, dtype));
}

/* The exporter writes 0 for a start that has no end after it, and only the result's extent tells.
 */
static pt_value *slice(pt_aten_call *call)
{
    enum { AXIS = 1, START, END, STEP };
    int64_t count = call->declared->shape[pt_arg_axis(call, AXIS, pt_arg_tensor(call, 0), 0)];
    int64_t end = pt_arg_static(call, END, 0);
    if (pt_arg_static(call, START, 0) == 0 && pt_arg_static(call, STEP, 1) == 1 && count >= 0 &&
        end > count)
        call->args[START] = pt_aten_of_int(call->g, end - count);
    return pt_aten_apply(call, "aten::slice", call->args, call->arg_count);
}

/* The exporter spells out a slice_scatter's indices. It does not clamp or wrap their range, and it
 * shares one constant among those whose elements are equal, whatever their shapes. */
static pt_value *scatter(pt_aten_call *call)
{
    enum { AXIS = 1, INDEX, UPDATES };
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0), *index = pt_arg_tensor(call, INDEX);
    pt_value *updates = pt_arg_tensor(call, UPDATES);
    int axis = pt_arg_axis(call, AXIS, x, 0);
    if (pt_count(g, index) == pt_count(g, updates))
        index = pt_reshape(g, index, &updates->shape);
    index = pt_aten_head(g, index, axis, pt_dim(g, updates, axis));
    return pt_scatter_along(g, x, axis, index, true, updates, PT_COMBINE_SET);
}

static pt_value *batch_norm(pt_aten_call *call)
{
    enum { MEAN = 1, VARIANCE, WEIGHT, BIAS, MOMENTUM, EPSILON };
    const pt_aten_value *given = call->args;
    pt_aten_value args[] = {given[0],        given[WEIGHT],   given[BIAS],   given[MEAN],
                            given[VARIANCE], given[MOMENTUM], given[EPSILON]};
    return pt_aten_apply(call, "aten::_native_batch_norm_legit_no_training", args, PT_COUNT(args));
}

/* ---- The schema's tables. Fields that nothing needs are left off the end. ---- */

static const uint8_t unary_fields[] = {MPS_LIKE, MPS_RESULT, 0};
static const uint8_t of_any_fields[] = {MPS_TENSOR, MPS_RESULT, 0};
static const uint8_t relu_fields[] = {MPS_LIKE, MPS_UNUSED, MPS_RESULT, 0};
static const uint8_t hard_tanh_fields[] = {MPS_LIKE, MPS_RESULT, MPS_FLOAT, MPS_FLOAT, 0};
static const uint8_t gelu_fields[] = {MPS_LIKE, MPS_RESULT, MPS_STRING, 0};
static const uint8_t leaky_relu_fields[] = {MPS_LIKE, MPS_RESULT, MPS_FLOAT, 0};
static const uint8_t along_axis_fields[] = {MPS_LIKE, MPS_RESULT, MPS_INT, 0};
static const uint8_t binary_fields[] = {MPS_LIKE, MPS_OPERAND, MPS_RESULT, 0};
static const uint8_t with_alpha_fields[] = {MPS_LIKE, MPS_OPERAND, MPS_RESULT, MPS_FLOAT, 0};
static const uint8_t with_mode_fields[] = {MPS_LIKE, MPS_OPERAND, MPS_RESULT, MPS_STRING, 0};
static const uint8_t comparison_fields[] = {MPS_TENSOR, MPS_OPERAND, MPS_RESULT, 0};
static const uint8_t where_fields[] = {MPS_TENSOR, MPS_LIKE, MPS_LIKE, MPS_RESULT, 0};
static const uint8_t product_fields[] = {MPS_LIKE, MPS_LIKE, MPS_RESULT, 0};
static const uint8_t addmm_fields[] = {MPS_LIKE,  MPS_LIKE,  MPS_LIKE, MPS_RESULT,
                                       MPS_FLOAT, MPS_FLOAT, 0};
static const uint8_t full_fields[] = {MPS_UNUSED, MPS_RESULT, MPS_INTS, MPS_FLOAT, 0};
static const uint8_t full_like_fields[] = {MPS_TENSOR, MPS_RESULT, MPS_UNUSED, MPS_FLOAT, 0};
static const uint8_t range_fields[] = {MPS_RESULT, MPS_FLOAT, MPS_UNUSED, MPS_FLOAT, 0};
static const uint8_t index_select_fields[] = {MPS_LIKE, MPS_RESULT, MPS_INT, MPS_INDEX, 0};
static const uint8_t embedding_fields[] = {MPS_LIKE, MPS_INDEX, MPS_RESULT, 0};
static const uint8_t index_tensor_fields[] = {MPS_LIKE, MPS_INDICES, MPS_RESULT, 0};
static const uint8_t index_put_fields[] = {MPS_LIKE, MPS_INDICES, MPS_UNUSED,
                                           MPS_LIKE, MPS_RESULT,  0};
static const uint8_t scatter_fields[] = {MPS_LIKE, MPS_RESULT, MPS_LONG, MPS_TENSOR, MPS_LIKE, 0};
static const uint8_t mean_fields[] = {MPS_LIKE, MPS_RESULT, MPS_UNUSED, MPS_INTS, MPS_BOOL, 0};
static const uint8_t with_list_fields[] = {MPS_LIKE, MPS_RESULT, MPS_UNUSED, MPS_INTS, 0};
static const uint8_t cat_fields[] = {MPS_TENSORS, MPS_RESULT, MPS_INT, 0};
static const uint8_t squeeze_fields[] = {MPS_LIKE, MPS_RESULT, MPS_INTS, 0};
static const uint8_t select_fields[] = {MPS_LIKE, MPS_RESULT, MPS_INT, MPS_INT, 0};
static const uint8_t slice_fields[] = {MPS_LIKE, MPS_RESULT, MPS_LONG, MPS_LONG,
                                       MPS_LONG, MPS_LONG,   0};
static const uint8_t split_fields[] = {MPS_LIKE, MPS_RESULTS, MPS_INTS, MPS_INT, 0};
static const uint8_t pad_fields[] = {MPS_LIKE, MPS_RESULT, MPS_INTS, MPS_FLOAT, 0};
static const uint8_t convolution_fields[] = {MPS_LIKE, MPS_LIKE, MPS_LIKE, MPS_RESULT, MPS_INT,
                                             MPS_INT,  MPS_INT,  MPS_INT,  MPS_INT,    MPS_INT,
                                             MPS_INT,  MPS_INT,  MPS_INT,  0};
static const uint8_t max_pool_fields[] = {
    MPS_LIKE, MPS_INT, MPS_INT,  MPS_INT,    MPS_INT,    MPS_INT,    MPS_INT,      MPS_INT, MPS_INT,
    MPS_INT,  MPS_INT, MPS_BOOL, MPS_UNUSED, MPS_UNUSED, MPS_RESULT, MPS_RESULT_2, 0};
static const uint8_t average_pool_fields[] = {
    MPS_LIKE, MPS_INT, MPS_INT, MPS_INT,  MPS_INT,  MPS_INT, MPS_INT,    MPS_INT,
    MPS_INT,  MPS_INT, MPS_INT, MPS_BOOL, MPS_BOOL, MPS_INT, MPS_RESULT, 0};
static const uint8_t batch_norm_fields[] = {MPS_LIKE,   MPS_TENSOR,   MPS_TENSOR, MPS_TENSOR,
                                            MPS_TENSOR, MPS_FLOAT,    MPS_FLOAT,  MPS_RESULT_2,
                                            MPS_RESULT, MPS_RESULT_3, 0};
static const uint8_t layer_norm_fields[] = {MPS_LIKE,   MPS_INTS,     MPS_TENSOR,
                                            MPS_TENSOR, MPS_FLOAT,    MPS_RESULT_2,
                                            MPS_RESULT, MPS_RESULT_3, 0};
static const uint8_t groups_fields[] = {MPS_TENSOR, MPS_RESULT, MPS_TENSOR, MPS_TENSOR, 0};

/* In the order of the schema's union. Any node may have bounds, and Clamp has nothing else. A Cast
 * gives its result's declared type, so those that use_fp16 makes of a value onto itself do nothing.
 */
static const pt_mps_kind kinds[] = {
    {"HardTanh", hard_tanh_fields, "aten::hardtanh"},
    {"ReLU", relu_fields, "aten::relu"},
    {"GELU", gelu_fields, "aten::gelu"},
    {"LeakyReLU", leaky_relu_fields, "aten::leaky_relu"},
    {"Softmax", along_axis_fields, "aten::_softmax"},
    {"LogSoftmax", along_axis_fields, "aten::_log_softmax"},
    {"Add", with_alpha_fields, "aten::add"},
    {"Sub", with_alpha_fields, "aten::sub"},
    {"Mul", binary_fields, "aten::mul"},
    {"Div", with_mode_fields, .lower = divide},
    {"Fmod", binary_fields, "aten::fmod"},
    {"Remainder", binary_fields, "aten::remainder"},
    {"Min", binary_fields, "aten::minimum"},
    {"Max", binary_fields, "aten::maximum"},
    {"Pow", binary_fields, "aten::pow"},
    {"Atan2", binary_fields, "aten::atan2"},
    {"BitwiseAnd", binary_fields, "aten::bitwise_and"},
    {"BitwiseOr", binary_fields, "aten::bitwise_or"},
    {"BitwiseXor", binary_fields, "aten::bitwise_xor"},
    {"Minimum", binary_fields, "aten::minimum"},
    {"Exp", unary_fields, "aten::exp"},
    {"Exp2", unary_fields, .lower = power_of_two},
    {"Reciprocal", unary_fields, "aten::reciprocal"},
    {"Sqrt", unary_fields, "aten::sqrt"},
    {"Neg", unary_fields, "aten::neg"},
    {"Log", unary_fields, "aten::log"},
    {"Log10", unary_fields, "aten::log10"},
    {"Log2", unary_fields, "aten::log2"},
    {"Erf", unary_fields, "aten::erf"},
    {"Floor", unary_fields, "aten::floor"},
    {"Ceil", unary_fields, "aten::ceil"},
    {"Rsqrt", unary_fields, "aten::rsqrt"},
    {"Sigmoid", unary_fields, "aten::sigmoid"},
    {"Sin", unary_fields, "aten::sin"},
    {"Sign", unary_fields, "aten::sign"},
    {"Cos", unary_fields, "aten::cos"},
    {"Tan", unary_fields, "aten::tan"},
    {"Abs", unary_fields, "aten::abs"},
    {"Asin", unary_fields, "aten::asin"},
    {"Acos", unary_fields, "aten::acos"},
    {"Atan", unary_fields, "aten::atan"},
    {"Sinh", unary_fields, "aten::sinh"},
    {"Cosh", unary_fields, "aten::cosh"},
    {"Tanh", unary_fields, "aten::tanh"},
    {"Asinh", unary_fields, "aten::asinh"},
    {"Acosh", unary_fields, "aten::acosh"},
    {"Atanh", unary_fields, "aten::atanh"},
    {"BitwiseNot", unary_fields, "aten::bitwise_not"},
    {"Isnan", of_any_fields, "aten::isnan"},
    {"Isinf", of_any_fields, "aten::isinf"},
    {"Round", unary_fields, "aten::round"},
    {"LogicalNot", of_any_fields, "aten::logical_not"},
    {"MatMul", product_fields, "aten::bmm"},
    {"Addmm", addmm_fields, "aten::addmm"},
    {"Full", full_fields, "aten::full"},
    {"FullLike", full_like_fields, "aten::full_like"},
    {"Clamp", unary_fields, "aten::clone"},
    {"Where", where_fields, "aten::where"},
    {"IndexSelect", index_select_fields, "aten::index_select"},
    {"Embedding", embedding_fields, "aten::embedding"},
    {"IndexTensor", index_tensor_fields, "aten::index"},
    {"IndexPut", index_put_fields, "aten::index_put"},
    {"Scatter", scatter_fields, .lower = scatter},
    {"Mean", mean_fields, "aten::mean"},
    {"Permute", with_list_fields, "aten::permute"},
    {"View", with_list_fields, "aten::view"},
    {"Expand", with_list_fields, "aten::expand"},
    {"Cat", cat_fields, "aten::cat"},
    {"Squeeze", squeeze_fields, "aten::squeeze"},
    {"Unsqueeze", along_axis_fields, "aten::unsqueeze"},
    {"Select", select_fields, "aten::select"},
    {"Slice", slice_fields, .lower = slice},
    {"PixelShuffle", along_axis_fields, "aten::pixel_shuffle"},
    {"SplitWithSizes", split_fields, "aten::split_with_sizes"},
    {"Cast", of_any_fields, "aten::_to_copy"},
    {"Conv2D", convolution_fields, .lower = pt_mps_convolution},
    {"DepthwiseConv2D", convolution_fields, .lower = pt_mps_convolution},
    {"Eq", comparison_fields, "aten::eq"},
    {"Ne", comparison_fields, "aten::ne"},
    {"Ge", comparison_fields, "aten::ge"},
    {"Gt", comparison_fields, "aten::gt"},
    {"Le", comparison_fields, "aten::le"},
    {"Lt", comparison_fields, "aten::lt"},
    {"BatchNorm", batch_norm_fields, .lower = batch_norm},
    {"LayerNorm", layer_norm_fields, "aten::native_layer_norm"},
    {"MaxPool2DWithIndices", max_pool_fields, .lower = pt_mps_max_pool},
    {"AvgPool2D", average_pool_fields, .lower = pt_mps_average_pool},
    {"ConstantPadND", pad_fields, "aten::constant_pad_nd"},
    {"Arange", range_fields, .lower = arange},
    {"DequantizePerChannelGroup", groups_fields,
     "quantized_decomposed::dequantize_per_channel_group"},
};

const pt_mps_kind *pt_mps_find_kind(uint8_t tag)
{
    return tag >= 1 && tag <= PT_COUNT(kinds) ? &kinds[tag - 1] : NULL;
}
