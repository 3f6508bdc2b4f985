/* The rest of the functions of float32, to a few units in the last place. Needs real.glsl. */

const float PI = 3.14159265, LN_2 = 0.693147181;

/* A finite magnitude as an integer of up to 24 bits times 2 to the `exponent`. */
uint significand(float a, out int exponent)
{
    uint bits = magnitude_bits(a), field = bits >> 23;
    exponent = max(int(field), 1) - 150;
    return (bits & 0x7fffff) | (field != 0 ? 0x800000 : 0);
}

float logarithm(float a)
{
    if (magnitude_bits(a) == 0)
        return -INFINITY;
    if (has_sign(a) || !is_finite(a))
        return has_sign(a) ? NAN : a;
    int exponent;
    uint whole = floatBitsToUint(float(significand(a, exponent)));
    int octave = int(whole - floatBitsToUint(0.707106781)) >> 23;
    float m = uintBitsToFloat(whole - (octave << 23));
    float s = (m - 1) / (m + 1), t = s * s;
    float series = 2 * s * (1 + t * (1.0 / 3 + t * (1.0 / 5 + t * (1.0 / 7 + t * (1.0 / 9)))));
    return (exponent + octave) * LN_2 + series;
}

/* The quotient makes up for what rounding 1 + a lost. */
float logarithm_of_one_plus(float a)
{
    precise float sum = 1 + a, kept = sum - 1;
    return kept == 0 ? a : logarithm(sum) * (abs(a) < 1e7 ? a / kept : 1);
}

/* Small whole powers are multiplied out, so that 2 to the 3 is exactly 8. */
float power(float a, float b)
{
    if (b == 0 || a == 1 || (a == -1 && !is_finite(b) && !is_nan(b)))
        return 1;
    bool whole = trunc(b) == b, odd = whole && abs(b) < 16777216 && (int(b) & 1) != 0;
    if (is_nan(a) || is_nan(b) || (a < 0 && is_finite(a) && !whole))
        return NAN;
    float size = 1, factor = b < 0 ? divide(1, abs(a)) : abs(a);
    if (whole && abs(b) < 32) {
        [[unroll]] for (int bit = 0; bit < 5; bit++, factor *= factor)
            size *= (int(abs(b)) >> bit & 1) != 0 ? factor : 1;
    } else {
        size = exponential(b * logarithm(abs(a)));
    }
    return odd ? copy_sign(size, a) : size;
}

/* Exact, by long division of the significands. It has the sign of a. `is_left` tells whether
 * there is one, even if it is so small that the device flushes it. */
float remainder(float a, float b, out bool is_left)
{
    is_left = magnitude_bits(a) != 0;
    if (!is_finite(a) || is_nan(b) || magnitude_bits(b) == 0)
        return NAN;
    if (magnitude_bits(a) < magnitude_bits(b))
        return a;
    int above, below;
    uint rest = significand(a, above), divisor = significand(b, below);
    for (int left = above - below; left >= 0; left -= 8)
        rest = (rest << min(left, 8)) % divisor;
    is_left = rest != 0;
    return copy_sign(times_power_of_two(rest, below), a);
}

/* For FLOOR_DIV, MOD and REM. */
float float_division(uint fn, float a, float b)
{
    bool is_left;
    float rest = remainder(a, b, is_left);
    if (fn == PT_FN_REM)
        return rest;
    precise float quotient = divide(a - rest, b);
    if (is_left && has_sign(a) != has_sign(b)) {
        rest += b;
        quotient -= 1;
    }
    return fn == PT_FN_MOD ? rest : b == 0 ? a / b : roundEven(quotient);
}

/* The cosine and the sine of so many quarter turns and r, which is within an eighth of a turn. */
vec2 circle(uint quarters, float r)
{
    float s = r * r;
    float sine = r + r * s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s / 362880)));
    float cosine =
        1 + s * (-0.5 + s * (1.0 / 24 + s * (-1.0 / 720 + s * (1.0 / 40320 - s / 3628800))));
    vec2 point = (quarters & 1) != 0 ? vec2(-sine, cosine) : vec2(cosine, sine);
    return (quarters & 2) != 0 ? -point : point;
}

/* 32 bits of 2 / pi, from bit `first` after the point, which is at least -32. */
uint two_over_pi(int first)
{
    const uint WORDS[8] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                           0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
    int word = (first + 32) >> 5, shift = first & 31;
    return WORDS[word] << shift | WORDS[word + 1] >> 1 >> (31 - shift);
}

/* The angle is reduced in fixed point, with only those bits of 2 / pi that reach the last two bits
 * of the count of quarter turns, so it is as good at 1e30 as at 1. */
