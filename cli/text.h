/* Building sentences, and printing text that may come from files. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include "pteron.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#ifdef __MINGW32__ /* Where plain `printf` means Microsoft's. */
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(gnu_printf, format_at, args_at)))
#else
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#endif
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

/* A method's inputs, or its outputs. */
typedef struct signature {
    const char *role; /* "input" or "output". */
    const pteron_tensor_info *const *infos;
    size_t count;
} signature;

static inline signature inputs_of(const pteron_method_info *method)
{
    return (signature){"input", method->inputs, method->input_count};
}

static inline signature outputs_of(const pteron_method_info *method)
{
    return (signature){"output", method->outputs, method->output_count};
}

/* Such as "'x', 'y'". */
phrase names_in(signature side);

/* Controls, marks that reorder text and bytes that are not UTF-8 come out as '?'. */
void print_text(FILE *stream, const char *text);

/* Prints a JSON string, with its quotes. */
void print_json(FILE *stream, const char *text);

/* These print to the standard output. The first gives null for what is not finite, and the second
 * the members "name", "dtype" and "shape". */
void print_json_number(double number);
void print_type_as_json(const char *name, pteron_dtype dtype, int rank, const int64_t *shape);

#endif
