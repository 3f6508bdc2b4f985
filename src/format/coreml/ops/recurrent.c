/* RNN, GRU and LSTM over [steps, batch, features]. The inputs of all steps are projected at once.
 */
#include "format/coreml/call.h"
#include "format/lstm.h"
#include "format/repeat.h"

#include <math.h>

enum { HIDDEN, CELL, STATES }; /* What is carried from step to step. */

/* One direction of a layer. */
typedef struct layer {
    const pt_mil_call *call;
    pt_value *projected; /* [steps, batch, gates * size], in the order that they are taken. */
    pt_value *weights;   /* For the hidden state. */
    pt_value *peephole;  /* NULL if there is none. */
    pt_int size;
} layer;

/* Each has its usual parameters, since MIL has no place for others. */
static pt_value *activate(const layer *l, const char *name, pt_value *x)
{
    enum { TANH, SCALED_TANH, SIGMOID, RELU, LINEAR };
    static const char *const names[] = {"tanh",   "scaled_tanh",  "sigmoid",      "relu",
                                        "linear", "hard_sigmoid", "sigmoid_hard", NULL};
    pt_graph *g = l->call->g;
    bool is_usual_gate = !pt_mil_has(l->call, name) && strcmp(name, "recurrent_activation") == 0;
    switch (is_usual_gate ? SIGMOID : pt_mil_choice(l->call, name, names)) {
    case TANH:
    case SCALED_TANH: return pt_unary(g, PT_FN_TANH, x);
    case SIGMOID: return pt_unary(g, PT_FN_SIGMOID, x);
    case RELU: return pt_clamp(g, x, 0, INFINITY);
    case LINEAR: return x;
    default: return pt_clamp(g, pt_multiply_add(g, x, 0.2, 0.5), 0, 1);
    }
}

/* The part of an axis that belongs to one gate, or to one direction. */
static pt_value *part(const layer *l, pt_value *x, int64_t axis, int index)
{
    pt_graph *g = l->call->g;
    return pt_slice(g, x, axis, pt_int_affine(g, l->size, index, 0), l->size, 1);
}

static pt_value *all_gates(pt_graph *g, const layer *l, pt_int step, pt_value *hidden)
{
    return pt_add(g, pt_linear(g, hidden, l->weights, NULL), pt_select(g, l->projected, 0, step));
}

static pt_value *rnn_step(pt_graph *g, const void *context, pt_int step, pt_value **state)
{
    const layer *l = context;
    state[HIDDEN] = activate(l, "activation", all_gates(g, l, step, state[HIDDEN]));
    return state[HIDDEN];
}

/* With reset_after, as in PyTorch, the reset gate scales a product that has its own bias. Without,
 * it scales the hidden state. */
static pt_value *gru_step(pt_graph *g, const void *context, pt_int step, pt_value **state)
{
    enum { RESET, OUTPUT, UPDATE };
    const layer *l = context;
    bool resets_after = pt_mil_flag(l->call, "reset_after");
    pt_value *h = state[HIDDEN], *x = pt_select(g, l->projected, 0, step);
    pt_value *product = pt_linear(g, h, l->weights, pt_mil_optional(l->call, "bias"));
    pt_value *gates = activate(l, "recurrent_activation", pt_add(g, product, x));
    pt_value *reset = part(l, gates, -1, RESET), *recalled;
    if (resets_after) {
        recalled = pt_mul(g, reset, part(l, product, -1, OUTPUT));
    } else {
        pt_value *bias = pt_mil_optional(l->call, "bias");
        recalled = pt_linear(g, pt_mul(g, reset, h), part(l, l->weights, 0, OUTPUT),
                             bias ? part(l, bias, 0, OUTPUT) : NULL);
    }
    pt_value *output = activate(l, "activation", pt_add(g, recalled, part(l, x, -1, OUTPUT)));
    state[HIDDEN] = pt_add(g, output, pt_mul(g, part(l, gates, -1, UPDATE), pt_sub(g, h, output)));
    return state[HIDDEN];
}

typedef struct lstm_turn {
    const layer *layer;
    pt_value *sums;
} lstm_turn;

