/* Gathers, scatters, lookups and segments. */
#include "format/operators.h"
#include "format/tflite/operator.h"

#include <float.h>

/* ---- Gathering ---- */

static pt_value *rows_of(pt_graph *g, pt_value *x, pt_value *index)
{
    return pt_gather(g, x, 0, &index, 1, false);
}

/* Converters pick from shapes with GATHER. Slices keep the extents known to pt_item. */
static pt_value *pick_extents(pt_graph *g, pt_value *x, pt_value *index)
{
    pt_value *parts[PT_MAX_RANK];
    int64_t count = pt_count(g, index)->offset;
    for (int64_t i = 0; i < count; i++)
        parts[i] = pt_slice(g, x, 0, pt_item(g, index, i), g->one, 1);
    return pt_reshape(g, pt_concat(g, parts, (size_t)count, 0), &index->shape);
}

static pt_value *gather(pt_graph *g, const pt_tfl_op *op)
{
    enum { AXIS, BATCH_AXES };
    pt_value *x = pt_tfl_narrow(pt_tfl_operand(op, 0)), *index = pt_tfl_input(op, 1);
    int axis = pt_axis(g, pt_fb_i32(op->options, AXIS), x->shape.rank), rank = index->shape.rank;
    int64_t batch = pt_fb_i32(op->options, BATCH_AXES);
    if (batch < 0)
        batch += rank;
    if (batch < 0 || batch > axis || batch > rank)
        return pt_invalid(
            g, "batch_dims is %" PRId64 ", wanted 0 to the axis and the indices' rank", batch);
    if (batch == 0 && index->is_fixed && pt_tfl_may_hold_extents(x) &&
        pt_tfl_may_hold_extents(index))
        return pick_extents(g, x, index);
    return pt_gather_batched(g, x, axis, index, (int)batch, false);
}

/* Cuts index vectors, which lie along the last axis, into one tensor for each axis of x. */
static size_t components(pt_graph *g, pt_value *vectors, pt_value **indices)
{
    const char *subject = "the length of an index";
    int64_t count = pt_require_static(g, pt_dim(g, vectors, -1), subject);
    pt_require_range(g, pt_int_of(g, count), g->one, pt_int_of(g, PT_MAX_RANK), subject);
    if (!pt_graph_ok(g))
        return 0;
    for (int64_t i = 0; i < count; i++)
        indices[i] = pt_element(g, vectors, -1, i);
    return (size_t)count;
}

static pt_value *gather_nd(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *indices[PT_MAX_RANK];
    size_t count = components(g, pt_tfl_input(op, 1), indices);
    return pt_gather(g, pt_tfl_narrow(pt_tfl_operand(op, 0)), 0, indices, count, false);
}

static pt_value *parameter_rows(pt_graph *g, pt_value *parameter, pt_value *ids)
{
    bool by_row = parameter && parameter->shape.rank && !pt_int_is(parameter->shape.dim[0], 1);
    return by_row ? rows_of(g, parameter, ids) : parameter;
}

/* A quantized table with a float result is dequantized after the lookup, and so stays small. */
static pt_value *embedding_lookup(pt_graph *g, const pt_tfl_op *op)
{
    pt_tfl_tensor *table = pt_tfl_operand(op, 1);
    pt_value *ids = pt_tfl_input(op, 0), *rows = rows_of(g, pt_tfl_narrow(table), ids);
    pt_qparams q = pt_tfl_qparams(table);
    if (!q.scale || !pt_is_float(pt_tfl_result(op, 0)->dtype))
        return rows;
    return pt_tfl_dequantize_hybrid(
        g, rows, (pt_qparams){parameter_rows(g, q.scale, ids), parameter_rows(g, q.zero, ids)});
}

