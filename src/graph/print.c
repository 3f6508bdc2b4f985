/* Scalars, types and graphs as text. */
#include "graph/op.h"

#define APPEND(t, ...) pt_append((t)->text, sizeof(t)->text, __VA_ARGS__)

typedef struct line {
    char text[1024];
} line;

static bool is_full(const pt_text *t)
{
    return strlen(t->text) + 1 == sizeof t->text;
}

static void append_scalar(pt_text *t, pt_int a)
{
    static const char *const functions[] = {
        [PT_SCALAR_FLOOR_DIV] = "div",
        [PT_SCALAR_MAX] = "max",
        [PT_SCALAR_MIN] = "min",
        [PT_SCALAR_POSITIVE] = "positive",
    };
    const char *function = functions[a->kind];
    const char *between = function ? ", " : a->kind == PT_SCALAR_SUM ? " + " : "*";
    if (a->kind == PT_SCALAR_SYMBOL)
        APPEND(t, "s%u", a->id);
    if (function)
        APPEND(t, "%s(", function);
    for (uint32_t i = 0; i < a->term_count && !is_full(t); i++) {
        APPEND(t, "%s", i ? between : "");
        if (a->terms[i].weight != 1)
            APPEND(t, "%" PRId64 "*", a->terms[i].weight);
        append_scalar(t, a->terms[i].of);
    }
    if (function)
        APPEND(t, ")");
    if (a->offset || pt_is_static(a))
        APPEND(t, "%s%" PRId64, a->term_count ? between : "", a->offset);
}

pt_text pt_int_text(pt_int a)
{
    pt_text t = {""};
    append_scalar(&t, a);
    return t;
}

pt_text pt_value_text(const pt_value *v)
{
    pt_text t = {""};
    APPEND(&t, "%s[", pteron_dtype_name(v->dtype));
    for (int axis = 0; axis < v->shape.rank; axis++) {
        APPEND(&t, "%s", axis ? ", " : "");
        append_scalar(&t, v->shape.dim[axis]);
    }
    APPEND(&t, "]");
    return t;
}

static void append_register(line *l, const pt_map *map, int r)
{
    if (r >= PT_MAP_FIRST_STEP)
        APPEND(l, "t%d", r - PT_MAP_FIRST_STEP);
    else if (r < PT_MAP_FIRST_IMMEDIATE)
        APPEND(l, "x%d", r);
    else if (pt_is_float((pteron_dtype)map->dtypes[r]))
        APPEND(l, "%g", map->immediates[r - PT_MAP_FIRST_IMMEDIATE].f);
    else
        APPEND(l, "%" PRId64, map->immediates[r - PT_MAP_FIRST_IMMEDIATE].i);
}

static void append_map(line *l, const pt_map *map)
{
    for (uint32_t i = 0; i < map->step_count; i++) {
        pt_fn fn = (pt_fn)map->steps[i].fn;
        APPEND(l, "%s%s(", i ? "; " : " {", pt_fn_name(fn));
        for (int arg = 0; arg < pt_fn_arity(fn); arg++) {
            APPEND(l, "%s", arg ? ", " : "");
            append_register(l, map, map->steps[i].arg[arg]);
        }
        APPEND(l, ")");
    }
    APPEND(l, "}");
}

static void append_values(line *l, pt_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i])
            APPEND(l, " %%%u", values[i]->id);
        else
            APPEND(l, " -");
    }
}

static void append_node(line *l, const pt_node *node)
{
    const pt_op_info *row = pt_op_row(node->op);
    for (uint32_t i = 0; i < node->output_count; i++)
        APPEND(l, "%%%u: %s%s", node->out[i].id, pt_value_text(&node->out[i]).text,
               i + 1 < node->output_count ? ", " : " = ");
    APPEND(l, "%s", row->name);
    if (node->op == PT_OP_STATE_READ || node->op == PT_OP_STATE_WRITE)
        APPEND(l, " '%s'", node->state->name);
    append_values(l, node->in, node->input_count);
    for (uint32_t i = 0; i < node->scalar_count; i++)
        APPEND(l, " (%s)", pt_int_text(node->scalars[i]).text);
    if (node->op == PT_OP_TRANSPOSE)
        for (int axis = 0; axis < node->out->shape.rank; axis++)
            APPEND(l, "%s%d", axis ? "" : " to ", node->attrs.order[axis]);
    if (node->map)
        append_map(l, node->map);
}

static void print_block(const pt_block *block, void (*write)(void *context, const char *line),
                        void *context)
{
    line l;
    PT_EACH_NODE(node, block) {
        l.text[0] = '\0';
        APPEND(&l, "%*s", 4 * block->depth, "");
        append_node(&l, node);
        write(context, l.text);
        for (size_t i = 0; i < PT_COUNT(node->blocks) && node->blocks[i]; i++)
            print_block(node->blocks[i], write, context);
    }
    l.text[0] = '\0';
    APPEND(&l, "%*syield", 4 * block->depth, "");
    append_values(&l, block->results.at, block->results.count);
    write(context, l.text);
}

void pt_graph_print(const pt_graph *g, void (*write)(void *context, const char *line),
                    void *context)
{
    print_block(g->body, write, context);
}
