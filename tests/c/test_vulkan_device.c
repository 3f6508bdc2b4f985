/* The Vulkan back end around its shaders: errors, limits, barriers, submits and sharing. */
#include "built_model.h"
#include "runtime/device.h"
#include "validation.h"
#include "vulkan/buffer.h"
#include "vulkan/pipeline.h"
#include "vulkan/probe.h"

#include <stdlib.h>

static pt_vk_device *vulkan_of(pteron_device *device)
{
    return pt_vk_device_of(device->main);
}

static void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' lacks '%s'", text, part);
}

static void assert_fails(test_run *run, pteron_status status, const char *part)
{
    assert_int_equal(test_execute(run), status);
    assert_contains(run->error.message, part);
}

/* Two layers, over any number of rows. */
static void network(test_builder *t)
{
    pt_shape shape = *SHAPE(t, 1, 32);
    shape.dim[0] = test_extent(t, 1, 70, 9);
    pt_value *x = test_input(t, PTERON_FLOAT32, &shape, -1, 1);
    for (int layer = 0; layer < 2; layer++) {
        pt_graph_at(t->g, "layer %d", layer);
        pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 32, 32), -1, 1);
        x = pt_add(t->g, pt_linear(t->g, x, w, NULL), x);
    }
    pt_output(t->g, x);
}

static const test_comparison network_comparison = {network, .rounds = 8, .tolerance = 2e-5};

/* ---- Watching the driver's calls ---- */

static pt_vk_api real;
static size_t barriers, dispatches, copies, allocations;
static size_t allocations_left;

static void VKAPI_CALL count_barrier(VkCommandBuffer buffer, VkPipelineStageFlags from,
                                     VkPipelineStageFlags to, VkDependencyFlags flags,
                                     uint32_t count, const VkMemoryBarrier *memory,
                                     uint32_t buffer_count, const VkBufferMemoryBarrier *buffers,
                                     uint32_t image_count, const VkImageMemoryBarrier *images)
{
    barriers += from == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT && to == from;
    real.CmdPipelineBarrier(buffer, from, to, flags, count, memory, buffer_count, buffers,
                            image_count, images);
}

static void VKAPI_CALL count_dispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z)
{
    dispatches++;
    real.CmdDispatch(buffer, x, y, z);
}

static void VKAPI_CALL count_copy(VkCommandBuffer buffer, VkBuffer from, VkBuffer to,
                                  uint32_t count, const VkBufferCopy *regions)
{
    copies++;
    real.CmdCopyBuffer(buffer, from, to, count, regions);
}

static VkResult VKAPI_CALL ration_memory(VkDevice device, const VkMemoryAllocateInfo *info,
                                         const VkAllocationCallbacks *callbacks,
                                         VkDeviceMemory *memory)
{
    if (allocations++ >= allocations_left)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    return real.AllocateMemory(device, info, callbacks, memory);
}

static pt_vk_limits real_limits;
static size_t real_buffer_size;
static bool is_really_unified;

static int watch(void **state)
{
    pt_vk_device *device = vulkan_of(*state);
    assert_int_equal(pt_vk_probe(device, NULL), PTERON_OK); /* Its dispatch is not a test's. */
    real = device->vk;
    real_limits = device->limits;
    real_buffer_size = device->backend.max_buffer_size;
    is_really_unified = device->is_unified;
    barriers = dispatches = copies = allocations = 0;
    allocations_left = SIZE_MAX;
    device->vk.CmdPipelineBarrier = count_barrier;
    device->vk.CmdDispatch = count_dispatch;
    device->vk.CmdCopyBuffer = count_copy;
    device->vk.AllocateMemory = ration_memory;
    return 0;
}

static int restore(void **state)
{
    pt_vk_device *device = vulkan_of(*state);
    device->vk = real;
    device->is_lost = false;
    device->is_unified = is_really_unified;
    device->maps_device_memory = true;
    device->limits = real_limits;
    device->backend.max_buffer_size = real_buffer_size;
    return test_validation_check(state);
}

