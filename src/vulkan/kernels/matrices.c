#include "vulkan/kernels/matrices.h"

#include "base/checked.h"

#include <math.h>

enum { MOST_SPLITS = 16 };
enum { MOST_LOADS = 8, MOST_FRAGMENTS = 8 }; /* As in matrices_khr.comp. */

/* A small product is bound by what each core loads, so it wants one tile for each core, as near to
 * square as can be. Hence the many sizes. */
const pt_vk_matrix_tile pt_vk_matrix_tiles[] = {
    {32, 32, 16, 2, 2, 1, 1, 1, 1},
    {16, 16, 256, 1, 1, 8, 2, 2, 2},
    {16, 32, 128, 1, 1, 4, 2, 2, 2},
    {32, 32, 64, 2, 2, 1, 1, 2, 3},
    {32, 32, 128, 2, 2, 2, 2, 2, 1},
    {48, 32, 128, 1, 2, 4, 3, 2, 2},
    {32, 64, 64, 1, 2, 2, 2, 2, 1},
    {64, 64, 64, 4, 2, 1, 1, 1, 1},
    {64, 64, 64, 2, 2, 1, 1, 1, 4},
    {48, 96, 64, 1, 6, 2, 2, 2, 1},
    {64, 96, 64, 2, 2, 2, 2, 2, 1},
    {128, 128, 64, 2, 4, 1, 1, 1, 1},
    {0},
};

/* Costs in picoseconds, fitted to the layers of three networks on an H200. */
enum {
    LOAD = 27,           /* Of an element, */
    WINDOW_LOAD = 88,    /* of one in a conv's window, */
    GATHERED_LOAD = 400, /* and of one that is not loaded in an octet. */
    FRAGMENT = 54,       /* For 256 multiplications. */
    SUM = 226,           /* Through shared memory. */
    PARTIAL_SUM = 350,   /* To memory and back. */
    LATENCY = 360000,    /* Of the loads that are in flight together. */
    START = 2000000,     /* Of the workgroups that a core holds together. */
    JOIN = 3700000,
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
            vectors_for_sums(tile, rounds) * PT_VK_VECTOR_BYTES > device->abilities.shared_bytes))
        rounds++;
    return rounds;
}

static int64_t shared_vectors(const pt_vk_device *device, const pt_vk_matrix_tile *tile)
{
    return pt_max(vectors_for_turns(tile), vectors_for_sums(tile, rounds_of(device, tile)));
}

/* ---- Choosing ---- */

/* Only octets are small enough to keep more than a turn of. */
static bool fits_registers(const pt_vk_device *device, const pt_vk_matrix_tile *tile,
                           const pt_vk_matrix_job *job)
{
    pt_vk_fragment fragment = device->abilities.fragment;
    return pt_max(tile->rows, tile->columns) * tile->turn / 8 <=
               MOST_LOADS * threads_of(device, tile) &&
           tile->rows / tile->down <= MOST_FRAGMENTS * fragment.rows &&
           tile->columns / tile->across <= MOST_FRAGMENTS * fragment.columns &&
           (tile->ahead == 1 || (job->x_in_octets && job->w_in_octets));
}

static bool fits(const pt_vk_device *device, const pt_vk_matrix_tile *tile,
                 const pt_vk_matrix_job *job)
{
    const pt_vk_abilities *can = &device->abilities;
    int threads = threads_of(device, tile);
    return threads <= can->most_threads && threads % (tile->turn / 8) == 0 &&
           fits_registers(device, tile, job) &&
           shared_vectors(device, tile) * PT_VK_VECTOR_BYTES <= can->shared_bytes;
}

static double cost_of(const pt_vk_device *device, const pt_vk_pass *pass,
                      const pt_vk_matrix_tile *tile, pt_vk_sizes sizes, int64_t splits)
{
    int x_load = !pt_vk_option(pass, FRAGMENT_OPTION_X_OCTETS) ? GATHERED_LOAD
                 : pt_vk_option(pass, PRODUCT_OPTION_AXES)     ? WINDOW_LOAD
                                                               : LOAD;
    int w_load = pt_vk_option(pass, FRAGMENT_OPTION_W_OCTETS) ? LOAD : WINDOW_LOAD;
    double area = tile->rows * tile->columns, reach = tile->turn * tile->ahead;
    double waits = (double)pt_ceil_div(pt_ceil_div(sizes.depth, splits), (int64_t)reach);
    double work =
        waits * reach * (tile->rows * x_load + tile->columns * w_load + area / 256 * FRAGMENT) +
        area * (tile->deep * SUM + (splits > 1) * PARTIAL_SUM);
    int64_t each = pt_ceil_div(pt_vk_count_tiles(sizes, tile->rows, tile->columns) * splits,
                               device->limits.cores);
    return (double)each * work +
           (double)pt_ceil_div(each, tile->resident) * (START + waits * LATENCY) +
           (splits > 1) * JOIN;
}

