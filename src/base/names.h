/* Names as ranges of bytes: those that are borrowed from a file have no terminator. */
#ifndef PT_BASE_NAMES_H
#define PT_BASE_NAMES_H

#include "base/memory.h"

/* The arguments of a "%.*s", cut short enough for a sentence. */
#define PT_NAME(name)                                                                              \
    (int)((name).size < 160 ? (name).size : 160), (name).data ? (const char *)(name).data : ""

static inline pt_bytes pt_name_of(const char *text)
{
    return (pt_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool pt_name_same(pt_bytes a, pt_bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* Both in full, with a terminator. NULL if memory ran out. */
static inline char *pt_name_join(pt_arena *arena, pt_bytes first, pt_bytes second)
{
    char *text = PT_NEW(arena, char, first.size + second.size + 1);
    if (text && first.data)
        memcpy(text, first.data, first.size);
    if (text && second.data)
        memcpy(text + first.size, second.data, second.size);
    return text;
}

#endif
