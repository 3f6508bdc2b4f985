/* Seeded families of small graphs, which any back end can be compared with the reference on.
 *
 * Each seed draws its own shapes, tails, views, epilogue and dynamic extents. */
#ifndef PT_TESTS_CASES_H
#define PT_TESTS_CASES_H

#include "support.h"

typedef struct test_family {
    const char *name;
    test_build build;
    const char *op; /* The primitive that it is about. */
    int seeds;
    double tolerance;
    int64_t steps;
    bool uses_float64; /* Which a GPU leaves to the CPU. */
    pteron_precision precision;
} test_family;

/* Each ends with a row that has no name. The third is for what only the CPU is held to. */
extern const test_family test_product_families[], test_kernel_families[], test_host_families[];

const test_family *test_family_named(const char *name);

/* Compares the device with the reference on the first `seeds` of the family. */
void test_compare_family(pteron_device *device, const test_family *family, int seeds);

/* ---- For the generators ---- */

#define PICK(t, ...)                                                                               \
    ((const int64_t[]){                                                                            \
        __VA_ARGS__})[test_int(&(t)->rng, 0, PT_COUNT(((const int64_t[]){__VA_ARGS__})) - 1)]

int64_t test_between(test_builder *t, int64_t low, int64_t high);
bool test_one_in(test_builder *t, int64_t chances);

/* An extent from `low` to `high`, which now and then differs from one run to the next. */
pt_int test_any_extent(test_builder *t, int64_t low, int64_t high);

/* An input of that shape, which may be a transpose, a slice or a flip of the real one. */
pt_value *test_viewed_input(test_builder *t, pteron_dtype dtype, const pt_shape *shape, double low,
                            double high);

/* One of the elementwise chains that follow a layer, or none, on floats of about unit size. */
pt_value *test_any_epilogue(test_builder *t, pt_value *x);

#endif
