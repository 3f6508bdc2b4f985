/* Typed loops over strided elements. They are bound by memory, so one build serves every ISA. */
#include "cpu/strided.h"

#include "base/checked.h"

#include <stdlib.h>
#include <string.h>

/* ---- Copying ---- */

typedef uint32_t quad __attribute__((vector_size(16)));

static inline quad load_quad(const uint32_t *from)
{
    quad q;
    memcpy(&q, from, sizeof q);
    return q;
}

static inline void store_quad(uint32_t *to, quad q)
{
    memcpy(to, &q, sizeof q);
}

static inline quad zip_low(quad a, quad b)
{
    return (quad){a[0], b[0], a[1], b[1]};
}

static inline quad zip_high(quad a, quad b)
{
    return (quad){a[2], b[2], a[3], b[3]};
}

static inline void store_transposed(uint32_t *to, int64_t to_row, quad a, quad b, quad c, quad d)
{
    store_quad(to, zip_low(zip_low(a, c), zip_low(b, d)));
    store_quad(to + to_row, zip_high(zip_low(a, c), zip_low(b, d)));
    store_quad(to + 2 * to_row, zip_low(zip_high(a, c), zip_high(b, d)));
    store_quad(to + 3 * to_row, zip_high(zip_high(a, c), zip_high(b, d)));
}

static inline void transpose_four(uint32_t *to, int64_t to_row, const uint32_t *from,
                                  int64_t from_column)
{
    store_transposed(to, to_row, load_quad(from), load_quad(from + from_column),
                     load_quad(from + 2 * from_column), load_quad(from + 3 * from_column));
}

/* In bands of a cache line's worth of rows. Both counts are 4 or more, and a last group of four
 * overlaps the one before it. */
static __attribute__((noinline)) void transpose_words(uint32_t *to, int64_t to_row,
                                                      const uint32_t *from, int64_t from_column,
                                                      int64_t rows, int64_t columns)
{
    enum { BAND = 16 };
    for (int64_t band = 0; band < rows; band += BAND)
        for (int64_t across = 0; across < columns; across += 4) {
            int64_t c = pt_min(across, columns - 4), r = band;
            const uint32_t *source = from + c * from_column;
            if (band + BAND <= rows) {
#pragma GCC unroll 4
                for (int i = 0; i < BAND; i += 4)
                    transpose_four(to + (r + i) * to_row + c, to_row, source + r + i, from_column);
                continue;
            }
            for (; r < rows; r += 4) {
                int64_t last = pt_min(r, rows - 4);
                transpose_four(to + last * to_row + c, to_row, source + last, from_column);
            }
        }
}

/* Interleaves two or three planes, as a picture's channels are. Each pixel is written as four
 * words, of which the next pixel overwrites the extra ones. Returns the pixels that it has done. */
static int64_t interleave_words(uint32_t *to, const uint32_t *from, int64_t plane, int64_t pixels,
                                int64_t planes)
{
    int64_t done = 0;
    for (; done + 4 < pixels; done += 4) {
        quad a = load_quad(from + done), b = load_quad(from + plane + done);
        quad c = load_quad(from + (planes - 1) * plane + done);
        store_transposed(to + done * planes, planes, a, b, c, c);
    }
    return done;
}

/* Each row is one word throughout. There are 4 columns or more. */
static void spread_words(uint32_t *to, int64_t to_row, const uint32_t *from, int64_t from_row,
                         int64_t rows, int64_t columns)
{
    for (int64_t r = 0; r < rows; r++) {
        uint32_t word;
        memcpy(&word, from + r * from_row, sizeof word);
        quad words = {word, word, word, word};
        for (int64_t c = 0; c < columns - 4; c += 4)
            store_quad(to + r * to_row + c, words);
        store_quad(to + r * to_row + columns - 4, words);
    }
}

