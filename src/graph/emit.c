/* Adding a node: check it, infer its results, and look for something cheaper that is the same. */
#include "graph/emit.h"

#include "base/checked.h"
#include "graph/build.h"
#include "graph/constant.h"
#include "graph/op.h"

/* ---- Finding an equal node ---- */

/* The contents of a tiny constant, and the address of any other. */
static pt_bytes constant_identity(const pt_node *node)
{
    size_t size =
        pt_static_bytes(&(pt_value){.dtype = node->types->dtype, .shape = node->types->shape});
    if (size <= PT_TINY_CONSTANT)
        return (pt_bytes){node->data, size};
    return (pt_bytes){(const uint8_t *)&node->data, sizeof node->data};
}

static uint64_t hash_node(const pt_node *node)
{
    uint64_t hash = pt_hash(node->op, &node->attrs, pt_op_row(node->op)->attrs_size);
    hash = pt_hash(hash, (const void *)node->in, node->input_count * sizeof(pt_value *));
    hash = pt_hash(hash, (const void *)node->scalars, node->scalar_count * sizeof(pt_int));
    hash = pt_hash(hash, (const void *)node->shape.dim, (size_t)node->shape.rank * sizeof(pt_int));
    if (node->op == PT_OP_CONSTANT) {
        pt_bytes identity = constant_identity(node);
        return pt_hash(hash + node->types->dtype, identity.data, identity.size);
    }
    return node->map ? pt_hash(hash, node->map, sizeof *node->map) : hash;
}

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return size == 0 || memcmp(a, b, size) == 0;
}

static bool same_constant(const pt_node *a, const pt_node *b)
{
    if (a->types->dtype != b->types->dtype || !pt_shape_same(&a->types->shape, &b->types->shape))
        return false;
    pt_bytes identity = constant_identity(a);
    return same_bytes(identity.data, constant_identity(b).data, identity.size);
}

static bool can_stand_for(const void *item, const void *key)
{
    const pt_node *a = item, *b = key;
    if (!a->block->is_open || a->op != b->op || a->input_count != b->input_count ||
        a->scalar_count != b->scalar_count || !a->map != !b->map)
        return false;
    return same_bytes(&a->attrs, &b->attrs, pt_op_row(a->op)->attrs_size) &&
           same_bytes((const void *)a->in, (const void *)b->in,
                      a->input_count * sizeof(pt_value *)) &&
           same_bytes((const void *)a->scalars, (const void *)b->scalars,
                      a->scalar_count * sizeof(pt_int)) &&
           pt_shape_same(&a->shape, &b->shape) &&
           (!a->map || same_bytes(a->map, b->map, sizeof *a->map)) &&
           (a->op != PT_OP_CONSTANT || same_constant(a, b));
}

/* Most values have one reader, which the value itself remembers. Only the others go in the table,
 * where a large graph misses the cache at every look. */
static pt_node **first_reader_of(const pt_node *node)
{
    pt_value *newest = NULL;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->in[i] && (!newest || node->in[i]->id > newest->id))
            newest = node->in[i];
    return newest ? &newest->first_reader : NULL;
}

static pt_node *find_equal(const pt_graph *g, const pt_node *spec)
{
    pt_node **first = first_reader_of(spec);
    if (first && (!*first || can_stand_for(*first, spec)))
        return *first;
    return pt_table_find(&g->nodes, hash_node(spec), can_stand_for, spec);
}

static void remember(pt_graph *g, pt_node *node)
{
    pt_node **first = first_reader_of(node);
    if (first && !*first)
        *first = node;
    else
        pt_graph_check_memory(g, pt_table_add(&g->nodes, &g->arena, hash_node(node), node));
}

/* ---- Inference ---- */

