#include "vulkan/kernels/direct.h"

#include "base/checked.h"

#include <math.h>

/* ---- Grids ---- */

static int threads_of(const pt_vk_device *device, pt_vk_grid grid)
{
    return grid.down * grid.across * grid.deep * device->abilities.subgroup_size;
}

void pt_vk_set_grid(const pt_vk_device *device, pt_vk_pass *pass, pt_vk_grid grid, int64_t vectors)
{
    pt_vk_set_option(pass, MATRIX_OPTION_THREADS, threads_of(device, grid));
    pt_vk_set_option(pass, DIRECT_OPTION_DOWN, grid.down);
    pt_vk_set_option(pass, DIRECT_OPTION_ACROSS, grid.across);
    pt_vk_set_option(pass, DIRECT_OPTION_DEEP, grid.deep);
    pt_vk_set_option(pass, DIRECT_OPTION_SHARED,
                     grid.deep > 1 ? vectors * threads_of(device, grid) : 1);
}

int64_t pt_vk_room_of_grid(const pt_vk_device *device, pt_vk_grid grid)
{
    const pt_vk_abilities *can = &device->abilities;
    int threads = threads_of(device, grid);
    return threads <= can->most_threads ? can->shared_bytes / PT_VK_VECTOR_BYTES / threads : 0;
}

/* ---- Choosing a product's tile ---- */

const pt_vk_direct_tile pt_vk_direct_tiles[] = {
    {2, 1, {1, 1, 4}},  {2, 1, {1, 1, 8}},
    {2, 1, {1, 1, 16}}, {3, 1, {1, 1, 4}},
    {5, 1, {1, 1, 8}},  {2, 1, {1, 2, 2}},
    {3, 1, {2, 1, 2}},  {3, 1, {1, 3, 2}},
    {4, 2, {1, 2, 4}},  {5, 2, {1, 2, 4}},
    {1, 1, {4, 1, 1}},  {3, 1, {2, 2, 1}},
    {4, 2, {4, 1, 1}},  {0},
};

/* Costs in picoseconds, fitted to the layers of six networks on an H200. */
enum {
    PANEL_LOAD = 1100,     /* In a stretch: of a subgroup's weights, */
    WINDOW_LOAD = 1500,    /* of a band of x in a conv's window, */
    GATHERED_LOAD = 32000, /* and of one that is not loaded in octets. */
    FETCH = 1850,          /* Of a band's worth of bytes, for the first subgroup to ask. */
    HANDING = 12000,       /* A band of a panel, through shared memory, */
    ENDING = 40000,        /* and its epilogue. */
    LATENCY = 175000,      /* Of a stretch. */
    JOIN = 2450000,
    ALONE = 10, /* A subgroup that has a core to itself takes so many times its share. */
    MOST_SPLITS = 16,
};

/* The driver gives a shader with shared memory more registers, and loads further ahead in them. */
enum { CORE_REGISTERS = 65536, MOST_REGISTERS = 255, SPARE_REGISTERS = 32 };

static int64_t looks_ahead(const pt_vk_direct_tile *tile)
{
    return tile->grid.deep > 1 ? 2 : 1;
}

static int64_t count_resident(const pt_vk_device *device, const pt_vk_direct_tile *tile)
{
    int64_t registers = 8 * tile->bands * tile->panels + 16 * tile->panels + 4 * tile->bands +
                        SPARE_REGISTERS * looks_ahead(tile);
    return pt_max(
        CORE_REGISTERS / threads_of(device, tile->grid) / pt_min(registers, MOST_REGISTERS), 1);
}

/* Of one workgroup. */
static pt_vk_sizes sizes_of(const pt_vk_device *device, pt_vk_direct_choice c, int64_t depth)
{
    pt_vk_lane_sizes size = pt_vk_lane_sizes_of(device->mates);
    pt_vk_grid grid = c.tile->grid;
    int64_t least_depth = (int64_t)size.stretch * grid.deep;
    return (pt_vk_sizes){1, (int64_t)grid.down * c.tile->bands * size.teams,
                         (int64_t)grid.across * c.tile->panels * size.panel,
                         pt_ceil_div(depth, least_depth * c.splits) * least_depth};
}

static int64_t count_stretches(const pt_vk_device *device, pt_vk_direct_choice c, int64_t depth)
{
    return sizes_of(device, c, depth).depth / c.tile->grid.deep /
           pt_vk_lane_sizes_of(device->mates).stretch;
}

