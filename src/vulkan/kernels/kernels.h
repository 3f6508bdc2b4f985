/* The kernels: for each primitive, which shaders compute it and how they are dispatched. */
#ifndef PT_VULKAN_KERNELS_KERNELS_H
#define PT_VULKAN_KERNELS_KERNELS_H

#include "vulkan/dispatch.h"

#define PT_VK_EVERY_INPUT UINT32_MAX
#define PT_VK_TAKES_HALVES .reads_halves = PT_VK_EVERY_INPUT, .writes_halves = true

typedef struct pt_vk_kernel {
    pt_claim claim;
    bool only_moves;    /* Its elements, so it takes float64 too. */
    bool never_bundles; /* Its constants, since the slot is better spent, or they may be many. */

    /* Optional. Fits the claim to a node, or declines it. */
    bool (*refine)(const pt_node *node, pt_claim *claim);

    /* Optional. The claim's `rounds`, in a session that allows halves. */
    uint32_t (*rounds)(const pt_node *node);

    /* Adds every pass that any extents may need, and the recipes of the inputs that it packs. */
    void (*describe)(pt_vk_step *step);

    void (*record)(pt_vk_recorder *r);

    /* For a kernel that writes the error record: the error that its words stand for. */
    pteron_status (*explain)(const pt_launch *launch, const uint32_t *fault, pteron_error *err);
} pt_vk_kernel;

extern const pt_vk_kernel pt_vk_copy_kernel, pt_vk_map_kernel, pt_vk_iota_kernel;
extern const pt_vk_kernel pt_vk_concat_kernel, pt_vk_pad_kernel;
extern const pt_vk_kernel pt_vk_gather_kernel, pt_vk_scatter_kernel;
extern const pt_vk_kernel pt_vk_reduce_kernel, pt_vk_arg_reduce_kernel, pt_vk_global_pool_kernel;
extern const pt_vk_kernel pt_vk_scan_kernel, pt_vk_nonzero_kernel;
extern const pt_vk_kernel pt_vk_softmax_kernel, pt_vk_norm_kernel, pt_vk_sort_kernel;
extern const pt_vk_kernel pt_vk_fft_kernel, pt_vk_pool_kernel, pt_vk_resize_kernel;
extern const pt_vk_kernel pt_vk_product_kernel, pt_vk_attention_kernel;
extern const pt_vk_kernel pt_vk_rope_kernel, pt_vk_qparams_kernel;

/* A pool whose one window is the whole input, which makes it a reduction. */
bool pt_vk_is_global_pool(const pt_node *node);

/* The parts that an attention's keys are split into when it has few queries. If there are several,
 * the second gives them unmerged, and otherwise the result. */
int pt_vk_attention_parts(const pt_vk_device *device, const pt_node *node);
pt_vk_view pt_vk_emit_attention_parts(pt_vk_recorder *r);

/* The operands, options and table of rope.glsl, for a step that is or is joined with that RoPE. */
void pt_vk_declare_rope(const pt_vk_step *step, pt_vk_pass *pass, const pt_vk_step *rope);
void pt_vk_set_rope(pt_vk_dispatch *d, const pt_tensor *rotated);

/* Pads x into the result, with `before` in front of each axis. */
void pt_vk_emit_pad(pt_vk_recorder *r, pt_vk_dispatch *d, const int32_t *before);

/* An epilogue that its kernel cannot fuse is a pass of its own, if the step has that pass. The
 * kernel writes to what the first gives, which is the result or scratch, and hands that to the
 * second. */
pt_vk_view pt_vk_before_epilogue(pt_vk_recorder *r, size_t pass);
void pt_vk_emit_epilogue(pt_vk_recorder *r, size_t pass, const pt_vk_view *computed);

/* Fills the table's columns for a window, of which NULL leaves only the extents. */
void pt_vk_set_window(pt_vk_recorder *r, pt_vk_dispatch *d, const pt_tensor *x,
                      const pt_tensor *result, const pt_window *window);

/* Lets a pass know a conv's or a pool's window ahead, if the spatial extents are fixed. */
void pt_vk_know_window(const pt_vk_step *step, pt_vk_pass *pass);

static inline pt_int pt_vk_last_extent(const pt_value *v)
{
    return v->shape.dim[v->shape.rank - 1];
}

#endif
