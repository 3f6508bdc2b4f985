/* Constants that the graph computes for itself. */
#ifndef PT_GRAPH_CONSTANT_H
#define PT_GRAPH_CONSTANT_H

#include "graph/graph.h"

/* The builder folds a node at once if it reads and writes no tensor of more elements than this. */
#define PT_SMALL_CONSTANT 4096

/* Two constants of at most this many bytes are one node if their contents are equal. */
#define PT_TINY_CONSTANT 64

/* Whether every input of a kernel or a reshape is a constant, and its results are static. */
bool pt_can_fold(const pt_node *node);

/* Runs such a node's reference, and gives a constant for each result. False, with the graph as it
 * was, if that would take too long or if the reference fails. */
bool pt_fold(pt_graph *g, const pt_node *node, pt_value **results);

/* The bytes of a value whose shape is static. */
size_t pt_static_bytes(const pt_value *v);

/* Sweeping frees the computed constants that have not been marked since the last time. */
void pt_blob_mark(struct pt_blob *blob);
void pt_blobs_sweep(pt_graph *g);

#endif
