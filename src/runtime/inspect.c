/* pteron_model_inspect: a method's nodes, as the file has them or as a graph does. */
#include "graph/constant.h"
#include "graph/op.h"
#include "passes/passes.h"
#include "runtime/model.h"
#include "runtime/options.h"

typedef struct walk {
    pt_arena arena;
    size_t *node_of_value;
    size_t visited;
    PT_LIST(size_t) inputs; /* Of the node that is being visited. */
    pteron_node_visitor visit;
    void *context;
} walk;

static bool add_inputs(walk *w, pt_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] && !PT_PUSH(&w->arena, &w->inputs, w->node_of_value[values[i]->id]))
            return false;
    return true;
}

static void hand_over(walk *w, pteron_node_info info)
{
    info.index = w->visited++;
    info.delegate = info.delegate ? info.delegate : "";
    info.functions = info.functions ? info.functions : "";
    info.type = info.type ? info.type : "";
    info.input_count = w->inputs.count;
    info.inputs = w->inputs.at;
    w->visit(w->context, &info);
    w->inputs.count = 0;
}

static void visit_node(walk *w, const pt_node *node)
{
    pt_text functions = {""}, type = {""};
    for (uint32_t i = 0; node->map && i < node->map->step_count; i++)
        pt_append(functions.text, sizeof functions.text, "%s%s", i ? " " : "",
                  pt_fn_name((pt_fn)node->map->steps[i].fn));
    for (uint32_t i = 0; i < node->output_count; i++) {
        pt_append(type.text, sizeof type.text, "%s%s", i ? ", " : "",
                  pt_value_text(&node->out[i]).text);
        w->node_of_value[node->out[i].id] = w->visited;
    }
    hand_over(w, (pteron_node_info){
                     .op = pt_op_row(node->op)->name,
                     .source = node->origin,
                     .functions = functions.text,
                     .type = type.text,
                     .dtype = node->output_count ? node->out->dtype : PTERON_NO_DTYPE,
                     .constant_bytes = node->op == PT_OP_CONSTANT ? pt_static_bytes(node->out) : 0,
                 });
}

static bool visit_block(walk *w, const pt_block *block)
{
    PT_EACH_NODE(node, block) {
        size_t blocks = 0;
        for (; blocks < PT_COUNT(node->blocks) && node->blocks[blocks]; blocks++)
            if (!visit_block(w, node->blocks[blocks]))
                return false;
        bool ok = add_inputs(w, node->in, node->input_count);
        for (size_t i = 0; ok && i < blocks; i++)
            ok = add_inputs(w, node->blocks[i]->results.at, node->blocks[i]->results.count);
        if (!ok)
            return false;
        visit_node(w, node);
    }
    return true;
}

static bool visit_graph(walk *w, const pt_graph *g, const pteron_method_info *method)
{
    w->node_of_value = PT_NEW(&w->arena, size_t, g->value_count);
    if (!w->node_of_value || !visit_block(w, g->body))
        return false;
    for (size_t i = 0; i < method->output_count; i++) {
        pt_value *result = g->body->results.at[i];
        if (!add_inputs(w, &result, 1))
            return false;
        hand_over(w, (pteron_node_info){.op = "output",
                                        .source = method->outputs[i]->name,
                                        .type = pt_value_text(result).text,
                                        .dtype = result->dtype});
    }
    return true;
}

static pteron_status visit_view(walk *w, pt_graph *g, const pteron_method_info *method,
                                pteron_view view, pteron_error *err)
{
    if (view == PTERON_VIEW_FILE) {
        for (size_t i = 0; i < g->operators.count; i++) {
            const pt_file_operator *op = &g->operators.at[i];
            hand_over(w, (pteron_node_info){
                             .op = op->name, .source = op->origin, .delegate = op->delegate});
        }
        return PTERON_OK;
    }
    if (view == PTERON_VIEW_OPTIMIZED)
        PT_TRY(pt_run_passes(g, true, err));
    pt_graph_sweep(g);
    if (!visit_graph(w, g, method))
        return pt_fail(err, PTERON_NO_MEMORY, "out of memory while listing the method's nodes");
    return PTERON_OK;
}

pteron_status pteron_model_inspect(const pteron_model *model, const char *method, pteron_view view,
                                   pteron_node_visitor visit, void *context, pteron_error *err)
{
    const pteron_method_info *info;
    pt_graph *g;
    PT_REQUIRE(model, err);
    PT_REQUIRE(visit, err);
    if ((unsigned)view > PTERON_VIEW_OPTIMIZED)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the view is %d, wanted a pteron_view", (int)view);
    PT_TRY(pteron_model_find_method(model, method, &info, err));
    walk w = {{model->file.arena.allocator}, .visit = visit, .context = context};
    PT_TRY(pt_model_import(model, info, &w.arena.allocator, &g, err));
    pteron_status status = visit_view(&w, g, info, view, err);
    pt_arena_free(&w.arena);
    pt_graph_free(g);
    return status;
}
