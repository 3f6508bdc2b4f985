/* Products of few rows, joined with what prepares those rows: a norm or the merging of a split
 * attention, and then dynamic quantization. Each workgroup of matvec.glsl does that for itself. Two
 * products that meet in an epilogue, as in a gated feed-forward layer, become one dispatch too. */
#include "graph/build.h"
#include "vulkan/kernels/joins.h"
#include "vulkan/kernels/matvec.h"

#include <math.h>

enum { MOST_PRODUCTS = 8 };

/* The members are a norm or an attention, the two steps of quantization, and the products, of which
 * only the last need be there. */
typedef struct members {
    const pt_step *source, *qparams, *quantize;
    uint32_t gain, shift; /* The inputs of a norm that scale and shift it, or 0. */
    size_t first_product, end;
} members;

/* ---- The source ---- */

/* The input that a register of a norm's epilogue is, if that is one row of floats, or else 0. */
static uint32_t row_input(const pt_node *norm, uint32_t reg)
{
    if (reg == 0 || reg >= PT_MAP_OPERANDS)
        return 0;
    uint32_t input = pt_vk_map_input(norm, reg);
    const pt_value *v = norm->in[input];
    bool is_row =
        v->dtype == PTERON_FLOAT32 && pt_vk_last_extent(v) == pt_vk_last_extent(norm->out);
    for (int axis = 0; axis < v->shape.rank - 1; axis++)
        is_row &= pt_int_is(v->shape.dim[axis], 1);
    return is_row ? input : 0;
}

/* Of a step that combines that register with a row. */
static uint32_t row_beside(const pt_node *norm, const pt_map_step *step, uint32_t reg)
{
    return step->arg[0] == reg   ? row_input(norm, step->arg[1])
           : step->arg[1] == reg ? row_input(norm, step->arg[0])
                                 : 0;
}

/* False unless the epilogue is at most a scale and then a shift. */
static bool find_affine(const pt_node *norm, members *m)
{
    for (uint32_t i = 0; norm->map && i < norm->map->step_count; i++) {
        const pt_map_step *step = &norm->map->steps[i];
        uint32_t row = row_beside(norm, step, i ? PT_MAP_FIRST_STEP + i - 1 : 0);
        if (!row || m->shift)
            return false;
        if (step->fn == PT_FN_ADD)
            m->shift = row;
        else if (i == 0 && (step->fn == PT_FN_MUL ||
                            (step->fn == PT_FN_FMA && (m->shift = row_input(norm, step->arg[2])))))
            m->gain = row;
        else
            return false;
    }
    return true;
}

static bool is_source(const pt_vk_device *device, const pt_node *node, members *m)
{
    if (node->op == PT_OP_ATTENTION)
        return pt_vk_has_fixed_wide_rows(node->out) && pt_vk_attention_parts(device, node) > 1;
    return node->op == PT_OP_NORM && pt_vk_has_fixed_wide_rows(node->out) && find_affine(node, m);
}

/* A norm's rows are the products' own. An attention's are heads, several of which make one. */
static bool takes_rows(const members *m, const pt_value *x)
{
    if (!m->source)
        return true;
    const pt_node *source = m->source->node;
    return pt_vk_is_result(x, source) && (source->op == PT_OP_ATTENTION ||
                                          pt_vk_last_extent(x) == pt_vk_last_extent(source->out));
}

/* ---- Quantization ---- */

static bool is_times(pt_int a, int64_t times, pt_int b)
{
    if (times == 0 || pt_is_static(b))
        return pt_int_is(a, times * b->offset);
    return times == 1 ? a == b
                      : a->kind == PT_SCALAR_SUM && a->term_count == 1 && a->offset == 0 &&
                            a->terms->of == b && a->terms->weight == times;
}

/* Whether a value holds that parameter for each row of x. Any last axis beyond those is 1. */
static bool is_parameter(const pt_value *v, const pt_value *x, const pt_node *qparams,
                         pt_qparam which)
{
    if (!v || pt_root(v) != qparams->out || !v->layout || !v->layout->is_dense)
        return false;
    bool matches = is_times(v->layout->offset, which, pt_vk_last_extent(qparams->out));
    for (int axis = 0; axis < x->shape.rank - 1; axis++)
        matches &= v->shape.dim[axis] == x->shape.dim[axis];
    return matches && pt_int_is(v->shape.dim[x->shape.rank - 1], 1);
}

