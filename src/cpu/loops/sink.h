/* The two ends of a tile of integer sums: what they start from, and the way out through a pt_sink.
 */
#ifndef PT_CPU_LOOPS_SINK_H
#define PT_CPU_LOOPS_SINK_H

#include "cpu/dots.h"
#include "cpu/loops/tiles.h"

typedef vi integer_tile[TALLEST][PANEL_VECTORS];

/* As `opaque`, for an address. */
INLINE const uint32_t *opaque_words(const uint32_t *words)
{
    __asm__ volatile("" : "+r"(words));
    return words;
}

INLINE vf load_term(const pt_sink *sink, int64_t column, int vector, pt_sink_term term)
{
    return v_load(sink->terms + PT_TERMS * (column + vector * LANES) + term * LANES);
}

INLINE void start_sums(const pt_sink *sink, int64_t column, int rows, int vectors,
                       integer_tile sums)
{
    EACH_VECTOR(v) {
        vi start = sink->terms ? (vi)load_term(sink, column, v, PT_TERM_START) : v_splat_int(0);
        EACH_ROW(r)
            sums[r][v] = start;
    }
}

/* Four vectors make one of bytes, so narrow rows go several at a time. */
INLINE void store_levels(const pt_sink *sink, int64_t column, int rows, int vectors,
                         integer_tile sums, uint8_t *out, int64_t stride)
{
    EACH_VECTOR(v) {
        vf scale = load_term(sink, column, v, PT_TERM_SCALE);
        vf bias = load_term(sink, column, v, PT_TERM_BIAS);
        EACH_ROW(r)
            sums[r][v] = v_round_int(v_fma(v_to_float(sums[r][v]), scale, bias));
    }
    const int together = 4 / vectors;
    const pt_level_range range = sink->range;
    UNROLLED
    for (int first = 0; first < rows; first += together) {
        vi four[4];
        UNROLLED
        for (int i = 0; i < 4; i++)
            four[i] = sums[pt_min(first + i / vectors % together, rows - 1)][i % vectors];
        vi bytes = v_levels(four, range);
        UNROLLED
        for (int i = 0; i < together; i++)
            if (first + i < rows)
                v_store_quarters(out + (first + i) * stride, bytes, i * vectors, vectors);
    }
}

static __attribute__((noinline)) void copy_rows(uint8_t *to, int64_t stride, const uint8_t *from,
                                                int rows, int64_t count)
{
    for (int r = 0; r < rows; r++, to += stride, from += PANEL)
        copy_bytes(to, from, count);
}

INLINE void sink_sums(const pt_sink *sink, int64_t row, int64_t column, int rows, int vectors,
                      integer_tile sums)
{
    int64_t stride = sink->stride, at = row * stride + column, count = sink->columns - column;
    if (!sink->terms) {
        int32_t *out = (int32_t *)sink->out + at;
        EACH_ROW(r)
            EACH_VECTOR(v)
                v_store(out + r * stride + v * LANES, (vf)sums[r][v]);
        return;
    }
    uint8_t *out = (uint8_t *)sink->out + at, spare[TALLEST * PANEL];
    bool is_whole = count >= vectors * LANES || row + rows <= sink->loose_rows;
    store_levels(sink, column, rows, vectors, sums, is_whole ? out : spare,
                 is_whole ? stride : PANEL);
    if (!is_whole)
        copy_rows(out, stride, spare, rows, count);
}

#endif
