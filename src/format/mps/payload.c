/* Imports an MPS payload: finds its flatbuffer, and turns each node's fields into a call. */
#include "format/mps/payload.h"
#include "graph/declared.h"

enum { MAGIC_AT = 4, DATA_OFFSET_AT = 8, DATA_SIZE_AT = 16, HEADER_SIZE = 24 };
enum { GRAPH_NODES = 1, GRAPH_VALUES, GRAPH_INPUTS, GRAPH_OUTPUTS };
enum { NODE_TAG, NODE_TABLE, NODE_CLAMP };
enum { CLAMP_LOW, CLAMP_HIGH };
enum { NO_VALUE = -1, MOST_NAMED_RESULTS = 3 };

/* ---- Arguments ---- */

static pt_aten_value read_tensor(pt_mps_payload *p, int64_t id)
{
    return id == NO_VALUE ? (pt_aten_value){PT_ATEN_NONE} : pt_mps_read(p, pt_mps_value_of(p, id));
}

static pt_aten_value converted(pt_graph *g, pt_aten_value value, pteron_dtype dtype)
{
    if (value.kind != PT_ATEN_TENSOR || pt_is_complex(value.dtype) || pt_is_complex(dtype))
        return value;
    return (pt_aten_value){PT_ATEN_TENSOR, dtype,
                           pt_cast(g, value.tensor, pt_compute_dtype(dtype))};
}

static pt_aten_value read_index(pt_mps_payload *p, int64_t id)
{
    pt_aten_value index = read_tensor(p, id);
    if (!pt_is_float(index.dtype))
        return index;
    pt_mps_value_of(p, id)->is_truncated = true;
    return converted(p->g, index, PTERON_INT64);
}

static pt_aten_value read_operand(pt_mps_payload *p, pt_fb_table table, int field,
                                  pteron_dtype result)
{
    pt_mps_value *v = pt_mps_value_of(p, pt_fb_i32(table, field));
    if (v->is_truncated && pt_fb_i32(table, field) == pt_fb_i32(table, 0))
        pt_invalid(p->g,
                   "both operands are one value, which stands for a float and for its cast to "
                   "an integer: the exporter dropped the cast");
    return pt_mps_read_operand(p, v, result);
}

static pt_aten_value read_list(pt_mps_payload *p, pt_fb_vector numbers, pt_mps_field how)
{
    pt_aten_value list = pt_delegate_list(p->call, numbers.count);
    for (size_t i = 0; i < list.count; i++) {
        int64_t number = pt_fb_int_at(numbers, i);
        if (how == MPS_INTS)
            list.items[i] = pt_aten_of_int(p->g, number);
        else
            list.items[i] = (how == MPS_INDICES ? read_index : read_tensor)(p, number);
    }
    return list;
}

static pt_aten_value read_argument(pt_mps_payload *p, pt_fb_table table, int field,
                                   pt_mps_field how, pteron_dtype result)
{
    switch (how) {
    case MPS_TENSOR: return read_tensor(p, pt_fb_i32(table, field));
    case MPS_LIKE: return converted(p->g, read_tensor(p, pt_fb_i32(table, field)), result);
    case MPS_OPERAND: return read_operand(p, table, field, result);
    case MPS_INDEX: return read_index(p, pt_fb_i32(table, field));
    case MPS_INDICES:
    case MPS_TENSORS:
    case MPS_INTS: return read_list(p, pt_fb_list(table, field, 4), how);
    case MPS_INT: return pt_aten_of_int(p->g, pt_fb_i32(table, field));
    case MPS_LONG: return pt_aten_of_int(p->g, pt_fb_i64(table, field));
    case MPS_BOOL: return pt_aten_of_int(p->g, pt_fb_bool(table, field));
    case MPS_FLOAT: return pt_aten_of_real(pt_fb_f32(table, field));
    default:
        return pt_fb_has(table, field) ? pt_delegate_string(p->call, pt_fb_string(table, field))
                                       : (pt_aten_value){PT_ATEN_NONE};
    }
}

