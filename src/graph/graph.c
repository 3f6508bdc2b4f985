/* A graph's life: importing it, failing it, sweeping it and freeing it. */
#include "graph/constant.h"
#include "graph/op.h"

enum { MAX_IMPORT_ROUNDS = 12 };

pt_value *pt_graph_fail(pt_graph *g, pteron_status status, const char *format, ...)
{
    if (pt_graph_ok(g)) {
        va_list args;
        va_start(args, format);
        pt_error_vset(&g->error, status, format, args);
        va_end(args);
        if (*g->origin)
            pt_error_prefix(&g->error, "%s", g->origin);
    }
    return g->stand_in;
}

bool pt_graph_check_memory(pt_graph *g, bool got)
{
    if (!got)
        pt_graph_fail(g, PTERON_NO_MEMORY, "out of memory while building the graph");
    return got;
}

void *pt_graph_allocate(pt_graph *g, pt_arena *arena, size_t count, size_t size)
{
    void *memory = pt_arena_allocate(arena, count, size);
    pt_graph_check_memory(g, memory != NULL);
    return memory;
}

void pt_graph_at(pt_graph *g, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *origin = pt_arena_vformat(&g->keep, format, args);
    va_end(args);
    if (pt_graph_check_memory(g, origin != NULL))
        g->origin = origin;
}

void pt_graph_note_operator(pt_graph *g, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pt_file_operator op = {pt_arena_vformat(&g->arena, format, args), g->origin, g->delegate};
    va_end(args);
    pt_graph_check_memory(g, op.name && PT_PUSH(&g->arena, &g->operators, op));
}

/* A constant zero that belongs to no block. */
static pt_value *make_stand_in(pt_graph *g)
{
    static const float zero = 0;
    pt_value *v = PT_KEEP(g, pt_value, 1);
    pt_node *node = PT_KEEP(g, pt_node, 1);
    if (!v || !node)
        return NULL;
    *node = (pt_node){.op = PT_OP_CONSTANT, .output_count = 1, .out = v, .data = &zero};
    node->origin = "";
    *v = (pt_value){.node = node, .dtype = PTERON_FLOAT32, .is_fixed = true};
    for (int axis = 0; axis < PT_MAX_RANK; axis++)
        v->shape.dim[axis] = g->one;
    return v;
}

static pt_graph *make_empty(const pteron_allocator *allocator)
{
    pt_graph *g = pt_allocate_zeroed(allocator, 1, sizeof *g);
    if (!g)
        return NULL;
    g->arena.allocator = g->keep.allocator = *allocator;
    g->origin = "";
    g->one = pt_int_of(g, 1);
    g->stand_in = make_stand_in(g);
    g->body = g->block = PT_SCRATCH(g, pt_block, 1);
    if (!g->body || !pt_graph_ok(g)) {
        pt_graph_free(g);
        return NULL;
    }
    g->body->is_open = true;
    return g;
}

pteron_status pt_graph_create(const pteron_allocator *allocator,
                              void (*import)(pt_graph *g, const void *context), const void *context,
                              pt_graph **out, pteron_error *err)
{
    pt_graph *g = NULL;
    *out = NULL;
    for (int round = 1; !g || (g->has_learned && g->error.status != PTERON_NO_MEMORY); round++) {
        pt_graph *earlier = g;
        g = make_empty(allocator);
        if (g) {
            g->earlier = earlier;
            g->may_learn = round < MAX_IMPORT_ROUNDS;
            import(g, context);
            g->earlier = NULL;
            g->may_learn = false;
        }
        pt_graph_free(earlier);
        if (!g)
            return pt_fail_memory(err, sizeof *g);
    }
    pteron_status status = pt_graph_verify(g, err);
    if (status == PTERON_OK)
        *out = g;
    else
        pt_graph_free(g);
    return status;
}

void pt_graph_free(pt_graph *g)
{
    if (!g)
        return;
    pteron_allocator allocator = g->keep.allocator;
    pt_blobs_sweep(g);
    pt_arena_free(&g->arena);
    pt_arena_free(&g->keep);
    pt_release(&allocator, g);
}

/* ---- Sweeping ---- */

static void clear_uses(pt_block *block)
{
    PT_EACH_NODE(node, block) {
        for (uint32_t i = 0; i < node->output_count; i++) {
            node->out[i].uses = 0;
            node->out[i].first_reader = NULL; /* It may be about to be unlinked. */
        }
        for (size_t i = 0; i < PT_COUNT(node->blocks) && node->blocks[i]; i++)
            clear_uses(node->blocks[i]);
    }
}

static void use(pt_value *v)
{
    v->uses++;
    if (v->layout)
        v->layout->root->uses++;
}

static void use_inputs(const pt_node *node)
{
    if (node->output_count && node->out->layout) {
        /* A view is no reader. It only keeps alive the view that it was made from. */
        node->in[0]->uses += node->in[0]->layout != NULL;
        return;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        /* Only a map's repeats matter to fusion, and a map has few inputs. */
        bool repeated = false;
        for (uint32_t j = 0; j < i && node->op == PT_OP_MAP; j++)
            repeated |= node->in[j] == node->in[i];
        if (node->in[i] && !repeated)
            use(node->in[i]);
    }
}

static bool is_needed(const pt_node *node)
{
    bool needed = pt_has_trait(node, PT_TRAIT_EFFECT);
    for (uint32_t i = 0; i < node->output_count; i++)
        needed |= node->out[i].uses != 0;
    return needed;
}

static void sweep_block(pt_block *block)
{
    for (size_t i = 0; i < block->results.count; i++)
        use(block->results.at[i]);
    for (pt_node *node = block->last; node; node = node->previous) {
        if (!is_needed(node)) {
            *(node->previous ? &node->previous->next : &block->first) = node->next;
            *(node->next ? &node->next->previous : &block->last) = node->previous;
            continue;
        }
        use_inputs(node);
        pt_blob_mark(node->blob);
        for (size_t i = 0; i < PT_COUNT(node->blocks) && node->blocks[i]; i++)
            sweep_block(node->blocks[i]);
    }
}

void pt_graph_sweep(pt_graph *g)
{
    g->nodes = (pt_table){0}; /* It may hold what is about to be unlinked. */
    clear_uses(g->body);
    sweep_block(g->body);
    pt_blobs_sweep(g);
}
