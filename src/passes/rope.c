/* Recognising rotary position embedding, in the two ways that models spell it. */
#include "passes/match.h"

enum { MAX_ANCESTORS = 6 };

static bool same_elements(pt_graph *g, const pt_value *a, const pt_value *b)
{
    pt_layout x = pt_layout_of(g, a), y = pt_layout_of(g, b);
    return pt_shape_same(&a->shape, &b->shape) && x.root == y.root && x.offset == y.offset &&
           memcmp((const void *)x.stride, (const void *)y.stride,
                  (size_t)a->shape.rank * sizeof(pt_int)) == 0;
}

/* Whether `first` and `second` are the two sides of x's pairs. */
static bool are_sides(pt_graph *g, pt_value *x, const pt_value *first, const pt_value *second,
                      bool interleaved)
{
    pt_int pairs = pt_dim(g, first, -1), other = interleaved ? g->one : pairs;
    int64_t step = interleaved ? 2 : 1;
    return x->shape.rank && pt_is_static(pairs) && pt_int_is(pt_dim(g, x, -1), 2 * pairs->offset) &&
           same_elements(g, pt_slice(g, x, -1, pt_int_of(g, 0), pairs, step), first) &&
           same_elements(g, pt_slice(g, x, -1, other, pairs, step), second);
}

static bool is_table(pt_graph *g, const pt_value *table, const pt_value *x)
{
    bool fits = pt_dim(g, table, -1) == pt_dim(g, x, -1);
    for (int axis = 0; axis < x->shape.rank; axis++)
        fits &=
            pt_int_is(table->shape.dim[axis], 1) || table->shape.dim[axis] == x->shape.dim[axis];
    return fits;
}

/* The other factor of a product, if `factor` is one of the two. */
static pt_value *cofactor(const pt_value *product, const pt_value *factor)
{
    pt_value *const *args = pt_match(product, PT_FN_MUL);
    return args && (args[0] == factor || args[1] == factor) ? args[args[0] == factor] : NULL;
}

/* ---- x * cos + concat(-second half, first half) * sin ---- */

static pt_value *negated(pt_value *v)
{
    double number = 0;
    pt_value *const *args = pt_match(v, PT_FN_NEG);
    pt_value *scaled = pt_match_number(v, PT_FN_MUL, &number);
    return args ? args[0] : number == -1 ? scaled : NULL;
}

static pt_value *as_rotated_halves(pt_graph *g, const pt_value *plain, const pt_value *rotated)
{
    pt_value *const *left = pt_match(plain, PT_FN_MUL);
    pt_value *const *right = pt_match(rotated, PT_FN_MUL);
    for (int choice = 0; left && right && choice < 4; choice++) {
        pt_value *x = left[choice & 1], *cos = left[!(choice & 1)];
        pt_value *sin = right[!(choice >> 1)];
        const pt_node *halves = right[choice >> 1]->node;
        if (halves->op != PT_OP_CONCAT || halves->input_count != 2 ||
            halves->attrs.along.axis != x->shape.rank - 1)
            continue;
        pt_value *second = negated(halves->in[0]);
        if (second && is_table(g, cos, x) && is_table(g, sin, x) &&
            are_sides(g, x, halves->in[1], second, false))
            return pt_rope(g, x, cos, sin, false);
    }
    return NULL;
}

/* ---- concat(a * cos - b * sin, a * sin + b * cos), on a new last axis or along the last ---- */

/* What `a` and `b` were sliced out of. */
static pt_value *pairs_of(pt_graph *g, pt_value *a, const pt_value *b, bool interleaved)
{
    pt_shape shape = a->shape;
    shape.dim[shape.rank - 1] = pt_int_affine(g, pt_dim(g, a, -1), 2, 0);
    pt_int count = pt_shape_product(g, &shape, 0, shape.rank);
    pt_value *x = a;
    for (int i = 0; i < MAX_ANCESTORS && x->layout && pt_count(g, x) != count; i++)
        x = x->node->in[0];
    x = pt_count(g, x) == count ? pt_reshape(g, x, &shape) : NULL;
    return x && are_sides(g, x, a, b, interleaved) ? x : NULL;
}

static pt_value *as_complex_product(pt_graph *g, const pt_node *concat)
{
    pt_value *real = pt_unreshaped(concat->in[0]), *imaginary = pt_unreshaped(concat->in[1]);
    pt_value *const *difference = pt_match(real, PT_FN_SUB);
    pt_value *const *sum = pt_match(imaginary, PT_FN_ADD);
    pt_value *const *first = difference ? pt_match(difference[0], PT_FN_MUL) : NULL;
    pt_value *const *second = difference ? pt_match(difference[1], PT_FN_MUL) : NULL;
    bool interleaved = pt_int_is(pt_dim(g, concat->out, -1), 2);
    if (!sum || !first || !second || real->shape.rank == 0 ||
        concat->attrs.along.axis != concat->out->shape.rank - 1 ||
        !pt_shape_same(&concat->in[0]->shape, &concat->in[1]->shape) ||
        (!interleaved && real != concat->in[0]))
        return NULL;
    for (int choice = 0; choice < 8; choice++) {
        pt_value *a = first[choice & 1], *cos = first[!(choice & 1)];
        pt_value *b = second[choice >> 1 & 1], *sin = second[!(choice >> 1 & 1)];
        if (!sin || !cos || cofactor(sum[choice >> 2], a) != sin ||
            cofactor(sum[!(choice >> 2)], b) != cos || !is_table(g, cos, a) || !is_table(g, sin, a))
            continue;
        pt_value *x = pairs_of(g, a, b, interleaved);
        if (x)
            return pt_reshape(g, pt_rope(g, x, cos, sin, interleaved), &concat->out->shape);
    }
    return NULL;
}

static bool find_rope(pt_rewriter *r, const pt_node *node, pt_value **results)
{
    *results = NULL;
    if (node->out->dtype != PTERON_FLOAT32)
        return false;
    if (node->op == PT_OP_CONCAT && node->input_count == 2)
        *results = as_complex_product(r->g, node);
    for (int side = 0; side < 2 && !*results && pt_match(node->out, PT_FN_ADD); side++)
        *results = as_rotated_halves(r->g, node->in[side], node->in[!side]);
    return *results != NULL;
}

void pt_find_rope(pt_graph *g)
{
    if (g->has_held[PT_OP_CONCAT])
        pt_rewrite(g, find_rope, NULL);
}
