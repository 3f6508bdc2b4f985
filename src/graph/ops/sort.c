/* Sort, which is top-k too. */
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

static void sort_infer(pt_graph *g, pt_node *node)
{
    const pt_value *x = node->in[0];
    int rank = x->shape.rank;
    if (!pt_check_class(g, x->dtype, PT_CLASS_COMPUTED, "the operand of sort") ||
        !pt_check_rank(g, x, 1, PT_MAX_RANK, "the operand of sort") ||
        !pt_check_between(g, node->shape.rank, rank, rank, "the rank of sort's result"))
        return;
    pt_shape shape = x->shape;
    shape.dim[rank - 1] = node->shape.dim[rank - 1];
    pt_require_range(g, shape.dim[rank - 1], pt_int_of(g, 0), x->shape.dim[rank - 1],
                     "the count of sorted elements to keep");
    node->output_count = 2;
    node->out[0].dtype = x->dtype;
    node->out[1].dtype = PTERON_INT64;
    node->out[0].shape = node->out[1].shape = shape;
}

/* The places in `row` of the elements that come first so far, with the last of them on top. It
 * lives in the result, so sorting needs no other memory. */
typedef struct heap {
    pt_row row;
    bool descending;
    int64_t *places;
    int64_t count;
} heap;

static bool is_below(pteron_dtype dtype, pt_number a, pt_number b)
{
    return pt_number_less(dtype, a, b) ||
           (pt_number_is_nan(dtype, b) && !pt_number_is_nan(dtype, a));
}

static bool comes_before(const heap *h, int64_t first, int64_t second)
{
    pt_number a = pt_row_load(h->row, first);
    pt_number b = pt_row_load(h->row, second);
    if (is_below(h->row.tensor->dtype, a, b))
        return !h->descending;
    if (is_below(h->row.tensor->dtype, b, a))
        return h->descending;
    return first < second;
}

/* Puts `place` in the slot, or as far below it as it belongs. */
static void sink(const heap *h, int64_t slot, int64_t place)
{
    for (int64_t child = 2 * slot + 1; child < h->count; slot = child, child = 2 * slot + 1) {
        if (child + 1 < h->count && comes_before(h, h->places[child], h->places[child + 1]))
            child++;
        if (comes_before(h, h->places[child], place))
            break;
        h->places[slot] = h->places[child];
    }
    h->places[slot] = place;
}

static void sort_places(heap h)
{
    for (int64_t slot = h.count - 1; slot >= 0; slot--)
        sink(&h, slot, slot);
    for (int64_t place = h.count; place < h.row.length; place++) {
        if (comes_before(&h, place, h.places[0]))
            sink(&h, 0, place);
    }
    while (--h.count > 0) {
        int64_t displaced = h.places[h.count];
        h.places[h.count] = h.places[0];
        sink(&h, 0, displaced);
    }
}

static pteron_status sort_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                    pteron_error *err)
{
    (void)err;
    int last = in->rank - 1;
    int64_t index[PT_MAX_RANK] = {0};
    do {
        pt_row from = pt_row_at(in, last, index);
        pt_row to = pt_row_at(&out[0], last, index);
        int64_t *places = (int64_t *)out[1].data + pt_tensor_position(&out[1], index);
        sort_places((heap){from, node->attrs.sort.descending, places, to.length});
        for (int64_t i = 0; i < to.length; i++)
            pt_row_store(to, i, pt_row_load(from, places[i]));
    } while (pt_row_next(in, last, index));
    return PTERON_OK;
}

const pt_op_info pt_op_sort = {
    .name = "sort",
    .min_inputs = 1,
    .max_inputs = 1,
    .traits = PT_TRAIT_KERNEL,
    .attrs_size = sizeof(pt_sort_attrs),
    .infer = sort_infer,
    .reference = sort_reference,
};

static pt_indexed sort(pt_graph *g, pt_value *x, int64_t axis, pt_int count, pt_sort_attrs attrs)
{
    pt_indexed sorted = {g->stand_in, g->stand_in};
    if (!pt_check_given(g, x, "the operand of sort") ||
        !pt_check_given(g, count, "the count of sorted elements to keep"))
        return sorted;
    pt_value *rows = pt_move_axis(g, pt_with_an_axis(g, x), axis, -1);
    pt_node spec = {.op = PT_OP_SORT, .shape = rows->shape, .attrs.sort = attrs};
    spec.shape.dim[pt_axis(g, -1, rows->shape.rank)] = count;
    pt_value *results = pt_emit_on(g, spec, rows);
    if (!pt_graph_ok(g))
        return sorted;
    sorted.values = pt_to_rank(g, pt_move_axis(g, &results[0], -1, axis), x->shape.rank);
    sorted.indices = pt_to_rank(g, pt_move_axis(g, &results[1], -1, axis), x->shape.rank);
    return sorted;
}

pt_indexed pt_sort(pt_graph *g, pt_value *x, int64_t axis, pt_int count, bool descending)
{
    return sort(g, x, axis, count, (pt_sort_attrs){descending, .unstable = false});
}

pt_indexed pt_top_k(pt_graph *g, pt_value *x, int64_t axis, pt_int count, bool descending)
{
    return sort(g, x, axis, count, (pt_sort_attrs){descending, .unstable = true});
}
