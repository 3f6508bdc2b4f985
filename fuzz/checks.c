/* What makes a finding, beside a sanitizer's report: a leak, or a sentence unfit for a terminal. */
#define _GNU_SOURCE /* For memmem. */
#include "fuzz.h"

#include <locale.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <wctype.h>

enum { HEAP_LIMIT = 16 << 20 };

void fuzz_require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "finding: %s\n", what);
    abort();
}

void fuzz_touch(const void *data, size_t size)
{
    static uint8_t sink[4096];
    for (size_t at = 0; at < size; at += sizeof sink) {
        memcpy(sink, (const uint8_t *)data + at, size - at < sizeof sink ? size - at : sizeof sink);
        __asm__ volatile("" : : "r"(sink) : "memory");
    }
}

static bool is_printable(const char *text)
{
    static bool has_locale;
    has_locale = has_locale || setlocale(LC_CTYPE, "C.UTF-8");
    wchar_t characters[sizeof(pteron_error)];
    size_t count = mbstowcs(characters, text, sizeof(pteron_error));
    if (count == (size_t)-1)
        return false;
    for (size_t i = 0; i < count; i++)
        if (iswcntrl((wint_t)characters[i]))
            return false;
    return count > 0;
}

bool fuzz_succeeded(pteron_status status, const pteron_error *err)
{
    if (status == PTERON_OK)
        return true;
    fuzz_require(err->status == status, "the error has another status than the call");
    fuzz_require(is_printable(err->message), "the error is not a line of printable UTF-8");
    return false;
}

static void *allocate(void *context, size_t size, size_t alignment)
{
    fuzz_heap *heap = context;
    void *memory;
    if (size > HEAP_LIMIT || heap->bytes > HEAP_LIMIT || posix_memalign(&memory, alignment, size))
        return NULL;
    heap->bytes += malloc_usable_size(memory);
    return memory;
}

static void release(void *context, void *memory)
{
    ((fuzz_heap *)context)->bytes -= malloc_usable_size(memory);
    free(memory);
}

pteron_allocator fuzz_allocator(fuzz_heap *heap)
{
    return (pteron_allocator){allocate, release, heap};
}

pt_bytes fuzz_next_file(pt_bytes *rest)
{
    size_t gap = strlen(FUZZ_SEPARATOR);
    const uint8_t *end = rest->size ? memmem(rest->data, rest->size, FUZZ_SEPARATOR, gap) : NULL;
    size_t size = end ? (size_t)(end - rest->data) : rest->size;
    uint8_t *copy = size ? malloc(size) : NULL;
    fuzz_require(copy || !size, "no memory for the input");
    if (size)
        memcpy(copy, rest->data, size);
    *rest = end ? (pt_bytes){end + gap, rest->size - size - gap} : (pt_bytes){0};
    return (pt_bytes){copy, size};
}
