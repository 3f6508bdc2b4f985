#include "vulkan/kernels/matvec.h"

#include "base/checked.h"

enum {
    WORD_BITS = 32,
    SWEEP = 4 * GROUP_SIZE, /* Of x, when each thread takes a vector. */
    MOST_LOADS = 8,
    MOST_SCALED_LOADS = 4, /* Each of these brings a scale along. */
    SWEEPS = 4,            /* Over a row, if it is normalized and quantized. */
};

/* The rows of packed weights that share a scale. */
static int64_t block_of(const pt_vk_step *step, int64_t depth)
{
    const pt_value *scale = step->node->in[PT_PRODUCT_W_SCALE];
    return scale ? depth / pt_max(scale->shape.dim[0]->offset, 1) : depth;
}

/* A vector of panels holds several rows of narrow weights, which must then share a scale. */
static int64_t rows_a_load(const pt_vk_step *step, int64_t depth)
{
    const pt_vk_recipe *w = &step->constants[PT_PRODUCT_W].recipe;
    if (w->layout != PT_VK_PANELS)
        return 1;
    int64_t rows = WORD_BITS / pteron_dtype_bits(w->dtype);
    return block_of(step, depth) % rows == 0 ? rows : 1;
}

/* On a device with room, idle lanes cost less than a second load for the others. */
static int32_t lanes_for(const pt_vk_device *device, const pt_vk_pass *pass, pt_vk_sizes sizes)
{
    int32_t fixed = pt_vk_known_arg(pass, PRODUCT_ARG_LANES);
    int64_t loads = sizes.depth / pt_vk_option(pass, MATVEC_OPTION_STEP);
    int64_t teams = sizes.batch * sizes.rows * pt_ceil_div(sizes.columns, 4);
    return fixed ? fixed : pt_vk_lanes(device, teams, 2 * loads - 1);
}

static void fix_sizes(const pt_vk_step *step, pt_vk_pass *pass, pt_vk_sizes sizes)
{
    pt_vk_know_arg(pass, ARG_RANK, 0);
    pt_vk_know_arg(pass, PRODUCT_ARG_GROUPS, 1);
    pt_vk_know_arg(pass, PRODUCT_ARG_DEPTH, sizes.depth);
    pt_vk_know_arg(pass, PRODUCT_ARG_COLUMNS, sizes.columns);
    pt_vk_know_arg(pass, PRODUCT_ARG_QUAD_STEP, 4 * sizes.depth);
    pt_vk_know_arg(pass, PRODUCT_ARG_DEPTH_STEP, 4);
    pt_vk_know_arg(pass, PRODUCT_ARG_BLOCK, block_of(step, sizes.depth));
    pt_vk_know_arg(pass, PRODUCT_ARG_LANES, lanes_for(step->device, pass, sizes));
}

void pt_vk_fit_matvec(const pt_vk_step *step, pt_vk_pass *pass, pt_vk_sizes typical)
{
    bool unrolls = pt_vk_has_many_cores(step->device);
    const pt_shape *x = &step->node->in[PT_PRODUCT_X]->shape;
    bool has_typical_depth =
        step->constants[PT_PRODUCT_W].recipe.layout == PT_VK_PANELS && x->dim[x->rank - 1]->low > 0;
    int64_t held = pt_min(pt_ceil_div(typical.depth, SWEEP), unrolls ? MOST_HELD : 1);
    int64_t rows = rows_a_load(step, typical.depth);
    pt_vk_set_option(pass, MATVEC_OPTION_STEP, rows);
    pt_vk_set_option(pass, HELD_OPTION_VECTORS, held);
    pt_vk_set_option(pass, HELD_OPTION_LONG, !has_typical_depth || typical.depth > held * SWEEP);

    typical.rows = 1;
    if (unrolls && has_typical_depth && step->node->op == PT_OP_MATMUL)
        fix_sizes(step, pass, typical);
    int64_t gap = rows * lanes_for(step->device, pass, typical);
    int64_t loads = pt_ceil_div(pt_min(typical.depth, held * SWEEP), gap);
    int64_t most = !unrolls                             ? 1
                   : step->node->in[PT_PRODUCT_W_SCALE] ? MOST_SCALED_LOADS
                                                        : MOST_LOADS;
    pt_vk_set_option(pass, MATVEC_OPTION_TURN, pt_ceil_div(loads, pt_ceil_div(loads, most)));
}

pt_vk_pass *pt_vk_matvec_pass(const pt_vk_step *step)
{
    pt_vk_pass *pass = step->passes;
    while (pass->key.shader != PT_VK_MATVEC && pass->key.shader != PT_VK_MATVEC_SUBGROUPS)
        pass++;
    return pass;
}

void pt_vk_emit_matvec(pt_vk_recorder *r, pt_vk_dispatch *d, pt_vk_sizes sizes)
{
    int32_t lanes = lanes_for(r->device, d->pass, sizes);
    int64_t loads = sizes.depth / pt_vk_option(d->pass, MATVEC_OPTION_STEP) / lanes;
    int64_t quads = pt_ceil_div(sizes.columns, 4);
    if (pt_vk_option(d->pass, MATVEC_OPTION_PARTS))
        d->operands[OPERAND_X] = r->handed;
    d->args[PRODUCT_ARG_LANES] = lanes;
    d->turns = loads + SWEEPS * (sizes.depth / SWEEP + GROUP_SIZE);
    pt_vk_emit(r, d, sizes.batch * sizes.rows * pt_ceil_div(quads, GROUP_SIZE / lanes));
}
