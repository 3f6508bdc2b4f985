/* The CPU device as a whole: its threads, its settings, its memory and its edge cases. */
#include "base/thread.h"
#include "cpu/slabs.h"
#include "cpu/team.h"
#include "support.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

/* ---- The team ---- */

enum { ITEMS = 1000 };

static void count_visits(const void *state, int64_t first, int64_t end, void *workspace)
{
    int *visits = (int *)state;
    for (int64_t i = first; i < end; i++)
        visits[i]++;
    ((int64_t *)workspace)[1] += end - first;
}

static void nap(long milliseconds)
{
    nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL);
}

static void each_item_is_done_once(void **state)
{
    (void)state;
    pteron_allocator allocator = pt_allocator_or_default(NULL);
    pt_team *team;
    assert_int_equal(pt_team_create(&allocator, 4, &team, NULL), PTERON_OK);
    assert_ptr_equal(pt_team_enter(team), team);
    assert_null(pt_team_enter(team));
    test_rng rng = {1};
    for (int round = 0; round < 2000; round++) {
        int visits[ITEMS] = {0};
        int64_t items = test_int(&rng, 1, ITEMS), done[4][2] = {0};
        pt_team_run(team, &(pt_job){count_visits, visits, items, test_int(&rng, 1, items),
                                    (char *)done, sizeof *done});
        for (int64_t i = 0; i < ITEMS; i++)
            assert_int_equal(visits[i], i < items);
        assert_int_equal(done[0][1] + done[1][1] + done[2][1] + done[3][1], items);
    }
    pt_team_leave(team);
    pt_team_free(team);
}

/* While the workers have a leader, the caller does it alone. */
static void a_copy_moves_just_its_bytes(void **state)
{
    (void)state;
    enum { MOST = (5 << 20) + 77 };
    static uint8_t from[MOST], to[MOST + 2];
    static const size_t sizes[] = {0, 1, 4 << 20, MOST};
    pteron_allocator allocator = pt_allocator_or_default(NULL);
    pt_team *team;
    assert_int_equal(pt_team_create(&allocator, 3, &team, NULL), PTERON_OK);
    for (size_t i = 0; i < MOST; i++)
        from[i] = (uint8_t)(1 + i % 251);
    for (size_t i = 0; i < 2 * PT_COUNT(sizes); i++) {
        size_t size = sizes[i / 2];
        pt_team *led = i % 2 ? pt_team_enter(team) : NULL;
        memset(to, 0, sizeof to);
        pt_team_copy(team, to + 1, from, size);
        pt_team_leave(led);
        assert_true(memcmp(to + 1, from, size) == 0 && to[0] == 0 && to[size + 1] == 0);
    }
    pt_team_free(team);
}

/* Each tile waits for the other, so this ends only if a worker takes one. */
static void meet(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)first, (void)end, (void)workspace;
    atomic_int *arrivals = (atomic_int *)state;
    atomic_fetch_add(arrivals, 1);
    while (atomic_load(arrivals) < 2)
        nap(1);
}

static void idle_workers_sleep_and_wake(void **state)
{
    (void)state;
    pteron_allocator allocator = pt_allocator_or_default(NULL);
    pt_team *team;
    assert_int_equal(pt_team_create(&allocator, 2, &team, NULL), PTERON_OK);
    for (int round = 0; round < 3; round++) {
        nap(30);
        clock_t before = clock();
        nap(100);
        assert_true(clock() - before < CLOCKS_PER_SEC / 100);
        atomic_int arrivals = 0;
        pt_team_run(pt_team_enter(team), &(pt_job){meet, &arrivals, 2, 2});
        pt_team_leave(team);
    }
    pt_team_free(team);
}

/* ---- Settings ---- */

