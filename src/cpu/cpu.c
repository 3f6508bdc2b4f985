/* The back end itself: it picks a kernel for each node, and runs the jobs that kernels record. */
#include "cpu/cpu.h"

#include "cpu/join.h"
#include "cpu/slabs.h"
#include "plan/host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_THREADS = 1024 };

typedef struct pt_cpu {
    pt_backend base;
    const pt_isa *isa;
    pt_team *team;
    pt_weight_cache weights;
    char description[64];
} pt_cpu;

/* In order of preference. */
static const pt_kernel *const kernels[PT_OP_COUNT][5] = {
    [PT_OP_COPY] = {&pt_kernel_copy},
    [PT_OP_MAP] = {&pt_kernel_map},
    [PT_OP_IOTA] = {&pt_kernel_iota},
    [PT_OP_CONCAT] = {&pt_kernel_concat},
    [PT_OP_PAD] = {&pt_kernel_pad},
    [PT_OP_GATHER] = {&pt_kernel_gather},
    [PT_OP_SCATTER] = {&pt_kernel_scatter},
    [PT_OP_REDUCE] = {&pt_kernel_reduce},
    [PT_OP_ARG_REDUCE] = {&pt_kernel_arg_reduce},
    [PT_OP_SCAN] = {&pt_kernel_scan},
    [PT_OP_SORT] = {&pt_kernel_sort},
    [PT_OP_FFT] = {&pt_kernel_fourier},
    [PT_OP_SOFTMAX] = {&pt_kernel_softmax},
    [PT_OP_NORM] = {&pt_kernel_norm},
    [PT_OP_CONV] = {&pt_kernel_depthwise_integer, &pt_kernel_depthwise, &pt_kernel_winograd,
                    &pt_kernel_gemm_integer, &pt_kernel_gemm},
    [PT_OP_MATMUL] = {&pt_kernel_gemm_integer, &pt_kernel_gemm},
    [PT_OP_POOL] = {&pt_kernel_pool},
    [PT_OP_RESIZE] = {&pt_kernel_resize},
    [PT_OP_ATTENTION] = {&pt_kernel_attention},
    [PT_OP_ROPE] = {&pt_kernel_rope},
    [PT_OP_CHOOSE_QPARAMS] = {&pt_kernel_choose_qparams},
};

static const pt_join *const joins[] = {&pt_join_separable, &pt_join_separable_integer,
                                       &pt_join_gated};

static const pt_kernel *choose_kernel(const pt_node *node, pt_claim *claim)
{
    for (size_t i = 0; i < PT_COUNT(kernels[0]) && kernels[node->op][i]; i++) {
        *claim = (pt_claim){0};
        if (kernels[node->op][i]->claim(node, claim))
            return kernels[node->op][i];
    }
    *claim = (pt_claim){.kernel = "reference", .strided = PT_ALL_INPUTS};
    return NULL;
}

const pt_kernel *pt_kernel_for(const pt_node *node)
{
    pt_claim claim;
    return choose_kernel(node, &claim);
}

static bool cpu_claim(pt_backend *backend, const pt_node *node, const pt_stage_options *options,
                      pt_claim *claim)
{
    const pt_kernel *kernel = choose_kernel(node, claim);
    pt_machine machine = {((pt_cpu *)backend)->isa, options->precision};
    const char *name = kernel && kernel->rename ? kernel->rename(&machine, node) : NULL;
    claim->kernel = name ? name : claim->kernel;
    return true;
}

static size_t cpu_join(pt_backend *backend, pt_step *steps, size_t count,
                       const pt_stage_options *options)
{
    (void)backend, (void)options;
    for (size_t i = 0; i < PT_COUNT(joins); i++) {
        size_t taken = joins[i]->claim(steps, count);
        if (taken > 1) {
            steps->claim.kernel = joins[i]->name;
            return taken;
        }
    }
    return 1;
}

