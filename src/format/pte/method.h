/* The import of one method.
 *
 * A method is imperative: instructions read and write a table of slots, and tensors alias by lying
 * at the same place in an arena. Importing runs it symbolically, keeping for each slot the value of
 * the graph that it holds at that point. */
#ifndef PT_FORMAT_PTE_METHOD_H
#define PT_FORMAT_PTE_METHOD_H

#include "format/pte/delegate.h"
#include "format/pte/program.h"

typedef struct pt_pte_slot {
    pt_pte_tag tag;
    pt_fb_table table;
    const pt_pte_tensor *tensor; /* NULL for any other kind of value. */

    const pt_aten_value *value; /* NULL: what the file gives, if anything. */
    struct pt_pte_slot *base;   /* For a view, the slot that has its elements. */
    const pt_state *state;      /* Whose contents `value` then caches. */
    bool is_dirty;              /* The cache is newer than the state. */
    bool was_written;
    bool needs_writer;  /* State that was met in a loop, and has no other reason to be state yet. */
    bool is_write_only; /* Copied into where nothing else had been, and not read since. */

    size_t place;                       /* In the method's `planned`. */
    size_t written_at, changed_at;      /* By the method's clock. */
    const struct pt_pte_loop *stack_of; /* The loop whose results it collects. */
} pt_pte_slot;

typedef struct pt_pte_instruction {
    pt_pte_opcode opcode;
    pt_fb_table table;
    size_t destination; /* Of a jump. */
    size_t loop_end;    /* If a loop begins here, the instruction after its jump back; else 0. */
} pt_pte_instruction;

typedef struct pt_pte_operator {
    const char *name, *overload;
    const char *full_name;
    void (*intrinsic)(struct pt_pte_method *m, pt_fb_vector args);
    const pt_aten_op *aten;
    const pteron_custom_op *custom;
    bool is_in_place;
} pt_pte_operator;

typedef struct pt_pte_planned {
    pt_pte_slot *slot;
    pt_pte_slot *outermost; /* The largest tensor that this one lies within. */
} pt_pte_planned;

/* An assignment, which branches and loops look back on. */
typedef struct pt_pte_change {
    pt_pte_slot *slot;
    const pt_aten_value *value;
} pt_pte_change;

typedef struct pt_pte_method {
    pt_graph *g;
    const pt_model_file *file;
    const pt_pte_program *program;
    const pteron_method_info *info;
    pt_fb fb;
    pt_fb_table root, plan;
    pt_missing missing;
    uint64_t work_left;

    pt_pte_slot *slots;
    pt_pte_instruction *instructions;
    pt_pte_operator *operators;
    size_t slot_count, instruction_count, operator_count;
    pt_pte_slot nowhere; /* Stands in for an index that is out of range. */

    pt_pte_planned *planned; /* In the order of their addresses. */
    pt_pte_slot **writers;   /* A segment tree over `planned`: who last wrote at each address. */
    size_t planned_count, clock;

    PT_LIST(pt_pte_change) journal; /* With the values that were replaced. */
    PT_LIST(pt_pte_slot *) cached_state;
    size_t state_count;

    const struct pt_pte_loop *loop;
    int depth;
} pt_pte_method;

static inline bool pt_pte_ok(const pt_pte_method *m)
{
    return pt_graph_ok(m->g) && !m->missing.count && !m->fb.damaged;
}

/* ---- method.c ---- */

/* False, with the graph failed, once pt_pte_work_limit is used up. */
bool pt_pte_spend(pt_pte_method *m, size_t work);

/* ---- slots.c ---- */

void pt_pte_load_slots(pt_pte_method *m);
pt_pte_slot *pt_pte_slot_at(pt_pte_method *m, uint64_t index);
pt_pte_slot *pt_pte_slot_in(pt_pte_method *m, pt_fb_vector indices, size_t i);

