/* Rotary position embedding. */
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

static void rope_infer(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    if (!pt_check_rank(g, x, 1, PT_MAX_RANK, "the operand of RoPE"))
        return;
    int last = x->shape.rank - 1;
    pt_int extent = x->shape.dim[last], pairs = pt_int_floor_div(g, extent, pt_int_of(g, 2));
    pt_require_equal(g, extent, pt_int_affine(g, pairs, 2, 0), "the last extent of RoPE's operand");
    pt_shape table = x->shape;
    table.dim[last] = node->in[1]->shape.dim[last] == extent ? extent : pairs;
    for (uint32_t i = 0; i < node->input_count; i++)
        pt_check_dtype(g, node->in[i]->dtype, PTERON_FLOAT32, "an operand of RoPE");
    for (uint32_t i = 1; i < node->input_count; i++)
        if (pt_check_broadcasts(g, node->in[i], &table, "a table of RoPE"))
            pt_require_equal(g, node->in[i]->shape.dim[last], table.dim[last],
                             "a RoPE table's length");
    node->out->dtype = PTERON_FLOAT32;
    node->out->shape = x->shape;
}

static pteron_status rope_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                    pteron_error *err)
{
    (void)err;
    int last = in->rank - 1;
    int64_t index[PT_MAX_RANK] = {0}, pairs = in->shape[last] / 2;
    bool interleaved = node->attrs.interleaved, by_pair = in[1].shape[last] == pairs;
    do {
        pt_row x = pt_row_at(in, last, index), to = pt_row_at(out, last, index);
        pt_row cos = pt_row_at(&in[1], last, index), sin = pt_row_at(&in[2], last, index);
        for (int64_t pair = 0; pair < pairs; pair++) {
            int64_t at[] = {interleaved ? 2 * pair : pair,
                            interleaved ? 2 * pair + 1 : pair + pairs};
            for (int side = 0; side < 2; side++) {
                int64_t entry = by_pair ? pair : at[side];
                double own = pt_row_load(x, at[side]).f * pt_row_load(cos, entry).f;
                double other = pt_row_load(x, at[!side]).f * pt_row_load(sin, entry).f;
                pt_row_store(to, at[side], (pt_number){.f = side ? own + other : own - other});
            }
        }
    } while (pt_row_next(in, last, index));
    return PTERON_OK;
}

const pt_op_info pt_op_rope = {
    .name = "rope",
    .min_inputs = 3,
    .max_inputs = 3,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(int32_t),
    .infer = rope_infer,
    .reference = rope_reference,
};

pt_value *pt_rope(pt_graph *g, pt_value *x, pt_value *cos, pt_value *sin, bool interleaved)
{
    if (!pt_check_given(g, x, "the operand of RoPE"))
        return g->stand_in;
    pt_value *in[] = {x, pt_to_rank(g, cos, x->shape.rank), NULL};
    in[2] = pt_to_rank(g, sin, x->shape.rank);
    return pt_emit(
        g, &(pt_node){PT_OP_ROPE, PT_COUNT(in), .in = in, .attrs.interleaved = interleaved});
}
