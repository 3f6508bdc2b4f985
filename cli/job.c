#include "job.h"

#include "npy.h"
#include "npz.h"
#include "summary.h"

#include <string.h>

static pteron_model *load_model(const options *o, const pteron_allocator *allocator)
{
    pteron_model_options wanted = {
        .size = sizeof wanted,
        .allocator = allocator,
        .data_paths = o->data.items,
        .data_count = o->data.count,
    };
    pteron_model *model;
    pteron_error err;
    require(pteron_model_load(o->operands.items[0], &wanted, &model, &err), &err);
    return model;
}

static pteron_device *open_device(const options *o, const pteron_allocator *allocator)
{
    pteron_device_options wanted = {
        .size = sizeof wanted,
        .allocator = allocator,
        .name = o->device,
        .threads = o->threads,
        .cache_dir = o->cache,
    };
    pteron_device *device;
    pteron_error err;
    pteron_status status = pteron_device_open(&wanted, &device, &err);
    if (status == PTERON_BAD_ARGUMENT)
        refuse_usage("%s", err.message);
    require(status, &err);
    return device;
}

void start_session(job *j, bool profiles)
{
    pteron_session_options wanted = {sizeof wanted, j->device, j->options->precision,
                                     .profile = profiles};
    pteron_error err;
    pteron_session_free(j->session);
    require(pteron_session_create(j->model, &wanted, &j->session, &err), &err);
}

job open_job(const options *o, const pteron_allocator *allocator)
{
    pteron_error err;
    job j = {.options = o, .model = load_model(o, allocator)};
    require(pteron_model_find_method(j.model, o->method, &j.method, &err), &err);
    j.device = open_device(o, allocator);
    start_session(&j, false);
    j.inputs = allocate(j.method->input_count, sizeof *j.inputs);
    j.origins = allocate(j.method->input_count, sizeof *j.origins);
    j.outputs = allocate(j.method->output_count, sizeof *j.outputs);
    return j;
}

void free_inputs(job *j)
{
    for (size_t i = 0; i < j->method->input_count; i++) {
        release(j->inputs[i].data);
        j->inputs[i].data = NULL;
    }
}

/* On the error stream, which keeps it out of any JSON. */
static void say_why_on_the_cpu(const job *j)
{
    const pteron_device_info *device = pteron_device_describe(pteron_session_device(j->session));
    if (!device || !device->reason)
        return;
    fputs("pteron: auto took the CPU: ", stderr);
    print_text(stderr, device->reason);
    fputc('\n', stderr);
}

void close_job(job *j)
{
    say_why_on_the_cpu(j);
    free_inputs(j);
    release(j->inputs);
    release(j->origins);
    release(j->outputs);
    pteron_session_free(j->session);
    pteron_device_free(j->device);
    pteron_model_free(j->model);
}

static _Noreturn void refuse_input_count(const pteron_method_info *method, size_t given)
{
    refuse("got %zu input%s, and method '%s' takes %zu%s%s", given, given == 1 ? "" : "s",
           method->name, method->input_count, method->input_count ? ": " : "",
           names_in(inputs_of(method)).text);
}

static void keep_input(job *j, size_t index, input in)
{
    j->inputs[index] = in.tensor;
    j->origins[index] = in.origin;
}

/* One file for each input, or one archive for them all. */
static void read_inputs(job *j, const char *const *paths, size_t given)
{
    size_t count = j->method->input_count;
    file f = {0};
    if (given != count && (given != 1 || !count))
        refuse_input_count(j->method, given);
    for (size_t i = 0; i < count; i++) {
        if (i < given) {
            release(f.bytes);
            f = read_file(paths[i]);
        }
        if (given < count && !is_npz(&f))
            refuse_input_count(j->method, given);
        keep_input(j, i,
                   input_from_file(&f, j->method, i, pteron_model_format(j->model), j->options));
    }
    release(f.bytes);
}

void make_inputs(job *j, bool noise)
{
    const word_list *operands = &j->options->operands;
    if (operands->count > 1) {
        read_inputs(j, operands->items + 1, operands->count - 1);
        return;
    }
    for (size_t i = 0; i < j->method->input_count; i++) {
        const pteron_tensor_info *info = j->method->inputs[i];
        keep_input(j, i, noise ? input_of_noise(info, i + 1) : input_of_zeros(info));
    }
}

void print_inputs(const job *j)
{
    for (size_t i = 0; i < j->method->input_count; i++) {
        print_heading(j->method->inputs[i], &j->inputs[i]);
        print_text(stdout, j->origins[i].text);
        putchar('\n');
    }
}

void prepare_job(job *j)
{
    pteron_error err;
    require(pteron_session_prepare(j->session, j->method->name, &err), &err);
}

void run_job(job *j)
{
    const pteron_method_info *method = j->method;
    pteron_error err;
    require(pteron_session_run(j->session, method->name, j->inputs, method->input_count, j->outputs,
                               method->output_count, &err),
            &err);
}

void write_outputs(const options *o, const pteron_tensor *outputs, size_t count)
{
    if (!o->out)
        return;
    make_folders(o->out);
    size_t room = strlen(o->out) + sizeof "/output18446744073709551615.npy";
    char *path = allocate(room, 1);
    for (size_t i = 0; i < count; i++) {
        snprintf(path, room, "%s/output%zu.npy", o->out, i);
        write_npy(path, &outputs[i]);
    }
    release(path);
}
