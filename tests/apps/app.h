/* What the test apps share: a model's known call, and an allocator that counts. */
#ifndef PT_TESTS_APP_H
#define PT_TESTS_APP_H

#include <pteron.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { APP_MOST_TENSORS = 4 };

/* Ends the program unless the condition holds, or the call succeeds. */
#define REQUIRE(condition) ((condition) ? (void)0 : app_fail(#condition, __LINE__))
#define SUCCEED(call, err) ((call) == PTERON_OK ? (void)0 : app_fail((err)->message, __LINE__))
_Noreturn void app_fail(const char *what, int line);

/* A model's default method, with the inputs and the float32 first output that PATH.call holds. */
typedef struct app_call {
    const char *path;
    pteron_tensor inputs[APP_MOST_TENSORS];
    size_t input_count, output_count;
    const float *wanted;
    size_t wanted_bytes;
    char *file;
} app_call;

app_call app_call_read(const char *path);
void app_call_free(app_call *call);

/* Runs the call. If that succeeds, the answer must be right. */
pteron_status app_run(pteron_session *session, const app_call *call, pteron_error *err);

typedef struct app_counter {
    atomic_long calls, live;
    long failing_call; /* 0: none. */
    bool stays_failed; /* Every call after that one fails too. */
} app_counter;

pteron_allocator app_counting_allocator(app_counter *counter);

/* Aligned for a pool, and never NULL. */
pteron_block app_block(size_t size);

#endif
