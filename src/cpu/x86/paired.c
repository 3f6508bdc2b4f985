/* Float products that keep both the multipliers and the adders busy, for processors on which those
 * are separate units. Winograd's identity of 1968,
 *
 *   x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1,
 *
 * gets two terms from one multiplication and two additions. The excess depends on a row alone or on
 * a column alone, and is summed beforehand. A third term is multiplied as usual, so three take the
 * time of two. Every other pair has its signs reversed, so that the excess cancels and does not
 * grow when all of x is positive.
 *
 * Adding x to w keeps the digits of both only if they are alike in size. So each row and column is
 * scaled by a power of two to about unit size. Those that this cannot make alike are multiplied
 * term by term: weights that are sparse or that ignore some input, and rows that are not finite. */
#include "cpu/x86/slices.h"

/* What comes before a staged row's elements, and in rows of the panel's width before its weights.
 */
enum { EXCESS, FACTOR, IS_PLAIN, TERMS, ROW_START = LANES };

/* Squares of this size neither overflow nor lose digits. */
#define LEAST_SQUARE 0x1p-80F
#define GREATEST_SQUARE 0x1p80F

enum { EXPONENT_SHIFT = 23, ONE_BITS = 127 << EXPONENT_SHIFT };

/* The power of two nearest to the root of a mean square. */
INLINE vf size_of(vf square)
{
    vu root = (((vu)square + ONE_BITS) >> 1) + (1 << (EXPONENT_SHIFT - 1));
    return (vf)(root >> EXPONENT_SHIFT << EXPONENT_SHIFT);
}

INLINE vf inverse_of(vf power_of_two)
{
    return (vf)(2U * ONE_BITS - (vu)power_of_two);
}

/* ---- Weights ---- */

/* Whether some k has next to no weight in any column, so that its x may be of any size. */
static bool ignores_an_input(const float *w, int64_t depth, int64_t width, float live_columns)
{
    for (int64_t k = 0; k < depth; k++, w += width) {
        vf sizes = v_abs(v_load(w)) + (width > LANES ? v_abs(v_load(w + LANES)) : v_splat(0));
        if (v_sum(sizes) < live_columns / 64)
            return true;
    }
    return false;
}

/* Scales a vector of columns. False if any is too sparse, or of no ordinary size. */
static bool pack_vector(const float *w, int64_t depth, int64_t width, float *out)
{
    vf sizes = v_splat(0), squares = sizes;
    for (int64_t k = 0; k < depth; k++) {
        vf weight = v_load(w + k * width);
        sizes += v_abs(weight);
        squares = v_fma(weight, weight, squares);
    }
    vf mean = sizes / (float)depth, square = squares / (float)depth;
    vi is_ordinary = (square > LEAST_SQUARE) & (square < GREATEST_SQUARE), is_zero = sizes == 0;
    vf factor = v_select(is_ordinary, size_of(square), v_splat(1)), scale = inverse_of(factor);

    vf excess = v_splat(0);
    float *to = out + TERMS * width;
    for (int64_t k = 0; k < depth; k += STEP_WORDS) {
        vf step[STEP_WORDS];
        UNROLLED
        for (int i = 0; i < STEP_WORDS; i++) {
            step[i] = k + i < depth ? v_load(w + (k + i) * width) * scale : v_splat(0);
            v_store(to + (k + i) * width, step[i]);
        }
        excess += v_fma(step[0], step[1], -step[3] * step[4]);
    }
    v_store(out + EXCESS * width, excess);
    v_store(out + FACTOR * width, v_select(is_zero, v_splat(0), factor));
    return !v_any(~(is_zero | (is_ordinary & (8 * mean * mean > square))));
}

static void pack(const float *w, int64_t depth, int64_t width, float *out)
{
    bool is_plain = false;
    float live_columns = 0;
    for (int64_t column = 0; column < width; column += LANES) {
        is_plain |= !pack_vector(w + column, depth, width, out + column);
        live_columns -= v_sum(v_to_float(v_load(out + FACTOR * width + column) != 0));
    }
    is_plain = is_plain || ignores_an_input(out + TERMS * width, depth, width, live_columns);
    for (int64_t column = 0; column < width; column++)
        out[IS_PLAIN * width + column] = is_plain;
}

/* ---- Rows ---- */

/* The row has zeros from its depth to a vector past `padded`. */
INLINE void balance_row(float *row, int64_t padded, float square)
{
    static const float signs[] = {1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0};
    bool is_ordinary = square > LEAST_SQUARE && square < GREATEST_SQUARE;
    vf factor = is_ordinary ? size_of(v_splat(square)) : v_splat(1), scale = inverse_of(factor);
    vf phases[] = {v_load(signs), v_load(signs + 4), v_load(signs + 2)}, excess = v_splat(0);
    float *x = row + ROW_START;
    vf here = v_load(x) * scale;
    for (int64_t k = 0; k < padded; k += LANES) {
        vf after = k + LANES < padded ? v_load(x + k + LANES) * scale : v_splat(0),
           sign = phases[0];
        vf next = (vf)_mm512_alignr_epi32((__m512i)after, (__m512i)here, 1);
        excess = v_fma(here * sign, next, excess);
        v_store(x + k, here);
        here = after;
        phases[0] = phases[1], phases[1] = phases[2], phases[2] = sign;
    }
    row[EXCESS] = v_sum(excess);
    row[FACTOR] = factor[0];
    row[IS_PLAIN] = !is_ordinary;
}

