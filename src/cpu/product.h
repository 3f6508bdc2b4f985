/* What the kernels for conv and matmul share: whether their weights are constants, and where the
 * packed form of those comes from. */
#ifndef PT_CPU_PRODUCT_H
#define PT_CPU_PRODUCT_H

#include "cpu/kernel.h"

enum {
    PT_WEIGHT_INPUTS = 1U << PT_PRODUCT_W | 1U << PT_PRODUCT_BIAS | 1U << PT_PRODUCT_W_SCALE |
                       1U << PT_PRODUCT_W_ZERO,
};

/* Fills in the tensors of PT_WEIGHT_INPUTS, in an array of PT_PRODUCT_INPUTS. False if a run
 * computes any of them, so that each run must pack them. */
bool pt_product_constants(const pt_node *node, pt_tensor *in);

/* Claims the product's own inputs. False if x is neither float32 nor quantized. */
bool pt_product_claim(const pt_node *node, pt_claim *claim);

/* Shares or packs the constants. `recipe` has whatever else decides the packed bytes. */
pteron_status pt_product_prepare(pt_preparer *p, const void *recipe, size_t recipe_size,
                                 const pt_packer *packer);

/* Records a job that packs into the launch's scratch. */
void pt_product_record(pt_recorder *r, const pt_packer *packer);

/* Whether threads should each take some channels of a layer's result, and not some rows. With rows,
 * each finds its input in its own cache from the layer before, but reads all of the weights. */
static inline bool pt_shares_channels(int64_t rows, int64_t channels, int64_t threads)
{
    enum { ROWS_THAT_HIDE_WEIGHTS = 48 };
    return channels > rows && rows < ROWS_THAT_HIDE_WEIGHTS * threads;
}

/* `count` of the bias, or of one block's scales or zeros, from output `first` on. */
void pt_product_parameters(const pt_tensor *in, pt_product_input which, int64_t block,
                           int64_t first, int64_t count, float *out);

/* The scale or the zero of x for an index on its first axis. */
float pt_product_input_scale(const pt_tensor *in, int64_t index);
float pt_product_input_zero(const pt_tensor *in, int64_t index);

#endif
