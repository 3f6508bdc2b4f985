/* Reading and writing elements by tensors of indices and by masks. */
#include "format/aten/operator.h"

#include <math.h>

/* Bools have no sum or product of their own. */
static pt_combine combine_for(const pt_value *x, pt_combine combine)
{
    if (x->dtype == PTERON_BOOL && combine == PT_COMBINE_SUM)
        return PT_COMBINE_MAX;
    return x->dtype == PTERON_BOOL && combine == PT_COMBINE_PRODUCT ? PT_COMBINE_MIN : combine;
}

/* ---- One index ---- */

static pt_value *embedding(pt_aten_call *call)
{
    pt_value *indices = pt_arg_tensor(call, 1);
    return pt_gather(call->g, pt_arg_tensor(call, 0), 0, &indices, 1, false);
}

static pt_value *index_select(pt_aten_call *call)
{
    pt_value *indices = pt_arg_vector(call, 2);
    return pt_gather(call->g, pt_arg_vector(call, 0), pt_arg_static(call, 1, 0), &indices, 1,
                     false);
}

/* PyTorch asks nothing else of an index that is empty. */
static bool is_empty(pt_graph *g, const pt_value *index)
{
    return pt_int_is(pt_count(g, index), 0);
}

static pt_value *gather(pt_aten_call *call)
{
    pt_value *x = pt_arg_vector(call, 0);
    pt_value *index = pt_arg_vector(call, 2);
    if (is_empty(call->g, index))
        return pt_filled(call->g, x->dtype, 0, index->shape);
    return pt_gather_along(call->g, x, pt_arg_static(call, 1, 0), index, false);
}

/* ---- Scatters: (self, dim, index, source) ---- */

static pt_value *scatter_into(const pt_aten_call *call, pt_value *x, pt_value *source,
                              pt_combine combine)
{
    pt_graph *g = call->g;
    pt_value *index = pt_arg_vector(call, 2);
    if (is_empty(g, index))
        return x;
    return pt_scatter_along(g, x, pt_arg_static(call, 1, 0), index, false, source,
                            combine_for(x, combine));
}

/* The variant is how elements combine, unless an argument says. */
static pt_value *scatter(pt_aten_call *call)
{
    static const char *const reductions[] = {"add", "multiply", NULL};
    pt_combine combine = call->variant;
    if (pt_arg_given(call, 4))
        combine = pt_arg_choice(call, 4, reductions) ? PT_COMBINE_PRODUCT : PT_COMBINE_SUM;
    pt_value *x = pt_arg_vector(call, 0);
    return scatter_into(call, x, pt_arg_cast(call, 3, pt_arg(call, 0)->dtype), combine);
}

static pt_value *identity_of(pt_graph *g, pt_combine combine, pteron_dtype dtype)
{
    if (combine != PT_COMBINE_MIN && combine != PT_COMBINE_MAX)
        return pt_real(g, dtype, combine == PT_COMBINE_PRODUCT);
    if (pt_is_float(dtype))
        return pt_real(g, dtype, combine == PT_COMBINE_MIN ? INFINITY : -INFINITY);
    return pt_integer(g, dtype,
                      combine == PT_COMBINE_MIN ? pt_dtype_max(dtype) : pt_dtype_min(dtype));
}

/* A sum over the number of its terms, of which there may be none. */
static pt_value *mean_of(pt_graph *g, pt_value *sum, pt_value *terms)
{
    pt_fn divide = pt_is_float(sum->dtype) ? PT_FN_DIV : PT_FN_FLOOR_DIV;
    return pt_binary(g, divide, sum, pt_binary_real(g, PT_FN_MAX, terms, 1));
}

