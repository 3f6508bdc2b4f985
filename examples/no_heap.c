/* Runs a model on a stream of frames with no heap after start-up, and prints each best class.
 *
 *     cc examples/no_heap.c -Iinclude -Lbuild -lpteron -Wl,-rpath,build -o no_heap
 *     head -c 57600 /dev/zero | ./no_heap demo/shapes.pte
 *
 * Standard input holds one raw input after another, for a model with one float32 output. Start-up
 * asks what the model needs and shares out a fixed budget. The session is then made inside that,
 * and reads and writes the app's own two arrays. */
#include <pteron.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { BUDGET = 64 << 20 };

static alignas(PTERON_ALIGNMENT) char budget[BUDGET];

typedef struct app {
    pteron_model *model;
    pteron_device *device;
    pteron_pools pools;
    pteron_binding input, output;
    size_t spent;
} app;

static void *spend(app *a, size_t size)
{
    size_t start = a->spent;
    a->spent += (size + PTERON_ALIGNMENT - 1) / PTERON_ALIGNMENT * PTERON_ALIGNMENT;
    return a->spent <= BUDGET ? budget + start : NULL;
}

static pteron_binding make_array(app *a, const pteron_tensor_info *info)
{
    pteron_binding binding = {sizeof binding, {NULL, info->dtype, info->rank}};
    memcpy(binding.tensor.shape, info->shape, sizeof info->shape);
    binding.capacity = pteron_tensor_bytes(&binding.tensor);
    binding.tensor.data = spend(a, binding.capacity);
    return binding;
}

/* Each function that can fail returns NULL, or else what went wrong. */
static const char *start_up(app *a, const char *path, pteron_error *err)
{
    const pteron_method_info *method;
    if (pteron_model_load(path, NULL, &a->model, err) ||
        pteron_model_find_method(a->model, NULL, &method, err) ||
        pteron_device_open(NULL, &a->device, err))
        return err->message;
    if (method->input_count != 1 || method->output_count != 1 ||
        method->outputs[0]->dtype != PTERON_FLOAT32)
        return "the model must have one input and one float32 output";

    pteron_session_options options = {sizeof options, a->device};
    a->pools.size = sizeof a->pools;
    if (pteron_model_measure(a->model, NULL, &options, NULL, 0, &a->pools, err))
        return err->message;
    a->pools.weights.memory = spend(a, a->pools.weights.size);
    a->pools.activations.memory = spend(a, a->pools.activations.size);
    a->pools.state.memory = spend(a, a->pools.state.size);
    a->pools.scratch.memory = spend(a, a->pools.scratch.size);
    a->input = make_array(a, method->inputs[0]);
    a->output = make_array(a, method->outputs[0]);
    printf("%zu of %d bytes\n", a->spent, BUDGET);
    return a->spent <= BUDGET ? NULL : "the model does not fit the budget";
}

static int read_frame(const pteron_binding *input)
{
    size_t filled = 0;
    ssize_t got;
    while ((got = read(STDIN_FILENO, (char *)input->tensor.data + filled,
                       input->capacity - filled)) > 0)
        filled += (size_t)got;
    return filled && filled == input->capacity;
}

static void print_best(const pteron_binding *output)
{
    const float *scores = output->tensor.data;
    size_t best = 0;
    for (size_t i = 1; i < output->capacity / sizeof *scores; i++)
        best = scores[i] > scores[best] ? i : best;
    printf("class %zu\n", best);
}

static const char *serve(const app *a, pteron_error *err)
{
    if (!read_frame(&a->input))
        return NULL;
    pteron_session_options options = {sizeof options, a->device, .pools = &a->pools};
    pteron_session *session;
    int failed = pteron_session_create(a->model, &options, &session, err) ||
                 pteron_session_bind_input(session, NULL, 0, &a->input, err) ||
                 pteron_session_bind_output(session, NULL, 0, &a->output, err);
    for (int has_frame = 1; has_frame && !failed; has_frame = read_frame(&a->input)) {
        failed = pteron_session_run(session, NULL, NULL, 0, NULL, 0, err) != PTERON_OK;
        if (!failed)
            print_best(&a->output);
    }
    pteron_session_free(session);
    return failed ? err->message : NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: no_heap MODEL < FRAMES\n");
        return 2;
    }
    pteron_error err;
    app a = {0};
    const char *failure = start_up(&a, argv[1], &err);
    if (!failure)
        failure = serve(&a, &err);
    if (failure)
        fprintf(stderr, "no_heap: %s\n", failure);
    pteron_device_free(a.device);
    pteron_model_free(a.model);
    return failure != NULL;
}
