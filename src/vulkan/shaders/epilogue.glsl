/* Runs an epilogue over four columns of a row, and stores them. Every register is a float, which
 * holds an 8-bit integer exactly. Needs real.glsl. */

#define Register float
#include "program.glsl"

OPTION(WIDE_RESULT, OPTION_WIDE_RESULT, 0);

/* The host has made each immediate a float. */
float immediate(number bits)
{
    return as_float(bits);
}

float apply(uint fn, uint argument, uint result, float a, float b, float c)
{
    return fn == PT_FN_QUANTIZE ? quantize(result, a, b, c) : apply_real(fn, a, b, c);
}

/* Up to four elements, of which `count` are there to be read. */
vec4 load_some(uint operand, bool wide, int position, int count)
{
    if (wide)
        return load_reals(operand, position);
    vec4 values;
    [[unroll]] for (int i = 0; i < 4; i++)
        values[i] = load_real(operand, position + min(i, count - 1));
    return values;
}

vec4 load_beside(uint operand, int row, int column, int columns, int count)
{
    int at_row = (operand >> FORMAT_BY_ROW & 1) != 0 ? row : 0;
    if ((operand >> FORMAT_BY_COLUMN & 1) != 0)
        return load_some(operand, WIDE_RESULT != 0, at_row * columns + column, count);
    return vec4(operand != 0 ? load_real(operand, at_row) : 0);
}

/* A result of 8 bits, or in halves, is always wide. */
void store_some(int position, int count, vec4 values)
{
    if (DTYPE(RESULT) != PTERON_FLOAT32) {
        ivec4 bytes = (ivec4(values) & 255) << ivec4(0, 8, 16, 24);
        words0[position >> 2] = bytes.x | bytes.y | bytes.z | bytes.w;
    } else if (WIDE_RESULT != 0) {
        store_floats(position, values);
    } else {
        [[unroll]] for (int i = 0; i < 4; i++)
            if (i < count)
                store_float(position + i, values[i]);
    }
}

/* Four columns of a row of the result, and the epilogue's other operands there. */
struct Outlet {
    int position, count;
    vec4 operands[PT_MAP_OPERANDS];
};

/* The result has `columns` in all, of which up to `count` from `column` on are this thread's. This
 * is apart from the store so that its loads can be issued long before. */
Outlet open_outlet(int row, int column, int columns, int count)
{
    Outlet outlet;
    outlet.position = row * columns + column;
    outlet.count = count;
    [[unroll]] for (int n = 1; n < PT_MAP_OPERANDS; n++)
        outlet.operands[n] = load_beside(MAP_OPERANDS[n], row, column, columns, count);
    return outlet;
}

void store_through_epilogue(Outlet outlet, vec4 values)
{
    [[unroll]] for (int i = 0; i < 4; i++) {
        float operands[PT_MAP_OPERANDS];
        [[unroll]] for (int n = 0; n < PT_MAP_OPERANDS; n++)
            operands[n] = n == 0 ? values[i] : outlet.operands[n][i];
        values[i] = run_program(operands);
    }
    store_some(outlet.position, outlet.count, values);
}
