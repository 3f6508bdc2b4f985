/* The vectors that the files of this folder are written over. The build compiles each file once for
 * each instruction set, and names that set's header in PT_SIMD_HEADER.
 *
 * `vf` holds LANES floats, and `vi` and `vu` as many 32-bit integers. C's operators work on them,
 * and a comparison gives a `vi` of 0 and -1. An instruction set's header supplies the rest:
 *
 *   PT_FOR_ISA(name)       The name with the set's suffix.
 *   PANEL_VECTORS          The width of a product's tile, such that its sums stay in registers.
 *   v_splat, v_splat_int
 *   v_load_some(p, n)      The first n lanes, 0 < n <= LANES, and zeros. It touches no more memory,
 *   v_store_some(p, v, n)  and neither does this.
 *   v_load_int8, v_load_uint8, v_store_bytes   LANES bytes to and from lanes. Storing wraps.
 *   v_saturate_bytes(four, shift)   The lanes of four vectors plus a shift within +-2^14, in order,
 *                                   each brought into 0 to 255 and made a byte.
 *   v_min_bytes            Of unsigned bytes.
 *   v_stack(bytes, words)  From four vectors of bytes, four of words that have a byte from each.
 *   v_load_halves, v_store_halves              LANES float16s to and from floats.
 *   v_fma(a, b, c)         a * b + c, rounded once or twice.
 *   v_min, v_max           If b is NaN so is the result. If only a is, the result is b.
 *   v_round, v_sqrt        The first takes ties to even.
 *   v_round_int            The same, to integers, for lanes within +-2^22. Others within +-2^30
 *                          keep their sign, and a size of at least 2^22.
 *   v_any(mask)
 *
 * and for integer products, where a lane holds four bytes:
 *
 *   DOT_TAKES_SIGNED       Whether x's bytes are signed, as w's always are.
 *   DOT_PARTS              The steps in which v_dot covers the four. If there are several, it has
 *   v_x_part(v, i), v_w_part(v, i)   the bytes of step i, as v_dot wants them.
 *   v_dot(sum, x, w)       sum plus the products of those bytes, exactly.
 *
 * A set that defines HAS_NARROW_PARTIALS has a quicker way with nibbles:
 *
 *   v_dot_nibbles(partial, word, w)   All four at once, for a signed word and w below 16. A partial
 *   v_widen_partial(partial)          sum starts at zero, takes up to eight, and is then widened.
 *
 * One that defines HAS_BYTE_MASKS or HAS_WORD_DOTS supplies what is under that name below.
 */
#ifndef PT_CPU_LOOPS_SIMD_H
#define PT_CPU_LOOPS_SIMD_H

#include "base/checked.h"
#include "cpu/loops.h"

#include <math.h>
#include <string.h>

/* A function whose constant arguments select a variant, or that is part of an inner loop. */
#if defined(__OPTIMIZE__) && !defined(PT_SANITIZE)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#define NOT_UNROLLED _Pragma("GCC unroll 1")
#else /* Instrumenting every variant's own copy would take minutes to compile. */
#define INLINE static inline
#define UNROLLED
#define NOT_UNROLLED
#endif

#ifndef PT_SIMD_HEADER
#define PT_SIMD_HEADER "cpu/loops/portable.h"
#endif
#include PT_SIMD_HEADER

enum { PANEL = PANEL_VECTORS * LANES, VECTOR_BYTES = 4 * LANES };

typedef uint8_t vb __attribute__((vector_size(VECTOR_BYTES)));

/* Hides a value's origin. Otherwise the compiler turns one index into a pointer for each use of it,
 * and runs out of registers. */
