#include "vulkan/kernels/tiling.h"

#include "base/checked.h"

/* Each fits in 16 KB of shared memory. The first is the quickest to compile. Seven rows a thread
 * suit the many networks whose layers have a multiple of 7 by 7 pixels. */
static const pt_vk_tile tiles[] = {{2, 1, 16}, {1, 1, 64}, {2, 1, 32},
                                   {4, 1, 32}, {7, 2, 16}, {8, 2, 16}};

/* Costs in a core's cycles, fitted to the layers of five networks on an H200. */
enum {
    LATENCY = 200,      /* Of a turn, which other workgroups on the core can hide. */
    TURN_OVERHEAD = 50, /* Its addressing and barriers. */
    SHARED_LOAD = 10,
    ENDING = 120,       /* For four results. */
    JOIN = 6800,        /* One more dispatch, behind a barrier. */
    BYTES_A_CYCLE = 40, /* To and from the cache that the cores share. */
    MOST_SPLITS = 32,
};

int64_t pt_vk_count_tiles(pt_vk_sizes sizes, int64_t rows, int64_t columns)
{
    return sizes.batch * pt_ceil_div(sizes.rows, rows) * pt_ceil_div(sizes.columns, columns);
}

static int64_t count_tiles(pt_vk_sizes sizes, pt_vk_tile tile)
{
    return pt_vk_count_tiles(sizes, tile.rows * TILE_THREADS_DOWN,
                             4 * tile.quads * TILE_THREADS_ACROSS);
}

static double cost_of(const pt_vk_device *device, pt_vk_sizes sizes, pt_vk_tile tile,
                      int64_t splits)
{
    double cores = (double)device->limits.cores;
    int64_t resident = pt_ceil_div(count_tiles(sizes, tile) * splits, device->limits.cores);
    int64_t turns = pt_ceil_div(pt_ceil_div(sizes.depth, splits), tile.turn);
    int work = TURN_OVERHEAD + tile.turn * 4 * tile.rows * tile.quads +
               SHARED_LOAD * tile.turn * (tile.rows + 4 * tile.quads) / 4;
    double cost = (double)turns * (double)pt_max(resident * work, LATENCY + work + work / 8) +
                  (double)(resident * ENDING * tile.rows * tile.quads);
    double outputs = (double)sizes.batch * (double)sizes.rows * (double)sizes.columns;
    double traffic = 2 * sizeof(float) * outputs * (double)splits;
    return splits == 1 ? cost : cost + JOIN + traffic / (cores * BYTES_A_CYCLE);
}

static int64_t choose_splits(const pt_vk_device *device, pt_vk_sizes sizes, pt_vk_tile tile)
{
    int64_t best = 1;
    for (int64_t splits = 2; splits <= MOST_SPLITS && pt_vk_has_many_cores(device); splits++) {
        if (cost_of(device, sizes, tile, splits) < cost_of(device, sizes, tile, best))
            best = splits;
    }
    return best;
}

static pt_vk_tile choose_tile(const pt_vk_device *device, pt_vk_sizes sizes)
{
    pt_vk_tile best = tiles[0];
    double least = 0;
    for (size_t i = 0; i < PT_COUNT(tiles) && pt_vk_has_many_cores(device); i++) {
        double cost = cost_of(device, sizes, tiles[i], choose_splits(device, sizes, tiles[i]));
        if (i == 0 || cost < least) {
            best = tiles[i];
            least = cost;
        }
    }
    return best;
}

/* Of the depth, in one element of the shader's vectors. */
static int64_t steps_of(const pt_vk_pass *pass)
{
    return pass->key.shader == PT_VK_BYTE_TILES ? 4 : 1;
}

/* The sizes of the shared arrays are options too: MoltenVK cannot compute one from others. */
void pt_vk_fit_tiles(const pt_vk_device *device, pt_vk_pass *pass, pt_vk_sizes typical)
{
    typical.depth = pt_ceil_div(typical.depth, steps_of(pass));
    pt_vk_tile tile = choose_tile(device, typical);
    pt_vk_set_option(pass, PRODUCT_OPTION_TILE, tile.rows | tile.quads << 8 | tile.turn << 16);
    pt_vk_set_option(pass, PRODUCT_OPTION_SHARED_X,
                     tile.rows * TILE_THREADS_DOWN * (tile.turn / 4 + 1));
    pt_vk_set_option(pass, PRODUCT_OPTION_SHARED_W,
                     tile.turn * (tile.quads * TILE_THREADS_ACROSS + 1));
}

pt_vk_tile pt_vk_tile_of(const pt_vk_pass *pass)
{
    int32_t bytes = pt_vk_option(pass, PRODUCT_OPTION_TILE);
    return (pt_vk_tile){bytes & UINT8_MAX, bytes >> 8 & UINT8_MAX, bytes >> 16};
}

pt_vk_cut pt_vk_cut_tiles(const pt_vk_device *device, const pt_vk_pass *pass, pt_vk_sizes sizes)
{
    pt_vk_tile tile = pt_vk_tile_of(pass);
    sizes.depth = pt_ceil_div(sizes.depth, steps_of(pass));
    return (pt_vk_cut){count_tiles(sizes, tile), tile.turn * steps_of(pass),
                       choose_splits(device, sizes, tile)};
}
