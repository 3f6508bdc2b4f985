/* Conv and matmul as one thing: a batch of matrix products, rows by depth times depth by columns.
 *
 * A conv's rows are its output pixels, its depth is taps by channels, and its batch is its groups.
 * The weights come four columns at a time, in whatever dtype the file has. Bias, scales and zeros
 * have a row for each block of the depth, in which each group's columns are padded to four. */
#include "window.glsl"

OPERAND(W, OPERAND_X + PT_PRODUCT_W);
OPERAND(BIAS, OPERAND_X + PT_PRODUCT_BIAS);
OPERAND(X_SCALE, OPERAND_X + PT_PRODUCT_X_SCALE);
OPERAND(X_ZERO, OPERAND_X + PT_PRODUCT_X_ZERO);
OPERAND(W_SCALE, OPERAND_X + PT_PRODUCT_W_SCALE);
OPERAND(W_ZERO, OPERAND_X + PT_PRODUCT_W_ZERO);

OPTION(WIDE_X, PRODUCT_OPTION_WIDE_X, 0);
OPTION(AXES, PRODUCT_OPTION_AXES, 0);
OPTION(SIZE_0, PRODUCT_OPTION_SIZE + 0, 1);
OPTION(SIZE_1, PRODUCT_OPTION_SIZE + 1, 1);
OPTION(SIZE_2, PRODUCT_OPTION_SIZE + 2, 1);
OPTION(TRANSPOSED, PRODUCT_OPTION_TRANSPOSED, 0);
OPTION(BLOCKED, PRODUCT_OPTION_BLOCKED, 0);
OPTION(SPLIT, PRODUCT_OPTION_SPLIT, 0);

#define ROWS args[PRODUCT_ARG_ROWS]
#define COLUMNS args[PRODUCT_ARG_COLUMNS]
#define DEPTH args[PRODUCT_ARG_DEPTH]
#define GROUPS args[PRODUCT_ARG_GROUPS]
#define CHANNELS args[PRODUCT_ARG_CHANNELS]
#define QUADS ((COLUMNS + 3) >> 2)

/* One product of the batch: where its operands start, and its first row and group in the result. */
struct Matrix {
    int x, w, row, group;
};

Matrix matrix_of(int index)
{
    if (AXES != 0)
        return Matrix(index * CHANNELS, index * QUADS * args[PRODUCT_ARG_QUAD_STEP], 0, index);
    Matrix m = Matrix(0, 0, index * ROWS, 0);
    for (int axis = args[ARG_RANK] - 1; axis >= 0; axis--) {
        int coordinate = peel(index, table(axis, EXTENT_COLUMN));
        m.x += coordinate * table(axis, OPERAND_X);
        m.w += coordinate * table(axis, OPERAND_X + PT_PRODUCT_W);
    }
    return m;
}

/* ---- x ---- */

struct Row {
    int start;    /* Of the row, or of its image. */
    ivec3 corner; /* Where the first tap lies. */
    float zero;
};

Row row_of(Matrix m, int row)
{
    float zero = X_ZERO != 0 ? load_float(X_ZERO, row / args[PRODUCT_ARG_SCALED_ROWS]) : 0;
    if (AXES == 0)
        return Row(m.x + row * DEPTH, ivec3(0), zero);
    ivec3 at = peel_output(row), before = window(WINDOW_BEFORE);
    ivec3 corner = TRANSPOSED != 0 ? at + before : at * window(WINDOW_STRIDE) - before;
    return Row(m.x + input_pixel(row, ivec3(0)) * CHANNELS * GROUPS, corner, zero);
}

/* Where a tap's first channel is in x, or -1 if the tap meets padding. */
int tap_position(Row row, int tap)
{
    ivec3 at;
    at.z = peel(tap, SIZE_2);
    at.y = AXES == 3 ? peel(tap, SIZE_1) : tap;
    at.x = tap;
    at = row.corner + at * window(WINDOW_DILATION) * (TRANSPOSED != 0 ? -1 : 1);
    at.x = AXES == 3 ? at.x : 0;
    if (TRANSPOSED != 0) {
        ivec3 spread = at;
        at = max(spread, 0) / window(WINDOW_STRIDE);
        if (at * window(WINDOW_STRIDE) != spread)
            return -1;
    }
    return is_inside(at) ? row.start + input_pixel(0, at) * CHANNELS * GROUPS : -1;
}

int x_position(Row row, int k)
{
    if (AXES == 0)
        return row.start + k;
    int channel = peel(k, CHANNELS), position = tap_position(row, k);
    return position < 0 ? -1 : position + channel;
}

/* ---- w ---- */

int w_position(Matrix m, int k, int quad)
{
    return m.w + quad * args[PRODUCT_ARG_QUAD_STEP] + k * args[PRODUCT_ARG_DEPTH_STEP];
}

int parameter_position(Matrix m, int k, int quad)
{
    int block = BLOCKED != 0 ? int(uint(k) / uint(args[PRODUCT_ARG_BLOCK])) : 0;
    return 4 * ((block * GROUPS + m.group) * QUADS + quad);
}
