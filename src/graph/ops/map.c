/* The map primitive, and the rule for a map that is another node's epilogue. */
#include "graph/ops/function.h"
#include "graph/ops/reference.h"
#include "graph/ops/rules.h"

#include <float.h>
#include <math.h>

/* ---- Checking a program ---- */

static bool is_set_before(const pt_map *map, uint32_t step, uint32_t number)
{
    if (number >= PT_MAP_FIRST_STEP)
        return number - PT_MAP_FIRST_STEP < step;
    if (number >= PT_MAP_FIRST_IMMEDIATE)
        return number - PT_MAP_FIRST_IMMEDIATE < map->immediate_count;
    return number < map->operand_count;
}

static void check_step(pt_graph *g, const pt_map *map, uint32_t index)
{
    const pt_map_step *step = &map->steps[index];
    if (!pt_check_between(g, step->fn, 0, PT_FN_COUNT - 1, "the function of a map's step"))
        return;
    pt_fn fn = (pt_fn)step->fn;
    pteron_dtype args[PT_COUNT(step->arg)];
    for (int i = 0; i < (int)PT_COUNT(args); i++) {
        if (i < pt_fn_arity(fn) ? !is_set_before(map, index, step->arg[i]) : step->arg[i] != 0) {
            pt_invalid(g, "step %" PRIu32 " of a map, %s, cannot have register %d as argument %d",
                       index, pt_fn_name(fn), step->arg[i], i);
            return;
        }
        args[i] = (pteron_dtype)map->dtypes[step->arg[i]];
    }
    pteron_dtype stated = (pteron_dtype)map->dtypes[PT_MAP_FIRST_STEP + index];
    pt_check_dtype(g, stated, pt_fn_infer(g, fn, args, stated), "the result of a map's step");
}

static bool check_program(pt_graph *g, const pt_map *map, pt_value *const *operands, uint32_t count)
{
    if (!pt_check_given(g, map, "the program of a map") ||
        !pt_check_all_given(g, operands, count, "an operand of a map") ||
        !pt_check_between(g, map->operand_count, count, count, "a map's count of operands") ||
        !pt_check_between(g, map->immediate_count, 0, PT_MAP_IMMEDIATES,
                          "a map's count of immediates") ||
        !pt_check_between(g, map->step_count, 1, PT_MAP_STEPS, "a map's count of steps"))
        return false;
    for (uint32_t i = 0; i < count; i++)
        pt_check_dtype(g, operands[i]->dtype, (pteron_dtype)map->dtypes[i], "an operand of a map");
    for (uint32_t i = 0; i < map->step_count; i++)
        check_step(g, map, i);
    return pt_graph_ok(g);
}

static void map_infer(pt_graph *g, pt_node *node)
{
    if (!check_program(g, node->map, node->in, node->input_count))
        return;
    pt_shape shape = node->in[0]->shape;
    for (uint32_t i = 1; i < node->input_count; i++) {
        if (pt_check_rank(g, node->in[i], shape.rank, shape.rank, "an operand of a map"))
            shape = pt_shape_broadcast(g, &shape, &node->in[i]->shape);
    }
    node->out->dtype = pt_map_dtype(node->map);
    node->out->shape = shape;
}

/* Seen as a matrix, an operand has one row or all of them. */
static void check_epilogue_operand(pt_graph *g, const pt_value *operand, const pt_shape *result)
{
    const char *subject = "an operand of an epilogue";
    if (!pt_check_broadcasts(g, operand, result, subject))
        return;
    int last = result->rank - 1;
    if (pt_int_is(pt_shape_product(g, &operand->shape, 0, last), 1))
        return;
    pt_shape all_rows = *result;
    all_rows.dim[last] = operand->shape.dim[last];
    pt_check_shape(g, operand, &all_rows, subject);
}

void pt_epilogue_infer(pt_graph *g, pt_node *node)
{
    uint32_t own = pt_op_row(node->op)->max_inputs;
    uint32_t count = node->map->operand_count;
    if (!pt_check_between(g, count, 1, PT_MAP_OPERANDS, "an epilogue's count of operands") ||
        !pt_check_dtype(g, node->out->dtype, PTERON_FLOAT32, "the result before an epilogue"))
        return;

    pt_value *operands[PT_MAP_OPERANDS] = {node->out};
    for (uint32_t i = 1; i < count; i++)
        operands[i] = node->in[own + i - 1];
    if (!check_program(g, node->map, operands, count))
        return;
    for (uint32_t i = 1; i < count; i++)
        check_epilogue_operand(g, operands[i], &node->out->shape);
    node->out->dtype = pt_map_dtype(node->map);
}

