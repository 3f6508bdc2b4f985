/* Recognising activations, norms and the safe softmax, however a framework spelled them out. */
#include "passes/match.h"

#include <math.h>

enum { MAX_FACTORS = 4 };

#define SQRT_HALF 0.70710678118654752
#define SQRT_2_OVER_PI 0.79788456080286536
#define GELU_CUBIC 0.044715

/* ---- Products, in whatever order they were multiplied ---- */

typedef struct factor {
    pt_value *value;
    bool divides;
} factor;

typedef struct product {
    double scale;
    int count;
    factor factors[MAX_FACTORS];
} product;

/* A value that something else reads too stays whole: it may be the x of x * f(x). */
static product factorize(pt_value *const *args, bool is_quotient)
{
    product p = {1, 2, {{args[0]}, {args[1], is_quotient}}};
    for (int i = 0, turns = 0; i < p.count && turns < 4 * MAX_FACTORS; turns++) {
        factor f = p.factors[i];
        pt_value *const *parts = f.value->uses == 1 ? pt_match(f.value, PT_FN_MUL) : NULL;
        pt_value *const *ratio = f.value->uses == 1 ? pt_match(f.value, PT_FN_DIV) : NULL;
        double number;
        if (pt_is_uniform(f.value, &number) && isnormal(number)) {
            p.scale = f.divides ? p.scale / number : p.scale * number;
            p.factors[i] = p.factors[--p.count];
        } else if ((parts || ratio) && p.count < MAX_FACTORS) {
            parts = parts ? parts : ratio;
            p.factors[i].value = parts[0];
            p.factors[p.count++] = (factor){parts[1], f.divides != (ratio != NULL)};
        } else {
            i++;
        }
    }
    return p;
}

/* ---- Bounds, one at a time ---- */

typedef struct bounds {
    pt_value *x;
    double low, high;
} bounds;

/* x is NULL unless the node keeps it between two numbers that are in order. */
static bounds bounds_of(const pt_node *node)
{
    bounds b = {NULL, -INFINITY, INFINITY};
    bool is_bounded = false;
    if (pt_match(node->out, PT_FN_CLAMP))
        is_bounded = pt_is_uniform(node->in[1], &b.low) && pt_is_uniform(node->in[2], &b.high);
    else if (pt_match(node->out, PT_FN_MAX) || pt_match(node->out, PT_FN_MIN))
        is_bounded = pt_is_uniform(node->in[1], pt_match(node->out, PT_FN_MAX) ? &b.low : &b.high);
    if (is_bounded && b.low <= b.high && pt_shape_same(&node->in[0]->shape, &node->out->shape))
        b.x = node->in[0];
    return b;
}

static pt_value *as_clamp(pt_graph *g, const pt_node *node)
{
    bounds outer = bounds_of(node);
    if (!outer.x)
        return NULL;
    bounds inner = bounds_of(outer.x->node);
    if (inner.x && inner.low <= outer.high && outer.low <= inner.high)
        outer = (bounds){inner.x, fmax(inner.low, outer.low), fmin(inner.high, outer.high)};
    return pt_clamp(g, outer.x, outer.low, outer.high);
}

/* ---- x times a gate of x ---- */

static pt_value *argument_of(const pt_value *v, pt_fn fn)
{
    pt_value *const *args = pt_match(v, fn);
    return args ? args[0] : NULL;
}

static pt_value *minus_number(const pt_value *v, double wanted)
{
    double number;
    pt_value *x = pt_match_number(v, PT_FN_ADD, &number);
    return x && number == wanted ? x : NULL;
}

static bool is_multiple(pt_value *v, const pt_value *x, double wanted)
{
    double scale = 1, own_scale = 1;
    return v && pt_peel_scale(v, &scale) == pt_peel_scale((pt_value *)x, &own_scale) &&
           pt_is_near(scale / own_scale, wanted);
}

static pt_value *clamped(const pt_value *v, double high)
{
    pt_value *const *args = pt_match(v, PT_FN_CLAMP);
    return args && pt_is_number(args[1], 0) && pt_is_number(args[2], high) ? args[0] : NULL;
}

