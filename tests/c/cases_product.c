/* Families of matmuls and convolutions: plain, with narrow weights, and quantized. */
#include "cases.h"

#include <math.h>

typedef enum form { FLOATS, NARROW_WEIGHTS, BYTES, NIBBLES } form;

/* A product before it is emitted. w is [outputs, ..., depth of one tap], as files hold it. */
typedef struct product {
    pt_node spec;
    pt_shape x, w;
    int64_t outputs, depth;
    int64_t blocks;
} product;

static pt_value *constant_real(test_builder *t, double value)
{
    return pt_real(t->g, PTERON_FLOAT32, value);
}

/* Levels over the whole range of the dtype, and scales that bring the result to about unit size. */
static void add_narrow_weights(test_builder *t, const product *p, pteron_dtype dtype, pt_value **in)
{
    double low = (double)pt_dtype_min(dtype), high = (double)pt_dtype_max(dtype);
    double size = 1 / sqrt((double)p->depth);
    if (pt_is_float(dtype)) {
        in[PT_PRODUCT_W] = test_constant(t, dtype, &p->w, -size, size);
        if (dtype != PTERON_FLOAT32 && test_one_in(t, 2))
            return;
    } else {
        in[PT_PRODUCT_W] = test_constant(t, dtype, &p->w, low, high);
    }
    double scale = pt_is_float(dtype) ? 1 : 2 * size / (high - low);
    const pt_shape *shape = SHAPE(t, p->outputs, p->blocks);
    const pt_shape *distinct = test_one_in(t, 4) ? SHAPE(t, 1, 1) : shape;
    pteron_dtype stored = test_one_in(t, 3) ? PTERON_BFLOAT16 : PTERON_FLOAT32;
    pt_value *scales = test_constant(t, stored, distinct, scale, 2 * scale);
    in[PT_PRODUCT_W_SCALE] = pt_swap_axes(t->g, pt_broadcast(t->g, scales, shape), 0, 1);
    if (pt_is_float(dtype) || (low < 0 && !test_one_in(t, 3)))
        return;
    double middle = ceil((low + high) / 2), spread = floor((high - low) / 8);
    distinct = test_one_in(t, 2) ? SHAPE(t, 1, 1) : shape;
    pt_value *zeros = test_constant(t, PTERON_INT32, distinct, middle - spread, middle + spread);
    in[PT_PRODUCT_W_ZERO] = pt_swap_axes(t->g, pt_broadcast(t->g, zeros, shape), 0, 1);
}

static void add_quantized_input(test_builder *t, const product *p, pt_value **in)
{
    pteron_dtype dtype = (pteron_dtype)PICK(t, PTERON_INT8, PTERON_UINT8);
    double low = (double)pt_dtype_min(dtype);
    in[PT_PRODUCT_X] = test_viewed_input(t, dtype, &p->x, low, low + 255);
    if (test_one_in(t, 3)) {
        pt_shape rows = {1, {p->x.dim[0]}};
        in[PT_PRODUCT_X_SCALE] = test_input(t, PTERON_FLOAT32, &rows, 0.005, 0.01);
        in[PT_PRODUCT_X_ZERO] =
            pt_cast(t->g, test_input(t, dtype, &rows, low + 64, low + 192), PTERON_FLOAT32);
        return;
    }
    in[PT_PRODUCT_X_SCALE] = test_constant(t, PTERON_FLOAT32, SHAPE(t, 1), 0.005, 0.01);
    if (dtype == PTERON_UINT8 || !test_one_in(t, 4))
        in[PT_PRODUCT_X_ZERO] =
            pt_to_rank(t->g, constant_real(t, low + (double)PICK(t, 0, 100, 128, 255)), 1);
}

static pt_value *to_levels(test_builder *t, pt_value *x, double scale, pteron_dtype dtype)
{
    double zero = (double)pt_dtype_min(dtype) + 120;
    int64_t high = pt_dtype_max(dtype) - PICK(t, 0, 0, 100);
    return pt_quantize(t->g, x, constant_real(t, scale), constant_real(t, zero), dtype, INT8_MIN,
                       high);
}

static pt_value *from_levels(test_builder *t, pt_value *q, double scale)
{
    double zero = (double)pt_dtype_min(q->dtype) + 120;
    return pt_dequantize(t->g, q, constant_real(t, scale), constant_real(t, zero));
}

