/* Maps, their functions, and quantization. */
#include "worked.h"

#include <math.h>

static void integer_functions(void **state)
{
    (void)state;
    static const struct {
        pt_fn fn;
        pteron_dtype dtype;
        int64_t a, b, c, wanted;
    } rows[] = {
        {PT_FN_ABS, PTERON_INT8, -128, .wanted = -128},
        {PT_FN_ABS, PTERON_UINT64, -1, .wanted = -1},
        {PT_FN_NEG, PTERON_UINT8, 1, .wanted = 255},
        {PT_FN_SIGN, PTERON_INT32, -7, .wanted = -1},
        {PT_FN_ADD, PTERON_INT64, INT64_MAX, 1, .wanted = INT64_MIN},
        {PT_FN_SUB, PTERON_UINT16, 0, 1, .wanted = 65535},
        {PT_FN_MUL, PTERON_INT16, 300, 300, .wanted = 24464},
        {PT_FN_FMA, PTERON_INT8, 16, 8, 1, -127},
        {PT_FN_DIV, PTERON_INT32, -7, 2, .wanted = -3},
        {PT_FN_DIV, PTERON_INT32, 7, 0, .wanted = 0},
        {PT_FN_DIV, PTERON_INT64, INT64_MIN, -1, .wanted = INT64_MIN},
        {PT_FN_DIV, PTERON_UINT64, -2, 2, .wanted = INT64_MAX},
        {PT_FN_FLOOR_DIV, PTERON_INT32, -7, 2, .wanted = -4},
        {PT_FN_FLOOR_DIV, PTERON_INT32, -7, 0, .wanted = 0},
        {PT_FN_MOD, PTERON_INT32, 7, -3, .wanted = -2},
        {PT_FN_MOD, PTERON_INT32, 7, 0, .wanted = 0},
        {PT_FN_REM, PTERON_INT32, -7, 3, .wanted = -1},
        {PT_FN_REM, PTERON_INT64, INT64_MIN, -1, .wanted = 0},
        {PT_FN_POW, PTERON_INT64, 3, 39, .wanted = 4052555153018976267},
        {PT_FN_POW, PTERON_INT32, 2, -1, .wanted = 0},
        {PT_FN_POW, PTERON_INT32, -1, -3, .wanted = -1},
        {PT_FN_MAX, PTERON_UINT64, -1, 1, .wanted = -1},
        {PT_FN_CLAMP, PTERON_INT32, 0, 5, 3, 3},
        {PT_FN_NOT, PTERON_BOOL, 1, .wanted = 0},
        {PT_FN_NOT, PTERON_UINT8, 1, .wanted = 254},
        {PT_FN_AND, PTERON_INT8, -1, 6, .wanted = 6},
        {PT_FN_OR, PTERON_INT8, 3, 6, .wanted = 7},
        {PT_FN_XOR, PTERON_INT8, 3, 6, .wanted = 5},
        {PT_FN_SHL, PTERON_INT8, 3, 6, .wanted = -64},
        {PT_FN_SHL, PTERON_INT32, 1, 32, .wanted = 0},
        {PT_FN_SHL, PTERON_INT32, 1, -1, .wanted = 0},
        {PT_FN_SHR, PTERON_INT32, -7, 1, .wanted = -4},
        {PT_FN_SHR, PTERON_INT64, -7, 64, .wanted = -1},
        {PT_FN_SHR, PTERON_UINT64, -1, 63, .wanted = 1},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_number args[] = {{.i = rows[i].a}, {.i = rows[i].b}, {.i = rows[i].c}};
        int64_t found = pt_fn_evaluate(rows[i].fn, rows[i].dtype, rows[i].dtype, args).i;
        if (found != rows[i].wanted)
            fail_msg("row %zu, %s, gave %" PRId64, i, pt_fn_name(rows[i].fn), found);
    }
}