static void force_memory(pteron_device *device, bool is_shared)
{
    vulkan_of(device)->is_unified = vulkan_of(device)->maps_device_memory = is_shared;
}

#define WATCHED_TEST(test) cmocka_unit_test_setup_teardown(test, watch, restore)

/* ---- Barriers ---- */

static void VKAPI_CALL drop_barrier(VkCommandBuffer buffer, VkPipelineStageFlags from,
                                    VkPipelineStageFlags to, VkDependencyFlags flags,
                                    uint32_t count, const VkMemoryBarrier *memory,
                                    uint32_t buffer_count, const VkBufferMemoryBarrier *buffers,
                                    uint32_t image_count, const VkImageMemoryBarrier *images)
{
    if (from != VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT || to != from)
        real.CmdPipelineBarrier(buffer, from, to, flags, count, memory, buffer_count, buffers,
                                image_count, images);
}

static void the_layer_reports_a_missing_barrier(void **state)
{
    vulkan_of(*state)->vk.CmdPipelineBarrier = drop_barrier;
    test_run *run = test_prepare(*state, network, NULL, 0);
    assert_int_equal(test_execute(run), PTERON_OK);
    test_run_free(run);
    assert_contains(test_validation_messages(), "SYNC-HAZARD");
}

/* Three chains of two steps. Each value is an output, so that none takes another's memory. */
static void chains(test_builder *t)
{
    for (int i = 0; i < 3; i++) {
        pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 4, 8), -1, 1);
        pt_output(t->g, x);
        for (int axis = 0; axis < 2; axis++)
            pt_output(t->g, x = pt_scan(t->g, x, PT_COMBINE_SUM, axis));
    }
}

static void independent_steps_share_their_barriers(void **state)
{
    test_compare(*state, &(test_comparison){chains, .tolerance = 1e-5});
    assert_int_equal(barriers, 1);
}

/* ---- How many dispatches a network takes ---- */

enum { TOKENS = 24, WIDTH = 16 };

static pt_value *project(test_builder *t, pt_value *x)
{
    return pt_linear(t->g, x, test_constant(t, PTERON_FLOAT32, SHAPE(t, WIDTH, WIDTH), -0.4, 0.4),
                     test_constant(t, PTERON_FLOAT32, SHAPE(t, WIDTH), -1, 1));
}

static void encoder_layer(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 1, TOKENS, WIDTH), -1, 1), *in[3];
    for (size_t i = 0; i < PT_COUNT(in); i++)
        in[i] = project(t, x);
    pt_value *mixed = pt_attention(g, in[0], in[1], in[2], NULL, NULL, (pt_attention_attrs){1});
    mixed = project(t, pt_reshape(g, mixed, &x->shape));
    pt_output(g, pt_norm(g, pt_add(g, mixed, x), 1U << 3, (pt_norm_attrs){1e-5F}));
}

/* With a buffer for each value, the three projections cannot share a binding. */
static void q_k_and_v_take_one_dispatch_and_a_residual_none(void **state)
{
    const test_comparison comparison = {encoder_layer, .tolerance = 2e-5};
    test_compare(*state, &comparison);
    assert_int_equal(dispatches, 4);
    dispatches = 0;
    vulkan_of(*state)->backend.max_buffer_size = sizeof(float[TOKENS][WIDTH]);
    test_compare(*state, &comparison);
    assert_int_equal(dispatches, 6);
}

static void block_with_a_shortcut(test_builder *t)
{
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, TOKENS, WIDTH), -1, 1), *block = x;
    for (int layer = 0; layer < 2; layer++)
        block = pt_clamp(t->g, project(t, block), 0, 6);
    block = project(t, block);
    pt_output(t->g, pt_add(t->g, block, project(t, x)));
}

