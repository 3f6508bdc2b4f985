/* Operators on numbers, with Python's rules: the sizes of tensors, and arithmetic on them.
 *
 * Integers are host scalars. Doubles are tensors, which fold when they are constant. */
#include "format/aten/operator.h"

#include <math.h>

static pt_value *give(pt_aten_call *call, pt_aten_value result)
{
    if (call->result_count)
        call->results[0] = result;
    return NULL;
}

static pt_value *give_integer(pt_aten_call *call, pt_int a)
{
    return give(call, (pt_aten_value){.kind = PT_ATEN_INT, .integer = a});
}

static pt_value *give_truth(pt_aten_call *call, pt_int truth)
{
    return give(call, (pt_aten_value){.kind = PT_ATEN_BOOL, .integer = truth});
}

/* A denominator of NULL means that the number is not known as a fraction. */
typedef struct fraction {
    pt_int numerator, denominator;
} fraction;

static pt_value *give_real(pt_aten_call *call, pt_value *x, fraction exact)
{
    pt_aten_value result = {.kind = PT_ATEN_DOUBLE, .dtype = PTERON_FLOAT64};
    if (!pt_is_uniform(x, &result.real)) {
        result.tensor = x;
        result.integer = exact.numerator;
        result.denominator = exact.denominator;
    }
    return give(call, result);
}

static pt_value *real_arg(const pt_aten_call *call, size_t i)
{
    return pt_to_rank(call->g, pt_arg_as(call, i, PTERON_FLOAT64), 0);
}

static bool has_real(const pt_aten_call *call)
{
    for (size_t i = 0; i < call->arg_count; i++)
        if (call->args[i].kind == PT_ATEN_DOUBLE)
            return true;
    return false;
}

/* ---- Of tensors ---- */

static pt_value *size(pt_aten_call *call)
{
    return give_integer(call, pt_dim(call->g, pt_arg_tensor(call, 0), pt_arg_static(call, 1, 0)));
}

static pt_value *element_count(pt_aten_call *call)
{
    return give_integer(call, pt_count(call->g, pt_arg_tensor(call, 0)));
}

/* To a program, every tensor is dense and begins its own storage. */
static pt_value *stride(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    return give_integer(call, pt_aten_reduced_count(call->g, x, ~1U << pt_arg_axis(call, 1, x, 0)));
}

static pt_value *storage_offset(pt_aten_call *call)
{
    return give_integer(call, pt_int_of(call->g, 0));
}

static pt_value *is_contiguous(pt_aten_call *call)
{
    enum { CONTIGUOUS_FORMAT };
    return give_truth(
        call, pt_int_of(call->g, pt_arg_static(call, 1, CONTIGUOUS_FORMAT) == CONTIGUOUS_FORMAT));
}

static pt_value *item(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    if (pt_is_float(x->dtype))
        return give_real(call, real_arg(call, 0), (fraction){NULL});
    pt_int number = pt_item(call->g, x, 0);
    return x->dtype == PTERON_BOOL ? give_truth(call, number) : give_integer(call, number);
}

/* ---- Fractions ---- */

enum { FINEST_DENOMINATOR = 1 << 10 };

/* An argument as a short binary fraction, on which doubles compute exactly. */
static fraction binary_fraction(const pt_aten_call *call, size_t i)
{
    pt_graph *g = call->g;
    const pt_aten_value *arg = pt_arg(call, i);
    if (arg->kind != PT_ATEN_DOUBLE)
        return (fraction){pt_arg_int(call, i, 0), pt_int_of(g, 1)};
    for (int denominator = 1; denominator <= FINEST_DENOMINATOR; denominator *= 2) {
        double scaled = arg->real * denominator;
        if (arg->tensor && arg->denominator && pt_int_is(arg->denominator, denominator))
            return (fraction){arg->integer, arg->denominator};
        if (!arg->tensor && scaled == floor(scaled) && fabs(scaled) < INT32_MAX)
            return (fraction){pt_int_of(g, (int64_t)scaled), pt_int_of(g, denominator)};
    }
    return (fraction){NULL};
}

