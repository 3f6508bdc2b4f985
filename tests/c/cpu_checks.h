/* What the tests of the CPU's kernels share. */
#ifndef PT_TESTS_CPU_CHECKS_H
#define PT_TESTS_CPU_CHECKS_H

#include "cases.h"

typedef struct test_isa {
    const char *name;
    bool adds_only_dots; /* Its other loops are those of the set before it. */
} test_isa;

/* Those of every architecture that have loops of their own. It ends with a row that has no name. */
extern const test_isa test_isas[];

/* An empty name stands for the machine's best instruction set. */
bool test_machine_has(const char *isa);
pteron_device *test_cpu(const char *isa, uint32_t threads);

/* Fails unless each seed gives the same bits on all three devices, and never runs on the reference.
 * Returns how many seeds have a step on the kernel, if one is named. */
int test_compare_threads(const test_family *family, pteron_device *const *devices,
                         const char *kernel);

/* If the machine has that set: compares with the reference, compares 1, 2 and 5 threads, and fails
 * unless some seed reaches the kernel. */
void test_check_on_cpu(const test_family *family, const char *isa, const char *kernel);

#endif
