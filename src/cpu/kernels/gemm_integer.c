/* Matmul and convolution of 8-bit x by integer weights, with exact sums.
 *
 * An item's rows are staged once, in the form that the dot loops read. Where the epilogue only
 * quantizes, the sums go from the registers to the result. Otherwise they go by way of a strip:
 * as bytes if a residual is all that is left to add, and else as they are. */
#include "cpu/blocks.h"
#include "cpu/levels.h"
#include "cpu/product.h"
#include "cpu/quantized.h"

#include <string.h>

typedef struct prepared_integers {
    pt_prepared_product product;
    pt_sink sink;
    bool adds_levels; /* To those that the sink makes, if it has terms. */
    pt_level_sum sum;
} prepared_integers;

struct pt_integer_gemm {
    pt_blocks blocks;
    const prepared_integers *own;
    pt_geometry unpadded;
    pt_tensor padded;
    int64_t piece_step; /* In the padded copy of x, or 0 if there is none. */
    int shift;
    bool scales_by_row;
    size_t staged, room, row_terms, sums; /* In the workspace. */
};

static bool can_sum_integers(const pt_node *node)
{
    pt_tensor in[PT_PRODUCT_INPUTS];
    if (!node->in[PT_PRODUCT_X_SCALE] || !pt_product_constants(node, in))
        return false;
    const pt_tensor *w = &in[PT_PRODUCT_W], *scales = &in[PT_PRODUCT_W_SCALE];
    bool is_conv = node->op == PT_OP_CONV;
    int64_t depth = is_conv ? pt_extent_of(w, 1, w->rank) : w->shape[w->rank - 2];
    int64_t blocks = scales->dtype ? scales->shape[0] : 1;
    if (is_conv && (node->attrs.conv.transposed ||
                    !pt_zeros_are_levels(node->in[PT_PRODUCT_X], node->in[PT_PRODUCT_X_ZERO])))
        return false;
    if (pt_is_packed(w->dtype))
        return depth > 0 && (blocks == 1 || depth / blocks % 8 == 0);
    return depth > 0 && blocks == 1 && depth <= PT_DEEPEST_INTEGER_SUM;
}

static bool integer_claim(const pt_node *node, pt_claim *claim)
{
    claim->kernel = pt_is_packed(node->in[PT_PRODUCT_W]->dtype) ? "gemm_int4" : "gemm_int8";
    pt_epilogue_claim(node, PT_TAIL_QUANTIZE, claim);
    return can_sum_integers(node) && pt_product_claim(node, claim);
}

static pteron_status integer_prepare(pt_preparer *p, void *prepared)
{
    prepared_integers *own = prepared;
    PT_TRY(pt_blocks_prepare(p, PT_TAIL_QUANTIZE, &own->product));
    const pt_panel_layout *l = &own->product.panels.layout;
    const pt_tail *tail = &own->product.epilogue.tail;
    pt_quantizer quantizer = tail->quantizer;
    own->adds_levels = pt_adds_levels(tail, &quantizer, &own->sum);
    if (l->bits != 8 || l->has_zeros || l->matrices != 1 ||
        !(own->adds_levels || pt_only_quantizes(tail)))
        return PTERON_OK;
    pt_panel all = pt_panel_at(&own->product.panels, 0, 0);
    pt_column_terms terms = {all.sums, all.w.scales, all.bias, l->columns, l->depth};
    return pt_sink_prepare(p, &quantizer, terms, &own->sink);
}

/* ---- Running ---- */

static int64_t run_length(const pt_panel_layout *l)
{
    return l->bits == 8 ? l->padded_depth : pt_min(l->block & -l->block, PT_LONGEST_RUN);
}

static const pt_staged *staged_rows(const pt_integer_gemm *s, const pt_item *it)
{
    return (const pt_staged *)(it->workspace + s->staged);
}