/* With symmetric parameters, the graph has the zero as a constant. */
static bool is_middle(double zero, const pt_qparams_attrs *attrs)
{
    return attrs->symmetric && zero == attrs->low + ceilf((attrs->high - attrs->low) / 2);
}

static bool has_operand(const pt_node *map, uint32_t reg, const pt_node *qparams, pt_qparam which)
{
    if (reg >= PT_MAP_OPERANDS)
        return which == PT_QPARAM_ZERO && reg < PT_MAP_FIRST_STEP &&
               is_middle(map->map->immediates[reg - PT_MAP_FIRST_IMMEDIATE].f,
                         &qparams->attrs.qparams);
    return is_parameter(map->in[reg], map->out, qparams, which);
}

/* The levels lie within the parameters' own range, so a clamp to that is all that may follow. */
static bool ends_in_range(const pt_map *map, const pt_qparams_attrs *attrs)
{
    pteron_dtype dtype = pt_map_dtype(map);
    int64_t bounds[] = {pt_dtype_min(dtype), pt_dtype_max(dtype)};
    const pt_map_step *clamp = &map->steps[1];
    if (map->step_count > 1 && (clamp->fn != PT_FN_CLAMP || clamp->arg[0] != PT_MAP_FIRST_STEP))
        return false;
    for (size_t i = 0; map->step_count > 1 && i < PT_COUNT(bounds); i++) {
        uint32_t immediate = clamp->arg[i + 1] - (uint32_t)PT_MAP_FIRST_IMMEDIATE;
        if (immediate >= PT_MAP_IMMEDIATES)
            return false;
        bounds[i] = map->immediates[immediate].i;
    }
    return map->step_count <= 2 && (float)bounds[0] == attrs->low &&
           (float)bounds[1] == attrs->high;
}

static bool is_quantization(const pt_node *qparams, const pt_node *map)
{
    if (qparams->op != PT_OP_CHOOSE_QPARAMS || map->op != PT_OP_MAP)
        return false;
    const pt_map_step *step = map->map->steps;
    if (step->fn != PT_FN_QUANTIZE || step->arg[0] >= PT_MAP_OPERANDS)
        return false;
    const pt_value *x = map->in[step->arg[0]], *measured = qparams->in[0];
    return pt_vk_has_fixed_wide_rows(x) && pt_root(x) == pt_root(measured) && pt_is_whole(x) &&
           pt_is_whole(measured) && pt_vk_last_extent(x) == pt_vk_last_extent(measured) &&
           pt_shape_same(&x->shape, &map->out->shape) &&
           has_operand(map, step->arg[1], qparams, PT_QPARAM_INVERSE) &&
           has_operand(map, step->arg[2], qparams, PT_QPARAM_ZERO) &&
           ends_in_range(map->map, &qparams->attrs.qparams);
}

static bool takes_levels(const members *m, const pt_node *product)
{
    const pt_node *qparams = m->qparams->node;
    const pt_value *x = product->in[PT_PRODUCT_X], *zero = product->in[PT_PRODUCT_X_ZERO];
    double constant = 0;
    bool has_zero = !zero || pt_is_uniform(zero, &constant)
                        ? is_middle(constant, &qparams->attrs.qparams)
                        : is_parameter(zero, x, qparams, PT_QPARAM_ZERO);
    return has_zero && pt_vk_is_result(x, m->quantize->node) &&
           pt_vk_last_extent(x) == pt_vk_last_extent(qparams->in[0]) &&
           is_parameter(product->in[PT_PRODUCT_X_SCALE], x, qparams, PT_QPARAM_SCALE);
}

/* ---- The products ---- */

