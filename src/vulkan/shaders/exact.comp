#version 450
/* A product of integers, which wraps. A thread has one output. */
#include "common.glsl"
#include "dense.glsl"
#include "product.glsl"
#include "real.glsl"

#include "number.glsl"

number element(int index)
{
    int column = peel(index, COLUMNS), group = peel(index, GROUPS), row = peel(index, ROWS);
    Matrix m = matrix_of(AXES != 0 ? group : index);
    Row from = row_of(m, row);
    number sum = number(0);
    if (BIAS != 0)
        sum = load(BIAS, parameter_position(m, 0, column >> 2) + (column & 3));
    for (int k = 0; k < DEPTH; k++) {
        int position = x_position(from, k), weight = w_position(m, k, column >> 2) + (column & 3);
        if (position >= 0)
            sum = add(sum, multiply(load(X, position), load(W, weight)));
    }
    return sum;
}
