/* The float product of rows with a panel. Matmul, convolution and attention all come down to it. */
#include "cpu/loops/tiles.h"

typedef vf tile_sums[PT_TILE_ROWS * PANEL_VECTORS];

INLINE void add_products(const float *const *x, int64_t k, const float *w, int rows, int vectors,
                         tile_sums sums)
{
    vf weights[PANEL_VECTORS];
    EACH_VECTOR(v)
        weights[v] = v_load(w + v * LANES);
    EACH_ROW(r) {
        vf element = v_splat(x[r][k]);
        EACH_VECTOR(v)
            sums[r * vectors + v] = v_fma(element, weights[v], sums[r * vectors + v]);
    }
}

/* A narrow tile has so few products for each k that the loop's own instructions would count. */
INLINE int turn_depth(int64_t rows, int64_t vectors)
{
    return rows >= PT_TILE_ROWS - 1 && vectors <= 2 && LANES > 4 ? 4 : 1;
}

INLINE void accumulate(const pt_gemm *call, tile_run *run, int rows, int vectors, tile_sums sums)
{
    const int turn = turn_depth(rows, vectors), width = vectors * LANES;
    const float *w = call->w;
    const void *const *pieces = call->x.pieces + run->row;
    int64_t end = call->x.offset + call->x.depth;
    for (int64_t tap = 0; tap < call->x.taps; tap++) {
        const float *x[PT_TILE_ROWS];
        EACH_ROW(r)
            x[r] = pieces[tap * call->x.pitch + r];
        int64_t k = call->x.offset;
        for (; k + turn <= end; k = opaque(k + turn), w += turn * width) {
            prefetch_step(run, w, rows, vectors);
            UNROLLED
            for (int i = 0; i < turn; i++)
                add_products(x, k + i, w + i * width, rows, vectors, sums);
        }
        NOT_UNROLLED
        for (; turn > 1 && k < end; k = opaque(k + 1), w += width)
            add_products(x, k, w, rows, vectors, sums);
    }
}

INLINE void tile(const pt_gemm *call, tile_run *run, int rows, int vectors)
{
    tile_sums sums;
    EACH_VECTOR(v) {
        vf bias = call->bias ? v_load(call->bias + v * LANES) : v_splat(0);
        EACH_ROW(r)
            sums[r * vectors + v] = bias;
    }
    accumulate(call, run, rows, vectors, sums);
    finish_tile(call, run->row, rows, vectors, sums);
}

DEFINE_VARIANTS(tile);

static void gemm(const pt_gemm *call)
{
    int64_t turns = call->x.depth / turn_depth(PT_TILE_ROWS, pt_ceil_div(call->columns, LANES));
    run_tiles(tile_variants, call, call->x.count, call->columns, call->x.taps * turns, call->ahead);
}

INLINE void column_tile(const pt_gemm *call, int64_t row, int rows)
{
    vf sums[PT_TILE_ROWS];
    EACH_ROW(r)
        sums[r] = v_splat(0);
    int64_t depth = call->x.depth;
    for (int64_t tap = 0; tap < call->x.taps; tap++) {
        const float *x[PT_TILE_ROWS], *w = call->w + tap * depth;
        EACH_ROW(r)
            x[r] = (const float *)call->x.pieces[tap * call->x.pitch + row + r] + call->x.offset;
        int64_t k = 0;
        for (; k + LANES <= depth; k = opaque(k + LANES))
            EACH_ROW(r)
                sums[r] = v_fma(v_load(x[r] + k), v_load(w + k), sums[r]);
        if (k < depth)
            EACH_ROW(r)
                sums[r] =
                    v_fma(v_load_some(x[r] + k, depth - k), v_load_some(w + k, depth - k), sums[r]);
    }
    EACH_ROW(r) {
        float sum = v_sum(sums[r]) + (call->bias ? *call->bias : 0);
        if (call->addend)
            sum += call->addend[(row + r) * call->addend_stride];
        if (call->clamps)
            sum = v_clamp(v_splat(sum), v_splat(call->low), v_splat(call->high))[0];
        call->out[(row + r) * call->out_stride] = sum;
    }
}

static void gemm_column(const pt_gemm *shared)
{
    const pt_gemm call = *shared; /* A copy, which the stores cannot alias. */
    int64_t row = 0;
    for (; row + PT_TILE_ROWS <= call.x.count; row += PT_TILE_ROWS)
        column_tile(&call, row, PT_TILE_ROWS);
    for (; row < call.x.count; row++)
        column_tile(&call, row, 1);
}

INLINE vi unpack(vu words, int bits, int64_t k)
{
    if (bits == 8)
        return (vi)(words << (24 - 8 * (k & 3))) >> 24;
    return (vi)(words >> (8 * (k & 3) + (k & 4)) & 15);
}

INLINE void expand_bits(const pt_words *w, int bits, int64_t width, int64_t first, int64_t end,
                        float *out)
{
    for (int64_t start = first, stop; start < end; start = stop) {
        int64_t block = start / w->block;
        stop = pt_min(end, (block + 1) * w->block);
        for (int64_t column = 0; column < width; column += LANES) {
            const uint32_t *words = w->words + column;
            vf scale = load_scales(w, block, width, column);
            vf zero = v_load(w->zeros + (w->zeros_vary ? block * width : 0) + column);
            for (int64_t k = start; k < stop; k++) {
                vu word = (vu)v_load(words + (k >> (bits == 8 ? 2 : 3)) * width);
                v_store(out + (k - first) * width + column,
                        (v_to_float(unpack(word, bits, k)) - zero) * scale);
            }
        }
    }
}

static void expand(const pt_words *w, int64_t columns, int64_t first, int64_t count, float *out)
{
    int64_t width = (columns + LANES - 1) / LANES * LANES;
    if (w->bits == 8)
        expand_bits(w, 8, width, first, first + count, out);
    else
        expand_bits(w, 4, width, first, first + count, out);
}

const pt_float_loops PT_FOR_ISA(pt_float_loops) = {LANES, PANEL, gemm, gemm_column, expand};
