/* Quantized layers whose scales are powers of two. Nothing is then rounded but the levels, so every
 * instruction set must give the reference's, ties included. */
#include "cpu_checks.h"

#include <math.h>

typedef struct layer {
    pt_conv_attrs attrs;
    int64_t images, height, width, channels;
    int64_t outputs, size[2];
} layer;

static pt_value *real(test_builder *t, double value)
{
    return pt_real(t->g, PTERON_FLOAT32, value);
}

static pteron_dtype any_byte(test_builder *t)
{
    return (pteron_dtype)PICK(t, PTERON_INT8, PTERON_INT8, PTERON_UINT8);
}

static double any_zero(test_builder *t, pteron_dtype dtype)
{
    return (double)(pt_dtype_min(dtype) + PICK(t, 0, 101, 128, 128, 140, 255));
}

static pt_value *quantize(test_builder *t, pt_value *x, double scale, double zero,
                          pteron_dtype dtype)
{
    int64_t low = pt_dtype_min(dtype) + PICK(t, 0, 0, 30),
            high = pt_dtype_max(dtype) - PICK(t, 0, 0, 30);
    return pt_quantize(t->g, x, real(t, scale), real(t, zero), dtype, low, high);
}

/* Only a quantize, or before that a residual, a second quantize or an activation. */
static pt_value *any_ending(test_builder *t, pt_value *x, double step)
{
    int64_t kind = test_between(t, 0, 5);
    if (kind >= 3) {
        pteron_dtype dtype = any_byte(t);
        double zero = any_zero(t, dtype);
        x = pt_dequantize(t->g, quantize(t, x, step, zero, dtype), real(t, step), real(t, zero));
    }
    if (kind >= 4) {
        pteron_dtype dtype = any_byte(t);
        double low = (double)pt_dtype_min(dtype);
        pt_value *skipped = test_input(t, dtype, &x->shape, low, low + 255);
        if (test_one_in(t, 2)) /* The result may take the memory of one that is computed. */
            skipped = pt_scan(t->g, skipped, PT_COMBINE_SUM, 3);
        x = pt_add(t->g, x,
                   pt_dequantize(t->g, skipped, real(t, step / 2), real(t, any_zero(t, dtype))));
    }
    if (test_one_in(t, 3))
        x = pt_clamp(t->g, x, 0, 90 * step);
    pteron_dtype dtype = any_byte(t);
    return quantize(t, x, kind >= 3 ? 2 * step : step, any_zero(t, dtype), dtype);
}

/* Now and then all levels are at one end, where a pair of products would overflow 16 bits. */
static void emit_layer(test_builder *t, const layer *l)
{
    pteron_dtype x_dtype = any_byte(t), w_dtype = any_byte(t);
    bool is_extreme = test_one_in(t, 5);
    double spread = is_extreme ? 1 : 255;
    double x_low = (double)pt_dtype_min(x_dtype) + (is_extreme ? (double)PICK(t, 0, 254) : 0);
    double w_low = (double)pt_dtype_min(w_dtype);
    int64_t inputs = l->channels / l->attrs.groups;
    double depth = (double)(l->size[0] * l->size[1] * inputs);

    pt_value *in[PT_PRODUCT_INPUTS] = {0};
    in[PT_PRODUCT_X] = test_viewed_input(
        t, x_dtype, SHAPE(t, l->images, l->height, l->width, l->channels), x_low, x_low + spread);
    in[PT_PRODUCT_X_SCALE] = pt_to_rank(t->g, real(t, 0.5), 1);
    in[PT_PRODUCT_X_ZERO] = pt_to_rank(t->g, real(t, any_zero(t, x_dtype)), 1);
    in[PT_PRODUCT_W] = test_constant(
        t, w_dtype, SHAPE(t, l->outputs, l->size[0], l->size[1], inputs), w_low, w_low + spread);
    in[PT_PRODUCT_W_SCALE] = test_constant(t, PTERON_INT32, SHAPE(t, 1, l->outputs), 1, 2);
    if (w_dtype == PTERON_UINT8)
        in[PT_PRODUCT_W_ZERO] =
            pt_broadcast(t->g, real(t, any_zero(t, w_dtype)), SHAPE(t, 1, l->outputs));
    in[PT_PRODUCT_BIAS] = test_constant(t, PTERON_INT32, SHAPE(t, l->outputs), -3000, 3000);
    pt_node spec = {
        .op = PT_OP_CONV, .attrs.conv = l->attrs, .input_count = PT_PRODUCT_INPUTS, .in = in};
    double step = exp2(round(log2(is_extreme ? 256 * depth : 100 * sqrt(depth))));
    pt_output(t->g, any_ending(t, pt_emit(t->g, &spec), step));
}

static layer any_window(test_builder *t, int64_t height, int64_t width)
{
    layer l = {{.groups = 1}, .images = PICK(t, 1, 1, 2), .size = {height, width}};
    l.attrs.window.padding = (pt_padding)PICK(t, PT_PADDING_SAME_AFTER, PT_PADDING_SAME_BEFORE);
    for (int axis = 0; axis < 2; axis++) {
        l.attrs.window.size[axis] = (int32_t)l.size[axis];
        l.attrs.window.stride[axis] = (int32_t)PICK(t, 1, 1, 1, 2, 2, 3);
        l.attrs.window.dilation[axis] = (int32_t)PICK(t, 1, 1, 1, 1, 1, 2);
    }
    return l;
}

