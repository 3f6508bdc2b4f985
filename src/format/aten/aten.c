/* Finding an operator's row, and what every call goes through on its way in and out. */
#include "format/aten/operator.h"
#include "graph/declared.h"

#include <string.h>

/* The complex rows come last, since some share a name with a row for real numbers. */
static const pt_aten_op *const families[] = {
    pt_aten_view_ops,   pt_aten_binary_ops, pt_aten_unary_ops,    pt_aten_product_ops,
    pt_aten_join_ops,   pt_aten_index_ops,  pt_aten_reduce_ops,   pt_aten_norm_ops,
    pt_aten_window_ops, pt_aten_sample_ops, pt_aten_creation_ops, pt_aten_quantized_ops,
    pt_aten_scalar_ops, pt_aten_llm_ops,    pt_aten_backward_ops, pt_aten_complex_ops,
};

static const pt_aten_op *find_in(const pt_aten_op *family, const char *name, const char *suffix)
{
    size_t length = strlen(name);
    for (const pt_aten_op *op = family; op->name; op++)
        if (strncmp(op->name, name, length) == 0 && strcmp(op->name + length, suffix) == 0)
            return op;
    return NULL;
}

static const pt_aten_op *find_anywhere(const char *name, const char *suffix)
{
    const pt_aten_op *op = NULL;
    for (size_t i = 0; i < PT_COUNT(families) && !op; i++)
        op = find_in(families[i], name, suffix);
    return op;
}

const pt_aten_op *pt_aten_find(const char *name)
{
    const pt_aten_op *op = find_anywhere(name, "");
    return op ? op : find_anywhere(name, "_copy");
}

static bool involves_complex(const pt_aten_call *call)
{
    for (size_t i = 0; i < call->arg_count; i++) {
        pt_aten_call list = pt_arg_list(call, i);
        for (size_t item = 0; item < list.arg_count; item++)
            if (list.args[item].kind == PT_ATEN_TENSOR && pt_is_complex(list.args[item].dtype))
                return true;
    }
    for (size_t i = 0; i < call->result_count; i++)
        if (pt_is_complex(call->declared[i].dtype))
            return true;
    return false;
}

static pt_value *lower_complex(const pt_aten_op *op, pt_aten_call *call)
{
    const pt_aten_op *own = find_in(pt_aten_complex_ops, op->name, "");
    if (own) {
        call->variant = own->variant;
        return own->lower(call);
    }
    if (op->linear)
        return pt_aten_by_parts(op, call);
    return pt_unsupported(call->g, "%s is not supported for complex tensors", op->name);
}

static void conform(pt_aten_call *call, size_t i)
{
    pt_graph *g = call->g;
    const pt_aten_declared *declared = &call->declared[i];
    pt_aten_value *result = &call->results[i];
    if (!declared->dtype)
        return;
    pt_value *x = result->tensor;
    if (result->kind != PT_ATEN_TENSOR)
        x = pt_invalid(g, "result %zu is a tensor, and the operator has no such result", i);
    x = pt_as_declared(g, pt_cast(g, x, pt_compute_dtype(declared->dtype)), declared->dtype);
    pt_result_set(call, i, pt_to_rank(g, x, declared->rank + pt_is_complex(declared->dtype)));
    result->dtype = declared->dtype;
}

void pt_aten_lower(const pt_aten_op *op, pt_aten_call *call)
{
    for (size_t i = 0; i < call->result_count; i++)
        call->results[i] = (pt_aten_value){PT_ATEN_NONE};
    call->variant = op->variant;
    pt_value *first = involves_complex(call) ? lower_complex(op, call) : op->lower(call);
    if (first)
        pt_result_set(call, 0, first);

    /* An in-place operator's result is its first argument. */
    if (first && op->mutates & PT_ARG(0) && pt_graph_ok(call->g))
        call->args[0].tensor = first;
    for (size_t i = 0; i < call->result_count; i++)
        conform(call, i);
}

pteron_dtype pt_aten_dtype(int64_t scalar_type)
{
    /* 12 to 14 are PyTorch's quantized types, which are stored as plain integers. */
    static const pteron_dtype dtypes[] = {
        [0] = PTERON_UINT8,       [1] = PTERON_INT8,    [2] = PTERON_INT16,
        [3] = PTERON_INT32,       [4] = PTERON_INT64,   [5] = PTERON_FLOAT16,
        [6] = PTERON_FLOAT32,     [7] = PTERON_FLOAT64, [9] = PTERON_COMPLEX64,
        [10] = PTERON_COMPLEX128, [11] = PTERON_BOOL,   [12] = PTERON_INT8,
        [13] = PTERON_UINT8,      [14] = PTERON_INT32,  [15] = PTERON_BFLOAT16,
        [22] = PTERON_UINT16,     [27] = PTERON_UINT16, [28] = PTERON_UINT32,
        [29] = PTERON_UINT64,
    };
    return (uint64_t)scalar_type < PT_COUNT(dtypes) ? dtypes[scalar_type] : PTERON_NO_DTYPE;
}
