/* XNNPACK's nodes as primitives. Each works on real numbers: its inputs are dequantized for it, and
 * its result is clamped and quantized after it. */
#include "base/checked.h"
#include "format/pieces.h"
#include "format/xnnpack/payload.h"

/* The fields of the schema's node tables. In every one, the flags follow the result. */
enum { UNARY_IN, UNARY_OUT };
enum { BINARY_IN, BINARY_OTHER, BINARY_OUT };
enum { SLOPE, SLOPED_IN, SLOPED_OUT };
enum { LINEAR_IN, LINEAR_WEIGHTS, LINEAR_BIAS, LINEAR_OUT };
enum { AXES_LIST = 1, AXES_IN, AXES_OUT }; /* Transpose and reshape. */
enum { SLICE_OFFSETS = 1, SLICE_SIZES, SLICE_IN, SLICE_OUT };
enum { PAD_BEFORE, PAD_AFTER, PAD_VALUE, PAD_IN, PAD_OUT };
enum { CONCAT_AXIS, CONCAT_IN, CONCAT_OUT = 5, CONCAT_FIFTH = 7 };
enum { RESIZE_HEIGHT, RESIZE_WIDTH, RESIZE_IN, RESIZE_OUT };
enum { ATTEND_QUERY, ATTEND_KEY, ATTEND_VALUE, ATTEND_SCALE, ATTEND_MASK, ATTEND_OUT };

/* Convolutions and pools begin alike. Sizes, strides and dilations are a height, then a width. */
enum { TOP, RIGHT, BOTTOM, LEFT, SIZES, STRIDES = 6, DILATIONS = 8 };
enum { CONV_GROUPS = 12, CONV_ADJUSTMENTS, CONV_IN = 15, CONV_WEIGHTS, CONV_BIAS, CONV_OUT };
enum { POOL_IN = 10, POOL_OUT };
enum { ARGMAX_IN = 6, ARGMAX_OUT, ARGMAX_INDICES };

enum { CLAMP_LOW, CLAMP_HIGH };

enum {
    FLAG_TRANSPOSE_WEIGHTS = 0x1,
    FLAG_TRANSPOSE_INPUT = 0x2,
    FLAG_SAME_PADDING = 0x4,
    FLAG_FLATTEN = 0x4,
    FLAG_SAMPLE_FROM_ORIGIN = 0x4,
    FLAG_ALIGN_CORNERS = 0x8,
};

enum { CONV_PLAIN, CONV_DEPTHWISE, CONV_TRANSPOSED };
enum { MAX_CONCAT_PARTS = 5 };

struct pt_xnn_node {
    pt_graph *g;
    pt_xnn_payload *payload;
    pt_fb_table table;
    int variant;
    uint32_t flags;
    pt_xnn_value *input, *output;
    pt_value *x; /* The first input. */
};

static pt_xnn_value *value_at(pt_xnn_node *n, int field)
{
    return pt_xnn_value_of(n->payload, pt_fb_u32(n->table, field));
}

static pt_value *operand(pt_xnn_node *n, int field)
{
    return pt_xnn_real(n->payload, value_at(n, field));
}

static pt_value *optional_operand(pt_xnn_node *n, int field)
{
    return pt_fb_u32(n->table, field) == PT_XNN_NO_VALUE ? NULL : operand(n, field);
}

/* A list with an entry for each axis of the input, or else an empty one and a failed graph. */
static pt_fb_vector per_axis(pt_xnn_node *n, int field)
{
    pt_fb_vector list = pt_fb_list(n->table, field, 4);
    if (list.count == (size_t)n->x->shape.rank)
        return list;
    pt_invalid(n->g, "the node is for rank %zu, and its input is %s", list.count,
               pt_value_text(n->x).text);
    return (pt_fb_vector){0};
}

/* ---- Elementwise ---- */

static pt_value *identity(pt_xnn_node *n)
{
    return n->x;
}

static pt_value *unary(pt_xnn_node *n)
{
    return pt_unary(n->g, (pt_fn)n->variant, n->x);
}

static pt_value *binary(pt_xnn_node *n)
{
    return pt_binary(n->g, (pt_fn)n->variant, n->x, operand(n, BINARY_OTHER));
}

