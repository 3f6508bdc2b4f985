#include "graph/op.h"

static const pt_op_info *const rows[PT_OP_COUNT] = {
    [PT_OP_PARAMETER] = &pt_op_parameter,
    [PT_OP_CONSTANT] = &pt_op_constant,
    [PT_OP_RESHAPE] = &pt_op_reshape,
    [PT_OP_TRANSPOSE] = &pt_op_transpose,
    [PT_OP_SLICE] = &pt_op_slice,
    [PT_OP_BROADCAST] = &pt_op_broadcast,
    [PT_OP_STRIDED] = &pt_op_strided,
    [PT_OP_SCALAR] = &pt_op_scalar,
    [PT_OP_ITEM] = &pt_op_item,
    [PT_OP_GUARD] = &pt_op_guard,
    [PT_OP_STATE_READ] = &pt_op_state_read,
    [PT_OP_STATE_WRITE] = &pt_op_state_write,
    [PT_OP_IF] = &pt_op_if,
    [PT_OP_WHILE] = &pt_op_while,
    [PT_OP_CALL] = &pt_op_call,
    [PT_OP_COPY] = &pt_op_copy,
    [PT_OP_MAP] = &pt_op_map,
    [PT_OP_IOTA] = &pt_op_iota,
    [PT_OP_CONCAT] = &pt_op_concat,
    [PT_OP_PAD] = &pt_op_pad,
    [PT_OP_GATHER] = &pt_op_gather,
    [PT_OP_SCATTER] = &pt_op_scatter,
    [PT_OP_NONZERO] = &pt_op_nonzero,
    [PT_OP_REDUCE] = &pt_op_reduce,
    [PT_OP_ARG_REDUCE] = &pt_op_arg_reduce,
    [PT_OP_SCAN] = &pt_op_scan,
    [PT_OP_SORT] = &pt_op_sort,
    [PT_OP_FFT] = &pt_op_fft,
    [PT_OP_SOFTMAX] = &pt_op_softmax,
    [PT_OP_NORM] = &pt_op_norm,
    [PT_OP_CONV] = &pt_op_conv,
    [PT_OP_MATMUL] = &pt_op_matmul,
    [PT_OP_POOL] = &pt_op_pool,
    [PT_OP_RESIZE] = &pt_op_resize,
    [PT_OP_ATTENTION] = &pt_op_attention,
    [PT_OP_ROPE] = &pt_op_rope,
    [PT_OP_CHOOSE_QPARAMS] = &pt_op_choose_qparams,
};

const pt_op_info *pt_op_row(pt_op op)
{
    return rows[op];
}
