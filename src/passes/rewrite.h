/* A pass rebuilds the graph, node by node, through the builder. So whatever it makes is checked,
 * shared and simplified like anything else, and what it stops using is swept away. */
#ifndef PT_PASSES_REWRITE_H
#define PT_PASSES_REWRITE_H

#include "graph/build.h"
#include "graph/op.h"

typedef struct pt_rewriter {
    pt_graph *g;
    void *context;
    pt_value **replacements; /* For each old value. */
    size_t changes;
} pt_rewriter;

/* Is shown each kernel and view in order, with inputs that are already rewritten, and its old
 * results. It builds values to replace those and returns true, or returns false to keep the node.
 * Rewritten roots have the use counts of those that they replace. */
typedef bool (*pt_rule)(pt_rewriter *r, const pt_node *node, pt_value **results);

/* Returns how many nodes the rule replaced. */
size_t pt_rewrite(pt_graph *g, pt_rule rule, void *context);

/* The passes, in the order that they run. */
void pt_fold_all_but_weights(pt_graph *g);
void pt_find_composites(pt_graph *g);
void pt_find_attention(pt_graph *g);
void pt_find_rope(pt_graph *g);
void pt_keep_narrow(pt_graph *g);
void pt_follow_layouts(pt_graph *g);
void pt_absorb_into_products(pt_graph *g);
void pt_absorb_pads(pt_graph *g);
void pt_fold_all(pt_graph *g);
void pt_fuse_maps(pt_graph *g);
void pt_fuse_epilogues(pt_graph *g);

#endif