static bool is_cubic_term(pt_value *v, const pt_value *x)
{
    pt_value *const *args = pt_match(v, PT_FN_MUL);
    product p = args ? factorize(args, false) : (product){0};
    double degree = 0, power;
    for (int i = 0; i < p.count; i++) {
        pt_value *f = p.factors[i].value;
        if (p.factors[i].divides || (f != x && pt_match_number(f, PT_FN_POW, &power) != x))
            return false;
        degree += f == x ? 1 : power;
    }
    return degree == 3 && pt_is_near(p.scale, GELU_CUBIC);
}

static bool is_gelu_polynomial(pt_value *v, const pt_value *x)
{
    double scale = 1;
    pt_value *const *terms = v ? pt_match(pt_peel_scale(v, &scale), PT_FN_ADD) : NULL;
    return terms && pt_is_near(scale, SQRT_2_OVER_PI) && (terms[0] == x || terms[1] == x) &&
           is_cubic_term(terms[terms[0] == x], x);
}

/* The function that scale * x * gate is, if any. */
static pt_fn gated_function(const pt_value *x, const pt_value *gate, double scale)
{
    pt_value *odd = minus_number(gate, 1);
    if (scale == 1 && argument_of(gate, PT_FN_SIGMOID) == x)
        return PT_FN_SILU;
    if (scale == 0.5 && is_multiple(argument_of(odd, PT_FN_ERF), x, SQRT_HALF))
        return PT_FN_GELU;
    if (scale == 0.5 && is_gelu_polynomial(argument_of(odd, PT_FN_TANH), x))
        return PT_FN_GELU_TANH;
    if (pt_is_near(scale, 1.0 / 6) && minus_number(clamped(gate, 6), 3) == x)
        return PT_FN_HARDSWISH;
    if (scale == 1 && is_multiple(minus_number(clamped(gate, 1), 0.5), x, 1.0 / 6))
        return PT_FN_HARDSWISH;
    return PT_FN_COUNT;
}

/* ---- Norms ---- */

/* The reduction that `v` is the mean of, whether it was spelled as a mean or as a scaled sum. */
static const pt_node *mean_of(pt_graph *g, pt_value *v)
{
    double scale = 1;
    const pt_node *node = pt_unreshaped(pt_peel_scale(pt_unreshaped(v), &scale))->node;
    if (node->op != PT_OP_REDUCE)
        return NULL;
    pt_axis_attrs along = node->attrs.along;
    pt_int count = pt_shape_product(g, &node->in[0]->shape, along.axis, along.axis + along.count);
    if (along.combine == PT_COMBINE_MEAN)
        return scale == 1 ? node : NULL;
    bool divides_by_count = pt_is_static(count) && pt_is_near(scale * (double)count->offset, 1);
    return along.combine == PT_COMBINE_SUM && divides_by_count ? node : NULL;
}

/* The y of a factor that is 1 / sqrt(y). */
static pt_value *under_inverse_root(factor f)
{
    pt_value *v = pt_unreshaped(f.value);
    double power = 0;
    pt_value *base = pt_match_number(v, PT_FN_POW, &power);
    if (base && power == (f.divides ? 0.5 : -0.5))
        return base;
    return argument_of(v, f.divides ? PT_FN_SQRT : PT_FN_RSQRT);
}

/* A factor that is 1 / sqrt(mean(squared * squared) + epsilon). */
typedef struct deviation {
    pt_value *squared;
    const pt_node *reduce;
    double epsilon;
} deviation;

