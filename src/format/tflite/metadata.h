/* What a file's TFLITE_METADATA and appended zip say of its inputs and outputs. */
#ifndef PT_FORMAT_TFLITE_METADATA_H
#define PT_FORMAT_TFLITE_METADATA_H

#include "format/format.h"
#include "format/tflite/schema.h"

/* Fills in normalisation, sample rates and labels for the first subgraph, whose inputs and then
 * outputs are in `infos`. The model runs without them, so damaged metadata is passed over. False if
 * memory ran out. */
bool pt_tfl_read_metadata(pt_model_file *file, pteron_tensor_info *infos, size_t input_count,
                          size_t output_count);

/* Whether the file says that it may be run in float16. */
bool pt_tfl_allows_halves(pt_fb_table model);

#endif
