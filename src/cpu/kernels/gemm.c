/* Matmul and convolution, as rows of x against panels of weights.
 *
 * An item is a block of a sheet's rows by a block of one group's columns. Its panels go by one at
 * a time, each meeting all of the rows while the next is fetched, and the epilogue runs over each
 * strip of results while that is still in the cache. */
#include "cpu/panels.h"
#include "cpu/patches.h"
#include "cpu/product.h"

enum {
    DEEPEST_INTEGER_SUM = 32768, /* Products of bytes less their zeros, within an int32. */
    DEEPEST_SLICE = 512,         /* Of a float panel, which then stays in the second-level cache. */
    NARROWEST_STRIP = 64,
    SMALL_WEIGHTS = 128 << 10, /* They stay in the cache from one block of rows to the next. */
};

typedef struct prepared_gemm {
    pt_epilogue epilogue;
    pt_panels panels; /* With no data if each run packs them. */
    bool sums_integers;
} prepared_gemm;

typedef struct gemm_state {
    const pt_isa *isa;
    const pt_tensor *in;
    pt_panels panels;
    pt_patches patches;
    pt_finisher finisher;
    pt_tensor real_x; /* A quantized x in floats, where the integer loops do not apply. */
    bool sums_integers;

    int64_t results;
    bool fetches_results; /* Ahead of time, in place of weights. */
    int64_t groups, row_blocks, column_blocks;
    bool by_columns;       /* Threads get columns of their own, where otherwise they get rows. */
    int64_t widest, strip; /* The columns of a block, and those that the epilogue takes at once. */
    size_t finishing, staging, expanded, staged, row_terms, sums; /* In the workspace. */
} gemm_state;

/* It lies at the start of the workspace, so that the next item can find the same rows ready. */
typedef struct item {
    int64_t block; /* Counted over all sheets, and from 1. */
    const gemm_state *s;
    char *workspace;
    pt_patch_rows rows;
    int64_t sheet, group, matrix;
    int64_t first, end; /* Its columns, within the group. */
} item;

/* ---- Claiming and preparing ---- */

/* A conv's padding is stored as x's zero, which must therefore be one of x's levels. */
static bool zero_fits(const pt_node *node)
{
    pt_tensor zero;
    pteron_dtype dtype = node->in[PT_PRODUCT_X]->dtype;
    if (!node->in[PT_PRODUCT_X_ZERO] || !pt_constant_tensor(node->in[PT_PRODUCT_X_ZERO], &zero))
        return true;
    for (int64_t i = 0; i < zero.shape[0]; i++) {
        double level = pt_tensor_load_real(&zero, zero.offset + i * zero.stride[0]);
        if (!(level >= (double)pt_dtype_min(dtype) && level <= (double)pt_dtype_max(dtype)))
            return false;
    }
    return true;
}

static bool can_sum_integers(const pt_node *node)
{
    pt_tensor in[PT_PRODUCT_INPUTS];
    if (!node->in[PT_PRODUCT_X_SCALE] || !pt_product_constants(node, in))
        return false;
    const pt_tensor *w = &in[PT_PRODUCT_W], *scales = &in[PT_PRODUCT_W_SCALE];
    bool is_conv = node->op == PT_OP_CONV;
    int64_t depth = is_conv ? pt_extent_of(w, 1, w->rank) : w->shape[w->rank - 2];
    int64_t blocks = scales->dtype ? scales->shape[0] : 1;
    if (depth == 0 || (is_conv && (node->attrs.conv.transposed || !zero_fits(node))))
        return false;
    if (pt_is_packed(w->dtype))
        return blocks == 1 || depth / blocks % 8 == 0;
    return blocks == 1 && depth <= DEEPEST_INTEGER_SUM;
}

