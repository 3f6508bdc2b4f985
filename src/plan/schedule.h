/* A method's schedule: what runs where and in which order, before any extent is known.
 *
 * It is a tree of actions for the host, one of which is to run a stage of kernels on a back end. A
 * value that crosses from one action to another waits in a slot: dense host memory of the session.
 * Within a stage, values have storage, which the plan for each set of extents turns into offsets.
 */
#ifndef PT_PLAN_SCHEDULE_H
#define PT_PLAN_SCHEDULE_H

#include "plan/backend.h"

#define PT_NO_SLOT UINT32_MAX

typedef struct pt_stage pt_stage;

/* Memory for one dense value within a stage. */
typedef struct pt_storage {
    const pt_value *value; /* Has its dtype and shape. */
    pt_stage *stage;
    uint32_t index;          /* In the stage's list. */
    uint32_t slot;           /* That it arrives in or leaves in, if it does. */
    bool is_input;           /* It arrives. */
    bool is_unstored;        /* It never leaves the joined steps that compute it. */
    const pt_state *state;   /* If this is state's own memory. */
    struct pt_storage *home; /* Whose memory it has: itself, unless it takes another's over. */
    size_t first, last;      /* The tasks that first write it and last touch it. */

    bool in_halves;
    bool needs_floats, is_rounded_whole, is_read_unrounded; /* What that is decided by. */
} pt_storage;

/* A value, and the storage of its root. A constant has none. */
typedef struct pt_input_ref {
    const pt_value *value;
    pt_storage *storage;
    bool is_packed;
} pt_input_ref;

/* The schedule adds copies wherever one might be needed, and then drops those that are not. */
typedef enum pt_task_role {
    PT_TASK_COMPUTE,
    PT_TASK_READ_STATE,
    PT_TASK_WRITE_STATE,
    PT_TASK_START_SCATTER, /* Copies x to where the next task scatters into it. */
    PT_TASK_DROPPED,
} pt_task_role;

typedef struct pt_task {
    pt_task_role role;
    pt_step step;
    pt_input_ref *in;
    pt_storage *out[PT_MAX_KERNEL_RESULTS];
} pt_task;

struct pt_stage {
    pt_backend *backend;
    const pt_stage_options *options;
    uint32_t index;
    PT_LIST(pt_task) tasks;
    PT_LIST(pt_storage *) storages;

    /* What pt_stage_finish works out. */
    pt_step *steps; /* One for each task that is not dropped. */
    size_t step_count;
    PT_LIST(pt_storage *) ports; /* Inputs first. */
    size_t input_count;
    PT_LIST(pt_storage *) states;
    PT_LIST(pt_int) keys; /* The scalars that a plan depends on. */

    void *prepared; /* The back end's. */
};

/* How the host reads a value: through its strides, from a constant or from its root's slot. */
typedef struct pt_host_ref {
    const pt_value *value;
    uint32_t slot;
    uint32_t spare_slot; /* For a dense copy. */
    bool is_borrowed;    /* A constant, or the caller's memory. */
} pt_host_ref;

typedef struct pt_sequence pt_sequence;

/* Runs a stage, or else carries out a node that is the host's. */
typedef struct pt_action {
    pt_stage *stage;
    const pt_node *node;
    pt_host_ref *in;
    uint32_t first_slot; /* Of the node's results. */
    pt_sequence *blocks[2];
} pt_action;

struct pt_sequence {
    const pt_block *block;
    uint32_t first_slot; /* Of the block's parameters. */
    PT_LIST(pt_action) actions;
    pt_host_ref *results;
};

typedef struct pt_schedule {
    pt_arena arena;
    PT_LIST(const pt_node *) entry_guards; /* Those on input extents, checked before any effect. */
    pt_sequence *body;
    PT_LIST(pt_stage *) stages;
    uint32_t slot_count;
} pt_schedule;

/* Offers each kernel to `device`, and what that declines to `fallback`. The schedule is zeroed but
 * for its arena's allocator, and refers to the graph. */
pteron_status pt_schedule_build(pt_schedule *schedule, const pt_graph *g, pt_backend *device,
                                pt_backend *fallback, const pt_stage_options *options,
                                pteron_error *err);

/* Drops the copies that are not needed, joins steps, lets results overwrite inputs, and lists what
 * the stage depends on. `marks` has a zeroed entry for each scalar, and is shared by the stages. */
bool pt_stage_finish(pt_stage *stage, pt_arena *arena, uint32_t *marks);

/* Offers the back end each run of kernels, using the stage's array of steps as its room. */
bool pt_stage_join(pt_stage *stage, const pteron_allocator *allocator);

void pt_stage_choose_halves(pt_stage *stage);

#endif
