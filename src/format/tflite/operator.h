/* What an operator is written with: its row, its operands and its options. */
#ifndef PT_FORMAT_TFLITE_OPERATOR_H
#define PT_FORMAT_TFLITE_OPERATOR_H

#include "format/tflite/pieces.h"
#include "format/tflite/tensor.h"
#include "format/wire/flexbuffer.h"

typedef struct pt_tfl_op pt_tfl_op;

typedef enum pt_tfl_complex {
    PT_TFL_NO_COMPLEX, /* A complex operand is refused. */
    PT_TFL_BY_PARTS,   /* It only moves elements, so it is imported once for each part. */
    PT_TFL_OWN_COMPLEX /* Its function sees to the imaginary parts. */
} pt_tfl_complex;

typedef struct pt_tfl_row {
    const char *name; /* The schema's, or a custom operator's. NULL ends a family. */

    /* Returns the first output as pt_tfl_yield takes it, or NULL if it has yielded that itself. So
     * a quantized operator reads real values and returns one. */
    pt_value *(*import)(pt_graph *g, const pt_tfl_op *op);

    int variant; /* Tells apart the operators that share a function. */
    pt_tfl_complex parts;
} pt_tfl_row;

struct pt_tfl_op {
    pt_tfl_scope *scope;
    size_t index;
    pt_fb_table table;
    const pt_tfl_row *row;
    const pteron_custom_op *supplied; /* The app's function, for pt_tfl_supplied. */
    int64_t version;
    pt_fb_vector inputs, outputs;
    pt_fb_table options;
    bool is_imaginary; /* The second turn of an operator that goes by parts. */
};

/* The families, each defined in the file of its name under builtins/ and custom/. */
extern const pt_tfl_row pt_tfl_control[], pt_tfl_conversions[], pt_tfl_elementwise[],
    pt_tfl_hashing[], pt_tfl_indexing[], pt_tfl_layers[], pt_tfl_random[], pt_tfl_recurrent[],
    pt_tfl_reductions[], pt_tfl_shapes[], pt_tfl_slices[], pt_tfl_stablehlo[], pt_tfl_suppression[];
extern const pt_tfl_row pt_tfl_detection[], pt_tfl_mediapipe[], pt_tfl_signal[], pt_tfl_supplied;

/* ---- Operands ---- */

bool pt_tfl_has(const pt_tfl_op *op, size_t input);
pt_tfl_tensor *pt_tfl_operand(const pt_tfl_op *op, size_t input);
pt_tfl_tensor *pt_tfl_result(const pt_tfl_op *op, size_t output);

pt_value *pt_tfl_input(const pt_tfl_op *op, size_t input); /* As it is stored. */
pt_value *pt_tfl_real(const pt_tfl_op *op, size_t input);
void pt_tfl_yield(const pt_tfl_op *op, size_t output, pt_value *x); /* See pt_tfl_store. */

/* Inputs that hold a few integers: extents, axes and the like. A length is at most 2 * PT_MAX_RANK,
 * and 0 on failure. */
size_t pt_tfl_length(const pt_tfl_op *op, size_t input);
pt_int pt_tfl_item(const pt_tfl_op *op, size_t input, size_t element);
int64_t pt_tfl_static_item(const pt_tfl_op *op, size_t input, size_t element);
pt_shape pt_tfl_extents(const pt_tfl_op *op, size_t input);

/* ---- Options ---- */

enum {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_RELU_N1_TO_1,
    ACTIVATION_RELU6,
    ACTIVATION_TANH,
    ACTIVATION_SIGN_BIT,
};
pt_value *pt_tfl_activate(pt_graph *g, pt_value *x, uint8_t activation);

/* x after the activation that a field of the options names. The second takes a stored value of the
 * first output. */
pt_value *pt_tfl_fused(const pt_tfl_op *op, int field, pt_value *x);
pt_value *pt_tfl_fused_stored(const pt_tfl_op *op, int field, pt_value *x);

pt_bytes pt_tfl_custom_options(const pt_tfl_op *op);
pt_flex pt_tfl_custom_option(const pt_tfl_op *op, const char *key); /* From a FlexBuffers map. */
int64_t pt_tfl_custom_int(const pt_tfl_op *op, const char *key, int64_t low, int64_t high);

/* ---- Products ---- */

/* How an operator with float input and integer weights quantizes that input as it runs. */
typedef enum pt_tfl_hybrid { PT_TFL_SYMMETRIC, PT_TFL_ASYMMETRIC } pt_tfl_hybrid;
pt_tfl_hybrid pt_tfl_hybrid_option(const pt_tfl_op *op, int field);

/* The real values of such an operator's weights. */
pt_value *pt_tfl_dequantize_hybrid(pt_graph *g, pt_value *w, pt_qparams q);

/* The real values of both factors. A hybrid operator's x is quantized and dequantized over `axes`,
 * a bit for each. */
typedef struct pt_tfl_factors {
    pt_value *x, *w;
} pt_tfl_factors;
pt_tfl_factors pt_tfl_factors_of(pt_value *x, bool x_is_float, pt_tfl_tensor *weights,
                                 uint32_t axes, pt_tfl_hybrid hybrid);

/* The real bias, or NULL if it is absent. An integer one is in units of x times w. */
pt_value *pt_tfl_bias(const pt_tfl_op *op, size_t input, const pt_tfl_tensor *x,
                      const pt_tfl_tensor *w);

#endif
