/* All that a back end implements.
 *
 * A method runs as stages: runs of kernels on one back end, with the host's work between them. A
 * back end meets each stage three times.
 *   prepare  Once, with extents that may be symbolic. It packs weights and builds pipelines.
 *   record   Once for each set of extents, with every operand's strides and place in memory.
 *   run      Every time. It allocates nothing.
 * Sessions that share a back end call it from several threads at once, each about its own stages.
 */
#ifndef PT_PLAN_BACKEND_H
#define PT_PLAN_BACKEND_H

#include "base/stop.h"
#include "graph/op.h"

typedef struct pt_backend pt_backend;
typedef struct pt_buffer pt_buffer;       /* A block of a back end's memory. */
typedef struct pt_recording pt_recording; /* A plan, ready to run. */

/* How a back end would compute a kernel node. Each mask has a bit for each of the first 32 inputs.
 * In a concat's `strided` and `strided_rows`, bit 0 speaks for all. */
typedef struct pt_claim {
    const char *kernel; /* Its name, which outlives the back end. */

    /* Inputs that it reads through any strides, those that it does so for if the last axis has
     * stride 1 or extent 1, and constants that `prepare` packs, in whatever layout. Any other input
     * reaches it dense, through a copy if need be. Every input may have an offset. */
    uint32_t strided, strided_rows, packed;

    /* Inputs whose memory the first result may take. The plan allows it only if the input is dense,
     * has the result's element count and width, and no other input reads that memory. Scatter needs
     * no bit: its x is always in the result's memory already. */
    uint32_t overwrites;

    /* A float32 value may be kept in halves, if its step can write that, all its readers can read
     * that, and one would round it to halves in any case. Its operands then have that dtype. A step
     * that `picks` gives elements of its inputs, which are rounded if its result is. */
    uint32_t reads_halves, rounds;
    bool writes_halves, picks;

    /* Set by `join` on the first step: the values between the joined steps keep their memory. */
    bool stores_inner;
} pt_claim;

static inline bool pt_has_input(uint32_t mask, uint32_t input)
{
    return input < 32 && mask >> input & 1;
}

#define PT_READ_OUTSIDE UINT32_MAX

typedef struct pt_step {
    const pt_node *node;
    pt_claim claim;

    /* How many steps the back end computes here as one: this and those after it, which have 0. */
    uint32_t joins;

    /* For `join`: how many steps later its results are last read. PT_READ_OUTSIDE if one of them
     * leaves the stage or is state. */
    uint32_t last_reader;

    /* Known from `prepare` on. */
    uint32_t inputs_in_halves;
    bool result_in_halves;

    void *prepared; /* The back end's own. */
} pt_step;

static inline bool pt_step_reads_halves(const pt_step *step, uint32_t input)
{
    return pt_has_input(step->inputs_in_halves, input);
}

/* Whether an input that is not packed reaches the step where it lies, and not through a copy. */
bool pt_step_reads_in_place(const pt_step *step, uint32_t input);

/* What a session asks of all its stages. It outlives them. */
typedef struct pt_stage_options {
    pteron_precision precision;
    bool profiles; /* Each run will ask for timings. */

    /* For the host memory of what `prepare` and `record` make, and only on the calling thread. */
    pteron_allocator allocator;

    /* If not NULL, the session keeps its packed weights here, and shares none with the device. */
    struct pt_weight_cache *own_weights;
} pt_stage_options;

typedef enum pt_pool_kind {
    PT_ABSENT,      /* An optional input that is not there, or a packed one. */
    PT_IN_CONSTANT, /* `tensor.data` is the start of the constant that it views, on the host. */
    PT_IN_BUFFER,   /* At `offset` in buffer number `index` of the plan. */
    PT_IN_PORT,  /* At port number `index` of the run. Only where the back end uses_host_memory. */
    PT_UNSTORED, /* Nowhere: only the joined steps that compute it read it. */
} pt_pool_kind;

/* The memory of a whole value. Two places conflict if they overlap. */
typedef struct pt_place {
    pt_pool_kind pool;
    uint32_t index;
    size_t offset; /* A multiple of the back end's alignment, as the room that it has is. */
    size_t size;
    uint32_t port; /* If the value is a port, 1 more than its number. */
} pt_place;

/* The tensor's positions count from the start of the place. Only a constant has `data`. A packed
 * input has its dtype and shape, and no place. */
typedef struct pt_operand {
    pt_tensor tensor;
    pt_place place;
} pt_operand;

/* A step at one set of extents. A result has offset 0, and not all results are empty. The launches
 * of joined steps are consecutive, and all there if any has a result; the first has their scratch.
 */
typedef struct pt_launch {
    const pt_step *step;
    pt_operand *in;  /* As many as the node has inputs, */
    pt_operand *out; /* and results. */
    pt_place scratch;
} pt_launch;

/* Ports are the dense tensors that enter and leave a stage: first those it reads, then those it
 * writes. Unless the back end uses_host_memory, each has a place in a buffer, through which `run`
 * can pass it before the first launch or after the last. No launch writes a port that it reads. */
