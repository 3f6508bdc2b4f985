/* pteron_session_check, on back ends that a test has made faulty. */
#include "built_model.h"
#include "validation.h"

#include "plan/buffer.h"
#include "runtime/device.h"

#include <string.h>

enum { SIDE = 28, CHANNELS = 16, WIDE = 96, MOST_ROWS = 8, ROWS = 5, COLUMNS = 8, SPOILED = 11 };

/* ---- Models ---- */

static pt_value *weights(pt_graph *g, int rank, const int64_t *extents)
{
    pt_shape shape = pt_shape_of(g, (size_t)rank, extents);
    size_t count = (size_t)pt_shape_product(g, &shape, 0, rank)->low;
    float *numbers = PT_KEEP(g, float, count);
    test_rng rng = {count};
    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] = (float)test_real(&rng, -1, 1);
    return pt_constant_kept(g, PTERON_FLOAT32, &shape,
                            (pt_bytes){(const uint8_t *)numbers, count * sizeof(float)});
}

/* Has a dynamic extent, an epilogue, state, and a branch that the state chooses. */
static void build_branches(pt_graph *g)
{
    pt_shape shape = {2, {pt_open_extent(g, 1, MOST_ROWS, MOST_ROWS), pt_int_of(g, COLUMNS)}};
    pt_value *x = pt_input(g, PTERON_FLOAT32, &shape), *sides[2], *y;
    const pt_state *calls = pt_state_declare(g, "calls", PTERON_INT32, &(pt_shape){0}, NULL);
    pt_graph_at(g, "product");
    x = pt_linear(g, x, weights(g, 2, (int64_t[]){COLUMNS, COLUMNS}), NULL);
    x = pt_unary(g, PT_FN_SIGMOID, x);
    pt_value *count = pt_state_read(g, calls);
    pt_int is_later = pt_item(g, pt_binary_real(g, PT_FN_NE, count, 0), 0);
    pt_block *blocks[2];
    for (int i = 0; i < 2; i++) {
        pt_block_begin(g);
        pt_graph_at(g, i ? "first call" : "later calls");
        sides[i] =
            i ? pt_softmax(g, x, 1, (pt_softmax_attrs){0}) : pt_scan(g, x, PT_COMBINE_SUM, 1);
        blocks[i] = pt_block_end(g, &sides[i], 1);
    }
    pt_graph_at(g, "the end");
    pt_if(g, is_later, blocks[0], blocks[1], &y, 1);
    pt_state_write(g, calls, pt_binary_real(g, PT_FN_ADD, count, 1));
    pt_output(g, pt_unary(g, PT_FN_SQRT, y));
}

/* What back ends join: expand, depthwise, project. */
static void build_block(pt_graph *g)
{
    pt_shape shape = pt_shape_of(g, 4, (int64_t[]){1, SIDE, SIDE, CHANNELS});
    pt_value *x = pt_input(g, PTERON_FLOAT32, &shape);
    pt_conv_attrs pointwise = {0}, depthwise = {{.before = {1, 1}, .after = {1, 1}}, WIDE};
    pt_graph_at(g, "expand");
    x = pt_conv(g, x, weights(g, 4, (int64_t[]){WIDE, 1, 1, CHANNELS}), NULL, &pointwise);
    pt_graph_at(g, "depthwise");
    x = pt_conv(g, pt_clamp(g, x, 0, 6), weights(g, 4, (int64_t[]){WIDE, 3, 3, 1}), NULL,
                &depthwise);
    pt_graph_at(g, "project");
    x = pt_conv(g, x, weights(g, 4, (int64_t[]){CHANNELS, 1, 1, WIDE}), NULL, &pointwise);
    pt_output(g, x);
}

/* ---- A fault: one element of one node's result is 2% too large ---- */

static struct {
    const pt_backend_ops *sound;
    pt_backend_ops ops;
    struct {
        const pt_recording *recording;
        const pt_plan *plan;
    } recorded[256];
    size_t recorded_count;

    const char *origin;
    bool hides; /* It shows only where the session runs whole plans, as a race would. */
} fault;

static pteron_status record(pt_backend *backend, const pt_plan *plan, pt_recording **out,
                            pteron_error *err)
{
    PT_TRY(fault.sound->record(backend, plan, out, err));
    assert_true(fault.recorded_count < PT_COUNT(fault.recorded));
    fault.recorded[fault.recorded_count].recording = *out;
    fault.recorded[fault.recorded_count++].plan = plan;
    return PTERON_OK;
}

