/* Conv, matmul, pool, resize and attention. */
#include "worked.h"

static pt_value *conv(pt_graph *g, pt_value *x, pt_value *w, pt_window window, bool transposed)
{
    return pt_conv(g, x, w, NULL, &(pt_conv_attrs){window, .transposed = transposed});
}

static void conv_windows(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[1, 5?, 1] 1 2 3 4 5");
    pt_value *w = worked_constant(t, "float32[1, 2, 1] 10 1");
    worked_expect(t, conv(g, x, w, (pt_window){.dilation = {2}}, false),
                  "float32[1, 3, 1] 13 24 35");
    worked_expect(t, conv(g, x, w, (pt_window){.stride = {3}, .before = {1}, .after = {3}}, false),
                  "float32[1, 3, 1] 1 34 0");
    worked_expect(
        t, conv(g, x, w, (pt_window){.stride = {2}, .padding = PT_PADDING_SAME_AFTER}, false),
        "float32[1, 3, 1] 12 34 50");
    worked_expect(
        t, conv(g, x, w, (pt_window){.stride = {2}, .padding = PT_PADDING_SAME_BEFORE}, false),
        "float32[1, 3, 1] 1 23 45");

    pt_value *cube = worked_input(t, "int32[1, 2, 2, 2, 1] 1 2 3 4 5 6 7 8");
    worked_expect(t,
                  conv(g, cube, worked_constant(t, "int32[1, 2, 1, 2, 1] 1000 100 10 1"),
                       (pt_window){.size = {0}}, false),
                  "int32[1, 1, 2, 1, 1] 1256 3478");
}

static void conv_transposed(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[1, 3, 1] 1 2 3");
    pt_value *w = worked_constant(t, "float32[1, 3, 1] 1 10 100");
    worked_expect(t, conv(g, x, w, (pt_window){.stride = {2}}, true),
                  "float32[1, 7, 1] 1 10 102 20 203 30 300");
    worked_expect(t,
                  conv(g, x, w, (pt_window){.dilation = {2}, .before = {1}, .after = {-1}}, true),
                  "float32[1, 7, 1] 2 13 20 130 200 300 0");
    worked_expect(t,
                  conv(g, x, w, (pt_window){.stride = {2}, .padding = PT_PADDING_SAME_AFTER}, true),
                  "float32[1, 6, 1] 1 10 102 20 203 30");
    worked_expect(t,
                  conv(g, x, worked_constant(t, "float32[1, 1, 1] 2"),
                       (pt_window){.stride = {2}, .padding = PT_PADDING_SAME_AFTER}, true),
                  "float32[1, 6, 1] 2 0 4 0 6 0");
}

static void conv_groups_and_bias(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[1, 1, 2, 4] 1 2 3 4 5 6 7 8");
    pt_value *w = worked_constant(t, "float32[4, 1, 1, 2] 1 0 0 1 1 1 1 -1");
    pt_conv_attrs attrs = {.groups = 2};
    pt_value *fixed = pt_conv(g, x, w, worked_constant(t, "float32[4] 10 20 30 40"), &attrs);
    assert_non_null(fixed->node->in[PT_PRODUCT_BIAS]);
    worked_expect(t, fixed, "float32[1, 1, 2, 4] 11 22 37 39 15 26 45 39");
    worked_expect(t, pt_conv(g, x, w, worked_input(t, "float32[4] 1 1 2 2"), &attrs),
                  "float32[1, 1, 2, 4] 2 3 9 1 6 7 17 1");
}

