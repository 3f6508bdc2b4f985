/* Attention, in tiles of queries or a query at a time. Neither stores the scores. */
#include "base/checked.h"
#include "vulkan/kernels/kernels.h"

enum { BATCH, HEADS, TOKENS, FEATURES, RANK }; /* The axes of the operands. */
enum { FEW, MANY };
enum { FEW_QUERIES = 4 };

static const int operands[PT_ATTENTION_INPUTS] = {
    [PT_ATTENTION_Q] = ATTENTION_Q,
    [PT_ATTENTION_K] = ATTENTION_K,
    [PT_ATTENTION_V] = ATTENTION_V,
    [PT_ATTENTION_MASK] = ATTENTION_MASK,
    [PT_ATTENTION_POSITION] = ATTENTION_POSITION,
};

static bool has_wide_rows(const pt_value *v)
{
    bool is_wide = pt_vk_is_wide(v->shape.dim[FEATURES], 1) &&
                   (!v->layout || pt_vk_is_wide(v->layout->offset, 1));
    for (int axis = 0; v->layout && axis < FEATURES; axis++)
        is_wide &= pt_int_is(v->shape.dim[axis], 1) || pt_vk_is_wide(v->layout->stride[axis], 1);
    return is_wide;
}

static void add_attention(pt_vk_step *step, size_t number, pt_vk_shader shader)
{
    pt_vk_pass *pass = pt_vk_add_pass(step, number, shader, PTERON_FLOAT32);
    for (uint32_t i = 0; i < PT_ATTENTION_INPUTS; i++)
        pt_vk_declare_input(step, pass, operands[i], i);
    pt_vk_set_option(pass, ATTENTION_OPTION_SAFE, step->node->attrs.attention.safe);
    pt_value *const *in = step->node->in;
    pt_vk_set_option(pass, ATTENTION_OPTION_WIDE,
                     has_wide_rows(in[PT_ATTENTION_Q]) && has_wide_rows(in[PT_ATTENTION_K]) &&
                         has_wide_rows(in[PT_ATTENTION_V]));
}

static void describe(pt_vk_step *step)
{
    pt_int queries = step->node->in[PT_ATTENTION_Q]->shape.dim[TOKENS];
    if (queries->low <= FEW_QUERIES)
        add_attention(step, FEW, PT_VK_ATTENTION_ROW);
    if (queries->high > FEW_QUERIES)
        add_attention(step, MANY, PT_VK_ATTENTION_TILES);
}

static void record(pt_vk_recorder *r)
{
    const int64_t *q = r->launch->in[PT_ATTENTION_Q].tensor.shape;
    const int64_t *v = r->launch->in[PT_ATTENTION_V].tensor.shape;
    bool is_few = q[TOKENS] <= FEW_QUERIES;
    pt_vk_dispatch d = pt_vk_begin(r, is_few ? FEW : MANY);
    for (int operand = ATTENTION_K; operand <= ATTENTION_MASK; operand++)
        pt_vk_set_strides(&d, operand, RANK);
    d.args[ATTENTION_ARG_HEADS] = (int32_t)q[HEADS];
    d.args[ATTENTION_ARG_SHARING] = (int32_t)(q[HEADS] / v[HEADS]);
    d.args[ATTENTION_ARG_QUERIES] = (int32_t)q[TOKENS];
    d.args[ATTENTION_ARG_KEYS] = (int32_t)v[TOKENS];
    d.args[ATTENTION_ARG_DEPTH] = (int32_t)q[FEATURES];
    d.args[ATTENTION_ARG_WIDTH] = (int32_t)v[FEATURES];
    pt_vk_set_float(&d.args[ATTENTION_ARG_SCALE], r->step->node->attrs.attention.scale);
    d.turns = pt_ceil_div(v[TOKENS], GROUP_SIZE) * (q[FEATURES] + 2 * GROUP_SIZE);

    int64_t down = is_few ? q[TOKENS] : pt_ceil_div(q[TOKENS], ATTENTION_TILE_QUERIES);
    pt_vk_emit(r, &d, q[BATCH] * q[HEADS] * down * pt_ceil_div(v[FEATURES], ATTENTION_TILE_WIDTH));
}

const pt_vk_kernel pt_vk_attention_kernel = {
    .claim = {"attention", .strided = 1 << PT_ATTENTION_MASK,
              .strided_rows = 1 << PT_ATTENTION_Q | 1 << PT_ATTENTION_K | 1 << PT_ATTENTION_V},
    .never_bundles = true,
    .describe = describe,
    .record = record,
};
