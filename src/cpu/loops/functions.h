/* Elementary functions of vectors. The polynomials are minimax fits, highest power first. Each
 * function is within a few units in the last place, and treats infinities and NaN as libm does. */
#ifndef PT_CPU_LOOPS_FUNCTIONS_H
#define PT_CPU_LOOPS_FUNCTIONS_H

#include "cpu/loops/simd.h"

#define LOG2_E 1.44269504F
#define LN2_HIGH 0x1.62e4p-1F /* Short enough that its products with exponents are exact. */
#define LN2_LOW 0x1.7f7d1cp-20F
#define ROUNDER 0x1.8p23F /* Adding it leaves the nearest integer in a float's low bits. */

enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127 };

INLINE vf v_horner(vf x, const float *coefficients, size_t count)
{
    vf sum = v_splat(coefficients[0]);
    UNROLLED
    for (size_t i = 1; i < count; i++)
        sum = v_fma(sum, x, v_splat(coefficients[i]));
    return sum;
}

#define POLYNOMIAL(x, ...)                                                                         \
    v_horner((x), (const float[]){__VA_ARGS__}, PT_COUNT(((const float[]){__VA_ARGS__})))

/* x = n ln 2 + r. */
typedef struct v_exponential {
    vf shifted; /* n + EXPONENT_BIAS + ROUNDER */
    vf excess;  /* e^r - 1 */
} v_exponential;

INLINE v_exponential v_split_exp(vf x, float low, float high)
{
    x = v_clamp(x, v_splat(low), v_splat(high));
    vf shifted = v_fma(x, v_splat(LOG2_E), v_splat(ROUNDER + EXPONENT_BIAS));
    vf n = shifted - (ROUNDER + EXPONENT_BIAS);
    vf r = v_fma(n, v_splat(-LN2_LOW), v_fma(n, v_splat(-LN2_HIGH), x));
    vf tail = POLYNOMIAL(r, 0.00139473623F, 0.00836712401F, 0.0416662693F, 0.16666539F, 0.5F);
    return (v_exponential){shifted, v_fma(tail, r * r, r)};
}

/* 2^n, which is 0 for n = -127 and infinite for n = 128. */
INLINE vf v_power_of_two(vf shifted)
{
    return (vf)((vu)shifted << MANTISSA_BITS);
}

/* Scales in two steps, to reach the subnormals and the top of the range. */
INLINE vf v_exp(vf x)
{
    v_exponential e = v_split_exp(x, -104, 89);
    vu twice_biased = (vu)e.shifted - (vu)v_splat(ROUNDER - EXPONENT_BIAS);
    vu half = twice_biased >> 1;
    return (e.excess + 1) * v_power_of_two((vf)half) * v_power_of_two((vf)(twice_biased - half));
}

/* e^x, except that it is 0 below 2^-126.5 and infinite above 2^127.5. */
INLINE vf v_exp_normal(vf x)
{
    v_exponential e = v_split_exp(x, -88, 88.7F);
    return (e.excess + 1) * v_power_of_two(e.shifted);
}

/* 2^x for x <= 0, flushed in the same way. */
INLINE vf v_exp2_negative(vf x)
{
    x = v_max(v_splat(-EXPONENT_BIAS), x);
    vf shifted = x + (ROUNDER + EXPONENT_BIAS);
    vf r = x - (shifted - (ROUNDER + EXPONENT_BIAS));
    return v_power_of_two(shifted) * POLYNOMIAL(r, 0.00132647238F, 0.00967151299F, 0.0555073358F,
                                                0.240222424F, 0.693147004F, 1);
}

INLINE vf v_expm1(vf x)
{
    v_exponential e = v_split_exp(x, -88, 88);
    vf power = v_power_of_two(e.shifted);
    return v_select(x > 88, v_exp(x), v_fma(power, e.excess, power - 1));
}

/* 1 + e^-x, which is infinite above 2^127.5. Every activation of the sigmoid's family divides by
 * it, so it is spelled out in the fewest steps. */
INLINE vf v_one_plus_decay(vf x)
{
    x = v_clamp(x, v_splat(-88.7F), v_splat(88));
    vf shifted = v_fma(x, v_splat(-LOG2_E), v_splat(ROUNDER + EXPONENT_BIAS));
    vf n = shifted - (ROUNDER + EXPONENT_BIAS);
    vf r = v_fma(n, v_splat(LN2_LOW), v_fma(n, v_splat(LN2_HIGH), x));
    vf decay = POLYNOMIAL(r, -0.00829031318F, 0.0418979302F, -0.166676357F, 0.499991506F,
                          -0.999999702F, 1);
    return v_fma(decay, v_power_of_two(shifted), v_splat(1));
}

INLINE vf v_sigmoid(vf x)
{
    return 1 / v_one_plus_decay(x);
}