static void matmul(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *batch = worked_input(t, "float32[2, 1, 2] 1 2 3 4");
    pt_value *matrix = worked_input(t, "float32[2, 3] 1 0 1 0 1 1");
    pt_value *vector = worked_input(t, "float32[2] 10 1");
    pt_value *flat = pt_matmul(g, batch, matrix);
    worked_expect(t, flat, "float32[2, 1, 3] 1 2 3 3 4 7");
    assert_ptr_equal(pt_matmul(g, batch, pt_broadcast(g, matrix, SHAPE(t, 2, 2, 3))), flat);
    worked_expect(t, pt_matmul(g, vector, vector), "float32[] 101");
    worked_expect(t, pt_matmul(g, vector, matrix), "float32[3] 10 1 11");
    worked_expect(t, pt_matmul(g, batch, vector), "float32[2, 1] 12 34");
    pt_value *columns = pt_swap_axes(g, batch, 1, 2);
    worked_expect(t, pt_matmul(g, vector, columns), "float32[2, 1] 12 34");
    worked_expect(t, pt_matmul(g, pt_unsqueeze(g, batch, 1), columns),
                  "float32[2, 2, 1, 1] 5 11 11 25");
    worked_expect(t, pt_matmul(g, vector, pt_broadcast(g, matrix, SHAPE(t, 2, 2, 3))),
                  "float32[2, 3] 10 1 11 10 1 11");
    worked_expect(t,
                  pt_linear(g, batch, worked_constant(t, "float32[1, 2] 1 -2"),
                            worked_constant(t, "float32[] 0.5")),
                  "float32[2, 1, 1] -2.5 -4.5");
    worked_expect(t,
                  pt_linear(g, worked_blank(t, "float32[1, 0]"),
                            worked_constant(t, "float32[2, 0]"),
                            worked_constant(t, "float32[2] 3 4")),
                  "float32[1, 2] 3 4");
    pt_value *bytes = worked_input(t, "int8[2] 16 3");
    worked_expect(t, pt_matmul(g, bytes, bytes), "int8[] 9");
}

static pt_value *product(pt_graph *g, pt_value **in, uint32_t count, const pt_map *epilogue)
{
    pt_node spec = {.op = PT_OP_MATMUL, .input_count = count, .in = in, .map = epilogue};
    return pt_emit(g, &spec);
}

static void stored_weights(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *in[PT_PRODUCT_INPUTS] = {worked_input(t, "float32[1, 4] 1 2 3 4")};
    in[PT_PRODUCT_W] = worked_constant(t, "float16[4, 1] 0.5 1 0 -1");
    worked_expect(t, product(g, in, PT_PRODUCT_INPUTS, NULL), "float32[1, 1] -1.5");

    in[PT_PRODUCT_W] = worked_constant(t, "uint4[4, 2] 9 1 7 2 8 3 10 4");
    in[PT_PRODUCT_W_SCALE] = worked_constant(t, "bfloat16[2, 2] 1 2 0.5 4");
    in[PT_PRODUCT_W_ZERO] = worked_constant(t, "uint8[2, 2] 8 0 8 1");
    in[PT_PRODUCT_BIAS] = worked_constant(t, "float16[2] 100 200");
    worked_expect(t, product(g, in, PT_PRODUCT_INPUTS, NULL), "float32[1, 2] 103 282");

    in[PT_PRODUCT_X] = worked_input(t, "int8[2, 4] 2 3 4 5 -1 -1 -1 0");
    in[PT_PRODUCT_X_SCALE] = worked_input(t, "float32[2] 1 0.5");
    in[PT_PRODUCT_X_ZERO] = worked_input(t, "float32[2] 1 -1");
    worked_expect(t, product(g, in, PT_PRODUCT_INPUTS, NULL), "float32[2, 2] 103 282 100.5 206");
}

static void quantized_conv_pads_with_real_zero(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *in[PT_PRODUCT_INPUTS] = {worked_input(t, "uint8[1, 1, 2, 1] 130 134"),
                                       worked_constant(t, "int8[1, 1, 2, 1] 3 1")};
    in[PT_PRODUCT_X_SCALE] = worked_constant(t, "float32[1] 0.5");
    in[PT_PRODUCT_X_ZERO] = worked_constant(t, "float32[1] 128");
    in[PT_PRODUCT_W_SCALE] = worked_constant(t, "float32[1, 1] 2");
    pt_node spec = {.op = PT_OP_CONV, .input_count = PT_PRODUCT_INPUTS, .in = in};
    spec.attrs.conv =
        (pt_conv_attrs){{{1, 2, 1}, {1, 1, 1}, {1, 1, 1}, {0, 1}, {0, 1}}, .groups = 1};
    worked_expect(t, pt_emit(g, &spec), "float32[1, 1, 3, 1] 2 12 18");
}

