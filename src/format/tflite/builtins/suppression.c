#include "format/tflite/builtins/suppression.h"

#include "format/tflite/operator.h"

#include <math.h>

enum { IN_BOXES, IN_SCORES, IN_SCORE_LIMIT, IN_OVERLAP_LIMIT, IN_SIGMA };
enum { OUT_INDICES, OUT_SCORES, OUT_COUNTS, OUT_ROOM, OUT_COUNT };
enum { CORNERS = 4 };

typedef struct candidate {
    int32_t index;
    float score;
} candidate;

typedef struct contest {
    const float *boxes;
    float least_score, most_overlap, sigma;
    candidate *left;
    size_t left_count;
} contest;

static float area(const float *box)
{
    return fabsf(box[2] - box[0]) * fabsf(box[3] - box[1]);
}

static float shared_length(const float *a, const float *b)
{
    float start = fmaxf(fminf(a[0], a[2]), fminf(b[0], b[2]));
    return fmaxf(fminf(fmaxf(a[0], a[2]), fmaxf(b[0], b[2])) - start, 0);
}

static float overlap(const float *a, const float *b)
{
    if (area(a) <= 0 || area(b) <= 0)
        return 0;
    float intersection = shared_length(a, b) * shared_length(a + 1, b + 1);
    return intersection / (area(a) + area(b) - intersection);
}

/* Those that are left stay in order, so a tie goes to the earliest box. */
static candidate take_best(contest *c)
{
    candidate best = c->left[0];
    for (size_t i = 1; i < c->left_count; i++)
        if (c->left[i].score > best.score)
            best = c->left[i];
    size_t kept = 0;
    for (size_t i = 0; i < c->left_count; i++) {
        candidate other = c->left[i];
        float shared = overlap(c->boxes + CORNERS * (size_t)best.index,
                               c->boxes + CORNERS * (size_t)other.index);
        if (c->sigma > 0)
            other.score *= expf(-0.5F / c->sigma * shared * shared);
        if (other.index != best.index && !(shared >= c->most_overlap) &&
            other.score > c->least_score)
            c->left[kept++] = other;
    }
    c->left_count = kept;
    return best;
}

static pteron_status suppress(void *context, const pteron_tensor *in, size_t input_count,
                              pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)context, (void)input_count, (void)output_count, (void)err;
    contest c = {in[IN_BOXES].data, *(float *)in[IN_SCORE_LIMIT].data,
                 *(float *)in[IN_OVERLAP_LIMIT].data, *(float *)in[IN_SIGMA].data,
                 out[OUT_ROOM].data};
    const float *scores = in[IN_SCORES].data;
    int32_t *indices = out[OUT_INDICES].data, *counts = out[OUT_COUNTS].data;
    float *picked_scores = out[OUT_SCORES].data;
    for (int64_t row = 0; row < in[IN_SCORES].shape[0]; row++) {
        c.left_count = 0;
        for (int32_t i = 0; i < in[IN_SCORES].shape[1]; i++, scores++)
            if (*scores > c.least_score)
                c.left[c.left_count++] = (candidate){i, *scores};
        counts[row] = 0;
        for (int64_t place = 0; place < out[OUT_INDICES].shape[1]; place++) {
            counts[row] += c.left_count > 0;
            candidate best = c.left_count ? take_best(&c) : (candidate){0};
            *indices++ = best.index;
            *picked_scores++ = best.score;
        }
    }
    return PTERON_OK;
}

pt_tfl_picks pt_tfl_suppress(pt_graph *g, pt_value *boxes, pt_value *scores, pt_int most,
                             pt_tfl_limits limits)
{
    pt_int classes = pt_dim(g, pt_tfl_require_rank(g, scores, 2), 0), count = pt_dim(g, scores, 1);
    pt_require_range(g, count, pt_int_of(g, 0), pt_int_of(g, INT32_MAX), "the number of boxes");
    pt_value *inputs[] = {
        [IN_BOXES] = pt_tfl_reshape(g, boxes, PT_TFL_SHAPE(g, count, pt_int_of(g, CORNERS))),
        [IN_SCORES] = scores,
        [IN_SCORE_LIMIT] = pt_to_rank(g, limits.score, 0),
        [IN_OVERLAP_LIMIT] = pt_to_rank(g, limits.overlap, 0),
        [IN_SIGMA] = pt_to_rank(g, limits.sigma, 0),
    };
    for (size_t i = 0; i < PT_COUNT(inputs); i++)
        pt_tfl_require_dtype(g, inputs[i], PTERON_FLOAT32);
    pt_result_type types[OUT_COUNT] = {
        [OUT_INDICES] = {PTERON_INT32, PT_TFL_SHAPE(g, classes, most)},
        [OUT_SCORES] = {PTERON_FLOAT32, PT_TFL_SHAPE(g, classes, most)},
        [OUT_COUNTS] = {PTERON_INT32, PT_TFL_SHAPE(g, classes)},
        [OUT_ROOM] = {PTERON_INT64, PT_TFL_SHAPE(g, count)},
    };
    pt_value *results[OUT_COUNT] = {g->stand_in, g->stand_in, g->stand_in};
    pt_call(g, &(pt_callee){suppress, NULL, OUT_COUNT, types}, inputs, PT_COUNT(inputs), results);
    return (pt_tfl_picks){results[OUT_INDICES], results[OUT_SCORES], results[OUT_COUNTS]};
}

enum { HARD, SOFT };

static pt_value *non_max_suppression(pt_graph *g, const pt_tfl_op *op)
{
    bool is_soft = op->row->variant == SOFT;
    pt_tfl_limits limits = {.overlap = pt_tfl_real(op, 3),
                            .score = pt_tfl_real(op, 4),
                            .sigma = is_soft ? pt_tfl_real(op, 5) : pt_real(g, PTERON_FLOAT32, 0)};
    pt_tfl_picks picks =
        pt_tfl_suppress(g, pt_tfl_real(op, 0), pt_unsqueeze(g, pt_tfl_real(op, 1), 0),
                        pt_tfl_item(op, 2, 0), limits);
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
