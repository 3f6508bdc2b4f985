/* The system's own heap, which is the default allocator. */
#ifndef PT_BASE_SYSTEM_H
#define PT_BASE_SYSTEM_H

#include <stddef.h>

void *pt_system_allocate(void *context, size_t size, size_t alignment);
void pt_system_release(void *context, void *memory);

#endif
