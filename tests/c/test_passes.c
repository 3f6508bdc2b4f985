/* Each pattern must come to the expected steps, and give what the graph gives unoptimized. */
#include "support.h"

#include <math.h>

static pteron_device *cpu;

typedef struct expectation {
    test_build build;
    int variant;
    const char *steps;
    const char *line; /* Part of the optimized graph's text, if that matters too. */
    int64_t slack;    /* For integer results. */
} expectation;

static int variant_of(const test_builder *t)
{
    return ((const expectation *)t->context)->variant;
}

typedef struct line_search {
    const char *wanted;
    bool found;
} line_search;

static void search_line(void *context, const char *line)
{
    line_search *search = context;
    search->found |= strstr(line, search->wanted) != NULL;
}

static void expect(expectation e)
{
    test_run *run = test_prepare(cpu, e.build, &e, 1);
    assert_string_equal(run->error.message, "");
    pt_text steps = {""};
    for (size_t i = 0; test_step(run, i); i++)
        pt_append(steps.text, sizeof steps.text, "%s%s", i ? " " : "", test_step(run, i)->op);
    line_search search = {e.line ? e.line : ""};
    pt_graph_print(run->graph, search_line, &search);
    if (!search.found || strcmp(steps.text, e.steps) != 0)
        test_print(run);
    test_run_free(run);
    assert_string_equal(steps.text, e.steps);
    assert_true(search.found);
    test_compare(cpu, &(test_comparison){e.build, &e, 1, 3, 2e-5, e.slack});
}

static pt_value *floats(test_builder *t, const pt_shape *shape)
{
    return test_input(t, PTERON_FLOAT32, shape, -3, 3);
}

static pt_value *weights(test_builder *t, const pt_shape *shape)
{
    return test_constant(t, PTERON_FLOAT32, shape, -1, 1);
}

static pt_value *times(pt_graph *g, pt_value *x, double number)
{
    return pt_binary_real(g, PT_FN_MUL, x, number);
}

static pt_value *plus(pt_graph *g, pt_value *x, double number)
{
    return pt_binary_real(g, PT_FN_ADD, x, number);
}

/* ---- Composites ---- */

enum { SILU, GELU, GELU_TANH, HARDSWISH, HARDSWISH_GATE, HARDSWISH_BOUNDS, NEARLY_GELU };

static void build_activation(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = floats(t, SHAPE(t, 5, 7)), *y;
    pt_value *cubic = pt_add(g, x, times(g, pt_binary_real(g, PT_FN_POW, x, 3), 0.044715));
    pt_value *tanh_gate = plus(g, pt_unary(g, PT_FN_TANH, times(g, cubic, 0.7978845608)), 1);
    pt_value *scaled = pt_binary_real(g, PT_FN_DIV, x, variant_of(t) == GELU ? sqrt(2) : 1.5);
    switch (variant_of(t)) {
    case SILU: y = pt_mul(g, pt_unary(g, PT_FN_SIGMOID, x), x); break;
    case GELU_TANH: y = pt_mul(g, times(g, x, 0.5), tanh_gate); break;
    case HARDSWISH:
        y = pt_binary_real(g, PT_FN_DIV, pt_mul(g, x, pt_clamp(g, plus(g, x, 3), 0, 6)), 6);
        break;
    case HARDSWISH_BOUNDS:
        y = pt_binary_real(g, PT_FN_MIN, pt_clamp(g, plus(g, x, 3), 0, INFINITY), 6);
        y = pt_binary_real(g, PT_FN_DIV, pt_mul(g, x, y), 6);
        break;
    case HARDSWISH_GATE:
        y = pt_mul(g, x, pt_clamp(g, plus(g, times(g, x, 1.0 / 6), 0.5), 0, 1));
        break;
    default: y = times(g, pt_mul(g, x, plus(g, pt_unary(g, PT_FN_ERF, scaled), 1)), 0.5);
    }
    pt_output(g, y);
}

static void activations_are_recognised(void **state)
{
    (void)state;
    expect((expectation){build_activation, SILU, "map", "{silu(x0)}"});
    expect((expectation){build_activation, GELU, "map", "{gelu(x0)}"});
    expect((expectation){build_activation, GELU_TANH, "map", "{gelu_tanh(x0)}"});
    expect((expectation){build_activation, HARDSWISH, "map", "{hardswish(x0)}"});
    expect((expectation){build_activation, HARDSWISH_GATE, "map", "{hardswish(x0)}"});
    expect((expectation){build_activation, HARDSWISH_BOUNDS, "map", "{hardswish(x0)}"});
    expect((expectation){build_activation, NEARLY_GELU, "map", "erf("});
}

