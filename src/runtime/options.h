/* Reading the public option structs, whichever release they were compiled against. */
#ifndef PT_RUNTIME_OPTIONS_H
#define PT_RUNTIME_OPTIONS_H

#include "base/error.h"

/* Copies `given`, which may be NULL, over a zeroed struct of this release. Fields from a later
 * release are refused unless they are zero. */
pteron_status pt_options_read(void *options, size_t size, const void *given, pteron_error *err);

/* Fills in as much of the caller's struct, after its size field, as both releases have. */
pteron_status pt_options_write(void *out, const void *whole, size_t size, pteron_error *err);

pteron_status pt_allocator_check(const pteron_allocator *allocator, pteron_error *err);

/* Fails the calling function if a pointer argument is NULL. */
#define PT_REQUIRE(argument, err)                                                                  \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return pt_fail((err), PTERON_BAD_ARGUMENT, "%s: '%s' is NULL", __func__, #argument);   \
    } while (0)

#endif
