/* What the shaders of both matrix tiers begin with, in place of common.glsl. */
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

#define SIZED_BY_OPTION
#include "common.glsl"

const int THREADS = int(gl_WorkGroupSize.x);

/* A workgroup's part of the result, and how much of the depth goes through in a turn. For attention
 * they are its queries, the width of a value and the keys. */
OPTION(TILE_ROWS, MATRIX_OPTION_ROWS, 64);
OPTION(TILE_COLUMNS, MATRIX_OPTION_COLUMNS, 64);
OPTION(TURN, MATRIX_OPTION_TURN, 64);
