#include "validation.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/pteron-vulkan-XXXXXX";
static char settings_path[sizeof folder + 32], log_path[sizeof folder + 32];

/* The layer and lavapipe leak memory of their own, which the leak sanitizer can tell from the
 * library's only while they are loaded. So this device is never closed. A Vulkan object that the
 * library leaks is still found, by the layer. */
static pteron_device *volatile keeps_libraries_loaded;

__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libVkLayer_khronos_validation.so\nleak:libvulkan_lvp.so\n";
}

const char *test_validation_folder(void)
{
    return folder;
}

int test_validation_start(void **state)
{
    assert_non_null(mkdtemp(folder));
    snprintf(settings_path, sizeof settings_path, "%s/vk_layer_settings.txt", folder);
    snprintf(log_path, sizeof log_path, "%s/messages", folder);

    FILE *settings = fopen(settings_path, "w");
    assert_non_null(settings);
    fprintf(settings,
            "khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG\n"
            "khronos_validation.log_filename = %s\n"
            "khronos_validation.report_flags = error,warn,perf\n"
            "khronos_validation.enables = "
            "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT\n",
            log_path);
    fclose(settings);
    setenv("VK_LAYER_SETTINGS_PATH", settings_path, 1);
    setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 1);
    setenv("LP_NUM_THREADS", "1", 0);

    keeps_libraries_loaded = test_device("vulkan", 1);
    *state = test_device("vulkan", 1);
    if (access(log_path, R_OK) != 0)
        fail_msg("the validation layer is not installed (on Debian: vulkan-validationlayers)");
    return 0;
}

/* The mock lies beside the program. VK_LAYER_PATH, where it is set, hides the other variable. */
void test_validation_add_mock(void)
{
    char program[PATH_MAX] = "", paths[2 * PATH_MAX];
    const char *others = getenv("VK_LAYER_PATH");
    assert_true(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    snprintf(paths, sizeof paths, "%s/mock:%s", dirname(program), others ? others : "");
    setenv(others ? "VK_LAYER_PATH" : "VK_ADD_LAYER_PATH", paths, 1);
    setenv("VK_INSTANCE_LAYERS", "VK_LAYER_PTERON_validated_mock", 1);
}

/* Each instance opens the file for itself and keeps its own place in it, so after the file has been
 * emptied a message may follow a run of zeros. */
const char *test_validation_messages(void)
{
    static char text[4096];
    size_t length = 0;
    FILE *file = fopen(log_path, "r");
    assert_non_null(file);
    for (int c; length + 1 < sizeof text && (c = fgetc(file)) != EOF;) {
        if (c)
            text[length++] = (char)c;
    }
    text[length] = 0;
    fclose(file);
    assert_int_equal(truncate(log_path, 0), 0);
    return text;
}

int test_validation_check(void **state)
{
    (void)state;
    const char *messages = test_validation_messages();
    if (*messages)
        print_error("%s\n", messages);
    return *messages != 0;
}

/* Closing the device reports any object that has leaked. cmocka leaves a group's teardown out of
 * the exit status, so a failure here ends the program. */
int test_validation_stop(void **state)
{
    pteron_device_free(*state);
    int failed = test_validation_check(state);
    if (unlink(log_path) != 0 || unlink(settings_path) != 0 || rmdir(folder) != 0 || failed)
        exit(EXIT_FAILURE);
    return 0;
}
