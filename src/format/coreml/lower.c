#include "format/coreml/lower.h"
#include "graph/declared.h"

#include "format/coreml/call.h"

/* As the protobuf and the text spell them, from iOS 15 on. */
static const char *const opsets[] = {"CoreML5", "CoreML6", "CoreML7", "CoreML8", "CoreML9", "ios15",
                                     "ios16",   "ios17",   "ios18",   "ios19",   "ios26"};

static const pt_mil_op *const families[] = {
    pt_mil_weight_ops,  pt_mil_elementwise_ops, pt_mil_shape_ops,    pt_mil_network_ops,
    pt_mil_slicing_ops, pt_mil_reduction_ops,   pt_mil_indexing_ops, pt_mil_image_ops,
    pt_mil_control_ops, pt_mil_recurrent_ops,   pt_mil_random_ops,
};

struct pt_mil_scope {
    const pt_mil_scope *outer;
    const pt_mil_invocation *invocation;
    size_t *lowered; /* A loop's condition is lowered twice, so nesting could double the work. */
    pt_table names;
};

static const pt_mil_op *find_op(pt_bytes type)
{
    for (size_t i = 0; i < PT_COUNT(families); i++)
        for (const pt_mil_op *op = families[i]; op->name; op++)
            if (pt_bytes_equal(type, op->name))
                return op;
    return NULL;
}

static void find_missing_in(const pt_mil_block *block, pt_missing *missing)
{
    for (size_t i = 0; i < block->operations.count; i++) {
        const pt_mil_operation *operation = block->operations.at[i];
        if (!find_op(operation->type))
            pt_missing_add(missing, "mil::%.*s", PT_NAME(operation->type));
        for (size_t k = 0; k < operation->blocks.count; k++)
            find_missing_in(operation->blocks.at[k], missing);
    }
}

void pt_mil_find_missing(const pt_mil_function *function, pt_missing *missing)
{
    size_t i = 0;
    while (i < PT_COUNT(opsets) && !pt_bytes_equal(function->opset, opsets[i]))
        i++;
    if (i == PT_COUNT(opsets))
        pt_missing_add(missing, "the opset %.*s", PT_NAME(function->opset));
    find_missing_in(&function->body, missing);
}

/* ---- Names ---- */

static void define(pt_mil_scope *scope, pt_bytes name, pt_mil_value value)
{
    pt_graph *g = scope->invocation->g;
    pt_mil_value *kept = PT_SCRATCH(g, pt_mil_value, 1);
    if (!kept)
        return;
    *kept = value;
    pt_graph_check_memory(g, pt_names_put(&scope->names, &g->arena, name, kept));
}

static pt_mil_value look_up(const pt_mil_scope *scope, pt_bytes name)
{
    pt_graph *g = scope->invocation->g;
    for (; scope; scope = scope->outer) {
        const pt_mil_value *value = pt_names_get(&scope->names, name);
        if (value)
            return *value;
    }
    return (pt_mil_value){pt_invalid(g, "nothing defines '%.*s'", PT_NAME(name))};
}

/* ---- Operations ---- */

pt_value *pt_mil_require_shape(pt_graph *g, pt_value *x, int rank, const int64_t *extents)
{
    x = pt_to_rank(g, x, rank);
    pt_shape shape = x->shape;
    for (int axis = 0; axis < rank; axis++)
        if (extents[axis] != PT_MIL_UNKNOWN)
            shape.dim[axis] = pt_require_equal(g, shape.dim[axis], pt_int_of(g, extents[axis]),
                                               "an extent that the program declares");
    return pt_shape_same(&shape, &x->shape) ? x : pt_reshape(g, x, &shape);
}

/* Whether x could have the declared shape, give or take leading 1s. */
static bool could_have(const pt_value *x, const pt_mil_type *type)
{
    bool could = type->rank != PT_MIL_UNKNOWN;
    for (int back = 1; could && (back <= type->rank || back <= x->shape.rank); back++) {
        int64_t declared = back <= type->rank ? type->shape[type->rank - back] : 1;
        pt_int extent = back <= x->shape.rank ? x->shape.dim[x->shape.rank - back] : NULL;
        could = declared == PT_MIL_UNKNOWN ||
                (extent ? extent->low <= declared && declared <= extent->high : declared == 1);
    }
    return could;
}

/* Gives x its declared type, which settles extents that only the file knows to be constant. Halves
 * are computed as float32, so the casts between the two do nothing.
 *
 * Where the shapes disagree, the operation's definition wins: coremltools infers some of them
 * wrongly, such as that of a select whose condition is its largest operand. */
static pt_value *conform(pt_graph *g, pt_value *x, const pt_mil_type *type)
{
    if (type->kind != PT_MIL_TENSOR || (type->element && !type->element->dtype))
        return x;
    if (!type->element)
        return pt_unsupported(g, "a tensor has an element type that is unknown");
    pteron_dtype dtype = pt_compute_dtype(type->element->dtype);
    if (pt_compute_dtype(x->dtype) != dtype)
        x = pt_cast(g, x, dtype);
    x = pt_as_declared(g, x, type->element->dtype);
    return could_have(x, type) ? pt_mil_require_shape(g, x, type->rank, type->shape) : x;
}

static void name_origin(const pt_mil_invocation *invocation, const pt_mil_operation *operation)
{
    pt_bytes name = operation->results.count ? operation->results.at[0]->name : pt_name_of("");
    pt_graph_at(invocation->g, "%s, %.*s '%.*s'", invocation->place, PT_NAME(operation->type),
                PT_NAME(name));
}

