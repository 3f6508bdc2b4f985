/* What the two files of the attention kernel share. */
#ifndef PT_CPU_ATTENTION_H
#define PT_CPU_ATTENTION_H

#include "cpu/kernel.h"

typedef struct pt_attention_operands {
    const pt_isa *isa;
    pt_attention_attrs attrs;
    const pt_tensor *q, *k, *v, *mask, *position, *out;
    int64_t heads, queries, keys, depth, values;
} pt_attention_operands;

static inline int64_t pt_token_position(const pt_tensor *t, int64_t batch, int64_t head,
                                        int64_t token)
{
    return t->offset + batch * t->stride[PT_BATCH] + head * t->stride[PT_HEADS] +
           token * t->stride[PT_TOKENS];
}

/* The slice loops that suit the node at some of its extents, or NULL. */
const pt_slice_loops *pt_attention_loops_for(const pt_machine *machine, const pt_node *node);

/* Records the launch on those loops. False if they do not suit its extents. */
bool pt_attention_record_sliced(pt_recorder *r, const pt_attention_operands *operands,
                                const pt_slice_loops *loops);

#endif