/* An inner step is smaller than the last, so that rounding it the other way costs one at most. */
static pt_value *quantized_epilogue(test_builder *t, pt_value *x)
{
    pteron_dtype dtype = (pteron_dtype)PICK(t, PTERON_INT8, PTERON_UINT8);
    int64_t kind = test_between(t, 0, 5);
    if (kind == 0 || !x->shape.rank)
        return test_any_epilogue(t, x);
    if (kind >= 3)
        x = from_levels(t, to_levels(t, x, 0.01, dtype), 0.01);
    bool is_static = pt_is_static(pt_count(t->g, x));
    if (kind >= 4 && is_static) {
        double low = (double)pt_dtype_min(dtype);
        pt_value *skipped = test_input(t, dtype, &x->shape, low, low + 255);
        x = pt_add(t->g, x, from_levels(t, pt_scan(t->g, skipped, PT_COMBINE_SUM, 0), 0.007));
    }
    if (kind == 3)
        x = pt_unary(t->g, PT_FN_HARDSWISH, x);
    return to_levels(t, kind % 2 ? pt_clamp(t->g, x, 0, 1.5) : x, 0.02, dtype);
}

static void emit_product(test_builder *t, product *p, form kind)
{
    pt_value *in[PT_PRODUCT_INPUTS] = {0};
    double size = 1 / sqrt((double)p->depth);
    if (kind >= BYTES)
        add_quantized_input(t, p, in);
    else
        in[PT_PRODUCT_X] = test_viewed_input(t, PTERON_FLOAT32, &p->x, -1, 1);

    int64_t any = PICK(t, PTERON_FLOAT16, PTERON_BFLOAT16, PTERON_FLOAT32, PTERON_INT8,
                       PTERON_UINT8, PTERON_INT4, PTERON_UINT4, PTERON_INT2);
    int64_t byte = PICK(t, PTERON_INT8, PTERON_INT8, PTERON_UINT8);
    int64_t nibble = PICK(t, PTERON_INT4, PTERON_UINT4, PTERON_INT4, PTERON_UINT4, PTERON_UINT2);
    if (kind != FLOATS)
        add_narrow_weights(t, p,
                           (pteron_dtype)(kind == BYTES     ? byte
                                          : kind == NIBBLES ? nibble
                                                            : any),
                           in);
    else if (test_one_in(t, 5))
        in[PT_PRODUCT_W] = test_viewed_input(t, PTERON_FLOAT32, &p->w, -size, size);
    else
        in[PT_PRODUCT_W] = test_constant(t, PTERON_FLOAT32, &p->w, -size, size);

    /* A matmul's is transposed, and a conv's may have its channels before its taps. */
    if (p->spec.op == PT_OP_MATMUL) {
        in[PT_PRODUCT_W] = pt_swap_axes(t->g, in[PT_PRODUCT_W], 0, 1);
    } else if (test_one_in(t, 2)) {
        pt_shape stored = p->w;
        for (int axis = 1; axis < stored.rank; axis++)
            stored.dim[axis] = p->w.dim[axis == 1 ? stored.rank - 1 : axis - 1];
        in[PT_PRODUCT_W] = pt_move_axis(t->g, pt_reshape(t->g, in[PT_PRODUCT_W], &stored), 1, -1);
    }
    if (!test_one_in(t, 4))
        in[PT_PRODUCT_BIAS] = test_constant(t, PTERON_FLOAT32, SHAPE(t, p->outputs), -0.5, 0.5);
    p->spec.input_count = PT_PRODUCT_INPUTS;
    p->spec.in = in;
    pt_value *result = pt_emit(t->g, &p->spec);
    p->spec.in = NULL;
    pt_output(t->g, kind >= BYTES ? quantized_epilogue(t, result) : test_any_epilogue(t, result));
}

/* ---- Matmuls ---- */

static void linear(test_builder *t, form kind)
{
    product p = {{.op = PT_OP_MATMUL}, .blocks = 1};
    int64_t large = test_between(t, 0, 7); /* At most one extent is. */
    p.outputs = large == 0 ? test_between(t, 200, 300) : PICK(t, 1, 2, 7, 16, 24, 33, 48, 64, 81);
    p.depth = large == 1 ? test_between(t, 500, 1100) : test_between(t, 1, 70);
    if (kind != FLOATS && test_one_in(t, kind == BYTES ? 8 : 2)) {
        p.blocks = test_between(t, 2, large == 1 ? 20 : 3);
        p.depth = p.blocks * PICK(t, 32, 32, 64, 16, 8, 24, 6);
    }
    p.x = *SHAPE(t, 1, p.depth);
    p.x.dim[0] = large == 2 ? test_any_extent(t, 50, 300) : test_any_extent(t, 1, PICK(t, 1, 20));
    p.w = *SHAPE(t, p.outputs, p.depth);
    emit_product(t, &p, kind);
}

