/* Choosing how a product is cut up, from its sizes and the device's. */
#ifndef PT_VULKAN_KERNELS_TILING_H
#define PT_VULKAN_KERNELS_TILING_H

#include "vulkan/step.h"

/* So many products of rows by depth times depth by columns. */
typedef struct pt_vk_sizes {
    int64_t batch, rows, columns, depth;
} pt_vk_sizes;

/* What one thread of tiles.comp has, and how much of the depth goes through in a turn. */
typedef struct pt_vk_tile {
    int rows, quads, turn;
} pt_vk_tile;

pt_vk_tile pt_vk_choose_tile(const pt_vk_device *device, pt_vk_sizes sizes);

/* The parts to cut the depth into, where there are too few tiles to fill the device. */
int64_t pt_vk_choose_splits(const pt_vk_device *device, pt_vk_sizes sizes, pt_vk_tile tile);

int64_t pt_vk_count_tiles(pt_vk_sizes sizes, pt_vk_tile tile);

void pt_vk_set_tile(pt_vk_pass *pass, pt_vk_tile tile);
pt_vk_tile pt_vk_tile_of(const pt_vk_pass *pass);

#endif
