/* Runs tests on a Vulkan device under the Khronos validation layer, synchronization validation
 * included. The layer writes its messages to a file, and a test that leaves one there fails. */
#ifndef PT_TESTS_VALIDATION_H
#define PT_TESTS_VALIDATION_H

#include "support.h"

/* A group's setup and teardown. Each test's state is the group's device. */
int test_validation_start(void **state);
int test_validation_stop(void **state);

/* Puts the layer of mock/ under the validation layer, for the devices that are opened later. */
void test_validation_add_mock(void);

/* A test's teardown. */
int test_validation_check(void **state);
#define VALIDATED_TEST(test) cmocka_unit_test_teardown(test, test_validation_check)

/* The start of what the layer has written since the last call, or "". */
const char *test_validation_messages(void);

/* A folder of the group's own, which must be left as it was found. */
const char *test_validation_folder(void);

#endif
