#include "vulkan/pack.h"

#include "base/checked.h"

/* A constant seen as a matrix. */
typedef struct matrix {
    pt_tensor column; /* The first one. It has at least one axis. */
    int64_t column_stride;
    int64_t depth, columns, quads; /* The last two are of one group. */
} matrix;

static matrix matrix_of(const pt_tensor *source, const pt_vk_recipe *recipe)
{
    matrix m = {{source->data, source->dtype, 1, source->offset, {1}}};
    for (int axis = 0, kept = 0; axis < source->rank; axis++) {
        if (axis == recipe->column_axis)
            continue;
        m.column.shape[kept] = source->shape[axis];
        m.column.stride[kept] = source->stride[axis];
        m.column.rank = ++kept;
    }
    m.column_stride = source->stride[recipe->column_axis];
    m.depth = pt_tensor_count(&m.column);
    m.columns = source->shape[recipe->column_axis] / recipe->groups;
    m.quads = pt_ceil_div(m.columns, 4);
    return m;
}

size_t pt_vk_packed_size(const pt_tensor *source, const pt_vk_recipe *recipe)
{
    int64_t count = pt_tensor_count(source);
    if (recipe->layout != PT_VK_VERBATIM) {
        matrix m = matrix_of(source, recipe);
        count = m.depth * recipe->groups * m.quads * 4;
    }
    return (size_t)pt_ceil_div(count * pteron_dtype_bits(recipe->dtype), 8);
}

/* Elements of a packed type are merged into memory that starts zeroed. */
static inline void move_element(const pt_tensor *from, int64_t position, const pt_tensor *to,
                                int64_t target, int bits)
{
    const uint8_t *source = from->data;
    uint8_t *bytes = to->data;
    if (from->dtype == PTERON_FLOAT32 && to->dtype == PTERON_FLOAT16) {
        uint16_t half = pt_f32_to_f16(((const float *)from->data)[position]);
        memcpy(bytes + 2 * target, &half, 2);
    } else if (from->dtype != to->dtype) {
        pt_number value = pt_tensor_load(from, position);
        pt_tensor_store(to, target, pt_fn_evaluate(PT_FN_CAST, from->dtype, to->dtype, &value));
    } else if (bits == 32) {
        memcpy(bytes + 4 * target, source + 4 * position, 4);
    } else if (bits > 8) {
        memcpy(bytes + target * (bits / 8), source + position * (bits / 8), (size_t)bits / 8);
    } else {
        unsigned level = source[position * bits >> 3] >> (position * bits & 7) & ((1U << bits) - 1);
        bytes[target * bits >> 3] |= (uint8_t)(level << (target * bits & 7));
    }
}

/* Up to four columns from `first`, whose rows go `step` apart from `target` on. */
static void pack_quad(const matrix *m, int64_t first, int64_t count, const pt_tensor *to,
                      int64_t target, int64_t step)
{
    const pt_tensor *from = &m->column;
    int last = from->rank - 1;
    int bits = pteron_dtype_bits(to->dtype);
    int64_t index[PT_MAX_RANK] = {0};
    do {
        int64_t position = pt_tensor_position(from, index) + first * m->column_stride;
        for (int64_t k = 0; k < from->shape[last]; k++) {
            for (int64_t i = 0; i < count; i++)
                move_element(from, position + i * m->column_stride, to, target + i, bits);
            position += from->stride[last];
            target += step;
        }
    } while (pt_index_next(index, from->shape, last));
}

void pt_vk_pack(const pt_tensor *source, const pt_vk_recipe *recipe, uint8_t *to)
{
    size_t size = pt_vk_packed_size(source, recipe);
    if (size == 0)
        return;
    if (recipe->layout == PT_VK_VERBATIM) {
        memcpy(to, source->data, size);
        return;
    }
    memset(to, 0, size);
    matrix m = matrix_of(source, recipe);
    pt_tensor packed = {to, recipe->dtype};
    bool in_panels = recipe->layout == PT_VK_PANELS;
    int64_t all_quads = recipe->groups * m.quads;
    for (int64_t quad = 0; quad < all_quads; quad++) {
        int64_t column = quad % m.quads * 4;
        pack_quad(&m, quad / m.quads * m.columns + column, pt_min(m.columns - column, 4), &packed,
                  4 * quad * (in_panels ? m.depth : 1), in_panels ? 4 : 4 * all_quads);
    }
}
