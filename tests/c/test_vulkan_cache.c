/* The pipeline cache on disk: damage, its bound, and processes that save at once or are killed. */
#include "runtime/device.h"
#include "validation.h"
#include "vulkan/pipeline.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

extern char **environ;

static pt_text folder, file;

static pteron_device *open_on(const char *cache_dir)
{
    pteron_device_options options = {sizeof options, .name = "vulkan", .threads = 1,
                                     .cache_dir = cache_dir};
    pteron_device *device;
    assert_int_equal(pteron_device_open(&options, &device, NULL), PTERON_OK);
    return device;
}

static pt_vk_cache *cache_of(pteron_device *device)
{
    return &pt_vk_device_of(device->main)->pipelines->cache;
}

static void combine(test_builder *t)
{
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 8), -1, 1);
    pt_output(t->g, pt_scan(t->g, x, *(const pt_combine *)t->context, 0));
}

static void run_on(pteron_device *device, pt_combine how)
{
    test_compare(device, &(test_comparison){combine, &how, .tolerance = 1e-5});
}

/* Opens a device and runs a model on it. True if it found a file that it could use. */
static bool run_with_cache(const char *cache_dir)
{
    pteron_device *device = open_on(cache_dir);
    bool is_hit = cache_of(device)->saved_size != 0;
    run_on(device, PT_COMBINE_SUM);
    pteron_device_free(device);
    return is_hit;
}

static int make_cache(void **state)
{
    const VkPhysicalDeviceProperties *device =
        &pt_vk_device_of(((pteron_device *)*state)->main)->properties;
    folder = file = (pt_text){0};
    pt_append(folder.text, sizeof folder.text, "%s/cache", test_validation_folder());
    pt_append(file.text, sizeof file.text, "%s/vulkan-%04x-%04x.pipelines", folder.text,
              device->vendorID, device->deviceID);
    assert_false(run_with_cache(folder.text));
    return 0;
}

/* The one file is all that is left. */
static int remove_cache(void **state)
{
    assert_int_equal(unlink(file.text), 0);
    assert_int_equal(rmdir(folder.text), 0);
    return test_validation_check(state);
}

static struct stat status_of_file(void)
{
    struct stat status;
    assert_int_equal(stat(file.text, &status), 0);
    return status;
}

/* ---- One process ---- */

static void flip_bit(const char *path, long offset, int whence)
{
    FILE *stream = fopen(path, "r+b");
    assert_non_null(stream);
    fseek(stream, offset, whence);
    int byte = fgetc(stream);
    fseek(stream, offset, whence);
    fputc(byte ^ 1, stream);
    fclose(stream);
}

static void a_damaged_cache_is_a_miss_and_is_replaced(void **state)
{
    (void)state;
    flip_bit(file.text, -1, SEEK_END);
    assert_false(run_with_cache(folder.text));
    flip_bit(file.text, 20, SEEK_SET); /* The driver's version. */
    assert_false(run_with_cache(folder.text));
    assert_int_equal(truncate(file.text, 10), 0);
    assert_false(run_with_cache(folder.text));
    assert_true(run_with_cache(folder.text));
    assert_false(run_with_cache(file.text)); /* Not a folder. */
}

static void a_hit_writes_nothing(void **state)
{
    (void)state;
    ino_t before = status_of_file().st_ino;
    assert_true(run_with_cache(folder.text));
    assert_int_equal(status_of_file().st_ino, before);
}

static PFN_vkGetPipelineCacheData real_get_data;
static size_t least_size;

/* Lavapipe's data is only a header, after which it reads nothing. This makes it longer. */
static VkResult VKAPI_CALL get_long_data(VkDevice device, VkPipelineCache cache, size_t *size,
                                         void *data)
{
    if (data)
        memset(data, 0, *size);
    VkResult result = real_get_data(device, cache, size, data);
    *size = *size < least_size ? least_size : *size;
    return result;
}

