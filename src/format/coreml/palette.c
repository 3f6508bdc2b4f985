#include "format/coreml/palette.h"

/* Bounds how much larger than its indices a weight can be. */
enum { MOST_VECTOR_BYTES = 64 };

typedef struct expansion {
    pt_tensor table, indices;
    const uint8_t *palettes;
    unsigned bits;
    size_t entries, vector_size;

    /* The extents of a block on the first `axes` axes. The rest of it is `run` indices in a row. */
    int64_t block[PT_MAX_RANK], run;
    int axes;

    uint8_t *vectors;
    int64_t done;
} expansion;

static inline bool copy_run(expansion *e, size_t palette, size_t size)
{
    const uint8_t *stream = e->indices.data;
    const uint8_t *from = e->palettes + palette * e->entries * size;
    uint8_t *to = e->vectors + (size_t)e->done * size;
    int64_t first = e->indices.offset + e->done, end = first + e->run;
    for (int64_t i = first; i < end; i++, to += size) {
        size_t index = pt_mil_field(stream, (uint64_t)i, e->bits);
        if (index >= e->entries)
            return false;
        memcpy(to, from + index * size, size);
    }
    e->done += e->run;
    return true;
}

/* `palette` numbers the block among those of the axes before `axis`. */
static bool expand(expansion *e, int axis, size_t palette)
{
    /* With a constant size, the usual copy of one half is no call. */
    if (axis == e->axes)
        return e->vector_size == sizeof(uint16_t) ? copy_run(e, palette, sizeof(uint16_t))
                                                  : copy_run(e, palette, e->vector_size);
    size_t blocks = (size_t)e->table.shape[axis];
    for (size_t block = 0; block < blocks; block++)
        for (int64_t i = 0; i < e->block[axis]; i++)
            if (!expand(e, axis + 1, palette * blocks + block))
                return false;
    return true;
}

static bool divide_into_blocks(expansion *e)
{
    for (int axis = 0; axis < e->indices.rank; axis++) {
        if (e->indices.shape[axis] % e->table.shape[axis])
            return false;
        e->block[axis] = e->indices.shape[axis] / e->table.shape[axis];
    }
    e->run = 1;
    for (e->axes = e->indices.rank; e->axes > 0; e->axes--) {
        e->run *= e->block[e->axes - 1];
        e->block[e->axes - 1] = 1;
        if (e->table.shape[e->axes - 1] > 1)
            break;
    }
    return true;
}

static bool read_plain(const pt_value *v, pt_tensor *out)
{
    return pt_constant_tensor(v, out) && pt_tensor_is_dense(out) && pt_tensor_count(out) > 0;
}

static bool prepare(expansion *e, const pt_value *table, const pt_value *indices)
{
    if (!read_plain(table, &e->table) || !read_plain(indices, &e->indices))
        return false;
    e->palettes = pt_tensor_start(&e->table);
    e->bits = (unsigned)pteron_dtype_bits(indices->dtype);
    e->entries = (size_t)e->table.shape[e->indices.rank];
    e->vector_size = (size_t)e->table.shape[e->indices.rank + 1] * pt_dtype_size(table->dtype);
    return e->palettes && pt_is_integer(indices->dtype) && e->bits <= 8 &&
           pt_dtype_min(indices->dtype) == 0 && e->vector_size > 0 &&
           e->vector_size <= MOST_VECTOR_BYTES && divide_into_blocks(e);
}

pt_value *pt_mil_expand_palettes(pt_graph *g, const pt_value *table, const pt_value *indices)
{
    expansion e = {0};
    if (!pt_graph_ok(g) || !prepare(&e, table, indices))
        return NULL;
    pt_shape shape = indices->shape;
    pt_shape_push(g, &shape, pt_dim(g, table, -1));
    size_t count = (size_t)pt_tensor_count(&e.indices);
    e.vectors = pt_allocate_zeroed(&g->keep.allocator, count, e.vector_size);
    pt_graph_check_memory(g, e.vectors != NULL);
    if (!e.vectors)
        return g->stand_in;

    /* A copy, unlike a kept constant, is freed once nothing needs it. */
    pt_bytes bytes = {e.vectors, count * e.vector_size};
    pt_value *vectors = expand(&e, 0, 0) ? pt_constant_copy(g, table->dtype, &shape, bytes) : NULL;
    pt_release(&g->keep.allocator, e.vectors);
    return vectors;
}
