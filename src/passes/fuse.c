/* Fusion: chains of maps become one map, and then a map becomes the epilogue of what it reads. */
#include "passes/match.h"

enum { MAX_ROUNDS = 4 };

/* ---- Writing a program ---- */

typedef struct program {
    pt_map map;
    pt_value *operands[PT_MAP_OPERANDS];
    bool is_too_long;
} program;

static uint8_t overflow(program *p)
{
    p->is_too_long = true;
    return 0;
}

static uint8_t add_immediate(program *p, pteron_dtype dtype, pt_number number)
{
    pt_map *map = &p->map;
    uint32_t i = 0;
    while (i < map->immediate_count &&
           (map->immediates[i].i != number.i || map->dtypes[PT_MAP_FIRST_IMMEDIATE + i] != dtype))
        i++;
    if (i == PT_MAP_IMMEDIATES)
        return overflow(p);
    map->immediate_count += i == map->immediate_count;
    map->immediates[i] = number;
    map->dtypes[PT_MAP_FIRST_IMMEDIATE + i] = (uint8_t)dtype;
    return (uint8_t)(PT_MAP_FIRST_IMMEDIATE + i);
}

static uint8_t add_tensor(program *p, pt_value *v)
{
    uint8_t i = 0;
    while (i < p->map.operand_count && p->operands[i] != v)
        i++;
    if (i == PT_MAP_OPERANDS)
        return overflow(p);
    p->map.operand_count += i == p->map.operand_count;
    p->map.dtypes[i] = (uint8_t)v->dtype;
    p->operands[i] = v;
    return i;
}

static bool can_be_immediate(const pt_value *v)
{
    double number;
    return v->dtype == pt_compute_dtype(v->dtype) && pt_is_uniform(v, &number);
}

/* NULL is an operand that could not be brought to the program's shape. */
static uint8_t add_operand(program *p, pt_value *v)
{
    pt_tensor t;
    if (v && can_be_immediate(v) && pt_constant_tensor(pt_root(v), &t))
        return add_immediate(p, v->dtype, pt_tensor_load(&t, 0));
    return v ? add_tensor(p, v) : overflow(p);
}

static uint8_t add_step(program *p, pt_map_step step, uint8_t dtype)
{
    pt_map *map = &p->map;
    uint32_t i = 0;
    while (i < map->step_count && (memcmp(&map->steps[i], &step, sizeof step) != 0 ||
                                   map->dtypes[PT_MAP_FIRST_STEP + i] != dtype))
        i++;
    if (i == PT_MAP_STEPS)
        return overflow(p);
    map->step_count += i == map->step_count;
    map->steps[i] = step;
    map->dtypes[PT_MAP_FIRST_STEP + i] = dtype;
    return (uint8_t)(PT_MAP_FIRST_STEP + i);
}

/* Appends the steps of a map node or of an epilogue, to work at `shape`, and returns the register
 * of their result. Where they read `given`, or the sums before an epilogue, they read `instead`. */
static uint8_t append(pt_graph *g, program *p, const pt_node *node, const pt_shape *shape,
                      const pt_value *given, uint8_t instead)
{
    const pt_map *map = node->map;
    pt_value *const *operands = node->in + node->input_count - map->operand_count;
    uint8_t registers[PT_MAP_REGISTERS] = {instead};
    for (uint32_t i = node->op != PT_OP_MAP; i < map->operand_count; i++)
        registers[i] = operands[i] == given
                           ? instead
                           : add_operand(p, pt_refit(g, operands[i], &node->out->shape, shape));
    for (uint32_t i = 0; i < map->immediate_count; i++)
        registers[PT_MAP_FIRST_IMMEDIATE + i] = add_immediate(
            p, (pteron_dtype)map->dtypes[PT_MAP_FIRST_IMMEDIATE + i], map->immediates[i]);
    for (uint32_t i = 0; i < map->step_count; i++) {
        pt_map_step step = map->steps[i];
        for (int arg = 0; arg < pt_fn_arity((pt_fn)step.fn); arg++)
            step.arg[arg] = registers[step.arg[arg]];
        registers[PT_MAP_FIRST_STEP + i] = add_step(p, step, map->dtypes[PT_MAP_FIRST_STEP + i]);
    }
    return registers[PT_MAP_FIRST_STEP + map->step_count - 1];
}

static bool is_complete(const program *p, uint8_t result)
{
    return !p->is_too_long && p->map.operand_count &&
           result + 1U == PT_MAP_FIRST_STEP + p->map.step_count;
}

/* The operand's root, if the map reads each of its elements once, in order. */
static pt_value *read_in_full(const pt_node *map, uint32_t input)
{
    const pt_value *v = map->in[input];
    return pt_is_whole(v) && pt_shape_same(&v->shape, &map->out->shape) ? pt_root(v) : NULL;
}

static bool takes_epilogue(const pt_graph *g, const pt_value *v)
{
    return v && pt_has_trait(v->node, PT_TRAIT_EPILOGUE) && pt_can_absorb(g, v) &&
           (v->node->map || v->dtype == PTERON_FLOAT32);
}

/* ---- Maps into maps ---- */

/* Such a map is better off as an epilogue, where the wide result is never stored. */
static bool narrows_a_product(const pt_graph *g, const pt_node *map)
{
    bool reads_product = false;
    for (uint32_t i = 0; i < map->input_count; i++)
        reads_product |= takes_epilogue(g, read_in_full(map, i));
    return reads_product && pt_is_integer(map->out->dtype);
}

