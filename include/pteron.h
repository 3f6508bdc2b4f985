/* Pteron runs ExecuTorch, LiteRT and Core ML model files on the CPU or on a Vulkan GPU.
 *
 * A model is a file that has been read. A device is somewhere to compute. A session is a model on
 * a device, with activations and state of its own.
 *
 * What holds for every function:
 *   - One that can fail returns a status and takes `err` last. `err` may be NULL; otherwise a
 *     failure leaves a sentence in it. Nothing aborts, exits or prints.
 *   - An options struct begins with its own size, so that later releases can append fields. A field
 *     that is zero takes its default, and NULL stands for a struct of defaults. Nothing that it
 *     points to is used after the call returns, unless the field says so.
 *   - An info struct belongs to the handle that returned it, and may gain fields at its end.
 *   - Enumerations keep their numbers and may gain members.
 *   - Handles may be freed in any order, and freeing NULL does nothing.
 *   - Strings and paths are UTF-8. */
#ifndef PTERON_H
#define PTERON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(PTERON_EXPORTS) /* Only while the library is built for Windows. */
#define PTERON_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define PTERON_API __attribute__((visibility("default")))
#else
#define PTERON_API
#endif

#define PTERON_VERSION "0.1.0"

/* The version of the library that is loaded, which may be later than PTERON_VERSION. */
PTERON_API const char *pteron_version(void);

/* ---- Errors ---- */

typedef enum pteron_status {
    PTERON_OK = 0,
    PTERON_BAD_ARGUMENT = 1,  /* The call itself is wrong: a NULL handle, an unknown name. */
    PTERON_BAD_MODEL = 2,     /* The file is damaged, contradicts itself or is not a model. */
    PTERON_UNSUPPORTED = 3,   /* The file is sound, and needs something that Pteron lacks. */
    PTERON_BAD_INPUT = 4,     /* An input's type, shape or contents do not suit the method. */
    PTERON_NO_MEMORY = 5,     /* On the host or on the device. */
    PTERON_IO_ERROR = 6,      /* A file could not be opened or read. */
    PTERON_NO_DEVICE = 7,     /* The device is not on this machine, or not in this build. */
    PTERON_DEVICE_ERROR = 8,  /* The driver reported a failure. */
    PTERON_BUSY = 9,          /* Another thread is inside a call on the same session. */
    PTERON_CUSTOM_ERROR = 10, /* A custom operator failed. */
    PTERON_CANCELLED = 11,    /* The app stopped the run. */
} pteron_status;

typedef struct pteron_error {
    pteron_status status;
    char message[1020]; /* One line: the place, what was found and what was wanted. */
} pteron_error;

/* ---- Memory ---- */

#define PTERON_ALIGNMENT 64 /* The most that Pteron asks of an allocator, or needs of a block. */

/* Both functions may be called from any thread that calls Pteron, and from its workers.
 * `context` must stay valid until everything made with the allocator has been freed. */
typedef struct pteron_allocator {
    void *(*allocate)(void *context, size_t size, size_t alignment); /* NULL on failure. */
    void (*release)(void *context, void *memory);
    void *context;
} pteron_allocator;

/* Memory that the app lends, until everything made in it has been freed. */
typedef struct pteron_block {
    void *memory;
    size_t size;
} pteron_block;

/* Makes an allocator that hands out the block and nothing else. Its own records lie in the block,
 * so there is nothing to free. Threads may share it. */
PTERON_API pteron_status pteron_block_allocator(pteron_block block, pteron_allocator *out,
                                                pteron_error *err);

/* The size of block that such an allocator has needed so far, counting any request that did not
 * fit. It is 0 for any other allocator. */
PTERON_API size_t pteron_block_allocator_peak(const pteron_allocator *allocator);

/* ---- Tensors ---- */

#define PTERON_MAX_RANK 8

