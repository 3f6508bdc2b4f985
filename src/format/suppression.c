#include "format/suppression.h"

#include "format/pieces.h"

#include <math.h>

enum { IN_BOXES, IN_SCORES, IN_SCORE_LIMIT, IN_OVERLAP_LIMIT, IN_SIGMA, IN_GROUPS };
enum { OUT_INDICES, OUT_SCORES, OUT_COUNTS, OUT_ROOM, OUT_COUNT };
enum { CORNERS = 4 };

typedef struct candidate {
    int32_t index;
    float score;
} candidate;

typedef struct contest {
    const float *boxes;
    const int64_t *groups; /* Or NULL. */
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
        bool competes = !c->groups || c->groups[other.index] == c->groups[best.index];
        float shared = competes ? overlap(c->boxes + CORNERS * (size_t)best.index,
                                          c->boxes + CORNERS * (size_t)other.index)
                                : 0;
        if (c->sigma > 0)
            other.score *= expf(-0.5F / c->sigma * shared * shared);
        if (other.index != best.index && !(competes && shared >= c->most_overlap) &&
            other.score > c->least_score)
            c->left[kept++] = other;
    }
    c->left_count = kept;
    return best;
}

static pteron_status suppress(void *context, const pteron_tensor *in, size_t input_count,
                              pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)context, (void)output_count, (void)err;
    contest c = {.least_score = *(float *)in[IN_SCORE_LIMIT].data,
                 .most_overlap = *(float *)in[IN_OVERLAP_LIMIT].data,
                 .sigma = *(float *)in[IN_SIGMA].data,
                 .left = out[OUT_ROOM].data};
    const float *scores = in[IN_SCORES].data;
    int32_t *indices = out[OUT_INDICES].data, *counts = out[OUT_COUNTS].data;
    float *picked_scores = out[OUT_SCORES].data;
    for (int64_t row = 0; row < in[IN_SCORES].shape[0]; row++) {
        int64_t first = row * in[IN_SCORES].shape[1];
        c.left_count = 0;
        for (int32_t i = 0; i < in[IN_SCORES].shape[1]; i++)
            if (scores[first + i] > c.least_score)
                c.left[c.left_count++] = (candidate){i, scores[first + i]};
        if (c.left_count) {
            c.boxes = (float *)in[IN_BOXES].data + (in[IN_BOXES].rank == 3 ? CORNERS * first : 0);
            c.groups = input_count > IN_GROUPS ? (int64_t *)in[IN_GROUPS].data + first : NULL;
        }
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

pt_picks pt_suppress(pt_graph *g, pt_value *boxes, pt_value *scores, pt_value *groups, pt_int most,
                     pt_box_limits limits)
{
    if (scores->shape.rank != 2)
        pt_invalid(g, "the scores are %s, wanted rank 2", pt_value_text(scores).text);
    pt_int rows = pt_dim(g, scores, 0), count = pt_dim(g, scores, 1);
    pt_require_range(g, count, pt_int_of(g, 0), pt_int_of(g, INT32_MAX), "the number of boxes");
    pt_int corners = pt_int_of(g, CORNERS);
    pt_shape of_boxes =
        boxes->shape.rank == 3 ? PT_SHAPE(g, rows, count, corners) : PT_SHAPE(g, count, corners);
    pt_value *inputs[] = {
        [IN_BOXES] = pt_reshape(g, boxes, &of_boxes),
        [IN_SCORES] = scores,
        [IN_SCORE_LIMIT] = pt_to_rank(g, limits.score, 0),
        [IN_OVERLAP_LIMIT] = pt_to_rank(g, limits.overlap, 0),
        [IN_SIGMA] = pt_to_rank(g, limits.sigma, 0),
        [IN_GROUPS] = groups ? pt_reshape(g, groups, &scores->shape) : NULL,
    };
    for (size_t i = 0; i < IN_GROUPS; i++)
        if (inputs[i]->dtype != PTERON_FLOAT32)
            pt_invalid(g, "an operand is %s, wanted float32", pt_value_text(inputs[i]).text);

    pt_result_type types[OUT_COUNT] = {
        [OUT_INDICES] = {PTERON_INT32, PT_SHAPE(g, rows, most)},
        [OUT_SCORES] = {PTERON_FLOAT32, PT_SHAPE(g, rows, most)},
        [OUT_COUNTS] = {PTERON_INT32, PT_SHAPE(g, rows)},
        [OUT_ROOM] = {PTERON_INT64, PT_SHAPE(g, count)},
    };
    pt_value *results[OUT_COUNT] = {g->stand_in, g->stand_in, g->stand_in};
    pt_call(g, &(pt_callee){suppress, NULL, OUT_COUNT, types}, inputs,
            groups ? IN_GROUPS + 1 : IN_GROUPS, results);
    return (pt_picks){results[OUT_INDICES], results[OUT_SCORES], results[OUT_COUNTS]};
}

pt_value *pt_is_picked(pt_graph *g, pt_picks picks)
{
    pt_value *places = pt_cast(g, pt_iota(g, pt_dim(g, picks.indices, 1)), PTERON_INT32);
    return pt_binary(g, PT_FN_LT, places, pt_unsqueeze(g, picks.counts, -1));
}
