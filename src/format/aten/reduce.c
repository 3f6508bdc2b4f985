/* Reductions, scans and orderings along axes. Most take (self, dim, keepdim). */
#include "format/aten/operator.h"

#include <math.h>

enum { AXES = 1, KEEP };

/* No axes at all means every axis. */
static uint32_t reduced_axes(const pt_aten_call *call, const pt_value *x)
{
    return pt_arg_list(call, AXES).arg_count ? pt_arg_axes(call, AXES, x) : pt_aten_all_axes(x);
}

/* Sums and products are taken in the result's dtype. Those of bools are taken as counts. */
static pt_value *accumulated_input(const pt_aten_call *call)
{
    pt_value *x = pt_arg_cast(call, 0, pt_result_dtype(call));
    return x->dtype == PTERON_BOOL ? pt_cast(call->g, x, PTERON_INT64) : x;
}

/* ---- The variant is how elements combine ---- */

static pt_value *accumulate(pt_aten_call *call)
{
    pt_value *x = accumulated_input(call);

    /* In the overloads with no axes, the second and last argument is the dtype. */
    if (call->arg_count <= KEEP && pt_arg(call, AXES)->kind != PT_ATEN_LIST &&
        !pt_overload_has(call, "int"))
        return pt_reduce(call->g, x, call->variant, pt_aten_all_axes(x), false);
    return pt_reduce(call->g, x, call->variant, reduced_axes(call, x),
                     pt_arg_flag(call, KEEP, false));
}

static pt_value *extreme(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    return pt_reduce(call->g, x, call->variant, reduced_axes(call, x),
                     pt_arg_flag(call, KEEP, false));
}

static pt_value *extreme_index(pt_aten_call *call)
{
    pt_value *x = pt_arg_vector(call, 0);
    return pt_arg_reduce(call->g, pt_arg_given(call, AXES) ? x : pt_aten_flat(call->g, x),
                         call->variant, pt_arg_static(call, AXES, 0),
                         pt_arg_flag(call, KEEP, false));
}

static pt_value *extreme_and_index(pt_aten_call *call)
{
    if (call->result_count > 1)
        pt_result_set(call, 1, extreme_index(call));
    return extreme(call);
}

/* Here an empty list of axes does mean none. */
static pt_value *any_or_all(pt_aten_call *call)
{
    pt_value *x = pt_arg_as(call, 0, PTERON_BOOL);
    uint32_t axes = pt_arg_given(call, AXES) ? pt_arg_axes(call, AXES, x) : pt_aten_all_axes(x);
    return pt_reduce(call->g, x, call->variant, axes, pt_arg_flag(call, KEEP, false));
}

static pt_value *cumulative(pt_aten_call *call)
{
    pt_value *x = accumulated_input(call);
    int axis = pt_arg_axis(call, AXES, x, 0);
    return x->shape.rank ? pt_scan(call->g, x, call->variant, axis) : x;
}

/* ---- Moments ---- */

/* The older overloads have `unbiased` where the correction is, and true is the same as 1. */
static pt_value *variance(pt_aten_call *call)
{
    enum { CORRECTION = 2, KEEP_AXES };
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    uint32_t axes = reduced_axes(call, x);
    bool keep = pt_arg_flag(call, KEEP_AXES, false);
    pt_value *deviation = pt_sub(g, x, pt_reduce(g, x, PT_COMBINE_MEAN, axes, true));
    pt_value *squares = pt_reduce(g, pt_mul(g, deviation, deviation), PT_COMBINE_SUM, axes, keep);
    pt_value *count = pt_int_as(g, pt_aten_reduced_count(g, x, axes), x->dtype);
    pt_value *freedom = pt_sub(g, count, pt_arg_or(call, CORRECTION, x->dtype, 1));
    pt_result_set(call, 1, pt_reduce(g, x, PT_COMBINE_MEAN, axes, keep));
    return pt_div(g, squares, pt_binary_real(g, PT_FN_MAX, freedom, 0));
}

