/* Softmax and the normalisations. Their statistics are separate values, which go if unused. */
#include "format/aten/operator.h"

/* The variant says whether it is the logarithm. */
static pt_value *softmax(pt_aten_call *call)
{
    return pt_softmax(call->g, pt_arg_vector(call, 0), pt_arg_static(call, 1, 0),
                      (pt_softmax_attrs){.log = call->variant});
}

static pt_value *variance_of(pt_graph *g, pt_value *x, uint32_t axes, bool keep)
{
    pt_value *deviation = pt_sub(g, x, pt_reduce(g, x, PT_COMBINE_MEAN, axes, true));
    return pt_reduce(g, pt_mul(g, deviation, deviation), PT_COMBINE_MEAN, axes, keep);
}

static pt_value *inverse_deviation(pt_graph *g, pt_value *variance, double epsilon)
{
    return pt_unary(g, PT_FN_RSQRT, pt_binary_real(g, PT_FN_ADD, variance, epsilon));
}

/* Also stores the mean and the inverse deviation as results 1 and 2. */
static pt_value *normalize(pt_aten_call *call, pt_value *x, uint32_t axes, bool keep,
                           double epsilon)
{
    pt_graph *g = call->g;
    pt_result_set(call, 1, pt_reduce(g, x, PT_COMBINE_MEAN, axes, keep));
    pt_result_set(call, 2, inverse_deviation(g, variance_of(g, x, axes, keep), epsilon));
    return pt_norm(g, x, axes, (pt_norm_attrs){.epsilon = (float)epsilon});
}

static pt_value *layer_norm(pt_aten_call *call)
{
    enum { SHAPE = 1, WEIGHT, BIAS, EPSILON };
    pt_graph *g = call->g;
    pt_shape last = pt_arg_shape(call, SHAPE);
    pt_value *x = pt_arg_ranked(call, 0, last.rank, PT_MAX_RANK);
    uint32_t axes = 0;
    for (int axis = -last.rank; axis < 0; axis++) {
        pt_require_equal(g, pt_dim(g, x, axis), last.dim[last.rank + axis],
                         "the normalized extent");
        axes |= 1U << pt_axis(g, axis, x->shape.rank);
    }
    x = normalize(call, x, axes, true, pt_arg_real(call, EPSILON, 0));
    if (pt_arg_optional(call, WEIGHT))
        x = pt_mul(g, x, pt_arg_as(call, WEIGHT, x->dtype));
    return pt_arg_optional(call, BIAS) ? pt_add(g, x, pt_arg_as(call, BIAS, x->dtype)) : x;
}

/* ---- Norms with a weight and a bias for each channel ---- */

enum { CHANNEL_WEIGHT = 1, CHANNEL_BIAS, RUNNING_MEAN, RUNNING_VARIANCE };

static pt_value *by_channel(pt_graph *g, pt_fn fn, pt_value *x, pt_value *vector)
{
    if (!vector)
        return x;
    return pt_binary(g, fn, x, pt_aten_along(g, pt_cast(g, vector, x->dtype), 1, x->shape.rank));
}

static pt_value *weigh_channels(const pt_aten_call *call, pt_value *x)
{
    x = by_channel(call->g, PT_FN_MUL, x, pt_arg_optional(call, CHANNEL_WEIGHT));
    return by_channel(call->g, PT_FN_ADD, x, pt_arg_optional(call, CHANNEL_BIAS));
}

static pt_value *group_norm(pt_aten_call *call)
{
    enum { GROUPS = 6, EPSILON };
    pt_graph *g = call->g;
    pt_value *x = pt_arg_ranked(call, 0, 2, PT_MAX_RANK);
    pt_int groups = pt_arg_int(call, GROUPS, 1);
    pt_int size = pt_int_mul(g, pt_int_floor_div(g, pt_dim(g, x, 1), groups),
                             pt_aten_reduced_count(g, x, ~3U));
    pt_value *grouped = pt_aten_resized(g, x, 3, (pt_int[]){pt_dim(g, x, 0), groups, size});
    grouped = normalize(call, grouped, 1U << 2, false, pt_arg_real(call, EPSILON, 0));
    return weigh_channels(call, pt_reshape(g, grouped, &x->shape));
}

