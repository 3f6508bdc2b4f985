/* threads DEVICE LOADS MODEL...
 *
 * Starts a thread for each MODEL, which loads it LOADS times and runs it twice each time. A thread
 * keeps its device, and each load, inside one block of 50 MB. Then all the threads do so again on
 * one device, with sessions of models that they share. Last, they all call into one
 * session at once, and cancel it. Prints the most that a block held. */
#include "app.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 50000000, MOST_THREADS = 64, RUNS = 2, COLLISIONS = 20 };

typedef struct worker {
    app_call call;
    const char *device_name;
    long loads;
    pteron_device *device; /* These two are shared, in the second half. */
    pteron_model *model;
    pteron_session *session; /* And this, at the end. */
    const app_call *session_call;
    size_t peak;
} worker;

static void use(pteron_model *model, pteron_device *device, const app_call *call)
{
    pteron_error err;
    pteron_session_options options = {sizeof options, device};
    pteron_session *session;
    SUCCEED(pteron_session_create(model, &options, &session, &err), &err);
    for (int run = 0; run < RUNS; run++)
        SUCCEED(app_run(session, call, &err), &err);
    pteron_session_free(session);
}

static void *work_alone(void *argument)
{
    worker *w = argument;
    pteron_error err;
    pteron_block block = app_block(BLOCK_BYTES);
    pteron_allocator allocator;
    SUCCEED(pteron_block_allocator(block, &allocator, &err), &err);
    pteron_model_options load = {sizeof load, &allocator};
    pteron_device_options open = {sizeof open, &allocator, w->device_name, 1};
    pteron_device *device;
    SUCCEED(pteron_device_open(&open, &device, &err), &err);
    for (long i = 0; i < w->loads; i++) {
        pteron_model *model;
        SUCCEED(pteron_model_load(w->call.path, &load, &model, &err), &err);
        use(model, device, &w->call);
        pteron_model_free(model);
    }
    pteron_device_free(device);
    w->peak = pteron_block_allocator_peak(&allocator);
    free(block.memory);
    return NULL;
}

static void *work_together(void *argument)
{
    worker *w = argument;
    for (long i = 0; i < w->loads; i++)
        use(w->model, w->device, &w->call);
    return NULL;
}

static void *collide(void *argument)
{
    worker *w = argument;
    const app_call *call = w->session_call;
    pteron_tensor outputs[APP_MOST_TENSORS];
    for (int i = 0; i < COLLISIONS; i++) {
        pteron_status status = pteron_session_run(w->session, NULL, call->inputs, call->input_count,
                                                  outputs, call->output_count, NULL);
        REQUIRE(status == PTERON_OK || status == PTERON_BUSY || status == PTERON_CANCELLED);
        pteron_session_cancel(w->session);
    }
    return NULL;
}

static void run_all(worker *workers, int count, void *(*work)(void *))
{
    pthread_t threads[MOST_THREADS];
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
}

/* The first worker with the same file. */
static const worker *owner_of(const worker *workers, const worker *w)
{
    while (strcmp(workers->call.path, w->call.path) != 0)
        workers++;
    return workers;
}

int main(int argc, char **argv)
{
    static worker workers[MOST_THREADS];
    int count = argc - 3;
    REQUIRE(count > 0 && count <= MOST_THREADS);
    for (int i = 0; i < count; i++)
        workers[i] = (worker){app_call_read(argv[3 + i]), argv[1], strtol(argv[2], NULL, 10)};
    run_all(workers, count, work_alone);

    pteron_error err;
    pteron_device *device;
    pteron_device_options open = {sizeof open, NULL, argv[1], 3};
    SUCCEED(pteron_device_open(&open, &device, &err), &err);
    for (worker *w = workers; w < workers + count; w++) {
        w->device = device;
        w->model = owner_of(workers, w)->model;
        if (!w->model)
            SUCCEED(pteron_model_load(w->call.path, NULL, &w->model, &err), &err);
    }
    run_all(workers, count, work_together);

    pteron_session_options options = {sizeof options, device};
    SUCCEED(pteron_session_create(workers->model, &options, &workers->session, &err), &err);
    for (worker *w = workers; w < workers + count; w++) {
        w->session = workers->session;
        w->session_call = &workers->call;
    }
    run_all(workers, count, collide);
    SUCCEED(app_run(workers->session, &workers->call, &err), &err);
    pteron_session_free(workers->session);

    size_t peak = 0;
    pteron_device_free(device);
    for (worker *w = workers; w < workers + count; w++) {
        peak = w->peak > peak ? w->peak : peak;
        if (owner_of(workers, w) == w)
            pteron_model_free(w->model);
        app_call_free(&w->call);
    }
    printf("%zu\n", peak);
    return 0;
}
