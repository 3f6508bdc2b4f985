/* The geometry that conv, pool and resize share. */
#ifndef PT_GRAPH_OPS_WINDOW_H
#define PT_GRAPH_OPS_WINDOW_H

#include "graph/graph.h"

#define PT_MAX_SPATIAL 3

/* Nodes have two or three spatial axes. These add one of extent 1 in front of a single one, and
 * take it from the result again. `like` is the operand as it was given. */
pt_value *pt_spatial_lift(pt_graph *g, pt_value *x);
pt_value *pt_spatial_restore(pt_graph *g, pt_value *result, const pt_value *like);

/* The shape of x, once it is lifted, with its own spatial extents replaced. */
pt_shape pt_spatial_shape(pt_graph *g, const pt_value *x, const pt_int *extents);

/* Checks the spatial extents of node->shape, and returns them with x's batch and channels. */
pt_shape pt_spatial_infer(pt_graph *g, const pt_node *node);

/* A window over so many spatial axes as a node has it: lifted, and with every default filled in. */
pt_window pt_window_canonical(const pt_window *window, int spatial);

typedef enum pt_window_walk {
    PT_WALK_WHOLE,      /* Every window lies inside the input and its pads. */
    PT_WALK_PARTIAL,    /* A pool's ceil_mode. */
    PT_WALK_TRANSPOSED, /* The window is over the result. */
} pt_window_walk;

/* Checks the window, and returns x's shape with the result's spatial extents. */
pt_shape pt_window_infer(pt_graph *g, const pt_window *window, pt_window_walk walk,
                         const pt_shape *x);

/* On one axis, the taps of one output's window that fall inside the input: the i-th is number
 * tap + i * tap_step of the window, and reads position input + i * input_step. */
typedef struct pt_taps {
    int64_t count;
    int64_t tap, tap_step;
    int64_t input, input_step;
} pt_taps;

/* For a resolved window, and an input of `extent` positions on spatial axis `axis`. */
pt_taps pt_window_taps(const pt_window *window, int axis, int64_t output, int64_t extent);
pt_taps pt_window_taps_transposed(const pt_window *window, int axis, int64_t output,
                                  int64_t extent);

/* The taps on all spatial axes, in row-major order. */
typedef struct pt_patch {
    int spatial;
    pt_taps axes[PT_MAX_SPATIAL];
} pt_patch;

int64_t pt_patch_count(const pt_patch *patch);

/* Writes the spatial entries of the n-th tap's index into the input and into the window. */
void pt_patch_locate(const pt_patch *patch, int64_t n, int64_t *input, int64_t *tap);

#endif
