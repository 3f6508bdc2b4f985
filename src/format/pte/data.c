/* Segments, and the named data of a program and of its .ptd files. */
#include "base/checked.h"
#include "format/pte/program.h"

enum { PTD_IDENTIFIER_AT = 4, PTD_HEADER_AT = 8, PTD_SEGMENT_BASE_AT = 32 };

/* Release 0.7 changed the root table and kept the identifier. */
enum { PTD_SEGMENTS = 1, PTD_NAMED_DATA };
enum { OLD_PTD_TENSORS = 2, OLD_PTD_SEGMENTS, OLD_PTD_NAMED_DATA };
enum { OLD_NAME, OLD_SCALAR_TYPE, OLD_SIZES, OLD_DIM_ORDER, OLD_SEGMENT, OLD_OFFSET };

pteron_status pt_pte_read_segments(pt_arena *arena, pt_span file, uint64_t base, pt_fb_vector list,
                                   pt_pte_segments *out, pteron_error *err)
{
    *out = (pt_pte_segments){PT_NEW(arena, pt_span, list.count), list.count};
    if (!out->at)
        return pt_fail_memory(err, list.count * sizeof(pt_span));
    for (size_t i = 0; i < list.count; i++) {
        pt_fb_table segment = pt_fb_child_at(list, i);
        uint64_t start, size = pt_fb_u64(segment, SEGMENT_SIZE);
        if (size && !(base && pt_checked_add(base, pt_fb_u64(segment, SEGMENT_OFFSET), &start) &&
                      pt_span_part(file, start, size, &out->at[i])))
            return pt_fail(err, PTERON_BAD_MODEL,
                           "the file is cut short: segment %zu, of %" PRIu64
                           " bytes, does not lie within its %zu bytes",
                           i, size, file.bytes.size);
    }
    return PTERON_OK;
}

static pteron_status find_segment(const pt_pte_segments *segments, uint32_t index, pt_span *out,
                                  pteron_error *err)
{
    if (index >= segments->count)
        return pt_fail(err, PTERON_BAD_MODEL, "named data is in segment %" PRIu32 ", of only %zu",
                       index, segments->count);
    *out = segments->at[index];
    return PTERON_OK;
}

/* The first to give a key keeps it. */
static pteron_status add_name(pt_arena *arena, pt_table *names, pt_bytes key, pt_span data,
                              pteron_error *err)
{
    PT_TRY(pt_pte_check_name(key, err));
    if (pt_names_get(names, key))
        return PTERON_OK;
    pt_span *kept = pt_arena_copy(arena, &data, sizeof data);
    return kept && pt_names_put(names, arena, key, kept) ? PTERON_OK
                                                         : pt_fail_memory(err, sizeof data);
}

static pteron_status add_named_segments(pt_arena *arena, pt_table *names, pt_fb_vector list,
                                        const pt_pte_segments *segments, pteron_error *err)
{
    for (size_t i = 0; i < list.count; i++) {
        pt_fb_table entry = pt_fb_child_at(list, i);
        pt_span data;
        PT_TRY(find_segment(segments, pt_fb_u32(entry, NAMED_SEGMENT), &data, err));
        PT_TRY(add_name(arena, names, pt_fb_string(entry, NAMED_KEY), data, err));
    }
    return PTERON_OK;
}

/* Up to release 0.6, tensors shared a segment. */
static pteron_status add_old_tensors(pt_arena *arena, pt_table *names, pt_fb_vector list,
                                     const pt_pte_segments *segments, pteron_error *err)
{
    for (size_t i = 0; i < list.count; i++) {
        pt_fb_table entry = pt_fb_child_at(list, i);
        pt_pte_tensor tensor;
        pt_span segment, data;
        PT_TRY(pt_pte_describe(pt_fb_u8(entry, OLD_SCALAR_TYPE), pt_fb_list(entry, OLD_SIZES, 4),
                               pt_fb_list(entry, OLD_DIM_ORDER, 1), &tensor, err));
        PT_TRY(find_segment(segments, pt_fb_u32(entry, OLD_SEGMENT), &segment, err));
        if (!pt_span_part(segment, pt_fb_u64(entry, OLD_OFFSET), tensor.size, &data))
            return pt_fail(err, PTERON_BAD_MODEL,
                           "tensor %zu, of %" PRIu64 " bytes, does not lie within its segment", i,
                           tensor.size);
        PT_TRY(add_name(arena, names, pt_fb_string(entry, OLD_NAME), data, err));
    }
    return PTERON_OK;
}

static pteron_status add_data_file(pt_model_file *file, pt_table *names, pt_span whole,
                                   pteron_error *err)
{
    pt_arena *arena = &file->arena;
    pt_bytes head = pt_span_head(whole, file->opening);
    if (!pt_bytes_match(head, PTD_IDENTIFIER_AT, "FT01") ||
        !pt_bytes_match(head, PTD_HEADER_AT, "FH01"))
        return pt_fail(err, PTERON_BAD_MODEL, "not a .ptd file, which has FT01FH01 at byte 4");

    pt_fb fb = {whole, file->opening};
    pt_fb_table root = pt_fb_root(&fb);
    bool is_old = pt_fb_has(root, OLD_PTD_SEGMENTS);
    pt_pte_segments segments;
    PT_TRY(pt_pte_read_segments(arena, whole, pt_bytes_uint(head, PTD_SEGMENT_BASE_AT, 8),
                                pt_fb_tables(root, is_old ? OLD_PTD_SEGMENTS : PTD_SEGMENTS),
                                &segments, err));
    if (is_old)
        PT_TRY(add_old_tensors(arena, names, pt_fb_tables(root, OLD_PTD_TENSORS), &segments, err));
    pt_fb_vector named = pt_fb_tables(root, is_old ? OLD_PTD_NAMED_DATA : PTD_NAMED_DATA);
    PT_TRY(add_named_segments(arena, names, named, &segments, err));
    if (fb.damaged)
        return pt_fail(err, PTERON_BAD_MODEL, "the file is damaged or cut short");
    return PTERON_OK;
}

pteron_status pt_pte_read_named_data(pt_model_file *file, pt_pte_program *program,
                                     pt_fb_vector list, pteron_error *err)
{
    PT_TRY(add_named_segments(&file->arena, &program->named_data, list, &program->segments, err));
    for (size_t i = 0; i < file->data_files.count; i++) {
        const pt_data_file *data = &file->data_files.at[i];
        pteron_status status = add_data_file(file, &program->named_data, data->span, err);
        if (status != PTERON_OK) {
            pt_error_prefix(err, "%s", data->name);
            return status;
        }
    }
    return PTERON_OK;
}
