/* Running schedules: state, branches, loops, run-time offsets, and what a run may allocate. Each
 * test runs on the CPU, and on Vulkan where the build has it. */
#include "validation.h"

#include "plan/offsets.h"
#include "plan/weights.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct counter {
    atomic_long calls, live;
    long failing_call; /* 0: none. */
} counter;

static void *counted_allocate(void *context, size_t size, size_t alignment)
{
    counter *c = context;
    void *memory;
    if (++c->calls == c->failing_call || posix_memalign(&memory, alignment, size) != 0)
        return NULL;
    c->live++;
    return memory;
}

static void counted_release(void *context, void *memory)
{
    ((counter *)context)->live--;
    free(memory);
}

typedef struct fixture {
    counter counter;
    pteron_device *device;
    void *validated;
} fixture;

static int open_device(void **state, const char *name)
{
    fixture *f = *state = calloc(1, sizeof *f);
    pteron_allocator allocator = {counted_allocate, counted_release, &f->counter};
    pteron_device_options options = {sizeof options, &allocator, name, 2};
    return pteron_device_open(&options, &f->device, NULL);
}

static int close_device(void **state)
{
    fixture *f = *state;
    pteron_device_free(f->device);
    long leaks = f->counter.live;
    free(f);
    if (leaks) /* cmocka leaves a group's teardown out of the exit status. */
        exit(EXIT_FAILURE);
    return 0;
}

static test_run *prepare(void **state, test_build build, int variant)
{
    test_run *run = test_prepare(((fixture *)*state)->device, build, &variant, 1);
    assert_string_equal(run->error.message, "");
    return run;
}

static void expect_output(const test_run *run, size_t output, const double *wanted, size_t count)
{
    const pteron_tensor *t = &run->outputs[output];
    assert_int_equal(pteron_tensor_bytes(t), count * pt_dtype_size(t->dtype));
    for (size_t i = 0; i < count; i++)
        assert_float_equal(test_element(run, output, (int64_t)i), wanted[i], 0);
}

#define EXPECT(run, output, ...)                                                                   \
    expect_output(run, output, (double[]){__VA_ARGS__}, PT_COUNT(((double[]){__VA_ARGS__})))

static pteron_status run_with(test_run *run, int64_t first_input)
{
    *(int64_t *)run->inputs[0].data = first_input;
    return test_execute(run);
}

static pt_value *integer_input(test_builder *t)
{
    return test_input(t, PTERON_INT64, SHAPE(t, 1), 0, 0);
}

static pt_value *counting(test_builder *t, int64_t count)
{
    return test_input_of(t, PTERON_FLOAT32, SHAPE(t, count), (float[]){1, 2, 3, 4, 5, 6});
}

/* ---- State ---- */

enum { READS_NEW, READS_OLD_TOO };

static void build_cache(test_builder *t)
{
    pt_graph *g = t->g;
    pt_int position = pt_item(g, integer_input(t), 0);
    const pt_state *cache = pt_state_declare(g, "cache", PTERON_FLOAT32, SHAPE(t, 5), NULL);
    pt_value *old = pt_state_read(g, cache);
    pt_value *updated = pt_update_slice(g, old, 0, position, 1, counting(t, 2));
    pt_state_write(g, cache, updated);
    pt_output(g, pt_unary(g, PT_FN_NEG, updated));
    if (*(const int *)t->context == READS_OLD_TOO)
        pt_output(g, pt_unary(g, PT_FN_NEG, old));
}

static void a_cache_is_updated_in_place_with_one_plan(void **state)
{
    counter *c = &((fixture *)*state)->counter;
    test_run *run = prepare(state, build_cache, READS_NEW);
    assert_int_equal(test_count_steps(run, "copy"), 0);
    assert_int_equal(run_with(run, 0), PTERON_OK);
    long calls = c->calls;
    assert_int_equal(run_with(run, 3), PTERON_OK);
    EXPECT(run, 0, -1, -2, 0, -1, -2);
    assert_int_equal(run_with(run, 4), PTERON_BAD_INPUT);
    assert_non_null(strstr(run->error.message, "is 4, wanted 0 to 3"));
    assert_int_equal(run_with(run, 1), PTERON_OK);
    EXPECT(run, 0, -1, -1, -2, -1, -2);
    assert_int_equal(c->calls, calls);
    test_run_free(run);
}

static void old_state_outlives_its_update(void **state)
{
    test_run *run = prepare(state, build_cache, READS_OLD_TOO);
    assert_int_equal(run_with(run, 0), PTERON_OK);
    assert_int_equal(run_with(run, 1), PTERON_OK);
    EXPECT(run, 0, -1, -1, -2, 0, 0);
    EXPECT(run, 1, -1, -2, 0, 0, 0);
    test_run_free(run);
}

