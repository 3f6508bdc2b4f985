/* A method's table of values: reading, writing, and conversion to and from the graph's tensors. */
#include "format/aten/compose.h"
#include "format/pte/method.h"

static size_t index_of(const pt_pte_method *m, const pt_pte_slot *slot)
{
    return slot == &m->nowhere ? m->slot_count : (size_t)(slot - m->slots);
}

pt_pte_slot *pt_pte_slot_at(pt_pte_method *m, uint64_t index)
{
    if (index < m->slot_count)
        return &m->slots[index];
    pt_invalid(m->g, "value %" PRId64 " is out of range: there are %zu", (int64_t)index,
               m->slot_count);
    return &m->nowhere;
}

pt_pte_slot *pt_pte_slot_in(pt_pte_method *m, pt_fb_vector indices, size_t i)
{
    if (i < indices.count)
        return pt_pte_slot_at(m, (uint64_t)pt_fb_int_at(indices, i));
    pt_invalid(m->g, "the call has %zu arguments, which is too few", indices.count);
    return &m->nowhere;
}

static void load_tensor(pt_pte_method *m, pt_pte_slot *slot)
{
    pt_pte_tensor *tensor = PT_SCRATCH(m->g, pt_pte_tensor, 1);
    pteron_error err;
    if (tensor && pt_pte_parse_tensor(slot->table, tensor, &err) != PTERON_OK)
        pt_graph_fail(m->g, err.status, "value %zu: %s", index_of(m, slot), err.message);
    slot->tensor = tensor;
}

void pt_pte_load_slots(pt_pte_method *m)
{
    pt_fb_vector values = pt_fb_tables(m->plan, PLAN_VALUES);
    m->slots = PT_SCRATCH(m->g, pt_pte_slot, values.count);
    m->slot_count = m->slots ? values.count : 0;
    for (size_t i = 0; i < m->slot_count && pt_pte_ok(m); i++) {
        pt_pte_slot *slot = &m->slots[i];
        pt_fb_table value = pt_fb_child_at(values, i);
        slot->tag = (pt_pte_tag)pt_fb_u8(value, UNION_TAG);
        slot->table = pt_fb_child(value, UNION_TABLE);
        if (slot->tag == VALUE_TENSOR)
            load_tensor(m, slot);
    }
}

/* ---- Reading ---- */

pt_aten_value pt_pte_string(pt_pte_method *m, pt_bytes text)
{
    const char *copy = pt_pte_spend(m, text.size) ? pt_arena_string(&m->g->arena, text) : "";
    pt_graph_check_memory(m->g, copy);
    return (pt_aten_value){.kind = PT_ATEN_STRING, .string = copy ? copy : ""};
}

pt_aten_value pt_pte_list(pt_pte_method *m, size_t count)
{
    pt_aten_value *items = pt_pte_spend(m, count) ? PT_SCRATCH(m->g, pt_aten_value, count) : NULL;
    return (pt_aten_value){.kind = PT_ATEN_LIST, .items = items, .count = items ? count : 0};
}

pt_aten_value pt_pte_literal(pt_pte_method *m, const pt_pte_slot *slot)
{
    pt_fb_table table = slot->table;
    switch (slot->tag) {
    case VALUE_NULL: break;
    case VALUE_INT: return pt_aten_of_int(m->g, pt_fb_i64(table, VALUE_CONTENTS));
    case VALUE_BOOL: return pt_aten_of_bool(m->g, pt_fb_bool(table, VALUE_CONTENTS));
    case VALUE_DOUBLE: return pt_aten_of_real(pt_fb_real(table, VALUE_CONTENTS, 8, 0));
    case VALUE_STRING: return pt_pte_string(m, pt_fb_string(table, VALUE_CONTENTS));
    default:
        pt_unsupported(m->g, "value %zu is of kind %d, wanted a tensor, a number, a string or None",
                       index_of(m, slot), slot->tag);
    }
    return (pt_aten_value){PT_ATEN_NONE};
}

static pt_aten_value read_single(pt_pte_method *m, pt_pte_slot *slot)
{
    if (slot->tensor)
        return pt_pte_load(m, slot);
    return slot->value ? *slot->value : pt_pte_literal(m, slot);
}

static pt_aten_value read_item(pt_pte_method *m, pt_pte_tag list, pt_fb_vector items, size_t i)
{
    if (list == VALUE_DOUBLE_LIST)
        return pt_aten_of_real(pt_fb_real_at(items, i));
    if (list == VALUE_BOOL_LIST)
        return pt_aten_of_bool(m->g, pt_fb_uint_at(items, i) != 0);
    if (list == VALUE_OPTIONAL_TENSOR_LIST && pt_fb_int_at(items, i) == -1)
        return (pt_aten_value){PT_ATEN_NONE};
    return read_single(m, pt_pte_slot_in(m, items, i));
}

static pt_aten_value read_list(pt_pte_method *m, const pt_pte_slot *slot)
{
    pt_fb_vector items = pt_pte_list_items(slot->tag, slot->table);
    if (slot->tag == VALUE_DOUBLE_LIST || slot->tag == VALUE_BOOL_LIST)
        items = pt_fb_list(slot->table, VALUE_CONTENTS, slot->tag == VALUE_BOOL_LIST ? 1 : 8);

    pt_aten_value list = pt_pte_list(m, items.count);
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = read_item(m, slot->tag, items, i);
    return list;
}

pt_aten_value pt_pte_read(pt_pte_method *m, pt_pte_slot *slot)
{
    bool is_list = slot->tag >= VALUE_INT_LIST && slot->tag <= VALUE_OPTIONAL_TENSOR_LIST;
    return is_list ? read_list(m, slot) : read_single(m, slot);
}