static pt_value *square(pt_xnn_node *n)
{
    return pt_mul(n->g, n->x, n->x);
}

static pt_value *leaky_relu(pt_xnn_node *n)
{
    return pt_where_negative(n->g, n->x,
                             pt_binary_real(n->g, PT_FN_MUL, n->x, pt_fb_f32(n->table, SLOPE)));
}

static pt_value *prelu(pt_xnn_node *n)
{
    return pt_where_negative(n->g, n->x, pt_mul(n->g, n->x, operand(n, BINARY_OTHER)));
}

static pt_value *elu(pt_xnn_node *n)
{
    pt_value *curve = pt_unary(n->g, PT_FN_EXPM1, n->x);
    return pt_where_negative(n->g, n->x,
                             pt_binary_real(n->g, PT_FN_MUL, curve, pt_fb_f32(n->table, SLOPE)));
}

/* ---- Moving elements ---- */

static pt_value *transpose(pt_xnn_node *n)
{
    pt_fb_vector list = per_axis(n, AXES_LIST);
    int32_t order[PT_MAX_RANK] = {0};
    for (size_t i = 0; i < list.count; i++)
        order[i] = (int32_t)pt_fb_int_at(list, i);
    return pt_transpose(n->g, n->x, order);
}

/* An extent of 0 stands for what is left. */
static pt_value *reshape(pt_xnn_node *n)
{
    pt_fb_vector list = pt_fb_list(n->table, AXES_LIST, 4);
    pt_shape shape = pt_shape_of(n->g, 0, NULL);
    for (size_t i = 0; i < list.count && pt_graph_ok(n->g); i++) {
        int64_t extent = (int64_t)pt_fb_uint_at(list, i);
        pt_shape_push(n->g, &shape, extent ? pt_int_of(n->g, extent) : NULL);
    }
    return pt_reshape(n->g, n->x, &shape);
}

static pt_value *slice(pt_xnn_node *n)
{
    pt_fb_vector offsets = per_axis(n, SLICE_OFFSETS), sizes = per_axis(n, SLICE_SIZES);
    pt_value *x = n->x;
    for (size_t axis = 0; axis < sizes.count && pt_graph_ok(n->g); axis++) {
        uint64_t start = pt_fb_uint_at(offsets, axis), size = pt_fb_uint_at(sizes, axis);

        /* An axis that is not cut is written with its bound, and may be shorter. */
        if (start || !pt_xnn_spans_axis(n->input, (int)axis, size))
            x = pt_slice(n->g, x, (int64_t)axis, pt_int_of(n->g, (int64_t)start),
                         pt_int_of(n->g, (int64_t)size), 1);
    }
    return x;
}

static pt_value *pad(pt_xnn_node *n)
{
    pt_graph *g = n->g;
    pt_fb_vector befores = per_axis(n, PAD_BEFORE), afters = per_axis(n, PAD_AFTER);
    if (!pt_graph_ok(g))
        return n->x;
    pt_int before[PT_MAX_RANK] = {0}, after[PT_MAX_RANK] = {0};
    for (size_t i = 0; i < befores.count; i++) {
        before[i] = pt_int_of(g, pt_fb_int_at(befores, i));
        after[i] = pt_int_of(g, pt_fb_int_at(afters, i));
    }
    return pt_pad(g, n->x, before, after, PT_PAD_CONSTANT,
                  pt_real(g, PTERON_FLOAT32, pt_fb_f32(n->table, PAD_VALUE)));
}

static pt_value *concat(pt_xnn_node *n)
{
    pt_value *parts[MAX_CONCAT_PARTS];
    for (int i = 0; i < n->variant; i++)
        parts[i] = operand(n, i == MAX_CONCAT_PARTS - 1 ? CONCAT_FIFTH : CONCAT_IN + i);
    return pt_concat(n->g, parts, (size_t)n->variant, pt_fb_i32(n->table, CONCAT_AXIS));
}

/* ---- Products ---- */

static pt_value *transposed_if(pt_xnn_node *n, uint32_t flag, pt_value *x)
{
    return n->flags & flag ? pt_swap_axes(n->g, x, -2, -1) : x;
}

