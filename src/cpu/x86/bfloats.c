/* Products of x and w rounded to bfloat16, two k to a word, and summed in float32. */
#include "cpu/x86/slices.h"

enum { WORD_DEPTH = 2, STEP_DEPTH = WORD_DEPTH * STEP_WORDS };

/* The lanes of `low` and then those of `high`, rounded to even. */
INLINE __m512i narrow(vf low, vf high)
{
    return (__m512i)_mm512_cvtne2ps_pbh(high, low);
}

static void pack(const float *w, int64_t depth, int64_t width, float *out)
{
    __m512i interleaved = (__m512i)(v_lane_numbers() * 0x10001 + (LANES << 16));
    for (int64_t k = 0; k < pt_ceil_div(depth, STEP_DEPTH) * STEP_DEPTH; k += WORD_DEPTH)
        for (int64_t column = 0; column < width; column += LANES, out += LANES) {
            vf even = k < depth ? v_load(w + k * width + column) : v_splat(0);
            vf odd = k + 1 < depth ? v_load(w + (k + 1) * width + column) : v_splat(0);
            v_store(out, (vf)_mm512_permutexvar_epi16(interleaved, narrow(even, odd)));
        }
}

static void stage(const pt_rows *x, int64_t first, int64_t depth, float *out)
{
    _Alignas(vf) float wide[WORD_DEPTH * PT_STAGED_PITCH];
    int64_t steps = pt_ceil_div(depth, STEP_DEPTH), tap = first / x->depth,
            start = first % x->depth;
    int64_t padded = pt_ceil_div(steps * STEP_DEPTH, 2 * LANES) * 2 * LANES;
    for (int64_t row = 0; row < x->count; row++, out += PT_STAGED_PITCH) {
        gather_row(x, row, tap, start, depth, padded, wide);
        for (int64_t k = 0; k < padded; k += 2 * LANES)
            v_store(out + k / WORD_DEPTH, (vf)narrow(v_load(wide + k), v_load(wide + k + LANES)));
    }
}

INLINE vf add_pair(vf sum, vf w, const float *x)
{
    __asm__ volatile("vdpbf16ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(w), "m"(*x));
    return sum;
}

INLINE void tile(const pt_gemm *call, tile_run *run, int rows, int vectors)
{
    const float *x = call->staged + run->row * PT_STAGED_PITCH, *w = call->w;
    slice_sums sums;
    EACH_VECTOR(v)
        EACH_ROW(r)
            sums[r * vectors + v] = call->bias ? v_load(call->bias + v * LANES) : v_splat(0);
    for (int64_t k = 0; k < call->x.depth; k += STEP_DEPTH) {
        prefetch_words(run, w, rows, vectors);
        NOT_UNROLLED
        for (int i = 0; i < STEP_WORDS; i++, x++, w += vectors * LANES)
            EACH_VECTOR(v) {
                vf weights = v_load(w + v * LANES);
                EACH_ROW(r)
                    sums[r * vectors + v] =
                        add_pair(sums[r * vectors + v], weights, x + r * PT_STAGED_PITCH);
            }
    }
    finish_tile(call, run->row, rows, vectors, sums);
}

DEFINE_SLICE_VARIANTS(tile);

static void multiply(const pt_gemm *call)
{
    tile_run run = begin_run(call, call->x.depth / WORD_DEPTH);
    run_slice_tiles(tile_variants, call, &run, call->x.count);
}

const pt_slice_loops pt_bfloat_loops_avx512 = {
    "gemm_bf16", SLICE_VECTORS *LANES, WORD_DEPTH, STEP_DEPTH, 0, pack, stage, multiply};
