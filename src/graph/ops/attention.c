/* Scaled dot-product attention, with grouped heads, a mask and a causal position. */
#include "base/checked.h"
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

#include <math.h>

enum { BATCH, HEADS, TOKENS, FEATURES, RANK }; /* The axes of the operands. */

static bool check_operand(pt_graph *g, const pt_value *x, const char *subject)
{
    return pt_check_rank(g, x, RANK, RANK, subject) &&
           pt_check_dtype(g, x->dtype, PTERON_FLOAT32, subject);
}

static bool check_operands(pt_graph *g, const pt_value *q, const pt_value *k, const pt_value *v)
{
    return check_operand(g, q, "attention's query") && check_operand(g, k, "attention's key") &&
           check_operand(g, v, "attention's value");
}

static void check_keys_and_values(pt_graph *g, const pt_value *q, const pt_value *k,
                                  const pt_value *v)
{
    pt_shape wanted = k->shape;
    wanted.dim[BATCH] = q->shape.dim[BATCH];
    wanted.dim[FEATURES] = q->shape.dim[FEATURES];
    pt_check_shape(g, k, &wanted, "attention's key");
    wanted.dim[FEATURES] = v->shape.dim[FEATURES];
    pt_check_shape(g, v, &wanted, "attention's value");
    pt_require_at_least(g, k->shape.dim[HEADS], 1, "the count of attention's key heads");
    pt_int rest = pt_int_mod(g, q->shape.dim[HEADS], k->shape.dim[HEADS]);
    pt_require_equal(g, rest, pt_int_of(g, 0), "the count of query heads that have no key head");
}

static void attention_infer(pt_graph *g, pt_node *node)
{
    if (!pt_check_between(g, node->input_count, PT_ATTENTION_INPUTS, PT_ATTENTION_INPUTS,
                          "the count of attention's inputs"))
        return;
    const pt_value *q = node->in[PT_ATTENTION_Q];
    const pt_value *k = node->in[PT_ATTENTION_K];
    const pt_value *v = node->in[PT_ATTENTION_V];
    const pt_value *mask = node->in[PT_ATTENTION_MASK];
    const pt_value *position = node->in[PT_ATTENTION_POSITION];
    if (!check_operands(g, q, k, v))
        return;
    check_keys_and_values(g, q, k, v);

    pt_shape shape = q->shape;
    shape.dim[FEATURES] = k->shape.dim[TOKENS];
    if (mask && check_operand(g, mask, "attention's mask"))
        pt_check_broadcasts(g, mask, &shape, "attention's mask");
    if (position && pt_check_rank(g, position, 0, 0, "attention's position"))
        pt_check_dtype(g, position->dtype, PTERON_INT64, "attention's position");

    shape.dim[HEADS] = q->shape.dim[TOKENS];
    shape.dim[TOKENS] = q->shape.dim[HEADS];
    shape.dim[FEATURES] = v->shape.dim[FEATURES];
    node->out->dtype = PTERON_FLOAT32;
    node->out->shape = shape;
}

/* One query of one head. */
typedef struct query {
    const pt_attention_attrs *attrs;
    const pt_tensor *in;
    const int64_t *index; /* In q. */
    int64_t key_head;
    int64_t keys; /* That it sees. */
} query;

static int64_t visible_keys(const pt_tensor *in, int64_t token)
{
    const pt_tensor *position = &in[PT_ATTENTION_POSITION];
    int64_t keys = in[PT_ATTENTION_K].shape[TOKENS];
    if (!position->dtype)
        return keys;
    int64_t first = pt_min(pt_tensor_load(position, position->offset).i, keys);
    return pt_min(pt_max(first + token + 1, 0), keys);
}

static pt_row key_row(const query *q, pt_attention_input input, int64_t key)
{
    int64_t index[PT_MAX_RANK] = {q->index[BATCH], q->key_head, key};
    return pt_row_at(&q->in[input], FEATURES, index);
}

static double score(const query *q, int64_t key)
{
    const pt_tensor *mask = &q->in[PT_ATTENTION_MASK];
    double dot = pt_row_dot(pt_row_at(&q->in[PT_ATTENTION_Q], FEATURES, q->index),
                            key_row(q, PT_ATTENTION_K, key));
    double bias = mask->dtype ? pt_row_load(pt_row_at(mask, FEATURES, q->index), key).f : 0;
    return q->attrs->scale * dot + bias;
}

