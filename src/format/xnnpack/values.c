/* The values of an XNNPACK payload: constants, arguments of the call, and their quantization. */
#include "format/xnnpack/payload.h"
#include "graph/declared.h"

#include <float.h>

enum { GRAPH_CONSTANT_BUFFERS = 6, GRAPH_CONSTANT_DATA = 8 };
enum { BUFFER_BYTES };
enum { DATA_OFFSET, DATA_SIZE, DATA_KEY };

enum { VALUE_TAG, VALUE_TABLE };
enum { VALUE_PLAIN = 1, VALUE_QUANTIZED };
enum { QUANTIZED_TENSOR, QUANTIZED_TAG, QUANTIZED_PARAMETERS };
enum {
    TENSOR_DATATYPE,
    TENSOR_DIMS = 2,
    TENSOR_CONSTANT,
    TENSOR_ARGUMENT,
    TENSOR_FLAGS,
    TENSOR_ID,
    TENSOR_QUANTIZE_TO, /* Only in XN00. */
};
enum { IS_INPUT = 1, IS_OUTPUT = 2 };

enum { PER_CHANNEL = 1, PER_TENSOR, PER_TOKEN, PER_GROUP };
enum { PER_TENSOR_SCALE, PER_TENSOR_ZERO };
enum { PER_TOKEN_AXES };
enum { SCALES, SCALES_AXIS }; /* These begin the next two. */
enum { PER_CHANNEL_CONSTANT = 2 };
enum { PER_GROUP_SIZE = 2, PER_GROUP_BF16_SCALES, PER_GROUP_CONSTANT };

enum { NIBBLE_ZERO = 8 }; /* A 4-bit weight is stored with this added. */

/* By XNNDatatype. The two packed types exist only inside XNNPACK, and mean what plain ones do. */
static const pteron_dtype stored_dtypes[] = {
    PTERON_NO_DTYPE, /* invalid */
    PTERON_FLOAT32,  /* fp32 */
    PTERON_FLOAT16,  /* fp16 */
    PTERON_INT8,     /* qint8 */
    PTERON_UINT8,    /* quint8 */
    PTERON_INT32,    /* qint32 */
    PTERON_INT8,     /* qcint8 */
    PTERON_INT32,    /* qcint32 */
    PTERON_UINT4,    /* qcint4 */
    PTERON_INT8,     /* qdint8 */
    PTERON_UINT4,    /* qbint4 */
    PTERON_INT8,     /* qpint8 */
    PTERON_INT32,    /* int32 */
    PTERON_FLOAT32,  /* pfp32 */
    PTERON_BFLOAT16, /* bf16 */
};

static pteron_dtype stored_dtype(const pt_xnn_value *v)
{
    uint64_t datatype = pt_fb_uint(v->table, TENSOR_DATATYPE, 2, 0);
    return datatype < PT_COUNT(stored_dtypes) ? stored_dtypes[datatype] : PTERON_NO_DTYPE;
}

static pt_fb_vector dims_of(const pt_xnn_value *v)
{
    return pt_fb_list(v->table, TENSOR_DIMS, 4);
}

int pt_xnn_rank(const pt_xnn_value *v)
{
    return (int)dims_of(v).count;
}

bool pt_xnn_spans_axis(const pt_xnn_value *v, int axis, uint64_t count)
{
    return axis < pt_xnn_rank(v) && pt_fb_uint_at(dims_of(v), (size_t)axis) == count;
}

static pt_shape declared_shape(pt_graph *g, const pt_xnn_value *v)
{
    pt_shape shape = pt_shape_of(g, 0, NULL);
    for (size_t i = 0; i < dims_of(v).count; i++)
        pt_shape_push(g, &shape, pt_int_of(g, (int64_t)pt_fb_uint_at(dims_of(v), i)));
    return shape;
}

/* ---- The table ---- */

static pt_bytes key_of(const uint32_t *id)
{
    return (pt_bytes){(const uint8_t *)id, sizeof *id};
}

