/* The passes of maps over 32-bit lanes. */
#include "cpu/loops/functions.h"

typedef int16_t v_int16 __attribute__((vector_size(2 * LANES)));
typedef uint16_t v_uint16 __attribute__((vector_size(2 * LANES)));

/* What a few passes need to know of their result's dtype. */
typedef struct limits {
    vf low, high;
    int32_t mask, sign; /* Of its bits. */
} limits;

static limits limits_of(pteron_dtype dtype)
{
    int64_t low = pt_dtype_min(dtype), high = pt_dtype_max(dtype);
    return (limits){v_splat((float)low), v_splat((float)high), (int32_t)(high - low),
                    (int32_t)-low};
}

typedef vf (*lane_function)(vf a, vf b, vf c, const limits *to);

/* `count` may be more than the lanes. */
INLINE void one_vector(const char **from, const int64_t *steps, int arity, const limits *to,
                       lane_function f, char *result, int64_t count)
{
    vf args[3] = {0};
    UNROLLED
    for (int i = 0; i < arity; i++) {
        args[i] = v_load_upto(from[i], count);
        from[i] += steps[i];
    }
    v_store_upto(result, f(args[0], args[1], args[2], to), count);
}

/* A tight pass has a loop for whole vectors alone, and so a second copy of its function. */
INLINE void each_vector(const pt_pass *pass, int arity, const limits *to, lane_function f,
                        bool is_tight)
{
    int64_t rows = pass->rows, columns = pass->columns, steps[3];
    pt_span out = pass->out, in[3];
    UNROLLED
    for (int i = 0; i < arity; i++) {
        in[i] = pass->in[i];
        steps[i] = in[i].repeats ? 0 : VECTOR_BYTES;
    }
    for (int64_t row = 0; row < rows; row++) {
        char *result = out.data + row * out.row_bytes;
        const char *from[3];
        UNROLLED
        for (int i = 0; i < arity; i++)
            from[i] = in[i].data + row * in[i].row_bytes;
        int64_t left = columns;
        for (; left >= (is_tight ? LANES : 1); left -= LANES, result += VECTOR_BYTES)
            one_vector(from, steps, arity, to, f, result, is_tight ? LANES : left);
        if (is_tight && left)
            one_vector(from, steps, arity, to, f, result, left & (LANES - 1));
    }
}

