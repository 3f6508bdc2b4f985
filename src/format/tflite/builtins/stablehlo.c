/* StableHLO's general windows, gathers and scatters, which LiteRT has kernels for. */
#include "format/tflite/operator.h"

/* A list of int64 in the options. */
static pt_fb_vector option_list(const pt_tfl_op *op, int field)
{
    return pt_fb_list(op->options, field, 8);
}

static pt_int entry_or(pt_graph *g, pt_fb_vector list, size_t i, int64_t absent)
{
    return pt_int_of(g, i < list.count ? pt_fb_int_at(list, i) : absent);
}

/* What a subgraph of one operator does to two scalars. One with none returns the second. */
static pt_combine combine_of(pt_graph *g, const pt_tfl_op *op, int field)
{
    static const struct {
        const char *name;
        pt_combine combine;
    } known[] = {
        {"STABLEHLO_ADD", PT_COMBINE_SUM},          {"ADD", PT_COMBINE_SUM},
        {"STABLEHLO_MULTIPLY", PT_COMBINE_PRODUCT}, {"MUL", PT_COMBINE_PRODUCT},
        {"STABLEHLO_MINIMUM", PT_COMBINE_MIN},      {"MINIMUM", PT_COMBINE_MIN},
        {"STABLEHLO_MAXIMUM", PT_COMBINE_MAX},      {"MAXIMUM", PT_COMBINE_MAX},
        {"STABLEHLO_AND", PT_COMBINE_MIN},          {"LOGICAL_AND", PT_COMBINE_MIN},
        {"STABLEHLO_OR", PT_COMBINE_MAX},           {"LOGICAL_OR", PT_COMBINE_MAX},
    };
    pt_fb_table model = op->scope->importer->model;
    pt_fb_table subgraph =
        pt_fb_child_at(pt_fb_tables(model, MODEL_SUBGRAPHS), pt_fb_u32(op->options, field));
    pt_fb_vector operations = pt_fb_tables(subgraph, SUBGRAPH_OPERATORS);
    if (!operations.count)
        return PT_COMBINE_SET;
    const char *name = pt_tfl_builtin_name(
        pt_tfl_builtin_code(pt_tfl_code_of(model, pt_fb_child_at(operations, 0))));
    for (size_t i = 0; name && operations.count == 1 && i < PT_COUNT(known); i++)
        if (strcmp(name, known[i].name) == 0)
            return known[i].combine;
    pt_unsupported(g, "its subgraph is not one sum, product, minimum, maximum, and or or");
    return PT_COMBINE_SET;
}

/* ---- Padding and windows ---- */

/* Spreads an axis's elements `step` apart, with `fill` between them. */
static pt_value *spread(pt_graph *g, pt_value *x, int axis, pt_int step, pt_value *fill)
{
    if (pt_int_is(step, 1))
        return x;
    pt_int zero = pt_int_of(g, 0), gap = pt_int_sub(g, step, g->one);
    pt_require_at_least(g, step, 1, "a dilation");
    x = pt_pad_axis(g, pt_unsqueeze(g, x, axis + 1), axis + 1, zero, gap, fill);
    x = pt_flatten(g, x, axis, axis + 1);
    return pt_slice(g, x, axis, zero, pt_int_max(g, pt_int_sub(g, pt_dim(g, x, axis), gap), zero),
                    1);
}

static pt_value *dilate(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    for (int axis = 0; axis < x->shape.rank; axis++)
        x = spread(g, x, axis, pt_tfl_item(op, 1, (size_t)axis), pt_tfl_input(op, 2));
    return x;
}

static pt_value *pad(pt_graph *g, const pt_tfl_op *op)
{
    enum { BEFORE, AFTER, INTERIOR };
    pt_value *x = pt_tfl_input(op, 0), *fill = pt_tfl_input(op, 1);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        pt_int gap = entry_or(g, option_list(op, INTERIOR), (size_t)axis, 0);
        x = pt_pad_axis(g, spread(g, x, axis, pt_int_add(g, gap, g->one), fill), axis,
                        entry_or(g, option_list(op, BEFORE), (size_t)axis, 0),
                        entry_or(g, option_list(op, AFTER), (size_t)axis, 0), fill);
    }
    return x;
}

static pt_value *multiples(pt_graph *g, pt_int count, pt_int step)
{
    return pt_mul(g, pt_iota(g, count), pt_int_tensor(g, step));
}

