/* Pool and resize. */
#include "base/checked.h"
#include "vulkan/kernels/kernels.h"

#include <stdlib.h>

enum { AXES = 3 }; /* The table has this many, of which a tensor's own are the last. */

static int32_t *row_of(pt_vk_table *table, const pt_tensor *x, int axis)
{
    return table->cells[axis + AXES - (x->rank - 2)];
}

static void fill_window(pt_vk_table *table, const pt_tensor *x, const pt_tensor *result,
                        const pt_window *window)
{
    for (int column = WINDOW_INPUT; column < WINDOW_BEFORE; column++)
        table->cells[0][column] = 1;
    for (int axis = 0; axis < x->rank - 2; axis++) {
        int32_t *row = row_of(table, x, axis);
        row[WINDOW_INPUT] = (int32_t)x->shape[axis + 1];
        row[WINDOW_OUTPUT] = (int32_t)result->shape[axis + 1];
        if (!window)
            continue;
        row[WINDOW_SIZE] = window->size[axis];
        row[WINDOW_STRIDE] = window->stride[axis];
        row[WINDOW_DILATION] = window->dilation[axis];
        row[WINDOW_BEFORE] = window->before[axis];
        row[WINDOW_AFTER] = window->after[axis];
    }
}

void pt_vk_set_window(pt_vk_recorder *r, pt_vk_dispatch *d, const pt_tensor *x,
                      const pt_tensor *result, const pt_window *window)
{
    fill_window(&d->table, x, result, window);
    for (int axis = 0; window && axis < x->rank - 2; axis++) {
        int64_t reach = (int64_t)window->size[axis] * window->dilation[axis] +
                        window->stride[axis] + window->before[axis] + llabs(window->after[axis]);
        pt_vk_require(r, "the reach of a window and its pads", reach, INT32_MAX / 4);
    }
}

/* False unless they are all fixed, and none is 0. */
static bool find_spatial_extents(const pt_value *v, pt_tensor *t)
{
    bool are_fixed = true;
    *t = (pt_tensor){.rank = v->shape.rank};
    for (int axis = 1; axis < t->rank - 1; axis++) {
        t->shape[axis] = v->shape.dim[axis]->offset;
        are_fixed &= pt_is_static(v->shape.dim[axis]) && t->shape[axis] > 0;
    }
    return are_fixed;
}

void pt_vk_know_window(const pt_vk_step *step, pt_vk_pass *pass)
{
    const pt_node *node = step->node;
    bool is_conv = node->op == PT_OP_CONV;
    pt_tensor x, result;
    if (!pt_vk_has_many_cores(step->device) || !find_spatial_extents(node->in[0], &x) ||
        !find_spatial_extents(node->out, &result))
        return;
    pt_window window =
        pt_window_resolve(is_conv ? &node->attrs.conv.window : &node->attrs.pool.window,
                          is_conv && node->attrs.conv.transposed, &x, &result);
    pt_vk_table table = {0};
    fill_window(&table, &x, &result, &window);
    pass->key.constants[CONSTANT_KNOWN] |= 1U << ARGS;
    for (int cell = 0; cell < AXES * WINDOW_STEP; cell++)
        pass->key.constants[CONSTANT_FIRST_CELL + cell] =
            (uint32_t)table.cells[cell % AXES][cell / AXES];
}

/* ---- Pool. There is a pass for each result. ---- */

/* Rounding makes ties, which would change the indices. */
static bool refine_pool(const pt_node *node, pt_claim *claim)
{
    claim->reads_halves = 1;
    claim->writes_halves = !node->attrs.pool.indices;
    claim->picks = node->attrs.pool.combine == PT_COMBINE_MAX;
    return true;
}

static bool pools_vectors(const pt_node *node)
{
    return node->out->dtype == PTERON_FLOAT32 && !node->attrs.pool.indices &&
           pt_vk_is_wide(pt_vk_last_extent(node->out), 1);
}

static int64_t taps_a_turn(const pt_vk_step *step)
{
    const pt_pool_attrs *pool = &step->node->attrs.pool;
    int64_t most = pt_vk_has_many_cores(step->device) ? POOL_MOST_LOADS : 1, taps = 1;
    for (int i = 0; i < step->node->out->shape.rank - 2; i++)
        taps = pt_min(taps * (pool->adaptive ? 2 : pool->window.size[i]), most);
    return taps;
}

