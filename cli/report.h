/* Ending the command when it cannot go on, as when memory runs out. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "text.h"

#include <string.h>

/* These print one line to the standard error, and exit: with 1, and with 2 for wrong usage. */
_Noreturn void refuse(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void refuse_usage(const char *format, ...) PRINTF_LIKE(1, 2);

/* Refuses with the library's sentence, unless `status` is PTERON_OK. */
void require(pteron_status status, const pteron_error *err);

/* Zeroed memory for release(). It refuses rather than return NULL. */
void *allocate(size_t count, size_t size);
void release(const void *memory);

static inline void *regrow(void *memory, size_t size, size_t new_size)
{
    void *moved = allocate(new_size, 1);
    if (memory)
        memcpy(moved, memory, size < new_size ? size : new_size);
    release(memory);
    return moved;
}

/* Calls `work`, in which a refusal ends only that call. Returns the refusal's sentence, or NULL.
 * Whatever `work` allocated and did not release is released. Attempts do not nest. */
const char *attempt(void (*work)(void *context), void *context);

#endif
