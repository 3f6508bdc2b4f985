/* The checks and small rewrites that the kernel primitives share. */
#include "graph/ops/rules.h"

#define ONE(dtype) (1U << PTERON_##dtype)

enum {
    BYTES = ONE(INT8) | ONE(UINT8),
    INDICES = ONE(INT32) | ONE(INT64),
    INTEGERS = BYTES | INDICES | ONE(INT16) | ONE(UINT16) | ONE(UINT32) | ONE(UINT64),
    PACKED = ONE(INT4) | ONE(UINT4) | ONE(INT2) | ONE(UINT2),
    HALVES = ONE(FLOAT16) | ONE(BFLOAT16),
    FLOATS = ONE(FLOAT32) | ONE(FLOAT64),
    COMPUTED = ONE(BOOL) | INTEGERS | FLOATS,
};

static const struct {
    uint32_t members;
    const char *text;
} classes[] = {
    [PT_CLASS_ANY] = {COMPUTED | HALVES | PACKED, "a real dtype"},
    [PT_CLASS_STORED] = {COMPUTED | HALVES, "a real dtype of at least 8 bits"},
    [PT_CLASS_COMPUTED] = {COMPUTED, "bool, an integer of at least 8 bits, float32 or float64"},
    [PT_CLASS_NUMBER] = {INTEGERS | FLOATS, "an integer of at least 8 bits, float32 or float64"},
    [PT_CLASS_FLOAT] = {FLOATS, "float32 or float64"},
    [PT_CLASS_INTEGER] = {INTEGERS, "an integer of at least 8 bits"},
    [PT_CLASS_BITS] = {ONE(BOOL) | INTEGERS, "bool or an integer of at least 8 bits"},
    [PT_CLASS_QUANTIZED] = {INTEGERS | PACKED, "an integer"},
    [PT_CLASS_INDEX] = {INDICES, "int32 or int64"},
    [PT_CLASS_BYTE] = {BYTES, "int8 or uint8"},
    [PT_CLASS_LOW_BIT] = {BYTES | PACKED, "an integer of at most 8 bits"},
    [PT_CLASS_WEIGHT] = {BYTES | PACKED | HALVES | ONE(FLOAT32),
                         "float32, a half or an integer of at most 8 bits"},
};

bool pt_check_all_given(pt_graph *g, pt_value *const *operands, size_t count, const char *subject)
{
    if (!pt_check_given(g, count ? (const void *)operands : NULL, subject))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!pt_check_given(g, operands[i], subject))
            return false;
    }
    return true;
}

bool pt_check_class(pt_graph *g, pteron_dtype found, pt_dtype_class wanted, const char *subject)
{
    if (!pteron_dtype_bits(found) || !(classes[wanted].members >> found & 1))
        pt_invalid(g, "%s is %s, wanted %s", subject, pteron_dtype_name(found),
                   classes[wanted].text);
    return pt_graph_ok(g);
}

bool pt_check_dtype(pt_graph *g, pteron_dtype found, pteron_dtype wanted, const char *subject)
{
    if (found != wanted)
        pt_invalid(g, "%s is %s, wanted %s", subject, pteron_dtype_name(found),
                   pteron_dtype_name(wanted));
    return pt_graph_ok(g);
}

bool pt_check_between(pt_graph *g, int64_t found, int64_t low, int64_t high, const char *subject)
{
    if (found >= low && found <= high)
        return pt_graph_ok(g);
    if (low == high)
        pt_invalid(g, "%s is %" PRId64 ", wanted %" PRId64, subject, found, low);
    else
        pt_invalid(g, "%s is %" PRId64 ", wanted %" PRId64 " to %" PRId64, subject, found, low,
                   high);
    return false;
}

bool pt_check_rank(pt_graph *g, const pt_value *x, int low, int high, const char *subject)
{
    if (!pt_check_given(g, x, subject))
        return false;
    if (x->shape.rank >= low && x->shape.rank <= high)
        return true;
    if (low == high)
        pt_invalid(g, "%s is %s, wanted rank %d", subject, pt_value_text(x).text, low);
    else
        pt_invalid(g, "%s is %s, wanted rank %d to %d", subject, pt_value_text(x).text, low, high);
    return false;
}

