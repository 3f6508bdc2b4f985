/* pteron bench: times loading a model, its first run and its warm runs. */
#include "commands.h"
#include "job.h"
#include "meter.h"
#include "profile.h"

#include <math.h>
#include <time.h>

enum { BUDGET_MS = 2000, FEWEST_RUNS = 5, MOST_RUNS = 100000 };

typedef struct figures {
    double load_ms, first_ms, median_ms, p99_ms;
    size_t runs, peak_bytes;
    profile steps;
} figures;

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static double time_one_run(job *j)
{
    double start = now_ms();
    run_job(j);
    return now_ms() - start;
}

static void time_warm_runs(job *j, figures *f)
{
    size_t fewest = j->options->runs ? j->options->runs : FEWEST_RUNS;
    size_t most = j->options->runs ? j->options->runs : MOST_RUNS, runs = 0;
    double *times = allocate(most, sizeof *times), end = now_ms() + BUDGET_MS;
    while (runs < fewest || (runs < most && now_ms() < end))
        times[runs++] = time_one_run(j);
    f->runs = runs;
    f->median_ms = median(times, runs);
    f->p99_ms = times[(size_t)ceil(0.99 * (double)runs) - 1];
    release(times);
}

static void print_as_text(const job *j, const figures *f)
{
    const pteron_device_info *device = pteron_device_describe(pteron_session_device(j->session));
    print_inputs(j);
    printf("device  %s: ", device->name);
    print_text(stdout, device->description);
    printf("\nthreads %" PRIu32 "\n", device->threads);
    printf("load    %.3f ms\n", f->load_ms);
    printf("first   %.3f ms\n", f->first_ms);
    printf("median  %.4f ms, of %zu runs\n", f->median_ms, f->runs);
    printf("p99     %.4f ms\n", f->p99_ms);
    printf("peak    %.2f MB\n", (double)f->peak_bytes / 1e6);
    if (j->options->profile)
        print_profile(&f->steps);
}

static void print_as_json(const job *j, const figures *f)
{
    const pteron_device_info *device = pteron_device_describe(pteron_session_device(j->session));
    fputs("{\"model\": ", stdout);
    print_json(stdout, j->options->operands.items[0]);
    fputs(", \"method\": ", stdout);
    print_json(stdout, j->method->name);
    fputs(", \"device\": ", stdout);
    print_json(stdout, device->name);
    printf(", \"threads\": %" PRIu32 ", \"inputs\": [", device->threads);
    for (size_t i = 0; i < j->method->input_count; i++) {
        printf("%s{\"name\": ", i ? ", " : "");
        print_json(stdout, j->method->inputs[i]->name);
        fputs(", \"origin\": ", stdout);
        print_json(stdout, j->origins[i].text);
        putchar('}');
    }
    printf("], \"runs\": %zu, \"load_ms\": %.6f, \"first_ms\": %.6f, \"median_ms\": %.6f, "
           "\"p99_ms\": %.6f, \"peak_bytes\": %zu",
           f->runs, f->load_ms, f->first_ms, f->median_ms, f->p99_ms, f->peak_bytes);
    if (j->options->profile) {
        fputs(", \"steps\": ", stdout);
        print_profile_as_json(&f->steps);
    }
    puts("}");
}

void command_bench(const options *o)
{
    meter memory = {0};
    pteron_allocator allocator = metered_allocator(&memory);
    double start = now_ms();
    job j = open_job(o, &allocator);
    prepare_job(&j);
    figures f = {.load_ms = now_ms() - start};
    make_inputs(&j, true);
    f.first_ms = time_one_run(&j);
    write_outputs(o, j.outputs, j.method->output_count);
    time_warm_runs(&j, &f);
    f.peak_bytes = memory.peak_bytes;
    if (o->profile || o->trace) { /* Apart, since timing the steps slows them. */
        start_session(&j, true);
        run_job(&j);
        f.steps = take_profile(&j, f.runs);
    }
    if (o->trace)
        write_trace(&f.steps, o->trace);
    (o->json ? print_as_json : print_as_text)(&j, &f);
    free_profile(&f.steps);
    close_job(&j);
}
