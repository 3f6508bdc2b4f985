/* Families for the kernels other than products. */
#include "cases.h"

#include <math.h>

static pteron_dtype any_integer(test_builder *t)
{
    return (pteron_dtype)test_between(t, PTERON_INT8, PTERON_UINT64);
}

static pteron_dtype any_computed(test_builder *t)
{
    pteron_dtype integer = any_integer(t);
    return (pteron_dtype)PICK(t, PTERON_FLOAT32, PTERON_FLOAT32, PTERON_BOOL, integer, integer);
}

static pteron_dtype any_stored(test_builder *t)
{
    pteron_dtype computed = any_computed(t);
    return (pteron_dtype)PICK(t, computed, computed, computed, PTERON_FLOAT16, PTERON_BFLOAT16);
}

/* Of a few thousand elements at most, with one axis that may be long. */
static pt_shape any_shape(test_builder *t, int least_rank)
{
    pt_shape shape = {0};
    int rank = (int)test_between(t, least_rank, 4), long_axis = (int)test_between(t, 0, rank);
    for (int axis = 0; axis < rank; axis++)
        pt_shape_push(t->g, &shape,
                      test_any_extent(t, 1, axis == long_axis ? PICK(t, 40, 300) : 12 - 2 * rank));
    return shape;
}

/* Integers reach to the ends of a narrow dtype, and well past 32 bits of a wide one. */
static pt_value *any_input(test_builder *t, pteron_dtype dtype, const pt_shape *shape)
{
    if (pt_is_float(dtype))
        return test_viewed_input(t, dtype, shape, -3, 3);
    double reach = test_one_in(t, 2) ? 9 : 1e12;
    return test_viewed_input(t, dtype, shape, fmax((double)pt_dtype_min(dtype), -reach),
                             fmin((double)pt_dtype_max(dtype), reach));
}

static pt_value *any_tensor(test_builder *t, pteron_dtype dtype, int least_rank)
{
    pt_shape shape = any_shape(t, least_rank);
    return any_input(t, dtype, &shape);
}

/* ---- Maps ---- */

/* A number, or a tensor that broadcasts to the shape. */
static pt_value *any_operand(test_builder *t, pteron_dtype dtype, pt_shape shape)
{
    if (test_one_in(t, 5))
        return pt_integer(t->g, dtype, test_between(t, -3, 4));
    bool broadcasts = test_one_in(t, 2);
    for (int axis = 0; axis < shape.rank; axis++)
        if (broadcasts && test_one_in(t, 2))
            shape.dim[axis] = pt_int_of(t->g, 1);
    return any_input(t, dtype, &shape);
}

static pt_value *apply(test_builder *t, pt_fn fn, pt_value *a, const pt_shape *shape)
{
    if (pt_fn_arity(fn) == 1)
        return pt_unary(t->g, fn, a);
    pt_value *b = any_operand(t, a->dtype, *shape);
    if (fn >= PT_FN_EQ && fn <= PT_FN_LE)
        return pt_where(t->g, pt_binary(t->g, fn, a, b), a, any_operand(t, a->dtype, *shape));
    if (pt_fn_arity(fn) == 2)
        return test_one_in(t, 2) ? pt_binary(t->g, fn, a, b) : pt_binary(t->g, fn, b, a);
    return pt_ternary(t->g, fn, a, b, any_operand(t, a->dtype, *shape));
}

/* Steps with jumps come first, where no rounding can have moved their arguments. */
static void real_map(test_builder *t, pteron_dtype dtype)
{
    pt_shape shape = any_shape(t, 0);
    pt_value *x = any_input(t, dtype, &shape);
    x = apply(t,
              (pt_fn)PICK(t, PT_FN_EQ, PT_FN_NE, PT_FN_LT, PT_FN_LE, PT_FN_SIGN, PT_FN_FLOOR,
                          PT_FN_CEIL, PT_FN_TRUNC, PT_FN_ROUND, PT_FN_ROUND_AWAY, PT_FN_ADD,
                          PT_FN_MUL),
              x, &shape);
    for (int64_t steps = test_between(t, 0, 3); steps--;)
        x = apply(t,
                  (pt_fn)PICK(t, PT_FN_ABS, PT_FN_NEG, PT_FN_ADD, PT_FN_SUB, PT_FN_MUL, PT_FN_FMA,
                              PT_FN_MIN, PT_FN_MAX, PT_FN_CLAMP, PT_FN_TANH, PT_FN_ERF, PT_FN_ATAN,
                              PT_FN_SIGMOID, PT_FN_SILU, PT_FN_GELU, PT_FN_GELU_TANH,
                              PT_FN_HARDSWISH),
                  x, &shape);
    pt_output(t->g, pt_binary_real(t->g, PT_FN_ADD, x, 0.25));
}