/* ---- Exact identities ---- */

/* An argument of a one-step map. NULL if it is an immediate. */
static pt_value *argument(const pt_node *node, int i)
{
    uint32_t number = node->map->steps[0].arg[i];
    return number < node->input_count ? node->in[number] : NULL;
}

static bool argument_is(const pt_node *node, int i, double wanted)
{
    const pt_value *x = argument(node, i);
    double number;
    return x && pt_is_uniform(x, &number) && number == wanted;
}

static bool holds_every_value(pteron_dtype wide, pteron_dtype narrow)
{
    if (pt_is_float(narrow))
        return pt_is_float(wide) && pteron_dtype_bits(wide) > pteron_dtype_bits(narrow);
    if (pt_is_float(wide)) {
        int digits = wide == PTERON_FLOAT64 ? DBL_MANT_DIG : FLT_MANT_DIG;
        return pteron_dtype_bits(narrow) <= (pt_is_half(wide) ? 8 : digits);
    }
    return narrow != PTERON_UINT64 && pt_dtype_min(wide) <= pt_dtype_min(narrow) &&
           pt_dtype_max(wide) >= pt_dtype_max(narrow);
}

static pt_value *simplify_cast(pt_graph *g, pt_value *a, pteron_dtype dtype)
{
    if (a->dtype == dtype)
        return a;
    pt_value *source = pt_is_one_step(a->node, PT_FN_CAST) ? argument(a->node, 0) : NULL;
    if (!source || !pt_shape_same(&source->shape, &a->shape) ||
        !holds_every_value(a->dtype, source->dtype))
        return NULL;
    return pt_cast(g, source, dtype);
}

/* The argument that the step leaves as it is, if there is one. */
static pt_value *unchanged_argument(const pt_node *node)
{
    static const struct {
        pt_fn fn;
        int kept;
        double neutral;
    } identities[] = {
        {PT_FN_ADD, 0, 0}, {PT_FN_ADD, 1, 0}, {PT_FN_SUB, 0, 0}, {PT_FN_MUL, 0, 1},
        {PT_FN_MUL, 1, 1}, {PT_FN_DIV, 0, 1}, {PT_FN_POW, 0, 1},
    };
    for (size_t i = 0; i < PT_COUNT(identities); i++) {
        if (pt_is_one_step(node, identities[i].fn) &&
            argument_is(node, 1 - identities[i].kept, identities[i].neutral))
            return argument(node, identities[i].kept);
    }
    bool unbounded = pt_is_one_step(node, PT_FN_CLAMP) && argument_is(node, 1, -INFINITY) &&
                     argument_is(node, 2, INFINITY);
    return unbounded ? argument(node, 0) : NULL;
}

static pt_value *map_simplify(pt_graph *g, const pt_node *node)
{
    pt_value *kept = unchanged_argument(node);
    pt_value *a = kept ? kept : argument(node, 0);
    if (!a || !pt_shape_same(&a->shape, &node->out->shape))
        return NULL;
    if (pt_is_one_step(node, PT_FN_CAST))
        return simplify_cast(g, a, node->out->dtype);
    if (pt_is_one_step(node, PT_FN_POW) && argument_is(node, 1, 2))
        return pt_mul(g, a, a);
    return kept;
}

/* ---- The reference ---- */

static pteron_status map_reference(const pt_node *node, const pt_tensor *in, const pt_tensor *out,
                                   pteron_error *err)
{
    (void)err;
    /* A NaN's bits would not survive being loaded as a number. */
    if (pt_is_one_step(node, PT_FN_BITCAST) && node->input_count == 1 && argument(node, 0) &&
        out->dtype != PTERON_BOOL) {
        pt_tensor_copy(in, pt_tensor_start(out));
        return PTERON_OK;
    }
    int64_t index[PT_MAX_RANK] = {0};
    do {
        pt_number operands[PT_MAP_OPERANDS];
        for (uint32_t i = 0; i < node->input_count; i++)
            operands[i] = pt_load_at(&in[i], index);
        pt_store_at(out, index, pt_map_evaluate(node->map, operands));
    } while (pt_index_next(index, out->shape, out->rank));
    return PTERON_OK;
}

const pt_op_info pt_op_map = {
    .name = "map",
    .min_inputs = 1,
    .max_inputs = PT_MAP_OPERANDS,
    .traits = PT_TRAIT_KERNEL,
    .infer = map_infer,
    .simplify = map_simplify,
    .reference = map_reference,
};
