/* The types that the functions of a map take and give. */
#ifndef PT_GRAPH_OPS_FUNCTION_H
#define PT_GRAPH_OPS_FUNCTION_H

#include "graph/graph.h"

/* Checks the dtypes of a step's arguments and returns that of its result. `asked` is the result
 * that a conversion is to give, and means nothing to any other function. */
pteron_dtype pt_fn_infer(pt_graph *g, pt_fn fn, const pteron_dtype *args, pteron_dtype asked);

#endif
