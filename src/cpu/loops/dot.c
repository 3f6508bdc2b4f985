/* Integer products: 8-bit rows against panels of bytes or of nibbles. Every sum is exact. */
#include "cpu/loops/sink.h"

/* ---- Products ---- */

INLINE void add_word(const uint8_t *const *x, int64_t at, const uint32_t *w, int part, int rows,
                     int vectors, integer_tile sums)
{
    vi weights[PANEL_VECTORS];
    EACH_VECTOR(v)
        weights[v] = v_w_part((vi)v_load(w + v * LANES), part);
    EACH_ROW(r) {
        vi word = v_load_word(x[r] + at);
        EACH_VECTOR(v)
            sums[r][v] = v_dot_word(sums[r][v], word, weights[v]);
    }
}

INLINE void bytes_tile(const pt_dot *call, tile_run *run, int rows, int vectors)
{
    integer_tile sums;
    const uint8_t *x[PT_TILE_ROWS];
    int64_t depth = call->x.stride, plane = call->x.plane, k = 0, start = run->row * depth;
    EACH_ROW(r) {
        x[r] = call->x.bytes + start;
        start = opaque(start + depth);
    }
    start_sums(&call->sink, 0, rows, vectors, sums);
    const uint32_t *w = call->w.words;
    do {
        prefetch_step(run, w, rows, vectors);
        add_word(x, k, w, 0, rows, vectors, sums);
        /* The weights are loaded again, since both parts' would not fit in the registers. */
        if (DOT_PARTS > 1)
            add_word(x, opaque(k + plane), opaque_words(w), 1, rows, vectors, sums);
        w += vectors * LANES;
        k = opaque(k + PT_WORD_BYTES);
    } while (k < depth);
    sink_sums(&call->sink, run->row, 0, rows, vectors, sums);
}

DEFINE_VARIANTS(bytes_tile);

/* The partial sums of one run, from k to `end`. */
INLINE void dot_run(const uint8_t *const *x, const uint32_t *w, int64_t width, int64_t k,
                    int64_t end, tile_run *run, int rows, int vectors, integer_tile partial)
{
    EACH_ROW(r)
        EACH_VECTOR(v)
            partial[r][v] = v_splat_int(0);
    for (; k < end; k = opaque(k + 8), w += width) {
        prefetch_step(run, w, rows, vectors);
        UNROLLED
        for (int half = 0; half < 2; half++) {
            vi weights[PANEL_VECTORS];
            EACH_VECTOR(v)
                weights[v] = (vi)((vu)v_load(w + v * LANES) >> 4 * half & 0x0f0f0f0f);
            EACH_ROW(r) {
                vi word = v_load_word(x[r] + k + 4 * half);
                EACH_VECTOR(v)
                    partial[r][v] = v_dot_nibbles(partial[r][v], word, weights[v]);
            }
        }
    }
}

/* The registers go to the integer sums of a run, so the float sums stay in the result's memory. */
INLINE void nibble_columns(const pt_dot *call, tile_run *run, int rows, int vectors, int64_t column,
                           int64_t width)
{
    const int64_t depth = call->x.stride, length = call->x.run;
    const int64_t stride = call->sink.stride, runs = depth / length;
    float *out = (float *)call->sink.out + run->row * stride + column;
    const uint8_t *x[PT_TILE_ROWS];
    EACH_ROW(r) {
        x[r] = call->x.bytes + (run->row + r) * depth;
        EACH_VECTOR(v)
            v_store(out + r * stride + v * LANES, v_splat(0));
    }
    const int32_t *x_sums = call->x.sums + run->row * runs;
    const float *zeros = call->w.zeros + column;
    int64_t block = 0;
    for (int64_t k = 0, block_end = call->w.block; k < depth; k += length, x_sums++) {
        if (k == block_end) {
            block_end += call->w.block;
            block++;
            zeros += call->w.zeros_vary ? width : 0;
        }
        integer_tile partial;
        dot_run(x, call->w.words + (k >> 3) * width + column, width, k, k + length, run, rows,
                vectors, partial);
        vf zero[PANEL_VECTORS], scale[PANEL_VECTORS];
        EACH_VECTOR(v) {
            zero[v] = -v_load(zeros + v * LANES);
            scale[v] = load_scales(&call->w, block, width, column + v * LANES);
        }
        int64_t at = 0;
        EACH_ROW(r) {
            vf x_sum = v_to_float(v_splat_int(x_sums[opaque(r * runs)]));
            EACH_VECTOR(v) {
                float *sum = out + at + v * LANES;
                vf exact = v_fma(x_sum, zero[v], v_to_float(v_widen_partial(partial[r][v])));
                v_store(sum, v_fma(exact, scale[v], v_load(sum)));
            }
            at = opaque(at + stride);
        }
    }
}

