/* Non-maximum suppression: greedily picks the best box, and drops or demotes those that overlap it.
 */
#ifndef PT_FORMAT_TFLITE_BUILTINS_SUPPRESSION_H
#define PT_FORMAT_TFLITE_BUILTINS_SUPPRESSION_H

#include "graph/build.h"

/* Each is one float32. */
typedef struct pt_tfl_limits {
    pt_value *score;   /* A box must score above it. */
    pt_value *overlap; /* An intersection over union this high drops a box. */
    pt_value *sigma;   /* Above 0, a lesser overlap lowers the score as in Soft-NMS. */
} pt_tfl_limits;

/* Indices and scores are [classes, most], best first, and 0 past each class's count. */
typedef struct pt_tfl_picks {
    pt_value *indices, *scores, *counts;
} pt_tfl_picks;

/* `boxes` is [n, 4], two opposite corners of each. `scores` is [classes, n]. */
pt_tfl_picks pt_tfl_suppress(pt_graph *g, pt_value *boxes, pt_value *scores, pt_int most,
                             pt_tfl_limits limits);

#endif