static pteron_status spoil(pt_backend *backend, const pt_plan *plan, const pt_request *request,
                           const pt_place *place, pteron_error *err)
{
    float number;
    if (place->port) {
        ((float *)request->ports[place->port - 1])[SPOILED] *= 1.02F;
        return PTERON_OK;
    }
    pt_buffer_part part = {plan->buffers[place->index], place->offset + SPOILED * sizeof number,
                           sizeof number};
    PT_TRY(pt_buffer_read(backend, part, &number, err));
    number *= 1.02F;
    return pt_buffer_fill(backend, part, &number, err);
}

/* A recording may have the address of an earlier one, so the latest counts. */
static pteron_status run(pt_backend *backend, pt_recording *recording, const pt_request *request,
                         pteron_error *err)
{
    PT_TRY(fault.sound->run(backend, recording, request, err));
    size_t at = fault.recorded_count - 1;
    while (fault.recorded[at].recording != recording)
        at--;
    const pt_plan *plan = fault.recorded[at].plan;
    if (!fault.origin || (fault.hides && plan->launch_count == plan->launches->step->joins))
        return PTERON_OK;
    for (const pt_launch *l = plan->launches; l < plan->launches + plan->launch_count; l++)
        if (strcmp(l->step->node->origin, fault.origin) == 0 && l->step->node->op != PT_OP_COPY &&
            l->out->place.size > SPOILED * sizeof(float))
            PT_TRY(spoil(backend, plan, request, &l->out->place, err));
    return PTERON_OK;
}

/* ---- Tests ---- */

static struct {
    pteron_session *session;
    pteron_tensor input;
} subject;

/* On a device of its own, which is of the group's kind if the group has one. */
static void open_session(const pteron_device *like, void (*build)(pt_graph *g), pteron_tensor type)
{
    pteron_device *device = test_device(like ? "vulkan" : "cpu", 1);
    pteron_model *model = test_built_model(build);
    fault.ops = *(fault.sound = device->main->ops);
    fault.ops.record = record;
    fault.ops.run = run;
    device->main->ops = &fault.ops;
    pteron_session_options options = {sizeof options, device};
    TEST_OK(pteron_session_create(model, &options, &subject.session, &err));
    pteron_model_free(model);
    pteron_device_free(device);

    static float numbers[SIDE * SIDE * CHANNELS];
    test_rng rng = {1};
    for (size_t i = 0; i < PT_COUNT(numbers); i++)
        numbers[i] = (float)test_real(&rng, -1, 1);
    subject.input = type;
    subject.input.data = numbers;
}

static void open_branches(const pteron_device *like)
{
    open_session(like, build_branches, (pteron_tensor){NULL, PTERON_FLOAT32, 2, {ROWS, COLUMNS}});
}

static int close_session(void **state)
{
    pteron_session_free(subject.session);
    memset(&fault, 0, sizeof fault);
    return *state ? test_validation_check(state) : 0;
}

static pteron_check_report check(const char *faulty)
{
    pteron_check_report report = {sizeof report};
    fault.origin = faulty;
    TEST_OK(pteron_session_check(subject.session, NULL, &subject.input, 1, NULL, &report, &err));
    fault.origin = NULL;
    return report;
}

static void assert_blames(pteron_check_report report, const char *origin, const char *words)
{
    assert_int_equal(report.finding, PTERON_FOUND_WRONG_STEP);
    assert_string_equal(report.source, origin);
    if (!strstr(report.message, words))
        fail_msg("'%s' lacks '%s'", report.message, words);
}

static void a_wrong_kernel_is_named_and_not_those_after_it(void **state)
{
    open_branches(*state);
    pteron_check_report sound = check(NULL);
    assert_int_equal(sound.finding, PTERON_FOUND_NOTHING);
    assert_true(sound.steps >= 3 && sound.error < 1e-5);
    assert_blames(check("product"), "product",
                  "1 of the 40 elements of float32[5, 8] differ, and [1, 3] is");
}

