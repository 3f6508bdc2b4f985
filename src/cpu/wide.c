/* Scalar loops, one for each type and function. */
#include "cpu/wide.h"

#include "base/checked.h"

#include <math.h>
#include <string.h>

static inline const char *element(const pt_span *span, int64_t row, int64_t column, size_t size)
{
    return span->data + row * span->row_bytes + (span->repeats ? 0 : column) * (int64_t)size;
}

/* Defines a pass that computes `expression` from a, which is a `first`, and from b and c, which are
 * of type `others`. Arguments past the arity are a again. */
#define MIXED_PASS(name, first, others, result, expression)                                        \
    static void name(const pt_pass *shared)                                                        \
    {                                                                                              \
        const pt_pass pass = *shared;                                                              \
        for (int64_t row = 0; row < pass.rows; row++)                                              \
            for (int64_t column = 0; column < pass.columns; column++) {                            \
                first a;                                                                           \
                others b, c;                                                                       \
                memcpy(&a, element(&pass.in[0], row, column, sizeof a), sizeof a);                 \
                memcpy(&b, element(&pass.in[1], row, column, sizeof b), sizeof b);                 \
                memcpy(&c, element(&pass.in[2], row, column, sizeof c), sizeof c);                 \
                result value = (result)(expression);                                               \
                memcpy(pass.out.data + row * pass.out.row_bytes + column * (int64_t)sizeof value,  \
                       &value, sizeof value);                                                      \
            }                                                                                      \
    }
#define PASS(name, type, result, expression) MIXED_PASS(name, type, type, result, expression)

static inline int64_t truncated(double a)
{
    if (fabs(a) < 0x1p63)
        return (int64_t)a;
    return a > 0 ? INT64_MAX : a < 0 ? INT64_MIN : 0;
}

static inline double smaller(double a, double b)
{
    return b < a || isnan(b) ? b : a;
}

static inline double greater(double a, double b)
{
    return a < b || isnan(b) ? b : a;
}

static inline bool divides(int64_t b)
{
    return b != 0 && b != -1;
}