static int64_t choose_splits(const pt_vk_device *device, const pt_vk_pass *pass,
                             const pt_vk_matrix_tile *tile, pt_vk_sizes sizes)
{
    int64_t best = 1;
    for (int64_t splits = 2; splits <= MOST_SPLITS; splits++) {
        if (cost_of(device, pass, tile, sizes, splits) < cost_of(device, pass, tile, sizes, best))
            best = splits;
    }
    return best;
}

static const pt_vk_matrix_tile *choose_tile(const pt_vk_device *device, const pt_vk_pass *pass,
                                            const pt_vk_matrix_job *job)
{
    const pt_vk_matrix_tile *best = pt_vk_matrix_tiles;
    double least = INFINITY;
    for (const pt_vk_matrix_tile *tile = best + 1; tile->rows && pt_vk_has_many_cores(device);
         tile++) {
        if (!fits(device, tile, job))
            continue;
        int64_t splits = choose_splits(device, pass, tile, job->sizes);
        double cost = cost_of(device, pass, tile, job->sizes, splits);
        if (cost < least) {
            best = tile;
            least = cost;
        }
    }
    return best;
}

/* ---- Options ---- */

void pt_vk_set_fragments(const pt_vk_device *device, pt_vk_pass *pass, int64_t shared_vectors)
{
    pt_vk_set_option(pass, FRAGMENT_OPTION_ROWS, device->abilities.fragment.rows);
    pt_vk_set_option(pass, FRAGMENT_OPTION_COLUMNS, device->abilities.fragment.columns);
    pt_vk_set_option(pass, FRAGMENT_OPTION_DEPTH, device->abilities.fragment.depth);
    pt_vk_set_option(pass, FRAGMENT_OPTION_SHARED, shared_vectors);
}

/* Loads past the last row or column repeat it, so only the depth and a window have edges. */
static bool has_edges(const pt_vk_pass *pass, const pt_vk_matrix_tile *tile,
                      const pt_vk_matrix_job *job)
{
    return !job->w_in_octets || pt_vk_option(pass, PRODUCT_OPTION_AXES) ||
           job->sizes.depth % ((int64_t)tile->turn * tile->ahead);
}

void pt_vk_fit_matrices(const pt_vk_device *device, pt_vk_pass *pass, const pt_vk_matrix_job *job)
{
    pt_vk_set_option(pass, FRAGMENT_OPTION_X_OCTETS, job->x_in_octets);
    pt_vk_set_option(pass, FRAGMENT_OPTION_W_OCTETS, job->w_in_octets);
    const pt_vk_matrix_tile *tile = choose_tile(device, pass, job);
    pt_vk_set_option(pass, MATRIX_OPTION_CHOICE, tile - pt_vk_matrix_tiles);
    pass->key.shader = PT_VK_MATRICES_KHR;
    pt_vk_set_option(pass, MATRIX_OPTION_THREADS, threads_of(device, tile));
    pt_vk_set_option(pass, MATRIX_OPTION_ROWS, tile->rows);
    pt_vk_set_option(pass, MATRIX_OPTION_COLUMNS, tile->columns);
    pt_vk_set_option(pass, MATRIX_OPTION_TURN, tile->turn);
    pt_vk_set_option(pass, MATRIX_OPTION_AHEAD, tile->ahead);
    pt_vk_set_option(pass, FRAGMENT_OPTION_DOWN, tile->down);
    pt_vk_set_option(pass, FRAGMENT_OPTION_ACROSS, tile->across);
    pt_vk_set_option(pass, FRAGMENT_OPTION_DEEP, tile->deep);
    pt_vk_set_option(pass, FRAGMENT_OPTION_BUFFERS, tile->buffers);
    pt_vk_set_option(pass, MATRIX_OPTION_EDGES, has_edges(pass, tile, job));
    pt_vk_set_option(pass, FRAGMENT_OPTION_ROUNDS, rounds_of(device, tile));
    pt_vk_set_fragments(device, pass, shared_vectors(device, tile));
}

pt_vk_cut pt_vk_cut_matrices(const pt_vk_device *device, const pt_vk_pass *pass, pt_vk_sizes sizes)
{
    const pt_vk_matrix_tile *tile = &pt_vk_matrix_tiles[pt_vk_option(pass, MATRIX_OPTION_CHOICE)];
    return (pt_vk_cut){pt_vk_count_tiles(sizes, tile->rows, tile->columns),
                       (int64_t)tile->turn * tile->ahead, choose_splits(device, pass, tile, sizes)};
}
