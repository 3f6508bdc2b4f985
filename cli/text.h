/* Building sentences, and printing text that may come from files. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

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

/* Such as "'x', 'y'". */
phrase input_names(const pteron_method_info *method);

/* Control characters and bytes that are not UTF-8 come out as '?'. */
void print_text(FILE *stream, const char *text);

/* Prints a JSON string, with its quotes. */
void print_json(FILE *stream, const char *text);

#endif