static bool is_member_product(const members *m, const pt_step *steps, const pt_node *node)
{
    pt_tensor weights;
    if (node->op != PT_OP_MATMUL || node->out->shape.rank != 2 ||
        node->out->shape.dim[0]->low > PT_VK_FEW_ROWS ||
        !pt_constant_tensor(node->in[PT_PRODUCT_W], &weights) ||
        (node->map && node->map->operand_count > MATVEC_GAIN - OPERAND_MAP))
        return false;
    for (size_t i = 0; i < m->first_product; i++) {
        if (pt_reads_root(node, PT_PRODUCT_INPUTS, steps[i].node->out))
            return false;
    }
    const pt_value *x = node->in[PT_PRODUCT_X];
    if (x->shape.dim[0] != steps[m->first_product].node->in[PT_PRODUCT_X]->shape.dim[0])
        return false;
    return m->quantize ? takes_levels(m, node) : pt_vk_has_fixed_wide_rows(x) && takes_rows(m, x);
}

static bool are_alike(const pt_value *a, const pt_value *b)
{
    return a && b ? a->dtype == b->dtype && pt_shape_same(&a->shape, &b->shape) : a == b;
}

/* A zero that is the same for all the weights is an arg, of which there is one. */
static bool have_like_zeros(const pt_value *a, const pt_value *b)
{
    double first = 0, second = 0;
    return are_alike(a, b) && pt_is_uniform(a, &first) == pt_is_uniform(b, &second) &&
           first == second;
}

/* Whether the product after this one computes it as its twin. */
static bool is_twin(const members *m, const pt_step *steps, size_t at)
{
    if (at + 1 >= m->end || steps[at].last_reader != 1)
        return false;
    const pt_node *twin = steps[at].node, *host = steps[at + 1].node;
    return !twin->map && host->map && host->map->operand_count == 2 &&
           host->in[PT_PRODUCT_INPUTS] == twin->out &&
           host->in[PT_PRODUCT_X] == twin->in[PT_PRODUCT_X] &&
           pt_vk_fuses_epilogue(host, pt_vk_is_wide(pt_vk_last_extent(host->out), 1)) &&
           are_alike(twin->in[PT_PRODUCT_W], host->in[PT_PRODUCT_W]) &&
           are_alike(twin->in[PT_PRODUCT_W_SCALE], host->in[PT_PRODUCT_W_SCALE]) &&
           have_like_zeros(twin->in[PT_PRODUCT_W_ZERO], host->in[PT_PRODUCT_W_ZERO]);
}

static members members_of(const pt_vk_device *device, const pt_step *steps, size_t count)
{
    members m = {0};
    if (is_source(device, steps->node, &m))
        m.source = &steps[m.end++];
    if (m.end + 2 < count && is_quantization(steps[m.end].node, steps[m.end + 1].node) &&
        takes_rows(&m, steps[m.end].node->in[0])) {
        m.qparams = &steps[m.end++];
        m.quantize = &steps[m.end++];
    }
    m.first_product = m.end;
    while (m.end < count && m.end < m.first_product + MOST_PRODUCTS &&
           is_member_product(&m, steps, steps[m.end].node))
        m.end++;
    return m;
}

/* A step that something else reads must be recorded, and so must those before it. */
static size_t count_needed(const members *m, const pt_step *steps)
{
    size_t needed = m->first_product;
    while (needed > 0 && steps[needed - 1].last_reader <= m->end - needed)
        needed--;
    return needed;
}

static bool merges_parts(const members *m)
{
    return m->source && m->source->node->op == PT_OP_ATTENTION;
}

static size_t match(const pt_vk_device *device, const pt_step *steps, size_t count)
{
    members m = members_of(device, steps, count);
    if (m.end == m.first_product || (merges_parts(&m) && count_needed(&m, steps) > 0))
        return 0;
    return m.first_product > 0 ? m.end : is_twin(&m, steps, 0) ? 2 : 0;
}

/* ---- Describing ---- */

