/* Operators that cut, join and pad. They move stored values as they are. */
#include "format/operators.h"
#include "format/tflite/operator.h"

/* ---- Cutting ---- */

static pt_value *slice(pt_graph *g, const pt_tfl_op *op)
{
    pt_shape starts = pt_tfl_extents(op, 1), sizes = pt_tfl_extents(op, 2);
    pt_value *x = pt_tfl_require_rank(g, pt_tfl_input(op, 0), starts.rank);
    for (int axis = 0; axis < starts.rank && axis < sizes.rank; axis++) {
        pt_int rest = pt_int_sub(g, x->shape.dim[axis], starts.dim[axis]);
        pt_int takes_rest = pt_int_less(g, sizes.dim[axis], pt_int_of(g, 0));
        x = pt_slice(g, x, axis, starts.dim[axis],
                     pt_int_select(g, takes_rest, rest, sizes.dim[axis]), 1);
    }
    return x;
}

enum { BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, END_IS_OFFSET };

static bool is_masked(const pt_tfl_op *op, int mask, size_t entry)
{
    return pt_fb_u32(op->options, mask) >> entry & 1;
}

/* As Python's begin:end:step. */
static pt_value *slice_axis(pt_graph *g, const pt_tfl_op *op, size_t entry, pt_value *x, int axis)
{
    int64_t step = pt_tfl_static_item(op, 3, entry);
    pt_int extent = pt_dim(g, x, axis);
    pt_int begin = is_masked(op, BEGIN_MASK, entry) ? NULL : pt_tfl_item(op, 1, entry);
    pt_int end = is_masked(op, END_MASK, entry) ? NULL : pt_tfl_item(op, 2, entry);
    if (end && pt_fb_bool(op->options, END_IS_OFFSET))
        end = pt_int_add(g, end, pt_cut_start(g, begin, step, extent));
    pt_cut cut = pt_cut_of(g, begin, end, step, extent);
    return pt_slice(g, x, axis, cut.start, cut.count, step);
}

static pt_value *strided_slice(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    size_t entries = pt_tfl_length(op, 1);
    int axis = 0;
    for (size_t entry = 0; entry < entries; entry++) {
        if (is_masked(op, ELLIPSIS_MASK, entry)) {
            axis = x->shape.rank;
            for (size_t later = entry + 1; later < entries; later++)
                axis -= !is_masked(op, NEW_AXIS_MASK, later);
        } else if (is_masked(op, NEW_AXIS_MASK, entry)) {
            x = pt_unsqueeze(g, x, axis++);
        } else if (is_masked(op, SHRINK_MASK, entry)) {
            pt_int index =
                is_masked(op, BEGIN_MASK, entry) ? pt_int_of(g, 0) : pt_tfl_item(op, 1, entry);
            x = pt_select(g, x, axis, pt_wrap_index(g, index, pt_dim(g, x, axis)));
        } else {
            x = slice_axis(g, op, entry, x, axis++);
        }
    }
    return x;
}

static pt_value *split(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 1);
    int64_t axis = pt_tfl_static_item(op, 0, 0), parts = (int64_t)op->outputs.count;
    pt_int size = pt_int_floor_div(g, pt_dim(g, x, axis), pt_int_of(g, parts));
    pt_require_equal(g, pt_dim(g, x, axis), pt_int_affine(g, size, parts, 0),
                     "the extent to split evenly");
    for (int64_t i = 0; i < parts; i++)
        pt_tfl_yield(op, (size_t)i, pt_slice(g, x, axis, pt_int_affine(g, size, i, 0), size, 1));
    return NULL;
}

/* One size may be -1, for what the others leave. */
static pt_value *split_v(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    int64_t axis = pt_tfl_static_item(op, 2, 0);
    pt_int zero = pt_int_of(g, 0), rest = pt_dim(g, x, axis), start = zero;
    for (size_t i = 0; i < op->outputs.count; i++)
        rest = pt_int_sub(g, rest, pt_int_max(g, pt_tfl_item(op, 1, i), zero));
    for (size_t i = 0; i < op->outputs.count; i++) {
        pt_int size = pt_tfl_item(op, 1, i);
        size = pt_int_select(g, pt_int_less(g, size, zero), rest, size);
        pt_tfl_yield(op, i, pt_slice(g, x, axis, start, size, 1));
        start = pt_int_add(g, start, size);
    }
    pt_require_equal(g, start, pt_dim(g, x, axis), "the sum of the sizes");
    return NULL;
}

