/* Copy, concat, pad and iota. The first three are each a few copies of one box to another. */
#include "cpu/kernel.h"
#include "cpu/strided.h"

typedef struct box_copy {
    const pt_tensor *to, *from; /* Only for their data. */
    int64_t to_offset, from_offset;
    size_t size;
    pt_grid grid;
} box_copy;

static void copy_blocks(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    const box_copy *s = state;
    for (int64_t i = first; i < end; i++) {
        pt_grid_block block = pt_grid_locate(&s->grid, i);
        pt_copy_matrix(pt_grid_matrix(&s->grid, &block, 0, s->to->data, s->to_offset),
                       pt_grid_matrix(&s->grid, &block, 1, s->from->data, s->from_offset),
                       block.rows, block.columns, s->size);
    }
}

/* Copies `view`, which lies in the memory of `from`, into the result from position `offset` on. */
static void record_box(pt_recorder *r, int64_t offset, const pt_tensor *from, const pt_tensor *view)
{
    int64_t count = pt_tensor_count(view);
    box_copy *s = count ? pt_record_allocate(r, 1, sizeof *s) : NULL;
    if (!s)
        return;
    *s = (box_copy){r->out,
                    from,
                    offset,
                    view->offset,
                    pt_dtype_size(r->out->dtype),
                    pt_grid_over(view->rank, view->shape)};
    pt_grid_add(&s->grid, r->out->stride);
    pt_grid_add(&s->grid, view->stride);
    pt_grid_plan(&s->grid);
    pt_record_job(r, copy_blocks, s, s->grid.blocks, (double)count * 0.2, 0);
}

static bool move_claim(const pt_node *node, pt_claim *claim)
{
    *claim = (pt_claim){pt_op_row(node->op)->name, .strided = PT_ALL_INPUTS};
    return true;
}

static void copy_record(pt_recorder *r, void *state)
{
    (void)state;
    record_box(r, 0, r->in, r->in);
}

static void concat_record(pt_recorder *r, void *state)
{
    (void)state;
    int axis = r->node->attrs.along.axis;
    int64_t offset = 0;
    for (const pt_tensor *part = r->in; part < r->in + r->node->input_count; part++) {
        record_box(r, offset, part, part);
        offset += part->shape[axis] * r->out->stride[axis];
    }
}

/* Fills `count` positions on one side of `inner`, the part of the result that is done so far. */
static void record_border(pt_recorder *r, const pt_tensor *inner, int axis, int64_t count,
                          bool is_after)
{
    pt_pad_mode mode = r->node->attrs.pad.mode;
    int64_t stride = inner->stride[axis], extent = inner->shape[axis];
    int64_t offset = inner->offset + (is_after ? extent : -count) * stride;
    pt_tensor view = *inner;
    view.shape[axis] = count;
    if (mode == PT_PAD_CONSTANT) {
        memset(view.stride, 0, sizeof view.stride);
        view.offset = r->in[1].offset;
        record_box(r, offset, &r->in[1], &view);
        return;
    }
    int64_t skips = mode == PT_PAD_REFLECT; /* The edge itself. */
    int64_t start = is_after ? extent - 1 - skips : mode == PT_PAD_EDGE ? 0 : count - 1 + skips;
    view.offset += start * stride;
    view.stride[axis] = mode == PT_PAD_EDGE ? 0 : -stride;
    record_box(r, offset, r->out, &view);
}

/* Places x, and then grows it by one axis at a time, from the last. */
static void pad_record(pt_recorder *r, void *state)
{
    (void)state;
    const int32_t *before = r->node->attrs.pad.before;
    pt_tensor inner = *r->out;
    for (int axis = 0; axis < inner.rank; axis++) {
        inner.shape[axis] = r->in->shape[axis];
        inner.offset += before[axis] * inner.stride[axis];
    }
    record_box(r, inner.offset, r->in, r->in);
    for (int axis = inner.rank - 1; axis >= 0; axis--) {
        int64_t after = r->out->shape[axis] - before[axis] - inner.shape[axis];
        record_border(r, &inner, axis, before[axis], false);
        record_border(r, &inner, axis, after, true);
        inner.shape[axis] = r->out->shape[axis];
        inner.offset -= before[axis] * inner.stride[axis];
    }
}

static void count_up(const void *state, int64_t first, int64_t end, void *workspace)
{
    (void)workspace;
    int64_t *out = ((const pt_tensor *)state)->data;
    for (int64_t i = first; i < end; i++)
        out[i] = i;
}

static void iota_record(pt_recorder *r, void *state)
{
    (void)state;
    pt_record_job(r, count_up, r->out, r->out->shape[0], (double)r->out->shape[0] * 0.3, 0);
}

const pt_kernel pt_kernel_copy = {move_claim, .record = copy_record};
const pt_kernel pt_kernel_concat = {move_claim, .record = concat_record};
const pt_kernel pt_kernel_pad = {move_claim, .record = pad_record};
const pt_kernel pt_kernel_iota = {move_claim, .record = iota_record};
