/* Iota, concat, pad, gather, scatter and nonzero. */
#include "worked.h"

static void iota_and_concat(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "int16[2, 2?] 1 2 3 4");
    pt_value *parts[] = {x, worked_blank(t, "int16[0]"), pt_flip(g, x, 0),
                         worked_input(t, "int16[2, 1] 5 6")};
    pt_value *joined = pt_concat(g, parts, 4, -1);
    worked_expect(t, joined, "int16[2, 5] 1 2 3 4 5 3 4 1 2 6");
    worked_expect(t, pt_iota(g, pt_dim(g, joined, 1)), "int64[5] 0 1 2 3 4");
    assert_ptr_equal(pt_concat(g, parts, 2, 0), x);
    worked_expect(t,
                  pt_concat(g,
                            (pt_value *[]){worked_blank(t, "float32[0, 2]"),
                                           worked_blank(t, "float32[0, 3]")},
                            2, 1),
                  "float32[0, 5]");
}

static pt_value *pad_line(pt_graph *g, pt_value *x, pt_int before, int64_t after, pt_pad_mode mode)
{
    return pt_pad(g, x, &before, (pt_int[]){pt_int_of(g, after)}, mode, NULL);
}

static void pad(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[3] 1 2 3");
    worked_expect(t, pad_line(g, x, pt_int_of(g, 2), 1, PT_PAD_CONSTANT), "float32[6] 0 0 1 2 3 0");
    worked_expect(t, pad_line(g, x, pt_int_of(g, 2), 2, PT_PAD_REFLECT),
                  "float32[7] 3 2 1 2 3 2 1");
    worked_expect(t, pad_line(g, x, pt_int_of(g, 3), 2, PT_PAD_SYMMETRIC),
                  "float32[8] 3 2 1 1 2 3 3 2");
    worked_expect(t, pad_line(g, x, pt_int_of(g, 4), 1, PT_PAD_EDGE), "float32[8] 1 1 1 1 1 2 3 3");
    worked_expect(t, pad_line(g, x, pt_int_of(g, -1), 2, PT_PAD_REFLECT), "float32[4] 2 3 2 1");
    assert_ptr_equal(pad_line(g, x, pt_int_of(g, 0), 0, PT_PAD_EDGE), x);

    pt_value *amounts = worked_input(t, "int64[2] 2 -1");
    worked_expect(t, pad_line(g, x, pt_item(g, amounts, 0), 1, PT_PAD_REFLECT),
                  "float32[6] 3 2 1 2 3 2");
    worked_expect(t, pad_line(g, x, pt_item(g, amounts, 1), 1, PT_PAD_CONSTANT),
                  "float32[3] 2 3 0");

    pt_int before[] = {pt_int_of(g, 1), pt_int_of(g, 0)};
    pt_int after[] = {pt_int_of(g, 0), pt_int_of(g, 1)};
    worked_expect(t,
                  pt_pad(g, worked_input(t, "int8[1, 2] 1 2"), before, after, PT_PAD_CONSTANT,
                         worked_input(t, "int8[1] 9")),
                  "int8[2, 3] 9 9 9 1 2 9");
}

static void gather(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "float32[2, 3] 1 2 3 4 5 6");
    pt_value *columns = worked_input(t, "int32[2] -1 0");
    pt_value *rows = worked_input(t, "uint8[2, 1] 1 0");
    worked_expect(t, pt_gather(g, x, 1, &columns, 1, true), "float32[2, 2] 3 1 6 4");
    worked_expect(t, pt_gather(g, x, 0, &rows, 1, false), "float32[2, 1, 3] 4 5 6 1 2 3");
    worked_expect(t, pt_gather(g, x, 0, (pt_value *[]){rows, columns}, 2, true),
                  "float32[2, 2] 6 4 3 1");
    worked_expect(t,
                  pt_gather(g, worked_constant(t, "int4[2, 3] 1 2 3 -4 -5 -6"), 0, &rows, 1, false),
                  "int8[2, 1, 3] -4 -5 -6 1 2 3");
    worked_expect(t, pt_gather_along(g, x, 0, worked_input(t, "int64[1, 2] 1 0"), false),
                  "float32[1, 2] 4 2");
    worked_expect(
        t,
        pt_gather_along(g, worked_input(t, "float32[] 7"), 0, worked_input(t, "int64[] 0"), false),
        "float32[] 7");
}

static void scatter(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_input(t, "int32[3] 1 2 3");
    pt_value *index = worked_input(t, "int64[3] 0 -1 0");
    pt_value *updates = worked_input(t, "int32[3] 5 -6 4");
    worked_expect(t, pt_scatter(g, x, 0, &index, 1, true, updates, PT_COMBINE_SET),
                  "int32[3] 4 2 -6");
    worked_expect(t, pt_scatter(g, x, 0, &index, 1, true, updates, PT_COMBINE_SUM),
                  "int32[3] 10 2 -3");
    worked_expect(t, pt_scatter(g, x, 0, &index, 1, true, updates, PT_COMBINE_MAX),
                  "int32[3] 5 2 3");
    worked_expect(
        t,
        pt_scatter(g, x, 0, &index, 1, true, worked_constant(t, "int32[] 2"), PT_COMBINE_PRODUCT),
        "int32[3] 4 2 6");

    pt_value *grid = worked_input(t, "float32[2, 3] 1 2 3 4 5 6");
    worked_expect(t,
                  pt_scatter_along(g, grid, 1, worked_input(t, "int64[2, 1] 2 1"), false, grid,
                                   PT_COMBINE_SET),
                  "float32[2, 3] 1 2 1 4 4 6");

    pt_value *part = worked_input(t, "float32[1, 2] 8 9");
    pt_int start = pt_item(g, worked_input(t, "int64[] 1"), 0);
    worked_expect(t, pt_update_slice(g, grid, 1, start, 1, part), "float32[2, 3] 1 8 9 4 8 9");
    worked_expect(t, pt_update_slice(g, grid, -1, pt_int_of(g, 2), -2, part),
                  "float32[2, 3] 9 2 8 9 5 8");
    assert_ptr_equal(pt_update_slice(g, x, 0, pt_int_of(g, 0), 1, updates), updates);
}

