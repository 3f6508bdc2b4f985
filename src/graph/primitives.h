/* The primitives: what each one means, and the attributes that it carries.
 *
 * This is the contract between importers, the scalar reference and the back ends. It describes
 * nodes in their canonical form; the functions of graph/build.h take looser arguments and put them
 * into it.
 *
 * Types. float16, bfloat16 and the packed integers are for storage. Only views, copy, concat, pad,
 * gather, a map's conversions and a product's weight take them, and a packed type is never
 * computed. Importers widen halves where they enter and narrow them where they leave. A complex
 * number is a last axis of two floats. "Float" below means float32 or float64.
 *
 * Layout. Conv, pool and resize are channels-last, with two or three spatial axes. Every result
 * that is not a view is dense. */
#ifndef PT_GRAPH_PRIMITIVES_H
#define PT_GRAPH_PRIMITIVES_H

#include "graph/tensor.h"

typedef enum pt_op {
    /* ---- Sources ---- */
    PT_OP_PARAMETER, /* An input of the method, or a value that a loop carries. */
    PT_OP_CONSTANT,  /* Dense, aligned to its element, at node->data. */

    /* ---- Views. Back ends see them only as the strides of an operand. ---- */
    PT_OP_RESHAPE,   /* To node->shape. */
    PT_OP_TRANSPOSE, /* Axis i of the result is axis order[i] of the input. */
    PT_OP_SLICE,     /* node->shape[axis] elements from scalars[0], `step` apart, on one axis. */
    PT_OP_BROADCAST, /* Stretches axes of extent 1 to node->shape, which has the same rank. */
    PT_OP_STRIDED, /* Over the input's row-major order: scalars are the strides, then the offset. */

    /* ---- What the host does between kernels ---- */
    PT_OP_SCALAR,      /* scalars[0] as an int64 of rank 0. */
    PT_OP_ITEM,        /* Binds the symbol scalars[0] to an element of an integer or bool tensor. */
    PT_OP_GUARD,       /* Fails the run unless scalars[1] <= scalars[0] <= scalars[2]. */
    PT_OP_STATE_READ,  /* Reads and writes of state take effect in the order of the nodes. */
    PT_OP_STATE_WRITE, /* Replaces the whole of it. */
    PT_OP_IF,          /* The results of blocks[0] if scalars[0] is not 0, else of blocks[1]. */
    PT_OP_WHILE,       /* (go, carried...): while go, (go, carried...) = blocks[0](carried...). */
    PT_OP_CALL,        /* A C function, on the host. */

    /* ---- Kernels ---- */
    PT_OP_COPY, /* Makes a view dense. */

    /* node->map over operands that have the result's rank, and its extent or 1 on each axis. */
    PT_OP_MAP,

    PT_OP_IOTA,   /* 0, 1, 2, ... as int64 of node->shape, which has rank 1. */
    PT_OP_CONCAT, /* Any number of inputs, along `axis`. */

    /* x placed at before[] within node->shape; no amount is negative. A second input of rank 0
     * fills the rest in constant mode. */
    PT_OP_PAD,

    /* (x, index...): the k indices pick from the axes axis .. axis + k - 1 of x. They are int32 or
     * int64, have one rank, and broadcast to a shape I. The result is x[:axis] + I + x[axis + k:].
     * An index outside its axis fails the run with PTERON_BAD_INPUT; with `wraps`, one from -extent
     * to -1 counts from the end. A packed x gives its 8-bit type. */
    PT_OP_GATHER,

    /* (x, updates, index...): x, with each update combined into the element that GATHER would have
     * read, in the row-major order of the updates. `updates` has GATHER's shape. */
    PT_OP_SCATTER,

    /* The indices, int64 [count, rank], of the true elements of a bool tensor in row-major order.
     * node->shape has the count, which has been computed already. */
    PT_OP_NONZERO,

    /* Combines the axes axis .. axis + count - 1, leaving each with extent 1. Any computed dtype,
     * which the result keeps; mean is for floats, and bool has only min and max. Over nothing, the
     * result is the operation's identity, and the mean is NaN. */
    PT_OP_REDUCE,

    /* The int64 index on `axis`, left with extent 1, of the first minimum or maximum. A NaN beats
     * any number. The axis is not empty. */
    PT_OP_ARG_REDUCE,

    PT_OP_SCAN, /* The running sum, product, minimum or maximum along `axis`, inclusive. */

    /* The first node->shape[last] of the last axis in order, and their int64 indices. NaN is the
     * greatest. The order is stable unless the attributes say otherwise. */
    PT_OP_SORT,

    /* The discrete Fourier transform of floats [..., n, 2], for any n, not normalised. */
    PT_OP_FFT,

    PT_OP_SOFTMAX, /* Of floats, over the last axis. */

    /* Of floats, over the last axis: (x - mean) / sqrt(variance + epsilon), with the biased
     * variance. With `rms` the mean is taken to be 0. Scale and shift come as its epilogue. */
    PT_OP_NORM,

    /* x [n, spatial..., channels] with w [outputs, kernel..., channels / groups]; see "Products".
     * Output o at position p sums x[p * stride - before + k * dilation] * w[o, k]. If `transposed`,
     * x[p] * w[o, k] is instead added to output o at p * stride - before + k * dilation, where that
     * is inside the result. Padding is real zero. */
    PT_OP_CONV,

    /* x [batch..., m, k] times w [batch..., k, n]; see "Products". The ranks are equal, and a batch
     * axis of extent 1 broadcasts. A w with no batch makes both rank 2. */
    PT_OP_MATMUL,

    /* Over x [n, spatial..., channels]. Max takes any computed dtype, ignores padding and passes a
     * NaN on. With `indices` a second result holds the int64 position, in the flattened spatial
     * axes, of the first maximum or of the last NaN. A window with nothing in it gives the dtype's
     * lowest value (minus infinity) and position 0, or for an average 0. */
    PT_OP_POOL,

    PT_OP_RESIZE, /* Floats [n, spatial..., channels] to node->shape. Nearest takes any dtype. */

    /* softmax(scale * q k' + mask) v in float32, with q [batch, heads, queries, d], k [batch,
     * kv_heads, keys, d] and v [batch, kv_heads, keys, e]. Head h uses kv head h / (heads /
     * kv_heads). The result is [batch, queries, heads, e]. See pt_attention_input for the rest. */
    PT_OP_ATTENTION,

    /* Rotary position embedding of float32 (x, cos, sin). The last axis of x holds pairs: element i
     * with i + extent / 2, or neighbours if `interleaved`. A pair (a, b) becomes (a cos - b sin,
     * b cos + a sin). The two tables broadcast to x, with an entry for each element or each pair.
     */
    PT_OP_ROPE,

    /* For float32 [rows, n], the pt_qparam of each row, as float32 [PT_QPARAMS, rows]. */
    PT_OP_CHOOSE_QPARAMS,

    PT_OP_COUNT
} pt_op;

