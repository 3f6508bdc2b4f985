#version 450
/* Adds up the partial sums of a product whose depth was split, which are x, and finishes it. */
#include "common.glsl"
#include "real_product.glsl"

void main()
{
    int index = global_index();
    if (index >= args[ARG_COUNT])
        return;
    vec4 sums = vec4(0);
    for (int split = 0; split < args[PRODUCT_ARG_SPLITS]; split++)
        sums += load_reals(X, 4 * (split * args[ARG_COUNT] + index));
    int quad = peel(index, QUADS), row = peel(index, ROWS);
    finish(matrix_of(index), row, quad, sums);
}