/* Results narrower than a vector, and ones that end in part of a vector or of a panel. */
static void pointwise(test_builder *t)
{
    emit_layer(t, &(layer){{{{1, 1}, {1, 1}, {1, 1}}, .groups = 1},
                           1,
                           test_between(t, 1, 16),
                           test_between(t, 1, 20),
                           PICK(t, 5, 16, 32, 68),
                           PICK(t, 1, 3, 12, 16, 24, 40, 64, 100),
                           {1, 1}});
}

/* A first layer's few channels, and pieces that are whole vectors or more. */
static void windowed(test_builder *t)
{
    bool is_first = !test_one_in(t, 3);
    layer l = is_first ? any_window(t, PICK(t, 1, 3, 3, 7, 10), PICK(t, 3, 3, 4, 7))
                       : any_window(t, PICK(t, 1, 2), 2);
    l.channels = is_first ? PICK(t, 1, 3, 3, 4, 11) : PICK(t, 32, 64, 68);
    l.outputs = PICK(t, 8, 20);
    l.height = test_between(t, 1, 12);
    l.width = test_between(t, 1, 14);
    emit_layer(t, &l);
}

/* Wide enough for several bands, or long enough for several spans. */
static void depthwise(test_builder *t)
{
    int64_t size = PICK(t, 2, 3, 3, 3, 5);
    layer l = any_window(t, test_one_in(t, 4) ? PICK(t, 1, 4, 7) : size, size);
    l.channels = l.outputs = l.attrs.groups = (int32_t)PICK(t, 3, 8, 24, 32, 72, 144, 270, 520);
    l.height = test_between(t, 1, l.channels > 100 ? 5 : 16);
    l.width =
        test_between(t, 1, l.channels <= 32 && l.height < 5 ? 300 : 4000 / (l.channels + 130));
    emit_layer(t, &l);
}

static pt_value *from_levels(test_builder *t, pt_value *levels)
{
    return pt_dequantize(t->g, levels, real(t, 1), real(t, 3));
}

/* From levels with a zero of 3 to others. */
static pt_value *conv(test_builder *t, pt_value *x, int64_t outputs, const layer *l)
{
    int64_t inputs = x->shape.dim[3]->offset / l->attrs.groups;
    pt_value *in[PT_PRODUCT_INPUTS] = {x};
    in[PT_PRODUCT_W] =
        test_constant(t, PTERON_INT8, SHAPE(t, outputs, l->size[0], l->size[1], inputs), -128, 127);
    double step = exp2(round(log2(100 * sqrt((double)(l->size[0] * l->size[1] * inputs)))));
    in[PT_PRODUCT_X_SCALE] = pt_to_rank(t->g, real(t, 1 / step), 1);
    in[PT_PRODUCT_X_ZERO] = pt_to_rank(t->g, real(t, 3), 1);
    pt_node spec = {
        .op = PT_OP_CONV, .attrs.conv = l->attrs, .input_count = PT_PRODUCT_INPUTS, .in = in};
    return quantize(t, pt_emit(t->g, &spec), 1, 3, PTERON_INT8);
}

/* An inverted residual block, or part of one: large enough for bands, or wide enough for chunks. */
static void block(test_builder *t)
{
    const layer plain = {{{{1, 1}, {1, 1}, {1, 1}}, .groups = 1}, .size = {1, 1}};
    bool is_large = test_one_in(t, 4), expands = !test_one_in(t, 5);
    int64_t wide = is_large ? 72 : PICK(t, 6, 24, 128, 272),
            narrow = expands ? PICK(t, 3, 4) : wide;
    int64_t size = is_large ? 3 : PICK(t, 2, 3, 3, 5);
    layer middle = any_window(t, size, size),
          first = test_one_in(t, 4) && !is_large ? any_window(t, 3, 3) : plain;
    middle.attrs.groups = (int32_t)wide;
    int64_t height = is_large ? 45 : test_between(t, 1, wide > 100 ? 6 : 14);
    int64_t width = is_large ? 31 : test_between(t, 1, wide > 100 ? 5 : 14);
    pt_value *x = test_viewed_input(
        t, PTERON_INT8, SHAPE(t, is_large ? 1 : middle.images, height, width, narrow), -128, 127);
    pt_value *y = conv(t, expands ? conv(t, x, wide, &first) : x, wide, &middle);
    if (test_one_in(t, 6))
        pt_output(t->g, y);
    y = conv(t, y, PICK(t, 3, 4), &plain);
    if (test_one_in(t, 2))
        y = quantize(t,
                     pt_add(t->g, from_levels(t, y),
                            from_levels(t, test_input(t, PTERON_INT8, &y->shape, -128, 127))),
                     2, 0, PTERON_INT8);
    pt_output(t->g, y);
}

typedef struct exact_case {
    test_family family;
    const char *kernel;
} exact_case;

static void is_exact(void **state)
{
    const exact_case *c = *state;
    for (const test_isa *isa = test_isas; isa->name; isa++)
        test_check_on_cpu(&c->family, isa->name, c->kernel);
}

int main(int argc, char **argv)
{
    static const exact_case cases[] = {
        {{"pointwise", pointwise, "conv", 40}, "gemm_int8"},
        {{"windowed", windowed, "conv", 30}, "gemm_int8"},
        {{"depthwise", depthwise, "conv", 40}, "depthwise_int8"},
        {{"block", block, "conv", 30}, "separable_int8"},
    };
    struct CMUnitTest tests[PT_COUNT(cases)];
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        tests[i] =
            (struct CMUnitTest){cases[i].family.name, is_exact, NULL, NULL, (void *)&cases[i]};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
