#include "base/system.h"

#include <malloc.h>

void *pt_system_allocate(void *context, size_t size, size_t alignment)
{
    (void)context;
    return _aligned_malloc(size, alignment);
}

void pt_system_release(void *context, void *memory)
{
    (void)context;
    _aligned_free(memory);
}
