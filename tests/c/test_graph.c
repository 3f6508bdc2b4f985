/* The builder's views and sharing, the printer and the verifier. */
#include "support.h"

#include "graph/op.h"

static pteron_device *reference;

static pt_value *apply_random_view(pt_graph *g, test_rng *rng, pt_value *x)
{
    int64_t axis = test_int(rng, 0, x->shape.rank - 1), other = test_int(rng, 0, x->shape.rank - 1);
    int64_t extent = x->shape.dim[axis]->offset, start = test_int(rng, 0, extent - 1);
    int64_t step = test_int(rng, 1, 2), has_room = x->shape.rank < 6;
    pt_shape shape = x->shape;
    switch (test_int(rng, 0, 4 + 2 * has_room)) {
    case 0: return pt_swap_axes(g, x, axis, other);
    case 1: return pt_move_axis(g, x, axis, other);
    case 2: return pt_flatten(g, x, axis < other ? axis : other, axis < other ? other : axis);
    case 3: return pt_flip(g, x, axis);
    case 4:
        return pt_slice(g, x, axis, pt_int_of(g, start / 2),
                        pt_int_of(g, (extent - start / 2 + step - 1) / step), step);
    case 5:
        x = pt_unsqueeze(g, x, axis);
        shape = x->shape;
        shape.dim[axis] = pt_int_of(g, step);
        return pt_broadcast(g, x, &shape);
    default:
        shape.dim[axis] = NULL;
        pt_shape_push(g, &shape, pt_int_of(g, extent % 2 ? 1 : 2));
        return pt_reshape(g, x, &shape);
    }
}

/* The same views twice: composed into strides, and with a kernel after each that makes it dense. */
static void build_view_chain(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *composed = test_input(t, PTERON_INT32, SHAPE(t, 4, 1, 6, 3), -1e6, 1e6);
    pt_value *stepwise = composed;
    for (int i = 0; i < 6; i++) {
        test_rng same = t->rng;
        composed = apply_random_view(g, &t->rng, composed);
        stepwise = pt_unary(g, PT_FN_NEG, apply_random_view(g, &same, stepwise));
    }
    pt_output(g, composed);
    pt_output(g, stepwise);
}

static void chains_of_views_compose(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 1500; seed++) {
        test_run *run = test_prepare(reference, build_view_chain, NULL, seed);
        assert_int_equal(test_execute(run), PTERON_OK);
        assert_memory_equal(run->outputs[0].shape, run->outputs[1].shape,
                            sizeof run->outputs[0].shape);
        assert_memory_equal(run->outputs[0].data, run->outputs[1].data,
                            pteron_tensor_bytes(&run->outputs[0]));
        test_run_free(run);
    }
}

static void build_and_check_sharing(test_builder *t)
{
    pt_graph *g = t->g;
    pt_int n = test_extent(t, 1, 9, 5);
    pt_shape shape = {3, {n, pt_int_of(g, 4), pt_int_of(g, 6)}};
    pt_value *x = test_input(t, PTERON_FLOAT32, &shape, -1, 1);
    pt_value *flat = pt_flatten(g, pt_move_axis(g, x, 2, 0), 1, 2);
    assert_ptr_equal(pt_root(flat), x);
    assert_ptr_equal(pt_reshape(g, pt_swap_axes(g, flat, 0, 1), &shape), x);
    assert_ptr_equal(pt_binary_real(g, PT_FN_ADD, x, 2), pt_binary_real(g, PT_FN_ADD, x, 2));
    /* These two order ties differently. */
    assert_true(pt_top_k(g, x, 2, shape.dim[2], true).indices->node->attrs.sort.unstable);
    assert_false(pt_sort(g, x, 2, shape.dim[2], true).indices->node->attrs.sort.unstable);

    double number;
    assert_true(
        pt_is_uniform(pt_binary_real(g, PT_FN_MUL, pt_real(g, PTERON_FLOAT32, 3), 4), &number));
    assert_true(number == 12);

    pt_value *parts[] = {pt_to_rank(g, pt_int_tensor(g, n), 1), pt_iota(g, pt_int_of(g, 3))};
    pt_value *doubled = pt_binary_real(g, PT_FN_MUL, pt_concat(g, parts, 2, 0), 2);
    assert_ptr_equal(pt_item(g, doubled, 0), pt_int_affine(g, n, 2, 0));
    assert_true(pt_int_is(pt_item(g, doubled, 3), 4));
    pt_output(g, x);
}