static bool gemm_claim(const pt_node *node, pt_claim *claim)
{
    if (!pt_product_claim(node, claim))
        return false;
    pteron_dtype weights = node->in[PT_PRODUCT_W]->dtype;
    bool sums_integers = can_sum_integers(node);
    if (sums_integers)
        claim->kernel = pt_is_packed(weights) ? "gemm_int4" : "gemm_int8";
    else
        claim->kernel = pt_is_float(weights) ? "gemm" : "gemm_dequantizing";
    pt_epilogue_claim(node, sums_integers ? PT_TAIL_QUANTIZE : PT_TAIL_ADD, claim);
    return true;
}

static pteron_status gemm_prepare(pt_preparer *p, void *prepared)
{
    prepared_gemm *gemm = prepared;
    gemm->sums_integers = can_sum_integers(p->node);
    PT_TRY(pt_epilogue_prepare(p, gemm->sums_integers ? PT_TAIL_QUANTIZE : PT_TAIL_ADD,
                               &gemm->epilogue));
    pt_tensor in[PT_PRODUCT_INPUTS];
    if (!pt_product_constants(p->node, in))
        return PTERON_OK;
    pt_panels panels = {pt_panel_layout_of(p->isa, p->node, in, true), in};
    pt_packer packer = pt_panels_packer(&panels);
    PT_TRY(pt_product_prepare(p, &panels.layout, sizeof panels.layout, &packer));
    gemm->panels = (pt_panels){panels.layout, NULL, panels.data};
    return PTERON_OK;
}

/* ---- Both kinds of sums ---- */

static pt_region region_of(const item *it, int64_t column, int64_t end)
{
    pt_region region = it->rows.region;
    region.column = it->group * it->s->panels.layout.columns + column;
    region.columns = end - column;
    return region;
}

static pt_target target_of(const item *it, const pt_region *region, int64_t column)
{
    float *staging = (float *)(it->workspace + it->s->staging) + (column - it->first);
    return pt_finisher_target(&it->s->finisher, region, (pt_target){staging, it->s->widest});
}

/* `count` k, from `k` on, of the panel at a column, if there is one. */
static pt_ahead weights_ahead(const item *it, int64_t column, int64_t k, int64_t count)
{
    const pt_panel_layout *l = &it->s->panels.layout;
    if (column >= l->columns)
        return (pt_ahead){0};
    pt_panel panel = pt_panel_at(&it->s->panels, it->matrix, column);
    return (pt_ahead){(const char *)panel.w.words + k * panel.width * l->bits / 8,
                      count * panel.width * l->bits / 8};
}

/* ---- Floats ---- */

/* A part of the depth: some whole taps, or some of one. */
typedef struct slice {
    pt_rows x;
    int64_t tap, start; /* Its first tap, and where in that it starts. */
    int64_t k;
} slice;

static int64_t even_part(int64_t total, int64_t most)
{
    return total <= most ? total : pt_ceil_div(total, pt_ceil_div(total, most));
}

static slice slice_at(const item *it, int64_t tap, int64_t start)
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
    return part;
}

/* After the last comes one with no taps. */
static slice next_slice(const item *it, const slice *part)
{
    int64_t start = part->start + part->x.depth;
    if (part->x.taps && start < it->rows.x.depth)
        return slice_at(it, part->tap, start);
    return slice_at(it, part->tap + part->x.taps, 0);
}

/* A panel's share of the results of the next block of rows. Stores that miss the cache hold up a
 * shallow product far more than its few weights do. */
static pt_ahead results_ahead(const item *it, const pt_region *region)
{
    const pt_finisher *f = &it->s->finisher;
    int64_t first = (region->row + region->rows) * f->columns + region->column * region->rows;
    int64_t count = pt_min(region->rows * region->columns, it->s->results - first);
    return count > 0 ? (pt_ahead){(const char *)f->out->data + first * 4, count * 4}
                     : (pt_ahead){0};
}

static pt_ahead floats_ahead(const item *it, const slice *part, const slice *next,
                             const pt_region *region, int64_t after)
{
    if (it->s->fetches_results)
        return results_ahead(it, region);
    if (after < it->end || next->x.taps == 0)
        return weights_ahead(it, after, after < it->end ? part->k : 0,
                             part->x.taps * part->x.depth);
    return weights_ahead(it, it->first, next->k, next->x.taps * next->x.depth);
}

