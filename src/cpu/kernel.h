/* What a CPU kernel implements, and what the back end gives it to do so.
 *
 * A kernel computes nothing when it is called. It records jobs, which the team runs in order, each
 * over ranges of its items. */
#ifndef PT_CPU_KERNEL_H
#define PT_CPU_KERNEL_H

#include "base/checked.h"
#include "cpu/loops.h"
#include "cpu/team.h"
#include "plan/backend.h"
#include "plan/forms.h"
#include "plan/weights.h"

#define PT_ALL_INPUTS UINT32_MAX

/* What a kernel's method may depend on, beside its node. */
typedef struct pt_machine {
    const pt_isa *isa;
    pteron_precision precision;
} pt_machine;

/* ---- Preparing: once for each step ---- */

typedef struct pt_preparer {
    const pt_isa *isa;
    const pt_node *node;
    pt_arena *arena; /* Lasts as long as the stage. */
    pteron_error *err;
    struct pt_cpu *cpu;
    struct pt_cpu_stage *stage;
    pt_team *team;
    pteron_precision precision;
} pt_preparer;

/* A job that fills the memory at *data, which is set before it starts. */
typedef struct pt_packer {
    pt_work run;
    const void *state;
    char **data;
    int64_t items;
    size_t bytes;
    size_t workspace; /* On each thread. */
} pt_packer;

/* Points *packer->data at the device's weights with that key, which are packed now if they are new.
 * They last as long as the stage. */
pteron_status pt_prepare_weights(pt_preparer *p, pt_weight_key key, const pt_packer *packer);

/* ---- Recording: once for each set of extents ---- */

typedef struct pt_recorder {
    const pt_isa *isa;
    int64_t threads;
    const pt_node *node;
    const void *prepared;

    /* These outlive the jobs. Their `data` is valid only inside a job. */
    const pt_tensor *in, *out;

    pt_recording *recording;
    bool is_unstored; /* Its result, which only a later step of its join reads, has no memory. */
} pt_recorder;

/* Zeroed memory that outlives the jobs. If it is NULL, the recording has failed. */
void *pt_record_allocate(pt_recorder *r, size_t count, size_t size);

/* Memory that the launch's jobs share. A launch is recorded twice, first only to add these up. */
void *pt_record_scratch(pt_recorder *r, size_t bytes);

/* How many tiles to cut work of about so many nanoseconds into: 1 if it is not worth sharing. */
int64_t pt_tile_count(int64_t threads, double nanoseconds);

/* Adds a job that takes about so long on one thread, and needs so much workspace on each. */
void pt_record_job(pt_recorder *r, pt_work run, const void *state, int64_t items,
                   double nanoseconds, size_t workspace);

/* Adds a serial job that decides whether the inputs' contents are acceptable. If they are not, the
 * run fails with the sentence of the primitive's reference. */
void pt_record_check(pt_recorder *r, bool (*accepts)(const void *state), const void *state);

/* Lays out a workspace: returns the offset of `bytes` more, and adds them to *size. */
static inline size_t pt_reserve(size_t *size, int64_t bytes)
{
    size_t offset = *size;
    *size = pt_round_up(pt_size((int64_t)offset + bytes), PT_ALIGNMENT);
    return offset;
}

/* The floats from one row of a workspace to the next: an odd count of cache lines, so that a column
 * is spread over the cache's sets. */
static inline int64_t pt_spread_pitch(int64_t columns)
{
    return pt_ceil_div(columns, PT_MAX_LANES) * PT_MAX_LANES | PT_MAX_LANES;
}

/* ---- Kernels ---- */

typedef struct pt_kernel {
    /* False passes the node on to the next kernel for its primitive, and in the end the reference.
     */
    bool (*claim)(const pt_node *node, pt_claim *claim);

    /* Optional. `prepared` and `state` are zeroed memory of the two sizes. */
    pteron_status (*prepare)(pt_preparer *p, void *prepared);
    void (*record)(pt_recorder *r, void *state);
    size_t prepared_size, state_size;

    /* Optional: a name for the claimed node's kernel that says more, or NULL. */
    const char *(*rename)(const pt_machine *machine, const pt_node *node);
} pt_kernel;

extern const pt_kernel pt_kernel_copy, pt_kernel_concat, pt_kernel_pad, pt_kernel_iota;
extern const pt_kernel pt_kernel_map, pt_kernel_gather, pt_kernel_scatter;
extern const pt_kernel pt_kernel_reduce, pt_kernel_arg_reduce, pt_kernel_scan;
extern const pt_kernel pt_kernel_softmax, pt_kernel_norm, pt_kernel_attention;
extern const pt_kernel pt_kernel_gemm, pt_kernel_depthwise, pt_kernel_winograd;
extern const pt_kernel pt_kernel_gemm_integer, pt_kernel_depthwise_integer;
extern const pt_kernel pt_kernel_pool, pt_kernel_resize, pt_kernel_sort, pt_kernel_fourier;
extern const pt_kernel pt_kernel_rope, pt_kernel_choose_qparams;

#endif
