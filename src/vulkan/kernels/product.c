/* Conv and matmul, which product.glsl sees as one thing. */
#include "base/checked.h"
#include "graph/build.h"
#include "vulkan/kernels/direct.h"
#include "vulkan/kernels/halves.h"
#include "vulkan/kernels/kernels.h"
#include "vulkan/kernels/matrices.h"
#include "vulkan/kernels/matvec.h"
#include "vulkan/kernels/siblings.h"

/* ARRANGE lays out weights that are computed by the run. MAIN is tiles, depthwise or exact. */
enum { ARRANGE, MAIN, MATVEC, JOIN, EPILOGUE };
enum { W = OPERAND_X + PT_PRODUCT_W, BIAS = OPERAND_X + PT_PRODUCT_BIAS };
enum {
    MOST_TAPS_A_TURN = 25,
    MOST_FEW_CHANNELS = 7,
    LEAST_MATRIX_DEPTH = 48, /* Less leaves most of a turn empty, and the plain tiles are faster. */
    TYPICAL_EXTENT = 128,    /* Stands in for one that varies, when tiles are chosen. */
};

/* ---- What can be told from the node ---- */

typedef struct form {
    bool is_conv, is_exact, is_depthwise;
    bool has_window; /* A conv without one is a matmul of its pixels. */
    bool is_packed;  /* Its weights. */
    bool is_sized; /* They are packed and not empty, so all typical sizes but the rows are true. */
    bool wide_x, wide_result;
    bool has_one_zero; /* For all its weights, which is then an arg and not an operand. */
    double zero;
    int64_t groups; /* 1 for a depthwise conv. */

    /* Of a conv that reads x an element at a time, and so through any strides, as a first layer
     * does with a picture in planes. Otherwise 0. */
    int64_t few_channels;
} form;

/* The shaders keep negative positions for padding. */
static bool goes_forwards(const pt_value *v)
{
    for (int axis = 0; v->layout && axis < v->shape.rank; axis++) {
        if (v->layout->stride[axis]->low < 0)
            return false;
    }
    return true;
}

static form form_of(const pt_node *node)
{
    const pt_value *x = node->in[PT_PRODUCT_X];
    const pt_value *w = node->in[PT_PRODUCT_W];
    pt_tensor constant;
    form f = {.is_conv = node->op == PT_OP_CONV};
    f.groups = f.is_conv ? node->attrs.conv.groups : 1;
    f.is_exact = pt_is_integer(x->dtype) && !node->in[PT_PRODUCT_X_SCALE];
    f.is_depthwise = f.groups > 1 && pt_int_is(pt_vk_last_extent(w), 1) && !f.is_exact;
    f.has_window = !pt_is_pointwise(node);
    f.is_packed = (f.is_conv || w->shape.rank == 2) && pt_constant_tensor(w, &constant);
    f.is_sized = f.is_packed && pt_tensor_count(&constant) > 0;
    f.has_one_zero = node->in[PT_PRODUCT_W_ZERO] && pt_is_integer(w->dtype) &&
                     pt_is_uniform(node->in[PT_PRODUCT_W_ZERO], &f.zero);
    f.groups = f.is_depthwise ? 1 : f.groups;
    f.wide_x = pt_vk_is_wide(pt_vk_last_extent(x), f.groups) &&
               (!f.is_depthwise || pt_vk_last_extent(x) == pt_vk_last_extent(node->out));
    f.wide_result = pt_vk_is_wide(pt_vk_last_extent(node->out), f.groups);
    if (f.has_window && node->attrs.conv.groups == 1 && !f.wide_x && goes_forwards(x) &&
        pt_is_static(pt_vk_last_extent(x)) && pt_vk_last_extent(x)->offset <= MOST_FEW_CHANNELS)
        f.few_channels = pt_vk_last_extent(x)->offset;
    return f;
}