static void build_swap(test_builder *t)
{
    pt_graph *g = t->g;
    const pt_shape *shape = SHAPE(t, 2);
    const pt_state *a = pt_state_declare(g, "a", PTERON_FLOAT32, shape, pt_iota(g, shape->dim[0]));
    const pt_state *b =
        pt_state_declare(g, "b", PTERON_FLOAT32, shape, pt_real(g, PTERON_FLOAT16, 7));
    pt_value *old_a = pt_state_read(g, a), *old_b = pt_state_read(g, b);
    pt_state_write(g, a, old_b);
    pt_state_write(g, b, pt_flip(g, old_a, 0));
    pt_output(g, pt_unary(g, PT_FN_NEG, old_a));
}

static void states_can_swap(void **state)
{
    static const double turns[][2] = {{0, -1}, {-7, -7}, {-1, 0}, {-7, -7}, {0, -1}};
    test_run *run = prepare(state, build_swap, 0);
    for (size_t i = 0; i < PT_COUNT(turns); i++) {
        assert_int_equal(test_execute(run), PTERON_OK);
        expect_output(run, 0, turns[i], 2);
    }
    test_run_free(run);
}

/* A block that is begun makes the builder forget what it wrote, so the read is a real one. */
static void build_read_after_write(test_builder *t)
{
    pt_graph *g = t->g;
    const pt_state *total = pt_state_declare(g, "total", PTERON_FLOAT32, SHAPE(t, 2), NULL);
    pt_state_write(g, total, pt_add(g, pt_state_read(g, total), counting(t, 2)));
    pt_block_begin(g);
    pt_block_end(g, NULL, 0);
    pt_output(g, pt_unary(g, PT_FN_NEG, pt_state_read(g, total)));
}

static void a_read_sees_the_write_before_it(void **state)
{
    test_run *run = prepare(state, build_read_after_write, 0);
    assert_int_equal(test_execute(run), PTERON_OK);
    assert_int_equal(test_execute(run), PTERON_OK);
    EXPECT(run, 0, -2, -4);
    test_run_free(run);
}

/* ---- Branches and loops ---- */

/* The condition is computed, the branches' extents differ, and one of them counts in state. */
static void build_branch(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *choice = pt_unary(g, PT_FN_ABS, integer_input(t)), *x = counting(t, 4), *result;
    const pt_state *count = pt_state_declare(g, "count", PTERON_FLOAT32, SHAPE(t, 1), NULL);
    pt_int truth = pt_item(g, choice, 0);
    pt_block_begin(g);
    pt_state_write(g, count, pt_binary_real(g, PT_FN_ADD, pt_state_read(g, count), 10));
    result = pt_slice(g, x, 0, pt_int_of(g, 3), pt_int_of(g, 2), -2);
    pt_block *yes = pt_block_end(g, &result, 1);
    pt_block_begin(g);
    result = pt_mul(g, x, x);
    pt_if(g, truth, yes, pt_block_end(g, &result, 1), &result, 1);
    pt_output(g, pt_add(g, result, pt_state_read(g, count)));
}

static void only_the_taken_branch_runs(void **state)
{
    test_run *run = prepare(state, build_branch, 0);
    assert_int_equal(run_with(run, 0), PTERON_OK);
    EXPECT(run, 0, 1, 4, 9, 16);
    assert_int_equal(test_count_steps(run, NULL), 3);
    assert_int_equal(run_with(run, -1), PTERON_OK);
    EXPECT(run, 0, 14, 12);
    assert_int_equal(run_with(run, 0), PTERON_OK);
    EXPECT(run, 0, 11, 14, 19, 26);
    test_run_free(run);
}

/* Fibonacci: two values trade places on each turn, and a third grows. */
static void build_loop(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *turns = integer_input(t), *one = counting(t, 1),
             *zero = pt_integer(g, PTERON_INT64, 0);
    pt_value *carried[] = {turns, one, one, one}, *p[PT_COUNT(carried)];
    pt_value *go = pt_binary(g, PT_FN_LT, zero, turns);
    pt_block_begin(g);
    for (size_t i = 0; i < PT_COUNT(p); i++)
        p[i] = pt_block_parameter(g, carried[i], i == 3);
    pt_value *left = pt_binary_real(g, PT_FN_SUB, p[0], 1);
    pt_value *next[] = {pt_binary(g, PT_FN_LT, zero, left), left, pt_add(g, p[1], p[2]), p[1],
                        pt_concat(g, (pt_value *[]){p[3], p[1]}, 2, 0)};
    pt_while(g, go, pt_block_end(g, next, PT_COUNT(next)), carried, PT_COUNT(carried));
    pt_output(g, carried[3]);
}

