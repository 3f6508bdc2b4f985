/* Operators that call subgraphs, and resource variables. */
#include "format/tflite/import.h"
#include "format/tflite/operator.h"

#include <math.h>

/* ---- Calls. A resource is a name and not a value, so its place in a list of values is NULL. ----
 */

static pt_value **operand_values(pt_graph *g, const pt_tfl_op *op)
{
    pt_value **values = PT_SCRATCH(g, pt_value *, op->inputs.count);
    for (size_t i = 0; values && i < op->inputs.count; i++) {
        pt_tfl_tensor *t = pt_tfl_operand(op, i);
        if (t->dtype) /* Packed weights stay so. */
            values[i] = pt_is_packed(t->dtype) ? pt_tfl_narrow(t) : pt_tfl_stored(t);
    }
    return values;
}

/* Inlines a subgraph on the operator's inputs from `first` on, which have `values`. Returns its
 * `count` results, or NULL on failure. */
static pt_value **call(pt_graph *g, const pt_tfl_op *op, int64_t subgraph, pt_value *const *values,
                       size_t first, size_t count)
{
    pt_tfl_scope *callee = pt_tfl_enter(op->scope->importer, subgraph, op->scope->depth + 1);
    pt_value **results = PT_SCRATCH(g, pt_value *, count);
    if (!callee || !values || !results)
        return NULL;
    pt_fb_vector inputs = pt_fb_list(callee->table, SUBGRAPH_INPUTS, 4);
    pt_fb_vector outputs = pt_fb_list(callee->table, SUBGRAPH_OUTPUTS, 4);
    if (first + inputs.count != op->inputs.count || outputs.count != count) {
        pt_invalid(g, "subgraph %" PRId64 " has %zu inputs and %zu outputs, wanted %zu and %zu",
                   subgraph, inputs.count, outputs.count, op->inputs.count - first, count);
        return NULL;
    }
    for (size_t i = 0; i < inputs.count; i++) {
        pt_tfl_tensor *parameter = pt_tfl_tensor_at(callee, pt_fb_int_at(inputs, i));
        parameter->variable = pt_tfl_operand(op, first + i)->variable;
        if (values[first + i])
            pt_tfl_store(parameter, values[first + i]);
    }
    pt_tfl_run(callee);
    for (size_t i = 0; i < count; i++) {
        pt_tfl_tensor *result = pt_tfl_tensor_at(callee, pt_fb_int_at(outputs, i));
        if (pt_is_complex(result->dtype))
            pt_unsupported(g, "subgraph %" PRId64 " returns complex numbers, wanted real ones",
                           subgraph);
        results[i] = result->variable ? NULL : pt_tfl_stored(result);
    }
    return pt_graph_ok(g) ? results : NULL;
}

/* The same for a subgraph that returns no resource. */
static pt_value **call_for_values(pt_graph *g, const pt_tfl_op *op, int64_t subgraph,
                                  pt_value *const *values, size_t first, size_t count)
{
    pt_value **results = call(g, op, subgraph, values, first, count);
    for (size_t i = 0; results && i < count; i++) {
        if (!results[i]) {
            pt_unsupported(g, "subgraph %" PRId64 " returns a resource, wanted numbers", subgraph);
            return NULL;
        }
    }
    return results;
}

static pt_value *yield_all(const pt_tfl_op *op, pt_value *const *results)
{
    for (size_t i = 0; results && i < op->outputs.count; i++)
        pt_tfl_yield(op, i, results[i]);
    return NULL;
}

/* ---- Branches ---- */

typedef struct branches {
    const pt_tfl_op *op;
    pt_value **values;
    pt_int chosen;
    const int64_t *subgraphs;
} branches;