static void save_again(pteron_device *device, size_t size)
{
    pt_vk_device *vulkan = pt_vk_device_of(device->main);
    real_get_data = vulkan->vk.GetPipelineCacheData;
    least_size = size;
    vulkan->vk.GetPipelineCacheData = get_long_data;
    cache_of(device)->saved_size = 0;
    pt_vk_cache_save(vulkan, cache_of(device));
    vulkan->vk.GetPipelineCacheData = real_get_data;
}

static void a_cache_that_outgrows_its_bound_starts_afresh(void **state)
{
    (void)state;
    pteron_device *device = open_on(folder.text);
    save_again(device, 32 << 20);
    pteron_device_free(device);
    assert_int_equal(status_of_file().st_size, 0);
    assert_false(run_with_cache(folder.text));
    assert_true(run_with_cache(folder.text));
}

/* Neither has seen the other's pipeline when it saves. */
static void two_devices_keep_each_others_pipelines(void **state)
{
    (void)state;
    pteron_device *first = open_on(folder.text), *second = open_on(folder.text);
    run_on(first, PT_COMBINE_MIN);
    run_on(second, PT_COMBINE_MAX);
    pteron_device_free(first);
    pteron_device_free(second);
    pteron_device *third = open_on(folder.text);
    size_t loaded = cache_of(third)->saved_size;
    run_on(third, PT_COMBINE_MIN);
    run_on(third, PT_COMBINE_MAX);
    assert_int_equal(cache_of(third)->saved_size, loaded);
    pteron_device_free(third);
}

/* ---- Several ---- */

/* What a child does. It closes its output once it has saved for the first time. */
static void save_until_killed(const char *cache_dir)
{
    unsetenv("VK_INSTANCE_LAYERS");
    alarm(60);
    pteron_device *device = open_on(cache_dir);
    size_t size = device->info.is_software ? 2 << 20 : 0;
    save_again(device, size);
    close(STDOUT_FILENO);
    for (;;)
        save_again(device, size);
}

static pid_t start_saver(void)
{
    int ends[2];
    char nothing;
    pid_t child;
    posix_spawn_file_actions_t actions;
    assert_int_equal(pipe(ends), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addclose(&actions, ends[1]);
    char *arguments[] = {"saver", folder.text, NULL};
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    assert_int_equal(read(ends[0], &nothing, 1), 0);
    close(ends[0]);
    return child;
}

static void kill_saver(pid_t child)
{
    int status;
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void assert_loads(pteron_device *device)
{
    pt_vk_cache cache = {0};
    assert_int_equal(pt_vk_cache_open(pt_vk_device_of(device->main), &cache, folder.text, NULL),
                     PTERON_OK);
    assert_true(cache.saved_size != 0);
    pt_vk_cache_close(pt_vk_device_of(device->main), &cache);
}

static void savers_that_race_and_are_killed_leave_a_cache_that_loads(void **state)
{
    test_rng rng = {1};
    for (int round = 0; round < 4; round++) {
        pid_t savers[] = {start_saver(), start_saver()};
        for (size_t i = 0; i < PT_COUNT(savers); i++) {
            for (int look = 0; look < 5; look++) {
                nanosleep(&(struct timespec){0, test_int(&rng, 0, 3000000)}, NULL);
                assert_loads(*state);
            }
            kill_saver(savers[i]);
            assert_loads(*state);
        }
    }
    pteron_device *device = open_on(folder.text);
    run_on(device, PT_COMBINE_SUM);
    save_again(device, 0);
    pteron_device_free(device);
}

#define CACHE_TEST(test) cmocka_unit_test_setup_teardown(test, make_cache, remove_cache)

int main(int argc, char **argv)
{
    if (argc > 1)
        save_until_killed(argv[1]);
    const struct CMUnitTest tests[] = {
        CACHE_TEST(a_damaged_cache_is_a_miss_and_is_replaced),
        CACHE_TEST(a_hit_writes_nothing),
        CACHE_TEST(a_cache_that_outgrows_its_bound_starts_afresh),
        CACHE_TEST(two_devices_keep_each_others_pipelines),
        CACHE_TEST(savers_that_race_and_are_killed_leave_a_cache_that_loads),
    };
    return cmocka_run_group_tests(tests, test_validation_start, test_validation_stop);
}
