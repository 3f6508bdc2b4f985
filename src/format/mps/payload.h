/* The import of one MPS payload: a list of nodes, nearly ATen's, over a table of tensors. */
#ifndef PT_FORMAT_MPS_PAYLOAD_H
#define PT_FORMAT_MPS_PAYLOAD_H

#include "format/aten/compose.h"
#include "format/pte/delegate.h"
#include "format/wire/flatbuffer.h"

typedef struct pt_mps_value {
    pt_fb_table table;
    pt_aten_declared declared;
    pt_aten_value contents; /* None until it is set or first read. */
    bool is_truncated;      /* A float that has served as an index. */
} pt_mps_value;

typedef struct pt_mps_payload {
    pt_graph *g;
    pt_delegate_call *call;
    pt_fb fb;
    pt_bytes data; /* What follows the flatbuffer. */
    pt_mps_value *values;
    size_t value_count;
    bool uses_halves;     /* Whatever its values declare. */
    pt_mps_value nowhere; /* Stands in for an id that names nothing. */
} pt_mps_payload;

/* ---- values.c ---- */

void pt_mps_load_values(pt_mps_payload *p, pt_fb_vector list);
pt_mps_value *pt_mps_value_of(pt_mps_payload *p, int64_t id);
pt_aten_value pt_mps_read(pt_mps_payload *p, pt_mps_value *v);

/* The same, but a constant that may have been a number in the model is a number again. */
pt_aten_value pt_mps_read_operand(pt_mps_payload *p, pt_mps_value *v, pteron_dtype result);

/* ---- nodes.c ---- */

/* What a field of a node's table is to the call that the node becomes. */
typedef enum pt_mps_field {
    MPS_UNUSED = 1,

    /* Arguments, in the order of their fields. An id of -1 is None. */
    MPS_TENSOR,
    MPS_LIKE,    /* A tensor, converted to the result's dtype: the exporter drops every cast. */
    MPS_OPERAND, /* A tensor or a number. */
    MPS_TENSORS,
    MPS_INDEX, /* A tensor that is made of integers again if it is of floats. */
    MPS_INDICES,
    MPS_INT,
    MPS_LONG,
    MPS_INTS,
    MPS_FLOAT,
    MPS_BOOL,
    MPS_STRING,

    MPS_RESULT,
    MPS_RESULT_2,
    MPS_RESULT_3,
    MPS_RESULTS,
} pt_mps_field;

enum { MPS_MOST_FIELDS = 16 };

typedef struct pt_mps_kind {
    const char *name;
    const uint8_t *fields; /* A pt_mps_field for each of the schema's, and then 0. */

    /* The row of the ATen table that takes those arguments, or else a function that does. */
    const char *aten;
    pt_value *(*lower)(pt_aten_call *call);
} pt_mps_kind;

const pt_mps_kind *pt_mps_find_kind(uint8_t tag); /* NULL if there is none. */

/* ---- windows.c ---- */

pt_value *pt_mps_convolution(pt_aten_call *call);
pt_value *pt_mps_max_pool(pt_aten_call *call);
pt_value *pt_mps_average_pool(pt_aten_call *call);

#endif
