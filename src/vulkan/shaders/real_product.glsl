/* The loads and the last step of a product whose result is float32. Integers are multiplied as
 * floats once their zero is taken off, and a scale that holds for the whole depth is applied to the
 * sum. */
#include "product.glsl"
#include "real.glsl"

#include "epilogue.glsl"

/* Four steps of the depth from k, with zeros from `end` on. */
vec4 load_x(Row row, int k, int end)
{
    vec4 values = vec4(0);
    [[unroll]] for (int i = 0; i < (WIDE_X != 0 ? 1 : 4); i++) {
        int position = x_position(row, k + i);
        if (k + i >= end || (AXES != 0 && position < 0))
            continue;
        if (WIDE_X != 0)
            values = load_reals(X, position) - row.zero;
        else
            values[i] = load_real(X, position) - row.zero;
    }
    return values;
}

vec4 load_w(Matrix m, int k, int quad)
{
    vec4 values = load_reals(W, w_position(m, k, quad));
    int parameter = parameter_position(m, k, quad);
    if (W_ZERO != 0)
        values -= load_reals(W_ZERO, parameter);
    else if (!IS_AMONG(DTYPE(W), FLOATS))
        values -= intBitsToFloat(args[PRODUCT_ARG_ZERO]);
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
    return Ending(scale, BIAS != 0 ? load_reals(BIAS, parameter) : vec4(0),
                  open_outlet(m.row + row, m.group * COLUMNS + 4 * quad, GROUPS * COLUMNS,
                              COLUMNS - 4 * quad));
}

void finish(Ending ending, vec4 sums)
{
    store_through_epilogue(ending.outlet, sums * ending.scale + ending.bias);
}
