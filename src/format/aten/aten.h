/* ATen operators as primitives. Portable kernel calls and the payloads that speak ATen share it. */
#ifndef PT_FORMAT_ATEN_ATEN_H
#define PT_FORMAT_ATEN_ATEN_H

#include "graph/build.h"

typedef enum pt_aten_kind {
    PT_ATEN_NONE,
    PT_ATEN_TENSOR,
    PT_ATEN_INT,
    PT_ATEN_BOOL,
    PT_ATEN_DOUBLE,
    PT_ATEN_STRING,
    PT_ATEN_LIST,
} pt_aten_kind;

/* An argument or a result. An operator takes any kind of number where it wants one. */
typedef struct pt_aten_value {
    pt_aten_kind kind;

    /* A tensor has PyTorch's logical shape, whatever its dim order. `dtype` is what the file
     * declares, and `tensor` has pt_compute_dtype of that; a complex one has a last axis of two. A
     * double that is known only at run time is a float64 tensor of rank 0 here too. */
    pteron_dtype dtype;
    pt_value *tensor;

    pt_int integer;     /* Int and bool. */
    double real;        /* A double with no tensor. */
    const char *string; /* In the graph's arena. */
    struct pt_aten_value *items;
    size_t count;

    /* If not NULL, it is positive and a run-time double is `integer` over this. That keeps an
     * extent such as ceil(n / 2) a host scalar. */
    pt_int denominator;
} pt_aten_value;

/* What the file declares of a result. It has no dtype if it is not a tensor. */
typedef struct pt_aten_declared {
    pteron_dtype dtype;
    int rank;
    int64_t shape[PT_MAX_RANK];
    bool is_static; /* Otherwise the extents are upper bounds. */
} pt_aten_declared;

/* `args` follow the functional schema: no out tensors. Trailing ones may be left out, and a dtype,
 * layout, device or memory format may be None. A list result counts as one result for each item. */
typedef struct pt_aten_call {
    pt_graph *g;
    const char *overload; /* Of either the out or the functional variant, such as "Scalar_out". */
    pt_aten_value *args;  /* An operator replaces the tensors that it mutates. */
    size_t arg_count;
    const pt_aten_declared *declared;
    pt_aten_value *results;
    size_t result_count;
    int variant; /* pt_aten_lower sets it, from the row. */
} pt_aten_call;

/* One row serves all the overloads of a name. */
typedef struct pt_aten_op {
    const char *name; /* Such as "aten::add". */

    /* Returns the first result, or NULL if it has stored that itself. */
    pt_value *(*lower)(pt_aten_call *call);
    int variant;      /* Lets one function serve several rows. */
    uint32_t mutates; /* The arguments that it writes to, a bit for each. */

    /* The arguments that the result is linear in, a bit for each. If there are any, a complex call
     * is lowered once for the real parts and once for the imaginary ones. */
    uint32_t linear;
} pt_aten_op;

/* NULL if there is none. A view, such as aten::permute, is served by the row of its _copy twin. */
const pt_aten_op *pt_aten_find(const char *name);

/* Builds the call, and gives each tensor result its declared dtype and, by adding or dropping
 * leading axes of extent 1, its declared rank. Failures go to the graph. */
void pt_aten_lower(const pt_aten_op *op, pt_aten_call *call);

/* The dtype of one of PyTorch's ScalarType numbers; none if Pteron has no such type. */
pteron_dtype pt_aten_dtype(int64_t scalar_type);

#endif