static void multiply_panel(const item *it, const slice *part, const slice *next, int64_t column)
{
    const gemm_state *s = it->s;
    const pt_tail *tail = &s->finisher.epilogue->tail;
    pt_panel panel = pt_panel_at(&s->panels, it->matrix, column);
    pt_region region = region_of(it, column, column + panel.columns);
    bool is_first = part->tap == 0 && part->start == 0, is_last = next->x.taps == 0;
    pt_target out = target_of(it, &region, column);
    pt_target addend = is_first ? pt_finisher_addend(&s->finisher, &region) : out;
    int64_t count = part->x.taps * part->x.depth;

    float *expanded = (float *)(it->workspace + s->expanded);
    if (panel.w.bits < 32)
        s->isa->floats->expand(&panel.w, panel.columns, part->k, count, expanded);
    (s->panels.layout.panel == 1 ? s->isa->floats->gemm_column : s->isa->floats->gemm)(&(pt_gemm){
        .x = part->x,
        .x_step = 1,
        .columns = panel.columns,
        .w = panel.w.bits < 32 ? expanded : (const float *)panel.w.words + part->k * panel.width,
        .bias = is_first ? panel.bias : NULL,
        .addend = addend.data,
        .out = out.data,
        .addend_stride = addend.stride,
        .out_stride = out.stride,
        .clamps = is_last && tail->clamps,
        .low = tail->low,
        .high = tail->high,
        .ahead = floats_ahead(it, part, next, &region, column + panel.columns),
    });
}

static void multiply_floats(const item *it)
{
    const gemm_state *s = it->s;
    slice part = slice_at(it, 0, 0);
    do {
        slice next = next_slice(it, &part);
        for (int64_t first = it->first; first < it->end; first += s->strip) {
            int64_t end = pt_min(first + s->strip, it->end);
            for (int64_t column = first; column < end; column += s->panels.layout.panel)
                multiply_panel(it, &part, &next, column);
            pt_region region = region_of(it, first, end);
            if (next.x.taps == 0)
                pt_finish(&s->finisher, &region, target_of(it, &region, first),
                          it->workspace + s->finishing);
        }
        part = next;
    } while (part.x.taps);
}

static void dequantize_input(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const gemm_state *s = state;
    const pt_tensor *x = &s->in[PT_PRODUCT_X];
    int64_t length = x->shape[x->rank - 1], rows_each = pt_extent_of(x, 1, x->rank - 1);
    for (int64_t row = first; row < end; row++) {
        float *out = (float *)s->real_x.data + row * length;
        float scale = pt_product_input_scale(s->in, row / rows_each);
        float zero = pt_product_input_zero(s->in, row / rows_each);
        int64_t position = x->offset + pt_position_of(row, x->rank - 1, x->shape, x->stride);
        pt_load_floats((pt_run){x, position, 1, length}, out);
        for (int64_t i = 0; i < length; i++)
            out[i] = (out[i] - zero) * scale;
    }
}

/* ---- Integers ---- */

/* What staging adds to x's levels. */
static int level_shift(const gemm_state *s)
{
    bool is_signed = s->in[PT_PRODUCT_X].dtype == PTERON_INT8;
    if (s->panels.layout.bits == 8)
        return is_signed ? 128 : 0;
    return is_signed ? 0 : -128;
}

static bool scales_vary(const gemm_state *s)
{
    return s->in[PT_PRODUCT_X_SCALE].shape[0] > 1;
}

static bool scales_by_row(const gemm_state *s)
{
    return scales_vary(s) && !s->panels.layout.is_conv;
}

static int64_t run_length(const pt_panel_layout *l)
{
    return l->bits == 8 ? l->padded_depth : pt_min(l->block & -l->block, 32);
}

