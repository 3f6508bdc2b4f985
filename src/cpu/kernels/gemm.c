/* Matmul and convolution in floats, as rows of x against panels of weights. */
#include "cpu/multiply.h"
#include "cpu/product.h"
#include "cpu/slices.h"

typedef struct gemm_state {
    pt_float_blocks floats;
    pt_tensor real_x; /* A quantized x in floats, where the integer loops do not apply. */
} gemm_state;

static bool gemm_claim(const pt_node *node, pt_claim *claim)
{
    claim->kernel = pt_is_float(node->in[PT_PRODUCT_W]->dtype) ? "gemm" : "gemm_dequantizing";
    pt_epilogue_claim(node, PT_TAIL_ADD, claim);
    return pt_product_claim(node, claim);
}

static const char *gemm_rename(const pt_machine *machine, const pt_node *node)
{
    const pt_slice_loops *loops = pt_slice_loops_for(machine, node);
    return loops ? loops->kernel : NULL;
}

static pteron_status gemm_prepare(pt_preparer *p, void *prepared)
{
    return pt_blocks_prepare(p, PT_TAIL_ADD, prepared);
}

/* ---- Running ---- */

static void multiply(const void *state, int64_t first, int64_t end, void *workspace)
{
    for (int64_t item = first; item < end; item++) {
        const pt_item *it = pt_item_at(state, item, workspace);
        if (it->rows.x.count)
            pt_multiply(it);
    }
}

static void dequantize_input(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const gemm_state *s = state;
    const pt_tensor *x = &s->floats.blocks.in[PT_PRODUCT_X];
    int64_t length = x->shape[x->rank - 1], rows_each = pt_extent_of(x, 1, x->rank - 1);
    for (int64_t row = first; row < end; row++) {
        float *out = (float *)s->real_x.data + row * length;
        float scale = pt_product_input_scale(s->floats.blocks.in, row / rows_each);
        float zero = pt_product_input_zero(s->floats.blocks.in, row / rows_each);
        int64_t position = x->offset + pt_position_of(row, x->rank - 1, x->shape, x->stride);
        pt_load_floats((pt_run){x, position, 1, length}, out);
        for (int64_t i = 0; i < length; i++)
            out[i] = (out[i] - zero) * scale;
    }
}

/* ---- Recording ---- */

static const pt_tensor *record_input(pt_recorder *r, gemm_state *s)
{
    const pt_tensor *x = &r->in[PT_PRODUCT_X];
    if (x->dtype == PTERON_FLOAT32)
        return x;
    int64_t count = pt_tensor_count(x);
    s->real_x = pt_tensor_dense(pt_record_scratch(r, pt_size(count * 4)), PTERON_FLOAT32, x->rank,
                                x->shape);
    pt_record_job(r, dequantize_input, s, count ? count / x->shape[x->rank - 1] : 0,
                  (double)count * 0.7, 0);
    return &s->real_x;
}

static void gemm_record(pt_recorder *r, void *state)
{
    gemm_state *s = state;
    pt_blocks *all = &s->floats.blocks;
    pt_blocks_begin(r, all);
    all->patches = pt_patches_of(r->node, record_input(r, s), r->out, false);
    size_t workspace;
    double nanoseconds = pt_multiply_cut(&s->floats, r->threads, &workspace);
    pt_record_job(r, multiply, s, pt_item_count(all), nanoseconds, workspace);
}

const pt_kernel pt_kernel_gemm = {gemm_claim,         gemm_prepare,
                                  gemm_record,        sizeof(pt_prepared_product),
                                  sizeof(gemm_state), gemm_rename};
