/* The CPU's joins against the scalar reference, and against themselves at other thread counts. */
#include "cpu_checks.h"

#include <math.h>

static pt_value *conv(test_builder *t, pt_value *x, int64_t outputs, int64_t size,
                      pt_conv_attrs attrs)
{
    int64_t channels = x->shape.dim[3]->offset / (attrs.groups ? attrs.groups : 1);
    double bound = 1.5 / sqrt((double)(size * size * channels));
    const pt_shape *w = SHAPE(t, outputs, size, size, channels);
    return pt_conv(t->g, x, test_constant(t, PTERON_FLOAT32, w, -bound, bound),
                   test_constant(t, PTERON_FLOAT32, SHAPE(t, outputs), -0.3, 0.3), &attrs);
}

static pt_value *activate(test_builder *t, pt_value *x)
{
    int64_t fn = PICK(t, PT_FN_CLAMP, PT_FN_SILU, PT_FN_HARDSWISH, PT_FN_MUL, PT_FN_COUNT);
    if (fn == PT_FN_MUL)
        return pt_mul(t->g, x,
                      test_constant(t, PTERON_FLOAT32, SHAPE(t, x->shape.dim[3]->offset), 0.5, 1));
    if (fn == PT_FN_CLAMP)
        return pt_clamp(t->g, x, 0, 0.8);
    return fn == PT_FN_COUNT ? x : pt_unary(t->g, (pt_fn)fn, x);
}

/* Padding may be wider than the kernel, and a stride longer. */
static pt_value *depthwise(test_builder *t, pt_value *x)
{
    int64_t channels = x->shape.dim[3]->offset, size = PICK(t, 1, 2, 3, 3, 3, 5, 5, 7);
    pt_conv_attrs attrs = {.groups = (int32_t)channels};
    attrs.window.padding = test_one_in(t, 4) ? PT_PADDING_EXPLICIT : PT_PADDING_SAME_AFTER;
    for (int axis = 0; axis < 2; axis++) {
        attrs.window.stride[axis] = (int32_t)PICK(t, 1, 1, 1, 2, 2, 3);
        attrs.window.dilation[axis] = (int32_t)PICK(t, 1, 1, 1, 1, 2);
        if (attrs.window.padding == PT_PADDING_EXPLICIT) {
            attrs.window.before[axis] = (int32_t)PICK(t, 1, size, size + 4);
            attrs.window.after[axis] = (int32_t)(2 * size);
        }
    }
    return activate(t, conv(t, x, channels, size, attrs));
}

static pt_value *excite(test_builder *t, pt_value *x)
{
    pt_value *mean = pt_reduce(t->g, x, PT_COMBINE_MEAN, 6, true);
    pt_value *gate = conv(t, activate(t, conv(t, mean, 8, 1, (pt_conv_attrs){0})),
                          x->shape.dim[3]->offset, 1, (pt_conv_attrs){0});
    return pt_mul(t->g, x, pt_unary(t->g, PT_FN_SIGMOID, gate));
}

/* Any of an inverted residual block's steps may be missing, or have a second reader. */
static void block(test_builder *t)
{
    bool is_large = test_one_in(t, 2);
    int64_t wide = is_large ? PICK(t, 6, 16, 40, 72) : PICK(t, 24, 96, 136);
    pt_shape shape =
        *SHAPE(t, PICK(t, 1, 1, 2, 3), 1, 1, is_large ? PICK(t, 3, 8) : PICK(t, 8, 50));
    shape.dim[1] = is_large ? test_any_extent(t, 12, 34) : test_any_extent(t, 1, 9);
    shape.dim[2] = is_large ? test_any_extent(t, 12, 26) : test_any_extent(t, 1, 8);
    pt_value *x = test_viewed_input(t, PTERON_FLOAT32, &shape, -1, 1);
    if (!test_one_in(t, 4)) {
        int32_t size = is_large && test_one_in(t, 4) ? 3 : 1, stride = (int32_t)PICK(t, 1, 1, 1, 2);
        pt_window window = {.stride = {stride, stride}, .padding = PT_PADDING_SAME_AFTER};
        x = activate(t, conv(t, x, wide, size, (pt_conv_attrs){window}));
    }
    if (test_one_in(t, 12))
        pt_output(t->g, x);
    x = depthwise(t, x);
    int64_t end = test_between(t, 0, 9);
    if (end <= 1)
        pt_output(t->g, end ? x : pt_reduce(t->g, x, PT_COMBINE_MEAN, 6, true));
    if (end == 0)
        return;
    x = conv(t, end <= 4 ? excite(t, x) : x, is_large ? PICK(t, 2, 16) : PICK(t, 24, 83), 1,
             (pt_conv_attrs){0});
    pt_output(t->g, test_any_epilogue(t, x));
}

/* A map with any operands, before a pointwise conv. */
static void mapped_conv(test_builder *t)
{
    pt_shape shape = *SHAPE(t, PICK(t, 1, 3), 1, 1, PICK(t, 5, 64, 100)), other = shape;
    for (int axis = 1; axis < 3; axis++)
        other.dim[axis] = shape.dim[axis] = test_any_extent(t, 1, 12);
    for (int axis = 0; axis < 4; axis++)
        other.dim[axis] = test_one_in(t, 3) ? pt_int_of(t->g, 1) : shape.dim[axis];
    pt_value *x = test_viewed_input(t, PTERON_FLOAT32, &shape, -1, 1);
    x = pt_add(t->g, x, test_viewed_input(t, PTERON_FLOAT32, &other, -1, 1));
    pt_output(t->g, test_any_epilogue(t, conv(t, x, PICK(t, 1, 24, 90), 1, (pt_conv_attrs){0})));
}

/* Pictures that a join leaves to its steps' own kernels: none at all, or a very wide one. */
static void odd_block(test_builder *t)
{
    pt_shape shape = *SHAPE(t, 1, 2, PICK(t, 3, 1030), 3);
    shape.dim[0] = test_extent(t, 0, 1, 1);
    pt_value *x = conv(t, test_input(t, PTERON_FLOAT32, &shape, -1, 1), 8, 1, (pt_conv_attrs){0});
    x = depthwise(t, x);
    pt_output(t->g, conv(t, test_one_in(t, 2) ? excite(t, x) : x, 4, 1, (pt_conv_attrs){0}));
}

static void separable_blocks_are_right(void **state)
{
    (void)state;
    test_check_on_cpu(&(test_family){"block", block, "conv", 60, 2e-5, 1}, "", "separable");
    test_check_on_cpu(&(test_family){"block", block, "conv", 15, 2e-5, 1}, "avx2", "gated_gemm");
    test_check_on_cpu(&(test_family){"odd block", odd_block, "conv", 10, 2e-5}, "", "separable");
}

static void mapped_convs_are_right(void **state)
{
    (void)state;
    test_check_on_cpu(&(test_family){"map", mapped_conv, "conv", 25, 2e-5, 1}, "", "gated_gemm");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(separable_blocks_are_right),
        cmocka_unit_test(mapped_convs_are_right),
    };
    return cmocka_run_group_tests_name("cpu joins", tests, NULL, NULL);
}
