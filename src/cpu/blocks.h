/* Cutting a matmul or a conv into items, for the kernels that multiply rows of x by panels.
 *
 * An item is a block of a sheet's rows by a block of one group's columns. Its panels go by one at
 * a time, each meeting all of the rows while the next is fetched, and the epilogue runs over each
 * strip of results while that is still in the cache. */
#ifndef PT_CPU_BLOCKS_H
#define PT_CPU_BLOCKS_H

#include "cpu/panels.h"
#include "cpu/patches.h"

enum {
    /* So many bytes of weights stay in the cache from one block of rows to the next. Blocks can
     * then be short, and their results stay too. More are streamed once for each block, which
     * should then be tall. */
    PT_SMALL_WEIGHTS = 128 << 10,
    PT_SHORT_BLOCK = 48,
    PT_TALL_BLOCK = 240,
};

typedef struct pt_prepared_product {
    pt_epilogue epilogue;
    pt_panels panels; /* With no data if each run packs them. */
} pt_prepared_product;

pteron_status pt_blocks_prepare(pt_preparer *p, pt_tail_kind kind, pt_prepared_product *out);

typedef struct pt_blocks {
    const pt_isa *isa;
    const pt_tensor *in;
    pt_panels panels;
    pt_patches patches; /* The kernel fills this in. */
    pt_finisher finisher;

    int64_t groups, row_blocks, column_blocks;
    int64_t widest, strip; /* The columns of a block, and those that the epilogue takes at once. */
    size_t finishing, staging; /* In the workspace. */
} pt_blocks;

/* Starts on a launch whose `prepared` is a pt_prepared_product, and records any packing. */
void pt_blocks_begin(pt_recorder *r, pt_blocks *all);

/* The time on one thread, given that of one result's sum. */
double pt_blocks_nanoseconds(const pt_blocks *all, double each);

/* Chooses blocks of at most `tallest` rows. Returns the size of the workspace, which the kernel may
 * add to. */
size_t pt_blocks_cut(pt_blocks *all, int64_t tallest, int64_t threads, double nanoseconds);

static inline int64_t pt_item_count(const pt_blocks *all)
{
    return all->patches.sheets * all->groups * all->row_blocks * all->column_blocks;
}

/* An item. It lies at the start of the workspace, so that the next can find the same rows ready. */
typedef struct pt_item {
    int64_t number; /* That of its rows, counted over all sheets and from 1. */
    const pt_blocks *all;
    char *workspace;
    pt_patch_rows rows;
    int64_t sheet, group, matrix;
    int64_t first, end; /* Its columns, within the group. */
    bool has_new_x;     /* It reads other rows or channels than the thread's last item did. */
    pt_target aside;    /* If it has data, the results go there, from the first column on. */
} pt_item;

const pt_item *pt_item_at(const pt_blocks *all, int64_t item, void *workspace);

static inline pt_region pt_item_region(const pt_item *it, int64_t column, int64_t end)
{
    pt_region region = it->rows.region;
    region.column = it->group * it->all->panels.layout.columns + column;
    region.columns = end - column;
    return region;
}

static inline pt_target pt_item_target(const pt_item *it, const pt_region *region, int64_t column)
{
    const pt_blocks *all = it->all;
    if (it->aside.data)
        return (pt_target){(float *)it->aside.data + (column - it->first), it->aside.stride};
    float *staging = (float *)(it->workspace + all->staging) + (column - it->first);
    return pt_finisher_target(&all->finisher, region, (pt_target){staging, all->widest});
}

/* `count` k, from `k` on, of the panel at a column, if there is one. */
static inline pt_ahead pt_item_weights(const pt_item *it, int64_t column, int64_t k, int64_t count)
{
    const pt_panel_layout *l = &it->all->panels.layout;
    if (column >= l->columns)
        return (pt_ahead){0};
    pt_panel panel = pt_panel_at(&it->all->panels, it->matrix, column);
    return (pt_ahead){(const char *)panel.w.words + k * panel.width * l->bits / 8,
                      count * panel.width * l->bits / 8};
}

#endif