INLINE vf v_silu(vf x)
{
    return x / v_one_plus_decay(x);
}

INLINE vf v_tanh(vf x)
{
    vf size = v_abs(x), square = x * x;
    vf series = POLYNOMIAL(square, -0.00576319033F, 0.0206969008F, -0.0537598208F, 0.133317247F,
                           -0.333332956F);
    vf near = v_fma(series * square, size, size), far = 1 - 2 / v_one_plus_decay(-2 * size);
    return v_with_sign(v_select(size < 0.625F, near, far), x);
}

INLINE vf v_erf(vf x)
{
    vf size = v_abs(x);
    vf series = POLYNOMIAL(x * x, 7.8891193e-05F, -0.000802084105F, 0.00518953521F, -0.0268544443F,
                           0.112836003F, -0.37612626F, 0.128379166F);
    vf log_rest = POLYNOMIAL(size, -0.00159414159F, 0.0208345316F, -0.126461804F, -0.94623524F,
                             -1.61072075F, -0.00423950097F);
    vf near = v_fma(series, size, size), far = 1 - v_exp2_negative(log_rest);
    return v_with_sign(v_select(size < 1, near, far), x);
}

/* x times the normal distribution function. The error is in units of x's last place. */
INLINE vf v_gelu(vf x)
{
    vf tail = v_exp2_negative(POLYNOMIAL(v_abs(x), -1.428313e-06F, 2.35578773e-05F, -0.00011719187F,
                                         -0.000286083261F, 0.00723268138F, -0.0525941029F,
                                         -0.45918265F, -1.15110731F, -1));
    return x * v_select(x < 0, tail, 1 - tail);
}

/* (1 + tanh u) / 2 is sigmoid 2u. */
INLINE vf v_gelu_tanh(vf x)
{
    return x / v_one_plus_decay(x * POLYNOMIAL(x * x, 0.0713548163F, 1.59576912F));
}

INLINE vf v_hardswish(vf x)
{
    return x * v_clamp(v_fma(x, v_splat(1.0F / 6), v_splat(0.5F)), v_splat(0), v_splat(1));
}

/* x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). */
INLINE vf v_log(vf x)
{
    vi is_tiny = x < 0x1p-126F;
    vu bits = (vu)v_select(is_tiny, x * 0x1p23F, x);
    vi exponent = (vi)(bits - (vu)v_splat(0.70710678F)) >> MANTISSA_BITS;
    vf f = (vf)(bits - ((vu)exponent << MANTISSA_BITS)) - 1;
    vf n = v_to_float(exponent - (is_tiny & MANTISSA_BITS));
    vf series = POLYNOMIAL(f, -0.0786537752F, 0.128791735F, -0.131253093F, 0.141814247F,
                           -0.166249692F, 0.200022817F, -0.250007957F, 0.333333164F, -0.5F);
    vf log = v_fma(n, v_splat(LN2_HIGH), v_fma(n, v_splat(LN2_LOW), v_fma(series, f * f, f)));
    vf special = v_select(x == 0, v_splat(-INFINITY), v_select(x < 0, v_splat(NAN), x));
    return v_select((x > 0) & (x < INFINITY), log, special);
}

/* The quotient makes up for what rounding 1 + x loses. */
INLINE vf v_log1p(vf x)
{
    vf sum = x + 1;
    return v_select((sum == 1) | (x == INFINITY), x, v_log(sum) * (x / (sum - 1)));
}

/* sin(x + quarters * pi / 2). Pi / 2 comes in pieces whose multiples are exact up to the limit,
 * beyond which a lane is left to libm. */
INLINE vf v_sine(vf x, uint32_t quarters)
{
    vf shifted = v_fma(x, v_splat(0.636619772F), v_splat(ROUNDER)), n = shifted - ROUNDER;
    vf r = v_fma(n, v_splat(-0x1.fb4p-12F), v_fma(n, v_splat(-0x1.92p0F), x));
    r = v_fma(n, v_splat(-0x1.68c234p-39F), v_fma(n, v_splat(-0x1.444p-24F), r));
    vf square = r * r;
    vf odd = r * POLYNOMIAL(square, -0.000195108383F, 0.00833213143F, -0.166666538F, 1);
    vf even = POLYNOMIAL(square, 2.44312032e-05F, -0.0013887306F, 0.0416666456F, -0.5F, 1);
    vu quadrant = (vu)shifted + quarters;
    vf result = (vf)((vu)v_select((quadrant & 1) == 0, odd, even) ^ (quadrant & 2) << 30);
    vi is_large = v_abs(x) > 12800;
    if (v_any(is_large))
        for (int i = 0; i < LANES; i++)
            if (is_large[i])
                result[i] = quarters ? cosf(x[i]) : sinf(x[i]);
    return result;
}

#endif