static void write_file(const char *root, const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    if (!text) {
        assert_int_equal(mkdir(path, 0700), 0);
        return;
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void quota_is_the_tightest_of_the_ancestors(void **state)
{
    (void)state;
    static const char *const files[][2] = {
        {"outer", NULL},
        {"outer/inner", NULL},
        {"outer/cpu.max", "250000 100000\n"},
        {"outer/inner/cpu.max", "max 100000\n"},
        {"cpu", NULL},
        {"cpu/old", NULL},
        {"cpu/cpu.cfs_quota_us", "-1\n"},
        {"cpu/old/cpu.cfs_quota_us", "50000\n"},
        {"cpu/old/cpu.cfs_period_us", "100000\n"},
        {"version2", "0::/outer/inner\n"},
        {"version1", "5:memory:/outer\n4:cpu,cpuacct:/old\n"},
        {"unlimited", "0::/\n"},
    };
    static const struct {
        const char *membership;
        uint32_t quota;
    } cases[] = {{"version2", 3}, {"version1", 1}, {"unlimited", UINT32_MAX}, {"no", UINT32_MAX}};
    char root[] = "/tmp/pteron-cgroup-XXXXXX", path[256];
    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < PT_COUNT(files); i++)
        write_file(root, files[i][0], files[i][1]);
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        snprintf(path, sizeof path, "%s/%s", root, cases[i].membership);
        assert_int_equal(pt_cgroup_quota(path, root), cases[i].quota);
    }
    for (size_t i = PT_COUNT(files); i--;) {
        snprintf(path, sizeof path, "%s/%s", root, files[i][0]);
        assert_int_equal(remove(path), 0);
    }
    assert_int_equal(remove(root), 0);
}

static void wrong_settings_are_refused(void **state)
{
    (void)state;
    pteron_device *device;
    pteron_error err;
    setenv("PTERON_ISA", "sse9", 1);
    pteron_status status = pteron_device_open(NULL, &device, &err);
    unsetenv("PTERON_ISA");
    assert_int_equal(status, PTERON_BAD_ARGUMENT);
    assert_non_null(strstr(err.message, "PTERON_ISA is 'sse9', wanted one of portable"));

    pteron_device_options options = {sizeof options, .threads = 100000};
    assert_int_equal(pteron_device_open(&options, &device, &err), PTERON_BAD_ARGUMENT);
    assert_non_null(strstr(err.message, "100000"));
}

/* ---- Runs ---- */

static void network(test_builder *t)
{
    pt_graph *g = t->g;
    pt_conv_attrs same = {.window.padding = PT_PADDING_SAME_AFTER};
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 24, 24, 16), -1, 1);
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 32, 3, 3, 16), -0.1, 0.1);
    x = pt_unary(g, PT_FN_GELU, pt_conv(g, x, w, NULL, &same));
    same.groups = 32;
    x = pt_conv(g, x, test_constant(t, PTERON_FLOAT32, SHAPE(t, 32, 3, 3, 1), -0.3, 0.3), NULL,
                &same);
    for (int64_t channels = 32; channels <= 64; channels *= 2) {
        w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 64, 1, 1, channels), -0.2, 0.2);
        x = pt_conv(g, x, w, NULL, &(pt_conv_attrs){0});
    }
    x = pt_linear(g, x, test_constant(t, PTERON_FLOAT32, SHAPE(t, 40, 64), -0.2, 0.2), NULL);
    x = pt_softmax(g, pt_matmul(g, x, pt_swap_axes(g, x, 2, 3)), -1, (pt_softmax_attrs){0});
    pt_output(g, pt_reduce(g, x, PT_COMBINE_MAX, 2, true));
}

typedef struct counter {
    atomic_size_t calls, bytes, releases;
    size_t failing_call; /* 0 for none. */
} counter;

static void *counted_allocate(void *context, size_t size, size_t alignment)
{
    counter *c = context;
    void *memory;
    if (++c->calls == c->failing_call)
        return NULL;
    c->bytes += size;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

static void counted_release(void *context, void *memory)
{
    ((counter *)context)->releases++;
    free(memory);
}

static pteron_device *counted_device(counter *c)
{
    pteron_allocator allocator = {counted_allocate, counted_release, c};
    pteron_device_options options = {sizeof options, &allocator, .threads = 3};
    pteron_device *device;
    assert_int_equal(pteron_device_open(&options, &device, NULL), PTERON_OK);
    return device;
}

static void a_warm_run_allocates_nothing(void **state)
{
    (void)state;
    counter c = {0};
    pteron_device *device = counted_device(&c);
    test_run *run = test_prepare(device, network, NULL, 1);
    assert_int_equal(test_execute(run), PTERON_OK);
    size_t calls = c.calls;
    for (int i = 0; i < 3; i++)
        assert_int_equal(test_execute(run), PTERON_OK);
    assert_int_equal(c.calls, calls);
    test_run_free(run);
    pteron_device_free(device);
}

static void nibble_layer(test_builder *t)
{
    pt_value *in[PT_PRODUCT_INPUTS] = {test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 1024), -1, 1)};
    in[PT_PRODUCT_W] = test_constant(t, PTERON_INT4, SHAPE(t, 1024, 1024), -8, 7);
    in[PT_PRODUCT_W_SCALE] = test_constant(t, PTERON_FLOAT32, SHAPE(t, 32, 1024), 0.1, 0.2);
    pt_output(t->g, pt_emit(t->g, &(pt_node){PT_OP_MATMUL, PT_PRODUCT_INPUTS, .in = in}));
}

