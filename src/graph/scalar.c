/* The algebra of host scalars. Sums are over monomials, and monomials are products of atoms:
 * symbols and the operations that polynomials lack. Both are sorted by id, which makes the form
 * unique. */
#include "graph/scalar.h"

#include "base/checked.h"
#include "graph/graph.h"

enum { MAX_TERMS = 64, MAX_FACTORS = 16, MAX_DEPTH = 512 };

/* offset + the sum of the terms, while it is being worked on. */
typedef struct polynomial {
    int64_t offset;
    uint32_t count;
    bool overflow;
    pt_term terms[MAX_TERMS];
} polynomial;

typedef struct monomial {
    uint32_t count;
    pt_term factors[2 * MAX_FACTORS];
} monomial;

/* ---- Bounds ---- */

typedef struct interval {
    int64_t low, high;
} interval;

static bool is_infinite(int64_t bound)
{
    return bound == INT64_MIN || bound == INT64_MAX;
}

static int64_t bound_product(int64_t a, int64_t b)
{
    int64_t product;
    if (a == 0 || b == 0)
        return 0;
    if (is_infinite(a) || is_infinite(b) || !pt_checked_mul(a, b, &product))
        return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
    return product;
}

static int64_t bound_sum(int64_t a, int64_t b, int64_t unknown)
{
    int64_t sum;
    return is_infinite(a) || is_infinite(b) || !pt_checked_add(a, b, &sum) ? unknown : sum;
}

static interval interval_product(interval a, interval b)
{
    int64_t p = bound_product(a.low, b.low), q = bound_product(a.low, b.high);
    int64_t r = bound_product(a.high, b.low), s = bound_product(a.high, b.high);
    return (interval){pt_min(pt_min(p, q), pt_min(r, s)), pt_max(pt_max(p, q), pt_max(r, s))};
}

static interval bounds_of(pt_int a)
{
    return (interval){a->low, a->high};
}

static interval sum_bounds(int64_t offset, const pt_term *terms, uint32_t count)
{
    interval sum = {offset, offset};
    for (uint32_t i = 0; i < count; i++) {
        interval weight = {terms[i].weight, terms[i].weight};
        interval term = interval_product(weight, bounds_of(terms[i].of));
        sum.low = bound_sum(sum.low, term.low, INT64_MIN);
        sum.high = bound_sum(sum.high, term.high, INT64_MAX);
    }
    return sum;
}

static interval quotient_bounds(pt_int a, pt_int b)
{
    if (pt_is_static(b) && b->offset > 0)
        return (interval){a->low == INT64_MIN ? INT64_MIN : pt_floor_div(a->low, b->offset),
                          a->high == INT64_MAX ? INT64_MAX : pt_floor_div(a->high, b->offset)};
    return a->low >= 0 && b->low >= 0 ? (interval){0, a->high} : (interval){INT64_MIN, INT64_MAX};
}

static interval derive_bounds(const pt_scalar *s)
{
    if (s->kind == PT_SCALAR_CONSTANT || s->kind == PT_SCALAR_SUM)
        return sum_bounds(s->offset, s->terms, s->term_count);
    pt_int a = s->terms[0].of, b = s->terms[s->term_count - 1].of;
    interval product = {1, 1};
    switch (s->kind) {
    case PT_SCALAR_FLOOR_DIV: return quotient_bounds(a, b);
    case PT_SCALAR_MAX: return (interval){pt_max(a->low, b->low), pt_max(a->high, b->high)};
    case PT_SCALAR_MIN: return (interval){pt_min(a->low, b->low), pt_min(a->high, b->high)};
    case PT_SCALAR_POSITIVE: return (interval){a->low > 0, a->high > 0};
    default:
        for (uint32_t i = 0; i < s->term_count; i++)
            product = interval_product(product, bounds_of(s->terms[i].of));
        return product;
    }
}

/* ---- Hash-consing ---- */

static pt_int too_complex(pt_graph *g)
{
    pt_unsupported(g, "arithmetic on extents overflows, or has more than %d terms or %d levels",
                   MAX_TERMS, MAX_DEPTH);
    return g->one;
}

