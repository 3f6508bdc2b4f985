/* Max and average pooling, over sliding or adaptive windows. */
#include "base/checked.h"
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"
#include "graph/ops/window.h"

static void pool_infer(pt_graph *g, pt_node *node)
{
    const pt_pool_attrs *pool = &node->attrs.pool;
    const pt_value *x = node->in[0];
    pt_combine last_combine = pool->indices ? PT_COMBINE_MAX : PT_COMBINE_MEAN;
    if (!pt_check_rank(g, x, 4, 5, "the input of pool") ||
        !pt_check_combine(g, pool->combine, PT_COMBINE_MAX, last_combine, x->dtype))
        return;
    pt_window_walk walk = pool->ceil_mode ? PT_WALK_PARTIAL : PT_WALK_WHOLE;
    node->out->dtype = x->dtype;
    node->out->shape = pool->adaptive ? pt_spatial_infer(g, node)
                                      : pt_window_infer(g, &pool->window, walk, &x->shape);
    if (pool->indices) {
        node->output_count = 2;
        node->out[1].dtype = PTERON_INT64;
        node->out[1].shape = node->out->shape;
    }
}

static pt_taps adaptive_taps(int64_t output, int64_t outputs, int64_t extent)
{
    int64_t first = output * extent / outputs;
    int64_t end = pt_ceil_div((output + 1) * extent, outputs);
    return (pt_taps){.count = end - first, .input = first, .input_step = 1};
}

/* What a mean at `index` divides by. */
static double divisor_at(const pt_pool_attrs *pool, const pt_patch *patch, const pt_tensor *x,
                         const int64_t *index)
{
    if (pool->divisor)
        return pool->divisor;
    if (!pool->counts_padding || pool->adaptive)
        return (double)pt_patch_count(patch);
    double divisor = 1;
    pt_window over_pads = pool->window;
    for (int axis = 0; axis < patch->spatial; axis++) {
        int64_t padded = x->shape[axis + 1] + over_pads.before[axis] + over_pads.after[axis];
        over_pads.before[axis] = 0;
        divisor *= (double)pt_window_taps(&over_pads, axis, index[axis + 1], padded).count;
    }
    return divisor;
}

static pt_number load_tap(const pt_tensor *x, const pt_patch *patch, int64_t n,
                          const int64_t *index, int64_t *flat_position)
{
    int64_t input[PT_MAX_RANK] = {index[0]};
    int64_t tap[PT_MAX_RANK];
    input[x->rank - 1] = index[x->rank - 1];
    pt_patch_locate(patch, n, input, tap);
    *flat_position = 0;
    for (int axis = 1; axis <= patch->spatial; axis++)
        *flat_position = *flat_position * x->shape[axis] + input[axis];
    return pt_load_at(x, input);
}

static void store_mean(const pt_pool_attrs *pool, const pt_patch *patch, const pt_tensor *x,
                       const pt_tensor *out, const int64_t *index)
{
    int64_t count = pt_patch_count(patch);
    int64_t position;
    double sum = 0;
    for (int64_t n = 0; n < count; n++)
        sum += load_tap(x, patch, n, index, &position).f;
    pt_store_at(out, index, (pt_number){.f = count ? sum / divisor_at(pool, patch, x, index) : 0});
}

static void store_max(const pt_pool_attrs *pool, const pt_patch *patch, const pt_tensor *x,
                      const pt_tensor *out, const int64_t *index)
{
    int64_t count = pt_patch_count(patch);
    pt_number best = pt_combine_identity(PT_COMBINE_MAX, x->dtype);
    int64_t best_position = 0;
    for (int64_t n = 0; n < count; n++) {
        int64_t position;
        pt_number next = load_tap(x, patch, n, index, &position);
        if (n == 0 || pt_number_less(x->dtype, best, next) || pt_number_is_nan(x->dtype, next)) {
            best = next;
            best_position = position;
        }
    }
    pt_store_at(&out[0], index, best);
    if (pool->indices)
        pt_store_at(&out[1], index, (pt_number){.i = best_position});
}

static pteron_status pool_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                    pteron_error *err)
{
    (void)err;
    pt_pool_attrs pool = node->attrs.pool;
    pool.window = pt_window_resolve(&pool.window, false, in, out);
    int last = out->rank - 1;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        pt_patch patch = {.spatial = last - 1};
        for (int axis = 1; axis < last; axis++)
            patch.axes[axis - 1] =
                pool.adaptive
                    ? adaptive_taps(index[axis], out->shape[axis], in->shape[axis])
                    : pt_window_taps(&pool.window, axis - 1, index[axis], in->shape[axis]);
        do {
            (pool.combine == PT_COMBINE_MAX ? store_max : store_mean)(&pool, &patch, in, out,
                                                                      index);
        } while (pt_index_next(&index[last], &out->shape[last], 1));
    } while (pt_row_next(out, last, index));
    return PTERON_OK;
}

const pt_op_info pt_op_pool = {
    .name = "pool",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_pool_attrs),
    .infer = pool_infer,
    .reference = pool_reference,
};

/* What has no bearing on the result is cleared, so that equal pools are the same node. */
static pt_pool_attrs canonical_attrs(const pt_pool_attrs *given, int spatial)
{
    static const pt_window no_window;
    bool is_mean = given->combine == PT_COMBINE_MEAN;
    bool slides = !given->adaptive;
    return (pt_pool_attrs){
        .window = slides ? pt_window_canonical(&given->window, spatial)
                         : pt_window_canonical(&no_window, 0),
        .combine = given->combine,
        .ceil_mode = slides && given->ceil_mode && given->window.padding == PT_PADDING_EXPLICIT,
        .counts_padding = slides && is_mean && given->counts_padding,
        .divisor = is_mean ? given->divisor : 0,
        .indices = given->indices != 0,
        .adaptive = !slides,
    };
}

pt_indexed pt_pool(pt_graph *g, pt_value *x, const pt_pool_attrs *attrs, const pt_int *extents)
{
    pt_indexed pooled = {g->stand_in, attrs->indices ? g->stand_in : NULL};
    if (!pt_check_rank(g, x, 3, 5, "the input of pool"))
        return pooled;
    pt_node spec = {.op = PT_OP_POOL, .attrs.pool = canonical_attrs(attrs, x->shape.rank - 2)};
    if (attrs->adaptive)
        spec.shape = pt_spatial_shape(g, x, extents);
    pt_value *results = pt_emit_on(g, spec, pt_spatial_lift(g, x));
    if (!pt_graph_ok(g))
        return pooled;
    pooled.values = pt_spatial_restore(g, &results[0], x);
    if (attrs->indices)
        pooled.indices = pt_spatial_restore(g, &results[1], x);
    return pooled;
}
