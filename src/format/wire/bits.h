/* What the readers of binary files share: taking bytes, and the numbers that they stand for. */
#ifndef PT_FORMAT_WIRE_BITS_H
#define PT_FORMAT_WIRE_BITS_H

#include "base/bytes.h"

/* Moves the first `size` bytes of *rest to *taken. False, with *taken empty, if it has too few. */
static inline bool pt_take_bytes(pt_bytes *rest, uint64_t size, pt_bytes *taken)
{
    return pt_bytes_part(*rest, 0, size, taken) &&
           pt_bytes_part(*rest, size, rest->size - size, rest);
}

/* `width` is in bytes: 1 to 8 for an integer, and 4 or 8 for a float. */
static inline int64_t pt_bits_as_signed(uint64_t bits, size_t width)
{
    uint64_t sign = (uint64_t)1 << (8 * width - 1);
    return (int64_t)((bits ^ sign) - sign);
}

static inline double pt_bits_as_real(uint64_t bits, size_t width)
{
    float single;
    double twice;
    memcpy(&single, &bits, sizeof single);
    memcpy(&twice, &bits, sizeof twice);
    return width == sizeof single ? single : twice;
}

#endif
