/* The RNN, LSTM and SVDF families. Their state is in variable tensors among their inputs. */
#include "format/repeat.h"
#include "format/tflite/builtins/lstm.h"

#include <math.h>

enum { MAX_STATES = 2 };
enum { ABSENT = -1 };

static pt_tfl_tensor *optional(const pt_tfl_op *op, int input)
{
    return input != ABSENT && pt_tfl_has(op, (size_t)input) ? pt_tfl_operand(op, (size_t)input)
                                                            : NULL;
}

static pt_value *real_of(pt_tfl_tensor *t)
{
    return t ? pt_tfl_dequantize(t, pt_tfl_narrow(t)) : NULL;
}

/* `x` holds stored values of `source`. Weights of rank 1 are a diagonal. */
static pt_value *weigh(pt_graph *g, pt_value *x, const pt_tfl_tensor *source,
                       pt_tfl_tensor *weights, pt_value *bias, pt_tfl_hybrid hybrid)
{
    x = pt_tfl_dequantize(source, x);
    if (pt_tfl_narrow(weights)->shape.rank == 1)
        return pt_mul(g, x, real_of(weights));
    pt_tfl_factors f =
        pt_tfl_factors_of(x, pt_is_float(source->dtype), weights, pt_last_axis(x), hybrid);
    return pt_linear(g, f.x, f.w, bias);
}

/* ---- Stepping through time ---- */

typedef struct recurrence {
    /* What the inputs add to every step, [time, batch, n], computed ahead in large products. */
    pt_value *inputs[GATES];
    size_t input_count;

    pt_tfl_tensor *states[MAX_STATES]; /* The first is also the output. */
    size_t state_count;

    /* Replaces the stored states. */
    void (*step)(pt_graph *g, const void *cell, pt_value *const *inputs, pt_value **states);
    const void *cell;
    bool is_backward;
} recurrence;

static pt_value *take_turn(pt_graph *g, const void *context, pt_int turn, pt_value **states)
{
    const recurrence *r = context;
    pt_value *inputs[GATES];
    if (r->is_backward)
        turn = pt_int_sub(g, pt_dim(g, r->inputs[0], 0), pt_int_add(g, turn, g->one));
    for (size_t i = 0; i < r->input_count; i++)
        inputs[i] = pt_select(g, r->inputs[i], 0, turn);
    r->step(g, r->cell, inputs, states);
    return states[0];
}

/* Runs every step, keeps the last states, and returns the stored outputs as [time, batch, n]. */
static pt_value *recur(pt_graph *g, const recurrence *r)
{
    pt_int steps = pt_dim(g, r->inputs[0], 0), batch = pt_dim(g, r->inputs[0], 1);
    pt_value *states[MAX_STATES];
    for (size_t i = 0; i < r->state_count; i++) {
        states[i] = pt_tfl_stored(r->states[i]);
        if (states[i]->shape.rank == 2)
            batch = pt_require_equal(g, batch, states[i]->shape.dim[0], "the batch");
        states[i] = pt_tfl_reshape(g, states[i], PT_SHAPE(g, batch, NULL));
    }
    pt_value *outputs = pt_repeat(g, steps, take_turn, r, states, r->state_count);
    for (size_t i = 0; i < r->state_count; i++)
        pt_tfl_store(r->states[i], states[i]);
    return r->is_backward ? pt_flip(g, outputs, 0) : outputs;
}

/* ---- Sequences ---- */

/* Where an operator's options are. */
typedef struct sequence_fields {
    int activation, time_major, asymmetric, merge_outputs;
    bool is_time_major_by_default;
} sequence_fields;

/* One direction of an operator: the tensors that it reads, and where its own inputs begin. */
typedef struct direction {
    const pt_tfl_op *op;
    const sequence_fields *fields;
    pt_tfl_tensor *input, *auxiliary;
    int weights, states, auxiliary_weights, norms;
    bool is_backward;
} direction;

static bool is_batch_major(const direction *d)
{
    return d->fields->time_major != ABSENT && !pt_fb_uint(d->op->options, d->fields->time_major, 1,
                                                          d->fields->is_time_major_by_default);
}