static void batched_matmul(test_builder *t)
{
    int64_t outer = test_between(t, 1, 3), inner = test_between(t, 1, 3);
    int64_t depth = test_between(t, 1, 40), outputs = test_between(t, 1, 70);
    pt_shape a = *SHAPE(t, 1, inner, 1, depth), b = *SHAPE(t, outer, 1, depth, outputs);
    a.dim[0] = pt_int_of(t->g, PICK(t, 1, outer));
    b.dim[1] = pt_int_of(t->g, PICK(t, 1, inner));
    a.dim[2] = test_any_extent(t, 1, 20);
    bool is_constant = test_one_in(t, 4);
    if (!is_constant) {
        a.dim[3] = b.dim[2] = test_any_extent(t, 1, 40);
        b.dim[3] = test_any_extent(t, 1, 70);
    }
    pt_value *x = test_viewed_input(t, PTERON_FLOAT32, &a, -1, 1);
    pt_value *w = is_constant ? test_constant(t, PTERON_FLOAT32, &b, -0.3, 0.3)
                              : test_viewed_input(t, PTERON_FLOAT32, &b, -0.3, 0.3);
    pt_output(t->g, test_any_epilogue(t, pt_matmul(t->g, x, w)));
}

/* ---- Convolutions ---- */

typedef enum conv_kind { DENSE, DEPTHWISE, TRANSPOSED, THREE_BY_THREE } conv_kind;

static void choose_axis(test_builder *t, conv_kind kind, int axis, int64_t size, int64_t widest,
                        product *p)
{
    pt_window *window = &p->spec.attrs.conv.window;
    bool is_usual = kind == THREE_BY_THREE;
    window->size[axis] = (int32_t)size;
    window->stride[axis] = is_usual ? 1 : (int32_t)PICK(t, 1, 1, 1, 2, 2, 3);
    window->dilation[axis] = is_usual ? 1 : (int32_t)PICK(t, 1, 1, 1, 1, 1, 2);
    int64_t span = (size - 1) * window->dilation[axis] + 1;
    if (window->padding == PT_PADDING_EXPLICIT) {
        window->before[axis] =
            (int32_t)PICK(t, 0, span / 2, span / 2, kind == TRANSPOSED ? 0 : span);
        window->after[axis] = (int32_t)PICK(t, 0, (span - 1) / 2, kind == TRANSPOSED ? -1 : 1);
    }
    int64_t least = kind == TRANSPOSED ? 1 : span - window->before[axis] - window->after[axis];
    least = least < 1 ? 1 : least;
    pt_shape_push(t->g, &p->x,
                  test_any_extent(t, least + (is_usual ? widest / 2 : 0), least + widest));
    pt_shape_push(t->g, &p->w, pt_int_of(t->g, size));
    p->depth *= size;
}