/* Layers of nibbles are wide, so their one narrower panel can go a vector at a time. All of its
 * variants are then the same code. */
INLINE void nibbles_tile(const pt_dot *call, tile_run *run, int rows, int vectors)
{
    int64_t width = (call->sink.columns + LANES - 1) & -LANES;
    if (vectors == PANEL_VECTORS)
        nibble_columns(call, run, rows, vectors, 0, PANEL);
    for (int64_t column = 0; vectors < PANEL_VECTORS && column < width; column += LANES)
        nibble_columns(call, run, rows, 1, column, width);
}

DEFINE_VARIANTS(nibbles_tile);

static void dot(const pt_dot *call)
{
    run_tiles(call->w.bits == 8 ? bytes_tile_variants : nibbles_tile_variants, call, call->x.rows,
              call->sink.columns, call->x.stride * call->w.bits / 32, call->ahead);
}

/* ---- Staging ---- */

INLINE void copy_pieces(pt_rows x, int size, uint8_t *out, int64_t stride)
{
    for (int64_t tap = 0; tap < x.taps; tap++) {
        const void *const *pieces = x.pieces + tap * x.pitch;
        uint8_t *to = out + tap * x.depth;
        for (int64_t r = 0; r < x.count; r++, to += stride)
            copy_by(to, (const uint8_t *)pieces[r] + x.offset, x.depth, size);
    }
}

static void gather_rows(const pt_rows *x, uint8_t flip, uint8_t *start, int64_t stride)
{
    int64_t count = x->count;
    uint32_t padding = flip * 0x01010101U; /* Zeros, once flipped. */
    for (int64_t at = x->taps * x->depth / 4 * 4; at < stride; at += 4)
        for (int64_t r = 0; r < count; r++)
            memcpy(start + r * stride + at, &padding, sizeof padding);

    /* Pieces are often a few bytes, where a call to memcpy would cost more than their products. */
    UNROLLED
    for (int size = VECTOR_BYTES; size > 0; size /= 2)
        if (x->depth >= size) {
            copy_pieces(*x, size, start, stride);
            return;
        }
}

/* Every move is `size` bytes, and what it writes beyond its piece is replaced by the next. */
INLINE void copy_spaced(pt_staging call, int size, int64_t stride)
{
    uint32_t padding = call.flip * 0x01010101U;
    int64_t depth = call.x.depth, length = call.x.taps * depth;
    for (int64_t r = 0; r < call.x.count; r++) {
        const uint8_t *from = call.x.pieces[r];
        uint8_t *to = call.room + r * stride, *end = to + length;
        do {
            memcpy(to, from, size);
            for (int64_t at = size; size == VECTOR_BYTES && at < depth; at += size)
                memcpy(to + at, from + at, size);
            from += call.piece_step;
        } while ((to += depth) < end);
        memcpy(end, &padding, sizeof padding);
    }
}

static void gather_spaced(const pt_staging *call, int64_t stride)
{
    UNROLLED
    for (int size = 8; size < VECTOR_BYTES; size *= 2)
        if (call->x.depth <= size) {
            copy_spaced(*call, size, stride);
            return;
        }
    copy_spaced(*call, VECTOR_BYTES, stride);
}

/* The sum of each lane's four bytes. */
INLINE vi word_sums(vi bytes, bool is_signed)
{
    vi sums = v_splat_int(0), ones = v_splat_byte(1);
    UNROLLED
    for (int part = 0; part < DOT_PARTS; part++)
        sums = v_dot(sums, v_x_part(is_signed ? ones : bytes, part),
                     v_w_part(is_signed ? bytes : ones, part));
    return sums;
}

static void sum_runs(const uint8_t *bytes, vi flips, bool is_signed, const pt_staged *x)
{
    int64_t words = x->run / 4, all = x->rows * x->stride / 4;
    int32_t *sum = x->sums;
    for (int64_t start = 0; start < all; start += words) {
        vi sums = v_splat_int(0);
        for (int64_t at = 0; at < words; at += LANES) {
            vi some = (vi)v_load_upto(bytes + 4 * (start + at), words - at) ^ flips;
            sums += word_sums(some & (v_lane_numbers() < (int32_t)(words - at)), is_signed);
        }
        *sum++ = (int32_t)v_sum(v_to_float(sums)); /* Exact, since it is below 2^24. */
    }
}