/* One multiplication and one addition, which a pass can fold into a convolution. */
static pt_value *batch_norm_stored(pt_aten_call *call, double epsilon)
{
    pt_graph *g = call->g;
    pt_value *x = pt_arg_ranked(call, 0, 2, PT_MAX_RANK);
    pt_value *scale = inverse_deviation(g, pt_arg_as(call, RUNNING_VARIANCE, x->dtype), epsilon);
    if (pt_arg_optional(call, CHANNEL_WEIGHT))
        scale = pt_mul(g, scale, pt_arg_as(call, CHANNEL_WEIGHT, x->dtype));
    pt_value *bias = pt_arg_optional(call, CHANNEL_BIAS) ? pt_arg_as(call, CHANNEL_BIAS, x->dtype)
                                                         : pt_real(g, x->dtype, 0);
    pt_value *shift = pt_sub(g, bias, pt_mul(g, pt_arg_as(call, RUNNING_MEAN, x->dtype), scale));
    pt_result_set(call, 1, pt_result_blank(call, 1));
    pt_result_set(call, 2, pt_result_blank(call, 2));
    return by_channel(g, PT_FN_ADD, by_channel(g, PT_FN_MUL, x, scale), shift);
}

static pt_value *batch_norm_no_training(pt_aten_call *call)
{
    return batch_norm_stored(call, pt_arg_real(call, RUNNING_VARIANCE + 2, 0));
}

static void update_running(pt_aten_call *call, size_t i, pt_value *observed, double momentum)
{
    pt_graph *g = call->g;
    pt_value *running = pt_arg_optional(call, i);
    if (!running)
        return;
    pt_value *change = pt_sub(g, pt_cast(g, observed, running->dtype), running);
    call->args[i].tensor = pt_add(g, running, pt_binary_real(g, PT_FN_MUL, change, momentum));
}

static pt_value *batch_norm(pt_aten_call *call)
{
    pt_graph *g = call->g;
    bool has_running = !pt_overload_has(call, "no_stats");
    size_t training = has_running ? RUNNING_VARIANCE + 1 : RUNNING_MEAN;
    double momentum = pt_arg_real(call, training + 1, 0);
    double epsilon = pt_arg_real(call, training + 2, 0);
    if (has_running && !pt_arg_flag(call, training, false))
        return batch_norm_stored(call, epsilon);

    pt_value *x = pt_arg_ranked(call, 0, 2, PT_MAX_RANK);
    uint32_t axes = pt_aten_all_axes(x) & ~(1U << 1);
    if (has_running) {
        pt_value *count = pt_int_as(g, pt_aten_reduced_count(g, x, axes), x->dtype);
        pt_value *unbias = pt_div(g, count, pt_binary_real(g, PT_FN_SUB, count, 1));
        update_running(call, RUNNING_MEAN, pt_reduce(g, x, PT_COMBINE_MEAN, axes, false), momentum);
        update_running(call, RUNNING_VARIANCE, pt_mul(g, variance_of(g, x, axes, false), unbias),
                       momentum);
    }
    return weigh_channels(call, normalize(call, x, axes, false, epsilon));
}

const pt_aten_op pt_aten_norm_ops[] = {
    {"aten::_log_softmax", softmax, true},
    {"aten::_native_batch_norm_legit", batch_norm,
     .mutates = PT_ARG(RUNNING_MEAN) | PT_ARG(RUNNING_VARIANCE)},
    {"aten::_native_batch_norm_legit_no_training", batch_norm_no_training},
    {"aten::_softmax", softmax, false},
    {"aten::native_group_norm", group_norm},
    {"aten::native_layer_norm", layer_norm},
    {NULL},
};
