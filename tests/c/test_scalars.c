/* Host scalars: the normal form, and that simplifying never changes a value. */
#include "support.h"

#include "base/checked.h"

#include <stdlib.h>

static void with_graph(void (*check)(pt_graph *g, const void *context))
{
    pteron_allocator allocator = pt_allocator_or_default(NULL);
    pteron_error err;
    pt_graph *g;
    if (pt_graph_create(&allocator, check, NULL, &g, &err) != PTERON_OK)
        fail_msg("%s", err.message);
    pt_graph_free(g);
}

static void check_normal_form(pt_graph *g, const void *context)
{
    (void)context;
    pt_int n = pt_int_symbol(g, 1, 100, false), m = pt_int_symbol(g, 0, INT64_MAX, false);
    pt_int position = pt_int_symbol(g, INT64_MIN, INT64_MAX, true);
    pt_int two = pt_int_of(g, 2), next = pt_int_affine(g, n, 1, 1);
    assert_ptr_equal(pt_int_add(g, n, m), pt_int_add(g, m, n));
    assert_ptr_equal(pt_int_sub(g, pt_int_add(g, position, n), position), n);
    assert_ptr_equal(pt_int_mul(g, next, m), pt_int_add(g, m, pt_int_mul(g, m, n)));
    assert_ptr_equal(pt_int_floor_div(g, pt_int_affine(g, n, 4, 7), two),
                     pt_int_affine(g, n, 2, 3));
    assert_ptr_equal(pt_int_floor_div(g, pt_int_mul(g, next, pt_int_affine(g, m, 3, 2)), next),
                     pt_int_affine(g, m, 3, 2));
    assert_ptr_equal(pt_int_min(g, n, pt_int_of(g, INT64_MAX)), n);
    assert_ptr_equal(pt_int_max(g, n, next), next);
    assert_true(pt_int_is(pt_int_mod(g, pt_int_affine(g, n, 6, 1), two), 1));
    assert_true(pt_int_is(pt_int_less(g, n, pt_int_of(g, 101)), 1));
    assert_true(pt_int_add(g, n, position)->from_data);
    assert_string_equal(pt_int_text(pt_int_affine(g, n, 2, 3)).text, "2*s1 + 3");
}

static void equal_extents_are_one_pointer(void **state)
{
    (void)state;
    with_graph(check_normal_form);
}

typedef struct sample {
    pt_int scalar;
    int64_t value;
} sample;

static sample combine_at_random(pt_graph *g, test_rng *rng, sample a, sample b)
{
    int64_t x = a.value, y = b.value;
    int64_t choice = test_int(rng, 0, 10);
    switch (y == 0 && choice < 3 ? 3 : choice) { /* The first three divide. */
    case 0: return (sample){pt_int_floor_div(g, a.scalar, b.scalar), pt_floor_div(x, y)};
    case 1: return (sample){pt_int_ceil_div(g, a.scalar, b.scalar), -pt_floor_div(-x, y)};
    case 2: return (sample){pt_int_mod(g, a.scalar, b.scalar), x - y * pt_floor_div(x, y)};
    case 3: return (sample){pt_int_add(g, a.scalar, b.scalar), x + y};
    case 4: return (sample){pt_int_sub(g, a.scalar, b.scalar), x - y};
    case 5: return (sample){pt_int_mul(g, a.scalar, b.scalar), x * y};
    case 6: return (sample){pt_int_min(g, a.scalar, b.scalar), pt_min(x, y)};
    case 7: return (sample){pt_int_max(g, a.scalar, b.scalar), pt_max(x, y)};
    case 8: return (sample){pt_int_less(g, a.scalar, b.scalar), x < y};
    case 9: return (sample){pt_int_equal(g, a.scalar, b.scalar), x == y};
    default:
        return (sample){pt_int_select(g, pt_int_less(g, a.scalar, b.scalar), b.scalar, a.scalar),
                        pt_max(x, y)};
    }
}

