/* Integer arithmetic that says when it overflows, and the roundings that C lacks. */
#ifndef PT_BASE_CHECKED_H
#define PT_BASE_CHECKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* True if the exact result fits in *out, whatever the three integer types are. */
#define pt_checked_add(a, b, out) (!__builtin_add_overflow((a), (b), (out)))
#define pt_checked_sub(a, b, out) (!__builtin_sub_overflow((a), (b), (out)))
#define pt_checked_mul(a, b, out) (!__builtin_mul_overflow((a), (b), (out)))

static inline int64_t pt_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t pt_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t pt_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

/* Rounds toward minus infinity. b is not 0, and not -1 when a is INT64_MIN. */
static inline int64_t pt_floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* No allocation is so large, and a little can still be added to it. */
#define PT_TOO_LARGE ((size_t)PTRDIFF_MAX + 1)

/* A count of bytes as a size_t. Where that has 32 bits, a cast could wrap to a size that fits. */
static inline size_t pt_size(int64_t bytes)
{
    return (uint64_t)bytes < PT_TOO_LARGE ? (size_t)bytes : PT_TOO_LARGE;
}

static inline size_t pt_round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

#endif
