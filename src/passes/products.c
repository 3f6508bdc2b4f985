/* Taking into a conv or a matmul what its packing and its loops do for nothing: the widening or
 * dequantizing of its operands, and a scale and a shift after it. */
#include "passes/match.h"

#include <math.h>

/* real = (levels - zero) * scale, where `base` is the real tensor that an operand is a view of. */
typedef struct encoding {
    pt_value *base, *levels, *scale, *zero;
} encoding;

static pt_value *before_widening(pt_value *v)
{
    pt_value *const *cast = pt_match(v, PT_FN_CAST);
    return cast && v->is_fixed && pteron_dtype_bits(cast[0]->dtype) <= 16 ? cast[0] : v;
}

static encoding decode(pt_value *operand)
{
    pt_value *base = pt_view_base(operand);
    pt_value *const *dequantize = pt_match(base, PT_FN_DEQUANTIZE);
    pt_value *const *scaled = base->is_fixed ? pt_match(base, PT_FN_MUL) : NULL;
    encoding e = {base, before_widening(base)};
    if (dequantize)
        e = (encoding){base, dequantize[0], before_widening(dequantize[1]),
                       before_widening(dequantize[2])};
    else if (scaled && before_widening(scaled[0]) != scaled[0])
        e = (encoding){base, before_widening(scaled[0]), before_widening(scaled[1])};
    if (pt_is_number(e.zero, 0))
        e.zero = NULL;
    return e.levels != base && pt_shape_same(&e.levels->shape, &base->shape) ? e : (encoding){0};
}

/* A parameter of the encoding as a list along one axis of the operand, or as a list of one. NULL if
 * it varies along any other. */
static pt_value *along_axis(pt_graph *g, pt_value *operand, const encoding *e, pt_value *parameter,
                            int axis)
{
    if (pt_int_is(pt_count(g, parameter), 1))
        return pt_to_rank(g, parameter, 1);
    pt_value *v = pt_view_again(g, operand, pt_broadcast(g, parameter, &e->base->shape));
    pt_layout layout = pt_layout_of(g, v);
    for (int other = 0; other < v->shape.rank; other++)
        if (other != axis && (!pt_int_is(layout.stride[other], 0) || v->shape.dim[other]->low < 1))
            return NULL;
    for (int other = v->shape.rank - 1; other >= 0; other--)
        if (other != axis)
            v = pt_select(g, v, other, pt_int_of(g, 0));
    return v;
}

/* ---- The weight ---- */

/* A parameter of a matmul's weight that was quantized in blocks along k, as [blocks, outputs]. Its
 * base is then [outputs, blocks, block] or [blocks, block, outputs]. */
static pt_value *by_block(pt_graph *g, pt_value *w, const encoding *e, pt_value *parameter)
{
    bool outputs_last = pt_is_whole(w);
    pt_shape base = e->base->shape;
    int block_axis = outputs_last ? 1 : 2;
    if (w->shape.rank != 2 || base.rank != 3 || pt_root(w) != e->base ||
        !(outputs_last || pt_is_whole(pt_swap_axes(g, w, 0, 1))) ||
        base.dim[outputs_last ? 2 : 0] != w->shape.dim[1] ||
        !pt_int_is(parameter->shape.dim[block_axis], 1))
        return NULL;
    base.dim[block_axis] = g->one;
    pt_value *table = pt_squeeze(g, pt_broadcast(g, parameter, &base), block_axis);
    return outputs_last ? table : pt_swap_axes(g, table, 0, 1);
}

static pt_value *weight_parameter(pt_graph *g, const pt_node *node, const encoding *e,
                                  pt_value *parameter)
{
    pt_value *w = node->in[PT_PRODUCT_W];
    int axis = node->op == PT_OP_CONV ? 0 : w->shape.rank - 1;
    pt_value *list = along_axis(g, w, e, parameter, axis);
    if (list)
        return pt_broadcast(g, list, &(pt_shape){2, {g->one, w->shape.dim[axis]}});
    return node->op == PT_OP_MATMUL ? by_block(g, w, e, parameter) : NULL;
}

static bool has_whole_numbers(const pt_value *zero)
{
    pt_tensor t;
    if (!pt_constant_tensor(pt_root(zero), &t))
        return false;
    for (int64_t i = 0, count = pt_is_float(t.dtype) ? pt_tensor_count(&t) : 0; i < count; i++)
        if (pt_tensor_load(&t, i).f != floor(pt_tensor_load(&t, i).f))
            return false;
    return true;
}

static bool is_low_bit(pteron_dtype dtype)
{
    return pt_is_integer(dtype) && pteron_dtype_bits(dtype) <= 8;
}

static bool absorb_weight(pt_graph *g, pt_node *node)
{
    pt_value *w = node->in[PT_PRODUCT_W];
    encoding e = w->is_fixed ? decode(w) : (encoding){0};
    if (!e.levels || !(is_low_bit(e.levels->dtype) || pt_is_half(e.levels->dtype)) ||
        (e.zero && !has_whole_numbers(e.zero)))
        return false;
    pt_value *scale = e.scale ? weight_parameter(g, node, &e, e.scale) : NULL;
    pt_value *zero = e.zero ? weight_parameter(g, node, &e, e.zero) : NULL;
    if (!scale != !e.scale || !zero != !e.zero)
        return false;
    if (zero) {
        pt_shape both = pt_shape_broadcast(g, &scale->shape, &zero->shape);
        scale = pt_broadcast(g, scale, &both);
        zero = pt_broadcast(g, zero, &both);
    }
    node->in[PT_PRODUCT_W] = pt_view_again(g, w, e.levels);
    node->in[PT_PRODUCT_W_SCALE] = scale;
    node->in[PT_PRODUCT_W_ZERO] = zero;
    return true;
}

