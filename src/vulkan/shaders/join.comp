#version 450
/* Adds up the partial sums of a product whose depth was split, which are x, and finishes it. */
#include "common.glsl"
#include "real_product.glsl"

void main()
{
    int index = global_index();
    if (index >= args[ARG_COUNT])
        return;
    int matrix = index, quad = peel(matrix, QUADS), row = peel(matrix, ROWS);
    Ending ending = load_ending(matrix_of(matrix), row, quad);

    uvec4 sums = uvec4(0);
    int last = args[PRODUCT_ARG_SPLITS] - 1;
    for (int first = 0; first <= last; first += LOADS_IN_FLIGHT) {
        [[unroll]] for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            int position = 4 * (min(first + i, last) * args[ARG_COUNT] + index);
            uvec4 part = load_vector(X, starts[OPERAND_X] + position >> 2);
            part = mix(uvec4(0), part, bvec4(first + i <= last));
            sums = INTEGER_SUMS != 0
                       ? sums + part
                       : floatBitsToUint(uintBitsToFloat(sums) + uintBitsToFloat(part));
        }
    }
    finish(ending, sums_as_floats(sums));
}
