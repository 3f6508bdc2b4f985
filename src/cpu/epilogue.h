/* Epilogues: a tail, which a kernel's own loops do, and a program for whatever follows it. */
#ifndef PT_CPU_EPILOGUE_H
#define PT_CPU_EPILOGUE_H

#include "cpu/kernel.h"
#include "cpu/program.h"

/* How much of a pt_tail the loops can do. Each includes those before it. */
typedef enum pt_tail_kind {
    PT_TAIL_NONE,
    PT_TAIL_CLAMP,
    PT_TAIL_ADD, /* Of floats. */
    PT_TAIL_QUANTIZE,
} pt_tail_kind;

typedef struct pt_epilogue {
    pt_tail tail;
    const pt_program *rest; /* NULL if the tail is all. */
} pt_epilogue;

/* Lets the result take the memory of the tail's addend, where nothing else needs that. */
void pt_epilogue_claim(const pt_node *node, pt_tail_kind kind, pt_claim *claim);
pteron_status pt_epilogue_prepare(pt_preparer *p, pt_tail_kind kind, pt_epilogue *out);

/* An epilogue with its operands, over the result seen as a matrix. */
typedef struct pt_finisher {
    const pt_epilogue *epilogue;
    const pt_tensor *out, *operands; /* Indexed as the map's are, so from 1. */
    int operand_count;
    int64_t columns;
    int64_t row_strides[PT_MAP_OPERANDS], column_strides[PT_MAP_OPERANDS];
    int64_t out_size;
    bool needs_staging; /* The result's memory cannot hold the floats that the rest starts from. */
    size_t workspace;   /* That pt_finish needs. */
    double nanoseconds; /* For an element. */
} pt_finisher;

/* Part of the result: `rows` rows, `row_step` apart. */
typedef struct pt_region {
    int64_t row, row_step, rows, column, columns;
} pt_region;

typedef struct pt_target {
    void *data;
    int64_t stride;
} pt_target;

pt_finisher pt_finisher_of(const pt_recorder *r, const pt_epilogue *epilogue);

/* Where a kernel is to put a region after its tail: in the result if it can be. */
pt_target pt_finisher_target(const pt_finisher *f, const pt_region *region, pt_target staging);

/* The tail's addend for a region. It has no data if there is none. */
pt_target pt_finisher_addend(const pt_finisher *f, const pt_region *region);

/* Runs the rest, if there is any, from what the kernel has put in `target`. */
void pt_finish(const pt_finisher *f, const pt_region *region, pt_target target, void *workspace);

/* The same for floats that are to stay where they are. */
void pt_finish_aside(const pt_finisher *f, const pt_region *region, pt_target target,
                     void *workspace);

#endif
