/* A pointwise convolution joined with the depthwise one after it, as in an inverted bottleneck.
 * Tiles overlap, so some pixels are expanded twice, and never on matrix units. That pays while the
 * pair is too small to keep the device busy, and a dispatch is most of what each costs. */
#include "base/checked.h"
#include "graph/build.h"
#include "vulkan/kernels/joins.h"

enum { EXPAND, DEPTHWISE, MEMBERS };
enum { IMAGES, HEIGHT, WIDTH, CHANNELS, RANK };
enum {
    MOST_SPAN = 11, /* A thread for each pixel of the square. */
    MOST_SIZE = 7,
    SHARED_VECTORS = 1024, /* In Vulkan's least shared memory. */
};

/* Both are for one core, and fitted to MobileNets on an H100. Up to so many workgroups hide each
 * other's waits, and beyond so many multiplications the separate kernels are quicker. */
enum { RESIDENT_GROUPS = 4, MOST_WORK = 1 << 19 };

typedef struct fit {
    int64_t depth, size, stride;
    int64_t tile, quads;
    int64_t groups;
} fit;

static int64_t span_of(const fit *f)
{
    return (f->tile - 1) * f->stride + f->size;
}

static int64_t shared_pixels(const fit *f)
{
    return span_of(f) * span_of(f) * (f->quads | 1);
}

static int64_t shared_weights(const fit *f)
{
    return f->quads * (f->depth + f->size * f->size + 2);
}

static bool fits_shared_memory(const fit *f)
{
    return shared_pixels(f) + shared_weights(f) <= SHARED_VECTORS;
}

/* Tiles are as few as can be, and then as small. A thread's time grows with its channels, so it
 * gets more only once the device is full. */
static fit fit_of(const pt_vk_device *device, const pt_step *steps)
{
    const pt_node *depthwise = steps[DEPTHWISE].node;
    const pt_window *window = &depthwise->attrs.conv.window;
    const pt_int *result = depthwise->out->shape.dim;
    fit f = {pt_vk_last_extent(steps->node->in[PT_PRODUCT_X])->offset, window->size[0],
             window->stride[0], .quads = 1};
    int64_t height = result[HEIGHT]->offset, width = result[WIDTH]->offset;
    int64_t side = pt_max(height, width), largest = (MOST_SPAN - f.size) / f.stride + 1;
    f.tile = pt_ceil_div(side, pt_ceil_div(side, largest));
    int64_t tiles =
        result[IMAGES]->offset * pt_ceil_div(height, f.tile) * pt_ceil_div(width, f.tile);
    for (;; f.quads *= 2) {
        f.groups = tiles * pt_ceil_div(result[CHANNELS]->offset, 4 * f.quads);
        fit wider = f;
        wider.quads *= 2;
        if (f.groups <= RESIDENT_GROUPS * device->limits.cores || wider.quads > EXPAND_MOST_QUADS ||
            !fits_shared_memory(&wider))
            return f;
    }
}

static bool pays(const pt_vk_device *device, const pt_step *steps)
{
    fit f = fit_of(device, steps);
    int64_t work = GROUP_SIZE * 4 * f.quads * (f.depth + f.size * f.size);
    return fits_shared_memory(&f) && f.groups * work <= MOST_WORK * device->limits.cores;
}

static bool is_square_depthwise(const pt_node *node)
{
    const pt_conv_attrs *conv = &node->attrs.conv;
    const pt_window *window = &conv->window;
    return node->op == PT_OP_CONV && node->out->shape.rank == RANK && !conv->transposed &&
           pt_int_is(node->out->shape.dim[CHANNELS], conv->groups) &&
           pt_int_is(node->in[PT_PRODUCT_X]->shape.dim[CHANNELS], conv->groups) &&
           window->size[0] == window->size[1] && window->size[0] <= MOST_SIZE &&
           window->stride[0] == window->stride[1] && window->dilation[0] == 1 &&
           window->dilation[1] == 1;
}

static bool has_fixed_pixels(const pt_value *v)
{
    bool is_fixed = true;
    for (int axis = 0; axis < RANK; axis++)
        is_fixed &= pt_is_static(v->shape.dim[axis]) && v->shape.dim[axis]->offset > 0;
    return is_fixed;
}