static void load_value(pt_xnn_payload *p, pt_fb_table entry, pt_xnn_value *v)
{
    v->table = pt_fb_child(entry, VALUE_TABLE);
    if (pt_fb_u8(entry, VALUE_TAG) == VALUE_QUANTIZED) {
        v->quantization = pt_fb_u8(v->table, QUANTIZED_TAG);
        v->parameters = pt_fb_child(v->table, QUANTIZED_PARAMETERS);
        v->table = pt_fb_child(v->table, QUANTIZED_TENSOR);
    }
    v->id = pt_fb_u32(v->table, TENSOR_ID);
    if (!stored_dtype(v) || v->quantization > PER_GROUP)
        pt_unsupported(p->g, "value %" PRIu32 " has an unknown datatype or quantization", v->id);
    if (dims_of(v).count > PT_MAX_RANK)
        pt_unsupported(p->g, "value %" PRIu32 " has rank %zu, and the limit is %d", v->id,
                       dims_of(v).count, PT_MAX_RANK);
    pt_graph_check_memory(p->g, pt_names_put(&p->by_id, &p->g->arena, key_of(&v->id), v));
}

void pt_xnn_load_values(pt_xnn_payload *p, pt_fb_vector list)
{
    p->values = PT_SCRATCH(p->g, pt_xnn_value, list.count);
    for (; p->value_count < list.count && pt_graph_ok(p->g); p->value_count++)
        load_value(p, pt_fb_child_at(list, p->value_count), &p->values[p->value_count]);
}

pt_xnn_value *pt_xnn_value_of(pt_xnn_payload *p, uint32_t id)
{
    pt_xnn_value *v = pt_names_get(&p->by_id, key_of(&id));
    if (v)
        return v;
    p->nowhere.stored = pt_invalid(p->g, "value %" PRIu32 " is not in the payload", id);
    return &p->nowhere;
}

/* ---- Constants ---- */

/* They were in the flatbuffer at first, after it up to release 0.5, and are named data since. */
static pt_bytes constant_bytes(pt_xnn_payload *p, uint32_t index)
{
    pt_fb_vector entries = pt_fb_tables(p->root, GRAPH_CONSTANT_DATA);
    bool is_inline = !entries.count;
    if (is_inline)
        entries = pt_fb_tables(p->root, GRAPH_CONSTANT_BUFFERS);
    pt_bytes bytes = {0};
    if (index >= entries.count) {
        pt_invalid(p->g, "constant %" PRIu32 " is out of range: there are %zu", index,
                   entries.count);
        return bytes;
    }

    pt_fb_table entry = pt_fb_child_at(entries, index);
    if (is_inline)
        return pt_fb_string(entry, BUFFER_BYTES);
    if (pt_fb_string(entry, DATA_KEY).size)
        return pt_delegate_named_data(p->call, pt_fb_string(entry, DATA_KEY));
    if (!pt_bytes_part(p->data, pt_fb_u64(entry, DATA_OFFSET), pt_fb_u64(entry, DATA_SIZE), &bytes))
        pt_invalid(p->g, "constant %" PRIu32 " does not lie within the payload's %zu bytes of data",
                   index, p->data.size);
    return bytes;
}

static pt_value *read_constant(pt_xnn_payload *p, const pt_xnn_value *v, uint32_t index)
{
    pt_graph *g = p->g;
    pt_shape shape = declared_shape(g, v);
    pt_bytes bytes = constant_bytes(p, index);
    pt_int row = shape.rank ? shape.dim[shape.rank - 1] : NULL;
    if (!pt_is_packed(stored_dtype(v)) || !row || row->offset % 2 == 0)
        return pt_constant_in_file(g, stored_dtype(v), &shape, bytes);

    /* Each row of nibbles begins on a byte. */
    shape.dim[shape.rank - 1] = pt_int_affine(g, row, 1, 1);
    pt_value *padded = pt_constant_in_file(g, stored_dtype(v), &shape, bytes);
    return pt_slice(g, padded, -1, pt_int_of(g, 0), row, 1);
}

/* ---- Quantization ---- */

