/* 3x3 convolution by Winograd's F(4x4, 3x3), which takes a quarter of the multiplications and four
 * times the weights.
 *
 * Each tile of 4x4 results becomes 36 points, and each point is a matmul over the channels. An item
 * takes a block of tiles through all three stages for a strip of output channels, so the points
 * never leave the cache. */
#include "cpu/epilogue.h"
#include "cpu/geometry.h"
#include "cpu/panels.h"
#include "cpu/product.h"

enum {
    SIDE = PT_WINOGRAD_SIDE,
    RESULTS = PT_WINOGRAD_RESULTS,
    POINTS = SIDE * SIDE,
    TAPS = 9,
    STRIP = 64,
    TALLEST_BLOCK = 48,
};

typedef struct prepared_winograd {
    const pt_isa *isa;
    pt_epilogue epilogue;
    pt_panels panels;
} prepared_winograd;

typedef struct winograd_state {
    const pt_isa *isa;
    const pt_panels *panels;
    const pt_tensor *x;
    pt_geometry g;
    pt_finisher finisher;
    int64_t tiles_across, tiles_down, tiles, blocks, strips;
    int64_t pitch;                         /* x's channels, rounded up to whole vectors. */
    int64_t point_step, sums_step;         /* From one point's matrix to the next. */
    size_t finishing, zeros, points, sums; /* In the workspace. */
} winograd_state;

/* ---- Claiming and preparing ---- */

/* With few tiles the time goes to reading the weights, and a ragged tile does work for nothing. */
static bool pays_off(const pt_shape *out, int64_t channels, int64_t outputs)
{
    enum { FEWEST_CHANNELS = 16, FEWEST_TILES = 9, SHORTEST_SIDE = 6, USUAL_EXTENT = 32 };
    int64_t tiles = pt_is_static(out->dim[0]) ? out->dim[0]->offset : 1;
    for (int axis = 1; axis <= 2; axis++) {
        pt_int extent = out->dim[axis];
        int64_t side = pt_is_static(extent) ? extent->offset : pt_min(extent->high, USUAL_EXTENT);
        tiles *= side < SHORTEST_SIDE ? 0 : pt_ceil_div(side, RESULTS);
    }
    return channels >= FEWEST_CHANNELS && outputs >= FEWEST_CHANNELS && tiles >= FEWEST_TILES;
}

static bool winograd_claim(const pt_node *node, pt_claim *claim)
{
    const pt_conv_attrs *attrs = &node->attrs.conv;
    pt_tensor in[PT_PRODUCT_INPUTS];
    const pt_tensor *w = &in[PT_PRODUCT_W];
    if (!pt_product_claim(node, claim) || !pt_product_constants(node, in) || w->rank != 4 ||
        !pt_is_float(w->dtype) || node->out->dtype != PTERON_FLOAT32 || attrs->groups != 1 ||
        attrs->transposed)
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (w->shape[axis + 1] != 3 || attrs->window.stride[axis] != 1 ||
            attrs->window.dilation[axis] != 1)
            return false;
    claim->kernel = "winograd";
    pt_epilogue_claim(node, PT_TAIL_ADD, claim);
    return pays_off(&node->out->shape, w->shape[3], w->shape[0]);
}

/* A panel is packed as for any conv, and its 9 taps then grow in place to 36 points. */
static void pack_points(const void *state, int64_t first, int64_t end, void *workspace)
{
    const prepared_winograd *own = state;
    const pt_panel_layout *l = &own->panels.layout;
    for (int64_t item = first; item < end; item++) {
        pt_pack_panels(&own->panels, item, item + 1, workspace);
        pt_panel panel = pt_panel_at(&own->panels, 0, item * l->panel);
        own->isa->winograd->weights((float *)panel.w.words, l->depth / TAPS * panel.width);
    }
}

static pteron_status winograd_prepare(pt_preparer *p, void *prepared)
{
    prepared_winograd *own = prepared;
    PT_TRY(pt_epilogue_prepare(p, PT_TAIL_ADD, &own->epilogue));
    pt_tensor in[PT_PRODUCT_INPUTS];
    pt_product_constants(p->node, in);
    own->isa = p->isa;
    own->panels = (pt_panels){pt_panel_layout_of(p->isa, p->node, in, true), in};
    pt_panel_layout *l = &own->panels.layout;
    l->padded_depth *= POINTS / TAPS;
    l->matrix_bytes += (l->matrix_bytes - l->panels) * (POINTS / TAPS - 1);
    pt_packer packer = pt_panels_packer(&own->panels);
    packer.run = pack_points;
    packer.state = own;
    pteron_status status = pt_product_prepare(p, l, sizeof *l, &packer);
    own->panels.in = NULL;
    return status;
}