static void float_functions(void **state)
{
    (void)state;
    static const struct {
        pt_fn fn;
        double wanted, a, b, c;
    } rows[] = {
        {PT_FN_ABS, 2, -2},
        {PT_FN_NEG, 2, -2},
        {PT_FN_SIGN, -1, -2},
        {PT_FN_SIGN, NAN, NAN},
        {PT_FN_ADD, 5, 2, 3},
        {PT_FN_SUB, -1, 2, 3},
        {PT_FN_MUL, 6, 2, 3},
        {PT_FN_FMA, 10, 2, 3, 4},
        {PT_FN_DIV, -INFINITY, -1, 0},
        {PT_FN_FLOOR_DIV, 9, 1, 0.1},
        {PT_FN_FLOOR_DIV, -4, -7, 2},
        {PT_FN_FLOOR_DIV, -1, -7, INFINITY},
        {PT_FN_MOD, -2, 7, -3},
        {PT_FN_REM, 1, 7, -3},
        {PT_FN_POW, -8, -2, 3},
        {PT_FN_MIN, NAN, 1, NAN},
        {PT_FN_MAX, NAN, NAN, 1},
        {PT_FN_CLAMP, NAN, NAN, 0, 6},
        {PT_FN_FLOOR, -2, -1.5},
        {PT_FN_CEIL, -1, -1.5},
        {PT_FN_TRUNC, -1, -1.5},
        {PT_FN_ROUND, 2, 2.5},
        {PT_FN_ROUND_AWAY, -3, -2.5},
        {PT_FN_SQRT, 3, 9},
        {PT_FN_RSQRT, 0.5, 4},
        {PT_FN_EXP, M_E, 1},
        {PT_FN_EXPM1, M_E - 1, 1},
        {PT_FN_LOG, M_LN2, 2},
        {PT_FN_LOG1P, M_LN2, 1},
        {PT_FN_SIN, 0.5, M_PI / 6},
        {PT_FN_COS, 0.5, M_PI / 3},
        {PT_FN_TAN, 1, M_PI_4},
        {PT_FN_ASIN, M_PI / 6, 0.5},
        {PT_FN_ACOS, M_PI / 3, 0.5},
        {PT_FN_ATAN, M_PI_4, 1},
        {PT_FN_ATAN2, 3 * M_PI_4, 1, -1},
        {PT_FN_SINH, 0.75, M_LN2},
        {PT_FN_COSH, 1.25, M_LN2},
        {PT_FN_TANH, 0.6, M_LN2},
        {PT_FN_ASINH, M_LN2, 0.75},
        {PT_FN_ACOSH, M_LN2, 1.25},
        {PT_FN_ATANH, M_LN2, 0.6},
        {PT_FN_ERF, 0.8427007929, 1},
        {PT_FN_SIGMOID, 2.0 / 3, M_LN2},
        {PT_FN_SIGMOID, 0, -1000},
        {PT_FN_SILU, M_LN2 * 2 / 3, M_LN2},
        {PT_FN_GELU, 0.8413447461, 1},
        {PT_FN_GELU_TANH, 0.8411919906, 1},
        {PT_FN_HARDSWISH, -0.375, -1.5},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_number args[] = {{rows[i].a}, {rows[i].b}, {rows[i].c}};
        double found = pt_fn_evaluate(rows[i].fn, PTERON_FLOAT64, PTERON_FLOAT64, args).f;
        double wanted = rows[i].wanted;
        if (isnan(wanted) ? !isnan(found) : !(found == wanted || fabs(found - wanted) < 1e-9))
            fail_msg("row %zu, %s, gave %.12g", i, pt_fn_name(rows[i].fn), found);
    }
}

static void casts_at_the_limits(void **state)
{
    (void)state;
    static const struct {
        pteron_dtype from, to;
        pt_number a, wanted;
    } rows[] = {
        {PTERON_FLOAT32, PTERON_INT64, {INFINITY}, {.i = INT64_MAX}},
        {PTERON_FLOAT32, PTERON_INT32, {NAN}, {.i = 0}},
        {PTERON_FLOAT32, PTERON_UINT8, {-1.9}, {.i = 255}},
        {PTERON_FLOAT32, PTERON_BOOL, {0.5}, {.i = 1}},
        {PTERON_INT32, PTERON_BOOL, {.i = 256}, {.i = 1}},
        {PTERON_UINT64, PTERON_FLOAT64, {.i = -1}, {0x1p64}},
        {PTERON_INT64, PTERON_FLOAT32, {.i = (1LL << 60) + (1LL << 36) + 1}, {0x1p60 + 0x1p37}},
        {PTERON_FLOAT32, PTERON_FLOAT16, {2049}, {2048}},
        {PTERON_FLOAT32, PTERON_BFLOAT16, {259}, {260}},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++)
        assert_int_equal(pt_fn_evaluate(PT_FN_CAST, rows[i].from, rows[i].to, &rows[i].a).i,
                         rows[i].wanted.i);
}