static void float_map(test_builder *t)
{
    real_map(t, PTERON_FLOAT32);
}

static void integer_map(test_builder *t)
{
    pt_shape shape = any_shape(t, 0);
    pteron_dtype dtype = test_one_in(t, 8) ? PTERON_BOOL : any_integer(t);
    pt_value *x = any_input(t, dtype, &shape);
    for (int64_t steps = test_between(t, 1, 4); steps--;) {
        pt_fn fn = (pt_fn)(dtype == PTERON_BOOL ? test_between(t, PT_FN_MIN, PT_FN_XOR)
                                                : test_between(t, PT_FN_ABS, PT_FN_SHR));
        x = apply(t, fn == PT_FN_SELECT ? PT_FN_NOT : fn, x, &shape);
    }
    pt_output(t->g, x);
}

static void casts(test_builder *t)
{
    pt_value *x = any_tensor(t, any_stored(t), 0);
    for (int64_t steps = test_between(t, 1, 3); steps--;) {
        pteron_dtype to = any_stored(t);
        bool keeps_bits = pt_is_integer(to) && pt_dtype_size(to) == pt_dtype_size(x->dtype);
        x = keeps_bits && test_one_in(t, 2) ? pt_bitcast(t->g, x, to) : pt_cast(t->g, x, to);
    }
    pt_output(t->g, x);
}

static void quantizing(test_builder *t)
{
    int64_t rows = test_between(t, 1, 9), blocks = test_between(t, 1, 3);
    const pt_shape *shape = SHAPE(t, rows, blocks * PICK(t, 1, 5, 32));
    const pt_shape *each = test_one_in(t, 2) ? SHAPE(t, rows, blocks) : SHAPE(t, 1);
    pteron_dtype from = (pteron_dtype)PICK(t, PTERON_INT8, PTERON_UINT8, PTERON_INT4, PTERON_UINT2);
    pteron_dtype to = (pteron_dtype)PICK(t, PTERON_INT8, PTERON_UINT8, PTERON_INT16, PTERON_INT32);
    pt_value *q =
        test_constant(t, from, shape, (double)pt_dtype_min(from), (double)pt_dtype_max(from));
    pt_value *scale = test_input(t, PTERON_FLOAT32, each, 0.5, 2);
    pt_value *x = pt_dequantize(t->g, q, scale, test_input(t, PTERON_INT8, each, -3, 3));
    pt_output(t->g, x);
    pt_output(t->g, pt_quantize(t->g, x, test_input(t, PTERON_FLOAT32, each, 0.1, 1),
                                pt_real(t->g, PTERON_FLOAT32, 7), to, -1000, 1000));
}

/* ---- Moving ---- */

static void copy(test_builder *t)
{
    pt_value *x = any_tensor(t, any_stored(t), 2);
    if (test_one_in(t, 4))
        x = any_input(t, PTERON_FLOAT32, SHAPE(t, 2, 67, 131));
    pt_output(t->g, pt_swap_axes(t->g, x, test_between(t, 0, x->shape.rank - 2), -1));
}

static void concat(test_builder *t)
{
    pt_shape shape = any_shape(t, 1);
    pteron_dtype dtype = any_stored(t);
    int64_t axis = test_between(t, 0, shape.rank - 1), count = test_between(t, 2, 5);
    pt_value *parts[5];
    for (int64_t i = 0; i < count; i++) {
        parts[i] = any_input(t, dtype, &shape);
        shape.dim[axis] = pt_int_of(t->g, test_between(t, 1, 9));
    }
    pt_output(t->g, pt_concat(t->g, parts, (size_t)count, axis));
}

static void pad(test_builder *t)
{
    pt_shape shape = {0};
    pt_int before[4], after[4];
    for (int64_t axis = 0, rank = test_between(t, 1, 4); axis < rank; axis++) {
        pt_shape_push(t->g, &shape, test_any_extent(t, 4, rank < 3 ? 30 : 6));
        before[axis] = pt_int_of(t->g, PICK(t, 0, 0, 1, 3));
        after[axis] = pt_int_of(t->g, PICK(t, 0, 1, 2, 3));
    }
    pt_value *x = any_input(t, any_stored(t), &shape);
    pt_pad_mode mode = (pt_pad_mode)test_between(t, PT_PAD_CONSTANT, PT_PAD_EDGE);
    pt_value *fill = mode == PT_PAD_CONSTANT ? pt_integer(t->g, x->dtype, 1) : NULL;
    pt_output(t->g, pt_pad(t->g, x, before, after, mode, fill));
}

