/* Recognising matmul, scale, mask, softmax, matmul as one attention. */
#include "passes/match.h"

#include <math.h>

enum { MAX_SCORE_STEPS = 6 };

/* Added to a score, a number this far below zero leaves nothing of it. */
#define SWAMPING (-1e30)

typedef struct scores {
    const pt_node *matmul;
    pt_shape shape; /* [batch..., queries, keys], as the mask sees it. */
    double scale;
    pt_value *mask;
    double mask_scale;
} scores;

static bool is_plain_matmul(const pt_node *node)
{
    return node->op == PT_OP_MATMUL && !node->in[PT_PRODUCT_BIAS] &&
           node->out->dtype == PTERON_FLOAT32;
}

static bool has_same_matrices(pt_graph *g, const pt_value *a, const pt_value *b)
{
    return a->shape.rank >= 2 && b->shape.rank >= 2 && pt_count(g, a) == pt_count(g, b) &&
           pt_dim(g, a, -1) == pt_dim(g, b, -1) && pt_dim(g, a, -2) == pt_dim(g, b, -2);
}

static bool comes_from_matmul(pt_value *v)
{
    double scale = 1;
    return is_plain_matmul(pt_unreshaped(pt_peel_scale(pt_unreshaped(v), &scale))->node);
}

/* If `v` is scores with a mask added or filled in, returns the scores. */
static pt_value *peel_mask(pt_graph *g, pt_value *v, pt_value **mask)
{
    pt_value *const *sum = pt_match(v, PT_FN_ADD), *const *choice = pt_match(v, PT_FN_SELECT);
    pt_value *const *pair = sum ? sum : choice ? choice + 1 : NULL;
    for (int i = 0; pair && i < 2; i++) {
        double fill;
        if (!pt_shape_same(&pair[i]->shape, &v->shape) || !comes_from_matmul(pair[i]) ||
            (choice && !(pt_is_uniform(pair[1 - i], &fill) && fill <= SWAMPING)))
            continue;
        *mask = pair[1 - i];
        if (choice) {
            pt_value *sides[2];
            sides[i] = pt_real(g, PTERON_FLOAT32, 0);
            sides[1 - i] = pt_real(g, PTERON_FLOAT32, fill);
            *mask = pt_where(g, choice[0], sides[0], sides[1]);
        }
        return pair[i];
    }
    return NULL;
}

static bool find_scores(pt_graph *g, pt_value *logits, scores *s)
{
    *s = (scores){.shape = logits->shape, .scale = 1};
    pt_value *v = logits;
    for (int i = 0; i < MAX_SCORE_STEPS && v; i++) {
        v = pt_unreshaped(pt_peel_scale(pt_unreshaped(v), &s->scale));
        if (!has_same_matrices(g, v, logits))
            return false;
        if (is_plain_matmul(v->node)) {
            s->matmul = v->node;
            return true;
        }
        if (!s->mask) {
            s->shape = v->shape;
            s->mask_scale = s->scale;
            v = peel_mask(g, v, &s->mask);
        }
    }
    return false;
}

/* Merges batch axes into [batch, heads, rows, columns]. */
static pt_shape as_heads(pt_graph *g, const pt_shape *shape)
{
    int rank = shape->rank, first_head = rank > 3;
    return (pt_shape){4,
                      {pt_shape_product(g, shape, 0, first_head),
                       pt_shape_product(g, shape, first_head, rank - 2), shape->dim[rank - 2],
                       shape->dim[rank - 1]}};
}

/* An operand of a matmul, with a matrix for each batch and head. */
static pt_value *by_head(pt_graph *g, const pt_node *matmul, pt_value *x, const pt_shape *heads)
{
    pt_shape full = matmul->out->shape, wanted = *heads;
    for (int back = 1; back <= 2; back++)
        full.dim[full.rank - back] = wanted.dim[4 - back] = x->shape.dim[full.rank - back];
    return pt_reshape(g, pt_broadcast(g, x, &full), &wanted);
}

static pt_value *unscaled(pt_graph *g, pt_value *v, double *scale)
{
    pt_value *base = pt_view_base(v), *plain = pt_peel_scale(base, scale);
    return plain == base ? v : pt_view_again(g, v, plain);
}

/* The distinct heads, if `x` repeats each for a group of queries. */
static pt_value *ungrouped(pt_graph *g, pt_value *x)
{
    const pt_value *repeated = x->node->op == PT_OP_RESHAPE ? x->node->in[0] : NULL;
    if (!repeated || repeated->node->op != PT_OP_BROADCAST || repeated->shape.rank != 5 ||
        !has_same_matrices(g, repeated, x) || repeated->shape.dim[0] != x->shape.dim[0])
        return x;
    pt_shape distinct = repeated->shape;
    distinct.dim[2] = g->one;
    pt_value *source = repeated->node->in[0];
    return pt_shape_same(&source->shape, &distinct) ? pt_squeeze(g, source, 2) : x;
}

static bool find_attention(pt_rewriter *r, const pt_node *node, pt_value **results)
{
    pt_graph *g = r->g;
    if (!is_plain_matmul(node))
        return false;
    pt_value *weights = pt_unreshaped(node->in[PT_PRODUCT_X]);
    const pt_node *softmax = weights->node;
    scores s;
    if (softmax->op != PT_OP_SOFTMAX || softmax->attrs.softmax.log || !pt_can_absorb(g, weights) ||
        !has_same_matrices(g, node->in[PT_PRODUCT_X], weights) ||
        !find_scores(g, softmax->in[0], &s))
        return false;
    pt_shape heads = as_heads(g, &s.shape);
    pt_int batches = pt_shape_product(g, &node->out->shape, 0, node->out->shape.rank - 2);
    pt_value *mask =
        s.mask ? pt_refit(g, pt_to_rank(g, s.mask, s.shape.rank), &s.shape, &heads) : NULL;
    if (batches != pt_shape_product(g, &heads, 0, 2) || (s.mask && !mask))
        return false;

    pt_value *q = by_head(g, s.matmul, unscaled(g, s.matmul->in[PT_PRODUCT_X], &s.scale), &heads);
    pt_value *k = by_head(g, s.matmul, unscaled(g, s.matmul->in[PT_PRODUCT_W], &s.scale), &heads);
    pt_value *v = by_head(g, node, node->in[PT_PRODUCT_W], &heads);
    k = pt_swap_axes(g, k, 2, 3);
    if (ungrouped(g, k)->shape.dim[1] == ungrouped(g, v)->shape.dim[1]) {
        k = ungrouped(g, k);
        v = ungrouped(g, v);
    }
    if (!isnormal((float)s.scale))
        return false;
    mask = mask ? pt_binary_real(g, PT_FN_MUL, mask, s.mask_scale) : NULL;
    pt_attention_attrs attrs = {(float)s.scale, softmax->attrs.softmax.safe};
    *results = pt_reshape(g, pt_attention(g, q, k, v, mask, NULL, attrs), &node->out->shape);
    return true;
}

void pt_find_attention(pt_graph *g)
{
    if (g->has_held[PT_OP_SOFTMAX])
        pt_rewrite(g, find_attention, NULL);
}
