#include "cpu_checks.h"

#include "cpu/loops.h"

#include <stdlib.h>
#include <string.h>

const test_isa test_isas[] = {
    {"portable"},         {"avx2"}, {"avxvnni", true}, {"avx512"},
    {"avx512vnni", true}, {"neon"}, {"neondot", true}, {0},
};

bool test_machine_has(const char *isa)
{
    const pt_isa *best;
    return pt_isa_choose(isa, &best, NULL) == PTERON_OK && (!*isa || strcmp(best->name, isa) == 0);
}

pteron_device *test_cpu(const char *isa, uint32_t threads)
{
    setenv("PTERON_ISA", isa, 1);
    pteron_device *device = test_device("cpu", threads);
    unsetenv("PTERON_ISA");
    return device;
}

static void expect_same_bits(const test_run *a, const test_run *b, const char *name, int seed)
{
    for (size_t i = 0; i < a->output_count; i++) {
        size_t bytes = pteron_tensor_bytes(&a->outputs[i]);
        if (bytes && memcmp(a->outputs[i].data, b->outputs[i].data, bytes) != 0)
            fail_msg("%s, seed %d: output %zu depends on the thread count", name, seed, i);
    }
}

static bool runs_on(const test_run *run, const char *kernel)
{
    for (size_t i = 0; test_step(run, i); i++)
        if (strcmp(test_step(run, i)->kernel, kernel) == 0)
            return true;
    return false;
}

int test_compare_threads(const test_family *family, pteron_device *const *devices,
                         const char *kernel)
{
    int reached = 0;
    for (int seed = 0; seed < family->seeds; seed++) {
        test_run *runs[3];
        for (size_t i = 0; i < PT_COUNT(runs); i++) {
            runs[i] = test_prepare_with(family->precision, devices[i], family->build, NULL,
                                        (uint64_t)seed);
            assert_int_equal(test_execute(runs[i]), PTERON_OK);
            expect_same_bits(runs[0], runs[i], family->name, seed);
        }
        assert_false(runs_on(runs[0], "reference"));
        reached += kernel && runs_on(runs[0], kernel);
        for (size_t i = 0; i < PT_COUNT(runs); i++)
            test_run_free(runs[i]);
    }
    return reached;
}

void test_check_on_cpu(const test_family *family, const char *isa, const char *kernel)
{
    if (!test_machine_has(isa))
        return;
    pteron_device *devices[] = {test_cpu(isa, 1), test_cpu(isa, 2), test_cpu(isa, 5)};
    test_compare_family(devices[1], family, family->seeds);
    if (test_compare_threads(family, devices, kernel) == 0)
        fail_msg("no %s ran on %s", family->name, kernel);
    for (size_t i = 0; i < PT_COUNT(devices); i++)
        pteron_device_free(devices[i]);
}
