#include "plan/forms.h"

#include "base/checked.h"

bool pt_reads_root(const pt_node *node, uint32_t first, const pt_value *root)
{
    for (uint32_t i = first; i < node->input_count; i++)
        if (node->in[i] && pt_root(node->in[i]) == root)
            return true;
    return false;
}

bool pt_is_pointwise(const pt_node *product)
{
    if (product->op == PT_OP_MATMUL)
        return true;
    const pt_window *window = &product->attrs.conv.window;
    for (int i = 0; i < product->out->shape.rank - 2; i++)
        if (window->size[i] != 1 || window->stride[i] != 1 || window->before[i] || window->after[i])
            return false;
    return product->attrs.conv.groups == 1;
}

static int64_t bound_on_rows(const pt_node *product, bool is_upper, int64_t enough)
{
    const pt_shape *out = &product->out->shape;
    int64_t rows = 1;
    for (int axis = product->op == PT_OP_CONV ? 0 : out->rank - 2; axis < out->rank - 1; axis++) {
        int64_t extent = is_upper ? out->dim[axis]->high : out->dim[axis]->low;
        rows = pt_min(rows * pt_min(pt_max(extent, 1), enough), enough);
    }
    return rows;
}

int64_t pt_fewest_rows(const pt_node *product, int64_t enough)
{
    return bound_on_rows(product, false, enough);
}

int64_t pt_most_rows(const pt_node *product, int64_t enough)
{
    return bound_on_rows(product, true, enough);
}

/* It reads all of the constant that they view, since a view's extents may not be known yet. */
bool pt_zeros_are_levels(const pt_value *levels, const pt_value *zeros)
{
    pt_tensor all;
    if (!zeros || !pt_constant_tensor(pt_root(zeros), &all))
        return true;
    double least = (double)pt_dtype_min(levels->dtype), most = (double)pt_dtype_max(levels->dtype);
    for (int64_t i = 0, count = pt_tensor_count(&all); i < count; i++) {
        double level = pt_tensor_load_real(&all, i);
        if (!(level >= least && level <= most))
            return false;
    }
    return true;
}