static bool is_inverse_deviation(pt_graph *g, factor f, deviation *d)
{
    pt_value *sum = under_inverse_root(f);
    pt_value *variance = sum ? pt_match_number(pt_unreshaped(sum), PT_FN_ADD, &d->epsilon) : NULL;
    double more;
    pt_value *inner = variance ? pt_match_number(variance, PT_FN_ADD, &more) : NULL;
    if (inner) { /* Core ML's rsqrt brings an epsilon of its own. */
        variance = inner;
        d->epsilon += more;
    }
    d->reduce = variance ? mean_of(g, variance) : NULL;
    pt_value *const *square = d->reduce ? pt_match(d->reduce->in[0], PT_FN_MUL) : NULL;
    if (!square || square[0] != square[1] || d->epsilon < 0 ||
        !pt_shape_same(&d->reduce->out->shape, &f.value->shape))
        return false;
    d->squared = square[0];
    /* Moving several axes to the end would cost more than the norm saves. */
    pt_axis_attrs along = d->reduce->attrs.along;
    return along.count == 1 || along.axis + along.count == d->squared->shape.rank;
}

/* The x and its mean, if what was squared is x less its mean over the same axes. */
static pt_value *const *centering_of(pt_graph *g, const deviation *d)
{
    const pt_shape *statistic = &d->reduce->out->shape;
    pt_value *const *args = pt_match(d->squared, PT_FN_SUB);
    const pt_node *mean = args ? mean_of(g, args[1]) : NULL;
    bool is_centered = mean && mean->in[0] == args[0] &&
                       pt_shape_same(&mean->out->shape, statistic) &&
                       pt_shape_same(&args[1]->shape, statistic);
    return is_centered && pt_shape_same(&args[0]->shape, &d->squared->shape) ? args : NULL;
}

static pt_value *emit_norm(pt_graph *g, const deviation *d)
{
    pt_value *const *centering = centering_of(g, d);
    pt_axis_attrs along = d->reduce->attrs.along;
    uint32_t axes = ((1U << along.count) - 1) << along.axis;
    pt_norm_attrs attrs = {(float)d->epsilon, .rms = !centering};
    return pt_norm(g, centering ? centering[0] : d->squared, axes, attrs);
}

static pt_value *as_norm(pt_graph *g, const pt_value *x, factor f)
{
    deviation d;
    return is_inverse_deviation(g, f, &d) && d.squared == x ? emit_norm(g, &d) : NULL;
}

/* Whether `v` is a * b. Two of one shape may have been multiplied in another shape. */
static bool multiplies(const pt_value *v, const pt_value *a, const pt_value *b)
{
    pt_value *const *args = pt_match(pt_unreshaped(v), PT_FN_MUL);
    bool may_reshape = args && pt_shape_same(&a->shape, &b->shape) &&
                       pt_shape_same(&args[0]->shape, &args[1]->shape);
    for (int i = 0; args && i < 2; i++) {
        if (args[i] == a && args[1 - i] == b)
            return true;
        if (may_reshape && pt_unreshaped(args[i]) == pt_unreshaped(a) &&
            pt_unreshaped(args[1 - i]) == pt_unreshaped(b))
            return true;
    }
    return false;
}

/* TensorFlow's spelling: x * m + (beta - mean * m), where m is gamma / deviation. Either of gamma
 * and beta may be missing. */
static pt_value *as_shifted_norm(pt_graph *g, const pt_value *scaled, const pt_value *shift)
{
    pt_value *const *terms = pt_match(scaled, PT_FN_MUL);
    pt_value *const *offset = pt_match(pt_unreshaped(shift), PT_FN_SUB);
    pt_value *m = terms && offset ? terms[1] : NULL;
    pt_value *const *parts = pt_match(m, PT_FN_MUL);
    deviation d;
    if (!m || !is_inverse_deviation(g, (factor){parts ? parts[0] : m}, &d))
        return NULL;
    pt_value *const *centering = centering_of(g, &d);
    pt_value *beta = pt_refit(g, offset[0], &pt_unreshaped(shift)->shape, &shift->shape);
    if (!centering || centering[0] != terms[0] || !multiplies(offset[1], centering[1], m) ||
        !pt_shape_same(&shift->shape, &m->shape) || !beta)
        return NULL;
    pt_value *norm = emit_norm(g, &d);
    return pt_add(g, parts ? pt_mul(g, norm, parts[1]) : norm, beta);
}

