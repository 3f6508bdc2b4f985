/* LiteRT's fixed-point arithmetic, which is gemmlowp's, rounding for rounding. */
#ifndef PT_FORMAT_TFLITE_BUILTINS_FIXED_POINT_H
#define PT_FORMAT_TFLITE_BUILTINS_FIXED_POINT_H

#include <stdint.h>

/* A real factor, as fraction * 2^(exponent - 31). */
typedef struct pt_multiplier {
    int32_t fraction;
    int exponent;
} pt_multiplier;

pt_multiplier pt_multiplier_of(double real);
int32_t pt_multiply_fixed(int64_t x, pt_multiplier multiplier);

/* Ties go away from zero. */
int64_t pt_shift_rounded(int64_t x, int bits);

int16_t pt_saturate_int16(int64_t x);

/* x has `integer_bits`, at most 6, before its point. The results have none. */
int16_t pt_sigmoid_fixed(int16_t x, int integer_bits);
int16_t pt_tanh_fixed(int16_t x, int integer_bits);

#endif