static bool same_scalar(const void *item, const void *key)
{
    pt_int a = item, b = key;
    if (a->kind != b->kind || a->offset != b->offset || a->term_count != b->term_count)
        return false;
    for (uint32_t i = 0; i < a->term_count; i++)
        if (a->terms[i].of != b->terms[i].of || a->terms[i].weight != b->terms[i].weight)
            return false;
    return true;
}

static pt_int store(pt_graph *g, pt_scalar s)
{
    uint64_t hash = pt_hash(s.kind, &s.offset, sizeof s.offset);
    for (uint32_t i = 0; i < s.term_count; i++) {
        hash = pt_hash(hash + s.terms[i].of->id, &s.terms[i].weight, sizeof(int64_t));
        s.depth = (uint32_t)pt_max(s.depth, s.terms[i].of->depth + 1);
        s.from_data |= s.terms[i].of->from_data;
    }
    pt_scalar *stored = pt_table_find(&g->scalars, hash, same_scalar, &s);
    if (stored)
        return stored;
    if (s.depth > MAX_DEPTH)
        return too_complex(g);
    stored = PT_KEEP(g, pt_scalar, 1);
    s.terms = pt_arena_copy(&g->keep, s.terms, s.term_count * sizeof *s.terms);
    if (!stored ||
        !pt_graph_check_memory(g, s.terms && pt_table_add(&g->scalars, &g->keep, hash, stored)))
        return g->one;
    s.id = g->scalar_count++;
    *stored = s;
    return stored;
}

pt_int pt_int_of(pt_graph *g, int64_t value)
{
    pt_int *recent = &g->recent_numbers[(uint64_t)value % PT_COUNT(g->recent_numbers)];
    if (!*recent || (*recent)->offset != value)
        *recent = store(g, (pt_scalar){.low = value, .high = value, .offset = value});
    return *recent;
}

static pt_int make(pt_graph *g, pt_scalar_kind kind, int64_t offset, const pt_term *terms,
                   uint32_t count)
{
    pt_scalar s = {.kind = kind, .offset = offset, .terms = terms, .term_count = count};
    interval bounds = derive_bounds(&s);
    if (bounds.low == bounds.high && !is_infinite(bounds.low))
        return pt_int_of(g, bounds.low);
    s.low = bounds.low;
    s.high = bounds.high;
    return store(g, s);
}

static pt_int make_pair(pt_graph *g, pt_scalar_kind kind, pt_int a, pt_int b)
{
    return make(g, kind, 0, (pt_term[]){{a, 1}, {b, 1}}, 2);
}

pt_int pt_int_symbol(pt_graph *g, int64_t low, int64_t high, bool from_data)
{
    pt_scalar *symbol = PT_KEEP(g, pt_scalar, 1);
    if (!symbol)
        return g->one;
    *symbol = (pt_scalar){PT_SCALAR_SYMBOL, g->scalar_count++, 0, from_data, low, high};
    return symbol;
}

/* ---- Polynomials ---- */

/* A NULL monomial is 1. */
static void add_term(polynomial *p, pt_int of, int64_t weight)
{
    if (!of) {
        p->overflow |= !pt_checked_add(p->offset, weight, &p->offset);
        return;
    }
    uint32_t at = 0;
    while (at < p->count && p->terms[at].of->id < of->id)
        at++;
    pt_term *term = &p->terms[at];
    if (at < p->count && term->of == of) {
        p->overflow |= !pt_checked_add(term->weight, weight, &term->weight);
        if (term->weight == 0)
            memmove(term, term + 1, (--p->count - at) * sizeof *term);
    } else if (p->count == MAX_TERMS) {
        p->overflow = true;
    } else if (weight != 0) {
        memmove(term + 1, term, (p->count++ - at) * sizeof *term);
        *term = (pt_term){of, weight};
    }
}

/* Any scalar is a list of weighted monomials. Its constant, if it has one, comes last. */
static uint32_t term_count(pt_int a)
{
    bool is_sum = a->kind == PT_SCALAR_SUM || a->kind == PT_SCALAR_CONSTANT;
    return is_sum ? a->term_count + (a->offset != 0) : 1;
}

