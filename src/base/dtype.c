#include "base/dtype.h"

#include "base/checked.h"
#include "base/error.h"

#include <string.h>

typedef struct dtype_row {
    const char *name;
    int bits;
    pteron_dtype compute;
    int64_t min, max;
} dtype_row;

static const dtype_row dtypes[] = {
    [PTERON_NO_DTYPE] = {"unknown", 0, PTERON_NO_DTYPE, 0, 0},
    [PTERON_BOOL] = {"bool", 8, PTERON_BOOL, 0, 1},
    [PTERON_INT8] = {"int8", 8, PTERON_INT8, INT8_MIN, INT8_MAX},
    [PTERON_UINT8] = {"uint8", 8, PTERON_UINT8, 0, UINT8_MAX},
    [PTERON_INT16] = {"int16", 16, PTERON_INT16, INT16_MIN, INT16_MAX},
    [PTERON_UINT16] = {"uint16", 16, PTERON_UINT16, 0, UINT16_MAX},
    [PTERON_INT32] = {"int32", 32, PTERON_INT32, INT32_MIN, INT32_MAX},
    [PTERON_UINT32] = {"uint32", 32, PTERON_UINT32, 0, UINT32_MAX},
    [PTERON_INT64] = {"int64", 64, PTERON_INT64, INT64_MIN, INT64_MAX},
    [PTERON_UINT64] = {"uint64", 64, PTERON_UINT64, 0, INT64_MAX},
    [PTERON_FLOAT16] = {"float16", 16, PTERON_FLOAT32, 0, 0},
    [PTERON_BFLOAT16] = {"bfloat16", 16, PTERON_FLOAT32, 0, 0},
    [PTERON_FLOAT32] = {"float32", 32, PTERON_FLOAT32, 0, 0},
    [PTERON_FLOAT64] = {"float64", 64, PTERON_FLOAT64, 0, 0},
    [PTERON_COMPLEX64] = {"complex64", 64, PTERON_FLOAT32, 0, 0},
    [PTERON_COMPLEX128] = {"complex128", 128, PTERON_FLOAT64, 0, 0},
    [PTERON_INT4] = {"int4", 4, PTERON_INT8, -8, 7},
    [PTERON_UINT4] = {"uint4", 4, PTERON_UINT8, 0, 15},
    [PTERON_INT2] = {"int2", 2, PTERON_INT8, -2, 1},
    [PTERON_UINT2] = {"uint2", 2, PTERON_UINT8, 0, 3},
};

static const dtype_row *row(pteron_dtype t)
{
    return &dtypes[(size_t)t < PT_COUNT(dtypes) ? t : PTERON_NO_DTYPE];
}

const char *pteron_dtype_name(pteron_dtype dtype)
{
    return row(dtype)->name;
}

int pteron_dtype_bits(pteron_dtype dtype)
{
    return row(dtype)->bits;
}

int64_t pt_dtype_min(pteron_dtype t)
{
    return row(t)->min;
}

int64_t pt_dtype_max(pteron_dtype t)
{
    return row(t)->max;
}

pteron_dtype pt_compute_dtype(pteron_dtype t)
{
    return row(t)->compute;
}

bool pt_dense_bytes(pteron_dtype dtype, int rank, const int64_t *shape, size_t *bytes)
{
    int64_t bits = pteron_dtype_bits(dtype);
    bool empty = false;
    *bytes = 0;
    if (!bits || rank < 0 || rank > PTERON_MAX_RANK)
        return false;
    /* An empty tensor's other extents must multiply too, since its strides are their products. */
    for (int i = 0; i < rank; i++) {
        empty |= shape[i] == 0;
        if (shape[i] < 0 || !pt_checked_mul(bits, pt_max(shape[i], 1), &bits))
            return false;
    }
    return empty || pt_checked_add(pt_ceil_div(bits, 8), 0, bytes);
}

size_t pteron_tensor_bytes(const pteron_tensor *tensor)
{
    size_t bytes;
    return tensor && pt_dense_bytes(tensor->dtype, tensor->rank, tensor->shape, &bytes) ? bytes
                                                                                        : SIZE_MAX;
}

static uint32_t to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float pt_f16_to_f32(uint16_t half)
{
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fffU;
    if (magnitude >= 0x7c00) /* Infinity or NaN. */
        return from_bits(sign | 0x7f800000 | magnitude << 13);
    if (magnitude < 0x400) /* Subnormal. */
        return from_bits(sign | to_bits((float)magnitude * 0x1p-24F));
    return from_bits(sign | ((magnitude << 13) + ((127U - 15) << 23)));
}

uint16_t pt_f32_to_f16(float value)
{
    uint32_t sign = to_bits(value) >> 16 & 0x8000, magnitude = to_bits(value) & 0x7fffffff;
    if (magnitude > 0x7f800000)
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= to_bits(65520.0F))
        return (uint16_t)(sign | 0x7c00);
    if (magnitude < to_bits(0x1p-14F)) /* Floats next to 0.5 are a subnormal half's step apart. */
        return (uint16_t)(sign | (to_bits(from_bits(magnitude) + 0.5F) - to_bits(0.5F)));
    magnitude += 0xfff + (magnitude >> 13 & 1);
    return (uint16_t)(sign | (magnitude - ((127U - 15) << 23)) >> 13);
}

float pt_bf16_to_f32(uint16_t half)
{
    return from_bits((uint32_t)half << 16);
}

uint16_t pt_f32_to_bf16(float value)
{
    uint32_t bits = to_bits(value);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
