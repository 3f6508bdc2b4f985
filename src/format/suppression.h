/* Non-maximum suppression: greedily picks the best box, and drops or demotes those that overlap it.
 */
#ifndef PT_FORMAT_SUPPRESSION_H
#define PT_FORMAT_SUPPRESSION_H

#include "graph/build.h"

/* Each is one float32. */
typedef struct pt_box_limits {
    pt_value *score;   /* A box must score above it. */
    pt_value *overlap; /* An intersection over union this high drops a box. */
    pt_value *sigma;   /* Above 0, a lesser overlap lowers the score as in Soft-NMS. */
} pt_box_limits;

/* Indices and scores are [rows, most], best first, and 0 past each row's count. */
typedef struct pt_picks {
    pt_value *indices, *scores, *counts;
} pt_picks;

/* Each row of `scores`, [rows, n], is a contest of its own. `boxes` has two opposite corners of
 * each, as [n, 4] for all the rows or as [rows, n, 4]. `groups` is NULL, or int64 of [rows, n], and
 * then only boxes of one group compete. It runs on the host. */
pt_picks pt_suppress(pt_graph *g, pt_value *boxes, pt_value *scores, pt_value *groups, pt_int most,
                     pt_box_limits limits);

/* For each place in the result, whether it holds a box. */
pt_value *pt_is_picked(pt_graph *g, pt_picks picks);

#endif