/* A value that is not a tensor, as the file gives it. */
pt_aten_value pt_pte_literal(pt_pte_method *m, const pt_pte_slot *slot);
pt_aten_value pt_pte_string(pt_pte_method *m, pt_bytes text);
pt_aten_value pt_pte_list(pt_pte_method *m, size_t count); /* Of None; empty on failure. */

pt_aten_value pt_pte_read(pt_pte_method *m, pt_pte_slot *slot);
pt_value *pt_pte_read_tensor(pt_pte_method *m, pt_pte_slot *slot);
pt_int pt_pte_read_int(pt_pte_method *m, pt_pte_slot *slot);

/* Stores an instruction's result, and holds it to what the slot declares. */
void pt_pte_write(pt_pte_method *m, pt_pte_slot *slot, pt_aten_value value);

/* Changes what a slot holds, and nothing about memory. */
void pt_pte_assign(pt_pte_method *m, pt_pte_slot *slot, pt_aten_value value);

/* Any value but a list of tensors, as it travels through the API, a branch or a loop. */
pt_value *pt_pte_as_tensor(pt_graph *g, const pt_aten_value *value);
pt_aten_value pt_pte_from_tensor(pt_graph *g, pt_aten_kind kind, pteron_dtype dtype, pt_value *x);

/* The graph's type for what is declared: a complex number is a last axis of two. */
pt_shape pt_pte_shape(pt_graph *g, const pt_aten_declared *declared);
pteron_dtype pt_pte_stored_dtype(pteron_dtype declared);

/* ---- memory.c ---- */

void pt_pte_index_memory(pt_pte_method *m);

/* The contents of a tensor slot, which may be a constant, a view or state; and their replacement.
 */
pt_aten_value pt_pte_load(pt_pte_method *m, pt_pte_slot *slot);
void pt_pte_store(pt_pte_method *m, pt_pte_slot *slot, pt_value *x);

/* Makes `view` alias `of`, with the shape of `x`. */
void pt_pte_alias(pt_pte_method *m, pt_pte_slot *view, pt_pte_slot *of, pt_value *x);

/* Call before copying over a whole tensor. True if it holds nothing yet, and is not state. */
bool pt_pte_claim_blank(pt_pte_method *m, pt_pte_slot *slot);

/* Writes changed state back, and forgets what was read. Done at the edges of every block. */
void pt_pte_flush_state(pt_pte_method *m);

/* Flushes, and adds the buffers that the method only writes, which the app may want to read. */
void pt_pte_finish_state(pt_pte_method *m);

/* ---- constants.c ---- */

/* The tensor's constant or initial elements in its logical shape, at their stored width. */
pt_value *pt_pte_constant(pt_pte_method *m, const pt_pte_tensor *tensor);
pt_bytes pt_pte_named_data(pt_pte_method *m, pt_bytes key);
pt_bytes pt_pte_payload(pt_pte_method *m, pt_fb_table delegate);

/* Arranges dense elements that are in the tensor's dim order into its logical shape. */
pt_value *pt_pte_unpack(pt_graph *g, pt_value *flat, const pt_pte_tensor *tensor);

/* ---- control.c ---- */

void pt_pte_load_instructions(pt_pte_method *m);
void pt_pte_run(pt_pte_method *m);
void pt_pte_copy_index(pt_pte_method *m, pt_fb_vector args);

/* ---- kernel.c ---- */

/* Adds those that nothing implements to m->missing. */
void pt_pte_load_operators(pt_pte_method *m);
const pt_pte_operator *pt_pte_operator_of(pt_pte_method *m, const pt_pte_instruction *instruction);
void pt_pte_call_kernel(pt_pte_method *m, size_t at);

/* ---- custom.c ---- */

void pt_pte_call_custom(const pteron_custom_op *op, pt_aten_call *call);

/* ---- delegate.c ---- */

void pt_pte_check_backends(pt_pte_method *m);
void pt_pte_call_delegate(pt_pte_method *m, size_t at);

#endif
