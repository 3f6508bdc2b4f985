/* Complex tensors, which have a last axis of two floats, and the Fourier transforms. */
#include "format/aten/operator.h"

#include <string.h>

enum { REAL, IMAGINARY };

typedef struct parts {
    pt_value *real, *imaginary;
} parts;

static bool is_complex(const pt_aten_value *value)
{
    return value->kind == PT_ATEN_TENSOR && pt_is_complex(value->dtype);
}

/* One part of a tensor or a number. A real one's imaginary part is zero. */
static pt_aten_value part_of(pt_graph *g, pt_aten_value value, int part)
{
    if (is_complex(&value)) {
        value.dtype = pt_compute_dtype(value.dtype);
        value.tensor = pt_select(g, value.tensor, -1, pt_int_of(g, part));
    } else if (part == IMAGINARY && value.kind == PT_ATEN_TENSOR) {
        value.tensor = pt_filled(g, value.tensor->dtype, 0, value.tensor->shape);
    } else if (part == IMAGINARY && value.kind != PT_ATEN_NONE) {
        value = (pt_aten_value){.kind = PT_ATEN_INT, .integer = pt_int_of(g, 0)};
    }
    return value;
}

static parts read_parts(const pt_aten_call *call, size_t i, pteron_dtype dtype)
{
    pt_aten_value both[] = {part_of(call->g, *pt_arg(call, i), REAL),
                            part_of(call->g, *pt_arg(call, i), IMAGINARY)};
    pt_aten_call pair = {.g = call->g, .args = both, .arg_count = 2};
    return (parts){pt_arg_as(&pair, REAL, dtype), pt_arg_as(&pair, IMAGINARY, dtype)};
}

static pt_value *joined(pt_graph *g, parts z)
{
    return pt_join_complex(g, z.real, z.imaginary);
}

/* ---- Linear operators ---- */

static pt_aten_value part_of_argument(pt_graph *g, pt_aten_value value, int part)
{
    if (value.kind != PT_ATEN_LIST)
        return part_of(g, value, part);
    pt_aten_value *items = PT_SCRATCH(g, pt_aten_value, value.count);
    for (size_t i = 0; i < value.count && items; i++)
        items[i] = part_of(g, value.items[i], part);
    value.items = items ? items : value.items;
    return value;
}

/* The results of the call for one part, or NULL on failure. */
static pt_aten_value *lower_part(const pt_aten_op *op, const pt_aten_call *call, int part)
{
    pt_graph *g = call->g;
    pt_aten_call real = *call;
    pt_aten_declared *declared = PT_SCRATCH(g, pt_aten_declared, call->result_count);
    real.declared = declared;
    real.args = PT_SCRATCH(g, pt_aten_value, call->arg_count);
    real.results = PT_SCRATCH(g, pt_aten_value, call->result_count);
    if (!declared || !real.args || !real.results)
        return NULL;
    for (size_t i = 0; i < call->arg_count; i++) {
        bool is_linear = i < 32 && op->linear & PT_ARG(i);
        real.args[i] = part_of_argument(g, call->args[i], is_linear ? part : REAL);
    }
    for (size_t i = 0; i < call->result_count; i++) {
        declared[i] = call->declared[i];
        if (pt_is_complex(declared[i].dtype))
            declared[i].dtype = pt_compute_dtype(declared[i].dtype);
    }
    if (pt_graph_ok(g))
        pt_aten_lower(op, &real);
    return pt_graph_ok(g) ? real.results : NULL;
}

pt_value *pt_aten_by_parts(const pt_aten_op *op, pt_aten_call *call)
{
    pt_graph *g = call->g;
    if (strcmp(op->name, "aten::view_copy") == 0 && pt_overload_has(call, "dtype"))
        return pt_unsupported(g, "a complex tensor cannot be viewed as another dtype");
    const pt_aten_value *real = lower_part(op, call, REAL);
    const pt_aten_value *imaginary = lower_part(op, call, IMAGINARY);
    if (!real || !imaginary || !call->result_count)
        return NULL;
    for (size_t i = 0; i < call->result_count; i++) {
        call->results[i] = real[i];
        if (pt_is_complex(call->declared[i].dtype))
            call->results[i].tensor = joined(g, (parts){real[i].tensor, imaginary[i].tensor});
        else if (call->declared[i].dtype == PTERON_BOOL)
            call->results[i].tensor = pt_binary(g, PT_FN_OR, real[i].tensor, imaginary[i].tensor);
    }
    return call->results[0].kind == PT_ATEN_TENSOR ? call->results[0].tensor : NULL;
}