static const pt_join *join_of(const pt_step *step)
{
    for (size_t i = 0; i < PT_COUNT(joins); i++)
        if (step->claim.kernel == joins[i]->name)
            return joins[i];
    return NULL;
}

/* ---- Preparing ---- */

typedef struct pt_cpu_stage {
    pt_arena arena;
    pt_weight_cache *cache;
    pt_slabs slabs;
    PT_LIST(pt_weights *) weights;
} pt_cpu_stage;

typedef struct prepared_step {
    void *prepared;
    const pt_cpu_stage *stage;
} prepared_step;

int64_t pt_tile_count(int64_t threads, double nanoseconds)
{
    /* A shorter tile costs more to hand over than it saves. More tiles absorb a slow core. */
    enum { SHORTEST_TILE_NS = 1500, TILES_PER_THREAD = 8 };
    enum { LONG_TILE_NS = 50000, MOST_PER_THREAD = 128 };
    double affordable = nanoseconds / SHORTEST_TILE_NS;
    if (threads == 1 || affordable < 2)
        return 1;
    if (affordable >= (double)(threads * TILES_PER_THREAD))
        return threads *
               (int64_t)fmin(fmax(nanoseconds / LONG_TILE_NS / (double)threads, TILES_PER_THREAD),
                             MOST_PER_THREAD);
    int64_t tiles = (int64_t)affordable;
    return tiles < threads ? tiles : tiles / threads * threads;
}

static void drop_weights(pt_cpu *cpu, pt_weight_cache *cache, pt_weights *weights)
{
    if (!pt_weights_drop(cache, weights))
        return;
    atomic_fetch_sub(&cpu->base.held_bytes, weights->bytes);
    pt_slabs_release(&cache->allocator, weights);
}

/* False if memory ran out. */
static bool pack(pt_preparer *p, const pt_packer *packer)
{
    uint32_t threads = p->cpu->base.info.threads;
    int64_t tiles = pt_min(pt_tile_count(threads, (double)packer->bytes / 4), packer->items);
    size_t each = pt_round_up(packer->workspace, PT_ALIGNMENT), bytes;
    if (!pt_checked_mul(each, p->team && tiles > 1 ? threads : 1, &bytes))
        return false;
    char *workspaces = pt_allocate(&p->arena->allocator, bytes);
    if (workspaces)
        pt_team_run(p->team,
                    &(pt_job){packer->run, packer->state, packer->items, tiles, workspaces, each});
    pt_release(&p->arena->allocator, workspaces);
    return workspaces != NULL;
}

pteron_status pt_prepare_weights(pt_preparer *p, pt_weight_key key, const pt_packer *packer)
{
    _Static_assert(sizeof(pt_weights) <= PT_ALIGNMENT, "the data follows the header");
    pt_cpu *cpu = p->cpu;
    pt_weight_cache *cache = p->stage->cache;
    pt_weights *found = pt_weights_find(cache, key);
    pt_weights *weights =
        found ? found : pt_slabs_take(&p->stage->slabs, PT_ALIGNMENT + packer->bytes);
    if (!weights)
        return pt_fail_memory(p->err, packer->bytes);
    *packer->data = (char *)weights + PT_ALIGNMENT;
    if (!found && !pack(p, packer)) {
        pt_slabs_release(&cache->allocator, weights);
        return pt_fail_memory(p->err, packer->workspace);
    }
    if (!found) {
        weights->bytes = packer->bytes;
        pt_weights_add(cache, key, weights);
        atomic_fetch_add(&cpu->base.held_bytes, packer->bytes);
    }
    if (PT_PUSH(p->arena, &p->stage->weights, weights))
        return PTERON_OK;
    drop_weights(cpu, cache, weights);
    return pt_fail_memory(p->err, sizeof weights);
}

