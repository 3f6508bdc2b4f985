/* The in-place sort, against the C library's. */
#include "support.h"

#include "base/sort.h"

#include <stdlib.h>

enum { MOST_ITEMS = 70, ITEM_SIZE = 3 };

static int compare_items(const void *left, const void *right)
{
    return memcmp(left, right, ITEM_SIZE);
}

static void every_count_is_sorted_and_the_rest_left_alone(void **state)
{
    (void)state;
    uint32_t seed = 1;
    for (size_t count = 0; count <= MOST_ITEMS; count++) {
        uint8_t got[MOST_ITEMS * ITEM_SIZE], want[sizeof got];
        for (size_t i = 0; i < sizeof got; i++) {
            seed = seed * 1664525U + 1013904223U;
            got[i] = want[i] = (uint8_t)(seed >> 30); /* Few values, so that there are ties. */
        }
        pt_heap_sort(got, count, ITEM_SIZE, compare_items);
        qsort(want, count, ITEM_SIZE, compare_items);
        assert_memory_equal(got, want, sizeof got);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_count_is_sorted_and_the_rest_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
