/* Reporting failures: a status for programs and a sentence for people. */
#ifndef PT_BASE_ERROR_H
#define PT_BASE_ERROR_H

#include "pteron.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>

#ifdef __MINGW32__ /* Where plain `printf` means Microsoft's. */
#define PT_PRINTF(format_at, args_at) __attribute__((format(gnu_printf, format_at, args_at)))
#else
#define PT_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#endif
#define PT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the calling function if `call` fails. */
#define PT_TRY(call)                                                                               \
    do {                                                                                           \
        pteron_status try_status = (call);                                                         \
        if (try_status != PTERON_OK)                                                               \
            return try_status;                                                                     \
    } while (0)

/* Whatever is not printable UTF-8 becomes '?', since names come from files and the sentence goes to
 * terminals. A sentence that does not fit ends in "...". `err` may be NULL. */
void pt_error_set(pteron_error *err, pteron_status status, const char *format, ...) PT_PRINTF(3, 4);
void pt_error_vset(pteron_error *err, pteron_status status, const char *format, va_list args)
    PT_PRINTF(3, 0);

/* Records a failure and yields its status. A macro, so that analysers see what it yields. */
#define pt_fail(err, status, ...) (pt_error_set((err), (status), __VA_ARGS__), (status))

#define pt_fail_memory(err, bytes)                                                                 \
    pt_fail((err), PTERON_NO_MEMORY, "out of memory: could not allocate %zu bytes", (size_t)(bytes))

/* Puts "<place>: " before the sentence that `err` holds. */
void pt_error_prefix(pteron_error *err, const char *format, ...) PT_PRINTF(2, 3);

/* A short piece of a sentence, returned by value so that it can be formatted in passing. */
typedef struct pt_text {
    char text[192];
} pt_text;

/* Appends to the string in `buffer`, as far as `size` allows. */
void pt_append(char *buffer, size_t size, const char *format, ...) PT_PRINTF(3, 4);

/* Such as "float32[1, 3, 224, 224]". */
pt_text pt_type_text(pteron_dtype dtype, int rank, const int64_t *shape);

#endif