static pt_value *open_gate(pt_graph *g, const void *context, int which, pt_value *cell)
{
    static const int places[GATES] = {
        [GATE_INPUT] = 0, [GATE_FORGET] = 1, [GATE_OUTPUT] = 2, [GATE_CELL] = 3};
    const lstm_turn *turn = context;
    const layer *l = turn->layer;
    pt_value *sum = part(l, turn->sums, -1, places[which]);
    if (which == GATE_CELL)
        return activate(l, "cell_activation", sum);
    if (l->peephole)
        sum = pt_add(g, sum, pt_mul(g, cell, part(l, l->peephole, 0, places[which])));
    return activate(l, "recurrent_activation", sum);
}

static pt_value *lstm_step(pt_graph *g, const void *context, pt_int step, pt_value **state)
{
    const layer *l = context;
    pt_lstm_gates gates = {open_gate, &(lstm_turn){l, all_gates(g, l, step, state[HIDDEN])},
                           .limit = pt_mil_real(l->call, "clip", INFINITY)};
    pt_value *output = pt_lstm_advance(g, &gates, &state[CELL]);
    state[HIDDEN] = pt_mul(g, output, activate(l, "activation", state[CELL]));
    return state[HIDDEN];
}

enum { RNN, GRU, LSTM };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

/* Takes the steps of x in order, with the weights and first state of one `side`. */
static pt_value *run_side(const pt_mil_call *c, pt_value *x, int side, pt_value **state)
{
    static const pt_turn steps[] = {[RNN] = rnn_step, [GRU] = gru_step, [LSTM] = lstm_step};
    static const struct {
        const char *input, *hidden, *bias, *peephole;
    } names[] = {{"weight_ih", "weight_hh", "bias", "peephole"},
                 {"weight_ih_back", "weight_hh_back", "bias_back", "peephole_back"}};
    pt_graph *g = c->g;
    pt_value *bias = pt_mil_optional(c, c->variant == GRU ? "input_bias" : names[side].bias);
    layer l = {.call = c,
               .projected = pt_linear(g, x, pt_mil_tensor(c, names[side].input), bias),
               .weights = pt_mil_tensor(c, names[side].hidden),
               .peephole = pt_mil_optional(c, names[side].peephole)};
    l.size = pt_dim(g, l.weights, -1);
    size_t count = c->variant == LSTM ? STATES : 1;
    for (size_t i = 0; i < count; i++) {
        pt_value *first = pt_mil_tensor(c, i == HIDDEN ? "initial_h" : "initial_c");
        pt_shape shape = {0};
        pt_shape_push(g, &shape, pt_dim(g, x, 1));
        pt_shape_push(g, &shape, l.size);
        state[i] = pt_broadcast(g, part(&l, first, -1, side), &shape);
    }
    return pt_repeat(g, pt_dim(g, x, 0), steps[c->variant], &l, state, count);
}

/* A reverse layer's results stay in the order of its steps; a bidirectional one's are in x's. */
static pt_value *recurrent(pt_mil_call *c)
{
    static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};
    pt_graph *g = c->g;
    int direction = pt_mil_choice(c, "direction", directions);
    pt_value *x = pt_mil_ranked(c, "x", 3, 3), *state[STATES] = {0}, *back[STATES] = {0};
    pt_value *sequence = run_side(c, direction == REVERSE ? pt_flip(g, x, 0) : x, 0, state);
    if (direction == BIDIRECTIONAL)
        sequence =
            pt_concat_two(g, sequence, pt_flip(g, run_side(c, pt_flip(g, x, 0), 1, back), 0), -1);
    for (size_t i = 0; i < STATES && state[i]; i++) {
        state[i] = back[i] ? pt_concat_two(g, state[i], back[i], -1) : state[i];
        pt_mil_yield(c, 1 + i, state[i]);
    }
    return pt_mil_flag(c, "output_sequence") ? sequence : pt_unsqueeze(g, state[HIDDEN], 0);
}

const pt_mil_op pt_mil_recurrent_ops[] = {
    {"rnn", recurrent, RNN},
    {"gru", recurrent, GRU},
    {"lstm", recurrent, LSTM},
    {0},
};