/* ---- Running ---- */

typedef struct tile_place {
    int64_t image, y, x; /* Of its first result. */
} tile_place;

static tile_place place_of(const winograd_state *s, int64_t tile)
{
    int64_t row = tile / s->tiles_across;
    return (tile_place){row / s->tiles_down, row % s->tiles_down * RESULTS,
                        tile % s->tiles_across * RESULTS};
}

static void transform_tiles(const winograd_state *s, int64_t first, int64_t end, char *workspace)
{
    const pt_axis_geometry *down = &s->g.axes[PT_HEIGHT], *across = &s->g.axes[PT_WIDTH];
    const float *zeros = memset(workspace + s->zeros, 0, (size_t)s->g.channels * sizeof(float));
    for (int64_t tile = first; tile < end; tile++) {
        tile_place at = place_of(s, tile);
        const float *pixels[POINTS];
        for (int64_t i = 0, y = at.y - down->before; i < SIDE; i++, y++)
            for (int64_t j = 0, x = at.x - across->before; j < SIDE; j++, x++)
                pixels[i * SIDE + j] =
                    pt_is_inside(down, y) && pt_is_inside(across, x)
                        ? (const float *)s->x->data + (s->x->offset + at.image * s->g.image_step +
                                                       y * down->step + x * across->step)
                        : zeros;
        s->isa->winograd->input(pixels, s->g.channels,
                                (float *)(workspace + s->points) + (tile - first) * s->pitch,
                                s->point_step);
    }
}

static void multiply_points(const winograd_state *s, int64_t tiles, int64_t first, int64_t end,
                            char *workspace)
{
    const pt_panel_layout *l = &s->panels->layout;
    const char *last = s->panels->data + l->matrix_bytes;
    const void *rows[TALLEST_BLOCK];
    for (int64_t i = 0; i < tiles; i++)
        rows[i] = (const float *)(workspace + s->points) + i * s->pitch;
    for (int64_t column = first; column < end; column += l->panel) {
        pt_panel panel = pt_panel_at(s->panels, 0, column);
        int64_t floats = s->g.channels * panel.width;
        for (int64_t point = 0; point < POINTS; point++) {
            const float *w = (const float *)panel.w.words + point * floats;
            const char *next = (const char *)(w + floats);
            s->isa->floats->gemm(&(pt_gemm){
                .x = {rows, point * s->point_step, tiles, 0, 1, s->g.channels},
                .columns = panel.width,
                .w = w,
                .out = (float *)(workspace + s->sums) + point * s->sums_step + (column - first),
                .out_stride = STRIP,
                .ahead = {next, pt_min(floats * 4, last - next)},
            });
        }
    }
}

/* Finishes `count` tiles that lie side by side. */
static void collect_tiles(const winograd_state *s, tile_place at, int64_t count, const float *sums,
                          pt_region region, char *workspace)
{
    int64_t height = s->g.axes[PT_HEIGHT].outputs, width = s->g.axes[PT_WIDTH].outputs;
    const pt_tail *tail = &s->finisher.epilogue->tail;
    region.row = (at.image * height + at.y) * width + at.x;
    region.rows = pt_min(count * RESULTS, width - at.x);
    pt_target out = pt_finisher_target(&s->finisher, &region, (pt_target){0});
    pt_target addend = pt_finisher_addend(&s->finisher, &region);
    int64_t lines = pt_min(RESULTS, height - at.y);
    for (int64_t x = 0; x < region.rows; x += RESULTS, sums += STRIP)
        s->isa->winograd->output(&(pt_winograd_tile){
            .sums = sums,
            .bias = pt_panel_at(s->panels, 0, region.column).bias,
            .addend = addend.data ? (const float *)addend.data + x * addend.stride : NULL,
            .out = (float *)out.data + x * out.stride,
            .sums_stride = s->sums_step,
            .addend_stride = addend.stride,
            .out_stride = out.stride,
            .line_pixels = width,
            .height = lines,
            .width = pt_min(RESULTS, region.rows - x),
            .channels = region.columns,
            .low = tail->low,
            .high = tail->high,
        });
    for (int64_t line = 0; line < lines; line++, region.row += width)
        pt_finish(&s->finisher, &region, pt_finisher_target(&s->finisher, &region, out),
                  workspace + s->finishing);
}

