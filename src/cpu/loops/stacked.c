/* Depthwise convolution of bytes. Four lines are stacked into one of words, so that a dot product
 * covers four rows of the kernel at once and each channel keeps its lane. */
#define SHORT_TILES
#include "cpu/loops/sink.h"

INLINE void stack_vector(const uint8_t *const *lines, int64_t at, vi flips, uint32_t *out,
                         int64_t plane)
{
    vi bytes[PT_WORD_BYTES], words[PT_WORD_BYTES];
    UNROLLED
    for (int i = 0; i < PT_WORD_BYTES; i++)
        bytes[i] = (vi)v_load(lines[i] + at) ^ flips;
    v_stack(bytes, words);
    UNROLLED
    for (int part = 0; part < DOT_PARTS; part++)
        UNROLLED
    for (int i = 0; i < PT_WORD_BYTES; i++)
        v_store(out + part * plane + at + i * LANES, (vf)v_x_part(words[i], part));
}

/* For fewer bytes than a vector has. */
static __attribute__((noinline)) void stack_few(const uint8_t *const *lines, int64_t count,
                                                vi flips, uint32_t *out, int64_t plane)
{
    uint8_t bytes[PT_WORD_BYTES][VECTOR_BYTES] = {{0}};
    uint32_t words[DOT_PARTS * VECTOR_BYTES];
    for (int i = 0; i < PT_WORD_BYTES; i++)
        copy_bytes(bytes[i], lines[i], count);
    stack_vector((const uint8_t *[]){bytes[0], bytes[1], bytes[2], bytes[3]}, 0, flips, words,
                 VECTOR_BYTES);
    for (int part = 0; part < DOT_PARTS; part++)
        memcpy(out + part * plane, words + part * VECTOR_BYTES, (size_t)count * sizeof *out);
}

static void stack(const pt_stack *shared)
{
    const pt_stack call = *shared; /* A copy, which the stores cannot alias. */
    bool is_dense = true;
    for (int i = 0; i < PT_WORD_BYTES; i++)
        is_dense &= call.steps[i] == call.channels;
    int64_t runs = is_dense ? 1 : call.pixels;
    int64_t count = is_dense ? call.pixels * call.channels : call.channels;
    vi flips = v_splat_byte(call.flip);
    for (int64_t run = 0; run < runs; run++) {
        const uint8_t *lines[PT_WORD_BYTES];
        UNROLLED
        for (int i = 0; i < PT_WORD_BYTES; i++)
            lines[i] = call.lines[i] + run * call.steps[i];
        uint32_t *out = call.words + run * count;
        if (count < VECTOR_BYTES) {
            stack_few((const uint8_t *[]){lines[0], lines[1], lines[2], lines[3]}, count, flips,
                      out, call.plane);
            continue;
        }
        for (int64_t at = 0; at < count; at += VECTOR_BYTES)
            stack_vector(lines, pt_min(at, count - VECTOR_BYTES), flips, out, call.plane);
    }
}

/* Panels of one width. */
typedef struct panels {
    pt_stacked_line line;
    int64_t first, end; /* Columns. */
} panels;

INLINE void add_tap(const uint32_t *x, int64_t step, const uint32_t *w, int part, int rows,
                    int vectors, integer_tile sums)
{
    vi weights[PANEL_VECTORS];
    EACH_VECTOR(v)
        weights[v] = v_w_part((vi)v_load(w + v * LANES), part);
    EACH_ROW(r) {
        x = opaque_words(x);
        EACH_VECTOR(v)
            sums[r][v] = v_dot(sums[r][v], (vi)v_load(x + v * LANES), weights[v]);
        x += r + 1 < rows ? step : 0;
    }
}

INLINE void pixels_tile(const panels *call, tile_run *run, int rows, int vectors)
{
    const pt_stacked_line *line = &call->line;
    const uint32_t *w = line->w + call->first * line->taps;
    for (int64_t column = call->first; column < call->end; column += PANEL) {
        integer_tile sums;
        start_sums(&line->sink, column, rows, vectors, sums);
        const uint32_t *x = line->x + run->row * line->step + column;
        const int32_t *offset = line->offsets, *end = offset + line->taps;
        do {
            UNROLLED
            for (int part = 0; part < DOT_PARTS; part++)
                add_tap(x + *offset + part * line->plane, line->step, opaque_words(w), part, rows,
                        vectors, sums);
            w += vectors * LANES;
        } while (++offset < end);
        sink_sums(&line->sink, run->row, column, rows, vectors, sums);
    }
}

DEFINE_VARIANTS(pixels_tile);

static void convolve(const pt_stacked_line *line)
{
    int64_t columns = line->sink.columns, whole = columns / PANEL * PANEL;
    if (whole)
        run_tiles(pixels_tile_variants, &(panels){*line, 0, whole}, line->pixels, PANEL, 0,
                  (pt_ahead){0});
    if (whole < columns)
        run_tiles(pixels_tile_variants, &(panels){*line, whole, columns}, line->pixels,
                  columns - whole, 0, (pt_ahead){0});
}

const pt_stacked_loops PT_FOR_ISA(pt_stacked_loops) = {stack, convolve};
