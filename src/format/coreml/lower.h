/* Builds a function of an ML Program into a graph. */
#ifndef PT_FORMAT_COREML_LOWER_H
#define PT_FORMAT_COREML_LOWER_H

#include "format/coreml/program.h"
#include "format/format.h"

typedef struct pt_mil_port {
    pt_bytes name;
    pt_value *value;
} pt_mil_port;

typedef struct pt_mil_invocation {
    pt_graph *g;
    const pt_mil_function *function;
    const char *place;        /* Begins each origin. */
    const char *state_prefix; /* Begins the name of each piece of state. */

    /* Each input is given the dtype and the rank that the function declares. The outputs get their
     * values, in the dtype that they were computed in. */
    pt_mil_port *inputs, *outputs;
    size_t input_count, output_count;
} pt_mil_invocation;

/* Adds the opset and the operations that the function needs and Pteron lacks. */
void pt_mil_find_missing(const pt_mil_function *function, pt_missing *missing);

/* For a function that lacks nothing. Returns how many operations it lowered. */
size_t pt_mil_lower(const pt_mil_invocation *invocation);

/* x with that rank, and with those of the extents that are not PT_MIL_UNKNOWN. */
pt_value *pt_mil_require_shape(pt_graph *g, pt_value *x, int rank, const int64_t *extents);

#endif