static void a_shortcut_runs_beside_its_block(void **state)
{
    test_compare(*state, &(test_comparison){block_with_a_shortcut, .tolerance = 2e-5});
    assert_int_equal(dispatches, 4);
    assert_int_equal(barriers, 2);
}

/* A picture's planes are neither transposed nor rounded by a step of their own. */
static void first_layer(test_builder *t)
{
    pt_value *planes = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 3, 9, 9), -1, 1);
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 8, 3, 3, 3), -1, 1);
    pt_output(t->g, pt_conv(t->g, pt_move_axis(t->g, planes, 1, -1), w, NULL, &(pt_conv_attrs){0}));
}

static void the_first_layer_converts_its_input(void **state)
{
    test_compare(*state, &(test_comparison){first_layer, .tolerance = 1e-2,
                                            .precision = PTERON_PRECISION_F16});
    assert_int_equal(dispatches, 1);
}

/* ---- The error record ---- */

static void lookup_and_store(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *table = test_constant(t, PTERON_FLOAT32, SHAPE(t, 10, 4), 1, 2);
    pt_value *tokens = test_input_of(t, PTERON_INT64, SHAPE(t, 2), (int64_t[]){3, -10});
    pt_value *places = test_input_of(t, PTERON_INT32, SHAPE(t, 2), (int32_t[]){0, 1});
    const pt_state *cache = pt_state_declare(g, "cache", PTERON_FLOAT32, SHAPE(t, 6, 4), NULL);
    pt_graph_at(g, "the embedding");
    pt_value *rows = pt_gather(g, table, 0, &tokens, 1, true);
    pt_graph_at(g, "the cache");
    pt_value *all =
        pt_scatter(g, pt_state_read(g, cache), 0, &places, 1, false, rows, PT_COMBINE_SUM);
    pt_state_write(g, cache, all);
    pt_output(g, all);
}

static void a_bad_index_is_reported_and_changes_no_state(void **state)
{
    test_run *run = test_prepare(*state, lookup_and_store, NULL, 0);
    int64_t *tokens = run->inputs[0].data;
    int32_t *places = run->inputs[1].data;
    assert_int_equal(test_execute(run), PTERON_OK);
    double once = test_element(run, 0, 0);

    tokens[1] = (1LL << 32) + 2;
    assert_fails(run, PTERON_BAD_INPUT,
                 "the embedding: an index on axis 0 is 4294967298, wanted -10 to 9");
    tokens[1] = 9;
    places[1] = -1;
    assert_fails(run, PTERON_BAD_INPUT, "the cache: an index on axis 0 is -1, wanted 0 to 5");
    places[1] = 5;
    assert_int_equal(test_execute(run), PTERON_OK);
    assert_true(once > 0 && test_element(run, 0, 0) == 2 * once);
    test_run_free(run);
}

/* ---- Limits ---- */

enum { SIDE = 32, SQUARE_BYTES = SIDE * SIDE * sizeof(float) };

/* The last step has more operands than there are slots. */
static void many_operands(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, SIDE, SIDE), -1, 1);
    for (int i = 0; i < 4; i++)
        x = pt_linear(g, x, test_constant(t, PTERON_FLOAT32, SHAPE(t, SIDE, SIDE), -1, 1), NULL);
    for (int i = 0; i < 3; i++) {
        pt_value *other = test_input(t, PTERON_FLOAT32, SHAPE(t, SIDE, SIDE), -1, 1);
        x = pt_add(g, x, other);
    }
    pt_output(g, x);
}

static void small_buffers_and_grids_give_the_same_results(void **state)
{
    const test_comparison comparison = {many_operands, .tolerance = 2e-5};
    force_memory(*state, false);
    test_compare(*state, &comparison);
    size_t whole_copies = copies, whole_allocations = allocations;
    copies = allocations = 0;

    vulkan_of(*state)->backend.max_buffer_size = 3 * SQUARE_BYTES;
    test_compare(*state, &comparison);
    assert_true(allocations > whole_allocations);
    assert_true(copies > whole_copies);

    vulkan_of(*state)->limits.max_groups = 2;
    test_compare(*state, &network_comparison);
}