static inline __attribute__((always_inline)) void
copy_elements(pt_matrix to, pt_matrix from, int64_t rows, int64_t columns, int64_t size)
{
    for (int64_t r = 0; r < rows; r++) {
        char *target = (char *)to.data + (to.position + r * to.row) * size;
        const char *source = (const char *)from.data + (from.position + r * from.row) * size;
#pragma GCC unroll 4
        for (int64_t c = 0; c < columns; c++)
            memcpy(target + c * to.column * size, source + c * from.column * size, (size_t)size);
    }
}

static pt_matrix transposed(pt_matrix m)
{
    return (pt_matrix){m.data, m.position, m.column, m.row};
}

static void copy_each(pt_matrix to, pt_matrix from, int64_t rows, int64_t columns, size_t size)
{
    switch (size) {
    case 1: copy_elements(to, from, rows, columns, 1); break;
    case 2: copy_elements(to, from, rows, columns, 2); break;
    case 4: copy_elements(to, from, rows, columns, 4); break;
    default: copy_elements(to, from, rows, columns, 8); break;
    }
}

void pt_copy_matrix(pt_matrix to, pt_matrix from, int64_t rows, int64_t columns, size_t size)
{
    enum { FEW = 8 };
    if (rows == 0 || columns == 0)
        return;
    int64_t width = (int64_t)size;
    void *target = (char *)to.data + to.position * width;
    const void *source = (const char *)from.data + from.position * width;
    bool fills_words = size == 4 && to.column == 1 && columns >= 4;
    if (to.column == 1 && from.column == 1 && columns >= FEW) {
        for (int64_t r = 0; r < rows; r++)
            memcpy((char *)target + r * to.row * width, (const char *)source + r * from.row * width,
                   (size_t)columns * size);
    } else if (fills_words && from.column == 0) {
        spread_words(target, to.row, source, from.row, rows, columns);
    } else if (fills_words && from.row == 1 && rows >= 4) {
        transpose_words(target, to.row, source, from.column, rows, columns);
    } else if (size == 4 && to.column == 1 && to.row == columns && from.row == 1 &&
               (columns == 2 || columns == 3)) {
        int64_t done = interleave_words(target, source, from.column, rows, columns);
        to.position += done * columns;
        from.position += done;
        copy_each(to, from, rows - done, columns, size);
    } else if (columns < FEW && rows > columns) {
        copy_each(transposed(to), transposed(from), columns, rows, size);
    } else {
        copy_each(to, from, rows, columns, size);
    }
}

/* ---- Runs ---- */

#define LOAD_AS(type, element)                                                                     \
    for (int64_t i = 0; i < run.count; i++) {                                                      \
        type value = ((const type *)run.tensor->data)[run.position + i * run.stride];              \
        element;                                                                                   \
    }                                                                                              \
    return

#define STORE_AS(type, element)                                                                    \
    for (int64_t i = 0; i < run.count; i++)                                                        \
        ((type *)run.tensor->data)[run.position + i * run.stride] = (type)(element);               \
    return

/* The exponent is moved by a multiplication, which gets subnormals right as well. */
static inline float widen_half(uint16_t half)
{
    enum { SIGN = 0x8000, INFINITE = 0x7c00 };
    union {
        uint32_t bits;
        float value;
    } wide = {(uint32_t)(half & SIGN) << 16 | (uint32_t)(half & ~SIGN) << 13};
    return (half & INFINITE) == INFINITE ? pt_f16_to_f32(half) : wide.value * 0x1p112F;
}

void pt_load_floats(pt_run run, float *out)
{
    switch (run.tensor->dtype) {
    case PTERON_FLOAT32: LOAD_AS(float, out[i] = value);
    case PTERON_FLOAT16: LOAD_AS(uint16_t, out[i] = widen_half(value));
    case PTERON_BFLOAT16: LOAD_AS(uint16_t, out[i] = pt_bf16_to_f32(value));
    case PTERON_INT8: LOAD_AS(int8_t, out[i] = value);
    case PTERON_UINT8: LOAD_AS(uint8_t, out[i] = value);
    default:
        for (int64_t i = 0; i < run.count; i++)
            out[i] = (float)pt_tensor_load_real(run.tensor, run.position + i * run.stride);
    }
}