enum { LAYER_NORM, RMS_NORM, SHIFTED_NORM, CROSSED_MEANS };

static void build_norm(test_builder *t)
{
    pt_graph *g = t->g;
    pt_shape shape = {2, {test_extent(t, 1, 9, 4), pt_int_of(g, 12)}};
    pt_value *x = floats(t, &shape);
    pt_value *gamma = weights(t, SHAPE(t, 12)), *beta = weights(t, SHAPE(t, 12));
    pt_value *mean = pt_reduce(g, x, PT_COMBINE_MEAN, variant_of(t) == CROSSED_MEANS ? 1 : 2, true);
    pt_value *centered = variant_of(t) == RMS_NORM ? x : pt_sub(g, x, mean);
    pt_value *sum = pt_reduce(g, pt_mul(g, centered, centered), PT_COMBINE_SUM, 2, true);
    pt_value *variance = plus(g, times(g, sum, 1.0 / 12), 1e-5);
    if (variant_of(t) == SHIFTED_NORM) {
        pt_value *m = pt_mul(g, pt_unary(g, PT_FN_RSQRT, variance), gamma);
        pt_value *scaled = pt_mul(g, x, m);
        pt_output(g, pt_add(g, scaled, pt_sub(g, beta, pt_mul(g, mean, m))));
        return;
    }
    pt_value *normal = pt_div(g, centered, pt_unary(g, PT_FN_SQRT, variance));
    pt_output(g, pt_add(g, pt_mul(g, normal, gamma), beta));
}

static void norms_are_recognised(void **state)
{
    (void)state;
    expect((expectation){build_norm, LAYER_NORM, "norm"});
    expect((expectation){build_norm, RMS_NORM, "norm"});
    expect((expectation){build_norm, SHIFTED_NORM, "norm"});
    expect((expectation){build_norm, CROSSED_MEANS, "reduce map norm"});
}

enum { ADDED_MASK = 1, FILLED_MASK = 2, SAFE = 4, GROUPED = 8, KEEPS_WEIGHTS = 16 };

static pt_value *repeat_heads(pt_graph *g, pt_value *x)
{
    pt_value *grouped = pt_unsqueeze(g, x, 2);
    pt_shape shape = grouped->shape;
    shape.dim[2] = pt_int_of(g, 2);
    return pt_flatten(g, pt_broadcast(g, grouped, &shape), 1, 2);
}

static pt_value *zero_masked_rows(pt_graph *g, pt_value *scores, pt_value *softmax)
{
    pt_value *is_seen = pt_unary(g, PT_FN_NOT, pt_binary_real(g, PT_FN_EQ, scores, -INFINITY));
    pt_value *any = pt_reduce(g, is_seen, PT_COMBINE_MAX, 8, true);
    return pt_where(g, pt_unary(g, PT_FN_NOT, any), pt_real(g, PTERON_FLOAT32, 0), softmax);
}

/* As PyTorch decomposes it, with batches and heads merged for each matmul. */
static void build_attention(test_builder *t)
{
    pt_graph *g = t->g;
    int variant = variant_of(t);
    pt_int n = test_extent(t, 2, 9, 3), two = pt_int_of(g, 2), four = pt_int_of(g, 4);
    pt_shape tokens = {4, {two, n, four, pt_int_of(g, 8)}}, kv = tokens,
             all = {4, {two, four, n, n}};
    kv.dim[2] = variant & GROUPED ? two : four;
    pt_value *q = pt_swap_axes(g, floats(t, &tokens), 1, 2);
    pt_value *k = pt_swap_axes(g, floats(t, &kv), 1, 2), *v = pt_swap_axes(g, floats(t, &kv), 1, 2);
    k = variant & GROUPED ? repeat_heads(g, k) : k;
    v = variant & GROUPED ? repeat_heads(g, v) : v;
    pt_value *left = pt_flatten(g, times(g, q, 0.6), 0, 1);
    pt_value *right = pt_flatten(g, times(g, pt_swap_axes(g, k, 2, 3), 0.6), 0, 1);
    pt_value *scores = pt_reshape(g, pt_matmul(g, left, right), &all);
    if (variant & ADDED_MASK)
        scores = times(g, pt_add(g, floats(t, &(pt_shape){4, {two, g->one, n, n}}), scores), 0.5);
    if (variant & FILLED_MASK)
        scores = pt_where(g, test_input(t, PTERON_BOOL, &(pt_shape){2, {n, n}}, 0, 1),
                          pt_real(g, PTERON_FLOAT32, -INFINITY), scores);
    pt_value *p = pt_softmax(g, scores, -1, (pt_softmax_attrs){0});
    p = variant & SAFE ? zero_masked_rows(g, scores, p) : p;
    pt_value *heads = pt_matmul(g, pt_flatten(g, p, 0, 1), pt_flatten(g, v, 0, 1));
    pt_output(g, pt_swap_axes(g, pt_reshape(g, heads, &q->shape), 1, 2));
    if (variant & KEEPS_WEIGHTS)
        pt_output(g, p);
}