/* The results of the chosen branch, which is from `first` to before `end`. */
static pt_value **choose(pt_graph *g, const branches *b, size_t first, size_t end)
{
    size_t count = b->op->outputs.count, middle = first + (end - first) / 2;
    if (end - first == 1)
        return call_for_values(g, b->op, b->subgraphs[first], b->values, 1, count);
    pt_int is_early = pt_int_less(g, b->chosen, pt_int_of(g, (int64_t)middle));
    if (pt_is_static(is_early))
        return is_early->offset ? choose(g, b, first, middle) : choose(g, b, middle, end);

    pt_block *halves[2];
    pt_value **results = NULL;
    for (int half = 0; half < 2; half++) {
        pt_block_begin(g);
        results = half ? choose(g, b, middle, end) : choose(g, b, first, middle);
        if (!results)
            return NULL;
        halves[half] = pt_block_end(g, results, count);
    }
    pt_if(g, is_early, halves[0], halves[1], results, count);
    return results;
}

static pt_value *if_else(pt_graph *g, const pt_tfl_op *op)
{
    enum { THEN, ELSE };
    int64_t subgraphs[] = {pt_fb_i32(op->options, ELSE), pt_fb_i32(op->options, THEN)};
    branches b = {op, operand_values(g, op), pt_tfl_item(op, 0, 0), subgraphs};
    return yield_all(op, choose(g, &b, 0, PT_COUNT(subgraphs)));
}

/* An index that is out of range takes the last branch. */
static pt_value *stablehlo_case(pt_graph *g, const pt_tfl_op *op)
{
    enum { SUBGRAPHS, MAX_BRANCHES = 256 };
    pt_fb_vector listed = pt_fb_list(op->options, SUBGRAPHS, 4);
    if (!listed.count || listed.count > MAX_BRANCHES)
        return pt_invalid(g, "it has %zu branches, wanted 1 to %d", listed.count, MAX_BRANCHES);
    int64_t subgraphs[MAX_BRANCHES];
    for (size_t i = 0; i < listed.count; i++)
        subgraphs[i] = pt_fb_int_at(listed, i);
    pt_int index = pt_tfl_item(op, 0, 0);
    index = pt_int_select(g, pt_int_less(g, index, pt_int_of(g, 0)),
                          pt_int_of(g, (int64_t)listed.count), index);
    branches b = {op, operand_values(g, op), index, subgraphs};
    return yield_all(op, choose(g, &b, 0, listed.count));
}

/* ---- Loops ---- */

enum { WHILE_CONDITION, WHILE_BODY };

typedef struct loop {
    const pt_tfl_op *op;
    size_t count;
    pt_value **initial;
    uint32_t *varying; /* For each value, the axes whose extents a turn changes. */
    bool *is_carried;  /* False for a value that the body hands back as it came. */
} loop;

static pt_value *condition(pt_graph *g, const pt_tfl_op *op, pt_value *const *values)
{
    pt_value **go = call_for_values(g, op, pt_fb_i32(op->options, WHILE_CONDITION), values, 0, 1);
    return go ? go[0] : g->stand_in;
}

static bool hands_back(pt_fb_table body, size_t i)
{
    return pt_fb_int_at(pt_fb_list(body, SUBGRAPH_INPUTS, 4), i) ==
           pt_fb_int_at(pt_fb_list(body, SUBGRAPH_OUTPUTS, 4), i);
}

/* Weights arrive as loop values. Leaving those outside the loop keeps them constants. */
static void find_carried(loop *l)
{
    pt_fb_vector subgraphs = pt_fb_tables(l->op->scope->importer->model, MODEL_SUBGRAPHS);
    pt_fb_table body = pt_fb_child_at(subgraphs, pt_fb_u32(l->op->options, WHILE_BODY));
    for (size_t i = 0; i < l->count; i++)
        l->is_carried[i] = l->initial[i] && !hands_back(body, i);
}