static void the_sessions_state_chooses_what_is_checked(void **state)
{
    open_branches(*state);
    assert_int_equal(check("later calls").finding, PTERON_FOUND_NOTHING);
    assert_blames(check("first call"), "first call", "softmax");
    pteron_tensor output;
    TEST_OK(pteron_session_run(subject.session, NULL, &subject.input, 1, &output, 1, &err));
    assert_int_equal(check("first call").finding, PTERON_FOUND_NOTHING);
    assert_blames(check("later calls"), "later calls", "[1, 3]");
}

static void joined_steps_are_checked_as_they_run(void **state)
{
    open_session(*state, build_block,
                 (pteron_tensor){NULL, PTERON_FLOAT32, 4, {1, SIDE, SIDE, CHANNELS}});
    pteron_check_report sound = check(NULL);
    assert_int_equal(sound.finding, PTERON_FOUND_NOTHING);
    TEST_OK(pteron_session_prepare(subject.session, NULL, &err));
    assert_null(pteron_session_step(subject.session, NULL, sound.steps));
    const pteron_step_info *last = pteron_session_step(subject.session, NULL, sound.steps - 1);
    pteron_check_report report = check("project");
    assert_blames(report, "project", last->kernel);
    assert_blames(report, "project", last->source);
}

static void a_fault_between_the_steps_shows_in_the_results(void **state)
{
    open_branches(*state);
    fault.hides = true;
    pteron_check_report report = check("the end");
    assert_int_equal(report.finding, PTERON_FOUND_WRONG_RESULT);
    assert_string_equal(report.source, "the end");
    assert_non_null(strstr(report.message, "output 'output0'"));
    assert_true(report.error > 1e-3);
}

/* ---- Without memory ---- */

typedef struct ration {
    long left; /* The allocation that brings this to 0 fails. */
    long held;
} ration;

static void *allocate_rationed(void *context, size_t size, size_t alignment)
{
    ration *r = context;
    pteron_allocator plain = pt_allocator_or_default(NULL);
    void *memory = --r->left ? plain.allocate(plain.context, size, alignment) : NULL;
    r->held += memory != NULL;
    return memory;
}

static void release_rationed(void *context, void *memory)
{
    pteron_allocator plain = pt_allocator_or_default(NULL);
    ((ration *)context)->held -= memory != NULL;
    plain.release(plain.context, memory);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    ration r = {-1};
    pteron_allocator allocator = {allocate_rationed, release_rationed, &r};
    pteron_device_options cpu = {sizeof cpu, &allocator, .threads = 1};
    pteron_session_options options = {sizeof options};
    pteron_model *model = test_built_model(build_branches);
    pteron_session *session;
    TEST_OK(pteron_device_open(&cpu, &options.device, &err));
    TEST_OK(pteron_session_create(model, &options, &session, &err));
    pteron_tensor input = {(float[COLUMNS]){1}, PTERON_FLOAT32, 2, {1, COLUMNS}};
    pteron_check_options as_declared = {sizeof as_declared, true};
    for (long n = 1; r.left <= 0; n++) {
        pteron_check_report report = {sizeof report};
        r.left = n;
        pteron_status status =
            pteron_session_check(session, NULL, &input, 1, &as_declared, &report, NULL);
        assert_true(status == PTERON_OK || (status == PTERON_NO_MEMORY && r.left <= 0));
        assert_int_equal(report.finding, PTERON_FOUND_NOTHING);
    }
    pteron_session_free(session);
    pteron_device_free(options.device);
    pteron_model_free(model);
    assert_int_equal(r.held, 0);
}

int main(void)
{
    const struct CMUnitTest without_memory[] = {cmocka_unit_test(any_allocation_may_fail)};
    const struct CMUnitTest faults[] = {
        cmocka_unit_test_teardown(a_wrong_kernel_is_named_and_not_those_after_it, close_session),
        cmocka_unit_test_teardown(the_sessions_state_chooses_what_is_checked, close_session),
        cmocka_unit_test_teardown(joined_steps_are_checked_as_they_run, close_session),
        cmocka_unit_test_teardown(a_fault_between_the_steps_shows_in_the_results, close_session),
    };
    int failures = cmocka_run_group_tests(without_memory, NULL, NULL);
    failures += cmocka_run_group_tests_name("cpu", faults, NULL, NULL);
#ifdef PT_WITH_VULKAN
    failures +=
        cmocka_run_group_tests_name("vulkan", faults, test_validation_start, test_validation_stop);
#endif
    return failures;
}
