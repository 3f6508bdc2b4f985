/* Copy, iota, concat and pad: the primitives whose elements' places are known beforehand. */
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

/* ---- Copy ---- */

static void copy_infer(pt_graph *g, pt_node *node)
{
    pt_check_class(g, node->in[0]->dtype, PT_CLASS_STORED, "the operand of copy");
    node->out->dtype = node->in[0]->dtype;
    node->out->shape = node->in[0]->shape;
}

static pteron_status copy_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                    pteron_error *err)
{
    (void)node, (void)err;
    pt_tensor_copy(in, pt_tensor_start(out));
    return PTERON_OK;
}

const pt_op_info pt_op_copy = {
    .name = "copy",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .infer = copy_infer,
    .reference = copy_reference,
};

/* ---- Iota ---- */

static void iota_infer(pt_graph *g, pt_node *node)
{
    if (!pt_check_between(g, node->shape.rank, 1, 1, "the rank of iota"))
        return;
    pt_require_at_least(g, node->shape.dim[0], 0, "the length of a range");
    node->out->dtype = PTERON_INT64;
    node->out->shape = node->shape;
}

static pteron_status iota_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                    pteron_error *err)
{
    (void)node, (void)in, (void)err;
    for (int64_t i = 0; i < out->shape[0]; i++)
        pt_tensor_store(out, out->offset + i, (pt_number){.i = i});
    return PTERON_OK;
}

const pt_op_info pt_op_iota = {
    .name = "iota",
    .traits = PT_TRAIT_KERNEL,
    .infer = iota_infer,
    .reference = iota_reference,
};

pt_value *pt_iota(pt_graph *g, pt_int count)
{
    if (!pt_check_given(g, count, "the length of a range"))
        return g->stand_in;
    pt_node spec = {.op = PT_OP_IOTA};
    pt_shape_push(g, &spec.shape, count);
    return pt_emit(g, &spec);
}

/* ---- Concat ---- */

static void concat_infer(pt_graph *g, pt_node *node)
{
    const char *subject = "a part of concat";
    const pt_value *first = node->in[0];
    int axis = node->attrs.along.axis;
    if (!pt_check_class(g, first->dtype, PT_CLASS_STORED, subject) ||
        !pt_check_between(g, axis, 0, first->shape.rank - 1, "the axis of concat"))
        return;
    pt_shape shape = first->shape;
    pt_int total = shape.dim[axis];
    for (uint32_t i = 1; i < node->input_count; i++) {
        const pt_value *part = node->in[i];
        if (!pt_check_rank(g, part, shape.rank, shape.rank, subject))
            return;
        shape.dim[axis] = part->shape.dim[axis];
        pt_check_dtype(g, part->dtype, first->dtype, subject);
        pt_check_shape(g, part, &shape, subject);
        total = pt_int_add(g, total, part->shape.dim[axis]);
    }
    shape.dim[axis] = total;
    node->out->dtype = first->dtype;
    node->out->shape = shape;
}

static pteron_status concat_reference(const pt_node *node, const pt_tensor *in,
                                      const pt_tensor *out, pteron_error *err)
{
    (void)err;
    int axis = node->attrs.along.axis;
    pt_tensor place = *out;
    for (const pt_tensor *part = in; part < in + node->input_count; part++) {
        if (part->shape[axis] == 0)
            continue;
        int64_t index[PT_MAX_RANK] = {0};
        do {
            pt_move_element(part, index, &place, index);
        } while (pt_index_next(index, part->shape, part->rank));
        place.offset += part->shape[axis] * out->stride[axis];
    }
    return PTERON_OK;
}

const pt_op_info pt_op_concat = {
    .name = "concat",
    .min_inputs = 1,
    .max_inputs = PT_MANY,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_axis_attrs),
    .infer = concat_infer,
    .reference = concat_reference,
};

static pt_value *unpacked(pt_graph *g, pt_value *x)
{
    return pt_is_packed(x->dtype) ? pt_widen(g, x) : x;
}

/* PyTorch lets a part of shape [0] join parts of any rank. */
static bool adds_nothing(const pt_shape *part, int rank, int axis)
{
    if (part->rank == 1)
        return pt_int_is(part->dim[0], 0);
    return part->rank == rank && rank > 0 && pt_int_is(part->dim[axis], 0);
}

