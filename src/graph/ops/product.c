/* The plain, half and quantized forms of a product, for conv and matmul. */
#include "graph/ops/product.h"

#include "graph/ops/rules.h"

/* ---- Rules ---- */

static bool check_fixed(pt_graph *g, const pt_value *x, pt_dtype_class wanted, const char *subject)
{
    if (!x->is_fixed)
        pt_invalid(g, "%s is computed by each run, wanted a constant", subject);
    return pt_check_class(g, x->dtype, wanted, subject);
}

static void check_input_scale(pt_graph *g, const pt_node *node)
{
    const char *subject = "the scale of a product's input";
    const pt_value *scale = node->in[PT_PRODUCT_X_SCALE];
    const pt_value *zero = node->in[PT_PRODUCT_X_ZERO];
    if ((!scale && !zero) || !pt_check_given(g, scale, subject))
        return;
    const pt_value *x = node->in[PT_PRODUCT_X];
    bool has_batch = node->op == PT_OP_MATMUL && x->shape.rank > 2;
    pt_shape rows = {0};
    pt_shape_push(g, &rows, has_batch ? pt_int_of(g, 1) : x->shape.dim[0]);
    pt_check_dtype(g, scale->dtype, PTERON_FLOAT32, subject);
    pt_check_broadcasts(g, scale, &rows, subject);
    if (zero && pt_check_dtype(g, zero->dtype, PTERON_FLOAT32, "the zero of a product's input"))
        pt_check_shape(g, zero, &scale->shape, "the zero of a product's input");
}

static void check_weight_scale(pt_graph *g, const pt_node *node, pt_int depth)
{
    const char *subject = "the scale of a weight";
    const pt_value *scale = node->in[PT_PRODUCT_W_SCALE];
    const pt_value *zero = node->in[PT_PRODUCT_W_ZERO];
    if ((!scale && !zero) || !pt_check_given(g, scale, subject) ||
        !pt_check_rank(g, scale, 2, 2, subject) || !check_fixed(g, scale, PT_CLASS_ANY, subject))
        return;
    pt_int blocks = scale->shape.dim[0];
    pt_require_at_least(g, blocks, 1, "the count of a weight's blocks");
    pt_int rest = pt_int_mod(g, depth, blocks);
    pt_require_equal(g, rest, pt_int_of(g, 0), "the rest of a weight after its equal blocks");
    pt_require_equal(g, scale->shape.dim[1], pt_dim(g, node->out, -1),
                     "the count of a weight's scales in a block");
    if (zero && check_fixed(g, zero, PT_CLASS_ANY, "the zero of a weight"))
        pt_check_shape(g, zero, &scale->shape, "the zero of a weight");
}

static pteron_dtype result_dtype(pt_graph *g, const pt_node *node)
{
    const char *input = "the input of a product";
    const char *weight = "the weight of a product";
    const pt_value *x = node->in[PT_PRODUCT_X];
    const pt_value *w = node->in[PT_PRODUCT_W];
    if (node->in[PT_PRODUCT_X_SCALE]) {
        pt_check_class(g, x->dtype, PT_CLASS_BYTE, input);
        check_fixed(g, w, PT_CLASS_LOW_BIT, weight);
    } else if (node->in[PT_PRODUCT_W_SCALE] ||
               (x->dtype == PTERON_FLOAT32 && w->dtype != x->dtype && w->is_fixed)) {
        pt_check_dtype(g, x->dtype, PTERON_FLOAT32, input);
        check_fixed(g, w, PT_CLASS_WEIGHT, weight);
    } else {
        pt_check_class(g, x->dtype, PT_CLASS_NUMBER, input);
        pt_check_dtype(g, w->dtype, x->dtype, weight);
        return x->dtype;
    }
    return PTERON_FLOAT32;
}

void pt_product_infer(pt_graph *g, pt_node *node, pt_int depth)
{
    if (!pt_check_between(g, node->input_count, PT_PRODUCT_INPUTS,
                          PT_PRODUCT_INPUTS + PT_MAP_OPERANDS - 1, "the count of inputs"))
        return;
    node->out->dtype = result_dtype(g, node);
    check_input_scale(g, node);
    check_weight_scale(g, node, depth);
    const pt_value *bias = node->in[PT_PRODUCT_BIAS];
    if (bias && check_fixed(g, bias, PT_CLASS_ANY, "the bias") &&
        pt_check_rank(g, bias, 1, 1, "the bias"))
        pt_require_equal(g, bias->shape.dim[0], pt_dim(g, node->out, -1), "the length of the bias");
}

/* ---- Building ---- */

