/* Packing a product's weights, a panel at a time, from whatever view and dtype they come in. */
#include "cpu/panels.h"

#include "cpu/patches.h"
#include "cpu/product.h"
#include "cpu/strided.h"

#include <math.h>

enum {
    WIDEST_PANEL = 4 * PT_MAX_LANES,

    /* A piece of a panel is gathered with a row for each column, and then transposed. */
    PIECE_COLUMNS = 16,
    PIECE_WORDS = 256,
};

/* ---- The layout ---- */

/* What is added to an integer weight to give it the signedness of its packed form. */
static int64_t level_shift(pteron_dtype dtype)
{
    if (pt_is_packed(dtype))
        return -pt_dtype_min(dtype);
    return dtype == PTERON_UINT8 ? INT8_MIN : 0;
}

static void inspect_zeros(const pt_tensor *in, bool are_known, pt_panel_layout *l)
{
    const pt_tensor *zeros = &in[PT_PRODUCT_W_ZERO];
    double neutral = (double)-level_shift(in[PT_PRODUCT_W].dtype);
    l->has_zeros = zeros->dtype ? !are_known : neutral != 0;
    l->zeros_vary = zeros->dtype && !are_known;
    int64_t blocks = zeros->stride[0] ? zeros->shape[0] : 1;
    int64_t outputs = zeros->stride[1] ? zeros->shape[1] : 1;
    for (int64_t output = 0; zeros->dtype && are_known && output < outputs; output++) {
        int64_t position = zeros->offset + output * zeros->stride[1];
        double first = pt_tensor_load_real(zeros, position);
        l->has_zeros |= first != neutral;
        for (int64_t block = 1; block < blocks && !l->zeros_vary; block++)
            l->zeros_vary =
                pt_tensor_load_real(zeros, position + block * zeros->stride[0]) != first;
    }
}

static void measure(const pt_node *node, const pt_tensor *w, pt_panel_layout *l)
{
    if (l->is_conv) {
        l->matrices = node->attrs.conv.groups;
        l->columns = w->shape[0] / l->matrices;
        l->depth = pt_extent_of(w, 1, w->rank);
        return;
    }
    l->matrices = 1;
    l->columns = w->shape[w->rank - 1];
    l->depth = w->shape[w->rank - 2];
    for (int axis = w->rank - 3; axis >= 0; axis--) {
        l->batch_steps[axis] = w->stride[axis] ? l->matrices : 0;
        l->matrices *= w->stride[axis] ? w->shape[axis] : 1;
    }
}

/* So few columns would leave most of a vector idle, and each is better off with a panel to itself.
 * The costs count the vector operations for a row. */
static bool is_thin(const pt_node *node, const pt_tensor *w, const pt_panel_layout *l)
{
    enum { COST_OF_A_TOTAL = 6 };
    int64_t piece = l->is_conv ? w->shape[w->rank - 1] : l->depth;
    if (l->is_conv && pt_joins_taps(&node->attrs.conv, w->rank, piece))
        piece *= w->shape[w->rank - 2];
    if (l->bits < 32 || l->depth == 0 || l->columns > l->lanes / 2)
        return false;
    int64_t pieces = l->depth / piece;
    for (int axis = 0; l->is_conv && node->attrs.conv.transposed && axis < w->rank - 2; axis++)
        pieces = pt_ceil_div(pieces, node->attrs.conv.window.stride[axis]);
    return l->columns * (pieces * (pt_ceil_div(piece, l->lanes) + 1) + COST_OF_A_TOTAL) <
           pieces * piece;
}