static void loops_carry_values_that_swap_and_grow(void **state)
{
    test_run *run = prepare(state, build_loop, 0);
    assert_int_equal(run_with(run, 5), PTERON_OK);
    EXPECT(run, 0, 1, 1, 2, 3, 5, 8);
    assert_int_equal(run_with(run, 0), PTERON_OK);
    EXPECT(run, 0, 1);
    test_run_free(run);
}

static void build_selection(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *limit = pt_cast(g, integer_input(t), PTERON_FLOAT32), *x = counting(t, 6);
    pt_value *places = pt_squeeze(g, pt_nonzero(g, pt_binary(g, PT_FN_LT, limit, x)), 1);
    pt_output(g, pt_gather(g, x, 0, &places, 1, false));
}

static void extents_can_depend_on_data(void **state)
{
    test_run *run = prepare(state, build_selection, 0);
    assert_int_equal(run_with(run, 4), PTERON_OK);
    EXPECT(run, 0, 5, 6);
    assert_int_equal(run_with(run, 9), PTERON_OK);
    assert_int_equal(run->outputs[0].shape[0], 0);
    assert_int_equal(run_with(run, 1), PTERON_OK);
    EXPECT(run, 0, 2, 3, 4, 5, 6);
    test_run_free(run);
}

/* ---- Memory ---- */

static void build_reversal(test_builder *t)
{
    pt_output(t->g, pt_unary(t->g, PT_FN_NEG, pt_flip(t->g, counting(t, 6), 0)));
}

static void an_output_can_be_the_next_input(void **state)
{
    test_run *run = prepare(state, build_reversal, 0);
    void *own = run->inputs[0].data;
    assert_int_equal(test_execute(run), PTERON_OK);
    run->inputs[0].data = run->outputs[0].data;
    assert_int_equal(test_execute(run), PTERON_OK);
    EXPECT(run, 0, 1, 2, 3, 4, 5, 6);
    run->inputs[0].data = own;
    test_run_free(run);
}

static void build_network(test_builder *t)
{
    pt_graph *g = t->g;
    pt_int side = test_extent(t, 4, 40, 12);
    pt_value *x =
        test_input(t, PTERON_FLOAT32, &(pt_shape){4, {g->one, side, side, pt_int_of(g, 8)}}, -1, 1);
    for (int layer = 0; layer < 2; layer++) {
        pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 8, 3, 3, 8), -0.2, 0.2);
        pt_conv_attrs attrs = {.window.padding = PT_PADDING_SAME_AFTER};
        x = pt_add(g, x, pt_unary(g, PT_FN_SILU, pt_conv(g, x, w, NULL, &attrs)));
    }
    x = pt_norm(g, x, 8, (pt_norm_attrs){1e-5F});
    pt_output(g, pt_attention(g, x, x, x, NULL, NULL, (pt_attention_attrs){1}));
}

static void warm_runs_allocate_nothing(void **state)
{
    enum { SHAPES = 4 };
    counter *c = &((fixture *)*state)->counter;
    test_run *run = prepare(state, build_network, 0);
    long calls = 0;
    for (int round = 0; round < 3 * SHAPES; round++) {
        calls = round <= 2 * SHAPES ? c->calls : calls; /* Growing dropped the first recordings. */
        test_choose_inputs(run, round % SHAPES);
        assert_int_equal(test_execute(run), PTERON_OK);
    }
    assert_int_equal(c->calls, calls);
    test_run_free(run);
}

static void build_running_sum(test_builder *t)
{
    pt_value *x = test_input(t, PTERON_INT32, &(pt_shape){1, {test_extent(t, 0, 40, 3)}}, -99, 99);
    pt_output(t->g, pt_scan(t->g, pt_unary(t->g, PT_FN_NEG, x), PT_COMBINE_SUM, 0));
}

static void more_extents_than_plans_are_still_right(void **state)
{
    test_compare(((fixture *)*state)->device, &(test_comparison){build_running_sum, .rounds = 200});
}

