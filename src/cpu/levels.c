/* Folding a quantized layer's zero points, scales and bias into three terms for each column. */
#include "cpu/levels.h"

#include "cpu/product.h"

#include <math.h>
#include <string.h>

static bool is_one_constant(const pt_value *value, pt_tensor *out)
{
    return !value || (pt_constant_tensor(value, out) && pt_tensor_count(out) == 1);
}

/* The loops round to int32 before they clamp, so no sum may take them near its limits. */
static bool stays_in_range(int64_t depth, float scale, float bias)
{
    return (float)depth * (UINT8_MAX * UINT8_MAX) * fabsf(scale) + fabsf(bias) < 0x1p30F;
}

pteron_status pt_sink_prepare(pt_preparer *p, const pt_quantizer *quantizer,
                              pt_column_terms columns, pt_sink *sink)
{
    pt_value *const *values = p->node->in;
    pt_tensor in[PT_PRODUCT_INPUTS] = {0};
    if (!is_one_constant(values[PT_PRODUCT_X_SCALE], &in[PT_PRODUCT_X_SCALE]) ||
        !is_one_constant(values[PT_PRODUCT_X_ZERO], &in[PT_PRODUCT_X_ZERO]) ||
        !pt_zeros_are_levels(values[PT_PRODUCT_X], values[PT_PRODUCT_X_ZERO]))
        return PTERON_OK;

    int64_t lanes = p->isa->floats->lanes;
    size_t count = PT_TERMS * pt_round_up((size_t)columns.count, (size_t)lanes);
    float *terms = PT_NEW(p->arena, float, count + PT_ALIGNMENT / sizeof *terms);
    if (!terms)
        return pt_fail_memory(p->err, count * sizeof *terms);
    terms += -(uintptr_t)terms % PT_ALIGNMENT / sizeof *terms;
    double multiplier = quantizer->multiplier, x_scale = pt_product_input_scale(in, 0);
    int32_t x_zero = (int32_t)pt_product_input_zero(in, 0) +
                     pt_level_shift(p->isa, values[PT_PRODUCT_X]->dtype, 8);
    for (int64_t c = 0; c < columns.count; c++) {
        float *own = terms + PT_TERMS * (c - c % lanes) + c % lanes;
        int32_t start = -x_zero * columns.sums[c];
        memcpy(own + PT_TERM_START * lanes, &start, sizeof start);
        own[PT_TERM_SCALE * lanes] = (float)(x_scale * columns.scales[c] * multiplier);
        own[PT_TERM_BIAS * lanes] = (float)(columns.biases[c] * multiplier);
        if (!stays_in_range(columns.depth, own[PT_TERM_SCALE * lanes], own[PT_TERM_BIAS * lanes]))
            return PTERON_OK;
    }
    *sink = (pt_sink){terms, pt_level_range_of(quantizer)};
    return PTERON_OK;
}

bool pt_adds_levels(const pt_tail *tail, pt_quantizer *first, pt_level_sum *sum)
{
    enum { LARGEST_FACTOR = 256 }; /* With more, the offset's rounding could show in the result. */
    double a_scale = (double)tail->rounded_scale * tail->quantizer.multiplier;
    double b_scale = (double)tail->addend_scale * tail->quantizer.multiplier;
    if (!tail->rounds || !tail->addend || tail->addend_dtype == PTERON_FLOAT32 ||
        !tail->quantizes || !(fabs(a_scale) + fabs(b_scale) <= LARGEST_FACTOR) ||
        !(fabsf(tail->addend_zero) <= UINT8_MAX))
        return false;
    *first = tail->rounding;
    first->zero = (int32_t)-first->low;
    *sum = (pt_level_sum){(float)a_scale, (float)b_scale,
                          (float)(first->low * a_scale - tail->addend_zero * b_scale),
                          tail->addend_dtype == PTERON_INT8, pt_level_range_of(&tail->quantizer)};
    return true;
}

void pt_finish_sums(const pt_isa *isa, const pt_finisher *f, const pt_region *region,
                    pt_rescale *call, pt_target out, void *workspace)
{
    pt_target addend = pt_finisher_addend(f, region);
    call->rows = region->rows;
    call->columns = region->columns;
    call->tail = &f->epilogue->tail;
    call->addend = addend.data;
    call->addend_stride = addend.stride;
    call->out = out.data;
    call->out_stride = out.stride;
    isa->rescale->rescale(call);
    pt_finish(f, region, out, workspace);
}
