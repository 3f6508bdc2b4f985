/* Imports a Vulkan payload: finds its operators and its mutable buffers, and lowers its calls. */
#include "format/vulkan/payload.h"

enum { CALL_NAME = 1, CALL_ARGS };
enum { MAGIC_AT = 4, LONGEST_NAME = 120 };

typedef struct step {
    const pt_aten_op *op;
    const char *name, *overload;
    pt_fb_vector ids; /* The arguments, and then the result. */
} step;

/* ---- Operators ---- */

static const pt_aten_op *find_in(const char *space, const char *stem, size_t length)
{
    static const pt_aten_op *const tables[] = {pt_etvk_float_ops, pt_etvk_quantized_ops};
    pt_text name = {{0}};
    pt_append(name.text, sizeof name.text, "%s::%.*s", space, (int)length, stem);
    for (size_t i = 0; i < PT_COUNT(tables); i++)
        for (const pt_aten_op *op = tables[i]; op->name; op++)
            if (strcmp(op->name, name.text) == 0)
                return op;
    return pt_aten_find(name.text);
}

/* An edge operator is named as "aten.add.Tensor" is, any other of PyTorch's has no namespace, as in
 * "sym_size.int", and Python's arithmetic has no overload either. */
static void find_operator(step *s)
{
    static const char *const unnamed[] = {"et_vk", "llama", "aten"};
    const char *first = strchr(s->name, '.'), *last = strrchr(s->name, '.');
    s->overload = last ? last + 1 : "";
    if (!first) {
        s->op = find_in("executorch_prim", s->name, strlen(s->name));
    } else if (first == last) {
        for (size_t i = 0; i < PT_COUNT(unnamed) && !s->op; i++)
            s->op = find_in(unnamed[i], s->name, (size_t)(last - s->name));
    } else {
        pt_text space = {{0}};
        pt_append(space.text, sizeof space.text, "%.*s", (int)(first - s->name), s->name);
        s->op = find_in(space.text, first + 1, (size_t)(last - first - 1));
    }
}

static step *load_steps(pt_etvk_payload *p, pt_fb_vector chain)
{
    step *steps = PT_SCRATCH(p->g, step, chain.count);
    for (size_t i = 0; i < chain.count && pt_graph_ok(p->g); i++) {
        pt_fb_table call = pt_fb_child_at(chain, i);
        pt_bytes name = pt_fb_string(call, CALL_NAME);
        step *s = &steps[i];
        name.size = name.size < LONGEST_NAME ? name.size : LONGEST_NAME;
        s->name = pt_delegate_string(p->call, name).string;
        s->ids = pt_fb_list(call, CALL_ARGS, 4);
        find_operator(s);
        if (!s->op)
            pt_missing_add(p->call->missing, "%s", s->name);
        if (!s->ids.count)
            pt_invalid(p->g, "call %zu (%s) has no result", i, s->name);
    }
    return steps;
}

/* ---- Mutable buffers ---- */

static bool mutates(const step *s, size_t arg)
{
    return arg < 32 && s->op->mutates & PT_ARG(arg);
}

/* A buffer is a constant that something writes to. Upstream prepacks it once and then writes to the
 * copy, so the two are one value. */
static void trace(pt_etvk_payload *p, const step *s)
{
    pt_etvk_value *first = pt_etvk_value_in(p, s->ids, 0);
    pt_etvk_value *result = pt_etvk_value_in(p, s->ids, s->ids.count - 1);
    if (strcmp(s->op->name, "et_vk::prepack") == 0 && first->is_constant && !result->is_constant) {
        result->same_as = first;
        return;
    }
    for (size_t i = 0; i < s->ids.count; i++) {
        pt_etvk_value *v = pt_etvk_value_in(p, s->ids, i);
        v->is_state |= v->is_constant && (mutates(s, i) || v == result);
    }
    if (first->kind == ETVK_VALUE_LIST && pt_etvk_items(first).count)
        first = pt_etvk_value_in(p, pt_etvk_items(first), 0);
    result->head = first->head && !first->is_constant ? first->head : first;
}

/* ---- Calls ---- */

