/* Matmuls of the same rows by weights of the same shape, as Q, K and V are: one dispatch computes
 * them as a batch. Each keeps its own weights and result, whose offsets are in the table. */
#include "graph/build.h"
#include "vulkan/kernels/joins.h"
#include "vulkan/kernels/matvec.h"
#include "vulkan/kernels/siblings.h"

static bool may_be_sibling(const pt_step *step)
{
    const pt_node *node = step->node;
    return node->op == PT_OP_MATMUL && pt_vk_is_plain_layer(node) && !node->map &&
           !node->in[PT_PRODUCT_W_ZERO] && step->last_reader != PT_READ_OUTSIDE &&
           pt_fewest_rows(node, PT_VK_FEW_ROWS + 1) > PT_VK_FEW_ROWS;
}

static bool are_siblings(const pt_step *a, const pt_step *b)
{
    if (!may_be_sibling(a) || !may_be_sibling(b))
        return false;
    const pt_value *w = a->node->in[PT_PRODUCT_W], *other = b->node->in[PT_PRODUCT_W];
    return a->node->in[PT_PRODUCT_X] == b->node->in[PT_PRODUCT_X] && w->dtype == other->dtype &&
           pt_shape_same(&w->shape, &other->shape) && a->claim.rounds == b->claim.rounds;
}

static size_t match(const pt_vk_device *device, const pt_step *steps, size_t count)
{
    (void)device;
    size_t joined = 1;
    while (joined < count && joined < PT_VK_MOST_SIBLINGS && are_siblings(steps, &steps[joined]))
        joined++;
    return joined > 1 ? joined : 0;
}

/* Which results are kept in halves is not known until the steps have been joined. */
static void describe(const pt_step *steps, pt_vk_step *members)
{
    bool are_alike = true;
    for (size_t i = 1; i < steps->joins; i++)
        are_alike &= steps[i].result_in_halves == steps->result_in_halves;
    if (are_alike)
        pt_vk_describe_siblings(members, steps->joins);
    for (size_t i = 0; i < steps->joins && !are_alike; i++)
        members[i].kernel->describe(&members[i]);
}

/* Makes one view of those that are present. False if no binding can hold them all. */
static bool span(const pt_vk_device *device, const pt_vk_view *views, size_t count,
                 pt_vk_spanned *all)
{
    size_t end = 0;
    *all = (pt_vk_spanned){.view.base = SIZE_MAX};
    for (const pt_vk_view *v = views; v < views + count; v++) {
        if (!v->buffer)
            continue;
        if (all->view.buffer && all->view.buffer != v->buffer)
            return false;
        size_t own_end =
            v->base + (size_t)pt_tensor_count(&v->tensor) * pt_dtype_size(v->tensor.dtype);
        end = own_end > end ? own_end : end;
        all->view = v->base < all->view.base ? *v : all->view;
    }
    for (size_t i = 0; i < count; i++)
        all->starts[i] =
            views[i].buffer
                ? (int32_t)((views[i].base - all->view.base) / pt_dtype_size(views[i].tensor.dtype))
                : -1;
    if (!all->view.buffer)
        return true;
    pteron_dtype dtype = all->view.tensor.dtype;
    int64_t length = (int64_t)((end - all->view.base) / pt_dtype_size(dtype));
    all->view.tensor = pt_tensor_dense(NULL, dtype, 1, &length);
    return end - all->view.base <= device->backend.max_buffer_size;
}

/* Of so many members from `first` on. The recorder ends at the join's head. */
static bool gather(pt_vk_recorder *r, size_t first, size_t count, pt_vk_siblings *siblings)
{
    const pt_launch *head = r->launch;
    pt_vk_view w[PT_VK_MOST_SIBLINGS], biases[PT_VK_MOST_SIBLINGS], results[PT_VK_MOST_SIBLINGS];
    for (size_t i = 0; i < count; i++) {
        pt_vk_enter_member(r, head, first + i);
        w[i] = pt_vk_input(r, PT_PRODUCT_W);
        biases[i] = pt_vk_input(r, PT_PRODUCT_BIAS);
        results[i] = pt_vk_result(r, 0);
    }
    pt_vk_enter_member(r, head, 0);
    siblings->count = count;
    return span(r->device, w, count, &siblings->w) &&
           span(r->device, biases, count, &siblings->bias) &&
           span(r->device, results, count, &siblings->result);
}

/* Those that lie too far apart take a dispatch each, and the same scratch in turn. */
static void record(pt_vk_recorder *r)
{
    const pt_launch *head = r->launch;
    size_t count = head->step->joins;
    bool has_siblings = r->step->siblings > 0;
    pt_vk_siblings siblings;
    if (has_siblings && gather(r, 0, count, &siblings)) {
        pt_vk_record_siblings(r, &siblings);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (!has_siblings) {
            pt_vk_record_member(r, head, i);
            continue;
        }
        gather(r, i, 1, &siblings);
        r->scratch_size = 0;
        pt_vk_record_siblings(r, &siblings);
    }
}

const pt_vk_join pt_vk_sibling_join = {"joined_matmuls", true, match, describe, record};
