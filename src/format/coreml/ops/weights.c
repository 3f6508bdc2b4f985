/* Constants, the compressed forms of weights, and quantization. */
#include "format/coreml/call.h"

#include "base/checked.h"
#include "format/coreml/palette.h"

/* A record in a weight file, which says where one tensor's data lies. */
#define RECORD_MARK 0xDEADBEEF
enum { RECORD_ELEMENT = 4, RECORD_SIZE = 8, RECORD_OFFSET = 16, RECORD_BYTES = 24 };

/* ---- Constants ---- */

static pt_bytes find_blob(pt_graph *g, const pt_mil_literal *literal)
{
    pt_bytes file = literal->file->bytes, record, data = {0};
    pt_bytes_part(file, literal->offset, RECORD_BYTES, &record);
    if (pt_bytes_uint(record, 0, sizeof(uint32_t)) != RECORD_MARK)
        pt_invalid(g, "'%.*s' has no record at offset %" PRIu64 ": it is damaged or encrypted",
                   PT_NAME(literal->file->path), literal->offset);
    else if (pt_bytes_uint(record, RECORD_ELEMENT, sizeof(uint32_t)) !=
             literal->type.element->in_blob)
        pt_invalid(g, "the weights at offset %" PRIu64 " are not of the type %s", literal->offset,
                   literal->type.element->name);
    else if (!pt_bytes_part(file, pt_bytes_uint(record, RECORD_OFFSET, sizeof(uint64_t)),
                            pt_bytes_uint(record, RECORD_SIZE, sizeof(uint64_t)), &data))
        pt_invalid(g, "the weights at offset %" PRIu64 " reach past the end of '%.*s'",
                   literal->offset, PT_NAME(literal->file->path));
    return data;
}

static int64_t static_count(pt_graph *g, const pt_shape *shape)
{
    return pt_require_static(g, pt_shape_product(g, shape, 0, shape->rank), "a weight's size");
}

/* Gives each field of a stream of bits a byte, for the widths that no dtype has. */
static pt_value *bit_fields(pt_graph *g, pt_bytes stream, int bits, const pt_shape *shape)
{
    int64_t count = static_count(g, shape);
    if (count < 0 || (uint64_t)count > stream.size * (uint64_t)8 / (uint64_t)bits)
        return pt_invalid(g, "%zu bytes are too few for %" PRId64 " elements of %d bits",
                          stream.size, count, bits);
    uint8_t *bytes = PT_KEEP(g, uint8_t, (size_t)count);
    for (int64_t i = 0; bytes && stream.data && i < count; i++)
        bytes[i] = (uint8_t)pt_mil_field(stream.data, (uint64_t)i, (unsigned)bits);
    return pt_constant_kept(g, PTERON_UINT8, shape, (pt_bytes){bytes, bytes ? (size_t)count : 0});
}

/* `in_file` says that the bytes outlive the graph. */
static pt_value *constant_of(pt_graph *g, const pt_mil_element *element, const pt_shape *shape,
                             pt_bytes bytes, bool in_file)
{
    if (element->bits != pteron_dtype_bits(element->dtype))
        return bit_fields(g, bytes, element->bits, shape);
    return in_file ? pt_constant_in_file(g, element->dtype, shape, bytes)
                   : pt_constant_copy(g, element->dtype, shape, bytes);
}

pt_mil_value pt_mil_constant(pt_graph *g, const pt_mil_literal *literal)
{
    const pt_mil_type *type = &literal->type;
    if (type->kind == PT_MIL_OTHER || !type->element->dtype)
        return (pt_mil_value){.literal = literal};
    pt_shape shape = pt_shape_of(g, (size_t)type->rank, type->shape);
    pt_bytes bytes = literal->file ? find_blob(g, literal) : literal->data;
    return (pt_mil_value){constant_of(g, type->element, &shape, bytes, literal->file), literal};
}

static pt_value *constant(pt_mil_call *c)
{
    if (c->operation->results.count)
        c->results[0] = pt_mil_operand(c, "val");
    return NULL;
}

static pt_value *constant_cast(pt_mil_call *c)
{
    return pt_mil_stored(c, "source_val");
}

static bool read_dense(const pt_mil_call *c, const char *name, pt_tensor *out)
{
    if (pt_constant_tensor(pt_mil_stored(c, name), out) && pt_tensor_is_dense(out))
        return pt_graph_ok(c->g);
    pt_unsupported(c->g, "the argument '%s' is computed, wanted a plain constant", name);
    return false;
}

/* iOS 16 has no narrow types, so it packs them into a uint8 tensor and gives the "shape" apart. */
static pt_value *packed_argument(const pt_mil_call *c, const char *name, int bits)
{
    pt_graph *g = c->g;
    pt_tensor t;
    if (!pt_mil_has(c, "shape"))
        return pt_mil_stored(c, name);
    pt_text type = {""};
    pt_append(type.text, sizeof type.text, "uint%d", bits);
    const pt_mil_element *element = pt_mil_element_named(pt_name_of(type.text));
    if (!read_dense(c, name, &t) || t.dtype != PTERON_UINT8 || !element || bits > 8)
        return pt_invalid(g, "the argument '%s' is not bytes with fields of %d bits", name, bits);
    pt_shape shape = pt_mil_read_shape(c, "shape");
    pt_bytes bytes = {pt_tensor_start(&t), (size_t)pt_tensor_count(&t)};
    return constant_of(g, element, &shape, bytes, pt_mil_stored(c, name)->node->in_file);
}

