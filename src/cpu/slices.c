/* Choosing, laying out and packing sliced panels. */
#include "cpu/slices.h"

#include "cpu/product.h"

enum { DEEPEST_PRODUCT = 32768 }; /* A thread stages the whole depth of its rows. */

/* Staging an element must be paid for by the columns that meet it, and scaling a sum by its depth.
 * With few rows the time goes to reading the weights. */
static bool pairing_pays(const pt_node *node, const pt_panel_layout *l)
{
    enum { FEWEST_ROWS = 16, SHALLOWEST = 48, NARROWEST = 64 };
    return pt_most_rows(node, FEWEST_ROWS) >= FEWEST_ROWS && l->depth >= SHALLOWEST &&
           l->columns >= NARROWEST;
}

const pt_slice_loops *pt_slice_loops_for(const pt_machine *machine, const pt_node *node)
{
    enum { SHALLOWEST_BFLOATS = 24, NARROWEST_BFLOATS = 24 };
    const pt_isa *isa = machine->isa;
    pt_tensor in[PT_PRODUCT_INPUTS];
    if (!pt_product_constants(node, in) || !pt_is_float(in[PT_PRODUCT_W].dtype) ||
        (node->op == PT_OP_CONV && node->attrs.conv.transposed))
        return NULL;
    pt_panel_layout l = pt_panel_layout_of(isa, node, in, true);
    if (l.depth > DEEPEST_PRODUCT)
        return NULL;
    if (machine->precision == PTERON_PRECISION_BF16 && isa->bfloats)
        return l.depth >= SHALLOWEST_BFLOATS && l.columns >= NARROWEST_BFLOATS ? isa->bfloats
                                                                               : NULL;
    return pairing_pays(node, &l) ? isa->paired : NULL;
}

void pt_slices_lay_out(pt_panels *panels, const pt_slice_loops *loops)
{
    pt_panel_layout *l = &panels->layout;
    panels->loops = loops;
    l->panel = loops->panel;
    l->slices = pt_ceil_div(l->depth, PT_SLICE_WORDS * loops->word_depth);
    l->slice_depth = pt_ceil_div(l->depth, l->slices * loops->step_depth) * loops->step_depth;
    l->slices = pt_ceil_div(l->depth, l->slice_depth);
    l->slice_words = loops->terms + l->slice_depth / loops->word_depth;
    l->padded_depth = l->slices * l->slice_words;
    l->matrix_bytes =
        l->panels + pt_ceil_div(l->columns, l->lanes) * l->lanes * l->padded_depth * 4;
}

void pt_slices_pack(const pt_panels *panels, const pt_panel *panel, const float *plain)
{
    const pt_panel_layout *l = &panels->layout;
    float *out = (float *)panel->w.words;
    for (int64_t i = 0; i < l->slices; i++) {
        int64_t depth = pt_slice_depth(l, i);
        panels->loops->pack(plain, depth, panel->width, out + i * l->slice_words * panel->width);
        plain += depth * panel->width;
    }
}

static void pack_panels(const void *state, int64_t first, int64_t end, void *workspace)
{
    for (int64_t item = first; item < end; item++) {
        pt_panel panel = pt_pack_floats(state, item, workspace);
        pt_slices_pack(state, &panel, workspace);
    }
}

pt_packer pt_slices_packer(pt_panels *panels, const pt_slice_loops *loops)
{
    pt_slices_lay_out(panels, loops);
    pt_packer packer = pt_panels_packer(panels);
    packer.run = pack_panels;
    packer.workspace = (size_t)(panels->layout.depth * loops->panel) * sizeof(float);
    return packer;
}

void pt_slices_multiply(const pt_panels *panels, const pt_gemm *whole, float *staged)
{
    const pt_panel_layout *l = &panels->layout;
    pt_gemm call = *whole;
    call.staged = staged;
    for (int64_t slice = 0; slice < l->slices; slice++) {
        call.x.depth = pt_slice_depth(l, slice);
        call.addend_stride = slice ? whole->out_stride : whole->addend_stride;
        panels->loops->stage(&whole->x, slice * l->slice_depth, call.x.depth, staged);
        for (int64_t column = 0; column < l->columns; column += l->panel) {
            pt_panel panel = pt_panel_at(panels, 0, column);
            call.columns = panel.columns;
            call.w = (const float *)panel.w.words + slice * l->slice_words * panel.width;
            call.out = whole->out + column;
            call.addend = slice ? call.out : whole->addend ? whole->addend + column : NULL;
            panels->loops->multiply(&call);
        }
    }
}
