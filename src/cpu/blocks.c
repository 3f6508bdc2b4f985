/* Choosing a product's blocks, and finding the one that an item stands for. */
#include "cpu/blocks.h"

#include "cpu/product.h"
#include "cpu/slices.h"

pteron_status pt_blocks_prepare(pt_preparer *p, pt_tail_kind kind, pt_prepared_product *out)
{
    PT_TRY(pt_epilogue_prepare(p, kind, &out->epilogue));
    pt_tensor in[PT_PRODUCT_INPUTS];
    if (!pt_product_constants(p->node, in))
        return PTERON_OK;
    pt_panels panels = {pt_panel_layout_of(p->isa, p->node, in, true), in};
    const pt_slice_loops *loops = pt_slice_loops_for(&(pt_machine){p->isa, p->precision}, p->node);
    pt_packer packer = loops ? pt_slices_packer(&panels, loops) : pt_panels_packer(&panels);
    PT_TRY(pt_product_prepare(p, &panels.layout, sizeof panels.layout, &packer));
    out->panels = (pt_panels){panels.layout, NULL, panels.data, loops};
    return PTERON_OK;
}

void pt_blocks_begin(pt_recorder *r, pt_blocks *all)
{
    const pt_prepared_product *prepared = r->prepared;
    *all = (pt_blocks){r->isa, r->in, prepared->panels,
                       .finisher = pt_finisher_of(r, &prepared->epilogue)};
    if (!all->panels.data) {
        all->panels = (pt_panels){pt_panel_layout_of(r->isa, r->node, r->in, false), r->in};
        pt_packer packer = pt_panels_packer(&all->panels);
        pt_product_record(r, &packer);
    }
    all->groups = all->panels.layout.is_conv ? all->panels.layout.matrices : 1;
}

double pt_blocks_nanoseconds(const pt_blocks *all, double each)
{
    const pt_panel_layout *l = &all->panels.layout;
    double results = (double)pt_tensor_count(all->patches.out);
    double streaming = (double)(l->matrices * l->matrix_bytes) * 0.03;
    return results * (each + 0.1 + all->finisher.nanoseconds) + streaming;
}

/* With rows of its own, a thread finds its input in its cache from the layer before, but reads all
 * of the weights, which takes a tall block to hide unless they are small. */
static int64_t count_row_blocks(const pt_blocks *s, int64_t tallest, int64_t sharers)
{
    enum { SHORTEST_BLOCK = 12 };
    bool is_small = s->panels.layout.matrix_bytes <= PT_SMALL_WEIGHTS;
    int64_t height = s->patches.height, blocks = pt_ceil_div(height, tallest);
    int64_t most = height / (is_small ? SHORTEST_BLOCK : PT_SHORT_BLOCK);
    return pt_max(blocks, pt_min(pt_ceil_div(blocks, sharers) * sharers, most));
}

/* Each block of columns reads the rows again. */
static int64_t narrowest_block(const pt_blocks *s)
{
    enum { CACHED_ROWS = 80 << 10, NARROW = 32, WIDE = 192 };
    const pt_panel_layout *l = &s->panels.layout;
    return pt_ceil_div(s->patches.height, s->row_blocks) * l->depth > CACHED_ROWS ? WIDE : NARROW;
}

static void choose_blocks(pt_blocks *s, int64_t tallest, int64_t threads, int64_t wanted)
{
    enum { STAGING_COLUMNS = 256, NARROWEST_STRIP = 64, STRIP_ELEMENTS = 4096 };
    const pt_panel_layout *l = &s->panels.layout;
    int64_t height = s->patches.height, panels = pt_ceil_div(l->columns, l->panel);
    int64_t each = pt_ceil_div(wanted, pt_max(s->patches.sheets * s->groups, 1));
    int64_t sharers = pt_min(each, threads);
    s->row_blocks = count_row_blocks(s, tallest, sharers);
    int64_t blocks = pt_min(pt_ceil_div(each, s->row_blocks), l->columns / narrowest_block(s));
    if (s->row_blocks % sharers)
        blocks = pt_ceil_div(pt_max(blocks, 1), sharers) * sharers;
    blocks =
        pt_max(blocks, s->finisher.needs_staging ? pt_ceil_div(l->columns, STAGING_COLUMNS) : 1);
    s->column_blocks = pt_min(blocks, panels);
    if (panels < 4 * sharers && s->column_blocks * s->row_blocks % sharers &&
        height >= 4 * PT_TILE_ROWS * s->row_blocks)
        s->row_blocks *= 2; /* So that two threads can share the odd panel. */
    s->widest = pt_ceil_div(panels, s->column_blocks) * l->panel;
    int64_t strips = STRIP_ELEMENTS / NARROWEST_STRIP / pt_ceil_div(height, s->row_blocks);
    s->strip = pt_min(pt_max(strips, 1) * NARROWEST_STRIP, s->widest);
}

size_t pt_blocks_cut(pt_blocks *all, int64_t tallest, int64_t threads, double nanoseconds)
{
    choose_blocks(all, tallest, threads, pt_tile_count(threads, nanoseconds));
    int64_t rows = pt_ceil_div(all->patches.height, all->row_blocks);
    size_t size = 0;
    pt_reserve(&size, sizeof(pt_item));
    all->finishing = pt_reserve(&size, (int64_t)all->finisher.workspace);
    pt_patches_reserve(&all->patches, rows, &size);
    all->staging = pt_reserve(&size, all->finisher.needs_staging ? rows * all->widest * 4 : 0);
    return size;
}

static void point_at_rows(pt_item *it, int64_t row_block)
{
    const pt_blocks *all = it->all;
    const pt_patches *patches = &all->patches;
    bool pads_levels = patches->element_size == 1 && patches->kind != PT_PATCH_ROWS;
    int32_t fill = pads_levels ? (int32_t)pt_product_input_zero(all->in, it->sheet) : 0;
    it->rows = pt_patches_fill(patches, it->sheet, patches->height * row_block / all->row_blocks,
                               patches->height * (row_block + 1) / all->row_blocks, (uint8_t)fill,
                               it->workspace);
}

const pt_item *pt_item_at(const pt_blocks *all, int64_t item, void *workspace)
{
    const pt_panel_layout *l = &all->panels.layout;
    const pt_tensor *out = all->patches.out;
    int64_t down = all->row_blocks, across = all->groups * all->column_blocks;
    int64_t row_block = item / across % down;
    int64_t columns = item % across;
    int64_t panels = pt_ceil_div(l->columns, l->panel), part = columns % all->column_blocks;

    pt_item *it = workspace;
    if (!it->number)
        *it = (pt_item){0, all, workspace};
    int64_t last_number = it->number, last_group = it->group;
    it->sheet = item / (across * down);
    it->number = it->sheet * down + row_block + 1;
    it->group = columns / all->column_blocks;
    it->matrix = l->is_conv ? it->group
                            : pt_position_of(it->sheet, out->rank - 2, out->shape, l->batch_steps);
    it->first = part * panels / all->column_blocks * l->panel;
    it->end = pt_min((part + 1) * panels / all->column_blocks * l->panel, l->columns);
    it->has_new_x = it->number != last_number || it->group != last_group;
    if (it->number != last_number)
        point_at_rows(it, row_block);
    return it;
}