static bool check_inputs(pt_graph *g, const pt_node *node)
{
    const pt_op_info *row = pt_op_row(node->op);
    uint32_t least = row->min_inputs, most = row->max_inputs;
    if (row->traits & PT_TRAIT_EPILOGUE)
        least = most = most + (node->map ? node->map->operand_count - 1U : 0);
    if (node->input_count < least || node->input_count > most)
        pt_invalid(g, "%s has %u inputs, wanted %u", row->name, node->input_count,
                   node->input_count < least ? least : most);
    for (uint32_t i = 0; i < node->input_count && pt_graph_ok(g); i++) {
        const pt_value *v = node->in[i];
        if (!v && (i < row->min_inputs || i >= row->max_inputs || row->max_inputs == PT_MANY))
            pt_invalid(g, "%s lacks input %u", row->name, i);
        else if (v && (!v->node->block || !v->node->block->is_open))
            pt_invalid(g, "input %u of %s is used outside the branch that computes it", i,
                       row->name);
    }
    return pt_graph_ok(g);
}

/* Whether the extents are all static. The static ones must fit the limit by themselves. */
static bool check_extents(pt_graph *g, pt_value *v)
{
    int64_t extents[PT_MAX_RANK];
    size_t bytes;
    bool is_static = true;
    for (int axis = 0; axis < PT_MAX_RANK; axis++) {
        if (axis >= v->shape.rank)
            v->shape.dim[axis] = g->one;
        pt_int extent = v->shape.dim[axis];
        pt_require_at_least(g, extent, 0, "an extent");
        is_static &= pt_is_static(extent);
        extents[axis] = pt_is_static(extent) ? extent->offset : 1;
    }
    if (!pteron_dtype_bits(v->dtype) || pt_is_complex(v->dtype))
        pt_invalid(g, "a value cannot have the dtype %s", pteron_dtype_name(v->dtype));
    else if (!pt_dense_bytes(v->dtype, v->shape.rank, extents, &bytes) ||
             (uint64_t)bytes > PT_MAX_TENSOR_BYTES)
        pt_unsupported(g, "the tensor %s is larger than the limit of %" PRId64 " bytes",
                       pt_value_text(v).text, PT_MAX_TENSOR_BYTES);
    return is_static;
}

static bool has_fixed_inputs(const pt_node *node)
{
    bool fixed = node->op == PT_OP_CONSTANT || pt_has_trait(node, PT_TRAIT_KERNEL | PT_TRAIT_VIEW);
    for (uint32_t i = 0; i < node->input_count; i++)
        fixed &= !node->in[i] || node->in[i]->is_fixed;
    for (uint32_t i = 0; i < node->scalar_count; i++)
        fixed &= pt_is_static(node->scalars[i]);
    return fixed;
}

/* A few bytes of a file can describe such a tensor, and every run would have to compute it. */
static void check_fixed_size(pt_graph *g, const pt_value *v)
{
    if (v->is_fixed && !v->layout && v->node->op != PT_OP_CONSTANT && pt_graph_ok(g) &&
        (uint64_t)pt_static_bytes(v) > PT_MAX_FIXED_BYTES)
        pt_unsupported(g,
                       "the constant %s is larger than the limit of %" PRId64 " bytes for folding",
                       pt_value_text(v).text, PT_MAX_FIXED_BYTES);
}

bool pt_infer(pt_graph *g, pt_node *node)
{
    if (!check_inputs(g, node))
        return false;
    if (node->types) {
        for (uint32_t i = 0; i < node->output_count; i++)
            node->out[i] = (pt_value){.dtype = node->types[i].dtype, .shape = node->types[i].shape};
    } else {
        node->output_count = 1;
    }
    pt_op_row(node->op)->infer(g, node);
    if (pt_graph_ok(g) && node->map && pt_has_trait(node, PT_TRAIT_EPILOGUE))
        pt_epilogue_infer(g, node);

    bool fixed = has_fixed_inputs(node);
    for (uint32_t i = 0; i < node->output_count && pt_graph_ok(g); i++) {
        node->out[i].node = node;
        node->out[i].is_fixed = check_extents(g, &node->out[i]) && fixed;
        check_fixed_size(g, &node->out[i]);
    }
    return pt_graph_ok(g);
}

