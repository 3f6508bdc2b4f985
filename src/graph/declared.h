/* The halves that a file allows. Pteron computes them as float32, unless a graph is imported in
 * order to see what a device that takes the file at its word would do. */
#ifndef PT_GRAPH_DECLARED_H
#define PT_GRAPH_DECLARED_H

#include "graph/graph.h"

#define PT_LARGEST_FLOAT16 65504

/* What rounding as declared has met, in folding constants and in running. */
typedef struct pt_declared {
    size_t roundings;
    double overflow; /* The first finite number that float16 could not hold, or 0. */
    char origin[256];
} pt_declared;

/* Importers pass each value that the file may hold in `dtype`. It comes back as it is, unless the
 * graph has a pt_declared and `dtype` is a half that x is the float32 for. */
pt_value *pt_as_declared(pt_graph *g, pt_value *x, pteron_dtype dtype);

/* Notes the node if it is such a rounding, given its first input if it has one. `declared` may be
 * NULL. */
void pt_declared_watch(pt_declared *declared, const pt_node *node, const pt_tensor *in,
                       const char *origin);

#endif