static void stage_rows(const pt_integer_gemm *s, const pt_item *it)
{
    const pt_patches *patches = &s->blocks.patches;
    const pt_panel_layout *l = &s->blocks.panels.layout;
    float *scales = (float *)(it->workspace + s->row_terms), *zeros = scales + patches->pitch;
    pt_staging call = {it->rows.x,        false,        s->piece_step,
                       (uint8_t)s->shift, (int)l->bits, (uint8_t *)it->workspace + s->room};
    call.x.offset = it->group * call.x.depth;
    call.x.taps = l->depth / call.x.depth;
    call.is_dense = patches->kind == PT_PATCH_ROWS && call.x.depth == l->padded_depth &&
                    (patches->row_step == call.x.depth || call.x.count == 1);
    pt_staged *staged = (pt_staged *)staged_rows(s, it);
    *staged = (pt_staged){.rows = call.x.count, .stride = l->padded_depth, .run = run_length(l)};
    if (l->has_zeros || l->bits == 4)
        staged->sums = (int32_t *)(zeros + patches->pitch);
    s->blocks.isa->dots->stage(&call, staged);

    for (int64_t i = 0; i < (s->scales_by_row ? call.x.count : !s->own->sink.terms); i++) {
        int64_t index = s->scales_by_row ? it->rows.region.row + i : it->sheet;
        scales[i] = pt_product_input_scale(s->blocks.in, index);
        zeros[i] = pt_product_input_zero(s->blocks.in, index) + (float)s->shift;
    }
}

static void rescale_strip(const pt_integer_gemm *s, const pt_item *it, int64_t first, int64_t end)
{
    const pt_blocks *all = &s->blocks;
    const pt_panel_layout *l = &all->panels.layout;
    pt_panel terms = pt_panel_at(&all->panels, it->matrix, first);
    pt_region region = pt_item_region(it, first, end);
    const float *row_terms = (const float *)(it->workspace + s->row_terms);
    pt_rescale call = {
        .sums = it->workspace + s->sums,
        .are_floats = l->bits == 4,
        .w_sums = terms.sums,
        .w_zeros = l->bits == 8 && l->has_zeros ? terms.w.zeros : NULL,
        .w_scales = l->bits == 8 ? terms.w.scales : NULL,
        .bias = terms.bias,
        .x_sums = staged_rows(s, it)->sums,
        .x_scales = row_terms,
        .x_zeros = row_terms + all->patches.pitch,
        .x_step = s->scales_by_row && region.rows > 1,
        .sums_stride = all->strip,
    };
    pt_finish_sums(all->isa, &all->finisher, &region, &call, pt_item_target(it, &region, first),
                   it->workspace + all->finishing);
}

static void add_strip(const pt_integer_gemm *s, const pt_item *it, int64_t first, int64_t end)
{
    pt_region region = pt_item_region(it, first, end);
    pt_target addend = pt_finisher_addend(&s->blocks.finisher, &region);
    pt_target out = pt_item_target(it, &region, first);
    pt_level_sum call = s->own->sum;
    call.rows = region.rows;
    call.columns = region.columns;
    call.a = (const uint8_t *)it->workspace + s->sums;
    call.b = addend.data;
    call.b_stride = addend.stride;
    call.out = out.data;
    call.out_stride = out.stride;
    s->blocks.isa->dots->add_levels(&call);
}

/* For a panel's region, which lies `offset` columns into a strip that has `width`. */
static pt_sink sink_of(const pt_integer_gemm *s, const pt_item *it, const pt_region *region,
                       int64_t offset, int64_t width)
{
    char *strip = it->workspace + s->sums;
    if (!s->own->sink.terms)
        return pt_sink_of_sums((int32_t *)strip + offset, region->columns, s->blocks.strip);
    if (s->own->adds_levels)
        return pt_sink_at(s->own->sink, region, (pt_target){strip + offset, width});
    if (!it->aside.data)
        return pt_sink_at(s->own->sink, region, pt_item_target(it, region, region->column));
    char *aside = (char *)it->aside.data + (region->column - it->first);
    return pt_sink_at(s->own->sink, region, (pt_target){aside, it->aside.stride});
}

static void multiply_strip(const pt_integer_gemm *s, const pt_item *it, int64_t first, int64_t end)
{
    const pt_blocks *all = &s->blocks;
    const pt_panel_layout *l = &all->panels.layout;
    for (int64_t column = first; column < end; column += l->panel) {
        pt_panel panel = pt_panel_at(&all->panels, it->matrix, column);
        pt_region region = pt_item_region(it, column, column + panel.columns);
        all->isa->dots->dot(&(pt_dot){*staged_rows(s, it), panel.w,
                                      sink_of(s, it, &region, column - first, end - first),
                                      pt_item_weights(it, column + l->panel, 0, l->padded_depth)});
    }
    if (!s->own->sink.terms)
        rescale_strip(s, it, first, end);
    else if (s->own->adds_levels)
        add_strip(s, it, first, end);
}

