/* A step as it is prepared: the shaders that it may dispatch, and the constants that they read. */
#ifndef PT_VULKAN_STEP_H
#define PT_VULKAN_STEP_H

#include "plan/forms.h"
#include "vulkan/buffer.h"
#include "vulkan/pipeline.h"

/* ---- Constants ---- */

typedef enum pt_vk_layout {
    PT_VK_NOT_CONSTANT,
    PT_VK_VERBATIM, /* The whole constant that the input views. */

    /* A matrix whose columns are in groups, each padded to a multiple of four. */
    PT_VK_PANELS, /* [groups, columns / 4, depth, 4] */
    PT_VK_ROWS,   /* [depth, groups, columns] */

    /* In the order in which the lanes of direct_product.comp load it, padded to whole stretches. */
    PT_VK_LANES,
} pt_vk_layout;

/* The sizes of direct.glsl, which all follow from the count of mates in a team. */
typedef struct pt_vk_lane_sizes {
    int teams, lanes;
    int stretch, panel; /* Of a product's depth, and of its columns. */
} pt_vk_lane_sizes;

static inline pt_vk_lane_sizes pt_vk_lane_sizes_of(int mates)
{
    return (pt_vk_lane_sizes){2 * mates, 2 * mates * mates, 8 * mates, 8 * mates};
}

/* How an input is stored on the device. It is hashed as bytes. */
typedef struct pt_vk_recipe {
    pt_vk_layout layout;
    pteron_dtype dtype;
    int32_t column_axis; /* The first or the last. The others make up the depth. */
    int32_t groups;
    int32_t mates; /* For PT_VK_LANES: those of the device. */
} pt_vk_recipe;

typedef struct pt_vk_constant {
    pt_vk_recipe recipe;
    bool is_bundled; /* It lies beside the step's other such constants, and shares their slot. */
    const struct pt_vk_weights *weights;
    size_t offset, size; /* Within those. */
} pt_vk_constant;

/* ---- Passes ---- */

/* One specialization of a shader. A step may dispatch it any number of times. */
typedef struct pt_vk_pass {
    pt_vk_key key;
    uint32_t inputs[OPERANDS]; /* 1 + the input that each operand is, or 0. */
    int8_t members[OPERANDS];  /* And whose: so many steps after this one, in a join. */
    uint32_t aligned;          /* Operands whose start must be a multiple of four elements. */
    const pt_map *map;
    bool has_epilogue; /* The map's registers are all floats. */
    pt_vk_pipeline *pipeline;
} pt_vk_pass;

/* The passes that any step may have. A concat has more, for its many inputs. */
enum { PT_VK_PASSES = 5 };

typedef struct pt_vk_step {
    const pt_vk_device *device;
    const pt_node *node;
    const struct pt_vk_kernel *kernel;
    const pt_step *planned;
    pt_vk_constant *constants; /* One for each input. */
    pt_vk_pass *passes;        /* Each kernel numbers its own. An unused one has no shader. */
    size_t pass_count;
    size_t siblings; /* If not 0, its passes compute so many matmuls: itself and those after it. */
} pt_vk_step;

/* Begins to describe a pass whose result has that dtype. A shader that has a form with subgroup
 * operations takes that, where the device has them. */
pt_vk_pass *pt_vk_add_pass(pt_vk_step *step, size_t number, pt_vk_shader shader,
                           pteron_dtype result);

/* Declares an operand that the kernel supplies to each dispatch. */
void pt_vk_declare(pt_vk_pass *pass, int operand, pteron_dtype dtype);

/* Declares that the pass writes the node's result. */
void pt_vk_declare_result(const pt_vk_step *step, pt_vk_pass *pass);

static inline void pt_vk_mark_halves(pt_vk_pass *pass, int operand, bool in_halves)
{
    pass->key.constants[operand] |= (uint32_t)in_halves << FORMAT_HALVES;
}

