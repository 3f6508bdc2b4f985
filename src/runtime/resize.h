/* Giving a model's inputs other shapes than its file declares. */
#ifndef PT_RUNTIME_RESIZE_H
#define PT_RUNTIME_RESIZE_H

#include "format/format.h"

/* Rewrites what the file's methods declare, before anything has been imported. */
pteron_status pt_resizes_apply(pt_model_file *file, const pt_format *format,
                               const pteron_model_options *options, pteron_error *err);

#endif
