/* The inputs of a product, other than x and w themselves. */
#include "cpu/product.h"

#include "cpu/strided.h"

#include <math.h>

bool pt_product_constants(const pt_node *node, pt_tensor *in)
{
    for (int i = 0; i < PT_PRODUCT_INPUTS; i++) {
        in[i] = (pt_tensor){0};
        if (PT_WEIGHT_INPUTS >> i & 1 && node->in[i] && !pt_constant_tensor(node->in[i], &in[i]))
            return false;
    }
    return true;
}

static uint32_t present_weights(const pt_node *node)
{
    uint32_t present = 0;
    for (int i = 0; i < PT_PRODUCT_INPUTS; i++)
        present |= node->in[i] ? 1U << i : 0;
    return present & PT_WEIGHT_INPUTS;
}

bool pt_product_claim(const pt_node *node, pt_claim *claim)
{
    pt_tensor in[PT_PRODUCT_INPUTS];
    claim->strided_rows = 1U << PT_PRODUCT_X;
    claim->strided = 1U << PT_PRODUCT_X_SCALE | 1U << PT_PRODUCT_X_ZERO;
    *(pt_product_constants(node, in) ? &claim->packed : &claim->strided) |= present_weights(node);
    return node->in[PT_PRODUCT_X]->dtype == PTERON_FLOAT32 || node->in[PT_PRODUCT_X_SCALE];
}

pteron_status pt_product_prepare(pt_preparer *p, const void *recipe, size_t recipe_size,
                                 const pt_packer *packer)
{
    pt_weight_key key = pt_weight_key_of(p->node, present_weights(p->node), recipe, recipe_size);
    PT_TRY(pt_prepare_weights(p, key, packer));
    pt_weights_evict(p->node, present_weights(p->node));
    return PTERON_OK;
}

void pt_product_record(pt_recorder *r, const pt_packer *packer)
{
    *packer->data = pt_record_scratch(r, packer->bytes);
    pt_record_job(r, packer->run, packer->state, packer->items, (double)packer->bytes * 0.08, 0);
}

void pt_product_parameters(const pt_tensor *in, pt_product_input which, int64_t block,
                           int64_t first, int64_t count, float *out)
{
    const pt_tensor *t = &in[which];
    if (!t->dtype) {
        for (int64_t i = 0; i < count; i++)
            out[i] = which == PT_PRODUCT_W_SCALE ? 1 : 0;
        return;
    }
    int64_t step = t->stride[t->rank - 1];
    pt_load_floats((pt_run){t, t->offset + block * t->stride[0] + first * step, step, count}, out);
}

static float input_parameter(const pt_tensor *t, int64_t index)
{
    return t->dtype ? ((const float *)t->data)[t->offset + index * t->stride[0]] : 0;
}

float pt_product_input_scale(const pt_tensor *in, int64_t index)
{
    return input_parameter(&in[PT_PRODUCT_X_SCALE], index);
}

/* The bound is far beyond any real zero point, and makes it safe to convert to an integer. */
float pt_product_input_zero(const pt_tensor *in, int64_t index)
{
    float zero = input_parameter(&in[PT_PRODUCT_X_ZERO], index);
    return fabsf(zero) <= 0x1p24F ? zero : 0;
}