static void epilogues(test_builder *t)
{
    pt_graph *g = t->g;
    static const pt_map scale_to_integer = {
        .steps = {{PT_FN_MUL, {0, 1}}, {PT_FN_CAST, {PT_MAP_FIRST_STEP}}},
        .dtypes = {PTERON_FLOAT32, PTERON_FLOAT32, [PT_MAP_FIRST_STEP] = PTERON_FLOAT32,
                   PTERON_INT32},
        .operand_count = 2,
        .step_count = 2,
    };
    pt_value *x = worked_input(t, "float32[2, 2] 1 2 3 4");
    pt_value *in[PT_PRODUCT_INPUTS + 1] = {
        x, x, [PT_PRODUCT_INPUTS] = worked_input(t, "float32[2, 1] 0.5 -1")};
    worked_expect(t, product(g, in, PT_COUNT(in), &scale_to_integer), "int32[2, 2] 3 5 -15 -22");

    pt_value *operands[] = {x, worked_input(t, "float32[1, 2] 3 5")};
    pt_node norm = {.op = PT_OP_NORM, .input_count = 2, .in = operands, .map = &scale_to_integer};
    worked_expect(t, pt_emit(g, &norm), "int32[2, 2] -3 5 -3 5");
    operands[0] = worked_blank(t, "float32[2, 2, 2]");
    operands[1] = worked_blank(t, "float32[1, 2, 2]");
    worked_refused(t, pt_emit(g, &norm), "extent 0 of an operand of an epilogue is 1, wanted 2");
}

static void max_pool(test_builder *t)
{
    pt_graph *g = t->g;
    pt_pool_attrs attrs = {{{2, 2}, {1, 2}}, PT_COMBINE_MAX, .ceil_mode = 1, .indices = 1};
    pt_indexed pooled =
        pt_pool(g, worked_input(t, "float32[1, 2, 5, 1] 1 5 nan 0 -7 5 2 9 nan -6"), &attrs, NULL);
    worked_expect(t, pooled.values, "float32[1, 1, 3, 1] 5 nan -6");
    worked_expect(t, pooled.indices, "int64[1, 1, 3, 1] 1 8 9");

    attrs = (pt_pool_attrs){{{2}, {2}, .before = {3}}, PT_COMBINE_MAX};
    worked_expect(t,
                  pt_pool(g, worked_input(t, "int8[1, 3, 2] -1 1 -2 2 -3 3"), &attrs, NULL).values,
                  "int8[1, 3, 2] -128 -128 -1 1 -2 3");
}

static void average_pool(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[1, 4?, 1] 3 6 9 12");
    pt_pool_attrs attrs = {
        {{3}, {2}, .before = {1}, .after = {1}}, PT_COMBINE_MEAN, .ceil_mode = 1};
    worked_expect(t, pt_pool(g, x, &attrs, NULL).values, "float32[1, 3, 1] 4.5 9 12");
    attrs.counts_padding = 1;
    worked_expect(t, pt_pool(g, x, &attrs, NULL).values, "float32[1, 3, 1] 3 9 6");
    attrs.divisor = 2;
    worked_expect(t, pt_pool(g, x, &attrs, NULL).values, "float32[1, 3, 1] 4.5 13.5 6");

    /* A third window would start in the pad. */
    attrs = (pt_pool_attrs){{{2}, {2}, .after = {1}}, PT_COMBINE_MEAN, .ceil_mode = 1};
    worked_expect(t, pt_pool(g, x, &attrs, NULL).values, "float32[1, 2, 1] 4.5 10.5");

    attrs = (pt_pool_attrs){.combine = PT_COMBINE_MEAN, .adaptive = 1};
    worked_expect(t, pt_pool(g, x, &attrs, (pt_int[]){pt_int_of(g, 3)}).values,
                  "float32[1, 3, 1] 4.5 7.5 10.5");
}

static pt_value *resize_line(pt_graph *g, pt_value *x, pt_resize_attrs attrs, int64_t extent)
{
    return pt_resize(g, x, &attrs, (pt_int[]){pt_int_of(g, extent)});
}