/* The bytes that preparing and running it take. */
static size_t bytes_taken(pteron_device *device, counter *c, test_run **kept)
{
    size_t before = c->bytes;
    *kept = test_prepare(device, nibble_layer, NULL, 1);
    assert_int_equal(test_execute(*kept), PTERON_OK);
    return c->bytes - before;
}

static void nibbles_stay_narrow_and_sessions_share_them(void **state)
{
    (void)state;
    counter c = {0};
    pteron_device *device = counted_device(&c);
    test_run *first, *second;
    size_t with_packing = bytes_taken(device, &c, &first);
    size_t packed = with_packing - bytes_taken(device, &c, &second);
    assert_in_range(packed, 1024 * 1024 / 2, 1024 * 1024 * 3 / 4);
    test_run_free(first);
    assert_int_equal(test_execute(second), PTERON_OK);
    test_run_free(second);
    pteron_device_free(device);
}

static void pieces_share_a_slab_until_the_last_goes(void **state)
{
    (void)state;
    counter c = {0};
    pteron_allocator allocator = {counted_allocate, counted_release, &c};
    pt_slabs slabs = {&allocator, PT_HUGE_PAGE};
    char *pieces[3];
    for (size_t i = 0; i < PT_COUNT(pieces); i++) {
        pieces[i] = pt_slabs_take(&slabs, PT_HUGE_PAGE / 3 + 1);
        assert_int_equal((uintptr_t)pieces[i] % PT_ALIGNMENT, 0);
        memset(pieces[i], (int)i, PT_HUGE_PAGE / 3 + 1);
    }
    pt_slabs_finish(&slabs);
    assert_int_equal(c.calls, 2);
    pt_slabs_release(&allocator, pieces[0]);
    pt_slabs_release(&allocator, pieces[2]);
    assert_int_equal(pieces[1][PT_HUGE_PAGE / 3], 1);
    assert_int_equal(c.releases, 1);
    pt_slabs_release(&allocator, pieces[1]);
    assert_int_equal(c.releases, 2);
}

static void running_out_of_memory_is_an_error(void **state)
{
    (void)state;
    counter c = {0};
    pteron_device *device = counted_device(&c);
    for (size_t call = 1;; call++) {
        c.failing_call = c.calls + call;
        test_run *run = test_prepare(device, network, NULL, 1);
        pteron_status status = test_execute(run);
        test_run_free(run);
        assert_int_equal(status, c.calls < c.failing_call ? PTERON_OK : PTERON_NO_MEMORY);
        if (c.calls < c.failing_call)
            break;
    }
    pteron_device_free(device);
}

typedef struct client {
    test_run *run;
    const test_run *wanted;
    bool agrees;
} client;

static void *run_repeatedly(void *argument)
{
    client *c = argument;
    const pteron_tensor *wanted = c->wanted->outputs;
    c->agrees = true;
    for (int i = 0; i < 20 && c->agrees; i++)
        c->agrees = test_execute(c->run) == PTERON_OK &&
                    memcmp(c->run->outputs->data, wanted->data, pteron_tensor_bytes(wanted)) == 0;
    return NULL;
}

static void sessions_run_at_once(void **state)
{
    (void)state;
    pteron_device *device = test_device("cpu", 2);
    test_run *wanted = test_prepare(device, network, NULL, 1);
    assert_int_equal(test_execute(wanted), PTERON_OK);
    client clients[3];
    pt_thread threads[PT_COUNT(clients)];
    for (size_t i = 0; i < PT_COUNT(clients); i++) {
        clients[i] = (client){test_prepare(device, network, NULL, 1), wanted};
        assert_true(pt_thread_start(&threads[i], run_repeatedly, &clients[i]));
    }
    for (size_t i = 0; i < PT_COUNT(clients); i++) {
        pt_thread_join(threads[i]);
        assert_true(clients[i].agrees);
        test_run_free(clients[i].run);
    }
    test_run_free(wanted);
    pteron_device_free(device);
}

