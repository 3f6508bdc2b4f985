/* The numbers that the host and the shaders agree on. The build turns each enumerator here, and
 * those of the dtypes, the primitives and the maps, into a GLSL constant of the same name.
 *
 * A shader is given four things:
 *   operands  Tensors. The format of each is a specialization constant, its start a push constant.
 *   options   Specialization constants. None depends on an extent that may vary.
 *   args      Push constants.
 *   the table A uniform buffer with a row for each axis. Column n holds the strides of operand n,
 *             and a shader may give the columns of operands that it lacks other meanings.
 * A pass may also know some args, and the table's window, ahead: see known.glsl. */
#ifndef PT_VULKAN_INTERFACE_H
#define PT_VULKAN_INTERFACE_H

enum {
    GROUP_SIZE = 128, /* Invocations in every workgroup. */
    SLOTS = 4,        /* Storage bindings. The first is the result's, and the only one written. */
    OPERANDS = 14,
    OPTIONS = 32,
    ARGS = 17,
    TABLE_COLUMNS = 16,
    TABLE_ROWS = 8,
    EXTENT_COLUMN = OPERANDS,
};

/* The ids of the specialization constants. The formats come first. */
enum {
    CONSTANT_STEP_COUNT = OPERANDS,
    CONSTANT_FIRST_STEP,
    CONSTANT_FIRST_OPTION = CONSTANT_FIRST_STEP + 12,
    CONSTANT_KNOWN = CONSTANT_FIRST_OPTION + OPTIONS, /* A bit for each arg, then the window. */
    CONSTANT_FIRST_ARG,
    CONSTANT_FIRST_CELL = CONSTANT_FIRST_ARG + ARGS, /* The window's, column by column. */
    CONSTANTS = CONSTANT_FIRST_CELL + 3 * 7,
};

/* The first bit of each field of a format, above the operand's number. An absent operand's is 0.
 * Two say how an epilogue's operand varies. With the last, a float32 is kept in memory as a half,
 * which loads and stores see to. */
enum { FORMAT_SLOT = 4, FORMAT_DTYPE = 6, FORMAT_BY_ROW = 11, FORMAT_BY_COLUMN, FORMAT_HALVES };

/* The same for a step of a map, above its function. Each field takes five bits. */
enum { STEP_A = 7, STEP_B = 12, STEP_C = 17, STEP_ARGUMENT = 22, STEP_RESULT = 27 };

/* ---- What many shaders have ---- */

enum { OPERAND_RESULT, OPERAND_X, OPERAND_MAP = 8 }; /* A map's six operands are the last. */

/* Shaders that compute a dense result element by element begin their args with these. */
enum { ARG_COUNT, ARG_RANK, ARG_OWN };

/* The table of a window has a row for each of three spatial axes. */
enum {
    WINDOW_INPUT,
    WINDOW_OUTPUT,
    WINDOW_SIZE,
    WINDOW_STRIDE,
    WINDOW_DILATION,
    WINDOW_BEFORE,
    WINDOW_AFTER,
    WINDOW_STEP /* For a conv: the strides of x, with two more rows. */
};
enum { WINDOW_IMAGE_ROW = 3, WINDOW_CHANNEL_ROW };

enum { MAP_OPTION_LOOPS };

/* ---- Moving elements ---- */

enum { CONCAT_PARTS = 6 }; /* They are the operands from OPERAND_X on. */
enum { CONCAT_ARG_AXIS = ARG_OWN, CONCAT_ARG_ENDS };

enum { PAD_FILL = OPERAND_X + 1, PAD_COLUMN_BEFORE, PAD_COLUMN_INPUT };
enum { PAD_OPTION_MODE };

/* For gather, scatter and the check of their indices. Row n of the two last columns describes the
 * axis that index n picks from. */
enum { PICK_FAULT = OPERAND_X + 1, PICK_COLUMN_LIMIT, PICK_COLUMN_STEP, PICK_INDEX = 6 };
enum { PICK_OPTION_INDICES, PICK_OPTION_WRAPS, PICK_OPTION_COMBINE };
enum {
    PICK_ARG_LAUNCH = ARG_OWN,
    PICK_ARG_FIRST,
    PICK_ARG_TAKEN,
    PICK_ARG_PICKS,
    PICK_ARG_INNER,
    PICK_ARG_OUTER_STEP,
};
enum { SCATTER_WINDOW = 512 }; /* The picks that one dispatch puts in order. */

