#version 450
/* A map over operands with any strides. */
#include "common.glsl"
#include "dense.glsl"
#include "real.glsl"

#include "number.glsl"
#include "transcendental.glsl"

#include "integer.glsl"

#define Register number
#include "program.glsl"

/* Mesa unrolls no loop that holds another, and interprets the steps instead. So the functions that
 * loop are there only if the map has one of them. */
OPTION(LOOPS, MAP_OPTION_LOOPS, 0);

bool is_looped(uint fn, uint dtype)
{
    return dtype == PTERON_FLOAT32 ? fn >= PT_FN_FLOOR_DIV && fn <= PT_FN_REM
                                   : fn >= PT_FN_DIV && fn <= PT_FN_POW;
}

number immediate(number bits)
{
    return bits;
}

bool compare(uint fn, uint dtype, number a, number b)
{
    bool equal = dtype == PTERON_FLOAT32 ? !is_missing(dtype, a) && !is_missing(dtype, b) &&
                                               as_float(a) == as_float(b)
                                         : a == b;
    if (fn == PT_FN_EQ || fn == PT_FN_NE)
        return equal == (fn == PT_FN_EQ);
    return is_less(dtype, a, b) || (fn == PT_FN_LE && equal);
}

number evaluate(uint fn, uint argument, uint result, number a, number b, number c)
{
    switch (int(fn)) {
    case PT_FN_CAST: return convert(argument, result, a);
    case PT_FN_BITCAST: return a;
    case PT_FN_QUANTIZE: return quantize_to(result, as_float(a), as_float(b), as_float(c));
    case PT_FN_DEQUANTIZE: return from_float((to_float(argument, a) - as_float(c)) * as_float(b));
    case PT_FN_SELECT: return a.x != 0 ? b : c;
    case PT_FN_EQ:
    case PT_FN_NE:
    case PT_FN_LT:
    case PT_FN_LE: return number(compare(fn, argument, a, b), 0);
    }
    if (LOOPS != 0 && is_looped(fn, argument)) {
        if (argument == PTERON_FLOAT32)
            return from_float(float_division(fn, as_float(a), as_float(b)));
        return fn == PT_FN_POW ? integer_power(argument, a, b)
                               : integer_division(fn, argument, a, b);
    }
    if (argument == PTERON_FLOAT32)
        return from_float(apply_float(fn, as_float(a), as_float(b), as_float(c)));
    return apply_integer(fn, argument, a, b, c);
}

number apply(uint fn, uint argument, uint result, number a, number b, number c)
{
    return wrap(result, evaluate(fn, argument, result, a, b, c));
}

number element(int index)
{
    int positions[PT_MAP_OPERANDS];
    [[unroll]] for (int i = 0; i < PT_MAP_OPERANDS; i++)
        positions[i] = 0;
    for (int axis = args[ARG_RANK] - 1; axis > 0; axis--) {
        int coordinate = peel(index, table(axis, EXTENT_COLUMN));
        [[unroll]] for (int i = 0; i < PT_MAP_OPERANDS; i++)
            positions[i] += coordinate * table(axis, OPERAND_MAP + i);
    }
    number operands[PT_MAP_OPERANDS];
    [[unroll]] for (int i = 0; i < PT_MAP_OPERANDS; i++) {
        int position = positions[i] + index * table(0, OPERAND_MAP + i);
        operands[i] = MAP_OPERANDS[i] != 0 ? load(MAP_OPERANDS[i], position) : number(0);
    }
    return run_program(operands);
}