static pt_value *scatter_reduce(pt_aten_call *call)
{
    static const char *const names[] = {"sum", "prod", "amin", "amax", "mean", NULL};
    static const pt_combine combines[] = {PT_COMBINE_SUM, PT_COMBINE_PRODUCT, PT_COMBINE_MIN,
                                          PT_COMBINE_MAX, PT_COMBINE_MEAN};
    pt_graph *g = call->g;
    pt_value *x = pt_arg_vector(call, 0);
    pt_value *source = pt_arg_as(call, 3, x->dtype);
    pt_combine combine = combines[pt_arg_choice(call, 4, names)];
    bool includes_self = pt_arg_flag(call, 5, true);
    if (!includes_self)
        x = scatter_into(call, x, identity_of(g, combine, x->dtype), PT_COMBINE_SET);
    if (combine != PT_COMBINE_MEAN)
        return scatter_into(call, x, source, combine);
    pt_value *terms = pt_filled(g, x->dtype, includes_self, x->shape);
    return mean_of(g, scatter_into(call, x, source, PT_COMBINE_SUM),
                   scatter_into(call, terms, pt_real(g, x->dtype, 1), PT_COMBINE_SUM));
}

/* ---- Advanced indexing ---- */

/* x, arranged so that the indexed axes are neighbours. As in NumPy, those that were not go first.
 */
typedef struct indexing {
    pt_value *x;
    int first;
    size_t count;
    pt_value *indices[PT_MAX_RANK];
    int axes[PT_MAX_RANK]; /* Where each index applied before. */
    bool is_moved;
} indexing;

static bool is_mask(const pt_value *index)
{
    return index->dtype == PTERON_BOOL || index->dtype == PTERON_UINT8;
}

static void require_mask_fits(pt_graph *g, const pt_value *mask, const pt_value *x, int first)
{
    for (int axis = 0; axis < mask->shape.rank; axis++)
        pt_require_equal(g, mask->shape.dim[axis], pt_dim(g, x, first + axis), "the mask's extent");
}

static void add_index(pt_graph *g, indexing *plan, int axis, pt_value *index)
{
    if (axis >= plan->x->shape.rank || plan->count == PT_MAX_RANK) {
        pt_invalid(g, "there are too many indices for %s", pt_value_text(plan->x).text);
        return;
    }
    plan->is_moved |= plan->count && plan->axes[plan->count - 1] != axis - 1;
    plan->axes[plan->count] = axis;
    plan->indices[plan->count++] = index;
}

/* A mask stands for the indices of its true elements. Returns how many axes it covers. */
static int add_mask(pt_graph *g, indexing *plan, int first, pt_value *mask)
{
    if (mask->shape.rank == 0)
        pt_invalid(g, "a mask has rank 0, wanted at least 1");
    pt_value *places = pt_nonzero(g, mask);
    for (int axis = 0; axis < mask->shape.rank; axis++)
        add_index(g, plan, first + axis, pt_select(g, places, 1, pt_int_of(g, axis)));
    require_mask_fits(g, mask, plan->x, first);
    return mask->shape.rank;
}

static indexing read_indexing(const pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_aten_call list = pt_arg_list(call, 1);
    indexing plan = {.x = pt_arg_tensor(call, 0)};
    int axis = 0;
    for (size_t i = 0; i < list.arg_count && pt_graph_ok(g); i++) {
        pt_value *index = pt_arg_given(&list, i) ? pt_arg_tensor(&list, i) : NULL;
        if (index && !is_mask(index))
            add_index(g, &plan, axis, index);
        axis += index && is_mask(index) ? add_mask(g, &plan, axis, index) : 1;
    }
    plan.first = plan.is_moved ? 0 : plan.axes[0];
    for (size_t i = 0; i < plan.count && plan.is_moved; i++)
        plan.x = pt_move_axis(g, plan.x, plan.axes[i], (int64_t)i);
    return plan;
}

static pt_value *index_get(pt_aten_call *call)
{
    indexing plan = read_indexing(call);
    return plan.count ? pt_gather(call->g, plan.x, plan.first, plan.indices, plan.count, true)
                      : plan.x;
}

/* x[mask] = number needs no indices, and so no extent that depends on data. NULL for other forms.
 */