pt_value *pt_pte_read_tensor(pt_pte_method *m, pt_pte_slot *slot)
{
    pt_aten_value value = read_single(m, slot);
    if (value.kind != PT_ATEN_TENSOR)
        return pt_invalid(m->g, "value %zu is not a tensor", index_of(m, slot));
    return value.tensor;
}

pt_int pt_pte_read_int(pt_pte_method *m, pt_pte_slot *slot)
{
    pt_aten_value value = read_single(m, slot);
    if (value.kind == PT_ATEN_INT || value.kind == PT_ATEN_BOOL)
        return value.integer;
    pt_invalid(m->g, "value %zu is not an integer", index_of(m, slot));
    return pt_int_of(m->g, 1);
}

/* ---- Writing ---- */

void pt_pte_assign(pt_pte_method *m, pt_pte_slot *slot, pt_aten_value value)
{
    pt_graph *g = m->g;
    const pt_aten_value *kept = pt_arena_copy(&g->arena, &value, sizeof value);
    bool is_recorded = !m->depth || slot->state ||
                       PT_PUSH(&g->arena, &m->journal, (pt_pte_change){slot, slot->value});
    if (pt_graph_check_memory(g, kept && is_recorded))
        slot->value = kept;
    slot->was_written = true;
}

/* A static declaration is also what tells the shape rules that an input's extent cannot vary. */
static pt_value *conform(pt_graph *g, pt_value *x, const pt_aten_declared *declared)
{
    pt_shape shape = pt_pte_shape(g, declared);
    if (x->shape.rank != shape.rank)
        return pt_invalid(g, "the result is %s, and the file declares %s", pt_value_text(x).text,
                          pt_type_text(declared->dtype, declared->rank, declared->shape).text);
    if (declared->is_static && !pt_shape_same(&x->shape, &shape)) {
        for (int axis = 0; axis < shape.rank; axis++)
            pt_require_equal(g, x->shape.dim[axis], shape.dim[axis],
                             "an extent of a result that the file declares static");
        x = pt_reshape(g, x, &shape);
    }
    return pt_cast(g, x, pt_compute_dtype(declared->dtype));
}

void pt_pte_write(pt_pte_method *m, pt_pte_slot *slot, pt_aten_value value)
{
    if (!pt_graph_ok(m->g))
        return;
    if ((value.kind == PT_ATEN_TENSOR) != (slot->tensor != NULL) || value.kind == PT_ATEN_LIST) {
        pt_invalid(m->g, "value %zu is not of the kind that is stored in it", index_of(m, slot));
    } else if (slot->tensor) {
        pt_pte_store(m, slot, conform(m->g, value.tensor, &slot->tensor->declared));
    } else {
        pt_pte_assign(m, slot, value);
    }
}

/* ---- Conversions ---- */

static pt_value *bytes_tensor(pt_graph *g, const char *text)
{
    int64_t length = (int64_t)strlen(text);
    pt_shape shape = pt_shape_of(g, 1, &length);
    return pt_constant_copy(g, PTERON_UINT8, &shape,
                            (pt_bytes){(const uint8_t *)text, (size_t)length});
}

static pt_value *single_as_tensor(pt_graph *g, const pt_aten_value *value)
{
    switch (value->kind) {
    case PT_ATEN_TENSOR: return value->tensor;
    case PT_ATEN_INT: return pt_int_tensor(g, value->integer);
    case PT_ATEN_BOOL: return pt_cast(g, pt_int_tensor(g, value->integer), PTERON_BOOL);
    case PT_ATEN_DOUBLE:
        return value->tensor ? value->tensor : pt_real(g, PTERON_FLOAT64, value->real);
    case PT_ATEN_STRING: return bytes_tensor(g, value->string);
    default: return bytes_tensor(g, "");
    }
}

pt_value *pt_pte_as_tensor(pt_graph *g, const pt_aten_value *value)
{
    if (value->kind != PT_ATEN_LIST)
        return single_as_tensor(g, value);
    if (!value->count)
        return pt_iota(g, pt_int_of(g, 0));
    pt_value **parts = PT_SCRATCH(g, pt_value *, value->count);
    if (!parts)
        return g->stand_in;
    for (size_t i = 0; i < value->count; i++)
        parts[i] = pt_to_rank(g, single_as_tensor(g, &value->items[i]), 1);
    return pt_concat(g, parts, value->count, 0);
}

pt_aten_value pt_pte_from_tensor(pt_graph *g, pt_aten_kind kind, pteron_dtype dtype, pt_value *x)
{
    if (kind == PT_ATEN_INT || kind == PT_ATEN_BOOL)
        return (pt_aten_value){.kind = kind, .integer = pt_item(g, x, 0)};
    if (kind == PT_ATEN_TENSOR || kind == PT_ATEN_DOUBLE)
        return (pt_aten_value){.kind = kind, .dtype = dtype, .tensor = x};
    return (pt_aten_value){PT_ATEN_NONE};
}

pt_shape pt_pte_shape(pt_graph *g, const pt_aten_declared *declared)
{
    pt_shape shape = pt_shape_of(g, (size_t)declared->rank, declared->shape);
    if (pt_is_complex(declared->dtype))
        pt_shape_push(g, &shape, pt_int_of(g, 2));
    return shape;
}

pteron_dtype pt_pte_stored_dtype(pteron_dtype declared)
{
    return pt_is_complex(declared) ? pt_compute_dtype(declared) : declared;
}