typedef enum pteron_dtype {
    PTERON_NO_DTYPE = 0,
    PTERON_BOOL = 1, /* One byte, 0 or 1. */
    PTERON_INT8 = 2,
    PTERON_UINT8 = 3,
    PTERON_INT16 = 4,
    PTERON_UINT16 = 5,
    PTERON_INT32 = 6,
    PTERON_UINT32 = 7,
    PTERON_INT64 = 8,
    PTERON_UINT64 = 9,
    PTERON_FLOAT16 = 10,
    PTERON_BFLOAT16 = 11,
    PTERON_FLOAT32 = 12,
    PTERON_FLOAT64 = 13,
    PTERON_COMPLEX64 = 14,
    PTERON_COMPLEX128 = 15,
    PTERON_INT4 = 16, /* These four are for weights. The first element has a byte's lowest bits. */
    PTERON_UINT4 = 17,
    PTERON_INT2 = 18,
    PTERON_UINT2 = 19,
} pteron_dtype;

/* NumPy's name, such as "float32"; "unknown" for anything that is not a dtype. */
PTERON_API const char *pteron_dtype_name(pteron_dtype dtype);
/* The width of one element; 0 for anything that is not a dtype. */
PTERON_API int pteron_dtype_bits(pteron_dtype dtype);

/* Elements in host memory, in row-major order with no gaps. It owns nothing. */
typedef struct pteron_tensor {
    void *data;
    pteron_dtype dtype;
    int32_t rank;
    int64_t shape[PTERON_MAX_RANK];
} pteron_tensor;

/* The bytes that the elements take; SIZE_MAX if the dtype, rank or an extent is impossible. */
PTERON_API size_t pteron_tensor_bytes(const pteron_tensor *tensor);

/* What an input or output is to the framework that wrote the file. All travel as tensors. */
typedef enum pteron_kind {
    PTERON_KIND_TENSOR = 0,
    PTERON_KIND_SCALAR = 1, /* Rank 0: bool, int64 or float64. */
    PTERON_KIND_STRING = 2, /* Rank 1, uint8, without a terminator. */
    PTERON_KIND_NONE = 3,   /* Holds a place: uint8 of shape [0]. */
} pteron_kind;

/* An input, an output or a piece of state, as the file declares it. */
typedef struct pteron_tensor_info {
    const char *name; /* "input0", "output0" and so on where the file has no names. */
    pteron_kind kind;
    pteron_dtype dtype;
    int32_t rank;
    uint32_t dynamic_axes;          /* Bit i is set if extent i may differ from shape[i]. */
    int64_t shape[PTERON_MAX_RANK]; /* The extents that the file was written with. */
    int64_t bound[PTERON_MAX_RANK]; /* The largest of each; INT64_MAX where there is no limit. */

    float scale; /* Not 0 if quantized: the real value is scale * (element - zero_point). */
    int32_t zero_point;

    /* An input that takes a picture wants (pixel - mean[c]) / std[c], with pixels from 0 to 255.
     * `channels` counts the entries, and is 0 where the file does not say. */
    uint32_t channels;
    const float *mean;
    const float *std;

    /* In hertz, for an input that takes sound; 0 where the file does not say. */
    uint32_t sample_rate;

    size_t label_count; /* The classes of an output's last axis, where the file names them. */
    const char *const *labels;

    /* A .tflite tensor's own name, which a signature hides, and its index in its subgraph. NULL and
     * 0 in other formats. */
    const char *stored_name;
    uint32_t stored_index;
} pteron_tensor_info;

/* ---- Custom operators ---- */

/* Computes an operator that Pteron does not know. Numbers and lists of numbers among its arguments
 * arrive as tensors of rank 0 and 1. Each output arrives with memory for the shape that the file
 * declares; where that shape is only a bound, the function may lower its extents. It runs on the
 * thread that called pteron_session_run. To fail, it writes err->message and returns a status,
 * which the run then returns: PTERON_CUSTOM_ERROR, unless another says more. */
typedef pteron_status (*pteron_custom_function)(void *context, const pteron_tensor *inputs,
                                                size_t input_count, pteron_tensor *outputs,
                                                size_t output_count, pteron_error *err);

typedef struct pteron_custom_op {
    const char *name; /* As an error lists it, such as "my_ops::scale"; the overload is optional. */
    pteron_custom_function function;
    void *context; /* Must stay valid while a session of the model can run. */
} pteron_custom_op;

