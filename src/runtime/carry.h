/* Inputs and outputs that the app has asked to have kept as state. */
#ifndef PT_RUNTIME_CARRY_H
#define PT_RUNTIME_CARRY_H

#include "format/format.h"

/* The name of the state, under that of each input and of each output. Zeroed, it is empty. */
typedef struct pt_carries {
    pt_table inputs, outputs;
} pt_carries;

/* Takes the options' carries, and sets *methods to the file's methods without them. */
pteron_status pt_carries_add(pt_carries *carries, pt_model_file *file,
                             const pteron_model_options *options,
                             const pteron_method_info **methods, pteron_error *err);

/* Makes that change to the graph of a method, as the file declares it. */
void pt_carries_apply(const pt_carries *carries, const pteron_method_info *method, pt_graph *g);

#endif
