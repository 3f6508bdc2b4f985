/* What every shader begins with: its bindings, and loads and stores of any dtype.
 *
 * An operand is named by its format, a specialization constant, so the driver folds each choice of
 * slot and dtype below. Memory is seen only as 32-bit words. A number is two of them, the low one
 * first: an integer extended to 64 bits, or a float's own bits. */
#extension GL_EXT_control_flow_attributes : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif

#include "enums.glsl"

#define number uvec2
#define OPERAND(name, n) layout(constant_id = n) const uint name = 0
#define OPTION(name, n, preset) \
    layout(constant_id = CONSTANT_FIRST_OPTION + n) const int name = preset

/* A thread waits for a load only when it needs the value, so a loop that is bound by their latency
 * takes this many a turn, without branches: past its end it repeats one and drops the value. */
const int LOADS_IN_FLIGHT = 8;

#ifdef SIZED_BY_OPTION
layout(local_size_x_id = CONSTANT_FIRST_OPTION + MATRIX_OPTION_THREADS) in;
#else
layout(local_size_x = GROUP_SIZE) in;
#endif

layout(binding = 0) buffer Words0 { uint words0[]; };
layout(binding = 1) readonly buffer Words1 { uint words1[]; };
layout(binding = 2) readonly buffer Words2 { uint words2[]; };
layout(binding = 3) readonly buffer Words3 { uint words3[]; };

layout(binding = 0) writeonly buffer Pairs0 { uvec2 pairs0[]; };
layout(binding = 1) readonly buffer Pairs1 { uvec2 pairs1[]; };
layout(binding = 2) readonly buffer Pairs2 { uvec2 pairs2[]; };
layout(binding = 3) readonly buffer Pairs3 { uvec2 pairs3[]; };

layout(binding = 0) writeonly buffer Vectors0 { uvec4 vectors0[]; };
layout(binding = 1) readonly buffer Vectors1 { uvec4 vectors1[]; };
layout(binding = 2) readonly buffer Vectors2 { uvec4 vectors2[]; };
layout(binding = 3) readonly buffer Vectors3 { uvec4 vectors3[]; };

layout(binding = SLOTS) uniform Table {
    ivec4 cells[TABLE_ROWS * TABLE_COLUMNS / 4];
    uvec4 immediates[PT_MAP_IMMEDIATES / 2];
};

layout(push_constant) uniform Launch {
    int group_count;
    int starts[OPERANDS];
    int args[ARGS];
};

OPERAND(RESULT, OPERAND_RESULT);
OPERAND(X, OPERAND_X);

/* ---- The grid, which is folded to fit the limit on each axis ---- */

int group_index()
{
    return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);
}

#ifdef SUBGROUPS
/* The threads that can exchange values, which Vulkan does not promise to be neighbours in the
 * workgroup. So they are numbered by subgroup, unless some subgroup is not full. */
int subgroup_width()
{
    return gl_NumSubgroups * gl_SubgroupSize == GROUP_SIZE ? int(gl_SubgroupSize) : 1;
}
#endif

int local_index()
{
#ifdef SUBGROUPS
    if (subgroup_width() > 1)
        return int(gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID);
#endif
    return int(gl_LocalInvocationID.x);
}

int global_index()
{
    return group_index() * GROUP_SIZE + local_index();
}

/* Takes the last coordinate off a row-major index, which is not negative. */
int peel(inout int index, int extent)
{
    int whole = index;
    index = int(uint(whole) / uint(extent));
    return whole - index * extent;
}

/* The same where the coordinate counts tiles of an extent. It gives the tile's first element. */
int peel_tile(inout int index, int extent, int tile)
{
    return peel(index, (extent + tile - 1) / tile) * tile;
}

/* A thread's column and row in a grid that is `across` wide. Neighbouring threads share a column
 * and every other one a row, which halves the time of NVIDIA's wide loads from shared memory. */