static void what_does_not_fit_a_binding_goes_to_the_cpu(void **state)
{
    vulkan_of(*state)->backend.max_buffer_size = SQUARE_BYTES / 2;
    test_run *run = test_prepare(*state, network, NULL, 0);
    assert_int_equal(test_execute(run), PTERON_OK);
    assert_string_equal(test_step(run, 0)->device, "cpu");
    test_run_free(run);
}

static void a_loop_that_the_driver_would_cut_short_is_refused(void **state)
{
    vulkan_of(*state)->limits.max_turns = 10;
    test_run *run = test_prepare(*state, network, NULL, 0);
    assert_fails(run, PTERON_UNSUPPORTED, "this device takes at most 10");
    test_run_free(run);
}

/* The start of a dense view is not on a vector's boundary. */
static void shifted_input(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *flat = test_input(t, PTERON_FLOAT32, SHAPE(t, 300), -1, 1);
    pt_value *x = pt_slice(g, flat, 0, pt_int_of(g, 3), pt_int_of(g, 8 * SIDE), 1);
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, SIDE, SIDE), -1, 1);
    pt_output(g, pt_linear(g, pt_reshape(g, x, SHAPE(t, 8, SIDE)), w, NULL));
}

static void a_misaligned_operand_is_read_right(void **state)
{
    test_compare(*state, &(test_comparison){shifted_input, .tolerance = 2e-5});
}

/* ---- Ports and submits ---- */

static void unified_memory_is_used_in_place_and_any_other_is_staged(void **state)
{
    const test_comparison comparison = {chains, .tolerance = 1e-5};
    force_memory(*state, true);
    test_compare(*state, &comparison);
    assert_int_equal(copies, 0);
    force_memory(*state, false);
    test_compare(*state, &comparison);
    assert_int_equal(copies, 3 + 6 + 1); /* The inputs, the results and the tables. */
}

/* The input shares the last binding with activations. */
static void late_input(test_builder *t)
{
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 4, 8), -1, 1), *y = x;
    for (int round = 0; round < 3; round++) {
        pt_value *parts[] = {pt_scan(t->g, y, PT_COMBINE_SUM, 0),
                             pt_scan(t->g, y, PT_COMBINE_MAX, 0),
                             pt_scan(t->g, y, PT_COMBINE_MIN, 0), x};
        y = pt_concat(t->g, parts, PT_COUNT(parts), 0);
    }
    pt_output(t->g, y);
}

static void an_input_is_copied_once_rather_than_for_each_step(void **state)
{
    force_memory(*state, true);
    test_compare(*state, &(test_comparison){late_input, .tolerance = 1e-4});
    assert_int_equal(copies, 1);
}

enum { LINKS = 6 };

static void long_chain(pt_graph *g)
{
    pt_shape shape = pt_shape_of(g, 2, (int64_t[]){SIDE, SIDE});
    pt_value *x = pt_input(g, PTERON_FLOAT32, &shape);
    for (int i = 0; i < LINKS; i++)
        x = pt_scan(g, x, PT_COMBINE_MAX, i % 2);
    pt_output(g, x);
}

static pteron_session *chain_session(pteron_device *device, bool profiles)
{
    pteron_model *model = test_built_model(long_chain);
    pteron_session_options options = {sizeof options, device, .profile = profiles};
    pteron_session *session;
    TEST_OK(pteron_session_create(model, &options, &session, &err));
    TEST_OK(pteron_session_prepare(session, NULL, &err));
    pteron_model_free(model);
    return session;
}