static void conv(test_builder *t, conv_kind kind, form numbers)
{
    product p = {{.op = PT_OP_CONV}, .blocks = 1};
    pt_conv_attrs *attrs = &p.spec.attrs.conv;
    int spatial = kind != THREE_BY_THREE && test_one_in(t, 7) ? 3 : 2;
    int64_t channels = PICK(t, 1, 3, 3, 8, 17, 32, 70), each = PICK(t, 1, 2, 5, 16, 24, 40, 67);
    int64_t size = spatial == 3 ? PICK(t, 1, 2, 3) : PICK(t, 1, 1, 2, 3, 3, 3, 5);
    attrs->groups = (int32_t)PICK(t, 1, 1, 1, 1, 2, 3);
    if (kind == DEPTHWISE) {
        attrs->groups = (int32_t)PICK(t, 2, 3, 8, 16, 24, 37, 72, 200);
        size = spatial == 3 ? size : PICK(t, 1, 2, 3, 3, 3, 5, 5, 7);
        channels = 1;
        each = attrs->groups > 40 ? 1 : PICK(t, 1, 1, 1, 2, 3);
    } else if (kind == THREE_BY_THREE) {
        attrs->groups = 1;
        size = 3;
        channels = PICK(t, 16, 19, 32);
        each = PICK(t, 16, 21, 70);
    }
    attrs->transposed = kind == TRANSPOSED;
    attrs->window = (pt_window){{1, 1, 1}, {1, 1, 1}, {1, 1, 1}};
    attrs->window.padding = (pt_padding)PICK(t, PT_PADDING_EXPLICIT, PT_PADDING_EXPLICIT,
                                             PT_PADDING_SAME_AFTER, PT_PADDING_SAME_BEFORE);
    p.outputs = each * attrs->groups;
    p.depth = channels;
    p.x = *SHAPE(t, PICK(t, 1, 1, 2));
    p.w = *SHAPE(t, p.outputs);

    /* The reference is slow, so a wide layer gets a small picture. */
    int64_t work = p.outputs * channels * size * size,
            widest = work > 5000 || spatial == 3 ? 3 : 10;
    bool is_long = work < 500 && spatial == 2 && test_one_in(t, 4);
    for (int axis = 0; axis < spatial; axis++) {
        int64_t own = kind != THREE_BY_THREE && test_one_in(t, 5) ? test_between(t, 1, 4) : size;
        int64_t room = !is_long ? widest : axis ? 300 : 1;
        if (axis == spatial - 1 && kind != THREE_BY_THREE &&
            test_one_in(t, 8)) { /* As a sequence has. */
            pt_shape_push(t->g, &p.x, pt_int_of(t->g, 1));
            pt_shape_push(t->g, &p.w, pt_int_of(t->g, 1));
        } else {
            choose_axis(t, kind, axis, own, kind == THREE_BY_THREE ? 16 : room, &p);
        }
    }
    pt_shape_push(t->g, &p.x, pt_int_of(t->g, channels * attrs->groups));
    pt_shape_push(t->g, &p.w, pt_int_of(t->g, channels));
    emit_product(t, &p, numbers);
}

#define FAMILY(name, call)                                                                         \
    static void name(test_builder *t)                                                              \
    {                                                                                              \
        call;                                                                                      \
    }

FAMILY(float_linear, linear(t, FLOATS))
FAMILY(narrow_linear, linear(t, NARROW_WEIGHTS))
FAMILY(int8_linear, linear(t, BYTES))
FAMILY(int4_linear, linear(t, NIBBLES))
FAMILY(float_conv, conv(t, DENSE, FLOATS))
FAMILY(narrow_conv, conv(t, DENSE, NARROW_WEIGHTS))
FAMILY(int8_conv, conv(t, DENSE, BYTES))
FAMILY(int4_conv, conv(t, DENSE, NIBBLES))
FAMILY(three_by_three, conv(t, THREE_BY_THREE, (form)PICK(t, FLOATS, FLOATS, NARROW_WEIGHTS)))
FAMILY(float_depthwise, conv(t, DEPTHWISE, (form)PICK(t, FLOATS, FLOATS, NARROW_WEIGHTS)))
FAMILY(int8_depthwise, conv(t, DEPTHWISE, BYTES))
FAMILY(transposed_conv, conv(t, TRANSPOSED, (form)PICK(t, FLOATS, FLOATS, NARROW_WEIGHTS, BYTES)))

const test_family test_product_families[] = {
    {"linear", float_linear, "matmul", 60, 2e-5, 1},
    {"batched matmul", batched_matmul, "matmul", 40, 2e-5, 1},
    {"linear with narrow weights", narrow_linear, "matmul", 60, 2e-5, 1},
    {"int8 linear", int8_linear, "matmul", 60, 2e-5, 1},
    {"int4 linear", int4_linear, "matmul", 60, 2e-5, 1},
    {"conv", float_conv, "conv", 60, 2e-5, 1},
    {"conv with narrow weights", narrow_conv, "conv", 20, 2e-5, 1},
    {"int8 conv", int8_conv, "conv", 50, 2e-5, 1},
    {"int4 conv", int4_conv, "conv", 10, 2e-5, 1},
    {"3x3 conv", three_by_three, "conv", 10, 1e-4, 1},
    {"depthwise", float_depthwise, "conv", 60, 2e-5, 1},
    {"int8 depthwise", int8_depthwise, "conv", 40, 2e-5, 1},
    {"transposed conv", transposed_conv, "conv", 30, 2e-5, 1},
    {0},
};