/* NULL if the body changes an extent that was thought to stay, which is then noted. */
static pt_block *try_body(pt_graph *g, loop *l)
{
    pt_value **values = PT_SCRATCH(g, pt_value *, l->count);
    pt_value **yielded = PT_SCRATCH(g, pt_value *, l->count + 1);
    if (!values || !yielded)
        return NULL;
    pt_block_begin(g);
    for (size_t i = 0; i < l->count; i++)
        values[i] =
            l->is_carried[i] ? pt_block_parameter(g, l->initial[i], l->varying[i]) : l->initial[i];
    pt_value **next = call(g, l->op, pt_fb_i32(l->op->options, WHILE_BODY), values, 0, l->count);
    if (!next)
        return NULL;

    size_t count = 0;
    bool is_settled = true;
    yielded[count++] = condition(g, l->op, next);
    for (size_t i = 0; i < l->count; i++) {
        if (!l->is_carried[i])
            continue;
        pt_value *x = next[i] ? next[i] : pt_invalid(g, "value %zu turns into a resource", i);
        for (int axis = 0; axis < x->shape.rank; axis++) {
            bool changes = x->shape.dim[axis] != values[i]->shape.dim[axis];
            is_settled &= !changes || (l->varying[i] >> axis & 1);
            l->varying[i] |= (uint32_t)changes << axis;
        }
        yielded[count++] = x;
    }
    pt_block *body = pt_block_end(g, yielded, count);
    return is_settled ? body : NULL;
}

static pt_value *while_loop(pt_graph *g, const pt_tfl_op *op)
{
    size_t count = op->inputs.count, carried_count = 0;
    loop l = {op, count, operand_values(g, op), PT_SCRATCH(g, uint32_t, count),
              PT_SCRATCH(g, bool, count)};
    pt_value **carried = PT_SCRATCH(g, pt_value *, count);
    if (!l.initial || !l.varying || !l.is_carried || !carried)
        return NULL;
    find_carried(&l);
    pt_value *go = condition(g, op, l.initial);
    pt_block *body = NULL;
    while (!body && pt_graph_ok(g))
        body = try_body(g, &l);
    if (!body)
        return NULL;

    for (size_t i = 0; i < count; i++)
        if (l.is_carried[i])
            carried[carried_count++] = l.initial[i];
    pt_while(g, go, body, carried, carried_count);
    for (size_t i = 0; i < count && pt_graph_ok(g); i++) {
        pt_tfl_result(op, i)->variable = pt_tfl_operand(op, i)->variable;
        if (l.initial[i])
            pt_tfl_yield(op, i, l.is_carried[i] ? *carried++ : l.initial[i]);
    }
    return NULL;
}

/* ---- Composites. Each function returns NULL for a form that it does not know. ---- */

static bool has_float_operands(const pt_tfl_op *op, size_t least, size_t most)
{
    bool all = op->inputs.count >= least && op->inputs.count <= most && op->outputs.count == 1;
    for (size_t i = 0; all && i < least; i++)
        all = pt_tfl_operand(op, i)->dtype == PTERON_FLOAT32;
    return all && pt_tfl_result(op, 0)->dtype == PTERON_FLOAT32;
}

/* Its tensors are [batch, positions, heads, depth]. */
static pt_value *attention(pt_graph *g, const pt_tfl_op *op, pt_flex attributes)
{
    double scale = pt_flex_real(pt_flex_get(attributes, "scale"), NAN);
    if (!has_float_operands(op, 3, 4) || pt_flex_count(attributes) > !isnan(scale))
        return NULL;
    pt_value *q = pt_tfl_input(op, 0), *k = pt_tfl_input(op, 1), *v = pt_tfl_input(op, 2);
    pt_int depth = q->shape.dim[3];
    if (q->shape.rank != 4 || k->shape.rank != 4 || !pt_shape_same(&k->shape, &v->shape) ||
        k->shape.dim[3] != depth || !pt_is_static(depth))
        return NULL;
    pt_attention_attrs attrs = {(float)(isnan(scale) ? 1 / sqrt((double)depth->offset) : scale)};
    pt_value *y = pt_attention(g, pt_swap_axes(g, q, 1, 2), pt_swap_axes(g, k, 1, 2),
                               pt_swap_axes(g, v, 1, 2),
                               pt_tfl_has(op, 3) ? pt_tfl_real(op, 3) : NULL, NULL, attrs);
    return pt_swap_axes(g, y, 1, 2);
}

