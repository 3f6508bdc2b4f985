/* Host scalars: integers that the host works out before a kernel runs, such as extents.
 *
 * They are expressions over symbols, kept as polynomials in a normal form and hash-consed, so that
 * equal extents are the same pointer. A truth value is 0 or 1. */
#ifndef PT_GRAPH_SCALAR_H
#define PT_GRAPH_SCALAR_H

#include "base/error.h"

typedef struct pt_graph pt_graph;
typedef const struct pt_scalar *pt_int;

typedef enum pt_scalar_kind {
    PT_SCALAR_CONSTANT,  /* offset */
    PT_SCALAR_SYMBOL,    /* Bound during a run: an input's extent, or an element of a tensor. */
    PT_SCALAR_SUM,       /* offset + the sum of weight * of, over the terms. */
    PT_SCALAR_PRODUCT,   /* Of the terms. */
    PT_SCALAR_FLOOR_DIV, /* These three have two terms. */
    PT_SCALAR_MAX,
    PT_SCALAR_MIN,
    PT_SCALAR_POSITIVE, /* 1 if its one term is above 0, else 0. */
} pt_scalar_kind;

typedef struct pt_term {
    pt_int of;
    int64_t weight; /* 1 except in a sum. */
} pt_term;

typedef struct pt_scalar {
    pt_scalar_kind kind;
    uint32_t id;       /* Higher than that of any term. */
    uint32_t depth;    /* Of the expression. */
    bool from_data;    /* Depends on a tensor's contents, and not on input extents alone. */
    int64_t low, high; /* Bounds on the value. INT64_MIN and INT64_MAX mean none. */
    int64_t offset;
    uint32_t term_count;
    const pt_term *terms;
    struct pt_input_extent *input; /* For a symbol that is an input's extent. */
} pt_scalar;

static inline bool pt_is_static(pt_int a)
{
    return a->kind == PT_SCALAR_CONSTANT;
}

static inline bool pt_int_is(pt_int a, int64_t value)
{
    return pt_is_static(a) && a->offset == value;
}

/* Like every builder function, these fail the graph when they cannot go on, and then return 1. */
pt_int pt_int_of(pt_graph *g, int64_t value);
pt_int pt_int_add(pt_graph *g, pt_int a, pt_int b);
pt_int pt_int_sub(pt_graph *g, pt_int a, pt_int b);
pt_int pt_int_mul(pt_graph *g, pt_int a, pt_int b);
pt_int pt_int_affine(pt_graph *g, pt_int a, int64_t times, int64_t plus);
pt_int pt_int_floor_div(pt_graph *g, pt_int a, pt_int b);
pt_int pt_int_ceil_div(pt_graph *g, pt_int a, pt_int b);
pt_int pt_int_mod(pt_graph *g, pt_int a, pt_int b); /* Has the sign of b. */
pt_int pt_int_min(pt_graph *g, pt_int a, pt_int b);
pt_int pt_int_max(pt_graph *g, pt_int a, pt_int b);
pt_int pt_int_less(pt_graph *g, pt_int a, pt_int b);
pt_int pt_int_equal(pt_graph *g, pt_int a, pt_int b);
pt_int pt_int_not(pt_graph *g, pt_int truth);
pt_int pt_int_select(pt_graph *g, pt_int truth, pt_int yes, pt_int no);

/* A new symbol, which whatever defines it binds at run time. */
pt_int pt_int_symbol(pt_graph *g, int64_t low, int64_t high, bool from_data);

/* Solves a = b for a symbol where both are products: either `symbol` = `value`, or with `symbol`
 * NULL nothing simple follows. Factors that they share are taken not to be 0. */
typedef struct pt_solution {
    pt_int symbol, value;
} pt_solution;
pt_solution pt_int_solve(pt_graph *g, pt_int a, pt_int b);

/* Whether a <= b whatever the symbols are. False may only mean that it cannot be told. */
bool pt_int_surely_le(pt_int a, pt_int b);

/* Such as "2*s3 + 1". */
pt_text pt_int_text(pt_int a);

/* The values of a graph's scalars during a run. Each array has an entry for each scalar. */
typedef struct pt_env {
    int64_t *values;
    uint64_t *stamps; /* The epoch in which each value was worked out. */
    uint64_t epoch;   /* Goes up whenever a symbol is bound. */
    bool fault;       /* Set by an overflow or a division by zero. The value is then 0. */
} pt_env;

void pt_env_bind(pt_env *env, pt_int symbol, int64_t value);
int64_t pt_env_value(pt_env *env, pt_int a); /* `env` may be NULL if `a` is static. */

#endif
