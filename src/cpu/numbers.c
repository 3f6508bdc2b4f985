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

LOOPS(real_sum, (pt_number){.f = a.f + b.f})
LOOPS(real_product, (pt_number){.f = a.f * b.f})
LOOPS(whole_sum, (pt_number){.i = (int64_t)((uint64_t)a.i + (uint64_t)b.i)})
LOOPS(whole_product, (pt_number){.i = (int64_t)((uint64_t)a.i * (uint64_t)b.i)})
LOOPS(real_min, (pt_number){.i = !(b.f >= a.f) && !isnan(a.f) ? b.i : a.i})
LOOPS(real_max, (pt_number){.i = !(b.f <= a.f) && !isnan(a.f) ? b.i : a.i})
LOOPS(signed_min, (pt_number){.i = b.i < a.i ? b.i : a.i})
LOOPS(signed_max, (pt_number){.i = b.i > a.i ? b.i : a.i})
LOOPS(unsigned_min, (pt_number){.i = (uint64_t)b.i < (uint64_t)a.i ? b.i : a.i})
LOOPS(unsigned_max, (pt_number){.i = (uint64_t)b.i > (uint64_t)a.i ? b.i : a.i})

#define COMBINER(name, ...) ((pt_combiner){{__VA_ARGS__}, name##_each, name##_along})

pt_combiner pt_combiner_of(pt_combine combine, pteron_dtype dtype)
{
    bool is_real = pt_is_float(dtype), is_min = combine == PT_COMBINE_MIN;
    if (combine == PT_COMBINE_PRODUCT)
        return is_real ? COMBINER(real_product, .f = 1) : COMBINER(whole_product, .i = 1);
    if (!is_min && combine != PT_COMBINE_MAX)
        return is_real ? COMBINER(real_sum, .f = 0) : COMBINER(whole_sum, .i = 0);
    if (is_real)
        return is_min ? COMBINER(real_min, .f = INFINITY) : COMBINER(real_max, .f = -INFINITY);
    if (dtype == PTERON_UINT64)
        return is_min ? COMBINER(unsigned_min, .i = -1) : COMBINER(unsigned_max, .i = 0);
    return is_min ? COMBINER(signed_min, .i = pt_dtype_max(dtype))
                  : COMBINER(signed_max, .i = pt_dtype_min(dtype));
}