static bool is_small(pt_int a)
{
    return a->low > INT32_MIN && a->high < INT32_MAX;
}

static fraction combine_fractions(pt_graph *g, pt_fn fn, fraction a, fraction b)
{
    if (!a.denominator || !b.denominator || !is_small(a.numerator) || !is_small(b.numerator))
        return (fraction){NULL};
    pt_int left = pt_int_mul(g, a.numerator, b.denominator);
    pt_int right = pt_int_mul(g, b.numerator, a.denominator);
    pt_int common = pt_int_mul(g, a.denominator, b.denominator);
    if (fn == PT_FN_ADD || fn == PT_FN_SUB)
        return (fraction){(fn == PT_FN_ADD ? pt_int_add : pt_int_sub)(g, left, right), common};
    if (fn == PT_FN_MUL)
        return (fraction){pt_int_mul(g, a.numerator, b.numerator), common};
    return (fraction){left, fn == PT_FN_DIV && right->low > 0 ? right : NULL};
}

/* ---- Arithmetic. The variant is the function. ---- */

static pt_value *arithmetic(pt_aten_call *call)
{
    static pt_int (*const on_integers[PT_FN_COUNT])(pt_graph *, pt_int, pt_int) = {
        [PT_FN_ADD] = pt_int_add, [PT_FN_SUB] = pt_int_sub,
        [PT_FN_MUL] = pt_int_mul, [PT_FN_FLOOR_DIV] = pt_int_floor_div,
        [PT_FN_MOD] = pt_int_mod, [PT_FN_MIN] = pt_int_min,
        [PT_FN_MAX] = pt_int_max,
    };
    pt_graph *g = call->g;
    pt_fn fn = call->variant;
    if (on_integers[fn] && !has_real(call))
        return give_integer(call,
                            on_integers[fn](g, pt_arg_int(call, 0, 0), pt_arg_int(call, 1, 0)));
    return give_real(call, pt_binary(g, fn, real_arg(call, 0), real_arg(call, 1)),
                     combine_fractions(g, fn, binary_fraction(call, 0), binary_fraction(call, 1)));
}

static pt_value *negate(pt_aten_call *call)
{
    pt_graph *g = call->g;
    if (!has_real(call))
        return give_integer(call, pt_int_affine(g, pt_arg_int(call, 0, 0), -1, 0));
    return give_real(call, pt_unary(g, PT_FN_NEG, real_arg(call, 0)), (fraction){NULL});
}

static pt_value *to_real(pt_aten_call *call)
{
    return give_real(call, real_arg(call, 0), binary_fraction(call, 0));
}

static pt_value *to_integer(pt_aten_call *call)
{
    pt_graph *g = call->g;
    const pt_aten_value *arg = pt_arg(call, 0);
    if (arg->kind != PT_ATEN_DOUBLE)
        return give_integer(call, pt_arg_int(call, 0, 0));
    if (arg->denominator && call->variant == PT_FN_CEIL)
        return give_integer(call, pt_int_ceil_div(g, arg->integer, arg->denominator));
    if (arg->denominator && call->variant == PT_FN_TRUNC && arg->integer->low >= 0)
        return give_integer(call, pt_int_floor_div(g, arg->integer, arg->denominator));
    pt_value *whole = pt_unary(g, call->variant, real_arg(call, 0));
    return give_integer(call, pt_item(g, pt_cast(g, whole, PTERON_INT64), 0));
}

/* ---- Truths ---- */

static pt_value *compare_in_order(pt_aten_call *call, size_t first, size_t second)
{
    pt_graph *g = call->g;
    if (has_real(call))
        return give_truth(
            call,
            pt_item(g, pt_binary(g, call->variant, real_arg(call, first), real_arg(call, second)),
                    0));
    pt_int a = pt_arg_int(call, first, 0);
    pt_int b = pt_arg_int(call, second, 0);
    if (call->variant == PT_FN_EQ)
        return give_truth(call, pt_int_equal(g, a, b));
    return give_truth(call, call->variant == PT_FN_LT ? pt_int_less(g, a, b)
                                                      : pt_int_not(g, pt_int_less(g, b, a)));
}

