#include "base/memory.h"

#include "base/checked.h"
#include "base/system.h"

#include <stdio.h>

enum { CHUNK_BYTES = 32 * 1024, ARENA_ALIGNMENT = 16 };

typedef struct pt_arena_chunk {
    struct pt_arena_chunk *next;
} pt_arena_chunk;

pteron_allocator pt_allocator_or_default(const pteron_allocator *allocator)
{
    return allocator ? *allocator : (pteron_allocator){pt_system_allocate, pt_system_release, NULL};
}

void *pt_allocate(const pteron_allocator *allocator, size_t size)
{
    if (size > PTRDIFF_MAX)
        return NULL;
    return allocator->allocate(allocator->context, size ? size : 1, PT_ALIGNMENT);
}

void *pt_allocate_zeroed(const pteron_allocator *allocator, size_t count, size_t size)
{
    size_t bytes;
    void *memory = pt_checked_mul(count, size, &bytes) ? pt_allocate(allocator, bytes) : NULL;
    return memory ? memset(memory, 0, bytes) : NULL;
}

void pt_release(const pteron_allocator *allocator, void *memory)
{
    if (memory)
        allocator->release(allocator->context, memory);
}

static uint8_t *add_chunk(pt_arena *arena, size_t bytes)
{
    pt_arena_chunk *chunk = pt_allocate(&arena->allocator, ARENA_ALIGNMENT + bytes);
    if (!chunk)
        return NULL;
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    return (uint8_t *)chunk + ARENA_ALIGNMENT;
}

/* Under AddressSanitizer every object has a chunk to itself, so that overruns are seen. */
static bool wants_own_chunk(size_t bytes)
{
#ifdef PT_SANITIZE
    (void)bytes;
    return true;
#else
    return bytes > CHUNK_BYTES / 4;
#endif
}

static void *carve(pt_arena *arena, size_t bytes)
{
    if (wants_own_chunk(bytes))
        return bytes <= PTRDIFF_MAX ? add_chunk(arena, bytes) : NULL;
    bytes = pt_round_up(bytes, ARENA_ALIGNMENT);
    if (!arena->next || bytes > arena->room) {
        arena->next = add_chunk(arena, CHUNK_BYTES);
        arena->room = CHUNK_BYTES;
        if (!arena->next)
            return NULL;
    }
    arena->next += bytes;
    arena->room -= bytes;
    return arena->next - bytes;
}

void *pt_arena_allocate(pt_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    void *memory = pt_checked_mul(count, size, &bytes) ? carve(arena, bytes) : NULL;
    return memory ? memset(memory, 0, bytes) : NULL;
}

void *pt_arena_copy(pt_arena *arena, const void *data, size_t size)
{
    void *copy = carve(arena, size);
    return copy && size ? memcpy(copy, data, size) : copy;
}

char *pt_arena_string(pt_arena *arena, pt_bytes text)
{
    char *copy = PT_NEW(arena, char, text.size + 1);
    return copy && text.size ? memcpy(copy, text.data, text.size) : copy;
}

char *pt_arena_vformat(pt_arena *arena, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, args);
    char *text = length < 0 ? NULL : carve(arena, (size_t)length + 1);
    if (text)
        (void)vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    return text;
}

char *pt_arena_format(pt_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = pt_arena_vformat(arena, format, args);
    va_end(args);
    return text;
}

void pt_arena_free(pt_arena *arena)
{
    pt_arena old = *arena; /* The arena may itself lie in one of its chunks. */
    *arena = (pt_arena){.allocator = old.allocator};
    while (old.chunks) {
        pt_arena_chunk *chunk = old.chunks;
        old.chunks = chunk->next;
        pt_release(&old.allocator, chunk);
    }
}

bool pt_list_reserve(pt_arena *arena, void *items_pointer, size_t count, size_t *capacity,
                     size_t item_size)
{
    if (count < *capacity)
        return true;
    size_t larger = count ? 2 * count : 4;
    void *items, *moved = pt_arena_allocate(arena, larger, item_size);
    if (!moved)
        return false;
    memcpy(&items, items_pointer, sizeof items);
    if (count)
        memcpy(moved, items, count * item_size);
    memcpy(items_pointer, &moved, sizeof moved);
    *capacity = larger;
    return true;
}