static size_t match(const pt_vk_device *device, const pt_step *steps, size_t count)
{
    (void)count;
    const pt_node *expand = steps[EXPAND].node, *depthwise = steps[DEPTHWISE].node;
    if (!is_square_depthwise(depthwise) || !pt_vk_is_plain_layer(depthwise) ||
        !pt_vk_is_plain_layer(expand) || !pt_is_pointwise(expand) ||
        !pt_vk_only_activates(expand) || !pt_vk_fuses_epilogue(depthwise, true))
        return 0;
    const pt_value *between = depthwise->in[PT_PRODUCT_X];
    bool follows = pt_vk_is_result(between, expand) && steps->last_reader == 1 &&
                   !pt_reads_root(depthwise, PT_PRODUCT_INPUTS, expand->out) &&
                   pt_vk_last_extent(between) == pt_vk_last_extent(expand->out);
    return follows && pt_vk_has_fixed_wide_rows(expand->in[PT_PRODUCT_X]) &&
                   pt_vk_has_fixed_wide_rows(between) && has_fixed_pixels(between) &&
                   has_fixed_pixels(depthwise->out) && pays(device, steps)
               ? MEMBERS
               : 0;
}

static int64_t vectors_a_turn(const pt_vk_device *device, const fit *f)
{
    int64_t count = pt_vk_has_many_cores(device) ? EXPAND_MOST_LOADS : 1;
    while (count > 1 && f->depth / 4 % count)
        count--;
    return count;
}

static void describe(const pt_step *steps, pt_vk_step *members)
{
    pt_vk_step *expand = &members[EXPAND], *depthwise = &members[DEPTHWISE];
    fit f = fit_of(expand->device, steps);
    pt_vk_pack_layer(expand);
    pt_vk_pack_layer(depthwise);
    pt_vk_pass *pass = pt_vk_add_pass(depthwise, 0, PT_VK_EXPAND, PTERON_FLOAT32);
    pt_vk_declare_joined(depthwise, pass, OPERAND_X, expand, PT_PRODUCT_X);
    pt_vk_declare_joined(depthwise, pass, EXPAND_W, expand, PT_PRODUCT_W);
    pt_vk_declare_joined(depthwise, pass, EXPAND_BIAS, expand, PT_PRODUCT_BIAS);
    pt_vk_declare_input(depthwise, pass, EXPAND_TAPS_W, PT_PRODUCT_W);
    pt_vk_declare_input(depthwise, pass, EXPAND_TAPS_BIAS, PT_PRODUCT_BIAS);
    pass->aligned = 1U << OPERAND_X;
    pt_vk_add_activation(pass, ACTIVATION_OPTION_FIRST, expand->node->map);
    pt_vk_add_epilogue(depthwise, pass, true);
    pt_vk_set_option(pass, EXPAND_OPTION_DEPTH, f.depth);
    pt_vk_set_option(pass, EXPAND_OPTION_TURN, vectors_a_turn(expand->device, &f));
    pt_vk_set_option(pass, EXPAND_OPTION_QUADS, f.quads);
    pt_vk_set_option(pass, EXPAND_OPTION_SIZE, f.size);
    pt_vk_set_option(pass, EXPAND_OPTION_STRIDE, f.stride);
    pt_vk_set_option(pass, EXPAND_OPTION_TILE, f.tile);
    pt_vk_set_option(pass, EXPAND_OPTION_SHARED_PIXELS, shared_pixels(&f));
    pt_vk_set_option(pass, EXPAND_OPTION_SHARED_WEIGHTS, shared_weights(&f));
    pt_vk_know_window(depthwise, pass);
    pt_vk_know_extent(depthwise, pass, EXPAND_ARG_CHANNELS,
                      pt_vk_last_extent(depthwise->node->out));
}

static void record(pt_vk_recorder *r)
{
    fit f = fit_of(r->device, r->launch->step);
    pt_vk_enter_member(r, r->launch, DEPTHWISE);
    const pt_tensor *x = &r->launch->in[PT_PRODUCT_X].tensor, *result = &r->launch->out->tensor;
    pt_window window = pt_window_resolve(&r->step->node->attrs.conv.window, false, x, result);
    pt_vk_dispatch d = pt_vk_begin(r, 0);
    pt_vk_set_window(r, &d, x, result, &window);
    d.args[EXPAND_ARG_CHANNELS] = (int32_t)result->shape[CHANNELS];
    pt_vk_emit(r, &d, f.groups);
}

const pt_vk_join pt_vk_expand_join = {"expand_depthwise", true, match, describe, record};
