#include "format/tflite/tensor.h"
#include "graph/declared.h"

#include "format/tflite/import.h"
#include "format/tflite/pieces.h"

enum { DETAILS_NONE = 0, DETAILS_BLOCKWISE = 2 };
enum { BLOCKWISE_SCALES, BLOCKWISE_ZERO_POINTS, BLOCKWISE_BLOCK_SIZE, BLOCKWISE_BLOCK_SHAPE };

static pt_graph *graph_of(const pt_tfl_tensor *t)
{
    return t->scope->importer->g;
}

pt_tfl_tensor *pt_tfl_tensor_at(pt_tfl_scope *scope, int64_t index)
{
    pt_graph *g = scope->importer->g;
    if ((uint64_t)index >= scope->tables.count)
        pt_invalid(g, "names tensor %" PRId64 ", and the subgraph has %zu", index,
                   scope->tables.count);
    if (!pt_graph_ok(g)) {
        scope->stand_in = (pt_tfl_tensor){.scope = scope,
                                          .dtype = PTERON_FLOAT32,
                                          .value = g->stand_in,
                                          .imaginary = g->stand_in};
        return &scope->stand_in;
    }
    pt_tfl_tensor *t = &scope->tensors[index];
    if (!t->scope) {
        pt_fb_table table = pt_fb_child_at(scope->tables, (size_t)index);
        *t = (pt_tfl_tensor){scope, (size_t)index, table, pt_tfl_dtype(table),
                             pt_tfl_coding_of(table)};
        if (!t->dtype && pt_fb_u8(table, TENSOR_TYPE) != TYPE_RESOURCE)
            pt_tfl_report_missing(scope->importer);
    }
    return t;
}

pt_shape pt_tfl_declared_shape(const pt_tfl_tensor *t)
{
    pt_graph *g = graph_of(t);
    size_t rank = pt_fb_list(t->table, TENSOR_SHAPE, 4).count;
    pt_shape shape = pt_shape_of(g, 0, NULL);
    for (size_t axis = 0; axis < rank && pt_graph_ok(g); axis++)
        pt_shape_push(g, &shape, pt_int_of(g, pt_tfl_declared_extent(t->table, axis)));
    return shape;
}

/* ---- Values ---- */

void pt_tfl_split_complex(pt_tfl_tensor *t, pt_value *pairs)
{
    pt_graph *g = graph_of(t);
    t->value = pt_select(g, pairs, -1, pt_int_of(g, 0));
    t->imaginary = pt_select(g, pairs, -1, pt_int_of(g, 1));
}

static void load_constant(pt_tfl_tensor *t)
{
    pt_graph *g = graph_of(t);
    pt_shape shape = pt_tfl_declared_shape(t);
    pt_bytes bytes = pt_tfl_buffer(t->scope->importer->model, pt_fb_u32(t->table, TENSOR_BUFFER));
    bool is_sparse = pt_fb_has(t->table, TENSOR_SPARSITY);
    if (t->scope->importer->model.fb->damaged)
        pt_invalid(g, PT_TFL_DAMAGED);
    if (pt_fb_u32(t->table, TENSOR_EXTERNAL_BUFFER))
        pt_unsupported(g, "tensor %zu is kept in another file, wanted it in this one", t->index);
    if (!t->dtype)
        pt_invalid(g, "tensor %zu is a resource, wanted numbers", t->index);
    if (!bytes.size && !is_sparse && !pt_int_is(pt_shape_product(g, &shape, 0, shape.rank), 0))
        pt_invalid(g, "tensor %zu is read before anything writes it", t->index);

    if (pt_is_complex(t->dtype)) {
        pt_shape_push(g, &shape, pt_int_of(g, 2));
        pt_tfl_split_complex(t, pt_constant_in_file(g, pt_compute_dtype(t->dtype), &shape, bytes));
        return;
    }
    t->value = is_sparse ? pt_tfl_densify(t, &shape, bytes)
                         : pt_constant_in_file(g, t->dtype, &shape, bytes);
}