static void describe_pool(pt_vk_step *step)
{
    const pt_node *node = step->node;
    bool is_wide = pools_vectors(node);
    for (uint32_t i = 0; i < node->output_count; i++) {
        pt_vk_pass *pass =
            pt_vk_add_pass(step, i, is_wide ? PT_VK_POOL_VECTORS : PT_VK_POOL, node->out[i].dtype);
        pt_vk_mark_halves(pass, OPERAND_RESULT, step->planned->result_in_halves);
        pt_vk_declare_input(step, pass, OPERAND_X, 0);
        pass->aligned = is_wide ? 1U << OPERAND_X : 0;
        pt_vk_set_option(pass, POOL_OPTION_TURN, is_wide ? taps_a_turn(step) : 0);
        pt_vk_set_option(pass, POOL_OPTION_COMBINE, node->attrs.pool.combine);
        pt_vk_set_option(pass, POOL_OPTION_INDEX, i);
        pt_vk_set_option(pass, POOL_OPTION_ADAPTIVE, node->attrs.pool.adaptive);
        pt_vk_set_option(pass, POOL_OPTION_COUNTS_PADDING, node->attrs.pool.counts_padding);
        if (is_wide) {
            pt_vk_know_window(step, pass);
            pt_vk_know_extent(step, pass, SPATIAL_ARG_CHANNELS, pt_vk_last_extent(node->out));
        }
    }
}

static void record_pool(pt_vk_recorder *r)
{
    const pt_pool_attrs *pool = &r->step->node->attrs.pool;
    const pt_tensor *x = &r->launch->in->tensor;
    const pt_tensor *result = &r->launch->out->tensor;
    pt_window window = pt_window_resolve(&pool->window, false, x, result);
    int64_t taps = 1;
    for (int axis = 1; axis < x->rank - 1; axis++) {
        taps *= pt_min(x->shape[axis], pool->adaptive ? x->shape[axis] / result->shape[axis] + 2
                                                      : window.size[axis - 1]);
        if (pool->adaptive)
            pt_vk_require(r, "the product of an adaptive pool's extents",
                          (x->shape[axis] + 1) * result->shape[axis], INT32_MAX);
    }
    for (uint32_t i = 0; i < r->step->node->output_count; i++) {
        pt_vk_dispatch d = pt_vk_begin(r, i);
        d.operands[OPERAND_RESULT] = pt_vk_result(r, i);
        d.args[SPATIAL_ARG_CHANNELS] = (int32_t)x->shape[x->rank - 1];
        d.args[POOL_ARG_DIVISOR] = pool->divisor;
        d.turns = taps + 2;
        pt_vk_set_window(r, &d, x, result, &window);
        if (pools_vectors(r->step->node))
            pt_vk_emit_teams(r, &d, pt_tensor_count(&r->launch->out->tensor) / 4, 1);
        else
            pt_vk_emit_dense(r, &d);
    }
}

const pt_vk_kernel pt_vk_pool_kernel = {
    .claim = {"pool"},
    .refine = refine_pool,
    .describe = describe_pool,
    .record = record_pool,
};

/* ---- Resize ---- */

static void describe_resize(pt_vk_step *step)
{
    pteron_dtype dtype = pt_vk_moved_dtype(step->node->out->dtype);
    pt_vk_pass *pass = pt_vk_add_pass(step, 0, PT_VK_RESIZE, dtype);
    pt_vk_mark_halves(pass, OPERAND_RESULT, step->planned->result_in_halves);
    pt_vk_declare_moved(step, pass, OPERAND_X, 0);
    pt_vk_set_option(pass, RESIZE_OPTION_INTERPOLATION, step->node->attrs.resize.interpolation);
    pt_vk_set_option(pass, RESIZE_OPTION_SAMPLING, step->node->attrs.resize.sampling);
}

static float ratio_of(const pt_resize_attrs *resize, int axis, int64_t inputs, int64_t outputs)
{
    if (resize->sampling == PT_SAMPLING_CORNERS)
        return outputs > 1 ? (float)((double)(inputs - 1) / (double)(outputs - 1)) : 0;
    return resize->ratio[axis] != 0 ? resize->ratio[axis]
                                    : (float)((double)inputs / (double)outputs);
}

static void record_resize(pt_vk_recorder *r)
{
    const pt_tensor *x = &r->launch->in->tensor;
    const pt_tensor *result = &r->launch->out->tensor;
    pt_vk_dispatch d = pt_vk_begin(r, 0);
    pt_vk_set_window(r, &d, x, result, NULL);
    for (int axis = 0; axis < x->rank - 2; axis++)
        pt_vk_set_float(&row_of(&d.table, x, axis)[RESIZE_COLUMN_RATIO],
                        ratio_of(&r->step->node->attrs.resize, axis, x->shape[axis + 1],
                                 result->shape[axis + 1]));
    d.args[ARG_RANK] = x->rank - 2;
    d.args[SPATIAL_ARG_CHANNELS] = (int32_t)x->shape[x->rank - 1];
    pt_vk_emit_dense(r, &d);
}

const pt_vk_kernel pt_vk_resize_kernel = {
    .claim = {"resize", PT_VK_TAKES_HALVES, .picks = true},
    .describe = describe_resize,
    .record = record_resize,
};
