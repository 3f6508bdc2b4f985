/* A pteron_model whose one method is a graph that a test builds, for tests of the public API. */
#ifndef PT_TESTS_BUILT_MODEL_H
#define PT_TESTS_BUILT_MODEL_H

#include "support.h"

/* `build` is called several times. An open extent is declared at its bound. */
pteron_model *test_built_model(void (*build)(pt_graph *g));

/* Fails the test with the library's sentence. The call must take `&err`. */
#define TEST_OK(call)                                                                              \
    do {                                                                                           \
        pteron_error err;                                                                          \
        if ((call) != PTERON_OK)                                                                   \
            fail_msg("%s", err.message);                                                           \
    } while (0)

#define TEST_FAILS(call, wanted, part)                                                             \
    do {                                                                                           \
        pteron_error err = {PTERON_OK};                                                            \
        if ((call) != (wanted) || !strstr(err.message, (part)))                                    \
            fail_msg("got status %d and '%s', wanted '%s'", err.status, err.message, (part));      \
    } while (0)

#endif
