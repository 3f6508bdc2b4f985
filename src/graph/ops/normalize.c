/* Softmax and norm: the primitives that rescale each row by what it holds. */
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

#include <math.h>

static void rows_infer(pt_graph *g, pt_node *node)
{
    const char *subject = node->op == PT_OP_NORM ? "the operand of norm" : "the operand of softmax";
    const pt_value *x = node->in[0];
    pt_check_class(g, x->dtype, PT_CLASS_FLOAT, subject);
    pt_check_rank(g, x, 1, PT_MAX_RANK, subject);
    node->out->dtype = x->dtype;
    node->out->shape = x->shape;
}

/* Emits `spec` over rows that are the `axes` of x, and gives the result x's layout again. */
static pt_value *emit_on_rows(pt_graph *g, const pt_node *spec, pt_value *x, uint32_t axes)
{
    int rank = x->shape.rank;
    int32_t order[PT_MAX_RANK] = {0};
    int32_t back[PT_MAX_RANK] = {0};
    int others = pt_order_axes_last(rank, axes, order);
    for (int axis = 0; axis < rank; axis++)
        back[order[axis]] = axis;

    pt_value *moved = pt_transpose(g, x, order);
    pt_value *rows =
        others == rank ? pt_unsqueeze(g, moved, -1) : pt_flatten(g, moved, others, rank - 1);
    return pt_transpose(g, pt_reshape(g, pt_emit_on(g, *spec, rows), &moved->shape), back);
}

/* ---- Softmax ---- */

static void softmax_row(const pt_softmax_attrs *attrs, pt_row from, pt_row to)
{
    pt_number peak = {.f = -INFINITY};
    for (int64_t i = 0; i < from.length; i++)
        peak = pt_combine_numbers(PT_COMBINE_MAX, PTERON_FLOAT64, peak, pt_row_load(from, i));
    double total = 0;
    for (int64_t i = 0; i < from.length; i++)
        total += exp(pt_row_load(from, i).f - peak.f);

    bool all_masked = attrs->safe && peak.f == -INFINITY;
    for (int64_t i = 0; i < from.length; i++) {
        double shifted = pt_row_load(from, i).f - peak.f;
        double share = attrs->log ? shifted - log(total) : exp(shifted) / total;
        pt_row_store(to, i, (pt_number){.f = all_masked ? 0 : share});
    }
}

static pteron_status softmax_reference(const pt_node *node, const pt_tensor *in,
                                       const pt_tensor *out, pteron_error *err)
{
    (void)err;
    int last = in->rank - 1;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        softmax_row(&node->attrs.softmax, pt_row_at(in, last, index), pt_row_at(out, last, index));
    } while (pt_row_next(in, last, index));
    return PTERON_OK;
}

const pt_op_info pt_op_softmax = {
    .name = "softmax",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_softmax_attrs),
    .infer = rows_infer,
    .reference = softmax_reference,
};

pt_value *pt_softmax(pt_graph *g, pt_value *x, int64_t axis, pt_softmax_attrs attrs)
{
    if (!pt_check_given(g, x, "the operand of softmax"))
        return g->stand_in;
    pt_node spec = {.op = PT_OP_SOFTMAX, .attrs.softmax = {attrs.log != 0, attrs.safe != 0}};
    return emit_on_rows(g, &spec, x, 1U << pt_axis(g, axis, x->shape.rank));
}

/* ---- Norm ---- */

static double mean_of(pt_row row)
{
    double sum = 0;
    for (int64_t i = 0; i < row.length; i++)
        sum += pt_row_load(row, i).f;
    return sum / (double)row.length;
}

static double variance_of(pt_row row, double mean)
{
    double sum = 0;
    for (int64_t i = 0; i < row.length; i++) {
        double deviation = pt_row_load(row, i).f - mean;
        sum += deviation * deviation;
    }
    return sum / (double)row.length;
}

static pteron_status norm_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                    pteron_error *err)
{
    (void)err;
    int last = in->rank - 1;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        pt_row row = pt_row_at(in, last, index);
        double mean = node->attrs.norm.rms ? 0 : mean_of(row);
        double spread = sqrt(variance_of(row, mean) + node->attrs.norm.epsilon);
        do {
            pt_number normal = {.f = (pt_row_load(row, index[last]).f - mean) / spread};
            pt_store_result(node, in, out, index, normal);
        } while (pt_index_next(&index[last], &row.length, 1));
    } while (pt_row_next(in, last, index));
    return PTERON_OK;
}

const pt_op_info pt_op_norm = {
    .name = "norm",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL | PT_TRAIT_EPILOGUE,
    .attrs_size = sizeof(pt_norm_attrs),
    .infer = rows_infer,
    .reference = norm_reference,
};

pt_value *pt_norm(pt_graph *g, pt_value *x, uint32_t axes, pt_norm_attrs attrs)
{
    if (!pt_check_given(g, x, "the operand of norm"))
        return g->stand_in;
    pt_node spec = {.op = PT_OP_NORM, .attrs.norm = {attrs.epsilon, attrs.rms != 0}};
    return emit_on_rows(g, &spec, x, axes);
}
