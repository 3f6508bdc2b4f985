/* What a file format implements: list the methods when the file is loaded, and later turn one of
 * them into a graph. */
#ifndef PT_FORMAT_FORMAT_H
#define PT_FORMAT_FORMAT_H

#include "base/span.h"
#include "graph/build.h"

typedef struct pt_data_file {
    const char *name;
    pt_span span;
} pt_data_file;

/* A loaded model. It does not change once it is open, so threads may import from it at once. */
typedef struct pt_model_file {
    pt_arena arena;     /* Lasts as long as the model. */
    pt_span span;       /* Empty for a folder. */
    pt_bytes head;      /* Its first bytes. */
    const char *folder; /* NULL for a file. */
    PT_LIST(pt_data_file) data_files;
    PT_LIST(pteron_custom_op) custom_ops;
    PT_LIST(pt_bytes) mappings; /* Unmapped with the model; a format may add its own. */
    pt_reading *opening;        /* Only while the file is being opened. */

    /* What `open` fills in. */
    PT_LIST(pteron_method_info) methods;
    PT_LIST(pteron_test_info) tests;
    void *parsed; /* The format's own, in the arena. */
} pt_model_file;

/* A format may take a failed read for damage: its caller then reports the real cause. */
typedef struct pt_format {
    const char *name;
    bool (*recognizes)(const pt_model_file *file);

    /* Reads no weights and no operators. */
    pteron_status (*open)(pt_model_file *file, pteron_error *err);

    /* Makes one pt_input and one pt_output for each that the method declares, with the declared
     * dtype. A complex one has the dtype of its parts, and a last axis of two. */
    void (*import)(const pt_model_file *file, size_t method, pt_reading *reading, pt_graph *g);
} pt_format;

extern const pt_format pt_format_pte, pt_format_tflite, pt_format_coreml;

/* Appends a method whose inputs and outputs are zeroed, apart from their default names, and returns
 * them in one array, inputs first, for the format to describe. NULL if memory ran out. */
pteron_tensor_info *pt_model_add_method(pt_model_file *file, pt_bytes name, size_t input_count,
                                        size_t output_count);

/* The bytes of all its files. Limits on work grow with this. */
uint64_t pt_model_size(const pt_model_file *file);

/* Fails the graph, and is false, if a list in the file has more nodes than a graph may. */
bool pt_check_node_count(pt_graph *g, size_t count);

/* The app's function for "ns::op.overload", registered with or without the overload, or NULL. */
const pteron_custom_op *pt_model_custom_op(const pt_model_file *file, const char *name);

/* The operators that a method uses and Pteron lacks, gathered so that one error can name them all.
 * Zeroed, it is empty. */
typedef struct pt_missing {
    size_t count;
    char names[640];
} pt_missing;

void pt_missing_add(pt_missing *missing, const char *format, ...) PT_PRINTF(2, 3); /* Once each. */

/* If any is missing, fails the graph with their names and then `advice`, and returns true. */
bool pt_missing_report(const pt_missing *missing, pt_graph *g, const char *advice);

#endif