/* Products. Conv and matmul have these inputs, of which the first two are required:
 *
 *   result = sum of X * W, plus bias
 *   X = (x - x_zero) * x_scale
 *   W = (w - w_zero) * w_scale
 *
 * In the plain form x, w and the result share a computed dtype other than bool. With a float32
 * result the passes make these forms too, so that weights are read as the file has them:
 *   - w is a constant, or a view of one, of a half or of an integer type of at most 8 bits;
 *   - w is a constant, or a view of one, of any of those or float32, and has a scale;
 *   - x is int8 or uint8 and has a scale, and w is such a constant of an integer type.
 * An absent zero is 0 and an absent scale is 1. Zeros are whole numbers. Bias, w_scale and w_zero
 * are constants or views of them, and may be of any dtype that pt_tensor_load_real reads. */
typedef enum pt_product_input {
    PT_PRODUCT_X,
    PT_PRODUCT_W,
    PT_PRODUCT_BIAS, /* [outputs] */
    /* float32 [1], or one for each index of x's first axis when w has no batch. */
    PT_PRODUCT_X_SCALE,
    PT_PRODUCT_X_ZERO, /* float32, of x_scale's shape. */
    /* [blocks, outputs]. A matmul's k is cut into equal blocks; conv has one. */
    PT_PRODUCT_W_SCALE,
    PT_PRODUCT_W_ZERO, /* Of w_scale's shape. */
    PT_PRODUCT_INPUTS
} pt_product_input;