/* The first element spreads to the last. */
static pteron_status run_chain(pteron_session *session, float first, pteron_error *err)
{
    float elements[SIDE * SIDE] = {first};
    pteron_tensor input = {elements, PTERON_FLOAT32, 2, {SIDE, SIDE}}, output;
    PT_TRY(pteron_session_run(session, NULL, &input, 1, &output, 1, err));
    assert_float_equal(((float *)output.data)[SIDE * SIDE - 1], first, 0);
    return PTERON_OK;
}

static size_t submits;
static pteron_session *to_cancel; /* At the second submit. */

static VkResult VKAPI_CALL count_submit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos,
                                        VkFence fence)
{
    if (++submits == 2)
        pteron_session_cancel(to_cancel);
    return real.QueueSubmit(queue, count, infos, fence);
}

static void a_long_run_is_cut_into_submits_and_stops_between_them(void **state)
{
    vulkan_of(*state)->limits.max_work = 1;
    pteron_session *session = to_cancel = chain_session(*state, false);
    vulkan_of(*state)->vk.QueueSubmit = count_submit;
    submits = 0;
    TEST_FAILS(run_chain(session, 1, &err), PTERON_CANCELLED, "cancelled");
    assert_int_equal(submits, 2);
    TEST_OK(run_chain(session, 2, &err));
    assert_int_equal(submits, 2 + LINKS);
    pteron_session_free(session);
}

static void each_launch_is_timed_by_the_device(void **state)
{
    pteron_session *session = chain_session(*state, true);
    TEST_OK(run_chain(session, 1, &err));
    int64_t start = pt_monotonic_ns(), end = 0;
    TEST_OK(run_chain(session, 2, &err));
    int64_t elapsed = pt_monotonic_ns() - start;
    for (size_t i = 0; i < LINKS; i++) {
        const pteron_step_info *step = pteron_session_step(session, NULL, i);
        assert_true(step->start_ns >= end && step->duration_ns > 0);
        end = step->start_ns + step->duration_ns;
    }
    assert_true(end <= elapsed);
    pteron_session_free(session);
}

static void run_into(pteron_session *session, pteron_buffer *buffer, float first)
{
    float elements[SIDE * SIDE] = {first}, last;
    pteron_tensor input = {elements, PTERON_FLOAT32, 2, {SIDE, SIDE}};
    pteron_binding binding = {sizeof binding, .buffer = buffer};
    TEST_OK(pteron_session_bind_output(session, NULL, 0, &binding, &err));
    TEST_OK(pteron_session_run(session, NULL, &input, 1, NULL, 0, &err));
    TEST_OK(pteron_buffer_read(buffer, SQUARE_BYTES - sizeof last, &last, sizeof last,
                               PTERON_FLOAT32, &err));
    assert_float_equal(last, first, 0);
}

static void buffers_may_take_turns_and_be_replaced(void **state)
{
    force_memory(*state, true);
    pteron_session *session = chain_session(*state, false);
    pteron_buffer *ring[3] = {NULL};
    for (int turn = 0; turn < 12; turn++) {
        pteron_buffer_free(ring[turn % 3]);
        TEST_OK(pteron_buffer_create(*state, SQUARE_BYTES, NULL, &ring[turn % 3], &err));
        run_into(session, ring[turn % 3], (float)turn);
    }
    allocations = 0;
    for (int turn = 0; turn < 6; turn++)
        run_into(session, ring[turn % 3], (float)turn);
    assert_int_equal(allocations, 0);
    for (int i = 0; i < 3; i++)
        pteron_buffer_free(ring[i]);
    pteron_session_free(session);
}

static void a_copy_may_be_longer_than_its_staging(void **state)
{
    enum { WORDS = (16 << 20) / sizeof(uint32_t) + 3, SIZE = WORDS * sizeof(uint32_t) };
    force_memory(*state, false);
    uint32_t *written = malloc(SIZE), *read = malloc(SIZE);
    for (uint32_t i = 0; i < WORDS; i++)
        written[i] = i;
    pteron_buffer *buffer;
    TEST_OK(pteron_buffer_create(*state, SIZE, written, &buffer, &err));
    TEST_OK(pteron_buffer_read(buffer, 0, read, SIZE, PTERON_UINT32, &err));
    assert_int_equal(memcmp(read, written, SIZE), 0);
    pteron_buffer_free(buffer);
    free(written);
    free(read);
}