/* Doing this again in each reader costs less than reading its wider result. */
static bool only_widens(const pt_node *map)
{
    return map->input_count == 1 &&
           (pt_is_one_step(map, PT_FN_CAST) || pt_is_one_step(map, PT_FN_DEQUANTIZE)) &&
           pteron_dtype_bits(map->in[0]->dtype) < pteron_dtype_bits(map->out->dtype);
}

/* The node with the map that makes `operand` inlined, if that is not NULL, and with its uniform
 * operands made immediates. NULL if one map cannot hold it all. */
static pt_value *inline_operand(pt_graph *g, const pt_node *node, const pt_value *operand)
{
    program p = {0};
    const pt_shape *shape = &node->out->shape;
    uint8_t inner = operand ? append(g, &p, pt_root(operand)->node, shape, NULL, 0) : 0;
    if (!is_complete(&p, append(g, &p, node, shape, operand, inner)))
        return NULL;
    pt_node spec = {PT_OP_MAP, p.map.operand_count, .in = p.operands, .map = &p.map};
    return pt_broadcast(g, pt_emit(g, &spec), shape);
}

static pt_value *fuse_once(pt_graph *g, const pt_node *node)
{
    pt_value *fused = NULL;
    for (uint32_t i = 0; i < node->input_count && !fused; i++) {
        const pt_value *root = read_in_full(node, i);
        if (can_be_immediate(node->in[i]))
            fused = inline_operand(g, node, NULL);
        else if (root && root->node->op == PT_OP_MAP &&
                 (pt_can_absorb(g, root) || only_widens(root->node)) &&
                 !narrows_a_product(g, root->node))
            fused = inline_operand(g, node, node->in[i]);
    }
    return fused;
}

static bool fuse_map(pt_rewriter *r, const pt_node *node, pt_value **results)
{
    *results = NULL;
    for (int turn = 0; turn < PT_MAP_STEPS && node->op == PT_OP_MAP; turn++) {
        pt_value *fused = fuse_once(r->g, node);
        if (!fused)
            break;
        *results = fused;
        node = fused->node;
    }
    return *results != NULL;
}

/* A value that two maps read has one reader once those are fused, which the next round sees. */
void pt_fuse_maps(pt_graph *g)
{
    for (int round = 0; round < MAX_ROUNDS && pt_rewrite(g, fuse_map, NULL); round++)
        continue;
}

/* ---- Maps into epilogues ---- */

static bool suits_epilogue(pt_graph *g, const program *p, const pt_shape *shape)
{
    int last = shape->rank - 1;
    for (uint32_t i = 1; i < p->map.operand_count; i++) {
        pt_shape rows = p->operands[i]->shape;
        bool has_one_row = pt_int_is(pt_shape_product(g, &rows, 0, last), 1);
        rows.dim[last] = shape->dim[last];
        if (pt_is_packed(p->operands[i]->dtype) || !(has_one_row || pt_shape_same(&rows, shape)))
            return false;
    }
    /* A GPU lacks float64, and would have to give up the whole product for it. */
    return !memchr(p->map.dtypes, PTERON_FLOAT64, sizeof p->map.dtypes);
}

static pt_value *as_epilogue(pt_graph *g, const pt_node *map, const pt_value *operand)
{
    pt_value *result = pt_root(operand), *in[PT_PRODUCT_INPUTS + PT_MAP_OPERANDS];
    pt_node node = *result->node;
    program p = {0};
    uint8_t last = add_tensor(&p, &(pt_value){.dtype = PTERON_FLOAT32});
    if (node.map)
        last = append(g, &p, &node, &result->shape, NULL, last);
    last = append(g, &p, map, &result->shape, operand, last);
    if (!is_complete(&p, last) || !suits_epilogue(g, &p, &result->shape))
        return NULL;
    node.input_count = pt_op_row(node.op)->max_inputs;
    memcpy((void *)in, (const void *)node.in, node.input_count * sizeof(pt_value *));
    for (uint32_t i = 1; i < p.map.operand_count; i++)
        in[node.input_count++] = p.operands[i];
    node.in = in;
    node.map = &p.map;
    g->origin = node.origin;
    return pt_reshape(g, pt_emit(g, &node), &map->out->shape);
}

/* Whether a node reads what others do too, as a shortcut beside a block of layers does. */
static bool branches_off(const pt_node *node)
{
    return pt_root(node->in[0])->uses > 1;
}

/* A shortcut that is left alone need not wait for its block. Otherwise the later takes the
 * epilogue, so that the order of the work stays. */
static bool is_better_host(const pt_value *v, const pt_value *other)
{
    bool is_shortcut = branches_off(v->node);
    return is_shortcut != branches_off(other->node) ? !is_shortcut : v->id > other->id;
}

static bool fuse_epilogue(pt_rewriter *r, const pt_node *node, pt_value **results)
{
    const pt_value *best = NULL;
    for (uint32_t i = 0; node->op == PT_OP_MAP && i < node->input_count; i++) {
        const pt_value *root = read_in_full(node, i);
        if (takes_epilogue(r->g, root) && (!best || is_better_host(root, pt_root(best))))
            best = node->in[i];
    }
    *results = best ? as_epilogue(r->g, node, best) : NULL;
    return *results != NULL;
}

void pt_fuse_epilogues(pt_graph *g)
{
    pt_rewrite(g, fuse_epilogue, NULL);
}