/* They are in the table up to release 0.6, and a constant since. */
static pt_value *read_scales(pt_xnn_payload *p, const pt_xnn_value *v, const pt_shape *shape)
{
    bool is_grouped = v->quantization == PER_GROUP;
    uint32_t index =
        pt_fb_u32(v->parameters, is_grouped ? PER_GROUP_CONSTANT : PER_CHANNEL_CONSTANT);
    pt_bytes floats = pt_fb_list_bytes(pt_fb_list(v->parameters, SCALES, 4));
    if (!is_grouped || (floats.size && !index))
        return pt_constant_in_file(p->g, PTERON_FLOAT32, shape,
                                   index ? constant_bytes(p, index) : floats);
    pt_bytes halves = index ? constant_bytes(p, index)
                            : pt_fb_list_bytes(pt_fb_list(v->parameters, PER_GROUP_BF16_SCALES, 2));
    return pt_constant_in_file(p->g, PTERON_BFLOAT16, shape, halves);
}

static pt_value *channel_scales(pt_xnn_payload *p, const pt_xnn_value *v)
{
    pt_graph *g = p->g;
    pt_shape shape = declared_shape(g, v);
    int axis = pt_axis(g, pt_fb_i32(v->parameters, SCALES_AXIS), shape.rank);
    for (int i = 0; i < shape.rank; i++)
        if (i != axis)
            shape.dim[i] = pt_int_of(g, 1);
    return read_scales(p, v, &shape);
}

static pt_value *group_scales(pt_xnn_payload *p, const pt_xnn_value *v)
{
    pt_graph *g = p->g;
    pt_shape shape = declared_shape(g, v);
    int32_t group = pt_fb_i32(v->parameters, PER_GROUP_SIZE);
    if (shape.rank != 2 || pt_fb_i32(v->parameters, SCALES_AXIS) != 0 || group <= 0 ||
        shape.dim[1]->offset % group != 0)
        return pt_invalid(g, "value %" PRIu32 " is not a matrix whose rows are groups of %" PRId32,
                          v->id, group);
    shape.dim[1] = pt_int_of(g, shape.dim[1]->offset / group);
    return read_scales(p, v, &shape);
}

static pt_qparams static_qparams(pt_xnn_payload *p, const pt_xnn_value *v)
{
    pt_graph *g = p->g;
    pt_value *zero = pt_is_packed(stored_dtype(v)) ? pt_real(g, PTERON_FLOAT32, NIBBLE_ZERO) : NULL;
    switch (v->quantization) {
    case PER_TENSOR:
        return (pt_qparams){pt_real(g, PTERON_FLOAT32, pt_fb_f32(v->parameters, PER_TENSOR_SCALE)),
                            pt_real(g, PTERON_FLOAT32, pt_fb_i32(v->parameters, PER_TENSOR_ZERO))};
    case PER_CHANNEL: return (pt_qparams){channel_scales(p, v), zero};
    case PER_GROUP: return (pt_qparams){group_scales(p, v), zero};
    default:
        return (pt_qparams){pt_invalid(
            g, "value %" PRIu32 " is dynamically quantized, and no node computes it", v->id)};
    }
}

/* One scale and zero point for each run of the last `count` axes. */
static void quantize_dynamically(pt_graph *g, pt_xnn_value *v, pt_value *x, int64_t count)
{
    int rank = x->shape.rank, kept = count >= 0 && count < rank ? rank - (int)count : 0;
    uint32_t axes = (1U << rank) - (1U << kept);
    v->qparams = pt_choose_qparams(g, x, axes, INT8_MIN, INT8_MAX, FLT_EPSILON, false);
    v->stored =
        pt_quantize(g, x, v->qparams.scale, v->qparams.zero, PTERON_INT8, INT8_MIN, INT8_MAX);
}

void pt_xnn_set_real(pt_xnn_payload *p, pt_xnn_value *v, pt_value *x)
{
    pteron_dtype dtype = stored_dtype(v);
    if (v->quantization == PER_TOKEN) {
        quantize_dynamically(p->g, v, x, pt_fb_i32(v->parameters, PER_TOKEN_AXES));
    } else if (v->quantization) {
        v->qparams = static_qparams(p, v);
        v->stored = pt_quantize(p->g, x, v->qparams.scale, v->qparams.zero, dtype,
                                pt_dtype_min(dtype), pt_dtype_max(dtype));
    } else {
        v->stored = pt_as_declared(p->g, x, dtype);
    }
}