static pt_vk_sizes sizes_of(const form *f, const pt_tensor *w, const pt_tensor *result)
{
    int last = result->rank - 1;
    if (f->is_conv)
        return (pt_vk_sizes){f->groups, pt_extent_of(result, 0, last),
                             result->shape[last] / f->groups, pt_extent_of(w, 1, w->rank)};
    return (pt_vk_sizes){pt_extent_of(result, 0, last - 1), result->shape[last - 1],
                         result->shape[last], w->shape[last - 1]};
}

static pt_tensor typical(const pt_value *v)
{
    pt_tensor t = {.rank = v->shape.rank};
    int64_t guess = TYPICAL_EXTENT;
    for (int axis = t.rank - 1; axis >= 0; axis--) {
        pt_int extent = v->shape.dim[axis];
        t.shape[axis] = pt_max(pt_min(pt_max(guess, extent->low), extent->high), 1);
        guess = pt_is_static(extent) ? guess : pt_max(guess / 8, 1);
    }
    return t;
}

static pt_vk_sizes typical_sizes(const pt_node *node, const form *f)
{
    pt_tensor w = typical(node->in[PT_PRODUCT_W]);
    pt_tensor result = typical(node->out);
    return sizes_of(f, &w, &result);
}

static bool may_have_few_rows(const pt_node *node)
{
    return pt_fewest_rows(node, PT_VK_FEW_ROWS + 1) <= PT_VK_FEW_ROWS;
}

static bool may_have_many_rows(const pt_node *node)
{
    return pt_most_rows(node, PT_VK_FEW_ROWS + 1) > PT_VK_FEW_ROWS;
}

static bool refine(const pt_node *node, pt_claim *claim)
{
    static const uint32_t parameters[] = {PT_PRODUCT_BIAS, PT_PRODUCT_W_SCALE, PT_PRODUCT_W_ZERO};
    form f = form_of(node);
    for (size_t i = 0; i < PT_COUNT(parameters); i++) {
        pt_tensor constant;
        if (node->in[parameters[i]] && !pt_constant_tensor(node->in[parameters[i]], &constant))
            return false;
        claim->packed |= 1U << parameters[i];
    }
    claim->packed |= (uint32_t)f.is_packed << PT_PRODUCT_W;
    claim->strided = (uint32_t)(!f.is_packed && !f.is_conv) << PT_PRODUCT_W;
    claim->strided |= (uint32_t)(f.few_channels > 0) << PT_PRODUCT_X;
    claim->reads_halves =
        ~(1U << PT_PRODUCT_W | 1U << PT_PRODUCT_X_SCALE | 1U << PT_PRODUCT_X_ZERO);
    claim->writes_halves = f.wide_result;
    claim->kernel = f.is_exact                 ? "exact"
                    : f.is_depthwise           ? "depthwise"
                    : may_have_many_rows(node) ? "tiles"
                                               : "matvec";
    return true;
}

/* ---- Describing ---- */

static bool multiplies_halves(const pt_vk_step *step)
{
    return step->planned->claim.rounds != 0;
}

static bool may_use_matrices(const pt_vk_step *step, const form *f)
{
    return multiplies_halves(step) && step->device->abilities.tier >= PT_VK_TIER_KHR &&
           !f->is_depthwise && may_have_many_rows(step->node);
}

static bool has_w_in_halves(const pt_vk_step *step, const form *f)
{
    const pt_node *node = step->node;
    return may_use_matrices(step, f) && f->is_sized && pt_is_float(node->in[PT_PRODUCT_W]->dtype) &&
           !pt_vk_is_blocked(node) && !node->in[PT_PRODUCT_W_ZERO];
}

/* A matvec wants panels, which the direct shader can take if they are whole octets deep. */
static bool is_direct(const pt_vk_step *step, const form *f)
{
    return has_w_in_halves(step, f) && step->device->mates &&
           (!may_have_few_rows(step->node) || typical_sizes(step->node, f).depth % 8 == 0);
}

