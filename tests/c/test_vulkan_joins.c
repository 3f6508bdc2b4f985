/* The Vulkan back end's joins against the scalar reference, and the forms that its kernels take
 * only on a device with many cores. Odd seeds run without subgroup operations. */
#include "cases.h"
#include "runtime/device.h"
#include "validation.h"
#include "vulkan/device.h"

#include <math.h>
#include <string.h>

enum { SOFTWARE_SEEDS = 3, HARDWARE_SEEDS = 16, MANY_CORES = 64 };

typedef struct family {
    test_build build;
    const char *kernel; /* That some step must have. */
    double tolerance;
} family;

static bool has_kernel(const test_run *run, const char *kernel)
{
    bool found = false;
    for (size_t i = 0; test_step(run, i); i++)
        found |= strcmp(test_step(run, i)->kernel, kernel) == 0;
    return found;
}

static void check_plan(pteron_device *device, const family *f, uint64_t seed)
{
    test_run *runs[2];
    for (size_t i = 0; i < PT_COUNT(runs); i++) {
        runs[i] = test_prepare(device, f->build, NULL, seed);
        assert_int_equal(test_execute(runs[i]), PTERON_OK);
    }
    if (!has_kernel(runs[0], f->kernel)) {
        test_print(runs[0]);
        fail_msg("seed %d: no step is %s", (int)seed, f->kernel);
    }
    const pteron_tensor *result = runs[0]->outputs;
    size_t size = pt_dtype_size(result->dtype);
    for (int axis = 0; axis < (int)result->rank; axis++)
        size *= (size_t)result->shape[axis];
    assert_memory_equal(result->data, runs[1]->outputs->data, size);
    test_run_free(runs[0]);
    test_run_free(runs[1]);
}

static void compare(pteron_device *device, const family *f)
{
    pt_vk_device *vulkan = pt_vk_device_of(device->main);
    int64_t cores = vulkan->limits.cores;
    bool shuffles = vulkan->abilities.shuffles;
    uint64_t seeds = device->info.is_software ? SOFTWARE_SEEDS : HARDWARE_SEEDS;
    vulkan->limits.cores = MANY_CORES;
    for (uint64_t seed = 0; seed < seeds; seed++) {
        vulkan->abilities.shuffles = shuffles && seed % 2 == 0;
        check_plan(device, f, seed);
        test_compare(device, &(test_comparison){f->build, NULL, seed, 2, f->tolerance, 1});
    }
    vulkan->limits.cores = cores;
    vulkan->abilities.shuffles = shuffles;
}

static pt_value *floats(test_builder *t, const pt_shape *shape)
{
    return test_input(t, PTERON_FLOAT32, shape, -1, 1);
}

static pt_value *weights(test_builder *t, const pt_shape *shape, int64_t depth)
{
    double size = 2 / sqrt((double)depth);
    return test_constant(t, PTERON_FLOAT32, shape, -size, size);
}

static pt_value *any_bias(test_builder *t, int64_t outputs)
{
    return test_one_in(t, 3) ? NULL : weights(t, SHAPE(t, outputs), 16);
}

/* ---- Products of few rows ---- */

/* The first round has few rows, and where they vary the second may have many. */
static pt_value *few_rows(test_builder *t, int64_t depth)
{
    pt_shape shape = *SHAPE(t, 1, test_between(t, 1, 4), depth);
    if (test_one_in(t, 3))
        shape.dim[1] = test_extent(t, 1, 9, 2);
    return test_input(t, PTERON_FLOAT32, &shape, -1, 2);
}

static pt_value *any_norm(test_builder *t, pt_value *x, int64_t depth)
{
    x = pt_norm(t->g, x, 1U << 2, (pt_norm_attrs){1e-5F, test_one_in(t, 2)});
    if (!test_one_in(t, 4))
        x = pt_mul(t->g, x, test_constant(t, PTERON_FLOAT32, SHAPE(t, depth), 0.5, 1.5));
    return test_one_in(t, 2) ? pt_add(t->g, weights(t, SHAPE(t, depth), 16), x) : x;
}

static pt_value *requantized(test_builder *t, pt_value *x)
{
    bool is_symmetric = test_one_in(t, 3);
    int64_t low = INT8_MIN + is_symmetric;
    pt_qparams q = pt_choose_qparams(t->g, x, 1U << 2, low, INT8_MAX, 1e-6, is_symmetric);
    x = pt_quantize(t->g, x, q.scale, q.zero, PTERON_INT8, low, INT8_MAX);
    return pt_dequantize(t->g, x, q.scale, q.zero);
}

