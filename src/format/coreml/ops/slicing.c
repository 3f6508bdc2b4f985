/* Slices, windows, padding, and the moves between space, depth and batch. */
#include "format/blocks.h"
#include "format/coreml/call.h"
#include "format/operators.h"

/* ---- Slices ---- */

typedef struct ranges {
    pt_cut of[PT_MAX_RANK];
    int32_t squeezes[PT_MAX_RANK];
} ranges;

static pt_cut resolve(pt_graph *g, pt_int begin, pt_int end, int32_t step, pt_int extent)
{
    pt_cut cut = pt_cut_of(g, begin, end, step, extent);

    /* x[p : p + n], for a position that is data, keeps its extent from one run to the next. */
    pt_int length = begin && end && begin->from_data ? pt_int_sub(g, end, begin) : NULL;
    if (step == 1 && length && !length->from_data && length->low >= 0) {
        pt_require_range(g, cut.count, length, length, "the length of a slice");
        cut.count = length;
    }
    return cut;
}

static ranges read_ranges(const pt_mil_call *c, const pt_shape *shape)
{
    pt_graph *g = c->g;
    ranges out = {0};
    int32_t steps[PT_MAX_RANK], open_begins[PT_MAX_RANK], open_ends[PT_MAX_RANK];
    pt_mil_items begins = pt_mil_read_exactly(c, "begin", shape->rank);
    pt_mil_items ends = pt_mil_read_exactly(c, "end", shape->rank);
    pt_mil_read_ints(c, "stride", shape->rank, 1, steps);
    pt_mil_read_ints(c, "begin_mask", shape->rank, false, open_begins);
    pt_mil_read_ints(c, "end_mask", shape->rank, false, open_ends);
    pt_mil_read_ints(c, "squeeze_mask", shape->rank, false, out.squeezes);
    for (int axis = 0; axis < shape->rank; axis++) {
        pt_int extent = shape->dim[axis], begin = open_begins[axis] ? NULL : begins.at[axis];
        if (out.squeezes[axis])
            out.of[axis] = (pt_cut){begin ? pt_wrap_index(g, begin, extent) : pt_int_of(g, 0),
                                    pt_int_of(g, 1), 1};
        else if (steps[axis])
            out.of[axis] =
                resolve(g, begin, open_ends[axis] ? NULL : ends.at[axis], steps[axis], extent);
        else
            pt_invalid(g, "the stride of axis %d is 0", axis);
    }
    return out;
}

static bool is_whole(pt_cut r, pt_int extent)
{
    return r.step == 1 && r.count == extent && pt_int_is(r.start, 0);
}

static pt_value *slice_by_index(pt_mil_call *c)
{
    pt_value *x = pt_mil_stored(c, "x");
    ranges r = read_ranges(c, &x->shape);
    for (int axis = x->shape.rank - 1; axis >= 0 && pt_graph_ok(c->g); axis--) {
        x = pt_slice(c->g, x, axis, r.of[axis].start, r.of[axis].count, r.of[axis].step);
        x = r.squeezes[axis] ? pt_squeeze(c->g, x, axis) : x;
    }
    return x;
}

static pt_value *slice_by_size(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_stored(c, "x");
    pt_mil_items begins = pt_mil_read_exactly(c, "begin", x->shape.rank);
    pt_mil_items sizes = pt_mil_read_exactly(c, "size", x->shape.rank);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        pt_int extent = x->shape.dim[axis], start = pt_wrap_index(g, begins.at[axis], extent);
        pt_int takes_rest = pt_int_less(g, sizes.at[axis], pt_int_of(g, 0));
        pt_int count = pt_int_select(g, takes_rest, pt_int_sub(g, extent, start), sizes.at[axis]);
        x = pt_slice(g, x, axis, start, count, 1);
    }
    return x;
}

/* One scatter over the axes that are cut, so that state is updated in place. */
static pt_value *slice_update(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_ranked(c, "x", 1, PT_MAX_RANK);
    ranges r = read_ranges(c, &x->shape);
    if (!pt_graph_ok(g))
        return x;
    pt_value *update = pt_mil_tensor(c, "update");
    int first = 0, last = x->shape.rank - 1;
    for (int axis = 0; axis <= last && update->shape.rank <= last; axis++)
        update = r.squeezes[axis] ? pt_unsqueeze(g, update, axis) : update;
    update = pt_to_rank(g, update, x->shape.rank);
    for (int axis = 0; axis <= last; axis++)
        pt_require_equal(g, r.of[axis].count, update->shape.dim[axis], "the length of the slice");
    while (first < last && is_whole(r.of[first], x->shape.dim[first]))
        first++;
    while (first < last && is_whole(r.of[last], x->shape.dim[last]))
        last--;
    if (first == last)
        return pt_update_slice(g, x, first, r.of[first].start, r.of[first].step, update);

    pt_value *indices[PT_MAX_RANK];
    int count = last - first + 1;
    for (int i = 0; i < count; i++) {
        pt_cut cut = r.of[first + i];
        pt_value *steps = pt_mul(g, pt_iota(g, update->shape.dim[first + i]),
                                 pt_integer(g, PTERON_INT64, cut.step));
        indices[i] = pt_along(g, pt_add(g, steps, pt_int_tensor(g, cut.start)), i, count);
    }
    return pt_scatter(g, x, first, indices, (size_t)count, false, update, PT_COMBINE_SET);
}

