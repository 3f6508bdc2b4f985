/* Choosing how a product is cut up, from its sizes and the device's. */
#ifndef PT_VULKAN_KERNELS_TILING_H
#define PT_VULKAN_KERNELS_TILING_H

#include "vulkan/step.h"

/* So many products of rows by depth times depth by columns. */
typedef struct pt_vk_sizes {
    int64_t batch, rows, columns, depth;
} pt_vk_sizes;

/* The tiles of so many rows and columns that cover them. */
int64_t pt_vk_count_tiles(pt_vk_sizes sizes, int64_t rows, int64_t columns);

/* What one thread of tiles.glsl has, and how much of the depth goes through in a turn. */
typedef struct pt_vk_tile {
    int rows, quads, turn;
} pt_vk_tile;

/* How a product is shared out. Where there are too few tiles to fill the device, the depth is split
 * into parts of whole turns. */
typedef struct pt_vk_cut {
    int64_t tiles, turn, splits;
} pt_vk_cut;

/* Gives a pass of tiles.glsl the options of a tile. */
void pt_vk_fit_tiles(const pt_vk_device *device, pt_vk_pass *pass, pt_vk_sizes typical);
pt_vk_tile pt_vk_tile_of(const pt_vk_pass *pass);

pt_vk_cut pt_vk_cut_tiles(const pt_vk_device *device, const pt_vk_pass *pass, pt_vk_sizes sizes);

#endif
