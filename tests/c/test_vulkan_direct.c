/* The direct shaders, against the scalar reference. Only an NVIDIA GPU has their multiplication, so
 * lavapipe is given them with the one in shaders/. */
#include "layers.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "validation.h"
#include "vulkan/kernels/direct.h"
#include "vulkan/probe.h"

#include <stdio.h>

enum { SOFTWARE_MATES = 2, SOFTWARE_LANES = 8, HARDWARE_SEEDS = 10, MOST_WORDS = 1 << 18 };

static pt_vk_device *vulkan_of(void **state)
{
    return pt_vk_device_of(((pteron_device *)*state)->main);
}

static bool is_software(void **state)
{
    return ((pteron_device *)*state)->info.is_software;
}

static void replace_module(pt_vk_device *device, pt_vk_shader shader, const char *path)
{
    static uint32_t words[MOST_WORDS];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = fread(words, 1, sizeof words, file), words};
    fclose(file);
    assert_int_equal(device->vk.CreateShaderModule(device->handle, &info, NULL,
                                                   &device->pipelines->modules[shader]),
                     VK_SUCCESS);
}

static int open_direct(void **state)
{
    test_validation_start(state);
    pt_vk_device *device = vulkan_of(state);
    assert_int_equal(pt_vk_probe(device, NULL), PTERON_OK);
    if (is_software(state)) {
        assert_int_equal(device->mates, 0);
        assert_int_equal(device->abilities.subgroup_size, SOFTWARE_LANES);
        replace_module(device, PT_VK_DIRECT_ATTENTION, SPIRV_FOLDER "/attention.spv");
        replace_module(device, PT_VK_DIRECT_PRODUCT, SPIRV_FOLDER "/product.spv");
        device->mates = SOFTWARE_MATES;
    }
    assert_int_not_equal(device->mates, 0);
    return 0;
}

static size_t count_passes(void **state, pt_vk_shader shader, test_build build, const void *context)
{
    test_run *run = test_prepare_with(PTERON_PRECISION_F16, *state, build, context, 0);
    assert_int_equal(run->error.status, PTERON_OK);
    const pt_stage *stage = test_executable(run)->schedule.stages.at[0];
    size_t count = 0;
    for (size_t i = 0; i < stage->step_count; i++) {
        const pt_vk_step *step = stage->steps[i].prepared;
        for (size_t pass = 0; pass < step->pass_count; pass++)
            count += step->passes[pass].key.shader == shader;
    }
    test_run_free(run);
    return count;
}

/* On a device of its own, which has no pipeline of another probe. */
static bool passes_probe(const char *path)
{
    pteron_device *device = test_device("vulkan", 1);
    bool passes = false;
    replace_module(pt_vk_device_of(device->main), PT_VK_DIRECT_PROBE, path);
    assert_int_equal(pt_vk_passes_probe(pt_vk_device_of(device->main), &passes, NULL), PTERON_OK);
    pteron_device_free(device);
    return passes;
}

static void the_probe_tells_one_layout_from_another(void **state)
{
    if (!is_software(state))
        skip();
    assert_true(passes_probe(SPIRV_FOLDER "/probe.spv"));
    assert_false(passes_probe(SPIRV_FOLDER "/probe_of_another_layout.spv"));
}

/* ---- Products ---- */

static void layers_match(void **state)
{
    for (uint64_t seed = 0; seed < (is_software(state) ? 1 : HARDWARE_SEEDS); seed++) {
        test_compare_in_halves(*state, test_picture_layers, NULL, seed);
        test_compare_in_halves(*state, test_token_layers, NULL, seed);
    }
    assert_int_equal(count_passes(state, PT_VK_DIRECT_PRODUCT, test_token_layers, NULL), 4);
}

static void families_match(void **state)
{
    static const char *const names[] = {"linear", "conv", "transposed conv", "attention"};
    for (size_t i = 0; i < PT_COUNT(names); i++) {
        for (uint64_t seed = 0; seed < (is_software(state) ? 1 : HARDWARE_SEEDS); seed++)
            test_compare_in_halves(*state, test_family_named(names[i])->build, NULL, seed);
    }
}

/* With one row it is a matvec, over the same weights. */
static void layer_of_any_rows(test_builder *t)
{
    pt_shape shape = *SHAPE(t, 1, 72);
    shape.dim[0] = test_extent(t, 1, 50, 23);
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 42, 72), -0.2, 0.2);
    pt_output(t->g, pt_linear(t->g, test_input(t, PTERON_FLOAT32, &shape, -1, 1), w, NULL));
}

static void weights_in_panels_match(void **state)
{
    assert_int_equal(count_passes(state, PT_VK_DIRECT_PRODUCT, layer_of_any_rows, NULL), 1);
    test_compare_in_halves(*state, layer_of_any_rows, NULL, 0);
}

static void conv_of_no_channels(test_builder *t)
{
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 8, 8, 0), -1, 1);
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 8, 5, 5, 0), -1, 1);
    pt_value *bias = test_constant(t, PTERON_FLOAT32, SHAPE(t, 8), -1, 1);
    pt_output(t->g, pt_conv(t->g, x, w, bias, &(pt_conv_attrs){0}));
}