static void attention_is_recognised(void **state)
{
    (void)state;
    expect((expectation){build_attention, 0, "attention"});
    expect((expectation){build_attention, GROUPED | SAFE, "attention"});
    expect((expectation){build_attention, ADDED_MASK, "map attention"});
    expect((expectation){build_attention, FILLED_MASK | SAFE, "map attention"});
    test_compare(cpu, &(test_comparison){build_attention, &(expectation){.variant = KEEPS_WEIGHTS},
                                         .tolerance = 2e-5});
}

enum { ROTATED_HALVES, COMPLEX_NEIGHBOURS, COMPLEX_HALVES, WRONG_SIGN };

static void build_rope(test_builder *t)
{
    pt_graph *g = t->g;
    int variant = variant_of(t);
    bool interleaved = variant == COMPLEX_NEIGHBOURS;
    pt_int n = test_extent(t, 1, 9, 3), pairs = pt_int_of(g, 4), zero = pt_int_of(g, 0);
    pt_value *x = floats(t, &(pt_shape){3, {n, pt_int_of(g, 2), pt_int_of(g, 8)}});
    pt_shape table = {3, {n, g->one, variant == ROTATED_HALVES ? x->shape.dim[2] : pairs}};
    pt_value *cos = floats(t, &table), *sin = floats(t, &table);
    pt_value *a = pt_slice(g, x, 2, zero, pairs, 1 + interleaved);
    pt_value *b = pt_slice(g, x, 2, interleaved ? g->one : pairs, pairs, 1 + interleaved);
    if (variant == ROTATED_HALVES) {
        pt_value *rotated = pt_concat(g, (pt_value *[]){pt_unary(g, PT_FN_NEG, b), a}, 2, 2);
        pt_output(g, pt_add(g, pt_mul(g, x, cos), pt_mul(g, rotated, sin)));
        return;
    }
    pt_value *parts[] = {pt_sub(g, pt_mul(g, a, cos), pt_mul(g, b, sin)),
                         pt_binary(g, variant == WRONG_SIGN ? PT_FN_SUB : PT_FN_ADD,
                                   pt_mul(g, sin, a), pt_mul(g, b, cos))};
    for (int i = 0; i < 2 && interleaved; i++)
        parts[i] = pt_unsqueeze(g, parts[i], -1);
    pt_output(g, pt_concat(g, parts, 2, -1));
}

static void rope_is_recognised(void **state)
{
    (void)state;
    expect((expectation){build_rope, ROTATED_HALVES, "rope"});
    expect((expectation){build_rope, COMPLEX_NEIGHBOURS, "rope"});
    expect((expectation){build_rope, COMPLEX_HALVES, "rope"});
    expect((expectation){build_rope, WRONG_SIGN, "map map concat"});
}

/* ---- Layout, products and fusion ---- */

static pt_value *conv_channels_first(test_builder *t, pt_value *x, pt_value *w, int32_t pad)
{
    pt_graph *g = t->g;
    pt_conv_attrs attrs = {.window = {.before = {pad, pad}, .after = {pad, pad}}};
    pt_value *y = pt_conv(g, pt_move_axis(g, x, 1, -1), pt_move_axis(g, w, 1, -1), NULL, &attrs);
    return pt_move_axis(g, y, -1, 1);
}

static pt_value *pad_picture(pt_graph *g, pt_value *x, double fill)
{
    pt_int zero = pt_int_of(g, 0), amounts[] = {zero, zero, g->one, g->one};
    return pt_pad(g, x, amounts, amounts, PT_PAD_CONSTANT, pt_real(g, x->dtype, fill));
}

