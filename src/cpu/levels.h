/* What the kernels that sum integers share: the form in which x's levels are multiplied, and the
 * way from the sums to the levels of the result. */
#ifndef PT_CPU_LEVELS_H
#define PT_CPU_LEVELS_H

#include "cpu/dots.h"
#include "cpu/epilogue.h"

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

/* Gives the sink the terms and the range of a quantizer if the sums can go straight to its levels,
 * and otherwise leaves it as it is. They can where x has one constant scale and zero. */
pteron_status pt_sink_prepare(pt_preparer *p, const pt_quantizer *quantizer,
                              pt_column_terms columns, pt_sink *sink);

static inline bool pt_only_quantizes(const pt_tail *tail)
{
    return tail->quantizes && !tail->rounds && !tail->addend;
}

/* Whether a tail adds other levels to those of the sums, and quantizes the total. If so, it gives
 * the quantizer for the sums and the constant part of the call that does the rest. */
bool pt_adds_levels(const pt_tail *tail, pt_quantizer *first, pt_level_sum *sum);

/* A prepared sink with terms, aimed at some columns of a matrix of bytes. */
static inline pt_sink pt_sink_at(pt_sink sink, const pt_region *region, pt_target out)
{
    bool are_adjacent = out.stride == region->columns;
    int64_t tight_rows = region->columns >= PT_MAX_LANES ? 1 : PT_MAX_LANES;
    return (pt_sink){sink.terms + PT_TERMS * region->column,
                     sink.range,
                     region->columns,
                     out.data,
                     out.stride,
                     are_adjacent ? region->rows - tight_rows : 0};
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