enum { FEATURES_AT_ONCE = 128 }; /* Their sums are kept in double, on the stack. */

/* Fills `to` with the weighted mean of the values' features from `first` on. */
static void mix_values(const query *q, double peak, int64_t first, pt_row to)
{
    double sums[FEATURES_AT_ONCE] = {0};
    double total = 0;
    bool sees_nothing = q->keys == 0 || (q->attrs->safe && peak == -INFINITY);
    for (int64_t key = 0; key < q->keys; key++) {
        double weight = exp(score(q, key) - peak);
        pt_row value = key_row(q, PT_ATTENTION_V, key);
        for (int64_t i = 0; i < to.length; i++)
            sums[i] += weight * pt_row_load(value, first + i).f;
        total += weight;
    }
    for (int64_t i = 0; i < to.length; i++)
        pt_row_store(to, i, (pt_number){.f = sees_nothing ? 0 : sums[i] / total});
}

static void attend(const query *q, pt_row to)
{
    pt_number peak = {.f = -INFINITY};
    for (int64_t key = 0; key < q->keys; key++)
        peak = pt_combine_numbers(PT_COMBINE_MAX, PTERON_FLOAT64, peak,
                                  (pt_number){.f = score(q, key)});
    for (int64_t first = 0; first < to.length; first += FEATURES_AT_ONCE)
        mix_values(q, peak.f, first,
                   pt_row_part(to, first, pt_min(to.length - first, FEATURES_AT_ONCE)));
}

static pteron_status attention_reference(const pt_node *node, const pt_tensor *in,
                                         const pt_tensor *out, pteron_error *err)
{
    (void)err;
    const pt_tensor *queries = &in[PT_ATTENTION_Q];
    int64_t group = queries->shape[HEADS] / in[PT_ATTENTION_K].shape[HEADS];
    int64_t index[PT_MAX_RANK] = {0};
    do {
        query q = {&node->attrs.attention, in, index, index[HEADS] / group,
                   visible_keys(in, index[TOKENS])};
        int64_t place[PT_MAX_RANK] = {index[BATCH], index[TOKENS], index[HEADS]};
        attend(&q, pt_row_at(out, FEATURES, place));
    } while (pt_row_next(queries, FEATURES, index));
    return PTERON_OK;
}

const pt_op_info pt_op_attention = {
    .name = "attention",
    .min_inputs = 3,
    .max_inputs = PT_ATTENTION_INPUTS,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_attention_attrs),
    .infer = attention_infer,
    .reference = attention_reference,
};

static pt_value *additive_mask(pt_graph *g, pt_value *mask)
{
    if (mask->dtype != PTERON_BOOL)
        return mask;
    pt_value *seen = pt_real(g, PTERON_FLOAT32, 0);
    return pt_where(g, mask, seen, pt_real(g, PTERON_FLOAT32, -INFINITY));
}

static pt_value *for_each_batch(pt_graph *g, pt_value *x, const pt_value *q)
{
    pt_shape shape = x->shape;
    shape.dim[BATCH] = q->shape.dim[BATCH];
    return pt_stretch(g, x, &shape);
}

pt_value *pt_attention(pt_graph *g, pt_value *q, pt_value *k, pt_value *v, pt_value *mask,
                       pt_int position, pt_attention_attrs attrs)
{
    if (!check_operands(g, q, k, v))
        return g->stand_in;
    pt_value *in[PT_ATTENTION_INPUTS] = {q};
    in[PT_ATTENTION_K] = for_each_batch(g, k, q);
    in[PT_ATTENTION_V] = for_each_batch(g, v, q);
    if (mask)
        in[PT_ATTENTION_MASK] = pt_to_rank(g, additive_mask(g, mask), RANK);
    if (position) {
        pt_require_at_least(g, position, 0, "the position of attention's first query");
        in[PT_ATTENTION_POSITION] = pt_int_tensor(g, position);
    }
    pt_node spec = {.op = PT_OP_ATTENTION, .input_count = PT_ATTENTION_INPUTS, .in = in};
    spec.attrs.attention = (pt_attention_attrs){attrs.scale, attrs.safe != 0};
    return pt_swap_axes(g, pt_emit(g, &spec), HEADS, TOKENS);
}
