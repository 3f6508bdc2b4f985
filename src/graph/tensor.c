#include "graph/tensor.h"

#include <string.h>

pt_tensor pt_tensor_dense(void *data, pteron_dtype dtype, int rank, const int64_t *shape)
{
    pt_tensor t = {.data = data, .dtype = dtype, .rank = rank};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        t.shape[axis] = shape[axis];
        t.stride[axis] = shape[axis] == 1 ? 0 : stride;
        stride *= shape[axis];
    }
    return t;
}

int64_t pt_tensor_count(const pt_tensor *t)
{
    int64_t count = 1;
    for (int axis = 0; axis < t->rank; axis++)
        count *= t->shape[axis];
    return count;
}

bool pt_tensor_is_dense(const pt_tensor *t)
{
    int64_t stride = 1;
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        if (t->shape[axis] != 1 && t->stride[axis] != stride)
            return pt_tensor_count(t) == 0;
        stride *= t->shape[axis];
    }
    return true;
}

static int64_t load_packed(const pt_tensor *t, int64_t position)
{
    int bits = pteron_dtype_bits(t->dtype);
    int64_t bit = position * bits, lowest = pt_dtype_min(t->dtype);
    int64_t field = ((const uint8_t *)t->data)[bit / 8] >> bit % 8 & ((1 << bits) - 1);
    return (field ^ -lowest) + lowest;
}

static void store_packed(const pt_tensor *t, int64_t position, int64_t value)
{
    int bits = pteron_dtype_bits(t->dtype);
    int64_t bit = position * bits;
    uint64_t mask = ((1U << bits) - 1) << bit % 8;
    uint8_t *byte = (uint8_t *)t->data + bit / 8;
    *byte = (uint8_t)((*byte & ~mask) | ((uint64_t)value << bit % 8 & mask));
}

pt_number pt_tensor_load(const pt_tensor *t, int64_t position)
{
    const void *data = t->data;
    switch (t->dtype) {
    case PTERON_BOOL: return (pt_number){.i = ((const uint8_t *)data)[position] != 0};
    case PTERON_INT8: return (pt_number){.i = ((const int8_t *)data)[position]};
    case PTERON_UINT8: return (pt_number){.i = ((const uint8_t *)data)[position]};
    case PTERON_INT16: return (pt_number){.i = ((const int16_t *)data)[position]};
    case PTERON_UINT16: return (pt_number){.i = ((const uint16_t *)data)[position]};
    case PTERON_INT32: return (pt_number){.i = ((const int32_t *)data)[position]};
    case PTERON_UINT32: return (pt_number){.i = ((const uint32_t *)data)[position]};
    case PTERON_INT64:
    case PTERON_UINT64: return (pt_number){.i = ((const int64_t *)data)[position]};
    case PTERON_FLOAT16: return (pt_number){.f = pt_f16_to_f32(((const uint16_t *)data)[position])};
    case PTERON_BFLOAT16:
        return (pt_number){.f = pt_bf16_to_f32(((const uint16_t *)data)[position])};
    case PTERON_FLOAT32: return (pt_number){.f = ((const float *)data)[position]};
    case PTERON_FLOAT64: return (pt_number){.f = ((const double *)data)[position]};
    default: return (pt_number){.i = load_packed(t, position)};
    }
}

double pt_tensor_load_real(const pt_tensor *t, int64_t position)
{
    pt_number value = pt_tensor_load(t, position);
    if (pt_is_float(t->dtype))
        return value.f;
    return t->dtype == PTERON_UINT64 ? (double)(uint64_t)value.i : (double)value.i;
}

void pt_tensor_store(const pt_tensor *t, int64_t position, pt_number value)
{
    void *data = t->data;
    switch (t->dtype) {
    case PTERON_BOOL: ((uint8_t *)data)[position] = value.i != 0; break;
    case PTERON_INT8:
    case PTERON_UINT8: ((uint8_t *)data)[position] = (uint8_t)value.i; break;
    case PTERON_INT16:
    case PTERON_UINT16: ((uint16_t *)data)[position] = (uint16_t)value.i; break;
    case PTERON_INT32:
    case PTERON_UINT32: ((uint32_t *)data)[position] = (uint32_t)value.i; break;
    case PTERON_INT64:
    case PTERON_UINT64: ((int64_t *)data)[position] = value.i; break;
    case PTERON_FLOAT16: ((uint16_t *)data)[position] = pt_f32_to_f16((float)value.f); break;
    case PTERON_BFLOAT16: ((uint16_t *)data)[position] = pt_f32_to_bf16((float)value.f); break;
    case PTERON_FLOAT32: ((float *)data)[position] = (float)value.f; break;
    case PTERON_FLOAT64: ((double *)data)[position] = value.f; break;
    default: store_packed(t, position, value.i);
    }
}

void pt_tensor_copy(const pt_tensor *from, void *to)
{
    int64_t count = pt_tensor_count(from), index[PT_MAX_RANK] = {0};
    size_t size = pt_dtype_size(from->dtype);
    if (count && size && pt_tensor_is_dense(from)) {
        memmove(to, pt_tensor_start(from), (size_t)count * size);
        return;
    }
    pt_tensor dense = {.data = to, .dtype = from->dtype};
    int outer = from->rank ? from->rank - 1 : 0;
    int64_t length = from->rank ? from->shape[outer] : 1, step = from->stride[outer];
    for (int64_t done = 0; done < count; pt_index_next(index, from->shape, outer)) {
        int64_t position = pt_tensor_position(from, index);
        for (int64_t i = 0; i < length; i++, done++, position += step) {
            if (size)
                memcpy((char *)to + done * size, (const char *)from->data + position * size, size);
            else
                store_packed(&dense, done, load_packed(from, position));
        }
    }
}
