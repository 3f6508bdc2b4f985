/* Where values enter and leave a graph: parameters, constants and results. */
#include "graph/build.h"
#include "graph/op.h"

static void infer_declared(pt_graph *g, pt_node *node)
{
    if (!node->types || node->output_count != 1)
        pt_invalid(g, "a %s has no type", pt_op_row(node->op)->name);
}

const pt_op_info pt_op_parameter = {
    .name = "parameter",
    .traits = PT_TRAIT_EFFECT | PT_TRAIT_UNIQUE,
    .infer = infer_declared,
};

const pt_op_info pt_op_constant = {
    .name = "constant",
    .infer = infer_declared,
};

static pt_value *add_parameter(pt_graph *g, const pt_type *type)
{
    pt_value *v = pt_emit(g, &(pt_node){.op = PT_OP_PARAMETER, .output_count = 1, .types = type});
    pt_graph_check_memory(g, PT_PUSH(&g->arena, &g->block->parameters, v));
    return v;
}

pt_value *pt_input(pt_graph *g, pteron_dtype dtype, const pt_shape *shape)
{
    pt_type type = {.dtype = dtype, .shape = *shape};
    for (int axis = 0; axis < shape->rank; axis++) {
        pt_input_extent *extent = shape->dim[axis]->input;
        if (!extent && !pt_is_static(shape->dim[axis]))
            return pt_invalid(g, "extent %d of an input depends on other values", axis);
        if (extent && !extent->is_bound) {
            extent->is_bound = true;
            type.open_axes |= 1U << axis;
        }
    }
    return add_parameter(g, &type);
}

pt_value *pt_block_parameter(pt_graph *g, const pt_value *initial, uint32_t varying)
{
    if (!initial)
        return pt_invalid(g, "a value that a loop carries is missing");
    pt_type type = {initial->dtype, varying & ((1U << initial->shape.rank) - 1), initial->shape};
    for (int axis = 0; axis < type.shape.rank; axis++)
        if (varying >> axis & 1)
            type.shape.dim[axis] = pt_int_symbol(g, 0, INT64_MAX, true);
    return add_parameter(g, &type);
}

void pt_output(pt_graph *g, pt_value *x)
{
    if (!x)
        x = pt_invalid(g, "output %zu is never computed", g->block->results.count);
    pt_graph_check_memory(g, PT_PUSH(&g->arena, &g->block->results, x));
}
