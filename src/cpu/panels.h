/* A product's weights, packed into the panels that cpu/loops.h describes.
 *
 * There is a matrix of `depth` by `columns` for each group of a conv or each batch of a matmul. A
 * conv's depth runs over its taps and then its channels. Float weights have their scales multiplied
 * in. Integer ones keep their width: bytes are made signed and nibbles unsigned, and their zeros
 * move to match. */
#ifndef PT_CPU_PANELS_H
#define PT_CPU_PANELS_H

#include "cpu/kernel.h"

enum { PT_LONGEST_RUN = 32 }; /* Of nibbles, in the dot loops. */

/* It is hashed as bytes, and so has only fields of one size. */
typedef struct pt_panel_layout {
    int64_t is_conv, lanes, panel;
    int64_t matrices, columns, depth;
    int64_t batch_steps[PT_MAX_RANK]; /* From one matrix to the next, on each axis of a matmul. */
    int64_t bits;                     /* 32, 8 or 4. */
    int64_t blocks, block;            /* Of the depth, each with its own scales. */
    int64_t scale_rows;               /* Fewer than the blocks if the scales pair. */
    int64_t has_zeros, zeros_vary;
    int64_t padded_depth;
    int64_t sums, scales, zeros, panels, matrix_bytes; /* Byte offsets. The bias comes first. */

    /* As cpu/slices.h has them, where the padded depth counts all the words of a column. */
    int64_t slices, slice_depth, slice_words;
} pt_panel_layout;

typedef struct pt_panels {
    pt_panel_layout layout;
    const pt_tensor *in; /* The product's inputs, while it is packed. */
    char *data;
    const pt_slice_loops *loops; /* NULL unless it is sliced. */
} pt_panels;

/* `are_known` says that the tensors' elements can be read now. */
pt_panel_layout pt_panel_layout_of(const pt_isa *isa, const pt_node *node, const pt_tensor *in,
                                   bool are_known);
pt_packer pt_panels_packer(pt_panels *panels);

/* The packer's work, whose items are panels. */
void pt_pack_panels(const void *state, int64_t first, int64_t end, void *workspace);

/* The panel that starts at a column. Its `words` are floats if the layout has 32 bits. */
typedef struct pt_panel {
    int64_t columns, width; /* The second is rounded up to whole vectors. */
    pt_words w;
    const float *bias;

    /* Of w - zero down each column: int32 for bytes, scaled floats for nibbles. */
    const void *sums;
} pt_panel;

/* Packs the bias of one item of floats, and leaves its plain panel in `plain`. */
pt_panel pt_pack_floats(const pt_panels *panels, int64_t item, float *plain);

static inline pt_panel pt_panel_at(const pt_panels *panels, int64_t matrix, int64_t column)
{
    const pt_panel_layout *l = &panels->layout;
    const char *start = panels->data + matrix * l->matrix_bytes;
    int64_t columns = pt_min(l->panel, l->columns - column);
    return (pt_panel){
        columns,
        (columns + l->lanes - 1) & -l->lanes,
        {(const uint32_t *)(start + l->panels + column * l->padded_depth * l->bits / 8),
         (int)l->bits, l->block,
         (const float *)(start + l->scales) + (l->bits < 32 ? column * l->scale_rows : 0),
         (const float *)(start + l->zeros) +
             (l->bits < 32 ? column * (l->zeros_vary ? l->blocks : 1) : 0),
         l->zeros_vary != 0, l->scale_rows < l->blocks},
        (const float *)start + column,
        (const float *)(start + l->sums) + (l->bits < 32 ? column : 0),
    };
}

#endif