/* Declares one that is an input of the node, if that is present. */
void pt_vk_declare_input(const pt_vk_step *step, pt_vk_pass *pass, int operand, uint32_t input);

/* Or of another member of the step's join. */
void pt_vk_declare_joined(const pt_vk_step *step, pt_vk_pass *pass, int operand,
                          const pt_vk_step *member, uint32_t input);
void pt_vk_undeclare(pt_vk_pass *pass, int operand);

/* The same for inputs that are only moved: dtypes of one width then share a pipeline. */
void pt_vk_declare_moved(const pt_vk_step *step, pt_vk_pass *pass, int operand, uint32_t input);
pteron_dtype pt_vk_moved_dtype(pteron_dtype dtype);

static inline void pt_vk_set_option(pt_vk_pass *pass, int option, int64_t value)
{
    pass->key.constants[CONSTANT_FIRST_OPTION + option] = (uint32_t)value;
}

static inline void pt_vk_set_float_option(pt_vk_pass *pass, int option, float value)
{
    memcpy(&pass->key.constants[CONSTANT_FIRST_OPTION + option], &value, sizeof value);
}

static inline int32_t pt_vk_option(const pt_vk_pass *pass, int option)
{
    return (int32_t)pass->key.constants[CONSTANT_FIRST_OPTION + option];
}

/* For a shader that includes known.glsl: every dispatch of the pass will have that arg. */
static inline void pt_vk_know_arg(pt_vk_pass *pass, int arg, int64_t value)
{
    pass->key.constants[CONSTANT_KNOWN] |= 1U << arg;
    pass->key.constants[CONSTANT_FIRST_ARG + arg] = (uint32_t)value;
}

/* The same for an extent, unless it varies. A software device would only compile more. */
static inline void pt_vk_know_extent(const pt_vk_step *step, pt_vk_pass *pass, int arg,
                                     pt_int extent)
{
    if (pt_is_static(extent) && pt_vk_has_many_cores(step->device))
        pt_vk_know_arg(pass, arg, extent->offset);
}

/* 0 if it is not known. */
static inline int32_t pt_vk_known_arg(const pt_vk_pass *pass, int arg)
{
    return (int32_t)pass->key.constants[CONSTANT_FIRST_ARG + arg];
}

static inline bool pt_vk_has_operand(const pt_vk_pass *pass, int operand)
{
    return pass->key.constants[operand] != 0;
}

static inline uint32_t pt_vk_slot(const pt_vk_pass *pass, int operand)
{
    return pass->key.constants[operand] >> FORMAT_SLOT & (SLOTS - 1);
}

/* Gives each declared operand its slot. */
void pt_vk_assign_slots(const pt_vk_step *step, pt_vk_pass *pass);

/* Whether each of so many equal parts of an extent is known to be a multiple of four. */
bool pt_vk_is_wide(pt_int extent, int64_t parts);

/* ---- Maps ---- */

/* The input of a node that is that operand of its map. */
static inline uint32_t pt_vk_map_input(const pt_node *node, uint32_t operand)
{
    return node->input_count - node->map->operand_count + operand;
}

/* Adds a pass that runs the node's map over `first`, the dtype of what the kernel gives it as its
 * first operand, and the inputs that follow the node's own. For a map node `first` is no dtype. */
void pt_vk_add_map(pt_vk_step *step, size_t number, pteron_dtype first);

/* Whether the shaders of products and norms can run the node's epilogue themselves. A result is
 * wide if its rows are whole vectors. */
bool pt_vk_fuses_epilogue(const pt_node *node, bool is_wide);
void pt_vk_add_epilogue(const pt_vk_step *step, pt_vk_pass *pass, bool is_wide);

/* Whether a node has no epilogue, or one that activation.glsl can run from the options that begin
 * with `first`. */
bool pt_vk_only_activates(const pt_node *node);
void pt_vk_add_activation(pt_vk_pass *pass, int first, const pt_map *map);

void pt_vk_write_immediates(const pt_vk_pass *pass, pt_vk_table *table);

#endif
