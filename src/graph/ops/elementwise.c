/* Building elementwise operations, each as a map of one step. */
#include "graph/ops/elementwise.h"

#include "graph/ops/function.h"
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

enum { MAX_ARITY = 3 };

pt_value *pt_map_one_step(pt_graph *g, pt_fn fn, pt_value *const *args, int count,
                          pteron_dtype asked)
{
    if (!pt_check_all_given(g, args, (size_t)count, "an operand"))
        return g->stand_in;
    if (count != pt_fn_arity(fn))
        return pt_invalid(g, "%s has %d operands, wanted %d", pt_fn_name(fn), count,
                          pt_fn_arity(fn));

    pt_shape shape = args[0]->shape;
    for (int i = 1; i < count; i++)
        shape = pt_shape_broadcast(g, &shape, &args[i]->shape);

    pt_map map = {.steps = {{(uint8_t)fn}}, .operand_count = (uint16_t)count, .step_count = 1};
    pt_value *in[MAX_ARITY];
    pteron_dtype dtypes[MAX_ARITY];
    for (int i = 0; i < count; i++) {
        in[i] = pt_to_rank(g, pt_broadcast_source(args[i]), shape.rank);
        dtypes[i] = args[i]->dtype;
        map.steps[0].arg[i] = (uint8_t)i;
        map.dtypes[i] = (uint8_t)dtypes[i];
    }
    map.dtypes[PT_MAP_FIRST_STEP] = (uint8_t)pt_fn_infer(g, fn, dtypes, asked);
    pt_node spec = {.op = PT_OP_MAP, .input_count = (uint32_t)count, .in = in, .map = &map};
    return pt_stretch(g, pt_emit(g, &spec), &shape);
}

pt_value *pt_unary(pt_graph *g, pt_fn fn, pt_value *a)
{
    return pt_map_one_step(g, fn, &a, 1, PTERON_NO_DTYPE);
}

pt_value *pt_binary(pt_graph *g, pt_fn fn, pt_value *a, pt_value *b)
{
    return pt_map_one_step(g, fn, (pt_value *[]){a, b}, 2, PTERON_NO_DTYPE);
}

pt_value *pt_ternary(pt_graph *g, pt_fn fn, pt_value *a, pt_value *b, pt_value *c)
{
    return pt_map_one_step(g, fn, (pt_value *[]){a, b, c}, 3, PTERON_NO_DTYPE);
}

pt_value *pt_binary_real(pt_graph *g, pt_fn fn, pt_value *a, double b)
{
    if (!pt_check_given(g, a, "an operand"))
        return g->stand_in;
    return pt_binary(g, fn, a, pt_real(g, a->dtype, b));
}

/* A bound beyond an integer type's range stops at the end of it, where a cast would wrap. */
static pt_value *clamp_bound(pt_graph *g, pteron_dtype dtype, double bound)
{
    if (!pt_is_float(dtype) && bound <= (double)pt_dtype_min(dtype))
        return pt_integer(g, dtype, pt_dtype_min(dtype));
    if (!pt_is_float(dtype) && bound >= (double)pt_dtype_max(dtype))
        return pt_integer(g, dtype, pt_combine_identity(PT_COMBINE_MIN, dtype).i);
    return pt_real(g, dtype, bound);
}

pt_value *pt_clamp(pt_graph *g, pt_value *a, double low, double high)
{
    if (!pt_check_given(g, a, "the operand of clamp"))
        return g->stand_in;
    pt_value *lowest = clamp_bound(g, a->dtype, low);
    return pt_ternary(g, PT_FN_CLAMP, a, lowest, clamp_bound(g, a->dtype, high));
}

static pt_value *convert(pt_graph *g, pt_fn fn, pt_value *a, pteron_dtype dtype)
{
    if (!pt_check_given(g, a, "the operand of a cast"))
        return g->stand_in;
    return a->dtype == dtype ? a : pt_map_one_step(g, fn, &a, 1, dtype);
}

pt_value *pt_cast(pt_graph *g, pt_value *a, pteron_dtype dtype)
{
    return convert(g, PT_FN_CAST, a, dtype);
}

pt_value *pt_bitcast(pt_graph *g, pt_value *a, pteron_dtype dtype)
{
    /* A bool must be 0 or 1, whatever the byte was. */
    bool byte_to_bool = a && dtype == PTERON_BOOL && pteron_dtype_bits(a->dtype) == 8;
    return convert(g, byte_to_bool ? PT_FN_CAST : PT_FN_BITCAST, a, dtype);
}

pt_value *pt_widen(pt_graph *g, pt_value *a)
{
    return pt_cast(g, a, a ? pt_compute_dtype(a->dtype) : PTERON_NO_DTYPE);
}