/* ---- Models ---- */

typedef struct pteron_model pteron_model; /* Immutable; threads may share it. */

/* Some files take their state as an input and give it back as an output, as .tflite language models
 * do with their KV cache. Naming the two makes it state of the session, under the input's name. It
 * starts as zeros, stays on the device, and leaves every method's inputs and outputs. */
typedef struct pteron_carry {
    const char *input;
    const char *output;
} pteron_carry;

/* Gives an input of a .tflite file another shape, as LiteRT's resizing does, even on axes that the
 * file fixes. The method's outputs then count as dynamic on every axis. */
typedef struct pteron_resize {
    const char *method; /* NULL: every method that has such an input. */
    const char *input;
    int32_t rank;
    int64_t shape[PTERON_MAX_RANK];
} pteron_resize;

/* A file that has no path of its own, such as an asset of an APK, or one that the app decrypts. */
typedef struct pteron_reader {
    size_t size;     /* sizeof(pteron_reader) */
    uint64_t length; /* Of the file, in bytes. */

    /* Copies exactly `size` bytes from `offset` of the file, where they all lie. To fail, it
     * returns a status and may write err->message. It is called while the model is loaded and while
     * a method or its state is first needed, on the caller's thread. A model makes one call at a
     * time, and keeps what it has read until it and its sessions are freed. */
    pteron_status (*read)(void *context, uint64_t offset, void *data, size_t size,
                          pteron_error *err);
    void *context; /* Must stay valid until the model and its sessions are freed. */

    const void *bytes; /* Instead of `read`: the file's image, which is borrowed for as long. */
    const char *name;  /* For errors; optional. */
} pteron_reader;

typedef struct pteron_model_options {
    size_t size;                       /* sizeof(pteron_model_options) */
    const pteron_allocator *allocator; /* NULL: the C library's. */
    const char *const *data_paths;     /* The .ptd files that hold a program's weights. */
    size_t data_count;
    const pteron_custom_op *custom_ops;
    size_t custom_op_count;
    const pteron_carry *carries;
    size_t carry_count;
    const pteron_reader *const *data_readers; /* More .ptd files, after those of `data_paths`. */
    size_t data_reader_count;
    const pteron_resize *resizes;
    size_t resize_count;
} pteron_model_options;

typedef struct pteron_method_info {
    const char *name;
    size_t input_count;
    size_t output_count;
    const pteron_tensor_info *const *inputs;
    const pteron_tensor_info *const *outputs;

    /* A .tflite method's signature key, if it has one, and the index of its subgraph. NULL and 0 in
     * other formats. */
    const char *stored_name;
    uint32_t stored_index;
} pteron_method_info;

/* A call and its right answer, as a bundled program (.bpte) carries them. */
typedef struct pteron_test_info {
    const char *method;
    size_t input_count;
    size_t output_count;
    const pteron_tensor *inputs;
    const pteron_tensor *outputs;
} pteron_test_info;

/* Maps a file, or opens a Core ML folder. The contents tell the format. They must not change until
 * the model and its sessions are freed. On failure *out is NULL. */
PTERON_API pteron_status pteron_model_load(const char *path, const pteron_model_options *options,
                                           pteron_model **out, pteron_error *err);

/* The same for a file's image, which is borrowed until the model and its sessions are freed. */
PTERON_API pteron_status pteron_model_load_bytes(const void *bytes, size_t size,
                                                 const pteron_model_options *options,
                                                 pteron_model **out, pteron_error *err);

/* The same through a reader. Loading reads the file's tables, and preparing a method reads that
 * method's weights. A read that fails is PTERON_IO_ERROR from that call, which may be made again.
 */
PTERON_API pteron_status pteron_model_load_reader(const pteron_reader *reader,
                                                  const pteron_model_options *options,
                                                  pteron_model **out, pteron_error *err);

PTERON_API void pteron_model_free(pteron_model *model);

/* "pte", "tflite" or "coreml". */
PTERON_API const char *pteron_model_format(const pteron_model *model);

/* The methods, in the file's order; NULL past the last. */
PTERON_API const pteron_method_info *pteron_model_method(const pteron_model *model, size_t index);

