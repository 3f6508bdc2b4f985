/* Matmul and convolution in floats, as rows of x against panels of weights. */
#include "cpu/blocks.h"
#include "cpu/product.h"

enum { DEEPEST_SLICE = 512 }; /* Of a panel, which then stays in the second-level cache. */

typedef struct gemm_state {
    pt_blocks blocks;
    pt_tensor real_x; /* A quantized x in floats, where the integer loops do not apply. */
    int64_t results;
    bool fetches_results; /* Ahead of time, in place of weights. */
    size_t expanded;      /* In the workspace. */
} gemm_state;

static const gemm_state *state_of(const pt_item *it)
{
    return (const gemm_state *)it->all;
}

static bool gemm_claim(const pt_node *node, pt_claim *claim)
{
    claim->kernel = pt_is_float(node->in[PT_PRODUCT_W]->dtype) ? "gemm" : "gemm_dequantizing";
    pt_epilogue_claim(node, PT_TAIL_ADD, claim);
    return pt_product_claim(node, claim);
}

static pteron_status gemm_prepare(pt_preparer *p, void *prepared)
{
    return pt_blocks_prepare(p, PT_TAIL_ADD, prepared);
}

/* ---- Running ---- */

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

static slice slice_at(const pt_item *it, int64_t tap, int64_t start)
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
static slice next_slice(const pt_item *it, const slice *part)
{
    int64_t start = part->start + part->x.depth;
    if (part->x.taps && start < it->rows.x.depth)
        return slice_at(it, part->tap, start);
    return slice_at(it, part->tap + part->x.taps, 0);
}

/* A panel's share of the results of the next block of rows. Stores that miss the cache hold up a
 * shallow product far more than its few weights do. */
static pt_ahead results_ahead(const pt_item *it, const pt_region *region)
{
    const pt_finisher *f = &it->all->finisher;
    int64_t first = (region->row + region->rows) * f->columns + region->column * region->rows;
    int64_t count = pt_min(region->rows * region->columns, state_of(it)->results - first);
    return count > 0 ? (pt_ahead){(const char *)f->out->data + first * 4, count * 4}
                     : (pt_ahead){0};
}

static pt_ahead floats_ahead(const pt_item *it, const slice *part, const slice *next,
                             const pt_region *region, int64_t after)
{
    if (state_of(it)->fetches_results)
        return results_ahead(it, region);
    if (after < it->end || next->x.taps == 0)
        return pt_item_weights(it, after, after < it->end ? part->k : 0,
                               part->x.taps * part->x.depth);
    return pt_item_weights(it, it->first, next->k, next->x.taps * next->x.depth);
}

static void multiply_panel(const pt_item *it, const slice *part, const slice *next, int64_t column)
{
    const pt_blocks *s = it->all;
    const pt_tail *tail = &s->finisher.epilogue->tail;
    pt_panel panel = pt_panel_at(&s->panels, it->matrix, column);
    pt_region region = pt_item_region(it, column, column + panel.columns);
    bool is_first = part->tap == 0 && part->start == 0, is_last = next->x.taps == 0;
    pt_target out = pt_item_target(it, &region, column);
    pt_target addend = is_first ? pt_finisher_addend(&s->finisher, &region) : out;
    int64_t count = part->x.taps * part->x.depth;

    float *expanded = (float *)(it->workspace + state_of(it)->expanded);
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

static void multiply_floats(const pt_item *it)
{
    const pt_blocks *s = it->all;
    slice part = slice_at(it, 0, 0);
    do {
        slice next = next_slice(it, &part);
        for (int64_t first = it->first; first < it->end; first += s->strip) {
            int64_t end = pt_min(first + s->strip, it->end);
            for (int64_t column = first; column < end; column += s->panels.layout.panel)
                multiply_panel(it, &part, &next, column);
            pt_region region = pt_item_region(it, first, end);
            if (next.x.taps == 0)
                pt_finish(&s->finisher, &region, pt_item_target(it, &region, first),
                          it->workspace + s->finishing);
        }
        part = next;
    } while (part.x.taps);
}

static void multiply(const void *state, int64_t first, int64_t end, void *workspace)
{
    for (int64_t item = first; item < end; item++) {
        const pt_item *it = pt_item_at(state, item, workspace);
        if (it->rows.x.count)
            multiply_floats(it);
    }
}

static void dequantize_input(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const gemm_state *s = state;
    const pt_tensor *x = &s->blocks.in[PT_PRODUCT_X];
    int64_t length = x->shape[x->rank - 1], rows_each = pt_extent_of(x, 1, x->rank - 1);
    for (int64_t row = first; row < end; row++) {
        float *out = (float *)s->real_x.data + row * length;
        float scale = pt_product_input_scale(s->blocks.in, row / rows_each);
        float zero = pt_product_input_zero(s->blocks.in, row / rows_each);
        int64_t position = x->offset + pt_position_of(row, x->rank - 1, x->shape, x->stride);
        pt_load_floats((pt_run){x, position, 1, length}, out);
        for (int64_t i = 0; i < length; i++)
            out[i] = (out[i] - zero) * scale;
    }
}

/* ---- Recording ---- */

static const pt_tensor *record_input(pt_recorder *r, gemm_state *s)
{
    const pt_tensor *x = &r->in[PT_PRODUCT_X];
    if (x->dtype == PTERON_FLOAT32)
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
    gemm_state *s = state;
    pt_blocks *all = &s->blocks;
    const pt_panel_layout *l = &all->panels.layout;
    pt_blocks_begin(r, all);
    all->patches = pt_patches_of(r->node, record_input(r, s), r->out, false);
    double nanoseconds = pt_blocks_nanoseconds(all, (double)l->depth * 0.02);
    bool is_small = l->matrix_bytes <= PT_SMALL_WEIGHTS, expands = l->bits < 32;
    size_t workspace = pt_blocks_cut(all, is_small && !expands ? PT_SHORT_BLOCK : PT_TALL_BLOCK,
                                     r->threads, nanoseconds);
    s->expanded = pt_reserve(&workspace, expands ? DEEPEST_SLICE * l->panel * 4 : 0);
    s->results = pt_tensor_count(r->out);
    s->fetches_results = is_small && all->row_blocks > 2 * r->threads &&
                         all->finisher.out_size == 4 && all->patches.kind != PT_PATCH_TRANSPOSED &&
                         l->columns > l->depth;
    pt_record_job(r, multiply, s, pt_item_count(all), nanoseconds, workspace);
}

const pt_kernel pt_kernel_gemm_float = {gemm_claim, gemm_prepare, gemm_record,
                                        sizeof(pt_prepared_product), sizeof(gemm_state)};