static pt_mil_call *begin_call(pt_mil_scope *scope, const pt_mil_operation *operation, int variant)
{
    pt_graph *g = scope->invocation->g;
    pt_mil_call *c = PT_SCRATCH(g, pt_mil_call, 1);
    pt_mil_value *values =
        PT_SCRATCH(g, pt_mil_value, operation->arguments.count + operation->results.count);
    if (!c || !values)
        return NULL;
    *c = (pt_mil_call){g, operation, variant, scope, values, values + operation->arguments.count};
    for (size_t i = 0; i < operation->arguments.count; i++) {
        const pt_mil_argument *argument = &operation->arguments.at[i];
        values[i] = argument->literal ? pt_mil_constant(g, argument->literal)
                                      : look_up(scope, argument->name);
    }
    return pt_graph_ok(g) ? c : NULL;
}

static void lower_operation(pt_mil_scope *scope, const pt_mil_operation *operation)
{
    pt_graph *g = scope->invocation->g;
    const pt_mil_op *op = find_op(operation->type);
    name_origin(scope->invocation, operation);
    pt_graph_note_operator(g, "%.*s", PT_NAME(operation->type));
    if (++*scope->lowered > PT_MAX_NODES)
        pt_unsupported(g, "the program expands to more than %u operations", PT_MAX_NODES);
    pt_mil_call *c = op ? begin_call(scope, operation, op->variant) : NULL;
    if (!c)
        return;
    pt_value *first = op->lower(c);
    if (first)
        pt_mil_yield(c, 0, first);
    for (size_t i = 0; i < operation->results.count && pt_graph_ok(g); i++) {
        pt_mil_value result = c->results[i];
        if (!result.tensor && !result.literal)
            pt_invalid(g, "it declares %zu results, and has %zu", operation->results.count, i);
        if (result.tensor && !result.is_spread)
            result.tensor = conform(g, result.tensor, &operation->results.at[i]->type);
        result.source = c;
        define(scope, operation->results.at[i]->name, result);
    }
}

static void lower_operations(pt_mil_scope *scope, const pt_mil_block *block)
{
    for (size_t i = 0; i < block->operations.count && pt_graph_ok(scope->invocation->g); i++)
        lower_operation(scope, block->operations.at[i]);
}

void pt_mil_lower_block(const pt_mil_call *c, size_t index, const pt_mil_value *parameters,
                        size_t parameter_count, pt_mil_value *results, size_t result_count)
{
    const pt_mil_block *block =
        index < c->operation->blocks.count ? c->operation->blocks.at[index] : NULL;
    if (!block || block->parameters.count != parameter_count ||
        block->results.count != result_count) {
        pt_invalid(c->g, "it needs a block %zu with %zu parameters and %zu results", index,
                   parameter_count, result_count);
        return;
    }
    pt_mil_scope scope = {c->scope, c->scope->invocation, c->scope->lowered};
    for (size_t i = 0; i < parameter_count; i++)
        define(&scope, block->parameters.at[i]->name, parameters[i]);
    lower_operations(&scope, block);
    name_origin(scope.invocation, c->operation);
    for (size_t i = 0; i < result_count; i++) {
        results[i] = look_up(&scope, block->results.at[i]);
        results[i].source = NULL; /* What it was made from may not be in scope outside. */
    }
}

/* ---- Functions ---- */

static const pt_state *declare_state(const pt_mil_invocation *invocation,
                                     const pt_mil_variable *parameter)
{
    pt_graph *g = invocation->g;
    const pt_mil_type *type = &parameter->type;
    const char *name =
        pt_name_join(&g->arena, pt_name_of(invocation->state_prefix), parameter->name);
    if (!type->element || !type->element->dtype || type->rank == PT_MIL_UNKNOWN) {
        pt_invalid(g, "state must be a tensor of numbers with a known shape");
        return NULL;
    }
    pt_shape shape = pt_shape_of(g, (size_t)type->rank, type->shape);
    if (!pt_graph_check_memory(g, name != NULL))
        return NULL;
    return pt_state_declare(g, name, pt_compute_dtype(type->element->dtype), &shape, NULL);
}

static void define_parameters(pt_mil_scope *scope)
{
    const pt_mil_invocation *invocation = scope->invocation;
    pt_graph *g = invocation->g;
    for (size_t i = 0; i < invocation->input_count; i++)
        define(scope, invocation->inputs[i].name, (pt_mil_value){invocation->inputs[i].value});

    const pt_mil_variables *parameters = &invocation->function->body.parameters;
    for (size_t i = 0; i < parameters->count && pt_graph_ok(g); i++) {
        const pt_mil_variable *parameter = parameters->at[i];
        pt_graph_at(g, "%s, input '%.*s'", invocation->place, PT_NAME(parameter->name));
        pt_mil_value value = {0};
        if (parameter->type.kind == PT_MIL_STATE) {
            value.state = declare_state(invocation, parameter);
        } else {
            value = look_up(scope, parameter->name);
            value.tensor = conform(g, pt_mil_widen(g, &value), &parameter->type);
        }
        define(scope, parameter->name, value);
    }
}

size_t pt_mil_lower(const pt_mil_invocation *invocation)
{
    size_t lowered = 0;
    pt_mil_scope scope = {NULL, invocation, &lowered};
    define_parameters(&scope);
    lower_operations(&scope, &invocation->function->body);
    pt_graph_at(invocation->g, "%s, outputs", invocation->place);
    for (size_t i = 0; i < invocation->output_count; i++) {
        pt_mil_value value = look_up(&scope, invocation->outputs[i].name);
        invocation->outputs[i].value = pt_mil_widen(invocation->g, &value);
    }
    return lowered;
}
