/* The rows of a product's x, as tables of pointers, so that a conv is a matmul with no copy of its
 * input. A piece in the padding points at a row of zeros.
 *
 * The rows are divided into sheets, within which they have one matrix of weights, one zero point
 * for the padding, one set of taps and evenly spaced results. A sheet is a matmul's batch, a conv's
 * images or one of them, or the pixels of a transposed conv's line that are a stride apart. */
#ifndef PT_CPU_PATCHES_H
#define PT_CPU_PATCHES_H

#include "cpu/epilogue.h"
#include "cpu/geometry.h"

typedef enum pt_patch_kind {
    PT_PATCH_ROWS, /* Of a matmul, or of a pointwise conv whose pixels are evenly spaced. */
    PT_PATCH_TAPS,
    PT_PATCH_LINES, /* With few channels, the taps of one line of the kernel are one piece. */
    PT_PATCH_TRANSPOSED,
} pt_patch_kind;

typedef struct pt_patches {
    pt_patch_kind kind;
    const pt_tensor *x, *out;
    int64_t element_size;
    pt_geometry g;
    int64_t row_step;       /* In x, for plain rows. */
    int64_t sheets, height; /* The second counts the rows of the tallest. */
    int64_t taps, depth;    /* As in pt_rows. The depth is that of one group. */
    int64_t pitch;
    size_t table, tap_numbers, padding, edges; /* In the workspace. */
} pt_patches;

/* Whether a conv over a dense x of that rank has PT_PATCH_LINES. */
static inline bool pt_joins_taps(const pt_conv_attrs *attrs, int rank, int64_t channels)
{
    enum { FEW_CHANNELS = 32 };
    return channels < FEW_CHANNELS && attrs->groups == 1 && !attrs->transposed &&
           attrs->window.dilation[rank - 3] == 1;
}

/* `by_image` gives each of a conv's images a sheet to itself. */
pt_patches pt_patches_of(const pt_node *node, const pt_tensor *x, const pt_tensor *out,
                         bool by_image);

/* Makes room in a workspace for up to `pitch` rows at a time. */
void pt_patches_reserve(pt_patches *p, int64_t pitch, size_t *size);

typedef struct pt_patch_rows {
    pt_rows x;
    const int64_t *tap_numbers; /* Where only some taps take part, their numbers; otherwise NULL. */
    pt_region region;           /* Of the result, without its columns. */
} pt_patch_rows;

/* Rows `first` to `end` of a sheet, as far as it has them. `fill` is each byte of the padding. */
pt_patch_rows pt_patches_fill(const pt_patches *p, int64_t sheet, int64_t first, int64_t end,
                              uint8_t fill, char *workspace);

#endif