/* Defines a pass that computes `expression` from a, b and c, which are vectors of `type`. */
#define PASS_WITH(name, arity, type, expression, is_tight, limits_wanted)                          \
    INLINE vf name##_lanes(vf first, vf second, vf third, const limits *to)                        \
    {                                                                                              \
        type a = (type)first, b = (type)second, c = (type)third;                                   \
        (void)b, (void)c, (void)to;                                                                \
        return (vf)(expression);                                                                   \
    }                                                                                              \
    static void name(const pt_pass *pass)                                                          \
    {                                                                                              \
        const limits to = (limits_wanted) ? limits_of(pass->to) : (limits){0};                     \
        each_vector(pass, arity, &to, name##_lanes, is_tight);                                     \
    }
#define PASS(name, arity, type, expression) PASS_WITH(name, arity, type, expression, false, false)
#define TIGHT_PASS(name, arity, type, expression)                                                  \
    PASS_WITH(name, arity, type, expression, true, false)

INLINE vf minimum(vf a, vf b)
{
    return v_select(v_is_nan(a), a, v_min(a, b));
}

INLINE vf maximum(vf a, vf b)
{
    return v_select(v_is_nan(a), a, v_max(a, b));
}

INLINE vi choose(vi mask, vi yes, vi no)
{
    return (vi)v_select(mask, (vf)yes, (vf)no);
}

INLINE vf one_where(vi mask)
{
    return (vf)(mask & (vi)v_splat(1));
}

INLINE vf round_down(vf a)
{
    return v_round(a) - one_where(v_round(a) > a);
}

INLINE vf round_away(vf a)
{
    vf whole = round_down(v_abs(a));
    return v_with_sign(whole + one_where(v_abs(a) - whole >= 0.5F), a);
}

/* The low 32 bits of the int64 that a float truncates to. */
INLINE vi truncate_to_int(vf a)
{
    vi fits = v_abs(a) < 0x1p31F;
    vi whole = __builtin_convertvector((vf)(fits & (vi)a), vi);
    if (v_any(~fits))
        for (int i = 0; i < LANES; i++)
            if (!fits[i])
                whole[i] = (int32_t)pt_fn_evaluate(PT_FN_CAST, PTERON_FLOAT32, PTERON_INT32,
                                                   (pt_number[3]){{.f = a[i]}})
                               .i;
    return whole;
}

INLINE vi quantize(vf a, vf multiplier, vf zero, const limits *to)
{
    vf sum = v_round(a * multiplier) + zero;
    return __builtin_convertvector((vf)((vi)v_clamp(sum, to->low, to->high) & ~v_is_nan(sum)), vi);
}

INLINE vu round_to_bfloat16(vf a)
{
    vu bits = (vu)a, rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (vu)v_select(v_is_nan(a), (vf)(bits | 0x400000), (vf)rounded) & 0xffff0000;
}

INLINE vf round_to_float16(vf a)
{
    uint16_t halves[LANES];
    v_store_halves(halves, a);
    return v_load_halves(halves);
}

PASS(float_abs, 1, vf, v_abs(a))
PASS(float_neg, 1, vf, -a)
PASS(float_sign, 1, vf, v_select(v_is_nan(a), a, one_where(a > 0) - one_where(a < 0)))
TIGHT_PASS(float_add, 2, vf, a + b)
TIGHT_PASS(float_sub, 2, vf, a - b)
TIGHT_PASS(float_mul, 2, vf, (a * b))
TIGHT_PASS(float_fma, 3, vf, v_fma(a, b, c))
PASS(float_div, 2, vf, a / b)
PASS(float_min, 2, vf, minimum(a, b))
PASS(float_max, 2, vf, maximum(a, b))
TIGHT_PASS(float_clamp, 3, vf, minimum(maximum(a, b), c))
PASS(float_eq, 2, vf, -(a == b))
PASS(float_ne, 2, vf, -(a != b))
PASS(float_lt, 2, vf, -(a < b))
PASS(float_le, 2, vf, -(a <= b))
PASS(float_floor, 1, vf, round_down(a))
PASS(float_ceil, 1, vf, -round_down(-a))
PASS(float_trunc, 1, vf, v_with_sign(round_down(v_abs(a)), a))
PASS(float_round, 1, vf, v_round(a))
PASS(float_round_away, 1, vf, round_away(a))
PASS(float_sqrt, 1, vf, v_sqrt(a))
PASS(float_rsqrt, 1, vf, 1 / v_sqrt(a))
PASS(float_exp, 1, vf, v_exp(a))
PASS(float_expm1, 1, vf, v_expm1(a))
PASS(float_log, 1, vf, v_log(a))
PASS(float_log1p, 1, vf, v_log1p(a))
PASS(float_sin, 1, vf, v_sine(a, 0))
PASS(float_cos, 1, vf, v_sine(a, 1))
PASS(float_tanh, 1, vf, v_tanh(a))
PASS(float_erf, 1, vf, v_erf(a))
PASS(float_sigmoid, 1, vf, v_sigmoid(a))
TIGHT_PASS(float_silu, 1, vf, v_silu(a))
TIGHT_PASS(float_gelu, 1, vf, v_gelu(a))
PASS(float_gelu_tanh, 1, vf, v_gelu_tanh(a))
TIGHT_PASS(float_hardswish, 1, vf, v_hardswish(a))
TIGHT_PASS(float_leak, 2, vf, v_select(a < 0, (a * b), a))
PASS(float_to_bool, 1, vf, -(a != 0))
PASS(float_to_int, 1, vf, truncate_to_int(a))
PASS(fit_float16, 1, vf, round_to_float16(a))
PASS(fit_bfloat16, 1, vf, round_to_bfloat16(a))
PASS_WITH(float_quantize, 3, vf, quantize(a, b, c, to), true, true)

PASS(int_abs, 1, vi, choose(a < 0, (vi) - (vu)a, a))
PASS(int_neg, 1, vu, -a)
PASS(int_sign, 1, vi, (a < 0) - (a > 0))
PASS(int_add, 2, vu, a + b)
PASS(int_sub, 2, vu, a - b)
PASS(int_mul, 2, vu, (a * b))
PASS(int_min, 2, vi, choose(a < b, a, b))
PASS(int_max, 2, vi, choose(a > b, a, b))
PASS(int_clamp, 3, vi, choose((a > c) | (b > c), c, choose(a > b, a, b)))
PASS(int_eq, 2, vi, -(a == b))
PASS(int_ne, 2, vi, -(a != b))
PASS(int_lt, 2, vi, -(a < b))
PASS(int_le, 2, vi, -(a <= b))
PASS(int_not, 1, vi, ~a)
PASS(int_and, 2, vi, (a & b))
PASS(int_or, 2, vi, a | b)
PASS(int_xor, 2, vi, a ^ b)
TIGHT_PASS(int_dequantize, 3, vf, (v_to_float((vi)a) - c) * b)
PASS(int_to_bool, 1, vi, -(a != 0))
PASS(int_to_float, 1, vi, v_to_float(a))
PASS_WITH(fit_int, 1, vi, ((a & to->mask) ^ to->sign) - to->sign, false, true)

PASS(any_select, 3, vi, choose(a != 0, b, c))
PASS(any_copy, 1, vf, a)

static void fit_float(const pt_pass *pass)
{
    (pass->to == PTERON_FLOAT16 ? fit_float16 : fit_bfloat16)(pass);
}

/* One vector from memory to lanes, or the other way. A narrow side has `size` bytes an element. */
INLINE void move_vectors(const pt_pass *pass, int in_size, int out_size,
                         void (*move)(const void *from, void *to))
{
    int64_t rows = pass->rows, columns = pass->columns;
    pt_span in = pass->in[0], out = pass->out;
    int64_t step = in.repeats ? 0 : in_size * LANES;
    for (int64_t row = 0; row < rows; row++) {
        const char *from = in.data + row * in.row_bytes;
        char *to = out.data + row * out.row_bytes;
        int64_t left = columns;
        for (; left >= LANES; left -= LANES, from += step, to += out_size * LANES)
            move(from, to);
        if (!left)
            continue;
        vf before = {0}, after;
        memcpy(&before, from, (size_t)(left * in_size));
        move(&before, &after);
        memcpy(to, &after, (size_t)(left * out_size));
    }
}

#define MOVE(name, in_size, out_size, statement)                                                   \
    INLINE void name##_vector(const void *from, void *to)                                          \
    {                                                                                              \
        statement;                                                                                 \
    }                                                                                              \
    static void name(const pt_pass *pass)                                                          \
    {                                                                                              \
        move_vectors(pass, in_size, out_size, name##_vector);                                      \
    }

INLINE vi load_shorts(const void *from, bool is_signed)
{
    v_uint16 shorts;
    memcpy(&shorts, from, sizeof shorts);
    return is_signed ? __builtin_convertvector((v_int16)shorts, vi)
                     : __builtin_convertvector(shorts, vi);
}

INLINE void store_shorts(void *to, vu lanes)
{
    v_uint16 shorts = __builtin_convertvector(lanes, v_uint16);
    memcpy(to, &shorts, sizeof shorts);
}

MOVE(load_int8, 1, 4, v_store(to, (vf)v_load_int8(from)))
MOVE(load_uint8, 1, 4, v_store(to, (vf)v_load_uint8(from)))
MOVE(load_int16, 2, 4, v_store(to, (vf)load_shorts(from, true)))
MOVE(load_uint16, 2, 4, v_store(to, (vf)load_shorts(from, false)))
MOVE(load_float16, 2, 4, v_store(to, v_load_halves(from)))
MOVE(load_bfloat16, 2, 4, v_store(to, (vf)((vu)load_shorts(from, false) << 16)))
MOVE(store_8, 4, 1, v_store_bytes(to, (vi)v_load(from)))
MOVE(store_16, 4, 2, store_shorts(to, (vu)v_load(from)))
MOVE(store_float16, 4, 2, v_store_halves(to, v_load(from)))
MOVE(store_bfloat16, 4, 2, store_shorts(to, round_to_bfloat16(v_load(from)) >> 16))

const pt_map_loops PT_FOR_ISA(pt_map_loops) = {
    .floats.apply =
        {
            [PT_FN_QUANTIZE] = float_quantize,
            [PT_FN_ABS] = float_abs,
            [PT_FN_NEG] = float_neg,
            [PT_FN_SIGN] = float_sign,
            [PT_FN_ADD] = float_add,
            [PT_FN_SUB] = float_sub,
            [PT_FN_MUL] = float_mul,
            [PT_FN_FMA] = float_fma,
            [PT_FN_DIV] = float_div,
            [PT_FN_MIN] = float_min,
            [PT_FN_MAX] = float_max,
            [PT_FN_CLAMP] = float_clamp,
            [PT_FN_EQ] = float_eq,
            [PT_FN_NE] = float_ne,
            [PT_FN_LT] = float_lt,
            [PT_FN_LE] = float_le,
            [PT_FN_SELECT] = any_select,
            [PT_FN_FLOOR] = float_floor,
            [PT_FN_CEIL] = float_ceil,
            [PT_FN_TRUNC] = float_trunc,
            [PT_FN_ROUND] = float_round,
            [PT_FN_ROUND_AWAY] = float_round_away,
            [PT_FN_SQRT] = float_sqrt,
            [PT_FN_RSQRT] = float_rsqrt,
            [PT_FN_EXP] = float_exp,
            [PT_FN_EXPM1] = float_expm1,
            [PT_FN_LOG] = float_log,
            [PT_FN_LOG1P] = float_log1p,
            [PT_FN_SIN] = float_sin,
            [PT_FN_COS] = float_cos,
            [PT_FN_TANH] = float_tanh,
            [PT_FN_ERF] = float_erf,
            [PT_FN_SIGMOID] = float_sigmoid,
            [PT_FN_SILU] = float_silu,
            [PT_FN_GELU] = float_gelu,
            [PT_FN_GELU_TANH] = float_gelu_tanh,
            [PT_FN_HARDSWISH] = float_hardswish,
        },
    .floats.load = {[PTERON_FLOAT16] = load_float16, [PTERON_BFLOAT16] = load_bfloat16},
    .floats.store = {[PTERON_FLOAT16] = store_float16,
                     [PTERON_BFLOAT16] = store_bfloat16,
                     [PTERON_FLOAT32] = any_copy},
    .floats.convert = {[PTERON_BOOL] = float_to_bool, [PTERON_INT32] = float_to_int},
    .floats.fit = fit_float,
    .leak = float_leak,

    .integers.apply =
        {
            [PT_FN_DEQUANTIZE] = int_dequantize,
            [PT_FN_ABS] = int_abs,
            [PT_FN_NEG] = int_neg,
            [PT_FN_SIGN] = int_sign,
            [PT_FN_ADD] = int_add,
            [PT_FN_SUB] = int_sub,
            [PT_FN_MUL] = int_mul,
            [PT_FN_MIN] = int_min,
            [PT_FN_MAX] = int_max,
            [PT_FN_CLAMP] = int_clamp,
            [PT_FN_EQ] = int_eq,
            [PT_FN_NE] = int_ne,
            [PT_FN_LT] = int_lt,
            [PT_FN_LE] = int_le,
            [PT_FN_SELECT] = any_select,
            [PT_FN_NOT] = int_not,
            [PT_FN_AND] = int_and,
            [PT_FN_OR] = int_or,
            [PT_FN_XOR] = int_xor,
        },
    .integers.load = {[PTERON_BOOL] = load_uint8,
                      [PTERON_INT8] = load_int8,
                      [PTERON_UINT8] = load_uint8,
                      [PTERON_INT16] = load_int16,
                      [PTERON_UINT16] = load_uint16},
    .integers.store = {[PTERON_BOOL] = store_8,
                       [PTERON_INT8] = store_8,
                       [PTERON_UINT8] = store_8,
                       [PTERON_INT16] = store_16,
                       [PTERON_UINT16] = store_16,
                       [PTERON_INT32] = any_copy},
    .integers.convert = {[PTERON_BOOL] = int_to_bool, [PTERON_FLOAT32] = int_to_float},
    .integers.fit = fit_int,
};