/* Eight nibbles at a time, spread to a byte each. Returns how many it has done. */
static int64_t load_nibbles(const uint8_t *from, int64_t count, bool is_signed, uint8_t *out)
{
    for (int64_t i = 0; i + 8 <= count; i += 8) {
        uint32_t word;
        memcpy(&word, from + i / 2, sizeof word);
        uint64_t bytes = (word | (uint64_t)word << 16) & 0x0000ffff0000ffff;
        bytes = (bytes | bytes << 8) & 0x00ff00ff00ff00ff;
        bytes = (bytes | bytes << 4) & 0x0f0f0f0f0f0f0f0f;
        bytes |= is_signed ? (bytes & 0x0808080808080808) * 0x1e : 0;
        memcpy(out + i, &bytes, sizeof bytes);
    }
    return count / 8 * 8;
}

void pt_load_bytes(pt_run run, uint8_t *out)
{
    const uint8_t *data = run.tensor->data;
    int bits = pteron_dtype_bits(run.tensor->dtype);
    if (bits == 8) {
        pt_copy_matrix((pt_matrix){out, 0, 0, 1},
                       (pt_matrix){run.tensor->data, run.position, 0, run.stride}, 1, run.count, 1);
        return;
    }
    int sign = (int)-pt_dtype_min(run.tensor->dtype), mask = (1 << bits) - 1;
    int64_t i = 0;
    if (bits == 4 && run.stride == 1 && run.position % 2 == 0)
        i = load_nibbles(data + run.position / 2, run.count, sign, out);
    for (; i < run.count; i++) {
        int64_t bit = (run.position + i * run.stride) * bits;
        out[i] = (uint8_t)(((data[bit >> 3] >> (bit & 7) & mask) ^ sign) - sign);
    }
}

void pt_load_numbers(pt_run run, pt_number *out)
{
    switch (run.tensor->dtype) {
    case PTERON_FLOAT32: LOAD_AS(float, out[i].f = value);
    case PTERON_FLOAT64: LOAD_AS(double, out[i].f = value);
    case PTERON_INT8: LOAD_AS(int8_t, out[i].i = value);
    case PTERON_INT16: LOAD_AS(int16_t, out[i].i = value);
    case PTERON_UINT16: LOAD_AS(uint16_t, out[i].i = value);
    case PTERON_INT32: LOAD_AS(int32_t, out[i].i = value);
    case PTERON_UINT32: LOAD_AS(uint32_t, out[i].i = value);
    case PTERON_INT64:
    case PTERON_UINT64: LOAD_AS(int64_t, out[i].i = value);
    case PTERON_BOOL:
    case PTERON_UINT8: LOAD_AS(uint8_t, out[i].i = value);
    default:
        for (int64_t i = 0; i < run.count; i++)
            out[i] = pt_tensor_load(run.tensor, run.position + i * run.stride);
    }
}

void pt_store_numbers(pt_run run, const pt_number *numbers)
{
    switch (run.tensor->dtype) {
    case PTERON_FLOAT32: STORE_AS(float, numbers[i].f);
    case PTERON_FLOAT64: STORE_AS(double, numbers[i].f);
    case PTERON_INT32: STORE_AS(uint32_t, numbers[i].i);
    case PTERON_INT64: STORE_AS(int64_t, numbers[i].i);
    case PTERON_INT8:
    case PTERON_UINT8: STORE_AS(uint8_t, numbers[i].i);
    default:
        for (int64_t i = 0; i < run.count; i++)
            pt_tensor_store(run.tensor, run.position + i * run.stride, numbers[i]);
    }
}

/* ---- Grids ---- */

pt_grid pt_grid_over(int rank, const int64_t *shape)
{
    pt_grid grid = {.rank = rank};
    memcpy(grid.shape, shape, (size_t)rank * sizeof *shape);
    return grid;
}

