/* Choosing a scale and a zero point from a tensor's own range, as dynamic quantization does. */
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

#include <float.h>
#include <math.h>

static void qparams_infer(pt_graph *g, pt_node *node)
{
    const char *subject = "the tensor to choose a scale for";
    pt_check_dtype(g, node->in[0]->dtype, PTERON_FLOAT32, subject);
    pt_check_rank(g, node->in[0], 2, 2, subject);
    node->out->dtype = PTERON_FLOAT32;
    node->out->shape = (pt_shape){2, {pt_int_of(g, PT_QPARAMS), node->in[0]->shape.dim[0]}};
}

/* Unlike fmaxf, these let a NaN on the left through. */
static float at_least(float value, float low)
{
    return value < low ? low : value;
}

static float at_most(float value, float high)
{
    return value > high ? high : value;
}

void pt_qparams_of_range(const pt_qparams_attrs *attrs, float least, float most, float *out,
                         int64_t step)
{
    float steps = attrs->high - attrs->low;
    least = at_most(least, 0);
    most = at_least(most, 0);
    float scale = attrs->symmetric ? at_least(most, -least) / (steps / 2) : (most - least) / steps;
    scale = at_least(scale, attrs->least_scale);
    float above_low = attrs->symmetric ? ceilf(steps / 2) : -nearbyintf(least / scale);
    out[PT_QPARAM_SCALE * step] = scale;
    out[PT_QPARAM_ZERO * step] = at_most(attrs->low + above_low, attrs->high);
    out[PT_QPARAM_INVERSE * step] = 1 / scale;
}

static pteron_status qparams_reference(const pt_node *node, const pt_tensor *in,
                                       const pt_tensor *out, pteron_error *err)
{
    (void)err;
    for (int64_t index[PT_MAX_RANK] = {0}; index[0] < in->shape[0]; index[0]++) {
        pt_row row = pt_row_at(in, 1, index);
        pt_number least = {.f = 0}, most = {.f = 0};
        for (int64_t i = 0; i < row.length; i++) {
            least = pt_combine_numbers(PT_COMBINE_MIN, PTERON_FLOAT32, least, pt_row_load(row, i));
            most = pt_combine_numbers(PT_COMBINE_MAX, PTERON_FLOAT32, most, pt_row_load(row, i));
        }
        pt_qparams_of_range(&node->attrs.qparams, (float)least.f, (float)most.f,
                            (float *)pt_tensor_start(out) + index[0], in->shape[0]);
    }
    return PTERON_OK;
}

const pt_op_info pt_op_choose_qparams = {
    .name = "choose_qparams",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_qparams_attrs),
    .infer = qparams_infer,
    .reference = qparams_reference,
};

pt_qparams pt_choose_qparams(pt_graph *g, pt_value *x, uint32_t axes, int64_t low, int64_t high,
                             double least_scale, bool symmetric)
{
    if (low >= high)
        pt_invalid(g,
                   "the quantized range is %" PRId64 " to %" PRId64 ", wanted two values or more",
                   low, high);
    if (!pt_check_given(g, x, "the tensor to choose a scale for"))
        return (pt_qparams){g->stand_in, g->stand_in};
    int32_t order[PT_MAX_RANK] = {0};
    int rank = x->shape.rank, others = pt_order_axes_last(rank, axes, order);
    pt_value *moved = pt_transpose(g, x, order);
    pt_shape rows = {2,
                     {pt_shape_product(g, &moved->shape, 0, others),
                      pt_shape_product(g, &moved->shape, others, rank)}};
    pt_node spec = {.op = PT_OP_CHOOSE_QPARAMS};
    spec.attrs.qparams =
        (pt_qparams_attrs){(float)low, (float)high, (float)fmax(least_scale, FLT_MIN), symmetric};
    pt_value *chosen = pt_emit_on(g, spec, pt_reshape(g, moved, &rows));

    pt_shape kept = x->shape;
    for (int i = others; i < rank; i++)
        kept.dim[order[i]] = g->one;
    pt_value *scale = pt_reshape(g, pt_select(g, chosen, 0, pt_int_of(g, PT_QPARAM_SCALE)), &kept);
    if (symmetric) { /* A constant zero lets an integer kernel do less. */
        double middle = (double)low + ceil(((double)high - (double)low) / 2);
        return (pt_qparams){scale, pt_broadcast(g, pt_real(g, PTERON_FLOAT32, middle), &kept)};
    }
    return (pt_qparams){
        scale, pt_reshape(g, pt_select(g, chosen, 0, pt_int_of(g, PT_QPARAM_ZERO)), &kept)};
}
