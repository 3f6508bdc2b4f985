/* What the C tests share: seeded numbers, and running a graph that the test builds. */
#ifndef PT_TESTS_SUPPORT_H
#define PT_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "graph/build.h"

typedef struct test_rng {
    uint64_t state;
} test_rng;

int64_t test_int(test_rng *rng, int64_t low, int64_t high); /* Both included. */
double test_real(test_rng *rng, double low, double high);

/* Builds a graph. It is called several times, and is given the same random numbers each time. */
typedef struct test_builder {
    pt_graph *g;
    test_rng rng;
    const void *context;
    struct test_run *run;
} test_builder;
typedef void (*test_build)(test_builder *t);

#define SHAPE(t, ...)                                                                              \
    test_shape((t), PT_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
const pt_shape *test_shape(test_builder *t, size_t rank, const int64_t *extents);

/* An input or a constant, of random elements from `low` to `high`. */
pt_value *test_input(test_builder *t, pteron_dtype dtype, const pt_shape *shape, double low,
                     double high);
pt_value *test_constant(test_builder *t, pteron_dtype dtype, const pt_shape *shape, double low,
                        double high);

/* An input with the given elements. */
pt_value *test_input_of(test_builder *t, pteron_dtype dtype, const pt_shape *shape,
                        const void *elements);

/* An extent that varies. The run uses `declared`, unless its comparison has several rounds: those
 * after the first take random ones. */
pt_int test_extent(test_builder *t, int64_t low, int64_t high, int64_t declared);

/* An open device by name, failing the test if there is none. */
pteron_device *test_device(const char *name, uint32_t threads);

/* A graph, optimized and prepared on a device as a session would have it. */
typedef struct test_run {
    pteron_error error; /* Of building, preparing or the last run. */
    pt_graph *graph;
    pteron_tensor inputs[16], outputs[16];
    size_t input_count, output_count;
    struct test_internals *internals;
} test_run;

/* Neither fails the test when the library does: they leave that in `error`. */
test_run *test_prepare(pteron_device *device, test_build build, const void *context, uint64_t seed);
test_run *test_prepare_with(pteron_precision precision, pteron_device *device, test_build build,
                            const void *context, uint64_t seed);
pteron_status test_execute(test_run *run);
void test_run_free(test_run *run);
const struct pt_executable *test_executable(const test_run *run);

/* Replaces the inputs with those of a round of a comparison. */
void test_choose_inputs(test_run *run, int round);
void test_print(const test_run *run); /* The graph, after the passes. */

/* The steps of a run, as pteron_session_step gives them, and how many have that op, or any. */
const pteron_step_info *test_step(const test_run *run, size_t index);
size_t test_count_steps(const test_run *run, const char *op);

/* Element `index` of an output, in row-major order. */
double test_element(const test_run *run, size_t output, int64_t index);

typedef struct test_comparison {
    test_build build;
    const void *context;
    uint64_t seed;
    int rounds;                 /* Runs on the one preparation, each with new inputs. 0 means 1. */
    double tolerance;           /* A float may be off by this times (|wanted| + mean |wanted|). */
    int64_t steps;              /* And an integer by this much. */
    bool allow_fallback;        /* Otherwise every step must be on the device. */
    pteron_precision precision; /* Of the device's session. */
} test_comparison;

/* Fails the test, naming the seed and printing the graph, unless the device's results are those of
 * the scalar reference on the graph as it was built. */
void test_compare(pteron_device *device, const test_comparison *comparison);

#endif