typedef struct picks {
    pt_value *x, *indices[2];
    int64_t axis;
    size_t count;
    bool wraps;
} picks;

static picks any_picks(test_builder *t, pteron_dtype dtype)
{
    const pt_shape *shape = SHAPE(t, 3, 7, 5, PICK(t, 1, 2, 40, 300));
    picks p = {.axis = test_between(t, 0, 3), .wraps = test_one_in(t, 2)};
    p.x = pt_is_packed(dtype) ? test_constant(t, dtype, shape, -8, 7) : any_input(t, dtype, shape);
    p.count = (size_t)test_between(t, 1, p.axis < 3 ? 2 : 1);
    for (size_t i = 0; i < p.count; i++) {
        size_t rank = p.count == 1 ? (size_t)test_between(t, 0, 2) : 2;
        pt_shape own = *test_shape(t, rank, (int64_t[]){i ? 1 : 3, 4});
        double extent = (double)shape->dim[p.axis + (int64_t)i]->offset;
        p.indices[i] = test_viewed_input(t, (pteron_dtype)PICK(t, PTERON_INT32, PTERON_INT64), &own,
                                         p.wraps ? -extent : 0, extent - 1);
    }
    return p;
}

static void gather(test_builder *t)
{
    picks p = any_picks(t, test_one_in(t, 6) ? PTERON_INT4 : any_stored(t));
    pt_output(t->g, pt_gather(t->g, p.x, p.axis, p.indices, p.count, p.wraps));
}

static void scatter(test_builder *t)
{
    picks p = any_picks(t, any_computed(t));
    pt_value *picked = pt_gather(t->g, p.x, p.axis, p.indices, p.count, p.wraps);
    pt_value *updates = any_input(t, p.x->dtype, &picked->shape);
    pt_combine combine =
        (pt_combine)(p.x->dtype == PTERON_BOOL ? PICK(t, PT_COMBINE_SET, PT_COMBINE_MAX)
                                               : test_between(t, PT_COMBINE_SET, PT_COMBINE_MAX));
    pt_output(t->g, pt_scatter(t->g, p.x, p.axis, p.indices, p.count, p.wraps, updates, combine));
}

/* ---- Along axes ---- */

/* Sums are of positive numbers and products of numbers near 1, so that the tolerance means much. */
static pt_value *combinable(test_builder *t, pteron_dtype dtype, const pt_shape *shape,
                            pt_combine *combine, pt_combine last)
{
    last = pt_is_float(dtype) ? last : PT_COMBINE_MAX;
    *combine =
        (pt_combine)test_between(t, dtype == PTERON_BOOL ? PT_COMBINE_MIN : PT_COMBINE_SUM, last);
    return pt_is_float(dtype) ? test_viewed_input(t, dtype, shape, 0.99, 1.01)
                              : any_input(t, dtype, shape);
}

static void reduce_as(test_builder *t, pteron_dtype dtype)
{
    pt_shape shape = any_shape(t, 1);
    pt_combine combine;
    pt_value *x = combinable(t, dtype, &shape, &combine, PT_COMBINE_MEAN);
    uint32_t axes = (uint32_t)test_between(t, 1, (1 << shape.rank) - 1);
    pt_output(t->g, pt_reduce(t->g, x, combine, axes, test_one_in(t, 2)));
}

static void reduce(test_builder *t)
{
    reduce_as(t, any_computed(t));
}

static void long_reduce(test_builder *t)
{
    int64_t inner = PICK(t, 1, 3, 40, 300), length = test_between(t, 50000, 60000) / inner;
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 2, length + 400, inner), 0, 1);
    pt_combine combine = (pt_combine)PICK(t, PT_COMBINE_SUM, PT_COMBINE_MEAN, PT_COMBINE_MAX);
    pt_output(t->g, pt_reduce(t->g, x, combine, 2, true));
}

static void arg_reduce(test_builder *t)
{
    pt_value *x = any_tensor(t, any_computed(t), 1);
    pt_combine combine = (pt_combine)PICK(t, PT_COMBINE_MIN, PT_COMBINE_MAX);
    pt_output(t->g, pt_arg_reduce(t->g, x, combine, test_between(t, 0, x->shape.rank - 1), false));
}

