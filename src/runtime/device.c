#include "runtime/device.h"

#include "cpu/cpu.h"
#include "plan/host.h"
#include "runtime/options.h"
#include "vulkan/vulkan.h"

#include <stdlib.h>

#define MAX_THREADS 1024

static pteron_status open_cpu(const pteron_allocator *allocator, uint32_t threads, pt_backend **out,
                              pteron_error *err)
{
#ifdef PT_WITH_CPU
    return pt_cpu_open(allocator, threads, out, err);
#else
    (void)threads;
    return pt_reference_open(allocator, out, err);
#endif
}

static pteron_status open_vulkan(pteron_device *device, int choice,
                                 const struct pteron_vulkan_options *theirs, const char *cache_dir,
                                 pteron_error *err)
{
#ifdef PT_WITH_VULKAN
    return pt_vulkan_open(&device->allocator, choice, theirs, cache_dir, &device->main, err);
#else
    (void)device, (void)choice, (void)theirs, (void)cache_dir;
    return pt_fail(err, PTERON_NO_DEVICE, "this build of Pteron has no Vulkan back end");
#endif
}

static pteron_status read_default_threads(uint32_t *threads, pteron_error *err)
{
    const char *text = getenv("PTERON_THREADS");
    if (!text || !*text)
        return PTERON_OK;
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 0 || count > MAX_THREADS)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "PTERON_THREADS is '%s', wanted 0 to %d", text,
                       MAX_THREADS);
    *threads = (uint32_t)count;
    return PTERON_OK;
}

static bool parse_vulkan(const char *name, int *choice)
{
    static const char prefix[] = "vulkan:";
    *choice = PT_VULKAN_BEST;
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return strcmp(name, "vulkan") == 0;
    const char *digits = name + strlen(prefix);
    size_t length = strspn(digits, "0123456789");
    *choice = (int)strtol(digits, NULL, 10);
    return length > 0 && length < 6 && digits[length] == '\0';
}

static pteron_status open_backends(pteron_device *device, const pteron_device_options *options,
                                   const struct pteron_vulkan_options *theirs, pteron_error *err)
{
    const pteron_allocator *allocator = &device->allocator;
    const char *name = options->name ? options->name : theirs ? "vulkan" : "cpu";
    int choice;
    if (theirs && options->name)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the application's device is named '%s', wanted no name", name);
    device->optimizes = strcmp(name, "reference") != 0;
    if (!device->optimizes)
        return pt_reference_open(allocator, &device->host, err);
    device->is_auto = strcmp(name, "auto") == 0;
    if (parse_vulkan(name, &choice))
        PT_TRY(open_vulkan(device, choice, theirs, options->cache_dir, err));
    else if (device->is_auto) /* Whatever keeps it from a GPU, the CPU will do. */
        open_vulkan(device, PT_VULKAN_BEST_HARDWARE, NULL, options->cache_dir, &device->reason);
    else if (strcmp(name, "cpu") != 0)
        return pt_fail(err, PTERON_BAD_ARGUMENT,
                       "the device is '%s', wanted cpu, vulkan, vulkan:N, auto or reference", name);
    return open_cpu(allocator, options->threads, &device->host, err);
}

pteron_status pt_device_open(const pteron_device_options *options,
                             const struct pteron_vulkan_options *theirs, pteron_device **out,
                             pteron_error *err)
{
    pteron_device_options o;
    PT_TRY(pt_options_read(&o, sizeof o, options, err));
    PT_TRY(pt_allocator_check(o.allocator, err));
    if (o.threads == 0)
        PT_TRY(read_default_threads(&o.threads, err));
    if (o.threads > MAX_THREADS)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the thread count is %u, wanted 0 to %d",
                       o.threads, MAX_THREADS);
    pteron_allocator allocator = pt_allocator_or_default(o.allocator);
    pteron_device *device = pt_allocate_zeroed(&allocator, 1, sizeof *device);
    if (!device)
        return pt_fail_memory(err, sizeof *device);
    atomic_init(&device->holders, 1);
    device->allocator = allocator;
    pteron_status status = open_backends(device, &o, theirs, err);
    if (status != PTERON_OK) {
        pteron_device_free(device);
        return status;
    }
    device->main = device->main ? device->main : device->host;
    device->info = device->main->info;
    device->info.threads = device->host->info.threads;
    device->info.reason =
        device->is_auto && device->main == device->host ? device->reason.message : NULL;
    *out = device;
    return PTERON_OK;
}

pteron_status pteron_device_open(const pteron_device_options *options, pteron_device **out,
                                 pteron_error *err)
{
    PT_REQUIRE(out, err);
    *out = NULL;
    return pt_device_open(options, NULL, out, err);
}

pteron_device *pt_device_cpu_of(pteron_device *parent, const char *reason)
{
    pteron_device *device = pt_allocate(&parent->allocator, sizeof *device);
    if (!device)
        return NULL;
    atomic_fetch_add(&parent->holders, 1);
    *device = (pteron_device){1,
                              parent->allocator,
                              parent->host,
                              parent->host,
                              parent->optimizes,
                              parent->host->info,
                              .parent = parent};
    pt_error_set(&device->reason, PTERON_DEVICE_ERROR, "%s", reason);
    device->info.reason = device->reason.message;
    return device;
}

void pteron_device_free(pteron_device *device)
{
    if (!device || atomic_fetch_sub(&device->holders, 1) != 1)
        return;
    if (device->main && device->main != device->host)
        device->main->ops->close(device->main);
    if (device->host && !device->parent)
        device->host->ops->close(device->host);
    pteron_device *parent = device->parent;
    pteron_allocator allocator = device->allocator;
    pt_release(&allocator, device);
    pteron_device_free(parent);
}

void pteron_device_purge(pteron_device *device)
{
#ifdef PT_WITH_VULKAN
    if (device && device->main != device->host)
        pt_vulkan_purge(device->main);
#else
    (void)device;
#endif
}

const pteron_device_info *pteron_device_describe(const pteron_device *device)
{
    return device ? &device->info : NULL;
}

size_t pteron_device_held_bytes(const pteron_device *device)
{
    if (!device)
        return 0;
    size_t bytes = atomic_load(&device->main->held_bytes);
    return device->host == device->main ? bytes : bytes + atomic_load(&device->host->held_bytes);
}

pteron_status pteron_device_list(void (*visit)(void *context, const pteron_device_info *info),
                                 void *context, pteron_error *err)
{
    pteron_device *cpu;
    PT_REQUIRE(visit, err);
    PT_TRY(pteron_device_open(NULL, &cpu, err));
    visit(context, &cpu->info);
    pteron_device_free(cpu);
#ifdef PT_WITH_VULKAN
    PT_TRY(pt_vulkan_list(visit, context, err));
#endif
    return PTERON_OK;
}