static void the_builder_cancels_shares_and_folds(void **state)
{
    (void)state;
    test_run *run = test_prepare(reference, build_and_check_sharing, NULL, 1);
    assert_int_equal(test_execute(run), PTERON_OK);
    assert_int_equal(test_count_steps(run, NULL), 0);
    assert_ptr_not_equal(run->outputs[0].data, run->inputs[0].data);
    test_run_free(run);
}

static void build_small(test_builder *t)
{
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 2, 3), -1, 1);
    pt_output(t->g, pt_unary(t->g, PT_FN_EXP, pt_swap_axes(t->g, x, 0, 1)));
}

static void append_line(void *context, const char *line)
{
    pt_append(context, sizeof(pt_text), "%s\n", line);
}

static void graphs_print_as_text(void **state)
{
    (void)state;
    test_run *run = test_prepare(reference, build_small, NULL, 1);
    pt_text printed = {""};
    pt_graph_print(run->graph, append_line, printed.text);
    assert_string_equal(printed.text, "%0: float32[2, 3] = parameter\n"
                                      "%1: float32[3, 2] = transpose %0 to 10\n"
                                      "%2: float32[3, 2] = map %1 {exp(x0)}\n"
                                      "yield %2\n");
    test_run_free(run);
}

typedef enum fault {
    WRONG_TYPE,
    WRONG_ORDER,
    LEAKED_VALUE,
    OPEN_BLOCK,
    BAD_RESHAPE,
    BAD_SLICE
} fault;

static void build_faulty(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = test_input(t, PTERON_FLOAT32, SHAPE(t, 2, 3), -1, 1);
    pt_value *y = pt_unary(g, PT_FN_EXP, x), *z = pt_unary(g, PT_FN_SIN, y);
    switch (*(const fault *)t->context) {
    case WRONG_TYPE: z->dtype = PTERON_INT32; break;
    case WRONG_ORDER: y->node->in[0] = z; break;
    case LEAKED_VALUE:
        pt_block_begin(g);
        z = pt_unary(g, PT_FN_COS, x);
        pt_block_end(g, NULL, 0);
        break;
    case OPEN_BLOCK: pt_block_begin(g); break;
    case BAD_RESHAPE: z = pt_reshape(g, z, SHAPE(t, 7)); break;
    case BAD_SLICE: z = pt_slice(g, z, 1, pt_int_of(g, 2), pt_int_of(g, 2), 1); break;
    }
    pt_output(g, z);
}

static void faulty_graphs_are_refused(void **state)
{
    (void)state;
    static const char *const messages[] = {
        [WRONG_TYPE] = "test: map yields int32[2, 3], wanted float32[2, 3]",
        [WRONG_ORDER] = "test: a value is used before it is computed, or outside its branch",
        [LEAKED_VALUE] = "test: a value is used before it is computed, or outside its branch",
        [OPEN_BLOCK] = "test: a branch or a loop has no end",
        [BAD_RESHAPE] = "test: float32[2, 3] cannot be reshaped to float32[7]",
        [BAD_SLICE] = "test: a slice's start is 2, wanted 0 to 1",
    };
    for (fault f = 0; f < PT_COUNT(messages); f++) {
        test_run *run = test_prepare(reference, build_faulty, &f, 1);
        assert_int_equal(run->error.status, PTERON_BAD_MODEL);
        assert_string_equal(run->error.message, messages[f]);
        test_run_free(run);
    }
}

static void halves_round_to_nearest_even(void **state)
{
    (void)state;
    for (uint32_t bits = 0; bits < 0x7c00; bits++) {
        float value = pt_f16_to_f32((uint16_t)bits);
        float next = bits == 0x7bff ? 65536 : pt_f16_to_f32((uint16_t)(bits + 1));
        assert_int_equal(pt_f32_to_f16(-value), bits | 0x8000);
        assert_int_equal(pt_f32_to_f16((value + next) / 2), bits + (bits & 1));
    }
    assert_true(pt_f16_to_f32(0x3c00) == 1 && pt_f16_to_f32(1) == 0x1p-24F);
    assert_int_equal(pt_f32_to_bf16(1 + 0x1p-8F), 0x3f80);
    assert_int_equal(pt_f32_to_bf16(1 + 0x3p-8F), 0x3f82);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chains_of_views_compose),
        cmocka_unit_test(the_builder_cancels_shares_and_folds),
        cmocka_unit_test(graphs_print_as_text),
        cmocka_unit_test(faulty_graphs_are_refused),
        cmocka_unit_test(halves_round_to_nearest_even),
    };
    reference = test_device("reference", 1);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    pteron_device_free(reference);
    return failures;
}
