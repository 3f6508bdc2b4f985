/* How far an output is from what it should be. */
#ifndef CLI_DIFFERENCE_H
#define CLI_DIFFERENCE_H

#include "options.h"
#include "text.h"

/* A tensor, and what gives its real values. */
typedef struct described {
    const pteron_tensor *tensor;
    const pteron_tensor_info *info;
} described;

extern const pteron_tensor_info NOT_QUANTIZED;

typedef struct difference {
    phrase fault;    /* Empty if they match, within the options' tolerance. */
    double largest;  /* Of any element. */
    double relative; /* The L2 norm of the difference, over that of what is wanted. */
} difference;

/* Whether they have the same extents, apart from any of 1. */
bool are_alike(const pteron_tensor *a, const pteron_tensor *b);

/* The dtypes may differ. */
difference find_difference(described got, described want, const options *o);

/* Prints an output's line, and returns whether it matches. */
bool print_difference(described got, described want, const options *o);

#endif
