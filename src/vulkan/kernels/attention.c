/* Attention, in tiles of queries or a query at a time. Neither stores the scores. */
#include "base/checked.h"
#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/matrices.h"

enum { FEW, MERGE, MANY };
enum { ROUNDED = 1 << PT_ATTENTION_Q | 1 << PT_ATTENTION_K | 1 << PT_ATTENTION_V };
enum {
    FEW_QUERIES = 4,
    KEYS_A_QUARTET = 4 * GROUP_SIZE / (ATTENTION_TILE_WIDTH / 4), /* Of all a workgroup's teams. */
    MOST_UNSPLIT_KEYS = 256, /* Up to here, a further dispatch costs more than it saves. */
};

static const int operands[PT_ATTENTION_INPUTS] = {
    [PT_ATTENTION_Q] = ATTENTION_Q,
    [PT_ATTENTION_K] = ATTENTION_K,
    [PT_ATTENTION_V] = ATTENTION_V,
    [PT_ATTENTION_MASK] = ATTENTION_MASK,
    [PT_ATTENTION_POSITION] = ATTENTION_POSITION,
};

/* Whether the rows of q, k and v are known to be aligned runs of so many vectors of four. */
static bool has_wide_rows(const pt_node *node, int64_t vectors)
{
    bool is_wide = true;
    for (uint32_t i = PT_ATTENTION_Q; i <= PT_ATTENTION_V; i++) {
        const pt_value *v = node->in[i];
        is_wide &= pt_vk_is_wide(v->shape.dim[PT_FEATURES], vectors) &&
                   (!v->layout || pt_vk_is_wide(v->layout->offset, vectors));
        for (int axis = 0; v->layout && axis < PT_FEATURES; axis++)
            is_wide &=
                pt_int_is(v->shape.dim[axis], 1) || pt_vk_is_wide(v->layout->stride[axis], vectors);
    }
    return is_wide;
}

static bool refine(const pt_node *node, pt_claim *claim)
{
    claim->reads_halves = ROUNDED;
    claim->writes_halves =
        has_wide_rows(node, 1) && node->in[PT_ATTENTION_Q]->shape.dim[PT_TOKENS]->low > FEW_QUERIES;
    return true;
}

static uint32_t rounds(const pt_node *node)
{
    return node->in[PT_ATTENTION_Q]->shape.dim[PT_TOKENS]->high > FEW_QUERIES ? ROUNDED : 0;
}

static void add_attention(pt_vk_step *step, size_t number, pt_vk_shader shader)
{
    pt_vk_pass *pass = pt_vk_add_pass(step, number, shader, PTERON_FLOAT32);
    for (uint32_t i = 0; i < PT_ATTENTION_INPUTS; i++)
        pt_vk_declare_input(step, pass, operands[i], i);
    pt_vk_set_option(pass, ATTENTION_OPTION_SAFE, step->node->attrs.attention.safe);
    pt_vk_set_option(pass, ATTENTION_OPTION_WIDE, has_wide_rows(step->node, 1));
}

int pt_vk_attention_parts(const pt_vk_device *device, const pt_node *node)
{
    const pt_int *q = node->in[PT_ATTENTION_Q]->shape.dim;
    if (q[PT_TOKENS]->low > FEW_QUERIES ||
        node->in[PT_ATTENTION_K]->shape.dim[PT_TOKENS]->high <= MOST_UNSPLIT_KEYS)
        return 1;
    int64_t cores_a_head =
        2 * device->limits.cores / pt_max(q[PT_BATCH]->low, 1) / pt_max(q[PT_HEADS]->low, 1);
    return (int)pt_max(
        pt_min(cores_a_head, pt_vk_has_many_cores(device) ? ATTENTION_MOST_PARTS : 1), 1);
}

static void add_few(pt_vk_step *step)
{
    add_attention(step, FEW, PT_VK_ATTENTION_ROW);
    pt_vk_pass *pass = &step->passes[FEW];
    pt_vk_set_option(pass, ATTENTION_OPTION_QUARTETS,
                     pt_vk_has_many_cores(step->device) ? ATTENTION_MOST_QUARTETS : 1);
    if (pt_vk_attention_parts(step->device, step->node) == 1)
        return;
    pt_vk_set_option(pass, ATTENTION_OPTION_SPLIT, true);
    pt_vk_declare(pt_vk_add_pass(step, MERGE, PT_VK_ATTENTION_MERGE, PTERON_FLOAT32), OPERAND_X,
                  PTERON_FLOAT32);
}

static void add_many(pt_vk_step *step)
{
    add_attention(step, MANY, PT_VK_ATTENTION_TILES);
    pt_vk_declare_result(step, &step->passes[MANY]);
    if (step->planned->claim.rounds && step->device->abilities.tier >= PT_VK_TIER_KHR &&
        has_wide_rows(step->node, 2))
        pt_vk_fit_matrix_attention(step, &step->passes[MANY]);
}

static void describe(pt_vk_step *step)
{
    pt_int queries = step->node->in[PT_ATTENTION_Q]->shape.dim[PT_TOKENS];
    if (queries->low <= FEW_QUERIES)
        add_few(step);
    if (queries->high > FEW_QUERIES)
        add_many(step);
}