static pt_value *fully_connected(pt_xnn_node *n)
{
    pt_graph *g = n->g;
    pt_value *x = n->x, *w = transposed_if(n, FLAG_TRANSPOSE_WEIGHTS, operand(n, LINEAR_WEIGHTS));
    if (n->flags & FLAG_FLATTEN) {
        pt_shape rows = pt_shape_of(g, 0, NULL);
        pt_shape_push(g, &rows, NULL);
        pt_shape_push(g, &rows, pt_dim(g, w, -1));
        x = pt_reshape(g, x, &rows);
    }
    return pt_linear(g, x, w, optional_operand(n, LINEAR_BIAS));
}

static pt_value *batch_matmul(pt_xnn_node *n)
{
    pt_value *a = transposed_if(n, FLAG_TRANSPOSE_INPUT, n->x);
    return pt_matmul(n->g, a, transposed_if(n, FLAG_TRANSPOSE_WEIGHTS, operand(n, BINARY_OTHER)));
}

static pt_value *softmax(pt_xnn_node *n)
{
    return pt_softmax(n->g, n->x, -1, (pt_softmax_attrs){0});
}

static pt_value *one_batch_axis(pt_graph *g, pt_value *x)
{
    return x->shape.rank > 4 ? pt_flatten(g, x, 0, -4) : pt_to_rank(g, x, 4);
}

/* A key or value that all heads share has no axis for them. */
static pt_value *attended(pt_xnn_node *n, int field)
{
    pt_value *x = operand(n, field);
    return one_batch_axis(n->g, x->shape.rank < n->x->shape.rank ? pt_unsqueeze(n->g, x, -3) : x);
}

static pt_value *attention(pt_xnn_node *n)
{
    pt_graph *g = n->g;
    pt_value *query = one_batch_axis(g, pt_mul(g, n->x, operand(n, ATTEND_SCALE)));
    pt_value *key = attended(n, ATTEND_KEY), *value = attended(n, ATTEND_VALUE);
    pt_value *result = pt_attention(g, query, key, value, operand(n, ATTEND_MASK), NULL,
                                    (pt_attention_attrs){.scale = 1});
    pt_shape shape = n->x->shape;
    shape.dim[pt_axis(g, -1, shape.rank)] = pt_dim(g, value, -1);
    return pt_reshape(g, result, &shape);
}

/* ---- Images ---- */

static pt_window read_window(pt_xnn_node *n, int strides, bool has_dilations)
{
    pt_window window = {
        .before = {pt_fb_i32(n->table, TOP), pt_fb_i32(n->table, LEFT)},
        .after = {pt_fb_i32(n->table, BOTTOM), pt_fb_i32(n->table, RIGHT)},
    };
    for (int i = 0; i < 2; i++) {
        window.size[i] = pt_fb_i32(n->table, SIZES + i);
        window.stride[i] = pt_fb_i32(n->table, strides + i);
        window.dilation[i] = has_dilations ? pt_fb_i32(n->table, DILATIONS + i) : 1;
    }
    if (n->flags & FLAG_SAME_PADDING)
        window.padding = PT_PADDING_SAME_AFTER;
    if (n->x->shape.rank != 4)
        pt_invalid(n->g, "the input is %s, wanted rank 4", pt_value_text(n->x).text);
    return window;
}

static pt_value *convolution(pt_xnn_node *n)
{
    pt_conv_attrs attrs = {read_window(n, STRIDES, true), pt_fb_i32(n->table, CONV_GROUPS),
                           n->variant == CONV_TRANSPOSED};
    for (int i = 0; attrs.transposed && i < 2; i++) {
        int32_t *after = &attrs.window.after[i];
        if (!pt_checked_sub(*after, pt_fb_u32(n->table, CONV_ADJUSTMENTS + i), after))
            return pt_invalid(n->g, "the output padding is too large");
    }
    pt_value *w = operand(n, CONV_WEIGHTS);
    if (n->variant == CONV_DEPTHWISE)
        w = pt_swap_axes(n->g, w, 0, 3);
    return pt_conv(n->g, n->x, w, optional_operand(n, CONV_BIAS), &attrs);
}

static pt_value *pool(pt_xnn_node *n)
{
    pt_combine combine = (pt_combine)n->variant;
    pt_pool_attrs attrs = {read_window(n, STRIDES, combine == PT_COMBINE_MAX), combine};
    return pt_pool(n->g, n->x, &attrs, NULL).values;
}