vec2 cosine_and_sine(float a)
{
    if (!is_finite(a))
        return vec2(NAN);
    uint quarters = 0;
    float r = abs(a);
    if (r > PI / 4) {
        int exponent;
        uint m = significand(a, exponent), top, middle, bottom, ignored, carry;
        umulExtended(m, two_over_pi(exponent + 62), bottom, ignored);
        umulExtended(m, two_over_pi(exponent + 30), top, middle);
        middle = uaddCarry(middle, bottom, carry);
        top += m * two_over_pi(exponent - 2) + carry;
        quarters = (top + (1 << 29)) >> 30;
        int fraction = int(top << 2 | middle >> 30);
        r = (float(fraction) + float(middle << 2) * power_of_two(-32)) * power_of_two(-33) * PI;
    }
    vec2 point = circle(quarters, r);
    return vec2(point.x, has_sign(a) ? -point.y : point.y);
}

float angle(float y, float x)
{
    if (is_nan(x) || is_nan(y))
        return NAN;
    float near = min(abs(x), abs(y)), far = max(abs(x), abs(y));
    float slope = far == 0 ? 0 : near == far ? 1 : divide(near, far);
    bool steep = slope > 0.414213562;
    float t = steep ? (slope - 1) / (slope + 1) : slope, s = t * t;
    float tail = 1.0 / 9 + s * (-1.0 / 11 + s * (1.0 / 13 + s * (-1.0 / 15 + s / 17)));
    float turn = t + t * s * (-1.0 / 3 + s * (1.0 / 5 + s * (-1.0 / 7 + s * tail)));
    turn += steep ? PI / 4 : 0;
    turn = abs(y) > abs(x) ? PI / 2 - turn : turn;
    return copy_sign(has_sign(x) ? PI - turn : turn, y);
}

float inverse_trigonometric(uint fn, float a, float b)
{
    precise float square = (1 - a) * (1 + a);
    float other = square < 0 ? NAN : sqrt(square);
    vec2 point = fn == PT_FN_ASIN   ? vec2(other, a)
                 : fn == PT_FN_ACOS ? vec2(a, other)
                 : fn == PT_FN_ATAN ? vec2(1, a)
                                    : vec2(b, a);
    return angle(point.y, point.x);
}

/* From the exponential of half the argument, which does not overflow before the result does. */
float hyperbolic(uint fn, float a)
{
    precise float grown = exponential_minus_one(abs(a) / 2), root = grown + 1;
    precise float rise = 0.5 * root * root, whole = grown * (grown + 2);
    if (abs(a) > 10)
        return fn == PT_FN_SINH ? copy_sign(rise, a) : rise;
    return fn == PT_FN_SINH ? copy_sign(0.5 * (whole + whole / (whole + 1)), a)
                            : rise + 0.25 / rise;
}

float inverse_hyperbolic(uint fn, float a)
{
    float x = abs(a);
    if (fn == PT_FN_ACOSH ? a < 1 : fn == PT_FN_ATANH && x > 1)
        return NAN;
    bool huge = x > 1e9;
    precise float excess = huge                ? x
                           : fn == PT_FN_ASINH ? x + x * x / (1 + sqrt(1 + x * x))
                           : fn == PT_FN_ACOSH ? x - 1 + sqrt((x - 1) * (x + 1))
                                               : 2 * x / (1 - x);
    float size = logarithm_of_one_plus(excess) + (huge ? LN_2 : 0);
    return copy_sign(fn == PT_FN_ATANH ? size / 2 : size, a);
}

float apply_float(uint fn, float a, float b, float c)
{
    switch (int(fn)) {
    case PT_FN_SIGN: return is_nan(a) ? a : a == 0 ? 0 : copy_sign(1, a);
    case PT_FN_POW: return power(a, b);
    case PT_FN_FLOOR: return floor(a);
    case PT_FN_CEIL: return ceil(a);
    case PT_FN_TRUNC: return trunc(a);
    case PT_FN_ROUND_AWAY: return abs(a - trunc(a)) >= 0.5 ? trunc(a) + sign(a) : trunc(a);
    case PT_FN_EXPM1: return exponential_minus_one(a);
    case PT_FN_LOG: return logarithm(a);
    case PT_FN_LOG1P: return logarithm_of_one_plus(a);
    case PT_FN_SIN:
    case PT_FN_COS:
    case PT_FN_TAN: {
        vec2 point = cosine_and_sine(a);
        return fn == PT_FN_SIN ? point.y : fn == PT_FN_COS ? point.x : point.y / point.x;
    }
    case PT_FN_ASIN:
    case PT_FN_ACOS:
    case PT_FN_ATAN:
    case PT_FN_ATAN2: return inverse_trigonometric(fn, a, b);
    case PT_FN_SINH:
    case PT_FN_COSH: return hyperbolic(fn, a);
    case PT_FN_ASINH:
    case PT_FN_ACOSH:
    case PT_FN_ATANH: return inverse_hyperbolic(fn, a);
    default: return apply_real(fn, a, b, c);
    }
}
