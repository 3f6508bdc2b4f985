/* A borrowed range of bytes, and little-endian reads that need no alignment. */
#ifndef PT_BASE_BYTES_H
#define PT_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Model files are little-endian, and their weights are used in place."
#endif

typedef struct pt_bytes {
    const uint8_t *data;
    size_t size;
} pt_bytes;

/* Narrows `whole` to a part of it. False, with *part empty, if the part does not lie inside. */
static inline bool pt_bytes_part(pt_bytes whole, uint64_t offset, uint64_t size, pt_bytes *part)
{
    bool inside = offset <= whole.size && size <= whole.size - offset;
    *part = inside && whole.data ? (pt_bytes){whole.data + offset, (size_t)size} : (pt_bytes){0};
    return inside;
}

/* The unsigned integer of `width` bytes, 1 to 8, at `offset`; 0 if it does not lie inside. */
static inline uint64_t pt_bytes_uint(pt_bytes bytes, uint64_t offset, size_t width)
{
    uint64_t value = 0;
    pt_bytes part;
    if (pt_bytes_part(bytes, offset, width, &part) && part.data)
        memcpy(&value, part.data, width);
    return value;
}

static inline bool pt_bytes_match(pt_bytes bytes, uint64_t offset, const char *text)
{
    pt_bytes part;
    return pt_bytes_part(bytes, offset, strlen(text), &part) &&
           (!part.size || memcmp(part.data, text, part.size) == 0);
}

static inline bool pt_bytes_equal(pt_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && pt_bytes_match(bytes, 0, text);
}

#endif