typedef struct layer {
    pteron_dtype dtype;
    int64_t depth, outputs, blocks;
    bool has_zeros;
} layer;

static layer any_layer(test_builder *t, int64_t depth, bool is_integer)
{
    int64_t narrow = PICK(t, PTERON_UINT4, PTERON_INT4, PTERON_INT8, PTERON_UINT2);
    int64_t dtype = is_integer ? narrow : PICK(t, narrow, PTERON_FLOAT32, PTERON_FLOAT16);
    return (layer){(pteron_dtype)dtype, depth, PICK(t, 6, 24, 40), PICK(t, 1, depth / 16, 2),
                   test_one_in(t, 3)};
}

static pt_value *apply_layer(test_builder *t, const layer *l, pt_value *x)
{
    const pt_shape *shape = SHAPE(t, l->outputs, l->depth),
                   *table = SHAPE(t, l->outputs, l->blocks);
    if (pt_is_float(l->dtype)) {
        pt_value *w = pt_widen(t->g, test_constant(t, l->dtype, shape, -0.1, 0.1));
        return pt_linear(t->g, x, w, any_bias(t, l->outputs));
    }
    double low = (double)pt_dtype_min(l->dtype), high = (double)pt_dtype_max(l->dtype);
    double middle = ceil((low + high) / 2), size = 2 / sqrt((double)l->depth) / (high - low);
    pt_value *levels = test_constant(t, l->dtype, shape, low, high);
    pt_value *scale = test_constant(t, PTERON_BFLOAT16, table, size, 2 * size);
    pt_value *zero = l->has_zeros ? test_constant(t, PTERON_INT8, table, middle - 1, middle + 1)
                                  : pt_real(t->g, PTERON_FLOAT32, middle);
    pt_value *w = pt_dequantize(t->g, levels, scale, zero);
    return pt_linear(t->g, x, w, any_bias(t, l->outputs));
}

static void projections(test_builder *t, pt_value *x, int64_t depth, bool quantizes)
{
    layer l = any_layer(t, depth, quantizes);
    x = quantizes ? requantized(t, x) : x;
    pt_value *first = apply_layer(t, &l, x), *second = apply_layer(t, &l, x);
    if (test_one_in(t, 2)) {
        pt_output(t->g, pt_mul(t->g, pt_unary(t->g, PT_FN_SILU, first), second));
        return;
    }
    pt_output(t->g, pt_add(t->g, first, floats(t, SHAPE(t, l.outputs))));
    pt_output(t->g, second);
}

static void normalized(test_builder *t)
{
    int64_t depth = PICK(t, 32, 96, 544, 2080);
    pt_value *x = any_norm(t, few_rows(t, depth), depth);
    projections(t, x, depth, false);
    if (test_one_in(t, 4))
        pt_output(t->g, x);
}

static void quantized(test_builder *t)
{
    int64_t depth = PICK(t, 32, 96, 544, 2080);
    projections(t, few_rows(t, depth), depth, true);
}

static void normalized_and_quantized(test_builder *t)
{
    int64_t depth = PICK(t, 96, 544);
    projections(t, any_norm(t, few_rows(t, depth), depth), depth, true);
}

static void products_take_in_a_norm(void **state)
{
    compare(*state, &(family){normalized, "joined_matvec", 2e-5});
}

/* After a norm, an element that lies between two levels may be rounded to the other. */
static void products_take_in_quantization(void **state)
{
    compare(*state, &(family){quantized, "joined_matvec", 2e-5});
    compare(*state, &(family){normalized_and_quantized, "joined_matvec", 4e-3});
}

/* ---- Attention over a cache ---- */

static pt_value *split_attention(test_builder *t, int64_t heads, int64_t width)
{
    int64_t keys = test_between(t, 257, 700), depth = PICK(t, 8, 72);
    pt_value *q = floats(t, SHAPE(t, 1, heads, test_between(t, 1, 2), depth));
    pt_value *k = floats(t, SHAPE(t, 1, 2, keys, depth));
    pt_value *v = floats(t, SHAPE(t, 1, 2, keys, width));
    pt_attention_attrs attrs = {0.5F, .safe = 1};
    if (test_one_in(t, 3))
        return pt_attention(t->g, q, k, v, test_input(t, PTERON_BOOL, SHAPE(t, keys), 0, 1), NULL,
                            attrs);
    double last = (double)PICK(t, 5, keys - 2);
    pt_int position = pt_item(t->g, test_input(t, PTERON_INT64, SHAPE(t, 1), 0, last), 0);
    return pt_attention(t->g, q, k, v, NULL, position, attrs);
}

