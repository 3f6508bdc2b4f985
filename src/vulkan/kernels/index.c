/* Gather and scatter. A pass of its own checks their indices, so that no shader writes to more than
 * one buffer; a gather runs beside it. */
#include "base/checked.h"
#include "vulkan/kernels/joins.h"

enum { CHECK, MOVE };

static uint32_t first_index(const pt_node *node)
{
    return node->op == PT_OP_SCATTER ? 2 : 1;
}

static int index_count(const pt_node *node)
{
    return (int)(node->input_count - first_index(node));
}

static pt_vk_pass *add_picker(pt_vk_step *step, size_t number, pt_vk_shader shader,
                              pteron_dtype result)
{
    const pt_node *node = step->node;
    pt_vk_pass *pass = pt_vk_add_pass(step, number, shader, result);
    for (int i = 0; i < index_count(node); i++)
        pt_vk_declare_input(step, pass, PICK_INDEX + i, first_index(node) + (uint32_t)i);
    pt_vk_set_option(pass, PICK_OPTION_INDICES, index_count(node));
    pt_vk_set_option(pass, PICK_OPTION_WRAPS, node->attrs.along.wraps);
    return pass;
}

/* The shape that the indices broadcast to. */
static pt_tensor picks_of(const pt_vk_recorder *r)
{
    const pt_node *node = r->step->node;
    const pt_tensor *picked =
        node->op == PT_OP_SCATTER ? &r->launch->in[1].tensor : &r->launch->out->tensor;
    int rank = r->launch->in[first_index(node)].tensor.rank;
    return pt_tensor_dense(NULL, PTERON_INT32, rank, picked->shape + node->attrs.along.axis);
}

/* A dispatch whose table has the indices' axes from `first_row` on. They pick from `x`. */
static pt_vk_dispatch begin_picker(const pt_vk_recorder *r, size_t pass, int first_row,
                                   const pt_tensor *x)
{
    const pt_node *node = r->step->node;
    pt_vk_dispatch d = pt_vk_begin(r, pass);
    pt_tensor picks = picks_of(r);
    pt_vk_set_extents(&d, picks.rank, picks.shape);
    for (int i = 0; i < index_count(node); i++) {
        const pt_tensor *index = &d.operands[PICK_INDEX + i].tensor;
        for (int axis = 0; axis < index->rank; axis++)
            d.table.cells[first_row + axis][PICK_INDEX + i] = (int32_t)index->stride[axis];
        d.table.cells[i][PICK_COLUMN_LIMIT] = (int32_t)x->shape[node->attrs.along.axis + i];
        d.table.cells[i][PICK_COLUMN_STEP] = (int32_t)x->stride[node->attrs.along.axis + i];
    }
    return d;
}

static bool check_the_same(const pt_launch *a, const pt_launch *b)
{
    const pt_node *first = a->step->node, *second = b->step->node;
    bool are_same = index_count(first) == index_count(second) &&
                    first->attrs.along.wraps == second->attrs.along.wraps;
    for (int i = 0; are_same && i < index_count(first); i++)
        are_same = first->in[first_index(first) + i] == second->in[first_index(second) + i] &&
                   a->in->tensor.shape[first->attrs.along.axis + i] ==
                       b->in->tensor.shape[second->attrs.along.axis + i];
    return are_same;
}

/* Every layer of a language model writes its cache at the same places. One check serves them all,
 * which matters since each would wait for the scatters before it. */
void pt_vk_emit_check(pt_vk_recorder *r)
{
    if (r->checked && check_the_same(r->checked, r->launch))
        return;
    r->checked = r->launch;
    pt_vk_dispatch d = begin_picker(r, CHECK, 0, &r->launch->in->tensor);
    pt_tensor picks = picks_of(r);
    d.operands[OPERAND_RESULT] = pt_vk_fault(r);
    d.args[PICK_ARG_LAUNCH] = r->plan ? (int32_t)(r->launch - r->plan->launches) + 1 : 0;
    pt_vk_emit_teams(r, &d, pt_tensor_count(&picks), 1);
}

