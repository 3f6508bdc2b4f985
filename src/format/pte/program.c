/* Opens a .pte file: its header, its segments and the list of its methods. */
#include "format/pte/program.h"

enum { IDENTIFIER_AT = 4, HEADER_AT = 8, PROGRAM_SIZE_AT = 16, SEGMENT_BASE_AT = 24 };

static bool is_program_of_any_version(pt_bytes bytes)
{
    uint64_t tens = pt_bytes_uint(bytes, IDENTIFIER_AT + 2, 1);
    uint64_t ones = pt_bytes_uint(bytes, IDENTIFIER_AT + 3, 1);
    return pt_bytes_match(bytes, IDENTIFIER_AT, "ET") && tens - '0' < 10 && ones - '0' < 10;
}

/* It claims other versions too, in order to say what is wrong with them. */
static bool recognizes(const pt_model_file *file)
{
    return is_program_of_any_version(file->head) ||
           pt_bytes_match(file->head, IDENTIFIER_AT, "BP08");
}

static pteron_status check_identifier(pt_bytes bytes, pteron_error *err)
{
    if (pt_bytes_match(bytes, IDENTIFIER_AT, "ET12"))
        return PTERON_OK;

    if (is_program_of_any_version(bytes))
        return pt_fail(err, PTERON_UNSUPPORTED,
                       "the program has schema version %.4s, and Pteron reads ET12",
                       (const char *)bytes.data + IDENTIFIER_AT);
    return pt_fail(err, PTERON_BAD_MODEL, "the bundle does not hold a .pte file");
}

/* Only a file with segments has the extended header. */
static pteron_status read_header(pt_span whole, pt_bytes head, pt_span *flatbuffer,
                                 uint64_t *segment_base, pteron_error *err)
{
    PT_TRY(check_identifier(head, err));
    bool is_extended = pt_bytes_match(head, HEADER_AT, "eh00");
    uint64_t size = is_extended ? pt_bytes_uint(head, PROGRAM_SIZE_AT, 8) : whole.bytes.size;
    *segment_base = is_extended ? pt_bytes_uint(head, SEGMENT_BASE_AT, 8) : 0;
    if (!pt_span_part(whole, 0, size, flatbuffer))
        return pt_fail(
            err, PTERON_BAD_MODEL,
            "the file is cut short: it has %zu bytes, and its program alone takes %" PRIu64,
            whole.bytes.size, size);
    return PTERON_OK;
}

/* Each method has lists and a name of its own, so together they fit in the file. One that shared
 * them among many methods could make opening it take any amount of time and memory. */
static bool methods_fit(pt_fb_vector plans, size_t file_size)
{
    uint64_t size = 0;
    for (size_t i = 0; i < plans.count && size <= file_size; i++) {
        pt_fb_table plan = pt_fb_child_at(plans, i), trees = pt_fb_child(plan, PLAN_TREES);
        size += pt_fb_list(plan, PLAN_NAME, 1).count + pt_fb_list(trees, TREES_INPUTS, 1).count +
                pt_fb_list(trees, TREES_OUTPUTS, 1).count;
        for (int list = PLAN_VALUES; list <= PLAN_OUTPUTS; list++)
            size += pt_fb_list_span(pt_fb_list(plan, list, 4)).bytes.size;
    }
    return size <= file_size;
}

/* Nothing declares that methods share state. An exporter that was asked to leaves them with two
 * arenas after the unused one, and gives the second the same size in all. */
static bool has_shared_arena(pt_fb_vector plans)
{
    int64_t shared_size = 0;
    for (size_t i = 0; i < plans.count; i++) {
        pt_fb_vector sizes = pt_fb_list(pt_fb_child_at(plans, i), PLAN_ARENA_SIZES, 8);
        if (sizes.count <= PT_PTE_SHARED_ARENA)
            continue;
        int64_t size = pt_fb_int_at(sizes, PT_PTE_SHARED_ARENA);
        if (sizes.count > PT_PTE_SHARED_ARENA + 1 || (shared_size && size != shared_size))
            return false;
        shared_size = size;
    }
    return shared_size > 0;
}

typedef struct named_tensor {
    size_t method;
    pt_aten_declared declared;
    bool is_planned;
} named_tensor;

/* Unplanned state is in memory that the app supplies by name, so equal names mean the same state.
 */
