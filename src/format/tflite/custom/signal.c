/* The Signal operators of LiteRT for Microcontrollers' audio front end, in the order that it uses
 * them. Their integer arithmetic is followed to the bit. */
#include "base/checked.h"
#include "format/tflite/custom/fixed_fft.h"
#include "format/tflite/import.h"
#include "format/tflite/operator.h"

#include <math.h>

enum { MAX_LENGTH = 1 << 16 };

static pt_value *vector_input(pt_graph *g, const pt_tfl_op *op, size_t input, pteron_dtype dtype)
{
    return pt_tfl_require_rank(g, pt_tfl_require_dtype(g, pt_tfl_input(op, input), dtype), 1);
}

static pt_value *shifted_down(pt_graph *g, pt_value *x, int64_t bits)
{
    return pt_binary_real(g, PT_FN_SHR, x, (double)bits);
}

/* The place of the highest set bit, counted from 1. */
static int bit_length(uint32_t x)
{
    return x ? 32 - __builtin_clz(x) : 0;
}

static pt_value *window(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_require_dtype(g, pt_tfl_input(op, 0), PTERON_INT16);
    pt_value *y = pt_mul(g, pt_cast(g, x, PTERON_INT32),
                         pt_cast(g, vector_input(g, op, 1, PTERON_INT16), PTERON_INT32));
    y = shifted_down(g, y, pt_tfl_custom_int(op, "shift", 0, 31));
    return pt_cast(g, pt_clamp(g, y, INT16_MIN, INT16_MAX), PTERON_INT16);
}

/* The magnitudes are compared as int16, where that of -32768 is negative. */
static pteron_status count_spare_bits(void *context, const pteron_tensor *in, size_t input_count,
                                      pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)context, (void)input_count, (void)output_count, (void)err;
    const int16_t *x = in->data;
    int16_t peak = 0;
    for (int64_t i = 0; i < in->shape[0]; i++) {
        if (x[i] > peak)
            peak = x[i];
        else if (-x[i] > peak)
            peak = (int16_t)-x[i];
    }
    *(int32_t *)out->data = peak > 0 ? 15 - bit_length((uint32_t)peak) : 0;
    return PTERON_OK;
}

static pt_value *fft_auto_scale(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = vector_input(g, op, 0, PTERON_INT16);
    pt_value *bits =
        pt_tfl_call(g, count_spare_bits, NULL, &x, 1, PTERON_INT32, pt_shape_of(g, 0, NULL));
    pt_tfl_yield(op, 1, bits);
    return pt_binary(g, PT_FN_SHL, x, pt_cast(g, bits, PTERON_INT16));
}

/* The parts of each bin lie side by side along the last axis. */
static pt_value *rfft(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_tfl_input(op, 0);
    pt_int length = pt_int_of(g, pt_tfl_custom_int(op, "fft_length", 2, MAX_LENGTH));
    x = pt_pad_axis(g, x, -1, pt_int_of(g, 0), pt_int_sub(g, length, pt_dim(g, x, -1)), NULL);
    x = pt_is_float(x->dtype) ? pt_tfl_real_fft(g, x, length) : pt_tfl_fixed_fft(g, x);
    return pt_flatten(g, x, -2, -1);
}

/* Bins outside the range are 0. */
static pt_value *energy(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = pt_cast(g, vector_input(g, op, 0, PTERON_INT16), PTERON_INT32);
    x = pt_tfl_reshape(g, pt_mul(g, x, x), PT_SHAPE(g, NULL, pt_int_of(g, 2)));
    x = pt_add(g, pt_element(g, x, 1, 0), pt_element(g, x, 1, 1));
    pt_int start = pt_int_of(g, pt_tfl_custom_int(op, "start_index", 0, MAX_LENGTH));
    pt_int end = pt_int_of(g, pt_tfl_custom_int(op, "end_index", 0, MAX_LENGTH));
    pt_value *kept = pt_slice(g, x, 0, start, pt_int_sub(g, end, start), 1);
    return pt_cast(g, pt_pad_axis(g, kept, 0, start, pt_int_sub(g, pt_dim(g, x, 0), end), NULL),
                   PTERON_UINT32);
}