static pt_value *rms_norm(pt_graph *g, const pt_tfl_op *op, pt_flex attributes)
{
    double epsilon = pt_flex_real(pt_flex_get(attributes, "epsilon"), NAN);
    if (!has_float_operands(op, 2, 2) || isnan(epsilon) || pt_flex_count(attributes) != 1)
        return NULL;
    pt_value *x = pt_tfl_input(op, 0);
    pt_value *y = pt_norm(g, x, pt_last_axis(x), (pt_norm_attrs){(float)epsilon, true});
    return pt_mul(g, y, pt_tfl_input(op, 1));
}

/* Exporters also give this name, with one group, to layer norms. Only the subgraph tells which. */
static pt_value *group_norm(pt_graph *g, const pt_tfl_op *op, pt_flex attributes)
{
    double epsilon = pt_flex_real(pt_flex_get(attributes, "epsilon"), NAN);
    int64_t groups = pt_flex_int(pt_flex_get(attributes, "num_groups"), 1);
    int64_t axis = pt_flex_int(pt_flex_get(attributes, "channel_axis"), 0);
    if (!has_float_operands(op, 3, 3) || isnan(epsilon) || groups < 2)
        return NULL;
    pt_value *x = pt_tfl_input(op, 0);
    if (x->shape.rank != 4 || (axis != 3 && axis != -1))
        return NULL;
    pt_int count = pt_int_of(g, groups), size = pt_int_floor_div(g, x->shape.dim[3], count);
    pt_value *y = pt_tfl_reshape(g, x, PT_SHAPE(g, x->shape.dim[0], NULL, count, size));
    y = pt_reshape(g, pt_norm(g, y, 1 << 1 | 1 << 3, (pt_norm_attrs){(float)epsilon}), &x->shape);
    return pt_add(g, pt_mul(g, y, pt_tfl_input(op, 1)), pt_tfl_input(op, 2));
}

static pt_value *composite(pt_graph *g, const pt_tfl_op *op)
{
    enum { NAME, SUBGRAPH, ATTRIBUTES };
    static const struct {
        const char *name;
        pt_value *(*import)(pt_graph *g, const pt_tfl_op *op, pt_flex attributes);
    } known[] = {
        {"odml.scaled_dot_product_attention", attention},
        {"odml.rms_norm", rms_norm},
        {"odml.group_norm", group_norm},
    };
    for (size_t i = 0; i < PT_COUNT(known); i++) {
        if (!pt_bytes_equal(pt_fb_string(op->options, NAME), known[i].name))
            continue;
        pt_value *y = known[i].import(g, op, pt_flex_root(pt_fb_string(op->options, ATTRIBUTES)));
        if (y)
            return y;
    }
    return yield_all(op, call_for_values(g, op, pt_fb_i32(op->options, SUBGRAPH),
                                         operand_values(g, op), 0, op->outputs.count));
}

/* ---- Resource variables ---- */

static pt_value *var_handle(pt_graph *g, const pt_tfl_op *op)
{
    enum { CONTAINER, SHARED_NAME, MAX_NAME = 1024 };
    pt_bytes container = pt_fb_string(op->options, CONTAINER);
    pt_bytes shared = pt_fb_string(op->options, SHARED_NAME);
    if (container.size + shared.size > MAX_NAME)
        return pt_unsupported(g, "the variable's name has %zu bytes, wanted at most %d",
                              container.size + shared.size, MAX_NAME);
    const char *name = pt_arena_string(&g->keep, shared);
    if (name && container.size)
        name = pt_arena_format(&g->keep, "%.*s:%s", PT_NAME(container), name);
    if (!pt_graph_check_memory(g, name != NULL) || !name)
        return NULL;

    pt_table *variables = &op->scope->importer->variables;
    pt_bytes key = pt_name_of(name);
    pt_tfl_variable *variable = pt_names_get(variables, key);
    if (!variable) {
        variable = PT_SCRATCH(g, pt_tfl_variable, 1);
        if (!variable ||
            !pt_graph_check_memory(g, pt_names_put(variables, &g->arena, key, variable)))
            return NULL;
        variable->name = name;
    }
    pt_tfl_result(op, 0)->variable = variable;
    return NULL;
}