/* A variable tensor that the caller passes in is an ordinary input. */
static bool is_state(const pt_tfl_tensor *t)
{
    return !t->value && pt_fb_bool(t->table, TENSOR_IS_VARIABLE) && !pt_is_complex(t->dtype);
}

static const pt_state *state_of(const pt_tfl_tensor *t)
{
    pt_graph *g = graph_of(t);
    pt_shape shape = pt_tfl_declared_shape(t);
    const char *name = pt_tfl_state_name(t->scope, pt_fb_string(t->table, TENSOR_NAME), t->index);
    /* LiteRT starts int8 state at its zero point, and any other at 0. */
    pt_value *initial =
        t->dtype == PTERON_INT8 ? pt_broadcast(g, pt_tfl_stored_zero(g, t), &shape) : NULL;
    return pt_state_declare(g, name, pt_compute_dtype(t->dtype), &shape, initial);
}

pt_value *pt_tfl_narrow(pt_tfl_tensor *t)
{
    if (is_state(t))
        return pt_state_read(graph_of(t), state_of(t));
    if (!t->value)
        load_constant(t);
    return t->value;
}

static pt_value *widened(pt_graph *g, pt_value *x)
{
    return x->dtype == pt_compute_dtype(x->dtype) ? x : pt_widen(g, x);
}

pt_value *pt_tfl_stored(pt_tfl_tensor *t)
{
    return widened(graph_of(t), pt_tfl_narrow(t));
}

void pt_tfl_store(pt_tfl_tensor *t, pt_value *x)
{
    pt_graph *g = graph_of(t);
    x = pt_tfl_quantize(t, x);
    if (pt_compute_dtype(x->dtype) != pt_compute_dtype(t->dtype))
        x = pt_invalid(g, "tensor %zu is declared as %s, and is given %s", t->index,
                       pteron_dtype_name(t->dtype), pteron_dtype_name(x->dtype));
    bool may_narrow = t->dtype == PTERON_FLOAT32 && t->scope->importer->allows_halves;
    x = pt_as_declared(g, x, may_narrow ? PTERON_FLOAT16 : t->dtype);
    if (pt_is_complex(t->dtype))
        t->imaginary = pt_filled(g, x->dtype, 0, x->shape);
    if (!is_state(t)) {
        t->value = x;
        return;
    }
    pt_shape shape = pt_tfl_declared_shape(t);
    pt_state_write(g, state_of(t), pt_reshape(g, widened(g, x), &shape));
    t->scope->importer->state_writes++;
}

/* ---- Quantization ---- */

static pt_qparams blockwise_qparams(const pt_tfl_tensor *t, pt_fb_table details)
{
    pt_graph *g = graph_of(t);
    pt_fb_vector block_shape = pt_fb_list(details, BLOCKWISE_BLOCK_SHAPE, 4);
    pt_shape blocks = pt_tfl_declared_shape(t);
    for (int axis = 0; axis < blocks.rank; axis++) {
        int64_t size = axis == blocks.rank - 1 ? pt_fb_i32(details, BLOCKWISE_BLOCK_SIZE) : 1;
        if (block_shape.count)
            size = pt_fb_int_at(block_shape, (size_t)axis);
        if (size < 1 || blocks.dim[axis]->offset % size)
            pt_unsupported(
                g, "tensor %zu is quantized in blocks of %" PRId64 ", wanted a divisor of %" PRId64,
                t->index, size, blocks.dim[axis]->offset);
        blocks.dim[axis] = pt_int_floor_div(g, blocks.dim[axis], pt_int_of(g, size));
    }
    pt_value *scale =
        pt_tfl_narrow(pt_tfl_tensor_at(t->scope, pt_fb_i32(details, BLOCKWISE_SCALES)));
    int64_t zeros = pt_fb_i32(details, BLOCKWISE_ZERO_POINTS);
    pt_value *zero = zeros < 0 ? NULL : pt_tfl_narrow(pt_tfl_tensor_at(t->scope, zeros));
    return (pt_qparams){pt_reshape(g, scale, &blocks), zero ? pt_reshape(g, zero, &blocks) : NULL};
}

