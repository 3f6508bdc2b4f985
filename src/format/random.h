/* Random numbers, made of integer arithmetic so that every device draws the same ones.
 *
 * The number of draws so far is state: each run differs from the last, and a reset repeats them. */
#ifndef PT_FORMAT_RANDOM_H
#define PT_FORMAT_RANDOM_H

#include "graph/build.h"

pt_value *pt_random_bits(pt_graph *g, const pt_shape *shape); /* uint32 */

/* float32 from 0 to below 1, with no more digits than `dtype` holds, so that none rounds up to 1.
 */
pt_value *pt_random_fractions(pt_graph *g, const pt_shape *shape, pteron_dtype dtype);

/* float32, with mean 0 and variance 1. */
pt_value *pt_random_normal(pt_graph *g, const pt_shape *shape);

/* `count` int64 indices into the last axis, for each row of unnormalised log-probabilities. */
pt_value *pt_random_categories(pt_graph *g, pt_value *logits, pt_int count);

#endif
