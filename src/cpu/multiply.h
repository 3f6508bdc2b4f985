/* One item of a float product, for the kernels and the joins that cut such products up. */
#ifndef PT_CPU_MULTIPLY_H
#define PT_CPU_MULTIPLY_H

#include "cpu/blocks.h"

typedef struct pt_float_blocks {
    pt_blocks blocks;
    bool fetches_results; /* Ahead of time, in place of weights. */
    size_t room;          /* In the workspace: for staged rows, or for expanded weights. */
} pt_float_blocks;

/* Cuts it into items. Returns its time, and gives the size of the workspace. */
double pt_multiply_cut(pt_float_blocks *floats, int64_t threads, size_t *size);

/* For a caller that makes its own items, of up to so many rows. Adds to the workspace's size. */
void pt_multiply_whole(pt_float_blocks *floats, int64_t rows, size_t *size);

/* The time of one result's sum, for pt_blocks_nanoseconds. */
double pt_multiply_nanoseconds(const pt_panels *panels);

/* The item's blocks are a pt_float_blocks. */
void pt_multiply(const pt_item *it);

#endif