static pt_value *hashtable_lookup(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *wanted = pt_unsqueeze(g, pt_tfl_require_rank(g, pt_tfl_input(op, 0), 1), -1);
    pt_value *matches = pt_binary(g, PT_FN_EQ, wanted, pt_tfl_input(op, 1));
    pt_value *hits = pt_reduce(g, matches, PT_COMBINE_MAX, pt_last_axis(matches), false);
    pt_value *places =
        pt_arg_reduce(g, pt_cast(g, matches, PTERON_UINT8), PT_COMBINE_MAX, -1, false);
    pt_value *rows = rows_of(g, pt_tfl_input(op, 2), places);
    pt_tfl_yield(op, 1, pt_cast(g, hits, PTERON_UINT8));
    return pt_where(g, pt_tfl_trailing(g, hits, rows->shape.rank), rows,
                    pt_integer(g, rows->dtype, 0));
}

static pt_value *reverse_sequence(pt_graph *g, const pt_tfl_op *op)
{
    enum { SEQUENCE_AXIS, BATCH_AXIS };
    pt_value *x = pt_tfl_input(op, 0);
    return pt_reverse_sequences(g, x, pt_fb_i32(op->options, SEQUENCE_AXIS), pt_tfl_input(op, 1),
                                pt_fb_i32(op->options, BATCH_AXIS));
}

/* ---- Scattering ---- */

static pt_value *scatter_nd(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *indices[PT_MAX_RANK], *updates = pt_tfl_input(op, 1);
    size_t count = components(g, pt_tfl_input(op, 0), indices);
    return pt_scatter(g, pt_filled(g, updates->dtype, 0, pt_tfl_extents(op, 2)), 0, indices, count,
                      false, updates,
                      updates->dtype == PTERON_BOOL ? PT_COMBINE_MAX : PT_COMBINE_SUM);
}

static pt_value *sparse_to_dense(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *indices[PT_MAX_RANK];
    size_t count = components(g, pt_tfl_trailing(g, pt_tfl_input(op, 0), 2), indices);
    pt_shape shape = pt_tfl_extents(op, 1);
    pt_value *x = pt_broadcast(g, pt_to_rank(g, pt_tfl_input(op, 3), 0), &shape);
    return pt_scatter(g, x, 0, indices, count, false, pt_tfl_input(op, 2), PT_COMBINE_SET);
}

/* Each start is moved so that the update fits. Only the axes that it leaves partly as they were
 * need indices, and a cache's update usually has one. */
static pt_value *dynamic_update_slice(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0), *starts = pt_cast(g, pt_tfl_input(op, 2), PTERON_INT64);
    pt_value *update = pt_tfl_require_rank(g, pt_tfl_input(op, 1), x->shape.rank);
    int first = 0, end = x->shape.rank;
    while (first < end && update->shape.dim[first] == x->shape.dim[first])
        first++;
    while (first < end && update->shape.dim[end - 1] == x->shape.dim[end - 1])
        end--;
    if (first == end)
        return update;

    pt_value *indices[PT_MAX_RANK];
    for (int axis = first; axis < end; axis++) {
        pt_int size = update->shape.dim[axis];
        pt_value *start = pt_ternary(g, PT_FN_CLAMP, pt_element(g, starts, 0, axis),
                                     pt_integer(g, PTERON_INT64, 0),
                                     pt_int_tensor(g, pt_int_sub(g, x->shape.dim[axis], size)));
        indices[axis - first] = pt_add(g, pt_positions(g, size, axis - first, end - first), start);
    }
    return pt_scatter(g, x, first, indices, (size_t)(end - first), false, update, PT_COMBINE_SET);
}

/* ---- Segments ---- */

static double identity_of(pt_combine combine, pteron_dtype dtype)
{
    if (combine == PT_COMBINE_MIN)
        return pt_is_float(dtype) ? FLT_MAX : (double)pt_dtype_max(dtype);
    if (combine == PT_COMBINE_MAX)
        return pt_is_float(dtype) ? -FLT_MAX : (double)pt_dtype_min(dtype);
    return combine == PT_COMBINE_PRODUCT;
}