/* For the two divisors that C does not allow. */
static inline int64_t trivial_quotient(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static inline int64_t modulo(int64_t a, int64_t b)
{
    int64_t rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Of two floats. While the quotient is small, doubles give it exactly, and far sooner than fmod. */
static inline double float_rest(double a, double b)
{
    double quotient = a / b;
    if (!(fabs(quotient) < 0x1p28) || isinf(b))
        return fmod(a, b);
    return copysign(a - (double)(int32_t)quotient * b, a);
}

static inline double float_modulo(double a, double b)
{
    double rest = float_rest(a, b);
    const double choices[] = {rest, rest + b}; /* A branch on the signs would be a coin toss. */
    return choices[(rest != 0) & ((rest < 0) != (b < 0))];
}

PASS(real_abs, double, double, fabs(a))
PASS(real_neg, double, double, -a)
PASS(real_add, double, double, a + b)
PASS(real_sub, double, double, a - b)
PASS(real_mul, double, double, (a * b))
PASS(real_fma, double, double, (a * b) + c)
PASS(real_div, double, double, a / b)
PASS(real_min, double, double, smaller(a, b))
PASS(real_max, double, double, greater(a, b))
PASS(real_clamp, double, double, smaller(greater(a, b), c))
PASS(real_sqrt, double, double, sqrt(a))
PASS(real_eq, double, int32_t, a == b)
PASS(real_ne, double, int32_t, a != b)
PASS(real_lt, double, int32_t, a < b)
PASS(real_le, double, int32_t, a <= b)
PASS(real_to_bool, double, int32_t, a != 0)
PASS(real_to_float, double, float, a)
PASS(real_to_int, double, uint32_t, truncated(a))
PASS(real_to_long, double, int64_t, truncated(a))

PASS(long_abs, int64_t, uint64_t, a < 0 ? -(uint64_t)a : (uint64_t)a)
PASS(long_neg, uint64_t, uint64_t, -a)
PASS(long_sign, int64_t, int64_t, (a > 0) - (a < 0))
PASS(long_add, uint64_t, uint64_t, a + b)
PASS(long_sub, uint64_t, uint64_t, a - b)
PASS(long_mul, uint64_t, uint64_t, (a * b))
PASS(long_fma, uint64_t, uint64_t, (a * b) + c)
PASS(long_div, int64_t, int64_t, divides(b) ? a / b : trivial_quotient(a, b))
PASS(long_floor_div, int64_t, int64_t, divides(b) ? pt_floor_div(a, b) : trivial_quotient(a, b))
PASS(long_mod, int64_t, int64_t, divides(b) ? modulo(a, b) : 0)
PASS(long_rem, int64_t, int64_t, divides(b) ? a % b : 0)
PASS(long_min, int64_t, int64_t, pt_min(a, b))
PASS(long_max, int64_t, int64_t, pt_max(a, b))
PASS(long_clamp, int64_t, int64_t, pt_min(pt_max(a, b), c))
PASS(long_eq, int64_t, int32_t, a == b)
PASS(long_ne, int64_t, int32_t, a != b)
PASS(long_lt, int64_t, int32_t, a < b)
PASS(long_le, int64_t, int32_t, a <= b)
PASS(long_not, int64_t, int64_t, ~a)
PASS(long_and, int64_t, int64_t, (a & b))
PASS(long_or, int64_t, int64_t, a | b)
PASS(long_xor, int64_t, int64_t, a ^ b)
PASS(long_shl, uint64_t, uint64_t, b < 64 ? a << b : 0)
PASS(long_shr, int64_t, int64_t, a >> ((uint64_t)b < 64 ? b : 63))
PASS(long_to_bool, int64_t, int32_t, a != 0)
PASS(long_to_int, int64_t, uint32_t, a)
PASS(long_to_float, int64_t, float, a)
PASS(long_to_real, int64_t, double, a)
PASS(load_uint32, uint32_t, int64_t, a)
PASS(fit_uint32, int64_t, int64_t, (a & UINT32_MAX))

PASS(float_rem, float, float, float_rest(a, b))
PASS(float_mod, float, float, float_modulo(a, b))
PASS(float_pow, float, float, powf(a, b))
PASS(float_to_real, float, double, a)
PASS(float_to_long, float, int64_t, truncated(a))
PASS(int_to_real, int32_t, double, a)
PASS(int_to_long, int32_t, int64_t, a)

PASS(any_copy, uint64_t, uint64_t, a)
MIXED_PASS(any_select, int32_t, uint64_t, uint64_t, a ? b : c)

static const pt_lane_passes reals = {
    .apply =
        {
            [PT_FN_ABS] = real_abs,
            [PT_FN_NEG] = real_neg,
            [PT_FN_ADD] = real_add,
            [PT_FN_SUB] = real_sub,
            [PT_FN_MUL] = real_mul,
            [PT_FN_FMA] = real_fma,
            [PT_FN_DIV] = real_div,
            [PT_FN_MIN] = real_min,
            [PT_FN_MAX] = real_max,
            [PT_FN_CLAMP] = real_clamp,
            [PT_FN_SQRT] = real_sqrt,
            [PT_FN_EQ] = real_eq,
            [PT_FN_NE] = real_ne,
            [PT_FN_LT] = real_lt,
            [PT_FN_LE] = real_le,
            [PT_FN_SELECT] = any_select,
        },
    .store = {[PTERON_FLOAT64] = any_copy},
    .convert = {[PTERON_BOOL] = real_to_bool,
                [PTERON_FLOAT32] = real_to_float,
                [PTERON_INT32] = real_to_int,
                [PTERON_INT64] = real_to_long},
};

static const pt_lane_passes longs = {
    .apply =
        {
            [PT_FN_ABS] = long_abs,
            [PT_FN_NEG] = long_neg,
            [PT_FN_SIGN] = long_sign,
            [PT_FN_ADD] = long_add,
            [PT_FN_SUB] = long_sub,
            [PT_FN_MUL] = long_mul,
            [PT_FN_FMA] = long_fma,
            [PT_FN_DIV] = long_div,
            [PT_FN_FLOOR_DIV] = long_floor_div,
            [PT_FN_MOD] = long_mod,
            [PT_FN_REM] = long_rem,
            [PT_FN_MIN] = long_min,
            [PT_FN_MAX] = long_max,
            [PT_FN_CLAMP] = long_clamp,
            [PT_FN_EQ] = long_eq,
            [PT_FN_NE] = long_ne,
            [PT_FN_LT] = long_lt,
            [PT_FN_LE] = long_le,
            [PT_FN_SELECT] = any_select,
            [PT_FN_NOT] = long_not,
            [PT_FN_AND] = long_and,
            [PT_FN_OR] = long_or,
            [PT_FN_XOR] = long_xor,
            [PT_FN_SHL] = long_shl,
            [PT_FN_SHR] = long_shr,
        },
    .load = {[PTERON_UINT32] = load_uint32},
    .store = {[PTERON_UINT32] = long_to_int, [PTERON_INT64] = any_copy, [PTERON_UINT64] = any_copy},
    .convert = {[PTERON_BOOL] = long_to_bool,
                [PTERON_FLOAT32] = long_to_float,
                [PTERON_FLOAT64] = long_to_real,
                [PTERON_INT32] = long_to_int},
    .fit = fit_uint32,
};

static const pt_lane_passes floats = {
    .apply = {[PT_FN_MOD] = float_mod, [PT_FN_REM] = float_rem, [PT_FN_POW] = float_pow},
    .convert = {[PTERON_FLOAT64] = float_to_real, [PTERON_INT64] = float_to_long},
};

static const pt_lane_passes integers = {
    .convert = {[PTERON_FLOAT64] = int_to_real, [PTERON_INT64] = int_to_long},
};

const pt_lane_passes *pt_wide_passes(pteron_dtype lanes)
{
    switch (lanes) {
    case PTERON_FLOAT64: return &reals;
    case PTERON_INT64: return &longs;
    case PTERON_FLOAT32: return &floats;
    default: return &integers;
    }
}

typedef union lane {
    float f32;
    int32_t i32;
    pt_number wide;
} lane;

static inline pt_number load_lane(const pt_span *span, pteron_dtype lanes, int64_t row,
                                  int64_t column)
{
    lane value;
    if (lanes == PTERON_FLOAT64 || lanes == PTERON_INT64) {
        memcpy(&value, element(span, row, column, 8), 8);
        return value.wide;
    }
    memcpy(&value, element(span, row, column, 4), 4);
    return lanes == PTERON_FLOAT32 ? (pt_number){.f = value.f32} : (pt_number){.i = value.i32};
}

static inline void store_lane(char *row, pteron_dtype lanes, int64_t column, pt_number number)
{
    if (lanes == PTERON_FLOAT32)
        memcpy(row + 4 * column, &(float){(float)number.f}, 4);
    else if (lanes == PTERON_INT32)
        memcpy(row + 4 * column, &(int32_t){(int32_t)number.i}, 4);
    else
        memcpy(row + 8 * column, &number, 8);
}

void pt_evaluate_pass(const pt_pass *pass)
{
    int arity = (int)pt_min(pt_fn_arity(pass->fn), 3);
    pteron_dtype lanes[3], result_lanes = pt_lanes_of(pass->to);
    for (int i = 0; i < 3; i++)
        lanes[i] = pt_lanes_of(pass->from[i]);
    for (int64_t row = 0; row < pass->rows; row++)
        for (int64_t column = 0; column < pass->columns; column++) {
            pt_number args[3] = {0};
            for (int i = 0; i < arity; i++)
                args[i] = load_lane(&pass->in[i], lanes[i], row, column);
            store_lane(pass->out.data + row * pass->out.row_bytes, result_lanes, column,
                       pt_fn_evaluate(pass->fn, pass->from[0], pass->to, args));
        }
}
