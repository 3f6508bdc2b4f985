/* Fitting the matrix units' shaders to a product. */
#ifndef PT_VULKAN_KERNELS_MATRICES_H
#define PT_VULKAN_KERNELS_MATRICES_H

#include "vulkan/kernels/tiling.h"

/* What the choice of a tile depends on. */
typedef struct pt_vk_matrix_job {
    pt_vk_sizes sizes; /* Typical ones. With w in octets, the depth is the only one. */
    bool x_in_octets, w_in_octets, has_window;
} pt_vk_matrix_job;

/* A workgroup's rows and columns, and the depth of a turn; its grid of subgroups; the turns whose
 * loads are in flight, and those that shared memory holds; and the workgroups that a core holds. */
typedef struct pt_vk_matrix_tile {
    int rows, columns, turn;
    int down, across, deep;
    int ahead, buffers;
    int resident;
} pt_vk_matrix_tile;

/* The first fits every device, and the last row is zeros. */
extern const pt_vk_matrix_tile pt_vk_matrix_tiles[];

/* Gives the pass its shader, and the options of a tile. */
void pt_vk_fit_matrices(const pt_vk_device *device, pt_vk_pass *pass, const pt_vk_matrix_job *job);

pt_vk_cut pt_vk_cut_matrices(const pt_vk_device *device, const pt_vk_pass *pass, pt_vk_sizes sizes);

/* The first three are typical, and the heads are those of the whole batch. */
typedef struct pt_vk_attention_job {
    int64_t heads, queries, keys, features, width;
} pt_vk_attention_job;

/* The same for a pass of attention_tiles.comp, which is left as it is if no tile fits. q, k and v
 * must lie in octets. */
void pt_vk_fit_matrix_attention(const pt_vk_step *step, pt_vk_pass *pass);

/* For the shaders that include fragments.glsl. */
void pt_vk_set_fragments(const pt_vk_device *device, pt_vk_pass *pass, int64_t shared_vectors);

#endif
