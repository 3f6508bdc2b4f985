/* The graph: one method of a model, as typed values in SSA form.
 *
 * A graph is its own builder, and its first failure sticks: from then on every builder function
 * does nothing and returns a harmless stand-in, a float32 of rank 0 or the scalar 1. So an importer
 * chains calls freely, and looks at pt_graph_ok only before it loops or indexes on a result. */
#ifndef PT_GRAPH_GRAPH_H
#define PT_GRAPH_GRAPH_H

#include "base/table.h"
#include "graph/map.h"
#include "graph/primitives.h"
#include "graph/scalar.h"

#define PT_MAX_NODES (1U << 22)
#define PT_MAX_NESTING 32 /* Of branches and loops. */

/* The bytes of one value, and of one that is computed from constants alone. */
#if SIZE_MAX > UINT32_MAX
#define PT_MAX_TENSOR_BYTES ((int64_t)1 << 40)
#define PT_MAX_FIXED_BYTES ((int64_t)1 << 34)
#else
#define PT_MAX_TENSOR_BYTES ((int64_t)1 << 30)
#define PT_MAX_FIXED_BYTES PT_MAX_TENSOR_BYTES
#endif

typedef struct pt_node pt_node;
typedef struct pt_block pt_block;

typedef struct pt_shape {
    int rank;
    pt_int dim[PT_MAX_RANK];
} pt_shape;

/* Where a view's elements lie in its root, the dense value that it is ultimately a view of. */
typedef struct pt_layout {
    struct pt_value *root;
    pt_int stride[PT_MAX_RANK]; /* 0 on an axis of extent 1. */
    pt_int offset;
    bool is_dense; /* Row-major with no gaps. */
    bool is_whole; /* Dense, and all of the root. */
} pt_layout;

typedef struct pt_value {
    pt_node *node;
    pteron_dtype dtype;
    uint32_t id; /* Below the graph's value_count. */

    /* For a root, the nodes and blocks that read it or any view of it, as of the last sweep. */
    uint32_t uses;

    bool is_fixed;  /* Has a static shape, and is computed from constants alone. */
    pt_shape shape; /* Entries past the rank are 1. */

    /* NULL for a root. A reshape that strides cannot express is a root too, and costs a copy. */
    const pt_layout *layout;

    pt_node *first_reader; /* The builder's: the first node that has this as its newest input. */
} pt_value;

static inline pt_value *pt_root(const pt_value *v)
{
    return v->layout ? v->layout->root : (pt_value *)v;
}

static inline bool pt_is_dense(const pt_value *v)
{
    return !v->layout || v->layout->is_dense;
}

static inline bool pt_is_whole(const pt_value *v)
{
    return !v->layout || v->layout->is_whole;
}

/* The type of a value that arrives from elsewhere: a parameter, or the result of a branch, a loop
 * or a call. The extent of each open axis is a symbol, which its arrival binds. */
typedef struct pt_type {
    pteron_dtype dtype;
    uint32_t open_axes;
    pt_shape shape;
} pt_type;

/* A tensor that outlives a run. Methods of a session that name the same state share it. */
typedef struct pt_state {
    const char *name;
    pteron_dtype dtype;
    pt_tensor initial; /* Has the shape. With no data, the state starts as zeros. */
    uint32_t index;    /* In the graph's list. */

    /* The builder's: what a read would give, as long as no block has begun or ended since. */
    pt_value *current;
    uint32_t current_in;
} pt_state;

typedef struct pt_callee {
    pteron_custom_function function;
    void *context;
    size_t result_count;
    const struct pt_result_type *results;
} pt_callee;

typedef struct pt_result_type {
    pteron_dtype dtype;
    pt_shape shape;
    bool is_bound; /* The function may lower the extents. */
} pt_result_type;

struct pt_node {
    pt_op op;
    uint32_t input_count, output_count, scalar_count;
    pt_value **in; /* An absent optional input is NULL. */
    pt_value *out;
    const pt_int *scalars;
    pt_shape shape; /* The extents asked for, where the inputs do not imply them. */
    pt_attrs attrs;
    const pt_map *map;
    const pt_type *types; /* Of each result, where the inputs do not imply them. */
    union {
        const void *data;        /* Constant. */
        const char *subject;     /* Guard: what the scalar is, for the error. */
        const pt_state *state;   /* State read and write. */
        const pt_callee *callee; /* Call. */
    };
    bool in_file;         /* A constant's data is the model's, and so outlives the graph. */
    bool is_mapped;       /* And it is a file's own pages, which can be given back. */
    struct pt_blob *blob; /* Or it is the graph's, to be freed once no constant has it. */
    pt_block *blocks[2];  /* If and while. */

    const char *origin; /* Its place in the file, for errors and profiles. */
    pt_block *block;
    pt_node *previous, *next;
};

/* Whether the node is a map of that one function. It may be NULL. */
static inline bool pt_is_one_step(const pt_node *node, pt_fn fn)
{
    return node && node->op == PT_OP_MAP && node->map->step_count == 1 &&
           node->map->steps[0].fn == fn;
}