/* From the layout of the operator's input to [time, batch, n]. Rank 2 is a single step. */
static pt_value *by_time(pt_graph *g, const direction *d, pt_value *x)
{
    if (x->shape.rank == 2)
        return pt_unsqueeze(g, x, 0);
    return is_batch_major(d) ? pt_swap_axes(g, x, 0, 1) : pt_tfl_require_rank(g, x, 3);
}

static pt_value *as_input_lies(pt_graph *g, const direction *d, pt_value *y)
{
    if (pt_tfl_narrow(d->input)->shape.rank == 2)
        return pt_squeeze(g, y, 0);
    return is_batch_major(d) ? pt_swap_axes(g, y, 0, 1) : y;
}

static pt_value *weigh_inputs(pt_graph *g, const direction *d, pt_tfl_tensor *weights,
                              pt_tfl_tensor *auxiliary_weights, pt_value *bias)
{
    pt_tfl_hybrid hybrid = pt_tfl_hybrid_option(d->op, d->fields->asymmetric);
    pt_value *sum = weigh(g, pt_tfl_narrow(d->input), d->input, weights, bias, hybrid);
    if (d->auxiliary && auxiliary_weights)
        sum = pt_add(
            g, sum,
            weigh(g, pt_tfl_narrow(d->auxiliary), d->auxiliary, auxiliary_weights, NULL, hybrid));
    return by_time(g, d, sum);
}

/* An auxiliary input with no weights of its own is the backward direction's input. */
static pt_value *both_ways(pt_graph *g, direction *forward, direction *backward,
                           bool has_auxiliary_weights,
                           pt_value *(*run)(pt_graph *g, const direction *d))
{
    const pt_tfl_op *op = forward->op;
    if (backward->auxiliary && !has_auxiliary_weights)
        backward->input = backward->auxiliary;
    pt_value *ahead = run(g, forward), *behind = run(g, backward);
    if (pt_fb_bool(op->options, forward->fields->merge_outputs))
        return pt_concat_two(g, ahead, behind, -1);
    pt_tfl_yield(op, 1, behind);
    return ahead;
}

/* ---- RNN ---- */

enum { RNN_WEIGHTS, RNN_RECURRENT, RNN_BIAS };

static void rnn_step(pt_graph *g, const void *cell, pt_value *const *inputs, pt_value **states)
{
    const direction *d = cell;
    pt_tfl_tensor *state = pt_tfl_operand(d->op, (size_t)d->states);
    pt_value *sum =
        weigh(g, states[0], state, pt_tfl_operand(d->op, (size_t)d->weights + RNN_RECURRENT), NULL,
              pt_tfl_hybrid_option(d->op, d->fields->asymmetric));
    states[0] = pt_tfl_fused(d->op, d->fields->activation, pt_add(g, sum, inputs[0]));
}

static pt_value *run_rnn(pt_graph *g, const direction *d)
{
    recurrence r = {
        .inputs = {weigh_inputs(g, d, pt_tfl_operand(d->op, (size_t)d->weights + RNN_WEIGHTS),
                                optional(d->op, d->auxiliary_weights),
                                real_of(optional(d->op, d->weights + RNN_BIAS)))},
        .input_count = 1,
        .states = {pt_tfl_operand(d->op, (size_t)d->states)},
        .state_count = 1,
        .step = rnn_step,
        .cell = d,
        .is_backward = d->is_backward,
    };
    return as_input_lies(g, d, recur(g, &r));
}

enum { ONE_STEP, SEQUENCE };

static pt_value *rnn(pt_graph *g, const pt_tfl_op *op)
{
    static const sequence_fields fields[] = {
        [ONE_STEP] = {.activation = 0, .time_major = ABSENT, .asymmetric = 1},
        [SEQUENCE] = {.activation = 1, .time_major = 0, .asymmetric = 2},
    };
    return run_rnn(g, &(direction){op, &fields[op->row->variant], pt_tfl_operand(op, 0),
                                   .weights = 1, .states = 4, .auxiliary_weights = ABSENT});
}

