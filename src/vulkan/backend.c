/* The back end's table, and what it does once for a stage: claiming nodes and preparing them. */
#include "base/checked.h"
#include "graph/constant.h"
#include "vulkan/executor.h"
#include "vulkan/kernels/joins.h"
#include "vulkan/probe.h"
#include "vulkan/region.h"
#include "vulkan/vulkan.h"
#include "vulkan/weights.h"

/* A larger constant may well be read by many steps, so each does not get a copy in its bundle. */
enum { SMALL_CONSTANT_BYTES = 64 << 10 };

static const pt_vk_kernel *const kernels[PT_OP_COUNT] = {
    [PT_OP_COPY] = &pt_vk_copy_kernel,       [PT_OP_MAP] = &pt_vk_map_kernel,
    [PT_OP_IOTA] = &pt_vk_iota_kernel,       [PT_OP_CONCAT] = &pt_vk_concat_kernel,
    [PT_OP_PAD] = &pt_vk_pad_kernel,         [PT_OP_GATHER] = &pt_vk_gather_kernel,
    [PT_OP_SCATTER] = &pt_vk_scatter_kernel, [PT_OP_NONZERO] = &pt_vk_nonzero_kernel,
    [PT_OP_REDUCE] = &pt_vk_reduce_kernel,   [PT_OP_ARG_REDUCE] = &pt_vk_arg_reduce_kernel,
    [PT_OP_SCAN] = &pt_vk_scan_kernel,       [PT_OP_SORT] = &pt_vk_sort_kernel,
    [PT_OP_FFT] = &pt_vk_fft_kernel,         [PT_OP_SOFTMAX] = &pt_vk_softmax_kernel,
    [PT_OP_NORM] = &pt_vk_norm_kernel,       [PT_OP_CONV] = &pt_vk_product_kernel,
    [PT_OP_MATMUL] = &pt_vk_product_kernel,  [PT_OP_POOL] = &pt_vk_pool_kernel,
    [PT_OP_RESIZE] = &pt_vk_resize_kernel,   [PT_OP_ATTENTION] = &pt_vk_attention_kernel,
    [PT_OP_ROPE] = &pt_vk_rope_kernel,       [PT_OP_CHOOSE_QPARAMS] = &pt_vk_qparams_kernel,
};

static const pt_vk_kernel *kernel_for(const pt_node *node)
{
    return pt_vk_is_global_pool(node) ? &pt_vk_global_pool_kernel : kernels[node->op];
}

/* ---- Claiming ---- */

/* Whether a value can be bound whole. One whose extents vary is checked when it is recorded. */
static bool fits_binding(const pt_backend *backend, const pt_value *value)
{
    int64_t count = 1;
    for (int axis = 0; axis < value->shape.rank; axis++) {
        if (!pt_is_static(value->shape.dim[axis]))
            return true;
        count *= value->shape.dim[axis]->offset;
    }
    return count <= INT32_MAX / 2 &&
           count * pteron_dtype_bits(value->dtype) / 8 <= (int64_t)backend->max_buffer_size;
}

static bool computes_in_float64(const pt_node *node)
{
    for (size_t i = 0; node->map && i < PT_MAP_REGISTERS; i++) {
        if (node->map->dtypes[i] == PTERON_FLOAT64)
            return true;
    }
    return node->out->dtype == PTERON_FLOAT64 ||
           (node->input_count && node->in[0]->dtype == PTERON_FLOAT64);
}

