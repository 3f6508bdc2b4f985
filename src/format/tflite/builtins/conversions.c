/* Operators that change how numbers are held: dtypes, quantization and complex parts. */
#include "format/tflite/operator.h"

#include <math.h>

static pt_value *dequantized(pt_graph *g, const pt_tfl_op *op)
{
    (void)g;
    pt_tfl_tensor *t = pt_tfl_operand(op, 0);
    return pt_tfl_dequantize(t, pt_tfl_narrow(t));
}

/* A sparse constant is expanded as it is loaded, whichever operator reads it. */
static pt_value *densify(pt_graph *g, const pt_tfl_op *op)
{
    (void)g;
    return pt_tfl_narrow(pt_tfl_operand(op, 0));
}

static pt_value *cast(pt_graph *g, const pt_tfl_op *op)
{
    pteron_dtype dtype = pt_tfl_result(op, 0)->dtype;
    if (op->is_imaginary && !pt_is_complex(pt_tfl_operand(op, 0)->dtype))
        return NULL;
    return pt_cast(g, pt_tfl_input(op, 0), pt_is_half(dtype) ? dtype : pt_compute_dtype(dtype));
}

static pteron_dtype unsigned_like(pteron_dtype dtype)
{
    switch (pt_dtype_size(dtype)) {
    case 1: return PTERON_UINT8;
    case 2: return PTERON_UINT16;
    case 4: return PTERON_UINT32;
    default: return PTERON_UINT64;
    }
}

/* Where the widths differ, the narrow elements lie along a last axis, the lowest bits first. */
static pt_value *bitcast(pt_graph *g, const pt_tfl_op *op)
{
    pteron_dtype from = pt_tfl_operand(op, 0)->dtype, to = pt_tfl_result(op, 0)->dtype;
    pt_value *x = pt_cast(g, pt_tfl_narrow(pt_tfl_operand(op, 0)), from);
    int from_bits = pteron_dtype_bits(from), to_bits = pteron_dtype_bits(to);
    if (from_bits == to_bits || from_bits < 8 || to_bits < 8)
        return pt_bitcast(g, x, to);

    bool splits = from_bits > to_bits;
    pteron_dtype wide = unsigned_like(splits ? from : to);
    int narrow_bits = splits ? to_bits : from_bits;
    pt_value *places = pt_iota(g, pt_int_of(g, pteron_dtype_bits(wide) / narrow_bits));
    pt_value *shifts = pt_cast(g, pt_binary_real(g, PT_FN_MUL, places, narrow_bits), wide);
    x = pt_cast(g, pt_bitcast(g, x, unsigned_like(from)), wide);
    if (splits) {
        x = pt_binary(g, PT_FN_SHR, pt_unsqueeze(g, x, -1), shifts);
    } else {
        x = pt_binary(g, PT_FN_SHL, x, shifts);
        x = pt_reduce(g, x, PT_COMBINE_SUM, pt_last_axis(x), false);
    }
    return pt_bitcast(g, pt_cast(g, x, unsigned_like(to)), to);
}

/* The range is moved a little, so that 0 is one of its steps. */
static pt_value *fake_quant(pt_graph *g, const pt_tfl_op *op)
{
    enum { MIN, MAX, BITS, NARROW_RANGE };
    int32_t bits = pt_fb_i32(op->options, BITS);
    if (bits < 1 || bits > 16)
        return pt_invalid(g, "the number of bits is %" PRId32 ", wanted 1 to 16", bits);
    float least = pt_fb_bool(op->options, NARROW_RANGE), most = (float)((1 << bits) - 1);
    float scale = (pt_fb_f32(op->options, MAX) - pt_fb_f32(op->options, MIN)) / (most - least);
    float zero = roundf(fminf(fmaxf(least - pt_fb_f32(op->options, MIN) / scale, least), most));
    float low = (least - zero) * scale, high = (most - zero) * scale;

    pt_value *x = pt_binary_real(g, PT_FN_SUB, pt_clamp(g, pt_tfl_real(op, 0), low, high), low);
    x = pt_unary(g, PT_FN_ROUND_AWAY, pt_binary_real(g, PT_FN_MUL, x, 1 / scale));
    return pt_binary_real(g, PT_FN_ADD, pt_binary_real(g, PT_FN_MUL, x, scale), low);
}

static pt_value *real_part(pt_graph *g, const pt_tfl_op *op)
{
    (void)g;
    return pt_tfl_input(op, 0);
}

static pt_value *imaginary_part(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *real = pt_tfl_input(op, 0), *imaginary = pt_tfl_operand(op, 0)->imaginary;
    return imaginary
               ? imaginary
               : pt_invalid(g, "the input is %s, wanted complex numbers", pt_value_text(real).text);
}

static pt_value *complex_abs(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *a = real_part(g, op), *b = imaginary_part(g, op);
    return pt_unary(g, PT_FN_SQRT, pt_add(g, pt_mul(g, a, a), pt_mul(g, b, b)));
}

static pt_value *rfft2d(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    pt_int height = pt_tfl_item(op, 1, 0);
    x = pt_pad_axis(g, x, -2, pt_int_of(g, 0), pt_int_sub(g, height, pt_dim(g, x, -2)), NULL);
    x = pt_tfl_real_fft(g, x, pt_tfl_item(op, 1, 1));
    if (!pt_int_is(height, 1))
        x = pt_fft(g, x, -2, false);
    pt_tfl_yield(op, 0, pt_element(g, x, -1, 0));
    pt_tfl_result(op, 0)->imaginary = pt_element(g, x, -1, 1);
    return NULL;
}

const pt_tfl_row pt_tfl_conversions[] = {
    {"DEQUANTIZE", dequantized},
    {"QUANTIZE", dequantized},
    {"FAKE_QUANT", fake_quant},
    {"DENSIFY", densify},
    {"CAST", cast, .parts = PT_TFL_BY_PARTS},
    {"BITCAST", bitcast},
    {"REAL", real_part, .parts = PT_TFL_OWN_COMPLEX},
    {"IMAG", imaginary_part, .parts = PT_TFL_OWN_COMPLEX},
    {"COMPLEX_ABS", complex_abs, .parts = PT_TFL_OWN_COMPLEX},
    {"RFFT2D", rfft2d, .parts = PT_TFL_OWN_COMPLEX},
    {0},
};
