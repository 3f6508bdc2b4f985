/* Taking an item through its depth, a slice at a time. Each slice meets all of the item's panels
 * while its rows are in the cache, and the results carry the sums from one slice to the next. */
#include "cpu/multiply.h"

#include "cpu/slices.h"

enum { DEEPEST_SLICE = 512 }; /* Of a plain panel, which then stays in the second-level cache. */

static const pt_float_blocks *blocks_of(const pt_item *it)
{
    return (const pt_float_blocks *)it->all;
}

/* ---- Recording ---- */

double pt_multiply_nanoseconds(const pt_panels *panels)
{
    return (double)panels->layout.depth * (panels->loops ? 0.015 : 0.02);
}

static void reserve_room(pt_float_blocks *floats, int64_t rows, size_t *size)
{
    const pt_panel_layout *l = &floats->blocks.panels.layout;
    int64_t words = l->bits < 32 ? DEEPEST_SLICE * l->panel : rows * l->slices * PT_STAGED_PITCH;
    floats->room = pt_reserve(size, words * 4);
}

static int64_t tallest_block(const pt_panel_layout *l)
{
    enum { STAGED_BYTES = 2 << 20 };
    if (l->matrix_bytes <= PT_SMALL_WEIGHTS && l->bits == 32)
        return PT_SHORT_BLOCK;
    int64_t fitting = STAGED_BYTES / pt_max(l->slices * PT_STAGED_PITCH * 4, 1);
    return pt_min(pt_max(fitting, PT_SHORT_BLOCK), PT_TALL_BLOCK);
}

double pt_multiply_cut(pt_float_blocks *floats, int64_t threads, size_t *size)
{
    pt_blocks *all = &floats->blocks;
    const pt_panel_layout *l = &all->panels.layout;
    double nanoseconds = pt_blocks_nanoseconds(all, pt_multiply_nanoseconds(&all->panels));
    *size = pt_blocks_cut(all, tallest_block(l), threads, nanoseconds);
    reserve_room(floats, all->patches.pitch, size);
    floats->fetches_results = l->matrix_bytes <= PT_SMALL_WEIGHTS && l->columns > l->depth &&
                              all->row_blocks > 2 * threads && all->finisher.out_size == 4 &&
                              all->patches.kind != PT_PATCH_TRANSPOSED;
    return nanoseconds;
}

void pt_multiply_whole(pt_float_blocks *floats, int64_t rows, size_t *size)
{
    enum { STRIP = 64 };
    floats->blocks.strip = STRIP;
    floats->blocks.finishing = pt_reserve(size, (int64_t)floats->blocks.finisher.workspace);
    reserve_room(floats, rows, size);
}

/* ---- Slices ---- */

/* A part of the depth. In plain panels it is some whole taps, or some of one. */
typedef struct slice {
    pt_rows x;        /* After the last slice comes one with no taps. */
    int64_t tap;      /* Its first tap, or in sliced panels its number. */
    int64_t start;    /* In that tap. */
    int64_t k, count; /* Its rows of a panel. */
} slice;

static int64_t even_part(int64_t total, int64_t most)
{
    return total <= most ? total : pt_ceil_div(total, pt_ceil_div(total, most));
}

static slice plain_slice(const pt_item *it, int64_t tap, int64_t start)
{
    const pt_rows *all = &it->rows.x;
    const int64_t *numbers = it->rows.tap_numbers;
    slice part = {*all, tap, start};
    int64_t most = numbers || all->depth == 0 ? 1 : pt_max(DEEPEST_SLICE / all->depth, 1);
    part.x.pieces += tap * all->pitch;
    part.x.offset = it->group * all->depth + start;
    part.x.taps = pt_min(even_part(all->taps, most), all->taps - tap);
    part.x.depth = pt_min(even_part(all->depth, DEEPEST_SLICE), all->depth - start);
    part.k = part.x.taps ? (numbers ? numbers[tap] : tap) * all->depth + start : 0;
    part.count = part.x.taps * part.x.depth;
    return part;
}

static slice slice_at(const pt_item *it, int64_t tap, int64_t start)
{
    const pt_panel_layout *l = &it->all->panels.layout;
    if (!l->slices)
        return plain_slice(it, tap, start);
    pt_rows x = {
        .count = it->rows.x.count, .taps = tap < l->slices, .depth = pt_slice_depth(l, tap)};
    return (slice){x, tap, 0, tap * l->slice_words, l->slice_words};
}

