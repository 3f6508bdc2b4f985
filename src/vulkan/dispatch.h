/* What a kernel records a launch with. Like a graph, a recorder keeps its first failure, so a
 * kernel has none to handle. */
#ifndef PT_VULKAN_DISPATCH_H
#define PT_VULKAN_DISPATCH_H

#include "vulkan/ports.h"
#include "vulkan/step.h"

/* A tensor whose positions count from `base`. Exactly what it reaches is bound, and barriers follow
 * from that, so it must tell the truth about what a shader touches. */
typedef struct pt_vk_view {
    pt_tensor tensor;
    const pt_vk_buffer *buffer;
    size_t base;
} pt_vk_view;

typedef struct pt_vk_recorder {
    pt_vk_device *device;
    const pt_plan *plan; /* NULL if the launch is only being asked how much scratch it takes. */
    const pt_launch *launch;
    const pt_vk_step *step;
    pt_place scratch; /* Of the launch, or of its whole join. */
    size_t scratch_size;
    pt_vk_view handed;        /* By one member of a join to a later one, in place of its result. */
    const pt_launch *checked; /* The last whose indices were checked. */

    const pt_vk_ports *ports;
    const pt_vk_buffer *spill; /* It is made once its size is known. */
    size_t spill_size;

    pt_vk_schedule *schedule;
    pteron_status status;
    pteron_error *err;
} pt_vk_recorder;

typedef struct pt_vk_dispatch {
    const pt_vk_pass *pass;
    pt_vk_view operands[OPERANDS];
    int32_t args[ARGS];
    pt_vk_table table;
    int64_t turns; /* Of a thread's loops, where that can be many. */
} pt_vk_dispatch;

/* ---- Operands ---- */

pt_vk_view pt_vk_input(const pt_vk_recorder *r, uint32_t input);
pt_vk_view pt_vk_result(const pt_vk_recorder *r, uint32_t result);
pt_vk_view pt_vk_scratch(pt_vk_recorder *r, pteron_dtype dtype, int rank, const int64_t *shape);
pt_vk_view pt_vk_fault(const pt_vk_recorder *r); /* The error record. */

static inline bool pt_vk_has_pass(const pt_vk_recorder *r, size_t number)
{
    return r->step->passes[number].key.shader != PT_VK_NO_SHADER;
}

/* Fails the recording if a number is more than the shaders can take. */
void pt_vk_require(pt_vk_recorder *r, const char *subject, int64_t found, int64_t limit);

/* ---- Dispatching ---- */

/* A dispatch with the launch's first result, and with the inputs that the pass declares. */
pt_vk_dispatch pt_vk_begin(const pt_vk_recorder *r, size_t pass);

/* Puts in the table the first `rank` extents of `shape`, or strides of an operand. */
void pt_vk_set_extents(pt_vk_dispatch *d, int rank, const int64_t *shape);
void pt_vk_set_strides(pt_vk_dispatch *d, int operand, int rank);

/* Fills the table of a shader that goes through the result and strided operands in step, with as
 * few axes as will do. */
void pt_vk_set_walk(pt_vk_dispatch *d, const pt_tensor *shape);

void pt_vk_set_float(int32_t *cell, float value);

/* Dispatches so many workgroups, or `lanes` threads for each of `count` things, or what dense.glsl
 * needs for the result. The last two set ARG_COUNT. */
void pt_vk_emit(pt_vk_recorder *r, const pt_vk_dispatch *d, int64_t groups);
void pt_vk_emit_teams(pt_vk_recorder *r, pt_vk_dispatch *d, int64_t count, int64_t lanes);
void pt_vk_emit_dense(pt_vk_recorder *r, pt_vk_dispatch *d);

/* How many threads should share each of `count` pieces of work, of `length` steps each. */
int32_t pt_vk_lanes(const pt_vk_device *device, int64_t count, int64_t length);

#endif