/* ---- Sharing ---- */

static void new_extents_need_no_new_pipeline(void **state)
{
    test_run *run = test_prepare(*state, network, NULL, 0);
    const pt_table *pipelines = &vulkan_of(*state)->pipelines->by_key;
    size_t count = pipelines->count;
    test_compare(*state, &network_comparison);
    assert_int_equal(pipelines->count, count);
    test_run_free(run);
}

static void weights_are_uploaded_once_and_outlive_their_first_user(void **state)
{
    test_run *first = test_prepare(*state, network, NULL, 0);
    assert_true(allocations > 0);
    allocations = 0;
    test_run *second = test_prepare(*state, network, NULL, 0);
    assert_int_equal(allocations, 0);
    assert_int_equal(test_execute(first), PTERON_OK);
    double wanted = test_element(first, 0, 7);
    test_run_free(first);

    assert_int_equal(test_execute(second), PTERON_OK);
    allocations = 0;
    assert_int_equal(test_execute(second), PTERON_OK);
    assert_int_equal(allocations, 0);
    assert_true(test_element(second, 0, 7) == wanted);
    test_run_free(second);
}

static size_t count_compiled(pteron_device *device)
{
    size_t count = 0;
    for (const pt_vk_pipeline *p = vulkan_of(device)->pipelines->first; p; p = p->next)
        count += p->handle != VK_NULL_HANDLE;
    return count;
}

static void purging_frees_just_the_pipelines_that_are_not_in_use(void **state)
{
    test_compare(*state, &network_comparison);
    pteron_session *session = chain_session(*state, false);
    size_t before = count_compiled(*state);
    pteron_device_purge(*state);
    assert_in_range(count_compiled(*state), 1, before - 1);
    TEST_OK(run_chain(session, 1, &err));
    pteron_session_free(session);
    pteron_device_purge(*state);
    assert_int_equal(count_compiled(*state), 0);
    test_compare(*state, &network_comparison);
}

typedef struct worker {
    pteron_device *device;
    pt_thread thread;
    double element; /* 0 after a failure. */
} worker;

static void *prepare_and_run(void *context)
{
    worker *w = context;
    test_run *run = test_prepare(w->device, network, NULL, 0);
    for (int i = 0; i < 5; i++) {
        w->element = test_execute(run) == PTERON_OK ? test_element(run, 0, 7) : 0;
        pteron_device_purge(w->device);
    }
    test_run_free(run);
    pteron_device_purge(w->device);
    return NULL;
}

static void threads_share_and_purge_a_new_device(void **state)
{
    (void)state;
    pteron_device *device = test_device("vulkan", 1);
    worker workers[4];
    for (size_t i = 0; i < PT_COUNT(workers); i++) {
        workers[i].device = device;
        assert_true(pt_thread_start(&workers[i].thread, prepare_and_run, &workers[i]));
    }
    for (size_t i = 0; i < PT_COUNT(workers); i++)
        pt_thread_join(workers[i].thread);
    for (size_t i = 0; i < PT_COUNT(workers); i++)
        assert_true(workers[i].element != 0 && workers[i].element == workers[0].element);
    pteron_device_free(device);
}

/* ---- Failures ---- */

static void each_allocation_may_fail(void **state)
{
    pteron_status status = PTERON_NO_MEMORY;
    for (allocations_left = 0; status != PTERON_OK; allocations_left++) {
        allocations = 0;
        test_run *run = test_prepare(*state, lookup_and_store, NULL, 0);
        status = test_execute(run);
        if (status != PTERON_OK) {
            assert_int_equal(status, PTERON_NO_MEMORY);
            assert_contains(run->error.message, "bytes: the device is out of memory");
        }
        test_run_free(run);
    }
    assert_true(allocations_left > 4);
}

