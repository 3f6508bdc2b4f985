/* The import of one XNNPACK payload: a list of nodes over a table of values. */
#ifndef PT_FORMAT_XNNPACK_PAYLOAD_H
#define PT_FORMAT_XNNPACK_PAYLOAD_H

#include "format/pte/delegate.h"
#include "format/wire/flatbuffer.h"

#define PT_XNN_NO_VALUE UINT32_MAX

typedef struct pt_xnn_value {
    uint32_t id;
    pt_fb_table table;
    uint8_t quantization; /* The union's tag, or 0. */
    pt_fb_table parameters;

    pt_value *stored; /* Integers if it is quantized. NULL until it is set or first read. */
    pt_qparams qparams;
} pt_xnn_value;

typedef struct pt_xnn_payload {
    pt_graph *g;
    pt_delegate_call *call;
    pt_fb fb;
    pt_fb_table root;
    pt_bytes data; /* What follows the flatbuffer. */
    pt_xnn_value *values;
    size_t value_count;
    pt_table by_id;
    pt_xnn_value nowhere; /* Stands in for an id that names nothing. */
} pt_xnn_payload;

/* ---- values.c ---- */

void pt_xnn_load_values(pt_xnn_payload *p, pt_fb_vector list);
pt_xnn_value *pt_xnn_value_of(pt_xnn_payload *p, uint32_t id);
int pt_xnn_rank(const pt_xnn_value *v);
bool pt_xnn_spans_axis(const pt_xnn_value *v, int axis, uint64_t count);

/* A value's elements as they are stored, and as the float32 numbers that they stand for. */
pt_value *pt_xnn_stored(pt_xnn_payload *p, pt_xnn_value *v);
pt_value *pt_xnn_real(pt_xnn_payload *p, pt_xnn_value *v);

/* Quantizes x if the value is quantized. */
void pt_xnn_set_real(pt_xnn_payload *p, pt_xnn_value *v, pt_value *x);

/* Whether the same stored elements mean the same in both. */
bool pt_xnn_stored_alike(const pt_xnn_value *a, const pt_xnn_value *b);

void pt_xnn_write_outputs(pt_xnn_payload *p);

/* ---- nodes.c ---- */

typedef struct pt_xnn_node pt_xnn_node;

typedef struct pt_xnn_kind {
    const char *name;
    pt_value *(*lower)(pt_xnn_node *node);
    int input, output; /* The fields that name its first input and its result. */
    int variant;       /* Lets one function serve several rows. */
    bool moves;        /* It only rearranges elements, so it can work on them as they are stored. */
} pt_xnn_kind;

const pt_xnn_kind *pt_xnn_find_kind(uint8_t tag); /* NULL if there is none. */
void pt_xnn_lower(pt_xnn_payload *p, const pt_xnn_kind *kind, pt_fb_table table, pt_fb_table clamp);

#endif
