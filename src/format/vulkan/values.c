/* The values of a Vulkan payload: literals, constants, mutable buffers and what calls compute. */
#include "format/vulkan/payload.h"
#include "graph/declared.h"

enum { GRAPH_CONSTANTS = 5 };
enum { VALUE_TAG, VALUE_TABLE };
enum { CONTENTS }; /* The one field of every kind but a tensor. */
enum { TENSOR_DATATYPE, TENSOR_DIMS, TENSOR_CONSTANT, TENSOR_STAGING_DATATYPE = 6 };
enum { BYTES_OFFSET, BYTES_SIZE, BYTES_KEY };
enum { DATATYPE_FLOAT16 = 4, DATATYPE_UNSET = 127 };

/* By VkDataType. */
static const pteron_dtype dtypes[] = {
    PTERON_BOOL,    PTERON_UINT8,   PTERON_INT8,    PTERON_INT32,
    PTERON_FLOAT16, PTERON_FLOAT32, PTERON_FLOAT64, PTERON_INT64,
};

static size_t id_of(const pt_etvk_payload *p, const pt_etvk_value *v)
{
    return v == &p->nowhere ? p->value_count : (size_t)(v - p->values);
}

/* ---- The table ---- */

/* force_fp16 changes a tensor's own datatype, and leaves that of its staging buffer as it was. */
static void load_tensor(pt_etvk_payload *p, pt_etvk_value *v)
{
    uint64_t datatype = pt_fb_uint(v->table, TENSOR_STAGING_DATATYPE, 1, DATATYPE_UNSET);
    pt_fb_vector dims = pt_fb_list(v->table, TENSOR_DIMS, 4);
    if (datatype == DATATYPE_UNSET)
        datatype = pt_fb_u8(v->table, TENSOR_DATATYPE);
    if (datatype >= PT_COUNT(dtypes)) {
        pt_unsupported(p->g, "value %zu has the unknown datatype %" PRIu64, id_of(p, v), datatype);
    } else if (dims.count > PT_MAX_RANK) {
        pt_unsupported(p->g, "value %zu has rank %zu, and the limit is %d", id_of(p, v), dims.count,
                       PT_MAX_RANK);
    } else {
        v->is_constant = pt_fb_i32(v->table, TENSOR_CONSTANT) >= 0;
        v->declared = (pt_aten_declared){dtypes[datatype], (int)dims.count};
        for (size_t axis = 0; axis < dims.count; axis++)
            v->declared.shape[axis] = (int64_t)pt_fb_uint_at(dims, axis);
    }
}

void pt_etvk_load_values(pt_etvk_payload *p)
{
    pt_fb_vector list = pt_fb_tables(p->root, ETVK_GRAPH_VALUES);
    if (pt_delegate_spend(p->call, list.count))
        p->values = PT_SCRATCH(p->g, pt_etvk_value, list.count);
    for (; p->values && p->value_count < list.count && pt_graph_ok(p->g); p->value_count++) {
        pt_fb_table entry = pt_fb_child_at(list, p->value_count);
        pt_etvk_value *v = &p->values[p->value_count];
        v->kind = (pt_etvk_kind)pt_fb_u8(entry, VALUE_TAG);
        v->table = pt_fb_child(entry, VALUE_TABLE);
        if (v->kind == ETVK_TENSOR)
            load_tensor(p, v);
    }
}

pt_etvk_value *pt_etvk_value_in(pt_etvk_payload *p, pt_fb_vector ids, size_t i)
{
    int64_t id = pt_fb_int_at(ids, i);
    if (id < 0 || (uint64_t)id >= p->value_count) {
        pt_invalid(p->g, "value %" PRId64 " is out of range: there are %zu", id, p->value_count);
        return &p->nowhere;
    }
    return p->values[id].same_as ? p->values[id].same_as : &p->values[id];
}

pt_fb_vector pt_etvk_items(const pt_etvk_value *list)
{
    return pt_fb_list(list->table, CONTENTS, 4);
}

/* ---- Constants and state ---- */

static pt_value *read_constant(pt_etvk_payload *p, const pt_etvk_value *v)
{
    pt_graph *g = p->g;
    pt_fb_vector entries = pt_fb_tables(p->root, GRAPH_CONSTANTS);
    uint32_t index = pt_fb_u32(v->table, TENSOR_CONSTANT);
    if (index >= entries.count)
        return pt_invalid(g, "constant %" PRIu32 " is out of range: there are %zu", index,
                          entries.count);

    pt_fb_table entry = pt_fb_child_at(entries, index);
    pt_bytes key = pt_fb_string(entry, BYTES_KEY);
    pt_bytes bytes = key.size ? pt_delegate_named_data(p->call, key) : key;
    uint64_t size = pt_fb_u64(entry, BYTES_SIZE);
    if (!key.size && size && !pt_bytes_part(p->data, pt_fb_u64(entry, BYTES_OFFSET), size, &bytes))
        return pt_invalid(
            g, "constant %" PRIu32 " does not lie within the payload's %zu bytes of data", index,
            p->data.size);

    /* Before constants had keys, an int64 one was declared as int32 and stored as it was. */
    const pt_aten_declared *declared = &v->declared;
    size_t wide_size = 0;
    bool is_wide = !key.size && declared->dtype == PTERON_INT32 &&
                   pt_dense_bytes(PTERON_INT64, declared->rank, declared->shape, &wide_size) &&
                   wide_size == bytes.size;
    pt_shape shape = pt_shape_of(g, (size_t)declared->rank, declared->shape);
    return pt_constant_in_file(g, is_wide ? PTERON_INT64 : declared->dtype, &shape, bytes);
}

