/* The packed weights of a depthwise conv, as kernels/depthwise.c prepares them. */
#ifndef PT_CPU_FILTERS_H
#define PT_CPU_FILTERS_H

#include "cpu/epilogue.h"

/* For each vector of channels, the bias and then the taps. After those come the scales and the
 * biases of quantized sums, whose first row is zeros. */
typedef struct pt_filters {
    int64_t lanes, is_quantized, channels, taps; /* The recipe. */
    const pt_tensor *in;
    char *data;
} pt_filters;

typedef struct pt_prepared_depthwise {
    pt_epilogue epilogue;
    pt_filters w;
} pt_prepared_depthwise;

static inline float *pt_filters_at(const pt_filters *w, int64_t channel)
{
    return (float *)w->data + channel * (1 + w->taps);
}

#endif
