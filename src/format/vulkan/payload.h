/* The import of one Vulkan payload: a chain of ATen calls over a table of values. */
#ifndef PT_FORMAT_VULKAN_PAYLOAD_H
#define PT_FORMAT_VULKAN_PAYLOAD_H

#include "format/aten/compose.h"
#include "format/pte/delegate.h"
#include "format/wire/flatbuffer.h"

typedef enum pt_etvk_kind {
    ETVK_NULL = 1,
    ETVK_INT,
    ETVK_DOUBLE,
    ETVK_BOOL,
    ETVK_TENSOR,
    ETVK_INT_LIST,
    ETVK_DOUBLE_LIST,
    ETVK_BOOL_LIST,
    ETVK_VALUE_LIST,
    ETVK_STRING,
    ETVK_SYM_INT,
} pt_etvk_kind;

typedef struct pt_etvk_value {
    pt_etvk_kind kind;
    pt_fb_table table;
    pt_aten_declared declared; /* Of a tensor. The dtype is the model's, before any force_fp16. */
    bool is_constant;          /* Or a mutable buffer, which the file writes in the same way. */
    bool is_state;

    struct pt_etvk_value *same_as; /* What it is the prepacked form of. */
    struct pt_etvk_value *head;    /* Where following first operands back from it ends. */
    struct pt_etvk_value *updates; /* For an output that is a buffer's next value, the buffer. */

    pt_aten_value contents;
    bool is_set;
    const pt_state *state;
} pt_etvk_value;

typedef struct pt_etvk_payload {
    pt_graph *g;
    pt_delegate_call *call;
    pt_fb fb;
    pt_fb_table root;
    pt_bytes data; /* What follows the flatbuffer. */
    pt_etvk_value *values;
    size_t value_count;
    pt_etvk_value nowhere; /* Stands in for an id that names nothing. */
} pt_etvk_payload;

enum { ETVK_GRAPH_CHAIN = 1, ETVK_GRAPH_VALUES, ETVK_GRAPH_INPUTS, ETVK_GRAPH_OUTPUTS };

/* ---- values.c ---- */

void pt_etvk_load_values(pt_etvk_payload *p);

/* The value that entry i of a list of ids names, or the one that it is the same as. */
pt_etvk_value *pt_etvk_value_in(pt_etvk_payload *p, pt_fb_vector ids, size_t i);

pt_fb_vector pt_etvk_items(const pt_etvk_value *list); /* The ids in a value list. */
pt_aten_value pt_etvk_read(pt_etvk_payload *p, pt_etvk_value *v);
void pt_etvk_write(pt_etvk_payload *p, pt_etvk_value *v, pt_aten_value contents);
void pt_etvk_store_state(pt_etvk_payload *p);

/* ---- arguments.c ---- */

/* Sets the inputs, and marks the buffers that outputs update. Returns the place of the first output
 * among the call's arguments. */
size_t pt_etvk_bind_inputs(pt_etvk_payload *p);
void pt_etvk_write_outputs(pt_etvk_payload *p, size_t first);

/* ---- operators.c and quantized.c. Each table ends with a row that has no name. ---- */

extern const pt_aten_op pt_etvk_float_ops[], pt_etvk_quantized_ops[];

#endif
