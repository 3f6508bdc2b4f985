/* What the loops over staged slices share: tiles of up to 12 rows by 2 vectors.
 *
 * Staged rows are a constant distance apart, so one pointer reaches all of a tile's. Each element
 * of x is broadcast by the instruction that uses it, which costs no slot in an arithmetic unit. The
 * compilers would sooner keep it in a register, so those instructions are written out. */
#ifndef PT_CPU_X86_SLICES_H
#define PT_CPU_X86_SLICES_H

#define PT_SIMD_HEADER "cpu/x86/avx512.h"
#include "cpu/loops/tiles.h"

enum { TALLEST_TILE = 12, SLICE_VECTORS = 2, STEP_WORDS = 6 };

typedef vf slice_sums[TALLEST_TILE * SLICE_VECTORS];

/* As prefetch_step, for a step of STEP_WORDS. */
INLINE void prefetch_words(tile_run *run, const float *w, int rows, int vectors)
{
    enum { FEW_ROWS = 4, LINES = 3, DISTANCE = 2048 };
    if (rows <= FEW_ROWS) {
        UNROLLED
        for (int i = 0; i < STEP_WORDS * vectors; i++)
            __builtin_prefetch((const char *)(w + i * LANES) + DISTANCE);
        return;
    }
    UNROLLED
    for (int i = 0; i < LINES; i++) {
        __builtin_prefetch(run->ahead, 0, 2);
        run->ahead += run->ahead_step;
    }
}

static inline tile_run begin_run(const pt_gemm *call, int64_t words)
{
    int64_t fetches = call->x.count / TALLEST_TILE * (words / 2);
    if (!call->ahead.bytes || !fetches)
        return (tile_run){.ahead = (const char *)call};
    return (tile_run){0, 0, call->ahead.start, pt_min(call->ahead.bytes / fetches, CACHE_LINE)};
}

#define DEFINE_SLICE_VARIANTS(tile)                                                                \
    EACH_SLICE_HEIGHT(DEFINE_SLICE_WIDTHS, tile)                                                   \
    static const slice_variant tile##_variants[] = {EACH_SLICE_HEIGHT(LIST_SLICE_WIDTHS, tile)}

#define EACH_SLICE_HEIGHT(F, tile) F(tile, 12) F(tile, 8) F(tile, 4) F(tile, 2) F(tile, 1)
#define DEFINE_SLICE_WIDTHS(tile, rows) DEFINE_VARIANT(tile, rows, 1) DEFINE_VARIANT(tile, rows, 2)
#define LIST_SLICE_WIDTHS(tile, rows) {rows, {tile##_##rows##x1, tile##_##rows##x2}},

typedef struct slice_variant {
    int64_t rows;
    tile_variant widths[SLICE_VECTORS];
} slice_variant;

/* Takes the run on to row `end`, with the tallest tiles first. */
static inline void run_slice_tiles(const slice_variant *variant, const pt_gemm *call, tile_run *run,
                                   int64_t end)
{
    for (; run->row < end; variant++) {
        if (end - run->row < variant->rows)
            continue;
        run->end = end - variant->rows + 1;
        variant->widths[call->columns > LANES](call, run);
    }
}

/* Copies `depth` elements of a row, from `start` in piece `tap` on, and pads them with zeros to
 * `padded`. It may write a vector more. Returns sums of their squares. */
INLINE vf gather_row(const pt_rows *x, int64_t row, int64_t tap, int64_t start, int64_t depth,
                     int64_t padded, float *out)
{
    vf squares = v_splat(0), more = squares;
    for (int64_t done = 0, count; done < depth; done += count, tap++, start = 0) {
        const float *piece = (const float *)x->pieces[tap * x->pitch + row] + x->offset + start;
        count = pt_min(x->depth - start, depth - done);
        int64_t k = 0;
        for (; k + 2 * LANES <= count; k += 2 * LANES) {
            vf a = v_load(piece + k), b = v_load(piece + k + LANES);
            v_store(out + done + k, a);
            v_store(out + done + k + LANES, b);
            squares = v_fma(a, a, squares);
            more = v_fma(b, b, more);
        }
        for (; k < count; k += LANES) {
            vf a = v_load_upto(piece + k, count - k);
            v_store(out + done + k, a);
            squares = v_fma(a, a, squares);
        }
    }
    for (int64_t k = depth; k < padded; k += LANES)
        v_store(out + k, v_splat(0));
    return squares + more;
}

#endif