static pt_value *compare(pt_aten_call *call)
{
    return compare_in_order(call, 0, 1);
}

static pt_value *compare_swapped(pt_aten_call *call)
{
    return compare_in_order(call, 1, 0);
}

static pt_int is_zero(const pt_aten_call *call, size_t i)
{
    pt_graph *g = call->g;
    if (pt_arg(call, i)->kind == PT_ATEN_DOUBLE)
        return pt_int_not(g, pt_item(g, pt_arg_as(call, i, PTERON_BOOL), 0));
    return pt_int_equal(g, pt_arg_int(call, i, 0), pt_int_of(g, 0));
}

static pt_value *invert(pt_aten_call *call)
{
    return give_truth(call, is_zero(call, 0));
}

static pt_value *choose(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_int is_false = is_zero(call, 0);
    if (has_real(call))
        return give_real(
            call,
            pt_where(g, pt_int_as(g, is_false, PTERON_BOOL), real_arg(call, 2), real_arg(call, 1)),
            (fraction){NULL});
    pt_int chosen = pt_int_select(g, is_false, pt_arg_int(call, 2, 0), pt_arg_int(call, 1, 0));
    return pt_arg(call, 1)->kind == PT_ATEN_BOOL ? give_truth(call, chosen)
                                                 : give_integer(call, chosen);
}

/* ---- Assertions, which have no result ---- */

/* The variant says whether the number is a size, and so not negative. */
static pt_value *constrain(pt_aten_call *call)
{
    pt_require_range(call->g, pt_arg_int(call, 0, 0),
                     pt_arg_int(call, 1, call->variant ? 0 : INT64_MIN),
                     pt_arg_int(call, 2, INT64_MAX), "the constrained number");
    return NULL;
}

const pt_aten_op pt_aten_scalar_ops[] = {
    {"aten::_local_scalar_dense", item},
    {"aten::sym_constrain_range", constrain, false},
    {"aten::sym_constrain_range_for_size", constrain, true},
    {"aten::sym_is_contiguous", is_contiguous},
    {"aten::sym_numel", element_count, .linear = PT_ARG(0)},
    {"aten::sym_size", size, .linear = PT_ARG(0)},
    {"aten::sym_storage_offset", storage_offset},
    {"aten::sym_stride", stride},
    {"executorch_prim::add", arithmetic, PT_FN_ADD},
    {"executorch_prim::ceil", to_integer, PT_FN_CEIL},
    {"executorch_prim::eq", compare, PT_FN_EQ},
    {"executorch_prim::floordiv", arithmetic, PT_FN_FLOOR_DIV},
    {"executorch_prim::ge", compare_swapped, PT_FN_LE},
    {"executorch_prim::gt", compare_swapped, PT_FN_LT},
    {"executorch_prim::le", compare, PT_FN_LE},
    {"executorch_prim::lt", compare, PT_FN_LT},
    {"executorch_prim::mod", arithmetic, PT_FN_MOD},
    {"executorch_prim::mul", arithmetic, PT_FN_MUL},
    {"executorch_prim::neg", negate},
    {"executorch_prim::round", to_integer, PT_FN_ROUND},
    {"executorch_prim::sub", arithmetic, PT_FN_SUB},
    {"executorch_prim::sym_float", to_real},
    {"executorch_prim::sym_int", to_integer, PT_FN_TRUNC},
    {"executorch_prim::sym_ite", choose},
    {"executorch_prim::sym_max", arithmetic, PT_FN_MAX},
    {"executorch_prim::sym_min", arithmetic, PT_FN_MIN},
    {"executorch_prim::sym_not", invert},
    {"executorch_prim::truediv", arithmetic, PT_FN_DIV},
    {"executorch_prim::trunc", to_integer, PT_FN_TRUNC},
    {NULL},
};