static pt_value *sliding_windows(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_ranked(c, "x", 1, PT_MAX_RANK - 1);
    int along = pt_axis(g, pt_mil_int(c, "axis", 0), x->shape.rank);
    pt_int size = pt_int_of(g, pt_mil_int(c, "size", 1));
    pt_int step = pt_int_of(g, pt_mil_int(c, "stride", 1));
    pt_require_at_least(g, step, 1, "the stride");
    pt_require_range(g, size, pt_int_of(g, 1), x->shape.dim[along], "the size of a window");
    pt_shape shape = pt_shape_of(g, 0, NULL), strides = shape;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        pt_int stride = pt_shape_product(g, &x->shape, axis + 1, x->shape.rank);
        if (axis == along) {
            pt_int room = pt_int_sub(g, x->shape.dim[axis], size);
            pt_shape_push(g, &shape, pt_int_affine(g, pt_int_floor_div(g, room, step), 1, 1));
            pt_shape_push(g, &strides, pt_int_mul(g, stride, step));
        }
        pt_shape_push(g, &shape, axis == along ? size : x->shape.dim[axis]);
        pt_shape_push(g, &strides, stride);
    }
    return pt_strided(g, x, &shape, strides.dim, pt_int_of(g, 0));
}

/* ---- Padding ---- */

/* `amounts` has a pair for each of the last axes. With a `sign` of -1 they are cut off instead. */
static pt_value *pad_last(pt_graph *g, pt_value *x, const pt_mil_items *amounts, int sign,
                          pt_pad_mode mode, pt_value *fill)
{
    int first = x->shape.rank - amounts->count / 2;
    if (first < 0 || amounts->count % 2)
        return pt_invalid(g, "there are %d amounts for %s, wanted two for each of its last axes",
                          amounts->count, pt_value_text(x).text);
    pt_int before[PT_MAX_RANK], after[PT_MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++) {
        before[axis] = after[axis] = pt_int_of(g, 0);
        if (axis >= first) {
            before[axis] = pt_int_affine(g, amounts->at[2 * (axis - first)], sign, 0);
            after[axis] = pt_int_affine(g, amounts->at[2 * (axis - first) + 1], sign, 0);
        }
    }
    return pt_pad(g, x, before, after, mode, fill);
}

static pt_value *pad(pt_mil_call *c)
{
    static const char *const names[] = {"constant", "reflect", "replicate", NULL};
    static const pt_pad_mode modes[] = {PT_PAD_CONSTANT, PT_PAD_REFLECT, PT_PAD_EDGE};
    pt_value *x = pt_mil_tensor(c, "x"), *fill = pt_mil_optional(c, "constant_val");
    pt_mil_items amounts = pt_mil_read_items(c, "pad");
    pt_pad_mode mode = modes[pt_mil_choice(c, "mode", names)];
    fill = fill && mode == PT_PAD_CONSTANT ? pt_cast(c->g, fill, x->dtype) : NULL;
    return pad_last(c->g, x, &amounts, 1, mode, fill);
}

static pt_value *crop(pt_mil_call *c)
{
    pt_mil_items rows = pt_mil_read_exactly(c, "crop_height", 2);
    pt_mil_items columns = pt_mil_read_exactly(c, "crop_width", 2);
    pt_mil_items amounts = {4, {rows.at[0], rows.at[1], columns.at[0], columns.at[1]}};
    return pad_last(c->g, pt_mil_tensor(c, "x"), &amounts, -1, PT_PAD_CONSTANT, NULL);
}

/* ---- Blocks of space ---- */

enum { BATCH, CHANNELS, HEIGHT };

/* The variant says whether it is a pixel shuffle, whose size has the name `factor`. */
static pt_blocks depth_blocks(const pt_mil_call *c, const char *factor)
{
    pt_int size = pt_mil_read_exactly(c, c->variant ? factor : "block_size", 1).at[0];
    return (pt_blocks){HEIGHT, 2, {size, size}, CHANNELS, c->variant};
}

static pt_blocks batch_blocks(const pt_mil_call *c)
{
    pt_mil_items sizes = pt_mil_read_exactly(c, "block_shape", 2);
    return (pt_blocks){HEIGHT, 2, {sizes.at[0], sizes.at[1]}, BATCH};
}

static pt_value *to_depth(pt_mil_call *c)
{
    pt_blocks blocks = depth_blocks(c, "downscale_factor");
    return pt_space_to_blocks(c->g, pt_mil_tensor(c, "x"), &blocks);
}

static pt_value *from_depth(pt_mil_call *c)
{
    pt_blocks blocks = depth_blocks(c, "upscale_factor");
    return pt_blocks_to_space(c->g, pt_mil_tensor(c, "x"), &blocks);
}

static pt_value *space_to_batch(pt_mil_call *c)
{
    pt_blocks blocks = batch_blocks(c);
    pt_mil_items amounts = pt_mil_read_exactly(c, "paddings", 4);
    pt_value *x = pad_last(c->g, pt_mil_tensor(c, "x"), &amounts, 1, PT_PAD_CONSTANT, NULL);
    return pt_space_to_blocks(c->g, x, &blocks);
}

static pt_value *batch_to_space(pt_mil_call *c)
{
    pt_blocks blocks = batch_blocks(c);
    pt_mil_items amounts = pt_mil_read_exactly(c, "crops", 4);
    pt_value *x = pt_blocks_to_space(c->g, pt_mil_tensor(c, "x"), &blocks);
    return pad_last(c->g, x, &amounts, -1, PT_PAD_CONSTANT, NULL);
}

const pt_mil_op pt_mil_slicing_ops[] = {
    {"slice_by_index", slice_by_index},
    {"slice_by_size", slice_by_size},
    {"slice_update", slice_update},
    {"sliding_windows", sliding_windows},
    {"pad", pad},
    {"crop", crop},
    {"space_to_depth", to_depth, false},
    {"pixel_unshuffle", to_depth, true},
    {"depth_to_space", from_depth, false},
    {"pixel_shuffle", from_depth, true},
    {"space_to_batch", space_to_batch},
    {"batch_to_space", batch_to_space},
    {0},
};