ivec2 grid_place(int across)
{
    int pair = local_index() >> 1, column = peel(pair, across);
    return ivec2(column, 2 * pair + (local_index() & 1));
}

int table(int row, int column)
{
    return cells[row * (TABLE_COLUMNS / 4) + column / 4][column & 3];
}

ivec3 table_column(int column)
{
    return ivec3(table(0, column), table(1, column), table(2, column));
}

/* For what known.glsl may know ahead. A window has three spatial axes, and one of a tensor with
 * only two has a first of extent 1. */
#define ARG(n) args[n]
#define WINDOW(column) table_column(column)

int stride(uint operand, int axis)
{
    return table(axis, int(operand & 15));
}

/* ---- Dtypes ---- */

#define DTYPE(operand) ((operand) >> FORMAT_DTYPE & 31)
#define IN_HALVES(operand) (((operand) >> FORMAT_HALVES & 1) != 0)
#define STORED_DTYPE(operand) (IN_HALVES(operand) ? uint(PTERON_FLOAT16) : DTYPE(operand))
#define IS_AMONG(dtype, set) ((uint(set) >> (dtype) & 1) != 0)

const int FLOATS = 1 << PTERON_FLOAT16 | 1 << PTERON_BFLOAT16 | 1 << PTERON_FLOAT32;
const int SIGNED = 1 << PTERON_INT2 | 1 << PTERON_INT4 | 1 << PTERON_INT8 | 1 << PTERON_INT16 |
                   1 << PTERON_INT32 | 1 << PTERON_INT64;

/* The base-2 logarithm of an element's bits. */
int width_of(uint dtype)
{
    const int TWO = 1 << PTERON_INT2 | 1 << PTERON_UINT2;
    const int FOUR = 1 << PTERON_INT4 | 1 << PTERON_UINT4;
    const int BYTE = 1 << PTERON_BOOL | 1 << PTERON_INT8 | 1 << PTERON_UINT8;
    const int HALF = 1 << PTERON_INT16 | 1 << PTERON_UINT16 | 1 << PTERON_FLOAT16 |
                     1 << PTERON_BFLOAT16;
    const int LONG = 1 << PTERON_INT64 | 1 << PTERON_UINT64;
    return IS_AMONG(dtype, TWO)    ? 1
           : IS_AMONG(dtype, FOUR) ? 2
           : IS_AMONG(dtype, BYTE) ? 3
           : IS_AMONG(dtype, HALF) ? 4
           : IS_AMONG(dtype, LONG) ? 6
                                   : 5;
}

number from_int(int value)
{
    return number(value, value >> 31);
}

number from_float(float value)
{
    return number(floatBitsToUint(value), 0);
}

float as_float(number value)
{
    return uintBitsToFloat(value.x);
}

/* Keeps the dtype's own bits, and extends them. */
number wrap(uint dtype, number value)
{
    int spare = 32 - (1 << width_of(dtype));
    if (spare < 0)
        return value;
    uint high = value.x << spare;
    return IS_AMONG(dtype, SIGNED) ? from_int(int(high) >> spare) : number(high >> spare, 0);
}

/* For a dtype of at most 32 bits. */
float real_of(uint dtype, uint bits)
{
    return dtype == PTERON_FLOAT32    ? uintBitsToFloat(bits)
           : dtype == PTERON_FLOAT16  ? unpackHalf2x16(bits).x
           : dtype == PTERON_BFLOAT16 ? uintBitsToFloat(bits << 16)
           : IS_AMONG(dtype, SIGNED)  ? float(int(bits))
                                      : float(bits);
}

/* Rounds to the nearest, which a device's own packing need not do. */
uint pack_halves(vec2 values)
{
#ifdef PACKS_TO_NEAREST
    return packHalf2x16(values);
#else
    uvec2 bits = floatBitsToUint(values), rounded = bits + 0xfff + (bits >> 13 & 1) & ~0x1fffu;
    bvec2 is_nan = greaterThan(bits << 1, uvec2(0xff000000));
    return packHalf2x16(uintBitsToFloat(mix(rounded, bits, is_nan)));
#endif
}