static pt_value *put_by_mask(const pt_aten_call *call, pt_value *x, pt_value *values)
{
    pt_graph *g = call->g;
    pt_aten_call list = pt_arg_list(call, 1);
    pt_value *mask = list.arg_count == 1 ? pt_arg_tensor(&list, 0) : NULL;
    if (!mask || !is_mask(mask) || mask->shape.rank > x->shape.rank ||
        !pt_int_is(pt_count(g, values), 1))
        return NULL;
    require_mask_fits(g, mask, x, 0);
    for (int axis = mask->shape.rank; axis < x->shape.rank; axis++)
        mask = pt_unsqueeze(g, mask, -1);
    return pt_where(g, pt_cast(g, mask, PTERON_BOOL), pt_to_rank(g, values, 0), x);
}

static pt_value *index_put(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    pt_value *values = pt_arg_as(call, 2, x->dtype);
    bool accumulates = pt_arg_flag(call, 3, false);
    pt_value *masked = accumulates ? NULL : put_by_mask(call, x, values);
    if (masked)
        return masked;

    indexing plan = read_indexing(call);
    pt_value *result = pt_scatter(g, plan.x, plan.first, plan.indices, plan.count, true, values,
                                  combine_for(x, accumulates ? PT_COMBINE_SUM : PT_COMBINE_SET));
    for (size_t i = plan.count; i-- && plan.is_moved;)
        result = pt_move_axis(g, result, (int64_t)i, plan.axes[i]);
    return result;
}

/* ---- Masks ---- */

static pt_value *nonzero(pt_aten_call *call)
{
    return pt_nonzero(call->g, pt_arg_tensor(call, 0));
}

static pt_value *masked_select(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    pt_value *mask = pt_arg_as(call, 1, PTERON_BOOL);
    pt_shape shape = pt_shape_broadcast(g, &x->shape, &mask->shape);
    pt_value *places =
        pt_aten_flat(g, pt_nonzero(g, pt_aten_flat(g, pt_broadcast(g, mask, &shape))));
    return pt_gather(g, pt_aten_flat(g, pt_broadcast(g, x, &shape)), 0, &places, 1, false);
}

/* The running count of the mask indexes the source, which is given an element 0 for the places
 * before the first true one. */
static pt_value *masked_scatter(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_tensor(call, 0);
    pt_value *mask = pt_arg_as(call, 1, PTERON_BOOL);
    pt_shape shape = pt_shape_broadcast(g, &x->shape, &mask->shape);
    pt_value *ones = pt_aten_flat(g, pt_broadcast(g, pt_cast(g, mask, PTERON_INT64), &shape));
    pt_value *places = pt_reshape(g, pt_scan(g, ones, PT_COMBINE_SUM, 0), &shape);
    pt_value *parts[] = {pt_to_rank(g, pt_real(g, x->dtype, 0), 1),
                         pt_aten_flat(g, pt_arg_as(call, 2, x->dtype))};
    return pt_where(g, mask, pt_gather(g, pt_concat(g, parts, 2, 0), 0, &places, 1, false), x);
}

/* ---- Runs ---- */

static pt_value *repeat_interleave(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pt_value *repeats = pt_cast(g, pt_arg_ranked(call, 0, 1, 1), PTERON_INT64);
    pt_int total = pt_arg_given(call, 1)
                       ? pt_arg_int(call, 1, 0)
                       : pt_item(g, pt_reduce(g, repeats, PT_COMBINE_SUM, 1, false), 0);
    pt_require_at_least(g, total, 0, "the sum of the repeats");
    return pt_aten_marks_passed(g, pt_scan(g, repeats, PT_COMBINE_SUM, 0), total);
}

/* ---- Bags of embeddings ---- */

/* Combines each row into its bag. Those of bag -1 go to a spare one, which is then cut off. */
static pt_value *fill_bags(pt_graph *g, pt_value *rows, pt_value *bag, pt_int count,
                           pt_combine combine)
{
    pt_shape shape = rows->shape;
    shape.dim[0] = pt_int_affine(g, count, 1, 1);
    pt_value *bags = pt_broadcast(g, identity_of(g, combine, rows->dtype), &shape);
    return pt_aten_head(g, pt_scatter(g, bags, 0, &bag, 1, true, rows, combine), 0, count);
}

