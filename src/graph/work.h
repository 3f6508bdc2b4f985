/* How long a kernel's definition takes. */
#ifndef PT_GRAPH_WORK_H
#define PT_GRAPH_WORK_H

#include "graph/graph.h"

/* About how many elements the node's reference reads and writes, counting each time. A view can
 * have far more elements than its root, so memory is no bound on this. `env` may be NULL if the
 * node's extents are static. */
double pt_node_work(const pt_node *node, pt_env *env);

#endif