static slice next_slice(const pt_item *it, const slice *part)
{
    int64_t start = part->start + part->x.depth;
    if (!it->all->panels.loops && part->x.taps && start < it->rows.x.depth)
        return slice_at(it, part->tap, start);
    return slice_at(it, part->tap + part->x.taps, 0);
}

static float *room_for(const pt_item *it, const slice *part)
{
    float *room = (float *)(it->workspace + blocks_of(it)->room);
    return it->all->panels.loops ? room + part->tap * part->x.count * PT_STAGED_PITCH : room;
}

static void stage(const pt_item *it, const slice *part)
{
    const pt_panels *panels = &it->all->panels;
    pt_rows x = it->rows.x;
    x.offset = it->group * x.depth;
    panels->loops->stage(&x, part->tap * panels->layout.slice_depth, part->x.depth,
                         room_for(it, part));
}

/* ---- Panels ---- */

/* A panel's share of the results of the next block of rows. Stores that miss the cache hold up a
 * shallow product far more than its few weights do. */
static pt_ahead results_ahead(const pt_item *it, const pt_region *region)
{
    const pt_finisher *f = &it->all->finisher;
    int64_t first = (region->row + region->rows) * f->columns + region->column * region->rows;
    int64_t count = pt_min(region->rows * region->columns, pt_tensor_count(f->out) - first);
    return count > 0 ? (pt_ahead){(const char *)f->out->data + first * 4, count * 4}
                     : (pt_ahead){0};
}

static pt_ahead what_is_next(const pt_item *it, const slice *part, const slice *next,
                             const pt_region *region, int64_t after)
{
    if (blocks_of(it)->fetches_results)
        return results_ahead(it, region);
    if (after < it->end || next->x.taps == 0)
        return pt_item_weights(it, after, after < it->end ? part->k : 0, part->count);
    return pt_item_weights(it, it->first, next->k, next->count);
}

static void multiply_panel(const pt_item *it, const slice *part, const slice *next, int64_t column)
{
    const pt_blocks *all = it->all;
    const pt_float_loops *loops = all->isa->floats;
    const pt_tail *tail = &all->finisher.epilogue->tail;
    pt_panel panel = pt_panel_at(&all->panels, it->matrix, column);
    pt_region region = pt_item_region(it, column, column + panel.columns);
    bool is_first = part->tap == 0 && part->start == 0, is_last = next->x.taps == 0;
    pt_target out = pt_item_target(it, &region, column);
    pt_target addend = is_first ? pt_finisher_addend(&all->finisher, &region) : out;

    float *room = room_for(it, part);
    if (panel.w.bits < 32)
        loops->expand(&panel.w, panel.columns, part->k, part->count, room);
    pt_gemm call = {
        .x = part->x,
        .columns = panel.columns,
        .w = panel.w.bits < 32 ? room : (const float *)panel.w.words + part->k * panel.width,
        .bias = is_first ? panel.bias : NULL,
        .addend = addend.data,
        .out = out.data,
        .addend_stride = addend.stride,
        .out_stride = out.stride,
        .clamps = is_last && tail->clamps,
        .low = tail->low,
        .high = tail->high,
        .ahead = what_is_next(it, part, next, &region, column + panel.columns),
        .staged = room,
    };
    if (all->panels.loops)
        all->panels.loops->multiply(&call);
    else
        (all->panels.layout.panel == 1 ? loops->gemm_column : loops->gemm)(&call);
}

static void finish_strip(const pt_item *it, int64_t first, int64_t end)
{
    pt_region region = pt_item_region(it, first, end);
    (it->aside.data ? pt_finish_aside : pt_finish)(&it->all->finisher, &region,
                                                   pt_item_target(it, &region, first),
                                                   it->workspace + it->all->finishing);
}

void pt_multiply(const pt_item *it)
{
    const pt_blocks *all = it->all;
    slice part = slice_at(it, 0, 0);
    do {
        slice next = next_slice(it, &part);
        if (all->panels.loops && it->has_new_x)
            stage(it, &part);
        for (int64_t first = it->first; first < it->end; first += all->strip) {
            int64_t end = pt_min(first + all->strip, it->end);
            for (int64_t column = first; column < end; column += all->panels.layout.panel)
                multiply_panel(it, &part, &next, column);
            if (next.x.taps == 0 && all->finisher.epilogue->rest)
                finish_strip(it, first, end);
        }
        part = next;
    } while (part.x.taps);
}