static pt_term term_at(pt_int a, uint32_t i)
{
    if (a->kind != PT_SCALAR_SUM && a->kind != PT_SCALAR_CONSTANT)
        return (pt_term){a, 1};
    return i < a->term_count ? a->terms[i] : (pt_term){NULL, a->offset};
}

static void add_scaled(polynomial *p, pt_int a, int64_t times)
{
    for (uint32_t i = 0; i < term_count(a); i++) {
        pt_term term = term_at(a, i);
        p->overflow |= !pt_checked_mul(term.weight, times, &term.weight);
        add_term(p, term.of, term.weight);
    }
}

static pt_int finish(pt_graph *g, const polynomial *p)
{
    if (p->overflow)
        return too_complex(g);
    if (p->count == 0)
        return pt_int_of(g, p->offset);
    if (p->count == 1 && p->offset == 0 && p->terms[0].weight == 1)
        return p->terms[0].of;
    return make(g, PT_SCALAR_SUM, p->offset, p->terms, p->count);
}

static void start(polynomial *p, int64_t offset)
{
    p->offset = offset;
    p->count = 0;
    p->overflow = false;
}

static pt_int combine(pt_graph *g, pt_int a, int64_t times, pt_int b, int64_t plus)
{
    polynomial p;
    start(&p, plus);
    add_scaled(&p, a, times);
    if (b)
        add_scaled(&p, b, 1);
    return finish(g, &p);
}

pt_int pt_int_add(pt_graph *g, pt_int a, pt_int b)
{
    return combine(g, b, 1, a, 0);
}

pt_int pt_int_sub(pt_graph *g, pt_int a, pt_int b)
{
    return combine(g, b, -1, a, 0);
}

pt_int pt_int_affine(pt_graph *g, pt_int a, int64_t times, int64_t plus)
{
    return combine(g, a, times, NULL, plus);
}

/* ---- Monomials ---- */

static void multiply_by(monomial *m, pt_int of)
{
    uint32_t count = !of ? 0 : of->kind == PT_SCALAR_PRODUCT ? of->term_count : 1;
    for (uint32_t i = 0; i < count; i++) {
        pt_int atom = of->kind == PT_SCALAR_PRODUCT ? of->terms[i].of : of;
        uint32_t at = m->count++;
        for (; at > 0 && m->factors[at - 1].of->id > atom->id; at--)
            m->factors[at] = m->factors[at - 1];
        m->factors[at] = (pt_term){atom, 1};
    }
}

static monomial factors_of(pt_int of)
{
    monomial m = {0};
    multiply_by(&m, of);
    return m;
}

static void cancel_shared(monomial *a, monomial *b)
{
    uint32_t i = 0, j = 0;
    while (i < a->count && j < b->count) {
        if (a->factors[i].of == b->factors[j].of) {
            memmove(&a->factors[i], &a->factors[i + 1], (--a->count - i) * sizeof(pt_term));
            memmove(&b->factors[j], &b->factors[j + 1], (--b->count - j) * sizeof(pt_term));
        } else if (a->factors[i].of->id < b->factors[j].of->id) {
            i++;
        } else {
            j++;
        }
    }
}

static pt_int product_of(pt_graph *g, const monomial *m)
{
    if (m->count > MAX_FACTORS)
        return too_complex(g);
    if (m->count <= 1)
        return m->count ? m->factors[0].of : g->one;
    return make(g, PT_SCALAR_PRODUCT, 0, m->factors, m->count);
}

pt_int pt_int_mul(pt_graph *g, pt_int a, pt_int b)
{
    int64_t product;
    if (pt_is_static(a) && pt_is_static(b) && pt_checked_mul(a->offset, b->offset, &product))
        return pt_int_of(g, product);
    if (pt_is_static(a) || pt_is_static(b))
        return pt_is_static(a) ? pt_int_affine(g, b, a->offset, 0)
                               : pt_int_affine(g, a, b->offset, 0);
    polynomial p;
    start(&p, 0);
    for (uint32_t i = 0; i < term_count(a); i++) {
        for (uint32_t j = 0; j < term_count(b) && !p.overflow; j++) {
            monomial m = factors_of(term_at(a, i).of);
            multiply_by(&m, term_at(b, j).of);
            int64_t weight;
            p.overflow |= !pt_checked_mul(term_at(a, i).weight, term_at(b, j).weight, &weight);
            add_scaled(&p, product_of(g, &m), weight);
        }
    }
    return finish(g, &p);
}