enum { ENERGIES, FALLING_WEIGHTS, RISING_WEIGHTS, BIN_STARTS, WEIGHT_STARTS, WIDTHS, BANK_INPUTS };

/* Channel i is a triangle that rises over band i and falls over band i + 1. */
static pteron_status sum_channels(void *context, const pteron_tensor *in, size_t input_count,
                                  pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)context, (void)input_count, (void)output_count;
    const uint32_t *energies = in[ENERGIES].data;
    const int16_t *falling = in[FALLING_WEIGHTS].data, *rising = in[RISING_WEIGHTS].data;
    uint64_t *channels = out->data, risen = 0;
    for (int64_t band = 0; band <= out->shape[0]; band++) {
        int64_t bin = ((int16_t *)in[BIN_STARTS].data)[band];
        int64_t weight = ((int16_t *)in[WEIGHT_STARTS].data)[band];
        /* Bands are padded with weights of 0, which may reach past the last bin. */
        int64_t width = pt_min(((int16_t *)in[WIDTHS].data)[band], in[ENERGIES].shape[0] - bin);
        if (bin < 0 || weight < 0 || weight + width > in[FALLING_WEIGHTS].shape[0])
            return pt_fail(err, PTERON_BAD_MODEL,
                           "band %" PRId64 " of the filter bank lies outside its bins or weights",
                           band);
        uint64_t sum = risen;
        risen = 0;
        for (int64_t i = 0; i < width; i++) {
            sum += (uint64_t)falling[weight + i] * energies[bin + i];
            risen += (uint64_t)rising[weight + i] * energies[bin + i];
        }
        if (band)
            channels[band - 1] = sum;
    }
    return PTERON_OK;
}

static pt_value *filter_bank(pt_graph *g, const pt_tfl_op *op)
{
    pt_int channels = pt_int_of(g, pt_tfl_custom_int(op, "num_channels", 1, MAX_LENGTH));
    pt_value *inputs[BANK_INPUTS];
    for (size_t i = 0; i < BANK_INPUTS; i++) {
        inputs[i] = vector_input(g, op, i, i == ENERGIES ? PTERON_UINT32 : PTERON_INT16);
        if (i >= BIN_STARTS)
            pt_require_at_least(g, inputs[i]->shape.dim[0], channels->offset + 1,
                                "the number of bands");
    }
    pt_require_equal(g, inputs[RISING_WEIGHTS]->shape.dim[0], inputs[FALLING_WEIGHTS]->shape.dim[0],
                     "the number of weights");
    return pt_tfl_call(g, sum_channels, NULL, inputs, BANK_INPUTS, PTERON_UINT64,
                       PT_SHAPE(g, channels));
}

/* The nearest whole root, as far as half the bits that x needs can hold it. */
static uint32_t rounded_root(uint64_t x)
{
    uint64_t most = x > UINT32_MAX ? UINT32_MAX : UINT16_MAX;
    uint64_t root = (uint64_t)fmin(sqrt((double)x), (double)most);
    root -= root * root > x;
    return (uint32_t)(root + (root < most && x - root * root > root));
}

static pteron_status take_roots(void *context, const pteron_tensor *in, size_t input_count,
                                pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)context, (void)input_count, (void)output_count, (void)err;
    for (int64_t i = 0; i < in->shape[0]; i++)
        ((uint32_t *)out->data)[i] = rounded_root(((uint64_t *)in->data)[i]);
    return PTERON_OK;
}

/* The second input is what the samples were shifted up by. */
static pt_value *filter_bank_square_root(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = vector_input(g, op, 0, PTERON_UINT64);
    pt_value *roots = pt_tfl_call(g, take_roots, NULL, &x, 1, PTERON_UINT32, x->shape);
    return pt_binary(g, PT_FN_SHR, roots, pt_cast(g, pt_tfl_input(op, 1), PTERON_UINT32));
}

static pt_value *weighted(pt_graph *g, pt_value *x, pt_value *weight)
{
    return pt_mul(g, pt_cast(g, x, PTERON_UINT64), weight);
}

