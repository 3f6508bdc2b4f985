/* What the passes share for recognising a piece of graph. */
#ifndef PT_PASSES_MATCH_H
#define PT_PASSES_MATCH_H

#include "passes/rewrite.h"

/* The arguments of `v` if it is that one function of them, and otherwise NULL. `v` may be NULL. */
pt_value *const *pt_match(const pt_value *v, pt_fn fn);

/* If `v` is fn(x, number) with x of its shape, or for add and mul fn(number, x), returns x. */
pt_value *pt_match_number(const pt_value *v, pt_fn fn, double *number);

/* Strips multiplications and divisions by finite numbers off a float32, into *scale. */
pt_value *pt_peel_scale(pt_value *v, double *scale);

bool pt_is_number(const pt_value *v, double wanted);
bool pt_is_near(double found, double wanted); /* As near as half precision would keep it. */

/* The root, if `v` is only a reshape of it, and otherwise `v`. */
static inline pt_value *pt_unreshaped(const pt_value *v)
{
    return pt_is_whole(v) ? pt_root(v) : (pt_value *)v;
}

/* What a short chain of views starts from, looking through reshapes that copy too; and the same
 * chain over another base of that shape. */
pt_value *pt_view_base(pt_value *v);
pt_value *pt_view_again(pt_graph *g, pt_value *v, pt_value *base);

/* An operand that broadcasts to `from`, reshaped to broadcast in the same way to `to`, which is a
 * reshape of `from`. NULL if there is no such shape. */
pt_value *pt_refit(pt_graph *g, pt_value *operand, const pt_shape *from, const pt_shape *to);

/* Whether the one reader of `v` may take over computing it: nothing else wants it, and that would
 * not move it into a branch or a loop. */
static inline bool pt_can_absorb(const pt_graph *g, const pt_value *v)
{
    return v->uses == 1 && v->node->block == g->block;
}

#endif
