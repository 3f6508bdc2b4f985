/* The tensors of an MPS payload, and the constants whose bytes are not of their declared type. */
#include "format/mps/payload.h"

#include <math.h>

enum { TENSOR_DATATYPE, TENSOR_DIMS = 2, TENSOR_SIZE, TENSOR_BUFFER, TENSOR_OFFSET };
enum { BUFFER_BYTES };

/* By MPSDataType. 4-bit elements have the even one in the low nibble. */
static const pteron_dtype dtypes[] = {
    PTERON_NO_DTYPE, PTERON_FLOAT16,  PTERON_FLOAT32,   PTERON_FLOAT64, PTERON_BFLOAT16,
    PTERON_INT4,     PTERON_INT8,     PTERON_INT16,     PTERON_INT32,   PTERON_INT64,
    PTERON_UINT4,    PTERON_UINT8,    PTERON_UINT16,    PTERON_UINT32,  PTERON_UINT64,
    PTERON_BOOL,     PTERON_NO_DTYPE, PTERON_COMPLEX64,
};

static size_t id_of(const pt_mps_payload *p, const pt_mps_value *v)
{
    return v == &p->nowhere ? p->value_count : (size_t)(v - p->values);
}

static void load_value(pt_mps_payload *p, pt_mps_value *v)
{
    uint64_t datatype = pt_fb_uint(v->table, TENSOR_DATATYPE, 2, 0);
    pt_fb_vector dims = pt_fb_list(v->table, TENSOR_DIMS, 4);
    if (datatype >= PT_COUNT(dtypes) || !dtypes[datatype]) {
        pt_unsupported(p->g, "value %zu has the unsupported datatype %" PRIu64, id_of(p, v),
                       datatype);
    } else if (dims.count > PT_MAX_RANK) {
        pt_unsupported(p->g, "value %zu has rank %zu, and the limit is %d", id_of(p, v), dims.count,
                       PT_MAX_RANK);
    } else {
        v->declared = (pt_aten_declared){dtypes[datatype], (int)dims.count};
        for (size_t axis = 0; axis < dims.count; axis++)
            v->declared.shape[axis] = pt_fb_int_at(dims, axis);
    }
}

void pt_mps_load_values(pt_mps_payload *p, pt_fb_vector list)
{
    if (pt_delegate_spend(p->call, list.count))
        p->values = PT_SCRATCH(p->g, pt_mps_value, list.count);
    for (; p->values && p->value_count < list.count && pt_graph_ok(p->g); p->value_count++) {
        p->values[p->value_count].table = pt_fb_child_at(list, p->value_count);
        load_value(p, &p->values[p->value_count]);
    }
}

pt_mps_value *pt_mps_value_of(pt_mps_payload *p, int64_t id)
{
    if (id >= 0 && (uint64_t)id < p->value_count)
        return &p->values[id];
    pt_invalid(p->g, "value %" PRId64 " is out of range: there are %zu", id, p->value_count);
    return &p->nowhere;
}

/* ---- Constants ---- */

/* They were inside the flatbuffer before release 0.4. */
static pt_bytes constant_bytes(pt_mps_payload *p, const pt_mps_value *v)
{
    pt_bytes bytes = pt_fb_string(pt_fb_child(v->table, TENSOR_BUFFER), BUFFER_BYTES);
    uint64_t size = pt_fb_u64(v->table, TENSOR_SIZE);
    if (size && !bytes.size &&
        !pt_bytes_part(p->data, pt_fb_u64(v->table, TENSOR_OFFSET), size, &bytes))
        pt_invalid(p->g, "value %zu does not lie within the payload's %zu bytes of data",
                   id_of(p, v), p->data.size);
    return bytes;
}

static bool has_size(const pt_aten_declared *declared, pteron_dtype dtype, size_t size)
{
    size_t wanted = 0;
    return pt_dense_bytes(dtype, declared->rank, declared->shape, &wanted) && wanted == size;
}

/* A float64 constant is declared as float32, and stored as it was. */
static pt_aten_value read_constant(pt_mps_payload *p, const pt_mps_value *v)
{
    pt_graph *g = p->g;
    const pt_aten_declared *declared = &v->declared;
    pt_bytes bytes = constant_bytes(p, v);
    pteron_dtype stored = declared->dtype;
    if (!bytes.size && !has_size(declared, stored, 0))
        pt_invalid(g, "value %zu is used before it is computed", id_of(p, v));
    if (stored == PTERON_FLOAT32 && has_size(declared, PTERON_FLOAT64, bytes.size))
        stored = PTERON_FLOAT64;

    pt_shape shape = pt_shape_of(g, (size_t)declared->rank, declared->shape);
    if (pt_is_complex(stored)) {
        pt_shape_push(g, &shape, pt_int_of(g, 2));
        stored = pt_compute_dtype(stored);
    }
    pt_value *x = pt_constant_in_file(g, stored, &shape, bytes);
    if (!pt_is_packed(stored))
        x = pt_cast(g, x, pt_compute_dtype(declared->dtype));
    return (pt_aten_value){PT_ATEN_TENSOR, declared->dtype, x};
}

pt_aten_value pt_mps_read(pt_mps_payload *p, pt_mps_value *v)
{
    if (v->contents.kind == PT_ATEN_NONE)
        v->contents = read_constant(p, v);
    return v->contents;
}

/* ---- Numbers ---- */

/* A number is declared with the other operand's dtype, and stored as the bool, float32 or int64
 * that PyTorch makes of it. Where the size leaves two readings, one would be a subnormal float. */
static pteron_dtype number_dtype(pteron_dtype declared, pt_bytes bytes, pteron_dtype result)
{
    int64_t bits = (int64_t)pt_bytes_uint(bytes, 0, bytes.size);
    float single = 0;
    switch (bytes.size) {
    case sizeof(int64_t):
        return pt_is_integer(declared) || (bits > -(1LL << 52) && bits < 1LL << 52) ||
                       pt_is_half(declared)
                   ? PTERON_INT64
                   : PTERON_FLOAT64;
    case sizeof(float):
        memcpy(&single, bytes.data, sizeof single);
        return declared != PTERON_INT32 || (pt_is_float(result) && isnormal(single))
                   ? PTERON_FLOAT32
                   : declared;
    case sizeof(bool): return pt_dtype_size(declared) > 1 ? PTERON_BOOL : declared;
    default: return declared;
    }
}

pt_aten_value pt_mps_read_operand(pt_mps_payload *p, pt_mps_value *v, pteron_dtype result)
{
    pt_graph *g = p->g;
    pt_bytes bytes = constant_bytes(p, v);
    if (v->declared.rank != 1 || v->declared.shape[0] != 1 || !bytes.size ||
        bytes.size > sizeof(int64_t) || pt_is_complex(v->declared.dtype))
        return pt_mps_read(p, v);

    pteron_dtype stored = number_dtype(v->declared.dtype, bytes, result);
    pt_number aligned = {.i = (int64_t)pt_bytes_uint(bytes, 0, bytes.size)};
    pt_tensor element = pt_tensor_dense(&aligned, stored, 0, NULL);
    pt_number number = pt_tensor_load(&element, 0);
    if (stored == PTERON_BOOL)
        return pt_aten_of_bool(g, number.i);
    if (!pt_is_float(stored))
        return pt_aten_of_int(g, number.i);

    return pt_is_float(result) ? pt_aten_of_real(number.f) : pt_aten_of_number(g, number.f);
}
