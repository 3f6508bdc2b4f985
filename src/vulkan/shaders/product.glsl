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
OPTION(FEW_CHANNELS, PRODUCT_OPTION_FEW_CHANNELS, 0);
OPTION(SIBLINGS, PRODUCT_OPTION_SIBLINGS, 0);

#define ROWS ARG(PRODUCT_ARG_ROWS)
#define COLUMNS ARG(PRODUCT_ARG_COLUMNS)
#define DEPTH ARG(PRODUCT_ARG_DEPTH)
#define GROUPS ARG(PRODUCT_ARG_GROUPS)
#define CHANNELS ARG(PRODUCT_ARG_CHANNELS)
#define QUADS ((COLUMNS + 3) >> 2)

/* One product of the batch: where its operands start, and its first row and group in the result. */
struct Matrix {
    int x, w, row, group;
    int bias, result; /* Where a sibling's start. The first is -1 if it has none. */
};

Matrix matrix_of(int index)
{
    if (SIBLINGS != 0)
        return Matrix(0, table(index, OPERAND_X + PT_PRODUCT_W), 0, 0,
                      table(index, OPERAND_X + PT_PRODUCT_BIAS), table(index, OPERAND_RESULT));
    if (AXES != 0)
        return Matrix(index * CHANNELS, index * QUADS * ARG(PRODUCT_ARG_QUAD_STEP), 0, index, 0, 0);
    Matrix m = Matrix(0, 0, index * ROWS, 0, 0, 0);
    for (int axis = ARG(ARG_RANK) - 1; axis >= 0; axis--) {
        int coordinate = peel(index, table(axis, EXTENT_COLUMN));
        m.x += coordinate * table(axis, OPERAND_X);
        m.w += coordinate * table(axis, OPERAND_X + PT_PRODUCT_W);
    }
    return m;
}

/* A workgroup's part of a product: its first row and four columns, and its share of the depth. */
struct Tile {
    Matrix matrix;
    int row, quad, begin, end;
    int layer; /* Of the partial sums. */
};

/* Workgroups that run together go along the shorter side, so the larger operand is read once. */
Tile tile_of(int rows, int quads)
{
    Tile tile;
    int index = group_index();
    if (ROWS > COLUMNS)
        tile.quad = peel_tile(index, QUADS, quads);
    tile.row = peel_tile(index, ROWS, rows);
    if (ROWS <= COLUMNS)
        tile.quad = peel_tile(index, QUADS, quads);
    tile.layer = index;
    tile.matrix = matrix_of(peel(index, ARG(PRODUCT_ARG_BATCH)));
    tile.begin = index * ARG(PRODUCT_ARG_SPLIT_DEPTH);
    tile.end = min(tile.begin + ARG(PRODUCT_ARG_SPLIT_DEPTH), DEPTH);
    return tile;
}

/* ---- x ---- */

struct Row {
    int start;    /* Of the row, or of its first tap, or for a transposed conv of its image. */
    ivec3 corner; /* Where the first tap lies. */
    float zero;
};

int pixel_offset(ivec3 at)
{
    ivec3 offsets = at * table_column(WINDOW_STEP);
    return (AXES == 3 ? offsets.x : 0) + offsets.y + offsets.z;
}

float x_zero_of(int row)
{
    return X_ZERO != 0 ? load_float(X_ZERO, row / ARG(PRODUCT_ARG_SCALED_ROWS)) : 0;
}

Row row_of(Matrix m, int row)
{
    float zero = x_zero_of(row);
    if (AXES == 0)
        return Row(m.x + row * DEPTH, ivec3(0), zero);
    ivec3 at = ivec3(0), extents = WINDOW(WINDOW_OUTPUT), before = WINDOW(WINDOW_BEFORE);
    [[unroll]] for (int axis = 2; axis >= 3 - AXES; axis--)
        at[axis] = peel(row, extents[axis]);
    int image = m.x + row * table(WINDOW_IMAGE_ROW, WINDOW_STEP);
    if (TRANSPOSED != 0)
        return Row(image, at + before, zero);
    ivec3 corner = at * WINDOW(WINDOW_STRIDE) - before;
    return Row(image + pixel_offset(corner), corner, zero);
}

/* From a window's first tap. */
ivec3 shift_of(int tap)
{
    ivec3 shift;
    shift.z = peel(tap, SIZE_2);
    shift.y = AXES == 3 ? peel(tap, SIZE_1) : tap;
    shift.x = AXES == 3 ? tap : 0;
    return shift * WINDOW(WINDOW_DILATION);
}

bool is_inside(ivec3 at)
{
    bvec3 inside = lessThan(uvec3(at), uvec3(WINDOW(WINDOW_INPUT)));
    return (AXES != 3 || inside.x) && all(inside.yz);
}

/* Where a tap's first channel is in x, or -1 if the tap meets padding. */
int tap_position(Row row, int tap)
{
    ivec3 shift = shift_of(tap);
    ivec3 at = TRANSPOSED != 0 ? row.corner - shift : row.corner + shift;
    if (TRANSPOSED != 0) {
        ivec3 spread = at;
        shift = at = max(spread, 0) / WINDOW(WINDOW_STRIDE);
        if (at * WINDOW(WINDOW_STRIDE) != spread)
            return -1;
    }
    return is_inside(at) ? row.start + pixel_offset(shift) : -1;
}

int x_position(Row row, int k)
{
    if (AXES == 0)
        return row.start + k;
    int channel = peel(k, FEW_CHANNELS != 0 ? FEW_CHANNELS : CHANNELS);
    int position = tap_position(row, k);
    if (FEW_CHANNELS != 0)
        channel *= table(WINDOW_CHANNEL_ROW, WINDOW_STEP);
    return position < 0 ? -1 : position + channel;
}

/* ---- w ---- */

int w_position(Matrix m, int k, int quad)
{
    return m.w + quad * ARG(PRODUCT_ARG_QUAD_STEP) + k * ARG(PRODUCT_ARG_DEPTH_STEP);
}

int parameter_position(Matrix m, int k, int quad)
{
    int block = BLOCKED != 0 ? int(uint(k) / uint(ARG(PRODUCT_ARG_BLOCK))) : 0;
    return 4 * ((block * GROUPS + m.group) * QUADS + quad);
}