/* The method of that name. Here and below, a NULL name means "forward" if there is such a method,
 * and otherwise the first. */
PTERON_API pteron_status pteron_model_find_method(const pteron_model *model, const char *name,
                                                  const pteron_method_info **out,
                                                  pteron_error *err);

/* The test cases that the file carries; NULL past the last. */
PTERON_API const pteron_test_info *pteron_model_test(const pteron_model *model, size_t index);

/* ---- Looking inside a method ---- */

typedef enum pteron_view {
    PTERON_VIEW_FILE = 0,      /* The file's own operators and delegate calls, with no edges. */
    PTERON_VIEW_IMPORTED = 1,  /* Pteron's primitives, as the file is read into them. */
    PTERON_VIEW_OPTIMIZED = 2, /* The same, after folding and fusion. */
} pteron_view;

/* Strings that do not apply are empty. Names of primitives may change between releases. */
typedef struct pteron_node_info {
    size_t index;         /* Counts the nodes in the order that they are visited. */
    const char *op;       /* Such as "aten::add.out", or a primitive such as "conv", or "output". */
    const char *source;   /* Where it is in the file; an output's name. */
    const char *delegate; /* Whose payload holds the operator. A call of one has this as its op. */

    const char *functions; /* The elementwise ones that it applies, with spaces between. */
    const char *type;      /* Of its results, such as "float32[1, s0]" where an extent varies. */
    pteron_dtype dtype;    /* Of the first. */
    uint64_t constant_bytes;
    size_t input_count;
    const size_t *inputs; /* Earlier nodes. A branch or loop comes after the nodes inside it. */
} pteron_node_info;

typedef void (*pteron_node_visitor)(void *context, const pteron_node_info *node);

/* Reads a method and calls `visit` for each node, which lasts for that call. A method that Pteron
 * cannot read fails as pteron_session_prepare would. */
PTERON_API pteron_status pteron_model_inspect(const pteron_model *model, const char *method,
                                              pteron_view view, pteron_node_visitor visit,
                                              void *context, pteron_error *err);

/* ---- Devices ---- */

/* Holds what sessions can share: worker threads or a queue, pipelines and packed weights. Threads
 * may share it. Opening a GPU can take half a second, so open each once. */
typedef struct pteron_device pteron_device;

typedef struct pteron_device_options {
    size_t size;                       /* sizeof(pteron_device_options) */
    const pteron_allocator *allocator; /* For the device and its sessions. NULL: the C library's. */

    /* "cpu"        Tuned kernels; the default.
     * "vulkan"     The best Vulkan device, or a software one if there is no other.
     * "vulkan:N"   The Nth, as pteron_device_list numbers them.
     * "auto"       The best hardware GPU, or else the CPU. See pteron_session_device.
     * "reference"  Each operator's scalar definition, with nothing fused: slow, for comparison. */
    const char *name;

    /* CPU threads, the caller's among them, up to 1,024. 0: the environment's PTERON_THREADS, or
     * else as many as the process has. */
    uint32_t threads;

    const char *cache_dir; /* A private folder that may keep compiled pipelines. NULL: none. */
} pteron_device_options;

typedef struct pteron_device_info {
    const char *name;        /* "cpu", "vulkan:0" and so on. */
    const char *description; /* The hardware, and the kernels chosen for it. */
    uint32_t is_software;    /* A Vulkan driver that computes on the CPU. */
    uint32_t threads;        /* The CPU threads of an open device. */
    const char *reason;      /* Why "auto" took the CPU; otherwise NULL. */
} pteron_device_info;

/* Calls `visit` for the CPU, then for each Vulkan device. `info` lasts for that call. A machine
 * without Vulkan has only the CPU, which is no error. */
PTERON_API pteron_status pteron_device_list(void (*visit)(void *context,
                                                          const pteron_device_info *info),
                                            void *context, pteron_error *err);

/* On failure *out is NULL. */
PTERON_API pteron_status pteron_device_open(const pteron_device_options *options,
                                            pteron_device **out, pteron_error *err);

PTERON_API void pteron_device_free(pteron_device *device);

