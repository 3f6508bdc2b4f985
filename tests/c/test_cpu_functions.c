/* The vector forms of the elementary functions: their error, and infinities, NaN and zeros. */
#include "cpu/loops.h"
#include "support.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { COUNT = 20001 }; /* With a tail on any instruction set. */

static const struct accuracy {
    pt_fn fn;
    double ulps;
    double floor;          /* The error is measured against at least this, */
    bool against_argument; /* and for these against the argument too. */
} accuracies[] = {
    {PT_FN_EXP, 2},
    {PT_FN_EXPM1, 3},
    {PT_FN_LOG, 2},
    {PT_FN_LOG1P, 4},
    {PT_FN_SIN, 3},
    {PT_FN_COS, 3},
    {PT_FN_TANH, 3},
    {PT_FN_ERF, 2},
    {PT_FN_SIGMOID, 3, 1e-30},
    {PT_FN_SILU, 4, 1e-28},
    {PT_FN_GELU, 3, 0, true},
    {PT_FN_GELU_TANH, 3, 0, true},
    {PT_FN_HARDSWISH, 2, 0, true},
    {PT_FN_SQRT, 0},
    {PT_FN_RSQRT, 2},
    {PT_FN_FLOOR, 0},
    {PT_FN_CEIL, 0},
    {PT_FN_TRUNC, 0},
    {PT_FN_ROUND, 0},
    {PT_FN_ROUND_AWAY, 0},
    {PT_FN_SIGN, 0},
};

/* Special values, then floats of every exponent, then those that networks mostly see. */
static void choose_arguments(float *x)
{
    static const float special[] = {0,           INFINITY,   NAN,         FLT_MAX,     FLT_MIN,
                                    1e-42F,      1,          0.5F,        1.5F,        2.5F,
                                    0.49999997F, 8388607.5F, 88.7F,       88.8F,       87.4F,
                                    103.9F,      104.5F,     3.14159274F, 1.57079637F, 12800.5F};
    test_rng rng = {1};
    for (size_t i = 0; i < COUNT; i++) {
        uint32_t bits = (uint32_t)test_int(&rng, 0, UINT32_MAX);
        double reach = i % 3 ? 6 : 100;
        if (i < 2 * PT_COUNT(special))
            x[i] = i % 2 ? -special[i / 2] : special[i / 2];
        else if (i < COUNT / 3)
            memcpy(&x[i], &bits, sizeof bits);
        else
            x[i] = (float)test_real(&rng, -reach, reach);
    }
}

static void check(const char *isa, const struct accuracy *row, float x, float got)
{
    double wanted = pt_fn_evaluate(row->fn, PTERON_FLOAT32, PTERON_FLOAT32, (pt_number[3]){{x}}).f;
    double size = fmax(fmax(fabs(wanted), row->floor), row->against_argument ? fabsf(x) : 0);
    double ulp = size < FLT_MIN ? FLT_TRUE_MIN : ldexp(FLT_EPSILON, ilogb(size));
    bool is_right = isfinite(wanted) ? fabs(got - wanted) <= row->ulps * ulp
                                     : (isnan(wanted) && isnan(got)) || got == wanted;
    if (!is_right)
        fail_msg("on %s, %s(%.9g) is %.9g, wanted %.9g", isa, pt_fn_name(row->fn), x, got, wanted);
}

static void functions_are_accurate(void **state)
{
    (void)state;
    static const char *const caps[] = {"portable", "avx2", NULL};
    static float x[COUNT], y[COUNT];
    choose_arguments(x);
    for (size_t i = 0; i < PT_COUNT(caps); i++) {
        const pt_isa *isa;
        if (pt_isa_choose(caps[i], &isa, NULL) != PTERON_OK)
            continue;
        for (const struct accuracy *row = accuracies; row < accuracies + PT_COUNT(accuracies);
             row++) {
            isa->maps->floats.apply[row->fn](&(pt_pass){1, COUNT, {(char *)y}, {{(char *)x}}});
            for (size_t j = 0; j < COUNT; j++)
                check(isa->name, row, x[j], y[j]);
        }
    }
}

/* One NaN or infinity, at a place that the seed chooses, through the kernels that compare. */
static void unusual_elements(test_builder *t)
{
    enum { SIDE = 4, CHANNELS = 21 };
    static const float unusual[] = {NAN, INFINITY, -INFINITY};
    float elements[SIDE * SIDE * CHANNELS];
    for (size_t i = 0; i < PT_COUNT(elements); i++)
        elements[i] = (float)test_real(&t->rng, -2, 2);
    elements[test_int(&t->rng, 0, PT_COUNT(elements) - 1)] = unusual[test_int(&t->rng, 0, 2)];

    pt_graph *g = t->g;
    pt_value *x = test_input_of(t, PTERON_FLOAT32, SHAPE(t, 1, SIDE, SIDE, CHANNELS), elements);
    pt_value *w = test_constant(t, PTERON_FLOAT32, SHAPE(t, 5, CHANNELS), 0.1, 1);
    pt_pool_attrs pool = {{{2, 2}}, PT_COMBINE_MAX};
    pt_output(g, pt_pool(g, x, &pool, NULL).values);
    pool.indices = 1;
    pt_output(g, pt_pool(g, x, &pool, NULL).indices);
    pt_output(g, pt_reduce(g, x, PT_COMBINE_MAX, 8, true));
    pt_output(g, pt_reduce(g, x, PT_COMBINE_MIN, 6, true));
    pt_output(g, pt_arg_reduce(g, x, PT_COMBINE_MAX, 3, true));
    pt_output(g, pt_softmax(g, x, 3, (pt_softmax_attrs){0}));
    pt_output(g, pt_clamp(g, x, -1, 1));
    pt_output(g, pt_binary(g, PT_FN_MIN, pt_flip(g, x, 1), x));
    pt_output(g, pt_clamp(g, pt_linear(g, x, w, NULL), 0, 6));
    pt_output(g, pt_cast(g, x, PTERON_INT32));
    pt_output(g, pt_cast(g, x, PTERON_BFLOAT16));
    pt_output(g, pt_quantize(g, x, pt_real(g, PTERON_FLOAT32, 0.125), pt_real(g, PTERON_FLOAT32, 9),
                             PTERON_INT8, INT8_MIN, INT8_MAX));
}

static void nans_and_infinities_pass_through(void **state)
{
    (void)state;
    pteron_device *device = test_device("cpu", 1);
    for (uint64_t seed = 0; seed < 30; seed++)
        test_compare(device, &(test_comparison){unusual_elements, .seed = seed, .tolerance = 1e-5});
    pteron_device_free(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_accurate),
        cmocka_unit_test(nans_and_infinities_pass_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
