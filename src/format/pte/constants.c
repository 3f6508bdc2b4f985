/* Finds the bytes of constants, initial values and payloads, wherever a release has put them. */
#include "base/names.h"
#include "format/pte/method.h"

static bool in_range(pt_pte_method *m, const char *what, uint64_t index, size_t count)
{
    if (index >= count)
        pt_invalid(m->g, "%s %" PRIu64 " is out of range: there are %zu", what, index, count);
    return index < count;
}

static pt_span segment(pt_pte_method *m, uint32_t index)
{
    const pt_pte_segments *segments = &m->program->segments;
    return in_range(m, "segment", index, segments->count) ? segments->at[index] : (pt_span){0};
}

static pt_bytes inline_buffer(pt_pte_method *m, int field, const char *what, uint32_t index)
{
    pt_fb_vector buffers = pt_fb_tables(m->root, field);
    if (!in_range(m, what, index, buffers.count))
        return (pt_bytes){0};
    return pt_fb_string(pt_fb_child_at(buffers, index), BUFFER_BYTES);
}

static pt_bytes subsegment(pt_pte_method *m, pt_fb_table table, const pt_pte_tensor *tensor)
{
    pt_fb_vector offsets = pt_fb_list(table, SUBSEGMENTS_OFFSETS, 8);
    if (!in_range(m, "constant", tensor->data_index, offsets.count))
        return (pt_bytes){0};
    pt_span part, whole = segment(m, pt_fb_u32(table, SUBSEGMENTS_SEGMENT));
    uint64_t offset = pt_fb_uint_at(offsets, tensor->data_index);
    if (!pt_span_part(whole, offset, tensor->size, &part))
        pt_invalid(m->g,
                   "constant %" PRIu32 " takes %" PRIu64 " bytes from byte %" PRIu64
                   " of a segment that has %zu",
                   tensor->data_index, tensor->size, offset, whole.bytes.size);
    return pt_fb_read(&m->fb, part);
}

pt_bytes pt_pte_named_data(pt_pte_method *m, pt_bytes key)
{
    const pt_span *data = pt_names_get(&m->program->named_data, key);
    if (data)
        return pt_fb_read(&m->fb, *data);
    pt_invalid(m->g,
               "the tensor '%.*s' is stored outside the program%s: pass the .ptd file that was "
               "exported with it",
               PT_NAME(key),
               m->file->data_files.count ? ", and not in the data that was given" : "");
    return (pt_bytes){0};
}

static pt_bytes external_bytes(pt_pte_method *m, const pt_pte_tensor *tensor)
{
    pt_bytes data = pt_pte_named_data(m, tensor->name);
    if (data.size != tensor->size)
        pt_invalid(m->g, "the tensor '%.*s' has %zu bytes in its .ptd file, wanted %" PRIu64,
                   PT_NAME(tensor->name), data.size, tensor->size);
    return data;
}

static pt_bytes tensor_bytes(pt_pte_method *m, const pt_pte_tensor *tensor)
{
    if (!tensor->size)
        return (pt_bytes){0};
    if (tensor->is_external)
        return external_bytes(m, tensor);

    pt_fb_vector initial = pt_fb_tables(m->root, PROGRAM_MUTABLE_SEGMENTS);
    if (tensor->is_planned && initial.count) {
        if (!in_range(m, "mutable segment", tensor->mutable_segment, initial.count))
            return (pt_bytes){0};
        return subsegment(m, pt_fb_child_at(initial, (size_t)tensor->mutable_segment), tensor);
    }

    /* Until September 2024, constants could be inside the flatbuffer. */
    pt_fb_table constants = pt_fb_child(m->root, PROGRAM_CONSTANT_SEGMENT);
    if (!pt_fb_list(constants, SUBSEGMENTS_OFFSETS, 8).count)
        return inline_buffer(m, PROGRAM_CONSTANT_BUFFERS, "constant", tensor->data_index);
    return subsegment(m, constants, tensor);
}

static pt_shape shape_in_memory(pt_graph *g, const pt_pte_tensor *tensor)
{
    pt_aten_declared physical = tensor->declared;
    for (int i = 0; i < physical.rank; i++)
        physical.shape[i] = tensor->declared.shape[tensor->dim_order[i]];
    return pt_pte_shape(g, &physical);
}

pt_value *pt_pte_unpack(pt_graph *g, pt_value *flat, const pt_pte_tensor *tensor)
{
    pt_shape shape = shape_in_memory(g, tensor);
    return pt_from_dim_order(g, pt_reshape(g, flat, &shape), tensor->dim_order,
                             tensor->declared.rank);
}

pt_value *pt_pte_constant(pt_pte_method *m, const pt_pte_tensor *tensor)
{
    pt_shape shape = shape_in_memory(m->g, tensor);
    pteron_dtype dtype = pt_pte_stored_dtype(tensor->declared.dtype);
    return pt_pte_unpack(m->g, pt_constant_in_file(m->g, dtype, &shape, tensor_bytes(m, tensor)),
                         tensor);
}

pt_bytes pt_pte_payload(pt_pte_method *m, pt_fb_table delegate)
{
    pt_fb_table reference = pt_fb_child(delegate, DELEGATE_PAYLOAD);
    uint32_t index = pt_fb_u32(reference, PAYLOAD_INDEX);
    return pt_fb_bool(reference, PAYLOAD_IN_SEGMENT)
               ? pt_fb_read(&m->fb, segment(m, index))
               : inline_buffer(m, PROGRAM_INLINE_PAYLOADS, "payload", index);
}

static pt_value *reorder(pt_graph *g, pt_value *x, const uint8_t *dim_order, int rank, bool undo)
{
    int32_t order[PT_MAX_RANK];
    for (int i = 0; i < PT_MAX_RANK; i++) {
        int axis = i < rank ? dim_order[i] : i;
        order[undo ? axis : i] = undo ? i : axis;
    }
    return pt_transpose(g, x, order);
}

pt_value *pt_to_dim_order(pt_graph *g, pt_value *x, const uint8_t *dim_order, int rank)
{
    return reorder(g, x, dim_order, rank, false);
}

pt_value *pt_from_dim_order(pt_graph *g, pt_value *x, const uint8_t *dim_order, int rank)
{
    return reorder(g, x, dim_order, rank, true);
}
