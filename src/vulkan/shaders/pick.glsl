/* Follows the indices of a gather or a scatter. */

OPERAND(INDEX_0, PICK_INDEX + 0);
OPERAND(INDEX_1, PICK_INDEX + 1);
OPERAND(INDEX_2, PICK_INDEX + 2);
OPERAND(INDEX_3, PICK_INDEX + 3);
OPERAND(INDEX_4, PICK_INDEX + 4);
OPERAND(INDEX_5, PICK_INDEX + 5);
OPERAND(INDEX_6, PICK_INDEX + 6);
OPERAND(INDEX_7, PICK_INDEX + 7);
uint INDEX[TABLE_ROWS] = {INDEX_0, INDEX_1, INDEX_2, INDEX_3,
                          INDEX_4, INDEX_5, INDEX_6, INDEX_7};

OPTION(INDICES, PICK_OPTION_INDICES, 1);
OPTION(WRAPS, PICK_OPTION_WRAPS, 0);

struct Pick {
    int position;
    int culprit; /* Which of the indices `index` is, or -1 if each is inside its axis. */
    number index;
};

/* The position that the table's column for x, and the indices, give to a row-major index. */
Pick pick(int index)
{
    Pick found = Pick(0, -1, number(0));
    int positions[TABLE_ROWS];
    [[unroll]] for (int n = 0; n < INDICES; n++)
        positions[n] = 0;
    for (int axis = args[ARG_RANK] - 1; axis >= 0; axis--) {
        int coordinate = peel(index, table(axis, EXTENT_COLUMN));
        found.position += coordinate * table(axis, OPERAND_X);
        [[unroll]] for (int n = 0; n < INDICES; n++)
            positions[n] += coordinate * table(axis, PICK_INDEX + n);
    }
    [[unroll]] for (int n = 0; n < INDICES; n++) {
        number given = load(INDEX[n], positions[n]);
        int limit = table(n, PICK_COLUMN_LIMIT), at = int(given.x);
        at += WRAPS != 0 && at < 0 ? limit : 0;
        if (found.culprit < 0 && (given != from_int(int(given.x)) || uint(at) >= limit))
            found = Pick(0, n, given);
        found.position += at * table(n, PICK_COLUMN_STEP);
    }
    return found;
}
