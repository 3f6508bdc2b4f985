/* Reductions, scans, sort, the FFT, softmax and norm. */
#include "worked.h"

#include <math.h>

static void reduce(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[2, 2, 2] 1 2 3 4 5 6 7 8");
    worked_expect(t, pt_reduce(g, x, PT_COMBINE_SUM, 5, true), "float32[1, 2, 1] 14 22");
    worked_expect(t, pt_reduce(g, x, PT_COMBINE_MEAN, 3, false), "float32[2] 4 5");
    worked_expect(t, pt_reduce(g, x, PT_COMBINE_PRODUCT, 2, false), "float32[2, 2] 3 8 35 48");
    assert_ptr_equal(pt_reduce(g, x, PT_COMBINE_MIN, 0, false), x);
    worked_expect(
        t, pt_reduce(g, worked_input(t, "float32[2, 2] 1 nan 3 -4"), PT_COMBINE_MIN, 2, false),
        "float32[2] nan -4");
    worked_expect(t, pt_reduce(g, worked_input(t, "int8[2] 100 100"), PT_COMBINE_SUM, 1, false),
                  "int8[] -56");
    worked_expect(t, pt_reduce(g, worked_input(t, "bool[2, 2] 1 0 1 1"), PT_COMBINE_MIN, 2, false),
                  "bool[2] 0 1");

    pt_value *gapped = worked_input(t, "float32[2, 1, 2] 1 2 3 4");
    pt_value *total = pt_reduce(g, gapped, PT_COMBINE_SUM, 5, true);
    assert_ptr_equal(total->node->in[0], gapped);
    worked_expect(t, total, "float32[1, 1, 1] 10");

    pt_value *nothing = worked_blank(t, "float32[0]");
    worked_expect(t, pt_reduce(g, nothing, PT_COMBINE_PRODUCT, 1, false), "float32[] 1");
    worked_expect(t, pt_reduce(g, nothing, PT_COMBINE_MAX, 1, false), "float32[] -inf");
    worked_expect(t, pt_reduce(g, nothing, PT_COMBINE_MEAN, 1, false), "float32[] nan");
}

static void arg_reduce_and_scan(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[2, 4] 3 7 7 3 1 nan 9 nan");
    worked_expect(t, pt_arg_reduce(g, x, PT_COMBINE_MAX, 1, false), "int64[2] 1 1");
    worked_expect(t, pt_arg_reduce(g, x, PT_COMBINE_MIN, 0, true), "int64[1, 4] 1 1 0 1");
    worked_expect(t, pt_scan(g, x, PT_COMBINE_SUM, 0), "float32[2, 4] 3 7 7 3 4 nan 16 nan");
    worked_expect(t, pt_scan(g, x, PT_COMBINE_MAX, -1), "float32[2, 4] 3 7 7 7 1 nan nan nan");

    pt_value *one = worked_input(t, "int32[] 5");
    worked_expect(t, pt_arg_reduce(g, one, PT_COMBINE_MAX, 0, true), "int64[] 0");
    worked_expect(t, pt_scan(g, one, PT_COMBINE_PRODUCT, 0), "int32[] 5");
}

static void sort(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[9] 2 nan 1 2 inf -3 nan 1 0");
    pt_indexed rising = pt_sort(g, x, 0, pt_int_of(g, 9), false);
    worked_expect(t, rising.values, "float32[9] -3 0 1 1 2 2 inf nan nan");
    worked_expect(t, rising.indices, "int64[9] 5 8 2 7 0 3 4 1 6");
    worked_expect(t, pt_sort(g, x, 0, pt_int_of(g, 6), true).indices, "int64[6] 1 6 4 0 3 2");
    worked_expect(t, pt_sort(g, x, 0, pt_int_of(g, 3), false).indices, "int64[3] 5 8 2");

    pt_indexed top =
        pt_sort(g, worked_input(t, "int8[3, 2] 1 6 5 2 3 4"), 0, pt_int_of(g, 2), true);
    worked_expect(t, top.values, "int8[2, 2] 5 6 3 4");
    worked_expect(t, top.indices, "int64[2, 2] 1 0 2 2");
}

