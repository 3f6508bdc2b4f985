#include "format/tflite/builtins/lstm.h"

#include "base/checked.h"
#include "format/tflite/builtins/fixed_point.h"

#include <math.h>

/* The file keeps a scale for each gate's sum, and then for the output before its projection. */
enum { INTERMEDIATE_HIDDEN = GATES, INTERMEDIATES };
enum { GATE_INTEGER_BITS = 3, GATE_FRACTION_BITS = 12, MAX_CELL_INTEGER_BITS = 6 };
enum { NORM_BITS = 10 }; /* After the point of a normalised sum. */

typedef struct integer_gate {
    pt_multiplier input, recurrent, peephole, norm;
    const int32_t *bias, *peephole_weights, *norm_weights;
    int32_t least_variance;
} integer_gate;

typedef struct pt_tfl_integer_cell {
    integer_gate gates[GATES];
    int first_gate, cell_integer_bits;
    int64_t units;
    pt_multiplier hidden, projection;
    int32_t hidden_zero, output_zero, cell_limit, output_low, output_high;
    const int32_t *projection_bias;
} integer_cell;

/* ---- On the host ---- */

static int8_t clamp_int8(int64_t x, int32_t low, int32_t high)
{
    return (int8_t)pt_min(pt_max(x, low), high);
}

/* A sum of products of bytes, which the graph hands over as a float. */
static int64_t whole(float sum)
{
    return (int64_t)fminf(fmaxf(sum, -0x1p31F), 0x1p31F);
}

static void normalize(const integer_gate *gate, int64_t n, int16_t *x)
{
    const int64_t unit = 1 << NORM_BITS, square_unit = unit * unit;
    int64_t sum = 0, squares = 0;
    for (int64_t i = 0; i < n; i++) {
        sum += x[i];
        squares += x[i] * x[i];
    }
    int64_t mean = sum * unit / n;
    int64_t variance = (squares * (square_unit / n) - mean * mean) / square_unit;
    pt_multiplier inverse =
        pt_multiplier_of(1 / sqrt((double)(variance < 1 ? gate->least_variance : variance)));
    for (int64_t i = 0; i < n; i++) {
        int64_t y = (int64_t)pt_multiply_fixed(x[i] * unit - mean, inverse) * gate->norm_weights[i];
        y = pt_shift_rounded(y + gate->bias[i], NORM_BITS);
        x[i] = pt_saturate_int16(pt_multiply_fixed(y, gate->norm));
    }
}

static void open_gate(const integer_cell *c, int which, const float *inputs, const float *recurrent,
                      const int16_t *cell, int16_t *x)
{
    const integer_gate *gate = &c->gates[which];
    for (int64_t i = 0; i < c->units; i++) {
        int64_t sum = whole(inputs[i]) + (gate->norm_weights ? 0 : gate->bias[i]);
        x[i] = pt_saturate_int16(pt_multiply_fixed(sum, gate->input));
        x[i] = pt_saturate_int16((int64_t)x[i] +
                                 pt_multiply_fixed(whole(recurrent[i]), gate->recurrent));
        if (gate->peephole_weights)
            x[i] = pt_saturate_int16(
                (int64_t)x[i] +
                pt_multiply_fixed((int64_t)gate->peephole_weights[i] * cell[i], gate->peephole));
    }
    if (gate->norm_weights)
        normalize(gate, c->units, x);
    for (int64_t i = 0; i < c->units; i++)
        x[i] = (which == GATE_CELL ? pt_tanh_fixed : pt_sigmoid_fixed)(x[i], GATE_INTEGER_BITS);
}

static void step_row(const integer_cell *c, const float *inputs, const float *recurrent,
                     const int16_t *old_cell, int8_t *hidden, int16_t *cell, int16_t *gates)
{
    int64_t n = c->units;
    for (int which = c->first_gate; which < GATE_OUTPUT; which++, inputs += n, recurrent += n)
        open_gate(c, which, inputs, recurrent, old_cell, gates + which * n);
    for (int64_t i = 0; i < n; i++) {
        int64_t forget = gates[GATE_FORGET * n + i];
        int64_t admit = c->first_gate == GATE_INPUT ? gates[i] : INT16_MAX - forget;
        int64_t sum = pt_shift_rounded(forget * old_cell[i], 15) +
                      pt_shift_rounded(admit * gates[GATE_CELL * n + i], 15 + c->cell_integer_bits);
        cell[i] = pt_saturate_int16(pt_min(pt_max(sum, -c->cell_limit), c->cell_limit));
    }
    int16_t *output = gates + GATE_OUTPUT * n;
    open_gate(c, GATE_OUTPUT, inputs, recurrent, cell, output);
    for (int64_t i = 0; i < n; i++) {
        int32_t product = output[i] * pt_tanh_fixed(cell[i], c->cell_integer_bits);
        hidden[i] = clamp_int8((int64_t)pt_multiply_fixed(product, c->hidden) + c->hidden_zero,
                               INT8_MIN, INT8_MAX);
    }
}