/* Its place along one axis of its window, for a position along that axis of the input. */
static pt_value *within_window(pt_graph *g, pt_value *position, const pt_window *window, int axis)
{
    return pt_binary_real(g, PT_FN_MOD,
                          pt_binary_real(g, PT_FN_ADD, position, window->before[axis]),
                          window->size[axis]);
}

/* The windows tile the input, and an index counts down the columns of its own window. */
static pt_value *argmax_pool(pt_xnn_node *n)
{
    pt_graph *g = n->g;
    pt_pool_attrs attrs = {read_window(n, SIZES, false), PT_COMBINE_MAX, .indices = true};
    attrs.window.padding = PT_PADDING_EXPLICIT;
    pt_indexed found = pt_pool(g, n->x, &attrs, NULL);

    pt_value *width = pt_int_tensor(g, pt_dim(g, n->x, 2));
    pt_value *row = within_window(g, pt_div(g, found.indices, width), &attrs.window, 0);
    pt_value *column =
        within_window(g, pt_binary(g, PT_FN_REM, found.indices, width), &attrs.window, 1);
    value_at(n, ARGMAX_INDICES)->stored =
        pt_add(g, pt_binary_real(g, PT_FN_MUL, column, attrs.window.size[0]), row);
    return found.values;
}

/* Early payloads keep the two axes without setting the flag for it, so the result's rank decides.
 */
static pt_value *global_average(pt_xnn_node *n)
{
    int rank = n->x->shape.rank;
    if (rank < 3)
        return pt_invalid(n->g, "the input is %s, wanted an image", pt_value_text(n->x).text);
    return pt_reduce(n->g, n->x, PT_COMBINE_MEAN, 3U << (rank - 3), pt_xnn_rank(n->output) == rank);
}

static pt_value *resize(pt_xnn_node *n)
{
    pt_resize_attrs attrs = {PT_LINEAR, PT_SAMPLING_CENTERS};
    if (n->flags & FLAG_ALIGN_CORNERS)
        attrs.sampling = PT_SAMPLING_CORNERS;
    else if (n->flags & FLAG_SAMPLE_FROM_ORIGIN)
        attrs.sampling = PT_SAMPLING_ORIGIN;
    if (n->x->shape.rank != 4)
        return pt_invalid(n->g, "the input is %s, wanted rank 4", pt_value_text(n->x).text);
    pt_int extents[] = {pt_int_of(n->g, pt_fb_u32(n->table, RESIZE_HEIGHT)),
                        pt_int_of(n->g, pt_fb_u32(n->table, RESIZE_WIDTH))};
    return pt_resize(n->g, n->x, &attrs, extents);
}

/* ---- The table, in the order of the schema's union ---- */

