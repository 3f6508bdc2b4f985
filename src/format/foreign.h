/* Saying what a file is, when it is not a model that this build reads. */
#ifndef PT_FORMAT_FOREIGN_H
#define PT_FORMAT_FOREIGN_H

#include "format/format.h"

pteron_status pt_refuse_foreign(const pt_model_file *file, pteron_error *err);

/* From a file's first bytes. An ONNX model begins just as a Core ML specification does. */
bool pt_is_onnx(pt_bytes head);

#endif