/* ---- Quantization ---- */

/* A scale or a zero point: one number, or one for each index on "axis". NULL if it is absent. */
static pt_value *per_axis(const pt_mil_call *c, const char *name, const pt_value *x)
{
    pt_value *value = pt_mil_has(c, name) ? pt_mil_stored(c, name) : NULL;
    if (!value || !value->shape.rank)
        return value;
    return pt_along(c->g, value, pt_mil_int(c, "axis", 0), x->shape.rank);
}

static pt_value *scale_of(const pt_mil_call *c, const pt_value *x)
{
    pt_value *scale = per_axis(c, "scale", x);
    return scale ? scale : pt_mil_stored(c, "scale");
}

static pt_value *dequantize(pt_mil_call *c)
{
    pt_value *q = pt_mil_stored(c, pt_mil_has(c, "input") ? "input" : "quantized_data");
    return pt_dequantize(c->g, q, scale_of(c, q), per_axis(c, "zero_point", q));
}

static pt_value *quantize(pt_mil_call *c)
{
    static const char *const types[] = {"int8", "uint8", NULL};
    pteron_dtype dtype = pt_mil_choice(c, "output_dtype", types) ? PTERON_UINT8 : PTERON_INT8;
    pt_value *x = pt_mil_tensor(c, "input");
    return pt_quantize(c->g, x, scale_of(c, x), per_axis(c, "zero_point", x), dtype,
                       pt_dtype_min(dtype), pt_dtype_max(dtype));
}

/* Repeats each index on an axis `times` in a row. */
static pt_value *repeat(pt_graph *g, pt_value *x, int axis, pt_int times)
{
    if (pt_int_is(times, 1))
        return x;
    x = pt_unsqueeze(g, x, axis + 1);
    pt_shape shape = x->shape;
    shape.dim[pt_axis(g, axis + 1, shape.rank)] = times;
    return pt_flatten(g, pt_broadcast(g, x, &shape), axis, axis + 1);
}

/* Makes what has an element for each block of x broadcast with x. */
static pt_value *over_blocks(pt_graph *g, pt_value *blocks, const pt_value *x)
{
    for (int axis = 0; axis < blocks->shape.rank; axis++)
        if (!pt_int_is(blocks->shape.dim[axis], 1))
            blocks = repeat(g, blocks, axis,
                            pt_int_floor_div(g, x->shape.dim[axis], blocks->shape.dim[axis]));
    return blocks;
}

static pt_value *shift_and_scale(const pt_mil_call *c, pt_value *data)
{
    pt_graph *g = c->g;
    pt_value *scale = pt_mil_stored(c, "scale");
    pt_value *offset = pt_mil_has(c, "offset") ? pt_mil_stored(c, "offset") : NULL;
    if (pt_is_integer(data->dtype) && (!offset || pt_is_integer(offset->dtype)))
        return pt_dequantize(g, data, scale, offset);

    /* Zero points are whole numbers, and these offsets need not be. */
    pt_value *x = pt_cast(g, data, PTERON_FLOAT32);
    if (offset)
        x = pt_sub(g, x, over_blocks(g, pt_cast(g, offset, PTERON_FLOAT32), x));
    return pt_mul(g, x, over_blocks(g, pt_cast(g, scale, PTERON_FLOAT32), x));
}

static pt_value *blockwise(pt_mil_call *c)
{
    return shift_and_scale(c, pt_mil_stored(c, "data"));
}

/* ---- Palettes ---- */

static int vector_axis(const pt_mil_call *c, const pt_value *indices)
{
    return pt_axis(c->g, pt_mil_int(c, "vector_axis", 0), indices->shape.rank);
}

/* For what cannot be expanded at once, such as a large table that is itself compressed. */
static pt_value *gather_vectors(pt_graph *g, pt_value *table, pt_value *indices)
{
    int rank = indices->shape.rank;
    pt_shape blocks = pt_shape_of(g, 0, NULL);
    for (int i = 0; i < rank; i++)
        pt_shape_push(g, &blocks, table->shape.dim[i]);
    pt_value *numbers = pt_iota(g, pt_shape_product(g, &blocks, 0, rank));
    pt_value *picks[] = {over_blocks(g, pt_reshape(g, numbers, &blocks), indices), indices};
    return pt_gather(g, pt_flatten(g, table, 0, rank - 1), 0, picks, PT_COUNT(picks), false);
}

/* The table is [blocks..., entries, vector], with a count of blocks for each axis of the indices.
 */