static bool is_all_zero(pt_fb_vector numbers)
{
    for (size_t i = 0; i < numbers.count; i++)
        if (pt_fb_int_at(numbers, i))
            return false;
    return true;
}

static pt_qparams channel_qparams(const pt_tfl_tensor *t, pt_fb_table quantization)
{
    pt_graph *g = graph_of(t);
    pt_fb_vector scales = pt_fb_list(quantization, QUANTIZATION_SCALE, 4);
    pt_fb_vector zeros = pt_fb_list(quantization, QUANTIZATION_ZERO_POINT, 8);
    pt_shape shape = pt_tfl_declared_shape(t);
    /* Well-known files give a bias the axis of its weights. */
    int channels =
        shape.rank == 1 ? 0 : pt_axis(g, pt_fb_i32(quantization, QUANTIZATION_AXIS), shape.rank);
    pt_require_equal(g, pt_int_of(g, (int64_t)scales.count), shape.dim[channels],
                     "the number of scales");
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis != channels)
            shape.dim[axis] = g->one;

    pt_qparams q = {pt_constant_in_file(g, PTERON_FLOAT32, &shape, pt_fb_list_bytes(scales)), NULL};
    if (!is_all_zero(zeros))
        q.zero = zeros.count == 1
                     ? pt_integer(g, PTERON_INT64, pt_fb_int_at(zeros, 0))
                     : pt_constant_in_file(g, PTERON_INT64, &shape, pt_fb_list_bytes(zeros));
    return q;
}

pt_qparams pt_tfl_qparams(const pt_tfl_tensor *t)
{
    pt_graph *g = graph_of(t);
    pt_fb_table quantization = pt_fb_child(t->table, TENSOR_QUANTIZATION);
    uint8_t details = pt_fb_u8(quantization, QUANTIZATION_DETAILS_KIND);
    if (!pt_is_integer(t->dtype))
        return (pt_qparams){0};
    if (details == DETAILS_BLOCKWISE)
        return blockwise_qparams(t, pt_fb_child(quantization, QUANTIZATION_DETAILS));
    if (details != DETAILS_NONE)
        pt_unsupported(g,
                       "tensor %zu has custom or multi-axis quantization, wanted it by tensor, "
                       "axis or block",
                       t->index);
    if (pt_fb_list(quantization, QUANTIZATION_SCALE, 4).count > 1)
        return channel_qparams(t, quantization);
    if (t->coding.scale == 0)
        return (pt_qparams){0};
    return (pt_qparams){pt_real(g, PTERON_FLOAT32, t->coding.scale),
                        t->coding.zero ? pt_integer(g, PTERON_INT32, t->coding.zero) : NULL};
}

pt_value *pt_tfl_dequantize(const pt_tfl_tensor *t, pt_value *stored)
{
    pt_graph *g = graph_of(t);
    pt_qparams q = pt_tfl_qparams(t);
    return q.scale ? pt_dequantize(g, stored, q.scale, q.zero) : widened(g, stored);
}

pt_value *pt_tfl_stored_zero(pt_graph *g, const pt_tfl_tensor *t)
{
    return pt_integer(g, pt_compute_dtype(t->dtype), t->coding.zero);
}

pt_value *pt_tfl_quantize(const pt_tfl_tensor *t, pt_value *real)
{
    pt_qparams q = pt_is_float(real->dtype) ? pt_tfl_qparams(t) : (pt_qparams){0};
    if (!q.scale)
        return real;
    return pt_quantize(graph_of(t), real, q.scale, q.zero, pt_compute_dtype(t->dtype),
                       pt_dtype_min(t->dtype), pt_dtype_max(t->dtype));
}