static pt_value *bidirectional_rnn(pt_graph *g, const pt_tfl_op *op)
{
    enum { AUXILIARY_INPUT = 9 };
    static const sequence_fields fields = {
        .activation = 1, .time_major = 0, .asymmetric = 3, .merge_outputs = 2};
    pt_tfl_tensor *input = pt_tfl_operand(op, 0), *auxiliary = optional(op, AUXILIARY_INPUT);
    direction forward = {
        op, &fields, input, auxiliary, .weights = 1, .states = 4, .auxiliary_weights = 10};
    direction backward = {op,
                          &fields,
                          input,
                          auxiliary,
                          .weights = 5,
                          .states = 8,
                          .auxiliary_weights = 11,
                          .is_backward = true};
    return both_ways(g, &forward, &backward, optional(op, forward.auxiliary_weights), run_rnn);
}

/* ---- LSTM ---- */

enum { LSTM_CELL_CLIP = 1, LSTM_PROJECTION_CLIP = 2, LSTM_IS_BASIC = 3 };

/* From where a direction's weights begin. The cell gate has no peephole. */
enum { WEIGHTS = 0, RECURRENT = 4, PEEPHOLES = 8, BIASES = 11, PROJECTION = 15, PROJECTION_BIAS };

static pt_tfl_gate read_gate(const direction *d, int which)
{
    static const int peepholes[GATES] = {0, 1, ABSENT, 2};
    const pt_tfl_op *op = d->op;
    return (pt_tfl_gate){
        .weights = pt_tfl_operand(op, (size_t)d->weights + WEIGHTS + (size_t)which),
        .recurrent = pt_tfl_operand(op, (size_t)d->weights + RECURRENT + (size_t)which),
        .bias = pt_tfl_operand(op, (size_t)d->weights + BIASES + (size_t)which),
        .peephole =
            which == GATE_CELL ? NULL : optional(op, d->weights + PEEPHOLES + peepholes[which]),
        .auxiliary = d->auxiliary ? optional(op, d->auxiliary_weights + which) : NULL,
        .norm = d->norms == ABSENT ? NULL : optional(op, d->norms + which),
    };
}

static pt_tfl_lstm read_lstm(const direction *d)
{
    const pt_tfl_op *op = d->op;
    pt_tfl_lstm lstm = {
        .op = op,
        .input = d->input,
        .output_state = pt_tfl_operand(op, (size_t)d->states),
        .cell_state = pt_tfl_operand(op, (size_t)d->states + 1),
        .projection = optional(op, d->weights + PROJECTION),
        .projection_bias = optional(op, d->weights + PROJECTION_BIAS),
        .first_gate = optional(op, d->weights + WEIGHTS + GATE_INPUT) ? GATE_INPUT : GATE_FORGET,
        .activation = pt_fb_u8(op->options, d->fields->activation),
        .cell_clip = pt_fb_f32(op->options, LSTM_CELL_CLIP),
        .projection_clip = pt_fb_f32(op->options, LSTM_PROJECTION_CLIP),
        .hybrid = pt_tfl_hybrid_option(op, d->fields->asymmetric),
    };
    for (int which = lstm.first_gate; which < GATES; which++)
        lstm.gates[which] = read_gate(d, which);
    return lstm;
}

typedef struct lstm_turn {
    const pt_tfl_lstm *lstm;
    pt_value *const *inputs;
    pt_value *output; /* The last step's, as it is stored. */
} lstm_turn;

static pt_value *open_gate(pt_graph *g, const void *context, int which, pt_value *cell)
{
    const lstm_turn *turn = context;
    const pt_tfl_lstm *lstm = turn->lstm;
    const pt_tfl_gate *gate = &lstm->gates[which];
    pt_value *x = weigh(g, turn->output, lstm->output_state, gate->recurrent, NULL, lstm->hybrid);
    x = pt_add(g, x, turn->inputs[which - lstm->first_gate]);
    if (gate->peephole)
        x = pt_add(g, x, pt_mul(g, cell, real_of(gate->peephole)));
    if (gate->norm) {
        x = pt_norm(g, x, pt_last_axis(x), (pt_norm_attrs){.epsilon = 1e-8F});
        x = pt_add(g, pt_mul(g, x, real_of(gate->norm)), real_of(gate->bias));
    }
    return which == GATE_CELL ? pt_tfl_activate(g, x, lstm->activation)
                              : pt_unary(g, PT_FN_SIGMOID, x);
}

