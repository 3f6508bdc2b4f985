/* The functions of a map: the types that each takes, and its value on one element. */
#include "graph/ops/function.h"

#include "base/checked.h"
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

#include <math.h>
#include <string.h>

/* ---- Floats. They are computed in double, and rounded once to the result's dtype. ---- */

static double real_neg(double a)
{
    return -a;
}

static double real_sign(double a)
{
    return isnan(a) ? a : (a > 0) - (a < 0);
}

static double real_add(double a, double b)
{
    return a + b;
}

static double real_sub(double a, double b)
{
    return a - b;
}

static double real_mul(double a, double b)
{
    return a * b;
}

static double real_div(double a, double b)
{
    return a / b;
}

static double real_mod(double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* floor(a / b) would be one too many where the quotient rounds up to a whole number. */
static double real_floor_div(double a, double b)
{
    if (b == 0)
        return a / b;
    double rest = fmod(a, b);
    double quotient = round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static double real_rsqrt(double a)
{
    return 1 / sqrt(a);
}

static double real_sigmoid(double a)
{
    return 1 / (1 + exp(-a));
}

static double real_silu(double a)
{
    return a * real_sigmoid(a);
}

static double real_gelu(double a)
{
    return 0.5 * a * erfc(-a * M_SQRT1_2);
}

static double real_gelu_tanh(double a)
{
    return a * real_sigmoid(2 * sqrt(M_2_PI) * (a + 0.044715 * a * a * a));
}

static double real_hardswish(double a)
{
    return a * fmin(fmax(a + 3, 0), 6) / 6;
}

/* ---- Integers. They are computed in 64 bits, and wrapped to the result's dtype. ---- */

typedef struct integers {
    uint64_t a, b; /* Extended by sign if the dtype has one. */
    bool is_signed;
} integers;

static bool is_negative(integers x, uint64_t value)
{
    return x.is_signed && (int64_t)value < 0;
}

static uint64_t integer_abs(integers x)
{
    return is_negative(x, x.a) ? -x.a : x.a;
}

static uint64_t integer_neg(integers x)
{
    return -x.a;
}

static uint64_t integer_sign(integers x)
{
    return is_negative(x, x.a) ? UINT64_MAX : x.a != 0;
}

static uint64_t integer_add(integers x)
{
    return x.a + x.b;
}

static uint64_t integer_sub(integers x)
{
    return x.a - x.b;
}

static uint64_t integer_mul(integers x)
{
    return x.a * x.b;
}

static uint64_t integer_div(integers x)
{
    if (x.b == 0)
        return 0;
    if (!x.is_signed)
        return x.a / x.b;
    return x.b == UINT64_MAX ? -x.a : (uint64_t)((int64_t)x.a / (int64_t)x.b);
}

static uint64_t integer_rem(integers x)
{
    return x.b ? x.a - integer_div(x) * x.b : 0;
}

static uint64_t integer_floor_div(integers x)
{
    return integer_div(x) - (integer_rem(x) != 0 && is_negative(x, x.a ^ x.b));
}

static uint64_t integer_mod(integers x)
{
    return x.b ? x.a - integer_floor_div(x) * x.b : 0;
}

static uint64_t integer_pow(integers x)
{
    if (is_negative(x, x.b) && integer_abs(x) != 1)
        return 0;
    uint64_t power = 1;
    for (; x.b; x.b >>= 1, x.a *= x.a)
        power *= x.b & 1 ? x.a : 1;
    return power;
}

static uint64_t integer_not(integers x)
{
    return ~x.a;
}

static uint64_t integer_and(integers x)
{
    return x.a & x.b;
}

static uint64_t integer_or(integers x)
{
    return x.a | x.b;
}

static uint64_t integer_xor(integers x)
{
    return x.a ^ x.b;
}

static uint64_t integer_shl(integers x)
{
    return x.b < 64 ? x.a << x.b : 0;
}

static uint64_t integer_shr(integers x)
{
    uint64_t sign = is_negative(x, x.a) ? UINT64_MAX : 0;
    return x.b < 64 ? ((x.a ^ sign) >> x.b) ^ sign : sign;
}

/* ---- The table ---- */

typedef struct function {
    const char *name;
    int arity;
    pt_dtype_class takes;

    /* A row that has none of these is in pt_fn_evaluate. */
    double (*unary)(double a);
    double (*binary)(double a, double b);
    uint64_t (*integer)(integers x);
} function;

static const function functions[PT_FN_COUNT] = {
    [PT_FN_CAST] = {"cast", 1, PT_CLASS_ANY},
    [PT_FN_BITCAST] = {"bitcast", 1, PT_CLASS_STORED},
    [PT_FN_QUANTIZE] = {"quantize", 3, PT_CLASS_FLOAT},
    [PT_FN_DEQUANTIZE] = {"dequantize", 3, PT_CLASS_QUANTIZED},
    [PT_FN_ABS] = {"abs", 1, PT_CLASS_NUMBER, fabs, NULL, integer_abs},
    [PT_FN_NEG] = {"neg", 1, PT_CLASS_NUMBER, real_neg, NULL, integer_neg},
    [PT_FN_SIGN] = {"sign", 1, PT_CLASS_NUMBER, real_sign, NULL, integer_sign},
    [PT_FN_ADD] = {"add", 2, PT_CLASS_NUMBER, NULL, real_add, integer_add},
    [PT_FN_SUB] = {"sub", 2, PT_CLASS_NUMBER, NULL, real_sub, integer_sub},
    [PT_FN_MUL] = {"mul", 2, PT_CLASS_NUMBER, NULL, real_mul, integer_mul},
    [PT_FN_FMA] = {"fma", 3, PT_CLASS_NUMBER},
    [PT_FN_DIV] = {"div", 2, PT_CLASS_NUMBER, NULL, real_div, integer_div},
    [PT_FN_FLOOR_DIV] = {"floor_div", 2, PT_CLASS_NUMBER, NULL, real_floor_div, integer_floor_div},
    [PT_FN_MOD] = {"mod", 2, PT_CLASS_NUMBER, NULL, real_mod, integer_mod},
    [PT_FN_REM] = {"rem", 2, PT_CLASS_NUMBER, NULL, fmod, integer_rem},
    [PT_FN_POW] = {"pow", 2, PT_CLASS_NUMBER, NULL, pow, integer_pow},
    [PT_FN_MIN] = {"min", 2, PT_CLASS_COMPUTED},
    [PT_FN_MAX] = {"max", 2, PT_CLASS_COMPUTED},
    [PT_FN_CLAMP] = {"clamp", 3, PT_CLASS_COMPUTED},
    [PT_FN_EQ] = {"eq", 2, PT_CLASS_COMPUTED},
    [PT_FN_NE] = {"ne", 2, PT_CLASS_COMPUTED},
    [PT_FN_LT] = {"lt", 2, PT_CLASS_COMPUTED},
    [PT_FN_LE] = {"le", 2, PT_CLASS_COMPUTED},
    [PT_FN_SELECT] = {"select", 3, PT_CLASS_STORED},
    [PT_FN_NOT] = {"not", 1, PT_CLASS_BITS, .integer = integer_not},
    [PT_FN_AND] = {"and", 2, PT_CLASS_BITS, .integer = integer_and},
    [PT_FN_OR] = {"or", 2, PT_CLASS_BITS, .integer = integer_or},
    [PT_FN_XOR] = {"xor", 2, PT_CLASS_BITS, .integer = integer_xor},
    [PT_FN_SHL] = {"shl", 2, PT_CLASS_INTEGER, .integer = integer_shl},
    [PT_FN_SHR] = {"shr", 2, PT_CLASS_INTEGER, .integer = integer_shr},
    [PT_FN_FLOOR] = {"floor", 1, PT_CLASS_FLOAT, floor},
    [PT_FN_CEIL] = {"ceil", 1, PT_CLASS_FLOAT, ceil},
    [PT_FN_TRUNC] = {"trunc", 1, PT_CLASS_FLOAT, trunc},
    [PT_FN_ROUND] = {"round", 1, PT_CLASS_FLOAT, nearbyint},
    [PT_FN_ROUND_AWAY] = {"round_away", 1, PT_CLASS_FLOAT, round},
    [PT_FN_SQRT] = {"sqrt", 1, PT_CLASS_FLOAT, sqrt},
    [PT_FN_RSQRT] = {"rsqrt", 1, PT_CLASS_FLOAT, real_rsqrt},
    [PT_FN_EXP] = {"exp", 1, PT_CLASS_FLOAT, exp},
    [PT_FN_EXPM1] = {"expm1", 1, PT_CLASS_FLOAT, expm1},
    [PT_FN_LOG] = {"log", 1, PT_CLASS_FLOAT, log},
    [PT_FN_LOG1P] = {"log1p", 1, PT_CLASS_FLOAT, log1p},
    [PT_FN_SIN] = {"sin", 1, PT_CLASS_FLOAT, sin},
    [PT_FN_COS] = {"cos", 1, PT_CLASS_FLOAT, cos},
    [PT_FN_TAN] = {"tan", 1, PT_CLASS_FLOAT, tan},
    [PT_FN_ASIN] = {"asin", 1, PT_CLASS_FLOAT, asin},
    [PT_FN_ACOS] = {"acos", 1, PT_CLASS_FLOAT, acos},
    [PT_FN_ATAN] = {"atan", 1, PT_CLASS_FLOAT, atan},
    [PT_FN_ATAN2] = {"atan2", 2, PT_CLASS_FLOAT, .binary = atan2},
    [PT_FN_SINH] = {"sinh", 1, PT_CLASS_FLOAT, sinh},
    [PT_FN_COSH] = {"cosh", 1, PT_CLASS_FLOAT, cosh},
    [PT_FN_TANH] = {"tanh", 1, PT_CLASS_FLOAT, tanh},
    [PT_FN_ASINH] = {"asinh", 1, PT_CLASS_FLOAT, asinh},
    [PT_FN_ACOSH] = {"acosh", 1, PT_CLASS_FLOAT, acosh},
    [PT_FN_ATANH] = {"atanh", 1, PT_CLASS_FLOAT, atanh},
    [PT_FN_ERF] = {"erf", 1, PT_CLASS_FLOAT, erf},
    [PT_FN_SIGMOID] = {"sigmoid", 1, PT_CLASS_FLOAT, real_sigmoid},
    [PT_FN_SILU] = {"silu", 1, PT_CLASS_FLOAT, real_silu},
    [PT_FN_GELU] = {"gelu", 1, PT_CLASS_FLOAT, real_gelu},
    [PT_FN_GELU_TANH] = {"gelu_tanh", 1, PT_CLASS_FLOAT, real_gelu_tanh},
    [PT_FN_HARDSWISH] = {"hardswish", 1, PT_CLASS_FLOAT, real_hardswish},
};

const char *pt_fn_name(pt_fn fn)
{
    return (size_t)fn < PT_FN_COUNT ? functions[fn].name : "unknown";
}

int pt_fn_arity(pt_fn fn)
{
    return (size_t)fn < PT_FN_COUNT ? functions[fn].arity : 0;
}

/* ---- Types ---- */

static pteron_dtype infer_conversion(pt_graph *g, pt_fn fn, pteron_dtype from, pteron_dtype to)
{
    if (fn == PT_FN_QUANTIZE) {
        pt_check_dtype(g, from, PTERON_FLOAT32, "the operand of quantize");
        pt_check_class(g, to, PT_CLASS_INTEGER, "the result of quantize");
        return to;
    }
    pt_check_class(g, to, PT_CLASS_STORED, "the result of a cast");
    if (fn == PT_FN_BITCAST)
        pt_check_between(g, pteron_dtype_bits(to), pteron_dtype_bits(from), pteron_dtype_bits(from),
                         "the width of a bitcast's result");
    return to;
}

pteron_dtype pt_fn_infer(pt_graph *g, pt_fn fn, const pteron_dtype *args, pteron_dtype asked)
{
    const function *row = &functions[fn];
    pt_text subject = {"an operand of "};
    pt_append(subject.text, sizeof subject.text, "%s", row->name);

    int first = fn == PT_FN_SELECT;
    pt_check_class(g, args[first], row->takes, subject.text);
    pteron_dtype others = fn == PT_FN_DEQUANTIZE ? PTERON_FLOAT32 : args[first];
    for (int i = first + 1; i < row->arity; i++)
        pt_check_dtype(g, args[i], others, subject.text);

    if (fn == PT_FN_SELECT)
        pt_check_dtype(g, args[0], PTERON_BOOL, "the condition of select");
    if (fn <= PT_FN_QUANTIZE)
        return infer_conversion(g, fn, args[0], asked);
    return fn >= PT_FN_EQ && fn <= PT_FN_LE ? PTERON_BOOL : others;
}

/* ---- Values ---- */

static pt_number rounded(pteron_dtype dtype, double value)
{
    switch (dtype) {
    case PTERON_FLOAT16: return (pt_number){.f = pt_f16_to_f32(pt_f32_to_f16((float)value))};
    case PTERON_BFLOAT16: return (pt_number){.f = pt_bf16_to_f32(pt_f32_to_bf16((float)value))};
    case PTERON_FLOAT32: return (pt_number){.f = (float)value};
    default: return (pt_number){.f = value};
    }
}

static pt_number wrapped(pteron_dtype dtype, uint64_t value)
{
    if (pteron_dtype_bits(dtype) == 64)
        return (pt_number){.i = (int64_t)value};
    uint64_t low = (uint64_t)pt_dtype_min(dtype);
    uint64_t mask = (uint64_t)pt_dtype_max(dtype) - low;
    return (pt_number){.i = (int64_t)(((value - low) & mask) + low)};
}

static int64_t truncated(double value)
{
    if (isnan(value))
        return 0;
    if (fabs(value) >= 0x1p63)
        return value < 0 ? INT64_MIN : INT64_MAX;
    return (int64_t)value;
}

static pt_number cast(pteron_dtype from, pteron_dtype to, pt_number a)
{
    if (to == PTERON_BOOL)
        return (pt_number){.i = pt_is_float(from) ? a.f != 0 : a.i != 0};
    if (!pt_is_float(to))
        return wrapped(to, (uint64_t)(pt_is_float(from) ? truncated(a.f) : a.i));
    if (pt_is_float(from))
        return rounded(to, a.f);
    /* By way of double, a wide integer would be rounded twice. */
    if (to == PTERON_FLOAT64)
        return rounded(to, from == PTERON_UINT64 ? (double)(uint64_t)a.i : (double)a.i);
    return rounded(to, from == PTERON_UINT64 ? (float)(uint64_t)a.i : (float)a.i);
}

static pt_number bitcast(pteron_dtype from, pteron_dtype to, pt_number a)
{
    if (to == PTERON_BOOL)
        return cast(from, to, a);
    _Alignas(pt_number) char bits[sizeof(pt_number)];
    pt_tensor_store(&(pt_tensor){.data = bits, .dtype = from}, 0, a);
    return pt_tensor_load(&(pt_tensor){.data = bits, .dtype = to}, 0);
}

static pt_number quantize(pteron_dtype to, const pt_number *args)
{
    int64_t level = truncated(nearbyintf((float)args[0].f * (float)args[1].f) + (float)args[2].f);
    return (pt_number){.i = pt_min(pt_max(level, pt_dtype_min(to)), pt_dtype_max(to))};
}

static pt_number dequantize(pteron_dtype from, const pt_number *args)
{
    float level = (float)cast(from, PTERON_FLOAT32, args[0]).f;
    return (pt_number){.f = (level - (float)args[2].f) * (float)args[1].f};
}

static pt_number multiply_add(pteron_dtype dtype, const pt_number *args)
{
    if (pt_is_float(dtype))
        return rounded(dtype, args[0].f * args[1].f + args[2].f);
    return wrapped(dtype, (uint64_t)args[0].i * (uint64_t)args[1].i + (uint64_t)args[2].i);
}

static pt_number smaller(pteron_dtype dtype, pt_number a, pt_number b)
{
    return pt_number_less(dtype, b, a) || pt_number_is_nan(dtype, b) ? b : a;
}

static pt_number greater(pteron_dtype dtype, pt_number a, pt_number b)
{
    return pt_number_less(dtype, a, b) || pt_number_is_nan(dtype, b) ? b : a;
}

static pt_number compare(pt_fn fn, pteron_dtype dtype, pt_number a, pt_number b)
{
    bool equal = pt_is_float(dtype) ? a.f == b.f : a.i == b.i;
    if (fn == PT_FN_EQ || fn == PT_FN_NE)
        return (pt_number){.i = equal == (fn == PT_FN_EQ)};
    return (pt_number){.i = pt_number_less(dtype, a, b) || (equal && fn == PT_FN_LE)};
}

static pt_number from_table(const function *row, pteron_dtype dtype, const pt_number *args)
{
    if (pt_is_float(dtype))
        return rounded(dtype,
                       row->unary ? row->unary(args[0].f) : row->binary(args[0].f, args[1].f));
    integers x = {(uint64_t)args[0].i, (uint64_t)args[row->arity - 1].i, pt_dtype_min(dtype) < 0};
    return wrapped(dtype, row->integer(x));
}

pt_number pt_fn_evaluate(pt_fn fn, pteron_dtype argument, pteron_dtype result,
                         const pt_number *args)
{
    switch (fn) {
    case PT_FN_CAST: return cast(argument, result, args[0]);
    case PT_FN_BITCAST: return bitcast(argument, result, args[0]);
    case PT_FN_QUANTIZE: return quantize(result, args);
    case PT_FN_DEQUANTIZE: return dequantize(argument, args);
    case PT_FN_FMA: return multiply_add(result, args);
    case PT_FN_MIN: return smaller(result, args[0], args[1]);
    case PT_FN_MAX: return greater(result, args[0], args[1]);
    case PT_FN_CLAMP: return smaller(result, greater(result, args[0], args[1]), args[2]);
    case PT_FN_EQ:
    case PT_FN_NE:
    case PT_FN_LT:
    case PT_FN_LE: return compare(fn, argument, args[0], args[1]);
    case PT_FN_SELECT: return args[0].i ? args[1] : args[2];
    default: return from_table(&functions[fn], result, args);
    }
}

pt_number pt_map_evaluate(const pt_map *map, const pt_number *operands)
{
    pt_number registers[PT_MAP_REGISTERS];
    registers[0].i = 0; /* Unused arguments name it, even where there are no operands. */
    for (int i = 0; i < map->operand_count; i++)
        registers[i] = operands[i];
    memcpy(registers + PT_MAP_FIRST_IMMEDIATE, map->immediates, sizeof map->immediates);

    pt_number result = {0};
    for (uint32_t i = 0; i < map->step_count; i++) {
        const uint8_t *arg = map->steps[i].arg;
        pt_number args[] = {registers[arg[0]], registers[arg[1]], registers[arg[2]]};
        result = pt_fn_evaluate((pt_fn)map->steps[i].fn, (pteron_dtype)map->dtypes[arg[0]],
                                (pteron_dtype)map->dtypes[PT_MAP_FIRST_STEP + i], args);
        registers[PT_MAP_FIRST_STEP + i] = result;
    }
    return result;
}
