/* Comparing and combining numbers of any computed dtype. Integers are exact in two words, so no
 * device needs shaderInt64; for a narrower one the driver drops the high word. Needs real.glsl. */

bool is_negative(uint dtype, number a)
{
    return IS_AMONG(dtype, SIGNED) && int(a.y) < 0;
}

number add(number a, number b)
{
    uint carry, low = uaddCarry(a.x, b.x, carry);
    return number(low, a.y + b.y + carry);
}

number negate(number a)
{
    return add(~a, number(1, 0));
}

number multiply(number a, number b)
{
    uint high, low;
    umulExtended(a.x, b.x, high, low);
    return number(low, high + a.x * b.y + a.y * b.x);
}

bool is_missing(uint dtype, number a)
{
    return dtype == PTERON_FLOAT32 && is_nan(as_float(a));
}

bool is_less(uint dtype, number a, number b)
{
    if (dtype == PTERON_FLOAT32)
        return !is_missing(dtype, a) && !is_missing(dtype, b) && as_float(a) < as_float(b);
    uint flip = IS_AMONG(dtype, SIGNED) ? 0x80000000 : 0;
    return a.y == b.y ? a.x < b.x : (a.y ^ flip) < (b.y ^ flip);
}

/* Whether a would replace b as the minimum or the maximum. A NaN beats any number. */
bool beats(uint dtype, int how, number a, number b)
{
    bool ahead = is_less(dtype, how == PT_COMBINE_MIN ? a : b, how == PT_COMBINE_MIN ? b : a);
    return ahead || (is_missing(dtype, a) && !is_missing(dtype, b));
}

number identity(uint dtype, int how)
{
    bool is_float = dtype == PTERON_FLOAT32;
    if (how == PT_COMBINE_PRODUCT)
        return is_float ? from_float(1) : number(1, 0);
    if (how != PT_COMBINE_MIN && how != PT_COMBINE_MAX)
        return number(0);
    if (is_float)
        return from_float(how == PT_COMBINE_MIN ? INFINITY : -INFINITY);
    if (dtype == PTERON_BOOL)
        return number(how == PT_COMBINE_MIN, 0);
    int top = (1 << width_of(dtype)) - 1;
    number sign_bit = top < 32 ? number(1u << top, 0) : number(0, 0x80000000);
    number lowest = IS_AMONG(dtype, SIGNED) ? sign_bit : number(0);
    return wrap(dtype, how == PT_COMBINE_MIN ? ~lowest : lowest);
}

/* A mean is summed. An integer is left for the store to wrap. */
number combine(uint dtype, int how, number a, number b)
{
    if (how == PT_COMBINE_SET)
        return b;
    if (how == PT_COMBINE_MIN || how == PT_COMBINE_MAX)
        return beats(dtype, how, b, a) ? b : a;
    bool multiplies = how == PT_COMBINE_PRODUCT;
    if (dtype == PTERON_FLOAT32)
        return from_float(multiplies ? as_float(a) * as_float(b) : as_float(a) + as_float(b));
    if (dtype == PTERON_BOOL)
        return multiplies ? a & b : a | b;
    return multiplies ? multiply(a, b) : add(a, b);
}