static void scan(test_builder *t)
{
    pt_shape shape = any_shape(t, 1);
    pt_combine combine;
    pt_value *x = combinable(t, any_computed(t), &shape, &combine, PT_COMBINE_MAX);
    pt_output(t->g, pt_scan(t->g, x, combine, test_between(t, 0, shape.rank - 1)));
}

static void doubles(test_builder *t)
{
    real_map(t, PTERON_FLOAT64);
    reduce_as(t, PTERON_FLOAT64);
    pt_value *x = test_input(t, PTERON_FLOAT64, SHAPE(t, 19), -300, 300);
    pt_output(t->g, pt_cast(t->g, pt_cast(t->g, x, any_stored(t)), PTERON_FLOAT64));
}

/* Minus infinity where `x` is low, or with `whole_rows` throughout some rows as well. */
static pt_value *with_holes(test_builder *t, pt_value *x, bool whole_rows)
{
    pt_value *hole = pt_real(t->g, PTERON_FLOAT32, -INFINITY);
    pt_value *is_low = pt_binary_real(t->g, PT_FN_LT, x, whole_rows ? 0 : -2);
    pt_value *first = pt_slice(t->g, is_low, -1, pt_int_of(t->g, 0), pt_int_of(t->g, 1), 1);
    pt_value *differs = pt_binary(t->g, whole_rows ? PT_FN_OR : PT_FN_XOR, is_low, first);
    return pt_where(t->g, differs, hole, x);
}

static void softmax(test_builder *t)
{
    pt_softmax_attrs attrs = {.log = test_one_in(t, 3)};
    attrs.safe = !attrs.log && test_one_in(t, 2);
    pt_value *x = any_tensor(t, PTERON_FLOAT32, 1);
    x = attrs.safe ? with_holes(t, x, true) : pt_binary_real(t->g, PT_FN_MUL, x, 4);
    pt_output(t->g, pt_softmax(t->g, x, attrs.safe ? -1 : test_between(t, -1, 0), attrs));
}

static void norm(test_builder *t)
{
    pt_shape shape = *SHAPE(t, 2, 1, PICK(t, 5, 16, 67, 384, 4500));
    shape.dim[1] = test_any_extent(t, 1, shape.dim[2]->offset > 100 ? 3 : 40);
    pt_value *x = test_viewed_input(t, PTERON_FLOAT32, &shape, -2, 4);
    pt_norm_attrs attrs = {1e-5F, test_one_in(t, 2)};
    pt_output(t->g, test_any_epilogue(t, pt_norm(t->g, x, 4, attrs)));
}

/* ---- Windows and attention ---- */

static pt_shape any_picture(test_builder *t, int64_t least, pt_int *resized)
{
    pt_shape shape = *SHAPE(t, test_between(t, 1, 2));
    int64_t spatial = PICK(t, 1, 2, 2, 2, 3), channels = PICK(t, 1, 3, 16, 21, 70, 260);
    int64_t most = channels > 50 || spatial == 3 ? 5 : 12;
    for (int64_t axis = 0; axis < spatial; axis++) {
        pt_shape_push(t->g, &shape, test_any_extent(t, least, most));
        resized[axis] = pt_int_of(t->g, test_between(t, 1, most + 2));
    }
    pt_shape_push(t->g, &shape, pt_int_of(t->g, channels));
    return shape;
}

static void pool(test_builder *t)
{
    pt_int extents[3];
    pt_shape shape = any_picture(t, 5, extents);
    pt_pool_attrs attrs = {.combine = (pt_combine)PICK(t, PT_COMBINE_MAX, PT_COMBINE_MEAN)};
    bool is_max = attrs.combine == PT_COMBINE_MAX;
    attrs.ceil_mode = test_one_in(t, 3);
    attrs.counts_padding = test_one_in(t, 2);
    attrs.divisor = test_one_in(t, 8) ? 5 : 0;
    attrs.indices = is_max && test_one_in(t, 3);
    attrs.adaptive = test_one_in(t, 5);
    attrs.window.padding =
        (pt_padding)PICK(t, PT_PADDING_EXPLICIT, PT_PADDING_EXPLICIT, PT_PADDING_SAME_AFTER);
    for (int axis = 0; axis < shape.rank - 2; axis++) {
        attrs.window.size[axis] = (int32_t)test_between(t, 1, 3);
        attrs.window.stride[axis] = (int32_t)test_between(t, 1, 3);
        attrs.window.dilation[axis] = (int32_t)PICK(t, 1, 1, 2);
        attrs.window.before[axis] = (int32_t)test_between(t, 0, 1);
        attrs.window.after[axis] = (int32_t)test_between(t, 0, 1);
    }
    pteron_dtype other = (pteron_dtype)PICK(t, PTERON_INT8, PTERON_UINT8, PTERON_INT32);
    pt_value *x = any_input(t, is_max && test_one_in(t, 2) ? other : PTERON_FLOAT32, &shape);
    pt_indexed pooled = pt_pool(t->g, x, &attrs, extents);
    pt_output(t->g, pooled.values);
    if (attrs.indices)
        pt_output(t->g, pooled.indices);
}