/* The lowering declares int64 as int32, so any int32 may have to hold more. */
static pt_aten_declared widened(pt_aten_declared declared)
{
    if (declared.dtype == PTERON_INT32)
        declared.dtype = PTERON_INT64;
    return declared;
}

static void restore_integers(pt_aten_call *call)
{
    if (call->result_count && pt_is_float(call->declared[0].dtype))
        return;
    for (size_t i = 0; i < call->arg_count; i++) {
        pt_aten_value *arg = &call->args[i];
        if (arg->kind == PT_ATEN_DOUBLE && !arg->tensor)
            *arg = pt_aten_of_number(call->g, arg->real);
    }
}

static void lower(pt_etvk_payload *p, const step *s)
{
    pt_graph *g = p->g;
    size_t arg_count = s->ids.count - 1;
    pt_etvk_value *returned = pt_etvk_value_in(p, s->ids, arg_count);
    bool is_list = returned->kind == ETVK_VALUE_LIST;
    pt_fb_vector ids = is_list ? pt_etvk_items(returned) : s->ids;
    size_t first = is_list ? 0 : arg_count, count = ids.count - first;
    if (!pt_delegate_spend(p->call, count))
        return;
    pt_aten_value *args = PT_SCRATCH(g, pt_aten_value, arg_count + count);
    pt_aten_declared *declared = PT_SCRATCH(g, pt_aten_declared, count);
    for (size_t i = 0; i < arg_count && pt_graph_ok(g); i++)
        args[i] = pt_etvk_read(p, pt_etvk_value_in(p, s->ids, i));
    for (size_t i = 0; i < count && pt_graph_ok(g); i++)
        declared[i] = widened(pt_etvk_value_in(p, ids, first + i)->declared);
    if (!pt_graph_ok(g))
        return;

    pt_aten_call call = {g, s->overload, args, arg_count, declared, args + arg_count, count};
    restore_integers(&call);
    pt_aten_lower(s->op, &call);
    for (size_t i = 0; i < arg_count && pt_graph_ok(g); i++)
        if (mutates(s, i) && args[i].kind == PT_ATEN_TENSOR)
            pt_etvk_write(p, pt_etvk_value_in(p, s->ids, i), args[i]);
    for (size_t i = 0; i < count && pt_graph_ok(g); i++)
        pt_etvk_write(p, pt_etvk_value_in(p, ids, first + i), call.results[i]);
}

static void import_graph(pt_etvk_payload *p, const step *steps, size_t count)
{
    pt_etvk_load_values(p);
    for (size_t i = 0; i < count && pt_delegate_spend(p->call, steps[i].ids.count); i++)
        trace(p, &steps[i]);
    size_t first_output = pt_etvk_bind_inputs(p);
    for (size_t i = 0; i < count && pt_graph_ok(p->g); i++) {
        pt_graph_at(p->g, "%s, call %zu (%s)", p->call->place, i, steps[i].name);
        pt_graph_note_operator(p->g, "%s", steps[i].name);
        lower(p, &steps[i]);
    }
    pt_graph_at(p->g, "%s", p->call->place);
    pt_etvk_write_outputs(p, first_output);
    pt_etvk_store_state(p);
}

void pt_import_vulkan(pt_delegate_call *call)
{
    pt_etvk_payload p = {.g = call->g, .call = call};
    if (!pt_delegate_split(call, "VH00", &p.fb.span.bytes, &p.data))
        return;
    if (!pt_bytes_match(p.fb.span.bytes, MAGIC_AT, "VK00")) {
        pt_unsupported(p.g, "the payload is not a Vulkan graph of version VK00");
        return;
    }
    p.root = pt_fb_root(&p.fb);
    pt_fb_vector chain = pt_fb_tables(p.root, ETVK_GRAPH_CHAIN);
    if (!pt_check_node_count(p.g, chain.count))
        return;
    const step *steps = load_steps(&p, chain);
    if (!call->missing->count && pt_graph_ok(p.g))
        import_graph(&p, steps, chain.count);
    pt_delegate_check_damage(call, &p.fb);
}