static bool is_staged(const pt_vk_step *step, const form *f)
{
    return may_use_matrices(step, f) && !is_direct(step, f) &&
           typical_sizes(step->node, f).depth >= LEAST_MATRIX_DEPTH;
}

/* The staging shader copies rows of halves as they are. */
static bool has_w_in_octets(const pt_vk_step *step, const form *f)
{
    return is_staged(step, f) && has_w_in_halves(step, f) && !may_have_few_rows(step->node) &&
           pt_vk_is_wide(pt_vk_last_extent(step->node->out), 2 * f->groups);
}

static void set_recipes(pt_vk_step *step, const form *f)
{
    for (uint32_t i = PT_PRODUCT_W; i < PT_PRODUCT_INPUTS; i++) {
        const pt_value *v = step->node->in[i];
        if (!v || i == PT_PRODUCT_X_SCALE || i == PT_PRODUCT_X_ZERO ||
            (i == PT_PRODUCT_W && !f->is_packed) || (i == PT_PRODUCT_W_ZERO && f->has_one_zero))
            continue;
        pt_vk_recipe recipe = {PT_VK_ROWS, v->dtype, v->shape.rank - 1, (int32_t)f->groups};
        if (i == PT_PRODUCT_W) {
            recipe.layout = f->is_depthwise || has_w_in_octets(step, f) ? PT_VK_ROWS : PT_VK_PANELS;
            if (is_direct(step, f) && !may_have_few_rows(step->node)) {
                recipe.layout = PT_VK_LANES;
                recipe.mates = step->device->mates;
            }
            if (multiplies_halves(step) && pt_is_float(v->dtype))
                recipe.dtype = PTERON_FLOAT16;
            recipe.column_axis = f->is_conv ? 0 : 1;
        } else if (f->is_exact) {
            recipe.dtype = step->node->out->dtype;
        } else if (i == PT_PRODUCT_BIAS || pteron_dtype_bits(v->dtype) > 32) {
            recipe.dtype = PTERON_FLOAT32;
        }
        step->constants[i].recipe = recipe;
    }
}

/* From one four columns of w to the next, and from one row to the next. */
typedef struct steps_in_w {
    int64_t quad, depth;
} steps_in_w;

static steps_in_w steps_in_packed(const pt_vk_step *step, const form *f, pt_vk_sizes sizes)
{
    if (step->constants[PT_PRODUCT_W].recipe.layout == PT_VK_ROWS)
        return (steps_in_w){4, 4 * pt_ceil_div(sizes.columns, 4) * f->groups};
    return (steps_in_w){4 * sizes.depth, 4};
}

/* A pass that sums products reads these. */
static pt_vk_pass *add_summing(pt_vk_step *step, size_t number, pt_vk_shader shader, const form *f)
{
    const pt_node *node = step->node;
    pt_vk_pass *pass =
        pt_vk_add_pass(step, number, shader, f->is_exact ? node->out->dtype : PTERON_FLOAT32);
    pt_vk_declare_input(step, pass, OPERAND_X, PT_PRODUCT_X);
    pt_vk_declare_input(step, pass, OPERAND_X + PT_PRODUCT_X_ZERO, PT_PRODUCT_X_ZERO);
    if (!f->has_one_zero)
        pt_vk_declare_input(step, pass, OPERAND_X + PT_PRODUCT_W_ZERO, PT_PRODUCT_W_ZERO);
    if (f->is_packed)
        pt_vk_declare_input(step, pass, W, PT_PRODUCT_W);
    else
        pt_vk_declare(pass, W, node->in[PT_PRODUCT_W]->dtype);
    if (pt_vk_is_blocked(node))
        pt_vk_declare_input(step, pass, OPERAND_X + PT_PRODUCT_W_SCALE, PT_PRODUCT_W_SCALE);
    pass->aligned = (uint32_t)f->wide_x << OPERAND_X;
    pt_vk_set_option(pass, PRODUCT_OPTION_WIDE_X, f->wide_x);
    pt_vk_set_option(pass, PRODUCT_OPTION_BLOCKED, pt_vk_is_blocked(node));
    if (!f->has_window)
        return pass;
    int axes = node->out->shape.rank - 2;
    pt_vk_set_option(pass, PRODUCT_OPTION_AXES, axes);
    pt_vk_set_option(pass, PRODUCT_OPTION_FEW_CHANNELS, f->few_channels);
    pt_vk_set_option(pass, PRODUCT_OPTION_TRANSPOSED, node->attrs.conv.transposed);
    for (int i = 0; i < 3; i++)
        pt_vk_set_option(pass, PRODUCT_OPTION_SIZE + i,
                         i + axes < 3 ? 1 : node->attrs.conv.window.size[i + axes - 3]);
    return pass;
}