static void resize(test_builder *t)
{
    pt_int extents[3];
    pt_shape shape = any_picture(t, 1, extents);
    pt_resize_attrs attrs = {
        (pt_interpolation)PICK(t, PT_NEAREST_FLOOR, PT_NEAREST_ROUND, PT_LINEAR, PT_LINEAR)};
    attrs.sampling = (pt_sampling)test_between(t, PT_SAMPLING_ORIGIN, PT_SAMPLING_CORNERS);
    attrs.ratio[0] = test_one_in(t, 4) ? 0.625F : 0;
    pt_value *x =
        any_input(t, attrs.interpolation == PT_LINEAR ? PTERON_FLOAT32 : any_stored(t), &shape);
    pt_output(t->g, pt_resize(t->g, x, &attrs, extents));
}

static pt_value *any_mask(test_builder *t, pt_shape scores, bool is_safe)
{
    for (int axis = 0; axis < 3; axis++)
        if (test_one_in(t, 2))
            scores.dim[axis] = pt_int_of(t->g, 1);
    return with_holes(t, any_input(t, PTERON_FLOAT32, &scores), is_safe);
}

static void attention(test_builder *t)
{
    int64_t key_heads = test_between(t, 1, 2), heads = key_heads * PICK(t, 1, 1, 3);
    int64_t depth = PICK(t, 1, 8, 20, 32), values = PICK(t, depth, depth, 5, 70);
    bool is_long = heads <= 2 && test_one_in(t, 2);
    int64_t batch = is_long ? 1 : test_between(t, 1, 2);
    pt_shape q = *SHAPE(t, batch, heads, 1, depth), k = *SHAPE(t, batch, key_heads, 1, depth);
    q.dim[2] = test_any_extent(t, 1, PICK(t, 3, 20, is_long ? 90 : 9));
    k.dim[2] = test_any_extent(t, 1, is_long ? 220 : 30);
    pt_shape v = k, scores = q;
    v.dim[3] = pt_int_of(t->g, values);
    scores.dim[3] = k.dim[2];

    pt_attention_attrs attrs = {1 / sqrtf((float)depth), test_one_in(t, 3)};
    pt_value *in[4] = {any_input(t, PTERON_FLOAT32, &q)};
    in[1] = any_input(t, PTERON_FLOAT32, &k);
    in[2] = any_input(t, PTERON_FLOAT32, &v);
    in[3] = test_one_in(t, 2) ? any_mask(t, scores, attrs.safe) : NULL;
    pt_int position = NULL;
    if (test_one_in(t, 2))
        position =
            pt_item(t->g, test_input(t, PTERON_INT64, SHAPE(t, 1), 0, is_long ? 150 : 12), 0);
    pt_output(t->g, pt_attention(t->g, in[0], in[1], in[2], in[3], position, attrs));
}

/* ---- What only the CPU does ---- */

static void sort(test_builder *t)
{
    int64_t length = PICK(t, 1, 5, 40, 700), kept = PICK(t, length, 1, (length + 9) / 10);
    pt_value *x = any_input(t, any_computed(t), SHAPE(t, test_between(t, 1, 6), length));
    if (pt_is_float(x->dtype) && test_one_in(t, 2)) /* Ties, zeros of both signs, and NaNs. */
        x = pt_unary(t->g, PT_FN_SQRT, pt_unary(t->g, PT_FN_ROUND, x));
    pt_indexed sorted = pt_sort(t->g, x, -1, pt_int_of(t->g, kept), test_one_in(t, 2));
    pt_output(t->g, sorted.values);
    pt_output(t->g, sorted.indices);
}