static pt_staged staged_rows(const item *it)
{
    const gemm_state *s = it->s;
    const pt_panel_layout *l = &s->panels.layout;
    int32_t *sums = (int32_t *)(it->workspace + s->row_terms) + 2 * s->patches.pitch;
    return (pt_staged){(uint8_t *)it->workspace + s->staged, it->rows.x.count, l->padded_depth,
                       l->has_zeros || l->bits == 4 ? sums : NULL, run_length(l)};
}

static void stage_rows(const item *it)
{
    const gemm_state *s = it->s;
    pt_rows x = it->rows.x;
    pt_staged staged = staged_rows(it);
    x.offset = it->group * x.depth;
    s->isa->dots->stage(&x, level_shift(s) ? 0x80 : 0, (int)s->panels.layout.bits, &staged);

    float *scales = (float *)(it->workspace + s->row_terms), *zeros = scales + s->patches.pitch;
    for (int64_t i = 0; i < (scales_by_row(s) ? x.count : 1); i++) {
        int64_t index = scales_by_row(s) ? it->rows.region.row + i : it->sheet;
        scales[i] = pt_product_input_scale(s->in, index);
        zeros[i] = pt_product_input_zero(s->in, index) + (float)level_shift(s);
    }
}

static void multiply_strip(const item *it, int64_t first, int64_t end)
{
    const gemm_state *s = it->s;
    const pt_panel_layout *l = &s->panels.layout;
    pt_staged x = staged_rows(it);
    int32_t *sums = (int32_t *)(it->workspace + s->sums);
    for (int64_t column = first; column < end; column += l->panel) {
        pt_panel panel = pt_panel_at(&s->panels, it->matrix, column);
        s->isa->dots->dot(&(pt_dot){x, panel.w, panel.columns, sums + (column - first), s->strip,
                                    weights_ahead(it, column + l->panel, 0, l->padded_depth)});
    }
    pt_panel terms = pt_panel_at(&s->panels, it->matrix, first);
    pt_region region = region_of(it, first, end);
    pt_target out = target_of(it, &region, first);
    pt_target addend = pt_finisher_addend(&s->finisher, &region);
    const float *row_terms = (const float *)(it->workspace + s->row_terms);
    s->isa->rescale->rescale(&(pt_rescale){
        .rows = region.rows,
        .columns = region.columns,
        .sums = sums,
        .are_floats = l->bits == 4,
        .w_sums = terms.sums,
        .w_zeros = l->bits == 8 && l->has_zeros ? terms.w.zeros : NULL,
        .w_scales = l->bits == 8 ? terms.w.scales : NULL,
        .bias = terms.bias,
        .x_sums = x.sums,
        .x_scales = row_terms,
        .x_zeros = row_terms + s->patches.pitch,
        .x_step = scales_by_row(s) && region.rows > 1,
        .tail = &s->finisher.epilogue->tail,
        .addend = addend.data,
        .out = out.data,
        .sums_stride = s->strip,
        .addend_stride = addend.stride,
        .out_stride = out.stride,
    });
    pt_finish(&s->finisher, &region, out, it->workspace + s->finishing);
}

/* ---- Items ---- */

static void point_at_rows(item *it, int64_t block)
{
    const gemm_state *s = it->s;
    const pt_patches *patches = &s->patches;
    bool pads_levels = s->sums_integers && patches->kind != PT_PATCH_ROWS;
    int32_t fill = pads_levels ? (int32_t)pt_product_input_zero(s->in, it->sheet) : 0;
    it->rows = pt_patches_fill(patches, it->sheet, patches->height * block / s->row_blocks,
                               patches->height * (block + 1) / s->row_blocks, (uint8_t)fill,
                               it->workspace);
}