static VkResult VKAPI_CALL lose_device(VkQueue queue, uint32_t count, const VkSubmitInfo *infos,
                                       VkFence fence)
{
    real.QueueSubmit(queue, count, infos, fence);
    return VK_ERROR_DEVICE_LOST;
}

static void a_lost_device_is_an_error(void **state)
{
    test_run *run = test_prepare(*state, network, NULL, 0);
    assert_int_equal(test_execute(run), PTERON_OK);
    vulkan_of(*state)->vk.QueueSubmit = lose_device;
    assert_fails(run, PTERON_DEVICE_ERROR, "the device was lost");
    test_run_free(run);
}

static void assert_no_device(const char *name, const char *part)
{
    pteron_device_options options = {sizeof options, .name = name};
    pteron_device *device;
    pteron_error err;
    assert_int_equal(pteron_device_open(&options, &device, &err), PTERON_NO_DEVICE);
    assert_contains(err.message, part);
}

static void a_missing_device_or_driver_is_an_error(void **state)
{
    (void)state;
    assert_no_device("vulkan:30", "there is no device vulkan:30");
    const char *given = getenv("VK_DRIVER_FILES");
    char *drivers = given ? strdup(given) : NULL;
    setenv("VK_DRIVER_FILES", "no-such-driver.json", 1);
    assert_no_device("vulkan", "no driver");
    pteron_device *fallback = test_device("auto", 1);
    assert_string_equal(pteron_device_describe(fallback)->name, "cpu");
    assert_contains(pteron_device_describe(fallback)->reason, "no driver");
    pteron_device_free(fallback);
    assert_int_equal(drivers ? setenv("VK_DRIVER_FILES", drivers, 1) : unsetenv("VK_DRIVER_FILES"),
                     0);
    free(drivers);
}

/* An argument picks tests by name, with * for any letters. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        WATCHED_TEST(the_layer_reports_a_missing_barrier),
        WATCHED_TEST(independent_steps_share_their_barriers),
        WATCHED_TEST(q_k_and_v_take_one_dispatch_and_a_residual_none),
        WATCHED_TEST(a_shortcut_runs_beside_its_block),
        WATCHED_TEST(the_first_layer_converts_its_input),
        WATCHED_TEST(a_bad_index_is_reported_and_changes_no_state),
        WATCHED_TEST(small_buffers_and_grids_give_the_same_results),
        WATCHED_TEST(what_does_not_fit_a_binding_goes_to_the_cpu),
        WATCHED_TEST(a_loop_that_the_driver_would_cut_short_is_refused),
        WATCHED_TEST(a_misaligned_operand_is_read_right),
        WATCHED_TEST(unified_memory_is_used_in_place_and_any_other_is_staged),
        WATCHED_TEST(an_input_is_copied_once_rather_than_for_each_step),
        WATCHED_TEST(a_long_run_is_cut_into_submits_and_stops_between_them),
        WATCHED_TEST(each_launch_is_timed_by_the_device),
        WATCHED_TEST(buffers_may_take_turns_and_be_replaced),
        WATCHED_TEST(a_copy_may_be_longer_than_its_staging),
        WATCHED_TEST(purging_frees_just_the_pipelines_that_are_not_in_use),
        WATCHED_TEST(new_extents_need_no_new_pipeline),
        WATCHED_TEST(weights_are_uploaded_once_and_outlive_their_first_user),
        WATCHED_TEST(each_allocation_may_fail),
        WATCHED_TEST(a_lost_device_is_an_error),
        VALIDATED_TEST(threads_share_and_purge_a_new_device),
        VALIDATED_TEST(a_missing_device_or_driver_is_an_error),
    };
    return cmocka_run_group_tests(tests, test_validation_start, test_validation_stop);
}
