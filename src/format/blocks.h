/* Moving blocks of space into another axis and back: pixel shuffles, and the moves between space
 * and depth or batch. */
#ifndef PT_FORMAT_BLOCKS_H
#define PT_FORMAT_BLOCKS_H

#include "graph/build.h"

typedef struct pt_blocks {
    int first, count; /* The spatial axes. */
    pt_int size[3];   /* Of a block, on each of them. */
    int axis;         /* The other axis, which takes a block's elements. */
    bool are_inner;   /* There, a block's elements are neighbours, rather than the axis's own. */
} pt_blocks;

pt_value *pt_space_to_blocks(pt_graph *g, pt_value *x, const pt_blocks *blocks);
pt_value *pt_blocks_to_space(pt_graph *g, pt_value *x, const pt_blocks *blocks);

#endif
