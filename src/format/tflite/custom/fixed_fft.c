#include "format/tflite/custom/fixed_fft.h"

#include "format/tflite/operator.h"

#include <math.h>

typedef struct point {
    int64_t re, im;
} point;

/* The n real samples are transformed as n / 2 complex ones, and then untangled. */
typedef struct transform {
    pteron_dtype dtype;
    int bits; /* After the point. */
    int64_t length;
    point *twiddles, *untangling;
} transform;

static int64_t wrapped(const transform *t, int64_t x)
{
    return t->dtype == PTERON_INT16 ? (int16_t)x : (int32_t)x;
}

static int64_t rounded(const transform *t, int64_t product)
{
    return wrapped(t, (product + ((int64_t)1 << (t->bits - 1))) >> t->bits);
}

static point divided(const transform *t, point a, int64_t by)
{
    int64_t factor = pt_dtype_max(t->dtype) / by;
    return (point){rounded(t, a.re * factor), rounded(t, a.im * factor)};
}

static point turned(const transform *t, point a, point by)
{
    return (point){rounded(t, a.re * by.re - a.im * by.im),
                   rounded(t, a.re * by.im + a.im * by.re)};
}

static point plus(const transform *t, point a, point b)
{
    return (point){wrapped(t, a.re + b.re), wrapped(t, a.im + b.im)};
}

static point minus(const transform *t, point a, point b)
{
    return plus(t, a, (point){-b.re, -b.im});
}

/* Combines element k of `radix` transforms that lie `part` apart. */
static void butterfly(const transform *t, point *x, int64_t radix, int64_t part, int64_t turn)
{
    point in[4] = {divided(t, x[0], radix)};
    for (int64_t i = 1; i < radix; i++)
        in[i] = turned(t, divided(t, x[i * part], radix), t->twiddles[i * turn]);
    if (radix == 2) {
        x[0] = plus(t, in[0], in[1]);
        x[part] = minus(t, in[0], in[1]);
        return;
    }
    point even_sum = plus(t, in[0], in[2]), even_difference = minus(t, in[0], in[2]);
    point odd_sum = plus(t, in[1], in[3]), odd_difference = minus(t, in[1], in[3]);
    point quarter_turn = {odd_difference.im, -odd_difference.re};
    x[0] = plus(t, even_sum, odd_sum);
    x[part] = plus(t, even_difference, quarter_turn);
    x[2 * part] = minus(t, even_sum, odd_sum);
    x[3 * part] = minus(t, even_difference, quarter_turn);
}

/* Decimates in time, by fours while it can. It takes every `stride`th pair from `first` on. */
static void complex_fft(const transform *t, const pt_tensor *samples, int64_t first, int64_t stride,
                        point *x)
{
    int64_t length = t->length / stride;
    if (length == 1) {
        *x = (point){pt_tensor_load(samples, first).i, pt_tensor_load(samples, first + 1).i};
        return;
    }
    int64_t radix = length % 4 ? 2 : 4, part = length / radix;
    for (int64_t i = 0; i < radix; i++)
        complex_fft(t, samples, first + 2 * i * stride, stride * radix, x + i * part);
    for (int64_t k = 0; k < part; k++)
        butterfly(t, x + k, radix, part, k * stride);
}

static void store_bin(const pt_tensor *bins, int64_t bin, int64_t re, int64_t im)
{
    pt_tensor_store(bins, 2 * bin, (pt_number){.i = re});
    pt_tensor_store(bins, 2 * bin + 1, (pt_number){.i = im});
}

static void untangle(const transform *t, const point *x, const pt_tensor *bins, int64_t first)
{
    point level = divided(t, x[0], 2);
    store_bin(bins, first, level.re + level.im, 0);
    store_bin(bins, first + t->length, level.re - level.im, 0);
    for (int64_t k = 1; k <= t->length / 2; k++) {
        point mirror = {x[t->length - k].re, wrapped(t, -x[t->length - k].im)};
        point a = divided(t, x[k], 2), b = divided(t, mirror, 2);
        point even = plus(t, a, b), odd = turned(t, minus(t, a, b), t->untangling[k]);
        store_bin(bins, first + k, (even.re + odd.re) >> 1, (even.im + odd.im) >> 1);
        store_bin(bins, first + t->length - k, (even.re - odd.re) >> 1, (odd.im - even.im) >> 1);
    }
}

/* The second output is room for one complex transform. */
static pteron_status transform_rows(void *context, const pteron_tensor *in, size_t input_count,
                                    pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)input_count, (void)output_count, (void)err;
    const transform *t = context;
    pt_tensor samples = pt_tensor_dense(in->data, in->dtype, in->rank, in->shape);
    pt_tensor bins = pt_tensor_dense(out->data, out->dtype, out->rank, out->shape);
    for (int64_t row = 0; row < pt_tensor_count(&samples) / (2 * t->length); row++) {
        complex_fft(t, &samples, row * 2 * t->length, 1, out[1].data);
        untangle(t, out[1].data, &bins, row * (t->length + 1));
    }
    return PTERON_OK;
}

static point unit_at(const transform *t, double angle)
{
    double most = (double)pt_dtype_max(t->dtype);
    return (point){(int64_t)floor(0.5 + most * cos(angle)),
                   (int64_t)floor(0.5 + most * sin(angle))};
}

pt_value *pt_tfl_fixed_fft(pt_graph *g, pt_value *x)
{
    int64_t n = pt_require_static(g, pt_dim(g, x, -1), "the transform's length");
    if (n < 4 || n & (n - 1) || (x->dtype != PTERON_INT16 && x->dtype != PTERON_INT32))
        return pt_unsupported(g,
                              "the samples are %s, wanted int16 or int32, a power of two of them",
                              pt_value_text(x).text);
    transform *t = PT_KEEP(g, transform, 1);
    point *tables = PT_KEEP(g, point, (size_t)n);
    if (!t || !tables)
        return g->stand_in;
    *t = (transform){x->dtype, pteron_dtype_bits(x->dtype) - 1, n / 2, tables, tables + n / 2};
    for (int64_t k = 0; k < t->length; k++) {
        t->twiddles[k] = unit_at(t, -2 * M_PI * (double)k / (double)t->length);
        t->untangling[k] = unit_at(t, -M_PI * ((double)k / (double)t->length + 0.5));
    }

    pt_int two = pt_int_of(g, 2);
    pt_result_type types[] = {{x->dtype, x->shape},
                              {PTERON_INT64, PT_SHAPE(g, pt_int_of(g, t->length), two)}};
    types[0].shape.dim[x->shape.rank - 1] = pt_int_of(g, t->length + 1);
    pt_shape_push(g, &types[0].shape, two);
    pt_value *results[] = {g->stand_in, g->stand_in};
    pt_call(g, &(pt_callee){transform_rows, t, PT_COUNT(types), types}, &x, 1, results);
    return results[0];
}