/* The axes of x that `indices` cover are replaced by those of `segments`. */
static pt_value *combine_segments(pt_graph *g, pt_value *x, pt_value *const *indices,
                                  pt_shape segments, pt_combine combine)
{
    size_t count = (size_t)segments.rank;
    for (int axis = indices[0]->shape.rank; axis < x->shape.rank; axis++)
        pt_shape_push(g, &segments, x->shape.dim[axis]);
    pt_value *empty = pt_filled(g, x->dtype, identity_of(combine, x->dtype), segments);
    return pt_scatter(g, empty, 0, indices, count, false, x, combine);
}

static pt_value *segment_sum(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *ids = pt_tfl_input(op, 1);
    pt_int last = pt_item(g, pt_reduce(g, ids, PT_COMBINE_MAX, UINT32_MAX, false), 0);
    pt_int count = pt_int_max(g, pt_int_add(g, last, g->one), pt_int_of(g, 0));
    return combine_segments(g, pt_tfl_input(op, 0), &ids, PT_SHAPE(g, count), PT_COMBINE_SUM);
}

/* A negative id drops its row, here into a spare first segment. */
static pt_value *unsorted_segments(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *ids = pt_binary_real(g, PT_FN_MAX, pt_tfl_input(op, 1), -1);
    ids = pt_binary_real(g, PT_FN_ADD, ids, 1);
    pt_int count = pt_tfl_item(op, 2, 0);
    pt_value *y =
        combine_segments(g, pt_tfl_input(op, 0), &ids, PT_SHAPE(g, pt_int_add(g, count, g->one)),
                         (pt_combine)op->row->variant);
    return pt_slice(g, y, 0, g->one, count, 1);
}

/* The inputs are ids, their places in a sparse tensor, its shape, weights and the table. The last
 * axis of the sparse tensor is combined. */
static pt_value *embedding_lookup_sparse(pt_graph *g, const pt_tfl_op *op)
{
    enum { COMBINER, COMBINER_SUM = 0, COMBINER_MEAN = 1 };
    pt_value *indices[PT_MAX_RANK];
    size_t count = components(g, pt_tfl_input(op, 1), indices);
    if (count < 2)
        return pt_invalid(g, "the sparse tensor has rank %zu, wanted 2 or more", count);
    pt_shape buckets = pt_shape_of(g, 0, NULL);
    for (size_t axis = 0; axis + 1 < count; axis++)
        pt_shape_push(g, &buckets, pt_tfl_item(op, 2, axis));

    pt_value *rows = rows_of(g, pt_tfl_real(op, 4), pt_tfl_input(op, 0));
    pt_value *weights = pt_tfl_trailing(g, pt_tfl_input(op, 3), rows->shape.rank);
    pt_value *sum = combine_segments(g, pt_mul(g, rows, weights), indices, buckets, PT_COMBINE_SUM);
    uint8_t combiner = pt_fb_u8(op->options, COMBINER);
    if (combiner == COMBINER_SUM)
        return sum;
    bool is_mean = combiner == COMBINER_MEAN;
    pt_value *total = combine_segments(g, is_mean ? weights : pt_mul(g, weights, weights), indices,
                                       buckets, PT_COMBINE_SUM);
    pt_value *scaled = pt_div(g, sum, is_mean ? total : pt_unary(g, PT_FN_SQRT, total));
    return pt_where(g, pt_binary_real(g, PT_FN_EQ, total, 0), sum, scaled);
}

/* ---- Positions ---- */

static pt_value *one_hot(pt_graph *g, const pt_tfl_op *op)
{
    enum { AXIS };
    pt_value *index = pt_tfl_input(op, 0);
    int rank = index->shape.rank + 1, axis = pt_axis(g, pt_fb_i32(op->options, AXIS), rank);
    pt_value *at = pt_cast(g, pt_positions(g, pt_tfl_item(op, 1, 0), axis, rank), index->dtype);
    return pt_where(g, pt_binary(g, PT_FN_EQ, pt_unsqueeze(g, index, axis), at),
                    pt_to_rank(g, pt_tfl_input(op, 2), 0), pt_to_rank(g, pt_tfl_input(op, 3), 0));
}

