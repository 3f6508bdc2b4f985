#include "passes/rewrite.h"

static void rewrite_nodes(pt_rewriter *r, pt_rule rule, const pt_block *old);

static void replace(pt_rewriter *r, const pt_value *old, pt_value *replacement)
{
    if (replacement->dtype != old->dtype || replacement->shape.rank != old->shape.rank)
        pt_invalid(r->g, "a pass turned %s into %s", pt_value_text(old).text,
                   pt_value_text(replacement).text);
    if (!old->layout)
        pt_root(replacement)->uses += old->uses;
    r->replacements[old->id] = replacement;
}

static pt_block *rewrite_block(pt_rewriter *r, pt_rule rule, const pt_block *old)
{
    pt_block_begin(r->g);
    rewrite_nodes(r, rule, old);
    return pt_block_end(r->g, NULL, 0);
}

static void rewrite_node(pt_rewriter *r, pt_rule rule, const pt_node *old)
{
    pt_graph *g = r->g;
    pt_node node = *old;
    pt_value *few[16], *results[PT_MAX_KERNEL_RESULTS];
    node.in = old->input_count <= PT_COUNT(few) ? few : PT_SCRATCH(g, pt_value *, old->input_count);
    for (uint32_t i = 0; node.in && i < old->input_count; i++)
        node.in[i] = old->in[i] ? r->replacements[old->in[i]->id] : NULL;
    for (size_t i = 0; i < PT_COUNT(old->blocks) && old->blocks[i]; i++)
        node.blocks[i] = rewrite_block(r, rule, old->blocks[i]);
    g->origin = old->origin;

    bool is_replaced = pt_graph_ok(g) && pt_has_trait(old, PT_TRAIT_KERNEL | PT_TRAIT_VIEW) &&
                       rule(r, &node, results);
    pt_value *first = is_replaced ? NULL : pt_emit(g, &node);
    r->changes += is_replaced;
    for (uint32_t i = 0; i < old->output_count && pt_graph_ok(g); i++)
        replace(r, &old->out[i], is_replaced ? results[i] : first + i);
    if (old->op == PT_OP_PARAMETER)
        pt_graph_check_memory(g, PT_PUSH(&g->arena, &g->block->parameters, first));
}

static void rewrite_nodes(pt_rewriter *r, pt_rule rule, const pt_block *old)
{
    for (const pt_node *node = old->first; node && pt_graph_ok(r->g); node = node->next)
        rewrite_node(r, rule, node);
    for (size_t i = 0; i < old->results.count && pt_graph_ok(r->g); i++)
        pt_output(r->g, r->replacements[old->results.at[i]->id]);
}

size_t pt_rewrite(pt_graph *g, pt_rule rule, void *context)
{
    if (!pt_graph_ok(g))
        return 0;
    pt_graph_sweep(g);
    pt_rewriter r = {g, context, PT_SCRATCH(g, pt_value *, g->value_count)};
    pt_arena old_arena = g->arena;
    const pt_block *old_body = g->body;

    g->arena = (pt_arena){old_arena.allocator};
    g->node_count = g->value_count = 0;
    g->body = g->block = PT_SCRATCH(g, pt_block, 1);
    if (pt_graph_ok(g)) {
        g->body->is_open = true;
        rewrite_nodes(&r, rule, old_body);
    }
    pt_arena_free(&old_arena);
    return r.changes;
}