static void empty_weights_are_left_to_the_plain_tiles(void **state)
{
    assert_int_equal(count_passes(state, PT_VK_TILES, conv_of_no_channels, NULL), 1);
    test_compare_in_halves(*state, conv_of_no_channels, NULL, 0);
}

/* Leaves the device with a count of cores at which those sizes get a tile. With none, they get any
 * tile whose depth is split. */
static test_layer_sizes find_sizes(pt_vk_device *device, const pt_vk_direct_tile *tile)
{
    test_rng rng = {0};
    for (int64_t tries = 0; tries < 100000; tries++) {
        device->limits.cores = test_int(&rng, 2, tile ? 6 : 64);
        test_layer_sizes s = {test_int(&rng, 5, 40 + tries / 50),
                              test_int(&rng, 1, 40 + tries / 50),
                              8 * test_int(&rng, 2, 8 + tries / 100)};
        pt_vk_direct_choice c = pt_vk_choose_direct(
            device, &(pt_vk_matrix_job){{1, s.rows, s.columns, s.depth}, .x_in_octets = true});
        if (tile ? c.tile == tile : c.splits > 1)
            return s;
    }
    fail_msg("no sizes get tile %d", tile ? (int)(tile - pt_vk_direct_tiles) : -1);
    return (test_layer_sizes){0};
}

/* A software device takes seconds to compile each, and gets a sample. */
static void every_tile_matches(void **state)
{
    pt_vk_device *device = vulkan_of(state);
    pt_vk_limits own = device->limits;
    for (const pt_vk_direct_tile *tile = pt_vk_direct_tiles; tile->bands; tile++) {
        if (is_software(state) && tile->grid.down < 2)
            continue;
        test_layer_sizes sizes = find_sizes(device, tile);
        test_compare_in_halves(*state, test_residual_layer, &sizes, 0);
    }
    test_layer_sizes sizes = find_sizes(device, NULL);
    assert_int_equal(count_passes(state, PT_VK_JOIN, test_residual_layer, &sizes), 1);
    test_compare_in_halves(*state, test_residual_layer, &sizes, 0);
    device->limits = own;
}

/* ---- Attention ---- */

typedef struct attention_sizes {
    int64_t heads, queries, keys, features, width;
    bool is_causal;
} attention_sizes;

/* Unless it is causal, its inputs are computed, and so are halves. */
static void sized_attention(test_builder *t)
{
    const attention_sizes *s = t->context;
    pt_graph *g = t->g;
    pt_value *in[] = {
        test_input(t, PTERON_FLOAT32, SHAPE(t, 1, s->heads, s->queries, s->features), -1, 1),
        test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 1, s->keys, s->features), -1, 1),
        test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 1, s->keys, s->width), -1, 1),
    };
    for (size_t i = 0; i < PT_COUNT(in) && !s->is_causal; i++)
        in[i] = pt_unary(g, PT_FN_TANH, in[i]);
    pt_value *mask = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 1, s->queries, s->keys), -3, 0);
    pt_int position = s->is_causal ? pt_int_of(g, s->keys - s->queries - 9) : NULL;
    pt_output(g, pt_attention(g, in[0], in[1], in[2], mask, position, (pt_attention_attrs){1}));
}

/* On a GPU they take each tile between them. */
static void attention_matches(void **state)
{
    static const attention_sizes sizes[] = {
        {3, 69, 83, 16, 16, true},  {1, 21, 70, 24, 40},  {1, 9, 20, 32, 8},
        {1, 40, 300, 64, 64, true}, {2, 70, 150, 64, 56}, {1, 33, 200, 128, 80},
    };
    pt_vk_device *device = vulkan_of(state);
    pt_vk_limits own = device->limits;
    device->limits.cores = 4;
    for (size_t i = 0; i < (is_software(state) ? 2 : PT_COUNT(sizes)); i++) {
        assert_int_equal(count_passes(state, PT_VK_DIRECT_ATTENTION, sized_attention, &sizes[i]),
                         1);
        test_compare_in_halves(*state, sized_attention, &sizes[i], 0);
    }
    device->limits = own;
}

static void long_heads_with_many_keys_take_a_workgroups_matrices(void **state)
{
    if (is_software(state))
        skip();
    const attention_sizes sizes = {2, 70, 1100, 80, 80};
    pt_vk_device *device = vulkan_of(state);
    pt_vk_limits own = device->limits;
    device->limits.cores = 4;
    assert_int_equal(count_passes(state, PT_VK_ATTENTION_NV2, sized_attention, &sizes), 1);
    test_compare_in_halves(*state, sized_attention, &sizes, 0);
    device->limits = own;
}

/* An argument picks tests by name, with * for any letters. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        VALIDATED_TEST(the_probe_tells_one_layout_from_another),
        VALIDATED_TEST(layers_match),
        VALIDATED_TEST(families_match),
        VALIDATED_TEST(weights_in_panels_match),
        VALIDATED_TEST(empty_weights_are_left_to_the_plain_tiles),
        VALIDATED_TEST(every_tile_matches),
        VALIDATED_TEST(attention_matches),
        VALIDATED_TEST(long_heads_with_many_keys_take_a_workgroups_matrices),
    };
    return cmocka_run_group_tests(tests, open_direct, test_validation_stop);
}