static pteron_status prepare_step(pt_preparer *p, pt_step *step)
{
    const pt_kernel *kernel = pt_kernel_for(step->node);
    size_t size = kernel ? kernel->prepared_size : 0;
    prepared_step *prepared = PT_NEW(p->arena, prepared_step, 1);
    void *own = pt_arena_allocate(p->arena, 1, size);
    if (!prepared || !own)
        return pt_fail_memory(p->err, size);
    *prepared = (prepared_step){own, p->stage};
    step->prepared = prepared;
    p->node = step->node;
    return kernel && kernel->prepare ? kernel->prepare(p, own) : PTERON_OK;
}

/* Roughly, since it does not know how each kernel lays its weights out. */
static size_t packed_bytes(const pt_step *steps, size_t count)
{
    size_t total = 0;
    for (const pt_step *step = steps; step < steps + count; step++) {
        pt_tensor w;
        if (!pt_has_input(step->claim.packed, PT_PRODUCT_W) ||
            !pt_constant_tensor(step->node->in[PT_PRODUCT_W], &w))
            continue;
        int64_t bits = pt_is_float(w.dtype) ? 32 : pteron_dtype_bits(w.dtype);
        double bytes = (double)pt_tensor_count(&w) * (double)bits / 8;
        total = (size_t)fmin((double)total + bytes, INT32_MAX);
    }
    return total;
}

static pteron_status cpu_prepare(pt_backend *backend, pt_step *steps, size_t count,
                                 const pt_stage_options *options, void **prepared,
                                 pteron_error *err)
{
    pt_cpu *cpu = (pt_cpu *)backend;
    pt_cpu_stage *stage = *prepared = pt_allocate_zeroed(&options->allocator, 1, sizeof *stage);
    if (!stage)
        return pt_fail_memory(err, sizeof *stage);
    stage->arena.allocator = options->allocator;
    stage->cache = options->own_weights ? options->own_weights : &cpu->weights;
    /* A session's own memory is measured to the byte, and so has none to spare. */
    stage->slabs =
        (pt_slabs){&stage->cache->allocator, options->own_weights ? 0 : packed_bytes(steps, count)};
    pt_preparer p = {
        cpu->isa,          NULL, &stage->arena, err, cpu, stage, pt_team_enter(cpu->team),
        options->precision};
    pteron_status status = PTERON_OK;
    for (size_t i = 0; i < count && status == PTERON_OK; i++)
        status = prepare_step(&p, &steps[i]);
    pt_team_leave(p.team);
    pt_slabs_finish(&stage->slabs);
    return status;
}

static void cpu_release(pt_backend *backend, pt_step *steps, size_t count, void *prepared)
{
    (void)steps, (void)count;
    pt_cpu_stage *stage = prepared;
    if (!stage)
        return;
    for (size_t i = 0; i < stage->weights.count; i++)
        drop_weights((pt_cpu *)backend, stage->cache, stage->weights.at[i]);
    pteron_allocator allocator = stage->arena.allocator;
    pt_arena_free(&stage->arena);
    pt_release(&allocator, stage);
}

/* ---- Recording ---- */

/* A job for the team, or else the node's reference, which runs unless `accepts` is satisfied. */
typedef struct entry {
    pt_job job;
    bool (*accepts)(const void *state);
    const pt_node *node;
    const pt_tensor *in, *out;
    size_t launch;
} entry;

/* A tensor whose address each run supplies. */
typedef struct port_use {
    pt_tensor *tensor;
    uint32_t port;
} port_use;

struct pt_recording {
    pt_arena arena;
    PT_LIST(entry) entries;
    PT_LIST(port_use) port_uses;
    char *workspaces;
    size_t workspace_size;
    char *scratch;       /* Of the launch that is being recorded, */
    size_t scratch_size; /* and how much of it is taken. */
    double longest_job;  /* In nanoseconds. */
    bool is_parallel, has_failed;
};

void *pt_record_allocate(pt_recorder *r, size_t count, size_t size)
{
    void *memory = pt_arena_allocate(&r->recording->arena, count, size);
    r->recording->has_failed |= !memory;
    return memory;
}

