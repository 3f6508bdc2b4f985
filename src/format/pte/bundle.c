/* Bundled programs (.bpte): a .pte file, with inputs and expected outputs for its methods. */
#include "format/pte/program.h"

enum { BUNDLE_SUITES = 1, BUNDLE_PROGRAM };
enum { SUITE_METHOD, SUITE_CASES };
enum { CASE_INPUTS, CASE_OUTPUTS };
enum { BUNDLED_TENSOR = 1, BUNDLED_INT, BUNDLED_BOOL, BUNDLED_DOUBLE };
enum { BUNDLED_SCALAR_TYPE, BUNDLED_SIZES, BUNDLED_DATA, BUNDLED_DIM_ORDER };

/* Tables can be shared, so a small file could otherwise describe any amount of data. */
enum { MEMORY_PER_FILE_BYTE = 16 };

typedef struct bundle {
    pt_model_file *file;
    uint64_t memory_left;
    pteron_error *err;
} bundle;

static pteron_status allocate(bundle *b, uint64_t size, void **out)
{
    if (size > b->memory_left)
        return pt_fail(b->err, PTERON_BAD_MODEL,
                       "the bundle's test cases are far larger than the file that holds them");
    b->memory_left -= size;
    *out = pt_arena_allocate(&b->file->arena, 1, (size_t)size);
    return *out ? PTERON_OK : pt_fail_memory(b->err, size);
}

/* The API's tensors are row-major, and the bundle's are in their dim order. */
static void copy_row_major(const pt_pte_tensor *tensor, pt_bytes data, void *to)
{
    const pt_aten_declared *declared = &tensor->declared;
    int64_t stride = (int64_t)pt_dtype_size(declared->dtype), index[PT_MAX_RANK] = {0};
    size_t width = (size_t)stride;
    pt_tensor bytes = {.rank = declared->rank};
    for (int i = declared->rank; i--;) {
        bytes.stride[tensor->dim_order[i]] = stride;
        stride *= declared->shape[tensor->dim_order[i]];
    }
    for (uint64_t done = 0; done < tensor->size; done += width) {
        memcpy((char *)to + done, data.data + pt_tensor_position(&bytes, index), width);
        pt_index_next(index, declared->shape, declared->rank);
    }
}

static pteron_status read_tensor(bundle *b, pt_fb_table table, pteron_tensor *out)
{
    pt_pte_tensor tensor;
    PT_TRY(pt_pte_describe(pt_fb_u8(table, BUNDLED_SCALAR_TYPE),
                           pt_fb_list(table, BUNDLED_SIZES, 4),
                           pt_fb_list(table, BUNDLED_DIM_ORDER, 1), &tensor, b->err));
    pt_bytes data = pt_fb_string(table, BUNDLED_DATA);
    if (data.size < tensor.size)
        return pt_fail(b->err, PTERON_BAD_MODEL,
                       "a bundled tensor has %zu bytes of data, wanted %" PRIu64, data.size,
                       tensor.size);

    *out = (pteron_tensor){(void *)data.data, tensor.declared.dtype, tensor.declared.rank};
    memcpy(out->shape, tensor.declared.shape, sizeof out->shape);
    bool is_aligned = (uintptr_t)data.data % pt_dtype_size(out->dtype) == 0;
    if (!tensor.size || (is_aligned && pt_pte_is_row_major(&tensor)))
        return PTERON_OK;
    PT_TRY(allocate(b, tensor.size, &out->data));
    copy_row_major(&tensor, data, out->data);
    return PTERON_OK;
}

static pteron_status read_value(bundle *b, pt_fb_table value, pteron_tensor *out)
{
    static const pteron_dtype scalar_dtypes[] = {[BUNDLED_INT] = PTERON_INT64,
                                                 [BUNDLED_BOOL] = PTERON_BOOL,
                                                 [BUNDLED_DOUBLE] = PTERON_FLOAT64};
    uint8_t tag = pt_fb_u8(value, UNION_TAG);
    pt_fb_table table = pt_fb_child(value, UNION_TABLE);
    if (tag == BUNDLED_TENSOR)
        return read_tensor(b, table, out);
    if (!tag || tag >= PT_COUNT(scalar_dtypes))
        return pt_fail(b->err, PTERON_UNSUPPORTED, "a bundled value is of unknown kind %d", tag);

    out->dtype = scalar_dtypes[tag];
    uint64_t bits =
        tag == BUNDLED_BOOL ? pt_fb_bool(table, VALUE_CONTENTS) : pt_fb_u64(table, VALUE_CONTENTS);
    PT_TRY(allocate(b, sizeof bits, &out->data));
    memcpy(out->data, &bits, sizeof bits);
    return PTERON_OK;
}

static pteron_status read_values(bundle *b, pt_fb_vector list, const pteron_tensor **out)
{
    void *memory;
    PT_TRY(allocate(b, (uint64_t)list.count * sizeof(pteron_tensor), &memory));
    pteron_tensor *tensors = memory;
    for (size_t i = 0; i < list.count; i++)
        PT_TRY(read_value(b, pt_fb_child_at(list, i), &tensors[i]));
    *out = tensors;
    return PTERON_OK;
}

static pteron_status add_test(bundle *b, pt_bytes method, pt_fb_table test_case)
{
    pt_fb_vector inputs = pt_fb_tables(test_case, CASE_INPUTS);
    pt_fb_vector outputs = pt_fb_tables(test_case, CASE_OUTPUTS);
    void *name;
    PT_TRY(allocate(b, method.size + 1, &name));
    if (method.size)
        memcpy(name, method.data, method.size);

    pteron_test_info test = {name, inputs.count, outputs.count};
    PT_TRY(read_values(b, inputs, &test.inputs));
    PT_TRY(read_values(b, outputs, &test.outputs));
    return PT_PUSH(&b->file->arena, &b->file->tests, test) ? PTERON_OK
                                                           : pt_fail_memory(b->err, sizeof test);
}

pteron_status pt_pte_open_bundle(pt_model_file *file, pt_span *program, pteron_error *err)
{
    pt_fb fb = {file->span, file->opening};
    pt_fb_table root = pt_fb_root(&fb);
    bundle b = {file, (uint64_t)file->span.bytes.size * MEMORY_PER_FILE_BYTE, err};
    *program = pt_fb_list_span(pt_fb_list(root, BUNDLE_PROGRAM, 1));

    pt_fb_vector suites = pt_fb_tables(root, BUNDLE_SUITES);
    for (size_t i = 0; i < suites.count && !fb.damaged; i++) {
        pt_fb_table suite = pt_fb_child_at(suites, i);
        pt_fb_vector cases = pt_fb_tables(suite, SUITE_CASES);
        for (size_t k = 0; k < cases.count; k++)
            PT_TRY(add_test(&b, pt_fb_string(suite, SUITE_METHOD), pt_fb_child_at(cases, k)));
    }
    if (fb.damaged)
        return pt_fail(err, PTERON_BAD_MODEL, "the bundled program is damaged or cut short");
    return PTERON_OK;
}
