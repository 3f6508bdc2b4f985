/* A subgraph's tensors while it is imported: their values, state and quantization.
 *
 * A tensor's stored value is what the file means by it: integers, if it is quantized. Its real
 * value is what those stand for. As in the builder, nothing here returns NULL on failure. */
#ifndef PT_FORMAT_TFLITE_TENSOR_H
#define PT_FORMAT_TFLITE_TENSOR_H

#include "format/format.h"
#include "format/tflite/schema.h"

typedef struct pt_tfl_scope pt_tfl_scope;

/* A resource variable, which subgraphs share by name. */
typedef struct pt_tfl_variable {
    const char *name;
    const pt_state *state; /* NULL until it is first read or assigned. */
} pt_tfl_variable;

typedef struct pt_tfl_tensor {
    pt_tfl_scope *scope; /* NULL until the tensor is first named. */
    size_t index;
    pt_fb_table table;
    pteron_dtype dtype;
    pt_tfl_coding coding;

    pt_value *value;           /* For a complex tensor, the real part. */
    pt_value *imaginary;       /* Of a complex tensor. */
    pt_tfl_variable *variable; /* What a resource tensor is a handle to. */
} pt_tfl_tensor;

/* What lasts for the import of one method. */
typedef struct pt_tfl_importer {
    pt_graph *g;
    const pt_model_file *file;
    pt_fb_table model;
    pt_table variables;
    int64_t budget; /* Of tensors and operators, which bounds the work on a crafted file. */

    bool allows_halves; /* For any float32 tensor. */
    size_t state_writes;
} pt_tfl_importer;

/* One call of a subgraph. */
struct pt_tfl_scope {
    pt_tfl_importer *importer;
    size_t index;
    int depth;
    pt_fb_table table;
    pt_fb_vector tables;
    pt_tfl_tensor *tensors;
    pt_tfl_tensor stand_in;
    bool is_initializer; /* CALL_ONCE calls it. */
};

pt_tfl_tensor *pt_tfl_tensor_at(pt_tfl_scope *scope, int64_t index);

/* The shape that the file declares, which is to be trusted only where nothing else gives one. */
pt_shape pt_tfl_declared_shape(const pt_tfl_tensor *t);

/* The stored value with a half or packed dtype left as it is, and the same widened. Of a complex
 * tensor they give the real part, after which `imaginary` is set. */
pt_value *pt_tfl_narrow(pt_tfl_tensor *t);
pt_value *pt_tfl_stored(pt_tfl_tensor *t);

/* Gives a tensor its value, or its next one if it is a variable. A float is quantized if the tensor
 * is, and a complex tensor gets an imaginary part of 0. */
void pt_tfl_store(pt_tfl_tensor *t, pt_value *x);

/* Scale and zero point that line up with the tensor's axes. Either is NULL where it has none. */
pt_qparams pt_tfl_qparams(const pt_tfl_tensor *t);

/* Between stored and real values. They leave those of a tensor that is not quantized as they are.
 */
pt_value *pt_tfl_dequantize(const pt_tfl_tensor *t, pt_value *stored);
pt_value *pt_tfl_quantize(const pt_tfl_tensor *t, pt_value *real);

pt_value *pt_tfl_stored_zero(pt_graph *g, const pt_tfl_tensor *t); /* What stands for a real 0. */

/* Gives a complex tensor its parts, from a value with a last axis of two. */
void pt_tfl_split_complex(pt_tfl_tensor *t, pt_value *pairs);

/* The dense constant that a tensor with sparsity stands for. */
pt_value *pt_tfl_densify(const pt_tfl_tensor *t, const pt_shape *shape, pt_bytes values);

#endif