/* ---- Division ---- */

static bool divides(int64_t divisor, int64_t value)
{
    return divisor == -1 ? value != INT64_MIN : value % divisor == 0;
}

/* What divides evenly leaves the quotient, so that (4n + 6) / 2 is 2n + 3. */
static pt_int divide_by_constant(pt_graph *g, pt_int a, pt_int b)
{
    polynomial whole, rest;
    start(&whole, 0);
    start(&rest, 0);
    for (uint32_t i = 0; i < term_count(a); i++) {
        pt_term term = term_at(a, i);
        if (!term.of) {
            add_term(&whole, NULL, pt_floor_div(term.weight, b->offset));
            int64_t remainder = term.weight % b->offset;
            add_term(&rest, NULL, remainder < 0 ? remainder + b->offset : remainder);
        } else if (divides(b->offset, term.weight)) {
            add_term(&whole, term.of, term.weight / b->offset);
        } else {
            add_term(&rest, term.of, term.weight);
        }
    }
    if (rest.count)
        add_scaled(&whole, make_pair(g, PT_SCALAR_FLOOR_DIV, finish(g, &rest), b), 1);
    return finish(g, &whole);
}

static pt_int divide_term(pt_graph *g, pt_term a, pt_term b)
{
    monomial above = factors_of(a.of), below = factors_of(b.of);
    cancel_shared(&above, &below);
    if (below.count || !divides(b.weight, a.weight))
        return NULL;
    return pt_int_affine(g, product_of(g, &above), a.weight / b.weight, 0);
}

/* The term with the most factors, and among those the latest ones. */
static pt_term leading_term(pt_int a)
{
    pt_term best = term_at(a, 0);
    for (uint32_t i = 1; i < term_count(a); i++) {
        monomial m = factors_of(term_at(a, i).of), n = factors_of(best.of);
        cancel_shared(&m, &n);
        if (m.count != n.count ? m.count > n.count
                               : m.factors[m.count - 1].of->id > n.factors[n.count - 1].of->id)
            best = term_at(a, i);
    }
    return best;
}

/* Long division. NULL unless nothing is left over. */
static pt_int divide_exactly(pt_graph *g, pt_int a, pt_int b)
{
    pt_int quotient = pt_int_of(g, 0);
    for (int turn = 0; turn < MAX_TERMS && pt_graph_ok(g); turn++) {
        if (pt_int_is(a, 0))
            return quotient;
        pt_int part = divide_term(g, leading_term(a), leading_term(b));
        if (!part)
            return NULL;
        quotient = pt_int_add(g, quotient, part);
        a = pt_int_sub(g, a, pt_int_mul(g, part, b));
    }
    return NULL;
}

pt_int pt_int_floor_div(pt_graph *g, pt_int a, pt_int b)
{
    if (pt_int_is(b, 0)) {
        pt_invalid(g, "an integer is divided by zero");
        return g->one;
    }
    if (pt_is_static(b) && b->offset < 0) {
        a = pt_int_affine(g, a, -1, 0);
        b = pt_int_affine(g, b, -1, 0);
    }
    if (pt_is_static(b) && b->offset > 0)
        return divide_by_constant(g, a, b);
    pt_int exact = divide_exactly(g, a, b);
    return exact ? exact : make_pair(g, PT_SCALAR_FLOOR_DIV, a, b);
}

pt_int pt_int_ceil_div(pt_graph *g, pt_int a, pt_int b)
{
    if (pt_is_static(b) && b->offset > 0)
        return pt_int_floor_div(g, pt_int_affine(g, a, 1, b->offset - 1), b);
    return pt_int_affine(g, pt_int_floor_div(g, pt_int_affine(g, a, -1, 0), b), -1, 0);
}