/* And one that finishes the sums reads these. */
static void add_finishing(const pt_vk_step *step, pt_vk_pass *pass, const form *f)
{
    pt_vk_declare_input(step, pass, BIAS, PT_PRODUCT_BIAS);
    pt_vk_declare_input(step, pass, OPERAND_X + PT_PRODUCT_X_SCALE, PT_PRODUCT_X_SCALE);
    if (!pt_vk_is_blocked(step->node))
        pt_vk_declare_input(step, pass, OPERAND_X + PT_PRODUCT_W_SCALE, PT_PRODUCT_W_SCALE);
    pt_vk_add_epilogue(step, pass, f->wide_result);
}

/* For a shader that includes known.glsl. */
static void know_sizes(const pt_vk_step *step, pt_vk_pass *pass, const form *f)
{
    if (!f->is_sized || !pt_vk_has_many_cores(step->device))
        return;
    const pt_node *node = step->node;
    pt_vk_sizes sizes = typical_sizes(node, f);
    int64_t channels = f->is_depthwise ? node->attrs.conv.groups
                       : f->is_conv    ? pt_vk_last_extent(node->in[PT_PRODUCT_W])->offset
                                       : sizes.depth;
    steps_in_w steps = steps_in_packed(step, f, sizes);
    pt_vk_know_arg(pass, ARG_RANK, 0);
    pt_vk_know_arg(pass, PRODUCT_ARG_COLUMNS, sizes.columns);
    pt_vk_know_arg(pass, PRODUCT_ARG_DEPTH, sizes.depth);
    pt_vk_know_arg(pass, PRODUCT_ARG_GROUPS, f->groups);
    pt_vk_know_arg(pass, PRODUCT_ARG_CHANNELS, channels);
    pt_vk_know_arg(pass, PRODUCT_ARG_QUAD_STEP, steps.quad);
    pt_vk_know_arg(pass, PRODUCT_ARG_DEPTH_STEP, steps.depth);
    if (!step->siblings)
        pt_vk_know_arg(pass, PRODUCT_ARG_BATCH, sizes.batch);
    if (pt_fewest_rows(node, INT32_MAX) == pt_most_rows(node, INT32_MAX))
        pt_vk_know_arg(pass, PRODUCT_ARG_ROWS, sizes.rows);
    if (f->has_window)
        pt_vk_know_window(step, pass);
}

static void add_matvec(pt_vk_step *step, const form *f)
{
    pt_vk_pass *pass = add_summing(step, MATVEC, PT_VK_MATVEC, f);
    add_finishing(step, pass, f);
    pt_vk_fit_matvec(step, pass, typical_sizes(step->node, f));
}

/* Whether x is known to lie in aligned runs of so many elements, a multiple of four. */
static bool has_x_in_runs(const pt_node *node, const form *f, int64_t length)
{
    const pt_value *x = node->in[PT_PRODUCT_X];
    return pt_vk_is_wide(pt_vk_last_extent(x), length / 4 * f->groups) &&
           (!x->layout || !pt_is_dense(x) || pt_vk_is_wide(x->layout->offset, length / 4));
}