static pt_value *clipped(pt_graph *g, pt_value *x, float clip)
{
    return clip > 0 ? pt_clamp(g, x, -clip, clip) : x;
}

static void lstm_step(pt_graph *g, const void *context, pt_value *const *inputs, pt_value **states)
{
    const pt_tfl_lstm *lstm = context;
    if (lstm->integer) {
        pt_tfl_integer_lstm_step(g, lstm, inputs[0], &states[0], &states[1]);
        return;
    }
    pt_value *cell = pt_tfl_dequantize(lstm->cell_state, states[1]);
    pt_lstm_gates gates = {open_gate, &(lstm_turn){lstm, inputs, states[0]},
                           .is_coupled = lstm->first_gate != GATE_INPUT,
                           .limit = lstm->cell_clip > 0 ? lstm->cell_clip : INFINITY};
    pt_value *output = pt_lstm_advance(g, &gates, &cell);
    output = pt_mul(g, output, pt_tfl_activate(g, cell, lstm->activation));
    if (lstm->projection) {
        pt_tfl_factors f = pt_tfl_factors_of(output, pt_is_float(lstm->input->dtype),
                                             lstm->projection, pt_last_axis(output), lstm->hybrid);
        output = clipped(g, pt_linear(g, f.x, f.w, real_of(lstm->projection_bias)),
                         lstm->projection_clip);
    }
    states[0] = pt_tfl_quantize(lstm->output_state, output);
    states[1] = pt_tfl_quantize(lstm->cell_state, cell);
}

static pt_value *run_lstm(pt_graph *g, const direction *d)
{
    pt_tfl_lstm lstm = read_lstm(d);
    pt_tfl_prepare_integer_lstm(g, &lstm);
    recurrence r = {.states = {lstm.output_state, lstm.cell_state},
                    .state_count = 2,
                    .step = lstm_step,
                    .cell = &lstm,
                    .is_backward = d->is_backward};
    if (lstm.integer)
        r.inputs[r.input_count++] =
            by_time(g, d, pt_tfl_integer_lstm_inputs(g, &lstm, pt_tfl_narrow(d->input)));
    for (int which = lstm.first_gate; which < GATES && !lstm.integer; which++) {
        const pt_tfl_gate *gate = &lstm.gates[which];
        r.inputs[r.input_count++] = weigh_inputs(g, d, gate->weights, gate->auxiliary,
                                                 gate->norm ? NULL : real_of(gate->bias));
    }
    return as_input_lies(g, d, recur(g, &r));
}

/* One matrix holds the weights of the input and the last output, for four gates. */
static pt_value *basic_lstm(pt_graph *g, const pt_tfl_op *op)
{
    enum { INPUT, LAST_OUTPUT, MATRIX, BIAS, LAST_CELL };
    enum { ADMIT, UPDATE, FORGET, EMIT };
    pt_value *x = pt_concat_two(g, pt_tfl_real(op, INPUT), pt_tfl_real(op, LAST_OUTPUT), -1);
    pt_value *sums = pt_linear(g, x, pt_tfl_real(op, MATRIX), real_of(optional(op, BIAS)));
    pt_value *cell = pt_tfl_real(op, LAST_CELL), *gates[GATES];
    pt_int units = pt_dim(g, cell, -1);
    for (int which = 0; which < GATES; which++)
        gates[which] = pt_unary(g, which == UPDATE ? PT_FN_TANH : PT_FN_SIGMOID,
                                pt_slice(g, sums, -1, pt_int_affine(g, units, which, 0), units, 1));
    cell = pt_add(g, pt_mul(g, gates[ADMIT], gates[UPDATE]), pt_mul(g, gates[FORGET], cell));
    pt_value *output = pt_mul(g, gates[EMIT], pt_unary(g, PT_FN_TANH, cell));

    pt_tfl_store(pt_tfl_operand(op, LAST_OUTPUT), output);
    pt_tfl_store(pt_tfl_operand(op, LAST_CELL), cell);
    pt_tfl_yield(op, 1, cell);
    return output;
}