static void attention_alone(test_builder *t)
{
    pt_output(t->g, split_attention(t, 2, PICK(t, 6, 16, 70)));
}

static void projected_attention(test_builder *t)
{
    int64_t heads = PICK(t, 2, 4), width = PICK(t, 16, 80);
    pt_value *x = pt_swap_axes(t->g, split_attention(t, heads, width), 1, 2);
    layer l = any_layer(t, heads * width, false);
    pt_output(t->g, apply_layer(t, &l, pt_flatten(t->g, x, 2, 3)));
}

static void split_attention_is_merged(void **state)
{
    compare(*state, &(family){attention_alone, "attention", 2e-5});
    compare(*state, &(family){projected_attention, "joined_matvec", 2e-5});
}

enum { CACHE_PLACES = 9 };

static void write_rotated(test_builder *t, pt_int tokens, double first, double last)
{
    pt_graph *g = t->g;
    int64_t axis = test_between(t, 1, 2);
    pt_shape keys = *SHAPE(t, 2, 1, 3, 8), table = *SHAPE(t, 1, 1, 1, PICK(t, 4, 8));
    keys.dim[1] = table.dim[1] = tokens;
    pt_value *x = floats(t, &keys), *cos = floats(t, &table), *sin = floats(t, &table);
    pt_value *places = test_input(t, PTERON_INT64, &(pt_shape){1, {tokens}}, first, last);
    const pt_state *cache = pt_state_declare(
        g, "cache", PTERON_FLOAT32,
        axis == 1 ? SHAPE(t, 2, CACHE_PLACES, 3, 8) : SHAPE(t, 2, 3, CACHE_PLACES, 8), NULL);
    pt_value *rotated = pt_swap_axes(g, pt_rope(g, x, cos, sin, test_one_in(t, 2)), 1, axis);
    pt_value *written =
        pt_scatter(g, pt_state_read(g, cache), axis, &places, 1, true, rotated, PT_COMBINE_SET);
    pt_state_write(g, cache, written);
    pt_output(g, pt_unary(g, PT_FN_NEG, written));
}

static void cached_keys(test_builder *t)
{
    pt_int tokens = test_one_in(t, 2) ? test_extent(t, 1, 2, 2) : pt_int_of(t->g, 1);
    write_rotated(t, tokens, -CACHE_PLACES, CACHE_PLACES - 1);
}

static void key_past_the_cache(test_builder *t)
{
    write_rotated(t, pt_int_of(t->g, 1), CACHE_PLACES, CACHE_PLACES);
}

static void rope_writes_to_the_cache(void **state)
{
    compare(*state, &(family){cached_keys, "joined_rope", 1e-6});
    test_run *run = test_prepare(*state, key_past_the_cache, NULL, 0);
    assert_int_equal(test_execute(run), PTERON_BAD_INPUT);
    assert_non_null(strstr(run->error.message, "is 9, wanted -9 to 8"));
    test_run_free(run);
}

/* ---- Matmuls of the same rows ---- */

/* The greatest depth is split. */
static void sibling_layers(test_builder *t)
{
    int64_t depth = PICK(t, 10, 48, 1500), outputs = PICK(t, 6, 24, 40);
    pt_shape shape = *SHAPE(t, 1, depth);
    shape.dim[0] = test_any_extent(t, 5, 40);
    pt_value *x = floats(t, &shape), *results[4];
    size_t count = (size_t)test_between(t, 2, PT_COUNT(results));
    for (size_t i = 0; i < count; i++) {
        pt_value *w = weights(t, SHAPE(t, outputs, depth), depth);
        results[i] = pt_linear(t->g, x, w, any_bias(t, outputs));
    }
    pt_output(t->g, pt_concat(t->g, results, count, 1));
}

static void siblings_are_one_batch(void **state)
{
    compare(*state, &(family){sibling_layers, "joined_matmuls", 2e-5});
}

/* ---- Inverted bottlenecks ---- */

static pt_value *any_activation(test_builder *t, pt_value *x)
{
    int64_t kind = test_between(t, 0, 4);
    if (kind < 2)
        return kind ? pt_div(t->g, pt_clamp(t->g, x, 0, 6), pt_real(t->g, PTERON_FLOAT32, 6)) : x;
    return pt_unary(t->g, (pt_fn)PICK(t, PT_FN_HARDSWISH, PT_FN_SILU, PT_FN_SIGMOID), x);
}

static pt_value *pointwise(test_builder *t, pt_value *x, int64_t depth, int64_t outputs)
{
    pt_value *w = weights(t, SHAPE(t, outputs, 1, 1, depth), depth);
    return any_activation(t, pt_conv(t->g, x, w, any_bias(t, outputs), &(pt_conv_attrs){0}));
}

