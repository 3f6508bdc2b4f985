/* Every byte that the library uses comes from a pteron_allocator, directly or through an arena. */
#ifndef PT_BASE_MEMORY_H
#define PT_BASE_MEMORY_H

#include "base/bytes.h"
#include "base/error.h"

/* Of all that pt_allocate returns: a cache line and the widest vector. */
#define PT_ALIGNMENT PTERON_ALIGNMENT

/* The C library's allocator asks for huge pages under blocks of this size or more. */
#define PT_HUGE_PAGE ((size_t)2 << 20)

/* The given allocator, or the C library's for NULL. */
pteron_allocator pt_allocator_or_default(const pteron_allocator *allocator);

/* NULL only on failure, even for size 0. */
void *pt_allocate(const pteron_allocator *allocator, size_t size);
void *pt_allocate_zeroed(const pteron_allocator *allocator, size_t count, size_t size);
void pt_release(const pteron_allocator *allocator, void *memory); /* Accepts NULL. */

static inline bool pt_overlap(const void *a, size_t a_size, const void *b, size_t b_size)
{
    return a_size && b_size &&
           ((uintptr_t)a - (uintptr_t)b < b_size || (uintptr_t)b - (uintptr_t)a < a_size);
}

/* Many small objects with one lifetime. To make one, set `allocator` and zero the rest. */
typedef struct pt_arena {
    pteron_allocator allocator;
    struct pt_arena_chunk *chunks;
    uint8_t *next;
    size_t room;
} pt_arena;

/* `count` zeroed objects, aligned to 16 bytes. NULL only on failure, even for count 0. */
void *pt_arena_allocate(pt_arena *arena, size_t count, size_t size);
#define PT_NEW(arena, type, count) ((type *)pt_arena_allocate((arena), (count), sizeof(type)))

void *pt_arena_copy(pt_arena *arena, const void *data, size_t size);
char *pt_arena_string(pt_arena *arena, pt_bytes text); /* Adds the terminator. */
char *pt_arena_format(pt_arena *arena, const char *format, ...) PT_PRINTF(2, 3);
char *pt_arena_vformat(pt_arena *arena, const char *format, va_list args) PT_PRINTF(2, 0);

/* Frees every object. The arena can be used again. */
void pt_arena_free(pt_arena *arena);

/* A list that grows in an arena; zeroed, it is empty. PT_PUSH is false if memory ran out. */
#define PT_LIST(type)                                                                              \
    struct {                                                                                       \
        type *at; /* NOLINT(bugprone-macro-parentheses) */                                         \
        size_t count, capacity;                                                                    \
    }
#define PT_PUSH(arena, list, ...)                                                                  \
    (pt_list_reserve((arena), (void *)&(list)->at, (list)->count, &(list)->capacity,               \
                     sizeof *(list)->at) &&                                                        \
     ((list)->at[(list)->count] = (__VA_ARGS__), ++(list)->count))

bool pt_list_reserve(pt_arena *arena, void *items_pointer, size_t count, size_t *capacity,
                     size_t item_size);

#endif
