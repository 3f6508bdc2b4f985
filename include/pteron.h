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

#if defined(__GNUC__)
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
} pteron_status;

typedef struct pteron_error {
    pteron_status status;
    char message[1020]; /* One line: the place, what was found and what was wanted. */
} pteron_error;

/* ---- Memory ---- */

/* Both functions may be called from any thread that calls Pteron, and from its workers.
 * `context` must stay valid until everything made with the allocator has been freed. */
typedef struct pteron_allocator {
    void *(*allocate)(void *context, size_t size, size_t alignment); /* NULL on failure. */
    void (*release)(void *context, void *memory);
    void *context;
} pteron_allocator;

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

    uint32_t
        sample_rate; /* In hertz, for an input that takes sound; 0 where the file does not say. */

    size_t label_count; /* The classes of an output's last axis, where the file names them. */
    const char *const *labels;
} pteron_tensor_info;

/* ---- Custom operators ---- */

/* Computes an operator that Pteron does not know. Numbers and lists of numbers among its arguments
 * arrive as tensors of rank 0 and 1. Each output arrives with memory for the shape that the file
 * declares; where that shape is only a bound, the function may lower its extents. It runs on the
 * thread that called pteron_session_run. To fail, it writes err->message and returns a status. */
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

typedef struct pteron_model_options {
    size_t size;                       /* sizeof(pteron_model_options) */
    const pteron_allocator *allocator; /* NULL: the C library's. */
    const char *const *data_paths;     /* The .ptd files that hold a program's weights. */
    size_t data_count;
    const pteron_custom_op *custom_ops;
    size_t custom_op_count;
    const pteron_carry *carries;
    size_t carry_count;
} pteron_model_options;

typedef struct pteron_method_info {
    const char *name;
    size_t input_count;
    size_t output_count;
    const pteron_tensor_info *const *inputs;
    const pteron_tensor_info *const *outputs;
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
     * "auto"       The best hardware GPU, or else the CPU.
     * "reference"  Each operator's scalar definition, with nothing fused: slow, for comparison. */
    const char *name;

    uint32_t threads; /* CPU threads, the caller's among them. 0: as many as the process has. */
    const char *cache_dir; /* A private folder that may keep compiled pipelines. NULL: none. */
} pteron_device_options;

typedef struct pteron_device_info {
    const char *name;        /* "cpu", "vulkan:0" and so on. */
    const char *description; /* The hardware, and the kernels chosen for it. */
    uint32_t is_software;    /* A Vulkan driver that computes on the CPU. */
    uint32_t threads;        /* The CPU threads of an open device. */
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

/* ---- Sessions ---- */

typedef struct pteron_session pteron_session; /* For any thread, but one at a time. */

typedef enum pteron_precision {
    PTERON_PRECISION_F32 = 0, /* Compute in float32, even where the file would allow float16. */
    PTERON_PRECISION_F16 = 1, /* Let a device use float16 wherever it has faster kernels for it. */
} pteron_precision;

typedef struct pteron_session_options {
    size_t size;           /* sizeof(pteron_session_options) */
    pteron_device *device; /* NULL: a CPU device of the session's own. */
    pteron_precision precision;
} pteron_session_options;

/* One kernel launch of a plan. */
typedef struct pteron_step_info {
    const char *op;     /* The primitive, such as "conv". */
    const char *device; /* "cpu" or "vulkan". */
    const char *kernel; /* The routine that computes it. */
    const char *source; /* Where it comes from in the file. */
} pteron_step_info;

/* Cheap: the work is left to pteron_session_prepare. On failure *out is NULL. */
PTERON_API pteron_status pteron_session_create(pteron_model *model,
                                               const pteron_session_options *options,
                                               pteron_session **out, pteron_error *err);

PTERON_API void pteron_session_free(pteron_session *session);

/* Checks and optimizes a method, packs its weights and builds its pipelines, or refuses it if it
 * cannot run. A method's first run does this if nothing has. */
PTERON_API pteron_status pteron_session_prepare(pteron_session *session, const char *method,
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

/* The steps that the method's last run went through, or all of them if it is prepared and has not
 * run. NULL past the last, and for a method that is not prepared. */
PTERON_API const pteron_step_info *pteron_session_step(const pteron_session *session,
                                                       const char *method, size_t index);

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

#ifdef __cplusplus
}
#endif

#endif
