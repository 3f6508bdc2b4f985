/* Squeeze-and-excite: a mean over pixels, two small products, and x times the gates that they give.
 * Its four dispatches become two, each with a workgroup for every slice of the channels. One would
 * not do, since each gate needs all of x, and one workgroup is too few to read that. */
#include "base/checked.h"
#include "graph/build.h"
#include "vulkan/kernels/joins.h"

enum { MEAN, SQUEEZE, EXCITE, SCALE, MEMBERS };
enum {
    SLICE = 4 * GATE_ACROSS,
    HIDDEN_A_TURN = 4 * GATE_DOWN,
    PIXELS_A_TURN = GATE_PIXELS_A_THREAD * GATE_DOWN,
    MOST_SHARED_SUMS = 4096, /* Of one image, which each workgroup of the second half reads. */
};

static bool is_mean_of_pixels(const pt_node *node)
{
    const pt_axis_attrs *along = &node->attrs.along;
    if (pt_vk_is_global_pool(node))
        return node->attrs.pool.combine == PT_COMBINE_MEAN;
    const pt_shape *shape = &node->out->shape;
    bool is_mean = node->op == PT_OP_REDUCE && along->combine == PT_COMBINE_MEAN &&
                   along->axis >= 1 && along->axis + along->count < shape->rank;
    for (int axis = 1; axis < shape->rank - 1; axis++)
        is_mean &= pt_int_is(shape->dim[axis], 1);
    return is_mean;
}

/* The input of the last step that is x, or -1 unless that step is x times the gates. */
static int scaled_input(const pt_step *steps)
{
    const pt_node *map = steps[SCALE].node;
    const pt_value *x = steps[MEAN].node->in[0];
    if (map->op != PT_OP_MAP || map->input_count != 2 || map->map->step_count != 1 ||
        map->map->steps->fn != PT_FN_MUL || map->map->steps->arg[0] + map->map->steps->arg[1] != 1)
        return -1;
    int input = map->in[1] == x;
    const pt_value *gates = map->in[!input];
    return map->in[input] == x && pt_is_dense(x) && pt_vk_is_result(gates, steps[EXCITE].node) &&
                   pt_shape_same(&gates->shape, &steps[MEAN].node->out->shape)
               ? input
               : -1;
}

static int64_t turns_for(const pt_node *squeeze)
{
    return pt_ceil_div(pt_vk_last_extent(squeeze->out)->offset, HIDDEN_A_TURN);
}

static size_t match(const pt_vk_device *device, const pt_step *steps, size_t count)
{
    (void)device;
    if (count < MEMBERS || !is_mean_of_pixels(steps->node) ||
        !pt_vk_has_fixed_wide_rows(steps->node->out))
        return 0;
    for (size_t i = SQUEEZE; i <= EXCITE; i++) {
        const pt_node *node = steps[i].node, *before = steps[i - 1].node;
        if (!pt_vk_is_plain_layer(node) || !pt_is_pointwise(node) || !pt_vk_only_activates(node) ||
            steps[i - 1].last_reader != 1 || !pt_vk_is_result(node->in[PT_PRODUCT_X], before) ||
            pt_vk_last_extent(node->in[PT_PRODUCT_X]) != pt_vk_last_extent(before->out))
            return 0;
    }
    bool fits = steps[EXCITE].last_reader == 1 && turns_for(steps[SQUEEZE].node) <= GATE_MOST_TURNS;
    return fits && scaled_input(steps) >= 0 ? MEMBERS : 0;
}

/* The args of the first half. The second's parts are a turn long. */
typedef struct sizes {
    int64_t args[GATE_ARG_PART_LENGTH + 1];
} sizes;

static sizes sizes_of(int64_t pixels, int64_t channels, int64_t units)
{
    int64_t slices = pt_ceil_div(channels, SLICE), turns = pt_ceil_div(pixels, PIXELS_A_TURN);
    int64_t most_parts = pt_max(MOST_SHARED_SUMS / (slices * units), 1);
    int64_t part_length = pt_max(pt_ceil_div(turns, most_parts), 1) * PIXELS_A_TURN;
    return (sizes){{
        [GATE_ARG_PIXELS] = pixels,
        [GATE_ARG_CHANNELS] = channels,
        [GATE_ARG_HIDDEN] = units,
        [GATE_ARG_SHARES] = slices * pt_ceil_div(pixels, part_length),
        [GATE_ARG_PART_LENGTH] = part_length,
    }};
}