static void operands_broadcast(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *column = worked_input(t, "float32[2, 1] 1 2");
    pt_value *row = worked_input(t, "float32[3] 1 2 nan");
    worked_expect(t, pt_sub(g, column, row), "float32[2, 3] 0 -1 nan 1 0 nan");
    worked_expect(t, pt_binary(g, PT_FN_EQ, column, row), "bool[2, 3] 1 0 0 0 1 0");
    worked_expect(t, pt_binary(g, PT_FN_NE, column, row), "bool[2, 3] 0 1 1 1 0 1");
    worked_expect(t, pt_binary(g, PT_FN_LE, column, row), "bool[2, 3] 1 1 0 0 1 0");
    worked_expect(t, pt_where(g, pt_binary(g, PT_FN_LT, column, row), row, column),
                  "float32[2, 3] 1 2 1 2 2 2");

    pt_value *negated = pt_unary(g, PT_FN_NEG, pt_broadcast(g, column, SHAPE(t, 2, 3)));
    assert_int_equal(negated->node->op, PT_OP_BROADCAST);
    worked_expect(t, negated, "float32[2, 3] -1 -1 -1 -2 -2 -2");
}

static void conversions_and_clamps(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *bytes = worked_input(t, "uint8[3] 0 100 255");
    worked_expect(t, pt_clamp(g, bytes, -5, 300), "uint8[3] 0 100 255");
    worked_expect(t, pt_clamp(g, bytes, 7, INFINITY), "uint8[3] 7 100 255");
    worked_expect(t, pt_bitcast(g, bytes, PTERON_INT8), "int8[3] 0 100 -1");
    worked_expect(t, pt_bitcast(g, bytes, PTERON_BOOL), "bool[3] 0 1 1");
    worked_expect(t, pt_widen(g, worked_input(t, "float16[2] 0.5 -2")), "float32[2] 0.5 -2");

    /* The second is a signalling NaN. */
    pt_value *floats =
        pt_bitcast(g, worked_input(t, "int32[2] 1065353216 2139095041"), PTERON_FLOAT32);
    worked_expect(t, floats, "float32[2] 1 nan");
    worked_expect(t, pt_bitcast(g, floats, PTERON_INT32), "int32[2] 1065353216 2139095041");
}

static void only_exact_identities_vanish(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[2] 2049 -3");
    assert_ptr_equal(pt_mul(g, pt_real(g, PTERON_FLOAT32, 1), x), x);
    assert_ptr_equal(pt_binary_real(g, PT_FN_SUB, x, 0), x);
    assert_ptr_equal(pt_clamp(g, x, -INFINITY, INFINITY), x);
    assert_ptr_equal(pt_binary_real(g, PT_FN_POW, x, 2), pt_mul(g, x, x));
    assert_ptr_equal(pt_cast(g, pt_cast(g, x, PTERON_FLOAT64), PTERON_FLOAT32), x);
    worked_expect(t, pt_sub(g, pt_real(g, PTERON_FLOAT32, 0), x), "float32[2] -2049 3");
    worked_expect(t, pt_widen(g, pt_cast(g, x, PTERON_FLOAT16)), "float32[2] 2048 -3");
    worked_expect(t, pt_mul(g, x, worked_constant(t, "float32[2, 1] 1 1")),
                  "float32[2, 2] 2049 -3 2049 -3");

    pt_value *rounded = pt_cast(g, worked_input(t, "int32[] 16777217"), PTERON_FLOAT32);
    worked_expect(t, pt_cast(g, rounded, PTERON_INT32), "int32[] 16777216");
}

/* (int32)((a + 2^24) - 2^24) */
static const pt_map add_and_take_away = {
    .immediates = {{0x1p24}},
    .steps = {{PT_FN_ADD, {0, PT_MAP_FIRST_IMMEDIATE}},
              {PT_FN_SUB, {PT_MAP_FIRST_STEP, PT_MAP_FIRST_IMMEDIATE}},
              {PT_FN_CAST, {PT_MAP_FIRST_STEP + 1}}},
    .dtypes = {PTERON_FLOAT32, [PT_MAP_FIRST_IMMEDIATE] = PTERON_FLOAT32,
               [PT_MAP_FIRST_STEP] = PTERON_FLOAT32, PTERON_FLOAT32, PTERON_INT32},
    .operand_count = 1,
    .immediate_count = 1,
    .step_count = 3,
};

static void programs_round_each_step_and_are_checked(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[3] 1 2 3");
    pt_map map = add_and_take_away;
    pt_node spec = {.op = PT_OP_MAP, .input_count = 1, .in = &x, .map = &map};
    map.steps[0].arg[0] = PT_MAP_FIRST_STEP;
    worked_refused(t, pt_emit(g, &spec), "step 0 of a map, add, cannot have register 18");
    map = add_and_take_away;
    map.dtypes[PT_MAP_FIRST_STEP + 1] = PTERON_BOOL;
    worked_refused(t, pt_emit(g, &spec), "the result of a map's step is bool, wanted float32");
    map.step_count = 0;
    worked_refused(t, pt_emit(g, &spec), "count of steps is 0");
    map = add_and_take_away;
    worked_expect(t, pt_emit(g, &spec), "int32[3] 0 2 4");
}