PTERON_API const pteron_device_info *pteron_device_describe(const pteron_device *device);

/* The bytes that the device now holds for buffers, packed weights, activations and state. */
PTERON_API size_t pteron_device_held_bytes(const pteron_device *device);

/* Frees the compiled pipelines that no session uses. Sessions may be running meanwhile. */
PTERON_API void pteron_device_purge(pteron_device *device);

/* ---- Buffers ---- */

/* Bytes in a device's memory, which a session can use as an input or an output where they lie.
 * Threads may share one, as long as none writes bytes that another is using. */
typedef struct pteron_buffer pteron_buffer;

typedef struct pteron_buffer_info {
    size_t size;
    void *host; /* Where the host can read and write the bytes directly; NULL if it cannot. */
} pteron_buffer_info;

/* The buffer starts as the `size` bytes at `data`, or as zeros if that is NULL. On failure *out is
 * NULL. */
PTERON_API pteron_status pteron_buffer_create(pteron_device *device, size_t size, const void *data,
                                              pteron_buffer **out, pteron_error *err);

PTERON_API void pteron_buffer_free(pteron_buffer *buffer);

PTERON_API const pteron_buffer_info *pteron_buffer_describe(const pteron_buffer *buffer);

typedef enum pteron_write_mode {
    PTERON_WRITE_AND_WAIT = 0, /* Through the device's queue, and done on return. */
    PTERON_WRITE_QUEUED = 1,   /* Through the queue, and done before any later run or read. */
    PTERON_WRITE_DIRECT = 2,   /* Through the host pointer, which the buffer must have. */
} pteron_write_mode;

/* Replaces `size` bytes from `offset` on, which must lie within the buffer. In every mode, `data`
 * is not used after the call returns. */
PTERON_API pteron_status pteron_buffer_write(pteron_buffer *buffer, size_t offset, const void *data,
                                             size_t size, pteron_write_mode mode,
                                             pteron_error *err);

/* Copies out the `size` bytes from `offset` on, as elements of `dtype`, whose width must divide
 * both numbers. Use PTERON_UINT8 for plain bytes. */
PTERON_API pteron_status pteron_buffer_read(pteron_buffer *buffer, size_t offset, void *data,
                                            size_t size, pteron_dtype dtype, pteron_error *err);

/* ---- Sessions ---- */

typedef struct pteron_session pteron_session; /* For any thread, but one at a time. */

typedef enum pteron_precision {
    PTERON_PRECISION_F32 = 0, /* Compute in float32, even where the file would allow float16. */
    PTERON_PRECISION_F16 = 1, /* Let a device use float16 wherever it has faster kernels for it. */

    /* Let the CPU round the factors of large products to bfloat16, if it has such dot products. */
    PTERON_PRECISION_BF16 = 2,
} pteron_precision;

/* All the memory of a session, by what it is for. A block whose `memory` is NULL stands for the
 * device's allocator. Any other is aligned to PTERON_ALIGNMENT, and is only for the CPU. */
typedef struct pteron_pools {
    size_t size;              /* sizeof(pteron_pools) */
    pteron_block weights;     /* Packed for the kernels. The session shares none of them. */
    pteron_block activations; /* The values that a run computes, its outputs among them. */
    pteron_block state;
    pteron_block scratch; /* The rest: graphs, plans, and each thread's working memory. */
} pteron_pools;

typedef struct pteron_session_options {
    size_t size;           /* sizeof(pteron_session_options) */
    pteron_device *device; /* NULL: a CPU device of the session's own. */
    pteron_precision precision;
    uint32_t profile; /* Not 0: time each step. This slows a run a little. */

    /* Not NULL: keep to these blocks, and count what each pool needs. A call that a block is too
     * small for fails with PTERON_NO_MEMORY, and states the size. */
    const pteron_pools *pools;

    /* Called about every 50 ms of a long run, on the thread that began it. It cancels the run by
     * returning other than 0. `context` must stay valid while the session can run. */
    int (*should_cancel)(void *context);
    void *context;
} pteron_session_options;