/* A window is reduced one axis at a time. */
static pt_value *reduce_along(pt_graph *g, pt_value *x, int axis, pt_int size, pt_int stride,
                              pt_int dilation, pt_combine combine)
{
    if (pt_int_is(size, 1) && pt_int_is(stride, 1))
        return x;
    pt_int span = pt_int_mul(g, pt_int_sub(g, size, g->one), dilation);
    pt_int count = pt_int_ceil_div(g, pt_int_sub(g, pt_dim(g, x, axis), span), stride);
    pt_value *starts = multiples(g, pt_int_max(g, count, pt_int_of(g, 0)), stride);
    pt_value *taps = pt_add(g, pt_unsqueeze(g, starts, -1), multiples(g, size, dilation));
    return pt_reduce(g, pt_gather(g, x, axis, &taps, 1, false), combine, 2U << axis, false);
}

static pt_value *with_initial(pt_graph *g, pt_value *x, pt_value *initial, pt_combine combine)
{
    static const pt_fn fns[] = {[PT_COMBINE_SUM] = PT_FN_ADD,
                                [PT_COMBINE_PRODUCT] = PT_FN_MUL,
                                [PT_COMBINE_MIN] = PT_FN_MIN,
                                [PT_COMBINE_MAX] = PT_FN_MAX};
    if (combine == PT_COMBINE_SET)
        return pt_invalid(g, "it names no way to combine a window's elements");
    return pt_binary(g, fns[combine], x, pt_to_rank(g, initial, 0));
}

static pt_value *reduce_window(pt_graph *g, const pt_tfl_op *op)
{
    enum { FUNCTION };
    static const pt_combine combines[] = {PT_COMBINE_SET, PT_COMBINE_SUM, PT_COMBINE_PRODUCT,
                                          PT_COMBINE_MIN, PT_COMBINE_MAX, PT_COMBINE_MIN,
                                          PT_COMBINE_MAX};
    uint32_t function = pt_fb_u32(op->options, FUNCTION);
    pt_combine combine = combines[function < PT_COUNT(combines) ? function : 0];
    pt_value *x = pt_tfl_input(op, 0);
    for (size_t axis = 0; axis < (size_t)x->shape.rank; axis++)
        x = reduce_along(g, x, (int)axis, pt_tfl_item(op, 2, axis), pt_tfl_item(op, 3, axis),
                         pt_tfl_item(op, 4, axis), combine);
    return with_initial(g, x, pt_tfl_input(op, 1), combine);
}

static pt_value *stablehlo_reduce_window(pt_graph *g, const pt_tfl_op *op)
{
    enum { SIZES, STRIDES, BASE_DILATIONS, DILATIONS, PADDING, SUBGRAPH };
    pt_combine combine = combine_of(g, op, SUBGRAPH);
    pt_value *x = pt_tfl_input(op, 0), *initial = pt_tfl_input(op, 1);
    for (size_t axis = 0; axis < (size_t)x->shape.rank; axis++) {
        x = spread(g, x, (int)axis, entry_or(g, option_list(op, BASE_DILATIONS), axis, 1), initial);
        x = pt_pad_axis(g, x, (int)axis, entry_or(g, option_list(op, PADDING), 2 * axis, 0),
                        entry_or(g, option_list(op, PADDING), 2 * axis + 1, 0), initial);
    }
    for (size_t axis = 0; axis < (size_t)x->shape.rank; axis++)
        x = reduce_along(g, x, (int)axis, entry_or(g, option_list(op, SIZES), axis, 1),
                         entry_or(g, option_list(op, STRIDES), axis, 1),
                         entry_or(g, option_list(op, DILATIONS), axis, 1), combine);
    return with_initial(g, x, initial, combine);
}

/* ---- Gather and scatter ----
 *
 * Both pair each element of a tensor of windows with an element of the operand. Some axes of the
 * windows run along the operand's axes. The rest pick a vector of starts from the indices. */

typedef struct pairing {
    int rank;                      /* Of the windows. */
    int window_axis[PT_MAX_RANK];  /* For each axis of the operand; -1 if it is collapsed. */
    pt_value *starts[PT_MAX_RANK]; /* The same. They broadcast over the windows. */
} pairing;

static uint32_t axis_set(pt_graph *g, pt_fb_vector axes)
{
    uint32_t set = 0;
    for (size_t i = 0; i < axes.count && i < PT_MAX_RANK; i++)
        set |= 1U << pt_axis(g, pt_fb_int_at(axes, i), PT_MAX_RANK);
    return set;
}

/* From `first` on, the options list the window axes, the collapsed axes and the axes that the
 * starts are for, and then give the axis that the vectors lie along. */