pt_int pt_int_mod(pt_graph *g, pt_int a, pt_int b)
{
    return pt_int_sub(g, a, pt_int_mul(g, pt_int_floor_div(g, a, b), b));
}

/* ---- Order ---- */

bool pt_int_surely_le(pt_int a, pt_int b)
{
    if (a == b || a->high <= b->low)
        return true;
    if (a->kind == PT_SCALAR_MIN && (a->terms[0].of == b || a->terms[1].of == b))
        return true;
    if (b->kind == PT_SCALAR_MAX && (b->terms[0].of == a || b->terms[1].of == a))
        return true;
    polynomial p;
    start(&p, 0);
    add_scaled(&p, b, 1);
    add_scaled(&p, a, -1);
    return !p.overflow && sum_bounds(p.offset, p.terms, p.count).low >= 0;
}

static pt_int extreme(pt_graph *g, pt_scalar_kind kind, pt_int a, pt_int b)
{
    if (pt_int_surely_le(a, b))
        return kind == PT_SCALAR_MIN ? a : b;
    if (pt_int_surely_le(b, a))
        return kind == PT_SCALAR_MIN ? b : a;
    return a->id < b->id ? make_pair(g, kind, a, b) : make_pair(g, kind, b, a);
}

pt_int pt_int_min(pt_graph *g, pt_int a, pt_int b)
{
    return extreme(g, PT_SCALAR_MIN, a, b);
}

pt_int pt_int_max(pt_graph *g, pt_int a, pt_int b)
{
    return extreme(g, PT_SCALAR_MAX, a, b);
}

pt_int pt_int_less(pt_graph *g, pt_int a, pt_int b)
{
    if (pt_int_surely_le(b, a))
        return pt_int_of(g, 0);
    if (a->high < b->low)
        return g->one;
    return make(g, PT_SCALAR_POSITIVE, 0, &(pt_term){pt_int_sub(g, b, a), 1}, 1);
}

pt_int pt_int_not(pt_graph *g, pt_int truth)
{
    return pt_int_affine(g, truth, -1, 1);
}

pt_int pt_int_equal(pt_graph *g, pt_int a, pt_int b)
{
    pt_int differ = pt_int_max(g, pt_int_less(g, a, b), pt_int_less(g, b, a));
    return pt_int_not(g, differ);
}

pt_int pt_int_select(pt_graph *g, pt_int truth, pt_int yes, pt_int no)
{
    if (pt_is_static(truth) || yes == no)
        return pt_int_is(truth, 0) ? no : yes;
    return pt_int_add(g, no, pt_int_mul(g, truth, pt_int_sub(g, yes, no)));
}

pt_solution pt_int_solve(pt_graph *g, pt_int a, pt_int b)
{
    pt_int difference = pt_int_sub(g, a, b);
    if (term_count(difference) != 2)
        return (pt_solution){0};
    pt_term first = term_at(difference, 0), second = term_at(difference, 1);
    monomial m = factors_of(first.of), n = factors_of(second.of);
    cancel_shared(&m, &n);
    bool swap = n.count && (!m.count || n.factors[0].of->id > m.factors[0].of->id);
    const monomial *unknown = swap ? &n : &m, *known = swap ? &m : &n;
    int64_t times = swap ? second.weight : first.weight, plus = swap ? first.weight : second.weight;
    if (known->count > 1 || !divides(times, plus) || plus == INT64_MIN)
        return (pt_solution){0};

    pt_int atom = unknown->factors[0].of;
    pt_int value = pt_int_affine(g, product_of(g, known), -plus / times, 0);
    if (unknown->count > 1) { /* A product at its upper bound has every factor at its own. */
        pt_int product = product_of(g, unknown);
        if (atom->low < 0 || !pt_int_is(value, product->high))
            return (pt_solution){0};
        value = pt_int_of(g, atom->high);
    }
    return atom->kind == PT_SCALAR_SYMBOL ? (pt_solution){atom, value} : (pt_solution){0};
}