/* ---- Orderings ---- */

static pt_value *both_results(pt_aten_call *call, pt_indexed sorted)
{
    pt_result_set(call, 1, sorted.indices);
    return sorted.values;
}

static pt_value *sort(pt_aten_call *call)
{
    size_t first = pt_overload_has(call, "stable") ? 2 : 1;
    pt_value *x = pt_arg_vector(call, 0);
    int axis = pt_arg_axis(call, first, x, -1);
    bool descending = pt_arg_flag(call, first + 1, false);
    return both_results(call, pt_sort(call->g, x, axis, pt_dim(call->g, x, axis), descending));
}

static pt_value *top_k(pt_aten_call *call)
{
    pt_value *x = pt_arg_vector(call, 0);
    pt_int count = pt_arg_int(call, 1, 1);
    if (pt_arg_tensor(call, 0)->shape.rank == 0)
        count = pt_int_of(call->g, 1);
    return both_results(
        call, pt_top_k(call->g, x, pt_arg_static(call, 2, -1), count, pt_arg_flag(call, 3, true)));
}

/* The lower of two middle elements, unless there is a NaN, which the maximum finds. */
static pt_value *median(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_vector(call, 0);
    if (!pt_arg_given(call, AXES))
        x = pt_aten_flat(g, x);
    if (!pt_arg_given(call, AXES) && pt_int_is(pt_count(g, x), 0))
        return pt_real(g, x->dtype, NAN);
    int axis = pt_arg_axis(call, AXES, x, 0);
    pt_int one = pt_int_of(g, 1);
    pt_int middle = pt_int_floor_div(g, pt_int_sub(g, pt_dim(g, x, axis), one), pt_int_of(g, 2));
    pt_indexed sorted = pt_sort(g, x, axis, pt_int_add(g, middle, one), false);
    pt_value *top = pt_reduce(g, x, PT_COMBINE_MAX, 1U << axis, true);
    pt_value *is_nan = pt_binary(g, PT_FN_NE, top, top);
    sorted.values = pt_where(g, is_nan, top, pt_slice(g, sorted.values, axis, middle, one, 1));
    sorted.indices = pt_where(g, is_nan, pt_arg_reduce(g, x, PT_COMBINE_MAX, axis, true),
                              pt_slice(g, sorted.indices, axis, middle, one, 1));
    if (!pt_arg_flag(call, KEEP, false))
        sorted =
            (pt_indexed){pt_squeeze(g, sorted.values, axis), pt_squeeze(g, sorted.indices, axis)};
    return both_results(call, sorted);
}

const pt_aten_op pt_aten_reduce_ops[] = {
    {"aten::all", any_or_all, PT_COMBINE_MIN},
    {"aten::amax", extreme, PT_COMBINE_MAX},
    {"aten::amin", extreme, PT_COMBINE_MIN},
    {"aten::any", any_or_all, PT_COMBINE_MAX},
    {"aten::argmax", extreme_index, PT_COMBINE_MAX},
    {"aten::argmin", extreme_index, PT_COMBINE_MIN},
    {"aten::cumprod", cumulative, PT_COMBINE_PRODUCT},
    {"aten::cumsum", cumulative, PT_COMBINE_SUM, .linear = PT_ARG(0)},
    {"aten::max", extreme_and_index, PT_COMBINE_MAX},
    {"aten::mean", accumulate, PT_COMBINE_MEAN, .linear = PT_ARG(0)},
    {"aten::median", median},
    {"aten::min", extreme_and_index, PT_COMBINE_MIN},
    {"aten::prod", accumulate, PT_COMBINE_PRODUCT},
    {"aten::sort", sort},
    {"aten::sum", accumulate, PT_COMBINE_SUM, .linear = PT_ARG(0)},
    {"aten::topk", top_k},
    {"aten::var", variance},
    {"aten::var_mean", variance},
    {NULL},
};
