/* The one-step map that every elementwise builder function comes down to. */
#ifndef PT_GRAPH_OPS_ELEMENTWISE_H
#define PT_GRAPH_OPS_ELEMENTWISE_H

#include "graph/graph.h"

/* `asked` is as for pt_fn_infer. */
pt_value *pt_map_one_step(pt_graph *g, pt_fn fn, pt_value *const *args, int count,
                          pteron_dtype asked);

#endif
