#include "format/tflite/builtins/fixed_point.h"

#include "base/checked.h"

#include <math.h>
#include <stdlib.h>

/* With 15 bits after the point, 1 is out of reach by a step. With 13 it is not. */
enum { ONE = INT16_MAX, ONE_Q13 = 1 << 13 };

pt_multiplier pt_multiplier_of(double real)
{
    int exponent;
    double fraction = round(ldexp(frexp(real, &exponent), 31));
    if (fraction == 0x1p31) {
        fraction /= 2;
        exponent++;
    }
    if (!isfinite(real) || exponent < -31)
        return (pt_multiplier){0};
    return (pt_multiplier){(int32_t)fraction, exponent};
}

int64_t pt_shift_rounded(int64_t x, int bits)
{
    return bits ? (x + ((int64_t)1 << (bits - 1)) - (x < 0)) >> bits : x;
}

/* It rounds twice: after the product, with ties going up, and after the shift. */
int32_t pt_multiply_fixed(int64_t x, pt_multiplier multiplier)
{
    int left = (int)pt_min(pt_max(multiplier.exponent, 0), 31);
    int64_t raised = (int32_t)((uint32_t)x << left);
    int64_t product = (raised * multiplier.fraction + (1 << 30)) >> 31;
    return (int32_t)pt_shift_rounded(product, (int)pt_max(-multiplier.exponent, 0));
}

int16_t pt_saturate_int16(int64_t x)
{
    return (int16_t)pt_min(pt_max(x, INT16_MIN), INT16_MAX);
}

static int32_t times(int32_t a, int32_t b)
{
    return pt_saturate_int16((a * b + (1 << 14)) >> 15);
}

/* For x from -1/4 to before 0: Taylor's series around -1/8, to the fourth power. */
static int32_t exp_near_zero(int32_t x)
{
    enum { EXP_OF_CENTER = 28918, THIRD = 10923, EIGHTH = 1 << 12 };
    int32_t d = x + EIGHTH, d2 = times(d, d);
    int32_t upper = times((int32_t)pt_shift_rounded(times(d2, d2), 2) + times(d2, d), THIRD);
    int32_t series = d + (int32_t)pt_shift_rounded(upper + d2, 1);
    return pt_saturate_int16(EXP_OF_CENTER + times(EXP_OF_CENTER, series));
}

/* For x below 0. Whole quarters are taken off, and put back as one factor for each bit. */
static int32_t exp_of_negative(int32_t x, int integer_bits)
{
    /* exp(-1/4), exp(-1/2), exp(-1), exp(-2) and so on. */
    static const int32_t factors[] = {25520, 19875, 12055, 4435, 600, 11, 0, 0, 0, 0};
    int32_t quarter = 1 << (13 - integer_bits), rest = (x & (quarter - 1)) - quarter;
    int32_t result = exp_near_zero(rest * (1 << integer_bits));
    for (int32_t bit = 0, quarters = (rest - x) / quarter; quarters; bit++, quarters >>= 1)
        if (quarters & 1)
            result = times(result, factors[bit]);
    return result;
}

/* 2 / (1 + x), with 13 bits after the point, by three of Newton's steps. */
static int32_t two_over_one_plus(int32_t x)
{
    enum { START = 23130, SLOPE = -15420 }; /* 48/17 and -32/17. */
    int32_t half = (x + ONE + 1) / 2, y = START + times(half, SLOPE);
    for (int step = 0; step < 3; step++)
        y += pt_saturate_int16(4 * times(y, ONE_Q13 - times(half, y)));
    return y;
}

int16_t pt_sigmoid_fixed(int16_t x, int integer_bits)
{
    if (!x)
        return 1 << 14;
    int16_t y = pt_saturate_int16(2 * two_over_one_plus(exp_of_negative(-abs(x), integer_bits)));
    return (int16_t)(x > 0 ? y : ONE - y);
}

int16_t pt_tanh_fixed(int16_t x, int integer_bits)
{
    if (!x)
        return 0;
    int32_t ratio = two_over_one_plus(exp_of_negative(-abs(x), integer_bits + 1));
    int16_t y = pt_saturate_int16(4 * (ratio - ONE_Q13));
    return (int16_t)(x > 0 ? y : -y);
}
