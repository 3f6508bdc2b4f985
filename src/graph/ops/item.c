/* Between tensors and host scalars, and the guards that check scalars. */
#include "graph/build.h"
#include "graph/op.h"

enum { TRACE_BUDGET = 256 }; /* Nodes looked through for one item. */

/* ---- Guards ---- */

void pt_guard_explain(const pt_node *guard, const char *found, const char *low, const char *high,
                      pteron_status status, pteron_error *err)
{
    const char *subject = guard->subject;
    if (guard->scalars[1] == guard->scalars[2])
        pt_error_set(err, status, "%s is %s, wanted %s", subject, found, low);
    else if (pt_int_is(guard->scalars[2], INT64_MAX))
        pt_error_set(err, status, "%s is %s, wanted %s or more", subject, found, low);
    else
        pt_error_set(err, status, "%s is %s, wanted %s to %s", subject, found, low, high);
}

static void infer_guard(pt_graph *g, pt_node *node)
{
    pt_int found = node->scalars[0], low = node->scalars[1], high = node->scalars[2];
    node->output_count = 0;
    if (found->high < low->low || found->low > high->high) {
        pteron_error why;
        pt_guard_explain(node, pt_int_text(found).text, pt_int_text(low).text,
                         pt_int_text(high).text, PTERON_BAD_MODEL, &why);
        pt_invalid(g, "%s", why.message);
    }
}

const pt_op_info pt_op_guard = {
    .name = "guard",
    .traits = PT_TRAIT_EFFECT,
    .infer = infer_guard,
};

/* ---- Scalar to tensor ---- */

static void infer_scalar(pt_graph *g, pt_node *node)
{
    (void)g;
    node->out->dtype = PTERON_INT64;
}

const pt_op_info pt_op_scalar = {
    .name = "scalar",
    .infer = infer_scalar,
};

pt_value *pt_int_tensor(pt_graph *g, pt_int a)
{
    if (pt_is_static(a))
        return pt_integer(g, PTERON_INT64, a->offset);
    return pt_emit(g, &(pt_node){.op = PT_OP_SCALAR, .scalar_count = 1, .scalars = &a});
}

/* ---- Tensor to scalar ---- */

static void infer_item(pt_graph *g, pt_node *node)
{
    (void)g;
    node->output_count = 0;
}

const pt_op_info pt_op_item = {
    .name = "item",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_EFFECT | PT_TRAIT_UNIQUE,
    .attrs_size = sizeof(int64_t),
    .infer = infer_item,
};

static bool is_same_item(const void *item, const void *key)
{
    const pt_node *a = item, *b = key;
    return a->op == PT_OP_ITEM && a->block->is_open && a->in[0] == b->in[0] &&
           a->attrs.element == b->attrs.element;
}

static pt_int read_at_run_time(pt_graph *g, pt_value *x, int64_t element)
{
    pt_node spec = {.op = PT_OP_ITEM, .input_count = 1, .in = &x, .attrs.element = element};
    uint64_t hash = pt_hash(x->id, &element, sizeof element);
    const pt_node *earlier = pt_table_find(&g->nodes, hash, is_same_item, &spec);
    if (earlier)
        return earlier->scalars[0];
    pt_require_at_least(g, pt_count(g, x), element + 1,
                        "the element count of a tensor that a number is read from");
    pt_int symbol = pt_int_symbol(g, pt_dtype_min(x->dtype), pt_dtype_max(x->dtype), true);
    spec.scalar_count = 1;
    spec.scalars = &symbol;
    pt_emit(g, &spec);
    if (pt_graph_ok(g))
        pt_graph_check_memory(g, pt_table_add(&g->nodes, &g->arena, hash, g->block->last));
    return symbol;
}

/* Following an element back to host scalars. Each function gives NULL where it cannot. */
typedef struct tracer {
    pt_graph *g;
    int budget;
} tracer;

static pt_int trace(tracer *t, pt_value *x, int64_t element);

static bool has_static_layout(const pt_value *v)
{
    bool is_static = !v->layout || pt_is_static(v->layout->offset);
    for (int axis = 0; axis < v->shape.rank; axis++)
        is_static &= pt_is_static(v->shape.dim[axis]) &&
                     (!v->layout || pt_is_static(v->layout->stride[axis]));
    return is_static;
}

static pt_int trace_at(tracer *t, pt_value *x, const int64_t *index)
{
    if (!has_static_layout(x))
        return NULL;
    pt_tensor view = pt_value_tensor(x, NULL);
    return trace(t, pt_root(x), pt_tensor_position(&view, index));
}

/* Shapes are kept in int32 and int64, and are taken to fit. Anything narrower really wraps. */
static pt_int wrap(pt_graph *g, pt_int a, pteron_dtype dtype)
{
    if (dtype == PTERON_INT32 || dtype == PTERON_INT64)
        return a;
    int64_t low = pt_dtype_min(dtype);
    pt_int span = pt_int_of(g, pt_dtype_max(dtype) - low + 1);
    return pt_int_affine(g, pt_int_mod(g, pt_int_affine(g, a, 1, -low), span), 1, low);
}

