/* The functions of float32 that networks use, which is all that an epilogue may.
 *
 * Vulkan promises little of GLSL's own: nothing about NaN, and errors that grow with the argument.
 * So NaN is recognised by its bits, and `precise` marks where the order of operations matters. */

#define INFINITY uintBitsToFloat(0x7f800000)
#define NAN uintBitsToFloat(0x7fc00000)

uint magnitude_bits(float a)
{
    return floatBitsToUint(a) & 0x7fffffff;
}

bool is_nan(float a)
{
    return magnitude_bits(a) > 0x7f800000;
}

bool is_finite(float a)
{
    return magnitude_bits(a) < 0x7f800000;
}

bool is_minus_infinity(float a)
{
    return floatBitsToUint(a) == 0xff800000;
}

bool has_sign(float a)
{
    return floatBitsToInt(a) < 0;
}

float copy_sign(float a, float b)
{
    return uintBitsToFloat(magnitude_bits(a) | (floatBitsToUint(b) & 0x80000000));
}

float power_of_two(int n)
{
    return intBitsToFloat((n + 127) << 23);
}

/* In two steps, for powers that no float holds. */
float times_power_of_two(float a, int n)
{
    precise float product = a * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
    return product;
}

float minimum(float a, float b)
{
    return is_nan(a) ? a : is_nan(b) ? b : min(a, b);
}

float maximum(float a, float b)
{
    return is_nan(a) ? a : is_nan(b) ? b : max(a, b);
}

/* A GPU divides by multiplying with a reciprocal, so that 21 / 7 may fall short of 3. Halves of 12
 * bits multiply exactly, which gives the remainder that corrects it. Scaling keeps the
 * reciprocal and the halves from being subnormal, which a device may flush. */
float divide(float a, float b)
{
    float scale = abs(b) > 1e37 ? 0.25 : min(abs(a), abs(b)) < 1e-25 ? power_of_two(40) : 1;
    precise float top = a * scale, bottom = b * scale, q = top / bottom;
    float q_high = uintBitsToFloat(floatBitsToUint(q) & 0xfffff000);
    float b_high = uintBitsToFloat(floatBitsToUint(bottom) & 0xfffff000);
    precise float q_low = q - q_high, b_low = bottom - b_high;
    precise float rest = top - q_high * b_high - q_high * b_low - q_low * b_high - q_low * b_low;
    precise float better = q + rest / bottom;
    return is_finite(better) && abs(q) > 1e-30 ? better : q;
}

/* exp(r) - 1, for r within a half of 0. */
float exponential_series(float r)
{
    float tail = 1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040 + r * (1.0 / 40320)));
    return r + r * r * (1.0 / 2 + r * (1.0 / 6 + r * (1.0 / 24 + r * tail)));
}

float exponential(float a)
{
    float x = clamp(a, -110, 90), n = roundEven(x * 1.44269504);
    precise float r = x - n * 0.693359375 + n * 2.12194440e-4;
    float y = times_power_of_two(1 + exponential_series(r), int(n));
    return is_nan(a) ? a : y;
}

/* The hardware's exponential, for the weights of a softmax: `a` is at most 0, and only weights that
 * are too small to matter lose precision. A branch here would make a driver delay loads. */
float decay(float a)
{
    return mix(mix(exp(a), 0, a < -87), a, is_nan(a));
}

/* A score's weight beside the greatest. Minus infinity weighs nothing, even beside itself. */
float weight_of(float score, float peak)
{
    return mix(decay(score - peak), 0, is_minus_infinity(score));
}

float exponential_minus_one(float a)
{
    return abs(a) < 0.5 ? exponential_series(a) : exponential(a) - 1;
}

float hyperbolic_tangent(float a)
{
    float grown = exponential_minus_one(2 * min(abs(a), 10));
    return is_nan(a) ? a : abs(a) > 9.1 ? sign(a) : copy_sign(grown / (grown + 2), a);
}

float sigmoid(float a)
{
    float small = exponential(-abs(a));
    return (has_sign(a) ? small : 1) / (1 + small);
}

/* 1 - erf(x) for x >= 0, within 1.5e-7: Abramowitz and Stegun, 7.1.26. */
float error_tail(float x)
{
    float t = 1 / (1 + 0.3275911 * x);
    float series = -0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429));
    return t * (0.254829592 + t * series) * decay(-x * x);
}

float error_function(float a)
{
    float s = a * a, tail = -1.0 / 42 + s * (1.0 / 216 - s / 1320);
    float series = 1 + s * (-1.0 / 3 + s * (1.0 / 10 + s * tail));
    return abs(a) < 0.5 ? 1.12837917 * a * series : copy_sign(1 - error_tail(abs(a)), a);
}

float gelu(float a)
{
    float tail = 0.5 * error_tail(abs(a) * 0.707106781);
    return a * (has_sign(a) ? tail : 1 - tail);
}

/* A whole number within an integer dtype of at most 16 bits. NaN gives 0. */
float quantize(uint dtype, float a, float scale, float zero)
{
    float levels = power_of_two(1 << width_of(dtype));
    float lowest = IS_AMONG(dtype, SIGNED) ? -levels / 2 : 0;
    precise float level = roundEven(a * scale) + zero;
    return is_nan(level) ? 0 : trunc(clamp(level, lowest, lowest + levels - 1));
}

/* The host's list of what an epilogue may hold, in program.c, follows this. */
float apply_real(uint fn, float a, float b, float c)
{
    switch (int(fn)) {
    case PT_FN_DEQUANTIZE: return (a - c) * b;
    case PT_FN_ABS: return abs(a);
    case PT_FN_NEG: return uintBitsToFloat(floatBitsToUint(a) ^ 0x80000000);
    case PT_FN_ADD: return a + b;
    case PT_FN_SUB: return a - b;
    case PT_FN_MUL: return a * b;
    case PT_FN_FMA: return a * b + c;
    case PT_FN_DIV: return divide(a, b);
    case PT_FN_MIN: return minimum(a, b);
    case PT_FN_MAX: return maximum(a, b);
    case PT_FN_CLAMP: return minimum(maximum(a, b), c);
    case PT_FN_ROUND: return roundEven(a);
    case PT_FN_SQRT: return a < 0 ? NAN : sqrt(a);
    case PT_FN_RSQRT: return a < 0 ? NAN : a == 0 ? copy_sign(INFINITY, a) : inversesqrt(a);
    case PT_FN_EXP: return exponential(a);
    case PT_FN_TANH: return hyperbolic_tangent(a);
    case PT_FN_ERF: return error_function(a);
    case PT_FN_SIGMOID: return sigmoid(a);
    case PT_FN_SILU: return a * sigmoid(a);
    case PT_FN_GELU: return gelu(a);
    case PT_FN_GELU_TANH: return a * sigmoid(1.59576912 * (a + 0.044715 * a * a * a));
    case PT_FN_HARDSWISH: return a * (clamp(a + 3, 0, 6) * (1.0 / 6));
    default: return a; /* A cast from a narrow integer. */
    }
}