static void any_allocation_may_fail(void **state)
{
    static const test_build builds[] = {build_network, build_cache, build_branch, build_loop};
    fixture *f = *state;
    for (size_t i = 0; i < PT_COUNT(builds); i++) {
        for (long nth = 1, has_failed = true; has_failed; nth++) {
            f->counter.failing_call = f->counter.calls + nth;
            test_run *run = test_prepare(f->device, builds[i], &(int){0}, 1);
            pteron_status status = test_execute(run);
            has_failed = f->counter.calls >= f->counter.failing_call;
            assert_true(status == PTERON_OK || (has_failed && status == PTERON_NO_MEMORY));
            if (run->graph)
                assert_int_equal(test_execute(run), PTERON_OK);
            test_run_free(run);
        }
    }
    f->counter.failing_call = 0;
}

static void live_places_never_overlap(void **state)
{
    (void)state;
    pt_arena arena = {pt_allocator_or_default(NULL)};
    pt_offsets offsets = {&arena, 16, 4096, 1500};
    pt_place live[24] = {0};
    test_rng rng = {1};
    for (int turn = 0; turn < 20000; turn++) {
        pt_place *p = &live[test_int(&rng, 0, PT_COUNT(live) - 1)];
        assert_true(p->pool == PT_ABSENT || pt_offsets_return(&offsets, p));
        *p = (pt_place){.size = (size_t)test_int(&rng, 0, 1000)};
        assert_true(pt_offsets_take(&offsets, p));
        assert_true(p->offset % 16 == 0 && p->offset + p->size <= offsets.chunk_sizes.at[p->index]);
        assert_true(offsets.chunk_sizes.at[p->index] <= 4096);
        for (const pt_place *q = live; q < live + PT_COUNT(live); q++)
            assert_true(q == p || q->pool == PT_ABSENT || q->index != p->index ||
                        q->offset + q->size <= p->offset || p->offset + p->size <= q->offset);
    }
    assert_in_range(offsets.chunk_sizes.count, 3,
                    7); /* What is live or resting fills at most that. */
    pt_arena_free(&arena);
}

static void weights_are_found_while_they_are_used(void **state)
{
    (void)state;
    static pt_weights all[500];
    pt_weight_cache cache = {PT_MUTEX_INIT};
    test_rng rng = {1};
    size_t live = 0;
    for (int turn = 0; turn < 20000; turn++) {
        int64_t i = test_int(&rng, 0, PT_COUNT(all) - 1), pair = i / 2;
        pt_weight_key key = {{pt_hash(0, &pair, sizeof pair), (uint64_t)i}};
        pt_weights *wanted = all[i].users ? &all[i] : NULL;
        assert_ptr_equal(pt_weights_find(&cache, key), wanted);
        if (wanted) {
            assert_false(pt_weights_drop(&cache, wanted));
            assert_true(pt_weights_drop(&cache, wanted));
        } else {
            all[i].bytes = 1;
            pt_weights_add(&cache, key, &all[i]);
        }
        live = wanted ? live - 1 : live + 1;
        assert_int_equal(cache.bytes, live);
    }
}

static int open_cpu(void **state)
{
    return open_device(state, "cpu");
}

#ifdef PT_WITH_VULKAN
/* The validation layer's own device keeps its log open until this one has been closed. */
static int open_vulkan(void **state)
{
    void *validated;
    int failed = test_validation_start(&validated) || open_device(state, "vulkan");
    if (!failed)
        ((fixture *)*state)->validated = validated;
    return failed;
}

static int close_vulkan(void **state)
{
    void *validated = ((fixture *)*state)->validated;
    return close_device(state) || test_validation_stop(&validated);
}
#endif

int main(void)
{
    const struct CMUnitTest on_any_device[] = {
        cmocka_unit_test(a_cache_is_updated_in_place_with_one_plan),
        cmocka_unit_test(old_state_outlives_its_update),
        cmocka_unit_test(states_can_swap),
        cmocka_unit_test(a_read_sees_the_write_before_it),
        cmocka_unit_test(only_the_taken_branch_runs),
        cmocka_unit_test(loops_carry_values_that_swap_and_grow),
        cmocka_unit_test(extents_can_depend_on_data),
        cmocka_unit_test(an_output_can_be_the_next_input),
        cmocka_unit_test(warm_runs_allocate_nothing),
        cmocka_unit_test(more_extents_than_plans_are_still_right),
        cmocka_unit_test(any_allocation_may_fail),
    };
    const struct CMUnitTest once[] = {cmocka_unit_test(live_places_never_overlap),
                                      cmocka_unit_test(weights_are_found_while_they_are_used)};
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    failures += cmocka_run_group_tests_name("cpu", on_any_device, open_cpu, close_device);
#ifdef PT_WITH_VULKAN
    failures += cmocka_run_group_tests_name("vulkan", on_any_device, open_vulkan, close_vulkan);
#endif
    return failures;
}
