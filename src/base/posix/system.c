#define _DEFAULT_SOURCE /* For madvise. */
#include "base/system.h"

#include "base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

void *pt_system_allocate(void *context, size_t size, size_t alignment)
{
    (void)context;
    void *memory;
    if (posix_memalign(&memory, size < PT_HUGE_PAGE ? alignment : PT_HUGE_PAGE, size) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    if (size >= PT_HUGE_PAGE)
        madvise(memory, size / PT_HUGE_PAGE * PT_HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return memory;
}

void pt_system_release(void *context, void *memory)
{
    (void)context;
    free(memory);
}