/* A core is bound by all that its subgroups do, or by how long each takes. */
static double cost_of(const pt_vk_device *device, const pt_vk_matrix_job *job,
                      pt_vk_direct_choice c)
{
    pt_vk_grid grid = c.tile->grid;
    pt_vk_sizes own = sizes_of(device, c, job->sizes.depth);
    double bands = c.tile->bands, panels = c.tile->panels;
    double stretches = (double)count_stretches(device, c, job->sizes.depth);
    double each = (double)pt_ceil_div(
        pt_vk_count_tiles(job->sizes, own.rows, own.columns) * c.splits, device->limits.cores);
    int x_load = !job->x_in_octets ? GATHERED_LOAD : job->has_window ? WINDOW_LOAD : 0;
    double share = stretches * (panels * PANEL_LOAD + bands * x_load) +
                   bands * panels * ((grid.deep > 1) * HANDING + (double)ENDING / grid.deep);
    double fetches = stretches * (bands * grid.down + 4 * panels * grid.across);
    double work = each * grid.deep * (grid.down * grid.across * share + fetches * FETCH);
    double wait = fmax(each / (double)count_resident(device, c.tile), 1) *
                  (stretches * 2 * LATENCY / (double)looks_ahead(c.tile) + share * ALONE);
    return hypot(work, wait) + (c.splits > 1) * JOIN;
}

pt_vk_direct_choice pt_vk_choose_direct(const pt_vk_device *device, const pt_vk_matrix_job *job)
{
    pt_vk_direct_choice best = {pt_vk_direct_tiles, 1};
    for (const pt_vk_direct_tile *tile = best.tile; tile->bands; tile++) {
        if (pt_vk_room_of_grid(device, tile->grid) < 2 * tile->panels)
            continue;
        for (pt_vk_direct_choice c = {tile, 1}; c.splits <= MOST_SPLITS; c.splits *= 2)
            best = cost_of(device, job, c) < cost_of(device, job, best) ? c : best;
    }
    return best;
}

/* ---- Its options ---- */

enum {
    RESULTS_A_ROUND = 4, /* A lane's, where it needs no shared memory to get its sums. */
    MOST_AHEAD = 12,
};

/* The bands of a round, of which there are as few as will do. */
static int64_t round_of(const pt_vk_device *device, const pt_vk_direct_tile *tile)
{
    int64_t room = tile->grid.deep > 1 ? pt_vk_room_of_grid(device, tile->grid) : RESULTS_A_ROUND;
    int64_t rounds = 1;
    while (2 * tile->panels * pt_ceil_div(tile->bands, rounds) > room)
        rounds++;
    return pt_ceil_div(tile->bands, rounds);
}

static int64_t stretches_ahead(const pt_vk_device *device, const pt_vk_matrix_job *job,
                               pt_vk_direct_choice c)
{
    int64_t stretches = count_stretches(device, c, job->sizes.depth);
    int64_t ahead = job->x_in_octets && pt_vk_has_many_cores(device) ? MOST_AHEAD : 1;
    while (stretches % ahead)
        ahead--;
    return ahead;
}

void pt_vk_fit_direct(const pt_vk_step *step, pt_vk_pass *pass, const pt_vk_matrix_job *job)
{
    const pt_vk_device *device = step->device;
    pt_vk_direct_choice c = pt_vk_choose_direct(device, job);
    pt_vk_sizes own = sizes_of(device, c, job->sizes.depth);
    int64_t round = round_of(device, c.tile);
    pass->key.shader = PT_VK_DIRECT_PRODUCT;
    pt_vk_set_grid(device, pass, c.tile->grid, 2 * round * c.tile->panels);
    pt_vk_set_option(pass, MATRIX_OPTION_ROWS, own.rows);
    pt_vk_set_option(pass, MATRIX_OPTION_COLUMNS, own.columns);
    pt_vk_set_option(pass, MATRIX_OPTION_TURN, own.depth);
    pt_vk_set_option(pass, MATRIX_OPTION_AHEAD, stretches_ahead(device, job, c));
    pt_vk_set_option(pass, DIRECT_OPTION_ROUND, round);
    pt_vk_set_option(pass, DIRECT_OPTION_X_OCTETS, job->x_in_octets);
    pt_vk_set_option(pass, DIRECT_OPTION_DEPTH, job->sizes.depth);
    pt_vk_set_option(pass, DIRECT_OPTION_COLUMNS, job->sizes.columns);
    pt_vk_set_option(pass, DIRECT_OPTION_W_PANELS,
                     step->constants[PT_PRODUCT_W].recipe.layout == PT_VK_PANELS);
    pt_vk_know_arg(pass, PRODUCT_ARG_SPLIT_DEPTH, own.depth);
}

pt_vk_cut pt_vk_cut_direct(const pt_vk_pass *pass, pt_vk_sizes sizes)
{
    int64_t turn = pt_vk_option(pass, MATRIX_OPTION_TURN);
    int64_t tiles = pt_vk_count_tiles(sizes, pt_vk_option(pass, MATRIX_OPTION_ROWS),
                                      pt_vk_option(pass, MATRIX_OPTION_COLUMNS));
    return (pt_vk_cut){tiles, turn, pt_ceil_div(sizes.depth, turn)};
}