static pteron_status explain(const pt_launch *launch, const uint32_t *fault, pteron_error *err)
{
    const pt_axis_attrs *along = &launch->step->node->attrs.along;
    int axis = along->axis + (int)fault[FAULT_CULPRIT];
    int64_t extent = launch->in->tensor.shape[axis];
    int64_t index = (int64_t)((uint64_t)fault[FAULT_INDEX_HIGH] << 32 | fault[FAULT_INDEX_LOW]);
    return pt_fail(err, PTERON_BAD_INPUT,
                   "an index on axis %d is %" PRId64 ", wanted %" PRId64 " to %" PRId64, axis,
                   index, along->wraps ? -extent : 0, extent - 1);
}

/* ---- Gather ---- */

static void describe_gather(pt_vk_step *step)
{
    pteron_dtype result = pt_vk_moved_dtype(step->node->out->dtype);
    add_picker(step, CHECK, PT_VK_CHECK, PTERON_UINT32);
    pt_vk_declare_moved(step, add_picker(step, MOVE, PT_VK_GATHER, result), OPERAND_X, 0);
}

static void record_gather(pt_vk_recorder *r)
{
    const pt_tensor *x = &r->launch->in->tensor;
    const pt_tensor *result = &r->launch->out->tensor;
    int first = r->step->node->attrs.along.axis;
    pt_vk_emit_check(r);
    pt_vk_dispatch d = begin_picker(r, MOVE, first, x);
    pt_vk_set_extents(&d, result->rank, result->shape);
    pt_vk_set_strides(&d, OPERAND_X, first);
    for (int axis = first + index_count(r->step->node); axis < x->rank; axis++)
        d.table.cells[axis + result->rank - x->rank][OPERAND_X] = (int32_t)x->stride[axis];
    pt_vk_emit_dense(r, &d);
}

const pt_vk_kernel pt_vk_gather_kernel = {
    .claim = {"gather", .strided = PT_VK_EVERY_INPUT},
    .only_moves = true,
    .describe = describe_gather,
    .record = record_gather,
    .explain = explain,
};

/* ---- Scatter ---- */

static void describe_scatter(pt_vk_step *step)
{
    add_picker(step, CHECK, PT_VK_CHECK, PTERON_UINT32);
    pt_vk_pass *pass = add_picker(step, MOVE, PT_VK_SCATTER, step->node->out->dtype);
    pt_vk_declare_input(step, pass, OPERAND_X, 1);
    pt_vk_declare(pass, PICK_FAULT, PTERON_UINT32);
    pt_vk_set_option(pass, PICK_OPTION_COMBINE, step->node->attrs.along.combine);
}

/* Windows of the picks follow one another, which keeps duplicates in order between them. */
static void record_scatter(pt_vk_recorder *r)
{
    const pt_tensor *result = &r->launch->out->tensor;
    int first = r->step->node->attrs.along.axis;
    int64_t inner = pt_extent_of(result, first + index_count(r->step->node), result->rank);
    pt_tensor shape = picks_of(r);
    int64_t picks = pt_tensor_count(&shape);
    pt_vk_emit_check(r);

    pt_vk_dispatch d = begin_picker(r, MOVE, 0, result);
    d.operands[PICK_FAULT] = pt_vk_fault(r);
    d.args[PICK_ARG_PICKS] = (int32_t)picks;
    d.args[PICK_ARG_INNER] = (int32_t)inner;
    d.args[PICK_ARG_OUTER_STEP] = (int32_t)pt_extent_of(result, first, result->rank);
    for (int64_t done = 0; done < picks; done += SCATTER_WINDOW) {
        int64_t taken = pt_min(picks - done, SCATTER_WINDOW);
        d.args[PICK_ARG_FIRST] = (int32_t)done;
        d.args[PICK_ARG_TAKEN] = (int32_t)taken;
        pt_vk_emit_teams(r, &d, pt_extent_of(result, 0, first) * taken * inner, 1);
    }
}

const pt_vk_kernel pt_vk_scatter_kernel = {
    .claim = {"scatter", .strided = PT_VK_EVERY_INPUT << 2},
    .describe = describe_scatter,
    .record = record_scatter,
    .explain = explain,
};
