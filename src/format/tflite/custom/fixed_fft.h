/* The transform of real integers that the Signal operators use, which is KISS FFT's in fixed point,
 * rounding for rounding. Every stage divides by its radix, so the result is the DFT over n. */
#ifndef PT_FORMAT_TFLITE_CUSTOM_FIXED_FFT_H
#define PT_FORMAT_TFLITE_CUSTOM_FIXED_FFT_H

#include "graph/build.h"

/* x is int16 or int32 of [..., n], for n a power of two. The result is [..., n / 2 + 1, 2]. */
pt_value *pt_tfl_fixed_fft(pt_graph *g, pt_value *x);

#endif
