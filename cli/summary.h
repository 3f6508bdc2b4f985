/* Showing an output in a line, or as JSON. */
#ifndef CLI_SUMMARY_H
#define CLI_SUMMARY_H

#include "pteron.h"

/* Prints such as "scores float32[1, 10]: ", to start the line of an input or an output. */
void print_heading(const pteron_tensor_info *info, const pteron_tensor *t);

/* Prints the values, or the first few and their range. Quantized ones are shown as real values. */
void print_summary(const pteron_tensor_info *info, const pteron_tensor *t);

/* A flat list of all the real values. A complex number is its two parts. */
void print_values_as_json(const pteron_tensor_info *info, const pteron_tensor *t);

#endif
