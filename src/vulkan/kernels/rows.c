/* What works on whole rows: softmax, norm, quantization parameters, RoPE, sort and the Fourier
 * transform. */
#include "base/checked.h"
#include "vulkan/kernels/kernels.h"

static int64_t row_length(const pt_tensor *t)
{
    return t->rank ? t->shape[t->rank - 1] : 1;
}

/* ---- Softmax and norm ---- */

enum { NORMALIZE, EPILOGUE };
enum { SWEEPS = 3 }; /* Over a row. */

static int64_t count_rows(const pt_vk_recorder *r)
{
    const pt_tensor *x = &r->launch->in->tensor;
    return pt_extent_of(x, 0, x->rank - 1);
}

/* A thread takes `step` elements at a time. A team of 0 lanes is left to the device's size. */
static void emit_rows(pt_vk_recorder *r, pt_vk_dispatch *d, int64_t step, int32_t lanes)
{
    int64_t length = row_length(&r->launch->in->tensor);
    int64_t steps = pt_ceil_div(length, step);
    lanes = lanes ? lanes : pt_vk_lanes(r->device, count_rows(r), steps);
    d->args[ROW_ARG_LENGTH] = (int32_t)length;
    d->args[ROW_ARG_LANES] = lanes;
    d->turns = SWEEPS * (steps / lanes + GROUP_SIZE);
    pt_vk_emit_teams(r, d, count_rows(r), lanes);
}

/* The fewest threads that have room for so many vectors, or a workgroup. */
static int32_t lanes_to_hold(int64_t vectors, int64_t each)
{
    int32_t lanes = 1;
    while (lanes < GROUP_SIZE && lanes * each < vectors)
        lanes *= 2;
    return lanes;
}

static pt_vk_pass *add_held(pt_vk_step *step, pt_vk_shader shader)
{
    const pt_shape *shape = &step->node->out->shape;
    pt_int length = shape->dim[pt_max(shape->rank - 1, 0)];
    bool is_wide = pt_vk_is_wide(length, 1), unrolls = pt_vk_has_many_cores(step->device);
    int64_t vectors = pt_ceil_div(pt_min(length->high, INT32_MAX), 4);
    int64_t each = pt_max(pt_ceil_div(vectors, lanes_to_hold(vectors, MOST_HELD)), 1);
    pt_vk_pass *pass = pt_vk_add_pass(step, NORMALIZE, shader, PTERON_FLOAT32);
    pt_vk_declare_input(step, pass, OPERAND_X, 0);
    pass->aligned = (uint32_t)is_wide << OPERAND_X;
    pt_vk_set_option(pass, HELD_OPTION_VECTORS, unrolls ? pt_min(each, MOST_HELD) : 1);
    pt_vk_set_option(pass, HELD_OPTION_LONG, !unrolls || each > MOST_HELD);
    pt_vk_know_extent(step, pass, ROW_ARG_LENGTH, length);
    if (pt_is_static(length) && !pt_vk_option(pass, HELD_OPTION_LONG))
        pt_vk_know_arg(pass, ROW_ARG_LANES, lanes_to_hold(vectors, each));
    pt_vk_add_epilogue(step, pass, is_wide);
    if (!pt_vk_fuses_epilogue(step->node, is_wide))
        pt_vk_add_map(step, EPILOGUE, PTERON_FLOAT32);
    return pass;
}

static void emit_held(pt_vk_recorder *r, pt_vk_dispatch *d)
{
    int64_t each = pt_vk_option(d->pass, HELD_OPTION_VECTORS);
    int64_t vectors = pt_ceil_div(row_length(&r->launch->in->tensor), 4);
    bool is_long = pt_vk_option(d->pass, HELD_OPTION_LONG);
    emit_rows(r, d, 4 * each, is_long ? 0 : lanes_to_hold(vectors, each));
}

