/* One step of an LSTM's cell. Formats differ in how they work out a gate, and agree on the rest. */
#ifndef PT_FORMAT_LSTM_H
#define PT_FORMAT_LSTM_H

#include "graph/build.h"

enum { GATE_INPUT, GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATES };

typedef struct pt_lstm_gates {
    /* A gate's value after its activation. `cell` is what its peephole sees. */
    pt_value *(*open)(pt_graph *g, const void *context, int which, pt_value *cell);
    const void *context;
    bool is_coupled; /* The input gate is 1 less the forget gate. */
    double limit;    /* Of the cell's magnitude; INFINITY for none. */
} pt_lstm_gates;

/* Replaces the cell with the next step's, and returns the output gate. */
pt_value *pt_lstm_advance(pt_graph *g, const pt_lstm_gates *gates, pt_value **cell);

#endif