/* Items count the blocks and then the strips, of which neighbours share their transformed input. */
static void convolve(const void *state, int64_t first, int64_t end, void *workspace)
{
    const winograd_state *s = state;
    int64_t *ready = workspace; /* The block whose input is transformed, counted from 1. */
    for (int64_t item = first; item < end; item++) {
        int64_t block = item / s->strips, column = item % s->strips * STRIP;
        int64_t start = s->tiles * block / s->blocks, stop = s->tiles * (block + 1) / s->blocks;
        pt_region region = {0, 1, 0, column, pt_min(STRIP, s->panels->layout.columns - column)};
        if (*ready != block + 1)
            transform_tiles(s, start, stop, workspace);
        *ready = block + 1;
        multiply_points(s, stop - start, column, column + region.columns, workspace);
        const float *sums = (const float *)((char *)workspace + s->sums);
        for (int64_t tile = start, count; tile < stop; tile += count) {
            count = pt_min(s->tiles_across - tile % s->tiles_across, stop - tile);
            collect_tiles(s, place_of(s, tile), count, sums + (tile - start) * STRIP, region,
                          workspace);
        }
    }
}

/* Large weights are streamed once for each block, which should then be tall. */
static int64_t count_blocks(const winograd_state *s, int64_t threads)
{
    enum { SMALL_WEIGHTS = 1 << 20, SHORT_BLOCK = 18, SHORTEST_BLOCK = 12 };
    bool is_small = s->panels->layout.matrix_bytes <= SMALL_WEIGHTS;
    int64_t blocks = pt_ceil_div(s->tiles, is_small ? SHORT_BLOCK : TALLEST_BLOCK);
    int64_t even = (int64_t)pt_round_up((size_t)blocks, (size_t)threads);
    if (blocks * s->strips % threads == 0)
        return blocks;
    return pt_max(blocks, pt_min(even, s->tiles / SHORTEST_BLOCK));
}

static void winograd_record(pt_recorder *r, void *state)
{
    const prepared_winograd *own = r->prepared;
    winograd_state *s = state;
    *s = (winograd_state){r->isa, &own->panels, r->in,
                          pt_conv_geometry(&r->node->attrs.conv, r->in, r->out),
                          pt_finisher_of(r, &own->epilogue)};
    s->tiles_down = pt_ceil_div(s->g.axes[PT_HEIGHT].outputs, RESULTS);
    s->tiles_across = pt_ceil_div(s->g.axes[PT_WIDTH].outputs, RESULTS);
    s->tiles = s->g.images * s->tiles_down * s->tiles_across;
    s->strips = pt_ceil_div(own->panels.layout.columns, STRIP);
    s->blocks = pt_max(count_blocks(s, r->threads), 1);

    /* The odd cache line keeps the 36 matrices from sharing cache sets. */
    int64_t tallest = pt_ceil_div(s->tiles, s->blocks);
    s->pitch = (int64_t)pt_round_up((size_t)s->g.channels, PT_MAX_LANES);
    s->point_step = tallest * s->pitch | PT_MAX_LANES;
    s->sums_step = tallest * STRIP | PT_MAX_LANES;
    size_t size = 0;
    pt_reserve(&size, sizeof(int64_t));
    s->finishing = pt_reserve(&size, (int64_t)s->finisher.workspace);
    s->zeros = pt_reserve(&size, s->g.channels * 4);
    s->points = pt_reserve(&size, POINTS * s->point_step * 4);
    s->sums = pt_reserve(&size, POINTS * s->sums_step * 4);
    double each = (double)s->g.channels * 0.05 + 0.5 + s->finisher.nanoseconds;
    pt_record_job(r, convolve, s, s->blocks * s->strips, (double)pt_tensor_count(r->out) * each,
                  size);
}

const pt_kernel pt_kernel_winograd = {winograd_claim, winograd_prepare, winograd_record,
                                      sizeof(prepared_winograd), sizeof(winograd_state)};
