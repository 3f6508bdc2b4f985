#include "format/lstm.h"

#include <math.h>

pt_value *pt_lstm_advance(pt_graph *g, const pt_lstm_gates *gates, pt_value **cell)
{
    pt_value *forget = gates->open(g, gates->context, GATE_FORGET, *cell);
    pt_value *admit = gates->is_coupled ? pt_sub(g, pt_real(g, forget->dtype, 1), forget)
                                        : gates->open(g, gates->context, GATE_INPUT, *cell);
    pt_value *update = pt_mul(g, admit, gates->open(g, gates->context, GATE_CELL, *cell));
    *cell = pt_add(g, pt_mul(g, forget, *cell), update);
    if (gates->limit != INFINITY)
        *cell = pt_clamp(g, *cell, -gates->limit, gates->limit);
    return gates->open(g, gates->context, GATE_OUTPUT, *cell);
}
