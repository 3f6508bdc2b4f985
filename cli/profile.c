#include "profile.h"

#include "tensor.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_RUNS = 200 };

static int compare_numbers(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}

static const pteron_step_info *step_of(const job *j, size_t index)
{
    return pteron_session_step(j->session, j->method->name, index);
}

static profile list_steps(const job *j)
{
    profile p = {0};
    while (step_of(j, p.count))
        p.count++;
    p.steps = allocate(p.count, sizeof(pteron_step_info *));
    p.median_us = allocate(p.count, sizeof *p.median_us);
    for (size_t i = 0; i < p.count; i++)
        p.steps[i] = step_of(j, i);
    return p;
}

static bool took_the_same_steps(const job *j, const profile *p)
{
    for (size_t i = 0; i < p->count; i++)
        if (p->steps[i] != step_of(j, i))
            return false;
    return !step_of(j, p->count);
}

/* State can send a run down another branch. Then only the runs since that count. */
profile take_profile(job *j, size_t runs)
{
    runs = runs < MOST_RUNS ? runs : MOST_RUNS;
    profile p = {0};
    double *times = NULL;
    size_t kept = 0;
    for (size_t run = 0; run < runs; run++, kept++) {
        run_job(j);
        if (!times || !took_the_same_steps(j, &p)) {
            free_profile(&p);
            release(times);
            p = list_steps(j);
            times = allocate(p.count, runs * sizeof *times);
            kept = 0;
        }
        for (size_t i = 0; i < p.count; i++)
            times[i * runs + kept] = (double)p.steps[i]->duration_ns / 1e3;
    }
    for (size_t i = 0; i < p.count; i++) {
        p.median_us[i] = median(times + i * runs, kept);
        p.total_us += p.median_us[i];
    }
    release(times);
    return p;
}

void free_profile(profile *p)
{
    release(p->steps);
    release(p->median_us);
}

/* ---- Text ---- */

/* One step, or all those of a kernel. */
typedef struct cost {
    double us, operations, bytes;
    const pteron_step_info *step;
    size_t count;
} cost;

static cost cost_of(const profile *p, size_t index)
{
    const pteron_step_info *step = p->steps[index];
    return (cost){p->median_us[index], step->operations, step->bytes, step, 1};
}

/* In thousands of millions a second. */
static double rate(double amount, double us)
{
    return us > 0 ? amount / us / 1e3 : 0;
}

static void print_headings(const char *first, const char *last)
{
    printf("\n%5s %10s %6s %8s %7s  %-6s %s\n", first, "us", "share", "GFLOP/s", "GB/s", "device",
           last);
}

static void print_cost(const profile *p, size_t number, cost c)
{
    printf("%5zu %10.1f %5.1f%% ", number, c.us, p->total_us > 0 ? 100 * c.us / p->total_us : 0);
    if (c.operations > 0)
        printf("%8.1f", rate(c.operations, c.us));
    else
        printf("%8s", "");
    printf(" %7.1f  %-6s ", rate(c.bytes, c.us), c.step->device);
}

static void print_steps(const profile *p)
{
    int kernel_width = (int)strlen("kernel"), type_width = (int)strlen("result");
    for (size_t i = 0; i < p->count; i++) {
        int kernel = (int)strlen(p->steps[i]->kernel);
        int type = (int)strlen(tensor_type(&p->steps[i]->result).text);
        kernel_width = kernel > kernel_width ? kernel : kernel_width;
        type_width = type > type_width ? type : type_width;
    }
    phrase headings = {""};
    append(&headings, "%-*s %-*s source", kernel_width, "kernel", type_width, "result");
    print_headings("step", headings.text);
    for (size_t i = 0; i < p->count; i++) {
        const pteron_step_info *step = p->steps[i];
        print_cost(p, i, cost_of(p, i));
        printf("%-*s %-*s ", kernel_width, step->kernel, type_width,
               tensor_type(&step->result).text);
        print_text(stdout, step->source);
        putchar('\n');
    }
}

static bool is_same_kernel(const pteron_step_info *a, const pteron_step_info *b)
{
    return strcmp(a->kernel, b->kernel) == 0 && strcmp(a->device, b->device) == 0;
}

static int compare_costs(const void *left, const void *right)
{
    return compare_numbers(&((const cost *)right)->us, &((const cost *)left)->us);
}

static void print_kernels(const profile *p)
{
    cost *sums = allocate(p->count, sizeof *sums), *end = sums;
    for (size_t i = 0; i < p->count; i++) {
        cost *sum = sums, c = cost_of(p, i);
        while (sum < end && !is_same_kernel(sum->step, c.step))
            sum++;
        end += sum == end;
        *sum = (cost){sum->us + c.us, sum->operations + c.operations, sum->bytes + c.bytes, c.step,
                      sum->count + 1};
    }
    qsort(sums, (size_t)(end - sums), sizeof *sums, compare_costs);
    print_headings("steps", "kernel");
    for (const cost *sum = sums; sum < end; sum++) {
        print_cost(p, sum->count, *sum);
        puts(sum->step->kernel);
    }
    printf("%5zu %10.1f in all\n", p->count, p->total_us);
    release(sums);
}

void print_profile(const profile *p)
{
    print_steps(p);
    print_kernels(p);
}

/* ---- JSON ---- */

static void print_step_as_json(FILE *stream, const pteron_step_info *step, double us)
{
    fputs("{\"source\": ", stream);
    print_json(stream, step->source);
    fprintf(stream,
            ", \"op\": \"%s\", \"kernel\": \"%s\", \"device\": \"%s\", \"result\": \"%s\", "
            "\"ms\": %.6f, \"operations\": %.0f, \"gflops\": %.6g, \"bytes\": %.0f}",
            step->op, step->kernel, step->device, tensor_type(&step->result).text, us / 1e3,
            step->operations, rate(step->operations, us), step->bytes);
}

void print_profile_as_json(const profile *p)
{
    putchar('[');
    for (size_t i = 0; i < p->count; i++) {
        fputs(i ? ",\n" : "", stdout);
        print_step_as_json(stdout, p->steps[i], p->median_us[i]);
    }
    putchar(']');
}

/* Each device is a thread of the trace, and each step one complete event. */
void write_trace(const profile *p, const char *path)
{
    static const char *const DEVICES[] = {"cpu", "vulkan"};
    FILE *stream = create_file(path);
    fputs("{\"traceEvents\": [", stream);
    for (size_t i = 0; i < COUNT(DEVICES); i++)
        fprintf(stream,
                "%s{\"ph\": \"M\", \"pid\": 1, \"tid\": %zu, \"name\": \"thread_name\", "
                "\"args\": {\"name\": \"%s\"}}",
                i ? ",\n" : "", i + 1, DEVICES[i]);
    for (size_t i = 0; i < p->count; i++) {
        const pteron_step_info *step = p->steps[i];
        double us = (double)step->duration_ns / 1e3;
        fprintf(stream,
                ",\n{\"ph\": \"X\", \"pid\": 1, \"tid\": %d, \"name\": \"%s\", \"cat\": \"%s\", "
                "\"ts\": %.3f, \"dur\": %.3f, \"args\": ",
                strcmp(step->device, DEVICES[0]) == 0 ? 1 : 2, step->kernel, step->op,
                (double)step->start_ns / 1e3, us);
        print_step_as_json(stream, step, us);
        fputc('}', stream);
    }
    fputs("]}\n", stream);
    finish_file(stream, path);
}
