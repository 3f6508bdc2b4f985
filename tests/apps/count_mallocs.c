/* Preloaded into a program, it prints how often glibc's heap was asked for memory. */
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

/* NOLINTBEGIN: these names are the C library's. */
#pragma GCC visibility push(default)
void *__libc_malloc(size_t size), *malloc(size_t size);
void *__libc_calloc(size_t count, size_t size), *calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size), *realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
int posix_memalign(void **out, size_t alignment, size_t size);
int dprintf(int descriptor, const char *format, ...);
/* NOLINTEND */

static atomic_long calls;

void *malloc(size_t size)
{
    calls++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    calls++;
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    calls++;
    return __libc_realloc(memory, size);
}

int posix_memalign(void **out, size_t alignment, size_t size)
{
    calls++;
    *out = __libc_memalign(alignment, size);
    return !*out;
}

__attribute__((destructor)) static void report(void)
{
    dprintf(STDERR_FILENO, "%ld\n", (long)calls);
}
