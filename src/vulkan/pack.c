#include "vulkan/pack.h"

#include "base/checked.h"

/* A constant seen as a matrix. */
typedef struct matrix {
    pt_tensor column; /* The first one. It has at least one axis. */
    int64_t column_stride;
    int64_t depth, columns, quads;      /* The last two are of one group. */
    int64_t packed_depth, packed_quads; /* With their padding. */
} matrix;

/* Where the elements of four columns go. The depth is cut into stretches, those into octets, and
 * each part adds to the position. */
typedef struct spread {
    int64_t start;
    int64_t columns[4], steps[8];
    int64_t octet, stretch;
    int64_t octets; /* In a stretch. */
} spread;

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
    m.packed_quads = m.quads = pt_ceil_div(m.columns, 4);
    m.packed_depth = m.depth;
    if (recipe->layout == PT_VK_LANES) {
        pt_vk_lane_sizes size = pt_vk_lane_sizes_of(recipe->mates);
        m.packed_quads = pt_ceil_div(m.quads, size.teams) * size.teams;
        m.packed_depth = pt_ceil_div(m.depth, size.stretch) * size.stretch;
    }
    return m;
}

size_t pt_vk_packed_size(const pt_tensor *source, const pt_vk_recipe *recipe)
{
    int64_t count = pt_tensor_count(source);
    if (recipe->layout != PT_VK_VERBATIM) {
        matrix m = matrix_of(source, recipe);
        count = m.packed_depth * recipe->groups * m.packed_quads * 4;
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

static spread spread_evenly(int64_t start, int64_t step)
{
    spread s = {start, {0, 1, 2, 3}, .stretch = 8 * step, .octets = 1};
    for (size_t i = 0; i < PT_COUNT(s.steps); i++)
        s.steps[i] = (int64_t)i * step;
    return s;
}

/* A team has the four columns, and each of its mates an octet of a stretch. Of a lane's four
 * vectors, the first two have the octet's first half, and every other one the first two columns. */
static spread spread_over_lanes(const matrix *m, int mates, int64_t quad)
{
    pt_vk_lane_sizes size = pt_vk_lane_sizes_of(mates);
    int64_t team = quad % size.teams, vector = 8 * size.lanes;
    return (spread){
        .start = 4 * (quad - team) * m->packed_depth + 8 * team * mates,
        .columns = {0, 2, vector, vector + 2},
        .steps = {0, 1, 4, 5, 2 * vector, 2 * vector + 1, 2 * vector + 4, 2 * vector + 5},
        .octet = 8,
        .stretch = 4 * vector,
        .octets = mates,
    };
}

/* `quad` counts those of all the groups, with their padding. */
static spread spread_of(const matrix *m, const pt_vk_recipe *recipe, int64_t quad)
{
    switch (recipe->layout) {
    case PT_VK_LANES: return spread_over_lanes(m, recipe->mates, quad);
    case PT_VK_PANELS: return spread_evenly(4 * quad * m->depth, 4);
    default: return spread_evenly(4 * quad, 4 * m->quads * recipe->groups);
    }
}

/* Up to four columns from `first`. */
static void pack_quad(const matrix *m, int64_t first, int64_t count, const pt_tensor *to, spread s)
{
    const pt_tensor *from = &m->column;
    int last = from->rank - 1;
    int bits = pteron_dtype_bits(to->dtype);
    int64_t index[PT_MAX_RANK] = {0}, step = 0, octet = 0;
    do {
        int64_t position = pt_tensor_position(from, index) + first * m->column_stride;
        for (int64_t k = 0; k < from->shape[last]; k++) {
            int64_t target = s.start + octet * s.octet + s.steps[step];
            for (int64_t i = 0; i < count; i++)
                move_element(from, position + i * m->column_stride, to, target + s.columns[i],
                             bits);
            position += from->stride[last];
            step = (step + 1) % 8;
            if (step == 0 && ++octet == s.octets) {
                octet = 0;
                s.start += s.stretch;
            }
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
    for (int64_t group = 0; group < recipe->groups; group++) {
        for (int64_t quad = 0; quad < m.quads; quad++)
            pack_quad(&m, group * m.columns + 4 * quad, pt_min(m.columns - 4 * quad, 4), &packed,
                      spread_of(&m, recipe, group * m.packed_quads + quad));
    }
}
