/* Other kinds of device, and devices that fail, by way of the layer in mock/. */
#include "base/system.h"
#include "built_model.h"
#include "runtime/device.h"
#include "validation.h"
#include "vulkan/device.h"

#include <stdlib.h>
#include <sys/wait.h>

static void pretend(const char *device, const char *fault)
{
    setenv("MOCK_DEVICE", device, 1);
    setenv("MOCK_FAULT", fault, 1);
}

static int start(void **state)
{
    test_validation_start(state);
    test_validation_add_mock();
    return 0;
}

/* ---- A model with weights, an index to check, and state ---- */

enum { ROWS = 4, WIDTH = 5000, BYTES = WIDTH * sizeof(float) };

/* Yields a row of the table plus x, and the sum of all the x so far. */
static void accumulate(pt_graph *g, bool has_state)
{
    static float table[ROWS][WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        table[i / WIDTH][i % WIDTH] = (float)i;
    pt_shape row = pt_shape_of(g, 2, (int64_t[]){1, WIDTH}),
             one = pt_shape_of(g, 1, (int64_t[]){1});
    pt_shape all = pt_shape_of(g, 2, (int64_t[]){ROWS, WIDTH});
    pt_value *x = pt_input(g, PTERON_FLOAT32, &row), *index = pt_input(g, PTERON_INT32, &one);
    pt_value *rows =
        pt_constant_copy(g, PTERON_FLOAT32, &all, (pt_bytes){(uint8_t *)table, sizeof table});
    pt_value *y = pt_add(g, pt_gather(g, rows, 0, &index, 1, false), x);
    if (has_state) {
        const pt_state *total = pt_state_declare(g, "total", PTERON_FLOAT32, &row, NULL);
        y = pt_add(g, y, pt_state_read(g, total));
        pt_state_write(g, total, pt_add(g, x, pt_state_read(g, total)));
    }
    pt_output(g, y);
}

static void stateless(pt_graph *g)
{
    accumulate(g, false);
}

static void stateful(pt_graph *g)
{
    accumulate(g, true);
}

static pteron_session *session_on(pteron_device *device, void (*build)(pt_graph *g))
{
    pteron_model *model = test_built_model(build);
    pteron_session *session;
    TEST_OK(pteron_session_create(
        model, &(pteron_session_options){sizeof(pteron_session_options), device}, &session, &err));
    pteron_model_free(model);
    return session;
}

static float halves[WIDTH];

/* Sets *extra to what the last element of the result has beyond the table's and x's. */
static pteron_status run_row(pteron_session *session, int32_t row, float *extra, pteron_error *err)
{
    for (int i = 0; i < WIDTH; i++)
        halves[i] = 0.5F;
    pteron_tensor inputs[] = {{halves, PTERON_FLOAT32, 2, {1, WIDTH}},
                              {&row, PTERON_INT32, 1, {1}}};
    pteron_tensor output;
    PT_TRY(pteron_session_run(session, NULL, inputs, 2, &output, 1, err));
    *extra = ((float *)output.data)[WIDTH - 1] - (float)((row + 1) * WIDTH - 1) - 0.5F;
    return PTERON_OK;
}

static void expect_run(pteron_session *session, int32_t row, float wanted)
{
    float extra = -1;
    TEST_OK(run_row(session, row, &extra, &err));
    assert_float_equal(extra, wanted, 0);
}

static void expect_failure(pteron_session *session, pteron_status status, const char *part)
{
    float extra;
    TEST_FAILS(run_row(session, 0, &extra, &err), status, part);
}

/* ---- Kinds of device ---- */

static void check_buffers(pteron_device *device, bool has_host_pointer)
{
    size_t before = pteron_device_held_bytes(device);
    char text[9] = "";
    pteron_buffer *buffer;
    TEST_OK(pteron_buffer_create(device, 8, "abcdefgh", &buffer, &err));
    assert_true(pteron_device_held_bytes(device) >= before + 8);
    assert_int_equal(pteron_buffer_describe(buffer)->host != NULL, has_host_pointer);
    TEST_OK(pteron_buffer_write(buffer, 1, "123", 3, PTERON_WRITE_QUEUED, &err));
    TEST_OK(pteron_buffer_write(buffer, 3, "45", 2, PTERON_WRITE_QUEUED, &err));
    TEST_OK(pteron_buffer_write(buffer, 7, "6", 1, PTERON_WRITE_AND_WAIT, &err));
    assert_int_equal(pteron_buffer_write(buffer, 0, "7", 1, PTERON_WRITE_DIRECT, NULL),
                     has_host_pointer ? PTERON_OK : PTERON_BAD_ARGUMENT);
    TEST_OK(pteron_buffer_read(buffer, 0, text, 8, PTERON_UINT8, &err));
    assert_string_equal(text, has_host_pointer ? "71245fg6" : "a1245fg6");
    TEST_OK(pteron_buffer_write(buffer, 0, "8", 1, PTERON_WRITE_QUEUED, &err));
    pteron_buffer_free(buffer);
    assert_int_equal(pteron_device_held_bytes(device), before);
}

static void check_device(const char *kind, const char *memory, bool is_shared)
{
    pretend(kind, "");
    setenv("PTERON_VULKAN_MEMORY", memory, 1);
    pteron_device *device = test_device("auto", 1);
    unsetenv("PTERON_VULKAN_MEMORY");
    check_buffers(device, is_shared);
    pteron_session *session = session_on(device, stateful);
    float extra;
    expect_run(session, 1, 0);
    expect_run(session, 3, 0.5F);
    TEST_FAILS(run_row(session, ROWS, &extra, &err), PTERON_BAD_INPUT, "is 4, wanted 0 to 3");
    TEST_OK(pteron_session_reset(session, NULL, &err));
    expect_run(session, 2, 0);
    assert_string_equal(pteron_session_step(session, NULL, 0)->device, "vulkan");
    pteron_session_free(session);
    assert_int_equal(pteron_device_held_bytes(device), 0);
    pteron_device_free(device);
}

/* The layer reports a portability subset that is left off. */
static void a_phone_shares_memory_and_a_card_stages_it(void **state)
{
    (void)state;
    check_device("phone", "", true);
    check_device("phone", "staged", false);
    check_device("card", "", false);
    check_device("card", "shared", true);
}

static void the_layer_holds_pteron_to_the_mocks_limits(void **state)
{
    (void)state;
    pretend("minimum", "");
    pteron_device *device = test_device("vulkan", 1);
    pt_vk_device_of(device->main)->properties.limits.minUniformBufferOffsetAlignment = 64;
    pteron_session *session = session_on(device, stateless);
    TEST_OK(pteron_session_prepare(session, NULL, &err));
    pteron_session_free(session);
    pteron_device_free(device);
    assert_non_null(strstr(test_validation_messages(), "minUniformBufferOffsetAlignment"));
}

static void the_switch_gives_any_device_the_mocks_limits(void **state)
{
    (void)state;
    pretend("minimum", "");
    pteron_device *least = test_device("vulkan", 1);
    pretend("", "");
    setenv("PTERON_VULKAN_LIMITS", "minimum", 1);
    pteron_device *held = test_device("vulkan", 1);
    unsetenv("PTERON_VULKAN_LIMITS");
    const pt_vk_device *a = pt_vk_device_of(least->main), *b = pt_vk_device_of(held->main);
    assert_int_equal(b->abilities.tier, PT_VK_TIER_PLAIN);
    assert_int_equal(a->abilities.shuffles, b->abilities.shuffles);
    assert_int_equal(a->abilities.shared_bytes, b->abilities.shared_bytes);
    assert_int_equal(a->abilities.most_threads, b->abilities.most_threads);
    assert_int_equal(a->limits.max_groups, b->limits.max_groups);
    assert_int_equal(a->backend.alignment, b->backend.alignment);
    assert_int_equal(a->backend.max_buffer_size, b->backend.max_buffer_size);
    pteron_device_free(least);
    pteron_device_free(held);
}

/* ---- Faults ---- */

static void expect_cpu(const pteron_device *device, const char *reason)
{
    const pteron_device_info *info = pteron_device_describe(device);
    assert_string_equal(info->name, "cpu");
    if (!info->reason || !strstr(info->reason, reason))
        fail_msg("the reason is '%s', wanted '%s'", info->reason ? info->reason : "", reason);
}

static void a_device_that_does_not_open_leaves_auto_the_cpu(void **state)
{
    (void)state;
    static const char *const faults[][2] = {
        {"absent", "no device with Vulkan 1.1"},
        {"refused", "could not open the device"},
    };
    for (size_t i = 0; i < PT_COUNT(faults); i++) {
        pretend("card", faults[i][0]);
        pteron_device_options options = {sizeof options, .name = "vulkan"};
        pteron_device *device;
        TEST_FAILS(pteron_device_open(&options, &device, &err), PTERON_NO_DEVICE, faults[i][1]);
        device = test_device("auto", 1);
        expect_cpu(device, faults[i][1]);
        pteron_device_free(device);
    }
}

static void a_full_device_is_an_error_or_moves_auto(void **state)
{
    (void)state;
    pretend("card", "full");
    pteron_device *named = test_device("vulkan", 1), *any = test_device("auto", 1);
    pteron_session *stays = session_on(named, stateless), *moves = session_on(any, stateless);
    pteron_device_free(named);
    pteron_device_free(any);
    expect_failure(stays, PTERON_NO_MEMORY, "the device is out of memory");
    assert_null(pteron_device_describe(pteron_session_device(moves))->reason);
    expect_run(moves, 1, 0);
    expect_cpu(pteron_session_device(moves), "the device is out of memory");
    assert_string_equal(pteron_session_step(moves, NULL, 0)->device, "cpu");

    pretend("card", "");
    expect_run(stays, 1, 0);
    pteron_session_free(stays);
    pteron_session_free(moves);
}

static void a_lost_device_moves_auto_with_its_bindings(void **state)
{
    (void)state;
    static float result[WIDTH];
    pretend("card", "");
    pteron_device *device = test_device("auto", 1);
    pteron_session *session = session_on(device, stateless);
    pteron_binding binding = {sizeof binding, {result}, BYTES};
    TEST_OK(pteron_session_bind_output(session, NULL, 0, &binding, &err));
    expect_run(session, 1, 0);
    pretend("card", "lost");
    expect_run(session, 2, 0);
    assert_float_equal(result[0], 2 * WIDTH + 0.5F, 0);
    expect_cpu(pteron_session_device(session), "the device was lost");

    pretend("card", "");
    pteron_buffer *buffer;
    TEST_FAILS(pteron_buffer_create(device, 4, NULL, &buffer, &err), PTERON_DEVICE_ERROR,
               "was lost");
    pteron_session_free(session);
    pteron_device_free(device);
}

static void state_is_never_lost_in_silence(void **state)
{
    (void)state;
    pretend("card", "");
    pteron_device *device = test_device("auto", 1);
    pteron_session *session = session_on(device, stateful);
    expect_run(session, 1, 0);
    pretend("card", "lost");
    expect_failure(session, PTERON_DEVICE_ERROR, "the device was lost");
    TEST_OK(pteron_session_reset(session, NULL, &err));
    expect_run(session, 1, 0);
    expect_run(session, 1, 0.5F);
    expect_cpu(pteron_session_device(session), "the device was lost");
    pteron_session_free(session);
    pteron_device_free(device);
}

/* ---- The host's memory ---- */

static struct {
    atomic_long calls, live;
    long failing_call;
} counted;

static void *counted_allocate(void *context, size_t size, size_t alignment)
{
    void *memory;
    (void)context;
    if (++counted.calls == counted.failing_call || posix_memalign(&memory, alignment, size) != 0)
        return NULL;
    counted.live++;
    return memory;
}

static void counted_release(void *context, void *memory)
{
    (void)context;
    counted.live--;
    free(memory);
}

static const pteron_allocator counted_allocator = {counted_allocate, counted_release};

static void each_allocation_of_opening_may_fail(void **state)
{
    (void)state;
    pretend("", "");
    pteron_device_options options = {sizeof options, &counted_allocator, "vulkan", 1,
                                     test_validation_folder()};
    pteron_status status = PTERON_NO_MEMORY;
    for (counted.failing_call = 1; status != PTERON_OK; counted.failing_call++) {
        pteron_device *device;
        counted.calls = 0;
        status = pteron_device_open(&options, &device, NULL);
        assert_true(status == PTERON_OK || status == PTERON_NO_MEMORY);
        pteron_device_free(device);
        assert_int_equal(counted.live, 0);
    }
    assert_true(counted.failing_call > 6);
}

static pteron_status bind_and_run(pteron_session *session, pteron_buffer **buffer)
{
    float extra;
    PT_TRY(run_row(session, 1, &extra, NULL));
    PT_TRY(pteron_buffer_create(pteron_session_device(session), BYTES, NULL, buffer, NULL));
    pteron_binding binding = {sizeof binding, {NULL, PTERON_FLOAT32, 2, {1, WIDTH}}, 0, *buffer};
    pteron_tensor inputs[] = {{0}, {&(int32_t){0}, PTERON_INT32, 1, {1}}}, output;
    PT_TRY(pteron_session_bind_input(session, NULL, 0, &binding, NULL));
    return pteron_session_run(session, NULL, inputs, 2, &output, 1, NULL);
}

static void each_allocation_of_a_session_may_fail(void **state)
{
    (void)state;
    pretend("card", "");
    counted.failing_call = 0;
    pteron_device_options options = {sizeof options, &counted_allocator, "vulkan", 1};
    pteron_device *device;
    TEST_OK(pteron_device_open(&options, &device, &err));
    pteron_status status = PTERON_NO_MEMORY;
    for (long call = 1; status != PTERON_OK; call++) {
        pteron_session *session = session_on(device, stateful);
        pteron_buffer *buffer = NULL;
        counted.failing_call = counted.calls + call;
        status = bind_and_run(session, &buffer);
        assert_int_equal(status,
                         counted.calls < counted.failing_call ? PTERON_OK : PTERON_NO_MEMORY);
        counted.failing_call = 0;
        pteron_buffer_free(buffer);
        pteron_session_free(session);
        assert_int_equal(pteron_device_held_bytes(device), 0);
    }
    pteron_device_free(device);
    assert_int_equal(counted.live, 0);
}

/* ---- Prewarming ---- */

static void *prewarm(void *session)
{
    return pteron_session_prewarm(session, NULL, NULL, 0, NULL) == PTERON_OK ? session : NULL;
}

static void prewarming_leaves_a_first_run_nothing_to_do(void **state)
{
    (void)state;
    pretend("card", "");
    counted.failing_call = 0;
    pteron_device_options options = {sizeof options, &counted_allocator, "vulkan", 1};
    pteron_device *device;
    TEST_OK(pteron_device_open(&options, &device, &err));
    pteron_session *session = session_on(device, stateful);
    pt_thread thread;
    assert_true(pt_thread_start(&thread, prewarm, session));
    pt_thread_join(thread);
    long calls = counted.calls;
    expect_run(session, 1, 0);
    assert_int_equal(counted.calls, calls);

    pteron_tensor inputs[] = {{halves, PTERON_FLOAT32, 2, {1, WIDTH}},
                              {&(int32_t){0}, PTERON_INT32, 1, {1}}};
    TEST_OK(pteron_session_prewarm(session, NULL, inputs, 2, &err));
    expect_run(session, 1, 0.5F);
    TEST_OK(pteron_session_reset(session, NULL, &err));
    TEST_OK(pteron_session_prewarm(session, NULL, inputs, 2, &err));
    expect_run(session, 1, 0);
    TEST_OK(pteron_session_reset(session, NULL, &err));
    TEST_FAILS(pteron_session_prewarm(session, NULL, inputs, 1, &err), PTERON_BAD_INPUT, "got 1");
    pteron_session_free(session);
    pteron_device_free(device);
}

/* An allocator that tries the session each time that it takes memory back. */
static struct {
    pteron_session *session;
    int admitted, refused;
} intruder;

static void release_and_intrude(void *context, void *memory)
{
    pt_system_release(context, memory);
    if (intruder.session && pteron_session_reset(intruder.session, NULL, NULL) == PTERON_BUSY)
        intruder.refused++;
    else if (intruder.session)
        intruder.admitted++;
}

/* A run that came between the trial and its reset would lose its state. */
static void no_call_comes_inside_prewarming(void **state)
{
    (void)state;
    pteron_allocator allocator = {pt_system_allocate, release_and_intrude};
    pteron_device_options options = {sizeof options, &allocator, "cpu", 1};
    pteron_device *device;
    TEST_OK(pteron_device_open(&options, &device, &err));
    pteron_session *session = intruder.session = session_on(device, stateful);
    TEST_OK(pteron_session_prewarm(session, NULL, NULL, 0, &err));
    intruder.session = NULL;
    assert_true(intruder.refused > 0);
    assert_int_equal(intruder.admitted, 0);
    pteron_session_free(session);
    pteron_device_free(device);
}

/* ---- Forking ---- */

static bool child_is_refused(pteron_session *session, pteron_device *device)
{
    float extra;
    pteron_error err;
    pteron_buffer *buffer;
    alarm(20);
    bool is_refused = run_row(session, 1, &extra, &err) == PTERON_DEVICE_ERROR &&
                      strstr(err.message, "before this process was forked") &&
                      pteron_buffer_create(device, 4, NULL, &buffer, NULL) == PTERON_DEVICE_ERROR;
    pteron_session_free(session);
    pteron_device_free(device);
    return is_refused;
}

static void a_forked_child_is_refused_its_parents_device(void **state)
{
    (void)state;
    pretend("", "");
    pteron_device *device = test_device("vulkan", 1);
    pteron_session *session = session_on(device, stateless);
    expect_run(session, 1, 0);
    pid_t child = fork();
    if (child == 0)
        _exit(!child_is_refused(session, device));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    expect_run(session, 2, 0);
    pteron_session_free(session);
    pteron_device_free(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VALIDATED_TEST(a_phone_shares_memory_and_a_card_stages_it),
        VALIDATED_TEST(the_layer_holds_pteron_to_the_mocks_limits),
        VALIDATED_TEST(the_switch_gives_any_device_the_mocks_limits),
        VALIDATED_TEST(a_device_that_does_not_open_leaves_auto_the_cpu),
        VALIDATED_TEST(a_full_device_is_an_error_or_moves_auto),
        VALIDATED_TEST(a_lost_device_moves_auto_with_its_bindings),
        VALIDATED_TEST(state_is_never_lost_in_silence),
        VALIDATED_TEST(each_allocation_of_opening_may_fail),
        VALIDATED_TEST(each_allocation_of_a_session_may_fail),
        VALIDATED_TEST(prewarming_leaves_a_first_run_nothing_to_do),
        cmocka_unit_test(no_call_comes_inside_prewarming),
        VALIDATED_TEST(a_forked_child_is_refused_its_parents_device),
    };
    return cmocka_run_group_tests(tests, start, test_validation_stop);
}