static void resize(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[1, 2, 1] 0 12");
    worked_expect(t, resize_line(g, x, (pt_resize_attrs){PT_LINEAR, PT_SAMPLING_ORIGIN}, 4),
                  "float32[1, 4, 1] 0 6 12 12");
    worked_expect(t, resize_line(g, x, (pt_resize_attrs){PT_LINEAR, PT_SAMPLING_CENTERS}, 4),
                  "float32[1, 4, 1] 0 3 9 12");
    worked_expect(t, resize_line(g, x, (pt_resize_attrs){PT_LINEAR, PT_SAMPLING_CORNERS}, 4),
                  "float32[1, 4, 1] 0 4 8 12");
    worked_expect(t,
                  resize_line(g, x, (pt_resize_attrs){PT_LINEAR, PT_SAMPLING_ORIGIN, {0.25F}}, 2),
                  "float32[1, 2, 1] 0 3");

    pt_value *bytes = worked_input(t, "uint8[1, 3, 1] 1 2 3");
    worked_expect(t,
                  resize_line(g, bytes, (pt_resize_attrs){PT_NEAREST_FLOOR, PT_SAMPLING_ORIGIN}, 2),
                  "uint8[1, 2, 1] 1 2");
    worked_expect(t,
                  resize_line(g, bytes, (pt_resize_attrs){PT_NEAREST_ROUND, PT_SAMPLING_ORIGIN}, 2),
                  "uint8[1, 2, 1] 1 3");

    pt_resize_attrs corners = {PT_LINEAR, PT_SAMPLING_CORNERS};
    worked_expect(t,
                  pt_resize(g, worked_input(t, "float32[1, 2, 2, 1] 0 2 4 10"), &corners,
                            (pt_int[]){pt_int_of(g, 3), pt_int_of(g, 3)}),
                  "float32[1, 3, 3, 1] 0 1 2 2 4 6 4 7 10");
}

static void attention(test_builder *t)
{
    pt_graph *g = t->g;
    /* A score of 1 has three times the weight of a score of 0. */
    pt_attention_attrs attrs = {.scale = 1.0986123F};
    pt_value *q = worked_input(t, "float32[1, 2, 2, 1] 1 0 -1 1");
    pt_value *k = worked_input(t, "float32[1, 1, 2, 1] 0 1");
    pt_value *v = worked_input(t, "float32[1, 1, 2, 2] 4 0 8 -4");
    worked_expect(t, pt_attention(g, q, k, v, NULL, NULL, attrs),
                  "float32[1, 2, 2, 2] 7 -3 6 -2 5 -1 7 -3");
    worked_expect(t, pt_attention(g, q, k, v, NULL, pt_int_of(g, 0), attrs),
                  "float32[1, 2, 2, 2] 4 0 6 -2 4 0 7 -3");

    pt_value *mask = worked_input(t, "bool[2, 2] 0 1 0 0");
    worked_expect(t, pt_attention(g, q, k, v, mask, NULL, attrs),
                  "float32[1, 2, 2, 2] 8 -4 nan nan 8 -4 nan nan");
    attrs.safe = 1;
    worked_expect(t, pt_attention(g, q, k, v, mask, NULL, attrs),
                  "float32[1, 2, 2, 2] 8 -4 0 0 8 -4 0 0");

    /* Each pair of heads shares a cache, whose unwritten part must not be read. */
    pt_value *cache = worked_input(t, "float32[1, 2, 2, 1] 1 nan 2 nan");
    worked_expect(t,
                  pt_attention(g, worked_blank(t, "float32[1, 4, 1, 1]"), cache, cache, NULL,
                               pt_int_of(g, 0), attrs),
                  "float32[1, 4, 1, 1] 1 1 2 2");
}

