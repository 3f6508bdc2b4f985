/* The args and the window that a pass knows ahead, because they are the same in every plan. A
 * small layer's instructions run once, on few threads, so each division that is folded away shows.
 *
 * A shader that includes this after common.glsl reads such args through ARG. */

layout(constant_id = CONSTANT_KNOWN) const int KNOWN = 0;

#define KNOWN_ARG(n) layout(constant_id = CONSTANT_FIRST_ARG + n) const int ARG_##n = 0;
KNOWN_ARG(0) KNOWN_ARG(1) KNOWN_ARG(2) KNOWN_ARG(3) KNOWN_ARG(4) KNOWN_ARG(5)
KNOWN_ARG(6) KNOWN_ARG(7) KNOWN_ARG(8) KNOWN_ARG(9) KNOWN_ARG(10) KNOWN_ARG(11)
KNOWN_ARG(12) KNOWN_ARG(13) KNOWN_ARG(14) KNOWN_ARG(15) KNOWN_ARG(16)

int KNOWN_ARGS[ARGS] = {ARG_0, ARG_1,  ARG_2,  ARG_3,  ARG_4,  ARG_5,  ARG_6,  ARG_7, ARG_8,
                        ARG_9, ARG_10, ARG_11, ARG_12, ARG_13, ARG_14, ARG_15, ARG_16};

#undef ARG
#define ARG(n) ((KNOWN >> n & 1) != 0 ? KNOWN_ARGS[n] : args[n])

#define KNOWN_COLUMN(n)                                                                            \
    layout(constant_id = CONSTANT_FIRST_CELL + 3 * n + 0) const int n##_0 = 0;                     \
    layout(constant_id = CONSTANT_FIRST_CELL + 3 * n + 1) const int n##_1 = 0;                     \
    layout(constant_id = CONSTANT_FIRST_CELL + 3 * n + 2) const int n##_2 = 0;
KNOWN_COLUMN(WINDOW_INPUT)
KNOWN_COLUMN(WINDOW_OUTPUT)
KNOWN_COLUMN(WINDOW_SIZE)
KNOWN_COLUMN(WINDOW_STRIDE)
KNOWN_COLUMN(WINDOW_DILATION)
KNOWN_COLUMN(WINDOW_BEFORE)
KNOWN_COLUMN(WINDOW_AFTER)

#undef WINDOW
#define WINDOW(n) ((KNOWN >> ARGS & 1) != 0 ? ivec3(n##_0, n##_1, n##_2) : table_column(n))
