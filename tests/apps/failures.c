/* failures DEVICE MODEL
 *
 * Takes a model from its file to an answer again and again, failing the first allocation, then the
 * second, and so on: once alone, and once with all that follow it. Each time there must be an error
 * or the right answer, and nothing left allocated. Prints how many allocations there were. */
#include "app.h"

#include <stdio.h>
#include <string.h>

typedef struct handles {
    pteron_model *model;
    pteron_device *device;
    pteron_session *session;
    pteron_buffer *buffer;
} handles;

/* Goes on from wherever an earlier try failed. */
static pteron_status advance(handles *h, const char *device, const pteron_allocator *allocator,
                             const app_call *call, pteron_error *err)
{
    pteron_model_options load = {sizeof load, allocator};
    pteron_device_options open = {sizeof open, allocator, device, 2};
    if (!h->model && pteron_model_load(call->path, &load, &h->model, err))
        return err->status;
    if (!h->device && pteron_device_open(&open, &h->device, err))
        return err->status;
    pteron_session_options options = {sizeof options, h->device, .profile = 1};
    if (!h->session && pteron_session_create(h->model, &options, &h->session, err))
        return err->status;
    if (!h->buffer && pteron_buffer_create(h->device, call->wanted_bytes, NULL, &h->buffer, err))
        return err->status;

    const pteron_tensor_info *state;
    pteron_binding output = {sizeof output, .buffer = h->buffer};
    pteron_pools pools = {sizeof pools};
    if (pteron_session_state(h->session, 0, &state, err) ||
        pteron_session_reset(h->session, NULL, err) || app_run(h->session, call, err) ||
        pteron_session_bind_output(h->session, NULL, 0, &output, err) ||
        pteron_session_bind_output(h->session, NULL, 0, NULL, err) ||
        pteron_model_measure(h->model, NULL, &options, NULL, 0, &pools, err))
        return err->status;
    return PTERON_OK;
}

/* Returns whether the allocation that was to fail came. */
static bool try_failing(app_counter *counter, const char *device, const app_call *call)
{
    pteron_allocator allocator = app_counting_allocator(counter);
    pteron_error err;
    handles h = {0};
    pteron_status status = advance(&h, device, &allocator, call, &err);
    bool has_failed = counter->calls >= counter->failing_call;
    if (status != PTERON_OK && !(status == PTERON_NO_MEMORY && strstr(err.message, "memory")))
        app_fail(err.message, __LINE__);
    if (has_failed != (status != PTERON_OK))
        app_fail(has_failed ? "a failed allocation gave no error" : err.message, __LINE__);
    counter->failing_call = 0;
    if (has_failed && !counter->stays_failed)
        SUCCEED(advance(&h, device, &allocator, call, &err), &err);
    pteron_model_free(h.model);
    pteron_device_free(h.device);
    pteron_buffer_free(h.buffer);
    pteron_session_free(h.session);
    REQUIRE(counter->live == 0);
    return has_failed;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    app_call call = app_call_read(argv[2]);
    long nth = 1;
    while (try_failing(&(app_counter){.failing_call = nth}, argv[1], &call))
        try_failing(&(app_counter){.failing_call = nth++, .stays_failed = true}, argv[1], &call);
    app_call_free(&call);
    printf("%ld\n", nth - 1);
    return 0;
}
