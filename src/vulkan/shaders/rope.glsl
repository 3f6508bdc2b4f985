/* Rotary position embedding of the element at a row-major index. */

OPERAND(SOURCE, ROPE_X);
OPERAND(COS, ROPE_COS);
OPERAND(SIN, ROPE_SIN);
OPTION(INTERLEAVED, ROPE_OPTION_INTERLEAVED, 0);
OPTION(BY_PAIR, ROPE_OPTION_BY_PAIR, 0);

ivec3 strides(int axis)
{
    return ivec3(stride(SOURCE, axis), stride(COS, axis), stride(SIN, axis));
}

number element(int index)
{
    int last = args[ARG_RANK] - 1, pairs = table(last, EXTENT_COLUMN) / 2;
    int column = peel(index, 2 * pairs);
    ivec3 row = ivec3(0), step = strides(last);
    for (int axis = last - 1; axis >= 0; axis--)
        row += peel(index, table(axis, EXTENT_COLUMN)) * strides(axis);

    bool is_second = INTERLEAVED != 0 ? (column & 1) != 0 : column >= pairs;
    int gap = INTERLEAVED != 0 ? 1 : pairs, partner = is_second ? column - gap : column + gap;
    int pair = INTERLEAVED != 0 ? column >> 1 : min(column, partner);
    int entry = BY_PAIR != 0 ? pair : column;
    float own = load_float(SOURCE, row.x + column * step.x);
    float other = load_float(SOURCE, row.x + partner * step.x);
    own *= load_float(COS, row.y + entry * step.y);
    other *= load_float(SIN, row.z + entry * step.z);
    return from_float(is_second ? own + other : own - other);
}
