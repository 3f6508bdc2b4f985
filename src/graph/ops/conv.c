/* Convolution: grouped, dilated and transposed. */
#include "graph/ops/product.h"
#include "graph/ops/rules.h"
#include "graph/ops/window.h"

static void conv_infer(pt_graph *g, pt_node *node)
{
    const pt_conv_attrs *conv = &node->attrs.conv;
    const pt_value *x = node->in[PT_PRODUCT_X];
    const pt_value *w = node->in[PT_PRODUCT_W];
    int last = x->shape.rank - 1;
    if (!pt_check_rank(g, x, 4, 5, "the input of conv") ||
        !pt_check_rank(g, w, x->shape.rank, x->shape.rank, "the weight of conv") ||
        !pt_check_between(g, conv->groups, 1, INT32_MAX, "the count of conv's groups"))
        return;
    for (int axis = 1; axis < last; axis++)
        pt_require_equal(g, w->shape.dim[axis], pt_int_of(g, conv->window.size[axis - 1]),
                         "an extent of conv's kernel");
    pt_require_equal(g, x->shape.dim[last], pt_int_affine(g, w->shape.dim[last], conv->groups, 0),
                     "the count of conv's input channels");
    pt_int rest = pt_int_mod(g, w->shape.dim[0], pt_int_of(g, conv->groups));
    pt_require_equal(g, rest, pt_int_of(g, 0), "the count of conv's outputs that are in no group");

    pt_window_walk walk = conv->transposed ? PT_WALK_TRANSPOSED : PT_WALK_WHOLE;
    node->out->shape = pt_window_infer(g, &conv->window, walk, &x->shape);
    node->out->shape.dim[last] = w->shape.dim[0];
    pt_product_infer(g, node, pt_int_of(g, 1));
}

static void conv_element(pt_sum sum, const pt_patch *patch)
{
    const pt_tensor *x = &sum.in[PT_PRODUCT_X];
    const pt_tensor *w = &sum.in[PT_PRODUCT_W];
    int last = x->rank - 1;
    int64_t input[PT_MAX_RANK] = {sum.index[0]};
    int64_t tap[PT_MAX_RANK] = {sum.index[last]};
    int64_t group = sum.index[last] / (w->shape[0] / sum.node->attrs.conv.groups);
    int64_t channels = w->shape[last];
    int64_t count = channels ? pt_patch_count(patch) : 0;
    for (int64_t n = 0; n < count; n++) {
        pt_patch_locate(patch, n, input, tap);
        pt_sum_add(&sum, pt_row_part(pt_row_at(x, last, input), group * channels, channels),
                   pt_row_at(w, last, tap));
    }
    pt_sum_store(&sum);
}

static pteron_status conv_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                    pteron_error *err)
{
    (void)err;
    bool transposed = node->attrs.conv.transposed;
    pt_window window = pt_window_resolve(&node->attrs.conv.window, transposed, in, out);
    int last = out->rank - 1;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        pt_patch patch = {.spatial = last - 1};
        for (int axis = 0; axis < patch.spatial; axis++)
            patch.axes[axis] = (transposed ? pt_window_taps_transposed : pt_window_taps)(
                &window, axis, index[axis + 1], in->shape[axis + 1]);
        do {
            conv_element((pt_sum){node, in, out, index}, &patch);
        } while (pt_index_next(&index[last], &out->shape[last], 1));
    } while (pt_row_next(out, last, index));
    return PTERON_OK;
}

const pt_op_info pt_op_conv = {
    .name = "conv",
    .min_inputs = 2,
    .max_inputs = PT_PRODUCT_INPUTS,
    .traits = PT_TRAIT_KERNEL | PT_TRAIT_EPILOGUE,
    .attrs_size = sizeof(pt_conv_attrs),
    .infer = conv_infer,
    .reference = conv_reference,
};

pt_value *pt_conv(pt_graph *g, pt_value *x, pt_value *w, pt_value *bias, const pt_conv_attrs *attrs)
{
    if (!pt_check_rank(g, x, 3, 5, "the input of conv") ||
        !pt_check_rank(g, w, x->shape.rank, x->shape.rank, "the weight of conv"))
        return g->stand_in;
    int spatial = x->shape.rank - 2;
    pt_window window = attrs->window;
    for (int axis = 0; axis < spatial; axis++) {
        int64_t size = pt_require_static(g, w->shape.dim[axis + 1], "an extent of conv's kernel");
        if (pt_check_between(g, size, 1, INT32_MAX, "an extent of conv's kernel"))
            window.size[axis] = (int32_t)size;
    }
    pt_node spec = {.op = PT_OP_CONV};
    spec.attrs.conv = (pt_conv_attrs){pt_window_canonical(&window, spatial),
                                      attrs->groups ? attrs->groups : 1, attrs->transposed != 0};
    pt_value *input = pt_spatial_lift(g, x);
    pt_value *sums = pt_product_emit(g, spec, input, pt_spatial_lift(g, w), w->shape.dim[0], &bias);
    return pt_product_add_bias(g, pt_spatial_restore(g, sums, x), bias);
}