static pairing pair_up(pt_graph *g, const pt_tfl_op *op, int first, int operand_rank)
{
    uint32_t window_axes = axis_set(g, option_list(op, first));
    uint32_t collapsed = axis_set(g, option_list(op, first + 1));
    pt_fb_vector started = option_list(op, first + 2);
    int64_t vector_axis = pt_fb_i64(op->options, first + 3);

    pt_value *vectors = pt_cast(g, pt_tfl_input(op, 1), PTERON_INT64);
    vectors = vector_axis == vectors->shape.rank ? pt_unsqueeze(g, vectors, -1)
                                                 : pt_move_axis(g, vectors, vector_axis, -1);
    for (int axis = 0; axis < PT_MAX_RANK; axis++)
        if (window_axes >> axis & 1)
            vectors = pt_unsqueeze(g, vectors, axis);

    pairing p = {.rank = vectors->shape.rank - 1};
    for (int axis = 0; axis < operand_rank; axis++) {
        p.starts[axis] = pt_integer(g, PTERON_INT64, 0);
        p.window_axis[axis] = -1;
        if (collapsed >> axis & 1 || !window_axes)
            continue;
        p.window_axis[axis] = __builtin_ctz(window_axes);
        window_axes &= window_axes - 1;
    }
    if (window_axes || !started.count)
        pt_invalid(g, "its window axes and start indices do not suit an operand of rank %d",
                   operand_rank);
    for (size_t i = 0; i < started.count && pt_graph_ok(g); i++)
        p.starts[pt_axis(g, pt_fb_int_at(started, i), operand_rank)] =
            pt_element(g, vectors, -1, (int64_t)i);
    return p;
}

static pt_value *paired_index(pt_graph *g, const pairing *p, int axis, pt_value *start, pt_int size)
{
    if (p->window_axis[axis] < 0)
        return start;
    return pt_add(g, start, pt_positions(g, size, p->window_axis[axis], p->rank));
}

/* A start is moved so that its window fits. */
static pt_value *gather(pt_graph *g, const pt_tfl_op *op)
{
    enum { PAIRING = 0, SIZES = 4 };
    pt_value *x = pt_tfl_input(op, 0), *indices[PT_MAX_RANK];
    pairing p = pair_up(g, op, PAIRING, x->shape.rank);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        pt_int size = entry_or(g, option_list(op, SIZES), (size_t)axis, 1);
        pt_value *start = pt_ternary(g, PT_FN_CLAMP, p.starts[axis], pt_integer(g, PTERON_INT64, 0),
                                     pt_int_tensor(g, pt_int_sub(g, x->shape.dim[axis], size)));
        indices[axis] = paired_index(g, &p, axis, start, size);
    }
    return pt_gather(g, x, 0, indices, (size_t)x->shape.rank, false);
}

/* An update that falls outside is dropped, here into a spare last element. */
static pt_value *scatter(pt_graph *g, const pt_tfl_op *op)
{
    enum { PAIRING = 1, SUBGRAPH = 6 };
    pt_value *x = pt_tfl_input(op, 0), *updates = pt_tfl_input(op, 2);
    pairing p = pair_up(g, op, PAIRING, x->shape.rank);
    pt_value *zero = pt_integer(g, PTERON_INT64, 0), *place = zero;
    pt_value *is_inside = pt_integer(g, PTERON_BOOL, true);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        pt_value *extent = pt_int_tensor(g, x->shape.dim[axis]);
        pt_value *index =
            paired_index(g, &p, axis, p.starts[axis], pt_dim(g, updates, p.window_axis[axis]));
        pt_value *fits = pt_binary(g, PT_FN_AND, pt_binary(g, PT_FN_LE, zero, index),
                                   pt_binary(g, PT_FN_LT, index, extent));
        is_inside = pt_binary(g, PT_FN_AND, is_inside, fits);
        place = pt_add(g, pt_mul(g, place, extent), index);
    }
    pt_int count = pt_count(g, x), none = pt_int_of(g, 0);
    place = pt_where(g, is_inside, place, pt_int_tensor(g, count));
    pt_value *y = pt_tfl_reshape(g, x, PT_SHAPE(g, count));
    y = pt_scatter(g, pt_pad_axis(g, y, 0, none, g->one, NULL), 0, &place, 1, false, updates,
                   combine_of(g, op, SUBGRAPH));
    return pt_reshape(g, pt_slice(g, y, 0, none, count, 1), &x->shape);
}

const pt_tfl_row pt_tfl_stablehlo[] = {
    {"DILATE", dilate},
    {"STABLEHLO_PAD", pad},
    {"REDUCE_WINDOW", reduce_window},
    {"STABLEHLO_REDUCE_WINDOW", stablehlo_reduce_window},
    {"STABLEHLO_GATHER", gather},
    {"STABLEHLO_SCATTER", scatter},
    {0},
};