/* ---- Results ---- */

typedef struct results {
    int32_t named[MOST_NAMED_RESULTS];
    pt_fb_vector listed;
    size_t count;
} results;

static results find_results(pt_fb_table table, const uint8_t *fields)
{
    results r = {.named = {NO_VALUE, NO_VALUE, NO_VALUE}};
    for (int field = 0; fields[field]; field++) {
        if (fields[field] == MPS_RESULTS)
            r.listed = pt_fb_list(table, field, 4);
        else if (fields[field] >= MPS_RESULT)
            r.named[fields[field] - MPS_RESULT] = pt_fb_i32(table, field);
    }
    while (r.count < MOST_NAMED_RESULTS && r.named[r.count] != NO_VALUE)
        r.count++;
    r.count += r.listed.count;
    return r;
}

static pt_mps_value *result_at(pt_mps_payload *p, const results *r, size_t i)
{
    return pt_mps_value_of(p, r->listed.count ? pt_fb_int_at(r->listed, i) : r->named[i]);
}

/* The exporter leaves out some arguments of some operators, and a wrong extent is the only sign. */
static void check_extents(pt_graph *g, const pt_value *x, const pt_aten_declared *declared)
{
    bool is_static = true, agrees = true;
    for (int axis = 0; axis < declared->rank; axis++) {
        is_static &= pt_is_static(x->shape.dim[axis]);
        agrees &= pt_int_is(x->shape.dim[axis], declared->shape[axis]);
    }
    if (is_static && !agrees)
        pt_invalid(g, "the result is %s, and the payload declares %s", pt_value_text(x).text,
                   pt_type_text(declared->dtype, declared->rank, declared->shape).text);
}

/* ---- Nodes ---- */

static void lower_node(pt_mps_payload *p, const pt_mps_kind *kind, pt_fb_table node)
{
    pt_graph *g = p->g;
    pt_fb_table table = pt_fb_child(node, NODE_TABLE), clamp = pt_fb_child(node, NODE_CLAMP);
    results r = find_results(table, kind->fields);
    if (!r.count)
        pt_invalid(g, "the node has no result");
    if (!pt_delegate_spend(p->call, r.count))
        return;
    pt_aten_declared *declared = PT_SCRATCH(g, pt_aten_declared, r.count);
    pt_aten_value *computed = PT_SCRATCH(g, pt_aten_value, r.count), args[MPS_MOST_FIELDS];
    pt_aten_call call = {g, "", args, 0, declared, computed, r.count};
    for (size_t i = 0; i < r.count && pt_graph_ok(g); i++)
        declared[i] = result_at(p, &r, i)->declared;
    for (int field = 0; kind->fields[field] && pt_graph_ok(g); field++) {
        pt_mps_field how = kind->fields[field];
        if (how != MPS_UNUSED && how < MPS_RESULT)
            args[call.arg_count++] = read_argument(p, table, field, how, declared->dtype);
    }
    if (!pt_graph_ok(g))
        return;

    pt_aten_op own = {kind->name, kind->lower};
    pt_aten_lower(kind->aten ? pt_aten_find(kind->aten) : &own, &call);
    if (clamp.at && pt_graph_ok(g))
        computed->tensor = pt_clamp(g, computed->tensor, pt_fb_f32(clamp, CLAMP_LOW),
                                    pt_fb_f32(clamp, CLAMP_HIGH));
    for (size_t i = 0; i < r.count && pt_graph_ok(g); i++) {
        check_extents(g, computed[i].tensor, &declared[i]);
        if (p->uses_halves)
            computed[i].tensor = pt_as_declared(g, computed[i].tensor, PTERON_FLOAT16);
        result_at(p, &r, i)->contents = computed[i];
    }
}

