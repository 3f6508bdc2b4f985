/* Fitting the matrix units' shaders to attention. */
#include "base/checked.h"
#include "vulkan/kernels/direct.h"

enum { GRANULE = 16, MOST_FEATURES = 128, TYPICAL_TOKENS = 128 };

/* A longer head leaves the direct shader too few registers to reuse its keys. */
enum { MOST_SHORT_FEATURES = 64 };

typedef struct tile {
    pt_vk_shader shader;
    int queries, keys, threads;
    int least_keys;
    bool must_fill; /* At least half of the device's cores. */
} tile;

/* Both are rounded up to what any fragment divides. */
typedef struct head {
    int features, width;
} head;

/* The first that suits is taken. */
static const tile tiles[] = {
    {PT_VK_ATTENTION_NV2, 32, 64, 128, 1024, true},
    {PT_VK_ATTENTION_KHR, 32, 128, 512, 65, true},
    {PT_VK_ATTENTION_KHR, 16, 128, 256, 65},
    {PT_VK_ATTENTION_KHR, 16, 64, 128},
};

/* As attention_khr.comp lays them out. */
static int64_t shared_vectors(const tile *t, head h)
{
    int64_t pitch = pt_max(h.features, h.width) / 8 + 1;
    return (t->queries + t->keys) * pitch +
           t->queries * (t->keys / 8 + 1 + pt_max(t->keys, h.width) / 4 + 1);
}

/* Whether the NV2 tier multiplies matrices of those extents with 128 or 256 threads. */
static bool has_granules(const pt_vk_abilities *can, int threads, pt_vk_fragment extents)
{
    pt_vk_fragment granule = can->granules[threads == 256];
    return can->tier >= PT_VK_TIER_NV2 && extents.rows % granule.rows == 0 &&
           extents.columns % granule.columns == 0 && extents.depth % granule.depth == 0;
}

/* A tensor's rows may not overlap. */
static bool suits_tensors(const pt_vk_step *step, uint32_t input)
{
    const pt_value *v = step->node->in[input];
    return pt_step_reads_halves(step->planned, input) &&
           (!v->layout || v->layout->stride[PT_TOKENS]->low >= v->shape.dim[PT_FEATURES]->offset);
}

static bool fits(const pt_vk_step *step, const tile *t, head h)
{
    const pt_vk_abilities *can = &step->device->abilities;
    if (t->shader == PT_VK_ATTENTION_KHR)
        return t->threads <= can->most_threads && t->threads % can->subgroup_size == 0 &&
               t->threads / t->queries <= can->subgroup_size &&
               shared_vectors(t, h) * PT_VK_VECTOR_BYTES <= can->shared_bytes;
    return suits_tensors(step, PT_ATTENTION_Q) && suits_tensors(step, PT_ATTENTION_K) &&
           suits_tensors(step, PT_ATTENTION_V) &&
           has_granules(can, t->threads, (pt_vk_fragment){t->queries, t->keys, h.features}) &&
           has_granules(can, t->threads, (pt_vk_fragment){t->queries, h.width, t->keys});
}

static bool suits(const pt_vk_device *device, const pt_vk_attention_job *job, const tile *t)
{
    int64_t count = job->heads * pt_ceil_div(job->queries, t->queries);
    return job->keys >= t->least_keys && (!t->must_fill || 2 * count >= device->limits.cores);
}

static const tile *choose_tile(const pt_vk_step *step, const pt_vk_attention_job *job, head h)
{
    for (const tile *t = tiles; t < tiles + PT_COUNT(tiles); t++) {
        if (suits(step->device, job, t) && fits(step, t, h))
            return t;
    }
    return NULL;
}

static void set_tile(const pt_vk_step *step, pt_vk_pass *pass, const tile *t, head h)
{
    pass->key.shader = t->shader;
    pt_vk_set_option(pass, MATRIX_OPTION_THREADS, t->threads);
    pt_vk_set_option(pass, MATRIX_OPTION_ROWS, t->queries);
    pt_vk_set_option(pass, MATRIX_OPTION_COLUMNS, h.width);
    pt_vk_set_option(pass, MATRIX_OPTION_TURN, t->keys);
    pt_vk_set_option(pass, MATRIX_OPTION_FEATURES, h.features);
    if (t->shader != PT_VK_ATTENTION_KHR)
        return;
    pt_vk_set_option(pass, FRAGMENT_OPTION_ACROSS,
                     t->threads / step->device->abilities.subgroup_size);
    pt_vk_set_fragments(step->device, pass, shared_vectors(t, h));
}

static int64_t typical(pt_int extent, int64_t guess)
{
    return pt_min(pt_max(guess, extent->low), extent->high);
}

static bool is_fit_length(pt_int length)
{
    return pt_is_static(length) && length->offset > 0 && length->offset <= MOST_FEATURES;
}

void pt_vk_fit_matrix_attention(const pt_vk_step *step, pt_vk_pass *pass)
{
    const pt_int *q = step->node->in[PT_ATTENTION_Q]->shape.dim;
    const pt_int *v = step->node->in[PT_ATTENTION_V]->shape.dim;
    if (!is_fit_length(q[PT_FEATURES]) || !is_fit_length(v[PT_FEATURES]))
        return;
    pt_vk_attention_job job = {
        typical(q[PT_BATCH], 1) * typical(q[PT_HEADS], 1), typical(q[PT_TOKENS], TYPICAL_TOKENS),
        typical(v[PT_TOKENS], TYPICAL_TOKENS), q[PT_FEATURES]->offset, v[PT_FEATURES]->offset};
    head h = {(int)pt_round_up((size_t)job.features, GRANULE),
              (int)pt_round_up((size_t)job.width, GRANULE)};
    const tile *t = choose_tile(step, &job, h);
    bool beats_direct =
        t && t->shader == PT_VK_ATTENTION_NV2 && pt_max(h.features, h.width) > MOST_SHORT_FEATURES;
    if (step->device->mates && !beats_direct && pt_vk_fit_direct_attention(step, pass, &job))
        return;
    if (t)
        set_tile(step, pass, t, h);
}