typedef enum pt_attention_input {
    PT_ATTENTION_Q,
    PT_ATTENTION_K,
    PT_ATTENTION_V,
    /* Optional float32 of rank 4 that broadcasts to [batch, heads, queries, keys]. */
    PT_ATTENTION_MASK,

    /* Optional int64 of rank 0, which makes the attention causal: query i sees only the keys up to
     * position + i, and later ones are not read. */
    PT_ATTENTION_POSITION,
    PT_ATTENTION_INPUTS
} pt_attention_input;

typedef enum pt_qparam { PT_QPARAM_SCALE, PT_QPARAM_ZERO, PT_QPARAM_INVERSE, PT_QPARAMS } pt_qparam;

/* Epilogues. Where a conv, a matmul or a norm with a float32 result has a node->map, that result is
 * the map's operand 0, and the node yields the map's result. The map's other operands follow the
 * node's own inputs, and have its rank. Seen as a matrix whose columns are the last axis, each is
 * one element, one row, one column or the whole matrix. */

typedef enum pt_combine {
    PT_COMBINE_SET, /* Scatter only. */
    PT_COMBINE_SUM,
    PT_COMBINE_PRODUCT,
    PT_COMBINE_MIN,
    PT_COMBINE_MAX,
    PT_COMBINE_MEAN, /* Reduce and pool only. */
} pt_combine;

typedef enum pt_pad_mode {
    PT_PAD_CONSTANT,
    PT_PAD_REFLECT,   /* c b | a b c | b a */
    PT_PAD_SYMMETRIC, /* b a | a b c | c b */
    PT_PAD_EDGE,      /* a a | a b c | c c */
} pt_pad_mode;

typedef enum pt_padding {
    PT_PADDING_EXPLICIT,
    PT_PADDING_SAME_AFTER,  /* ceil(input / stride) outputs; an odd pad's extra goes after. */
    PT_PADDING_SAME_BEFORE, /* The same, and the extra goes before. */
} pt_padding;

/* Where output p samples the input, with ratio r = input extent / output extent. */
typedef enum pt_sampling {
    PT_SAMPLING_ORIGIN,  /* p * r */
    PT_SAMPLING_CENTERS, /* (p + 0.5) * r - 0.5 */
    PT_SAMPLING_CORNERS, /* p * (input - 1) / (output - 1), or 0 for one output. */
} pt_sampling;

typedef enum pt_interpolation {
    PT_NEAREST_FLOOR, /* The sample position rounded down, */
    PT_NEAREST_ROUND, /* or rounded with ties going up. Both are kept inside the input. */
    PT_LINEAR,        /* Between its two neighbours on each axis, once it is moved inside. */
} pt_interpolation;

/* Attributes are hashed and compared as bytes, so they have no padding and no bools. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/* Entry i is for spatial axis i. The builder reads a stride or dilation of 0 as 1. */
typedef struct pt_window {
    int32_t size[3]; /* A conv's comes from its weights. */
    int32_t stride[3];
    int32_t dilation[3];
    int32_t before[3], after[3]; /* With SAME padding, pt_window_resolve works these out. */
    pt_padding padding;
} pt_window;

typedef struct pt_conv_attrs {
    pt_window window;
    int32_t groups; /* The builder reads 0 as 1. */

    /* The result then has (input - 1) * stride + (size - 1) * dilation + 1 - before - after
     * positions, where `after` may be negative. With SAME padding it has input * stride. */
    int32_t transposed;
} pt_conv_attrs;