static pt_value *max_pool_channels_first(pt_graph *g, pt_value *x)
{
    pt_pool_attrs attrs = {.window = {.size = {3, 3}, .stride = {2, 2}}, .combine = PT_COMBINE_MAX};
    return pt_move_axis(g, pt_pool(g, pt_move_axis(g, x, 1, -1), &attrs, NULL).values, -1, 1);
}

static void build_residual_block(test_builder *t)
{
    pt_graph *g = t->g;
    pt_shape shape = {4,
                      {pt_int_of(g, 2), pt_int_of(g, 3), test_extent(t, 4, 9, 6), pt_int_of(g, 5)}};
    pt_value *x = floats(t, &shape);
    x = conv_channels_first(t, pad_picture(g, x, 0), weights(t, SHAPE(t, 4, 3, 3, 3)), 0);
    x = pt_mul(g, x, weights(t, SHAPE(t, 4, 1, 1)));
    x = pt_clamp(g, pt_add(g, x, weights(t, SHAPE(t, 4, 1, 1))), 0, INFINITY);
    pt_value *y = conv_channels_first(t, x, weights(t, SHAPE(t, 4, 4, 3, 3)), 1);
    y = pt_clamp(g, pt_add(g, x, y), variant_of(t), INFINITY);
    y = max_pool_channels_first(g, pad_picture(g, y, 0));
    pt_value *both[] = {y, pt_unary(g, PT_FN_TANH, y)};
    pt_output(g, pt_reduce(g, pt_concat(g, both, 2, 1), PT_COMBINE_MEAN, 0xc, false));
}

static void a_channels_first_network_keeps_one_transpose(void **state)
{
    (void)state;
    expect((expectation){build_residual_block, 0, "copy conv conv pool map concat reduce",
                         "{clamp(x0, 0, inf)}"});
    /* Zero may now be the maximum of a window, so that pad stays. */
    expect((expectation){build_residual_block, -9, "copy conv conv pad pool map concat reduce"});
}

static pt_value *requantized(pt_graph *g, pt_value *x, double scale, pt_value **levels)
{
    pt_value *step = pt_real(g, PTERON_FLOAT32, scale), *zero = pt_real(g, PTERON_FLOAT32, -5);
    *levels = pt_quantize(g, x, step, zero, PTERON_INT8, -128, 127);
    return pt_dequantize(g, *levels, step, zero);
}

static void build_int8_network(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *q, *x = requantized(g, floats(t, SHAPE(t, 1, 3, 7, 7)), 0.03, &q);
    x = requantized(g, pad_picture(g, x, 0), 0.03, &q);
    pt_value *levels = test_constant(t, PTERON_INT8, SHAPE(t, 4, 3, 3, 3), -127, 127);
    pt_value *scales = test_constant(t, PTERON_FLOAT32, SHAPE(t, 4, 1, 1, 1), 0.001, 0.004);
    x = requantized(g, conv_channels_first(t, x, pt_dequantize(g, levels, scales, NULL), 0), 0.05,
                    &q);
    x = requantized(g, pt_clamp(g, x, 0, 2), 0.05, &q);
    requantized(g, max_pool_channels_first(g, x), 0.05, &q);
    pt_output(g, pt_move_axis(g, q, 1, -1));
}

static void quantized_layers_stay_integers(void **state)
{
    (void)state;
    expect((expectation){build_int8_network, 0, "map copy conv pool",
                         "{clamp(x0, 0, 2); quantize(t0, 20, -5)}", 1});
}

enum { HALF, BY_GROUP, BY_GROUP_DYNAMIC };

static pt_value *narrow_table(test_builder *t)
{
    const pt_shape *shape = SHAPE(t, 96, 64);
    if (variant_of(t) == HALF)
        return pt_widen(t->g, test_constant(t, PTERON_FLOAT16, shape, -1, 1));
    pt_value *levels = test_constant(t, PTERON_UINT4, shape, 0, 15);
    pt_value *scales = test_constant(t, PTERON_BFLOAT16, SHAPE(t, 96, 2), 0.01, 0.1);
    return pt_dequantize(t->g, levels, scales, pt_integer(t->g, PTERON_INT32, 8));
}