/* A few rows at a time go through each pass, which lets their long chains overlap. */
static void stage(const pt_rows *x, int64_t first, int64_t depth, float *out)
{
    enum { BATCH = 8 };
    int64_t padded = pt_ceil_div(depth, STEP_WORDS) * STEP_WORDS;
    int64_t tap = first / x->depth, start = first % x->depth;
    int64_t cleared = pt_ceil_div(padded, LANES) * LANES;
    float share = 1 / (float)depth, squares[BATCH];
    for (int64_t row = 0; row < x->count; row += BATCH, out += BATCH * PT_STAGED_PITCH) {
        int64_t count = pt_min(BATCH, x->count - row);
        for (int64_t i = 0; i < count; i++)
            squares[i] = v_sum(gather_row(x, row + i, tap, start, depth, cleared,
                                          out + i * PT_STAGED_PITCH + ROW_START));
        for (int64_t i = 0; i < count; i++)
            balance_row(out + i * PT_STAGED_PITCH, padded, squares[i] * share);
    }
}

/* ---- Products ---- */

#define ADD_THREE(combine, multiply, sum, x)                                                       \
    __asm__ volatile("vfmadd231ps %6%{1to16%}, %3, %0\n\t" combine                                 \
                     " %4%{1to16%}, %2, %%zmm30\n\t" combine                                       \
                     " %5%{1to16%}, %1, %%zmm31\n\t" multiply " %%zmm30, %%zmm31, %0"              \
                     : "+v"(sum)                                                                   \
                     : "v"(w0), "v"(w1), "v"(w2), "m"((x)[0]), "m"((x)[1]), "m"((x)[2])            \
                     : "xmm30", "xmm31")

INLINE void add_three(const float *x, const float *w, bool reverses, int rows, int vectors,
                      slice_sums sums)
{
    EACH_VECTOR(v) {
        vf w0 = v_load(w + v * LANES), w1 = v_load(w + (vectors + v) * LANES);
        vf w2 = v_load(w + (2 * vectors + v) * LANES);
        EACH_ROW(r) {
            vf sum = sums[r * vectors + v];
            if (reverses)
                ADD_THREE("vsubps", "vfnmadd231ps", sum, x + r * PT_STAGED_PITCH);
            else
                ADD_THREE("vaddps", "vfmadd231ps", sum, x + r * PT_STAGED_PITCH);
            sums[r * vectors + v] = sum;
        }
    }
}

/* A run of tiles, all paired or all plain. */
typedef struct paired_call {
    pt_gemm gemm;
    bool is_plain;
} paired_call;

INLINE void tile(const paired_call *paired, tile_run *run, int rows, int vectors)
{
    const pt_gemm *call = &paired->gemm;
    const int64_t width = vectors * LANES;
    const float *terms = call->staged + run->row * PT_STAGED_PITCH, *x = terms + ROW_START;
    const float *w = call->w + TERMS * width, *end = x + call->x.depth;
    slice_sums sums;
    if (paired->is_plain) {
        EACH_ROW(r)
            EACH_VECTOR(v)
                sums[r * vectors + v] = v_splat(0);
        for (; x < end; x++, w += width) {
            prefetch_step(run, w, rows, vectors);
            EACH_VECTOR(v)
                EACH_ROW(r)
                    sums[r * vectors + v] = v_fma(v_splat(x[r * PT_STAGED_PITCH]),
                                                  v_load(w + v * LANES), sums[r * vectors + v]);
        }
    } else {
        EACH_VECTOR(v)
            EACH_ROW(r)
                sums[r * vectors + v] = -v_load(call->w + EXCESS * width + v * LANES) -
                                        terms[r * PT_STAGED_PITCH + EXCESS];
        for (; x < end; x += STEP_WORDS, w += STEP_WORDS * width) {
            prefetch_words(run, w, rows, vectors);
            add_three(x, w, false, rows, vectors, sums);
            add_three(x + 3, w + 3 * width, true, rows, vectors, sums);
        }
    }
    terms = call->staged + opaque(run->row) * PT_STAGED_PITCH;
    EACH_VECTOR(v) {
        vf factor = v_load(call->w + FACTOR * width + v * LANES);
        vf bias = call->bias ? v_load(call->bias + v * LANES) : v_splat(0);
        EACH_ROW(r)
            sums[r * vectors + v] = v_fma(sums[r * vectors + v] * factor,
                                          v_splat(terms[r * PT_STAGED_PITCH + FACTOR]), bias);
    }
    finish_tile(call, run->row, rows, vectors, sums);
}

DEFINE_SLICE_VARIANTS(tile);

static bool is_plain_row(const pt_gemm *call, int64_t row)
{
    return call->staged[row * PT_STAGED_PITCH + IS_PLAIN] != 0;
}

static void multiply(const pt_gemm *call)
{
    bool is_plain = call->w[IS_PLAIN * (call->columns > LANES ? 2 : 1) * LANES] != 0;
    paired_call paired = {*call};
    tile_run run = begin_run(call, call->x.depth);
    while (run.row < call->x.count) {
        int64_t end = is_plain ? call->x.count : run.row + 1;
        paired.is_plain = is_plain || is_plain_row(call, run.row);
        while (end < call->x.count && is_plain_row(call, end) == paired.is_plain)
            end++;
        run_slice_tiles(tile_variants, &paired.gemm, &run, end);
    }
}

const pt_slice_loops pt_paired_loops_avx512 = {
    "gemm_paired", SLICE_VECTORS *LANES, 1, STEP_WORDS, TERMS, pack, stage, multiply};
