/* Small pieces of graph that several families of operators use. */
#ifndef PT_FORMAT_TFLITE_PIECES_H
#define PT_FORMAT_TFLITE_PIECES_H

#include "format/pieces.h"

/* Each returns x if it is as wanted. */
pt_value *pt_tfl_require_rank(pt_graph *g, pt_value *x, int rank);
pt_value *pt_tfl_require_dtype(pt_graph *g, pt_value *x, pteron_dtype dtype);

/* Whether x is a few integers in a row, as a shape is. */
bool pt_tfl_may_hold_extents(const pt_value *x);

pt_value *pt_tfl_reshape(pt_graph *g, pt_value *x, pt_shape shape);
pt_value *pt_tfl_pair(pt_graph *g, float first, float second);

/* x with axes of extent 1 after its own, up to `rank`. */
pt_value *pt_tfl_trailing(pt_graph *g, pt_value *x, int rank);

/* The bins [..., length / 2 + 1, 2] of the last axis, once that is cut or padded to `length`. */
pt_value *pt_tfl_real_fft(pt_graph *g, pt_value *x, pt_int length);

/* One result of a host function. */
pt_value *pt_tfl_call(pt_graph *g, pteron_custom_function function, void *context,
                      pt_value *const *inputs, size_t input_count, pteron_dtype dtype,
                      pt_shape shape);

#endif