pt_value *pt_concat(pt_graph *g, pt_value *const *parts, size_t count, int64_t axis)
{
    if (!pt_check_all_given(g, parts, count, "a part of concat") ||
        !pt_check_between(g, (int64_t)count, 1, PT_MAX_NODES, "the count of concat's parts"))
        return g->stand_in;
    pt_value *widest = parts[0];
    for (size_t i = 1; i < count; i++)
        widest = parts[i]->shape.rank > widest->shape.rank ? parts[i] : widest;

    pt_node spec = {.op = PT_OP_CONCAT, .in = PT_SCRATCH(g, pt_value *, count)};
    spec.attrs.along = (pt_axis_attrs){.axis = pt_axis(g, axis, widest->shape.rank)};
    if (!spec.in)
        return g->stand_in;
    for (size_t i = 0; i < count; i++) {
        if (!adds_nothing(&parts[i]->shape, widest->shape.rank, spec.attrs.along.axis))
            spec.in[spec.input_count++] = parts[i];
    }
    if (spec.input_count < 2)
        return spec.input_count ? spec.in[0] : widest;
    for (uint32_t i = 0; i < spec.input_count; i++)
        spec.in[i] = unpacked(g, spec.in[i]);
    return pt_emit(g, &spec);
}

/* ---- Pad ---- */

static void check_pad_amount(pt_graph *g, pt_pad_mode mode, pt_int amount, pt_int extent)
{
    const char *subject = "the amount of padding";
    pt_int zero = pt_int_of(g, 0);
    if (amount == zero)
        return;
    if (mode == PT_PAD_REFLECT || mode == PT_PAD_SYMMETRIC) {
        pt_int most = pt_int_affine(g, extent, 1, mode == PT_PAD_REFLECT ? -1 : 0);
        pt_require_range(g, amount, zero, most, subject);
        return;
    }
    pt_require_at_least(g, amount, 0, subject);
    if (mode == PT_PAD_EDGE)
        pt_require_at_least(g, extent, 1, "the extent of an axis padded with its edge");
}

static void pad_infer(pt_graph *g, pt_node *node)
{
    const pt_pad_attrs *pad = &node->attrs.pad;
    const pt_value *x = node->in[0];
    int64_t inputs = pad->mode == PT_PAD_CONSTANT ? 2 : 1;
    if (!pt_check_class(g, x->dtype, PT_CLASS_STORED, "the operand of pad") ||
        !pt_check_rank(g, x, node->shape.rank, node->shape.rank, "the operand of pad") ||
        !pt_check_between(g, pad->mode, PT_PAD_CONSTANT, PT_PAD_EDGE, "the mode of pad") ||
        !pt_check_between(g, node->input_count, inputs, inputs, "the count of pad's inputs"))
        return;
    if (pad->mode == PT_PAD_CONSTANT && pt_check_rank(g, node->in[1], 0, 0, "the fill of pad"))
        pt_check_dtype(g, node->in[1]->dtype, x->dtype, "the fill of pad");
    for (int axis = 0; axis < x->shape.rank; axis++) {
        pt_int extent = x->shape.dim[axis];
        pt_int before = pt_int_of(g, pad->before[axis]);
        pt_int after = pt_int_sub(g, node->shape.dim[axis], pt_int_add(g, before, extent));
        check_pad_amount(g, pad->mode, before, extent);
        check_pad_amount(g, pad->mode, after, extent);
    }
    node->out->dtype = x->dtype;
    node->out->shape = node->shape;
}

/* The index inside an axis that stands for `i`, which is outside it. */
static int64_t pad_source(pt_pad_mode mode, int64_t i, int64_t extent)
{
    if (mode == PT_PAD_EDGE)
        return i < 0 ? 0 : extent - 1;
    int64_t repeats_edge = mode == PT_PAD_SYMMETRIC;
    return i < 0 ? -i - repeats_edge : 2 * (extent - 1) - i + repeats_edge;
}

