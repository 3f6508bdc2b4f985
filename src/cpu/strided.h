/* Reading and moving strided elements, and cutting strided tensors into blocks. */
#ifndef PT_CPU_STRIDED_H
#define PT_CPU_STRIDED_H

#include "plan/forms.h"

/* A matrix whose element [r, c] is at position + r * row + c * column from `data`. */
typedef struct pt_matrix {
    void *data;
    int64_t position, row, column;
} pt_matrix;

/* Elements are of `size` bytes: 1, 2, 4 or 8. */
void pt_copy_matrix(pt_matrix to, pt_matrix from, int64_t rows, int64_t columns, size_t size);

/* `count` elements of a tensor, `stride` apart. */
typedef struct pt_run {
    const pt_tensor *tensor;
    int64_t position, stride, count;
} pt_run;

void pt_load_floats(pt_run run, float *out);      /* Of any real dtype. */
void pt_load_bytes(pt_run run, uint8_t *out);     /* Of a packed or 8-bit one, widened by sign. */
void pt_load_numbers(pt_run run, pt_number *out); /* As pt_tensor_load and pt_tensor_store do. */
void pt_store_numbers(pt_run run, const pt_number *numbers);

enum { PT_GRID_OPERANDS = 1 + PT_MAP_OPERANDS };

/* Operands of one shape, of which the first is the result. Once planned, the last two axes are the
 * rows and columns of blocks, and the columns are still along the result's last axis. */
typedef struct pt_grid {
    int rank, operands;
    int64_t shape[PT_MAX_RANK], stride[PT_GRID_OPERANDS][PT_MAX_RANK];
    int64_t block_rows, block_columns, blocks;
} pt_grid;

typedef struct pt_grid_block {
    int64_t rows, columns;
    int64_t position[PT_GRID_OPERANDS]; /* From each operand's first element. */
} pt_grid_block;

pt_grid pt_grid_over(int rank, const int64_t *shape);
void pt_grid_add(pt_grid *grid, const int64_t *strides);

/* Drops the axes of extent 1 and joins those that every operand crosses evenly. */
void pt_grid_merge(pt_grid *grid);

void pt_grid_plan(pt_grid *grid); /* Merges, and then chooses the blocks. */
pt_grid_block pt_grid_locate(const pt_grid *grid, int64_t block);

static inline pt_matrix pt_grid_matrix(const pt_grid *grid, const pt_grid_block *block, int operand,
                                       void *data, int64_t offset)
{
    const int64_t *last = &grid->stride[operand][grid->rank - 1];
    return (pt_matrix){data, offset + block->position[operand], last[-1], last[0]};
}

/* Where element number `index`, in row-major order, lies from the first. */
static inline int64_t pt_position_of(int64_t index, int rank, const int64_t *shape,
                                     const int64_t *stride)
{
    int64_t position = 0;
    for (int axis = rank - 1; axis > 0; axis--) {
        position += index % shape[axis] * stride[axis];
        index /= shape[axis];
    }
    return rank > 0 ? position + index * stride[0] : 0;
}

#endif