pt_panel_layout pt_panel_layout_of(const pt_isa *isa, const pt_node *node, const pt_tensor *in,
                                   bool are_known)
{
    const pt_tensor *w = &in[PT_PRODUCT_W], *scales = &in[PT_PRODUCT_W_SCALE];
    pt_panel_layout l = {node->op == PT_OP_CONV, isa->floats->lanes, isa->floats->panel};
    measure(node, w, &l);
    l.bits = pt_is_float(w->dtype) ? 32 : pt_is_packed(w->dtype) ? 4 : 8;
    if (is_thin(node, w, &l))
        l.lanes = l.panel = 1;
    l.blocks = scales->dtype && l.depth ? scales->shape[0] : 1;
    size_t multiple = l.bits == 4 && l.blocks == 1 ? PT_LONGEST_RUN : (size_t)(32 / l.bits);
    l.padded_depth = (int64_t)pt_round_up((size_t)l.depth, multiple);
    l.block = l.blocks > 1 ? l.depth / l.blocks : pt_max(l.padded_depth, 1);
    l.scale_rows = scales->dtype == PTERON_BFLOAT16 ? pt_ceil_div(l.blocks, 2) : l.blocks;
    if (l.bits < 32)
        inspect_zeros(in, are_known, &l);

    int64_t row = (int64_t)pt_round_up((size_t)l.columns, (size_t)l.lanes) * 4;
    int64_t integer_row = l.bits < 32 ? row : 0;
    size_t size = 0;
    pt_reserve(&size, row);
    l.sums = (int64_t)pt_reserve(&size, integer_row);
    l.scales = (int64_t)pt_reserve(&size, integer_row * l.scale_rows);
    l.zeros = (int64_t)pt_reserve(&size, integer_row * (l.zeros_vary ? l.blocks : 1));
    l.panels = (int64_t)pt_reserve(&size, row * (l.padded_depth * l.bits / 32));
    l.matrix_bytes = (int64_t)size;
    return l;
}

/* ---- Packing ---- */

/* One panel, and where it comes from. */
typedef struct packing {
    const pt_panel_layout *layout;
    const pt_tensor *in, *w;
    pt_grid depth; /* The axes of w that k runs over. */
    int64_t position,
        across;     /* In w: the panel's first element, and the step to the next column. */
    int64_t output; /* The number of its first column in the bias and the scales. */
    pt_panel panel;
} packing;

static packing packing_of(const pt_panels *panels, int64_t matrix, int64_t column)
{
    const pt_panel_layout *l = &panels->layout;
    const pt_tensor *w = &panels->in[PT_PRODUCT_W];
    int first = l->is_conv ? 1 : w->rank - 2;
    packing p = {l, panels->in, w, pt_grid_over(l->is_conv ? w->rank - 1 : 1, w->shape + first)};
    pt_grid_add(&p.depth, w->stride + first);
    pt_grid_merge(&p.depth);
    if (p.depth.rank == 0)
        p.depth = pt_grid_over(1, &l->depth);
    p.across = w->stride[l->is_conv ? 0 : w->rank - 1];
    p.output = column + (l->is_conv ? matrix * l->columns : 0);
    p.position = w->offset + p.output * p.across;
    for (int axis = 0; !l->is_conv && axis < first; axis++)
        if (l->batch_steps[axis])
            p.position += matrix / l->batch_steps[axis] % w->shape[axis] * w->stride[axis];
    p.panel = pt_panel_at(panels, matrix, column);
    return p;
}

/* The k from `first` to `end` of one column, as floats or as bytes. */
static void load_column(const packing *p, int64_t column, int64_t first, int64_t end, void *out)
{
    const pt_grid *depth = &p->depth;
    int64_t length = depth->shape[depth->rank - 1];
    pt_run run = {p->w, .stride = depth->stride[0][depth->rank - 1]};
    for (int64_t k = first; k < end; k += run.count) {
        run.position = p->position + column * p->across +
                       pt_position_of(k, depth->rank, depth->shape, depth->stride[0]);
        run.count = pt_min(length - k % length, end - k);
        if (p->layout->bits == 32)
            pt_load_floats(run, (float *)out + (k - first));
        else
            pt_load_bytes(run, (uint8_t *)out + (k - first));
    }
}

/* Adds to each byte by itself. */
static uint32_t add_bytes(uint32_t bytes, uint32_t more)
{
    return ((bytes & 0x7f7f7f7f) + (more & 0x7f7f7f7f)) ^ ((bytes ^ more) & 0x80808080);
}

