#include "report.h"

#include <stdarg.h>
#include <stdlib.h>

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2 };

static void print_failure(const char *format, va_list args) PRINTF_LIKE(1, 0);
static void print_failure(const char *format, va_list args)
{
    char line[4096];
    vsnprintf(line, sizeof line, format, args);
    fflush(stdout);
    fputs("pteron: ", stderr);
    print_text(stderr, line);
}

/* _Exit, because a driver's exit handlers are not safe to run while its device is open. */
void refuse(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_failure(format, args);
    va_end(args);
    fputs("\n", stderr);
    _Exit(EXIT_REFUSED);
}

void refuse_usage(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_failure(format, args);
    va_end(args);
    fputs(" (see pteron --help)\n", stderr);
    _Exit(EXIT_USAGE);
}

void require(pteron_status status, const pteron_error *err)
{
    if (status != PTERON_OK)
        refuse("%s", err->message);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        refuse("out of memory: could not allocate %.0f bytes", (double)count * (double)size);
    return memory;
}

void release(const void *memory)
{
    free((void *)memory);
}
