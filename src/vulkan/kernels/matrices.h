/* Fitting the matrix units' shaders to a product. */
#ifndef PT_VULKAN_KERNELS_MATRICES_H
#define PT_VULKAN_KERNELS_MATRICES_H

#include "vulkan/kernels/tiling.h"

/* What the choice of a shader and a tile depends on. */
typedef struct pt_vk_matrix_job {
    pt_vk_sizes sizes; /* Typical ones. */
    bool is_static;    /* They are the only ones. */
    bool x_in_octets, w_in_octets;
    bool suits_tensors; /* The NV2 tier's shader can compute it. */
} pt_vk_matrix_job;

/* A workgroup's rows and columns, and the depth of a turn; its grid of subgroups; the turns whose
 * loads are in flight, and those that shared memory holds; and the workgroups that a core holds. */
typedef struct pt_vk_matrix_tile {
    pt_vk_shader shader;
    int rows, columns, turn;
    int down, across, deep;
    int ahead, buffers;
    int resident;
} pt_vk_matrix_tile;

/* The first fits every device, and the last row has no shader. */
extern const pt_vk_matrix_tile pt_vk_matrix_tiles[];

/* Gives the pass its shader, and the options of a tile. */
void pt_vk_fit_matrices(const pt_vk_device *device, pt_vk_pass *pass, const pt_vk_matrix_job *job);

pt_vk_cut pt_vk_cut_matrices(const pt_vk_device *device, const pt_vk_pass *pass, pt_vk_sizes sizes);

/* The same for a pass of attention_tiles.comp, which is left as it is if no tile fits. q, k and v
 * must lie in octets. */
void pt_vk_fit_matrix_attention(const pt_vk_step *step, pt_vk_pass *pass);

/* Whether the NV2 tier multiplies matrices of those extents with that many threads. */
bool pt_vk_has_granules(const pt_vk_device *device, int threads, pt_vk_fragment extents);

/* For the shaders that include fragments.glsl. */
void pt_vk_set_fragments(const pt_vk_device *device, pt_vk_pass *pass, int64_t shared_vectors);

#endif
