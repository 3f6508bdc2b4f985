/* The allocator that hands out one block. */
#include "support.h"

#include "base/heap.h"

#include <stdlib.h>

enum { LIVE = 40, TURNS = 20000 };

/* Takes and returns pieces at random, each filled with a byte of its own, and then returns them
 * all. False if one did not fit. */
static bool churn(pt_heap *heap, uint64_t seed)
{
    pteron_allocator allocator = pt_heap_allocator(heap);
    pteron_block live[LIVE] = {0};
    test_rng rng = {seed};
    bool fits = true;
    for (int turn = 0; turn < TURNS + LIVE; turn++) {
        int64_t i = turn < TURNS ? test_int(&rng, 0, LIVE - 1) : turn - TURNS;
        const uint8_t *bytes = live[i].memory;
        for (size_t at = 0; bytes && at < live[i].size; at += 1 + at / 2)
            assert_int_equal(bytes[live[i].size - 1 - at], i);
        pt_release(&allocator, live[i].memory);
        size_t size = (size_t)test_int(&rng, 0, (int64_t)1 << test_int(&rng, 0, 12));
        live[i] = (pteron_block){turn < TURNS ? pt_allocate(&allocator, size) : NULL, size};
        fits &= live[i].memory || turn >= TURNS;
        assert_int_equal((uintptr_t)live[i].memory % PT_ALIGNMENT, 0);
        if (live[i].memory)
            memset(live[i].memory, (int)i, size);
    }
    assert_ptr_equal(heap->last, &heap->start);
    return fits;
}

static bool fits_in(size_t size, uint64_t seed)
{
    pteron_allocator libc = pt_allocator_or_default(NULL);
    pteron_block block = {pt_allocate(&libc, size), size};
    pt_heap heap;
    pt_heap_init(&heap, block, 100, &libc);
    bool fits = churn(&heap, seed);
    pt_release(&libc, block.memory);
    return fits;
}

static void the_peak_is_exactly_the_block_that_is_needed(void **state)
{
    (void)state;
    pteron_allocator libc = pt_allocator_or_default(NULL);
    for (uint64_t seed = 0; seed < 5; seed++) {
        pt_heap counting;
        pt_heap_init(&counting, (pteron_block){0}, 100, &libc);
        assert_true(churn(&counting, seed));
        assert_in_range(counting.peak, 4096, LIVE * 1500); /* Gaps are used again. */
        assert_true(fits_in(counting.peak, seed));
        assert_false(fits_in(counting.peak - 1, seed));
    }
}

static void the_public_allocator_aligns_and_checks_its_block(void **state)
{
    (void)state;
    static char memory[4096];
    pteron_allocator allocator;
    pteron_error err;
    assert_int_equal(pteron_block_allocator((pteron_block){memory, 10}, &allocator, &err),
                     PTERON_NO_MEMORY);
    assert_non_null(strstr(err.message, "the block has 10 bytes, wanted at least"));
    assert_int_equal(pteron_block_allocator((pteron_block){memory + 1, 4095}, &allocator, &err),
                     PTERON_OK);
    assert_int_equal((uintptr_t)pt_allocate(&allocator, 1000) % PT_ALIGNMENT, 0);
    assert_in_range(pteron_block_allocator_peak(&allocator), 1000, 4095);
    assert_null(pt_allocate(&allocator, 3000));
    assert_in_range(pteron_block_allocator_peak(&allocator), 4096, 5000);
    assert_null(pt_allocate(&allocator, PTRDIFF_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peak_is_exactly_the_block_that_is_needed),
        cmocka_unit_test(the_public_allocator_aligns_and_checks_its_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
