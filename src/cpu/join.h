/* Joins: consecutive steps that are computed a band at a time, so that what passes between them
 * stays in one thread's cache. Each step is claimed and prepared by its own kernel. */
#ifndef PT_CPU_JOIN_H
#define PT_CPU_JOIN_H

#include "cpu/kernel.h"

enum { PT_LONGEST_JOIN = 3 };

typedef struct pt_join {
    const char *name;

    /* How many of the first steps it takes: under 2 for none. */
    size_t (*claim)(const pt_step *steps, size_t count);

    /* There is a recorder for each step. `state` is zeroed memory of that size. */
    void (*record)(pt_recorder *members, size_t count, void *state);
    size_t state_size;
} pt_join;

extern const pt_join pt_join_separable, pt_join_separable_integer, pt_join_gated;

/* NULL stands for the primitive's reference. */
const pt_kernel *pt_kernel_for(const pt_node *node);

/* Gives memory to the result of a member that only the next one reads, as its first input. */
void pt_record_store(pt_recorder *member);

/* Records each by its own kernel, for extents at which joining them does not pay. */
void pt_record_apart(pt_recorder *members, size_t count);

/* Whether the next step alone reads this one's result, as its first input and no other. */
bool pt_feeds_only_next(const pt_step *step);

/* The same, where the result is float32. */
bool pt_feeds_next(const pt_step *step);

/* Whether the first input or the result of any has no elements. */
bool pt_has_empty_member(const pt_recorder *members, size_t count);

/* Whether it is a float conv with constant weights and one group, which kernels/gemm.c takes. */
bool pt_is_dense_conv(const pt_node *node);
bool pt_is_pointwise_conv(const pt_node *node);

#endif