static bool claim(pt_backend *backend, const pt_node *node, const pt_stage_options *options,
                  pt_claim *out)
{
    const pt_vk_kernel *kernel = kernel_for(node);
    *out = kernel->claim;
    if (node->op == PT_OP_COPY)
        return true;
    if (computes_in_float64(node) && !kernel->only_moves)
        return false;
    if (kernel->refine && !kernel->refine(node, out))
        return false;
    if (kernel->rounds && options->precision == PTERON_PRECISION_F16)
        out->rounds = kernel->rounds(node);
    const pt_step step = {node, *out};
    for (uint32_t i = 0; i < node->input_count; i++) {
        const pt_value *input = node->in[i];
        if (input && !(fits_binding(backend, pt_root(input)) &&
                       (pt_step_reads_in_place(&step, i) || fits_binding(backend, input))))
            return false;
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (!fits_binding(backend, &node->out[i]))
            return false;
    }
    return true;
}

/* ---- Preparing ---- */

typedef struct stage {
    pt_arena arena;
    pt_vk_holdings holdings;
    PT_LIST(pt_vk_pipeline *) pipelines;
} stage;

/* A scatter's x is copied into its result first. */
static bool is_read_in_place(const pt_step *step, uint32_t input)
{
    return !pt_has_input(step->claim.packed, input) &&
           !(step->node->op == PT_OP_SCATTER && input == 0) && pt_step_reads_in_place(step, input);
}

/* Gives a recipe to each constant that the kernel does not pack, and bundles what is worth it. */
static void choose_storage(const pt_step *given, pt_vk_step *step)
{
    for (uint32_t i = 0; i < step->node->input_count; i++) {
        pt_vk_constant *constant = &step->constants[i];
        const pt_value *root = step->node->in[i] ? pt_root(step->node->in[i]) : NULL;
        if (constant->recipe.layout) {
            constant->is_bundled = true;
        } else if (root && root->node->op == PT_OP_CONSTANT && is_read_in_place(given, i)) {
            constant->recipe = (pt_vk_recipe){PT_VK_VERBATIM, root->dtype};
            constant->is_bundled =
                !step->kernel->never_bundles && pt_static_bytes(root) <= SMALL_CONSTANT_BYTES;
        }
    }
}

static pteron_status begin_step(pt_vk_device *device, stage *s, pt_step *given, pt_vk_step *step,
                                pteron_error *err)
{
    const pt_node *node = given->node;
    given->prepared = step;
    *step = (pt_vk_step){device, node, kernel_for(node), given};
    step->pass_count = PT_VK_PASSES + node->input_count / CONCAT_PARTS;
    step->passes = PT_NEW(&s->arena, pt_vk_pass, step->pass_count);
    step->constants = PT_NEW(&s->arena, pt_vk_constant, node->input_count);
    if (!step->passes || !step->constants)
        return pt_fail_memory(err, step->pass_count * sizeof(pt_vk_pass));
    return PTERON_OK;
}

static pteron_status finish_step(pt_vk_device *device, stage *s, const pt_step *given,
                                 pteron_error *err)
{
    pt_vk_step *step = given->prepared;
    choose_storage(given, step);
    PT_TRY(pt_vk_weights_hold(&s->holdings, step, err));
    for (pt_vk_pass *pass = step->passes; pass < step->passes + step->pass_count; pass++) {
        if (pass->key.shader == PT_VK_NO_SHADER)
            continue;
        pt_vk_assign_slots(step, pass);
        if (!PT_PUSH(&s->arena, &s->pipelines, NULL))
            return pt_fail_memory(err, s->pipelines.count * sizeof(void *));
        PT_TRY(pt_vk_pipeline_find(device, &pass->key, &pass->pipeline, err));
        s->pipelines.at[s->pipelines.count - 1] = pass->pipeline;
    }
    return PTERON_OK;
}

/* Prepares a step, and those that it is joined with. */
static pteron_status prepare_joined(pt_vk_device *device, stage *s, pt_step *given,
                                    pteron_error *err)
{
    const pt_vk_join *join = pt_vk_join_of(given);
    pt_vk_step *members = PT_NEW(&s->arena, pt_vk_step, given->joins);
    if (!members)
        return pt_fail_memory(err, given->joins * sizeof *members);
    for (size_t i = 0; i < given->joins; i++) {
        PT_TRY(begin_step(device, s, &given[i], &members[i], err));
        if (!join || !join->replaces)
            members[i].kernel->describe(&members[i]);
    }
    if (join)
        join->describe(given, members);
    for (size_t i = 0; i < given->joins; i++)
        PT_TRY(finish_step(device, s, &given[i], err));
    return PTERON_OK;
}

