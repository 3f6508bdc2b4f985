/* Calls of the operators that an app registers. */
#include "format/pte/method.h"

typedef PT_LIST(pt_value *) value_list;

/* The function sees the dtypes of the file, and not the wider ones that the graph computes in. */
static void add_input(pt_graph *g, value_list *inputs, const pt_aten_value *value)
{
    pt_value *x = pt_pte_as_tensor(g, value);
    if (value->kind == PT_ATEN_TENSOR)
        x = pt_cast(g, x, pt_pte_stored_dtype(value->dtype));
    pt_graph_check_memory(g, PT_PUSH(&g->arena, inputs, x));
}

static bool lists_tensors(const pt_aten_value *value)
{
    return value->kind == PT_ATEN_LIST && value->count &&
           (value->items[0].kind == PT_ATEN_TENSOR || value->items[0].kind == PT_ATEN_NONE);
}

void pt_pte_call_custom(const pteron_custom_op *op, pt_aten_call *call)
{
    pt_graph *g = call->g;
    value_list inputs = {0};
    for (size_t i = 0; i < call->arg_count; i++) {
        const pt_aten_value *arg = &call->args[i];
        bool is_spread = lists_tensors(arg);
        for (size_t k = 0; k < (is_spread ? arg->count : 1); k++)
            add_input(g, &inputs, is_spread ? &arg->items[k] : arg);
    }

    pt_result_type *types = PT_SCRATCH(g, pt_result_type, call->result_count);
    pt_value **results = PT_SCRATCH(g, pt_value *, call->result_count);
    if (!types || !results)
        return;
    for (size_t i = 0; i < call->result_count; i++) {
        const pt_aten_declared *declared = &call->declared[i];
        if (!declared->dtype)
            pt_unsupported(g, "result %zu of the custom operator is not a tensor", i);
        types[i] = (pt_result_type){pt_pte_stored_dtype(declared->dtype), pt_pte_shape(g, declared),
                                    !declared->is_static};
    }

    pt_callee callee = {op->function, op->context, call->result_count, types};
    pt_call(g, &callee, inputs.at, inputs.count, results);
    for (size_t i = 0; i < call->result_count && pt_graph_ok(g); i++)
        call->results[i] =
            pt_pte_from_tensor(g, PT_ATEN_TENSOR, call->declared[i].dtype, results[i]);
}
