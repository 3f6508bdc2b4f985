/* Every shader against the scalar reference. Compiling pipelines takes most of the time on a
 * software device, so that gets fewer seeds of each family than a real one. */
#include "cases.h"
#include "runtime/device.h"
#include "validation.h"
#include "vulkan/kernels/tiling.h"

#include <math.h>

enum { SOFTWARE_SEEDS = 2, HARDWARE_SEEDS = 8 };

static void compare_families(pteron_device *device, const test_family *family)
{
    for (; family->name; family++)
        test_compare_family(device, family,
                            device->info.is_software ? SOFTWARE_SEEDS : HARDWARE_SEEDS);
}

static void kernels_match(void **state)
{
    compare_families(*state, test_kernel_families);
}

static void products_match(void **state)
{
    compare_families(*state, test_product_families);
}

static void compare(pteron_device *device, test_build build, const void *context, double tolerance)
{
    test_compare(device, &(test_comparison){build, context, .tolerance = tolerance});
}

/* ---- What the families do not reach ---- */

typedef struct tiling {
    int64_t cores;
    pt_vk_sizes sizes;
    pt_vk_tile tile;
    bool splits;
} tiling;

static void residual_layer(test_builder *t)
{
    const pt_vk_sizes *s = &((const tiling *)t->context)->sizes;
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, s->rows, s->depth), -1, 1);
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, s->columns, s->depth), -1, 1);
    pt_value *bias = test_constant(t, PTERON_FLOAT32, SHAPE(t, s->columns), -1, 1);
    pt_value *skip = test_input(t, PTERON_FLOAT32, SHAPE(t, s->rows, s->columns), -1, 1);
    pt_output(t->g, pt_add(t->g, pt_linear(t->g, x, w, bias), skip));
}

static void large_tiles_and_split_depths_match(void **state)
{
    static const tiling tilings[] = {
        {2, {1, 250, 60, 36}, {8, 2, 16}},         {2, {1, 220, 62, 44}, {7, 2, 16}},
        {2, {1, 120, 30, 92}, {4, 1, 32}},         {64, {1, 30, 28, 188}, {1, 1, 64}},
        {16, {1, 30, 28, 2001}, {2, 1, 32}, true},
    };
    pteron_device *device = *state;
    pt_vk_device *vulkan = pt_vk_device_of(device->main);
    pt_vk_limits own = vulkan->limits;
    for (const tiling *row = tilings; row < tilings + PT_COUNT(tilings); row++) {
        vulkan->limits.cores = row->cores;
        pt_vk_pass pass = {{PT_VK_TILES}};
        pt_vk_fit_tiles(vulkan, &pass, row->sizes);
        pt_vk_tile tile = pt_vk_tile_of(&pass);
        assert_memory_equal(&tile, &row->tile, sizeof tile);
        assert_int_equal(pt_vk_cut_tiles(vulkan, &pass, row->sizes).splits > 1, row->splits);
        compare(device, residual_layer, row, 2e-5);
    }
    vulkan->limits = own;
}

static void long_axes(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = test_input(t, PTERON_INT32, SHAPE(t, 2, 9001), -2000, 2000);
    pt_value *picks = test_input(t, PTERON_INT64, SHAPE(t, 1200), 0, 40);
    pt_value *updates = test_input(t, PTERON_INT32, SHAPE(t, 2, 1200), -99, 99);
    pt_output(g, pt_scan(g, x, PT_COMBINE_SUM, 1));
    pt_output(g, pt_arg_reduce(g, x, PT_COMBINE_MAX, 1, false));
    pt_output(g, pt_scatter(g, x, 1, &picks, 1, false, updates, PT_COMBINE_SET));
    pt_output(g, pt_nonzero(g, test_input(t, PTERON_BOOL, SHAPE(t, 3, 50, 31), 0, 1)));

    pt_value *parts[CONCAT_PARTS + 2];
    for (int64_t i = 0; i < (int64_t)PT_COUNT(parts); i++)
        parts[i] = pt_slice(g, x, 1, pt_int_of(g, 100 * i), pt_int_of(g, i + 1), 1);
    pt_output(g, pt_concat(g, parts, PT_COUNT(parts), 1));
}

static void long_axes_take_several_passes(void **state)
{
    compare(*state, long_axes, NULL, 0);
}

/* The plan makes such a view dense, so the kernel must not read the constant itself. */
static void stretched_constant(test_builder *t)
{
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 6, 5), -1, 1);
    pt_value *picks = test_input(t, PTERON_INT64, SHAPE(t, 4), 0, 5);
    pt_value *fill = pt_real(t->g, PTERON_FLOAT32, 7);
    pt_output(t->g, pt_scatter(t->g, x, 0, &picks, 1, false, fill, PT_COMBINE_SET));
}

static void a_copied_constant_is_read_from_its_copy(void **state)
{
    compare(*state, stretched_constant, NULL, 0);
}

static void sorts_and_transforms(test_builder *t)
{
    pt_graph *g = t->g;
    static const int64_t lengths[] = {1, 37, 400, 17 * 19};
    pt_shape shape = *SHAPE(t, 3, 1);
    shape.dim[1] = test_extent(t, 5, 300, 77);
    pt_value *ties = test_input(t, PTERON_INT8, &shape, -9, 9);
    pt_indexed top = pt_sort(g, ties, 1, pt_int_of(g, 5), true);
    pt_output(g, top.values);
    pt_output(g, top.indices);
    for (size_t i = 0; i < PT_COUNT(lengths); i++) {
        pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 2, lengths[i], 2), -1, 1);
        pt_output(g, pt_fft(g, x, 1, i % 2));
    }
}

