/* Matmul and convolution of 8-bit x by integer weights, with exact sums. */
#include "cpu/blocks.h"
#include "cpu/product.h"

enum { DEEPEST_INTEGER_SUM = 32768 }; /* Products of bytes less their zeros, within an int32. */

typedef struct integer_state {
    pt_blocks blocks;
    size_t staged, row_terms, sums; /* In the workspace. */
} integer_state;

static const integer_state *state_of(const pt_item *it)
{
    return (const integer_state *)it->all;
}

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

static bool integer_claim(const pt_node *node, pt_claim *claim)
{
    if (!can_sum_integers(node))
        return pt_kernel_gemm_float.claim(node, claim);
    claim->kernel = pt_is_packed(node->in[PT_PRODUCT_W]->dtype) ? "gemm_int4" : "gemm_int8";
    pt_epilogue_claim(node, PT_TAIL_QUANTIZE, claim);
    return pt_product_claim(node, claim);
}

static pteron_status integer_prepare(pt_preparer *p, void *prepared)
{
    if (!can_sum_integers(p->node))
        return pt_kernel_gemm_float.prepare(p, prepared);
    return pt_blocks_prepare(p, PT_TAIL_QUANTIZE, prepared);
}

/* What staging adds to x's levels. */
static int level_shift(const pt_blocks *s)
{
    bool is_signed = s->in[PT_PRODUCT_X].dtype == PTERON_INT8;
    if (s->panels.layout.bits == 8)
        return is_signed ? 128 : 0;
    return is_signed ? 0 : -128;
}

static bool scales_vary(const pt_blocks *s)
{
    return s->in[PT_PRODUCT_X_SCALE].shape[0] > 1;
}

static bool scales_by_row(const pt_blocks *s)
{
    return scales_vary(s) && !s->panels.layout.is_conv;
}

static int64_t run_length(const pt_panel_layout *l)
{
    return l->bits == 8 ? l->padded_depth : pt_min(l->block & -l->block, 32);
}

static pt_staged staged_rows(const pt_item *it)
{
    const pt_blocks *s = it->all;
    const pt_panel_layout *l = &s->panels.layout;
    int32_t *sums = (int32_t *)(it->workspace + state_of(it)->row_terms) + 2 * s->patches.pitch;
    return (pt_staged){(uint8_t *)it->workspace + state_of(it)->staged, it->rows.x.count,
                       l->padded_depth, l->has_zeros || l->bits == 4 ? sums : NULL, run_length(l)};
}

static void stage_rows(const pt_item *it)
{
    const pt_blocks *s = it->all;
    pt_rows x = it->rows.x;
    pt_staged staged = staged_rows(it);
    x.offset = it->group * x.depth;
    s->isa->dots->stage(&x, level_shift(s) ? 0x80 : 0, (int)s->panels.layout.bits, &staged);

    float *scales = (float *)(it->workspace + state_of(it)->row_terms),
          *zeros = scales + s->patches.pitch;
    for (int64_t i = 0; i < (scales_by_row(s) ? x.count : 1); i++) {
        int64_t index = scales_by_row(s) ? it->rows.region.row + i : it->sheet;
        scales[i] = pt_product_input_scale(s->in, index);
        zeros[i] = pt_product_input_zero(s->in, index) + (float)level_shift(s);
    }
}

static void multiply_strip(const pt_item *it, int64_t first, int64_t end)
{
    const pt_blocks *s = it->all;
    const pt_panel_layout *l = &s->panels.layout;
    pt_staged x = staged_rows(it);
    int32_t *sums = (int32_t *)(it->workspace + state_of(it)->sums);
    for (int64_t column = first; column < end; column += l->panel) {
        pt_panel panel = pt_panel_at(&s->panels, it->matrix, column);
        s->isa->dots->dot(&(pt_dot){x, panel.w, panel.columns, sums + (column - first), s->strip,
                                    pt_item_weights(it, column + l->panel, 0, l->padded_depth)});
    }
    pt_panel terms = pt_panel_at(&s->panels, it->matrix, first);
    pt_region region = pt_item_region(it, first, end);
    pt_target out = pt_item_target(it, &region, first);
    pt_target addend = pt_finisher_addend(&s->finisher, &region);
    const float *row_terms = (const float *)(it->workspace + state_of(it)->row_terms);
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

static void multiply(const void *state, int64_t first, int64_t end, void *workspace)
{
    const pt_blocks *s = state;
    for (int64_t item = first; item < end; item++) {
        const pt_item *it = pt_item_at(s, item, workspace);
        if (it->has_new_x)
            stage_rows(it);
        for (int64_t column = it->first; column < it->end; column += s->strip)
            multiply_strip(it, column, pt_min(column + s->strip, it->end));
    }
}

static int64_t tallest_block(const pt_blocks *s)
{
    enum { STAGED_BYTES = 256 << 10 };
    const pt_panel_layout *l = &s->panels.layout;
    if (l->matrix_bytes <= PT_SMALL_WEIGHTS)
        return PT_SHORT_BLOCK;
    int64_t rows = STAGED_BYTES / (l->padded_depth * s->isa->dots->dot_parts);
    return pt_min(pt_max(rows, PT_SHORT_BLOCK), PT_TALL_BLOCK);
}

static void integer_record(pt_recorder *r, void *state)
{
    if (!can_sum_integers(r->node)) {
        void *floats = pt_record_allocate(r, 1, pt_kernel_gemm_float.state_size);
        if (floats)
            pt_kernel_gemm_float.record(r, floats);
        return;
    }
    integer_state *s = state;
    pt_blocks *all = &s->blocks;
    const pt_panel_layout *l = &all->panels.layout;
    pt_blocks_begin(r, all);
    all->patches = pt_patches_of(r->node, &r->in[PT_PRODUCT_X], r->out, scales_vary(all));
    double nanoseconds = pt_blocks_nanoseconds(all, (double)l->depth * 0.007);
    size_t size = pt_blocks_cut(all, tallest_block(all), r->threads, nanoseconds);
    int64_t rows = all->patches.pitch, parts = r->isa->dots->dot_parts;
    s->staged = pt_reserve(&size, (rows * l->padded_depth + 4 * PT_MAX_LANES) * parts);
    s->row_terms = pt_reserve(&size, rows * (2 + l->padded_depth / run_length(l)) * 4);
    s->sums = pt_reserve(&size, rows * all->strip * 4);
    pt_record_job(r, multiply, s, pt_item_count(all), nanoseconds, size);
}

const pt_kernel pt_kernel_gemm = {integer_claim, integer_prepare, integer_record,
                                  sizeof(pt_prepared_product), sizeof(integer_state)};
