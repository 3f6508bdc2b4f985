/* Starting threads, and finding out how many are worth starting. */
#define _GNU_SOURCE      /* NOLINT: the C library's switch for sched_getaffinity. */
#define _DARWIN_C_SOURCE /* NOLINT: and Apple's for _SC_NPROCESSORS_ONLN. */

#include "base/thread.h"

#include "base/checked.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STACK_BYTES = 1 << 20, PATH_BYTES = 1024 };

static bool start_without_signals(pt_thread *thread, const pthread_attr_t *attributes,
                                  void *(*body)(void *), void *argument)
{
#ifdef _WIN32
    return pthread_create(thread, attributes, body, argument) == 0;
#else
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, attributes, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
#endif
}

bool pt_thread_start(pt_thread *thread, void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = start_without_signals(thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    return started;
}

int64_t pt_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Word number `word`, 0 or 1, of a file of one line. It is 0 if that is missing or no number. */
static int64_t read_number(const char *root, const char *group, const char *name, int word)
{
    char path[2 * PATH_BYTES], line[64];
    (void)snprintf(path, sizeof path, "%s%s/%s", root, group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    const char *text = fgets(line, sizeof line, file);
    (void)fclose(file);
    if (text && word)
        text = strchr(text, ' ');
    return text ? strtoll(text, NULL, 10) : 0;
}

static int64_t share(int64_t quota, int64_t period)
{
    return quota > 0 && period > 0 ? pt_ceil_div(quota, period) : UINT32_MAX;
}

/* The tightest quota from `group` up to the root, in either version of cgroups. */
static int64_t tightest_quota(const char *root, char *group)
{
    char legacy[PATH_BYTES];
    (void)snprintf(legacy, sizeof legacy, "%s/cpu", root);
    int64_t least = UINT32_MAX;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        least = pt_min(least, share(read_number(root, group, "cpu.max", 0),
                                    read_number(root, group, "cpu.max", 1)));
        least = pt_min(least, share(read_number(legacy, group, "cpu.cfs_quota_us", 0),
                                    read_number(legacy, group, "cpu.cfs_period_us", 0)));
    }
    return least;
}

uint32_t pt_cgroup_quota(const char *membership, const char *root)
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return UINT32_MAX;
    int64_t least = UINT32_MAX;
    char line[PATH_BYTES]; /* "id:controllers:/group", where version 2 names no controllers. */
    while (fgets(line, sizeof line, file)) {
        char *group = strstr(line, ":/");
        if (group && (strstr(line, "::/") || strstr(line, "cpu,") || strstr(line, "cpu:")))
            least = pt_min(least, tightest_quota(root, group + 1));
    }
    (void)fclose(file);
    return (uint32_t)least;
}

uint32_t pt_processor_count(void)
{
#ifdef _WIN32
    int64_t count = pthread_num_processors_np();
#else
    int64_t count = sysconf(_SC_NPROCESSORS_ONLN);
#endif
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
    count = pt_min(count, pt_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
#endif
    return (uint32_t)pt_max(count, 1);
}
