/* What the lowering of one MIL operation works with. coremltools' mil/ops/defs defines them.
 *
 * Where opsets differ, they do so in their parameters, so one function serves them all. */
#ifndef PT_FORMAT_COREML_CALL_H
#define PT_FORMAT_COREML_CALL_H

#include "format/coreml/program.h"
#include "format/pieces.h"

typedef struct pt_mil_call pt_mil_call;
typedef struct pt_mil_scope pt_mil_scope;

/* What a name stands for. */
typedef struct pt_mil_value {
    pt_value *tensor; /* A constant has the dtype that it is stored in. A list is stacked. */
    const pt_mil_literal *literal; /* Of a constant; for strings there is nothing else. */
    const pt_state *state;
    const pt_mil_call *source; /* NULL for a parameter or a literal. */
    bool grows;                /* A list that gets longer when it is written past its end. */
    bool is_spread;            /* The nonzero elements of a sparse weight, already made dense. */
} pt_mil_value;

struct pt_mil_call {
    pt_graph *g;
    const pt_mil_operation *operation;
    int variant;
    pt_mil_scope *scope;
    pt_mil_value *operands; /* One for each of the operation's arguments. */
    pt_mil_value *results;
};

/* `lower` returns the first result, or NULL if there is none or it has set it itself. Each result
 * is then converted to the type that the operation declares. */
typedef struct pt_mil_op {
    const char *name;
    pt_value *(*lower)(pt_mil_call *c);
    int variant; /* Lets one function serve several rows. */
} pt_mil_op;

/* Each ends with an empty row. */
extern const pt_mil_op pt_mil_control_ops[], pt_mil_elementwise_ops[], pt_mil_image_ops[],
    pt_mil_indexing_ops[], pt_mil_network_ops[], pt_mil_random_ops[], pt_mil_recurrent_ops[],
    pt_mil_reduction_ops[], pt_mil_shape_ops[], pt_mil_slicing_ops[], pt_mil_weight_ops[];

/* ---- Arguments. One that is missing, with no fallback, or of the wrong kind fails the graph. ----
 */

bool pt_mil_has(const pt_mil_call *c, const char *name);
pt_mil_value pt_mil_operand(const pt_mil_call *c, const char *name);
const pt_mil_value *pt_mil_operands(const pt_mil_call *c, const char *name, size_t *count);

/* As it is stored, for operations that only move elements. */
pt_value *pt_mil_stored(const pt_mil_call *c, const char *name);

/* In the dtype that it is computed in. */
pt_value *pt_mil_tensor(const pt_mil_call *c, const char *name);
pt_value *pt_mil_optional(const pt_mil_call *c, const char *name); /* NULL if absent. */
pt_value *pt_mil_ranked(const pt_mil_call *c, const char *name, int least, int most);
pt_value *pt_mil_widen(pt_graph *g, const pt_mil_value *value);

/* Constants of one element. Integers fit in 32 bits. */
double pt_mil_real(const pt_mil_call *c, const char *name, double fallback);
int64_t pt_mil_int(const pt_mil_call *c, const char *name, int64_t fallback);
bool pt_mil_flag(const pt_mil_call *c, const char *name);

/* The place of a string among `choices`, which end with NULL; 0 if it is absent. */
int pt_mil_choice(const pt_mil_call *c, const char *name, const char *const *choices);

/* The elements of a short integer tensor, which need not be constant. */
enum { PT_MIL_MAX_ITEMS = 2 * PT_MAX_RANK };
typedef struct pt_mil_items {
    int count;
    pt_int at[PT_MIL_MAX_ITEMS]; /* Those past the count are 0. */
} pt_mil_items;
pt_mil_items pt_mil_read_items(const pt_mil_call *c, const char *name);
pt_mil_items pt_mil_read_exactly(const pt_mil_call *c, const char *name, int count);
pt_shape pt_mil_read_shape(const pt_mil_call *c, const char *name);

/* Exactly `count` constants, or if the argument is absent, that many times `fallback`. */
void pt_mil_read_ints(const pt_mil_call *c, const char *name, int count, int32_t fallback,
                      int32_t *out);

/* A bit for each axis that "axes" names, or for all of them if it is absent. */
uint32_t pt_mil_axes(const pt_mil_call *c, int rank);

/* ---- Results ---- */

/* Sets a result, if the operation declares that many. */
void pt_mil_yield(pt_mil_call *c, size_t index, pt_value *tensor);

/* The declared type of the first result, and one of its extents if that is known, or else NULL. */
const pt_mil_type *pt_mil_declared(const pt_mil_call *c);
pt_int pt_mil_declared_extent(const pt_mil_call *c, int axis);

/* ---- Shared by the families ---- */

pt_mil_value pt_mil_constant(pt_graph *g, const pt_mil_literal *literal);

/* Lowers one of the operation's blocks, which must have so many parameters and results. */
void pt_mil_lower_block(const pt_mil_call *c, size_t index, const pt_mil_value *parameters,
                        size_t parameter_count, pt_mil_value *results, size_t result_count);

#endif
