/* A loop for each way to combine and each kind of number. */
#include "cpu/numbers.h"

#include <math.h>

/* Defines the loops of a combiner whose result is `expression`, of the numbers a and b. */
#define LOOPS(name, expression)                                                                    \
    static inline pt_number name(pt_number a, pt_number b)                                         \
    {                                                                                              \
        return expression;                                                                         \
    }                                                                                              \
    static void name##_each(pt_number *so_far, const pt_number *next, int64_t count)               \
    {                                                                                              \
        for (int64_t i = 0; i < count; i++)                                                        \
            so_far[i] = name(so_far[i], next[i]);                                                  \
    }                                                                                              \
    static pt_number name##_along(pt_number so_far, pt_number *next, int64_t count)                \
    {                                                                                              \
        for (int64_t i = 0; i < count; i++)                                                        \
            next[i] = so_far = name(so_far, next[i]);                                              \
        return so_far;                                                                             \
    }

/* The same for an extreme, where b replaces a if `beats`. */
#define EXTREME_LOOPS(name, beats)                                                                 \
    LOOPS(name, (beats) ? b : a)                                                                   \
    static int64_t name##_find(pt_number *best, const pt_number *next, int64_t count)              \
    {                                                                                              \
        int64_t found = -1;                                                                        \
        pt_number a = *best;                                                                       \
        for (int64_t i = 0; i < count; i++) {                                                      \
            pt_number b = next[i];                                                                 \
            if (beats) {                                                                           \
                a = b;                                                                             \
                found = i;                                                                         \
            }                                                                                      \
        }                                                                                          \
        *best = a;                                                                                 \
        return found;                                                                              \
    }

LOOPS(real_sum, (pt_number){.f = a.f + b.f})
LOOPS(real_product, (pt_number){.f = a.f * b.f})
LOOPS(whole_sum, (pt_number){.i = (int64_t)((uint64_t)a.i + (uint64_t)b.i)})
LOOPS(whole_product, (pt_number){.i = (int64_t)((uint64_t)a.i * (uint64_t)b.i)})
EXTREME_LOOPS(real_min, !(b.f >= a.f) && !isnan(a.f))
EXTREME_LOOPS(real_max, !(b.f <= a.f) && !isnan(a.f))
EXTREME_LOOPS(signed_min, b.i < a.i)
EXTREME_LOOPS(signed_max, b.i > a.i)
EXTREME_LOOPS(unsigned_min, (uint64_t)b.i < (uint64_t)a.i)
EXTREME_LOOPS(unsigned_max, (uint64_t)b.i > (uint64_t)a.i)

#define PLAIN(name, ...) ((pt_combiner){{__VA_ARGS__}, name##_each, name##_along, NULL})
#define EXTREME(name, ...) ((pt_combiner){{__VA_ARGS__}, name##_each, name##_along, name##_find})

pt_combiner pt_combiner_of(pt_combine combine, pteron_dtype dtype)
{
    bool is_real = pt_is_float(dtype), is_min = combine == PT_COMBINE_MIN;
    if (combine == PT_COMBINE_PRODUCT)
        return is_real ? PLAIN(real_product, .f = 1) : PLAIN(whole_product, .i = 1);
    if (!is_min && combine != PT_COMBINE_MAX)
        return is_real ? PLAIN(real_sum, .f = 0) : PLAIN(whole_sum, .i = 0);
    if (is_real)
        return is_min ? EXTREME(real_min, .f = INFINITY) : EXTREME(real_max, .f = -INFINITY);
    if (dtype == PTERON_UINT64)
        return is_min ? EXTREME(unsigned_min, .i = -1) : EXTREME(unsigned_max, .i = 0);
    return is_min ? EXTREME(signed_min, .i = pt_dtype_max(dtype))
                  : EXTREME(signed_max, .i = pt_dtype_min(dtype));
}