static void multiply(const void *state, int64_t first, int64_t end, void *workspace)
{
    const gemm_state *s = state;
    const pt_panel_layout *l = &s->panels.layout;
    const pt_tensor *out = s->patches.out;
    int64_t across = s->groups * s->column_blocks, panels = pt_ceil_div(l->columns, l->panel);
    item *it = workspace;
    if (!it->block)
        *it = (item){0, s, workspace};
    for (int64_t i = first; i < end; i++) {
        int64_t block = s->by_columns ? i % s->row_blocks : i / across % s->row_blocks;
        int64_t columns = (s->by_columns ? i / s->row_blocks : i) % across, group = it->group;
        it->sheet = i / (across * s->row_blocks);
        it->group = columns / s->column_blocks;
        it->matrix = l->is_conv
                         ? it->group
                         : pt_position_of(it->sheet, out->rank - 2, out->shape, l->batch_steps);
        it->first = columns % s->column_blocks * panels / s->column_blocks * l->panel;
        it->end = pt_min((columns % s->column_blocks + 1) * panels / s->column_blocks * l->panel,
                         l->columns);
        bool has_new_rows = it->block != it->sheet * s->row_blocks + block + 1;
        it->block = it->sheet * s->row_blocks + block + 1;
        if (has_new_rows)
            point_at_rows(it, block);
        if (!s->sums_integers && it->rows.x.count)
            multiply_floats(it);
        if (s->sums_integers && (has_new_rows || group != it->group))
            stage_rows(it);
        for (int64_t column = it->first; s->sums_integers && column < it->end; column += s->strip)
            multiply_strip(it, column, pt_min(column + s->strip, it->end));
    }
}

/* ---- Recording ---- */

/* Small weights stay in the cache, so blocks can be short and their results stay too. Large ones
 * are streamed once for each block, which should then be tall. */
static int64_t tallest_block(const gemm_state *s)
{
    enum { SHORT = 48, TALL = 240, STAGED_BYTES = 256 << 10 };
    const pt_panel_layout *l = &s->panels.layout;
    bool expands = l->bits < 32 && !s->sums_integers;
    if (l->matrix_bytes <= SMALL_WEIGHTS && !expands)
        return SHORT;
    if (!s->sums_integers)
        return TALL;
    return pt_min(pt_max(STAGED_BYTES / (l->padded_depth * s->isa->dots->dot_parts), SHORT), TALL);
}

static void choose_blocks(gemm_state *s, int64_t threads, int64_t wanted)
{
    enum { STAGING_COLUMNS = 256, SHORTEST_BLOCK = 12, STRIP_ELEMENTS = 4096 };
    const pt_panel_layout *l = &s->panels.layout;
    int64_t height = s->patches.height, panels = pt_ceil_div(l->columns, l->panel);
    int64_t each = pt_ceil_div(wanted, pt_max(s->patches.sheets * s->groups, 1));
    s->row_blocks = pt_ceil_div(height, tallest_block(s));
    s->column_blocks = s->finisher.needs_staging ? pt_ceil_div(l->columns, STAGING_COLUMNS) : 1;
    s->by_columns = pt_shares_channels(height, l->columns, l->matrix_bytes, threads) &&
                    panels >= 2 * pt_min(each, threads);
    if (!s->by_columns && each > 1) {
        int64_t blocks = pt_max(s->row_blocks, pt_min(each, 2 * threads));
        blocks = (int64_t)pt_round_up((size_t)blocks, (size_t)pt_min(each, threads));
        s->row_blocks = pt_max(s->row_blocks, pt_min(blocks, height / SHORTEST_BLOCK));
        each = pt_min(each, 2 * threads);
    }
    s->column_blocks = pt_max(s->column_blocks, pt_min(pt_ceil_div(each, s->row_blocks), panels));
    if (s->by_columns && each > 1 && panels < 8 * threads && panels * s->row_blocks % threads &&
        height >= 2 * SHORTEST_BLOCK * s->row_blocks)
        s->row_blocks *= 2; /* So that two threads can share the odd panel. */
    s->widest = pt_ceil_div(panels, s->column_blocks) * l->panel;
    int64_t strips = STRIP_ELEMENTS / NARROWEST_STRIP / pt_ceil_div(height, s->row_blocks);
    s->strip = pt_min(pt_max(strips, 1) * NARROWEST_STRIP, s->widest);
}