static void fft(test_builder *t)
{
    pt_shape shape = *SHAPE(t, test_between(t, 1, 40), PICK(t, 2, 8, 32, 37, 60, 98, 400), 2);
    if (test_one_in(t, 3))
        shape.dim[1] = test_any_extent(t, 1, 50);
    pt_output(t->g, pt_fft(t->g, any_input(t, PTERON_FLOAT32, &shape), 1, test_one_in(t, 2)));
}

static void remainders(test_builder *t)
{
    double reach = (double)PICK(t, 3, 1000, 1000000000000);
    pt_value *a = test_input(t, PTERON_FLOAT32, SHAPE(t, 500), -reach, reach);
    pt_value *b = test_input(t, PTERON_FLOAT32, SHAPE(t, 500), -3, 3);
    if (test_one_in(t, 2)) { /* Exact multiples, and divisors of zero. */
        a = pt_unary(t->g, PT_FN_ROUND, a);
        b = pt_unary(t->g, PT_FN_ROUND, b);
    }
    pt_output(t->g, pt_binary(t->g, PT_FN_MOD, a, b));
    pt_output(t->g, pt_binary(t->g, PT_FN_REM, a, b));
}

const test_family test_host_families[] = {
    {"sort", sort, "sort", 60},
    {"fft", fft, "fft", 20, 1e-5},
    {"exact remainders", remainders, "map", 12},
    {0},
};

static void rope(test_builder *t)
{
    pt_graph *g = t->g;
    int64_t pairs = PICK(t, 1, 3, 16, 20);
    pt_shape shape = {
        3, {test_any_extent(t, 1, 5), pt_int_of(g, PICK(t, 1, 3)), pt_int_of(g, 2 * pairs)}};
    pt_shape table = {3, {shape.dim[0], g->one, pt_int_of(g, pairs * PICK(t, 1, 2))}};
    pt_value *x = test_viewed_input(t, PTERON_FLOAT32, &shape, -2, 2);
    pt_value *cos = test_viewed_input(t, PTERON_FLOAT32, &table, -1, 1);
    pt_value *sin = test_input(t, PTERON_FLOAT32, &table, -1, 1);
    pt_output(g, pt_rope(g, x, cos, sin, test_one_in(t, 2)));
}

static void choose_qparams(test_builder *t)
{
    pt_shape shape = {
        3, {test_any_extent(t, 1, 4), pt_int_of(t->g, PICK(t, 1, 3)), test_any_extent(t, 1, 300)}};
    double low = (double)PICK(t, -3, 0, 1);
    pt_value *x = test_viewed_input(t, PTERON_FLOAT32, &shape, low, low + (double)PICK(t, 0, 2, 5));
    uint32_t axes = (uint32_t)PICK(t, 4, 6, 7, 1);
    pt_qparams chosen = pt_choose_qparams(t->g, x, axes, -128, 127, 1e-6, test_one_in(t, 3));
    pt_output(t->g, chosen.scale);
    pt_output(t->g, pt_cast(t->g, chosen.zero, PTERON_INT32));
    pt_output(t->g, pt_quantize(t->g, x, chosen.scale, chosen.zero, PTERON_INT8, -128, 127));
}

const test_family test_kernel_families[] = {
    {"float map", float_map, "map", 100, 1e-5},
    {"integer map", integer_map, "map", 250},
    {"cast", casts, "map", 150},
    {"quantize", quantizing, "map", 30, 1e-6, 1},
    {"float64", doubles, "reduce", 40, 1e-12, .uses_float64 = true},
    {"copy", copy, "copy", 40},
    {"concat", concat, "concat", 30},
    {"pad", pad, "pad", 50},
    {"gather", gather, "gather", 50},
    {"scatter", scatter, "scatter", 50, 1e-5},
    {"reduce", reduce, "reduce", 100, 2e-5},
    {"long reduce", long_reduce, "reduce", 8, 1e-5},
    {"arg-reduce", arg_reduce, "arg_reduce", 80},
    {"scan", scan, "scan", 40, 2e-5},
    {"softmax", softmax, "softmax", 40, 1e-5},
    {"norm", norm, "norm", 40, 1e-5, 1},
    {"rope", rope, "rope", 30, 1e-6},
    {"choose qparams", choose_qparams, "choose_qparams", 30, 1e-6, 1},
    {"pool", pool, "pool", 80, 1e-5},
    {"resize", resize, "resize", 60, 1e-5},
    {"attention", attention, "attention", 60, 2e-5},
    {0},
};
