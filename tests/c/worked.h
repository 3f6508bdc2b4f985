/* Worked examples: graphs whose inputs and results are written out in the test.
 *
 * A tensor is written as its type and then its elements in row-major order, such as
 * "int32[2, 2] 1 2 3 4". An input's extent that is followed by '?' is symbolic. */
#ifndef PT_TESTS_WORKED_H
#define PT_TESTS_WORKED_H

#include "support.h"

pt_value *worked_input(test_builder *t, const char *tensor);
pt_value *worked_constant(test_builder *t, const char *tensor); /* Of a packed dtype too. */

/* An input of zeros, for examples that are about types alone. */
pt_value *worked_blank(test_builder *t, const char *type);

/* Integers must match exactly, and floats to within a few units in float32's last place. */
void worked_expect(test_builder *t, pt_value *result, const char *tensor);

/* The graph must have failed with a sentence that holds `words`. It can then be built on again. */
void worked_refused(test_builder *t, const pt_value *result, const char *words);

/* The run must fail with a sentence that holds `words`. */
void worked_run_fails(test_builder *t, pt_value *result, const char *words);

/* A cmocka test that runs `build` on the device "reference". */
typedef struct worked_example {
    test_build build;
} worked_example;
void worked_check(void **state);
#define WORKED(build)                                                                              \
    ((struct CMUnitTest){#build, worked_check, .initial_state = &(worked_example){build}})

#endif