/* The words of the error record. The launch counts from 1, and is 0 while all is well. */
enum { FAULT_LAUNCH, FAULT_CULPRIT, FAULT_INDEX_LOW, FAULT_INDEX_HIGH, FAULT_WORDS };

enum { NONZERO_ARG_TOTAL = ARG_OWN };

/* ---- Along an axis: x is [outer, length, inner], and the axis is cut into parts ---- */

enum { ALONG_EARLIER = OPERAND_X + 1 }; /* What an earlier pass found, if the arg says so. */
enum { ALONG_OPTION_COMBINE, ALONG_OPTION_INDEX };
enum {
    ALONG_ARG_LENGTH = ARG_OWN,
    ALONG_ARG_INNER,
    ALONG_ARG_PARTS,
    ALONG_ARG_PART_LENGTH,
    ALONG_ARG_LANES,
    ALONG_ARG_HAS_EARLIER,
    ALONG_ARG_DIVISOR,
    ALONG_ARG_WHOLE_LENGTH,
};

/* ---- Along the last axis ---- */

enum { ROW_ARG_LENGTH = ARG_OWN, ROW_ARG_LANES, ROW_ARG_EPSILON };
enum { OPTION_WIDE_RESULT }; /* Of shaders with an epilogue: rows are whole, aligned vectors. */

/* For held.glsl: a thread's vectors of one chunk, and whether a row may have several chunks. */
enum { HELD_OPTION_VECTORS = OPTIONS - 2, HELD_OPTION_LONG };
enum { MOST_HELD = 4 };

enum { NORM_OPTION_RMS = OPTION_WIDE_RESULT + 1 };
enum { SOFTMAX_OPTION_LOG = OPTION_WIDE_RESULT + 1, SOFTMAX_OPTION_SAFE };

enum { QPARAMS_OPTION_SYMMETRIC };
enum { QPARAMS_ARG_LOW = ROW_ARG_EPSILON + 1, QPARAMS_ARG_HIGH }; /* Epsilon is the least scale. */

/* One that writes to a cache has the error record first, which gives that a slot of its own. */
enum { ROPE_FAULT = OPERAND_X, ROPE_X, ROPE_COS, ROPE_SIN, ROPE_INDEX };
enum { ROPE_ARG_INNER = ARG_OWN, ROPE_ARG_PLACES };
enum { ROPE_OPTION_INTERLEAVED, ROPE_OPTION_BY_PAIR };

enum { SORT_ORDER = OPERAND_X + 1 };
enum { SORT_OPTION_PHASE, SORT_OPTION_DESCENDING };
enum { SORT_MERGE, SORT_TAKE_VALUES, SORT_TAKE_INDICES };
enum { SORT_ARG_LENGTH = ARG_OWN, SORT_ARG_RUN, SORT_ARG_KEPT, TIES_ARG_COMPARISONS };
enum { TIES_ITEMS = 2000, TIES_HEAP_RATIO = 64 }; /* The items nearly fill shared memory. */

enum { FFT_ARG_LENGTH = ARG_OWN, FFT_ARG_DONE, FFT_ARG_RADIX };
enum { FFT_OPTION_SIGN };

/* ---- Pool and resize ---- */

enum { SPATIAL_ARG_CHANNELS = ARG_OWN, POOL_ARG_DIVISOR };
enum { POOL_OPTION_COMBINE, POOL_OPTION_INDEX, POOL_OPTION_ADAPTIVE, POOL_OPTION_COUNTS_PADDING };
enum { POOL_OPTION_TURN = POOL_OPTION_COUNTS_PADDING + 1, POOL_MOST_LOADS = 9 };
enum { RESIZE_COLUMN_RATIO = WINDOW_OUTPUT + 1 };
enum { RESIZE_OPTION_INTERPOLATION, RESIZE_OPTION_SAMPLING };

/* ---- Products. The inputs of pt_product_input are the operands from OPERAND_X on. ---- */