static pt_tfl_variable *variable_of(pt_graph *g, const pt_tfl_op *op)
{
    pt_tfl_variable *variable = pt_tfl_operand(op, 0)->variable;
    if (!variable)
        pt_invalid(g, "input 0 does not come from VAR_HANDLE, wanted a variable");
    return variable;
}

static pt_value *read_variable(pt_graph *g, const pt_tfl_op *op)
{
    pt_tfl_variable *variable = variable_of(g, op);
    if (!variable)
        return NULL;
    if (!variable->state) {
        pt_tfl_tensor *t = pt_tfl_result(op, 0);
        pt_shape shape = pt_tfl_declared_shape(t);
        variable->state =
            pt_state_declare(g, variable->name, pt_compute_dtype(t->dtype), &shape, NULL);
    }
    return pt_state_read(g, variable->state);
}

static pt_value *assign_variable(pt_graph *g, const pt_tfl_op *op)
{
    pt_tfl_variable *variable = variable_of(g, op);
    if (!variable)
        return NULL;
    pt_value *x = pt_tfl_input(op, 1);
    if (!variable->state) {
        pt_shape shape = x->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dim[axis] =
                pt_int_of(g, pt_require_static(g, shape.dim[axis], "a variable's extent"));
        pt_tensor constant;
        bool is_initial = op->scope->is_initializer && pt_constant_tensor(x, &constant);
        variable->state =
            pt_state_declare(g, variable->name, x->dtype, &shape, is_initial ? x : NULL);
        if (is_initial)
            return NULL;
    }
    pt_state_write(g, variable->state, x);
    op->scope->importer->state_writes++;
    return NULL;
}

/* Constants that the subgraph assigns become initial values. Anything else runs behind a flag that
 * is itself state, so that a reset brings it back. */
static pt_value *call_once(pt_graph *g, const pt_tfl_op *op)
{
    enum { SUBGRAPH };
    pt_tfl_importer *importer = op->scope->importer;
    pt_tfl_scope *callee =
        pt_tfl_enter(importer, pt_fb_i32(op->options, SUBGRAPH), op->scope->depth + 1);
    if (!callee)
        return NULL;
    size_t writes = importer->state_writes;
    callee->is_initializer = true;
    pt_block_begin(g);
    pt_tfl_run(callee);
    pt_block *initialize = pt_block_end(g, NULL, 0);
    if (writes == importer->state_writes)
        return NULL;

    pt_shape scalar = pt_shape_of(g, 0, NULL);
    const char *name = pt_tfl_state_name(callee, pt_name_of("initialized"), 0);
    const pt_state *is_done = pt_state_declare(g, name, PTERON_BOOL, &scalar, NULL);
    pt_block_begin(g);
    pt_block *nothing = pt_block_end(g, NULL, 0);
    pt_if(g, pt_item(g, pt_state_read(g, is_done), 0), nothing, initialize, NULL, 0);
    pt_state_write(g, is_done, pt_integer(g, PTERON_BOOL, true));
    return NULL;
}

const pt_tfl_row pt_tfl_control[] = {
    {"IF", if_else},
    {"STABLEHLO_CASE", stablehlo_case},
    {"WHILE", while_loop},
    {"STABLEHLO_COMPOSITE", composite},
    {"CALL_ONCE", call_once},
    {"VAR_HANDLE", var_handle},
    {"READ_VARIABLE", read_variable},
    {"ASSIGN_VARIABLE", assign_variable},
    {0},
};
