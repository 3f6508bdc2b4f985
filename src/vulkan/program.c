/* Maps and epilogues as specialization constants. Immediates are left out of those, so that layers
 * which differ only in a scale or a bound share a pipeline. */
#include "vulkan/step.h"

static uint32_t encode_step(const pt_map *map, uint32_t i)
{
    const pt_map_step *step = &map->steps[i];
    return step->fn | (uint32_t)step->arg[0] << STEP_A | (uint32_t)step->arg[1] << STEP_B |
           (uint32_t)step->arg[2] << STEP_C | (uint32_t)map->dtypes[step->arg[0]] << STEP_ARGUMENT |
           (uint32_t)map->dtypes[PT_MAP_FIRST_STEP + i] << STEP_RESULT;
}

static void set_steps(pt_vk_pass *pass, const pt_map *map)
{
    pass->map = map;
    pass->key.constants[CONSTANT_STEP_COUNT] = map->step_count;
    for (uint32_t i = 0; i < map->step_count; i++)
        pass->key.constants[CONSTANT_FIRST_STEP + i] = encode_step(map, i);
}

/* As in map.comp. */
static bool has_looped_step(const pt_map *map)
{
    for (const pt_map_step *step = map->steps; step < map->steps + map->step_count; step++) {
        if (map->dtypes[step->arg[0]] == PTERON_FLOAT32
                ? step->fn >= PT_FN_FLOOR_DIV && step->fn <= PT_FN_REM
                : step->fn >= PT_FN_DIV && step->fn <= PT_FN_POW)
            return true;
    }
    return false;
}

void pt_vk_add_map(pt_vk_step *step, size_t number, pteron_dtype first)
{
    const pt_map *map = step->node->map;
    pt_vk_pass *pass = pt_vk_add_pass(step, number, PT_VK_MAP, pt_map_dtype(map));
    pt_vk_declare_result(step, pass);
    set_steps(pass, map);
    pt_vk_set_option(pass, MAP_OPTION_LOOPS, has_looped_step(map));
    if (first)
        pt_vk_declare(pass, OPERAND_MAP, first);
    for (uint32_t i = first ? 1 : 0; i < map->operand_count; i++)
        pt_vk_declare_input(step, pass, OPERAND_MAP + (int)i, pt_vk_map_input(step->node, i));
}

/* ---- Epilogues ---- */

typedef enum fit { NOT_AT_ALL, ON_FLOATS, ON_BYTES_TOO } fit;

/* What real.glsl has. */
static const uint8_t epilogue_fits[PT_FN_COUNT] = {
    [PT_FN_QUANTIZE] = ON_BYTES_TOO, [PT_FN_DEQUANTIZE] = ON_BYTES_TOO,
    [PT_FN_MIN] = ON_BYTES_TOO,      [PT_FN_MAX] = ON_BYTES_TOO,
    [PT_FN_CLAMP] = ON_BYTES_TOO,    [PT_FN_CAST] = ON_FLOATS,
    [PT_FN_ABS] = ON_FLOATS,         [PT_FN_NEG] = ON_FLOATS,
    [PT_FN_ADD] = ON_FLOATS,         [PT_FN_SUB] = ON_FLOATS,
    [PT_FN_MUL] = ON_FLOATS,         [PT_FN_FMA] = ON_FLOATS,
    [PT_FN_DIV] = ON_FLOATS,         [PT_FN_ROUND] = ON_FLOATS,
    [PT_FN_SQRT] = ON_FLOATS,        [PT_FN_RSQRT] = ON_FLOATS,
    [PT_FN_EXP] = ON_FLOATS,         [PT_FN_TANH] = ON_FLOATS,
    [PT_FN_ERF] = ON_FLOATS,         [PT_FN_SIGMOID] = ON_FLOATS,
    [PT_FN_SILU] = ON_FLOATS,        [PT_FN_GELU] = ON_FLOATS,
    [PT_FN_GELU_TANH] = ON_FLOATS,   [PT_FN_HARDSWISH] = ON_FLOATS,
};