/* The only sign of use_fp16 is that inputs and outputs are cast onto themselves. */
static bool casts_onto_itself(pt_fb_table node)
{
    enum { CAST_INPUT, CAST_OUTPUT };
    const pt_mps_kind *kind = pt_mps_find_kind(pt_fb_u8(node, NODE_TAG));
    pt_fb_table table = pt_fb_child(node, NODE_TABLE);
    return kind && strcmp(kind->name, "Cast") == 0 &&
           pt_fb_i32(table, CAST_INPUT) == pt_fb_i32(table, CAST_OUTPUT);
}

static void import_graph(pt_mps_payload *p, pt_fb_table root)
{
    pt_graph *g = p->g;
    pt_delegate_call *call = p->call;
    pt_fb_vector nodes = pt_fb_tables(root, GRAPH_NODES);
    pt_fb_vector inputs = pt_fb_list(root, GRAPH_INPUTS, 4);
    pt_fb_vector outputs = pt_fb_list(root, GRAPH_OUTPUTS, 4);
    pt_mps_load_values(p, pt_fb_tables(root, GRAPH_VALUES));
    if (inputs.count + outputs.count > call->arg_count)
        pt_invalid(g, "the payload has %zu inputs and %zu outputs, and the call only %zu arguments",
                   inputs.count, outputs.count, call->arg_count);

    for (size_t i = 0; i < inputs.count && pt_graph_ok(g); i++)
        pt_mps_value_of(p, pt_fb_int_at(inputs, i))->contents = pt_delegate_read(call, i);
    for (size_t i = 0; i < nodes.count && pt_graph_ok(g); i++) {
        pt_fb_table node = pt_fb_child_at(nodes, i);
        const pt_mps_kind *kind = pt_mps_find_kind(pt_fb_u8(node, NODE_TAG));
        pt_graph_at(g, "%s, node %zu (%s)", call->place, i, kind->name);
        pt_graph_note_operator(g, "%s", kind->name);
        lower_node(p, kind, node);
    }
    pt_graph_at(g, "%s", call->place);
    for (size_t i = 0; i < outputs.count && pt_graph_ok(g); i++)
        pt_delegate_write(call, call->arg_count - outputs.count + i,
                          pt_mps_read(p, pt_mps_value_of(p, pt_fb_int_at(outputs, i))));
}

/* A header begins with zeros, where an early payload, a bare flatbuffer, has its root's offset. */
static bool read_header(pt_mps_payload *p, pt_bytes blob)
{
    p->fb.span.bytes = blob;
    if (!pt_bytes_match(blob, MAGIC_AT, "MP00"))
        pt_unsupported(p->g, "the payload is not an MPS graph of version MP00");
    else if (pt_bytes_uint(blob, 0, MAGIC_AT) == 0 &&
             !(pt_bytes_part(blob, HEADER_SIZE, blob.size - HEADER_SIZE, &p->fb.span.bytes) &&
               pt_bytes_part(blob, pt_bytes_uint(blob, DATA_OFFSET_AT, 8),
                             pt_bytes_uint(blob, DATA_SIZE_AT, 8), &p->data)))
        pt_invalid(p->g, "the payload is cut short: its header describes more than its %zu bytes",
                   blob.size);
    return pt_graph_ok(p->g);
}

void pt_import_mps(pt_delegate_call *call)
{
    pt_mps_payload p = {.g = call->g, .call = call};
    if (!read_header(&p, call->payload))
        return;
    pt_fb_table root = pt_fb_root(&p.fb);
    pt_fb_vector nodes = pt_fb_tables(root, GRAPH_NODES);
    pt_check_node_count(call->g, nodes.count);
    for (size_t i = 0; i < nodes.count && pt_delegate_spend(call, 1); i++) {
        uint8_t tag = pt_fb_u8(pt_fb_child_at(nodes, i), NODE_TAG);
        p.uses_halves |= casts_onto_itself(pt_fb_child_at(nodes, i));
        if (!pt_mps_find_kind(tag))
            pt_missing_add(call->missing, "MPS node type %d", tag);
    }
    if (!call->missing->count)
        import_graph(&p, root);
    pt_delegate_check_damage(call, &p.fb);
}
