/* The products that stage x: paired terms in float32, and bfloat16. */
#include "cpu_checks.h"

#include <math.h>

static void linear(test_builder *t)
{
    int64_t depth = PICK(t, 48, 61, 130, 516, 517, 1100), outputs = PICK(t, 80, 97, 112, 150);
    pt_shape x = *SHAPE(t, PICK(t, 1, 1, 2), 1, depth);
    x.dim[1] = depth > 200 ? test_any_extent(t, 16, 30) : test_any_extent(t, 16, 130);
    double size = 1 / sqrt((double)depth);
    pteron_dtype dtype = test_one_in(t, 4) ? PTERON_FLOAT16 : PTERON_FLOAT32;
    pt_value *w = pt_cast(t->g, test_constant(t, dtype, SHAPE(t, outputs, depth), -size, size),
                          PTERON_FLOAT32);
    pt_value *rows = test_viewed_input(t, PTERON_FLOAT32, &x, (double)PICK(t, -1, 0), 1);
    pt_output(t->g, test_any_epilogue(t, pt_matmul(t->g, rows, pt_swap_axes(t->g, w, 0, 1))));
}

static void conv(test_builder *t)
{
    int64_t size = PICK(t, 2, 3, 5), channels = size == 5 ? PICK(t, 3, 23) : PICK(t, 13, 64);
    pt_conv_attrs attrs = {{.stride = {2, 1}, .padding = PT_PADDING_SAME_AFTER},
                           (int32_t)PICK(t, 1, 1, 2)};
    pt_shape x = *SHAPE(t, 1, 8, 1, channels * attrs.groups);
    x.dim[2] = test_any_extent(t, 4, 9);
    double bound = 1 / sqrt((double)(size * size * channels));
    const pt_shape *w = SHAPE(t, PICK(t, 80, 90) * attrs.groups, size, size, channels);
    pt_value *input = test_viewed_input(t, PTERON_FLOAT32, &x, -1, 1);
    pt_value *weights = test_constant(t, PTERON_FLOAT32, w, -bound, bound);
    pt_value *bias = test_constant(t, PTERON_FLOAT32, SHAPE(t, w->dim[0]->offset), -0.5, 0.5);
    pt_output(t->g, test_any_epilogue(t, pt_conv(t->g, input, weights, bias, &attrs)));
}

static void attention(test_builder *t)
{
    bool is_long = test_one_in(t, 6);
    int64_t batch = is_long ? 1 : PICK(t, 1, 2), key_heads = is_long ? 1 : PICK(t, 1, 2);
    pt_shape q = *SHAPE(t, batch, key_heads * PICK(t, 1, 2), 1, PICK(t, 48, 64, 70));
    pt_shape k = *SHAPE(t, batch, key_heads, 1, q.dim[3]->offset);
    q.dim[2] = test_any_extent(t, 48, is_long ? 50 : 110);
    k.dim[2] = is_long ? test_any_extent(t, 520, 600) : test_any_extent(t, 48, 110);
    pt_shape v = k, mask = *SHAPE(t, batch, 1, 1, 1);
    v.dim[3] = pt_int_of(t->g, PICK(t, 48, 64, 75));
    mask.dim[2] = test_one_in(t, 2) ? q.dim[2] : mask.dim[2];
    mask.dim[3] = k.dim[2];
    pt_value *in[4] = {0};
    for (int i = 0; i < 3; i++)
        in[i] = test_viewed_input(t, PTERON_FLOAT32, i == 0 ? &q : i == 1 ? &k : &v, -1, 1);
    if (test_one_in(t, 2)) { /* It hides some keys, or all of them. */
        in[3] = test_input(t, PTERON_FLOAT32, &mask, -1, (double)PICK(t, 0, 1, 3));
        in[3] = pt_unary(t->g, PT_FN_LOG, pt_clamp(t->g, in[3], 0, INFINITY));
    }
    pt_attention_attrs attrs = {test_one_in(t, 2) ? 0.125F : 0.5F, .safe = true};
    pt_output(t->g, pt_attention(t->g, in[0], in[1], in[2], in[3], NULL, attrs));
}

static void paired_products_are_right(void **state)
{
    (void)state;
    test_check_on_cpu(&(test_family){"linear", linear, "matmul", 24, 2e-5, 1}, "zen4",
                      "gemm_paired");
    test_check_on_cpu(&(test_family){"conv", conv, "conv", 10, 2e-5, 1}, "zen4", "gemm_paired");
    test_check_on_cpu(&(test_family){"attention", attention, "attention", 14, 2e-5}, "zen4",
                      "attention_sliced");
}

