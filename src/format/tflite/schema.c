#include "format/tflite/schema.h"

#include "base/checked.h"
#include "base/dtype.h"
#include "base/error.h"

#include <math.h>

enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };

static const pteron_dtype dtypes[] = {
    [0] = PTERON_FLOAT32, [1] = PTERON_FLOAT16,  [2] = PTERON_INT32,       [3] = PTERON_UINT8,
    [4] = PTERON_INT64,   [6] = PTERON_BOOL,     [7] = PTERON_INT16,       [8] = PTERON_COMPLEX64,
    [9] = PTERON_INT8,    [10] = PTERON_FLOAT64, [11] = PTERON_COMPLEX128, [12] = PTERON_UINT64,
    [15] = PTERON_UINT32, [16] = PTERON_UINT16,  [17] = PTERON_INT4,       [18] = PTERON_BFLOAT16,
    [19] = PTERON_INT2,   [20] = PTERON_UINT4,
};

/* clang-format off */
static const char *const builtin_names[] = {
    [0] = "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D",
    "DEPTH_TO_SPACE", "DEQUANTIZE", "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED",
    [10] = "HASHTABLE_LOOKUP", "L2_NORMALIZATION", "L2_POOL_2D", "LOCAL_RESPONSE_NORMALIZATION",
    "LOGISTIC", "LSH_PROJECTION", "LSTM", "MAX_POOL_2D", "MUL", "RELU",
    [20] = "RELU_N1_TO_1", "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RNN", "SOFTMAX",
    "SPACE_TO_DEPTH", "SVDF", "TANH", "CONCAT_EMBEDDINGS",
    [30] = "SKIP_GRAM", "CALL", "CUSTOM", "EMBEDDING_LOOKUP_SPARSE", "PAD",
    "UNIDIRECTIONAL_SEQUENCE_RNN", "GATHER", "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND", "TRANSPOSE",
    [40] = "MEAN", "SUB", "DIV", "SQUEEZE", "UNIDIRECTIONAL_SEQUENCE_LSTM", "STRIDED_SLICE",
    "BIDIRECTIONAL_SEQUENCE_RNN", "EXP", "TOPK_V2", "SPLIT",
    [50] = "LOG_SOFTMAX", "DELEGATE", "BIDIRECTIONAL_SEQUENCE_LSTM", "CAST", "PRELU", "MAXIMUM",
    "ARG_MAX", "MINIMUM", "LESS", "NEG",
    [60] = "PADV2", "GREATER", "GREATER_EQUAL", "LESS_EQUAL", "SELECT", "SLICE", "SIN",
    "TRANSPOSE_CONV", "SPARSE_TO_DENSE", "TILE",
    [70] = "EXPAND_DIMS", "EQUAL", "NOT_EQUAL", "LOG", "SUM", "SQRT", "RSQRT", "SHAPE", "POW",
    "ARG_MIN",
    [80] = "FAKE_QUANT", "REDUCE_PROD", "REDUCE_MAX", "PACK", "LOGICAL_OR", "ONE_HOT",
    "LOGICAL_AND", "LOGICAL_NOT", "UNPACK", "REDUCE_MIN",
    [90] = "FLOOR_DIV", "REDUCE_ANY", "SQUARE", "ZEROS_LIKE", "FILL", "FLOOR_MOD", "RANGE",
    "RESIZE_NEAREST_NEIGHBOR", "LEAKY_RELU", "SQUARED_DIFFERENCE",
    [100] = "MIRROR_PAD", "ABS", "SPLIT_V", "UNIQUE", "CEIL", "REVERSE_V2", "ADD_N", "GATHER_ND",
    "COS", "WHERE",
    [110] = "RANK", "ELU", "REVERSE_SEQUENCE", "MATRIX_DIAG", "QUANTIZE", "MATRIX_SET_DIAG",
    "ROUND", "HARD_SWISH", "IF", "WHILE",
    [120] = "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND", "SELECT_V2",
    "DENSIFY", "SEGMENT_SUM", "BATCH_MATMUL", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CUMSUM",
    "CALL_ONCE",
    [130] = "BROADCAST_TO", "RFFT2D", "CONV_3D", "IMAG", "REAL", "COMPLEX_ABS", "HASHTABLE",
    "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE",
    [140] = "REDUCE_ALL", "CONV_3D_TRANSPOSE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE",
    "BROADCAST_ARGS", "RANDOM_STANDARD_NORMAL", "BUCKETIZE", "RANDOM_UNIFORM", "MULTINOMIAL",
    [150] = "GELU", "DYNAMIC_UPDATE_SLICE", "RELU_0_TO_1", "UNSORTED_SEGMENT_PROD",
    "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_SUM", "ATAN2", "UNSORTED_SEGMENT_MIN", "SIGN",
    "BITCAST",
    [160] = "BITWISE_XOR", "RIGHT_SHIFT", "STABLEHLO_LOGISTIC", "STABLEHLO_ADD", "STABLEHLO_DIVIDE",
    "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_RESHAPE", "STABLEHLO_CLAMP",
    "STABLEHLO_CONCATENATE",
    [170] = "STABLEHLO_BROADCAST_IN_DIM", "STABLEHLO_CONVOLUTION", "STABLEHLO_SLICE",
    "STABLEHLO_CUSTOM_CALL", "STABLEHLO_REDUCE", "STABLEHLO_ABS", "STABLEHLO_AND",
    "STABLEHLO_COSINE", "STABLEHLO_EXPONENTIAL", "STABLEHLO_FLOOR",
    [180] = "STABLEHLO_LOG", "STABLEHLO_MINIMUM", "STABLEHLO_NEGATE", "STABLEHLO_OR",
    "STABLEHLO_POWER", "STABLEHLO_REMAINDER", "STABLEHLO_RSQRT", "STABLEHLO_SELECT",
    "STABLEHLO_SUBTRACT", "STABLEHLO_TANH",
    [190] = "STABLEHLO_SCATTER", "STABLEHLO_COMPARE", "STABLEHLO_CONVERT",
    "STABLEHLO_DYNAMIC_SLICE", "STABLEHLO_DYNAMIC_UPDATE_SLICE", "STABLEHLO_PAD", "STABLEHLO_IOTA",
    "STABLEHLO_DOT_GENERAL", "STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SORT",
    [200] = "STABLEHLO_WHILE", "STABLEHLO_GATHER", "STABLEHLO_TRANSPOSE", "DILATE",
    "STABLEHLO_RNG_BIT_GENERATOR", "REDUCE_WINDOW", "STABLEHLO_COMPOSITE", "STABLEHLO_SHIFT_LEFT",
    "STABLEHLO_CBRT", "STABLEHLO_CASE",
};
/* clang-format on */

