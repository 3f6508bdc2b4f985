/* Imports a method: its inputs, its instructions and its outputs. */
#include "format/pte/method.h"

bool pt_pte_spend(pt_pte_method *m, size_t work)
{
    if (work > m->work_left)
        pt_unsupported(m->g, "the method expands to far more than its file could hold");
    else
        m->work_left -= work;
    return pt_graph_ok(m->g);
}

/* A file marks a tensor as dynamic, and not its axes, so the shape rules find out which vary. */
static pt_value *declare_input(pt_graph *g, const pteron_tensor_info *info)
{
    pt_shape shape = {0};
    for (int axis = 0; axis < info->rank; axis++) {
        int64_t declared = info->shape[axis];
        bool is_open = info->dynamic_axes >> axis & 1;
        pt_shape_push(g, &shape,
                      is_open ? pt_open_extent(g, 0, info->bound[axis], declared)
                              : pt_int_of(g, declared));
    }
    if (pt_is_complex(info->dtype))
        pt_shape_push(g, &shape, pt_int_of(g, 2));
    return pt_input(g, pt_pte_stored_dtype(info->dtype), &shape);
}

/* The exporter replaces most scalar inputs by the values that it saw, so no other value can work.
 */
static void require_traced(pt_graph *g, const char *name, pt_value *x, const pt_aten_value *traced)
{
    const char *subject;
    pt_int wanted = traced->integer;
    if (traced->kind == PT_ATEN_INT || traced->kind == PT_ATEN_BOOL) {
        subject = pt_arena_format(&g->keep, "%s, which the exporter made a constant,", name);
    } else {
        const char *value = traced->kind == PT_ATEN_STRING
                                ? traced->string
                                : pt_arena_format(&g->arena, "%.17g", traced->real);
        subject = value ? pt_arena_format(&g->keep,
                                          "the exporter made %s the constant %s, and the number of "
                                          "its elements that differ from that",
                                          name, value)
                        : NULL;
        pt_value *differs = pt_binary(g, PT_FN_NE, x, pt_pte_as_tensor(g, traced));
        x = pt_reduce(g, pt_cast(g, pt_to_rank(g, differs, 1), PTERON_INT32), PT_COMBINE_SUM, 1,
                      false);
        wanted = pt_int_of(g, 0);
    }
    if (pt_graph_check_memory(g, subject))
        pt_require_equal(g, pt_item(g, x, 0), wanted, subject);
}

static void bind_input(pt_pte_method *m, pt_pte_slot *slot, const pteron_tensor_info *info,
                       bool is_used)
{
    pt_graph *g = m->g;
    pt_value *x = declare_input(g, info);
    if (slot->tensor) {
        pt_pte_store(m, slot, pt_widen(g, x));
        return;
    }
    pt_aten_value traced = pt_pte_literal(m, slot);
    pt_aten_kind kind = traced.kind == PT_ATEN_NONE ? PT_ATEN_INT : traced.kind;
    if (info->kind == PTERON_KIND_SCALAR && is_used)
        pt_pte_assign(m, slot, pt_pte_from_tensor(g, kind, PTERON_NO_DTYPE, x));
    else if (traced.kind != PT_ATEN_NONE)
        require_traced(g, info->name, x, &traced);
}

static void import_inputs(pt_pte_method *m, pt_fb_vector outputs)
{
    if (!pt_pte_ok(m))
        return;
    bool *is_used = pt_pte_find_mentions(&m->g->arena, m->plan, &m->work_left);
    if (!is_used) {
        pt_graph_check_memory(m->g, false);
        return;
    }
    for (size_t i = 0; i < outputs.count; i++) /* Opening has checked both lists' indices. */
        is_used[pt_fb_uint_at(outputs, i)] = true;

    pt_fb_vector inputs = pt_fb_list(m->plan, PLAN_INPUTS, 4);
    for (size_t i = 0; i < inputs.count && pt_pte_ok(m); i++) {
        const pteron_tensor_info *info = m->info->inputs[i];
        pt_graph_at(m->g, "%s", info->name);
        bind_input(m, pt_pte_slot_in(m, inputs, i), info, is_used[pt_fb_uint_at(inputs, i)]);
    }
}

static void import_outputs(pt_pte_method *m, pt_fb_vector outputs)
{
    pt_graph *g = m->g;
    for (size_t i = 0; i < m->info->output_count && pt_pte_ok(m); i++) {
        const pteron_tensor_info *info = m->info->outputs[i];
        pt_graph_at(g, "%s", info->name);
        pt_aten_value value = pt_pte_read(m, pt_pte_slot_in(m, outputs, i));
        pt_value *x = pt_pte_as_tensor(g, &value);
        if (x->shape.rank != info->rank + pt_is_complex(info->dtype))
            pt_invalid(g, "it is %s, and is declared with rank %d", pt_value_text(x).text,
                       info->rank);
        pt_output(g, pt_cast(g, x, pt_pte_stored_dtype(info->dtype)));
    }
}

/* Importing stops at the first payload that lacks an operator. The others may lack more. */
static void report_missing(pt_pte_method *m)
{
    for (size_t at = 0; at < m->instruction_count && pt_graph_ok(m->g); at++)
        if (m->instructions[at].opcode == INSTRUCTION_DELEGATE)
            pt_pte_call_delegate(m, at);
    pt_graph_at(m->g, "method '%s'", m->info->name);
    pt_missing_report(&m->missing, m->g,
                      "register each as a custom operator, or export the model without them");
}

static void import_method(pt_pte_method *m)
{
    static void (*const preparations[])(pt_pte_method *) = {
        pt_pte_check_backends, pt_pte_load_slots,     pt_pte_load_instructions,
        pt_pte_index_memory,   pt_pte_load_operators,
    };
    for (size_t i = 0; i < PT_COUNT(preparations) && pt_pte_ok(m); i++) {
        pt_graph_at(m->g, "method '%s'", m->info->name);
        preparations[i](m);
    }
    pt_fb_vector outputs = pt_fb_list(m->plan, PLAN_OUTPUTS, 4);
    import_inputs(m, outputs);
    pt_pte_run(m);
    import_outputs(m, outputs);
    if (pt_pte_ok(m))
        pt_pte_finish_state(m);
    if (m->missing.count)
        report_missing(m);
}

void pt_pte_import(const pt_model_file *file, size_t method, pt_reading *reading, pt_graph *g)
{
    const pt_pte_program *program = file->parsed;
    pt_pte_method m = {
        .g = g,
        .file = file,
        .program = program,
        .info = &file->methods.at[method],
        .fb = {program->flatbuffer, reading},
        .work_left = pt_pte_work_limit(file),
        .nowhere = {.tag = VALUE_NULL},
    };
    m.root = pt_fb_root(&m.fb);
    m.plan = pt_fb_child_at(pt_fb_tables(m.root, PROGRAM_PLANS), method);
    import_method(&m);

    /* Damage reads as zeros, so it is the cause of whatever else was found wrong. */
    if (m.fb.damaged)
        pt_error_set(&g->error, PTERON_BAD_MODEL, "method '%s' is damaged or cut short",
                     m.info->name);
}