static const pt_xnn_kind kinds[] = {
    {"Add", binary, BINARY_IN, BINARY_OUT, PT_FN_ADD},
    {"FullyConnected", fully_connected, LINEAR_IN, LINEAR_OUT},
    {"Softmax", softmax, UNARY_IN, UNARY_OUT},
    {"Sigmoid", unary, UNARY_IN, UNARY_OUT, PT_FN_SIGMOID},
    {"StaticTranspose", transpose, AXES_IN, AXES_OUT, .moves = true},
    {"Clamp", identity, UNARY_IN, UNARY_OUT},
    {"Conv2d", convolution, CONV_IN, CONV_OUT, CONV_PLAIN},
    {"Div", binary, BINARY_IN, BINARY_OUT, PT_FN_DIV},
    {"StaticResizeBilinear2D", resize, RESIZE_IN, RESIZE_OUT},
    {"StaticConstantPad", pad, PAD_IN, PAD_OUT},
    {"AvgPooling2d", pool, POOL_IN, POOL_OUT, PT_COMBINE_MEAN},
    {"Minimum", binary, BINARY_IN, BINARY_OUT, PT_FN_MIN},
    {"DepthwiseConv2d", convolution, CONV_IN, CONV_OUT, CONV_DEPTHWISE},
    {"MaxPooling2d", pool, POOL_IN, POOL_OUT, PT_COMBINE_MAX},
    {"Multiply", binary, BINARY_IN, BINARY_OUT, PT_FN_MUL},
    {"Subtract", binary, BINARY_IN, BINARY_OUT, PT_FN_SUB},
    {"Floor", unary, UNARY_IN, UNARY_OUT, PT_FN_FLOOR},
    {"Convert", identity, UNARY_IN, UNARY_OUT},
    {"GlobalAvgPooling2d", global_average, UNARY_IN, UNARY_OUT},
    {"StaticReshape", reshape, AXES_IN, AXES_OUT, .moves = true},
    {"ArgMaxPooling2d", argmax_pool, ARGMAX_IN, ARGMAX_OUT},
    {"SquareRoot", unary, UNARY_IN, UNARY_OUT, PT_FN_SQRT},
    {"Ceiling", unary, UNARY_IN, UNARY_OUT, PT_FN_CEIL},
    {"Hardswish", unary, UNARY_IN, UNARY_OUT, PT_FN_HARDSWISH},
    {"LeakyReLU", leaky_relu, SLOPED_IN, SLOPED_OUT},
    {"Maximum", binary, BINARY_IN, BINARY_OUT, PT_FN_MAX},
    {"Negate", unary, UNARY_IN, UNARY_OUT, PT_FN_NEG},
    {"Square", square, UNARY_IN, UNARY_OUT},
    {"ELU", elu, SLOPED_IN, SLOPED_OUT},
    {"Abs", unary, UNARY_IN, UNARY_OUT, PT_FN_ABS},
    {"PReLU", prelu, BINARY_IN, BINARY_OUT},
    {"Concatenate2", concat, CONCAT_IN, CONCAT_OUT, 2},
    {"Concatenate3", concat, CONCAT_IN, CONCAT_OUT, 3},
    {"Concatenate4", concat, CONCAT_IN, CONCAT_OUT, 4},
    {"StaticSlice", slice, SLICE_IN, SLICE_OUT, .moves = true},
    {"ScaledDotProductAttention", attention, ATTEND_QUERY, ATTEND_OUT},
    {"BatchMatrixMultiply", batch_matmul, BINARY_IN, BINARY_OUT},
    {"Concatenate5", concat, CONCAT_IN, CONCAT_OUT, 5},
    {"ConvTranspose2d", convolution, CONV_IN, CONV_OUT, CONV_TRANSPOSED},
    {"ReciprocalSquareRoot", unary, UNARY_IN, UNARY_OUT, PT_FN_RSQRT},
    {"Log", unary, UNARY_IN, UNARY_OUT, PT_FN_LOG},
    {"Gelu", unary, UNARY_IN, UNARY_OUT, PT_FN_GELU},
    {"Tanh", unary, UNARY_IN, UNARY_OUT, PT_FN_TANH},
    {"Exp", unary, UNARY_IN, UNARY_OUT, PT_FN_EXP},
    {"Sin", unary, UNARY_IN, UNARY_OUT, PT_FN_SIN},
    {"Copy", identity, UNARY_IN, UNARY_OUT, .moves = true},
    {"Cos", unary, UNARY_IN, UNARY_OUT, PT_FN_COS},
    {"ApproxGelu", unary, UNARY_IN, UNARY_OUT, PT_FN_GELU_TANH},
};

const pt_xnn_kind *pt_xnn_find_kind(uint8_t tag)
{
    return tag >= 1 && tag <= PT_COUNT(kinds) ? &kinds[tag - 1] : NULL;
}

void pt_xnn_lower(pt_xnn_payload *p, const pt_xnn_kind *kind, pt_fb_table table, pt_fb_table clamp)
{
    pt_xnn_node n = {p->g, p, table, kind->variant, pt_fb_u32(table, kind->output + 1)};
    n.input = value_at(&n, kind->input);
    n.output = value_at(&n, kind->output);
    n.x = pt_xnn_stored(p, n.input);
    if (kind->moves && !clamp.at && pt_xnn_stored_alike(n.input, n.output)) {
        n.output->stored = kind->lower(&n);
        return;
    }

    n.x = pt_xnn_real(p, n.input);
    pt_value *result = kind->lower(&n);
    if (clamp.at)
        result = pt_clamp(p->g, result, pt_fb_f32(clamp, CLAMP_LOW), pt_fb_f32(clamp, CLAMP_HIGH));
    pt_xnn_set_real(p, n.output, result);
}
