/* A .pte file once it is open: its segments, its named data and what its tensors declare. */
#ifndef PT_FORMAT_PTE_PROGRAM_H
#define PT_FORMAT_PTE_PROGRAM_H

#include "format/aten/aten.h"
#include "format/format.h"
#include "format/pte/schema.h"
#include "format/wire/flatbuffer.h"

/* The arena in which the exporter puts state that methods share. */
#define PT_PTE_SHARED_ARENA 2

typedef struct pt_pte_segments {
    pt_span *at;
    size_t count;
} pt_pte_segments;

typedef struct pt_pte_program {
    pt_span flatbuffer;
    pt_pte_segments segments;
    pt_table named_data;    /* Of pt_span, from the program and from its .ptd files. */
    pt_table private_names; /* Those that different methods give to different tensors. */
    bool has_shared_arena;
} pt_pte_program;

typedef struct pt_pte_tensor {
    pt_aten_declared declared;
    uint8_t dim_order[PT_MAX_RANK];
    bool is_unbounded;
    bool is_planned;  /* Has `arena` and `offset`. */
    bool is_external; /* Its bytes are under `name` in a .ptd file. */
    uint32_t arena;
    uint32_t data_index; /* Of a constant, or of a planned tensor's initial bytes; 0 for neither. */
    uint64_t mutable_segment;
    uint64_t offset, size; /* In bytes, at the declared extents. */
    pt_bytes name;
} pt_pte_tensor;

/* Tables can be shared and loops nested, so a small file could ask for any amount of work. This is
 * how many values, list items, instructions and nodes opening it, or importing a method, may visit.
 * For the same reason a name, which is hashed or copied at each use, has a limited length. */
static inline uint64_t pt_pte_work_limit(const pt_model_file *file)
{
    enum { LEAST_WORK = 1 << 16, WORK_PER_BYTE = 16 };
    return LEAST_WORK + pt_model_size(file) * WORK_PER_BYTE;
}

static inline pteron_status pt_pte_check_name(pt_bytes name, pteron_error *err)
{
    enum { LONGEST_NAME = 1024 };
    if (name.size > LONGEST_NAME)
        return pt_fail(err, PTERON_UNSUPPORTED, "a name has %zu bytes, and the limit is %d",
                       name.size, LONGEST_NAME);
    return PTERON_OK;
}

/* ---- tensor.c ---- */

/* Checks the three fields that every schema describes a tensor with, and works out its size. */
pteron_status pt_pte_describe(int64_t scalar_type, pt_fb_vector sizes, pt_fb_vector dim_order,
                              pt_pte_tensor *out, pteron_error *err);
pteron_status pt_pte_parse_tensor(pt_fb_table table, pt_pte_tensor *out, pteron_error *err);

bool pt_pte_is_row_major(const pt_pte_tensor *tensor);

/* ---- data.c ---- */

/* `base` is where the segments begin in `file`. */
pteron_status pt_pte_read_segments(pt_arena *arena, pt_span file, uint64_t base, pt_fb_vector list,
                                   pt_pte_segments *out, pteron_error *err);

/* Gathers the program's own named data, which `list` is, and that of the model's .ptd files. */
pteron_status pt_pte_read_named_data(pt_model_file *file, pt_pte_program *program,
                                     pt_fb_vector list, pteron_error *err);

/* ---- bundle.c ---- */

/* Lists a .bpte file's test cases, and finds the .pte file inside it. */
pteron_status pt_pte_open_bundle(pt_model_file *file, pt_span *program, pteron_error *err);

/* ---- mentions.c ---- */

/* The indices that a list of integers or of tensors holds; empty for any other value. */
pt_fb_vector pt_pte_list_items(pt_pte_tag tag, pt_fb_table table);

/* For each value, whether a list or an instruction reads it. The search ends early if it uses up
 * *work_left. NULL if memory ran out. */
bool *pt_pte_find_mentions(pt_arena *arena, pt_fb_table plan, uint64_t *work_left);

/* ---- pytree.c ---- */

/* Replaces the default names that the tree has better ones for. False if memory ran out. */
bool pt_pte_name_from_tree(pt_arena *arena, pt_bytes tree, pteron_tensor_info *infos, size_t count);

/* ---- signature.c ---- */

pteron_status pt_pte_add_method(pt_model_file *file, pt_fb_table plan, uint64_t *work_left,
                                pteron_error *err);

/* ---- method.c ---- */

void pt_pte_import(const pt_model_file *file, size_t method, pt_reading *reading, pt_graph *g);

#endif
