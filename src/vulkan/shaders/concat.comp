#version 450
/* Copies a few neighbouring parts, with any strides, to their place in the result. The table's
 * extents are those of the parts together, and the args say where each ends on the axis. */
#include "common.glsl"

OPERAND(PART_1, OPERAND_X + 1);
OPERAND(PART_2, OPERAND_X + 2);
OPERAND(PART_3, OPERAND_X + 3);
OPERAND(PART_4, OPERAND_X + 4);
OPERAND(PART_5, OPERAND_X + 5);
uint PARTS[CONCAT_PARTS] = {X, PART_1, PART_2, PART_3, PART_4, PART_5};

void main()
{
    int index = global_index(), along = 0, target = 0, positions[CONCAT_PARTS];
    if (index >= args[ARG_COUNT])
        return;
    [[unroll]] for (int i = 0; i < CONCAT_PARTS; i++)
        positions[i] = 0;
    for (int axis = args[ARG_RANK] - 1; axis >= 0; axis--) {
        int coordinate = peel(index, table(axis, EXTENT_COLUMN));
        along = axis == args[CONCAT_ARG_AXIS] ? coordinate : along;
        target += coordinate * table(axis, OPERAND_RESULT);
        [[unroll]] for (int i = 0; i < CONCAT_PARTS; i++)
            positions[i] += coordinate * table(axis, OPERAND_X + i);
    }
    number value = number(0);
    int begin = 0;
    [[unroll]] for (int i = 0; i < CONCAT_PARTS; i++) {
        int end = args[CONCAT_ARG_ENDS + i];
        if (PARTS[i] != 0 && along >= begin && along < end)
            value = load(PARTS[i], positions[i] - begin * stride(PARTS[i], args[CONCAT_ARG_AXIS]));
        begin = end;
    }
    store(target, value);
}
