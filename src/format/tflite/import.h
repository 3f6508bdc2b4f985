/* Turns subgraphs into a graph, an operator at a time. */
#ifndef PT_FORMAT_TFLITE_IMPORT_H
#define PT_FORMAT_TFLITE_IMPORT_H

#include "format/tflite/tensor.h"

void pt_tfl_import(pt_graph *g, const pt_model_file *file, pt_fb_table model,
                   const pteron_method_info *method);

/* Begins a call of a subgraph, whose inputs the caller then stores. NULL on failure. */
pt_tfl_scope *pt_tfl_enter(pt_tfl_importer *importer, int64_t subgraph, int depth);
void pt_tfl_run(pt_tfl_scope *scope);

/* Fails the graph, naming every operator and type of tensor in the file that Pteron lacks. */
void pt_tfl_report_missing(pt_tfl_importer *importer);

/* A name for state that belongs to one tensor or operator: "<stem>#<subgraph>.<index>". */
const char *pt_tfl_state_name(const pt_tfl_scope *scope, pt_bytes stem, size_t index);

#endif
