/* Making tensors, and reaching their elements as doubles whatever the dtype. */
#ifndef CLI_TENSOR_H
#define CLI_TENSOR_H

#include "report.h"

/* Zeros, whose data is for release(). */
pteron_tensor new_tensor(pteron_dtype dtype, int rank, const int64_t *shape);

phrase tensor_type(const pteron_tensor *t);
size_t element_count(const pteron_tensor *t);

bool is_float(pteron_dtype dtype); /* Complex too. */

/* 2 for a complex dtype, whose parts count as separate numbers below; otherwise 1. */
size_t numbers_per_element(pteron_dtype dtype);
size_t number_count(const pteron_tensor *t);

double get_number(const pteron_tensor *t, size_t index);
void set_number(pteron_tensor *t, size_t index, double value); /* Rounds and saturates. */

/* The same, through the scale and zero point of a quantized tensor. */
double get_real(const pteron_tensor *t, const pteron_tensor_info *info, size_t index);
void set_real(pteron_tensor *t, const pteron_tensor_info *info, size_t index, double value);

#endif