enum {
    PRODUCT_OPTION_WIDE_X = OPTION_WIDE_RESULT + 1, /* Four steps of depth are one vector. */
    PRODUCT_OPTION_AXES,                            /* Of the window; 0 if there is none. */
    PRODUCT_OPTION_SIZE,                            /* Three of them. */
    PRODUCT_OPTION_TRANSPOSED = PRODUCT_OPTION_SIZE + 3,
    PRODUCT_OPTION_BLOCKED,      /* The weights' scale changes along the depth. */
    PRODUCT_OPTION_SPLIT,        /* The result is a partial sum for each part of the depth. */
    PRODUCT_OPTION_FEW_CHANNELS, /* If not 0, x has so many, which may have any stride. */
    PRODUCT_OPTION_INTEGER_SUMS,
    PRODUCT_OPTION_SIBLINGS, /* Row n of the table has where matrix n's w, bias and result start. */
    PRODUCT_OPTION_TILE,
};
enum {
    PRODUCT_ARG_ROWS = ARG_OWN, /* These three are of one matrix of the batch, or of one group. */
    PRODUCT_ARG_COLUMNS,
    PRODUCT_ARG_DEPTH,
    PRODUCT_ARG_BATCH,
    PRODUCT_ARG_GROUPS,
    PRODUCT_ARG_CHANNELS,    /* Of x, in one group. */
    PRODUCT_ARG_MULTIPLIER,  /* The outputs that a depthwise convolution has for each input. */
    PRODUCT_ARG_QUAD_STEP,   /* From one four columns of w to the next, */
    PRODUCT_ARG_DEPTH_STEP,  /* and from one row to the next. */
    PRODUCT_ARG_BLOCK,       /* The rows of w that share a scale, */
    PRODUCT_ARG_SCALED_ROWS, /* and those of x. */
    PRODUCT_ARG_SPLITS,
    PRODUCT_ARG_SPLIT_DEPTH,
    PRODUCT_ARG_LANES,
    PRODUCT_ARG_ZERO, /* Of integer weights that have no operand for it. */
};

/* A tile's threads form a grid, and its option has a byte each for the rows of a thread, its fours
 * of columns, and the depth of a turn. */
enum { TILE_THREADS_ACROSS = 8, TILE_THREADS_DOWN = GROUP_SIZE / TILE_THREADS_ACROSS };
enum { PRODUCT_OPTION_SHARED_X = PRODUCT_OPTION_TILE + 1, PRODUCT_OPTION_SHARED_W };
enum { PRODUCT_OPTION_X_IN_VECTORS = PRODUCT_OPTION_SHARED_W + 1, PRODUCT_OPTION_HAS_W_ZERO };

/* A matvec may first normalize and quantize its rows, and may compute a twin: a second product of
 * them, which is its epilogue's one other operand. These take the numbers of a map's operands. */
enum {
    MATVEC_SHIFT = OPERAND_MAP,
    MATVEC_TWIN_W,
    MATVEC_TWIN_BIAS,
    MATVEC_TWIN_SCALE,
    MATVEC_TWIN_ZERO,
    MATVEC_GAIN,
};
enum {
    MATVEC_OPTION_STEP = OPTIONS / 2, /* The rows of w in one load. */
    MATVEC_OPTION_TURN,               /* The loads that a thread has in flight. */
    MATVEC_OPTION_PARTS, /* x is the parts of an attention, whose heads have the next width. */
    MATVEC_OPTION_HEAD_WIDTH,
    MATVEC_OPTION_NORM,
    MATVEC_OPTION_EPSILON,
    MATVEC_OPTION_QUANTIZES, /* If it does, the next four are pt_qparams_attrs. */
    MATVEC_OPTION_SYMMETRIC,
    MATVEC_OPTION_LOW,
    MATVEC_OPTION_HIGH,
    MATVEC_OPTION_LEAST_SCALE,
    MATVEC_OPTION_TWIN,
};

enum { MATVEC_RMS_NORM = 1, MATVEC_LAYER_NORM };

/* ---- Joins of small layers ---- */

/* An activation is a run of options, of which a shader may have two. */
enum { ACTIVATION_LENGTH = 4 };
enum {
    ACTIVATION_COUNT,
    ACTIVATION_STEPS,
    ACTIVATION_IMMEDIATES = ACTIVATION_STEPS + ACTIVATION_LENGTH,
    ACTIVATION_OPTIONS = ACTIVATION_IMMEDIATES + ACTIVATION_LENGTH,
    ACTIVATION_OPTION_SECOND = OPTIONS - ACTIVATION_OPTIONS,
    ACTIVATION_OPTION_FIRST = ACTIVATION_OPTION_SECOND - ACTIVATION_OPTIONS,
};