/* ---- Adding ---- */

static int64_t static_count(const pt_value *v)
{
    pt_tensor t = pt_value_tensor(v, NULL);
    return pt_tensor_count(&t);
}

/* A small quantized weight must stay one, or the integer kernels would not find it. */
static bool folds_at_once(const pt_node *node)
{
    if (node->output_count != 1 || !pt_can_fold(node))
        return false;
    bool dequantizes = node->op == PT_OP_MAP && node->map->steps[0].fn == PT_FN_DEQUANTIZE;
    bool is_small = static_count(node->out) <= (dequantizes ? 1 : PT_SMALL_CONSTANT);
    for (uint32_t i = 0; i < node->input_count; i++)
        is_small &= !node->in[i] || static_count(node->in[i]) <= PT_SMALL_CONSTANT;
    return is_small;
}

static pt_value *cheaper_form(pt_graph *g, const pt_node *node)
{
    const pt_op_info *row = pt_op_row(node->op);
    pt_value *results[PT_MAX_KERNEL_RESULTS] = {row->simplify ? row->simplify(g, node) : NULL};
    if (results[0])
        return results[0];
    /* A fold that fails is left for the run, which may never reach it. */
    return folds_at_once(node) && pt_fold(g, node, results) ? results[0] : NULL;
}

static void *copy_of(pt_graph *g, const void *items, size_t count, size_t size)
{
    void *copy = items ? pt_arena_copy(&g->arena, items, count * size) : NULL;
    pt_graph_check_memory(g, copy || !items);
    return copy;
}

static pt_node *append(pt_graph *g, const pt_node *draft)
{
    if (g->node_count == PT_MAX_NODES)
        pt_unsupported(g, "the graph has more than the limit of %u nodes", PT_MAX_NODES);
    pt_node *node = copy_of(g, draft, 1, sizeof *node);
    if (!node)
        return NULL;
    node->in =
        (pt_value **)copy_of(g, (const void *)draft->in, draft->input_count, sizeof(pt_value *));
    node->out = copy_of(g, draft->out, draft->output_count, sizeof(pt_value));
    node->scalars = (const pt_int *)copy_of(g, (const void *)draft->scalars, draft->scalar_count,
                                            sizeof(pt_int));
    node->types = copy_of(g, draft->types, draft->output_count, sizeof(pt_type));
    node->map = copy_of(g, draft->map, 1, sizeof(pt_map));
    if (!pt_graph_ok(g))
        return NULL;
    for (uint32_t i = 0; i < node->output_count; i++) {
        node->out[i].node = node;
        node->out[i].id = g->value_count++;
        node->out[i].first_reader = NULL;
    }
    g->node_count++;
    g->has_held[node->op] = true;
    node->origin = g->origin;
    node->block = g->block;
    node->previous = g->block->last;
    node->next = NULL;
    *(node->previous ? &node->previous->next : &g->block->first) = node;
    return g->block->last = node;
}

static pt_value *first_result(pt_graph *g, const pt_node *node)
{
    return node && node->output_count ? node->out : g->stand_in;
}

pt_value *pt_emit(pt_graph *g, const pt_node *spec)
{
    if (!pt_graph_ok(g))
        return g->stand_in;
    bool is_shared = !pt_has_trait(spec, PT_TRAIT_UNIQUE);
    pt_node *node = is_shared ? find_equal(g, spec) : NULL;
    if (node)
        return first_result(g, node);

    pt_value few[PT_MAX_KERNEL_RESULTS] = {0};
    pt_node draft = *spec;
    bool has_many = spec->types && spec->output_count > PT_COUNT(few);
    draft.out = has_many ? PT_SCRATCH(g, pt_value, spec->output_count) : few;
    if (!draft.out || !pt_infer(g, &draft))
        return g->stand_in;
    pt_value *cheaper = cheaper_form(g, &draft);
    if (cheaper)
        return cheaper;

    node = append(g, &draft);
    if (node && is_shared)
        remember(g, node);
    return first_result(g, node);
}