/* From the two sets of sums and the cell: the hidden output, the next cell, and room for gates. */
static pteron_status step_rows(void *context, const pteron_tensor *in, size_t input_count,
                               pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)input_count, (void)output_count, (void)err;
    const integer_cell *c = context;
    for (int64_t row = 0; row < in[0].shape[0]; row++) {
        int64_t sums = row * in[0].shape[1], units = row * c->units;
        step_row(c, (float *)in[0].data + sums, (float *)in[1].data + sums,
                 (int16_t *)in[2].data + units, (int8_t *)out[0].data + units,
                 (int16_t *)out[1].data + units, out[2].data);
    }
    return PTERON_OK;
}

static pteron_status scale_projection(void *context, const pteron_tensor *in, size_t input_count,
                                      pteron_tensor *out, size_t output_count, pteron_error *err)
{
    (void)input_count, (void)output_count, (void)err;
    const integer_cell *c = context;
    for (int64_t i = 0; i < in->shape[0] * in->shape[1]; i++) {
        int64_t sum = whole(((float *)in->data)[i]);
        sum += c->projection_bias ? c->projection_bias[i % in->shape[1]] : 0;
        ((int8_t *)out->data)[i] =
            clamp_int8((int64_t)pt_multiply_fixed(sum, c->projection) + c->output_zero,
                       c->output_low, c->output_high);
    }
    return PTERON_OK;
}

/* ---- In the graph ---- */

/* The elements of a constant vector, or NULL if the tensor is absent. */
static const int32_t *vector_of(pt_graph *g, pt_tfl_tensor *t, pt_int length)
{
    if (!t)
        return NULL;
    pt_value *x = pt_tfl_narrow(t);
    pt_tensor constant;
    if (!pt_is_integer(x->dtype) || x->shape.rank != 1 || x->shape.dim[0] != length ||
        !pt_constant_tensor(x, &constant)) {
        pt_unsupported(g, "tensor %zu is %s, wanted a constant of %s integers", t->index,
                       pt_value_text(x).text, pt_int_text(length).text);
        return NULL;
    }
    int32_t *elements = PT_KEEP(g, int32_t, (size_t)constant.shape[0]);
    for (int64_t i = 0; elements && i < constant.shape[0]; i++)
        elements[i] = (int32_t)pt_tensor_load(&constant, pt_tensor_position(&constant, &i)).i;
    return elements;
}

static pt_tfl_coding intermediate(const pt_tfl_lstm *lstm, size_t i)
{
    pt_fb_vector indices = pt_fb_list(lstm->op->table, OPERATOR_INTERMEDIATES, 4);
    return pt_tfl_declared_coding(
        pt_tfl_tensor_at(lstm->op->scope, pt_fb_int_at(indices, i))->table);
}

/* LiteRT works out these factors in float32. */
static integer_gate prepare_gate(pt_graph *g, const pt_tfl_lstm *lstm, int which, pt_int units)
{
    const pt_tfl_gate *gate = &lstm->gates[which];
    float scale = gate->norm ? intermediate(lstm, (size_t)which).scale : 0x1p-12F;
    integer_gate prepared = {
        .input = pt_multiplier_of(gate->weights->coding.scale * lstm->input->coding.scale / scale),
        .recurrent = pt_multiplier_of(gate->recurrent->coding.scale *
                                      lstm->output_state->coding.scale / scale),
        .bias = vector_of(g, gate->bias, units),
        .peephole_weights = vector_of(g, gate->peephole, units),
        .norm_weights = vector_of(g, gate->norm, units),
    };
    if (gate->peephole)
        prepared.peephole =
            pt_multiplier_of(gate->peephole->coding.scale * lstm->cell_state->coding.scale / scale);
    if (gate->norm) {
        prepared.norm = pt_multiplier_of(ldexpf(gate->norm->coding.scale, GATE_FRACTION_BITS));
        prepared.least_variance = (int32_t)fminf(fmaxf(10000 * gate->norm->coding.scale, 1), 1e9F);
    }
    return prepared;
}

static int32_t clip_limit(float clip, float scale, float most)
{
    int32_t limit = (int32_t)fminf(fmaxf(clip / scale, 0), most);
    return limit ? limit : (int32_t)most + 1;
}

