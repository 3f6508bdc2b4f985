/* Matrix products, and the distances between rows. */
#include "format/aten/operator.h"

#include <math.h>

static pt_value *matmul(pt_aten_call *call)
{
    pt_value *a = pt_arg_tensor(call, 0);
    return pt_matmul(call->g, a, pt_arg_as(call, 1, a->dtype));
}

/* x times w, which is [outputs, k], plus a term that broadcasts and may be NULL. */
static pt_value *affine(pt_graph *g, pt_value *x, pt_value *w, pt_value *term)
{
    if (!term || (term->shape.rank == 1 && term->shape.dim[0] == pt_dim(g, w, 0)))
        return pt_linear(g, x, w, term);
    return pt_add(g, pt_linear(g, x, w, NULL), term);
}

static pt_value *linear(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    pt_value *bias = pt_arg_optional(call, 2) ? pt_arg_as(call, 2, x->dtype) : NULL;
    return affine(call->g, x, pt_arg_as(call, 1, x->dtype), bias);
}

static bool is_always(const pt_aten_call *call, size_t i, double wanted)
{
    double number = 0;
    return pt_is_uniform(pt_arg_or(call, i, PTERON_FLOAT64, 1), &number) && number == wanted;
}

/* A beta of 0 drops the term, NaNs and all. */
static pt_value *addmm(pt_aten_call *call)
{
    enum { BETA = 3, ALPHA };
    pt_graph *g = call->g;
    pt_value *x = pt_arg_ranked(call, 1, 2, 2);
    pt_value *w = pt_swap_axes(g, pt_cast(g, pt_arg_ranked(call, 2, 2, 2), x->dtype), 0, 1);
    pt_value *term =
        is_always(call, BETA, 0) ? NULL : pt_arg_scale(call, BETA, pt_arg_as(call, 0, x->dtype));
    if (is_always(call, ALPHA, 1))
        return affine(g, x, w, term);
    pt_value *product = pt_arg_scale(call, ALPHA, pt_linear(g, x, w, NULL));
    return term ? pt_add(g, product, term) : product;
}

/* ---- Distances ---- */

static pt_value *over_last(pt_graph *g, pt_value *x, pt_combine combine, bool keep)
{
    return pt_reduce(g, x, combine, 1U << pt_axis(g, -1, x->shape.rank), keep);
}

static pt_value *length_of(pt_graph *g, pt_value *x, double p)
{
    if (p == 2)
        return pt_unary(g, PT_FN_SQRT, over_last(g, pt_mul(g, x, x), PT_COMBINE_SUM, false));
    x = pt_unary(g, PT_FN_ABS, x);
    if (p == INFINITY)
        return pt_clamp(g, over_last(g, x, PT_COMBINE_MAX, false), 0, INFINITY);
    if (p == 0 || p == 1)
        return over_last(g, p == 0 ? pt_unary(g, PT_FN_SIGN, x) : x, PT_COMBINE_SUM, false);
    pt_value *sum = over_last(g, pt_binary_real(g, PT_FN_POW, x, p), PT_COMBINE_SUM, false);
    return pt_binary_real(g, PT_FN_POW, sum, 1 / p);
}

/* |a|^2 + |b|^2 - 2ab, which needs no tensor of all the differences. */
static pt_value *euclidean_by_product(pt_graph *g, pt_value *a, pt_value *b)
{
    pt_value *squares_a = over_last(g, pt_mul(g, a, a), PT_COMBINE_SUM, true);
    pt_value *squares_b =
        pt_swap_axes(g, over_last(g, pt_mul(g, b, b), PT_COMBINE_SUM, true), -1, -2);
    pt_value *cross = pt_binary_real(g, PT_FN_MUL, pt_matmul(g, a, pt_swap_axes(g, b, -1, -2)), -2);
    pt_value *squared = pt_add(g, pt_add(g, cross, squares_a), squares_b);
    return pt_unary(g, PT_FN_SQRT, pt_clamp(g, squared, 0, INFINITY));
}

/* The product is used where PyTorch uses it, since it is less exact for rows that are close. */
static pt_value *cross_distances(pt_aten_call *call)
{
    enum { PRODUCT_IF_LARGE, PRODUCT_ALWAYS, FEW_ROWS = 25 };
    pt_graph *g = call->g;
    pt_value *a = pt_arg_ranked(call, 0, 2, PT_MAX_RANK);
    pt_value *b = pt_arg_ranked(call, 1, 2, PT_MAX_RANK);
    double p = pt_arg_real(call, 2, 2);
    int64_t mode = pt_arg_static(call, 3, PRODUCT_IF_LARGE);
    bool is_large = pt_dim(g, a, -2)->high > FEW_ROWS || pt_dim(g, b, -2)->high > FEW_ROWS;
    if (p == 2 && (mode == PRODUCT_ALWAYS || (mode == PRODUCT_IF_LARGE && is_large)))
        return euclidean_by_product(g, a, b);
    return length_of(g, pt_sub(g, pt_unsqueeze(g, a, -2), pt_unsqueeze(g, b, -3)), p);
}

/* Row i is paired with each later row, and the last of its pairs is with the last row. */
static pt_value *pair_distances(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_ranked(call, 0, 2, 2);
    pt_int rows = pt_dim(g, x, 0);
    pt_int last = pt_int_affine(g, rows, 1, -1);
    pt_int pairs = pt_int_floor_div(g, pt_int_mul(g, rows, last), pt_int_of(g, 2));
    pt_value *ends =
        pt_scan(g, pt_sub(g, pt_int_tensor(g, last), pt_iota(g, rows)), PT_COMBINE_SUM, 0);
    pt_value *first = pt_aten_marks_passed(g, ends, pairs);
    pt_value *from_end = pt_sub(g, pt_iota(g, pairs), pt_gather(g, ends, 0, &first, 1, false));
    pt_value *difference =
        pt_sub(g, pt_gather(g, x, 0, &first, 1, false), pt_gather(g, x, 0, &from_end, 1, true));
    return length_of(g, difference, pt_arg_real(call, 1, 2));
}

const pt_aten_op pt_aten_product_ops[] = {
    {"aten::_cdist_forward", cross_distances},
    {"aten::_pdist_forward", pair_distances},
    {"aten::addmm", addmm},
    {"aten::bmm", matmul},
    {"aten::linear", linear},
    {"aten::mm", matmul},
    {NULL},
};