static void describe_softmax(pt_vk_step *step)
{
    pt_vk_pass *pass = add_held(step, PT_VK_SOFTMAX);
    pt_vk_set_option(pass, SOFTMAX_OPTION_LOG, step->node->attrs.softmax.log);
    pt_vk_set_option(pass, SOFTMAX_OPTION_SAFE, step->node->attrs.softmax.safe);
}

static void record_softmax(pt_vk_recorder *r)
{
    pt_vk_dispatch d = pt_vk_begin(r, NORMALIZE);
    emit_held(r, &d);
}

const pt_vk_kernel pt_vk_softmax_kernel = {
    .claim = {"softmax"},
    .describe = describe_softmax,
    .record = record_softmax,
};

static bool refine_norm(const pt_node *node, pt_claim *claim)
{
    const pt_shape *shape = &node->out->shape;
    claim->reads_halves = PT_VK_EVERY_INPUT;
    claim->writes_halves = shape->rank && pt_vk_is_wide(shape->dim[shape->rank - 1], 1);
    return true;
}

static void describe_norm(pt_vk_step *step)
{
    pt_vk_set_option(add_held(step, PT_VK_NORM), NORM_OPTION_RMS, step->node->attrs.norm.rms);
}

static void record_norm(pt_vk_recorder *r)
{
    pt_vk_dispatch d = pt_vk_begin(r, NORMALIZE);
    d.operands[OPERAND_RESULT] = pt_vk_before_epilogue(r, EPILOGUE);
    pt_vk_set_float(&d.args[ROW_ARG_EPSILON], r->step->node->attrs.norm.epsilon);
    emit_held(r, &d);
    pt_vk_emit_epilogue(r, EPILOGUE, &d.operands[OPERAND_RESULT]);
}

const pt_vk_kernel pt_vk_norm_kernel = {
    .claim = {"norm"},
    .refine = refine_norm,
    .describe = describe_norm,
    .record = record_norm,
};

/* ---- Quantization parameters ---- */

static void describe_qparams(pt_vk_step *step)
{
    pt_vk_pass *pass = pt_vk_add_pass(step, 0, PT_VK_QPARAMS, PTERON_FLOAT32);
    pt_vk_declare_input(step, pass, OPERAND_X, 0);
    pt_vk_set_option(pass, QPARAMS_OPTION_SYMMETRIC, step->node->attrs.qparams.symmetric);
}

static void record_qparams(pt_vk_recorder *r)
{
    const pt_qparams_attrs *attrs = &r->step->node->attrs.qparams;
    pt_vk_dispatch d = pt_vk_begin(r, 0);
    pt_vk_set_float(&d.args[ROW_ARG_EPSILON], attrs->least_scale);
    pt_vk_set_float(&d.args[QPARAMS_ARG_LOW], attrs->low);
    pt_vk_set_float(&d.args[QPARAMS_ARG_HIGH], attrs->high);
    emit_rows(r, &d, 1, 0);
}

const pt_vk_kernel pt_vk_qparams_kernel = {
    .claim = {"choose_qparams"},
    .describe = describe_qparams,
    .record = record_qparams,
};

/* ---- RoPE ---- */

void pt_vk_declare_rope(const pt_vk_step *step, pt_vk_pass *pass, const pt_vk_step *rope)
{
    const pt_node *node = rope->node;
    int last = node->out->shape.rank - 1;
    for (uint32_t i = 0; i < node->input_count; i++)
        pt_vk_declare_joined(step, pass, ROPE_X + (int)i, rope, i);
    pt_vk_set_option(pass, ROPE_OPTION_INTERLEAVED, node->attrs.interleaved);
    pt_vk_set_option(pass, ROPE_OPTION_BY_PAIR,
                     node->in[1]->shape.dim[last] != node->out->shape.dim[last]);
}

void pt_vk_set_rope(pt_vk_dispatch *d, const pt_tensor *rotated)
{
    pt_vk_set_extents(d, rotated->rank, rotated->shape);
    for (int operand = ROPE_X; operand <= ROPE_SIN; operand++)
        pt_vk_set_strides(d, operand, rotated->rank);
}

