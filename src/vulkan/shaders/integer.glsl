/* A map's functions of integers, and its conversions. Needs number.glsl. */

/* Both counts are from 0 to 63. `fill` is what comes in from the top. */
number shift_left(number a, int count)
{
    if (count >= 32)
        return number(0, a.x << (count - 32));
    return number(a.x << count, a.y << count | a.x >> 1 >> (31 - count));
}

number shift_right(number a, int count, uint fill)
{
    number from = count >= 32 ? number(a.y, fill) : a;
    return from >> (count & 31) | number(from.y, fill) << 1 << (31 - (count & 31));
}

number absolute(uint dtype, number a)
{
    return is_negative(dtype, a) ? negate(a) : a;
}

/* The quotient and the remainder of unsigned numbers. */
uvec4 long_division(number a, number b)
{
    if ((a.y | b.y) == 0)
        return uvec4(a.x / b.x, 0, a.x % b.x, 0);
    number rest = number(0);
    [[dont_unroll]] for (int i = 0; i < 64; i++) {
        bool spills = int(rest.y) < 0;
        rest = shift_left(rest, 1) | number(a.y >> 31, 0);
        a = shift_left(a, 1);
        if (spills || !is_less(PTERON_UINT64, rest, b)) {
            rest = add(rest, negate(b));
            a.x |= 1;
        }
    }
    return uvec4(a, rest);
}

/* Works on magnitudes, since GLSL leaves the remainder of a negative number undefined. */
number integer_division(uint fn, uint dtype, number a, number b)
{
    if (b == number(0))
        return b;
    uvec4 parts = long_division(absolute(dtype, a), absolute(dtype, b));
    bool opposed = is_negative(dtype, a) != is_negative(dtype, b);
    number quotient = opposed ? negate(parts.xy) : parts.xy;
    number rest = is_negative(dtype, a) ? negate(parts.zw) : parts.zw;
    if ((fn == PT_FN_FLOOR_DIV || fn == PT_FN_MOD) && opposed && rest != number(0)) {
        quotient = add(quotient, from_int(-1));
        rest = add(rest, b);
    }
    return fn == PT_FN_MOD || fn == PT_FN_REM ? rest : quotient;
}

number integer_power(uint dtype, number a, number b)
{
    if (is_negative(dtype, b) && absolute(dtype, a) != number(1, 0))
        return number(0);
    number product = number(1, 0);
    for (; b != number(0); b = shift_right(b, 1, 0), a = multiply(a, a))
        product = (b.x & 1) != 0 ? multiply(product, a) : product;
    return product;
}

number apply_integer(uint fn, uint dtype, number a, number b, number c)
{
    uint fill = is_negative(dtype, a) ? ~0u : 0;
    bool shifts_out = b.y != 0 || b.x >= 64;
    switch (int(fn)) {
    case PT_FN_ABS: return absolute(dtype, a);
    case PT_FN_NEG: return negate(a);
    case PT_FN_SIGN: return number(fill | uint(a != number(0)), fill);
    case PT_FN_ADD: return add(a, b);
    case PT_FN_SUB: return add(a, negate(b));
    case PT_FN_MUL: return multiply(a, b);
    case PT_FN_FMA: return add(multiply(a, b), c);
    case PT_FN_MIN: return is_less(dtype, b, a) ? b : a;
    case PT_FN_MAX: return is_less(dtype, a, b) ? b : a;
    case PT_FN_CLAMP: a = is_less(dtype, a, b) ? b : a; return is_less(dtype, c, a) ? c : a;
    case PT_FN_NOT: return dtype == PTERON_BOOL ? number(a.x == 0, 0) : ~a;
    case PT_FN_AND: return a & b;
    case PT_FN_OR: return a | b;
    case PT_FN_XOR: return a ^ b;
    case PT_FN_SHL: return shifts_out ? number(0) : shift_left(a, int(b.x));
    default: return shifts_out ? number(fill) : shift_right(a, int(b.x), fill);
    }
}

/* ---- Conversions ---- */

/* The bits that do not fit in a word leave a mark in its lowest, so that it rounds only once. */
float to_float(uint dtype, number a)
{
    if (width_of(dtype) < 6)
        return real_of(dtype, a.x);
    number size = absolute(dtype, a);
    int excess = findMSB(size.y) + 1;
    number kept = shift_right(size, excess, 0);
    float value = float(kept.x | uint(shift_left(kept, excess) != size)) * power_of_two(excess);
    return is_negative(dtype, a) ? -value : value;
}

/* To int64: truncated and saturated, with NaN giving 0. */
number to_integer(float a)
{
    int exponent = int(magnitude_bits(a) >> 23) - 127;
    if (is_nan(a) || exponent < 0)
        return number(0);
    if (exponent >= 63)
        return has_sign(a) ? number(0, 0x80000000) : number(~0u, 0x7fffffff);
    number size = shift_right(number(0, floatBitsToUint(a) << 8 | 0x80000000), 63 - exponent, 0);
    return has_sign(a) ? negate(size) : size;
}

uint round_off(uint bits, int count)
{
    return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

/* packHalf2x16 may round either way. */
uint to_float16(float a)
{
    uint size = magnitude_bits(a);
    uint bits = is_nan(a)                      ? 0x7e00
                : abs(a) >= 65520              ? 0x7c00
                : abs(a) < power_of_two(-14) ? uint(roundEven(abs(a) * power_of_two(24)))
                                               : round_off(size - ((127 - 15) << 23), 13);
    return bits | (has_sign(a) ? 0x8000 : 0);
}

uint to_bfloat16(float a)
{
    return is_nan(a) ? floatBitsToUint(a) >> 16 | 0x40 : round_off(floatBitsToUint(a), 16);
}

number convert(uint from, uint to, number a)
{
    float real = to_float(from, a);
    bool from_real = IS_AMONG(from, FLOATS);
    switch (int(to)) {
    case PTERON_BOOL: return number(from_real ? magnitude_bits(real) != 0 : a != number(0), 0);
    case PTERON_FLOAT16: return number(to_float16(real), 0);
    case PTERON_BFLOAT16: return number(to_bfloat16(real), 0);
    case PTERON_FLOAT32: return from_float(real);
    default: return from_real ? to_integer(real) : a;
    }
}

number quantize_to(uint dtype, float a, float scale, float zero)
{
    precise float level = roundEven(a * scale) + zero;
    number highest = identity(dtype, PT_COMBINE_MIN) & number(~0u, 0x7fffffff);
    number whole = combine(PTERON_INT64, PT_COMBINE_MIN, to_integer(level), highest);
    return combine(PTERON_INT64, PT_COMBINE_MAX, whole, identity(dtype, PT_COMBINE_MAX));
}
