/* The element-level plumbing of the scalar references. */
#include "graph/ops/reference.h"

#include <math.h>
#include <string.h>

bool pt_row_next(const pt_tensor *t, int axis, int64_t *index)
{
    return pt_index_next(index + axis + 1, t->shape + axis + 1, t->rank - axis - 1) ||
           pt_index_next(index, t->shape, axis);
}

void pt_move_element(const pt_tensor *from, const int64_t *from_index, const pt_tensor *to,
                     const int64_t *to_index)
{
    if (pt_is_packed(from->dtype)) {
        pt_store_at(to, to_index, pt_load_at(from, from_index));
        return;
    }
    int64_t size = (int64_t)pt_dtype_size(from->dtype);
    memcpy((char *)to->data + pt_tensor_position(to, to_index) * size,
           (const char *)from->data + pt_tensor_position(from, from_index) * size, (size_t)size);
}

void pt_store_result(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                     const int64_t *index, pt_number value)
{
    if (node->map) {
        const pt_tensor *others = in + pt_op_row(node->op)->max_inputs;
        pt_number operands[PT_MAP_OPERANDS] = {{.f = (float)value.f}};
        for (int i = 1; i < node->map->operand_count; i++)
            operands[i] = pt_load_at(&others[i - 1], index);
        value = pt_map_evaluate(node->map, operands);
    }
    pt_store_at(out, index, value);
}

pt_number pt_combine_identity(pt_combine combine, pteron_dtype dtype)
{
    bool is_float = pt_is_float(dtype);
    if (combine == PT_COMBINE_MAX)
        return is_float ? (pt_number){.f = -INFINITY} : (pt_number){.i = pt_dtype_min(dtype)};
    if (combine == PT_COMBINE_MIN && is_float)
        return (pt_number){.f = INFINITY};
    if (combine == PT_COMBINE_MIN)
        return (pt_number){.i = dtype == PTERON_UINT64 ? -1 : pt_dtype_max(dtype)};
    int neutral = combine == PT_COMBINE_PRODUCT;
    return is_float ? (pt_number){.f = neutral} : (pt_number){.i = neutral};
}

pt_number pt_combine_numbers(pt_combine combine, pteron_dtype dtype, pt_number a, pt_number b)
{
    static const pt_fn functions[] = {
        [PT_COMBINE_SUM] = PT_FN_ADD,  [PT_COMBINE_PRODUCT] = PT_FN_MUL,
        [PT_COMBINE_MIN] = PT_FN_MIN,  [PT_COMBINE_MAX] = PT_FN_MAX,
        [PT_COMBINE_MEAN] = PT_FN_ADD,
    };
    if (combine == PT_COMBINE_SET)
        return b;
    pteron_dtype wide = pt_is_float(dtype) ? PTERON_FLOAT64 : dtype;
    return pt_fn_evaluate(functions[combine], wide, wide, (pt_number[]){a, b});
}

bool pt_number_is_nan(pteron_dtype dtype, pt_number a)
{
    return pt_is_float(dtype) && isnan(a.f);
}

bool pt_number_less(pteron_dtype dtype, pt_number a, pt_number b)
{
    if (pt_is_float(dtype))
        return a.f < b.f;
    return dtype == PTERON_UINT64 ? (uint64_t)a.i < (uint64_t)b.i : a.i < b.i;
}

double pt_row_dot(pt_row a, pt_row b)
{
    double sum = 0;
    if (a.tensor->dtype != PTERON_FLOAT32 || b.tensor->dtype != PTERON_FLOAT32) {
        for (int64_t i = 0; i < a.length; i++)
            sum += pt_row_load(a, i).f * pt_row_load(b, i).f;
        return sum;
    }
    /* A whole network spends its time here, so float32 is read directly. */
    const float *left = a.tensor->data;
    const float *right = b.tensor->data;
    for (int64_t i = 0; i < a.length; i++)
        sum += (double)left[a.start + i * a.stride] * right[b.start + i * b.stride];
    return sum;
}