pteron_dtype pt_tfl_dtype(pt_fb_table tensor)
{
    size_t type = pt_fb_u8(tensor, TENSOR_TYPE);
    return type < PT_COUNT(dtypes) ? dtypes[type] : PTERON_NO_DTYPE;
}

pt_tfl_coding pt_tfl_declared_coding(pt_fb_table tensor)
{
    pt_fb_table quantization = pt_fb_child(tensor, TENSOR_QUANTIZATION);
    pt_fb_vector scales = pt_fb_list(quantization, QUANTIZATION_SCALE, 4);
    pt_fb_vector zeros = pt_fb_list(quantization, QUANTIZATION_ZERO_POINT, 8);
    float scale = scales.count ? (float)pt_fb_real_at(scales, 0) : 0;
    if (!isfinite(scale) || scale == 0)
        return (pt_tfl_coding){0};
    return (pt_tfl_coding){scale, zeros.count ? (int32_t)pt_fb_int_at(zeros, 0) : 0};
}

pt_tfl_coding pt_tfl_coding_of(pt_fb_table tensor)
{
    return pt_is_integer(pt_tfl_dtype(tensor)) ? pt_tfl_declared_coding(tensor)
                                               : (pt_tfl_coding){0};
}

static bool is_negative(pt_fb_table tensor, int field, size_t axis)
{
    pt_fb_vector extents = pt_fb_list(tensor, field, 4);
    return axis < extents.count && pt_fb_int_at(extents, axis) < 0;
}

bool pt_tfl_axis_is_open(pt_fb_table tensor, size_t axis)
{
    return is_negative(tensor, TENSOR_SHAPE_SIGNATURE, axis) ||
           is_negative(tensor, TENSOR_SHAPE, axis);
}

int64_t pt_tfl_declared_extent(pt_fb_table tensor, size_t axis)
{
    int64_t extent = pt_fb_int_at(pt_fb_list(tensor, TENSOR_SHAPE, 4), axis);
    return extent < 0 ? 1 : extent;
}

pt_bytes pt_tfl_payload(pt_fb_table table, int data_field, int offset_field, int size_field)
{
    uint64_t offset = pt_fb_u64(table, offset_field);
    if (offset <= 1) /* The converter leaves a 1 where it had nothing to append. */
        return pt_fb_string(table, data_field);
    pt_span part;
    if (!pt_span_part(table.fb->span, offset, pt_fb_u64(table, size_field), &part))
        table.fb->damaged = true;
    return pt_fb_read(table.fb, part);
}

pt_bytes pt_tfl_buffer(pt_fb_table model, size_t index)
{
    pt_fb_vector buffers = pt_fb_tables(model, MODEL_BUFFERS);
    if (!index && !buffers.count)
        return (pt_bytes){0};
    return pt_tfl_payload(pt_fb_child_at(buffers, index), BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE);
}

pt_fb_table pt_tfl_code_of(pt_fb_table model, pt_fb_table operation)
{
    return pt_fb_child_at(pt_fb_tables(model, MODEL_OPERATOR_CODES),
                          pt_fb_u32(operation, OPERATOR_CODE));
}

/* Old files fill only the narrow field, and it holds 127 for any code above that. */
int64_t pt_tfl_builtin_code(pt_fb_table code)
{
    return pt_max(pt_fb_int(code, CODE_NARROW_BUILTIN, 1, 0), pt_fb_i32(code, CODE_BUILTIN));
}

const char *pt_tfl_builtin_name(int64_t code)
{
    return (uint64_t)code < PT_COUNT(builtin_names) ? builtin_names[code] : NULL;
}