INLINE int64_t opaque(int64_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

INLINE vf v_load(const void *from)
{
    vf v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void v_store(void *to, vf v)
{
    memcpy(to, &v, sizeof v);
}

/* These take a count of LANES or more to mean all. */
INLINE vf v_load_upto(const void *from, int64_t count)
{
    return count >= LANES ? v_load(from) : v_load_some(from, count);
}

INLINE void v_store_upto(void *to, vf v, int64_t count)
{
    if (count >= LANES)
        v_store(to, v);
    else
        v_store_some(to, v, count);
}

/* A count of `size` or more, and less than twice that unless the size is a vector's. The last move
 * overlaps the one before it. */
INLINE void copy_by(uint8_t *to, const uint8_t *from, int64_t count, int size)
{
    memcpy(to, from, size);
    for (int64_t at = size; size == VECTOR_BYTES && at + size < count; at += size)
        memcpy(to + at, from + at, size);
    if (count > size)
        memcpy(to + count - size, from + count - size, size);
}

/* For short runs, where a call to memcpy would take far longer. */
INLINE void copy_bytes(void *to, const void *from, int64_t count)
{
    UNROLLED
    for (int size = VECTOR_BYTES; size > 0; size /= 2)
        if (count >= size) {
            copy_by(to, from, count, size);
            return;
        }
}

/* A set that can mask bytes has these two itself. */
#ifndef HAS_BYTE_MASKS

INLINE vi v_load_some_bytes(const void *from, bool is_signed, int64_t count)
{
    uint8_t some[LANES] = {0};
    copy_bytes(some, from, count & (LANES - 1));
    return is_signed ? v_load_int8((const void *)some) : v_load_uint8(some);
}

INLINE void v_store_some_bytes(void *to, vi v, int64_t count)
{
    uint8_t some[LANES];
    v_store_bytes(some, v);
    copy_bytes(to, some, count & (LANES - 1));
}

#endif

INLINE vi v_load_bytes_upto(const void *from, bool is_signed, int64_t count)
{
    if (count < LANES)
        return v_load_some_bytes(from, is_signed, count);
    return is_signed ? v_load_int8(from) : v_load_uint8(from);
}

INLINE void v_store_bytes_upto(void *to, vi v, int64_t count)
{
    if (count < LANES)
        v_store_some_bytes(to, v, count);
    else
        v_store_bytes(to, v);
}

INLINE vi v_splat_byte(uint8_t byte)
{
    return (vi)((vb){0} + byte);
}

/* The bytes that four vectors of whole numbers are quantized to, in order. */
INLINE vi v_levels(const vi *four, pt_level_range range)
{
    vi steps = v_min_bytes(v_saturate_bytes(four, range.shift), v_splat_byte(range.span));
    return (vi)((vb)steps + range.least);
}

/* Stores `count` quarters of a vector, from quarter `first` on. */
INLINE void v_store_quarters(uint8_t *to, vi v, int first, int count)
{
    typedef uint8_t quarter __attribute__((vector_size(LANES)));
    typedef uint8_t half __attribute__((vector_size(2 * LANES)));
    union {
        vi whole;
        half halves[2];
        quarter quarters[4];
    } parts = {v};
    if (count == 4) {
        v_store(to, (vf)v);
        return;
    }
    if (count >= 2) {
        half some = parts.halves[first / 2];
        memcpy(to, &some, sizeof some);
    }
    if (count % 2) {
        quarter last = parts.quarters[first + count - 1];
        memcpy(to + (count - 1) * LANES, &last, sizeof last);
    }
}

#if DOT_PARTS == 1

INLINE vi v_x_part(vi bytes, int part)
{
    (void)part;
    return bytes;
}

INLINE vi v_w_part(vi bytes, int part)
{
    return v_x_part(bytes, part);
}

#endif

#ifndef HAS_WORD_DOTS

/* Four bytes of x, which every lane is to meet. */
INLINE vi v_load_word(const void *from)
{
    int32_t word;
    memcpy(&word, from, sizeof word);
    return v_splat_int(word);
}

INLINE vi v_dot_word(vi sum, vi word, vi w)
{
    return v_dot(sum, word, w);
}

#endif

#ifndef HAS_NARROW_PARTIALS

INLINE vi v_dot_nibbles(vi partial, vi word, vi w)
{
    return DOT_TAKES_SIGNED ? v_dot_word(partial, word, w) : v_dot(partial, w, word);
}

INLINE vi v_widen_partial(vi partial)
{
    return partial;
}

#endif

INLINE vf v_select(vi mask, vf yes, vf no)
{
    return (vf)((mask & (vi)yes) | (~mask & (vi)no));
}

INLINE vf v_abs(vf a)
{
    return (vf)((vi)a & INT32_MAX);
}

/* `magnitude` has no sign of its own. */
INLINE vf v_with_sign(vf magnitude, vf sign)
{
    return (vf)((vi)magnitude | ((vi)sign & INT32_MIN));
}

INLINE vi v_is_nan(vf a)
{
    return (vi)v_abs(a) > (vi)v_splat(INFINITY);
}

/* A NaN passes through. */
INLINE vf v_clamp(vf a, vf low, vf high)
{
    return v_min(high, v_max(low, a));
}

INLINE vf v_to_float(vi a)
{
    return __builtin_convertvector(a, vf);
}

/* 0, 1, 2, ... */
INLINE vi v_lane_numbers(void)
{
    static const int32_t numbers[PT_MAX_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
    return (vi)v_load(numbers);
}

/* The first `count` floats, and then `rest`. */
INLINE vf v_load_padded(const float *from, int64_t count, float rest)
{
    if (count >= LANES)
        return v_load(from);
    return v_select(v_lane_numbers() < (int32_t)count, v_load_some(from, count), v_splat(rest));
}

INLINE float v_sum(vf a)
{
    typedef float quad __attribute__((vector_size(16)));
    union {
        vf whole;
        quad quads[LANES / 4];
    } parts = {a};
    quad sum = parts.quads[0];
    UNROLLED
    for (int i = 1; i < LANES / 4; i++)
        sum += parts.quads[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

#endif
