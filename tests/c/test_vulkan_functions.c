/* The shaders' functions of floats: their error over the whole range, infinities and NaN. A device
 * may flush subnormal numbers, so those are left out of the arguments and forgiven in results. */
#include "validation.h"

#include <float.h>
#include <math.h>

enum { COUNT = 12000 };

typedef struct accuracy {
    pt_fn fn;
    double ulps;
    double floor;          /* The error is measured against at least this, */
    bool against_argument; /* and for these against the argument too. */
} accuracy;

static const accuracy accuracies[] = {
    {PT_FN_DIV, 1, 1e-30},
    {PT_FN_FLOOR_DIV, 2},
    {PT_FN_MOD, 0, 1e-30},
    {PT_FN_REM, 0, 1e-30},
    {PT_FN_POW, 256},
    {PT_FN_MAX, 0},
    {PT_FN_ROUND, 0},
    {PT_FN_ROUND_AWAY, 0},
    {PT_FN_SIGN, 0},
    {PT_FN_SQRT, 2},
    {PT_FN_RSQRT, 2},
    {PT_FN_EXP, 2},
    {PT_FN_EXPM1, 4},
    {PT_FN_LOG, 4},
    {PT_FN_LOG1P, 6},
    {PT_FN_SIN, 3},
    {PT_FN_COS, 3},
    {PT_FN_TAN, 6},
    {PT_FN_ASIN, 6},
    {PT_FN_ACOS, 6},
    {PT_FN_ATAN2, 6},
    {PT_FN_SINH, 8},
    {PT_FN_COSH, 8},
    {PT_FN_TANH, 6},
    {PT_FN_ASINH, 8},
    {PT_FN_ACOSH, 8},
    {PT_FN_ATANH, 8},
    {PT_FN_ERF, 8},
    {PT_FN_SIGMOID, 6},
    {PT_FN_GELU, 4, 0, true},
    {PT_FN_GELU_TANH, 4, 0, true},
};

static const float special[] = {0,     INFINITY, NAN,   FLT_MAX,     1e-37F,     1,         2,
                                3,     21,       7,     0.5F,        2.5F,       88.7F,     88.8F,
                                89.3F, 104.5F,   1e-5F, 0.49999997F, 3.1415927F, 8388607.5F};

/* Every pair of special values, then floats of every exponent, then what networks mostly see. */
static float argument(test_rng *rng, size_t i, size_t which)
{
    size_t specials = 2 * PT_COUNT(special);
    if (i < specials * specials) {
        i = which ? i / specials : i % specials;
        return i % 2 ? -special[i / 2] : special[i / 2];
    }
    if (i % 4)
        return (float)(i % 4 == 1 ? test_real(rng, -100, 100) : test_real(rng, -2, 2));
    return (float)ldexp(test_real(rng, 1, 2) * (i % 8 ? 1 : -1), (int)test_int(rng, -120, 126));
}

static void one_function(test_builder *t)
{
    static float elements[2][COUNT];
    pt_fn fn = ((const accuracy *)t->context)->fn;
    pt_value *x[2];
    for (size_t which = 0; which < 2; which++) {
        for (size_t i = 0; i < COUNT; i++)
            elements[which][i] = argument(&t->rng, i, which);
        x[which] = test_input_of(t, PTERON_FLOAT32, SHAPE(t, COUNT), elements[which]);
    }
    pt_output(t->g,
              pt_fn_arity(fn) == 1 ? pt_unary(t->g, fn, x[0]) : pt_binary(t->g, fn, x[0], x[1]));
}

static bool is_right(const accuracy *row, const pt_number *args, double got)
{
    double wanted = pt_fn_evaluate(row->fn, PTERON_FLOAT32, PTERON_FLOAT32, args).f;
    double size = fmax(fmax(fabs(wanted), row->floor), row->against_argument ? fabs(args->f) : 0);
    double bound = row->ulps * FLT_EPSILON * size + (size < 1e-29 ? FLT_MIN : 0);
    if (isfinite(wanted) ? fabs(got - wanted) <= bound
                         : (isnan(wanted) && isnan(got)) || got == wanted)
        return true;
    print_error("%s(%.9g, %.9g) is %.9g, wanted %.9g\n", pt_fn_name(row->fn), args[0].f, args[1].f,
                got, wanted);
    return false;
}

static void functions_are_accurate(void **state)
{
    size_t failures = 0;
    for (const accuracy *row = accuracies; row < accuracies + PT_COUNT(accuracies); row++) {
        test_run *run = test_prepare(*state, one_function, row, 1);
        assert_int_equal(test_execute(run), PTERON_OK);
        assert_string_equal(test_step(run, 0)->device, "vulkan");
        const float *a = run->inputs[0].data, *b = run->inputs[1].data;
        size_t wrong = 0;
        for (int64_t i = 0; i < COUNT && wrong < 4; i++)
            wrong += !is_right(row, (pt_number[3]){{a[i]}, {b[i]}}, test_element(run, 0, i));
        failures += wrong;
        test_run_free(run);
    }
    assert_int_equal(failures, 0);
}

static void conversions(test_builder *t)
{
    static const float edges[] = {NAN,      INFINITY, -INFINITY, 65519.9F, 65520,   -6.1e-5F, 3e-8F,
                                  2.98e-8F, 2049,     2051,      -0.9F,    9.3e18F, -4e9F,    257};
    static const int64_t wide[] = {INT64_MIN, INT64_MAX, -1, (1LL << 40) + (1 << 16) + 1};
    pt_graph *g = t->g;
    pt_value *x = test_input_of(t, PTERON_FLOAT32, SHAPE(t, PT_COUNT(edges)), edges);
    pt_value *n = test_input_of(t, PTERON_INT64, SHAPE(t, PT_COUNT(wide), 1), wide);
    pt_output(g, pt_cast(g, x, PTERON_FLOAT16));
    pt_output(g, pt_cast(g, x, PTERON_BFLOAT16));
    pt_output(g, pt_cast(g, x, PTERON_INT64));
    pt_output(g, pt_cast(g, n, PTERON_FLOAT32));
    pt_output(g, pt_binary(g, PT_FN_FLOOR_DIV, n, pt_swap_axes(g, n, 0, 1)));
    pt_output(g, pt_binary(g, PT_FN_MOD, n, pt_swap_axes(g, n, 0, 1)));
}

static void conversions_and_wide_integers_are_exact(void **state)
{
    test_compare(*state, &(test_comparison){conversions});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VALIDATED_TEST(functions_are_accurate),
        VALIDATED_TEST(conversions_and_wide_integers_are_exact),
    };
    return cmocka_run_group_tests(tests, test_validation_start, test_validation_stop);
}
