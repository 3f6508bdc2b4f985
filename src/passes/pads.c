/* Taking a pad into the window of the conv or max pool that follows it. */
#include "passes/match.h"

#include <math.h>

enum { MAX_AMOUNT = 1024 }; /* Of a pad that is worth taking in. */

static bool fills_with(const pt_node *pad, double *fill)
{
    return pad->attrs.pad.mode == PT_PAD_CONSTANT && pt_is_uniform(pad->in[1], fill);
}

/* A conv pads with the real zero. */
static bool conv_pads_with(const pt_node *conv, double fill)
{
    const pt_value *zero = conv->in[PT_PRODUCT_X_ZERO];
    return !conv->attrs.conv.transposed && (zero ? pt_is_number(zero, fill) : fill == 0);
}

/* A max pool ignores its padding, which is the same if no element is below the fill. */
static bool pool_pads_with(const pt_node *pool, const pt_value *x, double fill)
{
    const pt_pool_attrs *attrs = &pool->attrs.pool;
    pt_value *const *clamp = pt_match(x, PT_FN_CLAMP);
    double lowest = pt_is_float(x->dtype) ? -INFINITY : (double)pt_dtype_min(x->dtype), low, high;
    if (clamp && pt_is_uniform(clamp[1], &low) && pt_is_uniform(clamp[2], &high))
        lowest = fmin(low, high);
    return attrs->combine == PT_COMBINE_MAX && !attrs->indices && !attrs->adaptive &&
           !attrs->ceil_mode && fill <= lowest;
}

/* Whether each window still holds an element, and not padding alone. */
static bool always_sees_input(const pt_window *window, int axis, pt_int extent)
{
    return window->dilation[axis] == 1 && extent->low > 0 &&
           window->before[axis] < window->size[axis] && window->after[axis] < window->size[axis];
}

/* Axis i of the node's input is axis order[i] of the pad. */
static bool widen(pt_graph *g, pt_node *node, const pt_node *pad, const int32_t *order)
{
    pt_window *window =
        node->op == PT_OP_CONV ? &node->attrs.conv.window : &node->attrs.pool.window;
    int last = pad->shape.rank - 1;
    for (int axis = 0; axis <= last; axis++) {
        pt_int extent = pad->in[0]->shape.dim[order[axis]];
        pt_int added = pt_int_sub(g, pad->shape.dim[order[axis]], extent);
        bool is_spatial = axis > 0 && axis < last;
        if (!pt_is_static(added) || added->offset > (is_spatial ? MAX_AMOUNT : 0))
            return false;
        if (!is_spatial)
            continue;
        if (window->before[axis - 1] > MAX_AMOUNT || window->after[axis - 1] > MAX_AMOUNT)
            return false;
        window->before[axis - 1] += pad->attrs.pad.before[order[axis]];
        window->after[axis - 1] += (int32_t)added->offset - pad->attrs.pad.before[order[axis]];
        if (node->op == PT_OP_POOL && !always_sees_input(window, axis - 1, extent))
            return false;
    }
    return window->padding == PT_PADDING_EXPLICIT;
}

static bool absorb_pad(pt_rewriter *r, const pt_node *old, pt_value **results)
{
    static const int32_t unmoved[PT_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (old->op != PT_OP_CONV && old->op != PT_OP_POOL)
        return false;
    const pt_node *pad = old->in[0]->node;
    const int32_t *order = unmoved;
    if (pad->op == PT_OP_TRANSPOSE) {
        order = pad->attrs.order;
        pad = pad->in[0]->node;
    }
    double fill;
    pt_node node = *old;
    if (pad->op != PT_OP_PAD || !fills_with(pad, &fill) ||
        !(old->op == PT_OP_CONV ? conv_pads_with(old, fill)
                                : pool_pads_with(old, pad->in[0], fill)) ||
        !widen(r->g, &node, pad, order))
        return false;
    pt_value *in[PT_PRODUCT_INPUTS];
    memcpy((void *)in, (const void *)old->in, old->input_count * sizeof(pt_value *));
    in[0] = pt_transpose(r->g, pad->in[0], order);
    node.in = in;
    *results = pt_emit(r->g, &node);
    return true;
}

void pt_absorb_pads(pt_graph *g)
{
    if (g->has_held[PT_OP_PAD])
        pt_rewrite(g, absorb_pad, NULL);
}
