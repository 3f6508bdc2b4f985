/* Showing an output in a line. */
#ifndef CLI_SUMMARY_H
#define CLI_SUMMARY_H

#include "pteron.h"

/* Prints such as "scores float32[1, 10]: ", to start the line of an input or an output. */
void print_heading(const pteron_tensor_info *info, const pteron_tensor *t);

/* Prints the values, or the first few and their range. Quantized ones are shown as real values. */
void print_summary(const pteron_tensor_info *info, const pteron_tensor *t);

#endif