typedef struct pt_plan {
    pt_launch *launches;
    size_t launch_count;
    pt_place *ports;
    size_t input_count, output_count;
    pt_buffer **buffers; /* Activations, in one or more chunks, and state. */
    size_t buffer_count;
    void *prepared; /* What `prepare` made for the whole stage. */
    const pt_stage_options *options;
} pt_plan;

/* When a launch ran, in nanoseconds from the call of `run`. */
typedef struct pt_timing {
    int64_t start, end;
} pt_timing;

typedef struct pt_request {
    /* Where each port is in this run. No port that is written overlaps another. */
    void *const *ports;

    /* Unless it uses_host_memory: NULL, or for each port any buffer that it is in instead. */
    pt_buffer *const *port_buffers;

    pt_stop *stop; /* To be checked every few milliseconds, where the kernels allow it. */

    /* If the session profiles: one for each launch, zeroed. A join fills in its first. */
    pt_timing *timings;

    pt_backend *host; /* The CPU's back end, for pt_copy_port. It may be NULL. */
} pt_request;

typedef enum pt_buffer_use {
    PT_FOR_KERNELS, /* Activations and state. */
    PT_FOR_THE_APP, /* A pteron_buffer, which the host may read and write often. */
} pt_buffer_use;

typedef struct pt_buffer_part {
    pt_buffer *buffer;
    size_t offset, size;
} pt_buffer_part;

/* For a back end with memory of its own. Any thread may call these, and no part is empty. */
typedef struct pt_buffer_ops {
    /* Its contents are undefined. On failure *out is NULL. */
    pteron_status (*create)(pt_backend *backend, size_t size, pt_buffer_use use, pt_buffer **out,
                            pteron_error *err);
    void (*free)(pt_backend *backend, pt_buffer *buffer);

    /* Where the host can read and write it with no further call, or NULL. */
    void *(*host)(pt_backend *backend, pt_buffer *buffer);

    /* As pteron_buffer_write and pteron_buffer_read, for a part that lies within the buffer. */
    pteron_status (*write)(pt_backend *backend, pt_buffer_part to, const void *data,
                           pteron_write_mode mode, pteron_error *err);
    pteron_status (*read)(pt_backend *backend, pt_buffer_part from, void *data, pteron_error *err);
} pt_buffer_ops;

typedef struct pt_backend_ops {
    void (*close)(pt_backend *backend);

    /* False leaves the node to the CPU. Every back end takes any copy. */
    bool (*claim)(pt_backend *backend, const pt_node *node, const pt_stage_options *options,
                  pt_claim *claim);

    /* Optional. Given two or more consecutive steps, returns how many of the first it computes as
     * one, which is 1 if it joins none, and may set the first one's `kernel` and
     * `stores_inner`. Each keeps the rest of its claim, but no result takes the memory of an input.
     */
    size_t (*join)(pt_backend *backend, pt_step *steps, size_t count,
                   const pt_stage_options *options);

    /* The steps' nodes outlive what this makes. `release` is called even after it fails, with
     * whatever it has stored in the steps and in *prepared. */
    pteron_status (*prepare)(pt_backend *backend, pt_step *steps, size_t count,
                             const pt_stage_options *options, void **prepared, pteron_error *err);
    void (*release)(pt_backend *backend, pt_step *steps, size_t count, void *prepared);

    /* The bytes of scratch that a launch needs. Its operands have layouts, and no places yet.
     * SIZE_MAX says that memory ran out, which fails the plan. */
    size_t (*scratch)(pt_backend *backend, const pt_launch *launch);

    /* The plan and its buffers outlive the recording. */
    pteron_status (*record)(pt_backend *backend, const pt_plan *plan, pt_recording **out,
                            pteron_error *err);
    void (*discard)(pt_backend *backend, pt_recording *recording);

    /* Returns once the results are in the ports. An error begins with the origin of its node. */
    pteron_status (*run)(pt_backend *backend, pt_recording *recording, const pt_request *run,
                         pteron_error *err);

    /* Optional. As memcpy, on as many of its threads as are free and worth waking. */
    void (*copy)(pt_backend *backend, void *to, const void *from, size_t size);

    pt_buffer_ops buffers; /* Unless it uses_host_memory. */
} pt_backend_ops;

/* A back end's own struct begins with this. */
struct pt_backend {
    const pt_backend_ops *ops;
    const char *kind; /* "cpu" or "vulkan". */
    pteron_device_info info;
    pteron_allocator allocator;
    bool uses_host_memory;    /* Its buffers are host addresses, and it works on ports in place. */
    size_t alignment;         /* Of places. */
    size_t max_buffer_size;   /* Activations are split into chunks of at most this. */
    atomic_size_t held_bytes; /* As pteron_device_held_bytes. */
};

/* Between a port and a device's mapped memory, where one thread cannot fill the bus. */
static inline void pt_copy_port(const pt_request *run, void *to, const void *from, size_t size)
{
    if (run->host && run->host->ops->copy)
        run->host->ops->copy(run->host, to, from, size);
    else
        memcpy(to, from, size);
}

#endif