/* One kernel launch of a plan. */
typedef struct pteron_step_info {
    const char *op;     /* The primitive, such as "conv". */
    const char *device; /* "cpu" or "vulkan". */
    const char *kernel; /* The routine that computes it. */
    const char *source; /* Where it comes from in the file. */

    /* The rest are zero unless the session profiles, and tell of the last run. A step in a loop
     * has the start of its first turn, and the sums over all of them. */
    pteron_tensor result; /* Its type, with no data. */
    int64_t start_ns;     /* From the start of the run. */
    int64_t duration_ns;
    double operations; /* Two for each multiplication in a conv, matmul or attention as defined. */
    double bytes;      /* Of its operands and results. */
} pteron_step_info;

/* Cheap: the work is left to pteron_session_prepare. On failure *out is NULL. */
PTERON_API pteron_status pteron_session_create(pteron_model *model,
                                               const pteron_session_options *options,
                                               pteron_session **out, pteron_error *err);

PTERON_API void pteron_session_free(pteron_session *session);

/* The device that the session computes on, which it holds. If "auto" found a GPU and that runs out
 * of memory or is lost, the session moves to the CPU and makes the call again. It stays, and fails,
 * while it has pools, a GPU's buffer bound, or state that has changed since the last full reset.
 * The caller does not free the result. */
PTERON_API pteron_device *pteron_session_device(const pteron_session *session);

/* Checks and optimizes a method, packs its weights and builds its pipelines, or refuses it if it
 * cannot run. A method's first run does this if nothing has. */
PTERON_API pteron_status pteron_session_prepare(pteron_session *session, const char *method,
                                                pteron_error *err);

/* Prepares a method and runs it once, on these inputs or on zeros of the declared extents if
 * `inputs` is NULL, so that the next run with those extents is as quick as any. That run writes the
 * outputs and calls custom operators as usual, but leaves state as it was; it is left out if the
 * state has changed since the last full reset. Zeros that the method refuses are no error. */
PTERON_API pteron_status pteron_session_prewarm(pteron_session *session, const char *method,
                                                const pteron_tensor *inputs, size_t input_count,
                                                pteron_error *err);

/* Runs a method. The inputs are read and never written, and must match it in count, dtype, rank
 * and extents. `outputs` has room for `output_count` tensors, which must be the method's count.
 * Their data belongs to the session, lasts until that method runs again, and may be passed to that
 * run as input.
 *
 * A run with extents that the session has met lately allocates nothing. After a failure the session
 * is still usable, and if it was the inputs that were refused, its state is as it was. */
PTERON_API pteron_status pteron_session_run(pteron_session *session, const char *method,
                                            const pteron_tensor *inputs, size_t input_count,
                                            pteron_tensor *outputs, size_t output_count,
                                            pteron_error *err);

/* Makes the run that is in progress, if there is one, end soon with PTERON_CANCELLED. The session
 * stays usable, but the run may have written some of its state. Any thread or signal handler may
 * call this. */
PTERON_API void pteron_session_cancel(pteron_session *session);

/* The steps that the method's last run went through, or all of them if it is prepared and has not
 * run. NULL past the last, and for a method that is not prepared. */
PTERON_API const pteron_step_info *pteron_session_step(const pteron_session *session,
                                                       const char *method, size_t index);

/* ---- Bound inputs and outputs ----
 *
 * A binding lasts until it is replaced. A run takes a bound input wherever its own is zeroed, or
 * everywhere if its `input_count` is 0. It leaves a bound output in the bound memory, and its
 * `output_count` may be 0 if all are bound. The CPU and a buffer's device use that memory in place,
 * unless an output's overlaps another input's or output's. */

typedef struct pteron_binding {
    size_t size; /* sizeof(pteron_binding) */

    /* An input's dtype and shape. For both, `data` is the host memory, unless there is a buffer. It
     * must stay valid while it is bound. */
    pteron_tensor tensor;
    size_t capacity; /* The bytes at an output's `data`. */

    /* Of the session's device, or of any CPU. The tensor starts at its first byte. A run gives such
     * an output NULL for its `data`, unless the buffer has a host pointer. */
    pteron_buffer *buffer;
} pteron_binding;

/* A NULL binding unbinds. An input's extents are checked by each run. So is an output's room, if
 * its extents vary. */
