#include "vulkan/kernels/matrices.h"

#include "base/checked.h"

enum { VECTOR_BYTES = 16, MOST_SPLITS = 16 };

/* The first fits every device. */
static const pt_vk_matrix_tile tiles[] = {
    {PT_VK_MATRICES_KHR, 32, 32, 32, 2, 1, 2, 1, 1},
    {PT_VK_MATRICES_KHR, 64, 64, 64, 2, 2, 2, 2, 2},
};

static int threads_of(const pt_vk_device *device, const pt_vk_matrix_tile *tile)
{
    return tile->down * tile->across * tile->deep * device->abilities.subgroup_size;
}

/* ---- Shared memory, as matrices_khr.comp lays it out ---- */

static int vectors_for_turns(const pt_vk_matrix_tile *tile)
{
    return tile->buffers *
           (tile->rows * (tile->turn / 8 + 1) + tile->turn * (tile->columns / 8 + 1));
}

static int vectors_for_sums(const pt_vk_matrix_tile *tile, int rounds)
{
    return tile->deep * tile->rows / rounds * (tile->columns / 4 + 2);
}

/* The fewest that fit. Each takes as many of a subgroup's rows of fragments. */
static int rounds_of(const pt_vk_device *device, const pt_vk_matrix_tile *tile)
{
    int own_rows = tile->rows / tile->down / device->abilities.fragment.rows;
    int rounds = 1;
    while (rounds < own_rows &&
           (own_rows % rounds ||
            vectors_for_sums(tile, rounds) * VECTOR_BYTES > device->abilities.shared_bytes))
        rounds++;
    return rounds;
}

static int64_t shared_vectors(const pt_vk_device *device, const pt_vk_matrix_tile *tile)
{
    return pt_max(vectors_for_turns(tile), vectors_for_sums(tile, rounds_of(device, tile)));
}

/* ---- Choosing ---- */

bool pt_vk_has_granules(const pt_vk_device *device, int threads, pt_vk_fragment extents)
{
    if (device->abilities.tier < PT_VK_TIER_NV2 || (threads != 128 && threads != 256))
        return false;
    pt_vk_fragment granule = device->abilities.granules[threads == 256];
    return extents.rows % granule.rows == 0 && extents.columns % granule.columns == 0 &&
           extents.depth % granule.depth == 0;
}

static bool fits(const pt_vk_device *device, const pt_vk_matrix_tile *tile,
                 const pt_vk_matrix_job *job)
{
    const pt_vk_abilities *can = &device->abilities;
    int threads = threads_of(device, tile);
    if (tile->shader == PT_VK_MATRICES_KHR)
        return threads <= can->most_threads && threads % (tile->turn / 8) == 0 &&
               shared_vectors(device, tile) * VECTOR_BYTES <= can->shared_bytes;
    return job->suits_tensors &&
           pt_vk_has_granules(device, threads,
                              (pt_vk_fragment){tile->rows, tile->columns, tile->turn});
}

static int64_t count_tiles(const pt_vk_matrix_tile *tile, pt_vk_sizes sizes)
{
    return sizes.batch * pt_ceil_div(sizes.rows, tile->rows) *
           pt_ceil_div(sizes.columns, tile->columns);
}

static int64_t choose_splits(const pt_vk_device *device, const pt_vk_matrix_tile *tile,
                             pt_vk_sizes sizes)
{
    return pt_max(
        pt_min(device->limits.cores / pt_max(count_tiles(tile, sizes), 1), sizes.depth / 512), 1);
}

static const pt_vk_matrix_tile *choose_tile(const pt_vk_device *device, const pt_vk_matrix_job *job)
{
    return &tiles[device->limits.cores > 1 && fits(device, &tiles[1], job)];
}

/* ---- Options ---- */

void pt_vk_set_fragments(const pt_vk_device *device, pt_vk_pass *pass, int64_t shared_vectors)
{
    pt_vk_set_option(pass, FRAGMENT_OPTION_ROWS, device->abilities.fragment.rows);
    pt_vk_set_option(pass, FRAGMENT_OPTION_COLUMNS, device->abilities.fragment.columns);
    pt_vk_set_option(pass, FRAGMENT_OPTION_DEPTH, device->abilities.fragment.depth);
    pt_vk_set_option(pass, FRAGMENT_OPTION_SHARED, shared_vectors);
}

/* Without edges, the last tile of rows moves back to overlap the one before it. */
static bool has_edges(const pt_vk_matrix_tile *tile, const pt_vk_matrix_job *job)
{
    return !job->is_static || job->sizes.rows < tile->rows || job->sizes.columns % tile->columns ||
           job->sizes.depth % (tile->turn * tile->ahead);
}

void pt_vk_fit_matrices(const pt_vk_device *device, pt_vk_pass *pass, const pt_vk_matrix_job *job)
{
    const pt_vk_matrix_tile *tile = choose_tile(device, job);
    pass->key.shader = tile->shader;
    pt_vk_set_option(pass, MATRIX_OPTION_THREADS, threads_of(device, tile));
    pt_vk_set_option(pass, MATRIX_OPTION_ROWS, tile->rows);
    pt_vk_set_option(pass, MATRIX_OPTION_COLUMNS, tile->columns);
    pt_vk_set_option(pass, MATRIX_OPTION_TURN, tile->turn);
    pt_vk_set_option(pass, MATRIX_OPTION_AHEAD, tile->ahead);
    pt_vk_set_option(pass, FRAGMENT_OPTION_DOWN, tile->down);
    pt_vk_set_option(pass, FRAGMENT_OPTION_ACROSS, tile->across);
    pt_vk_set_option(pass, FRAGMENT_OPTION_DEEP, tile->deep);
    pt_vk_set_option(pass, FRAGMENT_OPTION_BUFFERS, tile->buffers);
    if (tile->shader == PT_VK_MATRICES_NV2) {
        pt_vk_set_option(pass, TENSOR_OPTION_EDGES, has_edges(tile, job));
        return;
    }
    pt_vk_set_option(pass, FRAGMENT_OPTION_ROUNDS, rounds_of(device, tile));
    pt_vk_set_option(pass, FRAGMENT_OPTION_X_OCTETS, job->x_in_octets);
    pt_vk_set_option(pass, FRAGMENT_OPTION_W_OCTETS, job->w_in_octets);
    pt_vk_set_fragments(device, pass, shared_vectors(device, tile));
}

static pt_vk_matrix_tile tile_of(const pt_vk_pass *pass)
{
    return (pt_vk_matrix_tile){
        pass->key.shader,
        pt_vk_option(pass, MATRIX_OPTION_ROWS),
        pt_vk_option(pass, MATRIX_OPTION_COLUMNS),
        pt_vk_option(pass, MATRIX_OPTION_TURN),
        pt_vk_option(pass, FRAGMENT_OPTION_DOWN),
        pt_vk_option(pass, FRAGMENT_OPTION_ACROSS),
        pt_vk_option(pass, FRAGMENT_OPTION_DEEP),
        pt_vk_option(pass, MATRIX_OPTION_AHEAD),
        pt_vk_option(pass, FRAGMENT_OPTION_BUFFERS),
    };
}

pt_vk_cut pt_vk_cut_matrices(const pt_vk_device *device, const pt_vk_pass *pass, pt_vk_sizes sizes)
{
    pt_vk_matrix_tile tile = tile_of(pass);
    int turn = tile.turn * (tile.shader == PT_VK_MATRICES_NV2 ? tile.ahead : 1);
    return (pt_vk_cut){count_tiles(&tile, sizes), turn, choose_splits(device, &tile, sizes)};
}