/* ---- The input ---- */

static void absorb_input(pt_graph *g, pt_node *node)
{
    pt_value *x = node->in[PT_PRODUCT_X];
    encoding e = decode(x);
    if (!e.scale || !is_low_bit(node->in[PT_PRODUCT_W]->dtype) || x->is_fixed ||
        (e.levels->dtype != PTERON_INT8 && e.levels->dtype != PTERON_UINT8) ||
        (e.zero && e.zero->is_fixed && !has_whole_numbers(e.zero)))
        return;
    pt_value *scale = along_axis(g, x, &e, e.scale, 0);
    pt_value *zero = e.zero ? along_axis(g, x, &e, e.zero, 0) : NULL;
    if (!scale || !zero != !e.zero)
        return;
    pt_shape both = zero ? pt_shape_broadcast(g, &scale->shape, &zero->shape) : scale->shape;
    if (node->op == PT_OP_MATMUL && x->shape.rank > 2 && !pt_int_is(both.dim[0], 1))
        return;
    node->in[PT_PRODUCT_X] = pt_view_again(g, x, e.levels);
    node->in[PT_PRODUCT_X_SCALE] = pt_broadcast(g, pt_cast(g, scale, PTERON_FLOAT32), &both);
    node->in[PT_PRODUCT_X_ZERO] =
        zero ? pt_broadcast(g, pt_cast(g, zero, PTERON_FLOAT32), &both) : NULL;
}

/* ---- The result ---- */

static bool is_product(const pt_node *node)
{
    return (node->op == PT_OP_CONV || node->op == PT_OP_MATMUL) &&
           node->out->dtype == PTERON_FLOAT32;
}

/* The constant, as a number for each output of the product that `v` is a reshape of. */
static pt_value *by_output(pt_graph *g, const pt_value *v, pt_value *constant)
{
    const pt_value *result = pt_root(v);
    pt_int outputs = pt_dim(g, result, -1);
    if (!pt_is_whole(v) || !is_product(result->node) || !pt_can_absorb(g, result) ||
        !constant->is_fixed || !pt_is_static(outputs))
        return NULL;
    pt_value *row = pt_refit(g, constant, &v->shape, &result->shape);
    if (!row || pt_count(g, row) != pt_dim(g, row, -1))
        return NULL;
    return pt_broadcast(g, pt_to_rank(g, row, 1), &(pt_shape){1, {outputs}});
}

static bool has_finite_numbers(const pt_value *v, bool may_be_zero)
{
    pt_tensor t;
    if (!pt_constant_tensor(pt_root(v), &t))
        return false;
    for (int64_t i = 0, count = pt_tensor_count(&t); i < count; i++) {
        double number = pt_tensor_load_real(&t, i);
        if (!isfinite(number) || (number == 0 && !may_be_zero))
            return false;
    }
    return true;
}

static pt_value *absorb_affine(pt_graph *g, pt_fn fn, pt_value *v, pt_value *constant)
{
    pt_value *row = by_output(g, v, constant);
    if (!row)
        return NULL;
    pt_node node = *pt_root(v)->node;
    pt_value *in[PT_PRODUCT_INPUTS];
    memcpy((void *)in, (const void *)node.in, sizeof in);
    node.in = in;
    pt_value *bias = in[PT_PRODUCT_BIAS], *scale = in[PT_PRODUCT_W_SCALE];
    pt_value *zero = pt_real(g, PTERON_FLOAT32, 0);
    bool scales = fn == PT_FN_MUL || fn == PT_FN_DIV;
    if (scales && (!in[PT_PRODUCT_W]->is_fixed || !has_finite_numbers(row, fn == PT_FN_MUL) ||
                   (scale && !pt_int_is(scale->shape.dim[0], 1))))
        return NULL;
    if (scales) {
        scale = scale ? pt_cast(g, scale, PTERON_FLOAT32) : pt_real(g, PTERON_FLOAT32, 1);
        in[PT_PRODUCT_W_SCALE] = pt_to_rank(g, pt_binary(g, fn, scale, row), 2);
    }
    if (bias || !scales)
        in[PT_PRODUCT_BIAS] = pt_binary(g, fn, bias ? pt_cast(g, bias, PTERON_FLOAT32) : zero, row);
    return pt_reshape(g, pt_emit(g, &node), &v->shape);
}

static pt_value *absorb_map(pt_graph *g, const pt_node *map)
{
    static const struct {
        pt_fn fn;
        int side; /* Of the product. */
    } forms[] = {{PT_FN_ADD, 0}, {PT_FN_ADD, 1}, {PT_FN_SUB, 0},
                 {PT_FN_MUL, 0}, {PT_FN_MUL, 1}, {PT_FN_DIV, 0}};
    pt_value *result = NULL;
    for (size_t i = 0; i < PT_COUNT(forms) && !result; i++) {
        int side = forms[i].side;
        if (pt_match(map->out, forms[i].fn) &&
            pt_shape_same(&map->in[side]->shape, &map->out->shape))
            result = absorb_affine(g, forms[i].fn, map->in[side], map->in[1 - side]);
    }
    return result;
}

static bool absorb(pt_rewriter *r, const pt_node *old, pt_value **results)
{
    if (!is_product(old)) {
        *results = absorb_map(r->g, old);
        return *results != NULL;
    }
    pt_node node = *old;
    pt_value *in[PT_PRODUCT_INPUTS];
    memcpy((void *)in, (const void *)old->in, sizeof in);
    node.in = in;
    if (!absorb_weight(r->g, &node))
        return false;
    absorb_input(r->g, &node);
    *results = pt_emit(r->g, &node);
    return true;
}

void pt_absorb_into_products(pt_graph *g)
{
    pt_rewrite(g, absorb, NULL);
}