static pt_value *as_composite(pt_graph *g, const product *p, int x_at, int gate_at)
{
    factor x = p->factors[x_at], gate = p->factors[gate_at];
    if (x.divides)
        return NULL;
    pt_fn fn = gate.divides ? PT_FN_COUNT : gated_function(x.value, gate.value, p->scale);
    pt_value *result = fn == PT_FN_COUNT ? as_norm(g, x.value, gate) : pt_unary(g, fn, x.value);
    if (result && fn == PT_FN_COUNT)
        result = pt_binary_real(g, PT_FN_MUL, result, p->scale);
    for (int i = 0; result && i < p->count; i++)
        if (i != x_at && i != gate_at)
            result = pt_binary(g, p->factors[i].divides ? PT_FN_DIV : PT_FN_MUL, result,
                               p->factors[i].value);
    return result;
}

static pt_value *product_as_composite(pt_graph *g, pt_value *const *args, bool is_quotient)
{
    product p = factorize(args, is_quotient);
    pt_value *result = NULL;
    for (int x = 0; x < p.count; x++)
        for (int gate = 0; gate < p.count && !result; gate++)
            result = x == gate ? NULL : as_composite(g, &p, x, gate);
    return result;
}

/* ---- PyTorch's safe softmax: where(not any(x != -inf), 0, softmax(x)) ---- */

static bool tests_minus_infinity(const pt_value *test, pt_fn fn, const pt_value *x)
{
    double number = 0;
    pt_value *tested = pt_match_number(test, fn, &number);
    return tested && pt_unreshaped(tested) == pt_unreshaped(x) && number == -INFINITY;
}

static pt_value *as_safe_softmax(pt_graph *g, pt_value *const *args)
{
    const pt_node *softmax = pt_unreshaped(args[2])->node;
    pt_value *any = argument_of(pt_unreshaped(args[0]), PT_FN_NOT);
    const pt_node *reduce = any ? pt_unreshaped(any)->node : NULL;
    if (softmax->op != PT_OP_SOFTMAX || softmax->attrs.softmax.log || !pt_is_number(args[1], 0) ||
        !reduce || reduce->op != PT_OP_REDUCE || reduce->attrs.along.combine != PT_COMBINE_MAX)
        return NULL;
    pt_value *x = softmax->in[0], *test = reduce->in[0];
    pt_shape rows = args[2]->shape;
    rows.dim[rows.rank ? rows.rank - 1 : 0] = g->one;
    bool is_by_row =
        pt_shape_same(&args[0]->shape, &rows) && pt_shape_same(&reduce->out->shape, &rows) &&
        pt_shape_same(&test->shape, &args[2]->shape) && pt_dim(g, x, -1) == pt_dim(g, test, -1);
    if (!is_by_row || (!tests_minus_infinity(test, PT_FN_NE, x) &&
                       !tests_minus_infinity(argument_of(test, PT_FN_NOT), PT_FN_EQ, x)))
        return NULL;
    return pt_reshape(g, pt_softmax(g, x, -1, (pt_softmax_attrs){.safe = true}), &args[2]->shape);
}

static bool find_composite(pt_rewriter *r, const pt_node *node, pt_value **results)
{
    if (node->op != PT_OP_MAP || node->out->dtype != PTERON_FLOAT32)
        return false;
    pt_value *found = NULL;
    if (pt_match(node->out, PT_FN_MUL) || pt_match(node->out, PT_FN_DIV))
        found = product_as_composite(r->g, node->in, pt_match(node->out, PT_FN_DIV) != NULL);
    else if (pt_match(node->out, PT_FN_ADD))
        found = as_shifted_norm(r->g, node->in[0], node->in[1]);
    else if (pt_match(node->out, PT_FN_SELECT))
        found = as_safe_softmax(r->g, node->in);
    else
        found = as_clamp(r->g, node);
    *results = found ? pt_broadcast(r->g, found, &node->out->shape) : NULL;
    return found != NULL;
}

void pt_find_composites(pt_graph *g)
{
    pt_rewrite(g, find_composite, NULL);
}
