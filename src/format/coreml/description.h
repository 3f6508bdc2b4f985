/* A model's description: what its functions take and give, in order. */
#ifndef PT_FORMAT_COREML_DESCRIPTION_H
#define PT_FORMAT_COREML_DESCRIPTION_H

#include "format/coreml/program.h"

typedef struct pt_coreml_feature {
    pt_bytes name;
    pteron_dtype dtype; /* None unless it is an array or an image. */
    bool is_image;      /* Of shape [1, channels, height, width]. */
    bool is_bgr;

    int rank; /* 0 where the description leaves the shape to the program. */
    int64_t shape[PT_MAX_RANK];
    int64_t low[PT_MAX_RANK], high[PT_MAX_RANK];
    PT_LIST(const int64_t *) choices; /* If there are any, the only shapes that it may have. */
} pt_coreml_feature;

typedef PT_LIST(pt_coreml_feature *) pt_coreml_features;

typedef struct pt_coreml_signature {
    pt_bytes name;
    pt_coreml_features inputs, outputs;
    pt_bytes label, probabilities; /* The names of a classifier's two outputs. */
} pt_coreml_signature;

typedef PT_LIST(pt_coreml_signature) pt_coreml_signatures;

void pt_coreml_read_description(pt_mil_reader *r, pt_bytes description, pt_coreml_signatures *out);

#endif
