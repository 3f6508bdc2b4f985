/* TFLite_Detection_PostProcess: an SSD's box offsets and class scores become its best boxes. */
#include "base/checked.h"
#include "format/suppression.h"
#include "format/tflite/operator.h"

#include <math.h>

enum { MAX_COUNT = 1 << 20, DEFAULT_PER_CLASS = 100 };

/* All have one entry for each place in the result. */
typedef struct detections {
    pt_value *anchors, *classes, *scores, *is_found;
    pt_value *count;
} detections;

static float real_option(const pt_tfl_op *op, const char *key)
{
    return (float)pt_flex_real(pt_tfl_custom_option(op, key), 0);
}

static pt_value *pair_from(pt_graph *g, pt_value *x, int64_t first)
{
    return pt_slice(g, x, -1, pt_int_of(g, first), pt_int_of(g, 2), 1);
}

/* Offsets and anchors are (y, x, height, width). The boxes are (top, left, bottom, right). */
static pt_value *decode_boxes(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *offsets = pt_squeeze(g, pt_tfl_real(op, 0), 0), *anchors = pt_tfl_real(op, 2);
    pt_value *center =
        pt_div(g, pair_from(g, offsets, 0),
               pt_tfl_pair(g, real_option(op, "y_scale"), real_option(op, "x_scale")));
    pt_value *growth =
        pt_div(g, pair_from(g, offsets, 2),
               pt_tfl_pair(g, real_option(op, "h_scale"), real_option(op, "w_scale")));
    pt_value *size = pair_from(g, anchors, 2);
    center = pt_add(g, pt_mul(g, center, size), pair_from(g, anchors, 0));
    pt_value *half =
        pt_binary_real(g, PT_FN_MUL, pt_mul(g, pt_unary(g, PT_FN_EXP, growth), size), 0.5);
    return pt_concat_two(g, pt_sub(g, center, half), pt_add(g, center, half), -1);
}

/* Unlike the builtins, it keeps a score or an overlap that equals its limit. */
static pt_picks suppress(pt_graph *g, const pt_tfl_op *op, pt_value *boxes, pt_value *scores,
                         int64_t most)
{
    pt_box_limits limits = {
        pt_real(g, PTERON_FLOAT32, nextafterf(real_option(op, "nms_score_threshold"), -INFINITY)),
        pt_real(g, PTERON_FLOAT32, nextafterf(real_option(op, "nms_iou_threshold"), INFINITY)),
        pt_real(g, PTERON_FLOAT32, 0),
    };
    return pt_suppress(g, boxes, scores, NULL, pt_int_of(g, most), limits);
}

static pt_value *flat(pt_graph *g, pt_value *x)
{
    return pt_flatten(g, x, 0, -1);
}

/* Each anchor competes with its best score, and a winner lists its best classes. */
static detections by_best_class(pt_graph *g, const pt_tfl_op *op, pt_value *boxes, pt_value *scores,
                                int64_t most, int64_t classes_each)
{
    pt_value *best = pt_reduce(g, scores, PT_COMBINE_MAX, pt_last_axis(scores), false);
    pt_picks picks = suppress(g, op, boxes, pt_unsqueeze(g, best, 0), most);
    pt_value *anchors = pt_squeeze(g, picks.indices, 0);
    pt_int listed = pt_int_min(g, pt_int_of(g, classes_each), pt_dim(g, scores, -1));
    pt_indexed top = pt_sort(g, pt_gather(g, scores, 0, &anchors, 1, false), -1, listed, true);

    pt_value *parts[] = {pt_unsqueeze(g, anchors, -1), top.indices, top.values,
                         pt_swap_axes(g, pt_is_picked(g, picks), 0, 1)};
    pt_int unused = pt_int_sub(g, pt_int_of(g, classes_each), listed);
    for (size_t i = 0; i < PT_COUNT(parts); i++)
        parts[i] = flat(g, pt_pad_axis(g, pt_broadcast(g, parts[i], &top.values->shape), 1,
                                       pt_int_of(g, 0), unused, NULL));
    return (detections){parts[0], parts[1], parts[2], parts[3], picks.counts};
}

/* Each class has its own contest, and the best of all the winners are listed. */
static detections by_each_class(pt_graph *g, const pt_tfl_op *op, pt_value *boxes, pt_value *scores,
                                int64_t most, int64_t classes_each)
{
    int64_t each = pt_flex_int(pt_tfl_custom_option(op, "detections_per_class"), DEFAULT_PER_CLASS);
    each = pt_min(each, most);
    pt_picks picks = suppress(g, op, boxes, pt_swap_axes(g, scores, 0, 1), each);
    pt_value *is_found = flat(g, pt_is_picked(g, picks));
    pt_value *ranked =
        pt_where(g, is_found, flat(g, picks.scores), pt_real(g, PTERON_FLOAT32, -INFINITY));
    pt_int listed = pt_int_min(g, pt_int_of(g, most), pt_dim(g, ranked, 0));
    pt_indexed top = pt_sort(g, ranked, 0, listed, true);

    pt_value *parts[] = {pt_gather(g, flat(g, picks.indices), 0, &top.indices, 1, false),
                         pt_binary_real(g, PT_FN_DIV, top.indices, (double)each), top.values,
                         pt_gather(g, is_found, 0, &top.indices, 1, false)};
    pt_int unused = pt_int_sub(g, pt_int_of(g, most * classes_each), listed);
    for (size_t i = 0; i < PT_COUNT(parts); i++)
        parts[i] = pt_pad_axis(g, parts[i], 0, pt_int_of(g, 0), unused, NULL);
    pt_value *count = pt_reduce(g, pt_cast(g, parts[3], PTERON_INT32), PT_COMBINE_SUM, 1, true);
    return (detections){parts[0], parts[1], parts[2], parts[3], count};
}

static pt_value *or_zero(pt_graph *g, pt_value *is_found, pt_value *x)
{
    x = pt_where(g, pt_tfl_trailing(g, is_found, x->shape.rank), pt_cast(g, x, PTERON_FLOAT32),
                 pt_real(g, PTERON_FLOAT32, 0));
    return pt_unsqueeze(g, x, 0);
}

static pt_value *post_process(pt_graph *g, const pt_tfl_op *op)
{
    int64_t most = pt_tfl_custom_int(op, "max_detections", 0, MAX_COUNT);
    int64_t classes_each = pt_tfl_custom_int(op, "max_classes_per_detection", 1, MAX_COUNT);
    pt_int classes = pt_int_of(g, pt_tfl_custom_int(op, "num_classes", 1, MAX_COUNT));
    pt_value *boxes = decode_boxes(g, op), *scores = pt_squeeze(g, pt_tfl_real(op, 1), 0);
    pt_int background = pt_int_sub(g, pt_dim(g, scores, -1), classes);
    scores = pt_slice(g, pt_tfl_require_rank(g, scores, 2), -1, background, classes, 1);

    bool is_regular = pt_flex_int(pt_tfl_custom_option(op, "use_regular_nms"), false);
    detections found =
        (is_regular ? by_each_class : by_best_class)(g, op, boxes, scores, most, classes_each);
    pt_tfl_yield(op, 1, or_zero(g, found.is_found, found.classes));
    pt_tfl_yield(op, 2, or_zero(g, found.is_found, found.scores));
    pt_tfl_yield(op, 3, pt_cast(g, found.count, PTERON_FLOAT32));
    return or_zero(g, found.is_found, pt_gather(g, boxes, 0, &found.anchors, 1, false));
}

const pt_tfl_row pt_tfl_detection[] = {
    {"TFLite_Detection_PostProcess", post_process},
    {0},
};