/* An int32 buffer may be the model's int64 one, so it is kept wide like any other result. */
static pt_value *read_state(pt_etvk_payload *p, pt_etvk_value *v, pt_value *initial)
{
    pt_graph *g = p->g;
    const char *name = pt_arena_format(&g->arena, "%s/state%zu", p->call->id, id_of(p, v));
    pteron_dtype dtype =
        initial->dtype == PTERON_INT32 ? PTERON_INT64 : pt_compute_dtype(initial->dtype);
    if (pt_graph_check_memory(g, name != NULL))
        v->state = pt_state_declare(g, name, dtype, &initial->shape, initial);
    return pt_state_read(g, v->state);
}

void pt_etvk_store_state(pt_etvk_payload *p)
{
    for (size_t i = 0; i < p->value_count && pt_graph_ok(p->g); i++) {
        const pt_etvk_value *v = &p->values[i];
        if (v->state)
            pt_state_write(p->g, v->state, pt_cast(p->g, v->contents.tensor, v->state->dtype));
    }
}

/* ---- Reading and writing ---- */

static pt_aten_value stored_tensor(pt_etvk_payload *p, pt_etvk_value *v)
{
    pt_value *stored = read_constant(p, v);
    if (v->is_state)
        return pt_aten_of_tensor(read_state(p, v, stored));
    return (pt_aten_value){PT_ATEN_TENSOR, stored->dtype, pt_widen(p->g, stored)};
}

static pt_aten_value literal_list(pt_etvk_payload *p, const pt_etvk_value *v)
{
    pt_fb_vector numbers = pt_fb_list(v->table, CONTENTS, v->kind == ETVK_BOOL_LIST ? 1 : 8);
    pt_aten_value list = pt_delegate_list(p->call, numbers.count);
    for (size_t i = 0; i < list.count; i++) {
        if (v->kind == ETVK_INT_LIST)
            list.items[i] = pt_aten_of_int(p->g, pt_fb_int_at(numbers, i));
        else if (v->kind == ETVK_DOUBLE_LIST)
            list.items[i] = pt_aten_of_real(pt_fb_real_at(numbers, i));
        else
            list.items[i] = pt_aten_of_bool(p->g, pt_fb_uint_at(numbers, i) != 0);
    }
    return list;
}

static pt_aten_value first_contents(pt_etvk_payload *p, pt_etvk_value *v)
{
    switch (v->kind) {
    case ETVK_NULL: break;
    case ETVK_INT: return pt_aten_of_int(p->g, pt_fb_i64(v->table, CONTENTS));
    case ETVK_DOUBLE: return pt_aten_of_real(pt_fb_real(v->table, CONTENTS, 8, 0));
    case ETVK_BOOL: return pt_aten_of_bool(p->g, pt_fb_bool(v->table, CONTENTS));
    case ETVK_STRING: return pt_delegate_string(p->call, pt_fb_string(v->table, CONTENTS));
    case ETVK_INT_LIST:
    case ETVK_DOUBLE_LIST:
    case ETVK_BOOL_LIST: return literal_list(p, v);
    case ETVK_TENSOR:
    case ETVK_SYM_INT:
        if (v->is_constant)
            return stored_tensor(p, v);
        pt_invalid(p->g, "value %zu is used before it is computed", id_of(p, v));
        break;
    default:
        pt_unsupported(p->g, "value %zu is of kind %d, wanted a tensor or a literal", id_of(p, v),
                       v->kind);
    }
    return (pt_aten_value){PT_ATEN_NONE};
}

static pt_aten_value read_single(pt_etvk_payload *p, pt_etvk_value *v)
{
    if (!v->is_set)
        v->contents = first_contents(p, v);
    v->is_set = true;
    return v->contents;
}

pt_aten_value pt_etvk_read(pt_etvk_payload *p, pt_etvk_value *v)
{
    if (v->kind != ETVK_VALUE_LIST)
        return read_single(p, v);
    pt_fb_vector ids = pt_etvk_items(v);
    pt_aten_value list = pt_delegate_list(p->call, ids.count);
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = read_single(p, pt_etvk_value_in(p, ids, i));
    return list;
}

void pt_etvk_write(pt_etvk_payload *p, pt_etvk_value *v, pt_aten_value contents)
{
    /* Up to release 1.0, a tensor of one element that is only ever a number is passed as one. */
    if (v->kind == ETVK_SYM_INT && contents.kind == PT_ATEN_TENSOR)
        contents =
            (pt_aten_value){.kind = PT_ATEN_INT, .integer = pt_item(p->g, contents.tensor, 0)};
    if (v->kind != (contents.kind == PT_ATEN_TENSOR ? ETVK_TENSOR : ETVK_SYM_INT)) {
        pt_invalid(p->g, "value %zu is not of the kind that is stored in it", id_of(p, v));
        return;
    }
    if (v->is_state)
        read_single(p, v);
    if (contents.kind == PT_ATEN_TENSOR && pt_fb_u8(v->table, TENSOR_DATATYPE) == DATATYPE_FLOAT16)
        contents.tensor = pt_as_declared(p->g, contents.tensor, PTERON_FLOAT16);
    v->contents = contents;
    v->is_set = true;
}