static bool step_fits(const pt_map *map, uint32_t step)
{
    pteron_dtype result = map->dtypes[PT_MAP_FIRST_STEP + step];
    fit needed = result == PTERON_FLOAT32 ? ON_FLOATS : ON_BYTES_TOO;
    return (result == PTERON_FLOAT32 || result == PTERON_INT8 || result == PTERON_UINT8) &&
           epilogue_fits[map->steps[step].fn] >= needed;
}

bool pt_vk_fuses_epilogue(const pt_node *node, bool is_wide)
{
    const pt_map *map = node->map;
    if (!map)
        return true;
    for (uint32_t i = 0; i < PT_MAP_FIRST_STEP; i++) {
        if (pteron_dtype_bits(map->dtypes[i]) > 32)
            return false;
    }
    for (uint32_t i = 0; i < map->step_count; i++) {
        if (!step_fits(map, i))
            return false;
    }
    return is_wide || pt_map_dtype(map) == PTERON_FLOAT32;
}

void pt_vk_add_epilogue(const pt_vk_step *step, pt_vk_pass *pass, bool is_wide)
{
    const pt_node *node = step->node;
    pt_vk_set_option(pass, OPTION_WIDE_RESULT, is_wide);
    if (!pt_vk_fuses_epilogue(node, is_wide))
        return;
    pt_vk_declare_result(step, pass);
    if (!node->map)
        return;
    set_steps(pass, node->map);
    pass->has_epilogue = true;
    for (uint32_t i = 1; i < node->map->operand_count; i++) {
        int operand = OPERAND_MAP + (int)i;
        const pt_shape *shape = &node->in[pt_vk_map_input(node, i)]->shape;
        pt_vk_declare_input(step, pass, operand, pt_vk_map_input(node, i));
        for (int axis = 0; axis < shape->rank; axis++) {
            int field = axis == shape->rank - 1 ? FORMAT_BY_COLUMN : FORMAT_BY_ROW;
            pass->key.constants[operand] |= (uint32_t)!pt_int_is(shape->dim[axis], 1) << field;
        }
        if (is_wide && (pass->key.constants[operand] >> FORMAT_BY_COLUMN & 1))
            pass->aligned |= 1U << operand;
    }
}

bool pt_vk_only_activates(const pt_node *node)
{
    const pt_map *map = node->map;
    if (!map)
        return true;
    bool fits = map->operand_count == 1 && map->step_count <= ACTIVATION_LENGTH &&
                map->immediate_count <= ACTIVATION_LENGTH && pt_vk_fuses_epilogue(node, false);
    for (size_t i = 0; i < PT_MAP_REGISTERS; i++)
        fits &= !map->dtypes[i] || map->dtypes[i] == PTERON_FLOAT32;
    return fits;
}

void pt_vk_add_activation(pt_vk_pass *pass, int first, const pt_map *map)
{
    if (!map)
        return;
    pt_vk_set_option(pass, first + ACTIVATION_COUNT, map->step_count);
    for (int i = 0; i < (int)map->step_count; i++)
        pt_vk_set_option(pass, first + ACTIVATION_STEPS + i, encode_step(map, (uint32_t)i));
    for (int i = 0; i < (int)map->immediate_count; i++)
        pt_vk_set_float_option(pass, first + ACTIVATION_IMMEDIATES + i,
                               (float)map->immediates[i].f);
}

void pt_vk_write_immediates(const pt_vk_pass *pass, pt_vk_table *table)
{
    for (uint32_t i = 0; pass->map && i < pass->map->immediate_count; i++) {
        pteron_dtype dtype = pass->map->dtypes[PT_MAP_FIRST_IMMEDIATE + i];
        pt_number value = pass->map->immediates[i];
        if (pass->has_epilogue) {
            value = pt_fn_evaluate(PT_FN_CAST, dtype, PTERON_FLOAT32, &value);
            dtype = PTERON_FLOAT32;
        }
        uint64_t bits = 0;
        pt_tensor cell = {&bits, pt_is_float(dtype) ? dtype : PTERON_INT64};
        pt_tensor_store(&cell, 0, value);
        table->immediates[i] = bits;
    }
}
