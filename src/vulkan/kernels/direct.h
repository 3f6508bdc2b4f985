/* Fitting the direct shaders to a product or an attention, on a device that has `mates`. */
#ifndef PT_VULKAN_KERNELS_DIRECT_H
#define PT_VULKAN_KERNELS_DIRECT_H

#include "vulkan/kernels/matrices.h"

/* A workgroup's subgroups, over the rows, the columns, and the depth or keys. */
typedef struct pt_vk_grid {
    int down, across, deep;
} pt_vk_grid;

/* Gives a pass its grid, and so many vectors of shared memory for each lane. */
void pt_vk_set_grid(const pt_vk_device *device, pt_vk_pass *pass, pt_vk_grid grid, int64_t vectors);

/* The most vectors that each lane of a grid can have there. 0 if the grid is too large. */
int64_t pt_vk_room_of_grid(const pt_vk_device *device, pt_vk_grid grid);

/* ---- Products ---- */

/* A subgroup's bands of rows and panels of columns. */
typedef struct pt_vk_direct_tile {
    int bands, panels;
    pt_vk_grid grid;
} pt_vk_direct_tile;

/* The first fits every device, and the last row is zeros. */
extern const pt_vk_direct_tile pt_vk_direct_tiles[];

typedef struct pt_vk_direct_choice {
    const pt_vk_direct_tile *tile;
    int64_t splits; /* Of the depth, among workgroups. */
} pt_vk_direct_choice;

pt_vk_direct_choice pt_vk_choose_direct(const pt_vk_device *device, const pt_vk_matrix_job *job);

/* Gives the pass its shader, and the options of that choice. */
void pt_vk_fit_direct(const pt_vk_step *step, pt_vk_pass *pass, const pt_vk_matrix_job *job);

pt_vk_cut pt_vk_cut_direct(const pt_vk_pass *pass, pt_vk_sizes sizes);

/* ---- Attention ---- */

/* False, and the pass is left as it is, if no tile fits. */
bool pt_vk_fit_direct_attention(const pt_vk_step *step, pt_vk_pass *pass,
                                const pt_vk_attention_job *job);

#endif