static pt_value *unpack(pt_graph *g, const pt_tfl_op *op)
{
    enum { AXIS = 1 };
    pt_value *x = pt_tfl_input(op, 0);
    int64_t axis = pt_fb_i32(op->options, AXIS);
    pt_require_equal(g, pt_dim(g, x, axis), pt_int_of(g, (int64_t)op->outputs.count),
                     "the extent to unpack");
    for (size_t i = 0; i < op->outputs.count; i++)
        pt_tfl_yield(op, i, pt_element(g, x, axis, (int64_t)i));
    return NULL;
}

static pt_value *reverse_v2(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    for (size_t i = 0, count = pt_tfl_length(op, 1); i < count; i++)
        x = pt_flip(g, x, pt_tfl_static_item(op, 1, i));
    return x;
}

/* ---- Joining ---- */

/* Old uint8 files join tensors of different scales. */
static pt_value *coded_as_result(const pt_tfl_op *op, size_t input)
{
    pt_tfl_tensor *result = pt_tfl_result(op, 0);
    pt_tfl_coding own = pt_tfl_operand(op, input)->coding;
    bool is_alike = own.scale == result->coding.scale && own.zero == result->coding.zero;
    if (is_alike || own.scale == 0 || result->coding.scale == 0)
        return pt_tfl_input(op, input);
    return pt_tfl_quantize(result, pt_tfl_real(op, input));
}

static pt_value *join_inputs(pt_graph *g, const pt_tfl_op *op, int64_t axis, bool adds_axis)
{
    pt_value **parts = PT_SCRATCH(g, pt_value *, op->inputs.count);
    if (!parts)
        return g->stand_in;
    for (size_t i = 0; i < op->inputs.count; i++) {
        parts[i] = coded_as_result(op, i);
        if (adds_axis || parts[i]->shape.rank == 0)
            parts[i] = pt_unsqueeze(g, parts[i], axis);
    }
    return pt_concat(g, parts, op->inputs.count, axis);
}

static pt_value *concatenation(pt_graph *g, const pt_tfl_op *op)
{
    enum { AXIS, ACTIVATION };
    return pt_tfl_fused_stored(op, ACTIVATION,
                               join_inputs(g, op, pt_fb_i32(op->options, AXIS), false));
}

static pt_value *pack(pt_graph *g, const pt_tfl_op *op)
{
    enum { AXIS = 1 };
    return join_inputs(g, op, pt_fb_i32(op->options, AXIS), true);
}

/* ---- Padding ---- */

static pt_value *pad_as(pt_graph *g, const pt_tfl_op *op, pt_pad_mode mode, pt_value *fill)
{
    pt_value *x = pt_tfl_require_rank(g, pt_tfl_input(op, 0), (int)pt_tfl_length(op, 1) / 2);
    pt_int before[PT_MAX_RANK] = {0}, after[PT_MAX_RANK] = {0};
    for (size_t axis = 0; axis < (size_t)x->shape.rank; axis++) {
        before[axis] = pt_tfl_item(op, 1, 2 * axis);
        after[axis] = pt_tfl_item(op, 1, 2 * axis + 1);
    }
    return pt_pad(g, x, before, after, mode, fill);
}

static pt_value *pad(pt_graph *g, const pt_tfl_op *op)
{
    return pad_as(g, op, PT_PAD_CONSTANT,
                  pt_tfl_has(op, 2) ? pt_tfl_input(op, 2)
                                    : pt_tfl_stored_zero(g, pt_tfl_result(op, 0)));
}

static pt_value *mirror_pad(pt_graph *g, const pt_tfl_op *op)
{
    enum { IS_SYMMETRIC };
    return pad_as(g, op, pt_fb_bool(op->options, IS_SYMMETRIC) ? PT_PAD_SYMMETRIC : PT_PAD_REFLECT,
                  NULL);
}

const pt_tfl_row pt_tfl_slices[] = {
    {"SLICE", slice, .parts = PT_TFL_BY_PARTS},
    {"STRIDED_SLICE", strided_slice, .parts = PT_TFL_BY_PARTS},
    {"SPLIT", split},
    {"SPLIT_V", split_v},
    {"UNPACK", unpack},
    {"REVERSE_V2", reverse_v2, .parts = PT_TFL_BY_PARTS},
    {"CONCATENATION", concatenation, .parts = PT_TFL_BY_PARTS},
    {"PACK", pack, .parts = PT_TFL_BY_PARTS},
    {"PAD", pad},
    {"PADV2", pad},
    {"MIRROR_PAD", mirror_pad},
    {0},
};
