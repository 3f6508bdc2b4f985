/* Halves and integer sums on each tier that the device has, against the scalar reference. */
#include "layers.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "validation.h"
#include "vulkan/kernels/matrices.h"

#include <math.h>
#include <stdlib.h>

/* A software device's time goes into compiling, so it gets a sample. */
enum { SOFTWARE_SEEDS = 1, SOFTWARE_FAMILY_STEP = 3, HARDWARE_SEEDS = 3 };

static const char *const tier_names[PT_VK_TIERS] = {"plain", "dot", "khr", "nv2"};

/* Each is NULL if the device lacks that tier. */
static pteron_device *devices[PT_VK_TIERS];

static pt_vk_device *vulkan_of(pteron_device *device)
{
    return pt_vk_device_of(device->main);
}

static int open_tiers(void **state)
{
    test_validation_start(state);
    pt_vk_tier highest = vulkan_of(*state)->abilities.tier;
    devices[highest] = *state;
    for (pt_vk_tier tier = PT_VK_TIER_PLAIN; tier < highest; tier++) {
        setenv("PTERON_VULKAN_TIER", tier_names[tier], 1);
        devices[tier] = test_device("vulkan", 1);
        assert_int_equal(vulkan_of(devices[tier])->abilities.tier, tier);
    }
    vulkan_of(*state)->is_probed = true; /* The direct shaders have tests of their own. */
    print_message("%s\n", devices[highest]->info.description);
    return 0;
}

static int close_tiers(void **state)
{
    for (size_t tier = 0; devices[tier] != *state; tier++)
        pteron_device_free(devices[tier]);
    return test_validation_stop(state);
}

/* The dot tier multiplies halves as the plain one does. */
static bool is_tried_in_halves(int tier)
{
    return devices[tier] && tier != PT_VK_TIER_DOT;
}

/* Each tier takes other seeds. */
static void compare_seeds(int tier, test_build build)
{
    uint64_t seeds = devices[tier]->info.is_software ? SOFTWARE_SEEDS : HARDWARE_SEEDS;
    for (uint64_t seed = 0; seed < seeds; seed++)
        test_compare_in_halves(devices[tier], build, NULL, seed * PT_VK_TIERS + (uint64_t)tier);
}

static void the_cap_must_name_a_tier(void **state)
{
    (void)state;
    pteron_device *device;
    pteron_error err;
    setenv("PTERON_VULKAN_TIER", "fast", 1);
    pteron_device_options options = {sizeof options, .name = "vulkan"};
    assert_int_equal(pteron_device_open(&options, &device, &err), PTERON_BAD_ARGUMENT);
    assert_non_null(strstr(err.message, "'fast', wanted one of plain, dot, khr, nv2"));
    unsetenv("PTERON_VULKAN_TIER");
}

static void families_match_in_halves(void **state)
{
    (void)state;
    for (int tier = 0; tier < PT_VK_TIERS; tier++) {
        if (!is_tried_in_halves(tier))
            continue;
        size_t step = devices[tier]->info.is_software ? SOFTWARE_FAMILY_STEP : 1;
        for (size_t i = 0; test_product_families[i].name; i++) {
            if (i % step == (size_t)tier % step)
                compare_seeds(tier, test_product_families[i].build);
        }
        compare_seeds(tier, test_family_named("attention")->build);
    }
}

/* ---- Layers in a row, between which the values are halves ---- */

static void layers_match_in_halves(void **state)
{
    (void)state;
    for (int tier = 0; tier < PT_VK_TIERS; tier++) {
        if (!is_tried_in_halves(tier))
            continue;
        compare_seeds(tier, test_picture_layers);
        compare_seeds(tier, test_token_layers);
    }
}

/* ---- Each tile of the matrix units ---- */

