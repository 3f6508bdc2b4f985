/* What combines the elements along an axis: reduce, arg-reduce, a global pool, scan and nonzero. A
 * long axis is cut into parts, whose results are the axis of a further pass. */
#include "base/checked.h"
#include "vulkan/kernels/kernels.h"

enum { REDUCE, SCAN, WIDEN, SEARCH };
enum {
    SHARE = 64,       /* The elements of a part that one thread goes through. */
    SCAN_LEVELS = 6,  /* Enough for any axis that fits a binding. */
    SPACED_LANES = 16 /* Leaves eight threads side by side where the axis is not the last. */
};

typedef struct axis_shape {
    int64_t outer, length, inner;
} axis_shape;

static axis_shape shape_around(const pt_tensor *x, int first, int end)
{
    return (axis_shape){pt_extent_of(x, 0, first), pt_extent_of(x, first, end),
                        pt_extent_of(x, end, x->rank)};
}

static int64_t count_of(axis_shape shape)
{
    return shape.outer * shape.length * shape.inner;
}

static pt_vk_view scratch_for(pt_vk_recorder *r, pteron_dtype dtype, axis_shape shape)
{
    return pt_vk_scratch(r, dtype, 1, (int64_t[]){count_of(shape)});
}

/* Sets the args of a pass over parts of that length, and returns the shape of their results. */
static axis_shape cut_into_parts(pt_vk_dispatch *d, axis_shape shape, int64_t part_length)
{
    int64_t parts = pt_max(pt_ceil_div(shape.length, part_length), 1);
    d->args[ALONG_ARG_LENGTH] = d->args[ALONG_ARG_WHOLE_LENGTH] = (int32_t)shape.length;
    d->args[ALONG_ARG_INNER] = (int32_t)shape.inner;
    d->args[ALONG_ARG_PARTS] = (int32_t)parts;
    d->args[ALONG_ARG_PART_LENGTH] = (int32_t)part_length;
    return (axis_shape){shape.outer, parts, shape.inner};
}

/* A later pass reads scratch where the first read x, so x is never in a bundle. */
static pt_vk_pass *add_along(pt_vk_step *step, size_t number, pteron_dtype dtype,
                             pt_combine combine)
{
    pt_vk_pass *pass =
        pt_vk_add_pass(step, number, number == SCAN ? PT_VK_SCAN : PT_VK_REDUCE, dtype);
    pt_vk_declare(pass, OPERAND_X, dtype);
    pt_vk_set_option(pass, ALONG_OPTION_COMBINE, combine);
    return pass;
}

/* ---- Reducing ---- */

static void emit_reduction(pt_vk_recorder *r, axis_shape whole)
{
    pt_vk_dispatch d = pt_vk_begin(r, REDUCE);
    bool finds_index = pt_vk_option(d.pass, ALONG_OPTION_INDEX);
    d.operands[OPERAND_X] = pt_vk_input(r, 0);
    for (axis_shape shape = whole;;) {
        int64_t lanes = pt_vk_lanes(r->device, shape.outer * shape.inner, shape.length);
        if (shape.inner >= GROUP_SIZE / SPACED_LANES)
            lanes = pt_min(lanes, SPACED_LANES);
        shape = cut_into_parts(&d, shape, lanes * SHARE);
        bool is_last = shape.length == 1;
        pt_vk_view *found = &d.operands[OPERAND_RESULT];
        *found = is_last ? pt_vk_result(r, 0) : scratch_for(r, found->tensor.dtype, shape);
        d.args[ALONG_ARG_LANES] = (int32_t)lanes;
        d.args[ALONG_ARG_DIVISOR] = is_last ? (int32_t)whole.length : 1;
        if (finds_index)
            d.args[ALONG_ARG_WHOLE_LENGTH] = (int32_t)whole.length;
        pt_vk_emit_teams(r, &d, count_of(shape), lanes);
        if (is_last)
            return;
        d.operands[finds_index ? ALONG_EARLIER : OPERAND_X] = *found;
        d.args[ALONG_ARG_HAS_EARLIER] = true;
    }
}

static void describe_reduce(pt_vk_step *step)
{
    add_along(step, REDUCE, step->node->out->dtype, step->node->attrs.along.combine);
}

static void record_reduce(pt_vk_recorder *r)
{
    const pt_axis_attrs *along = &r->step->node->attrs.along;
    int count = r->step->node->op == PT_OP_REDUCE ? along->count : 1;
    emit_reduction(r, shape_around(&r->launch->in->tensor, along->axis, along->axis + count));
}

const pt_vk_kernel pt_vk_reduce_kernel = {
    .claim = {"reduce"},
    .describe = describe_reduce,
    .record = record_reduce,
};

static void describe_arg_reduce(pt_vk_step *step)
{
    const pt_node *node = step->node;
    pt_vk_pass *pass = add_along(step, REDUCE, node->in[0]->dtype, node->attrs.along.combine);
    pt_vk_declare(pass, OPERAND_RESULT, PTERON_INT64);
    pt_vk_declare(pass, ALONG_EARLIER, PTERON_INT64);
    pt_vk_set_option(pass, ALONG_OPTION_INDEX, true);
}

const pt_vk_kernel pt_vk_arg_reduce_kernel = {
    .claim = {"reduce"},
    .describe = describe_arg_reduce,
    .record = record_reduce,
};