static bool fits_in_node(pt_graph *g, const pt_value *bias, pt_int outputs)
{
    return bias && bias->is_fixed && pt_is_static(outputs) &&
           (bias->shape.rank == 0 || pt_count(g, bias) == pt_dim(g, bias, -1));
}

pt_value *pt_product_emit(pt_graph *g, pt_node spec, pt_value *x, pt_value *w, pt_int outputs,
                          pt_value **bias)
{
    pt_value *in[PT_PRODUCT_INPUTS] = {x, w};
    if (fits_in_node(g, *bias, outputs)) {
        pt_shape row = {0};
        pt_shape_push(g, &row, outputs);
        in[PT_PRODUCT_BIAS] = pt_stretch(g, pt_to_rank(g, *bias, 1), &row);
        *bias = NULL;
    }
    spec.input_count = PT_PRODUCT_INPUTS;
    spec.in = in;
    return pt_emit(g, &spec);
}

pt_value *pt_product_add_bias(pt_graph *g, pt_value *result, pt_value *bias)
{
    if (!bias)
        return result;
    bias = pt_to_rank(g, bias, result->shape.rank);
    pt_check_broadcasts(g, bias, &result->shape, "the bias");
    return pt_add(g, result, bias);
}

/* ---- The reference ---- */

/* An element of an optional input of rank 1 or 2. */
static double parameter(const pt_tensor *t, int64_t first, int64_t second, double absent)
{
    if (!t->dtype)
        return absent;
    return pt_tensor_load_real(t, pt_tensor_position(t, (int64_t[PT_MAX_RANK]){first, second}));
}

/* Double holds every product of two levels, and any sum of them, exactly. */
static double dot_of_levels(pt_row x, double x_zero, pt_row w, double w_zero)
{
    double total = 0;
    for (int64_t i = 0; i < x.length; i++)
        total += (pt_tensor_load_real(x.tensor, x.start + i * x.stride) - x_zero) *
                 (pt_tensor_load_real(w.tensor, w.start + i * w.stride) - w_zero);
    return total;
}

static double scaled_dot(const pt_sum *sum, pt_row x, pt_row w)
{
    const pt_tensor *in = sum->in;
    int64_t output = sum->index[sum->out->rank - 1];
    int64_t blocks = in[PT_PRODUCT_W_SCALE].dtype ? in[PT_PRODUCT_W_SCALE].shape[0] : 1;
    int64_t length = x.length / blocks;
    double x_zero = parameter(&in[PT_PRODUCT_X_ZERO], sum->index[0], 0, 0);
    double total = 0;
    for (int64_t block = 0; block < blocks; block++) {
        double w_zero = parameter(&in[PT_PRODUCT_W_ZERO], block, output, 0);
        total += dot_of_levels(pt_row_part(x, block * length, length), x_zero,
                               pt_row_part(w, block * length, length), w_zero) *
                 parameter(&in[PT_PRODUCT_W_SCALE], block, output, 1);
    }
    return total * parameter(&in[PT_PRODUCT_X_SCALE], sum->index[0], 0, 1);
}

static bool sums_integers(const pt_sum *sum)
{
    return pt_is_integer(sum->in[PT_PRODUCT_X].dtype) && !sum->in[PT_PRODUCT_X_SCALE].dtype;
}

void pt_sum_add(pt_sum *sum, pt_row x, pt_row w)
{
    if (sums_integers(sum)) {
        uint64_t total = (uint64_t)sum->total.i;
        for (int64_t i = 0; i < x.length; i++)
            total += (uint64_t)pt_row_load(x, i).i * (uint64_t)pt_row_load(w, i).i;
        sum->total.i = (int64_t)total;
    } else if (pt_is_float(w.tensor->dtype) && !sum->in[PT_PRODUCT_W_SCALE].dtype) {
        sum->total.f += pt_row_dot(x, w);
    } else {
        sum->total.f += scaled_dot(sum, x, w);
    }
}

void pt_sum_store(const pt_sum *sum)
{
    const pt_tensor *bias = &sum->in[PT_PRODUCT_BIAS];
    pt_number total = sum->total;
    if (bias->dtype) {
        pteron_dtype wide = sums_integers(sum) ? PTERON_INT64 : PTERON_FLOAT64;
        pt_number term = pt_load_at(bias, &sum->index[sum->out->rank - 1]);
        term = pt_fn_evaluate(PT_FN_CAST, bias->dtype, wide, &term);
        total = pt_combine_numbers(PT_COMBINE_SUM, wide, total, term);
    }
    pt_store_result(sum->node, sum->in, sum->out, sum->index, total);
}
