#include "passes/passes.h"

#include "passes/rewrite.h"

pteron_status pt_run_passes(pt_graph *g, bool optimize, pteron_error *err)
{
    if (optimize)
        pt_fold_all_but_weights(g);
    pt_fold_all(g);
    if (pt_graph_ok(g))
        pt_graph_sweep(g);
    return pt_graph_verify(g, err);
}