static void nonzero(test_builder *t)
{
    pt_graph *g = t->g;
    worked_expect(t, pt_nonzero(g, worked_input(t, "float32[2, 3] 0 nan 0 -1 0 2")),
                  "int64[3, 2] 0 1 1 0 1 2");
    worked_expect(t, pt_nonzero(g, worked_input(t, "bool[2] 0 0")), "int64[0, 1]");
    worked_expect(t, pt_nonzero(g, worked_input(t, "int8[] 4")), "int64[1, 0]");
}

static void gather_stops_at_a_negative_index(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *index = worked_input(t, "int64[2] 0 -1");
    worked_run_fails(t, pt_gather(g, worked_blank(t, "float32[3]"), 0, &index, 1, false),
                     "an index on axis 0 is -1, wanted 0 to 2");
}

static void scatter_stops_past_the_end(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *index = worked_input(t, "int64[] 3");
    pt_value *x = worked_blank(t, "float32[3]");
    worked_run_fails(
        t, pt_scatter(g, x, 0, &index, 1, true, worked_constant(t, "float32[] 1"), PT_COMBINE_SET),
        "an index on axis 0 is 3, wanted -3 to 2");
}

static void update_stops_past_the_end(test_builder *t)
{
    pt_graph *g = t->g;
    pt_int start = pt_item(g, worked_input(t, "int64[] 2"), 0);
    pt_value *x = worked_blank(t, "float32[3]");
    worked_run_fails(t, pt_update_slice(g, x, 0, start, 1, worked_blank(t, "float32[2]")),
                     "a slice's start is 2");
}

static void refusals(test_builder *t)
{
    pt_graph *g = t->g;
    pt_value *x = worked_blank(t, "float32[2, 3]");
    pt_value *line = worked_blank(t, "float32[3]");
    pt_value *index = worked_blank(t, "int64[3, 1]");
    worked_refused(t, pt_iota(g, pt_int_of(g, -1)), "the length of a range is -1");
    worked_refused(t, pt_concat(g, &x, 0, 0), "a part of concat is missing");
    worked_refused(t, pt_concat(g, (pt_value *[]){x, line}, 2, 0), "is float32[3], wanted rank 2");
    worked_refused(t, pt_concat(g, (pt_value *[]){x, worked_blank(t, "float32[2, 4]")}, 2, 0),
                   "extent 1 of a part of concat is 4, wanted 3");
    worked_refused(t, pt_concat(g, (pt_value *[]){x, index}, 2, 0), "is int64, wanted float32");
    worked_refused(t, pad_line(g, line, pt_int_of(g, 3), 0, PT_PAD_REFLECT),
                   "the amount of padding is 3");
    worked_refused(t, pad_line(g, line, pt_int_of(g, 0), 4, PT_PAD_SYMMETRIC),
                   "the amount of padding is 4");
    worked_refused(t, pad_line(g, worked_blank(t, "float32[0]"), pt_int_of(g, 1), 0, PT_PAD_EDGE),
                   "padded with its edge is 0");
    worked_refused(t, pad_line(g, line, NULL, 0, PT_PAD_EDGE), "the amount of padding is missing");
    worked_refused(t, pt_gather(g, x, 0, &line, 1, false),
                   "an index is float32, wanted an integer");
    worked_refused(t, pt_gather(g, x, 1, (pt_value *[]){index, index}, 2, false),
                   "the count of indices is 2, wanted 1");
    worked_refused(t, pt_gather_along(g, x, 1, index, false), "an extent of the index is 3");
    worked_refused(t, pt_scatter(g, x, 0, &index, 1, false, line, PT_COMBINE_MEAN),
                   "the way of combining is 5");
    worked_refused(
        t, pt_scatter(g, x, 0, &index, 1, false, worked_blank(t, "int64[3]"), PT_COMBINE_SET),
        "the update is int64");
    worked_refused(t, pt_update_slice(g, line, 0, pt_int_of(g, 0), 0, line),
                   "cannot be sliced with step 0");
    worked_refused(t, pt_update_slice(g, line, 0, pt_int_of(g, 1), -1, line),
                   "a slice's start is 1");
    worked_refused(t, pt_nonzero(g, NULL), "the operand of nonzero is missing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKED(iota_and_concat),
        WORKED(pad),
        WORKED(gather),
        WORKED(scatter),
        WORKED(nonzero),
        WORKED(gather_stops_at_a_negative_index),
        WORKED(scatter_stops_past_the_end),
        WORKED(update_stops_past_the_end),
        WORKED(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
