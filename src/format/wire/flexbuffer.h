/* A FlexBuffers reader that checks every offset.
 *
 * A read never fails. What is absent, damaged or of the wrong kind reads as null. */
#ifndef PT_FORMAT_WIRE_FLEXBUFFER_H
#define PT_FORMAT_WIRE_FLEXBUFFER_H

#include "base/bytes.h"

/* Zeroed, it is null. */
typedef struct pt_flex {
    pt_bytes bytes;
    size_t at;
    uint8_t type;
    uint8_t width;        /* Of what is stored at `at`: a number, or an offset. */
    uint8_t target_width; /* Of what an offset leads to. */
} pt_flex;

pt_flex pt_flex_root(pt_bytes bytes);

/* The elements of a vector, or the values of a map. */
size_t pt_flex_count(pt_flex vector);
pt_flex pt_flex_at(pt_flex vector, size_t index);

pt_flex pt_flex_get(pt_flex map, const char *key);

/* An integer, a float or a bool; `absent` for anything else. A float is truncated. */
int64_t pt_flex_int(pt_flex number, int64_t absent);
double pt_flex_real(pt_flex number, double absent);

#endif
