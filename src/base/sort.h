/* Sorting in place. The C library's qsort may call malloc, which the caller's allocator would miss.
 */
#ifndef PT_BASE_SORT_H
#define PT_BASE_SORT_H

#include <stddef.h>

/* Takes qsort's arguments, and n log n steps on any input. Equal items end up in no set order. */
void pt_heap_sort(void *items, size_t count, size_t size,
                  int (*compare)(const void *left, const void *right));

#endif
