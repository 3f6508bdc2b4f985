/* The loads and the last step of a product whose result is float32. Integers are multiplied as
 * floats once their zero is taken off, and a scale that holds for the whole depth is applied to the
 * sum. */
#include "product.glsl"
#include "real.glsl"

#include "epilogue.glsl"

OPTION(INTEGER_SUMS, PRODUCT_OPTION_INTEGER_SUMS, 0);

/* Four steps of the depth from k, with zeros from `end` on. Single elements that are not there are
 * loaded from somewhere harmless, since a branch would hold up the next. */
vec4 load_x(Row row, int k, int end)
{
    vec4 values = vec4(0);
    [[unroll]] for (int i = 0; i < (WIDE_X != 0 ? 1 : 4); i++) {
        int position = x_position(row, k + i);
        bool is_there = k + i < end && (AXES == 0 || position >= 0);
        if (WIDE_X == 0)
            values[i] = mix(0, load_real(X, is_there ? position : 0) - row.zero, is_there);
        else if (is_there)
            values = load_reals(X, position) - row.zero;
    }
    return values;
}

vec4 w_zero_of(int parameter)
{
    if (W_ZERO != 0)
        return load_reals(W_ZERO, parameter);
    return vec4(IS_AMONG(DTYPE(W), FLOATS) ? 0 : intBitsToFloat(args[PRODUCT_ARG_ZERO]));
}

vec4 load_w(Matrix m, int k, int quad)
{
    int parameter = parameter_position(m, k, quad);
    vec4 values = load_reals(W, w_position(m, k, quad)) - w_zero_of(parameter);
    return BLOCKED != 0 ? values * load_reals(W_SCALE, parameter) : values;
}

/* All that four sums need to become results. */
struct Ending {
    vec4 scale, bias;
    Outlet outlet;
};

Ending load_ending(Matrix m, int row, int quad)
{
    int parameter = parameter_position(m, 0, quad);
    vec4 scale = BLOCKED == 0 && W_SCALE != 0 ? load_reals(W_SCALE, parameter) : vec4(1);
    if (X_SCALE != 0)
        scale *= load_float(X_SCALE, row / args[PRODUCT_ARG_SCALED_ROWS]);
    vec4 bias = BIAS != 0 && m.bias >= 0 ? load_reals(BIAS, m.bias + parameter) : vec4(0);
    Outlet outlet = open_outlet(m.row + row, m.group * COLUMNS + 4 * quad, GROUPS * COLUMNS,
                                COLUMNS - 4 * quad);
    outlet.position += m.result;
    return Ending(scale, bias, outlet);
}

void finish(Ending ending, vec4 sums)
{
    store_through_epilogue(ending.outlet, sums * ending.scale + ending.bias);
}

/* The sums of tiles are handed on as bits, since they may be integers. */
vec4 sums_as_floats(uvec4 bits)
{
    return INTEGER_SUMS != 0 ? vec4(ivec4(bits)) : uintBitsToFloat(bits);
}

/* Takes a row and four columns of a tile, which may lie past the result's edge. */
void finish_in_tile(Tile tile, int row, int quad, Ending ending, uvec4 sums)
{
    row += tile.row;
    quad += tile.quad;
    if (row >= ROWS || quad >= QUADS)
        return;
    if (SPLIT != 0)
        vectors0[(tile.layer * ROWS + row) * QUADS + quad] = sums;
    else
        finish(ending, sums_as_floats(sums));
}