void pt_grid_add(pt_grid *grid, const int64_t *strides)
{
    memcpy(grid->stride[grid->operands++], strides, (size_t)grid->rank * sizeof *strides);
}

static void copy_axis(pt_grid *to, int place, const pt_grid *from, int axis)
{
    to->shape[place] = from->shape[axis];
    for (int i = 0; i < from->operands; i++)
        to->stride[i][place] = from->stride[i][axis];
}

static bool continues(const pt_grid *grid, int outer, int inner)
{
    for (int i = 0; i < grid->operands; i++)
        if (grid->stride[i][outer] != grid->stride[i][inner] * grid->shape[inner])
            return false;
    return true;
}

void pt_grid_merge(pt_grid *grid)
{
    int rank = 0;
    for (int axis = 0; axis < grid->rank; axis++) {
        if (grid->shape[axis] == 1)
            continue;
        int64_t outer = rank && continues(grid, rank - 1, axis) ? grid->shape[--rank] : 1;
        copy_axis(grid, rank, grid, axis);
        grid->shape[rank++] *= outer;
    }
    grid->rank = rank;
}

/* An axis along which some operand is contiguous, where it is not along the last. Otherwise -1. */
static int transposing_axis(const pt_grid *grid)
{
    int last = grid->rank - 1;
    for (int i = 1; i < grid->operands; i++)
        for (int axis = 0; axis < last && llabs(grid->stride[i][last]) > 1; axis++)
            if (grid->stride[i][axis] == 1)
                return axis;
    return -1;
}

/* The axis that the rows run along: the natural one, unless its blocks would be tiny. */
static int row_axis(const pt_grid *grid, int natural)
{
    enum { TINY = 64 };
    int last = grid->rank - 1, best = natural;
    for (int axis = 0; axis < last && grid->shape[natural] * grid->shape[last] < TINY; axis++)
        best = grid->shape[axis] > grid->shape[best] ? axis : best;
    return best;
}

void pt_grid_plan(pt_grid *grid)
{
    enum { BLOCK = 4096, SQUARE = 64 };
    pt_grid_merge(grid);
    const pt_grid unit = {.operands = grid->operands, .shape = {1}};
    for (; grid->rank < 2; grid->rank++) {
        copy_axis(grid, 1, grid, 0);
        copy_axis(grid, 0, &unit, 0);
    }
    const pt_grid merged = *grid;
    int last = grid->rank - 1, across = transposing_axis(grid);
    int rows = row_axis(grid, across < 0 ? last - 1 : across);
    for (int axis = rows; axis < last; axis++)
        copy_axis(grid, axis, &merged, axis + 1 < last ? axis + 1 : rows);

    int64_t height = pt_max(grid->shape[last - 1], 1), width = pt_max(grid->shape[last], 1);
    grid->block_columns = pt_min(width, across < 0 ? BLOCK : BLOCK / pt_min(height, SQUARE));
    grid->block_rows = pt_min(height, BLOCK / grid->block_columns);
    grid->blocks = pt_ceil_div(grid->shape[last - 1], grid->block_rows) *
                   pt_ceil_div(grid->shape[last], grid->block_columns);
    for (int axis = 0; axis < last - 1; axis++)
        grid->blocks *= grid->shape[axis];
}

pt_grid_block pt_grid_locate(const pt_grid *grid, int64_t block)
{
    pt_grid_block found = {0};
    int last = grid->rank - 1;
    for (int axis = last; axis >= 0; axis--) {
        int64_t step = axis == last ? grid->block_columns : axis == last - 1 ? grid->block_rows : 1;
        int64_t steps = pt_ceil_div(grid->shape[axis], step), index = block % steps * step;
        block /= steps;
        if (axis >= last - 1)
            *(axis == last ? &found.columns : &found.rows) =
                pt_min(step, grid->shape[axis] - index);
        for (int i = 0; i < grid->operands; i++)
            found.position[i] += index * grid->stride[i][axis];
    }
    return found;
}
