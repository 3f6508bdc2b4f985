/* Moving elements while they are narrow: between a dequantize and the quantize that undoes it, and
 * out of a table of halves or quantized numbers before they are widened. */
#include "passes/match.h"

#include <math.h>

enum { BUDGET = 64, MAX_PARTS = 16 };

/* ---- quantize(move(dequantize(q))) is move(q) ---- */

typedef struct requantizer {
    pt_graph *g;
    const pt_node *quantize;
    double inverse_scale, zero;
    int budget;
} requantizer;

static bool undoes(const requantizer *r, pt_value *const *dequantize)
{
    double scale;
    return dequantize[0]->dtype == r->quantize->out->dtype &&
           pt_is_number(dequantize[2], r->zero) && pt_is_uniform(dequantize[1], &scale) &&
           fabs(scale * r->inverse_scale - 1) < 0x1p-20;
}

/* How many of its first inputs a node only picks elements from. */
static uint32_t moved_inputs(const pt_node *node)
{
    switch (node->op) {
    case PT_OP_CONCAT:
    case PT_OP_PAD: return node->input_count;
    case PT_OP_COPY:
    case PT_OP_GATHER: return 1;
    case PT_OP_POOL: return node->attrs.pool.combine == PT_COMBINE_MAX && node->output_count == 1;
    case PT_OP_RESIZE: return node->attrs.resize.interpolation != PT_LINEAR;
    default: return pt_has_trait(node, PT_TRAIT_VIEW);
    }
}

/* Rounding keeps order, so a clamp after a quantize may as well come before it. */
static pt_value *clamp_first(const requantizer *r, pt_value *levels, pt_value *const *clamp)
{
    pt_graph *g = r->g;
    if (!levels)
        return NULL;
    pt_value *base = pt_view_base(levels);
    pt_value *const *args = pt_match(base, PT_FN_QUANTIZE);
    double low, high;
    if (!args || !pt_can_absorb(g, base) || !pt_is_number(args[1], r->inverse_scale) ||
        !pt_is_number(args[2], r->zero) || !pt_is_uniform(clamp[1], &low) ||
        !pt_is_uniform(clamp[2], &high))
        return NULL;
    pt_node quantize = *base->node;
    quantize.in = (pt_value *[]){pt_clamp(g, args[0], low, high), args[1], args[2]};
    return pt_view_again(g, levels, pt_emit(g, &quantize));
}

/* The quantized form of `v`, if integers can be moved to make it, and otherwise NULL. */
static pt_value *requantize(requantizer *r, pt_value *v)
{
    pt_value *const *dequantize = pt_match(v, PT_FN_DEQUANTIZE);
    if (dequantize && undoes(r, dequantize))
        return pt_broadcast(r->g, dequantize[0], &v->shape);
    pt_value *const *clamp = pt_match(v, PT_FN_CLAMP);
    if (clamp && pt_shape_same(&clamp[0]->shape, &v->shape) && r->budget-- > 0)
        return clamp_first(r, requantize(r, clamp[0]), clamp);
    pt_node node = *v->node;
    pt_value *in[MAX_PARTS];
    if (node.op == PT_OP_CONSTANT && v->shape.rank == 0) { /* A pad's fill. */
        pt_value *scale = pt_real(r->g, PTERON_FLOAT32, 1 / r->inverse_scale);
        return pt_quantize(r->g, v, scale, pt_real(r->g, PTERON_FLOAT32, r->zero),
                           r->quantize->out->dtype, INT64_MIN, INT64_MAX);
    }
    if (r->budget-- <= 0 || node.input_count > MAX_PARTS || moved_inputs(&node) == 0)
        return NULL;
    for (uint32_t i = 0; i < node.input_count; i++) {
        in[i] = i < moved_inputs(&node) && node.in[i] ? requantize(r, node.in[i]) : node.in[i];
        if (node.in[i] && !in[i])
            return NULL;
    }
    node.in = in;
    return pt_emit(r->g, &node);
}

static pt_value *move_integers(pt_graph *g, const pt_node *quantize)
{
    requantizer r = {g, quantize, .budget = BUDGET};
    bool is_exact = pteron_dtype_bits(quantize->out->dtype) <= 16;
    if (!is_exact || !pt_is_uniform(quantize->in[1], &r.inverse_scale) || !(r.inverse_scale > 0) ||
        !pt_is_uniform(quantize->in[2], &r.zero) || quantize->in[0]->is_fixed ||
        !pt_shape_same(&quantize->in[0]->shape, &quantize->out->shape))
        return NULL;
    return requantize(&r, quantize->in[0]);
}

/* ---- gather(widen(table)) is widen(gather(table)) ---- */

/* Rows of `table`, which broadcasts on its first axis or has one for every index. */
static pt_value *gather_rows(pt_graph *g, const pt_node *gather, pt_value *table, int depth)
{
    pt_value *const *dequantize = depth ? pt_match(table, PT_FN_DEQUANTIZE) : NULL;
    pt_value *const *cast = depth ? pt_match(table, PT_FN_CAST) : NULL;
    if (cast)
        return pt_cast(g, gather_rows(g, gather, cast[0], depth - 1), table->dtype);
    if (dequantize)
        return pt_ternary(g, PT_FN_DEQUANTIZE, gather_rows(g, gather, dequantize[0], depth - 1),
                          gather_rows(g, gather, dequantize[1], depth - 1),
                          gather_rows(g, gather, dequantize[2], depth - 1));
    if (pt_int_is(table->shape.dim[0], 1))
        return pt_squeeze(g, table, 0);
    return pt_gather(g, table, 0, &gather->in[1], 1, gather->attrs.along.wraps);
}

static pt_value *gather_first(pt_graph *g, const pt_node *gather)
{
    pt_value *x = gather->in[0], *table = pt_unreshaped(x);
    bool is_widened = pt_match(table, PT_FN_DEQUANTIZE) || pt_match(table, PT_FN_CAST);
    if (!is_widened || !table->is_fixed || gather->attrs.along.axis != 0 ||
        gather->input_count != 2 || table->shape.rank == 0 || pt_int_is(x->shape.dim[0], 1) ||
        table->shape.dim[0] != x->shape.dim[0] ||
        table->shape.rank - 1 + gather->in[1]->shape.rank > PT_MAX_RANK)
        return NULL;
    return pt_reshape(g, gather_rows(g, gather, table, 2), &gather->out->shape);
}

static bool keep_narrow(pt_rewriter *r, const pt_node *node, pt_value **results)
{
    if (node->op == PT_OP_GATHER)
        *results = gather_first(r->g, node);
    else
        *results = pt_match(node->out, PT_FN_QUANTIZE) ? move_integers(r->g, node) : NULL;
    return *results != NULL;
}

void pt_keep_narrow(pt_graph *g)
{
    pt_rewrite(g, keep_narrow, NULL);
}
