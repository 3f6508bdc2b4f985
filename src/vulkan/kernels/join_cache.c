/* RoPE joined with the scatter that writes its result to a cache, for one token at a time. Other
 * such steps may stand between the two, as those of the queries and the values do. */
#include "base/checked.h"
#include "vulkan/kernels/joins.h"

enum { CACHE, UPDATES, INDEX, SCATTER_INPUTS };
enum { MOST_BETWEEN = 4 };
enum { ROTATE = PT_VK_PASSES - 1 }; /* A pass of the scatter's, which has fewer of its own. */

static bool may_stand_between(const pt_node *node)
{
    return node->op == PT_OP_ROPE || node->op == PT_OP_SCATTER || node->op == PT_OP_COPY;
}

static bool writes_one_place(const pt_node *scatter)
{
    if (scatter->op != PT_OP_SCATTER || scatter->input_count != SCATTER_INPUTS ||
        scatter->attrs.along.combine != PT_COMBINE_SET)
        return false;
    const pt_shape *index = &scatter->in[INDEX]->shape;
    bool may_be_one = true;
    for (int axis = 0; axis < index->rank; axis++)
        may_be_one &= index->dim[axis]->low <= 1;
    return may_be_one;
}

/* The RoPE comes to read its inputs later, by when a scatter may have written to state. */
static bool reads_state(const pt_node *rope)
{
    bool reads = false;
    for (uint32_t i = 0; i < rope->input_count; i++) {
        pt_op source = pt_root(rope->in[i])->node->op;
        reads |= source == PT_OP_STATE_READ || source == PT_OP_SCATTER;
    }
    return reads;
}

/* The scatter is the RoPE's only reader. If it takes a transpose, a copy comes just before it. */
static size_t match(const pt_vk_device *device, const pt_step *steps, size_t count)
{
    (void)device;
    const pt_node *rope = steps->node;
    size_t last = steps->last_reader;
    if (rope->op != PT_OP_ROPE || rope->out->uses != 1 || last > MOST_BETWEEN + 1 ||
        reads_state(rope))
        return 0;
    size_t scatter = last + (last < count && steps[last].node->op == PT_OP_COPY);
    if (scatter >= count || !writes_one_place(steps[scatter].node) ||
        pt_root(steps[scatter].node->in[UPDATES]) != rope->out)
        return 0;
    for (size_t i = 1; i < last; i++) {
        if (!may_stand_between(steps[i].node))
            return 0;
    }
    return scatter + 1;
}

static void describe(const pt_step *steps, pt_vk_step *prepared)
{
    pt_vk_step *scatter = &prepared[steps->joins - 1];
    pt_vk_pass *pass = pt_vk_add_pass(scatter, ROTATE, PT_VK_ROPE_SCATTER, PTERON_FLOAT32);
    pt_vk_declare(pass, ROPE_FAULT, PTERON_UINT32);
    pt_vk_declare_input(scatter, pass, ROPE_INDEX, INDEX);
    pt_vk_declare_rope(scatter, pass, prepared);
}

static void emit_rotation(pt_vk_recorder *r, const pt_tensor *rotated)
{
    const pt_tensor *cache = &r->launch->out->tensor;
    int axis = r->step->node->attrs.along.axis;
    pt_vk_emit_check(r);
    pt_vk_dispatch d = pt_vk_begin(r, ROTATE);
    d.operands[ROPE_FAULT] = pt_vk_fault(r);
    pt_vk_set_rope(&d, rotated);
    d.args[ROPE_ARG_PLACES] = (int32_t)cache->shape[axis];
    d.args[ROPE_ARG_INNER] = (int32_t)pt_extent_of(cache, axis + 1, cache->rank);
    pt_vk_emit_teams(r, &d, pt_tensor_count(rotated), 1);
}

/* With one token, a transpose of tokens and heads moves nothing. */
static void record(pt_vk_recorder *r)
{
    const pt_launch *first = r->launch;
    size_t last = first->step->joins - 1, reader = first->step->last_reader;
    const pt_tensor *rotated = &first->out->tensor;
    const pt_tensor *updates = &first[reader].in[reader == last ? UPDATES : 0].tensor;
    bool is_joined = pt_tensor_count(&first[last].in[INDEX].tensor) == 1 &&
                     pt_tensor_count(&first[last].out->tensor) > 0 && pt_tensor_is_dense(updates) &&
                     pt_tensor_count(updates) == pt_tensor_count(rotated);
    for (size_t i = is_joined; i < (is_joined ? reader : last + 1); i++)
        pt_vk_record_member(r, first, i);
    if (!is_joined)
        return;
    pt_vk_enter_member(r, first, last);
    emit_rotation(r, rotated);
}

const pt_vk_join pt_vk_cache_join = {"joined_rope", false, match, describe, record};
