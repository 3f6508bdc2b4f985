/* Fitting direct_attention.comp. */
#include "base/checked.h"
#include "vulkan/kernels/direct.h"

static const pt_vk_grid grid = {1, 1, 4};

/* The bands of queries, and of the keys in a subgroup's turn. */
typedef struct tile {
    int64_t bands, key_bands;
} tile;

/* Long heads leave registers for no more than a band of each. Otherwise two bands of queries halve
 * the loads, if there are enough to go round, and more keys a turn shorten the wait. */
static tile choose_tile(const pt_vk_device *device, const pt_vk_attention_job *job, int64_t band)
{
    if (pt_max(job->features, job->width) > 4 * band)
        return (tile){1, 1};
    if (job->heads * pt_ceil_div(job->queries, 2 * band) > device->limits.cores)
        return (tile){2, 2};
    return (tile){1, job->keys > 2 * band * grid.deep ? 4 : 2};
}

static void know_extents(const pt_vk_step *step, pt_vk_pass *pass)
{
    const pt_int *q = step->node->in[PT_ATTENTION_Q]->shape.dim;
    const pt_int *v = step->node->in[PT_ATTENTION_V]->shape.dim;
    pt_vk_know_extent(step, pass, ATTENTION_ARG_HEADS, q[PT_HEADS]);
    pt_vk_know_extent(step, pass, ATTENTION_ARG_QUERIES, q[PT_TOKENS]);
    pt_vk_know_extent(step, pass, ATTENTION_ARG_KEYS, v[PT_TOKENS]);
    pt_vk_know_extent(step, pass, ATTENTION_ARG_WIDTH, v[PT_FEATURES]);
    if (pt_is_static(q[PT_HEADS]) && pt_is_static(v[PT_HEADS]) && v[PT_HEADS]->offset > 0)
        pt_vk_know_arg(pass, ATTENTION_ARG_SHARING, q[PT_HEADS]->offset / v[PT_HEADS]->offset);
}

bool pt_vk_fit_direct_attention(const pt_vk_step *step, pt_vk_pass *pass,
                                const pt_vk_attention_job *job)
{
    const pt_vk_device *device = step->device;
    int64_t band = 2 * (int64_t)pt_vk_lane_sizes_of(device->mates).teams;
    int64_t handed = 8 * pt_ceil_div(job->width, 4 * band) + 1;
    if (handed > pt_vk_room_of_grid(device, grid))
        return false;
    tile t = choose_tile(device, job, band);
    pass->key.shader = PT_VK_DIRECT_ATTENTION;
    pt_vk_set_grid(device, pass, grid, handed);
    pt_vk_set_option(pass, MATRIX_OPTION_ROWS, t.bands * band);
    pt_vk_set_option(pass, MATRIX_OPTION_COLUMNS, job->width);
    pt_vk_set_option(pass, MATRIX_OPTION_TURN, t.key_bands * band);
    pt_vk_set_option(pass, DIRECT_OPTION_DEPTH, job->features);
    know_extents(step, pass);
    return true;
}
