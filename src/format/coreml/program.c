#include "format/coreml/program.h"

#include "base/checked.h"

static const pt_mil_element elements[] = {
    {"bool", 1, 0, 8, PTERON_BOOL},       {"string", 2, 0, 0, PTERON_NO_DTYPE},
    {"fp16", 10, 1, 16, PTERON_FLOAT16},  {"fp32", 11, 2, 32, PTERON_FLOAT32},
    {"fp64", 12, 0, 64, PTERON_FLOAT64},  {"bf16", 13, 5, 16, PTERON_BFLOAT16},
    {"int8", 21, 4, 8, PTERON_INT8},      {"int16", 22, 6, 16, PTERON_INT16},
    {"int32", 23, 14, 32, PTERON_INT32},  {"int64", 24, 0, 64, PTERON_INT64},
    {"int4", 25, 8, 4, PTERON_INT4},      {"uint8", 31, 3, 8, PTERON_UINT8},
    {"uint16", 32, 7, 16, PTERON_UINT16}, {"uint32", 33, 15, 32, PTERON_UINT32},
    {"uint64", 34, 0, 64, PTERON_UINT64}, {"uint4", 35, 11, 4, PTERON_UINT4},
    {"uint2", 36, 10, 2, PTERON_UINT2},   {"uint1", 37, 9, 1, PTERON_UINT8},
    {"uint6", 38, 13, 6, PTERON_UINT8},   {"uint3", 39, 12, 3, PTERON_UINT8},
};

const pt_mil_element *pt_mil_element_named(pt_bytes name)
{
    for (size_t i = 0; i < PT_COUNT(elements); i++)
        if (pt_bytes_equal(name, elements[i].name))
            return &elements[i];
    return NULL;
}

const pt_mil_element *pt_mil_element_numbered(uint64_t number)
{
    for (size_t i = 0; i < PT_COUNT(elements); i++)
        if (elements[i].number == number)
            return &elements[i];
    return NULL;
}

const pt_mil_argument *pt_mil_find_argument(const pt_mil_operation *operation,
                                            const char *parameter)
{
    for (size_t i = 0; i < operation->arguments.count; i++)
        if (pt_bytes_equal(operation->arguments.at[i].parameter, parameter))
            return &operation->arguments.at[i];
    return NULL;
}

void pt_mil_reject(pt_mil_reader *r, pteron_status status, const char *format, ...)
{
    if (!pt_mil_reading(r))
        return;
    va_list args;
    va_start(args, format);
    pt_error_vset(&r->error, status, format, args);
    va_end(args);
}

bool pt_mil_check_memory(pt_mil_reader *r, bool got)
{
    if (!got)
        pt_mil_reject(r, PTERON_NO_MEMORY, "out of memory while reading an ML Program");
    return got;
}

void *pt_mil_allocate(pt_mil_reader *r, size_t count, size_t size)
{
    void *memory = pt_arena_allocate(r->arena, count, size);
    pt_mil_check_memory(r, memory != NULL);
    return memory;
}

bool pt_mil_check_depth(pt_mil_reader *r, int depth)
{
    if (depth > PT_MIL_MAX_NESTING)
        pt_mil_reject(r, PTERON_UNSUPPORTED, "blocks or types are nested more than %d deep",
                      PT_MIL_MAX_NESTING);
    return pt_mil_reading(r);
}

void pt_mil_add_function(pt_mil_reader *r, pt_mil_function *function)
{
    pt_mil_check_memory(r, pt_names_put(&r->program.functions, r->arena, function->name, function));
}

void pt_mil_add_axis(pt_mil_reader *r, pt_mil_type *type, int64_t extent)
{
    if (type->rank == PT_MAX_RANK)
        pt_mil_reject(r, PTERON_UNSUPPORTED, "a tensor has more than %d axes", PT_MAX_RANK);
    else if (extent < PT_MIL_UNKNOWN)
        pt_mil_reject(r, PTERON_BAD_MODEL, "a tensor has an extent of %" PRId64, extent);
    else if (type->rank != PT_MIL_UNKNOWN)
        type->shape[type->rank++] = extent;
}

void pt_mil_make_list(pt_mil_reader *r, pt_mil_type *type, int64_t length)
{
    pt_mil_type item = *type;
    type->kind = item.kind == PT_MIL_TENSOR ? PT_MIL_LIST : PT_MIL_OTHER;
    type->rank = item.rank == PT_MIL_UNKNOWN ? PT_MIL_UNKNOWN : 0;
    pt_mil_add_axis(r, type, length);
    for (int axis = 0; axis < item.rank; axis++)
        pt_mil_add_axis(r, type, item.shape[axis]);
}

static bool count_elements(const pt_mil_type *type, size_t *count)
{
    *count = 1;
    for (int axis = 0; axis < type->rank; axis++)
        if (type->shape[axis] < 0 || !pt_checked_mul(*count, type->shape[axis], count))
            return false;
    return type->rank >= 0 && *count <= SIZE_MAX / 128; /* So that its bits can be counted. */
}

pt_mil_literal *pt_mil_new_literal(pt_mil_reader *r, const pt_mil_type *type)
{
    pt_mil_literal *literal = PT_MIL_NEW(r, pt_mil_literal);
    if (!literal)
        return NULL;
    literal->type = *type;
    if (type->kind != PT_MIL_OTHER && !type->element)
        pt_mil_reject(r, PTERON_UNSUPPORTED, "a constant has an element type that is unknown");
    else if (type->kind != PT_MIL_OTHER && !count_elements(type, &literal->count))
        pt_mil_reject(r, PTERON_BAD_MODEL, "a constant has an open or impossible shape");
    return pt_mil_reading(r) ? literal : NULL;
}

bool pt_mil_reserve(pt_mil_reader *r, pt_mil_literal *literal, size_t source_size)
{
    size_t size = (literal->count * (size_t)literal->type.element->bits + 7) / 8;
    if (literal->count > source_size)
        pt_mil_reject(r, PTERON_BAD_MODEL, "a constant lacks some of its %zu elements",
                      literal->count);
    else if (literal->type.element->bits)
        literal->data = (pt_bytes){pt_mil_allocate(r, size, 1), size};
    else
        literal->strings = pt_mil_allocate(r, literal->count, sizeof(pt_bytes));
    return pt_mil_reading(r);
}

void pt_mil_store(pt_mil_literal *literal, size_t index, pt_number number)
{
    const pt_mil_element *element = literal->type.element;
    uint8_t *data = (uint8_t *)literal->data.data;
    if (element->bits >= 8) {
        pt_tensor elements_of = {.data = data, .dtype = element->dtype};
        pt_tensor_store(&elements_of, (int64_t)index, number);
        return;
    }
    for (int bit = 0; bit < element->bits; bit++) {
        size_t at = index * (size_t)element->bits + (size_t)bit;
        data[at / 8] |= (uint8_t)(((uint64_t)number.i >> bit & 1) << at % 8);
    }
}

void pt_mil_refer(pt_mil_reader *r, pt_mil_literal *literal, pt_bytes path, uint64_t offset)
{
    pt_mil_weight_file *file = pt_names_get(&r->weight_paths, path);
    if (!file) {
        file = PT_MIL_NEW(r, pt_mil_weight_file);
        if (!file)
            return;
        file->path = path;
        pt_mil_check_memory(r, pt_names_put(&r->weight_paths, r->arena, path, file));
        PT_MIL_PUSH(r, &r->program.weight_files, file);
    }
    literal->file = file;
    literal->offset = offset;
}