static bool can_share(const named_tensor *a, const named_tensor *b)
{
    return !a->is_planned && !b->is_planned && a->declared.dtype == b->declared.dtype &&
           a->declared.rank == b->declared.rank &&
           memcmp(a->declared.shape, b->declared.shape, sizeof a->declared.shape) == 0;
}

/* The first value of a method that has a name declares the tensor, and the rest are its views. */
static bool note_name(pt_arena *arena, pt_pte_program *program, pt_table *seen, size_t method,
                      pt_fb_table value)
{
    pt_fb_table table = pt_fb_child(value, UNION_TABLE);
    pt_pte_tensor tensor;
    if (pt_fb_u8(value, UNION_TAG) != VALUE_TENSOR || !pt_fb_has(table, TENSOR_EXTRA) ||
        pt_pte_parse_tensor(table, &tensor, NULL) != PTERON_OK || !tensor.name.size)
        return true;

    named_tensor now = {method, tensor.declared, tensor.is_planned};
    named_tensor *before = pt_names_get(seen, tensor.name);
    if (!before) {
        before = pt_arena_copy(arena, &now, sizeof now);
        return before && pt_names_put(seen, arena, tensor.name, before);
    }
    if (before->method == method)
        return true;
    before->method = method;
    return can_share(before, &now) ||
           pt_names_put(&program->private_names, arena, tensor.name, before);
}

static pteron_status find_private_names(pt_arena *arena, pt_pte_program *program,
                                        pt_fb_vector plans, pteron_error *err)
{
    pt_table seen = {0};
    for (size_t method = 0; method < plans.count; method++) {
        pt_fb_vector values = pt_fb_tables(pt_fb_child_at(plans, method), PLAN_VALUES);
        for (size_t i = 0; i < values.count; i++)
            if (!note_name(arena, program, &seen, method, pt_fb_child_at(values, i)))
                return pt_fail_memory(err, sizeof(named_tensor));
    }
    return PTERON_OK;
}

static pteron_status read_methods(pt_model_file *file, pt_pte_program *program, pt_fb_vector plans,
                                  pteron_error *err)
{
    if (!plans.count)
        return pt_fail(err, PTERON_BAD_MODEL, "the program has no methods");
    if (!methods_fit(plans, program->flatbuffer.bytes.size))
        return pt_fail(err, PTERON_BAD_MODEL,
                       "the program's %zu methods are larger than the file that holds them",
                       plans.count);
    uint64_t work_left = pt_pte_work_limit(file);
    for (size_t i = 0; i < plans.count; i++)
        PT_TRY(pt_pte_add_method(file, pt_fb_child_at(plans, i), &work_left, err));
    program->has_shared_arena = has_shared_arena(plans);
    return plans.count > 1 ? find_private_names(&file->arena, program, plans, err) : PTERON_OK;
}

static pteron_status read_program(pt_model_file *file, pt_pte_program *program, pt_span whole,
                                  uint64_t segment_base, pt_fb_table root, pteron_error *err)
{
    PT_TRY(pt_pte_read_segments(&file->arena, whole, segment_base,
                                pt_fb_tables(root, PROGRAM_SEGMENTS), &program->segments, err));
    PT_TRY(pt_pte_read_named_data(file, program, pt_fb_tables(root, PROGRAM_NAMED_DATA), err));
    return read_methods(file, program, pt_fb_tables(root, PROGRAM_PLANS), err);
}

static pteron_status open_program(pt_model_file *file, pteron_error *err)
{
    pt_pte_program *program = PT_NEW(&file->arena, pt_pte_program, 1);
    if (!program)
        return pt_fail_memory(err, sizeof *program);
    file->parsed = program;

    pt_span whole = file->span;
    uint64_t segment_base;
    if (pt_bytes_match(file->head, IDENTIFIER_AT, "BP08"))
        PT_TRY(pt_pte_open_bundle(file, &whole, err));
    PT_TRY(read_header(whole, pt_span_head(whole, file->opening), &program->flatbuffer,
                       &segment_base, err));

    /* Damage reads as zeros, so it is the cause of whatever else was found wrong. */
    pt_fb fb = {program->flatbuffer, file->opening};
    pteron_status status = read_program(file, program, whole, segment_base, pt_fb_root(&fb), err);
    if (fb.damaged)
        return pt_fail(err, PTERON_BAD_MODEL, "the program is damaged or cut short");
    return status;
}

const pt_format pt_format_pte = {"pte", recognizes, open_program, pt_pte_import};