typedef struct pt_pool_attrs {
    pt_window window;
    pt_combine combine; /* MAX or MEAN. */
    int32_t ceil_mode;  /* Keeps a last, partial window, unless it would start in the after pad. */
    int32_t counts_padding; /* A mean divides by the taps inside input and pads, not input alone. */
    int32_t divisor;        /* If not 0, a mean divides by this instead. */
    int32_t indices;

    /* Ignores `window`: the result has node->shape, and output p of n covers the inputs from
     * floor(p * input / n) to before ceil((p + 1) * input / n). */
    int32_t adaptive;
} pt_pool_attrs;

typedef struct pt_resize_attrs {
    pt_interpolation interpolation;
    pt_sampling sampling;
    /* If not 0, it replaces r. Positions are computed in float32 unless x is float64. */
    float ratio[3];
} pt_resize_attrs;

typedef struct pt_pad_attrs {
    pt_pad_mode mode;
    int32_t before[PT_MAX_RANK];
} pt_pad_attrs;

/* For concat, gather, scatter, reduce, arg-reduce and scan. */
typedef struct pt_axis_attrs {
    int32_t axis;
    int32_t count; /* Of the reduced axes. */
    pt_combine combine;
    int32_t wraps;
} pt_axis_attrs;

typedef struct pt_softmax_attrs {
    int32_t log;
    int32_t safe; /* A row of nothing but minus infinity gives zeros, where it would give NaN. */
} pt_softmax_attrs;

typedef struct pt_norm_attrs {
    float epsilon;
    int32_t rms;
} pt_norm_attrs;

typedef struct pt_attention_attrs {
    float scale;
    int32_t safe; /* As for softmax. */
} pt_attention_attrs;

/* As pt_choose_qparams takes them. */
typedef struct pt_qparams_attrs {
    float low, high;
    float least_scale;
    int32_t symmetric;
} pt_qparams_attrs;

typedef struct pt_sort_attrs {
    int32_t descending;

    /* Equal elements may come in any order, as in torch.topk. Back ends then give the order that
     * PyTorch and ExecuTorch give on a CPU, so that results can be compared with theirs. */
    int32_t unstable;
} pt_sort_attrs;

typedef struct pt_slice_attrs {
    int64_t axis;
    int64_t step; /* Not 0. */
} pt_slice_attrs;

#pragma GCC diagnostic pop

typedef union pt_attrs {
    pt_conv_attrs conv;
    pt_pool_attrs pool;
    pt_resize_attrs resize;
    pt_pad_attrs pad;
    pt_axis_attrs along;
    pt_softmax_attrs softmax;
    pt_norm_attrs norm;
    pt_attention_attrs attention;
    pt_qparams_attrs qparams;
    pt_slice_attrs slice;
    int32_t interleaved;        /* RoPE. */
    int32_t order[PT_MAX_RANK]; /* Transpose. */
    pt_sort_attrs sort;
    int32_t inverse; /* FFT: the exponent is positive. */
    int64_t element; /* Item: its place in row-major order. */
} pt_attrs;

/* The window of a conv or a pool with explicit pads, given the shapes of its input and result. */
pt_window pt_window_resolve(const pt_window *window, bool transposed, const pt_tensor *x,
                            const pt_tensor *result);

/* Where an output of a resize samples one axis of the input, given that axis's entry of `ratio`.
 * Rounding it down gives the nearest element, or the first of the two to blend. */
double pt_resize_position(const pt_resize_attrs *resize, pteron_dtype dtype, double ratio,
                          int64_t input_extent, int64_t output_extent, int64_t output);

/* Stores the parameters of a row, `step` apart, given its least and greatest elements. */
void pt_qparams_of_range(const pt_qparams_attrs *attrs, float least, float most, float *out,
                         int64_t step);

#endif
