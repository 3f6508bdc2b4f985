/* The rewrites between an importer's graph and a back end's. */
#ifndef PT_PASSES_PASSES_H
#define PT_PASSES_PASSES_H

#include "graph/graph.h"

/* Without `optimize` it only folds constants, which no back end can do without. */
pteron_status pt_run_passes(pt_graph *g, bool optimize, pteron_error *err);

#endif