static pt_value *lstm(pt_graph *g, const pt_tfl_op *op)
{
    static const sequence_fields fields[] = {
        [ONE_STEP] = {.activation = 0, .time_major = ABSENT, .asymmetric = 4},
        [SEQUENCE] = {.activation = 0, .time_major = 3, .asymmetric = 4},
    };
    if (op->row->variant == ONE_STEP && pt_fb_bool(op->options, LSTM_IS_BASIC))
        return basic_lstm(g, op);
    return run_lstm(g, &(direction){op, &fields[op->row->variant], pt_tfl_operand(op, 0),
                                    .weights = 1, .states = 18, .norms = 20});
}

static pt_value *bidirectional_lstm(pt_graph *g, const pt_tfl_op *op)
{
    enum { AUXILIARY_INPUT = 39 };
    static const sequence_fields fields = {.activation = 0,
                                           .time_major = 4,
                                           .asymmetric = 5,
                                           .merge_outputs = 3,
                                           .is_time_major_by_default = true};
    pt_tfl_tensor *input = pt_tfl_operand(op, 0), *auxiliary = optional(op, AUXILIARY_INPUT);
    direction forward = {op,
                         &fields,
                         input,
                         auxiliary,
                         .weights = 1,
                         .states = 35,
                         .auxiliary_weights = 40,
                         .norms = ABSENT};
    direction backward = {op,
                          &fields,
                          input,
                          auxiliary,
                          .weights = 18,
                          .states = 37,
                          .auxiliary_weights = 44,
                          .norms = ABSENT,
                          .is_backward = true};
    return both_ways(g, &forward, &backward, optional(op, forward.auxiliary_weights + GATE_FORGET),
                     run_lstm);
}

/* ---- SVDF ---- */

/* Each filter remembers its latest responses to the input and weighs them over time. A unit adds
 * `rank` filters. The integer form leaves its ReLU to the output's range. */
static pt_value *svdf(pt_graph *g, const pt_tfl_op *op)
{
    enum { INPUT, FEATURE_WEIGHTS, TIME_WEIGHTS, BIAS, MEMORY };
    enum { RANK, ACTIVATION, IS_ASYMMETRIC };
    pt_tfl_tensor *input = pt_tfl_operand(op, INPUT), *memory = pt_tfl_operand(op, MEMORY);
    pt_value *time_weights = pt_tfl_real(op, TIME_WEIGHTS);
    pt_value *latest = weigh(g, pt_tfl_narrow(input), input, pt_tfl_operand(op, FEATURE_WEIGHTS),
                             NULL, pt_tfl_hybrid_option(op, IS_ASYMMETRIC));
    pt_int batch = pt_dim(g, latest, 0), length = pt_dim(g, time_weights, 1);
    pt_value *past =
        pt_tfl_reshape(g, pt_tfl_stored(memory), PT_SHAPE(g, batch, pt_dim(g, latest, 1), length));
    past = pt_concat_two(g, pt_slice(g, past, -1, g->one, pt_int_sub(g, length, g->one), 1),
                         pt_unsqueeze(g, pt_tfl_quantize(memory, latest), -1), -1);
    pt_tfl_store(memory, pt_flatten(g, past, 1, 2));

    pt_int terms = pt_int_affine(g, length, pt_fb_i32(op->options, RANK), 0);
    pt_value *y = pt_mul(g, pt_tfl_dequantize(memory, past), time_weights);
    y = pt_tfl_reshape(g, y, PT_SHAPE(g, batch, NULL, terms));
    y = pt_reduce(g, y, PT_COMBINE_SUM, pt_last_axis(y), false);
    pt_value *bias = pt_tfl_bias(op, BIAS, memory, pt_tfl_operand(op, TIME_WEIGHTS));
    if (bias)
        y = pt_add(g, y, bias);
    return pt_is_float(input->dtype) ? pt_tfl_fused(op, ACTIVATION, y) : y;
}

const pt_tfl_row pt_tfl_recurrent[] = {
    {"RNN", rnn, ONE_STEP},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn, SEQUENCE},
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn},
    {"LSTM", lstm, ONE_STEP},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm, SEQUENCE},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm},
    {"SVDF", svdf},
    {0},
};
