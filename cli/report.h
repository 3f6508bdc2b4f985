/* Printing text that may come from files, and ending the command when it cannot go on. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "pteron.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A piece of a sentence, returned by value so that it can be formatted in passing. */
typedef struct phrase {
    char text[512];
} phrase;

/* Appends as much as fits. */
void append(phrase *p, const char *format, ...) PRINTF_LIKE(2, 3);

/* Such as "float32[1, 3, 224, 224]". */
phrase type_phrase(pteron_dtype dtype, int rank, const int64_t *shape);

/* Such as "input 'x' is float32[1, 3]". */
phrase input_phrase(const pteron_tensor_info *info);

/* Control characters and bytes that are not UTF-8 come out as '?'. */
void print_text(FILE *stream, const char *text);

/* Prints a JSON string, with its quotes, to the standard output. */
void print_json(const char *text);

/* These print one line to the standard error, and exit: with 1, and with 2 for wrong usage. */
_Noreturn void refuse(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void refuse_usage(const char *format, ...) PRINTF_LIKE(1, 2);

/* Refuses with the library's sentence, unless `status` is PTERON_OK. */
void require(pteron_status status, const pteron_error *err);

/* Zeroed memory for free(). It refuses rather than return NULL. */
void *allocate(size_t count, size_t size);

#endif
