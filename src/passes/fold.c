/* Computing ahead of time what depends only on constants. The builder has done the small ones. */
#include "graph/constant.h"
#include "passes/rewrite.h"

/* Folding may add this many bytes beyond what it reads. What would pass that is left to the run. */
#define GROWTH_LIMIT ((int64_t)1 << 30)

typedef struct folder {
    bool spares_weights;
    int64_t growth;
} folder;

static int64_t growth_of(const pt_node *node)
{
    int64_t growth = 0;
    for (uint32_t i = 0; i < node->output_count; i++)
        growth += (int64_t)pt_static_bytes(&node->out[i]);
    for (uint32_t i = 0; i < node->input_count; i++)
        growth -= node->in[i] ? (int64_t)pt_static_bytes(pt_root(node->in[i])) : 0;
    return growth;
}

/* A widened or dequantized weight is for a product to absorb, or for a gather to go before. */
static bool expands_weight(const pt_node *node)
{
    pt_fn fn = node->op == PT_OP_MAP ? (pt_fn)node->map->steps[0].fn : PT_FN_COUNT;
    return fn == PT_FN_DEQUANTIZE || (fn == PT_FN_CAST && growth_of(node) > 0);
}

static bool fold(pt_rewriter *r, const pt_node *node, pt_value **results)
{
    folder *f = r->context;
    if (!pt_can_fold(node) || (f->spares_weights && expands_weight(node)))
        return false;
    int64_t growth = growth_of(node);
    if (growth > GROWTH_LIMIT - f->growth)
        return false;
    f->growth += growth > 0 ? growth : 0;
    return pt_fold(r->g, node, results);
}

void pt_fold_all_but_weights(pt_graph *g)
{
    pt_rewrite(g, fold, &(folder){.spares_weights = true});
}

void pt_fold_all(pt_graph *g)
{
    pt_rewrite(g, fold, &(folder){.spares_weights = false});
}