/* ---- Arithmetic ---- */

static pt_value *pairs(pt_aten_call *call)
{
    pt_value *x = pt_arg_tensor(call, 0);
    pt_require_equal(call->g, pt_dim(call->g, x, -1), pt_int_of(call->g, 2), "the last extent");
    return x;
}

static pt_value *from_parts(pt_aten_call *call)
{
    pt_graph *g = call->g;
    parts z = {pt_arg_tensor(call, 0), pt_arg_tensor(call, 1)};
    pt_shape shape = pt_shape_broadcast(g, &z.real->shape, &z.imaginary->shape);
    return joined(g,
                  (parts){pt_broadcast(g, z.real, &shape), pt_broadcast(g, z.imaginary, &shape)});
}

static pt_value *zeros(pt_aten_call *call)
{
    pt_shape shape = pt_arg_shape(call, 0);
    pt_shape_push(call->g, &shape, pt_int_of(call->g, 2));
    return pt_filled(call->g, pt_compute_dtype(pt_result_dtype(call)), 0, shape);
}

static parts conjugate_of(pt_graph *g, parts z)
{
    return (parts){z.real, pt_unary(g, PT_FN_NEG, z.imaginary)};
}

static pt_value *squared_magnitude(pt_graph *g, parts z)
{
    return pt_add(g, pt_mul(g, z.real, z.real), pt_mul(g, z.imaginary, z.imaginary));
}

static parts product_of(pt_graph *g, pt_value *(*times)(pt_graph *, pt_value *, pt_value *),
                        parts a, parts b)
{
    return (parts){pt_sub(g, times(g, a.real, b.real), times(g, a.imaginary, b.imaginary)),
                   pt_add(g, times(g, a.real, b.imaginary), times(g, a.imaginary, b.real))};
}

static pt_value *elementwise(pt_graph *g, pt_value *a, pt_value *b)
{
    return pt_mul(g, a, b);
}

static pt_value *conjugate(pt_aten_call *call)
{
    return joined(call->g, conjugate_of(call->g, read_parts(call, 0, pt_result_dtype(call))));
}

static pt_value *magnitude(pt_aten_call *call)
{
    return pt_unary(call->g, PT_FN_SQRT,
                    squared_magnitude(call->g, read_parts(call, 0, pt_result_dtype(call))));
}

/* The variant says whether it is a product of matrices. */
static pt_value *multiply(pt_aten_call *call)
{
    pteron_dtype dtype = pt_result_dtype(call);
    return joined(call->g, product_of(call->g, call->variant ? pt_matmul : elementwise,
                                      read_parts(call, 0, dtype), read_parts(call, 1, dtype)));
}

static pt_value *divide(pt_aten_call *call)
{
    pt_graph *g = call->g;
    pteron_dtype dtype = pt_result_dtype(call);
    parts divisor = read_parts(call, 1, dtype);
    parts top = product_of(g, elementwise, read_parts(call, 0, dtype), conjugate_of(g, divisor));
    pt_value *bottom = squared_magnitude(g, divisor);
    return joined(g, (parts){pt_div(g, top.real, bottom), pt_div(g, top.imaginary, bottom)});
}

/* ---- Fourier transforms: (self, dims, normalization, ...) ---- */

/* The axes that are transformed, and the last of them, where only half of a spectrum is kept. */
typedef struct spectrum {
    uint32_t axes;
    int last;
} spectrum;