bool pt_vk_is_global_pool(const pt_node *node)
{
    const pt_pool_attrs *pool = &node->attrs.pool;
    if (node->op != PT_OP_POOL || pool->indices || pool->divisor)
        return false;
    const pt_window *window = &pool->window;
    const pt_shape *x = &node->in[0]->shape;
    for (int i = 0; i < x->rank - 2; i++) {
        bool covers = pt_int_is(x->dim[i + 1], window->size[i]) && window->dilation[i] == 1 &&
                      window->before[i] == 0 && window->after[i] == 0;
        if (!pt_int_is(node->out->shape.dim[i + 1], 1) || x->dim[i + 1]->low < 1 ||
            !(pool->adaptive || covers))
            return false;
    }
    return true;
}

static void describe_global_pool(pt_vk_step *step)
{
    add_along(step, REDUCE, step->node->out->dtype, step->node->attrs.pool.combine);
}

static void record_global_pool(pt_vk_recorder *r)
{
    const pt_tensor *x = &r->launch->in->tensor;
    emit_reduction(r, shape_around(x, 1, x->rank - 1));
}

const pt_vk_kernel pt_vk_global_pool_kernel = {
    .claim = {"reduce"},
    .describe = describe_global_pool,
    .record = record_global_pool,
};

/* ---- Scanning ---- */

static void add_scan(pt_vk_step *step, bool may_be_long, pteron_dtype dtype, pt_combine combine)
{
    if (may_be_long)
        add_along(step, REDUCE, dtype, combine);
    pt_vk_declare(add_along(step, SCAN, dtype, combine), ALONG_EARLIER, dtype);
}

/* Totals the parts, and the parts of those, until one part is left; then scans back down. */
static void emit_scan(pt_vk_recorder *r, pt_vk_view x, pt_vk_view result, axis_shape whole)
{
    pt_vk_view totals[SCAN_LEVELS] = {x};
    axis_shape shapes[SCAN_LEVELS] = {whole};
    int level = 0;
    for (; shapes[level].length > SHARE && level + 1 < SCAN_LEVELS; level++) {
        pt_vk_dispatch d = pt_vk_begin(r, REDUCE);
        shapes[level + 1] = cut_into_parts(&d, shapes[level], SHARE);
        totals[level + 1] = scratch_for(r, x.tensor.dtype, shapes[level + 1]);
        d.operands[OPERAND_X] = totals[level];
        d.operands[OPERAND_RESULT] = totals[level + 1];
        d.args[ALONG_ARG_LANES] = 1;
        pt_vk_emit_teams(r, &d, count_of(shapes[level + 1]), 1);
    }
    pt_vk_dispatch d = pt_vk_begin(r, SCAN);
    for (; level >= 0; level--) {
        d.operands[OPERAND_X] = totals[level];
        d.operands[OPERAND_RESULT] = level ? scratch_for(r, x.tensor.dtype, shapes[level]) : result;
        pt_vk_emit_teams(r, &d, count_of(cut_into_parts(&d, shapes[level], SHARE)), 1);
        d.operands[ALONG_EARLIER] = d.operands[OPERAND_RESULT];
    }
}

static void describe_scan(pt_vk_step *step)
{
    const pt_node *node = step->node;
    pt_int length = node->out->shape.dim[node->attrs.along.axis];
    add_scan(step, !pt_is_static(length) || length->offset > SHARE, node->out->dtype,
             node->attrs.along.combine);
}

static void record_scan(pt_vk_recorder *r)
{
    int axis = r->step->node->attrs.along.axis;
    emit_scan(r, pt_vk_input(r, 0), pt_vk_result(r, 0),
              shape_around(&r->launch->in->tensor, axis, axis + 1));
}

const pt_vk_kernel pt_vk_scan_kernel = {
    .claim = {"scan"},
    .describe = describe_scan,
    .record = record_scan,
};

/* ---- Nonzero ---- */

static void describe_nonzero(pt_vk_step *step)
{
    pt_vk_declare_moved(step, pt_vk_add_pass(step, WIDEN, PT_VK_COPY, PTERON_UINT32), OPERAND_X, 0);
    add_scan(step, true, PTERON_UINT32, PT_COMBINE_SUM);
    pt_vk_declare(pt_vk_add_pass(step, SEARCH, PT_VK_NONZERO, PTERON_INT64), OPERAND_X,
                  PTERON_UINT32);
}

static void record_nonzero(pt_vk_recorder *r)
{
    const pt_tensor *x = &r->launch->in->tensor;
    axis_shape flat = shape_around(x, 0, x->rank);
    pt_vk_view ones = scratch_for(r, PTERON_UINT32, flat);
    pt_vk_view counts = scratch_for(r, PTERON_UINT32, flat);

    pt_vk_dispatch d = pt_vk_begin(r, WIDEN);
    d.operands[OPERAND_RESULT] = ones;
    pt_vk_set_walk(&d, x);
    pt_vk_emit_dense(r, &d);
    emit_scan(r, ones, counts, flat);

    d = pt_vk_begin(r, SEARCH);
    d.operands[OPERAND_X] = counts;
    d.args[NONZERO_ARG_TOTAL] = (int32_t)flat.length;
    pt_vk_set_extents(&d, x->rank, x->shape);
    pt_vk_emit_dense(r, &d);
}

const pt_vk_kernel pt_vk_nonzero_kernel = {
    .claim = {"nonzero", .strided = PT_VK_EVERY_INPUT},
    .describe = describe_nonzero,
    .record = record_nonzero,
};