uvec2 pack_halves(vec4 values)
{
    return uvec2(pack_halves(values.xy), pack_halves(values.zw));
}

/* A number as the result's memory holds it. */
number stored(number value)
{
    return IN_HALVES(RESULT) ? number(pack_halves(vec2(as_float(value), 0)), 0) : value;
}

/* ---- Loads and stores. A position counts elements from the operand's start. ---- */

uint load_word(uint operand, int at)
{
    uint slot = operand >> FORMAT_SLOT & 3;
    return slot == 1 ? words1[at] : slot == 2 ? words2[at] : words3[at];
}

uvec2 load_pair(uint operand, int at)
{
    uint slot = operand >> FORMAT_SLOT & 3;
    return slot == 1 ? pairs1[at] : slot == 2 ? pairs2[at] : pairs3[at];
}

uvec4 load_vector(uint operand, int at)
{
    uint slot = operand >> FORMAT_SLOT & 3;
    return slot == 1 ? vectors1[at] : slot == 2 ? vectors2[at] : vectors3[at];
}

number load(uint operand, int position)
{
    int at = starts[operand & 15] + position, width = width_of(STORED_DTYPE(operand));
    if (width == 6)
        return number(load_word(operand, 2 * at), load_word(operand, 2 * at + 1));
    uint bits = load_word(operand, at >> (5 - width)) >> (at << width & 31);
    if (IN_HALVES(operand))
        return from_float(unpackHalf2x16(bits).x);
    return wrap(DTYPE(operand), number(bits, 0));
}

/* For float32 alone. */
float load_float(uint operand, int position)
{
    return as_float(load(operand, position));
}

float load_real(uint operand, int position)
{
    return real_of(DTYPE(operand), load(operand, position).x);
}

/* Four elements of at most 32 bits, from a position and a start that are multiples of four. */
vec4 load_reals(uint operand, int position)
{
    uint dtype = STORED_DTYPE(operand);
    int at = starts[operand & 15] + position, width = width_of(dtype);
    uvec4 bits;
    if (width == 5)
        bits = load_vector(operand, at >> 2);
    else if (width == 4)
        bits = load_pair(operand, at >> 2).xxyy >> ivec4(0, 16, 0, 16);
    else
        bits = uvec4(load_word(operand, at >> (5 - width))) >>
               ((ivec4(0, 1, 2, 3) + (at & ~3)) << width & 31);
    vec4 reals;
    [[unroll]] for (int i = 0; i < 4; i++)
        reals[i] = real_of(dtype, wrap(dtype, number(bits[i], 0)).x);
    return reals;
}

/* Atomics let other threads write the rest of a narrow element's word meanwhile. */
void store(int position, number value)
{
    int at = starts[OPERAND_RESULT] + position, width = width_of(STORED_DTYPE(RESULT));
    if (width == 6) {
        words0[2 * at] = value.x;
        words0[2 * at + 1] = value.y;
    } else if (width == 5) {
        words0[at] = value.x;
    } else {
        int shift = at << width & 31;
        uint mask = ((1u << (1 << width)) - 1) << shift;
        atomicAnd(words0[at >> (5 - width)], ~mask);
        atomicOr(words0[at >> (5 - width)], stored(value).x << shift & mask);
    }
}

/* Not for a result in halves. */
void store_float(int position, float value)
{
    words0[starts[OPERAND_RESULT] + position] = floatBitsToUint(value);
}

/* Four of them, at a position that is a multiple of four in a result that starts at 0. */
void store_floats(int position, vec4 values)
{
    if (IN_HALVES(RESULT))
        pairs0[position >> 2] = pack_halves(values);
    else
        vectors0[position >> 2] = floatBitsToUint(values);
}
