/* An ML Program in memory. Its protobuf and its text are both read into this one form, whose names
 * are borrowed from the file. */
#ifndef PT_FORMAT_COREML_PROGRAM_H
#define PT_FORMAT_COREML_PROGRAM_H

#include "base/names.h"
#include "base/table.h"
#include "graph/tensor.h"

enum { PT_MIL_UNKNOWN = -1, PT_MIL_MAX_NESTING = 16 };

typedef struct pt_mil_element {
    const char *name;   /* In the text, and in the arguments of a cast. */
    uint32_t number;    /* In the protobuf. */
    uint32_t in_blob;   /* In a weight file, which numbers them differently; 0 if it has none. */
    int bits;           /* 0 for a string. */
    pteron_dtype dtype; /* uint8 for the widths that have no dtype of their own. */
} pt_mil_element;

typedef enum pt_mil_kind {
    PT_MIL_TENSOR,
    PT_MIL_STATE,
    PT_MIL_LIST,  /* Described as a tensor with one more axis in front. */
    PT_MIL_OTHER, /* Tuples and dictionaries, which nothing computes with. */
} pt_mil_kind;

typedef struct pt_mil_type {
    pt_mil_kind kind;
    const pt_mil_element *element; /* NULL if it is not one of MIL's. */
    int rank;                      /* It and each extent may be PT_MIL_UNKNOWN. */
    int64_t shape[PT_MAX_RANK];
} pt_mil_type;

typedef struct pt_mil_weight_file {
    pt_bytes path;  /* As the program spells it. */
    pt_bytes bytes; /* Found once the program has been read. */
} pt_mil_weight_file;

/* Has one of `data`, `strings` and `file`, unless its type is of the other kind. */
typedef struct pt_mil_literal {
    pt_mil_type type;
    size_t count;  /* Of its elements. */
    pt_bytes data; /* Those narrower than a byte are a stream of bits, lowest first. */
    pt_bytes *strings;
    const pt_mil_weight_file *file;
    uint64_t offset; /* Of the record in `file` that says where the data is. */
} pt_mil_literal;

/* An operation's inputs and attributes alike. One that takes several values has them in a row. */
typedef struct pt_mil_argument {
    pt_bytes parameter;
    pt_bytes name; /* Of a variable, if there is no literal. */
    const pt_mil_literal *literal;
} pt_mil_argument;

typedef struct pt_mil_variable {
    pt_bytes name;
    pt_mil_type type;
} pt_mil_variable;

typedef PT_LIST(pt_mil_variable *) pt_mil_variables;

typedef struct pt_mil_operation {
    pt_bytes type;
    PT_LIST(pt_mil_argument) arguments;
    pt_mil_variables results;
    PT_LIST(struct pt_mil_block *) blocks;
} pt_mil_operation;

typedef struct pt_mil_block {
    pt_mil_variables parameters;
    PT_LIST(pt_mil_operation *) operations;
    PT_LIST(pt_bytes) results;
} pt_mil_block;

typedef struct pt_mil_function {
    pt_bytes name, opset;
    pt_mil_block body; /* Its parameters are the inputs and the state. */
} pt_mil_function;

typedef struct pt_mil_program {
    pt_table functions;
    PT_LIST(pt_mil_weight_file *) weight_files;
} pt_mil_program;

/* NULL if there is none. */
const pt_mil_element *pt_mil_element_named(pt_bytes name);
const pt_mil_element *pt_mil_element_numbered(uint64_t number);

/* The first of the arguments for a parameter, or NULL. */
const pt_mil_argument *pt_mil_find_argument(const pt_mil_operation *operation,
                                            const char *parameter);

/* ---- What the two readers share ---- */

/* Its first failure sticks, and makes the readers' loops end. */
typedef struct pt_mil_reader {
    pt_arena *arena;
    pt_mil_program program;
    pt_table weight_paths;
    pteron_error error;
} pt_mil_reader;

void pt_mil_read_protobuf(pt_mil_reader *r, pt_bytes program);
void pt_mil_read_text(pt_mil_reader *r, pt_bytes text);

static inline bool pt_mil_reading(const pt_mil_reader *r)
{
    return r->error.status == PTERON_OK;
}

void pt_mil_reject(pt_mil_reader *r, pteron_status status, const char *format, ...) PT_PRINTF(3, 4);

/* Returns `got`, failing for lack of memory if it is false. */
bool pt_mil_check_memory(pt_mil_reader *r, bool got);
void *pt_mil_allocate(pt_mil_reader *r, size_t count, size_t size);
#define PT_MIL_NEW(r, type) ((type *)pt_mil_allocate((r), 1, sizeof(type)))
#define PT_MIL_PUSH(r, list, ...) pt_mil_check_memory((r), PT_PUSH((r)->arena, (list), __VA_ARGS__))

/* False, having failed, if blocks at this depth are nested too deeply. */
bool pt_mil_check_depth(pt_mil_reader *r, int depth);

void pt_mil_add_function(pt_mil_reader *r, pt_mil_function *function);
void pt_mil_add_axis(pt_mil_reader *r, pt_mil_type *type, int64_t extent);
void pt_mil_make_list(pt_mil_reader *r, pt_mil_type *type, int64_t length);

/* A literal with no elements yet. NULL on failure, as when the type leaves its size open. */
pt_mil_literal *pt_mil_new_literal(pt_mil_reader *r, const pt_mil_type *type);

/* Makes room for the elements, unless there are more than the `source_size` bytes can spell. */
bool pt_mil_reserve(pt_mil_reader *r, pt_mil_literal *literal, size_t source_size);
void pt_mil_store(pt_mil_literal *literal, size_t index, pt_number number);

void pt_mil_refer(pt_mil_reader *r, pt_mil_literal *literal, pt_bytes path, uint64_t offset);

#endif