static spectrum read_spectrum(const pt_aten_call *call, const pt_value *real)
{
    pt_aten_call list = pt_arg_list(call, 1);
    return (spectrum){pt_arg_axes(call, 1, real), pt_arg_axis(&list, list.arg_count - 1, real, 0)};
}

static pt_value *transform(pt_graph *g, pt_value *z, uint32_t axes, bool inverse)
{
    for (int axis = 0; axes >> axis; axis++)
        if (axes >> axis & 1)
            z = pt_fft(g, z, axis, inverse);
    return z;
}

/* `signal` has the extents that the transforms were taken over. */
static pt_value *normalized(const pt_aten_call *call, pt_value *x, const pt_value *signal,
                            uint32_t axes)
{
    enum { NONE, BY_ROOT, BY_COUNT, MODES };
    pt_graph *g = call->g;
    int mode = pt_arg_mode(call, 2, MODES);
    pt_value *count = pt_int_as(g, pt_aten_reduced_count(g, signal, axes), x->dtype);
    return mode == NONE ? x
                        : pt_div(g, x, mode == BY_ROOT ? pt_unary(g, PT_FN_SQRT, count) : count);
}

static pt_int half_spectrum(pt_graph *g, pt_int length)
{
    return pt_int_affine(g, pt_int_floor_div(g, length, pt_int_of(g, 2)), 1, 1);
}

static pt_value *complex_to_complex(pt_aten_call *call)
{
    parts z = read_parts(call, 0, pt_result_dtype(call));
    uint32_t axes = pt_arg_axes(call, 1, z.real);
    pt_value *y = transform(call->g, pairs(call), axes, !pt_arg_flag(call, 3, true));
    return normalized(call, y, z.real, axes);
}

static pt_value *real_to_complex(pt_aten_call *call)
{
    pt_graph *g = call->g;
    parts x = read_parts(call, 0, pt_result_dtype(call));
    spectrum s = read_spectrum(call, x.real);
    pt_value *z = pt_fft(g, joined(g, x), s.last, false);
    if (pt_arg_flag(call, 3, true))
        z = pt_aten_head(g, z, s.last, half_spectrum(g, pt_dim(g, z, s.last)));
    return normalized(call, transform(g, z, s.axes & ~(1U << s.last), false), x.real, s.axes);
}

/* The missing half of the spectrum is the conjugate of the given one, mirrored. */
static pt_value *complex_to_real(pt_aten_call *call)
{
    pt_graph *g = call->g;
    spectrum s = read_spectrum(call, read_parts(call, 0, pt_result_dtype(call)).real);
    pt_value *z = transform(g, pairs(call), s.axes & ~(1U << s.last), true);
    pt_int length = pt_arg_int(call, 3, 0);
    pt_int given = half_spectrum(g, length);
    pt_value *mirror = pt_flip(
        g, pt_slice(g, z, s.last, pt_int_of(g, 1), pt_int_sub(g, length, given), 1), s.last);
    pt_value *signs = joined(g, (parts){pt_real(g, z->dtype, 1), pt_real(g, z->dtype, -1)});
    pt_value *halves[] = {pt_aten_head(g, z, s.last, given), pt_mul(g, mirror, signs)};
    pt_value *x = pt_select(g, pt_fft(g, pt_concat(g, halves, 2, s.last), s.last, true), -1,
                            pt_int_of(g, REAL));
    return normalized(call, x, x, s.axes);
}

const pt_aten_op pt_aten_complex_ops[] = {
    {"aten::_conj_physical", conjugate},
    {"aten::_fft_c2c", complex_to_complex},
    {"aten::_fft_c2r", complex_to_real},
    {"aten::_fft_r2c", real_to_complex},
    {"aten::abs", magnitude},
    {"aten::bmm", multiply, true},
    {"aten::complex", from_parts},
    {"aten::div", divide},
    {"aten::empty", zeros},
    {"aten::mm", multiply, true},
    {"aten::mul", multiply, false},
    {"aten::view_as_complex_copy", pairs},
    {"aten::view_as_real_copy", pairs},
    {"aten::zeros", zeros},
    {"dim_order_ops::_empty_dim_order", zeros},
    {NULL},
};
