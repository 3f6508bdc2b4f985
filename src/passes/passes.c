#include "passes/passes.h"

#include "passes/rewrite.h"

/* Patterns are made of maps of one step, so fusion comes last. */
static const struct {
    void (*run)(pt_graph *g);
    bool is_required;
} passes[] = {
    {pt_fold_all_but_weights}, {pt_find_composites}, {pt_find_attention},       {pt_find_rope},
    {pt_keep_narrow},          {pt_follow_layouts},  {pt_absorb_into_products}, {pt_absorb_pads},
    {pt_fold_all, true},       {pt_fuse_maps},       {pt_fuse_epilogues},
};

pteron_status pt_run_passes(pt_graph *g, bool optimize, pteron_error *err)
{
    for (size_t i = 0; i < PT_COUNT(passes); i++)
        if (optimize || passes[i].is_required)
            passes[i].run(g);
    if (pt_graph_ok(g))
        pt_graph_sweep(g);
    return pt_graph_verify(g, err);
}