/* Leaves the device with a count of cores at which those sizes get the tile. */
static bool find_sizes(pt_vk_device *device, int choice, pt_vk_sizes *sizes)
{
    test_rng rng = {0};
    for (int tries = 0; tries < 5000; tries++) {
        device->limits.cores = test_int(&rng, 2, 8);
        *sizes = (pt_vk_sizes){1, test_int(&rng, 5, 260), 8 * test_int(&rng, 1, 16 + tries / 100),
                               8 * test_int(&rng, 6, 20 + tries / 20)};
        pt_vk_pass pass = {0};
        pt_vk_fit_matrices(device, &pass, &(pt_vk_matrix_job){*sizes, true, true});
        if (pt_vk_option(&pass, MATRIX_OPTION_CHOICE) == choice)
            return true;
    }
    return false;
}

/* A software device takes seconds to compile each, and gets only one. */
static void every_tile_matches(void **state)
{
    pteron_device *device = *state;
    pt_vk_device *vulkan = vulkan_of(device);
    if (vulkan->abilities.tier < PT_VK_TIER_KHR)
        skip();
    pt_vk_limits own = vulkan->limits;
    int compared = 0;
    for (int choice = 1; pt_vk_matrix_tiles[choice].rows; choice++) {
        pt_vk_sizes sizes;
        if ((device->info.is_software && compared) || !find_sizes(vulkan, choice, &sizes))
            continue;
        test_compare_in_halves(device, test_residual_layer,
                               &(test_layer_sizes){sizes.rows, sizes.columns, sizes.depth}, 0);
        compared++;
    }
    vulkan->limits = own;
    print_message("%d tiles\n", compared);
    assert_true(compared > 0);
}

/* Long enough for each of the tiles of attention, whose inputs are computed and so are halves. */
static void long_attention(test_builder *t)
{
    const int64_t *keys = t->context;
    pt_value *q = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 2, 70, 32), -1, 1);
    pt_value *k = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 1, *keys, 32), -1, 1);
    pt_value *mask = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 1, 70, *keys), -3, 0);
    pt_graph *g = t->g;
    pt_output(g, pt_attention(g, pt_unary(g, PT_FN_TANH, q), pt_unary(g, PT_FN_TANH, k),
                              pt_unary(g, PT_FN_ABS, k), mask, pt_int_of(g, *keys - 60),
                              (pt_attention_attrs){1}));
}

static void long_attention_matches(void **state)
{
    pt_vk_device *vulkan = vulkan_of(*state);
    pt_vk_limits own = vulkan->limits;
    test_compare_in_halves(*state, long_attention, &(int64_t){200}, 0);
    vulkan->limits.cores = 2;
    test_compare_in_halves(*state, long_attention, &(int64_t){200}, 0);
    test_compare_in_halves(*state, long_attention, &(int64_t){1100}, 0);
    vulkan->limits = own;
}

/* ---- What is kept in halves ---- */

static size_t count_results_in_halves(pteron_precision precision, test_build build)
{
    test_run *run = test_prepare_with(precision, devices[PT_VK_TIER_PLAIN], build, NULL, 0);
    const pt_stage *stage = test_executable(run)->schedule.stages.at[0];
    size_t count = 0;
    for (size_t i = 0; i < stage->step_count; i++)
        count += stage->steps[i].result_in_halves;
    test_run_free(run);
    return count;
}

static void only_what_products_read_is_kept_in_halves(void **state)
{
    (void)state;
    assert_int_equal(count_results_in_halves(PTERON_PRECISION_F16, test_picture_layers), 8);
    assert_int_equal(count_results_in_halves(PTERON_PRECISION_F32, test_picture_layers), 0);
}

/* Weights that are too large or too small, and positions that are too many. */
static void unfit_factors(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 9, 32), -1, 1);
    pt_output(g,
              pt_linear(g, x, test_constant(t, PTERON_FLOAT32, SHAPE(t, 8, 32), -1e5, 1e5), NULL));
    pt_output(
        g, pt_linear(g, x, test_constant(t, PTERON_FLOAT32, SHAPE(t, 8, 32), -1e-7, 1e-7), NULL));
    pt_value *positions = test_input(t, PTERON_FLOAT32, SHAPE(t, 9, 1), 1e5, 2e5);
    pt_output(g, pt_matmul(g, positions, test_constant(t, PTERON_FLOAT32, SHAPE(t, 1, 8), 0, 1)));
}

