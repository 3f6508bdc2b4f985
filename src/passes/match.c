#include "passes/match.h"

#include <math.h>

enum { MAX_CHAIN = 16 };

pt_value *const *pt_match(const pt_value *v, pt_fn fn)
{
    bool matches = v && pt_is_one_step(v->node, fn) && (int)v->node->input_count == pt_fn_arity(fn);
    return matches ? v->node->in : NULL;
}

pt_value *pt_match_number(const pt_value *v, pt_fn fn, double *number)
{
    pt_value *const *args = pt_match(v, fn);
    int sides = fn == PT_FN_ADD || fn == PT_FN_MUL ? 2 : 1;
    for (int i = 0; args && i < sides; i++)
        if (pt_shape_same(&args[i]->shape, &v->shape) && pt_is_uniform(args[1 - i], number))
            return args[i];
    return NULL;
}

pt_value *pt_peel_scale(pt_value *v, double *scale)
{
    for (int i = 0; i < MAX_CHAIN && v->dtype == PTERON_FLOAT32; i++) {
        double number = 1;
        pt_value *product = pt_match_number(v, PT_FN_MUL, &number);
        pt_value *x = product ? product : pt_match_number(v, PT_FN_DIV, &number);
        if (!x || !isnormal(number))
            break;
        *scale = product ? *scale * number : *scale / number;
        v = x;
    }
    return v;
}

bool pt_is_number(const pt_value *v, double wanted)
{
    double number;
    return pt_is_uniform(v, &number) && number == wanted;
}

bool pt_is_near(double found, double wanted)
{
    return fabs(found - wanted) <= 0x1p-11 * fabs(wanted);
}

pt_value *pt_view_base(pt_value *v)
{
    for (int i = 0; i < MAX_CHAIN && pt_has_trait(v->node, PT_TRAIT_VIEW); i++)
        v = v->node->in[0];
    return v;
}

static pt_value *view_again(pt_graph *g, pt_value *v, const pt_value *old_base, pt_value *base)
{
    if (v == old_base)
        return base;
    pt_value *x = view_again(g, v->node->in[0], old_base, base);
    pt_node view = *v->node;
    view.in = &x;
    return pt_emit(g, &view);
}

pt_value *pt_view_again(pt_graph *g, pt_value *v, pt_value *base)
{
    return view_again(g, v, pt_view_base(v), base);
}

static int skip_ones(const pt_shape *shape, int axis)
{
    while (axis >= 0 && pt_int_is(shape->dim[axis], 1))
        axis--;
    return axis;
}

/* From the last axis, each run of axes that the operand has, or lacks, must be a run of `to`. */
pt_value *pt_refit(pt_graph *g, pt_value *operand, const pt_shape *from, const pt_shape *to)
{
    if (pt_shape_same(from, to))
        return operand;
    pt_shape shape = *to;
    int target = to->rank - 1;
    for (int axis = skip_ones(from, from->rank - 1); axis >= 0;) {
        bool lacks = pt_int_is(operand->shape.dim[axis], 1);
        pt_int run = g->one;
        for (; axis >= 0 && pt_int_is(operand->shape.dim[axis], 1) == lacks;
             axis = skip_ones(from, axis - 1))
            run = pt_int_mul(g, run, from->dim[axis]);
        for (pt_int taken = g->one; taken != run; target--) {
            if (target < 0)
                return NULL;
            taken = pt_int_mul(g, taken, to->dim[target]);
            shape.dim[target] = lacks ? g->one : to->dim[target];
        }
    }
    return skip_ones(to, target) < 0 ? pt_reshape(g, operand, &shape) : NULL;
}