static bool check_extents(pt_graph *g, const pt_value *x, const pt_shape *wanted, bool may_be_one,
                          const char *subject)
{
    if (!pt_check_rank(g, x, wanted->rank, wanted->rank, subject))
        return false;
    for (int axis = 0; axis < wanted->rank && pt_graph_ok(g); axis++) {
        pt_int found = x->shape.dim[axis];
        if (found == wanted->dim[axis] || (may_be_one && pt_int_is(found, 1)))
            continue;
        const char *place = pt_arena_format(&g->keep, "extent %d of %s", axis, subject);
        if (pt_graph_check_memory(g, place != NULL))
            pt_require_equal(g, found, wanted->dim[axis], place);
    }
    return pt_graph_ok(g);
}

bool pt_check_shape(pt_graph *g, const pt_value *x, const pt_shape *wanted, const char *subject)
{
    return check_extents(g, x, wanted, false, subject);
}

bool pt_check_broadcasts(pt_graph *g, const pt_value *x, const pt_shape *shape, const char *subject)
{
    return check_extents(g, x, shape, true, subject);
}

bool pt_check_combine(pt_graph *g, pt_combine combine, pt_combine first, pt_combine last,
                      pteron_dtype dtype)
{
    static const struct {
        pt_dtype_class takes;
        const char *subject;
    } rows[] = {
        [PT_COMBINE_SET] = {PT_CLASS_COMPUTED, "the operand of a scatter"},
        [PT_COMBINE_SUM] = {PT_CLASS_NUMBER, "the operand of a sum"},
        [PT_COMBINE_PRODUCT] = {PT_CLASS_NUMBER, "the operand of a product"},
        [PT_COMBINE_MIN] = {PT_CLASS_COMPUTED, "the operand of a minimum"},
        [PT_COMBINE_MAX] = {PT_CLASS_COMPUTED, "the operand of a maximum"},
        [PT_COMBINE_MEAN] = {PT_CLASS_FLOAT, "the operand of a mean"},
    };
    return pt_check_between(g, combine, first, last, "the way of combining") &&
           pt_check_class(g, dtype, rows[combine].takes, rows[combine].subject);
}

pt_value *pt_emit_on(pt_graph *g, pt_node spec, pt_value *x)
{
    spec.input_count = 1;
    spec.in = &x;
    return pt_emit(g, &spec);
}

pt_value *pt_broadcast_source(pt_value *x)
{
    while (x->node && x->node->op == PT_OP_BROADCAST)
        x = x->node->in[0];
    return x;
}

pt_value *pt_stretch(pt_graph *g, pt_value *x, const pt_shape *shape)
{
    pt_shape stretched = x->shape;
    for (int axis = 0; axis < stretched.rank && axis < shape->rank; axis++) {
        if (pt_int_is(stretched.dim[axis], 1))
            stretched.dim[axis] = shape->dim[axis];
    }
    return pt_shape_same(&stretched, &x->shape) ? x : pt_broadcast(g, x, &stretched);
}

pt_value *pt_with_an_axis(pt_graph *g, pt_value *x)
{
    return x->shape.rank ? x : pt_to_rank(g, x, 1);
}

pt_value *pt_slice_indices(pt_graph *g, pt_int start, pt_int count, int64_t step)
{
    pt_value *index = pt_iota(g, count);
    index = pt_mul(g, index, pt_integer(g, PTERON_INT64, step));
    return pt_add(g, index, pt_int_tensor(g, start));
}

int pt_order_axes_last(int rank, uint32_t axes, int32_t *order)
{
    int others = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (!(axes >> axis & 1))
            order[others++] = axis;
    }
    for (int axis = 0, next = others; axis < rank; axis++) {
        if (axes >> axis & 1)
            order[next++] = axis;
    }
    return others;
}