static void what_does_not_fit_a_half_stays_float32(void **state)
{
    test_compare(*state, &(test_comparison){unfit_factors, .tolerance = 2e-5,
                                            .precision = PTERON_PRECISION_F16});
}

/* ---- Integer sums ---- */

static void byte_families_match(void **state)
{
    (void)state;
    static const char *const names[] = {"int8 linear", "int8 conv", "transposed conv"};
    for (int tier = 0; tier <= PT_VK_TIER_DOT && devices[tier]; tier++) {
        for (size_t i = 0; i < PT_COUNT(names); i++)
            test_compare_family(devices[tier], test_family_named(names[i]),
                                devices[tier]->info.is_software ? 2 : 4 * HARDWARE_SEEDS);
    }
}

enum { BYTE_ROWS = 5, BYTE_COLUMNS = 4, BYTE_DEPTH = 8192 };

/* The first half of the depth takes the sums far past what a float holds, and the second takes them
 * back to 0 in another order. */
static void cancelling_bytes(test_builder *t)
{
    pt_graph *g = t->g;
    uint8_t x[BYTE_ROWS][BYTE_DEPTH];
    int8_t *w = PT_KEEP(g, int8_t, BYTE_DEPTH * BYTE_COLUMNS);
    for (int k = 0; k < BYTE_DEPTH / 2; k++) {
        int level = (int)test_between(t, 200, 255), weight = (int)test_between(t, 100, 127);
        for (int row = 0; row < BYTE_ROWS; row++)
            x[row][k] = x[row][BYTE_DEPTH / 2 + (k * 7 + 1) % (BYTE_DEPTH / 2)] = (uint8_t)level;
        memset(&w[k * BYTE_COLUMNS], weight, BYTE_COLUMNS);
        memset(&w[(BYTE_DEPTH / 2 + (k * 7 + 1) % (BYTE_DEPTH / 2)) * BYTE_COLUMNS], -weight,
               BYTE_COLUMNS);
    }
    pt_value *in[PT_PRODUCT_INPUTS] = {
        test_input_of(t, PTERON_UINT8, SHAPE(t, BYTE_ROWS, BYTE_DEPTH), x),
        pt_constant_kept(g, PTERON_INT8, SHAPE(t, BYTE_DEPTH, BYTE_COLUMNS),
                         (pt_bytes){(uint8_t *)w, BYTE_DEPTH * BYTE_COLUMNS}),
        [PT_PRODUCT_X_SCALE] = pt_to_rank(g, pt_real(g, PTERON_FLOAT32, 1), 1),
    };
    pt_output(g, pt_emit(g, &(pt_node){PT_OP_MATMUL, PT_PRODUCT_INPUTS, .in = in}));
}

static void sums_of_bytes_are_exact(void **state)
{
    (void)state;
    for (int tier = 0; tier <= PT_VK_TIER_DOT && devices[tier]; tier++) {
        pt_vk_limits own = vulkan_of(devices[tier])->limits;
        for (int64_t cores = 1; cores <= 16; cores *= 16) { /* The second splits the depth. */
            vulkan_of(devices[tier])->limits.cores = cores;
            test_run *run = test_prepare(devices[tier], cancelling_bytes, NULL, 0);
            assert_int_equal(test_execute(run), PTERON_OK);
            for (int64_t i = 0; i < (int64_t)BYTE_ROWS * BYTE_COLUMNS; i++)
                assert_true(test_element(run, 0, i) == 0);
            test_run_free(run);
        }
        vulkan_of(devices[tier])->limits = own;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VALIDATED_TEST(the_cap_must_name_a_tier),
        VALIDATED_TEST(layers_match_in_halves),
        VALIDATED_TEST(families_match_in_halves),
        VALIDATED_TEST(every_tile_matches),
        VALIDATED_TEST(long_attention_matches),
        VALIDATED_TEST(only_what_products_read_is_kept_in_halves),
        VALIDATED_TEST(what_does_not_fit_a_half_stays_float32),
        VALIDATED_TEST(byte_families_match),
        VALIDATED_TEST(sums_of_bytes_are_exact),
    };
    return cmocka_run_group_tests(tests, open_tiers, close_tiers);
}