static void multiply(const void *state, int64_t first, int64_t end, void *workspace)
{
    const pt_integer_gemm *s = state;
    for (int64_t item = first; item < end; item++) {
        const pt_item *it = pt_item_at(&s->blocks, item, workspace);
        if (it->has_new_x)
            stage_rows(s, it);
        for (int64_t column = it->first; column < it->end; column += s->blocks.strip)
            multiply_strip(s, it, column, pt_min(column + s->blocks.strip, it->end));
    }
}

/* ---- Few channels ----
 *
 * A piece is then a few bytes, and finding it would cost more than its products. So x is copied
 * with its padding in place, where one pointer leads to all of a row's pieces. */

static void pad_lines(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const pt_integer_gemm *s = state;
    const pt_tensor *x = &s->blocks.in[PT_PRODUCT_X];
    const pt_geometry *g = &s->unpadded;
    const pt_axis_geometry *down = &g->axes[PT_HEIGHT], *across = down + 1;
    int64_t height = s->padded.shape[1], length = s->padded.shape[2];
    int64_t start = across->before * g->channels;
    int64_t count = pt_min(across->inputs * g->channels, length - start);
    for (int64_t line = first; line < end; line++) {
        int64_t image = line / height, y = line % height - down->before;
        uint8_t *to = memset((uint8_t *)s->padded.data + line * length,
                             (int)pt_product_input_zero(s->blocks.in, image), (size_t)length);
        if (pt_is_inside(down, y) && count > 0)
            memcpy(to + start,
                   (const uint8_t *)x->data + x->offset + image * g->image_step + y * down->step,
                   (size_t)count);
    }
}

/* Leaves patches whose window is the first piece alone. */
static void record_padding(pt_recorder *r, pt_integer_gemm *s)
{
    enum { MOST_GROWTH = 4 };
    pt_patches *p = &s->blocks.patches;
    pt_axis_geometry *deep = &p->g.axes[PT_DEPTH], *down = deep + 1, *across = deep + 2;
    int64_t height = pt_reach_of(down, down->outputs), width = pt_reach_of(across, across->outputs);
    if (p->kind != PT_PATCH_LINES || s->blocks.panels.layout.bits != 8 || p->x->rank != 4 ||
        down->before < 0 || across->before < 0 || height > MOST_GROWTH * down->inputs ||
        width > MOST_GROWTH * across->inputs)
        return;
    int64_t length = width * p->g.channels, bytes = p->g.images * height * length;
    s->unpadded = p->g;
    s->padded = pt_tensor_dense(pt_record_scratch(r, pt_size(bytes + 4 * PT_MAX_LANES)),
                                p->x->dtype, 3, (const int64_t[]){p->g.images, height, length});
    pt_record_job(r, pad_lines, s, p->g.images * height, (double)bytes * 0.05, 0);
    s->piece_step = down->dilation * length;
    p->kind = PT_PATCH_TAPS;
    p->x = &s->padded;
    p->taps = 1;
    p->g.image_step = height * length;
    *down = (pt_axis_geometry){height, down->outputs, length, 1, down->stride, 1};
    *across = (pt_axis_geometry){width, across->outputs, p->g.channels, 1, across->stride, 1};
}

/* ---- Recording ---- */

/* Beside small weights, the staged rows stay in the first-level cache, and otherwise the second. */
static int64_t tallest_block(const pt_integer_gemm *s)
{
    enum { NEAR_BYTES = 12 << 10, FAR_BYTES = 256 << 10 };
    const pt_panel_layout *l = &s->blocks.panels.layout;
    bool is_small = l->matrix_bytes <= PT_SMALL_WEIGHTS;
    int64_t row_bytes = l->padded_depth * s->blocks.isa->dots->parts;
    if (is_small && !s->own->sink.terms)
        row_bytes += 4 * pt_min(l->columns, l->panel);
    int64_t rows = (is_small ? NEAR_BYTES : FAR_BYTES) / row_bytes;
    return pt_min(pt_max(rows, PT_SHORT_BLOCK), PT_TALL_BLOCK);
}

