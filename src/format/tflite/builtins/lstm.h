/* An LSTM's tensors, and its integer form.
 *
 * A recurrence feeds rounding differences back, so that form follows LiteRT's arithmetic to the
 * bit. Its matrix products run on the usual kernels, and the rest on the host. */
#ifndef PT_FORMAT_TFLITE_BUILTINS_LSTM_H
#define PT_FORMAT_TFLITE_BUILTINS_LSTM_H

#include "format/lstm.h"
#include "format/tflite/operator.h"

/* What is absent is NULL. */
typedef struct pt_tfl_gate {
    pt_tfl_tensor *weights, *auxiliary, *recurrent, *peephole, *bias, *norm;
} pt_tfl_gate;

typedef struct pt_tfl_lstm {
    const pt_tfl_op *op;
    pt_tfl_tensor *input, *output_state, *cell_state, *projection, *projection_bias;
    pt_tfl_gate gates[GATES];
    int first_gate; /* GATE_FORGET where the input gate is 1 less the forget gate. */
    uint8_t activation;
    float cell_clip, projection_clip; /* 0: none. */
    pt_tfl_hybrid hybrid;
    struct pt_tfl_integer_cell *integer;
} pt_tfl_lstm;

/* Sets `integer` if the LSTM has int8 activations and an int16 cell. */
void pt_tfl_prepare_integer_lstm(pt_graph *g, pt_tfl_lstm *lstm);

/* The gates' weighted sums of the stored input, side by side and not yet scaled. */
pt_value *pt_tfl_integer_lstm_inputs(pt_graph *g, const pt_tfl_lstm *lstm, pt_value *x);

/* Takes one step's sums, and replaces the stored output and cell state. */
void pt_tfl_integer_lstm_step(pt_graph *g, const pt_tfl_lstm *lstm, pt_value *sums,
                              pt_value **output, pt_value **cell);

#endif