static pt_int apply(pt_graph *g, pt_fn fn, pteron_dtype result, const pt_int *args)
{
    pt_int a = args[0], b = args[1], zero = pt_int_of(g, 0);
    bool is_truth = result == PTERON_BOOL;
    switch (fn) {
    case PT_FN_CAST: return is_truth ? pt_int_not(g, pt_int_equal(g, a, zero)) : wrap(g, a, result);
    case PT_FN_NEG: return pt_int_sub(g, zero, a);
    case PT_FN_ADD: return pt_int_add(g, a, b);
    case PT_FN_SUB: return pt_int_sub(g, a, b);
    case PT_FN_MUL: return pt_int_mul(g, a, b);
    case PT_FN_DIV: return a->low >= 0 && b->low > 0 ? pt_int_floor_div(g, a, b) : NULL;
    case PT_FN_FLOOR_DIV: return b->low > 0 ? pt_int_floor_div(g, a, b) : NULL;
    case PT_FN_MOD: return b->low > 0 ? pt_int_mod(g, a, b) : NULL;
    case PT_FN_MIN: return pt_int_min(g, a, b);
    case PT_FN_MAX: return pt_int_max(g, a, b);
    case PT_FN_EQ: return pt_int_equal(g, a, b);
    case PT_FN_NE: return pt_int_not(g, pt_int_equal(g, a, b));
    case PT_FN_LT: return pt_int_less(g, a, b);
    case PT_FN_LE: return pt_int_not(g, pt_int_less(g, b, a));
    case PT_FN_SELECT: return pt_int_select(g, a, b, args[2]);
    case PT_FN_NOT: return is_truth ? pt_int_not(g, a) : NULL;
    case PT_FN_AND: return is_truth ? pt_int_min(g, a, b) : NULL;
    case PT_FN_OR: return is_truth ? pt_int_max(g, a, b) : NULL;
    default: return NULL;
    }
}

static pt_int trace_map(tracer *t, const pt_node *node, const int64_t *index)
{
    pteron_dtype result = node->out->dtype;
    pt_int args[3] = {t->g->one, t->g->one, t->g->one};
    bool narrows = node->map->steps[0].fn == PT_FN_CAST && pteron_dtype_bits(result) <= 16;
    if (node->map->step_count != 1 || node->input_count > PT_COUNT(args) ||
        !(narrows || result == PTERON_BOOL || result == PTERON_INT32 || result == PTERON_INT64))
        return NULL;
    for (uint32_t i = 0; i < node->input_count; i++) {
        args[i] = trace_at(t, node->in[i], index);
        if (!args[i])
            return NULL;
    }
    return apply(t->g, (pt_fn)node->map->steps[0].fn, result, args);
}

static pt_int trace_concat(tracer *t, const pt_node *node, int64_t *index)
{
    int axis = node->attrs.along.axis;
    for (uint32_t i = 0; i < node->input_count && has_static_layout(node->in[i]); i++) {
        if (index[axis] < node->in[i]->shape.dim[axis]->offset)
            return trace_at(t, node->in[i], index);
        index[axis] -= node->in[i]->shape.dim[axis]->offset;
    }
    return NULL;
}

static pt_int trace_gather(tracer *t, const pt_node *node, int64_t element)
{
    pt_value *list = node->in[0];
    if (list->shape.rank != 1 || !has_static_layout(list) || !node->in[1]->is_fixed)
        return NULL;
    pt_int index = trace(t, node->in[1], element);
    if (!index || !pt_is_static(index))
        return NULL;
    bool wraps = index->offset < 0 && node->attrs.along.wraps;
    return trace(t, list, index->offset + (wraps ? list->shape.dim[0]->offset : 0));
}

/* The sum or the product of a whole tensor, such as a shape's. */
static pt_int trace_reduce(tracer *t, const pt_node *node)
{
    pt_graph *g = t->g;
    pt_combine combine = node->attrs.along.combine;
    pt_int count = pt_count(g, node->in[0]), total = pt_int_of(g, combine == PT_COMBINE_PRODUCT);
    if (!pt_int_is(pt_count(g, node->out), 1) || count->high > PT_MAX_RANK ||
        !pt_is_static(count) || (combine != PT_COMBINE_SUM && combine != PT_COMBINE_PRODUCT))
        return NULL;
    for (int64_t i = 0; i < count->offset; i++) {
        pt_int term = trace(t, node->in[0], i);
        if (!term)
            return NULL;
        total = (combine == PT_COMBINE_SUM ? pt_int_add : pt_int_mul)(g, total, term);
    }
    return total;
}

static pt_int trace(tracer *t, pt_value *x, int64_t element)
{
    pt_graph *g = t->g;
    const pt_node *node = x->node;
    if (t->budget-- <= 0 || pt_is_float(x->dtype) || !has_static_layout(x) || element < 0 ||
        element >= pt_count(g, x)->offset || !pt_graph_ok(g))
        return NULL;
    int64_t index[PT_MAX_RANK] = {0};
    pt_tensor view = pt_value_tensor(x, NULL), constant;
    pt_index_of(index, view.shape, view.rank, element);
    if (x->layout)
        return trace_at(t, x, index);
    if (pt_constant_tensor(x, &constant))
        return pt_int_of(g, pt_tensor_load(&constant, element).i);
    switch (node->op) {
    case PT_OP_PARAMETER: return read_at_run_time(g, x, element);
    case PT_OP_SCALAR: return node->scalars[0];
    case PT_OP_RESHAPE:
    case PT_OP_COPY: return trace(t, node->in[0], element);
    case PT_OP_MAP: return trace_map(t, node, index);
    case PT_OP_CONCAT: return trace_concat(t, node, index);
    case PT_OP_GATHER: return trace_gather(t, node, element);
    case PT_OP_REDUCE: return trace_reduce(t, node);
    default: return NULL;
    }
}

pt_int pt_item(pt_graph *g, pt_value *x, int64_t element)
{
    if (!x || pt_is_float(x->dtype) || element < 0 || element == INT64_MAX)
        pt_invalid(g, "integer %" PRId64 " is read from %s, wanted an element of an integer tensor",
                   element, x ? pt_value_text(x).text : "nothing");
    if (!x || !pt_graph_ok(g))
        return g->one;
    pt_int traced = trace(&(tracer){g, TRACE_BUDGET}, x, element);
    return traced ? traced : read_at_run_time(g, x, element);
}
