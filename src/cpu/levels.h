/* What the kernels that sum integers share: the form in which x's levels are multiplied, and the
 * way from the sums to the levels of the result. */
#ifndef PT_CPU_LEVELS_H
#define PT_CPU_LEVELS_H

#include "cpu/dots.h"
#include "cpu/epilogue.h"

enum { PT_DEEPEST_INTEGER_SUM = 32768 }; /* Products of bytes less their zeros, within an int32. */

/* Whether the zero points of an input are levels of its dtype, as far as is known before a run.
 * Padding is stored as x's zero, which must therefore be one. */
bool pt_zeros_are_levels(const pt_value *levels, const pt_value *zeros);

/* What is added to x's levels, by flipping their top bit, to multiply them by weights so wide. */
static inline int pt_level_shift(const pt_isa *isa, pteron_dtype x, int64_t bits)
{
    bool wants_signed = bits < 8 || isa->dots->takes_signed;
    if (wants_signed == (x == PTERON_INT8))
        return 0;
    return wants_signed ? INT8_MIN : -INT8_MIN;
}

/* For each column of a matrix of weights, padded to whole vectors. */
typedef struct pt_column_terms {
    const int32_t *sums; /* Of w - zero. */
    const float *scales, *biases;
    int64_t count, depth;
} pt_column_terms;

/* Gives the sink terms and a range if the sums can go straight to bytes, and otherwise leaves it as
 * it is. They can where the epilogue only quantizes, and x has one constant scale and zero. */
pteron_status pt_sink_prepare(pt_preparer *p, const pt_epilogue *epilogue, pt_column_terms columns,
                              pt_sink *sink);

/* A prepared sink with terms, aimed at a region of the result. */
static inline pt_sink pt_sink_at(pt_sink prepared, const pt_finisher *f, const pt_region *region)
{
    return (pt_sink){prepared.terms + PT_TERMS * region->column, prepared.range, region->columns,
                     (uint8_t *)f->out->data + region->row * f->columns + region->column,
                     f->columns};
}

static inline pt_sink pt_sink_of_sums(void *out, int64_t columns, int64_t stride)
{
    return (pt_sink){.columns = columns, .out = out, .stride = stride};
}

/* The way for any other epilogue. It completes a call that has the sums and their terms, and takes
 * the region through that and then through the rest. */
void pt_finish_sums(const pt_isa *isa, const pt_finisher *f, const pt_region *region,
                    pt_rescale *call, pt_target out, void *workspace);

#endif