INLINE void store_parts(uint8_t *to, vi bytes, int64_t plane)
{
    bool splits = DOT_PARTS > 1 && plane;
    v_store(to, (vf)(splits ? v_x_part(bytes, 0) : bytes));
    if (splits)
        v_store(to + plane, (vf)v_x_part(bytes, 1));
}

/* Gathers and converts in one pass, where every piece is whole words and at least a vector. */
static void convert_pieces(pt_rows x, vi flips, uint8_t *out, int64_t plane)
{
    for (int64_t r = 0; r < x.count; r++)
        for (int64_t tap = 0; tap < x.taps; tap++, out += x.depth) {
            const uint8_t *from = (const uint8_t *)x.pieces[tap * x.pitch + r] + x.offset;
            int64_t last = x.depth - VECTOR_BYTES;
            for (int64_t at = 0; at < last; at += VECTOR_BYTES)
                store_parts(out + at, (vi)v_load(from + at) ^ flips, plane);
            store_parts(out + last, (vi)v_load(from + last) ^ flips, plane);
        }
}

static void convert_block(const uint8_t *from, int64_t size, vi flips, uint8_t *to, int64_t plane)
{
    int64_t at = 0;
    for (; at + VECTOR_BYTES <= size; at += VECTOR_BYTES)
        store_parts(to + at, (vi)v_load(from + at) ^ flips, plane);
    if (at < size)
        store_parts(to + at, (vi)v_load_some(from + at, (size - at) / PT_WORD_BYTES) ^ flips,
                    plane);
}

static void stage(const pt_staging *call, pt_staged *out)
{
    const pt_rows *x = &call->x;
    vi flips = v_splat_byte(call->flip);
    int64_t size = out->rows * out->stride;
    out->plane = call->bits == 8 && DOT_PARTS > 1 ? (size + VECTOR_BYTES - 1) & -VECTOR_BYTES : 0;
    const uint8_t *from = out->bytes = call->room;
    if (call->is_dense) {
        from = (const uint8_t *)x->pieces[0] + x->offset;
    } else if (call->piece_step) {
        gather_spaced(call, out->stride);
    } else if (out->sums || x->depth < VECTOR_BYTES || x->depth % PT_WORD_BYTES) {
        gather_rows(x, call->flip, call->room, out->stride);
    } else {
        convert_pieces(*x, flips, call->room, out->plane);
        return;
    }
    if (out->sums)
        sum_runs(from, flips, call->bits != 8 || DOT_TAKES_SIGNED, out);
    if (call->flip || out->plane)
        convert_block(from, size, flips, call->room, out->plane);
    else
        out->bytes = from;
}

/* ---- Residual sums ---- */

INLINE vi sum_levels(const pt_level_sum *call, const uint8_t *a, const uint8_t *b, bool b_is_signed)
{
    vi four[4];
    UNROLLED
    for (int i = 0; i < 4; i++) {
        vf first = v_to_float(v_load_uint8(a + i * LANES));
        vf second = v_to_float(v_load_bytes_upto(b + i * LANES, b_is_signed, LANES));
        vf rest = v_fma(second, v_splat(call->b_scale), v_splat(call->offset));
        four[i] = v_round_int(v_fma(first, v_splat(call->a_scale), rest));
    }
    return v_levels(four, call->range);
}

INLINE void add_levels_as(pt_level_sum call, bool b_is_signed)
{
    for (int64_t row = 0; row < call.rows; row++) {
        const uint8_t *a = call.a + row * call.columns, *b = call.b + row * call.b_stride;
        uint8_t *out = call.out + row * call.out_stride;
        int64_t at = 0;
        for (; at + VECTOR_BYTES <= call.columns; at += VECTOR_BYTES)
            v_store(out + at, (vf)sum_levels(&call, a + at, b + at, b_is_signed));
        if (at == call.columns)
            continue;
        uint8_t some[VECTOR_BYTES] = {0};
        copy_bytes(some, b + at, call.columns % VECTOR_BYTES);
        v_store(some, (vf)sum_levels(&call, a + at, some, b_is_signed));
        copy_bytes(out + at, some, call.columns % VECTOR_BYTES);
    }
}

static void add_levels(const pt_level_sum *shared)
{
    pt_level_sum call = *shared;
    if (call.b_stride == call.columns && call.out_stride == call.columns) {
        call.columns *= call.rows;
        call.rows = 1;
    }
    if (call.b_is_signed)
        add_levels_as(call, true);
    else
        add_levels_as(call, false);
}

const pt_dot_loops PT_FOR_ISA(pt_dot_loops) = {DOT_PARTS, DOT_TAKES_SIGNED, stage, dot, add_levels};