static void fit_matrices(const pt_vk_step *step, pt_vk_pass *pass, const form *f, pt_vk_sizes sizes)
{
    const pt_node *node = step->node;
    pt_vk_matrix_job job = {
        .sizes = sizes,
        .x_in_octets = node->in[PT_PRODUCT_X]->dtype == PTERON_FLOAT32 && has_x_in_runs(node, f, 8),
        .w_in_octets = has_w_in_octets(step, f),
        .has_window = f->has_window,
    };
    if (!is_direct(step, f)) {
        pt_vk_fit_matrices(step->device, pass, &job);
        return;
    }
    job.x_in_octets &= !pt_vk_option(pass, PRODUCT_OPTION_TRANSPOSED);
    pt_vk_fit_direct(step, pass, &job);
    know_sizes(step, pass, f);
}

static pt_vk_cut cut_of(const pt_vk_step *step, pt_vk_sizes sizes)
{
    const pt_vk_pass *pass = &step->passes[MAIN];
    switch (pass->key.shader) {
    case PT_VK_DIRECT_PRODUCT: return pt_vk_cut_direct(pass, sizes);
    case PT_VK_MATRICES_KHR: return pt_vk_cut_matrices(step->device, pass, sizes);
    default: return pt_vk_cut_tiles(step->device, pass, sizes);
    }
}

static bool has_integer_sums(const pt_node *node, pt_vk_sizes sizes)
{
    pt_value *const *in = node->in;
    return pt_is_integer(in[PT_PRODUCT_X]->dtype) && !pt_vk_is_blocked(node) &&
           sizes.depth <= PT_DEEPEST_INTEGER_SUM &&
           pt_zeros_are_levels(in[PT_PRODUCT_X], in[PT_PRODUCT_X_ZERO]) &&
           pt_zeros_are_levels(in[PT_PRODUCT_W], in[PT_PRODUCT_W_ZERO]);
}

static void use_dot_products(const pt_node *node, pt_vk_pass *pass, const form *f)
{
    double middle = node->in[PT_PRODUCT_W]->dtype == PTERON_UINT8 ? -INT8_MIN : 0;
    bool has_w_zero =
        f->has_one_zero ? f->zero != middle : node->in[PT_PRODUCT_W_ZERO] || middle != 0;
    pass->key.shader = PT_VK_BYTE_TILES;
    pt_vk_set_option(pass, PRODUCT_OPTION_X_IN_VECTORS, has_x_in_runs(node, f, 16));
    pt_vk_set_option(pass, PRODUCT_OPTION_HAS_W_ZERO, has_w_zero);
}

static void add_tiles(pt_vk_step *step, const form *f)
{
    const pt_node *node = step->node;
    pt_vk_sizes sizes = typical_sizes(node, f);
    sizes.batch *= pt_max((int64_t)step->siblings, 1);
    pt_vk_pass *pass = add_summing(step, MAIN, PT_VK_TILES, f);
    pt_vk_set_option(pass, PRODUCT_OPTION_SIBLINGS, step->siblings > 0);
    bool is_integer = has_integer_sums(node, sizes);
    pt_vk_set_option(pass, PRODUCT_OPTION_INTEGER_SUMS, is_integer);
    if (is_integer && step->device->abilities.tier >= PT_VK_TIER_DOT && f->is_packed &&
        !pt_is_packed(node->in[PT_PRODUCT_W]->dtype))
        use_dot_products(node, pass, f);
    if (is_direct(step, f) || is_staged(step, f))
        fit_matrices(step, pass, f, sizes);
    else
        pt_vk_fit_tiles(step->device, pass, sizes);
    if (cut_of(step, sizes).splits > 1) {
        pt_vk_set_option(pass, PRODUCT_OPTION_SPLIT, true);
        pass = pt_vk_add_pass(step, JOIN, PT_VK_JOIN, PTERON_FLOAT32);
        pt_vk_declare(pass, OPERAND_X, PTERON_FLOAT32);
        pt_vk_set_option(pass, PRODUCT_OPTION_AXES, f->has_window ? 2 : 0);
        pt_vk_set_option(pass, PRODUCT_OPTION_INTEGER_SUMS, is_integer);
        pt_vk_set_option(pass, PRODUCT_OPTION_SIBLINGS, step->siblings > 0);
    }
    add_finishing(step, pass, f);
    for (size_t i = 1; i < step->siblings && !pt_vk_has_operand(pass, BIAS); i++)
        pt_vk_declare_joined(step, pass, BIAS, &step[i], PT_PRODUCT_BIAS);
}