static void know_sizes(const pt_vk_step *members, pt_vk_pass *squeeze, pt_vk_pass *excite)
{
    const pt_value *x = members[MEAN].node->in[0];
    int64_t pixels = 1;
    for (int axis = 1; axis < x->shape.rank - 1; axis++)
        pixels *= pt_is_static(x->shape.dim[axis]) ? x->shape.dim[axis]->offset : 0;
    if (pixels == 0 || !pt_vk_has_many_cores(members->device))
        return;
    sizes s = sizes_of(pixels, pt_vk_last_extent(x)->offset,
                       pt_vk_last_extent(members[SQUEEZE].node->out)->offset);
    for (int arg = 0; arg < (int)PT_COUNT(s.args); arg++) {
        pt_vk_know_arg(squeeze, arg, s.args[arg]);
        pt_vk_know_arg(excite, arg, arg == GATE_ARG_PART_LENGTH ? PIXELS_A_TURN : s.args[arg]);
    }
}

/* A pass of `owner`, over x and the weights of `layer`. */
static pt_vk_pass *add_half(pt_vk_step *members, size_t owner, pt_vk_shader shader, size_t layer)
{
    pt_vk_pass *pass = pt_vk_add_pass(&members[owner], 0, shader, PTERON_FLOAT32);
    pt_vk_pack_layer(&members[layer]);
    pt_vk_declare_joined(&members[owner], pass, OPERAND_X, &members[MEAN], 0);
    pt_vk_declare_joined(&members[owner], pass, GATE_W, &members[layer], PT_PRODUCT_W);
    pt_vk_declare_joined(&members[owner], pass, GATE_BIAS, &members[layer], PT_PRODUCT_BIAS);
    pass->aligned = 1U << OPERAND_X;
    pt_vk_set_option(pass, GATE_OPTION_TURNS, turns_for(members[SQUEEZE].node));
    return pass;
}

static void describe(const pt_step *steps, pt_vk_step *members)
{
    (void)steps;
    pt_vk_pass *first = add_half(members, SQUEEZE, PT_VK_SQUEEZE, SQUEEZE);
    pt_vk_pass *pass = add_half(members, SCALE, PT_VK_EXCITE, EXCITE);
    pt_vk_declare(pass, GATE_SUMS, PTERON_FLOAT32);
    pt_vk_declare_result(&members[SCALE], pass);
    pt_vk_set_option(pass, OPTION_WIDE_RESULT, true);
    pt_vk_add_activation(pass, ACTIVATION_OPTION_FIRST, members[SQUEEZE].node->map);
    pt_vk_add_activation(pass, ACTIVATION_OPTION_SECOND, members[EXCITE].node->map);
    know_sizes(members, first, pass);
}

static void record(pt_vk_recorder *r)
{
    const pt_launch *first = r->launch;
    const pt_tensor *x = &first->in->tensor, *hidden = &first[SQUEEZE].out->tensor;
    int64_t pixels = pt_extent_of(x, 1, x->rank - 1), channels = x->shape[x->rank - 1];
    int64_t units = hidden->shape[hidden->rank - 1], slices = pt_ceil_div(channels, SLICE);
    int64_t turns = pt_ceil_div(pixels, PIXELS_A_TURN);
    sizes s = sizes_of(pixels, channels, units);
    int64_t shares = s.args[GATE_ARG_SHARES], part_length = s.args[GATE_ARG_PART_LENGTH];
    int32_t args[PT_COUNT(s.args)];
    for (size_t i = 0; i < PT_COUNT(args); i++)
        args[i] = (int32_t)s.args[i];
    pt_vk_view sums = pt_vk_scratch(r, PTERON_FLOAT32, 3,
                                    (int64_t[]){x->shape[0] * shares, pt_ceil_div(units, 4), 4});

    pt_vk_enter_member(r, first, SQUEEZE);
    pt_vk_dispatch d = pt_vk_begin(r, 0);
    memcpy(d.args, args, sizeof args);
    d.operands[OPERAND_RESULT] = sums;
    d.turns = part_length / PIXELS_A_TURN + GROUP_SIZE;
    pt_vk_emit(r, &d, x->shape[0] * shares);

    pt_vk_enter_member(r, first, SCALE);
    d = pt_vk_begin(r, 0);
    memcpy(d.args, args, sizeof args);
    d.operands[GATE_SUMS] = sums;
    d.args[GATE_ARG_PART_LENGTH] = PIXELS_A_TURN;
    d.turns = shares + GROUP_SIZE;
    pt_vk_emit(r, &d, x->shape[0] * slices * turns);
}

const pt_vk_join pt_vk_gate_join = {"squeeze_excite", true, match, describe, record};