static pt_vk_dispatch begin_attention(const pt_vk_recorder *r, size_t pass)
{
    const int64_t *q = r->launch->in[PT_ATTENTION_Q].tensor.shape;
    const int64_t *v = r->launch->in[PT_ATTENTION_V].tensor.shape;
    pt_vk_dispatch d = pt_vk_begin(r, pass);
    for (int operand = ATTENTION_K; operand <= ATTENTION_MASK; operand++)
        pt_vk_set_strides(&d, operand, PT_FEATURES + 1);
    d.args[ATTENTION_ARG_HEADS] = (int32_t)q[PT_HEADS];
    d.args[ATTENTION_ARG_SHARING] = (int32_t)(q[PT_HEADS] / v[PT_HEADS]);
    d.args[ATTENTION_ARG_QUERIES] = (int32_t)q[PT_TOKENS];
    d.args[ATTENTION_ARG_KEYS] = (int32_t)v[PT_TOKENS];
    d.args[ATTENTION_ARG_DEPTH] = (int32_t)q[PT_FEATURES];
    d.args[ATTENTION_ARG_WIDTH] = (int32_t)v[PT_FEATURES];
    pt_vk_set_float(&d.args[ATTENTION_ARG_SCALE], r->step->node->attrs.attention.scale);
    return d;
}

pt_vk_view pt_vk_emit_attention_parts(pt_vk_recorder *r)
{
    const int64_t *q = r->launch->in[PT_ATTENTION_Q].tensor.shape;
    const int64_t *v = r->launch->in[PT_ATTENTION_V].tensor.shape;
    int64_t parts = pt_vk_attention_parts(r->device, r->step->node);
    int64_t count = q[PT_BATCH] * q[PT_TOKENS] * q[PT_HEADS] * parts;
    pt_vk_dispatch d = begin_attention(r, FEW);
    if (parts > 1)
        d.operands[OPERAND_RESULT] = pt_vk_scratch(
            r, PTERON_FLOAT32, 3, (int64_t[]){count, 1 + pt_ceil_div(v[PT_FEATURES], 4), 4});
    d.args[ATTENTION_ARG_PARTS] = (int32_t)parts;
    d.turns = pt_ceil_div(v[PT_TOKENS], KEYS_A_QUARTET) *
              (q[PT_FEATURES] / ATTENTION_TILE_WIDTH + KEYS_A_QUARTET);
    pt_vk_emit(r, &d, count * pt_ceil_div(v[PT_FEATURES], ATTENTION_TILE_WIDTH));
    return d.operands[OPERAND_RESULT];
}

static void record_few(pt_vk_recorder *r)
{
    const pt_tensor *result = &r->launch->out->tensor;
    pt_vk_view parts = pt_vk_emit_attention_parts(r);
    if (!pt_vk_has_pass(r, MERGE))
        return;
    int64_t rows = pt_extent_of(result, 0, PT_FEATURES);
    pt_vk_dispatch d = begin_attention(r, MERGE);
    d.operands[OPERAND_X] = parts;
    d.args[ATTENTION_ARG_PARTS] = pt_vk_attention_parts(r->device, r->step->node);
    d.args[ATTENTION_ARG_ROWS] = (int32_t)rows;
    pt_vk_emit(r, &d, pt_ceil_div(rows * pt_ceil_div(result->shape[PT_FEATURES], 4), GROUP_SIZE));
}

static void record_many(pt_vk_recorder *r)
{
    const int64_t *q = r->launch->in[PT_ATTENTION_Q].tensor.shape;
    const int64_t *v = r->launch->in[PT_ATTENTION_V].tensor.shape;
    pt_vk_dispatch d = begin_attention(r, MANY);
    d.turns = pt_ceil_div(v[PT_TOKENS], GROUP_SIZE) * (q[PT_FEATURES] + 2 * GROUP_SIZE);
    bool is_plain = d.pass->key.shader == PT_VK_ATTENTION_TILES;
    int64_t queries = is_plain ? ATTENTION_TILE_QUERIES : pt_vk_option(d.pass, MATRIX_OPTION_ROWS);
    int64_t across = is_plain ? pt_ceil_div(v[PT_FEATURES], ATTENTION_TILE_WIDTH) : 1;
    pt_vk_emit(r, &d, q[PT_BATCH] * q[PT_HEADS] * pt_ceil_div(q[PT_TOKENS], queries) * across);
}

static void record(pt_vk_recorder *r)
{
    bool is_few = r->launch->in[PT_ATTENTION_Q].tensor.shape[PT_TOKENS] <= FEW_QUERIES;
    (is_few ? record_few : record_many)(r);
}

const pt_vk_kernel pt_vk_attention_kernel = {
    .claim = {"attention", .strided = 1 << PT_ATTENTION_MASK,
              .strided_rows = 1 << PT_ATTENTION_Q | 1 << PT_ATTENTION_K | 1 << PT_ATTENTION_V},
    .never_bundles = true,
    .refine = refine,
    .rounds = rounds,
    .describe = describe,
    .record = record,
};
