/* pools MODEL
 *
 * Measures a model, and checks that blocks of just those sizes are enough and that smaller ones are
 * refused. Prints the four sizes. */
#include "app.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POOLS = 4 };

static const char *const names[POOLS] = {"weights", "activations", "state", "scratch"};

typedef struct subject {
    app_call call;
    app_counter counter;
    pteron_model *model;
    pteron_device *device;
    size_t needs[POOLS];
} subject;

static pteron_block *block_of(pteron_pools *pools, int pool)
{
    pteron_block *blocks[] = {&pools->weights, &pools->activations, &pools->state, &pools->scratch};
    return blocks[pool];
}

/* Runs on fewer rows, if the model takes that, which must leave room for the full call. */
static pteron_status run_shorter(const subject *s, pteron_session *session, pteron_error *err)
{
    const pteron_method_info *method = pteron_model_method(s->model, 0);
    pteron_tensor input = s->call.inputs[0], output;
    pteron_status status = PTERON_OK;
    for (input.shape[0] = 1;
         method->inputs[0]->dynamic_axes && !status && input.shape[0] < s->call.inputs[0].shape[0];
         input.shape[0]++)
        status = pteron_session_run(session, NULL, &input, 1, &output, 1, err);
    return status;
}

/* Each block is an allocation of its own, so that AddressSanitizer sees its end. */
static pteron_status run_in(subject *s, const size_t *sizes, pteron_error *err)
{
    pteron_pools pools = {sizeof pools}, used = {sizeof used};
    for (int pool = 0; pool < POOLS; pool++)
        *block_of(&pools, pool) = app_block(sizes[pool]);
    pteron_session_options options = {sizeof options, s->device, .pools = &pools};
    pteron_session *session;
    pteron_status status = pteron_session_create(s->model, &options, &session, err);
    for (int turn = 0; turn < 3 && status == PTERON_OK; turn++) {
        status = turn % 2 ? run_shorter(s, session, err) : app_run(session, &s->call, err);
        SUCCEED(pteron_session_reset(session, NULL, NULL), err);
    }
    if (status == PTERON_OK)
        SUCCEED(pteron_session_measure(session, &used, err), err);
    pteron_session_free(session);
    for (int pool = 0; pool < POOLS; pool++) {
        REQUIRE(status != PTERON_OK || block_of(&used, pool)->size == s->needs[pool]);
        free(block_of(&pools, pool)->memory);
    }
    return status;
}

static void check_refusal(subject *s, int pool, size_t size)
{
    size_t sizes[POOLS];
    char wanted[128];
    pteron_error err;
    memcpy(sizes, s->needs, sizeof sizes);
    sizes[pool] = size;
    (void)snprintf(wanted, sizeof wanted, "the %s block has %zu bytes, wanted %zu", names[pool],
                   size, s->needs[pool]);
    REQUIRE(run_in(s, sizes, &err) == PTERON_NO_MEMORY);
    if (strcmp(err.message, wanted) != 0)
        app_fail(err.message, __LINE__);
}

/* Everything, the model and the device too, in one block that is just large enough or not. */
static pteron_status run_in_one(const app_call *call, size_t *size, pteron_error *err)
{
    pteron_block block = app_block(*size);
    pteron_allocator allocator;
    SUCCEED(pteron_block_allocator(block, &allocator, err), err);
    pteron_model_options load = {sizeof load, &allocator};
    pteron_model *model;
    pteron_session *session = NULL;
    bool fails = pteron_model_load(call->path, &load, &model, err) ||
                 pteron_session_create(model, NULL, &session, err) || app_run(session, call, err);
    pteron_session_free(session);
    pteron_model_free(model);
    *size = pteron_block_allocator_peak(&allocator);
    free(block.memory);
    return fails ? err->status : PTERON_OK;
}

static void check_one_block(const app_call *call)
{
    pteron_error err;
    size_t size = (size_t)200 << 20;
    SUCCEED(run_in_one(call, &size, &err), &err);
    size_t peak = size;
    SUCCEED(run_in_one(call, &size, &err), &err);
    size--;
    REQUIRE(run_in_one(call, &size, &err) == PTERON_NO_MEMORY && size == peak);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    pteron_error err;
    subject s = {app_call_read(argv[1])};
    pteron_allocator allocator = app_counting_allocator(&s.counter);
    pteron_model_options load = {sizeof load, &allocator};
    pteron_device_options open = {sizeof open, &allocator, "cpu", 2};
    SUCCEED(pteron_model_load(argv[1], &load, &s.model, &err), &err);
    SUCCEED(pteron_device_open(&open, &s.device, &err), &err);

    pteron_pools measured = {sizeof measured};
    pteron_session_options options = {sizeof options, s.device};
    SUCCEED(pteron_model_measure(s.model, NULL, &options, NULL, 0, &measured, &err), &err);
    for (int pool = 0; pool < POOLS; pool++)
        printf("%zu\n", s.needs[pool] = block_of(&measured, pool)->size);

    long calls = s.counter.calls;
    SUCCEED(run_in(&s, s.needs, &err), &err);
    REQUIRE(s.counter.calls == calls);
    for (int pool = 0; pool < POOLS; pool++) {
        if (s.needs[pool]) {
            check_refusal(&s, pool, s.needs[pool] - 1);
            check_refusal(&s, pool, s.needs[pool] / 2);
            check_refusal(&s, pool, 1);
        }
    }
    REQUIRE(pteron_device_held_bytes(s.device) == 0);
    pteron_device_free(s.device);
    pteron_model_free(s.model);
    REQUIRE(s.counter.live == 0);
    check_one_block(&s.call);
    app_call_free(&s.call);
    return 0;
}