static void build_linear(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = floats(t, &(pt_shape){3, {g->one, test_extent(t, 1, 9, 4), pt_int_of(g, 64)}});
    if (variant_of(t) == BY_GROUP_DYNAMIC) {
        pt_shape rows = {3, {g->one, x->shape.dim[1], g->one}};
        pt_value *scale = test_input(t, PTERON_FLOAT32, &rows, 0.03, 0.05);
        x = pt_dequantize(g, pt_quantize(g, x, scale, NULL, PTERON_INT8, -128, 127), scale, NULL);
    }
    pt_output(g, pt_linear(g, x, narrow_table(t), NULL));
}

static void build_embedding(test_builder *t)
{
    pt_value *rows = test_input(t, PTERON_INT64, SHAPE(t, 2, 3), 0, 95);
    pt_output(t->g, pt_gather(t->g, narrow_table(t), 0, &rows, 1, false));
}

static void narrow_weights_stay_narrow(void **state)
{
    (void)state;
    expect((expectation){build_linear, HALF, "matmul", "float16[96, 64] = constant"});
    expect((expectation){build_linear, BY_GROUP, "matmul", "uint4[96, 64] = constant"});
    expect((expectation){build_linear, BY_GROUP_DYNAMIC, "map map matmul",
                         "uint4[96, 64] = constant"});
    expect((expectation){build_embedding, HALF, "gather map", "float16[96, 64] = constant"});
    expect(
        (expectation){build_embedding, BY_GROUP, "gather gather map", "uint4[96, 64] = constant"});
}

/* ---- Anything at all ---- */

static pt_value *random_operand(test_builder *t, pt_value *const *values, int count,
                                const pt_value *x)
{
    pt_value *other = values[test_int(&t->rng, 0, count - 1)];
    if (pt_shape_same(&other->shape, &x->shape))
        return other;
    pt_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = test_int(&t->rng, 0, 1) ? shape.dim[axis] : t->g->one;
    return weights(t, &shape);
}

static pt_value *random_node(test_builder *t, pt_value *const *values, int count)
{
    static const pt_fn binary[] = {PT_FN_ADD, PT_FN_SUB, PT_FN_MUL, PT_FN_MAX};
    pt_graph *g = t->g;
    pt_value *x = values[test_int(&t->rng, count > 3 ? count - 3 : 0, count - 1)];
    int64_t axis = test_int(&t->rng, 0, 3), other = test_int(&t->rng, 0, 3);
    pt_shape shape = x->shape;
    shape.dim[axis] = x->shape.dim[other];
    shape.dim[other] = x->shape.dim[axis];
    switch (test_int(&t->rng, 0, 11)) {
    case 0: return pt_swap_axes(g, x, axis, other);
    case 1: return pt_reshape(g, x, &shape);
    case 2: return pt_unary(g, PT_FN_TANH, x);
    case 3: return times(g, x, test_real(&t->rng, -2, 2));
    case 4: return pt_reduce(g, x, PT_COMBINE_MEAN, 1U << axis | 1U << other, true);
    case 5: return pt_matmul(g, x, weights(t, SHAPE(t, x->shape.dim[3]->offset, 3)));
    case 6:
        return conv_channels_first(t, x, weights(t, SHAPE(t, 4, x->shape.dim[1]->offset, 3, 3)), 1);
    case 7: return pt_concat(g, (pt_value *[]){x, pt_flip(g, x, other)}, 2, axis);
    default: return pt_binary(g, binary[axis], x, random_operand(t, values, count, x));
    }
}

static void build_random(test_builder *t)
{
    pt_value *values[14] = {floats(t, SHAPE(t, 2, 3, 4, 3))};
    for (int i = 1; i < (int)PT_COUNT(values); i++)
        values[i] = random_node(t, values, i);
    pt_output(t->g, values[PT_COUNT(values) - 1]);
    pt_output(t->g, values[test_int(&t->rng, 0, PT_COUNT(values) - 1)]);
}

static void random_graphs_keep_their_results(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 1500; seed++)
        test_compare(cpu, &(test_comparison){build_random, NULL, seed, .tolerance = 1e-4});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(activations_are_recognised),
        cmocka_unit_test(norms_are_recognised),
        cmocka_unit_test(attention_is_recognised),
        cmocka_unit_test(rope_is_recognised),
        cmocka_unit_test(a_channels_first_network_keeps_one_transpose),
        cmocka_unit_test(quantized_layers_stay_integers),
        cmocka_unit_test(narrow_weights_stay_narrow),
        cmocka_unit_test(random_graphs_keep_their_results),
    };
    cpu = test_device("cpu", 1);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    pteron_device_free(cpu);
    return failures;
}