static pteron_status pad_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                   pteron_error *err)
{
    (void)err;
    const pt_pad_attrs *pad = &node->attrs.pad;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        int64_t source[PT_MAX_RANK] = {0};
        bool outside = false;
        for (int axis = 0; axis < out->rank; axis++) {
            source[axis] = index[axis] - pad->before[axis];
            if (source[axis] >= 0 && source[axis] < in->shape[axis])
                continue;
            source[axis] = pad_source(pad->mode, source[axis], in->shape[axis]);
            outside = true;
        }
        pt_move_element(outside && pad->mode == PT_PAD_CONSTANT ? &in[1] : in, source, out, index);
    } while (pt_index_next(index, out->shape, out->rank));
    return PTERON_OK;
}

static pt_value *pad_simplify(pt_graph *g, const pt_node *node)
{
    (void)g;
    return pt_shape_same(&node->shape, &node->in[0]->shape) ? node->in[0] : NULL;
}

const pt_op_info pt_op_pad = {
    .name = "pad",
    .min_inputs = 1,
    .max_inputs = 2,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_pad_attrs),
    .infer = pad_infer,
    .simplify = pad_simplify,
    .reference = pad_reference,
};

/* `fill` is NULL unless the mode is constant. */
static pt_value *pad_to(pt_graph *g, pt_value *x, pt_value *fill, const pt_pad_attrs *attrs,
                        const pt_shape *shape)
{
    pt_value *in[] = {x, fill};
    pt_node spec = {.op = PT_OP_PAD, .input_count = fill ? 2 : 1, .in = in, .shape = *shape};
    spec.attrs.pad = *attrs;
    return pt_emit(g, &spec);
}

/* Only the amount after an axis can vary in a node, so this pads the mirror image. */
static pt_value *pad_before(pt_graph *g, pt_value *x, pt_value *fill, pt_pad_mode mode, int axis,
                            pt_int amount)
{
    pt_shape shape = x->shape;
    shape.dim[axis] = pt_int_add(g, pt_dim(g, x, axis), amount);
    pt_value *mirrored = pad_to(g, pt_flip(g, x, axis), fill, &(pt_pad_attrs){mode}, &shape);
    return pt_flip(g, mirrored, axis);
}

/* The part of an amount that pads if `sign` is 1, or that crops if it is -1. */
static pt_int amount_part(pt_graph *g, pt_int amount, int64_t sign)
{
    pt_int signed_amount = pt_int_affine(g, amount, sign, 0);
    return pt_int_max(g, signed_amount, pt_int_of(g, 0));
}

static pt_value *grow(pt_graph *g, pt_value *x, const pt_int *before, const pt_int *after,
                      pt_pad_mode mode, pt_value *fill)
{
    pt_pad_attrs attrs = {mode};
    pt_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        pt_int amount = amount_part(g, before[axis], 1);
        if (pt_is_static(amount) && amount->offset <= INT32_MAX)
            attrs.before[axis] = (int32_t)amount->offset;
        else
            x = pad_before(g, x, fill, mode, axis, amount);
        amount = pt_int_add(g, amount, amount_part(g, after[axis], 1));
        shape.dim[axis] = pt_int_add(g, shape.dim[axis], amount);
    }
    return pad_to(g, x, fill, &attrs, &shape);
}

pt_value *pt_pad(pt_graph *g, pt_value *x, const pt_int *before, const pt_int *after,
                 pt_pad_mode mode, pt_value *fill)
{
    if (!pt_check_given(g, x, "the operand of pad"))
        return g->stand_in;
    pt_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!pt_check_given(g, before[axis], "the amount of padding") ||
            !pt_check_given(g, after[axis], "the amount of padding"))
            return g->stand_in;
    }
    x = unpacked(g, x);
    if (mode == PT_PAD_CONSTANT)
        fill = fill ? pt_to_rank(g, unpacked(g, fill), 0) : pt_integer(g, x->dtype, 0);

    /* Cropping comes last, since one end may reflect what the other crops. */
    x = grow(g, x, before, after, mode, mode == PT_PAD_CONSTANT ? fill : NULL);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (before[axis]->low >= 0 && after[axis]->low >= 0)
            continue;
        pt_int count = pt_int_add(g, shape.dim[axis], pt_int_add(g, before[axis], after[axis]));
        x = pt_slice(g, x, axis, amount_part(g, before[axis], -1), count, 1);
    }
    return x;
}