static pt_value *look_up(const pt_mil_call *c, pt_value *table, pt_value *indices)
{
    pt_graph *g = c->g;
    int rank = indices->shape.rank, axis = vector_axis(c, indices);
    if (!rank || table->shape.rank != rank + 2)
        return pt_invalid(g, "the table is %s, wanted two more axes than the indices' %d",
                          pt_value_text(table).text, rank);
    pt_value *vectors = pt_mil_expand_palettes(g, table, indices);
    if (!vectors)
        vectors = gather_vectors(g, table, indices);
    return pt_flatten(g, pt_move_axis(g, vectors, -1, axis + 1), axis, axis + 1);
}

static pt_value *lut_to_dense(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *table = pt_mil_stored(c, "lut");
    if (!pt_mil_has(c, "shape"))
        return look_up(c, table, pt_mil_stored(c, "indices"));
    int bits = 1;
    while (bits <= 8 && !pt_int_is(pt_count(g, table), 1 << bits))
        bits++;
    pt_value *indices = packed_argument(c, "indices", bits);
    pt_shape one_palette = pt_shape_of(g, 3, (int64_t[]){1, 1 << bits, 1}), row = {0};
    pt_shape_push(g, &row, pt_count(g, indices));
    pt_value *dense = look_up(c, pt_reshape(g, table, &one_palette), pt_reshape(g, indices, &row));
    return pt_reshape(g, dense, &indices->shape);
}

/* ---- Sparse weights ----
 *
 * Operations from sparse to sparse work on the dense form, and hand that on in place of the nonzero
 * elements, for the constexpr_sparse_to_dense that ends their chain. */

static pt_value *spread(const pt_mil_call *c, const char *name, pt_value *mask)
{
    pt_graph *g = c->g;
    pt_mil_value nonzero = pt_mil_operand(c, name);
    pt_tensor from, bits;
    if (nonzero.is_spread || !read_dense(c, name, &from))
        return nonzero.is_spread ? nonzero.tensor : mask;
    if (!pt_constant_tensor(mask, &bits) || !pt_tensor_is_dense(&bits))
        return pt_unsupported(g, "the mask is computed, wanted a plain constant");

    pt_tensor to = {.dtype = pt_is_packed(from.dtype) ? pt_compute_dtype(from.dtype) : from.dtype};
    int64_t count = pt_tensor_count(&bits), available = pt_tensor_count(&from), used = 0;
    to.data = pt_graph_allocate(g, &g->keep, (size_t)count, pt_dtype_size(to.dtype));
    for (int64_t i = 0; to.data && i < count; i++)
        if (pt_tensor_load(&bits, bits.offset + i).i && used++ < available)
            pt_tensor_store(&to, i, pt_tensor_load(&from, from.offset + used - 1));
    if (used != available)
        return pt_invalid(g, "the mask has %" PRId64 " bits set, for %" PRId64 " nonzero elements",
                          used, available);
    return pt_constant_kept(g, to.dtype, &mask->shape,
                            (pt_bytes){to.data, (size_t)count * pt_dtype_size(to.dtype)});
}

static pt_value *sparse_to_dense(pt_mil_call *c)
{
    return spread(c, "nonzero_data", packed_argument(c, "mask", 1));
}

static pt_value *yield_sparse(pt_mil_call *c, pt_value *mask, pt_value *dense)
{
    pt_graph *g = c->g;
    if (c->operation->results.count != 2)
        return pt_invalid(g, "it declares %zu results, wanted 2", c->operation->results.count);
    dense = pt_where(g, pt_cast(g, mask, PTERON_BOOL), dense, pt_integer(g, dense->dtype, 0));
    c->results[1] = (pt_mil_value){dense, .is_spread = true};
    return mask;
}

static pt_value *sparse_blockwise(pt_mil_call *c)
{
    pt_value *mask = pt_mil_stored(c, "data_mask");
    return yield_sparse(c, mask, shift_and_scale(c, spread(c, "nonzero_data", mask)));
}

static pt_value *lut_to_sparse(pt_mil_call *c)
{
    pt_graph *g = c->g;
    pt_value *mask = pt_mil_stored(c, "indices_mask"), *table = pt_mil_stored(c, "lut");
    pt_value *dense = pt_widen(g, look_up(c, table, spread(c, "indices_nonzero_data", mask)));
    pt_int vector = pt_dim(g, table, -1);
    return yield_sparse(c, repeat(g, mask, vector_axis(c, mask), vector), dense);
}

const pt_mil_op pt_mil_weight_ops[] = {
    {"const", constant},
    {"constexpr_cast", constant_cast},
    {"constexpr_affine_dequantize", dequantize},
    {"dequantize", dequantize},
    {"quantize", quantize},
    {"constexpr_blockwise_shift_scale", blockwise},
    {"constexpr_lut_to_dense", lut_to_dense},
    {"constexpr_sparse_to_dense", sparse_to_dense},
    {"constexpr_sparse_blockwise_shift_scale", sparse_blockwise},
    {"constexpr_lut_to_sparse", lut_to_sparse},
    {0},
};
