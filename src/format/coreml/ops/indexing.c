/* Gathers, scatters, and tensors made from indices. Negative indices count from the end in every
 * opset: from iOS 17 on they are undefined, so that is allowed there too. */
#include "format/coreml/call.h"
#include "format/operators.h"

/* The positions on one axis of x, along that axis of a tensor of the given rank. */
static pt_value *positions(pt_graph *g, const pt_value *x, int64_t axis, int rank)
{
    return pt_positions(g, pt_dim(g, x, axis), axis, rank);
}

/* How many leading axes x and the indices share. */
static int batch_axes(const pt_mil_call *c, int most)
{
    int64_t count = pt_mil_int(c, "batch_dims", 0);
    if (count >= 0 && count <= most)
        return (int)count;
    pt_invalid(c->g, "batch_dims is %" PRId64 ", wanted 0 to %d", count, most);
    return 0;
}

static pt_value *gather(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_stored(c, "x"), *index = pt_mil_tensor(c, "indices");
    int axis = pt_axis(g, pt_mil_int(c, "axis", 0), x->shape.rank);
    int batch = batch_axes(c, index->shape.rank);
    if (axis < batch)
        return pt_invalid(g, "the axis is %d, wanted one after the %d of the batch", axis, batch);
    return pt_gather_batched(g, x, axis, index, batch, true);
}

/* Appends an index for each column of `index` to the `count` there are, and returns the sum. */
static size_t index_columns(pt_graph *g, pt_value *index, int count, pt_value **out)
{
    int64_t columns = pt_require_static(g, pt_dim(g, index, -1), "the length of an index");
    if (columns > PT_MAX_RANK - count) {
        pt_invalid(g, "an index has %" PRId64 " entries, wanted one for each axis", columns);
        return 0;
    }
    for (int64_t i = 0; i < columns; i++)
        out[count + i] = pt_select(g, index, -1, pt_int_of(g, i));
    return (size_t)(count + columns);
}

static pt_value *gather_nd(pt_mil_call *c)
{
    pt_value *index = pt_mil_ranked(c, "indices", 1, PT_MAX_RANK), *indices[PT_MAX_RANK];
    int rank = index->shape.rank - 1, batch = batch_axes(c, rank);
    for (int axis = 0; axis < batch; axis++)
        indices[axis] = positions(c->g, index, axis, rank);
    size_t count = index_columns(c->g, index, batch, indices);
    return pt_gather(c->g, pt_mil_stored(c, "x"), 0, indices, count, true);
}

static pt_value *gather_along_axis(pt_mil_call *c)
{
    return pt_gather_along(c->g, pt_mil_stored(c, "x"), pt_mil_int(c, "axis", 0),
                           pt_mil_tensor(c, "indices"), true);
}

enum { SCATTER_SLICES, SCATTER_ALONG, SCATTER_ND };

static pt_value *scatter_into(const pt_mil_call *c, pt_value *x, pt_value *updates,
                              pt_combine combine)
{
    pt_value *index = pt_mil_tensor(c, "indices"), *indices[PT_MAX_RANK] = {index};
    int64_t axis = pt_mil_int(c, "axis", 0);
    if (c->variant == SCATTER_ALONG)
        return pt_scatter_along(c->g, x, axis, index, true, updates, combine);
    size_t count = c->variant == SCATTER_ND ? index_columns(c->g, index, 0, indices) : 1;
    return pt_scatter(c->g, x, axis, indices, count, true, updates, combine);
}

static pt_value *scatter(pt_mil_call *c)
{
    enum { ADD, SUB, DIV };
    static const char *const modes[] = {"add", "sub", "div", "mul", "min", "max", "update", NULL};
    static const pt_combine combines[] = {PT_COMBINE_SUM,     PT_COMBINE_SUM, PT_COMBINE_PRODUCT,
                                          PT_COMBINE_PRODUCT, PT_COMBINE_MIN, PT_COMBINE_MAX,
                                          PT_COMBINE_SET};
    pt_graph *g = c->g;
    pt_value *x = pt_mil_tensor(c, "data"), *updates = pt_mil_tensor(c, "updates");
    int mode = pt_mil_choice(c, "mode", modes);
    if (mode == DIV) {
        pt_value *ones = pt_broadcast(g, pt_integer(g, x->dtype, 1), &x->shape);
        return pt_div(g, x, scatter_into(c, ones, updates, combines[mode]));
    }
    return scatter_into(c, x, mode == SUB ? pt_unary(g, PT_FN_NEG, updates) : updates,
                        combines[mode]);
}

static pt_value *non_zero(pt_mil_call *c)
{
    return pt_nonzero(c->g, pt_mil_tensor(c, "x"));
}

static pt_value *one_hot(pt_mil_call *c)
{
    pt_graph *g = c->g;
    int64_t axis = pt_mil_int(c, "axis", -1);
    pt_value *index = pt_unsqueeze(g, pt_cast(g, pt_mil_tensor(c, "indices"), PTERON_INT64), axis);
    pt_value *classes = pt_iota(g, pt_mil_read_exactly(c, "one_hot_vector_size", 1).at[0]);
    pt_value *is_hot = pt_binary(g, PT_FN_EQ, index, pt_along(g, classes, axis, index->shape.rank));
    pt_value *on = pt_mil_optional(c, "on_value"), *off = pt_mil_optional(c, "off_value");
    pteron_dtype dtype = on ? on->dtype : off ? off->dtype : PTERON_INT32;
    return pt_where(g, is_hot, on ? on : pt_integer(g, dtype, 1),
                    off ? off : pt_integer(g, dtype, 0));
}

static pt_value *band_part(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_ranked(c, "x", 2, PT_MAX_RANK);
    int64_t lower = pt_mil_int(c, "lower", -1), upper = pt_mil_int(c, "upper", -1);
    pt_value *diagonal = pt_sub(g, positions(g, x, -1, 2), positions(g, x, -2, 2));
    pt_value *nearest = pt_ternary(g, PT_FN_CLAMP, diagonal,
                                   pt_integer(g, PTERON_INT64, lower < 0 ? INT32_MIN : -lower),
                                   pt_integer(g, PTERON_INT64, upper < 0 ? INT32_MAX : upper));
    return pt_where(g, pt_binary(g, PT_FN_EQ, diagonal, nearest), x, pt_integer(g, x->dtype, 0));
}

static pt_value *reverse_sequence(pt_mil_call *c)
{
    pt_value *x = pt_mil_tensor(c, "x"), *lengths = pt_mil_tensor(c, "lengths");
    return pt_reverse_sequences(c->g, x, pt_mil_int(c, "seq_axis", 0), lengths,
                                pt_mil_int(c, "batch_axis", 0));
}

const pt_mil_op pt_mil_indexing_ops[] = {
    {"gather", gather},
    {"gather_nd", gather_nd},
    {"gather_along_axis", gather_along_axis},
    {"scatter", scatter, SCATTER_SLICES},
    {"scatter_along_axis", scatter, SCATTER_ALONG},
    {"scatter_nd", scatter, SCATTER_ND},
    {"non_zero", non_zero},
    {"one_hot", one_hot},
    {"band_part", band_part},
    {"reverse_sequence", reverse_sequence},
    {0},
};
