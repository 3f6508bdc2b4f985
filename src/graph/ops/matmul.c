/* The matrix product, batched or not. */
#include "base/checked.h"
#include "graph/ops/product.h"
#include "graph/ops/rules.h"

/* Of operands that have one rank, which is at least 2. */
static pt_shape product_shape(pt_graph *g, const pt_value *a, const pt_value *b)
{
    pt_shape rows = a->shape;
    pt_shape columns = b->shape;
    int last = rows.rank - 1;
    pt_require_equal(g, rows.dim[last], columns.dim[last - 1],
                     "the count of columns in matmul's left operand");
    rows.dim[last] = columns.dim[last - 1] = pt_int_of(g, 1);
    return pt_shape_broadcast(g, &rows, &columns);
}

static void matmul_infer(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[PT_PRODUCT_X];
    const pt_value *w = node->in[PT_PRODUCT_W];
    if (!pt_check_rank(g, x, 2, PT_MAX_RANK, "the left operand of matmul") ||
        !pt_check_rank(g, w, x->shape.rank, x->shape.rank, "the right operand of matmul"))
        return;
    node->out->shape = product_shape(g, x, w);
    pt_product_infer(g, node, pt_dim(g, w, -2));
}

/* The row along `axis` of a matrix operand that meets element `index` of the result. */
static pt_row row_through(const pt_tensor *t, int axis, const int64_t *index)
{
    pt_row row = pt_row_at(t, axis, index);
    return pt_row_part(row, -index[axis], row.length);
}

static pteron_status matmul_reference(const pt_node *node, const pt_tensor *in,
                                      const pt_tensor *out, pteron_error *err)
{
    (void)err;
    int last = out->rank - 1;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        pt_sum sum = {node, in, out, index};
        pt_sum_add(&sum, row_through(&in[PT_PRODUCT_X], last, index),
                   row_through(&in[PT_PRODUCT_W], last - 1, index));
        pt_sum_store(&sum);
    } while (pt_index_next(index, out->shape, out->rank));
    return PTERON_OK;
}

const pt_op_info pt_op_matmul = {
    .name = "matmul",
    .min_inputs = 2,
    .max_inputs = PT_PRODUCT_INPUTS,
    .traits = PT_TRAIT_KERNEL | PT_TRAIT_EPILOGUE,
    .infer = matmul_infer,
    .reference = matmul_reference,
};

/* b is a matrix, so a's leading axes are only more rows. */
static pt_value *multiply_rows(pt_graph *g, pt_value *a, pt_value *b, pt_value *bias)
{
    if (!pt_graph_ok(g))
        return g->stand_in;
    pt_shape shape = a->shape;
    pt_int outputs = shape.dim[shape.rank - 1] = b->shape.dim[1];
    pt_value *rows = shape.rank == 1 ? pt_to_rank(g, a, 2) : pt_flatten(g, a, 0, -2);
    pt_value *sums = pt_product_emit(g, (pt_node){.op = PT_OP_MATMUL}, rows, b, outputs, &bias);
    return pt_product_add_bias(g, pt_reshape(g, sums, &shape), bias);
}

/* x at `rank`, without the copies of its matrices that a broadcast made. */
static pt_value *distinct_matrices(pt_graph *g, pt_value *x, int rank)
{
    pt_value *source = pt_broadcast_source(x);
    pt_shape shape = source->shape;
    for (int axis = (int)pt_max(shape.rank - 2, 0); axis < shape.rank; axis++)
        shape.dim[axis] = x->shape.dim[axis];
    return pt_to_rank(g, pt_stretch(g, source, &shape), rank);
}

static pt_value *multiply_matrices(pt_graph *g, pt_value *a, pt_value *b)
{
    int rank = (int)pt_max(a->shape.rank, b->shape.rank);
    pt_value *left = pt_to_rank(g, a, rank);
    pt_value *right = pt_to_rank(g, b, rank);
    if (!pt_graph_ok(g))
        return g->stand_in;
    pt_shape shape = product_shape(g, left, right);
    left = distinct_matrices(g, a, rank);
    right = distinct_matrices(g, b, rank);
    if (!pt_graph_ok(g))
        return g->stand_in;
    if (pt_int_is(pt_shape_product(g, &right->shape, 0, rank - 2), 1))
        return pt_stretch(g, multiply_rows(g, left, pt_to_rank(g, right, 2), NULL), &shape);
    pt_value *in[PT_PRODUCT_INPUTS] = {left, right};
    pt_node spec = {.op = PT_OP_MATMUL, .input_count = PT_PRODUCT_INPUTS, .in = in};
    return pt_stretch(g, pt_emit(g, &spec), &shape);
}

pt_value *pt_matmul(pt_graph *g, pt_value *a, pt_value *b)
{
    if (!pt_check_rank(g, a, 1, PT_MAX_RANK, "the left operand of matmul") ||
        !pt_check_rank(g, b, 1, PT_MAX_RANK, "the right operand of matmul"))
        return g->stand_in;
    pt_value *result = multiply_matrices(g, a, b->shape.rank == 1 ? pt_unsqueeze(g, b, 1) : b);
    if (a->shape.rank == 1)
        result = pt_squeeze(g, result, -2);
    return b->shape.rank == 1 ? pt_squeeze(g, result, -1) : result;
}

pt_value *pt_linear(pt_graph *g, pt_value *x, pt_value *w, pt_value *bias)
{
    if (!pt_check_rank(g, x, 1, PT_MAX_RANK, "the input of linear") ||
        !pt_check_rank(g, w, 2, 2, "the weight of linear"))
        return g->stand_in;
    return multiply_rows(g, x, pt_swap_axes(g, w, 0, 1), bias);
}