/* Nodes in the order that they take effect. A block may use the values of those around it. */
struct pt_block {
    pt_block *parent;
    pt_node *first, *last;
    PT_LIST(pt_value *) parameters;
    PT_LIST(pt_value *) results;
    int depth;
    bool is_open;
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `node` is being declared. */
#define PT_EACH_NODE(node, block) for (pt_node *node = (block)->first; node; node = node->next)

/* An extent of an input that the file leaves open. A file may not say which axes really vary, so
 * the shape rules find out: one that needs the extent to be a constant, or to equal another,
 * records that here, and the method is imported again. */
typedef struct pt_input_extent {
    pt_int symbol;
    int64_t declared;
    size_t index; /* In the graph's list. */
    pt_int learned;
    bool is_bound; /* An input has it. Any later one must match that. */
} pt_input_extent;

/* An operator of the file, or a call of a delegate. */
typedef struct pt_file_operator {
    const char *name, *origin;
    const char *delegate; /* Or NULL. */
} pt_file_operator;

struct pt_graph {
    pt_arena arena; /* Nodes, values and blocks. A pass builds new ones and frees the old. */
    pt_arena keep;  /* What lasts as long as the graph: scalars, names, computed constants. */
    pteron_error error;

    pt_block *body;
    uint32_t node_count, value_count, scalar_count;
    bool has_held[PT_OP_COUNT]; /* A pass that looks for any other op can be left out. */
    PT_LIST(pt_state *) states;
    PT_LIST(pt_input_extent *) input_extents;

    PT_LIST(pt_file_operator) operators; /* In `arena`, and so gone after the first pass. */

    /* The builder's. */
    const char *delegate;     /* Whose payload is being imported. */
    const pt_bytes *mappings; /* Of the model's files. */
    size_t mapping_count;
    struct pt_declared *declared; /* If not NULL, it rounds to the halves that the file allows. */
    pt_block *block;
    const char *origin;
    pt_table nodes, scalars, state_names;
    pt_value *stand_in;
    pt_int one;
    pt_int recent_numbers[251]; /* By their remainder, to spare most looks in `scalars`. */
    uint32_t block_changes;
    struct pt_blob *blobs;
    uint64_t file_size; /* Of all the model's files. */
    double folded_work;
    const pt_graph *earlier; /* The last round of the import. */
    bool may_learn, has_learned;
};

/* Builds a graph by calling `import`, as many times as it takes to settle the input extents.
 * Whatever `import` allocates in g->arena is freed between rounds, and before any pass ends. */
pteron_status pt_graph_create(const pteron_allocator *allocator,
                              void (*import)(pt_graph *g, const void *context), const void *context,
                              pt_graph **out, pteron_error *err);
void pt_graph_free(pt_graph *g);

static inline bool pt_graph_ok(const pt_graph *g)
{
    return g->error.status == PTERON_OK;
}

/* Fails the graph, unless it has failed already, and returns the stand-in. The sentence is put
 * after the origin. */
pt_value *pt_graph_fail(pt_graph *g, pteron_status status, const char *format, ...) PT_PRINTF(3, 4);
#define pt_invalid(g, ...) pt_graph_fail((g), PTERON_BAD_MODEL, __VA_ARGS__)
#define pt_unsupported(g, ...) pt_graph_fail((g), PTERON_UNSUPPORTED, __VA_ARGS__)

/* Names the place in the file that the next nodes and errors come from. */
void pt_graph_at(pt_graph *g, const char *format, ...) PT_PRINTF(2, 3);

/* Says that this place is an operator of the file, for those who ask what the file holds. */
void pt_graph_note_operator(pt_graph *g, const char *format, ...) PT_PRINTF(2, 3);

/* Zeroed memory from g->arena and g->keep. NULL, with the graph failed, if there is none. */
void *pt_graph_allocate(pt_graph *g, pt_arena *arena, size_t count, size_t size);
#define PT_SCRATCH(g, type, count) ((type *)pt_graph_allocate(g, &(g)->arena, count, sizeof(type)))
#define PT_KEEP(g, type, count) ((type *)pt_graph_allocate(g, &(g)->keep, count, sizeof(type)))

/* Returns `got`, failing the graph for lack of memory if it is false. */
bool pt_graph_check_memory(pt_graph *g, bool got);

/* Adds a node like `spec`, of which the fields before `origin` count, and returns its first result.
 * The others follow it in memory. It checks the operands, infers the results, and may instead give
 * an equal node's, a simpler form, or a constant. */
pt_value *pt_emit(pt_graph *g, const pt_node *spec);

/* Unlinks the nodes that nothing needs, and counts the uses of each value. */
void pt_graph_sweep(pt_graph *g);

/* Checks what pt_emit cannot: order, scope, and that each stored type is what its rule infers. */
pteron_status pt_graph_verify(pt_graph *g, pteron_error *err);

/* Hands `write` the graph as text, a line at a time. */
void pt_graph_print(const pt_graph *g, void (*write)(void *context, const char *line),
                    void *context);

pt_text pt_value_text(const pt_value *v); /* Such as "float32[1, s0, 384]". */

pt_layout pt_layout_of(pt_graph *g, const pt_value *v); /* Of a root too. */

/* The extents, strides and offset of `v` in its root, with no data. */
pt_tensor pt_value_tensor(const pt_value *v, pt_env *env);

/* The elements of a constant, or of static views of one, where they lie. False for anything else.
 */
bool pt_constant_tensor(const pt_value *v, pt_tensor *out);

#endif
