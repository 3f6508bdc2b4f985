/* Maps: short straight-line programs of elementwise steps.
 *
 * A map node runs one over its operands, and conv, matmul and norm may run one over their result as
 * an epilogue. Every back end executes the same list of steps, so fusion is written once. */
#ifndef PT_GRAPH_MAP_H
#define PT_GRAPH_MAP_H

#include "graph/tensor.h"

/* The arguments are a, b and c. Unless a line says otherwise they share one dtype, which is also
 * the result's. Halves and packed types take part only in the first four and in select. Integers
 * wrap. Floats follow IEEE 754, and a NaN passes through min, max, clamp and sign. */
typedef enum pt_fn {
    /* To any dtype but a packed one. To bool it is a != 0. A float is truncated to int64, where it
     * saturates and NaN gives 0, and then wraps into the integer type. */
    PT_FN_CAST,
    PT_FN_BITCAST,    /* The same bits as another dtype of the same width. */
    PT_FN_QUANTIZE,   /* round_even(a * b) + c, of float32s, saturated to an integer dtype. */
    PT_FN_DEQUANTIZE, /* ((float32)a - c) * b, for an integer a and float32 b and c. */

    /* Integers and floats. */
    PT_FN_ABS,
    PT_FN_NEG,
    PT_FN_SIGN,
    PT_FN_ADD,
    PT_FN_SUB,
    PT_FN_MUL,
    PT_FN_FMA,       /* a * b + c, rounded once or twice. */
    PT_FN_DIV,       /* Integers truncate. In these four an integer b of 0 gives 0. */
    PT_FN_FLOOR_DIV, /* As Python's //, for floats too. */
    PT_FN_MOD,       /* Has the sign of b. */
    PT_FN_REM,       /* Has the sign of a. */
    PT_FN_POW,       /* For integers and b < 0 it is 0, unless a is 1 or -1. */

    /* Bool, integers and floats. */
    PT_FN_MIN,
    PT_FN_MAX,
    PT_FN_CLAMP, /* min(max(a, b), c) */
    PT_FN_EQ,    /* These four give bool. */
    PT_FN_NE,
    PT_FN_LT,
    PT_FN_LE,
    PT_FN_SELECT, /* a ? b : c, for a bool a. */

    /* Bitwise on integers, logical on bool. */
    PT_FN_NOT,
    PT_FN_AND,
    PT_FN_OR,
    PT_FN_XOR,

    /* Integers. A count that is negative, or the width or more, shifts every bit out. */
    PT_FN_SHL,
    PT_FN_SHR, /* Arithmetic for signed types. */

    /* Floats. */
    PT_FN_FLOOR,
    PT_FN_CEIL,
    PT_FN_TRUNC,
    PT_FN_ROUND,      /* Ties to even. */
    PT_FN_ROUND_AWAY, /* Ties away from zero. */
    PT_FN_SQRT,
    PT_FN_RSQRT,
    PT_FN_EXP,
    PT_FN_EXPM1,
    PT_FN_LOG,
    PT_FN_LOG1P,
    PT_FN_SIN,
    PT_FN_COS,
    PT_FN_TAN,
    PT_FN_ASIN,
    PT_FN_ACOS,
    PT_FN_ATAN,
    PT_FN_ATAN2,
    PT_FN_SINH,
    PT_FN_COSH,
    PT_FN_TANH,
    PT_FN_ASINH,
    PT_FN_ACOSH,
    PT_FN_ATANH,
    PT_FN_ERF,
    PT_FN_SIGMOID,
    PT_FN_SILU,      /* a * sigmoid(a) */
    PT_FN_GELU,      /* The erf form. */
    PT_FN_GELU_TANH, /* The tanh form. */
    PT_FN_HARDSWISH, /* a * clamp(a + 3, 0, 6) / 6 */

    PT_FN_COUNT
} pt_fn;

/* A step names its arguments by register: the operands, the immediates, then earlier steps. */
enum {
    PT_MAP_OPERANDS = 6,
    PT_MAP_IMMEDIATES = 12,
    PT_MAP_STEPS = 12,
    PT_MAP_FIRST_IMMEDIATE = PT_MAP_OPERANDS,
    PT_MAP_FIRST_STEP = PT_MAP_FIRST_IMMEDIATE + PT_MAP_IMMEDIATES,
    PT_MAP_REGISTERS = PT_MAP_FIRST_STEP + PT_MAP_STEPS,
};

typedef struct pt_map_step {
    uint8_t fn;     /* pt_fn */
    uint8_t arg[3]; /* Those past the function's arity are 0. */
} pt_map_step;

/* There is at least one step, and the last is the result. What is unused is zero, and there is no
 * padding, so programs can be hashed and compared as bytes. */
typedef struct pt_map {
    pt_number immediates[PT_MAP_IMMEDIATES];
    pt_map_step steps[PT_MAP_STEPS];
    uint8_t dtypes[PT_MAP_REGISTERS]; /* The pteron_dtype of each register. */
    uint16_t operand_count;
    uint32_t immediate_count, step_count;
} pt_map;

const char *pt_fn_name(pt_fn fn);
int pt_fn_arity(pt_fn fn);

/* One step on one element, as the reference defines it. The result is already rounded or wrapped to
 * `result`. `argument` is the dtype of a. */
pt_number pt_fn_evaluate(pt_fn fn, pteron_dtype argument, pteron_dtype result,
                         const pt_number *args);

/* The whole program on one element of each operand. */
pt_number pt_map_evaluate(const pt_map *map, const pt_number *operands);

static inline pteron_dtype pt_map_dtype(const pt_map *map)
{
    return (pteron_dtype)map->dtypes[PT_MAP_FIRST_STEP + map->step_count - 1];
}

#endif