static pt_value *weight_option(pt_graph *g, const pt_tfl_op *op, const char *key)
{
    return pt_integer(g, PTERON_UINT64, pt_tfl_custom_int(op, key, 0, INT32_MAX));
}

/* Keeps a running estimate of each channel's noise, and takes it off down to a floor. */
static pt_value *spectral_subtraction(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *x = vector_input(g, op, 0, PTERON_UINT32);
    pt_shape shape =
        PT_SHAPE(g, pt_int_of(g, pt_tfl_custom_int(op, "num_channels", 1, MAX_LENGTH)));
    int64_t headroom = pt_tfl_custom_int(op, "smoothing_bits", 0, 31);
    int64_t bits = pt_tfl_custom_int(op, "spectral_subtraction_bits", 0, 63);
    const pt_state *state = pt_state_declare(
        g, pt_tfl_state_name(op->scope, pt_name_of("noise"), op->index), x->dtype, &shape, NULL);

    pt_value *is_odd =
        pt_cast(g, pt_binary_real(g, PT_FN_AND, pt_iota(g, shape.dim[0]), 1), PTERON_BOOL);
    pt_value *of_new = pt_where(g, is_odd, weight_option(g, op, "alternate_smoothing"),
                                weight_option(g, op, "smoothing"));
    pt_value *of_old = pt_where(g, is_odd, weight_option(g, op, "alternate_one_minus_smoothing"),
                                weight_option(g, op, "one_minus_smoothing"));
    pt_value *raised = pt_binary_real(g, PT_FN_SHL, x, (double)headroom);
    pt_value *noise =
        pt_add(g, weighted(g, raised, of_new), weighted(g, pt_state_read(g, state), of_old));
    noise = pt_cast(g, shifted_down(g, noise, bits), PTERON_UINT32);
    pt_value *removed = pt_binary(g, PT_FN_MIN, noise, raised);
    if (pt_flex_int(pt_tfl_custom_option(op, "clamping"), false))
        noise = removed;
    pt_state_write(g, state, noise);
    pt_tfl_yield(op, 1, noise);

    pt_value *least = weighted(g, x, weight_option(g, op, "min_signal_remaining"));
    return pt_binary(g, PT_FN_MAX, shifted_down(g, pt_sub(g, raised, removed), headroom),
                     pt_cast(g, shifted_down(g, least, bits), PTERON_UINT32));
}

enum { GAIN_TABLE_LENGTH = 125 };

/* After the gains of 0, 1 and 2, the table holds a quadratic for each octave of the noise. */
static int16_t gain_of(uint32_t noise, const int16_t *table)
{
    if (noise <= 2)
        return table[noise];
    int octave = bit_length(noise);
    const int16_t *c = &table[4 * octave - 6];
    int64_t along = (int64_t)((uint64_t)noise << 11 >> octave & 0x3FF);
    int32_t curve = (int32_t)((((c[2] * along) >> 5) + c[1] * 32) * along + (1 << 14));
    return (int16_t)(c[0] + (curve >> 15));
}

static pteron_status look_up_gains(void *context, const pteron_tensor *in, size_t input_count,
                                   pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)context, (void)input_count, (void)output_count, (void)err;
    for (int64_t i = 0; i < in->shape[0]; i++)
        ((uint32_t *)out->data)[i] = (uint32_t)gain_of(((uint32_t *)in->data)[i], in[1].data);
    return PTERON_OK;
}

/* Per-channel gain control. The ratio r of signal to noise becomes r * r / 4 below 2, else r - 1.
 */