void pt_tfl_prepare_integer_lstm(pt_graph *g, pt_tfl_lstm *lstm)
{
    if (lstm->input->dtype != PTERON_INT8 || lstm->cell_state->dtype != PTERON_INT16 ||
        pt_fb_list(lstm->op->table, OPERATOR_INTERMEDIATES, 4).count != INTERMEDIATES)
        return;
    integer_cell *c = PT_KEEP(g, integer_cell, 1);
    if (!c)
        return;
    float cell_scale = lstm->cell_state->coding.scale, bits = roundf(log2f(cell_scale)) + 15;
    if (!(bits >= 0 && bits <= MAX_CELL_INTEGER_BITS)) {
        pt_invalid(g, "the cell state's scale is %g, wanted 2^-15 to 2^-9", cell_scale);
        return;
    }
    pt_int units = pt_dim(g, pt_tfl_narrow(lstm->gates[GATE_FORGET].weights), 0);
    pt_require_at_least(g, units, 1, "the number of cells");
    pt_tfl_coding hidden = intermediate(lstm, INTERMEDIATE_HIDDEN);
    pt_tfl_coding output = lstm->output_state->coding;
    int32_t output_limit = clip_limit(lstm->projection_clip, output.scale, INT8_MAX);
    *c = (integer_cell){
        .first_gate = lstm->first_gate,
        .cell_integer_bits = (int)bits,
        .units = pt_require_static(g, units, "the number of cells"),
        .hidden = pt_multiplier_of(0x1p-30F / hidden.scale),
        .hidden_zero = hidden.zero,
        .output_zero = output.zero,
        .cell_limit = clip_limit(lstm->cell_clip, cell_scale, INT16_MAX),
        .output_low = -output_limit,
        .output_high = (int32_t)pt_min(output_limit, INT8_MAX),
    };
    for (int which = lstm->first_gate; which < GATES; which++)
        c->gates[which] = prepare_gate(g, lstm, which, units);
    if (lstm->projection) {
        c->projection =
            pt_multiplier_of(lstm->projection->coding.scale * hidden.scale / output.scale);
        c->projection_bias =
            vector_of(g, lstm->projection_bias, pt_dim(g, pt_tfl_narrow(lstm->projection), 0));
    }
    lstm->integer = c;
}

/* With scales of 1 the sums are whole numbers, and exact in float32 up to 2^24. */
static pt_value *unscaled_product(pt_graph *g, pt_value *x, int32_t zero, pt_tfl_tensor *weights)
{
    pt_value *one = pt_real(g, PTERON_FLOAT32, 1);
    return pt_linear(g, pt_dequantize(g, x, one, pt_integer(g, PTERON_INT32, zero)),
                     pt_dequantize(g, pt_tfl_narrow(weights), one, NULL), NULL);
}

static pt_value *gate_sums(pt_graph *g, const pt_tfl_lstm *lstm, pt_value *x, bool is_recurrent)
{
    pt_value *sums[GATES];
    int32_t zero = (is_recurrent ? lstm->output_state : lstm->input)->coding.zero;
    for (int which = lstm->first_gate; which < GATES; which++) {
        const pt_tfl_gate *gate = &lstm->gates[which];
        sums[which] = unscaled_product(g, x, zero, is_recurrent ? gate->recurrent : gate->weights);
        pt_require_equal(g, pt_dim(g, sums[which], -1), pt_int_of(g, lstm->integer->units),
                         "the number of rows in a gate's weights");
    }
    return pt_concat(g, sums + lstm->first_gate, (size_t)(GATES - lstm->first_gate), -1);
}

pt_value *pt_tfl_integer_lstm_inputs(pt_graph *g, const pt_tfl_lstm *lstm, pt_value *x)
{
    return gate_sums(g, lstm, x, false);
}

void pt_tfl_integer_lstm_step(pt_graph *g, const pt_tfl_lstm *lstm, pt_value *sums,
                              pt_value **output, pt_value **cell)
{
    integer_cell *c = lstm->integer;
    pt_shape shape = PT_SHAPE(g, pt_dim(g, sums, 0), pt_int_of(g, c->units));
    pt_value *inputs[] = {sums, pt_reshape(g, gate_sums(g, lstm, *output, true), &sums->shape),
                          pt_reshape(g, pt_tfl_require_dtype(g, *cell, PTERON_INT16), &shape)};
    pt_result_type types[] = {{PTERON_INT8, shape},
                              {PTERON_INT16, shape},
                              {PTERON_INT16, PT_SHAPE(g, pt_int_of(g, GATES), shape.dim[1])}};
    pt_value *results[] = {g->stand_in, g->stand_in, g->stand_in};
    pt_call(g, &(pt_callee){step_rows, c, PT_COUNT(types), types}, inputs, PT_COUNT(inputs),
            results);
    *output = results[0];
    *cell = results[1];
    if (lstm->projection) {
        pt_value *projected = unscaled_product(g, *output, c->hidden_zero, lstm->projection);
        *output = pt_tfl_call(g, scale_projection, c, &projected, 1, PTERON_INT8, projected->shape);
    }
}