void *pt_record_scratch(pt_recorder *r, size_t bytes)
{
    size_t offset = pt_reserve(&r->recording->scratch_size, (int64_t)bytes);
    if (r->recording->scratch_size == PT_TOO_LARGE) {
        r->recording->has_failed = true;
        r->recording->scratch_size = 0;
        return NULL;
    }
    return r->recording->scratch ? r->recording->scratch + offset : NULL;
}

static void add_entry(pt_recorder *r, pt_job job, bool (*accepts)(const void *state))
{
    pt_recording *recording = r->recording;
    recording->has_failed |= !PT_PUSH(&recording->arena, &recording->entries,
                                      (entry){job, accepts, r->node, r->in, r->out});
}

void pt_record_job(pt_recorder *r, pt_work run, const void *state, int64_t items,
                   double nanoseconds, size_t workspace)
{
    pt_recording *recording = r->recording;
    int64_t tiles = pt_min(pt_tile_count(r->threads, nanoseconds), items);
    if (items == 0)
        return;
    add_entry(r, (pt_job){run, state, items, tiles}, NULL);
    recording->longest_job = fmax(recording->longest_job, nanoseconds);
    recording->is_parallel |= tiles > 1;
    if (workspace > recording->workspace_size)
        recording->workspace_size = pt_round_up(workspace, PT_ALIGNMENT);
}

void pt_record_check(pt_recorder *r, bool (*accepts)(const void *state), const void *state)
{
    add_entry(r, (pt_job){.state = state}, accepts);
}

static char *address_in_buffer(const pt_plan *plan, const pt_place *place)
{
    return place->pool == PT_IN_BUFFER ? pt_host_address(plan, NULL, place) : NULL;
}

static const pt_tensor *record_operands(pt_recorder *r, const pt_plan *plan,
                                        const pt_operand *operands, size_t count)
{
    pt_recording *recording = r->recording;
    pt_tensor *tensors = pt_record_allocate(r, count, sizeof *tensors);
    for (size_t i = 0; tensors && i < count; i++) {
        const pt_place *place = &operands[i].place;
        tensors[i] = operands[i].tensor;
        if (plan && place->pool == PT_IN_BUFFER)
            tensors[i].data = address_in_buffer(plan, place);
        else if (plan && place->pool == PT_IN_PORT)
            recording->has_failed |= !PT_PUSH(&recording->arena, &recording->port_uses,
                                              (port_use){&tensors[i], place->index});
    }
    return tensors;
}

void pt_record_store(pt_recorder *member)
{
    if (!member->is_unstored)
        return;
    size_t count = (size_t)pt_tensor_count(member->out);
    void *data = pt_record_scratch(member, count * pt_dtype_size(member->out->dtype));
    ((pt_tensor *)member->out)->data = ((pt_tensor *)member[1].in)->data = data;
}

static void record_alone(pt_recorder *r)
{
    const pt_kernel *kernel = pt_kernel_for(r->node);
    void *state = pt_record_allocate(r, 1, kernel ? kernel->state_size : 0);
    if (!kernel)
        pt_record_check(r, NULL, NULL);
    else if (state)
        kernel->record(r, state);
}

static void record_joined(const pt_join *join, pt_recorder *members, size_t count)
{
    void *state = pt_record_allocate(members, 1, join->state_size);
    if (state)
        join->record(members, count, state);
}

void pt_record_apart(pt_recorder *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count)
            pt_record_store(&members[i]);
        if (pt_tensor_count(members[i].out))
            record_alone(&members[i]);
    }
}