static size_t lay_out_workspace(gemm_state *s)
{
    const pt_panel_layout *l = &s->panels.layout;
    int64_t rows = pt_ceil_div(s->patches.height, s->row_blocks);
    size_t size = 0;
    pt_reserve(&size, sizeof(item));
    s->finishing = pt_reserve(&size, (int64_t)s->finisher.workspace);
    pt_patches_reserve(&s->patches, rows, &size);
    s->staging = pt_reserve(&size, s->finisher.needs_staging ? rows * s->widest * 4 : 0);
    if (!s->sums_integers) {
        s->expanded = pt_reserve(&size, l->bits < 32 ? DEEPEST_SLICE * l->panel * 4 : 0);
        return size;
    }
    s->staged =
        pt_reserve(&size, (rows * l->padded_depth + 4 * PT_MAX_LANES) * s->isa->dots->dot_parts);
    s->row_terms = pt_reserve(&size, rows * (2 + l->padded_depth / run_length(l)) * 4);
    s->sums = pt_reserve(&size, rows * s->strip * 4);
    return size;
}

static double estimate_nanoseconds(const gemm_state *s)
{
    const pt_panel_layout *l = &s->panels.layout;
    double results = (double)pt_tensor_count(s->patches.out);
    double each = (double)l->depth * (s->sums_integers ? 0.007 : 0.02) + 0.1;
    double streaming = (double)(l->matrices * l->matrix_bytes) * 0.03;
    return results * (each + s->finisher.nanoseconds) + streaming;
}

static const pt_tensor *record_input(pt_recorder *r, gemm_state *s)
{
    const pt_tensor *x = &r->in[PT_PRODUCT_X];
    if (x->dtype == PTERON_FLOAT32 || s->sums_integers)
        return x;
    int64_t count = pt_tensor_count(x);
    s->real_x =
        pt_tensor_dense(pt_record_scratch(r, (size_t)count * 4), PTERON_FLOAT32, x->rank, x->shape);
    pt_record_job(r, dequantize_input, s, count ? count / x->shape[x->rank - 1] : 0,
                  (double)count * 0.7, 0);
    return &s->real_x;
}

static void gemm_record(pt_recorder *r, void *state)
{
    const prepared_gemm *gemm = r->prepared;
    gemm_state *s = state;
    *s = (gemm_state){r->isa, r->in, gemm->panels, .finisher = pt_finisher_of(r, &gemm->epilogue),
                      .sums_integers = gemm->sums_integers};
    if (!s->panels.data) {
        s->panels = (pt_panels){pt_panel_layout_of(r->isa, r->node, r->in, false), r->in};
        pt_packer packer = pt_panels_packer(&s->panels);
        pt_product_record(r, &packer);
    }
    s->groups = s->panels.layout.is_conv ? s->panels.layout.matrices : 1;
    s->patches = pt_patches_of(r->node, record_input(r, s), r->out, scales_vary(s));
    double nanoseconds = estimate_nanoseconds(s);
    choose_blocks(s, r->threads, pt_tile_count(r->threads, nanoseconds));
    s->results = pt_tensor_count(r->out);
    s->fetches_results = s->panels.layout.matrix_bytes <= SMALL_WEIGHTS &&
                         s->row_blocks > 2 * r->threads && s->finisher.out_size == 4 &&
                         s->patches.kind != PT_PATCH_TRANSPOSED &&
                         s->panels.layout.columns > s->panels.layout.depth;
    pt_record_job(r, multiply, s, s->patches.sheets * s->groups * s->row_blocks * s->column_blocks,
                  nanoseconds, lay_out_workspace(s));
}

const pt_kernel pt_kernel_gemm = {gemm_claim, gemm_prepare, gemm_record, sizeof(prepared_gemm),
                                  sizeof(gemm_state)};
