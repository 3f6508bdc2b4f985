/* The part of adding a node that the verifier repeats. */
#ifndef PT_GRAPH_EMIT_H
#define PT_GRAPH_EMIT_H

#include "graph/graph.h"

/* Checks the node's inputs, and fills in node->out, which has room for its declared types or for a
 * kernel's results. False if that fails the graph. */
bool pt_infer(pt_graph *g, pt_node *node);

#endif