static void sort_and_fft_match(void **state)
{
    test_compare(*state, &(test_comparison){sorts_and_transforms, .rounds = 4, .tolerance = 1e-5});
}

static void integer_products(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *a = test_input(t, PTERON_INT64, SHAPE(t, 2, 3, 7), -1e12, 1e12);
    pt_output(g, pt_matmul(g, a, test_input(t, PTERON_INT64, SHAPE(t, 2, 7, 5), -1e12, 1e12)));
    pt_value *x = test_input(t, PTERON_INT8, SHAPE(t, 1, 5, 6, 4), -128, 127);
    pt_value *w = test_constant(t, PTERON_INT8, SHAPE(t, 6, 3, 2, 2), -128, 127);
    pt_value *bias = test_constant(t, PTERON_INT8, SHAPE(t, 6), -128, 127);
    pt_output(g, pt_conv(g, x, w, bias, &(pt_conv_attrs){{.before = {1, 1}}, .groups = 2}));
}

static void integer_products_are_exact(void **state)
{
    compare(*state, integer_products, NULL, 0);
}

/* One NaN or infinity, at a place that the seed chooses, and a row with nothing to attend to. */
static void unusual_elements(test_builder *t)
{
    enum { SIDE = 4, CHANNELS = 21, COUNT = SIDE * SIDE * CHANNELS };
    static const float unusual[] = {NAN, INFINITY, -INFINITY};
    float elements[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        elements[i] = i < CHANNELS ? -INFINITY : (float)test_real(&t->rng, -2, 2);
    elements[test_int(&t->rng, CHANNELS, COUNT - 1)] = unusual[test_int(&t->rng, 0, 2)];

    pt_graph *g = t->g;
    pt_value *x = test_input_of(t, PTERON_FLOAT32, SHAPE(t, 1, SIDE, SIDE, CHANNELS), elements);
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 5, CHANNELS), 0.1, 1);
    pt_indexed pooled =
        pt_pool(g, x, &(pt_pool_attrs){{{2, 2}}, PT_COMBINE_MAX, .indices = 1}, NULL);
    pt_output(g, pooled.values);
    pt_output(g, pooled.indices);
    pt_output(g, pt_reduce(g, x, PT_COMBINE_MIN, 6, true));
    pt_output(g, pt_arg_reduce(g, x, PT_COMBINE_MAX, 3, true));
    pt_output(g, pt_sort(g, x, 3, pt_int_of(g, CHANNELS), false).indices);
    pt_output(g, pt_softmax(g, x, 3, (pt_softmax_attrs){.safe = 1}));
    pt_output(g, pt_clamp(g, pt_linear(g, x, w, NULL), 0, 6));

    pt_value *q = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, SIDE, SIDE, 8), -1, 1);
    pt_value *k = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 2, CHANNELS, 8), -1, 1);
    pt_output(g, pt_attention(g, q, k, k, x, NULL, (pt_attention_attrs){1}));
}

static void nans_and_infinities_pass_through(void **state)
{
    for (uint64_t seed = 0; seed < 12; seed++)
        test_compare(*state, &(test_comparison){unusual_elements, .seed = seed, .tolerance = 1e-5});
}

typedef struct selection {
    int64_t length, kept, values;
} selection;

static void top_of_few_values(test_builder *t)
{
    const selection *s = t->context;
    pt_value *x = test_input(t, PTERON_INT32, SHAPE(t, 6, s->length), 0, (double)s->values);
    pt_output(t->g, pt_top_k(t->g, x, 1, pt_int_of(t->g, s->kept), true).indices);
}

static void top_k_breaks_ties_as_the_cpu_does(void **state)
{
    static const selection selections[] = {
        {1, 1, 1},      {3, 2, 1},     {10, 3, 4},     {50, 1, 9},      {90, 40, 20},
        {300, 300, 70}, {640, 10, 99}, {700, 9, 5000}, {1500, 30, 200}, {4500, 20, 900},
    };
    pteron_device *cpu = test_device("cpu", 1);
    for (const selection *s = selections; s < selections + PT_COUNT(selections); s++) {
        test_run *got = test_prepare(*state, top_of_few_values, s, 0);
        test_run *wanted = test_prepare(cpu, top_of_few_values, s, 0);
        assert_int_equal(test_execute(got), PTERON_OK);
        assert_int_equal(test_execute(wanted), PTERON_OK);
        assert_memory_equal(got->outputs->data, wanted->outputs->data,
                            pteron_tensor_bytes(wanted->outputs));
        test_run_free(got);
        test_run_free(wanted);
    }
    pteron_device_free(cpu);
}

/* An argument picks tests by name, with * for any letters. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        VALIDATED_TEST(kernels_match),
        VALIDATED_TEST(products_match),
        VALIDATED_TEST(large_tiles_and_split_depths_match),
        VALIDATED_TEST(long_axes_take_several_passes),
        VALIDATED_TEST(a_copied_constant_is_read_from_its_copy),
        VALIDATED_TEST(sort_and_fft_match),
        VALIDATED_TEST(top_k_breaks_ties_as_the_cpu_does),
        VALIDATED_TEST(integer_products_are_exact),
        VALIDATED_TEST(nans_and_infinities_pass_through),
    };
    return cmocka_run_group_tests(tests, test_validation_start, test_validation_stop);
}