static void squeeze_and_excite(test_builder *t)
{
    int64_t channels = PICK(t, 4, 40, 72), hidden = PICK(t, 1, 6, 24, 70);
    pt_shape shape = *SHAPE(t, test_between(t, 1, 2), 1, PICK(t, 1, 7, 23), channels);
    shape.dim[1] = test_any_extent(t, 2, 14);
    pt_value *x = floats(t, &shape);
    pt_value *gates = pt_reduce(t->g, x, PT_COMBINE_MEAN, 6, true);
    gates = pointwise(t, pointwise(t, gates, channels, hidden), hidden, channels);
    pt_output(t->g, test_one_in(t, 2) ? pt_mul(t->g, gates, x) : pt_mul(t->g, x, gates));
}

static void expand_and_filter(test_builder *t)
{
    int64_t depth = PICK(t, 4, 24, 44), channels = PICK(t, 8, 20, 52);
    int32_t size = (int32_t)PICK(t, 2, 3, 3, 5), stride = (int32_t)test_between(t, 1, 2);
    int64_t height = test_between(t, size, 20), width = test_between(t, size, 20);
    pt_value *x = floats(t, SHAPE(t, test_between(t, 1, 2), height, width, depth));
    pt_conv_attrs attrs = {{.stride = {stride, stride}, .before = {size / 2}, .after = {0, 1}},
                           (int32_t)channels};
    attrs.window.padding = (pt_padding)PICK(t, PT_PADDING_EXPLICIT, PT_PADDING_SAME_AFTER);
    x = pointwise(t, x, depth, channels);
    pt_value *w = weights(t, SHAPE(t, channels, size, size, 1), (int64_t)size * size);
    x = pt_conv(t->g, x, w, any_bias(t, channels), &attrs);
    pt_output(t->g, any_activation(t, x));
}

static void bottlenecks_are_joined(void **state)
{
    compare(*state, &(family){squeeze_and_excite, "squeeze_excite", 2e-5});
    compare(*state, &(family){expand_and_filter, "expand_depthwise", 2e-5});
}

/* ---- Rows in registers, and windows in one round of loads ---- */

static void held_rows(test_builder *t)
{
    int64_t length = PICK(t, 3, 50, 768, 2100);
    pt_value *x = floats(t, SHAPE(t, 2, 3, length));
    pt_output(t->g, any_norm(t, x, length));
    pt_output(t->g, pt_softmax(t->g, x, 2, (pt_softmax_attrs){.log = test_one_in(t, 2)}));
}

static void pooled_vectors(test_builder *t)
{
    int32_t size = (int32_t)test_between(t, 2, 4);
    pt_pool_attrs attrs = {{{size, 3}, {2, 2}, .before = {1, 1}, .after = {1, 0}},
                           (pt_combine)PICK(t, PT_COMBINE_MAX, PT_COMBINE_MEAN),
                           .counts_padding = test_one_in(t, 2)};
    pt_output(t->g, pt_pool(t->g, floats(t, SHAPE(t, 2, 9, 8, 12)), &attrs, NULL).values);
}

/* All its sizes are known ahead. */
static void fixed_depthwise(test_builder *t)
{
    int32_t channels = (int32_t)PICK(t, 8, 6), outputs = channels * (int32_t)PICK(t, 1, 1, 2);
    pt_conv_attrs attrs = {{.stride = {2, 1}, .dilation = {1, 2}, .padding = PT_PADDING_SAME_AFTER},
                           channels};
    pt_value *x = floats(t, SHAPE(t, 2, 10, 7, channels));
    pt_output(t->g, pt_conv(t->g, x, weights(t, SHAPE(t, outputs, 3, 2, 1), 6), NULL, &attrs));
}

static void loads_are_unrolled(void **state)
{
    compare(*state, &(family){held_rows, "norm", 1e-5});
    compare(*state, &(family){pooled_vectors, "pool", 1e-5});
    compare(*state, &(family){fixed_depthwise, "depthwise", 2e-5});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VALIDATED_TEST(products_take_in_a_norm),   VALIDATED_TEST(products_take_in_quantization),
        VALIDATED_TEST(split_attention_is_merged), VALIDATED_TEST(rope_writes_to_the_cache),
        VALIDATED_TEST(bottlenecks_are_joined),    VALIDATED_TEST(loads_are_unrolled),
        VALIDATED_TEST(siblings_are_one_batch),
    };
    return cmocka_run_group_tests(tests, test_validation_start, test_validation_stop);
}