static void fft(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *four = worked_input(t, "float32[4, 2] 1 0 2 0 3 0 4 0");
    worked_expect(t, pt_fft(g, four, 0, false), "float32[4, 2] 10 0 -2 2 -2 0 -2 -2");
    worked_expect(t, pt_fft(g, four, -1, true), "float32[4, 2] 10 0 -2 -2 -2 0 -2 2");
    worked_expect(t, pt_fft(g, worked_input(t, "float32[2, 2, 2] 1 2 3 4 5 6 7 8"), 0, false),
                  "float32[2, 2, 2] 6 8 10 12 -4 -4 -4 -4");
    worked_expect(t, pt_fft(g, worked_input(t, "float64[3, 2] 0 0 0 2 0 0"), 0, false),
                  "float64[3, 2] 0 2 1.7320508 -1 -1.7320508 -1");

    /* The transform of 1 .. n is -n/2 + i n/2 cot(pi k / n), after their sum. */
    pt_value *twelve =
        worked_input(t, "float64[12, 2] 1 0 2 0 3 0 4 0 5 0 6 0 7 0 8 0 9 0 10 0 11 0 12 0");
    worked_expect(t, pt_fft(g, twelve, 0, false),
                  "float64[12, 2] 78 0 -6 22.392305 -6 10.392305 -6 6 -6 3.4641016 -6 1.6076952 -6 "
                  "0 -6 -1.6076952 -6 -3.4641016 -6 -6 -6 -10.392305 -6 -22.392305");
}

static void softmax(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[3, 2] 1000 1000 0 1.0986123 -inf -inf");
    worked_expect(t, pt_softmax(g, x, 1, (pt_softmax_attrs){0}),
                  "float32[3, 2] 0.5 0.5 0.25 0.75 nan nan");
    worked_expect(t, pt_softmax(g, x, 1, (pt_softmax_attrs){.safe = 1}),
                  "float32[3, 2] 0.5 0.5 0.25 0.75 0 0");
    worked_expect(t, pt_softmax(g, x, 0, (pt_softmax_attrs){.log = 1}),
                  "float32[3, 2] 0 0 -1000 -998.90139 -inf -inf");
    worked_expect(
        t, pt_softmax(g, worked_input(t, "float32[2] -inf nan"), 0, (pt_softmax_attrs){.safe = 1}),
        "float32[2] nan nan");
    worked_expect(t, pt_softmax(g, worked_input(t, "float32[] 3"), 0, (pt_softmax_attrs){0}),
                  "float32[] 1");
}

static void norm(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[2, 2, 2] 1 1 0 8 7 7 8 0");
    worked_expect(t, pt_norm(g, x, 4, (pt_norm_attrs){.epsilon = 9}),
                  "float32[2, 2, 2] 0 0 -0.8 0.8 0 0 0.8 -0.8");
    worked_expect(t, pt_norm(g, x, 5, (pt_norm_attrs){0}), "float32[2, 2, 2] -1 -1 -1 1 1 1 1 -1");
    worked_expect(t, pt_norm(g, x, 1, (pt_norm_attrs){.rms = 1}),
                  "float32[2, 2, 2] 0.2 0.2 0 1.4142136 1.4 1.4 1.4142136 0");
}

static void refusals(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_blank(t, "float32[2, 3]");
    pt_value *whole = worked_blank(t, "int32[2]");
    worked_refused(t, pt_reduce(g, whole, PT_COMBINE_MEAN, 1, true),
                   "the operand of a mean is int32");
    worked_refused(t, pt_reduce(g, worked_blank(t, "bool[2]"), PT_COMBINE_SUM, 1, true),
                   "the operand of a sum is bool");
    worked_refused(t, pt_reduce(g, x, PT_COMBINE_SET, 1, true), "the way of combining is 0");
    worked_refused(t, pt_arg_reduce(g, worked_blank(t, "float32[0]"), PT_COMBINE_MAX, 0, true),
                   "the searched axis is 0");
    worked_refused(t, pt_scan(g, x, PT_COMBINE_SUM, 2), "axis");
    worked_refused(t, pt_sort(g, x, 1, pt_int_of(g, 4), true).indices,
                   "sorted elements to keep is 4");
    worked_refused(t, pt_fft(g, x, 0, false), "a complex number's parts is 3, wanted 2");
    worked_refused(t, pt_softmax(g, whole, 0, (pt_softmax_attrs){0}),
                   "the operand of softmax is int32");
    worked_refused(t, pt_norm(g, NULL, 1, (pt_norm_attrs){0}), "the operand of norm is missing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKED(reduce),   WORKED(arg_reduce_and_scan),
        WORKED(sort),     WORKED(fft),
        WORKED(softmax),  WORKED(norm),
        WORKED(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