/* Returns the time that it takes. */
static double begin(pt_recorder *r, pt_integer_gemm *s)
{
    const pt_tensor *x = &r->in[PT_PRODUCT_X];
    pt_blocks *all = &s->blocks;
    const pt_panel_layout *l = &all->panels.layout;
    pt_blocks_begin(r, all);
    bool scales_vary = r->in[PT_PRODUCT_X_SCALE].shape[0] > 1;
    all->patches = pt_patches_of(r->node, x, r->out, scales_vary);
    record_padding(r, s);
    s->own = r->prepared;
    s->shift = pt_level_shift(r->isa, x->dtype, l->bits);
    s->scales_by_row = scales_vary && !l->is_conv;
    return pt_blocks_nanoseconds(all, (double)(l->depth * r->isa->dots->parts) * 0.006);
}

static void reserve(pt_integer_gemm *s, size_t *size)
{
    const pt_panel_layout *l = &s->blocks.panels.layout;
    int64_t rows = s->blocks.patches.pitch, parts = s->blocks.isa->dots->parts;
    int64_t sum_bytes = s->own->sink.terms ? s->own->adds_levels : 4;
    s->staged = pt_reserve(size, sizeof(pt_staged));
    s->room = pt_reserve(size, (rows * l->padded_depth + 4 * PT_MAX_LANES) * parts);
    s->row_terms = pt_reserve(size, rows * (2 + l->padded_depth / run_length(l)) * 4);
    s->sums = pt_reserve(size, rows * s->blocks.strip * sum_bytes + 4 * PT_MAX_LANES);
}

static void integer_record(pt_recorder *r, void *state)
{
    pt_integer_gemm *s = state;
    double nanoseconds = begin(r, s);
    size_t size = pt_blocks_cut(&s->blocks, tallest_block(s), r->threads, nanoseconds);
    reserve(s, &size);
    pt_record_job(r, multiply, s, pt_item_count(&s->blocks), nanoseconds, size);
}

const pt_kernel pt_kernel_gemm_integer = {integer_claim, integer_prepare, integer_record,
                                          sizeof(prepared_integers), sizeof(pt_integer_gemm)};

/* ---- In a join ---- */

bool pt_integer_gemm_reads_aside(const pt_recorder *r)
{
    const prepared_integers *own = r->prepared;
    return own->sink.terms && own->product.panels.layout.depth % PT_WORD_BYTES == 0 &&
           pt_patches_of(r->node, r->in, r->out, false).kind == PT_PATCH_ROWS;
}

bool pt_integer_gemm_writes_aside(const pt_recorder *r)
{
    const prepared_integers *own = r->prepared;
    return own->sink.terms && !own->adds_levels;
}

const pt_integer_gemm *pt_integer_gemm_join(pt_recorder *r, pt_join_costs *costs)
{
    pt_integer_gemm *s = pt_record_allocate(r, 1, sizeof *s);
    if (!s)
        return NULL;
    costs->nanoseconds += begin(r, s);
    s->blocks.strip = s->blocks.panels.layout.columns;
    pt_patches_reserve(&s->blocks.patches, pt_min(tallest_block(s), s->blocks.patches.height),
                       &costs->workspace);
    reserve(s, &costs->workspace);
    return s;
}

void pt_integer_gemm_run(const pt_integer_gemm *s, pt_region region, pt_aside x, pt_aside out,
                         char *workspace)
{
    const pt_patches *patches = &s->blocks.patches;
    pt_item it = {.all = &s->blocks, .workspace = workspace, .first = region.column};
    it.end = it.first + pt_min(region.columns, s->blocks.panels.layout.columns - it.first);
    uint8_t zero = (uint8_t)(int32_t)pt_product_input_zero(s->blocks.in, 0);
    for (int64_t i = 0, blocks = pt_ceil_div(region.rows, patches->pitch); i < blocks; i++) {
        int64_t first = region.row + region.rows * i / blocks;
        int64_t end = region.row + region.rows * (i + 1) / blocks;
        const void *start = x.data ? x.data + (x.origin + first * x.pitch) : NULL;
        if (start)
            it.rows = (pt_patch_rows){{&start, 0, end - first, 1, 1, patches->depth},
                                      .region = {first, 1, end - first}};
        else
            it.rows = pt_patches_fill(patches, 0, first, end, zero, workspace);
        if (out.data)
            it.aside =
                (pt_target){out.data + (out.origin + first * out.pitch + it.first), out.pitch};
        stage_rows(s, &it);
        multiply_strip(s, &it, it.first, it.end);
    }
}