static void describe_rope(pt_vk_step *step)
{
    pt_vk_declare_rope(step, pt_vk_add_pass(step, 0, PT_VK_ROPE, PTERON_FLOAT32), step);
}

static void record_rope(pt_vk_recorder *r)
{
    pt_vk_dispatch d = pt_vk_begin(r, 0);
    pt_vk_set_rope(&d, &r->launch->out->tensor);
    pt_vk_emit_dense(r, &d);
}

const pt_vk_kernel pt_vk_rope_kernel = {
    .claim = {"rope", .strided = PT_VK_EVERY_INPUT},
    .describe = describe_rope,
    .record = record_rope,
};

/* ---- Sort. The passes of its shader are numbered by their phases. ---- */

enum { SETTLE_TIES = SORT_TAKE_INDICES + 1 };
enum { MOST_COMPARISONS = 1 << 20, TURNS_A_COMPARISON = 8 }; /* Of the thread that settles ties. */

static void add_sort_pass(pt_vk_step *step, size_t number, pteron_dtype result)
{
    pt_vk_shader shader = number == SETTLE_TIES ? PT_VK_TIES : PT_VK_SORT;
    pt_vk_pass *pass = pt_vk_add_pass(step, number, shader, result);
    pt_vk_declare(pass, SORT_ORDER, PTERON_INT32);
    pt_vk_set_option(pass, SORT_OPTION_PHASE, (int64_t)number);
    if (number != SORT_TAKE_INDICES)
        pt_vk_declare_input(step, pass, OPERAND_X, 0);
    if (number == SORT_MERGE || number == SETTLE_TIES)
        pt_vk_set_option(pass, SORT_OPTION_DESCENDING, step->node->attrs.sort.descending != 0);
}

static void describe_sort(pt_vk_step *step)
{
    add_sort_pass(step, SORT_MERGE, PTERON_INT32);
    add_sort_pass(step, SORT_TAKE_VALUES, step->node->out->dtype);
    add_sort_pass(step, SORT_TAKE_INDICES, PTERON_INT64);
    if (step->node->attrs.sort.unstable)
        add_sort_pass(step, SETTLE_TIES, PTERON_INT32);
}

static pt_vk_dispatch begin_sort_pass(const pt_vk_recorder *r, size_t pass, int64_t run,
                                      pt_vk_view order, pt_vk_view result)
{
    pt_vk_dispatch d = pt_vk_begin(r, pass);
    d.operands[OPERAND_RESULT] = result;
    d.operands[SORT_ORDER] = order;
    d.args[SORT_ARG_LENGTH] = (int32_t)row_length(&r->launch->in->tensor);
    d.args[SORT_ARG_KEPT] = (int32_t)row_length(&result.tensor);
    d.args[SORT_ARG_RUN] = (int32_t)run;
    return d;
}

static void emit_sort_pass(pt_vk_recorder *r, size_t phase, int64_t run, pt_vk_view order,
                           pt_vk_view result)
{
    pt_vk_dispatch d = begin_sort_pass(r, phase, run, order, result);
    pt_vk_emit_teams(r, &d, pt_tensor_count(&result.tensor), 1);
}

/* False where the selection is too much for one thread, which leaves equal elements in order. */
static bool settle_ties(pt_vk_recorder *r, int64_t run, pt_vk_view order, pt_vk_view result)
{
    const pt_tensor *x = &r->launch->in->tensor;
    int64_t length = row_length(x), kept = row_length(&r->launch->out->tensor);
    int64_t comparisons =
        pt_min(r->device->limits.max_turns / TURNS_A_COMPARISON, MOST_COMPARISONS);
    bool fits = length <= TIES_ITEMS || kept <= pt_min(length / TIES_HEAP_RATIO, TIES_ITEMS / 2);
    if (!pt_vk_has_pass(r, SETTLE_TIES) || !fits || length > comparisons)
        return false;
    pt_vk_dispatch d = begin_sort_pass(r, SETTLE_TIES, run, order, result);
    d.args[SORT_ARG_KEPT] = (int32_t)kept;
    d.args[TIES_ARG_COMPARISONS] = (int32_t)comparisons;
    pt_vk_emit(r, &d, pt_extent_of(x, 0, x->rank - 1));
    return true;
}