static void add_source(const members *m, const pt_vk_step *source, const pt_vk_step *product,
                       pt_vk_pass *pass)
{
    const pt_node *node = source->node;
    if (merges_parts(m)) {
        pt_vk_undeclare(pass, OPERAND_X);
        pt_vk_declare(pass, OPERAND_X, PTERON_FLOAT32);
        pt_vk_set_option(pass, MATVEC_OPTION_PARTS, pt_vk_attention_parts(source->device, node));
        pt_vk_set_option(pass, MATVEC_OPTION_HEAD_WIDTH, pt_vk_last_extent(node->out)->offset);
        return;
    }
    pt_vk_declare_joined(product, pass, OPERAND_X, source, 0);
    if (m->gain)
        pt_vk_declare_joined(product, pass, MATVEC_GAIN, source, m->gain);
    if (m->shift)
        pt_vk_declare_joined(product, pass, MATVEC_SHIFT, source, m->shift);
    pass->aligned |= 1U << MATVEC_GAIN | 1U << MATVEC_SHIFT;
    pt_vk_set_option(pass, MATVEC_OPTION_NORM,
                     node->attrs.norm.rms ? MATVEC_RMS_NORM : MATVEC_LAYER_NORM);
    pt_vk_set_float_option(pass, MATVEC_OPTION_EPSILON, node->attrs.norm.epsilon);
}

static void add_quantization(const pt_vk_step *qparams, const pt_vk_step *product, pt_vk_pass *pass)
{
    const pt_qparams_attrs *attrs = &qparams->node->attrs.qparams;
    pt_vk_declare_joined(product, pass, OPERAND_X, qparams, 0);
    pt_vk_undeclare(pass, OPERAND_X + PT_PRODUCT_X_SCALE);
    pt_vk_undeclare(pass, OPERAND_X + PT_PRODUCT_X_ZERO);
    pt_vk_set_option(pass, MATVEC_OPTION_QUANTIZES, true);
    pt_vk_set_option(pass, MATVEC_OPTION_SYMMETRIC, attrs->symmetric);
    pt_vk_set_float_option(pass, MATVEC_OPTION_LOW, attrs->low);
    pt_vk_set_float_option(pass, MATVEC_OPTION_HIGH, attrs->high);
    pt_vk_set_float_option(pass, MATVEC_OPTION_LEAST_SCALE, attrs->least_scale);
}

static void add_twin(const pt_vk_step *twin, const pt_vk_step *product, pt_vk_pass *pass)
{
    pt_vk_declare_joined(product, pass, MATVEC_TWIN_W, twin, PT_PRODUCT_W);
    pt_vk_declare_joined(product, pass, MATVEC_TWIN_BIAS, twin, PT_PRODUCT_BIAS);
    pt_vk_declare_joined(product, pass, MATVEC_TWIN_SCALE, twin, PT_PRODUCT_W_SCALE);
    if (pt_vk_has_operand(pass, OPERAND_X + PT_PRODUCT_W_ZERO))
        pt_vk_declare_joined(product, pass, MATVEC_TWIN_ZERO, twin, PT_PRODUCT_W_ZERO);
    pt_vk_set_option(pass, MATVEC_OPTION_TWIN, true);
}

/* The products' own matvec passes are changed, since they are used only when the join is. */
static void describe(const pt_step *steps, pt_vk_step *prepared)
{
    members m = members_of(prepared->device, steps, steps->joins);
    for (size_t i = m.first_product; i < m.end; i++) {
        pt_vk_pass *pass = pt_vk_matvec_pass(&prepared[i]);
        if (m.qparams)
            add_quantization(&prepared[m.qparams - steps], &prepared[i], pass);
        if (m.source)
            add_source(&m, prepared, &prepared[i], pass);
        if (i > m.first_product && is_twin(&m, steps, i - 1))
            add_twin(&prepared[i - 1], &prepared[i], pass);
        if (is_twin(&m, steps, i))
            pass->key.shader = PT_VK_NO_SHADER;
    }
}

/* ---- Recording ---- */

static void record(pt_vk_recorder *r)
{
    const pt_launch *first = r->launch;
    const pt_step *steps = first->step;
    members m = members_of(r->device, steps, steps->joins);
    bool is_few = first[m.first_product].out->tensor.shape[0] <= PT_VK_FEW_ROWS;
    size_t needed = is_few ? count_needed(&m, steps) : m.first_product;
    if (is_few && merges_parts(&m))
        r->handed = pt_vk_emit_attention_parts(r);
    for (size_t i = 0; i < m.end; i++) {
        if (i < m.first_product ? i < needed : !(is_few && is_twin(&m, steps, i)))
            pt_vk_record_member(r, first, i);
    }
    r->handed = (pt_vk_view){0};
}

const pt_vk_join pt_vk_row_join = {"joined_matvec", false, match, describe, record};