/* The largest count that divides a depthwise conv's taps and is worth unrolling. */
static int64_t taps_a_turn(const pt_vk_device *device, const pt_node *node)
{
    pt_tensor w = typical(node->in[PT_PRODUCT_W]);
    int64_t count = pt_vk_has_many_cores(device) ? MOST_TAPS_A_TURN : 1;
    while (pt_extent_of(&w, 1, w.rank) % count)
        count--;
    return count;
}

static void describe(pt_vk_step *step)
{
    const pt_node *node = step->node;
    form f = form_of(node);
    set_recipes(step, &f);
    if (!f.is_packed) {
        pteron_dtype dtype = pt_vk_moved_dtype(node->in[PT_PRODUCT_W]->dtype);
        pt_vk_declare_moved(step, pt_vk_add_pass(step, ARRANGE, PT_VK_PAD, dtype), OPERAND_X,
                            PT_PRODUCT_W);
    }
    if (!pt_vk_fuses_epilogue(node, f.wide_result))
        pt_vk_add_map(step, EPILOGUE, PTERON_FLOAT32);
    if (f.is_exact || f.is_depthwise) {
        pt_vk_pass *pass = add_summing(step, MAIN, f.is_exact ? PT_VK_EXACT : PT_VK_DEPTHWISE, &f);
        add_finishing(step, pass, &f);
        if (f.is_depthwise) {
            pt_vk_set_option(pass, PRODUCT_OPTION_TILE, taps_a_turn(step->device, node));
            know_sizes(step, pass, &f);
        }
        return;
    }
    if (may_have_few_rows(node))
        add_matvec(step, &f);
    if (may_have_many_rows(node))
        add_tiles(step, &f);
}

void pt_vk_describe_siblings(pt_vk_step *members, size_t count)
{
    form f = form_of(members->node);
    for (size_t i = 0; i < count; i++)
        set_recipes(&members[i], &f);
    members->siblings = count;
    add_tiles(members, &f);
}

/* ---- Recording ---- */

typedef struct product {
    form f;
    pt_vk_sizes sizes;
    int64_t quads;
    pt_vk_view w, result;
    steps_in_w steps;
    const pt_vk_siblings *siblings; /* If not NULL, they are the batch. */
} product;

static bool is_in_vectors(const pt_tensor *w)
{
    bool aligned = w->offset % 4 == 0 && w->shape[w->rank - 1] % 4 == 0;
    for (int axis = 0; axis < w->rank - 1; axis++)
        aligned &= w->stride[axis] % 4 == 0;
    return aligned && w->stride[w->rank - 1] == 1;
}

