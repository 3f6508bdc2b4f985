/* The builtins that choose among boxes. */
#include "format/suppression.h"
#include "format/tflite/operator.h"

enum { HARD, SOFT };

static pt_value *non_max_suppression(pt_graph *g, const pt_tfl_op *op)
{
    bool is_soft = op->row->variant == SOFT;
    pt_box_limits limits = {.overlap = pt_tfl_real(op, 3),
                            .score = pt_tfl_real(op, 4),
                            .sigma = is_soft ? pt_tfl_real(op, 5) : pt_real(g, PTERON_FLOAT32, 0)};
    pt_picks picks = pt_suppress(g, pt_tfl_real(op, 0), pt_unsqueeze(g, pt_tfl_real(op, 1), 0),
                                 NULL, pt_tfl_item(op, 2, 0), limits);
    if (is_soft)
        pt_tfl_yield(op, 1, pt_squeeze(g, picks.scores, 0));
    pt_tfl_yield(op, is_soft ? 2 : 1, pt_squeeze(g, picks.counts, 0));
    return pt_squeeze(g, picks.indices, 0);
}

const pt_tfl_row pt_tfl_suppression[] = {
    {"NON_MAX_SUPPRESSION_V4", non_max_suppression, HARD},
    {"NON_MAX_SUPPRESSION_V5", non_max_suppression, SOFT},
    {0},
};