static void quantization(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[2, 3] 0.25 0.75 -100 1 2 100");
    pt_value *half = worked_constant(t, "float32[] 0.5");
    worked_expect(t,
                  pt_quantize(g, x, half, worked_constant(t, "int32[1] 1"), PTERON_INT8, -128, 127),
                  "int8[2, 3] 1 3 -128 3 5 127");
    worked_expect(t, pt_quantize(g, x, half, NULL, PTERON_INT4, INT64_MIN, INT64_MAX),
                  "int8[2, 3] 0 2 -8 2 4 7");
    worked_expect(
        t, pt_quantize(g, x, worked_constant(t, "float32[2, 1] 0.25 2"), NULL, PTERON_UINT8, 1, 40),
        "uint8[2, 3] 1 3 1 1 1 40");

    pt_value *q = worked_constant(t, "int4[2, 4] -8 7 1 2 3 4 5 6");
    pt_value *scales = worked_input(t, "float16[2, 2] 1 2 0.5 4");
    worked_expect(t, pt_dequantize(g, q, scales, NULL), "float32[2, 4] -8 7 2 4 1.5 2 20 24");
    worked_expect(t, pt_dequantize(g, q, scales, worked_constant(t, "int8[4] 0 1 2 3")),
                  "float32[2, 4] -8 6 -2 -2 1.5 1.5 12 12");
}

static void choosing_a_scale(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[3, 2] -51 459 127.5 255 0 0");
    pt_qparams rows = pt_choose_qparams(g, x, 2, -128, 127, 0.25, false);
    worked_expect(t, rows.scale, "float32[3, 1] 2 1 0.25");
    worked_expect(t, rows.zero, "float32[3, 1] -102 -128 -128");
    pt_qparams whole = pt_choose_qparams(g, x, 3, 0, 255, 0, true);
    worked_expect(t, whole.scale, "float32[1, 1] 3.6");
    worked_expect(t, whole.zero, "float32[1, 1] 128");
}

static void refusals(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_blank(t, "float32[2, 3]");
    pt_value *q = worked_blank(t, "int8[2, 3]");
    pt_value *one = worked_constant(t, "float32[] 1");
    worked_refused(t, pt_add(g, x, NULL), "an operand is missing");
    worked_refused(t, pt_add(g, x, q), "an operand of add is int8, wanted float32");
    worked_refused(t, pt_add(g, x, worked_blank(t, "float32[2]")), "wanted");
    worked_refused(t, pt_unary(g, PT_FN_ADD, x), "add has 1 operands, wanted 2");
    worked_refused(t, pt_unary(g, PT_FN_EXP, q), "is int8, wanted float32 or float64");
    worked_refused(t, pt_unary(g, PT_FN_NEG, worked_blank(t, "float16[1]")),
                   "an operand of neg is float16");
    worked_refused(t, pt_where(g, x, x, x), "the condition of select is float32, wanted bool");
    worked_refused(t, pt_cast(g, q, PTERON_INT4), "the result of a cast is int4");
    worked_refused(t, pt_cast(g, q, PTERON_COMPLEX64), "the result of a cast is complex64");
    worked_refused(t, pt_bitcast(g, x, PTERON_INT64), "is 64, wanted 32");
    worked_refused(t, pt_dequantize(g, x, one, NULL), "is float32, wanted an integer");
    worked_refused(t, pt_dequantize(g, q, NULL, NULL), "the scale of dequantize is missing");
    worked_refused(t, pt_dequantize(g, q, worked_constant(t, "float32[2] 1 1"), NULL),
                   "divides its extent of 3");
    worked_refused(t, pt_quantize(g, x, one, NULL, PTERON_INT8, 5, 4),
                   "the lowest quantized value is 5");
    worked_refused(t, pt_choose_qparams(g, x, 1, 3, 3, 0, false).zero,
                   "the quantized range is 3 to 3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_functions),
        cmocka_unit_test(float_functions),
        cmocka_unit_test(casts_at_the_limits),
        WORKED(operands_broadcast),
        WORKED(conversions_and_clamps),
        WORKED(only_exact_identities_vanish),
        WORKED(programs_round_each_step_and_are_checked),
        WORKED(quantization),
        WORKED(choosing_a_scale),
        WORKED(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