bool pt_xnn_stored_alike(const pt_xnn_value *a, const pt_xnn_value *b)
{
    if (!a->quantization && !b->quantization)
        return !a->qparams.scale;
    return a->quantization == PER_TENSOR && b->quantization == PER_TENSOR &&
           stored_dtype(a) == stored_dtype(b) &&
           pt_fb_u32(a->parameters, PER_TENSOR_SCALE) ==
               pt_fb_u32(b->parameters, PER_TENSOR_SCALE) &&
           pt_fb_u32(a->parameters, PER_TENSOR_ZERO) == pt_fb_u32(b->parameters, PER_TENSOR_ZERO);
}

/* ---- Arguments ---- */

/* From release 0.7 a payload has an argument's axes in their order in memory. That order is
 * ambiguous where extents are 1, and the payload may have taken the tensor for a contiguous one. */
static int reordered_rank(const pt_xnn_value *v, const pt_delegate_arg *arg)
{
    bool fits_logical = true, fits_memory = true;
    for (int i = 0; i < arg->declared.rank; i++) {
        fits_logical &= pt_xnn_spans_axis(v, i, (uint64_t)arg->declared.shape[i]);
        fits_memory &= pt_xnn_spans_axis(v, i, (uint64_t)arg->declared.shape[arg->dim_order[i]]);
    }
    return fits_logical && !fits_memory ? 0 : arg->declared.rank;
}

static void read_input(pt_xnn_payload *p, pt_xnn_value *v)
{
    pt_graph *g = p->g;
    uint32_t index = pt_fb_u32(v->table, TENSOR_ARGUMENT);
    pt_aten_value value = pt_delegate_read(p->call, index);
    if (value.kind != PT_ATEN_TENSOR) {
        v->stored = pt_invalid(g, "argument %" PRIu32 " is not a tensor", index);
        return;
    }
    const pt_delegate_arg *arg = &p->call->args[index];
    pt_value *x = pt_to_dim_order(g, value.tensor, arg->dim_order, reordered_rank(v, arg));
    if (!x->shape.rank)
        x = pt_to_rank(g, x, pt_xnn_rank(v));

    if (pt_fb_uint(v->table, TENSOR_QUANTIZE_TO, 2, 0))
        quantize_dynamically(g, v, x, x->shape.rank);
    else if (pt_is_float(x->dtype))
        pt_xnn_set_real(p, v, x);
    else
        v->stored = x;
}

pt_value *pt_xnn_stored(pt_xnn_payload *p, pt_xnn_value *v)
{
    if (v->stored)
        return v->stored;
    uint32_t constant = pt_fb_u32(v->table, TENSOR_CONSTANT);
    if (constant)
        v->stored = read_constant(p, v, constant);
    else if (pt_fb_u32(v->table, TENSOR_FLAGS) & IS_INPUT)
        read_input(p, v);
    else
        v->stored = pt_invalid(p->g, "value %" PRIu32 " is used before it is computed", v->id);
    return v->stored;
}

pt_value *pt_xnn_real(pt_xnn_payload *p, pt_xnn_value *v)
{
    pt_value *stored = pt_xnn_stored(p, v);
    if (v->quantization && !v->qparams.scale)
        v->qparams = static_qparams(p, v);
    return v->qparams.scale ? pt_dequantize(p->g, stored, v->qparams.scale, v->qparams.zero)
                            : pt_cast(p->g, stored, PTERON_FLOAT32);
}

static void write_output(pt_xnn_payload *p, pt_xnn_value *v)
{
    uint32_t index = pt_fb_u32(v->table, TENSOR_ARGUMENT);
    pt_value *x = pt_xnn_stored(p, v);
    if (index < p->call->arg_count) {
        const pt_delegate_arg *arg = &p->call->args[index];
        if (pt_is_float(arg->declared.dtype))
            x = pt_xnn_real(p, v);
        x = pt_from_dim_order(p->g, x, arg->dim_order, reordered_rank(v, arg));
    }
    pt_delegate_write(p->call, index, (pt_aten_value){PT_ATEN_TENSOR, x->dtype, x});
}

void pt_xnn_write_outputs(pt_xnn_payload *p)
{
    for (size_t i = 0; i < p->value_count && pt_graph_ok(p->g); i++)
        if (pt_fb_u32(p->values[i].table, TENSOR_FLAGS) & IS_OUTPUT)
            write_output(p, &p->values[i]);
}
