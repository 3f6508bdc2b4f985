/* What is true of each element type, and the conversions of the two 16-bit floats. */
#ifndef PT_BASE_DTYPE_H
#define PT_BASE_DTYPE_H

#include "pteron.h"

#include <stdbool.h>

static inline bool pt_is_half(pteron_dtype t)
{
    return t == PTERON_FLOAT16 || t == PTERON_BFLOAT16;
}

static inline bool pt_is_float(pteron_dtype t)
{
    return pt_is_half(t) || t == PTERON_FLOAT32 || t == PTERON_FLOAT64;
}

static inline bool pt_is_complex(pteron_dtype t)
{
    return t == PTERON_COMPLEX64 || t == PTERON_COMPLEX128;
}

/* Narrower than a byte. */
static inline bool pt_is_packed(pteron_dtype t)
{
    return t >= PTERON_INT4 && t <= PTERON_UINT2;
}

/* Bool is not one. */
static inline bool pt_is_integer(pteron_dtype t)
{
    return (t >= PTERON_INT8 && t <= PTERON_UINT64) || pt_is_packed(t);
}

/* Bytes an element; 0 for a packed type. */
static inline size_t pt_dtype_size(pteron_dtype t)
{
    return (size_t)pteron_dtype_bits(t) / 8;
}

/* The range of an integer type or of bool. That of uint64 is cut at INT64_MAX. */
int64_t pt_dtype_min(pteron_dtype t);
int64_t pt_dtype_max(pteron_dtype t);

/* The type that arithmetic on `t` is done in: float32 for a half, 8 bits for a packed type, the
 * type of the two parts for a complex one, and otherwise `t`. */
pteron_dtype pt_compute_dtype(pteron_dtype t);

/* The bytes that a dense tensor takes. False if an extent is negative or the size overflows. */
bool pt_dense_bytes(pteron_dtype dtype, int rank, const int64_t *shape, size_t *bytes);

/* Narrowing rounds to nearest, ties to even. */
float pt_f16_to_f32(uint16_t half);
uint16_t pt_f32_to_f16(float value);
float pt_bf16_to_f32(uint16_t half);
uint16_t pt_f32_to_bf16(float value);

#endif