static pt_value *is_diagonal(pt_graph *g, pt_int rows, pt_int columns)
{
    return pt_binary(g, PT_FN_EQ, pt_positions(g, rows, 0, 2), pt_iota(g, columns));
}

static pt_value *matrix_diag(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    return pt_where(g, is_diagonal(g, pt_dim(g, x, -1), pt_dim(g, x, -1)), pt_unsqueeze(g, x, -1),
                    pt_integer(g, x->dtype, 0));
}

static pt_value *matrix_set_diag(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0), *diagonal = pt_tfl_input(op, 1);
    pt_int rows = pt_dim(g, x, -2);
    diagonal = pt_pad_axis(g, diagonal, -1, pt_int_of(g, 0),
                           pt_int_sub(g, rows, pt_dim(g, diagonal, -1)), NULL);
    return pt_where(g, is_diagonal(g, rows, pt_dim(g, x, -1)), pt_unsqueeze(g, diagonal, -1), x);
}

static pt_value *where(pt_graph *g, const pt_tfl_op *op)
{
    return pt_nonzero(g, pt_tfl_input(op, 0));
}

/* A stable sort puts each value's first occurrence at the head of its run. */
static pt_value *unique(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_require_rank(g, pt_tfl_input(op, 0), 1);
    pt_value *at = pt_iota(g, x->shape.dim[0]), *zero = pt_integer(g, PTERON_INT64, 0);
    pt_indexed sorted = pt_sort(g, x, 0, x->shape.dim[0], false);
    pt_value *before = pt_binary(g, PT_FN_MAX, pt_binary_real(g, PT_FN_SUB, at, 1), zero);
    pt_value *is_head = pt_binary(g, PT_FN_NE, sorted.values, rows_of(g, sorted.values, before));
    pt_value *heads = pt_scan(g, pt_where(g, is_head, at, zero), PT_COMBINE_MAX, 0);
    pt_value *firsts = pt_scatter(g, at, 0, &sorted.indices, 1, false,
                                  rows_of(g, sorted.indices, heads), PT_COMBINE_SET);

    pt_value *is_first = pt_binary(g, PT_FN_EQ, firsts, at);
    pt_value *seen = pt_scan(g, pt_cast(g, is_first, PTERON_INT64), PT_COMBINE_SUM, 0);
    pt_value *places = rows_of(g, pt_binary_real(g, PT_FN_SUB, seen, 1), firsts);
    pt_tfl_yield(op, 1, pt_cast(g, places, pt_tfl_result(op, 1)->dtype));
    return rows_of(g, x, pt_squeeze(g, pt_nonzero(g, is_first), 1));
}

const pt_tfl_row pt_tfl_indexing[] = {
    {"GATHER", gather},
    {"GATHER_ND", gather_nd},
    {"EMBEDDING_LOOKUP", embedding_lookup},
    {"EMBEDDING_LOOKUP_SPARSE", embedding_lookup_sparse},
    {"HASHTABLE_LOOKUP", hashtable_lookup},
    {"REVERSE_SEQUENCE", reverse_sequence},
    {"SCATTER_ND", scatter_nd},
    {"SPARSE_TO_DENSE", sparse_to_dense},
    {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
    {"SEGMENT_SUM", segment_sum},
    {"UNSORTED_SEGMENT_SUM", unsorted_segments, PT_COMBINE_SUM},
    {"UNSORTED_SEGMENT_PROD", unsorted_segments, PT_COMBINE_PRODUCT},
    {"UNSORTED_SEGMENT_MIN", unsorted_segments, PT_COMBINE_MIN},
    {"UNSORTED_SEGMENT_MAX", unsorted_segments, PT_COMBINE_MAX},
    {"ONE_HOT", one_hot},
    {"MATRIX_DIAG", matrix_diag},
    {"MATRIX_SET_DIAG", matrix_set_diag},
    {"WHERE", where},
    {"UNIQUE", unique},
    {0},
};
