#include "vulkan/kernels/halves.h"

#include <math.h>

/* A shallower matmul is rarely a layer, and gains nothing. It may be positions times frequencies,
 * or points times a transform, which halves would ruin. */
enum { LEAST_DEPTH = 16 };

#define GREATEST_HALF 65504.0F

/* Halves lose precision below a sixteenth of this, so the smaller weights still have theirs. */
#define LEAST_PEAK 0x1p-10F

/* The greatest magnitude in the constant that `v` views. Without their signs, floats are in the
 * order of their bits, and a NaN is greater than any. */
static float peak_of(const pt_value *v)
{
    pt_tensor all;
    pt_constant_tensor(pt_root(v), &all);
    int64_t count = pt_tensor_count(&all);
    if (all.dtype == PTERON_FLOAT32) {
        uint32_t peak = 0;
        for (const uint32_t *bits = all.data; bits < (const uint32_t *)all.data + count; bits++)
            peak = (*bits & INT32_MAX) > peak ? *bits & INT32_MAX : peak;
        return (float)pt_tensor_load_real(&(pt_tensor){&peak, all.dtype}, 0);
    }
    if (!pt_is_half(all.dtype))
        return INFINITY;
    uint16_t peak = 0;
    for (const uint16_t *bits = all.data; bits < (const uint16_t *)all.data + count; bits++)
        peak = (*bits & INT16_MAX) > peak ? *bits & INT16_MAX : peak;
    return (float)pt_tensor_load_real(&(pt_tensor){&peak, all.dtype}, 0);
}

static bool is_constant(const pt_value *v)
{
    return pt_root(v)->node->op == PT_OP_CONSTANT;
}

/* What is computed is trusted to fit. Integers are taken at their greatest. */
static bool fits_halves(const pt_value *v, const pt_value *scale)
{
    if (!is_constant(v))
        return true;
    float peak = pt_is_float(v->dtype) ? peak_of(v) : ldexpf(1, pteron_dtype_bits(v->dtype));
    bool fits = peak <= GREATEST_HALF && peak >= LEAST_PEAK;
    peak *= scale ? peak_of(scale) : 1;
    return fits && peak <= GREATEST_HALF && peak >= LEAST_PEAK;
}

uint32_t pt_vk_product_rounds(const pt_node *node)
{
    const pt_value *x = node->in[PT_PRODUCT_X];
    const pt_value *scale = pt_vk_is_blocked(node) ? node->in[PT_PRODUCT_W_SCALE] : NULL;
    bool has_integer_sums = pt_is_integer(x->dtype) && !scale;
    bool is_shallow =
        node->op == PT_OP_MATMUL && x->shape.dim[x->shape.rank - 1]->high < LEAST_DEPTH;
    if (has_integer_sums || is_shallow || !fits_halves(x, NULL) ||
        !fits_halves(node->in[PT_PRODUCT_W], scale))
        return 0;
    return 1U << PT_PRODUCT_X | 1U << PT_PRODUCT_W;
}
