/* Every CPU kernel against the scalar reference, on each instruction set that the machine has. */
#include "cpu_checks.h"

#include <string.h>

/* The kernels that a family's primitive must run on, each of which some seed must reach. */
static const struct {
    const char *family, *kernels[3];
} expectations[] = {
    {"linear", {"gemm"}},
    {"batched matmul", {"gemm"}},
    {"linear with narrow weights", {"gemm", "gemm_dequantizing"}},
    {"int8 linear", {"gemm_int8", "gemm_dequantizing"}},
    {"int4 linear", {"gemm_int4", "gemm_dequantizing"}},
    {"int8 conv", {"gemm_int8", "depthwise_int8"}},
    {"3x3 conv", {"winograd", "gemm", "gemm_dequantizing"}},
    {"depthwise", {"depthwise"}},
    {"int8 depthwise", {"depthwise_int8"}},
    {"transposed conv", {"gemm", "gemm_dequantizing"}},
    {"attention", {"attention"}},
};

static void matches_the_reference(void **state)
{
    const test_family *family = *state;
    for (const test_isa *isa = test_isas; isa->name; isa++) {
        bool is_quantized = strncmp(family->name, "int", 3) == 0;
        if (!test_machine_has(isa->name) || (isa->adds_only_dots && !is_quantized))
            continue;
        pteron_device *device = test_cpu(isa->name, 1);
        test_compare_family(device, family, family->seeds);
        pteron_device_free(device);
    }
}

/* Layers large enough that every one is cut into many tiles, with weights that go by in slices. */
static void large_layers(test_builder *t)
{
    pt_graph *g = t->g;
    int64_t side = PICK(t, 7, 14, 30), channels = PICK(t, 96, 200, 600) / (side > 14 ? 4 : 1);
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, side, side, channels), -1, 1);
    for (int32_t size = 1; size <= 3; size += 2)
        for (int32_t depthwise = 0; depthwise <= (size > 1); depthwise++) {
            pt_conv_attrs attrs = {.window.padding = PT_PADDING_SAME_AFTER,
                                   .groups = depthwise ? (int32_t)channels : 1};
            const pt_shape *w = SHAPE(t, channels, size, size, depthwise ? 1 : channels);
            x = pt_conv(g, x, test_constant(t, PTERON_FLOAT32, w, -0.05, 0.05), NULL, &attrs);
            x = pt_unary(g, PT_FN_SILU, x);
        }
    x = pt_norm(g, pt_sub(g, x, pt_reduce(g, x, PT_COMBINE_MEAN, 6, true)), 8,
                (pt_norm_attrs){1e-5F});
    x = pt_reshape(g, x, SHAPE(t, 1, 2, side * side, channels / 2));
    pt_output(g, pt_attention(g, x, x, x, NULL, NULL, (pt_attention_attrs){0.05F}));
}

static void results_do_not_depend_on_threads(void **state)
{
    (void)state;
    /* The best set, and the products of one with other tiles. */
    for (int i = 0; i < 1 + test_machine_has("avx2"); i++) {
        const char *isa = i ? "avx2" : "";
        pteron_device *devices[] = {test_cpu(isa, 1), test_cpu(isa, 2), test_cpu(isa, 5)};
        for (const test_family *family = test_product_families; family->name; family++)
            test_compare_threads(family, devices, NULL);
        for (const test_family *family = test_kernel_families; i == 0 && family->name; family++)
            test_compare_threads(family, devices, NULL);
        for (const test_family *family = test_host_families; i == 0 && family->name; family++)
            test_compare_threads(family, devices, NULL);
        test_compare_threads(&(test_family){"large layers", large_layers, .seeds = 6}, devices,
                             NULL);
        for (size_t j = 0; j < PT_COUNT(devices); j++)
            pteron_device_free(devices[j]);
    }
}

static unsigned kernels_reached(pteron_device *device, const test_family *family,
                                const char *const *kernels)
{
    unsigned reached = 0;
    for (int seed = 0; seed < family->seeds; seed++) {
        test_run *run = test_prepare(device, family->build, NULL, (uint64_t)seed);
        assert_int_equal(test_execute(run), PTERON_OK);
        for (size_t i = 0; test_step(run, i); i++) {
            const pteron_step_info *step = test_step(run, i);
            unsigned found = 0;
            for (int k = 0; k < 3 && kernels[k]; k++)
                found |= (unsigned)(strcmp(step->kernel, kernels[k]) == 0) << k;
            if (!found && strcmp(step->op, family->op) == 0)
                fail_msg("%s, seed %d, ran on %s", family->name, seed, step->kernel);
            reached |= found;
        }
        test_run_free(run);
    }
    return reached;
}

static void takes_the_tuned_kernels(void **state)
{
    (void)state;
    /* These are every machine's kernels. test_cpu_slices.c checks that Zen 4 reaches its own. */
    pteron_device *device = test_cpu(test_machine_has("zen4") ? "avx512bf16" : "", 1);
    for (size_t i = 0; i < PT_COUNT(expectations); i++) {
        const char *const *kernels = expectations[i].kernels;
        unsigned reached =
            kernels_reached(device, test_family_named(expectations[i].family), kernels);
        for (int k = 0; k < 3 && kernels[k]; k++)
            if (!(reached >> k & 1))
                fail_msg("no %s ran on %s", expectations[i].family, kernels[k]);
    }
    pteron_device_free(device);
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[64] = {
        cmocka_unit_test(takes_the_tuned_kernels),
        cmocka_unit_test(results_do_not_depend_on_threads),
    };
    size_t count = 2;
    const test_family *const lists[] = {test_product_families, test_kernel_families,
                                        test_host_families};
    for (size_t i = 0; i < PT_COUNT(lists); i++)
        for (const test_family *family = lists[i]; family->name; family++)
            tests[count++] = (struct CMUnitTest){family->name, matches_the_reference, NULL, NULL,
                                                 (void *)family};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests("cpu kernels", tests, count, NULL, NULL);
}