enum { GATE_W = OPERAND_X + 1, GATE_BIAS, GATE_SUMS };
enum { GATE_OPTION_TURNS = OPTION_WIDE_RESULT + 1 };
enum { GATE_ARG_PIXELS, GATE_ARG_CHANNELS, GATE_ARG_HIDDEN, GATE_ARG_SHARES, GATE_ARG_PART_LENGTH };
enum { GATE_ACROSS = 8, GATE_DOWN = GROUP_SIZE / GATE_ACROSS };
enum { GATE_MOST_TURNS = 4, GATE_PIXELS_A_THREAD = 8 };

enum { EXPAND_W = OPERAND_X + 1, EXPAND_BIAS, EXPAND_TAPS_W, EXPAND_TAPS_BIAS };
enum {
    EXPAND_OPTION_DEPTH = OPTION_WIDE_RESULT + 1,
    EXPAND_OPTION_TURN,  /* The vectors of x that a thread has in flight. */
    EXPAND_OPTION_QUADS, /* A workgroup's fours of channels. */
    EXPAND_OPTION_SIZE,  /* These three hold for both spatial axes. */
    EXPAND_OPTION_STRIDE,
    EXPAND_OPTION_TILE,
    EXPAND_OPTION_SHARED_PIXELS,
    EXPAND_OPTION_SHARED_WEIGHTS,
};
enum { EXPAND_ARG_CHANNELS };
enum { EXPAND_MOST_QUADS = 4, EXPAND_MOST_LOADS = 8 };

/* ---- Attention. The inputs of pt_attention_input, in an order that gives k and v a slot each. */

enum { ATTENTION_K = OPERAND_X, ATTENTION_V, ATTENTION_Q, ATTENTION_MASK, ATTENTION_POSITION };
enum {
    ATTENTION_OPTION_SAFE,
    ATTENTION_OPTION_WIDE,
    ATTENTION_OPTION_QUARTETS,
    ATTENTION_OPTION_SPLIT
};
enum {
    ATTENTION_ARG_HEADS,
    ATTENTION_ARG_SHARING, /* The heads that share a k and a v. */
    ATTENTION_ARG_QUERIES,
    ATTENTION_ARG_KEYS,
    ATTENTION_ARG_DEPTH,
    ATTENTION_ARG_WIDTH,
    ATTENTION_ARG_SCALE,
    ATTENTION_ARG_PARTS, /* That the keys of few queries are split into. */
    ATTENTION_ARG_ROWS,  /* Of the result, each of one head. */
};
enum { ATTENTION_MOST_PARTS = 8, ATTENTION_MOST_QUARTETS = 2 };
enum { ATTENTION_TILE_QUERIES = 32, ATTENTION_TILE_KEYS = 64, ATTENTION_TILE_WIDTH = 64 };

/* ---- Products and attention on the matrix units ---- */

enum {
    MATRIX_OPTION_THREADS = PRODUCT_OPTION_TILE,
    MATRIX_OPTION_ROWS,
    MATRIX_OPTION_COLUMNS,
    MATRIX_OPTION_TURN,
    MATRIX_OPTION_AHEAD,
    MATRIX_OPTION_CHOICE, /* Of a product's tile, for the host. */
    MATRIX_OPTION_FEATURES,
    MATRIX_OPTION_EDGES, /* A load of x may find nothing. */
    FRAGMENT_OPTION_ROWS,
    FRAGMENT_OPTION_COLUMNS,
    FRAGMENT_OPTION_DEPTH,
    FRAGMENT_OPTION_SHARED, /* In vectors. */
    FRAGMENT_OPTION_DOWN,   /* The grid of subgroups. */
    FRAGMENT_OPTION_ACROSS,
    FRAGMENT_OPTION_DEEP,
    FRAGMENT_OPTION_BUFFERS,
    FRAGMENT_OPTION_ROUNDS,
    FRAGMENT_OPTION_X_OCTETS,
    FRAGMENT_OPTION_W_OCTETS,
};

/* The direct shaders have the matrix options before the choice. */
enum {
    DIRECT_OPTION_DOWN = MATRIX_OPTION_CHOICE, /* The grid of subgroups. */
    DIRECT_OPTION_ACROSS,
    DIRECT_OPTION_DEEP,
    DIRECT_OPTION_SHARED, /* In vectors. */
    DIRECT_OPTION_ROUND,
    DIRECT_OPTION_X_OCTETS,
    DIRECT_OPTION_W_PANELS, /* The weights are PT_VK_PANELS, and not PT_VK_LANES. */
    DIRECT_OPTION_DEPTH,    /* A product's, or an attention's features. */
    DIRECT_OPTION_COLUMNS,
};

#endif