/* Records a launch and those joined to it. Without a plan, it only adds up their scratch. */
static void record_launch(const pt_cpu *cpu, pt_recording *recording, const pt_plan *plan,
                          const pt_launch *launch)
{
    pt_recorder members[PT_LONGEST_JOIN];
    recording->scratch = plan ? address_in_buffer(plan, &launch->scratch) : NULL;
    recording->scratch_size = 0;
    const pt_join *join = join_of(launch->step);
    size_t count = launch->step->joins > 1 ? launch->step->joins : 1;
    for (size_t i = 0; i < count; i++) {
        const pt_step *step = launch[i].step;
        pt_recorder *r = &members[i];
        *r = (pt_recorder){cpu->isa, cpu->base.info.threads, step->node,
                           ((const prepared_step *)step->prepared)->prepared,
                           .recording = recording};
        r->is_unstored = i + 1 < count && step->last_reader < count - i;
        r->in = record_operands(r, plan, launch[i].in, step->node->input_count);
        r->out = record_operands(r, plan, launch[i].out, step->node->output_count);
    }
    if (recording->has_failed)
        return;
    if (join)
        record_joined(join, members, count);
    else
        record_alone(members);
}

static size_t cpu_scratch(pt_backend *backend, const pt_launch *launch)
{
    const prepared_step *step = launch->step->prepared;
    pt_recording trial = {.arena.allocator = step->stage->arena.allocator};
    record_launch((pt_cpu *)backend, &trial, NULL, launch);
    pt_arena_free(&trial.arena);
    return trial.has_failed ? SIZE_MAX : trial.scratch_size;
}

static void cpu_discard(pt_backend *backend, pt_recording *recording)
{
    (void)backend;
    if (!recording)
        return;
    pteron_allocator allocator = recording->arena.allocator;
    pt_release(&allocator, recording->workspaces);
    pt_arena_free(&recording->arena);
    pt_release(&allocator, recording);
}

static bool give_workspaces(const pt_backend *backend, pt_recording *recording)
{
    size_t threads = recording->is_parallel ? backend->info.threads : 1, bytes;
    if (pt_checked_mul(threads, recording->workspace_size, &bytes))
        recording->workspaces = pt_allocate(&recording->arena.allocator, bytes);
    for (size_t i = 0; i < recording->entries.count; i++) {
        recording->entries.at[i].job.workspaces = recording->workspaces;
        recording->entries.at[i].job.workspace_size = recording->workspace_size;
    }
    return recording->workspaces != NULL;
}

static pteron_status cpu_record(pt_backend *backend, const pt_plan *plan, pt_recording **out,
                                pteron_error *err)
{
    pt_recording *recording = pt_allocate_zeroed(&plan->options->allocator, 1, sizeof *recording);
    *out = NULL;
    if (!recording)
        return pt_fail_memory(err, sizeof *recording);
    recording->arena.allocator = plan->options->allocator;
    for (size_t i = 0; i < plan->launch_count && !recording->has_failed; i++) {
        const pt_launch *launch = &plan->launches[i];
        size_t first_entry = recording->entries.count;
        if (launch->step->joins)
            record_launch((pt_cpu *)backend, recording, plan, launch);
        for (size_t j = first_entry; j < recording->entries.count; j++)
            recording->entries.at[j].launch = i;
    }
    /* Where every job is short, moving its operands between cores costs more than sharing saves. */
    enum { SHORT_JOB_NS = 10000 };
    recording->is_parallel &= recording->longest_job > SHORT_JOB_NS;
    if (recording->has_failed || !give_workspaces(backend, recording)) {
        cpu_discard(backend, recording);
        return pt_fail(err, PTERON_NO_MEMORY, "out of memory: could not record a plan for the CPU");
    }
    *out = recording;
    return PTERON_OK;
}

/* ---- Running ---- */

static pteron_status run_entry(pt_team *team, const entry *e, pteron_error *err)
{
    if (e->job.run) {
        pt_team_run(team, &e->job);
        return PTERON_OK;
    }
    if (e->accepts && e->accepts(e->job.state))
        return PTERON_OK;
    pteron_status status = pt_op_row(e->node->op)->reference(e->node, e->in, e->out, err);
    if (status != PTERON_OK && e->node->origin)
        pt_error_prefix(err, "%s", e->node->origin);
    return status;
}

