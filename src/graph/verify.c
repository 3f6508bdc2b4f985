#include "graph/emit.h"

#include "graph/build.h"
#include "graph/op.h"

typedef struct verifier {
    pt_graph *g;
    bool *in_scope; /* For each value. */
} verifier;

static void check_scope(verifier *v, const pt_value *value)
{
    if (value && (!value->node->block || !v->in_scope[value->id]))
        pt_invalid(v->g, "a value is used before it is computed, or outside its branch");
}

/* A node's rule must still give the types that it has. */
static void check_types(pt_graph *g, const pt_node *node)
{
    if (!pt_has_trait(node, PT_TRAIT_KERNEL))
        return;
    pt_value inferred[PT_MAX_KERNEL_RESULTS] = {0};
    pt_node draft = *node;
    draft.out = inferred;
    for (uint32_t i = 0; i < node->output_count && (i || pt_infer(g, &draft)); i++)
        if (inferred[i].dtype != node->out[i].dtype ||
            !pt_shape_same(&inferred[i].shape, &node->out[i].shape))
            pt_invalid(g, "%s yields %s, wanted %s", pt_op_row(node->op)->name,
                       pt_value_text(&node->out[i]).text, pt_value_text(&inferred[i]).text);
}

static void check_block(verifier *v, pt_block *block)
{
    pt_graph *g = v->g;
    pt_block *outer = g->block;
    pt_block spare = {.is_open = true}; /* Takes the guards that the rules state again. */
    pt_table nodes = g->nodes;
    g->block = &spare;
    g->nodes = (pt_table){0};
    block->is_open = true;
    for (pt_node *node = block->first; node && pt_graph_ok(g); node = node->next) {
        for (size_t i = 0; i < PT_COUNT(node->blocks) && node->blocks[i]; i++)
            check_block(v, node->blocks[i]);
        g->origin = node->origin;
        for (uint32_t i = 0; i < node->input_count; i++)
            check_scope(v, node->in[i]);
        check_types(g, node);
        for (uint32_t i = 0; i < node->output_count; i++)
            v->in_scope[node->out[i].id] = true;
    }
    for (size_t i = 0; i < block->results.count; i++)
        check_scope(v, block->results.at[i]);
    PT_EACH_NODE(node, block)
        for (uint32_t i = 0; i < node->output_count; i++)
            v->in_scope[node->out[i].id] = false;
    block->is_open = block == g->body;
    g->block = outer;
    g->nodes = nodes;
}

pteron_status pt_graph_verify(pt_graph *g, pteron_error *err)
{
    if (g->block != g->body)
        pt_invalid(g, "a branch or a loop has no end");
    verifier v = {g, pt_graph_ok(g) ? PT_SCRATCH(g, bool, g->value_count) : NULL};
    if (v.in_scope)
        check_block(&v, g->body);
    if (!pt_graph_ok(g) && err)
        *err = g->error;
    return g->error.status;
}