PTERON_API pteron_status pteron_session_bind_input(pteron_session *session, const char *method,
                                                   size_t index, const pteron_binding *binding,
                                                   pteron_error *err);
PTERON_API pteron_status pteron_session_bind_output(pteron_session *session, const char *method,
                                                    size_t index, const pteron_binding *binding,
                                                    pteron_error *err);

/* ---- A session's memory ----
 *
 * Both of these set the size of each block to exactly what its pool needs, and its memory to NULL.
 * Set `size` first. On a GPU the sizes count its memory too. */

/* What a new session needs to prepare a method and to run it on inputs like these, or on zeros of
 * the declared extents if `inputs` is NULL. It finds out by doing so once, with memory from the
 * device's allocator. The options' own pools are ignored. */
PTERON_API pteron_status pteron_model_measure(pteron_model *model, const char *method,
                                              const pteron_session_options *options,
                                              const pteron_tensor *inputs, size_t input_count,
                                              pteron_pools *out, pteron_error *err);

/* What a session that was given pools has needed for all its calls so far. */
PTERON_API pteron_status pteron_session_measure(pteron_session *session, pteron_pools *out,
                                                pteron_error *err);

/* ---- State ----
 *
 * State is what a model keeps between runs, such as a KV cache. Methods that share it in the file
 * share it in a session. A file's own half-precision state is kept as float32. */

/* Describes the model's state, one tensor for each index. *out is NULL past the last. */
PTERON_API pteron_status pteron_session_state(pteron_session *session, size_t index,
                                              const pteron_tensor_info **out, pteron_error *err);

/* Copy one tensor of state out of or into the session. `size` must be exactly its size in bytes. */
PTERON_API pteron_status pteron_session_read_state(pteron_session *session, const char *name,
                                                   void *data, size_t size, pteron_error *err);
PTERON_API pteron_status pteron_session_write_state(pteron_session *session, const char *name,
                                                    const void *data, size_t size,
                                                    pteron_error *err);

/* Gives one tensor of state its initial value again, or all of them if `name` is NULL. */
PTERON_API pteron_status pteron_session_reset(pteron_session *session, const char *name,
                                              pteron_error *err);

/* ---- Checking a device ---- */

typedef enum pteron_finding {
    PTERON_FOUND_NOTHING = 0,
    PTERON_FOUND_WRONG_STEP = 1,   /* A kernel disagrees with the reference on the same inputs. */
    PTERON_FOUND_WRONG_RESULT = 2, /* No kernel does, and yet an output or some state is wrong. */
    PTERON_FOUND_OVERFLOW = 3,     /* A number does not fit the float16 that the file allows. */
} pteron_finding;

typedef struct pteron_check_options {
    size_t size;          /* sizeof(pteron_check_options) */
    uint32_t as_declared; /* Not 0: also run with halves wherever the file allows them. */
} pteron_check_options;

/* The check ends at its first finding. Errors are relative L2 distances from the reference's
 * results, for the worst of the outputs and the state. */
typedef struct pteron_check_report {
    size_t size; /* The caller sets it to sizeof(pteron_check_report). */
    pteron_finding finding;
    char source[256];   /* The node's place in the file; empty if there is none. */
    char message[1020]; /* One line: the place, what was found and what was wanted. */
    size_t steps;       /* How many were compared. */
    double error;       /* Of the device. */

    size_t roundings;      /* How many values `as_declared` rounded to halves, */
    double declared_error; /* and the error that this gave. */
} pteron_check_report;

/* Makes a call as pteron_session_run would, on the session's device and from its present state, and
 * compares each step and the results with the scalar reference, allowing for rounding. A finding is
 * no failure: it is in the report. The session is left as it was, and its bindings and pools are
 * not used. This is slow, and calls each custom operator several times. It can be cancelled. */
PTERON_API pteron_status pteron_session_check(pteron_session *session, const char *method,
                                              const pteron_tensor *inputs, size_t input_count,
                                              const pteron_check_options *options,
                                              pteron_check_report *out, pteron_error *err);

#ifdef __cplusplus
}
#endif

#endif