static pteron_status run_entries(pt_team *team, const pt_recording *recording,
                                 const pt_request *run, pteron_error *err)
{
    int64_t began = run->timings ? pt_monotonic_ns() : 0, last = 0;
    for (size_t i = 0; i < recording->entries.count; i++) {
        const entry *e = &recording->entries.at[i];
        PT_TRY(pt_stop_check(run->stop, err));
        PT_TRY(run_entry(team, e, err));
        if (!run->timings)
            continue;
        pt_timing *timing = &run->timings[e->launch];
        if (i == 0 || e[-1].launch != e->launch)
            timing->start = last;
        timing->end = last = pt_monotonic_ns() - began;
    }
    return PTERON_OK;
}

static pteron_status cpu_run(pt_backend *backend, pt_recording *recording, const pt_request *run,
                             pteron_error *err)
{
    for (size_t i = 0; i < recording->port_uses.count; i++)
        recording->port_uses.at[i].tensor->data = run->ports[recording->port_uses.at[i].port];
    pt_team *team = recording->is_parallel ? pt_team_enter(((pt_cpu *)backend)->team) : NULL;
    pteron_status status = run_entries(team, recording, run, err);
    pt_team_leave(team);
    return status;
}

static void cpu_copy(pt_backend *backend, void *to, const void *from, size_t size)
{
    pt_team_copy(((pt_cpu *)backend)->team, to, from, size);
}

/* ---- Opening ---- */

static void cpu_close(pt_backend *backend)
{
    pt_cpu *cpu = (pt_cpu *)backend;
    pteron_allocator allocator = backend->allocator;
    pt_team_free(cpu->team);
    pt_mutex_destroy(&cpu->weights.mutex);
    pt_release(&allocator, cpu);
}

static const pt_backend_ops cpu_ops = {
    .close = cpu_close,
    .claim = cpu_claim,
    .join = cpu_join,
    .prepare = cpu_prepare,
    .release = cpu_release,
    .scratch = cpu_scratch,
    .record = cpu_record,
    .discard = cpu_discard,
    .run = cpu_run,
    .copy = cpu_copy,
};

pteron_status pt_cpu_open(const pteron_allocator *allocator, uint32_t threads, pt_backend **out,
                          pteron_error *err)
{
    const pt_isa *isa;
    *out = NULL;
    PT_TRY(pt_isa_choose(getenv("PTERON_ISA"), &isa, err));
    if (threads > MAX_THREADS)
        return pt_fail(err, PTERON_BAD_ARGUMENT, "the thread count is %" PRIu32 ", wanted 0 to %d",
                       threads, MAX_THREADS);
    if (threads == 0)
        threads = (uint32_t)pt_min(pt_processor_count(), MAX_THREADS);

    pt_cpu *cpu = pt_allocate_zeroed(allocator, 1, sizeof *cpu);
    if (!cpu)
        return pt_fail_memory(err, sizeof *cpu);
    (void)snprintf(cpu->description, sizeof cpu->description, "CPU, %s kernels", isa->name);
    cpu->base = (pt_backend){
        .ops = &cpu_ops,
        .kind = "cpu",
        .info = {.name = "cpu", .description = cpu->description, .threads = threads},
        .allocator = *allocator,
        .uses_host_memory = true,
        .alignment = PT_ALIGNMENT,
        .max_buffer_size = PTRDIFF_MAX,
    };
    cpu->isa = isa;
    cpu->weights.mutex = PT_MUTEX_INIT;
    cpu->weights.allocator = *allocator;
    pteron_status status = pt_team_create(allocator, threads, &cpu->team, err);
    if (status == PTERON_OK)
        *out = &cpu->base;
    else
        cpu_close(&cpu->base);
    return status;
}
