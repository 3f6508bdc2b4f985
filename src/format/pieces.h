/* Small pieces of graph that the importers of several formats use. */
#ifndef PT_FORMAT_PIECES_H
#define PT_FORMAT_PIECES_H

#include "graph/build.h"

/* ---- Making ---- */

pt_shape pt_shape_from(pt_graph *g, size_t rank, const pt_int *extents);
#define PT_SHAPE(g, ...)                                                                           \
    pt_shape_from((g), sizeof((pt_int[]){__VA_ARGS__}) / sizeof(pt_int), (pt_int[]){__VA_ARGS__})

pt_value *pt_int_as(pt_graph *g, pt_int a, pteron_dtype dtype); /* Of rank 0. */
pt_value *pt_filled(pt_graph *g, pteron_dtype dtype, double value, pt_shape shape);

/* 0, 1, 2, ... as int64 along one axis of `rank`. */
pt_value *pt_positions(pt_graph *g, pt_int count, int64_t axis, int rank);

/* ---- Arranging ---- */

uint32_t pt_last_axis(const pt_value *x); /* Its bit; 0 for rank 0. */

/* Reshapes a vector, or a single number, so that it broadcasts along one axis of that rank. */
pt_value *pt_along(pt_graph *g, pt_value *vector, int64_t axis, int rank);

pt_value *pt_element(pt_graph *g, pt_value *x, int64_t axis, int64_t index); /* Drops the axis. */
pt_value *pt_concat_two(pt_graph *g, pt_value *a, pt_value *b, int64_t axis);
pt_value *pt_join_complex(pt_graph *g, pt_value *real, pt_value *imaginary);

/* Constant padding of one axis. A negative amount crops, and a `fill` of NULL is 0. */
pt_value *pt_pad_axis(pt_graph *g, pt_value *x, int64_t axis, pt_int before, pt_int after,
                      pt_value *fill);

/* ---- Arithmetic ---- */

pt_value *pt_multiply_add(pt_graph *g, pt_value *x, double times, double plus);
pt_value *pt_where_negative(pt_graph *g, pt_value *x, pt_value *instead); /* Elsewhere, x. */

#endif
