/* Covering a panel's rows with register tiles, of which there is a variant for every size. */
#ifndef PT_CPU_LOOPS_TILES_H
#define PT_CPU_LOOPS_TILES_H

#include "cpu/loops/simd.h"

enum { CACHE_LINE = 64 };

/* A file whose tiles gain little from height defines SHORT_TILES, and has less than half the code.
 */
#ifdef SHORT_TILES
enum { TALLEST = 4 };
#define EACH_HEIGHT(F, tile) F(tile, 1) F(tile, 2) F(tile, 3) F(tile, 4)
#else
enum { TALLEST = PT_TILE_ROWS };
#define EACH_HEIGHT(F, tile) F(tile, 1) F(tile, 2) F(tile, 3) F(tile, 4) F(tile, 5) F(tile, 6)
#endif

/* Rows `row` to `end`, in tiles of one size. Each step of their inner loops prefetches `ahead` and
 * moves it on by `ahead_step`, which spreads the next panel's cache misses over this one's work. */
typedef struct tile_run {
    int64_t row, end;
    const char *ahead;
    int64_t ahead_step;
} tile_run;

typedef void (*tile_variant)(const void *call, tile_run *run);
typedef tile_variant variant_table[TALLEST][PANEL_VECTORS];

#define EACH_ROW(r)                                                                                \
    UNROLLED                                                                                       \
    for (int r = 0; r < rows; r++) /* NOLINT: a declaration. */
#define EACH_VECTOR(v)                                                                             \
    UNROLLED                                                                                       \
    for (int v = 0; v < vectors; v++) /* NOLINT: a declaration. */

/* Defines the table tile##_variants, given tile(call, run, rows, vectors), which does one tile. */
#define DEFINE_VARIANTS(tile)                                                                      \
    EACH_HEIGHT(DEFINE_WIDTHS, tile)                                                               \
    static const variant_table tile##_variants = {EACH_HEIGHT(LIST_WIDTHS, tile)}

#define DEFINE_WIDTHS(tile, rows) EACH_WIDTH(DEFINE_VARIANT, tile, rows)
#define LIST_WIDTHS(tile, rows) {EACH_WIDTH(LIST_VARIANT, tile, rows)},
#define LIST_VARIANT(tile, rows, vectors) tile##_##rows##x##vectors,
#define DEFINE_VARIANT(tile, rows, vectors)                                                        \
    static void tile##_##rows##x##vectors(const void *call, tile_run *shared)                      \
    {                                                                                              \
        tile_run run = *shared;                                                                    \
        for (; run.row < run.end; run.row += (rows))                                               \
            tile(call, &run, rows, vectors);                                                       \
        *shared = run;                                                                             \
    }

#if PANEL_VECTORS == 2
#define EACH_WIDTH(F, tile, rows) F(tile, rows, 1) F(tile, rows, 2)
#else
#define EACH_WIDTH(F, tile, rows)                                                                  \
    F(tile, rows, 1) F(tile, rows, 2) F(tile, rows, 3) F(tile, rows, 4)
#endif

/* A vector of a block's scales, in a panel of that width. */
INLINE vf load_scales(const pt_words *w, int64_t block, int64_t width, int64_t column)
{
    if (!w->scales_pair)
        return v_load(w->scales + block * width + column);
    vu pairs = (vu)v_load(w->scales + (block >> 1) * width + column);
    return (vf)(block & 1 ? pairs & 0xffff0000 : pairs << 16);
}

/* One step of an inner loop, which reads `vectors` of weights at `w`. A tile of few rows is bound
 * by memory and is its panel's only one, so it fetches its own weights a little ahead instead. */
INLINE void prefetch_step(tile_run *run, const void *w, int rows, int vectors)
{
    enum { FEW_ROWS = 3, DISTANCE = 2048 };
    if (rows > FEW_ROWS) {
        __builtin_prefetch(run->ahead, 0, 2);
        run->ahead += run->ahead_step;
        return;
    }
    UNROLLED
    for (int at = 0; at < vectors * VECTOR_BYTES; at += CACHE_LINE)
        __builtin_prefetch((const char *)w + DISTANCE + at);
}

/* Applies the tail to a tile of floats, and stores it. Only its last vector may be partial. */
INLINE void finish_tile(const pt_gemm *call, int64_t row, int rows, int vectors, vf *sums)
{
    int64_t last = call->columns - (vectors - 1) * LANES;
    if (call->addend) {
        int64_t stride = call->addend_stride;
        const float *addend = call->addend + row * stride;
        EACH_ROW(r)
            EACH_VECTOR(v)
                sums[r * vectors + v] +=
                    v_load_upto(addend + r * stride + v * LANES, v + 1 < vectors ? LANES : last);
    }
    if (call->clamps) {
        vf low = v_splat(call->low), high = v_splat(call->high);
        EACH_ROW(r)
            EACH_VECTOR(v)
                sums[r * vectors + v] = v_clamp(sums[r * vectors + v], low, high);
    }
    int64_t stride = call->out_stride;
    float *out = call->out + row * stride;
    EACH_ROW(r)
        EACH_VECTOR(v)
            v_store_upto(out + r * stride + v * LANES, sums[r * vectors + v],
                         v + 1 < vectors ? LANES : last);
}

/* The tiles differ in height by at most one row, so that none is so short as to wait on latency.
 * `steps` counts the turns of one tile's inner loop. */
static inline void run_tiles(const variant_table variants, const void *call, int64_t rows,
                             int64_t columns, int64_t steps, pt_ahead ahead)
{
    int64_t tiles = (rows + TALLEST - 1) / TALLEST, width = (columns - 1) / LANES;
    int64_t height = rows / tiles, taller = rows % tiles;
    tile_run run = {0, taller * (height + 1), ahead.bytes ? ahead.start : call, 0};
    if (ahead.bytes && steps)
        run.ahead_step = pt_min(ahead.bytes / (tiles * steps), CACHE_LINE);
    if (taller)
        variants[height][width](call, &run);
    run.end = rows;
    variants[height - 1][width](call, &run);
}

#endif
