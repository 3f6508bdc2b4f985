/* The containers of a Core ML model: a package, a compiled folder, or a specification alone. */
#ifndef PT_FORMAT_COREML_PACKAGE_H
#define PT_FORMAT_COREML_PACKAGE_H

#include "format/coreml/description.h"

typedef struct pt_coreml_model {
    pt_mil_program program;
    pt_coreml_signatures signatures;
} pt_coreml_model;

/* A folder on disk or inside a .pte. `read` gives PTERON_IO_ERROR where there is no such file. */
typedef struct pt_coreml_folder {
    pteron_status (*read)(void *context, const char *path, pt_bytes *out, pteron_error *err);
    void *context;
} pt_coreml_folder;

/* Both read all but the weights' contents. The result lies in the arena and in the files. */
pteron_status pt_coreml_open_folder(pt_arena *arena, const pt_coreml_folder *folder,
                                    pt_coreml_model *out, pteron_error *err);
pteron_status pt_coreml_open_specification(pt_arena *arena, pt_bytes bytes, pt_coreml_model *out,
                                           pteron_error *err);

bool pt_coreml_is_specification(pt_bytes bytes);

#endif