static void load_words(const packing *p, int64_t column, int64_t first, int64_t count,
                       uint32_t *words)
{
    const pt_panel_layout *l = p->layout;
    int64_t each = 32 / l->bits, k = first * each, end = pt_min(k + count * each, l->depth);
    if (l->bits == 32) {
        load_column(p, column, k, end, words);
        return;
    }
    uint8_t shift = (uint8_t)level_shift(p->w->dtype);
    uint32_t levels[2 * PIECE_WORDS], shifts = shift * 0x01010101U;
    int64_t loaded = pt_max(end - k, 0);
    uint32_t *to = shift == 0 && l->bits == 8 ? words : levels;
    load_column(p, column, k, end, to);
    memset((uint8_t *)to + loaded, (uint8_t)-shift, (size_t)(count * each - loaded));
    for (int64_t i = 0; to == levels && i < count; i++)
        words[i] = l->bits == 8 ? add_bytes(levels[i], shifts)
                                : add_bytes(levels[2 * i], shifts) |
                                      add_bytes(levels[2 * i + 1], shifts) << 4;
}

static void pack_words(const packing *p)
{
    const pt_panel_layout *l = p->layout;
    int64_t rows = l->bits == 32 ? l->depth : l->padded_depth * l->bits / 32,
            width = p->panel.width;
    void *out = (void *)p->panel.w.words;
    if (p->panel.columns < width)
        memset(out, 0, (size_t)(rows * width) * 4);
    if (p->w->dtype == PTERON_FLOAT32 && p->depth.rank == 1) {
        pt_copy_matrix((pt_matrix){out, 0, width, 1},
                       (pt_matrix){p->w->data, p->position, p->depth.stride[0][0], p->across}, rows,
                       p->panel.columns, 4);
        return;
    }
    uint32_t piece[PIECE_COLUMNS][PIECE_WORDS];
    for (int64_t column = 0; column < p->panel.columns; column += PIECE_COLUMNS)
        for (int64_t row = 0; row < rows; row += PIECE_WORDS) {
            int64_t columns = pt_min(PIECE_COLUMNS, p->panel.columns - column);
            int64_t count = pt_min(PIECE_WORDS, rows - row);
            for (int64_t i = 0; i < columns; i++)
                load_words(p, column + i, row, count, piece[i]);
            pt_copy_matrix((pt_matrix){out, row * width + column, width, 1},
                           (pt_matrix){piece, 0, 1, PIECE_WORDS}, count, columns, 4);
        }
}

static void load_parameters(const packing *p, pt_product_input which, int64_t block, float *out)
{
    memset(out, 0, (size_t)p->panel.width * sizeof *out);
    pt_product_parameters(p->in, which, block, p->output, p->panel.columns, out);
}

/* For a width that is a multiple of four. Loops by fours become vector code. */
#define EACH_COLUMN(c, width)                                                                      \
    for (int64_t four = 0; four < (width); four += 4)                                              \
        for (int64_t i = 0, c = four; i < 4; i++, c++) /* NOLINT: a declaration. */

static void scale_floats(const packing *p)
{
    const pt_panel_layout *l = p->layout;
    float scales[WIDEST_PANEL], zeros[WIDEST_PANEL], *row = (float *)p->panel.w.words;
    int64_t width = p->panel.width;
    for (int64_t block = 0; block < l->blocks; block++) {
        load_parameters(p, PT_PRODUCT_W_SCALE, block, scales);
        load_parameters(p, PT_PRODUCT_W_ZERO, block, zeros);
        for (int64_t k = 0, length = l->depth / l->blocks; k < length; k++, row += width) {
            if (width == 1)
                *row = (*row - *zeros) * *scales;
            else
                EACH_COLUMN(c, width)
                    row[c] = (row[c] - zeros[c]) * scales[c];
        }
    }
}

/* Adds up the levels in rows of words. Bytes count as if they were 128 more. */
static void sum_levels(const uint32_t *words, int64_t rows, int64_t width, int64_t bits,
                       int32_t *out)
{
    uint32_t sums[WIDEST_PANEL] = {0};
    uint32_t flip = bits == 8 ? 0x80808080 : 0, high = bits == 8 ? 0 : 0xf0f0f0f0;
    for (int64_t row = 0; row < rows; row++, words += width)
        EACH_COLUMN(c, width) {
            uint32_t bytes = ((words[c] ^ flip) & ~high) + ((words[c] & high) >> 4);
            uint32_t pairs = (bytes & 0x00ff00ff) + (bytes >> 8 & 0x00ff00ff);
            sums[c] += (pairs & 0xffff) + (pairs >> 16);
        }
    memcpy(out, sums, (size_t)width * sizeof *out);
}

