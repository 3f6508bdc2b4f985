/* Expands a sparse constant.
 *
 * The file walks the tensor level by level. A level is an axis, or the inside of a block on an
 * axis, and is either dense or lists the coordinates that are present, as a CSR matrix does. */
#include "base/checked.h"
#include "format/tflite/tensor.h"

enum { SPARSITY_ORDER, SPARSITY_BLOCKED_AXES, SPARSITY_LEVELS };
enum { LEVEL_FORMAT = 0, LEVEL_DENSE_SIZE = 1, LEVEL_SEGMENTS_KIND = 2, LEVEL_INDICES_KIND = 4 };
enum { FORMAT_DENSE = 0 };

enum { MAX_LEVELS = 2 * PT_MAX_RANK };
#define MAX_DENSE_BYTES ((size_t)1 << 30)

typedef struct level {
    bool is_dense;
    uint64_t extent, stride;
    pt_fb_vector segments, indices;
} level;

typedef struct expansion {
    level levels[MAX_LEVELS];
    size_t level_count, element_size;
    pt_bytes values; /* Those that are not yet placed. */
    uint8_t *dense;
} expansion;

/* A union of vectors of int32, uint16 and uint8. */
static pt_fb_vector index_vector(pt_fb_table table, int kind_field)
{
    static const size_t widths[] = {1, 4, 2, 1};
    size_t width = widths[pt_fb_u8(table, kind_field) % PT_COUNT(widths)];
    return pt_fb_list(pt_fb_child(table, kind_field + 1), 0, width);
}

static bool read_levels(pt_fb_table sparsity, const pt_shape *shape, expansion *e)
{
    pt_fb_vector order = pt_fb_list(sparsity, SPARSITY_ORDER, 4);
    pt_fb_vector blocked = pt_fb_list(sparsity, SPARSITY_BLOCKED_AXES, 4);
    pt_fb_vector tables = pt_fb_tables(sparsity, SPARSITY_LEVELS);
    size_t rank = (size_t)shape->rank;
    e->level_count = rank + blocked.count;
    if (blocked.count > rank || order.count != e->level_count || tables.count != order.count)
        return false;

    level *by_axis[MAX_LEVELS] = {0};
    for (size_t i = 0; i < order.count; i++) {
        uint64_t axis = pt_fb_uint_at(order, i);
        if (axis >= order.count || by_axis[axis])
            return false;
        pt_fb_table table = pt_fb_child_at(tables, i);
        by_axis[axis] = &e->levels[i];
        e->levels[i] = (level){.is_dense = pt_fb_u8(table, LEVEL_FORMAT) == FORMAT_DENSE,
                               .extent = pt_fb_u32(table, LEVEL_DENSE_SIZE),
                               .segments = index_vector(table, LEVEL_SEGMENTS_KIND),
                               .indices = index_vector(table, LEVEL_INDICES_KIND)};
    }
    uint64_t stride = 1;
    for (size_t axis = rank; axis-- && by_axis[axis];) {
        by_axis[axis]->extent = (uint64_t)shape->dim[axis]->offset;
        by_axis[axis]->stride = stride;
        stride *= by_axis[axis]->extent;
    }
    for (size_t i = 0; i < blocked.count; i++) {
        uint64_t axis = pt_fb_uint_at(blocked, i);
        level *inner = by_axis[rank + i], *outer = axis < rank ? by_axis[axis] : NULL;
        if (!inner || !outer || !inner->extent || outer->extent % inner->extent)
            return false;
        inner->stride = outer->stride;
        outer->stride *= inner->extent;
        outer->extent /= inner->extent;
    }
    return true;
}

/* `parent` counts the entries of the level above. Coordinates must ascend, so no element is visited
 * twice. */
static bool expand(expansion *e, size_t depth, uint64_t parent, uint64_t position)
{
    if (depth == e->level_count) {
        if (e->values.size < e->element_size)
            return false;
        memcpy(e->dense + position * e->element_size, e->values.data, e->element_size);
        e->values = (pt_bytes){e->values.data + e->element_size, e->values.size - e->element_size};
        return true;
    }
    const level *l = &e->levels[depth];
    if (!l->is_dense && parent + 1 >= l->segments.count)
        return false;
    uint64_t first = l->is_dense ? parent * l->extent : pt_fb_uint_at(l->segments, (size_t)parent);
    uint64_t end = l->is_dense ? first + l->extent : pt_fb_uint_at(l->segments, (size_t)parent + 1);
    if (!l->is_dense && end > l->indices.count)
        return false;
    for (uint64_t entry = first, least = 0; entry < end; entry++) {
        uint64_t at = l->is_dense ? entry - first : pt_fb_uint_at(l->indices, (size_t)entry);
        if (at < least || at >= l->extent ||
            !expand(e, depth + 1, entry, position + at * l->stride))
            return false;
        least = at + 1;
    }
    return true;
}

pt_value *pt_tfl_densify(const pt_tfl_tensor *t, const pt_shape *shape, pt_bytes values)
{
    pt_graph *g = t->scope->importer->g;
    expansion e = {.element_size = pt_dtype_size(t->dtype), .values = values};
    size_t size;
    if (!pt_checked_mul(pt_shape_product(g, shape, 0, shape->rank)->offset, e.element_size,
                        &size) ||
        !size || size > MAX_DENSE_BYTES)
        return pt_unsupported(g,
                              "sparse tensor %zu is empty, packed or too large, wanted whole bytes "
                              "and at most 1 GiB of them",
                              t->index);
    e.dense = pt_graph_ok(g) ? PT_KEEP(g, uint8_t, size) : NULL;
    if (!e.dense)
        return g->stand_in;
    if (!read_levels(pt_fb_child(t->table, TENSOR_SPARSITY), shape, &e) || !expand(&e, 0, 0, 0))
        return pt_invalid(g, "the indices of sparse tensor %zu do not fit its shape and values",
                          t->index);
    return pt_constant_kept(g, t->dtype, shape, (pt_bytes){e.dense, size});
}