static pteron_status prepare(pt_backend *backend, pt_step *steps, size_t count,
                             const pt_stage_options *options, void **prepared, pteron_error *err)
{
    pt_vk_device *device = pt_vk_device_of(backend);
    pt_weight_cache *weights = options->own_weights ? options->own_weights : &device->weights;
    *prepared = NULL;
    PT_TRY(pt_vk_device_check(device, err));
    if (options->precision == PTERON_PRECISION_F16)
        PT_TRY(pt_vk_probe(device, err));
    stage *s = *prepared = pt_allocate(&backend->allocator, sizeof *s);
    if (!s)
        return pt_fail_memory(err, sizeof *s);
    *s = (stage){.arena = {backend->allocator}, .holdings = {device, &s->arena, weights}};
    for (size_t i = 0; i < count; i += steps[i].joins)
        PT_TRY(prepare_joined(device, s, &steps[i], err));
    PT_TRY(pt_vk_pipelines_compile(device, s->pipelines.at, s->pipelines.count, err));
    return pt_vk_weights_upload(&s->holdings, err);
}

static void release(pt_backend *backend, pt_step *steps, size_t count, void *prepared)
{
    (void)steps;
    (void)count;
    stage *s = prepared;
    if (!s || pt_vk_is_inherited(pt_vk_device_of(backend)))
        return;
    pt_vk_pipelines_drop(pt_vk_device_of(backend), s->pipelines.at, s->pipelines.count);
    pt_vk_weights_release(&s->holdings);
    pt_arena_free(&s->arena);
    pt_release(&backend->allocator, s);
}

/* ---- Opening ---- */

static void close_backend(pt_backend *backend)
{
    pteron_allocator allocator = backend->allocator;
    if (pt_vk_is_inherited(pt_vk_device_of(backend)))
        return;
    pt_vk_pipelines_close(pt_vk_device_of(backend));
    pt_vk_device_close(pt_vk_device_of(backend));
    pt_release(&allocator, backend);
}

static const pt_backend_ops ops = {
    .close = close_backend,
    .claim = claim,
    .join = pt_vk_join_steps,
    .prepare = prepare,
    .release = release,
    .scratch = pt_vk_measure_scratch,
    .record = pt_vk_record,
    .discard = pt_vk_discard,
    .run = pt_vk_run,
    .buffers = {pt_vk_region_create, pt_vk_region_free, pt_vk_region_host, pt_vk_region_write,
                pt_vk_region_read},
};

pteron_status pt_vulkan_open(const pteron_allocator *allocator, int choice,
                             const pteron_vulkan_options *theirs, const char *cache_dir,
                             pt_backend **out, pteron_error *err)
{
    pt_vk_device *device = pt_allocate_zeroed(allocator, 1, sizeof *device);
    *out = NULL;
    if (!device)
        return pt_fail_memory(err, sizeof *device);
    device->backend = (pt_backend){.ops = &ops, .kind = "vulkan", .allocator = *allocator};
    pteron_status status =
        theirs ? pt_vk_device_borrow(device, theirs, err) : pt_vk_device_open(device, choice, err);
    if (status == PTERON_OK)
        status = pt_vk_pipelines_open(device, cache_dir, err);
    if (status == PTERON_OK)
        *out = &device->backend;
    else
        close_backend(&device->backend);
    return status;
}

void pt_vulkan_purge(pt_backend *backend)
{
    if (!pt_vk_is_inherited(pt_vk_device_of(backend)))
        pt_vk_pipelines_purge(pt_vk_device_of(backend));
}