/* The other three results are PyTorch's notes for its backward pass, and differ from one of its
 * kernels to the next. */
static pt_value *embedding_bag(pt_aten_call *call)
{
    enum { OFFSETS = 2, MODE = 4, WEIGHTS = 6, HAS_LAST_OFFSET, PADDING_INDEX };
    enum { MODE_SUM, MODE_MEAN, MODE_MAX, MODES };
    pt_graph *g = call->g;
    pt_value *indices = pt_cast(g, pt_arg_ranked(call, 1, 1, 1), PTERON_INT64);
    pt_value *rows = pt_gather(g, pt_arg_ranked(call, 0, 2, 2), 0, &indices, 1, false);
    if (pt_arg_optional(call, WEIGHTS))
        rows = pt_mul(g, rows, pt_aten_along(g, pt_arg_as(call, WEIGHTS, rows->dtype), 0, 2));
    pt_value *offsets = pt_arg_ranked(call, OFFSETS, 1, 1);
    pt_int count = pt_int_sub(g, pt_count(g, offsets), pt_arg_int(call, HAS_LAST_OFFSET, 0));
    pt_value *after =
        pt_binary_real(g, PT_FN_SUB, pt_aten_marks_passed(g, offsets, pt_count(g, indices)), 1);
    int64_t padding = pt_arg_static(call, PADDING_INDEX, -1);
    pt_value *is_padding = pt_binary(g, PT_FN_EQ, indices, pt_integer(g, PTERON_INT64, padding));
    after = pt_where(g, is_padding, pt_integer(g, PTERON_INT64, -1), after);

    /* Indices past a last offset are in the last bag, but PyTorch's kernel for the usual sums
     * leaves them out, even of a mean that counts them. */
    pt_value *bag =
        pt_binary(g, PT_FN_MIN, after, pt_int_tensor(g, pt_int_affine(g, count, 1, -1)));
    pt_value *summed = rows->dtype == PTERON_FLOAT32 && padding < 0 ? after : bag;
    pt_value *ones = pt_aten_along(g, pt_filled(g, rows->dtype, 1, indices->shape), 0, 2);
    pt_value *sizes = fill_bags(g, ones, bag, count, PT_COMBINE_SUM);
    for (size_t i = 1; i < call->result_count; i++)
        pt_result_set(call, i, pt_result_blank(call, i));
    int mode = pt_arg_mode(call, MODE, MODES);
    if (mode == MODE_MAX)
        return pt_where(g, pt_cast(g, sizes, PTERON_BOOL),
                        fill_bags(g, rows, bag, count, PT_COMBINE_MAX), pt_real(g, rows->dtype, 0));
    pt_value *sums = fill_bags(g, rows, summed, count, PT_COMBINE_SUM);
    return mode == MODE_MEAN ? mean_of(g, sums, sizes) : sums;
}

const pt_aten_op pt_aten_index_ops[] = {
    {"aten::_embedding_bag", embedding_bag},
    {"aten::_embedding_bag_forward_only", embedding_bag},
    {"aten::embedding", embedding, .linear = PT_ARG(0)},
    {"aten::gather", gather, .linear = PT_ARG(0)},
    {"aten::index", index_get, .linear = PT_ARG(0)},
    {"aten::index_put", index_put, .linear = PT_ARG(0) | PT_ARG(2)},
    {"aten::index_put_", index_put, .mutates = PT_ARG(0), .linear = PT_ARG(0) | PT_ARG(2)},
    {"aten::index_select", index_select, .linear = PT_ARG(0)},
    {"aten::masked_scatter", masked_scatter, .linear = PT_ARG(0) | PT_ARG(2)},
    {"aten::masked_select", masked_select, .linear = PT_ARG(0)},
    {"aten::nonzero", nonzero},
    {"aten::repeat_interleave", repeat_interleave},
    {"aten::scatter", scatter, PT_COMBINE_SET},
    {"aten::scatter_add", scatter, PT_COMBINE_SUM, .linear = PT_ARG(0) | PT_ARG(3)},
    {"aten::scatter_reduce", scatter_reduce},
    {NULL},
};
