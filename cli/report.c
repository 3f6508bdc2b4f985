#include "report.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2, LONGEST_LINE = 4096 };

/* It comes before each allocation. Those of an attempt are in a list. */
typedef struct block {
    _Alignas(max_align_t) struct block *next;
    struct block **link; /* What points to it. */
} block;

static struct {
    bool is_active;
    jmp_buf back;
    block *blocks;
    char why[LONGEST_LINE];
} trying;

static void print_failure(const char *format, va_list args) PRINTF_LIKE(1, 0);
static void print_failure(const char *format, va_list args)
{
    char line[LONGEST_LINE];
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
    if (trying.is_active) {
        vsnprintf(trying.why, sizeof trying.why, format, args);
        va_end(args);
        longjmp(trying.back, 1);
    }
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
    bool fits = !size || count <= (PTRDIFF_MAX - sizeof(block)) / size;
    block *b = fits ? calloc(1, sizeof *b + count * size) : NULL;
    if (!b)
        refuse("out of memory: could not allocate %.0f bytes", (double)count * (double)size);
    if (trying.is_active) {
        *b = (block){trying.blocks, &trying.blocks};
        if (b->next)
            b->next->link = &b->next;
        trying.blocks = b;
    }
    return b + 1;
}

void release(const void *memory)
{
    if (!memory)
        return;
    block *b = (block *)memory - 1;
    if (b->link)
        *b->link = b->next;
    if (b->next)
        b->next->link = b->link;
    free(b);
}

const char *attempt(void (*work)(void *context), void *context)
{
    if (setjmp(trying.back) == 0) {
        trying.is_active = true;
        work(context);
        trying.why[0] = '\0';
    }
    trying.is_active = false;
    while (trying.blocks) {
        block *b = trying.blocks;
        trying.blocks = b->next;
        free(b);
    }
    return trying.why[0] ? trying.why : NULL;
}
