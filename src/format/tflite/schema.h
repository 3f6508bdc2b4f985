/* The tables of a .tflite file. Each operator names the fields of its own options. */
#ifndef PT_FORMAT_TFLITE_SCHEMA_H
#define PT_FORMAT_TFLITE_SCHEMA_H

#include "base/names.h"
#include "format/wire/flatbuffer.h"
#include "pteron.h"

enum {
    MODEL_VERSION = 0,
    MODEL_OPERATOR_CODES = 1,
    MODEL_SUBGRAPHS = 2,
    MODEL_BUFFERS = 4,
    MODEL_METADATA = 6,
    MODEL_SIGNATURES = 7,
};
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_KEY, SIGNATURE_SUBGRAPH = 4 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum {
    TENSOR_SHAPE = 0,
    TENSOR_TYPE = 1,
    TENSOR_BUFFER = 2,
    TENSOR_NAME = 3,
    TENSOR_QUANTIZATION = 4,
    TENSOR_IS_VARIABLE = 5,
    TENSOR_SPARSITY = 6,
    TENSOR_SHAPE_SIGNATURE = 7,
    TENSOR_EXTERNAL_BUFFER = 10,
};
enum {
    QUANTIZATION_SCALE = 2,
    QUANTIZATION_ZERO_POINT,
    QUANTIZATION_DETAILS_KIND,
    QUANTIZATION_DETAILS,
    QUANTIZATION_AXIS,
};
enum { CODE_NARROW_BUILTIN, CODE_CUSTOM, CODE_VERSION, CODE_BUILTIN };
enum {
    OPERATOR_CODE = 0,
    OPERATOR_INPUTS = 1,
    OPERATOR_OUTPUTS = 2,
    OPERATOR_OPTIONS = 4,
    OPERATOR_CUSTOM_OPTIONS = 5,
    OPERATOR_INTERMEDIATES = 8,
    OPERATOR_CUSTOM_OFFSET = 9,
    OPERATOR_CUSTOM_SIZE = 10,
    OPERATOR_OPTIONS_2 = 12,
};

/* The types of tensor that do not hold numbers. */
enum { TYPE_STRING = 5, TYPE_RESOURCE = 13, TYPE_VARIANT = 14 };

enum { BUILTIN_CUSTOM = 32 };

#define PT_TFL_DAMAGED                                                                             \
    "the .tflite file is damaged or cut short: an offset or an index leads outside it"

/* PTERON_NO_DTYPE for a type that Pteron lacks. */
pteron_dtype pt_tfl_dtype(pt_fb_table tensor);

/* A tensor's first scale and zero point. Both are 0 if it has no usable scale, and for
 * pt_tfl_coding_of if it does not hold integers. */
typedef struct pt_tfl_coding {
    float scale;
    int32_t zero;
} pt_tfl_coding;
pt_tfl_coding pt_tfl_declared_coding(pt_fb_table tensor);
pt_tfl_coding pt_tfl_coding_of(pt_fb_table tensor);

/* Whether the file lets an axis take any extent, and the one that it was written with. */
bool pt_tfl_axis_is_open(pt_fb_table tensor, size_t axis);
int64_t pt_tfl_declared_extent(pt_fb_table tensor, size_t axis);

/* Bytes that a table holds as a vector, or else locates by an offset and a size in the file. */
pt_bytes pt_tfl_payload(pt_fb_table table, int data_field, int offset_field, int size_field);
pt_bytes pt_tfl_buffer(pt_fb_table model, size_t index);

pt_fb_table pt_tfl_code_of(pt_fb_table model, pt_fb_table operation);
int64_t pt_tfl_builtin_code(pt_fb_table code);
const char *pt_tfl_builtin_name(int64_t code); /* NULL for one that is newer than this list. */

#endif