static void a_forked_child_can_run(void **state)
{
    (void)state;
    pteron_device *device = test_device("cpu", 2);
    test_run *wanted = test_prepare(device, network, NULL, 1);
    assert_int_equal(test_execute(wanted), PTERON_OK);
    nap(30);
    pid_t child = fork();
    if (child == 0) {
        pteron_device *devices[] = {device, test_device("cpu", 2)};
        bool agrees = true;
        for (size_t i = 0; i < PT_COUNT(devices); i++) {
            client c = {test_prepare(devices[i], network, NULL, 1), wanted};
            run_repeatedly(&c);
            agrees &= c.agrees;
            test_run_free(c.run);
        }
        test_run_free(wanted);
        pteron_device_free(devices[0]);
        pteron_device_free(devices[1]);
        _exit(!agrees);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    test_run_free(wanted);
    pteron_device_free(device);
}

static void bad_gather(test_builder *t)
{
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 5, 3), -1, 1);
    pt_value *index = test_input_of(t, PTERON_INT32, SHAPE(t, 3), (int32_t[]){4, -5, 5});
    pt_output(t->g, pt_gather(t->g, x, 0, &index, 1, true));
}

static void a_bad_index_is_an_error(void **state)
{
    (void)state;
    pteron_device *device = test_device("cpu", 2);
    test_run *run = test_prepare(device, bad_gather, NULL, 1);
    assert_int_equal(test_execute(run), PTERON_BAD_INPUT);
    assert_non_null(strstr(run->error.message, "test: an index on axis 0 is 5, wanted -5 to 4"));
    test_run_free(run);
    pteron_device_free(device);
}

/* Results that are not empty, of inputs that are. */
static void empty_inputs(test_builder *t)
{
    pt_graph *g = t->g;
    pt_shape shape = *SHAPE(t, 1, 2, 1, 6);
    shape.dim[2] = test_extent(t, 0, 1, 0);
    pt_value *x = test_input(t, PTERON_FLOAT32, &shape, -1, 1);
    pt_value *q = test_input(t, PTERON_FLOAT32, SHAPE(t, 1, 2, 5, 6), -1, 1);
    pt_value *parts[] = {x, q, x};
    pt_conv_attrs padded = {{.before = {0, 2}, .after = {0, 1}}};
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 6, 1, 2, 6), -1, 1);
    pt_value *bias = test_constant(t, PTERON_FLOAT32, SHAPE(t, 6), -1, 1);
    pt_output(g, pt_conv(g, x, w, bias, &padded));
    padded.groups = 6;
    pt_output(g,
              pt_conv(g, x, pt_slice(g, w, 3, pt_int_of(g, 0), pt_int_of(g, 1), 1), bias, &padded));
    pt_output(g, pt_matmul(g, pt_swap_axes(g, x, 2, 3), x));
    pt_output(g, pt_attention(g, q, x, x, NULL, NULL, (pt_attention_attrs){1}));
    pt_output(g, pt_concat(g, parts, PT_COUNT(parts), 2));
    pt_output(g, pt_reduce(g, x, PT_COMBINE_MEAN, 4, true));
    pt_output(g, pt_reduce(g, x, PT_COMBINE_MAX, 12, true));
}

static void sums_over_nothing_are_right(void **state)
{
    (void)state;
    pteron_device *device = test_device("cpu", 2);
    test_compare(device, &(test_comparison){empty_inputs, .rounds = 4, .tolerance = 1e-5});
    pteron_device_free(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_is_done_once),
        cmocka_unit_test(a_copy_moves_just_its_bytes),
        cmocka_unit_test(idle_workers_sleep_and_wake),
        cmocka_unit_test(quota_is_the_tightest_of_the_ancestors),
        cmocka_unit_test(wrong_settings_are_refused),
        cmocka_unit_test(a_warm_run_allocates_nothing),
        cmocka_unit_test(nibbles_stay_narrow_and_sessions_share_them),
        cmocka_unit_test(pieces_share_a_slab_until_the_last_goes),
        cmocka_unit_test(running_out_of_memory_is_an_error),
        cmocka_unit_test(sessions_run_at_once),
        cmocka_unit_test(a_forked_child_can_run),
        cmocka_unit_test(a_bad_index_is_an_error),
        cmocka_unit_test(sums_over_nothing_are_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