static void check_random_expression(pt_graph *g, uint64_t seed)
{
    enum { SYMBOLS = 3, LEAVES = 5, SAMPLES = 9 };
    test_rng rng = {seed << 20};
    sample samples[SAMPLES];
    for (int i = 0; i < LEAVES; i++) {
        int64_t value = test_int(&rng, -6, 9);
        int64_t high = test_int(&rng, 0, 1) ? INT64_MAX : value + test_int(&rng, 1, 5);
        int64_t low = value - test_int(&rng, 0, 5);
        samples[i] =
            (sample){i < SYMBOLS ? pt_int_symbol(g, low, high, false) : pt_int_of(g, value), value};
    }
    for (int i = LEAVES; i < SAMPLES; i++) {
        sample a = samples[test_int(&rng, 0, i - 1)], b = samples[test_int(&rng, 0, i - 1)];
        samples[i] = combine_at_random(g, &rng, a, b);
    }
    pt_env env = {calloc(g->scalar_count, sizeof(int64_t)),
                  calloc(g->scalar_count, sizeof(uint64_t)), 1};
    for (int i = 0; i < SYMBOLS; i++)
        pt_env_bind(&env, samples[i].scalar, samples[i].value);
    for (const sample *s = samples; s < samples + SAMPLES; s++) {
        assert_int_equal(pt_env_value(&env, s->scalar), s->value);
        assert_true(s->scalar->low <= s->value && s->value <= s->scalar->high);
    }
    assert_false(env.fault);
    free(env.values);
    free(env.stamps);
}

static void check_random_expressions(pt_graph *g, const void *context)
{
    (void)context;
    for (uint64_t seed = 0; seed < 3000; seed++)
        check_random_expression(g, seed);
}

static void simplified_scalars_keep_their_values_and_bounds(void **state)
{
    (void)state;
    with_graph(check_random_expressions);
}

/* Every axis is open, as in a .pte, and the rules find that only the first of x really varies. */
static void build_with_open_axes(test_builder *t)
{
    pt_graph *g = t->g;
    pt_shape first = {2, {test_extent(t, 1, 8, 8), test_extent(t, 1, 6, 6)}};
    pt_value *x = test_input(t, PTERON_FLOAT32, &first, -1, 1);
    pt_shape second = {2, {test_extent(t, 1, 8, 8), test_extent(t, 1, 4, 4)}};
    pt_value *y = test_input(t, PTERON_FLOAT32, &second, -1, 1);
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 6, 4), -1, 1);
    pt_output(g, pt_add(g, pt_matmul(g, x, w), y));
}

static void shape_rules_learn_which_extents_vary(void **state)
{
    (void)state;
    pteron_device *device = test_device("reference", 1);
    test_run *run = test_prepare(device, build_with_open_axes, NULL, 1);
    assert_int_equal(test_execute(run), PTERON_OK);
    const pt_value *x = run->graph->body->parameters.at[0], *y = run->graph->body->parameters.at[1];
    assert_false(pt_is_static(x->shape.dim[0]));
    assert_ptr_equal(y->shape.dim[0], x->shape.dim[0]);
    assert_true(pt_int_is(x->shape.dim[1], 6) && pt_int_is(y->shape.dim[1], 4));

    run->inputs[0].shape[0] = 3;
    assert_int_equal(test_execute(run), PTERON_BAD_INPUT);
    assert_string_equal(run->error.message, "input 1 ('') is float32[8, 4], wanted float32[3, 4]");
    run->inputs[0].shape[0] = 9;
    assert_int_equal(test_execute(run), PTERON_BAD_INPUT);
    assert_string_equal(run->error.message,
                        "input 0 ('') is float32[9, 6], wanted float32[1..8, 6]");
    test_run_free(run);
    pteron_device_free(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_extents_are_one_pointer),
        cmocka_unit_test(simplified_scalars_keep_their_values_and_bounds),
        cmocka_unit_test(shape_rules_learn_which_extents_vary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
