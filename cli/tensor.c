#include "tensor.h"

#include <math.h>
#include <string.h>

/* A 16-bit float: a sign bit, then the exponent, then `fraction_bits`. */
typedef struct half_format {
    int fraction_bits;
    int bias;
} half_format;

static const half_format FLOAT16 = {10, 15}, BFLOAT16 = {7, 127};
enum { HALF_SIGN = 0x8000 };

static double from_half(unsigned bits, half_format f)
{
    int exponent = (int)(bits & (HALF_SIGN - 1U)) >> f.fraction_bits;
    double fraction = ldexp(bits & ((1U << f.fraction_bits) - 1), -f.fraction_bits);
    double sign = bits & HALF_SIGN ? -1 : 1;
    if (exponent > 2 * f.bias)
        return fraction == 0 ? sign * INFINITY : NAN;
    return sign * (exponent ? ldexp(1 + fraction, exponent - f.bias) : ldexp(fraction, 1 - f.bias));
}

/* A significand that rounds up to 2 carries into the exponent, as it should. */
static uint16_t to_half(double value, half_format f)
{
    double infinity = ldexp(2 * f.bias + 1, f.fraction_bits);
    double magnitude = fmin(fabs(value), ldexp(2, f.bias));
    int exponent = (int)fmax(logb(magnitude), 1 - f.bias);
    double bits = ldexp(exponent + f.bias - 1, f.fraction_bits) +
                  nearbyint(ldexp(magnitude, f.fraction_bits - exponent));
    return (uint16_t)((value < 0 ? HALF_SIGN : 0) + (isnan(value) ? infinity + 1 : bits));
}

pteron_tensor new_tensor(pteron_dtype dtype, int rank, const int64_t *shape)
{
    pteron_tensor t = {.dtype = dtype, .rank = rank};
    memcpy(t.shape, shape, (size_t)rank * sizeof *shape);
    size_t bytes = pteron_tensor_bytes(&t);
    if (bytes > PTRDIFF_MAX || pteron_dtype_bits(dtype) < 8)
        refuse("cannot make a tensor of %s", tensor_type(&t).text);
    t.data = allocate(bytes, 1);
    return t;
}

phrase tensor_type(const pteron_tensor *t)
{
    return type_phrase(t->dtype, t->rank, t->shape);
}

size_t element_count(const pteron_tensor *t)
{
    size_t count = 1;
    for (int i = 0; i < t->rank; i++)
        count *= (size_t)t->shape[i];
    return count;
}

bool is_float(pteron_dtype dtype)
{
    return dtype >= PTERON_FLOAT16 && dtype <= PTERON_COMPLEX128;
}

size_t numbers_per_element(pteron_dtype dtype)
{
    return dtype == PTERON_COMPLEX64 || dtype == PTERON_COMPLEX128 ? 2 : 1;
}

size_t number_count(const pteron_tensor *t)
{
    return element_count(t) * numbers_per_element(t->dtype);
}

/* A bundled test case lies in its file, where it need not be aligned. */
#define LOAD(type) (*(type *)memcpy(&(type){0}, (type *)t->data + index, sizeof(type)))

double get_number(const pteron_tensor *t, size_t index)
{
    switch (t->dtype) {
    case PTERON_BOOL:
    case PTERON_UINT8: return LOAD(uint8_t);
    case PTERON_INT8: return LOAD(int8_t);
    case PTERON_INT16: return LOAD(int16_t);
    case PTERON_UINT16: return LOAD(uint16_t);
    case PTERON_INT32: return LOAD(int32_t);
    case PTERON_UINT32: return LOAD(uint32_t);
    case PTERON_INT64: return (double)LOAD(int64_t);
    case PTERON_UINT64: return (double)LOAD(uint64_t);
    case PTERON_FLOAT16: return from_half(LOAD(uint16_t), FLOAT16);
    case PTERON_BFLOAT16: return from_half(LOAD(uint16_t), BFLOAT16);
    case PTERON_FLOAT32:
    case PTERON_COMPLEX64: return LOAD(float);
    case PTERON_FLOAT64:
    case PTERON_COMPLEX128: return LOAD(double);
    default: refuse("cannot show a tensor of %s", tensor_type(t).text);
    }
}

/* The upper bound is the last double below 2^bits, which truncates to the largest integer. */
static double saturate(double value, int bits, bool is_signed)
{
    double limit = ldexp(1, bits);
    return fmin(fmax(nearbyint(value), is_signed ? -limit : 0), nextafter(limit, 0));
}

#define STORE(type, number) (((type *)t->data)[index] = (type)(number))

void set_number(pteron_tensor *t, size_t index, double value)
{
    switch (t->dtype) {
    case PTERON_BOOL: STORE(uint8_t, saturate(value, 1, false)); break;
    case PTERON_INT8: STORE(int8_t, saturate(value, 7, true)); break;
    case PTERON_UINT8: STORE(uint8_t, saturate(value, 8, false)); break;
    case PTERON_INT16: STORE(int16_t, saturate(value, 15, true)); break;
    case PTERON_UINT16: STORE(uint16_t, saturate(value, 16, false)); break;
    case PTERON_INT32: STORE(int32_t, saturate(value, 31, true)); break;
    case PTERON_UINT32: STORE(uint32_t, saturate(value, 32, false)); break;
    case PTERON_INT64: STORE(int64_t, saturate(value, 63, true)); break;
    case PTERON_UINT64: STORE(uint64_t, saturate(value, 64, false)); break;
    case PTERON_FLOAT16: STORE(uint16_t, to_half(value, FLOAT16)); break;
    case PTERON_BFLOAT16: STORE(uint16_t, to_half(value, BFLOAT16)); break;
    case PTERON_FLOAT32:
    case PTERON_COMPLEX64: STORE(float, value); break;
    default: STORE(double, value); break;
    }
}

double get_real(const pteron_tensor *t, const pteron_tensor_info *info, size_t index)
{
    double number = get_number(t, index);
    return info->scale == 0 ? number : info->scale * (number - info->zero_point);
}

void set_real(pteron_tensor *t, const pteron_tensor_info *info, size_t index, double value)
{
    set_number(t, index, info->scale == 0 ? value : value / info->scale + info->zero_point);
}