static void window_refusals(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_blank(t, "float32[1, 3, 4]");
    pt_value *w = worked_blank(t, "float32[3, 2, 4]");
    worked_refused(t, conv(g, x, NULL, (pt_window){.size = {0}}, false),
                   "the weight of conv is missing");
    worked_refused(t, conv(g, x, w, (pt_window){.stride = {-1}}, false),
                   "the stride of a window is -1");
    worked_refused(t, conv(g, x, w, (pt_window){.after = {-1}}, false),
                   "the padding after an axis is -1");
    worked_refused(t, conv(g, x, w, (pt_window){.dilation = {3}}, false),
                   "positions on an axis is 0");
    worked_refused(t, conv(g, x, w, (pt_window){.dilation = {INT32_MAX}}, true),
                   "the span of a window");
    worked_refused(t, pt_conv(g, x, w, NULL, &(pt_conv_attrs){.groups = 2}),
                   "input channels is 4, wanted 8");
    worked_refused(
        t, pt_conv(g, x, worked_blank(t, "float32[3, 2, 2]"), NULL, &(pt_conv_attrs){.groups = 2}),
        "in no group is 1");
    worked_refused(
        t, pt_conv(g, x, w, worked_constant(t, "float32[2] 1 2"), &(pt_conv_attrs){.groups = 1}),
        "the length of the bias is 2, wanted 3");
    worked_refused(t, pt_pool(g, x, &(pt_pool_attrs){.combine = PT_COMBINE_MAX}, NULL).values,
                   "the size of a window is 0");
    worked_refused(
        t, pt_pool(g, x, &(pt_pool_attrs){.combine = PT_COMBINE_MAX, .adaptive = 1}, NULL).values,
        "an extent of the result is missing");
    worked_refused(t, resize_line(g, x, (pt_resize_attrs){.ratio = {-1}}, 2),
                   "a ratio of resize is -1");
    worked_refused(
        t, resize_line(g, worked_blank(t, "int8[1, 1, 1]"), (pt_resize_attrs){PT_LINEAR}, 2),
        "the input of resize is int8");
}

static void product_refusals(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_blank(t, "float32[2, 3]");
    worked_refused(t, pt_matmul(g, x, x), "left operand is 3, wanted 2");
    worked_refused(t, pt_matmul(g, x, worked_blank(t, "float32[]")),
                   "is float32[], wanted rank 1 to 8");
    worked_refused(t, pt_matmul(g, x, worked_blank(t, "int8[3]")),
                   "the weight of a product is int8, wanted float32");
    worked_refused(t, pt_linear(g, x, x, worked_blank(t, "float32[3]")),
                   "extent 1 of the bias is 3, wanted 2");

    pt_value *in[PT_PRODUCT_INPUTS] = {x, worked_constant(t, "int8[3, 1] 1 2 3")};
    in[PT_PRODUCT_W_SCALE] = worked_constant(t, "float32[2, 1] 1 1");
    worked_refused(t, product(g, in, PT_PRODUCT_INPUTS, NULL),
                   "after its equal blocks is 1, wanted 0");
    in[PT_PRODUCT_W_SCALE] = worked_blank(t, "float32[1, 1]");
    worked_refused(t, product(g, in, PT_PRODUCT_INPUTS, NULL),
                   "the scale of a weight is computed by each run");

    pt_attention_attrs attrs = {1};
    pt_value *q = worked_blank(t, "float32[1, 3, 1, 2]");
    pt_value *k = worked_blank(t, "float32[1, 2, 1, 2]");
    worked_refused(t, pt_attention(g, q, k, k, NULL, NULL, attrs), "that have no key head is 1");
    worked_refused(t, pt_attention(g, q, q, k, NULL, NULL, attrs),
                   "extent 1 of attention's value is 2, wanted 3");
    worked_refused(t, pt_attention(g, q, q, q, x, NULL, attrs),
                   "extent 2 of attention's mask is 2, wanted 1");
    worked_refused(t, pt_attention(g, q, q, q, NULL, pt_int_of(g, -1), attrs), "first query is -1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKED(conv_windows),
        WORKED(conv_transposed),
        WORKED(conv_groups_and_bias),
        WORKED(matmul),
        WORKED(stored_weights),
        WORKED(quantized_conv_pads_with_real_zero),
        WORKED(epilogues),
        WORKED(max_pool),
        WORKED(average_pool),
        WORKED(resize),
        WORKED(attention),
        WORKED(window_refusals),
        WORKED(product_refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