/* Gives weights that were not packed rows of whole vectors, unless they have them. */
static void arrange_weights(pt_vk_recorder *r, product *p)
{
    pt_vk_dispatch d = pt_vk_begin(r, ARRANGE);
    pt_tensor *w = &d.operands[OPERAND_X].tensor;
    const pt_vk_sizes *s = &p->sizes;
    if (p->f.is_conv)
        *w = (pt_tensor){NULL,
                         w->dtype,
                         3,
                         w->offset,
                         {s->depth, s->batch, s->columns},
                         {1, s->columns * s->depth, s->depth}};
    if (p->f.is_conv || !is_in_vectors(w)) {
        pt_tensor padded = *w;
        padded.shape[w->rank - 1] = 4 * p->quads;
        p->w = d.operands[OPERAND_RESULT] = pt_vk_scratch(r, w->dtype, w->rank, padded.shape);
        pt_vk_emit_pad(r, &d, (int32_t[PT_MAX_RANK]){0});
    }
    p->steps = (steps_in_w){4, p->w.tensor.stride[p->f.is_conv ? 0 : w->rank - 2]};
}

static void set_geometry(pt_vk_recorder *r, const product *p, pt_vk_dispatch *d)
{
    const pt_conv_attrs *conv = &r->step->node->attrs.conv;
    const pt_tensor *x = &r->launch->in[PT_PRODUCT_X].tensor;
    const pt_tensor *result = &p->result.tensor;
    if (p->f.has_window) {
        pt_window window = pt_window_resolve(&conv->window, conv->transposed, x, result);
        pt_vk_set_window(r, d, x, result, &window);
        for (int axis = 1; axis < x->rank - 1; axis++)
            d->table.cells[axis + 4 - x->rank][WINDOW_STEP] = (int32_t)x->stride[axis];
        d->table.cells[WINDOW_IMAGE_ROW][WINDOW_STEP] = (int32_t)x->stride[0];
        d->table.cells[WINDOW_CHANNEL_ROW][WINDOW_STEP] = (int32_t)x->stride[x->rank - 1];
    } else if (!p->f.is_conv) {
        pt_vk_set_extents(d, result->rank - 2, result->shape);
        pt_vk_set_strides(d, OPERAND_X, result->rank - 2);
        pt_vk_set_strides(d, W, result->rank - 2);
    }
}

static void set_spanned(pt_vk_dispatch *d, int operand, const pt_vk_spanned *spanned)
{
    d->operands[operand] = spanned->view;
    for (size_t i = 0; i < PT_VK_MOST_SIBLINGS; i++)
        d->table.cells[i][operand] = spanned->starts[i];
}

static pt_vk_dispatch begin_product(pt_vk_recorder *r, size_t pass, const product *p)
{
    const pt_operand *in = r->launch->in;
    const pt_tensor *x = &in[PT_PRODUCT_X].tensor;
    int64_t channels = x->shape[x->rank - 1];
    int64_t blocks = pt_max(in[PT_PRODUCT_W_SCALE].tensor.shape[0], 1);
    int64_t scales = pt_max(in[PT_PRODUCT_X_SCALE].tensor.shape[0], 1);
    pt_vk_dispatch d = pt_vk_begin(r, pass);
    d.operands[OPERAND_RESULT] = p->result;
    d.operands[W] = p->w;
    d.args[PRODUCT_ARG_ROWS] = (int32_t)p->sizes.rows;
    d.args[PRODUCT_ARG_COLUMNS] = (int32_t)p->sizes.columns;
    d.args[PRODUCT_ARG_DEPTH] = (int32_t)p->sizes.depth;
    d.args[PRODUCT_ARG_BATCH] = (int32_t)p->sizes.batch;
    d.args[PRODUCT_ARG_GROUPS] = (int32_t)p->f.groups;
    d.args[PRODUCT_ARG_CHANNELS] = (int32_t)(channels / p->f.groups);
    d.args[PRODUCT_ARG_MULTIPLIER] = (int32_t)(p->sizes.columns / pt_max(channels, 1));
    d.args[PRODUCT_ARG_QUAD_STEP] = (int32_t)p->steps.quad;
    d.args[PRODUCT_ARG_DEPTH_STEP] = (int32_t)p->steps.depth;
    d.args[PRODUCT_ARG_BLOCK] = (int32_t)(p->sizes.depth / blocks);
    d.args[PRODUCT_ARG_SCALED_ROWS] = (int32_t)(p->sizes.rows / scales);
    pt_vk_set_float(&d.args[PRODUCT_ARG_ZERO], p->f.has_one_zero ? (float)p->f.zero : 0);
    set_geometry(r, p, &d);
    if (p->siblings) {
        set_spanned(&d, W, &p->siblings->w);
        set_spanned(&d, BIAS, &p->siblings->bias);
        set_spanned(&d, OPERAND_RESULT, &p->siblings->result);
    }
    return d;
}