static pt_value *pcan(pt_graph *g, const pt_tfl_op *op)
{
    enum { RATIO_BITS = 12, RESULT_BITS = 6 };
    pt_value *inputs[] = {vector_input(g, op, 1, PTERON_UINT32),
                          vector_input(g, op, 2, PTERON_INT16)};
    pt_require_at_least(g, inputs[1]->shape.dim[0], GAIN_TABLE_LENGTH, "the gain table's length");
    pt_value *gains = pt_tfl_call(g, look_up_gains, NULL, inputs, PT_COUNT(inputs), PTERON_UINT32,
                                  inputs[0]->shape);
    pt_value *r =
        weighted(g, vector_input(g, op, 0, PTERON_UINT32), pt_cast(g, gains, PTERON_UINT64));
    r = pt_cast(g, shifted_down(g, r, pt_tfl_custom_int(op, "snr_shift", 0, 63)), PTERON_UINT32);
    pt_value *weak = shifted_down(g, pt_mul(g, r, r), 2 + 2 * RATIO_BITS - RESULT_BITS);
    pt_value *strong = pt_binary_real(g, PT_FN_SUB, shifted_down(g, r, RATIO_BITS - RESULT_BITS),
                                      1 << RESULT_BITS);
    return pt_where(g, pt_binary_real(g, PT_FN_LT, r, 2 << RATIO_BITS), weak, strong);
}

enum { LOG_BITS = 16, LOG_SEGMENT_BITS = 7, LOG_SEGMENTS = 1 << LOG_SEGMENT_BITS };

typedef struct logarithm {
    uint32_t scale;
    int32_t bulge[LOG_SEGMENTS + 1]; /* How far log2(1 + x) lies above x. */
} logarithm;

static int16_t scaled_log(const logarithm *l, uint32_t x)
{
    enum { LN_2 = 45426, HALF = 1 << (LOG_BITS - 1), WITHIN_BITS = LOG_BITS - LOG_SEGMENT_BITS };
    if (x <= 1)
        return 0;
    int whole = bit_length(x) - 1;
    int32_t fraction = (int32_t)((uint64_t)x << LOG_BITS >> whole) - (1 << LOG_BITS);
    const int32_t *bulge = &l->bulge[fraction >> WITHIN_BITS];
    /* The slope is shifted by LOG_BITS, not WITHIN_BITS, and models are trained on that. */
    fraction += bulge[0] + (((bulge[1] - bulge[0]) * (fraction % (1 << WITHIN_BITS))) >> LOG_BITS);
    uint32_t natural =
        (uint32_t)(((uint64_t)LN_2 * (uint32_t)((whole << LOG_BITS) + fraction) + HALF) >>
                   LOG_BITS);
    return (int16_t)pt_min((l->scale * natural + HALF) >> LOG_BITS, INT16_MAX);
}

static pteron_status take_logs(void *context, const pteron_tensor *in, size_t input_count,
                               pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)input_count, (void)output_count, (void)err;
    for (int64_t i = 0; i < in->shape[0]; i++)
        ((int16_t *)out->data)[i] = scaled_log(context, ((uint32_t *)in->data)[i]);
    return PTERON_OK;
}

static pt_value *filter_bank_log(pt_graph *g, const pt_tfl_op *op)
{
    logarithm *l = PT_KEEP(g, logarithm, 1);
    if (!l)
        return NULL;
    l->scale = (uint32_t)pt_tfl_custom_int(op, "output_scale", 0, INT32_MAX);
    for (int i = 0; i <= LOG_SEGMENTS; i++) {
        double x = (double)i / LOG_SEGMENTS;
        l->bulge[i] = (int32_t)lround(ldexp(log2(1 + x) - x, LOG_BITS));
    }
    pt_value *x = pt_binary_real(g, PT_FN_SHL, vector_input(g, op, 0, PTERON_UINT32),
                                 (double)pt_tfl_custom_int(op, "input_correction_bits", 0, 31));
    return pt_tfl_call(g, take_logs, l, &x, 1, PTERON_INT16, x->shape);
}

const pt_tfl_row pt_tfl_signal[] = {
    {"SignalWindow", window},
    {"SignalFftAutoScale", fft_auto_scale},
    {"SignalRfft", rfft},
    {"SignalEnergy", energy},
    {"SignalFilterBank", filter_bank},
    {"SignalFilterBankSquareRoot", filter_bank_square_root},
    {"SignalFilterBankSpectralSubtraction", spectral_subtraction},
    {"SignalPCAN", pcan},
    {"SignalFilterBankLog", filter_bank_log},
    {0},
};