/* The dot loops take only blocks of whole words, so any others' sums are never read. */
static void add_block_sums(const packing *p, int64_t block, const float *scales, const float *zeros)
{
    const pt_panel_layout *l = p->layout;
    int64_t width = p->panel.width, rows = l->block * l->bits / 32, length = l->depth / l->blocks;
    int32_t levels[WIDEST_PANEL];
    sum_levels(p->panel.w.words + block * rows * width, rows, width, l->bits, levels);
    for (int64_t c = 0; c < width; c++) {
        float zero = fabsf(zeros[c]) <= 0x1p22F ? zeros[c] : 0;
        int64_t sum = levels[c] - length * (int64_t)zero - (l->bits == 8 ? rows * 4 * 128 : 0);
        if (l->bits == 8)
            ((uint32_t *)p->panel.sums)[c] = (uint32_t)sum;
        else
            ((float *)p->panel.sums)[c] += (float)sum * scales[c];
    }
}

static void store_scales(const pt_panel *panel, int64_t block, const float *scales)
{
    bool pairs = panel->w.scales_pair;
    uint32_t words[WIDEST_PANEL];
    uint32_t *row = (uint32_t *)panel->w.scales + (pairs ? block / 2 : block) * panel->width;
    memcpy(words, scales, (size_t)panel->width * sizeof *words);
    for (int64_t c = 0; pairs && c < panel->width; c++)
        words[c] = block % 2 ? words[c] | row[c] : words[c] >> 16;
    memcpy(row, words, (size_t)panel->width * sizeof *words);
}

static void pack_integer_terms(const packing *p)
{
    const pt_panel_layout *l = p->layout;
    int64_t width = p->panel.width;
    float shift = (float)level_shift(p->w->dtype), *zeros = (float *)p->panel.w.zeros;
    memset((void *)p->panel.sums, 0, (size_t)width * 4);
    for (int64_t block = 0; block < l->blocks; block++) {
        float scales[WIDEST_PANEL];
        load_parameters(p, PT_PRODUCT_W_SCALE, block, scales);
        store_scales(&p->panel, block, scales);
        if (block == 0 || l->zeros_vary) {
            zeros += block ? width : 0;
            load_parameters(p, PT_PRODUCT_W_ZERO, block, zeros);
            for (int64_t c = 0; c < width; c++)
                zeros[c] += shift;
        }
        add_block_sums(p, block, scales, zeros);
    }
}

static packing packing_for(const pt_panels *panels, int64_t item)
{
    const pt_panel_layout *l = &panels->layout;
    int64_t across = pt_ceil_div(l->columns, l->panel);
    return packing_of(panels, item / across, item % across * l->panel);
}

static void pack_panel(const packing *p)
{
    load_parameters(p, PT_PRODUCT_BIAS, 0, (float *)p->panel.bias);
    pack_words(p);
    if (p->layout->bits < 32)
        pack_integer_terms(p);
    else if (p->in[PT_PRODUCT_W_SCALE].dtype)
        scale_floats(p);
}

void pt_pack_panels(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    for (int64_t item = first; item < end; item++) {
        packing p = packing_for(state, item);
        pack_panel(&p);
    }
}

pt_panel pt_pack_floats(const pt_panels *panels, int64_t item, float *plain)
{
    packing p = packing_for(panels, item);
    pt_panel panel = p.panel;
    p.panel.w.words = (const uint32_t *)plain;
    pack_panel(&p);
    return panel;
}

pt_packer pt_panels_packer(pt_panels *panels)
{
    const pt_panel_layout *l = &panels->layout;
    return (pt_packer){pt_pack_panels, panels, &panels->data,
                       l->matrices * pt_ceil_div(l->columns, l->panel),
                       pt_size(l->matrices * l->matrix_bytes)};
}