/* Each factor is off by up to 2^-9 of itself. */
static void bfloat16_products_are_close(void **state)
{
    (void)state;
    const char *isa = "avx512bf16";
    test_family family = {
        "linear", linear, "matmul", 16, 3e-2, 1, .precision = PTERON_PRECISION_BF16};
    test_check_on_cpu(&family, isa, "gemm_bf16");
    family.build = conv;
    test_check_on_cpu(&family, isa, "gemm_bf16");
    family.build = attention;
    family.seeds = 6;
    test_check_on_cpu(&family, isa, "attention_sliced");
}

/* ---- Operands that scaling cannot make alike ---- */

enum { ROWS = 20, DEPTH = 96, COLUMNS = 96 };

typedef struct operands {
    float x[ROWS][DEPTH], w[DEPTH][COLUMNS];
} operands;

static void given_product(test_builder *t)
{
    const operands *given = t->context;
    pt_value *x = test_input_of(t, PTERON_FLOAT32, SHAPE(t, ROWS, DEPTH), given->x);
    pt_value *w = pt_constant_copy(t->g, PTERON_FLOAT32, SHAPE(t, DEPTH, COLUMNS),
                                   (pt_bytes){(const uint8_t *)given->w, sizeof given->w});
    pt_output(t->g, pt_matmul(t->g, x, w));
}

/* Each result is held to the size of its own terms, as a plain sum's is. */
static void expect_accurate(const operands *given)
{
    pteron_device *device = test_cpu("", 1);
    test_run *run = test_prepare(device, given_product, given, 0);
    assert_int_equal(test_execute(run), PTERON_OK);
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        double wanted = 0, size = 0, got = test_element(run, 0, i);
        for (int k = 0; k < DEPTH; k++) {
            double term = (double)given->x[i / COLUMNS][k] * given->w[k][i % COLUMNS];
            wanted += term;
            size += fabs(term);
        }
        if (isfinite(wanted) ? !(fabs(got - wanted) <= 2e-6 * size)
                             : got != wanted && !(isnan(got) && isnan(wanted)))
            fail_msg("element %d is %g, wanted %g", i, got, wanted);
    }
    test_run_free(run);
    pteron_device_free(device);
}

static void draw(operands *o)
{
    test_rng rng = {7};
    for (int k = 0; k < DEPTH; k++) {
        for (int row = 0; row < ROWS; row++)
            o->x[row][k] = (float)test_real(&rng, -1, 1);
        for (int column = 0; column < COLUMNS; column++)
            o->w[k][column] = (float)test_real(&rng, -1, 1);
    }
}

static void rows_and_columns_may_have_any_size(void **state)
{
    (void)state;
    operands o;
    draw(&o);
    for (int k = 0; k < DEPTH; k++) {
        for (int row = 0; row < ROWS; row++)
            o.x[row][k] *= row == 3 ? 0 : powf(10, (float)(row * 5 % 49 - 24));
        for (int column = 0; column < COLUMNS; column++)
            o.w[k][column] *= column == 5 ? 0 : powf(10, (float)(column % 13 - 6));
    }
    o.x[7][11] = INFINITY;
    o.x[12][0] = NAN;
    expect_accurate(&o);
}

/* As a bank of filters over a spectrum has. */
static void sparse_weights_keep_small_results(void **state)
{
    (void)state;
    operands o;
    draw(&o);
    for (int k = 0; k < DEPTH; k++) {
        for (int row = 0; row < ROWS; row++)
            o.x[row][k] *= powf(10, (float)(k % 9));
        for (int column = 0; column < COLUMNS; column++)
            o.w[k][column] *= (float)((k - column) % 32 == 0);
    }
    expect_accurate(&o);
}

static void an_ignored_input_may_be_huge(void **state)
{
    (void)state;
    operands o;
    draw(&o);
    for (int row = 0; row < ROWS; row++)
        o.x[row][30] = 1e9F;
    for (int column = 0; column < COLUMNS; column++)
        o.w[30][column] *= 1e-9F;
    expect_accurate(&o);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paired_products_are_right),
        cmocka_unit_test(bfloat16_products_are_close),
        cmocka_unit_test(rows_and_columns_may_have_any_size),
        cmocka_unit_test(sparse_weights_keep_small_results),
        cmocka_unit_test(an_ignored_input_may_be_huge),
    };
    return cmocka_run_group_tests_name("cpu slices", tests, NULL, NULL);
}
