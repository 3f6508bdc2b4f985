/* Custom operators that the app supplies. */
#include "format/tflite/operator.h"

/* The function gets the stored inputs that are present, and then the options as uint8, if the
 * operator has any. */
static pt_value *call_supplied(pt_graph *g, const pt_tfl_op *op)
{
    pt_value **inputs = PT_SCRATCH(g, pt_value *, op->inputs.count + 1);
    pt_value **results = PT_SCRATCH(g, pt_value *, op->outputs.count);
    pt_result_type *types = PT_SCRATCH(g, pt_result_type, op->outputs.count);
    if (!inputs || !results || !types)
        return NULL;
    size_t count = 0;
    for (size_t i = 0; i < op->inputs.count; i++)
        if (pt_tfl_has(op, i))
            inputs[count++] = pt_tfl_input(op, i);
    pt_bytes options = pt_tfl_custom_options(op);
    pt_shape length = PT_SHAPE(g, pt_int_of(g, (int64_t)options.size));
    if (options.size)
        inputs[count++] = pt_constant_in_file(g, PTERON_UINT8, &length, options);

    for (size_t i = 0; i < op->outputs.count; i++) {
        pt_tfl_tensor *t = pt_tfl_result(op, i);
        types[i] = (pt_result_type){pt_compute_dtype(t->dtype), pt_tfl_declared_shape(t)};
        for (size_t axis = 0; axis < (size_t)types[i].shape.rank; axis++)
            types[i].is_bound |= pt_tfl_axis_is_open(t->table, axis);
    }
    pt_callee callee = {op->supplied->function, op->supplied->context, op->outputs.count, types};
    pt_call(g, &callee, inputs, count, results);
    for (size_t i = 0; i < op->outputs.count && pt_graph_ok(g); i++)
        pt_tfl_yield(op, i, results[i]);
    return NULL;
}

const pt_tfl_row pt_tfl_supplied = {.import = call_supplied};
