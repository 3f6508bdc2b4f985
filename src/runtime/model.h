/* A model: a file, and the format that reads it. */
#ifndef PT_RUNTIME_MODEL_H
#define PT_RUNTIME_MODEL_H

#include "runtime/carry.h"

#include <stdatomic.h>

struct pteron_model {
    atomic_size_t holders; /* Its handle, and each session. */
    const pt_format *format;
    pt_model_file file;
    pt_pieces pieces;
    pt_carries carries;
    const pteron_method_info *methods; /* As the app sees them: without what is carried. */
};

/* Imports a method, and checks that the graph takes and yields what the method declares.
 * `declared` is NULL, or as in graph/declared.h. */
pteron_status pt_model_import_as(const pteron_model *model, const pteron_method_info *method,
                                 struct pt_declared *declared, const pteron_allocator *allocator,
                                 pt_graph **out, pteron_error *err);

static inline pteron_status pt_model_import(const pteron_model *model,
                                            const pteron_method_info *method,
                                            const pteron_allocator *allocator, pt_graph **out,
                                            pteron_error *err)
{
    return pt_model_import_as(model, method, NULL, allocator, out, err);
}

#endif