static void record_sort(pt_vk_recorder *r)
{
    const pt_tensor *x = &r->launch->in->tensor;
    pt_vk_view orders[2];
    for (int i = 0; i < 2; i++)
        orders[i] = pt_vk_scratch(r, PTERON_INT32, x->rank, x->shape);
    int64_t run = 1;
    int latest = 0;
    for (; run < row_length(x); run *= 2, latest = !latest)
        emit_sort_pass(r, SORT_MERGE, run, orders[latest], orders[!latest]);
    if (run > 1 && settle_ties(r, run, orders[latest], orders[!latest]))
        latest = !latest;
    emit_sort_pass(r, SORT_TAKE_VALUES, run, orders[latest], pt_vk_result(r, 0));
    emit_sort_pass(r, SORT_TAKE_INDICES, run, orders[latest], pt_vk_result(r, 1));
}

const pt_vk_kernel pt_vk_sort_kernel = {
    .claim = {"sort"},
    .describe = describe_sort,
    .record = record_sort,
};

/* ---- The Fourier transform ---- */

enum { LARGEST_EASY_RADIX = 16 };

/* The largest small factor, or failing that the least prime one. */
static int64_t radix_for(int64_t length)
{
    for (int64_t radix = LARGEST_EASY_RADIX; radix > 1; radix--) {
        if (length % radix == 0)
            return radix;
    }
    for (int64_t radix = LARGEST_EASY_RADIX + 1; radix * radix <= length; radix++) {
        if (length % radix == 0)
            return radix;
    }
    return length;
}

static void describe_fft(pt_vk_step *step)
{
    pt_vk_pass *pass = pt_vk_add_pass(step, 0, PT_VK_FFT, PTERON_FLOAT32);
    pt_vk_declare(pass, OPERAND_X, PTERON_FLOAT32);
    pt_vk_set_float_option(pass, FFT_OPTION_SIGN, step->node->attrs.inverse ? 1 : -1);
}

/* The passes write to the result and to scratch in turn, so that the last reaches the result. */
static void record_fft(pt_vk_recorder *r)
{
    const pt_tensor *x = &r->launch->in->tensor;
    int64_t length = x->shape[x->rank - 2];
    int passes = 1;
    for (int64_t left = length / radix_for(length); left > 1; left /= radix_for(left))
        passes++;
    pt_vk_view targets[2] = {pt_vk_result(r, 0)};
    if (passes > 1)
        targets[1] = pt_vk_scratch(r, PTERON_FLOAT32, x->rank, x->shape);

    pt_vk_dispatch d = pt_vk_begin(r, 0);
    d.operands[OPERAND_X] = pt_vk_input(r, 0);
    d.args[FFT_ARG_LENGTH] = (int32_t)length;
    for (int64_t done = 1; passes--; done *= d.args[FFT_ARG_RADIX]) {
        d.operands[OPERAND_RESULT] = targets[passes % 2];
        d.args[FFT_ARG_DONE] = (int32_t)done;
        d.args[FFT_ARG_RADIX] = (int32_t)radix_for(length / done);
        d.turns = d.args[FFT_ARG_RADIX];
        pt_vk_emit_teams(r, &d, pt_tensor_count(x) / 2, 1);
        d.operands[OPERAND_X] = d.operands[OPERAND_RESULT];
    }
}

const pt_vk_kernel pt_vk_fft_kernel = {
    .claim = {"fft"},
    .describe = describe_fft,
    .record = record_fft,
};