static void emit_matvec(pt_vk_recorder *r, const product *p)
{
    pt_vk_dispatch d = begin_product(r, MATVEC, p);
    pt_vk_emit_matvec(r, &d, p->sizes);
}

static void emit_tiles(pt_vk_recorder *r, const product *p)
{
    pt_vk_dispatch d = begin_product(r, MAIN, p);
    pt_vk_cut cut = cut_of(r->step, p->sizes);
    bool is_split = pt_vk_has_pass(r, JOIN);
    int64_t splits = is_split ? cut.splits : 1;
    int64_t turns = pt_max(pt_ceil_div(pt_ceil_div(p->sizes.depth, splits), cut.turn), 1);
    int64_t count = p->sizes.batch * p->sizes.rows * p->quads;
    splits = pt_max(pt_ceil_div(p->sizes.depth, turns * cut.turn), 1);
    if (is_split)
        d.operands[OPERAND_RESULT] =
            pt_vk_scratch(r, PTERON_FLOAT32, 3, (int64_t[]){splits, count, 4});
    d.args[PRODUCT_ARG_SPLIT_DEPTH] = (int32_t)(turns * cut.turn);
    d.turns = turns + GROUP_SIZE;
    pt_vk_emit(r, &d, cut.tiles * splits);
    if (!is_split)
        return;
    pt_vk_dispatch join = begin_product(r, JOIN, p);
    join.operands[OPERAND_X] = d.operands[OPERAND_RESULT];
    join.args[PRODUCT_ARG_SPLITS] = (int32_t)splits;
    pt_vk_emit_teams(r, &join, count, 1);
}

static product product_of(pt_vk_recorder *r)
{
    product p = {form_of(r->step->node), .w = pt_vk_input(r, PT_PRODUCT_W)};
    p.sizes = sizes_of(&p.f, &r->launch->in[PT_PRODUCT_W].tensor, &r->launch->out->tensor);
    p.quads = pt_ceil_div(p.sizes.columns, 4);
    p.result = pt_vk_before_epilogue(r, EPILOGUE);
    p.steps = steps_in_packed(r->step, &p.f, p.sizes);
    return p;
}

void pt_vk_record_siblings(pt_vk_recorder *r, const pt_vk_siblings *siblings)
{
    product p = product_of(r);
    p.siblings = siblings;
    p.sizes.batch = (int64_t)siblings->count;
    emit_tiles(r, &p);
}

static void record(pt_vk_recorder *r)
{
    product p = product_of(r);
    if (!p.f.is_packed)
        arrange_weights(r, &p);

    if (p.f.is_exact || p.f.is_depthwise) {
        pt_vk_dispatch d = begin_product(r, MAIN, &p);
        d.turns = 2 * p.sizes.depth + PT_MAX_RANK;
        if (p.f.is_exact)
            pt_vk_emit_dense(r, &d);
        else
            pt_vk_emit_teams(r, &d, p.sizes.rows * p.quads, 1);
    } else {
        (p.sizes.rows <= PT_VK_FEW_ROWS ? emit_matvec : emit_tiles)(r, &p);
    }
    pt_vk_emit_epilogue(r, EPILOGUE, &p.result);
}

const pt_vk_kernel pt_vk_product_kernel = {
    .refine = refine,
    .rounds = pt_vk_product_rounds,
    .describe = describe,
    .record = record,
};
